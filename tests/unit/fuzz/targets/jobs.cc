#include <algorithm>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/plan_spec.h"
#include "broker-bridge/api/pull_secret.h"
#include "broker-bridge/api/spec.h"
#include "broker-bridge/api/status_json.h"
#include "common/protocol/image_name.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

bool CheckImageName(std::string_view input) {
  const std::string normal = NormalizeImage(input);
  Require(NormalizeImage(normal) == normal, "a name is normal after one pass");
  const auto name = ParseImage(input);
  if (!name) return false;
  const auto again = ParseImage(name->ToText());
  Require(again && *again == *name, "a name comes back from its text");
  Require(normal.find_first_of(" \r\n?#%\\") == std::string::npos, "a name is safe in a URL");
  return true;
}

bool CheckTolerance(std::string_view input) {
  const auto tolerance = api::Tolerance::Parse(input);
  if (!tolerance) return false;
  const auto again = api::Tolerance::Parse(tolerance->ToString());
  // A percentage can have two decimals more than a share may be typed with.
  Require(again ? again->ToString() == tolerance->ToString() : input.find('%') != std::string_view::npos,
          "a tolerance comes back from its text");
  bool exceeded = false;
  for (size_t failed = 0; failed <= api::kNodesPerJobMax; failed += api::kNodesPerJobMax / 50) {
    const bool now = tolerance->ExceededBy(failed, api::kNodesPerJobMax);
    Require(now || !exceeded, "a further failure never saves a job");
    exceeded = now;
  }
  return true;
}

bool CheckTime(std::string_view input) {
  const auto time = ParseTime(input);
  if (!time) return false;
  // An offset can carry a time out of the years that RFC 3339 has.
  if (time < ParseTime("0000-01-01T00:00:00Z") || time > ParseTime("9999-12-31T23:59:59Z")) return true;
  Require(ParseTime(FormatTime(*time)) == time, "a time comes back from its text");
  return true;
}

bool CheckSpecAs(protocol::Kind kind, JsonView object) {
  const api::JobSpec spec = api::ReadSpec(kind, object);
  Require(spec.policy.concurrency >= 1 && spec.policy.Timeout() > 0s, "any policy lets a job move");
  if (spec.policy.window) {
    const WallTime now(500'000h);
    api::Window window = *spec.policy.window;
    if (window.FollowsNodes()) window = window.In([](WallTime) { return Duration(9h); });
    Require(window.NextChange(now) > now, "a window changes in the future");
  }
  if (!spec.run_spec) return false;
  const protocol::TaskSpec& task = spec.run_spec->work.task;
  const auto received = protocol::ReadTaskSpec(ToJson(task));
  Require(received && *received == task, "a node reads the task that the bridge accepted");
  return spec.policy.problem.empty();
}

bool CheckSpec(std::string_view input) {
  const auto object = Json::Parse(input);
  if (!object) return false;
  bool accepted = false;
  for (const protocol::KindInfo& info : protocol::AllKinds()) accepted |= CheckSpecAs(info.kind, *object);
  return accepted;
}

bool CheckPlanSpec(std::string_view input) {
  const auto object = Json::Parse(input);
  const auto plan = object ? api::ReadPlanSpec(*object) : Forward(object);
  if (!plan) return false;
  for (const api::PlanStep& step : plan->steps) {
    for (const bool has_stages : {true, false}) {
      const api::PlanJobState state{{"p", 1, 1, "id"}, has_stages, !has_stages};
      Require(CheckSpecAs(step.kind, api::PlanJobSpec(*object, step.kind, state)),
              "a plan that is accepted makes jobs that are");
    }
  }
  return true;
}

bool ResumeAlike(const api::NodeStatus& a, const api::NodeStatus& b) {
  return std::tie(a.name, a.phase, a.reason_code, a.stage, a.hold, a.attempt) ==
         std::tie(b.name, b.phase, b.reason_code, b.stage, b.hold, b.attempt);
}

bool CheckStatus(std::string_view input) {
  const auto object = Json::Parse(input);
  const auto status = object ? api::ReadStatus(*object) : std::nullopt;
  if (!status) return false;
  // With no room, the writer groups the nodes and sheds all detail.
  for (const size_t room : {api::kObjectBytesMax, size_t{0}}) {
    const auto written = Json::Parse(api::WriteStatus(*status, {.bytes_max = room}));
    const auto again = written ? api::ReadStatus(*written) : std::nullopt;
    Require(
        again && again->run == status->run && again->phase == status->phase && again->work == status->work,
        "a run comes back from its status");
    Require(again && std::ranges::is_permutation(again->nodes, status->nodes, ResumeAlike),
            "every node's state comes back from the status");
  }
  return true;
}

bool CheckPullSecret(std::string_view input) {
  const std::vector<std::string> images = {"nginx", "r.example/team/app:v1", "[::1]:5000/a", "not a name"};
  bool accepted = false;
  for (const char* key : {".dockerconfigjson", ".dockercfg"}) {
    const auto logins =
        api::CredentialsFor(Json::Object({{"data", Json::Object({{key, ToBase64(input)}})}}), images);
    Require(logins || logins.error().message.find("hunter2") == std::string::npos,
            "an error quotes no password");
    if (!logins) continue;
    for (const protocol::RegistryCredential& login : *logins) {
      Require(!login.images.empty() && std::ranges::max(login.images) < images.size(),
              "a login is for a named image");
      accepted = true;
    }
  }
  return accepted;
}

}  // namespace

