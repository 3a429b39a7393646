#include "tests/stack/chaos/workload.h"

#include <thread>

#include "common/base/text.h"

namespace edgejobs::chaos {
namespace {

constexpr size_t kUnfinishedJobsMax = 6;
constexpr Duration kStepGap = 500ms;
// A layer takes about a second, so that most faults fall into some pull.
constexpr size_t kLayerBytes = size_t{64} << 10;
constexpr int kShortTimeoutSeconds = 4;
constexpr std::array kKinds{test::kPrePullJobs, test::kUpgradeJobs, test::kConfigJobs};
constexpr const char* kBriefly = "--request-timeout=3s";
constexpr const char* kUnfinishedJobs =
    "--output=go-template={{range .items}}{{if not .status.completionTime}}{{.kind}}s/{{.metadata.name}} "
    "{{end}}{{end}}";

}  // namespace

Workload::Workload(const test::Stack& stack, std::vector<std::string> nodes, uint64_t seed)
    : stack_(stack), nodes_(std::move(nodes)), random_(seed), slow_registry_(stack.Env("REGISTRY")) {
  slow_registry_.Trickle(kLayerBytes);
  const Json login =
      Json::Object({{"username", stack.Env("REGISTRY_USER")}, {"password", stack.Env("REGISTRY_PASSWORD")}});
  const Json config = Json::Object({{"auths", Json::Object({{stack.Env("PRIVATE_REGISTRY"), login}})}});
  stack.MustKubectl({"create", "secret", "generic", "chaos", "--type=kubernetes.io/dockerconfigjson",
                     "--from-file=.dockerconfigjson=/dev/stdin"},
                    config.Dump());
}

void Workload::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      Step();
    } catch (const std::runtime_error&) {
      // The API server or a registry is down. A run in which too little gets through fails at its end.
    }
    std::this_thread::sleep_for(kStepGap);
  }
}

void Workload::Step() {
  const auto unfinished = test::Words(ToLower(
      stack_.MustKubectl({"get", Join({kKinds.begin(), kKinds.end()}, ","), kUnfinishedJobs, kBriefly})));
  if (!unfinished.empty() && OneIn(10)) {
    const std::string& job = unfinished[random_.Below(unfinished.size())];
    stack_.MustKubectl({"delete", job, "--wait=false", kBriefly});
    const std::vector<std::string> kind_and_name = test::Words(job, '/');
    if (!OneIn(3)) Create(kind_and_name.front(), kind_and_name.back());
  } else if (unfinished.size() < kUnfinishedJobsMax) {
    ++names_used_;
    Create(kKinds.at(names_used_ % kKinds.size()), fmt::format("job-{}", names_used_));
  }
}

void Workload::Create(std::string_view kind, const std::string& name) {
  const std::string manifest = kind == test::kPrePullJobs   ? DrawPrePull(name)
                               : kind == test::kUpgradeJobs ? DrawUpgrade(name)
                                                            : DrawUpdate(name);
  stack_.MustKubectl({"create", "--validate=false", "--filename=-", kBriefly}, manifest);
}

std::string Workload::DrawPrePull(const std::string& name) {
  std::vector<std::string> images = {DrawImage()};
  if (OneIn(3)) images.push_back(DrawImage());
  test::PrePull job(name, images);
  job.On(DrawNodes()).With("imageSecrets", "default/chaos").With("concurrency", 1 + random_.Below(3));
  job.With("retryTimes", random_.Below(3)).With("failureTolerate", OneIn(2) ? "0" : "0.5");
  if (OneIn(4)) job.With("timeoutSeconds", kShortTimeoutSeconds);
  if (OneIn(4)) job.WithRollout("onFailure", "Stop");
  return job.Manifest();
}

// No two jobs share a version or a good greeting, so a node's starts show which job made each.
std::string Workload::DrawUpgrade(const std::string& name) {
  const std::string version = fmt::format("v4.{}.0{}", ++versions_used_, OneIn(3) ? "-sick" : "");
  PushDemo(stack_, version);
  return DrawRollout(test::ChangeJob::Upgrade(name, version));
}

std::string Workload::DrawUpdate(const std::string& name) {
  const std::string greeting = fmt::format("{} {}", OneIn(3) ? "sick" : "hello", random_.Id());
  return DrawRollout(test::ChangeJob::Update(name, {{"greeting", OneIn(8) ? "" : greeting}}));
}

std::string Workload::DrawRollout(test::ChangeJob job) {
  job.On(DrawNodes())
      .With("concurrency", 1 + random_.Below(3))
      .With("failureTolerate", OneIn(2) ? "0" : "0.5");
  if (OneIn(4)) job.With("timeoutSeconds", kShortTimeoutSeconds);
  if (OneIn(4)) job.WithRollout("onFailure", "Continue");
  return job.Manifest();
}

std::string Workload::DrawImage() {
  const std::string name = fmt::format("chaos/{}:v1", random_.Id());
  if (OneIn(5)) return stack_.Env("REGISTRY") + "/missing/" + name;
  if (OneIn(4)) return stack_.PushImage(name, kLayerBytes, "PRIVATE_REGISTRY");
  return PushImageBehind(slow_registry_, stack_, name, kLayerBytes);
}

std::vector<std::string> Workload::DrawNodes() {
  std::vector<std::string> chosen = nodes_;
  if (OneIn(2)) chosen.erase(chosen.begin() + static_cast<ptrdiff_t>(random_.Below(chosen.size())));
  return chosen;
}

void Workload::ProveEveryNodeWorks() {
  test::PrePull job("afterwards", {stack_.PushImage("chaos/afterwards:v1")});
  stack_.Apply(job.On(nodes_).With("concurrency", nodes_.size()).With("failureTolerate", "0").Manifest());
  AwaitPhase(stack_, job.Name(), "Completed");
  PushDemo(stack_, "v5.0.0");
  test::ChangeJob upgrade = test::ChangeJob::Upgrade("afterwards", "v5.0.0");
  stack_.Apply(upgrade.On(nodes_).With("concurrency", nodes_.size()).With("failureTolerate", "0").Manifest());
  AwaitPhase(stack_, upgrade.Ref(), "Completed");
}

}  // namespace edgejobs::chaos
