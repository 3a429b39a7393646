#include "edgecore/executors/update/launcher_state.h"

#include <cstdlib>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "edgecore/launcher/contract.h"

namespace edgejobs::update {
namespace {

constexpr size_t kBankField = 1;
constexpr size_t kIdField = 3;

}  // namespace

LauncherState LauncherState::OfThisProcess() {
  LauncherState launcher;
  if (const char* directory = std::getenv(launcher::kBanksVariable)) launcher.directory_ = directory;
  launcher.on_trial_ = launcher.HasLauncher() && std::getenv(launcher::kTrialVariable) != nullptr;
  // The programs that we start are not the launcher's.
  unsetenv(launcher::kBanksVariable);
  unsetenv(launcher::kTrialVariable);
  return launcher;
}

Result<char> LauncherState::Current() const {
  const auto bank = Field(launcher::kCurrent, kBankField);
  if (!bank) return Forward(bank);
  return *bank == "a" || *bank == "b" ? bank->front() : launcher::kInstalledBank;
}

Result<char> LauncherState::Spare() const {
  const auto current = Current();
  if (!current) return current;
  return *current == 'a' ? 'b' : 'a';
}

std::string LauncherState::BankDirectory(char bank) const { return PathOf({&bank, 1}); }

Result<LauncherState::Trial> LauncherState::StateOf(const std::string& id) const {
  // The launcher takes a request before it starts an agent, unless it cannot write.
  for (const auto& [record, trial] : {std::pair(launcher::kCurrent, Trial::kCommitted),
                                      {launcher::kTrying, on_trial_ ? Trial::kRunning : Trial::kFailed},
                                      {launcher::kFailed, Trial::kFailed},
                                      {launcher::kRequested, Trial::kFailed}}) {
    const auto named = Field(record, kIdField);
    if (!named) return Forward(named);
    if (*named == id) return trial;
  }
  return Trial::kNotRequested;
}

std::string LauncherState::Cause() const {
  const auto cause = ReadFile(PathOf(launcher::kCause));
  if (!cause && cause.error().kind != ErrorKind::kNotFound) return cause.error().message;
  return cause && !cause->empty() ? *cause : fmt::format("the launcher could not write to {}", directory_);
}

Result<> LauncherState::Request(const std::string& id, char bank, Duration allowed) const {
  if (auto made = MakeDurableDirectory(directory_, 0700); !made) return made;
  if (auto removed = RemoveTree(PathOf(launcher::kCause)); !removed) return removed;
  return ReplaceFile(PathOf(launcher::kRequested),
                     fmt::format("{} {} {} {}\n", launcher::kRecordVersion, bank, WholeSeconds(allowed), id),
                     kPrivateFile);
}

void LauncherState::Withdraw() const {
  if (!HasLauncher()) return;
  const std::string request = PathOf(launcher::kRequested);
  if (Exists(request) && RemoveTree(request)) static_cast<void>(SyncDirectoryOf(request));
}

void LauncherState::GiveUp(std::string_view cause) const {
  log::Error("this agent gives up its trial: {}", cause);
  // Without the file, the launcher gives its own, vaguer cause.
  static_cast<void>(ReplaceFile(PathOf(launcher::kCause), cause, kPrivateFile));
}

Result<> LauncherState::Commit() const { return Move(PathOf(launcher::kTrying), PathOf(launcher::kCurrent)); }

std::string LauncherState::PathOf(std::string_view name) const {
  return fmt::format("{}/{}", directory_, name);
}

Result<std::string> LauncherState::Field(std::string_view record, size_t place) const {
  if (!HasLauncher()) return "";
  const auto line = ReadFile(PathOf(record));
  if (!line) return line.error().kind == ErrorKind::kNotFound ? Result<std::string>("") : line;
  const auto fields = Split(Trim(*line), ' ');
  return place < fields.size() ? std::string(fields[place]) : "";
}

}  // namespace edgejobs::update
