#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "common/base/json.h"
#include "common/base/result.h"
#include "common/base/time.h"

namespace edgejobs {

struct Command {
  // No shell reads them. The first is the program, looked up in our PATH unless it has a slash.
  std::vector<std::string> arguments;
  StringMap environment;  // Set on top of ours.
  std::string input;
  Duration timeout = 1min;
  size_t output_bytes_max = size_t{1} << 20;  // For each of the two streams, of which the end is kept.
  bool share_errors = false;                  // Its standard error is ours, and is not collected.
};

struct CommandOutcome {
  int exit_code = 0;  // 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;
};

// Runs the command in a process group of its own, with default signal handling and none of our descriptors,
// and blocks until it exits. What it leaves running in the background is not waited for.
//
// A timeout or a stop request kills the whole group and gives kUnavailable. A missing program is kNotFound.
Result<CommandOutcome> RunCommand(const Command& command, const std::stop_token& stop = {});

// A program that runs beside the loop, and exchanges lines with it over its standard input and output. Its
// standard error is ours. Destroying this kills it.
class Coprocess {
 public:
  struct Callbacks {
    // Either may destroy the Coprocess.
    std::function<void(std::string_view line)> on_line;
    std::function<void(const Error&)> on_end;  // The last call. It also says that the program did not start.
  };

  Coprocess(EventLoop& loop, const std::vector<std::string>& arguments, Callbacks callbacks);
  Coprocess(const Coprocess&) = delete;
  Coprocess& operator=(const Coprocess&) = delete;
  ~Coprocess();

  // Never blocks. A program that has stopped reading is killed.
  void Send(std::string line);

 private:
  void Read();

  std::string program_;
  Callbacks callbacks_;
  Descriptor socket_;
  Result<pid_t> child_;
  std::string unread_;
  DescriptorWatch watch_;
  CallbackGuard guard_;
};

}  // namespace edgejobs
