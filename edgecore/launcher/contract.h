#pragma once

// What the launcher and the agent agree on. Upgrades do not replace the launcher, so none of it may change.
//
// A bank is a directory that holds one agent, so that a new one can be tried while the old one stays. The
// directory `slots` holds the banks `a` and `b`, and records of one line: "1 <bank> <seconds> <run>". A
// trial's record moves through the names below by rename, so that it is in one state whenever the power
// fails.
namespace edgejobs::launcher {

inline constexpr int kRecordVersion = 1;
inline constexpr const char* kRequested = "requested";  // By the agent: start this bank next, once.
inline constexpr const char* kTrying = "trying";        // By the launcher, which allows it <seconds>.
inline constexpr const char* kCurrent = "current";      // By the agent on trial: this is the commit.
inline constexpr const char* kFailed = "failed";        // By the launcher, if the trial ended uncommitted.
// Why the trial failed, in words. The agent on trial may write it, and otherwise the launcher does.
inline constexpr const char* kCause = "cause";

// In place of a bank: the agent that the launcher's command line names.
inline constexpr char kInstalledBank = '-';
inline constexpr const char* kAgentFile = "edgejobs-edgecore";

inline constexpr const char* kBanksVariable = "EDGEJOBS_SLOTS";
inline constexpr const char* kTrialVariable = "EDGEJOBS_TRIAL";  // Set only for an agent on trial.

// The agent's exit code when it wants to be started again.
inline constexpr int kExitRestart = 75;

}  // namespace edgejobs::launcher
