#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/base/json.h"
#include "tests/support/eventually.h"

namespace edgejobs::test {

// A program, looked up in PATH, and its arguments. No shell reads them.
using Argv = std::vector<std::string>;

struct ProcessOptions {
  std::string input;
  StringMap environment;      // Set on top of the test's own.
  std::string log_path;       // If set, both outputs are appended to this file.
  bool split_output = false;  // Keeps standard error out of Output(), for Errors().
};

// A child process. It is killed when this object goes, or the thread that made it ends in any way.
class Process {
 public:
  explicit Process(const Argv& argv, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Kill(); }

  pid_t Pid() const { return pid_; }
  bool IsRunning();
  void Signal(int signal);

  // These return the exit code, or 128 plus the signal that ended the process. Wait throws at the deadline.
  int Wait(Duration deadline = kWaitMax);
  int Stop();  // With SIGTERM.
  int Kill();

  // All that it has written so far.
  std::string Output() const;
  std::string Errors() const;
  [[nodiscard]] bool EventuallyPrints(std::string_view text) const;

 private:
  void Reap(int wait_flags);

  std::string command_;
  Descriptor output_;
  Descriptor errors_;
  pid_t pid_ = -1;
  std::optional<int> exit_code_;
};

struct Outcome {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// Runs a program to its end. In the body of a TEST, write test::Run, since GoogleTest has a Run of its own.
Outcome Run(const Argv& argv, std::string_view input = {}, const StringMap& environment = {});

// The same, but returns standard output, and throws unless the exit code is 0.
std::string MustRun(const Argv& argv, std::string_view input = {}, const StringMap& environment = {});

Argv Concat(Argv first, const Argv& second);

// The pieces of `text` between separators, without empty ones.
std::vector<std::string> Words(std::string_view text, char separator = ' ');

}  // namespace edgejobs::test
