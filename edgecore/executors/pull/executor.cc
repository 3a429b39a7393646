#include "edgecore/executors/pull/executor.h"

#include "common/base/log.h"
#include "edgecore/executors/pull/action.h"

namespace edgejobs::pull {
namespace {

// An action that cannot begin, and fails with each of the task's images.
class Refusal : public Action {
 public:
  Refusal(EventLoop& loop, const protocol::TaskSpec& spec, const std::string& reason, OnVerdict done)
      : timer_(loop, [images = spec.images, reason, done = std::move(done)] {
          runner::Verdict verdict{.reason = reason};
          for (const std::string& image : images) verdict.images.push_back({image, false, reason});
          done(std::move(verdict));
        }) {
    timer_.SetAfter(0ms);
  }

 private:
  Timer timer_;
};

}  // namespace

void PinKeeper::Sync() {
  call_ = runtime_.SyncPins([this, before = runtime_.Crashes()](const Result<bool>& has_pins) {
    if (has_pins) {
      crashes_ = 0;
      if (*has_pins) Wake();
      return;
    }
    log::Debug("cannot update the pinned images: {}", has_pins.error().message);
    if (runtime_.Crashes() != before) ++crashes_;
    if (crashes_ <= kCrashesForgivenMax) Wake();
  });
}

PullExecutor::PullExecutor(EventLoop& loop, Runtime& runtime, Settings settings, const PrivateKey& node_key,
                           OnEvent on_event)
    : loop_(loop),
      runtime_(runtime),
      settings_(std::move(settings)),
      node_key_(node_key),
      on_event_(std::move(on_event)),
      limiter_(loop, settings_.parallel_pulls),
      meter_(
          loop, runtime, [this] { return limiter_.Running() > 0; },
          [this](int64_t count) { on_event_(runner::BytesArrived{count}); }),
      pins_(loop, runtime, settings_.pin_interval) {}

void PullExecutor::StartFor(const OnEvent& on_event, const runner::Start& start) {
  const runner::RunKey run = runner::KeyOf(start.run);
  running_[run] =
      Begin(start, on_event,
            [this, on_event, run, action = start.action, pins = start.spec.pin](runner::Verdict verdict) {
              if (pins) pins_.Wake();
              running_.erase(run);
              on_event(runner::ActionEnded{run, action, std::move(verdict)});
            });
}

void PullExecutor::Stop(const runner::Stop& stop) {
  // It may have pinned some of its images.
  if (running_.erase(stop.run) > 0) pins_.Wake();
}

void PullExecutor::Permit(const runner::PermitDownload& permit) {
  const auto running = running_.find(runner::KeyOf(permit.grant.run));
  if (running != running_.end()) running->second->Permit(permit);
}

void PullExecutor::SetConnected(bool up) {
  if (up == connectivity_.up) return;
  connectivity_ = {up, connectivity_.changes + 1};
  limiter_.Reconsider();
}

void PullExecutor::RenewCredentials(const runner::RenewCredentials& renewal) {
  const auto running = running_.find(renewal.run);
  if (running == running_.end()) return;
  if (const auto credentials = protocol::UnsealCredentials(renewal.sealed_credentials, node_key_)) {
    running->second->RenewCredentials(*credentials);
  } else {
    log::Warning("a running task keeps its credentials, since the new ones are unusable: {}",
                 credentials.error().message);
  }
}

std::unique_ptr<Action> PullExecutor::Begin(const runner::Start& start, const OnEvent& on_event,
                                            OnVerdict done) {
  const auto refuse = [&](const std::string& reason) {
    return std::make_unique<Refusal>(loop_, start.spec, reason, std::move(done));
  };
  const OnWait on_wait = [on_event, run = runner::KeyOf(start.run)](std::string reason) {
    on_event(runner::ActionWaits{run, std::move(reason)});
  };
  if (start.action == protocol::Action::kCheck) {
    return std::make_unique<Check>(loop_, runtime_, settings_.check, start.spec.check_items, std::move(done),
                                   on_wait);
  }
  if (start.action != protocol::Action::kPull) {
    return refuse(fmt::format("this node's agent has no {} action", protocol::NameOf(start.action)));
  }
  if (start.run.job.kind == protocol::Kind::kImagePrePull && !settings_.pre_pull_refusal.empty())
    return refuse(settings_.pre_pull_refusal);
  auto credentials = protocol::UnsealCredentials(start.sealed_credentials, node_key_);
  if (!credentials)
    return refuse(credentials.error().message + "; check that the node uses its latest join file");
  const TransferSettings& transfer = settings_.transfer;
  if (transfer.has_own_limit && transfer.helper.empty() && !start.spec.images.empty())
    return refuse(
        "the agent cannot keep to its bandwidthLimit, because edgejobs-transfer is not installed with it");
  std::vector<std::vector<std::string>> keys;
  for (const std::string& image : start.spec.images) {
    auto needed = settings_.signed_images.KeysFor(image);
    if (!needed) return refuse(needed.error().message);
    if (!keys.emplace_back(*std::move(needed)).empty() && transfer.helper.empty())
      return refuse("the agent cannot check signatures, because edgejobs-transfer is not installed with it");
  }
  std::shared_ptr<TransferChannel> transfers;
  if ((start.spec.needs_grants || transfer.has_own_limit) && !transfer.helper.empty())
    transfers = std::make_shared<TransferChannel>(
        TransferChannel{transfer, node_key_, runner::KeyOf(start.run), on_event});
  return std::make_unique<Pull>(
      PullContext{loop_,
                  runtime_,
                  limiter_,
                  meter_,
                  connectivity_,
                  settings_.retry_backoff,
                  {settings_.min_free_disk_percent, settings_.check.proc, settings_.check.runtime_backoff,
                   nullptr, transfer},
                  transfers,
                  std::move(keys)},
      start.spec, *std::move(credentials), std::move(done), start.progress.images,
      [on_event, run = runner::KeyOf(start.run)](const protocol::ImageRecord& record) {
        on_event(runner::ImagesProgressed{run, {record}});
      },
      on_wait);
}

}  // namespace edgejobs::pull
