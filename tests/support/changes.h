#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/jobs.h"

// Writing upgrade and config jobs, and looking at the stack's `demo` target. That has v1.0.0, v2.0.0 and
// v3.0.0, which fails its health check. So does the greeting "sick", and an empty one is rejected.
namespace edgejobs::test {

inline constexpr const char* kUpgradeJobs = "nodeupgradejobs";
inline constexpr const char* kConfigJobs = "configupdatejobs";

// Builds a manifest for the target `demo`: ChangeJob::Upgrade("up", "v2.0.0").On({"edge-1"}).Manifest().
class ChangeJob : public JobBuilder<ChangeJob> {
 public:
  static ChangeJob Upgrade(std::string name, std::string_view version);
  static ChangeJob Update(std::string name, const StringMap& fields);

 private:
  ChangeJob(std::string kind, std::string name);
};

// A node's phase and actions, with "!" before those that failed: "Failure Check BackUp !Update RollBack".
std::string FlowOf(JsonView entry);

// Pushes an image, named in full, whose only file is a program at the absolute `path`.
void PushProgram(const Stack& stack, const std::string& image, std::string_view path, std::string_view text);
// Pushes another version of the demo service. One that ends in "-sick" fails its health check.
void PushDemo(const Stack& stack, std::string_view version, std::string_view repository = "demo/service");

// One node's demo service.
class Demo {
 public:
  Demo(const Stack& stack, std::string node) : stack_(stack), node_(std::move(node)) {}

  // For Stack::Kill and the like.
  std::string Part() const;
  std::string Path(std::string_view file) const;

  // What is installed.
  std::string Version() const;
  std::string Config() const;
  // The version of each start, oldest first.
  std::vector<std::string> Starts() const;
  bool IsHealthy() const;
  // It is healthy, runs the installed program with the installed config, and nothing is left staged.
  bool IsWhole() const;

  // From now on, this version fails its health check on this node.
  void MakeUnfit(std::string_view version) const;
  // Waits until the agent has no change under way, and puts all back as it was when the stack came up.
  void Reset() const;
  // Resets the whole device, and enrolls it with a new key.
  void ReplaceDevice() const;

 private:
  const Stack& stack_;
  std::string node_;
};

}  // namespace edgejobs::test
