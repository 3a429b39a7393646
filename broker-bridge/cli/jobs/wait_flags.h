#pragma once

#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/views/watch.h"

namespace edgejobs::cli {

// For each request of a dry run. Someone who only wants the manifest may have no cluster in reach.
inline constexpr Duration kDryRunTimeout = 10s;
// How often a fenced write is tried again. The bridge may be writing the status many times a second.
inline constexpr int kConflictsMax = 100;

// The flags that say what a command does with the job or the plan that it has written: how it reports that,
// and whether it follows it.
class WaitFlags {
 public:
  enum class Waits { kNever, kIfAsked, kByDefault };

  // Declares `-o`, and unless it never waits, `--wait` and `--timeout`.
  void Declare(CommandLine& line, Waits waits);
  // `prints` is what a dry run shows, such as "the job's manifest".
  void DeclareDryRun(CommandLine& line, std::string_view prints);

  // `done` is such as "created".
  Result<> Report(const SharedOptions& shared, const FoundJob& job, std::string_view done) const;
  Result<> Report(const SharedOptions& shared, const FoundPlan& plan, std::string_view done) const;

  bool IsDryRun() const { return dry_run_ == "client" || IsServerDryRun(); }
  bool IsServerDryRun() const { return dry_run_ == "server"; }
  // What a dry run prints on standard output.
  void PrintManifest(JsonView manifest) const;

 private:
  bool WillWait() const { return wait_ && !no_wait_ && !IsDryRun(); }
  void PrintDone(JsonView object, std::string_view done) const;

  FollowOptions follow_;
  bool wait_ = false;
  bool no_wait_ = false;
  std::string dry_run_;
};

}  // namespace edgejobs::cli
