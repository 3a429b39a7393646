#include "edgecore/executors/update/slots.h"

#include <cstdlib>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "edgecore/launcher/contract.h"

namespace edgejobs::update {
namespace {

constexpr size_t kSlotField = 1;
constexpr size_t kIdField = 3;

}  // namespace

Slots Slots::OfThisProcess() {
  Slots slots;
  if (const char* folder = std::getenv(launcher::kSlotsVariable)) slots.folder_ = folder;
  slots.on_trial_ = slots.HasLauncher() && std::getenv(launcher::kTrialVariable) != nullptr;
  // The programs that we start are not the launcher's.
  unsetenv(launcher::kSlotsVariable);
  unsetenv(launcher::kTrialVariable);
  return slots;
}

Result<char> Slots::Current() const {
  const auto slot = Field(launcher::kCurrent, kSlotField);
  if (!slot) return Forward(slot);
  return *slot == "a" || *slot == "b" ? slot->front() : launcher::kInstalledSlot;
}

Result<char> Slots::Spare() const {
  const auto current = Current();
  if (!current) return current;
  return *current == 'a' ? 'b' : 'a';
}

std::string Slots::FolderOf(char slot) const { return PathOf({&slot, 1}); }

Result<Slots::Trial> Slots::StateOf(const std::string& id) const {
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

std::string Slots::Cause() const {
  const auto cause = ReadFile(PathOf(launcher::kCause));
  if (!cause && cause.error().kind != ErrorKind::kNotFound) return cause.error().message;
  return cause && !cause->empty() ? *cause : fmt::format("the launcher could not write to {}", folder_);
}

Result<> Slots::Request(const std::string& id, char slot, Duration allowed) const {
  if (auto made = MakeLastingFolder(folder_, 0700); !made) return made;
  if (auto removed = RemoveTree(PathOf(launcher::kCause)); !removed) return removed;
  return ReplaceFile(PathOf(launcher::kRequested),
                     fmt::format("{} {} {} {}\n", launcher::kRecordVersion, slot, WholeSeconds(allowed), id),
                     kPrivateFile);
}

void Slots::Withdraw() const {
  if (!HasLauncher()) return;
  const std::string request = PathOf(launcher::kRequested);
  if (Exists(request) && RemoveTree(request)) static_cast<void>(SyncFolderOf(request));
}

void Slots::GiveUp(std::string_view cause) const {
  log::Error("this agent gives up its trial: {}", cause);
  // Without the file, the launcher gives its own, vaguer cause.
  static_cast<void>(ReplaceFile(PathOf(launcher::kCause), cause, kPrivateFile));
}

Result<> Slots::Commit() const { return Move(PathOf(launcher::kTrying), PathOf(launcher::kCurrent)); }

std::string Slots::PathOf(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }

Result<std::string> Slots::Field(std::string_view record, size_t place) const {
  if (!HasLauncher()) return "";
  const auto line = ReadFile(PathOf(record));
  if (!line) return line.error().kind == ErrorKind::kNotFound ? Result<std::string>("") : line;
  const auto fields = Split(Trim(*line), ' ');
  return place < fields.size() ? std::string(fields[place]) : "";
}

}  // namespace edgejobs::update
