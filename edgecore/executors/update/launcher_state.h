#pragma once

#include <string>

#include "common/base/result.h"
#include "common/base/time.h"

namespace edgejobs::update {

// The agent's side of launcher/contract.h. A trial is known by the id of the run that asked for it.
class LauncherState {
 public:
  enum class Trial { kNotRequested, kRunning, kFailed, kCommitted };

  // By what the launcher has put in the environment. Call it before any thread starts.
  static LauncherState OfThisProcess();

  bool HasLauncher() const { return !directory_.empty(); }
  bool StartedOnTrial() const { return on_trial_; }

  Result<char> Current() const;
  Result<char> Spare() const;
  std::string BankDirectory(char bank) const;

  Result<Trial> StateOf(const std::string& id) const;
  // Why the last trial failed.
  std::string Cause() const;

  // The caller then restarts the agent.
  Result<> Request(const std::string& id, char bank, Duration allowed) const;
  void Withdraw() const;
  // On trial: the caller then restarts the agent, and the earlier one comes back.
  void GiveUp(std::string_view cause) const;
  Result<> Commit() const;

 private:
  std::string PathOf(std::string_view name) const;
  // Empty if there is no such record.
  Result<std::string> Field(std::string_view record, size_t place) const;

  std::string directory_;
  bool on_trial_ = false;
};

}  // namespace edgejobs::update
