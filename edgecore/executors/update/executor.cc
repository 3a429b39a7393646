#include "edgecore/executors/update/executor.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/executors/update/steps.h"
#include "edgecore/targets/known_secrets.h"

namespace edgejobs::update {
namespace {

constexpr Backoff kRepeat{200ms, 3s};

using protocol::Action;

// The download of an upgrade is long, and only Check's failure would show that it broke.
constexpr int64_t kPullRetries = 2;

Result<std::vector<std::string>> ReadLogs(const DeviceContext& device, const protocol::LogQuery& query,
                                          std::vector<std::string> lines, const std::stop_token& stop) {
  const auto target = device.catalog.Find(query.target);
  if (!target) return Forward(target);
  if (!(*target)->IsSelf()) {
    const auto output = targets::Service(**target, stop).Logs(query.lines);
    const auto masked = output ? MaskSecrets(**target, *output, device.node_key.value()) : output;
    if (!masked) return Forward(masked);
    const std::vector<std::string_view> printed = Split(Trim(*masked), '\n');
    lines.assign(printed.begin(), Trim(*masked).empty() ? printed.begin() : printed.end());
  }
  lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), query.lines));
  return lines;
}

}  // namespace

Result<> BridgeProbe::Reach(Duration timeout, const std::stop_token& stop) {
  Random random(RandomSeed());
  const Instant deadline = ReadClocks().instant + timeout;
  std::unique_lock lock(mutex_);
  awaited_ = random.Id();
  for (int sent = 0; !stop.stop_requested() && ReadClocks().instant < deadline; ++sent) {
    send_({awaited_});
    const Duration wait = std::min(kRepeat.Wait(sent, random), deadline - ReadClocks().instant);
    if (echoed_.wait_for(lock, stop, wait, [this] { return awaited_.empty(); })) return {};
  }
  return Fail(ErrorKind::kUnavailable, "it did not reach the bridge within {} s{}{}", WholeSeconds(timeout),
              connection_failure_.empty() ? "" : ": ", connection_failure_);
}

void BridgeProbe::SetConnectionFailure(std::string failure) {
  const std::lock_guard lock(mutex_);
  connection_failure_ = std::move(failure);
}

void BridgeProbe::OnEcho(const protocol::Echo& echo) {
  const std::lock_guard lock(mutex_);
  if (echo.nonce != awaited_) return;
  awaited_.clear();
  echoed_.notify_all();
}

UpdateExecutor::UpdateExecutor(EventLoop& loop, DeviceContext device, pull::PullExecutor& pull_executor,
                               Callbacks callbacks)
    : device_(std::move(device)),
      pull_executor_(pull_executor),
      callbacks_(std::move(callbacks)),
      guard_(loop),
      probe_([this](protocol::Challenge challenge) {
        guard_.Post([this, challenge = std::move(challenge)] {
          probe_.SetConnectionFailure(callbacks_.connection_failure());
          callbacks_.send(challenge);
        });
      }),
      steps_(loop),
      health_checks_(loop),
      logs_(loop) {
  device_.reach_bridge = [this](Duration timeout, const std::stop_token& stop) {
    return probe_.Reach(timeout, stop);
  };
}

void UpdateExecutor::Start(const runner::Start& start) {
  const Running& running = running_[runner::KeyOf(start.run)] = {.start = start};
  if (start.action == Action::kCheck) {
    StartPart({start.run, Action::kCheck, {.check_items = start.spec.check_items}});
  } else {
    Queue(running, [this, start](const std::stop_token& stop) { return Perform(device_, start, stop); });
  }
}

void UpdateExecutor::RenewCredentials(const runner::RenewCredentials& renewal) {
  pull_executor_.RenewCredentials(renewal);
  const auto running = running_.find(renewal.run);
  if (running != running_.end()) running->second.start.sealed_credentials = renewal.sealed_credentials;
}

void UpdateExecutor::Stop(const runner::Stop& stop) {
  pull_executor_.Stop(stop);
  if (auto running = running_.extract(stop.run)) running.mapped().stop.request_stop();
}

