#pragma once

#include <stop_token>
#include <string>

#include "edgecore/targets/target.h"

namespace edgejobs::targets {

// Waits, unless a stop is requested first. Gives whether the whole time passed.
bool Pause(Duration duration, const std::stop_token& stop);

// Runs a target's commands. Every call blocks, and an error quotes the end of what the command printed,
// unless the target holds secrets.
class Service {
 public:
  Service(const Target& target, std::stop_token stop) : target_(target), stop_(std::move(stop)) {}

  Result<> Stop() const { return Succeeds("stop", target_.stop); }
  Result<> Start() const { return Succeeds("start", target_.start); }
  Result<> Validate(const std::string& config) const;
  Result<std::string> Version() const;

  // All that its `logs` command prints, or the end of it.
  Result<std::string> Logs(int64_t lines) const;

  // One health check.
  Result<> CheckHealth() const {
    return target_.load_failure.empty() ? Succeeds("health", target_.health)
                                        : Invalid("{}", target_.load_failure);
  }
  // Until a check passes. None starts after `timeout`, and none outlasts the target's start timeout.
  Result<> AwaitHealth(Duration timeout) const;
  // Until a check fails, as it must once the service has stopped.
  Result<> AwaitDown() const;
  // AwaitHealth for the target's start timeout, and then every check must pass for its `healthy_for`.
  Result<> WatchHealth() const;

 private:
  // The command is killed after `limit`, or the target's command timeout if that is shorter.
  Result<std::string> Run(std::string_view role, const Arguments& arguments,
                          Duration limit = Duration::max()) const;
  std::string Quote(std::string_view output) const;
  Result<> Succeeds(std::string_view role, const Arguments& arguments,
                    Duration limit = Duration::max()) const;

  const Target& target_;
  std::stop_token stop_;
};

// A text that may hold an error of a Service, cut where that begins to quote what a command printed. It has
// to search, since a log line is one text, and so is a reason that the journal has stored, 0.1.0's too.
std::string WithoutOutput(std::string_view text);

}  // namespace edgejobs::targets