std::vector<Target> JobTargets() {
  const std::string digest = "sha256:" + std::string(64, 'a');
  return {
      {"image-name", CheckImageName, {"nginx", "index.docker.io/a__b:V1", "[::1]:5000/a/b-c:v1@" + digest}},
      {"tolerance", CheckTolerance, {"0.1", " 10 %", "1", ".000000000001"}},
      {"time", CheckTime, {"2026-03-01T12:00:00Z", "1970-01-01T00:00:00.25-07:30"}},
      {"job-spec",
       CheckSpec,
       {R"({"imagePrePullTemplate":{"images":["a"],"removeImages":["b"],"nodeNames":["e"],"failureTolerate":"10%",)"
        R"("imageSecrets":"a/b","concurrency":2,"timeoutSeconds":5,"retryTimes":1},"rollout":{"onFailure":"Stop",)"
        R"("stages":[{"nodes":"10%","soakSeconds":5}],"window":{"days":["Mon"],"startTime":"22:00","endTime":"04:00"}}})",
        R"({"version":"v1.2.3-a.1","image":"r.example/a:v0","imageDigestGatter":{"arm":")" + digest +
            R"("},"labelSelector":{"matchExpressions":[{"key":"a","operator":"In","values":["b"]}]}})",
        R"({"updateFields":{"a.b":"1"},"target":"self","labelSelector":{"matchLabels":{"a":"b"}}})"}},
      {"plan-spec",
       CheckPlanSpec,
       {R"({"images":["a"],"pin":true,"version":"v1.2.3","target":"till","updateFields":{"a.b":"1"},"nodeNames":["e"],)"
        R"("onDrift":"Report","rollout":{"stages":[{"nodes":1}],"perGroup":{"labelKey":"shop","minHealthy":1},)"
        R"("window":{"startTime":"22:00","endTime":"04:00","timeZone":"node"}}})"}},
      {"job-status",
       CheckStatus,
       {R"({"run":1,"phase":"InProgress","startTime":"2026-03-01T12:00:00Z","task":{"images":["a"]},)"
        R"("nodeGroups":[{"phase":"Pending","reasonCode":"Queued","stage":2,"nodeNames":["a","b"]}],"nodeStatus":[)"
        R"({"nodeName":"c","phase":"Failure","reason":"why","attempt":"a1","hold":{"before":"Pull","lapses":1},)"
        R"("actionFlow":[{"action":"Check","status":"False"}],"imageStatus":[{"image":"a","status":"True","bytes":5}]}]})"}},
      {"pull-secret",
       CheckPullSecret,
       {R"({"auths":{"https://*.example/v1/team":{"username":"u","password":"hunter2"},"docker.io":{"auth":"dTpw"}}})",
        R"({"username":"u","password":"hunter2","server_address":"r.example"})"}},
  };
}

}  // namespace edgejobs::fuzz
