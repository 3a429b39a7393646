#include "edgecore/runner/flow.h"

#include <algorithm>

#include "common/base/invariant.h"
#include "common/base/text.h"

namespace edgejobs::runner {

using protocol::ActionRecord;
using protocol::Outcome;

protocol::Action CurrentAction(const Entry& entry) {
  const auto action = protocol::NextAction(entry.result.run.job.kind, entry.result.progress.actions);
  Invariant(action && !entry.result.IsFinal(), "an unfinished run has a next action");
  return *action;
}

std::optional<protocol::Action> HeldBefore(const Entry& entry) {
  if (entry.result.IsFinal() || entry.has_go_ahead) return std::nullopt;
  protocol::Action action = CurrentAction(entry);
  // WaitingConfirmation is no work of its own: it is how an upgrade's flow shows the hold before BackUp.
  if (action == protocol::Action::kWaitingConfirmation) action = protocol::Action::kBackUp;
  if (!protocol::HoldsBefore(entry.result.run.job.kind, entry.spec, action)) return std::nullopt;
  return action;
}

void PassHold(Entry& entry, WallTime time) {
  const bool waits = CurrentAction(entry) == protocol::Action::kWaitingConfirmation;
  if (waits) EndAction(entry, {.succeeded = true}, time);
  entry.has_go_ahead = true;
  // In lockstep the swap has a hold of its own, so a confirmation on the device must last until that one.
  entry.confirmed = entry.confirmed && waits && entry.spec.lockstep;
  entry.lapses = 0;
}

void MergeImages(Entry& entry, std::vector<protocol::ImageRecord> images) {
  std::vector<protocol::ImageRecord>& earlier = entry.result.progress.images;
  for (protocol::ImageRecord& image : images) {
    const auto before = std::ranges::find_if(earlier, [&](const protocol::ImageRecord& record) {
      return record.image == image.image && record.removed == image.removed;
    });
    if (before == earlier.end()) continue;
    const int64_t bytes = std::max(image.bytes, before->bytes);
    if (!image.ended && before->ended && before->succeeded) image = *before;
    image.bytes = bytes;
    image.total_bytes = std::max(image.total_bytes, before->total_bytes);
    earlier.erase(before);
  }
  images.insert(images.end(), earlier.begin(), earlier.end());
  if (images.size() > protocol::kImagesMax) images.resize(protocol::kImagesMax);
  earlier = std::move(images);
}

void EndAction(Entry& entry, Verdict verdict, WallTime time) {
  const protocol::Action action = CurrentAction(entry);
  if (!verdict.succeeded && verdict.reason.empty()) {
    verdict.reason = fmt::format("{} failed", protocol::NameOf(action));
  }
  protocol::Progress& progress = entry.result.progress;
  progress.actions.push_back(
      {action, verdict.succeeded, Shorten(verdict.reason, protocol::kReasonBytesMax), FormatTime(time)});
  MergeImages(entry, std::move(verdict.images));
  if (!verdict.current_version.empty()) progress.current_version = std::move(verdict.current_version);
  if (!verdict.historic_version.empty()) progress.historic_version = std::move(verdict.historic_version);
  if (!verdict.new_keys.empty()) progress.new_keys = protocol::MergeNewKeys(verdict.new_keys);

  entry.result.lacks_signature |= verdict.lacks_signature;

  entry.starts = 1;
  entry.has_go_ahead = false;
  if (!verdict.ends_flow && protocol::NextAction(entry.result.run.job.kind, progress.actions)) return;
  // The first failure decides, so that a rollback that works does not hide it.
  const auto failed = std::ranges::find(progress.actions, false, &ActionRecord::succeeded);
  if (failed == progress.actions.end()) {
    EndRun(entry, Outcome::kSuccessful, "");
  } else if (action == protocol::Action::kRollBack && verdict.succeeded) {
    EndRun(entry, Outcome::kFailure, "rolled back: " + failed->reason);
  } else if (action == protocol::Action::kRollBack) {
    constexpr size_t kHalf = protocol::kReasonBytesMax / 2 - 32;
    EndRun(entry, Outcome::kFailure,
           fmt::format("{}; the rollback failed too: {}", Shorten(failed->reason, kHalf),
                       Shorten(verdict.reason, kHalf)));
  } else {
    EndRun(entry, Outcome::kFailure, failed->reason);
  }
}

void ResumeAction(Entry& entry, WallTime time) {
  if (entry.starts < kStartsMax) {
    ++entry.starts;
    return;
  }
  EndAction(entry,
            {.reason = fmt::format("{} was cut short by a restart {} times, which is the limit; see why the "
                                   "device or its agent keeps restarting",
                                   protocol::NameOf(CurrentAction(entry)), entry.starts)},
            time);
}

void EndRun(Entry& entry, Outcome outcome, std::string reason) {
  entry = Entry{.result = std::move(entry.result)};
  entry.result.outcome = outcome;
  entry.result.reason = std::move(reason);
}

std::string Describe(const protocol::RunRef& run) {
  return fmt::format("{} {}, run {}", protocol::InfoOf(run.job.kind).name, run.job.name, run.number);
}

}  // namespace edgejobs::runner
