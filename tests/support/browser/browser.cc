#include "tests/support/browser/browser.h"

#include <unistd.h>

#include "common/base/files.h"
#include "tests/support/free_port.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

constexpr const char* kFindScript = R"(
  const shown = (element) => element.innerText.replace(/\s+/g, " ").trim();
  const found = [...document.querySelectorAll(arguments[0])].find((element) => shown(element).includes(arguments[1]));)";

Json Capabilities(const TempDir& folder) {
  Argv flags{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--disable-dev-shm-usage", "--no-proxy-server",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,900",
             "--user-data-dir=" + folder.Path("profile"),
             // With this, it ends when its driver does.
             "--remote-debugging-pipe"};
  if (geteuid() == 0) flags.emplace_back("--no-sandbox");
  const Json options = Json::Object({{"args", flags}});
  return Json::Object(
      {{"capabilities",
        Json::Object(
            {{"alwaysMatch",
              Json::Object({{"goog:chromeOptions", options},
                            {"goog:loggingPrefs", StringMap{{"browser", "WARNING"}}},
                            {"timeouts", Json::Object({{"script", Duration(kWaitMax).count()}})}})}})}});
}

}  // namespace

Browser::Browser()
    : port_(FreePort()),
      driver_({"chromedriver", fmt::format("--port={}", port_)},
              {.environment = {{"HOME", folder_.Path()}}}) {
  if (!Eventually([&] { return Listens(port_); }))
    throw std::runtime_error("chromedriver does not start: " + driver_.Output());
  session_ = "/" + Post("", Capabilities(folder_))["sessionId"].String();
  Call("Browser.setDownloadBehavior", StringMap{{"behavior", "allow"}, {"downloadPath", folder_.Path()}});
}

Browser::~Browser() { std::ignore = Try("DELETE", "", Json::Object()); }

Result<Json> Browser::Try(const std::string& method, const std::string& path, const Json& body) const {
  const Outcome outcome = test::Run({"curl", "--silent", "--show-error", "--noproxy", "*", "--request",
                                     method, "--header", "Content-Type: application/json", "--data-binary",
                                     "@-", fmt::format("127.0.0.1:{}/session{}{}", port_, session_, path)},
                                    body.Dump());
  const auto reply = Json::Parse(outcome.out);
  if (!reply) return Invalid("chromedriver did not answer {}: {}", path, outcome.err);
  const JsonView value = (*reply)["value"];
  if (value["stacktrace"].Exists()) return Invalid("{}: {}", path, value["message"].String());
  return Json(value);
}

Json Browser::Post(const std::string& path, const Json& body) const { return Must(Try("POST", path, body)); }

void Browser::Call(const std::string& command, Json parameters) const {
  Post("/goog/cdp/execute", Json::Object({{"cmd", command}, {"params", std::move(parameters)}}));
}

void Browser::Open(const std::string& address) const { Post("/url", Json::Object({{"url", address}})); }

std::string Browser::Address() const { return Run("return location.href").View().String(); }

Json Browser::Run(const std::string& script, Json arguments) const {
  return Post("/execute/sync", Json::Object({{"script", script}, {"args", std::move(arguments)}}));
}

std::string Browser::Text(const std::string& selector) const {
  return Run(std::string(kFindScript) + "return found ? shown(found) : ''", Json::Array({selector, ""}))
      .View()
      .String();
}

std::string Browser::ElementOf(const std::string& selector, const std::string& text) const {
  Json found;
  const auto finds = [&] {
    found = Run(std::string(kFindScript) + "return found", Json::Array({selector, text}));
    return found.View().Exists();
  };
  if (!Eventually(finds))
    throw std::runtime_error(
        fmt::format("no {} has shown \"{}\"; the page says:\n{}", selector, text, Text()));
  return "/element/" + found.View().Members().at(0).second.String();
}

void Browser::Await(const std::string& text, const std::string& selector) const { ElementOf(selector, text); }

// The page may change between the two requests.
void Browser::Click(const std::string& selector, const std::string& text) const {
  Result<Json> clicked;
  if (!Eventually([&] {
        return (clicked = Try("POST", ElementOf(selector, text) + "/click", Json::Object())).has_value();
      }))
    Must(clicked);
}

void Browser::Press(const std::vector<std::string>& keys) const {
  Json strokes = Json::Array();
  for (const std::string& key : keys)
    strokes.Add(StringMap{{"type", "keyDown"}, {"value", key}})
        .Add(StringMap{{"type", "keyUp"}, {"value", key}});
  Post(
      "/actions",
      Json::Object({{"actions",
                     Json::Array({Json::Object({{"type", "key"}, {"id", "keys"}, {"actions", strokes}})})}}));
}

void Browser::Type(const std::string& selector, const std::string& text) const {
  // Control and A, and then backspace.
  Post(ElementOf(selector, "") + "/value", Json::Object({{"text", "\ue009a\ue000\ue003" + text}}));
}

void Browser::Emulate(int width, bool is_dark) const {
  Call("Emulation.setDeviceMetricsOverride",
       Json::Object({{"width", width}, {"height", 900}, {"deviceScaleFactor", 1}, {"mobile", false}}));
  Call("Emulation.setEmulatedMedia",
       Json::Object({{"features", Json::Array({StringMap{{"name", "prefers-color-scheme"},
                                                         {"value", is_dark ? "dark" : "light"}}})}}));
}

std::string Browser::TakeDownload(const std::string& name) const {
  // It is there, but empty, before it is whole.
  if (!Eventually([&] { return !ReadFile(folder_.Path(name)).value_or("").empty(); }))
    throw std::runtime_error(name + " was not downloaded");
  std::string content = folder_.Read(name);
  unlink(folder_.Path(name).c_str());
  return content;
}

std::vector<std::string> Browser::TakeErrors() const {
  const Json entries = Post("/se/log", Json::Object({{"type", "browser"}}));
  std::vector<std::string> errors;
  for (const JsonView entry : entries.View().Items()) errors.push_back(entry["message"].String());
  return errors;
}

}  // namespace edgejobs::test
