#pragma once

#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

// The keys that WebDriver has no letter for.
inline constexpr const char* kTabKey = "\ue004";
inline constexpr const char* kEnterKey = "\ue007";
inline constexpr const char* kEscapeKey = "\ue00c";
inline constexpr const char* kRightKey = "\ue014";

// A headless Chromium, which reaches nothing but loopback. Whatever fails throws.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  void Open(const std::string& address) const;
  std::string Address() const;
  // Runs the body of a function in the page, and awaits any promise that it returns.
  Json Run(const std::string& script, Json arguments = Json::Array()) const;

  // What the first element that a CSS selector finds shows, with single spaces. Empty if there is none.
  std::string Text(const std::string& selector = "body") const;
  // These wait for an element that the selector finds and that shows the text.
  void Await(const std::string& text, const std::string& selector = "body") const;
  void Click(const std::string& selector, const std::string& text = "") const;
  // To whatever has the focus.
  void Press(const std::vector<std::string>& keys) const;
  void Type(const std::string& selector, const std::string& text) const;

  void Emulate(int width, bool is_dark) const;
  // Waits for the file, and takes it away.
  std::string TakeDownload(const std::string& name) const;
  // The console's errors and warnings since the last call.
  std::vector<std::string> TakeErrors() const;

 private:
  Result<Json> Try(const std::string& method, const std::string& path, const Json& body) const;
  Json Post(const std::string& path, const Json& body) const;
  // A command of the DevTools protocol.
  void Call(const std::string& command, Json parameters) const;
  std::string ElementOf(const std::string& selector, const std::string& text) const;

  const TempDir folder_;
  const int port_;
  Process driver_;
  std::string session_;
};

}  // namespace edgejobs::test
