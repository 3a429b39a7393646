#include <utility>

#include "edgecore/runner/flow.h"
#include "edgecore/runner/runner.h"

// The part of Runner that decides what the node says, and when: presence, results and progress.
namespace edgejobs::runner {
namespace {

using protocol::Outcome;

constexpr Backoff kResendBackoff{2s, 60s};
// A wide job takes seconds to close. Repeats that come sooner would only make its bridge slower.
constexpr Backoff kFinalResendBackoff{10s, 60s};

}  // namespace

protocol::Presence Runner::BeginConnection() {
  presence_.connection = random_.Id();
  ++presence_.sequence;
  protocol::Presence will = presence_;
  will.online = false;
  // They may have changed by the time that the broker sends it.
  will.credentials = {};
  return will;
}

void Runner::On(Connected) {
  connected_ = true;
  SendPresence();
  for (auto& [key, run] : runs_) {
    run.resend = {};
    Report(run);
  }
}

void Runner::On(Disconnected) {
  connected_ = false;
  presence_due_ = kNever;
  for (auto& [key, run] : runs_) run.resend = {};
}

void Runner::On(CredentialsKnown known) {
  if (known.credentials != presence_.credentials) ++presence_.sequence;
  presence_.credentials = std::move(known.credentials);
  if (connected_) SendPresence();
}

void Runner::On(Recalled recalled) { SendResult(std::move(recalled.result)); }

void Runner::On(BytesArrived arrived) {
  if (arrived.count <= 0) return;
  bytes_pulled_ += arrived.count;
  if (bytes_due_ == kNever) bytes_due_ = now_.instant + kBytesReportInterval;
}

void Runner::On(ImagesProgressed progressed) {
  Run* run = Find(progressed.run);
  if (run == nullptr || !run->acting) return;
  const std::vector<protocol::ImageRecord> before = run->entry.result.progress.images;
  MergeImages(run->entry, std::move(progressed.images));
  if (run->entry.result.progress.images == before) return;
  run->images_changed = true;
  if (bytes_due_ == kNever) bytes_due_ = now_.instant + kBytesReportInterval;
}

void Runner::On(ActionWaits waits) {
  Run* run = Find(waits.run);
  if (run == nullptr || !run->acting || run->action_wait == waits.reason) return;
  run->action_wait = std::move(waits.reason);
  Report(*run);
}

void Runner::Settle(Run& run) {
  const std::optional<protocol::TaskResult> before = std::exchange(run.settled, ResultOf(run.entry));
  const protocol::TaskResult& result = *run.settled;
  if (!before || !before->hold || !result.hold || before->hold->point != result.hold->point) {
    run.nonces.Void();
    if (result.hold)
      Log(log::Level::kInfo, run, fmt::format("holds before {}", NameOf(result.hold->point.before)));
  }
  if (result.outcome == Outcome::kSuccessful) Log(log::Level::kInfo, run, "succeeded");
  if (result.outcome == Outcome::kFailure) Log(log::Level::kWarning, run, "failed: " + result.reason);
  if (result.outcome == Outcome::kCancelled) Log(log::Level::kInfo, run, result.reason);

  run.resend = {};
  if (result.IsFinal() || !result.progress.actions.empty()) {
    Report(run);
  } else if (connected_) {
    // The first action usually ends within moments, and its result says all that this one would.
    run.resend.due = now_.instant + kResendBackoff.Wait(0, random_);
  }
  if (before && result.IsFinal() && InfoOf(result.run.job.kind).exclusive) WakeDisruptiveRuns();
}

void Runner::Report(Run& run) {
  if (!connected_ || !run.settled) return;
  protocol::TaskResult result = *run.settled;
  if (!result.IsFinal()) {
    result.reason = run.save_failure.empty()
                        ? run.action_wait
                        : "waiting until the node can write its journal: " + run.save_failure;
  }
  if (result.hold) result.hold->nonce = run.nonces.Issue(random_, now_.instant);
  SendResult(std::move(result));
  const Backoff& backoff = run.settled->IsFinal() ? kFinalResendBackoff : kResendBackoff;
  run.resend.due = now_.instant + backoff.Wait(run.resend.count, random_);
}

// Each run whose images have changed reports them. If none has, one result carries the node's count for all
// runs: the one that would be repeated next in any case.
void Runner::ReportBytes() {
  bytes_due_ = kNever;
  if (!connected_) return;
  const auto carry = [this](Run& run) {
    run.carries_bytes = true;
    Journal(run);
  };
  Run* next = nullptr;
  bool carried = false;
  for (auto& [key, run] : runs_) {
    if (!run.acting) continue;
    if (run.images_changed) carry(run);
    carried = carried || run.images_changed;
    if (next == nullptr || run.resend.due < next->resend.due) next = &run;
  }
  if (!carried && next != nullptr) carry(*next);
}

void Runner::SendResult(protocol::TaskResult result) {
  result.bytes_pulled = bytes_saved_;
  effects_.emplace_back(Send{std::move(result)});
}

void Runner::SendPresence() {
  effects_.emplace_back(Send{presence_});
  presence_due_ = now_.instant + presence_.interval;
}

}  // namespace edgejobs::runner