void UpdateExecutor::CheckHealth(const runner::CheckHealth& check) {
  health_checks_.Add([this, check](const std::stop_token& stop) -> Worker::Then {
    const auto target = device_.catalog.Find(check.target);
    const Result<> health = target ? targets::Service(**target, stop).CheckHealth() : Forward(target);
    return [this, health] {
      callbacks_.on_event(runner::HealthChecked{health.has_value(), health ? "" : health.error().message});
    };
  });
}

void UpdateExecutor::SendLogs(const protocol::Diagnose& request, std::vector<std::string> own_log) {
  logs_.Add([this, request, own_log = std::move(own_log)](const std::stop_token& stop) -> Worker::Then {
    protocol::Diagnosis answer{request.nonce};
    if (auto lines = ReadLogs(device_, *request.logs, own_log, stop)) {
      answer.log = *std::move(lines);
    } else {
      answer.findings = {{"logs", protocol::Finding::Verdict::kFailed, lines.error().message}};
    }
    return [this, sealed = Seal(answer, *request.seal_for)] { callbacks_.send(sealed); };
  });
}

void UpdateExecutor::CleanUpWorkspaces(const std::vector<protocol::TaskResult>& open) {
  std::set<std::string> unfinished;
  for (const protocol::TaskResult& result : open) {
    if (!result.IsFinal()) unfinished.insert(Workspace::IdOf(runner::KeyOf(result.run)));
  }
  steps_.Add([this, unfinished](const std::stop_token& stop) -> Worker::Then {
    update::CleanUpWorkspaces(device_, unfinished, stop);
    return nullptr;
  });
}

void UpdateExecutor::StartPart(const runner::Start& part) {
  const auto on_event = [this](runner::Event event) {
    if (const auto* ended = std::get_if<runner::ActionEnded>(&event))
      return OnPartEnded(running_.at(ended->run), *ended);
    // An upgrade's status has no list of images.
    if (!std::holds_alternative<runner::ImagesProgressed>(event)) callbacks_.on_event(std::move(event));
  };
  pull_executor_.StartFor(on_event, part);
}

void UpdateExecutor::OnPartEnded(Running& running, const runner::ActionEnded& ended) {
  const runner::Verdict& verdict = ended.verdict;
  if (!verdict.succeeded)
    return End(ended.run,
               runner::Verdict{.reason = verdict.reason, .lacks_signature = verdict.lacks_signature});
  if (ended.action == Action::kPull) {
    runner::Start start = running.start;
    // Someone else could move the tag before its files are read.
    if (running.plan.signed_digest) start.spec.digests = {{"value", verdict.images.at(0).digest}};
    return Queue(running, [this, start, image = running.plan.image](const std::stop_token& stop) {
      return TakeFiles(device_, start, image, stop);
    });
  }
  steps_.Add(
      [this, start = running.start](const std::stop_token& stop) -> Worker::Then {
        return [this, run = runner::KeyOf(start.run), plan = PlanChange(device_, start, stop)] {
          OnPlanned(running_.at(run), plan);
        };
      },
      running.stop);
}

void UpdateExecutor::OnPlanned(Running& running, Plan plan) {
  const runner::Start& start = running.start;
  if (plan.verdict) return End(runner::KeyOf(start.run), std::move(plan.verdict));
  running.plan = std::move(plan);
  StartPart({start.run,
             Action::kPull,
             {.images = {running.plan.image},
              .retry_times = kPullRetries,
              .image_digests = {running.plan.signed_digest.value_or("")},
              .needs_grants = start.spec.needs_grants},
             start.sealed_credentials});
}

void UpdateExecutor::Queue(const Running& running, std::function<StepResult(const std::stop_token&)> step) {
  steps_.Add(
      [this, run = runner::KeyOf(running.start.run), step = std::move(step)](const std::stop_token& stop)
          -> Worker::Then { return [this, run, result = step(stop)] { End(run, result); }; },
      running.stop);
}

void UpdateExecutor::End(const runner::RunKey& run, StepResult result) {
  if (!result) return callbacks_.restart();
  const Action action = running_.extract(run).mapped().start.action;
  callbacks_.on_event(runner::ActionEnded{run, action, *std::move(result)});
}

}  // namespace edgejobs::update
