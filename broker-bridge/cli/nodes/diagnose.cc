// `kubectl edgejobs diagnose` and `logs`, which ask a node through its EdgeNode.
#include <memory>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/signal_relay.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/enroll/device_keys.h"
#include "common/protocol/diagnosis.h"

namespace edgejobs::cli {
namespace {

// The status can lag, so a node that it shows as offline is still asked, but with this shorter timeout.
constexpr Duration kOfflineTimeout = 5s;
constexpr Duration kPollInterval = 200ms;
constexpr Duration kRequestTimeout = 10s;

struct DiagnoseOptions {
  std::string node;
  Duration timeout = 45s;
  Output output;
};

struct LogsOptions {
  std::string node;
  Duration timeout = 45s;
  protocol::LogQuery query{.lines = 100};
};

// Puts one request into an EdgeNode's status, waits for the answer, and removes the request again.
class DiagnosisRequest {
 public:
  // `for_logs` is null for a diagnosis.
  DiagnosisRequest(kube::BlockingClient& client, std::string node, Json for_logs = {})
      : client_(client), node_(std::move(node)), for_logs_(std::move(for_logs)) {}

  // Gives `status.diagnosis`, or its own part of that for logs. It clears the request even if a signal ends
  // the wait.
  Result<Json> Send(Duration timeout) {
    EventLoop loop;
    const SignalRelay relay(loop, {SIGINT, SIGTERM, SIGHUP}, [this](int /*signal*/) { interrupted_ = true; });
    Result<Json> answer = Await(loop, timeout);
    Clear();
    return answer;
  }

 private:
  Result<Json> Await(EventLoop& loop, Duration timeout) {
    Timer pause(loop, [&] { loop.Stop(); });
    Result<Json> edge_node = SetState(api::kDiagnosisRequested);
    if (!edge_node)
      return edge_node.error().In(for_logs_.View().Exists() ? "cannot request logs"
                                                            : "cannot request a diagnosis");
    const Instant start = ReadClocks().instant;
    while (edge_node && StateIn(*edge_node) != api::kDiagnosisAnswered) {
      const bool online = (*edge_node)["status"]["online"].Bool();
      const Duration limit = online ? timeout : std::min(timeout, kOfflineTimeout);
      if (ReadClocks().instant - start >= limit) return TimeoutError(*edge_node, limit);
      pause.SetAfter(kPollInterval);
      loop.Run();
      if (interrupted_) return Invalid("interrupted");
      edge_node = GetEdgeNode(client_, node_);
    }
    if (!edge_node) return edge_node;
    const JsonView diagnosis = (*edge_node)["status"]["diagnosis"];
    return Json(for_logs_.View().Exists() ? diagnosis["logRequests"][id_] : diagnosis);
  }

  // Whoever removes the last request also removes the answer. If this fails, the bridge cleans up later.
  void Clear() {
    const auto edge_node = SetState(Json());
    if (!edge_node || !(*edge_node)["status"]["diagnosis"]["requests"].Members().empty()) return;
    static_cast<void>(
        Patch(api::DiagnosisPatch(Json(), (*edge_node)["metadata"]["resourceVersion"].String())));
  }

  Result<Json> Patch(JsonView patch) {
    return client_.Send(kube::MergePatch(kube::EdgeNodes(), node_, patch)
                            .Subresource("status")
                            .Strict()
                            .Within(kRequestTimeout));
  }

  Result<Json> SetState(const Json& state) {
    Json fields = Json::Object({{"requests", Json::Object({{id_, state}})}});
    if (for_logs_.View().Exists())
      fields.Set("logRequests", Json::Object({{id_, state.View().Exists() ? for_logs_ : Json()}}));
    return Patch(api::DiagnosisPatch(fields));
  }

  std::string StateIn(JsonView edge_node) const {
    return edge_node["status"]["diagnosis"]["requests"][id_].String();
  }

  tl::unexpected<Error> TimeoutError(JsonView edge_node, Duration waited) const {
    constexpr std::string_view kRunDoctor = "run `edgejobs-edgecore doctor` on the device";
    const JsonView status = edge_node["status"];
    if (StateIn(edge_node) != api::kDiagnosisAsked) {
      return Fail(ErrorKind::kUnavailable,
                  "no bridge picked up the request within {} s; check that edgejobs-bridge is running",
                  WholeSeconds(waited));
    }
    if (status["online"].Bool()) {
      return Fail(
          ErrorKind::kUnavailable,
          "node {} did not answer within {} s; check that the bridge is connected to the broker, or {}",
          node_, WholeSeconds(waited), kRunDoctor);
    }
    if (!status["version"].Exists())
      return Fail(ErrorKind::kUnavailable, "node {} has never connected; {}", node_, kRunDoctor);
    return Fail(ErrorKind::kUnavailable, "node {} has been offline since {}; {}", node_,
                status["since"].String(), kRunDoctor);
  }

  kube::BlockingClient& client_;
  const std::string node_;
  const Json for_logs_;
  const std::string id_ = Random(RandomSeed()).Id();
  bool interrupted_ = false;
};

void Print(const DiagnoseOptions& options, JsonView answer, const protocol::Diagnosis& diagnosis) {
  if (options.output.IsDocument()) {
    Json document = Json::Object(
        {{"node", options.node}, {"time", answer["time"]}, {"healthy", !HasFailure(diagnosis.findings)}});
    WriteDiagnosis(diagnosis, document);
    return options.output.Print(document);
  }
  fmt::print("{}\n{}\nRecent log:\n", FormatFindings(diagnosis.findings), FormatRuns(diagnosis.runs));
  for (const std::string& line : diagnosis.log) fmt::print("{}\n", Printable(line));
}

Result<Json> GetNodeToAsk(kube::BlockingClient& client, const std::string& node) {
  auto edge_node = GetEdgeNode(client, node);
  if (edge_node && (*edge_node)["status"]["revoked"].Bool())
    return Invalid("node {} is revoked, so the bridge does not talk to it", node);
  return edge_node;
}

// The node seals its answer for a key that only this process has.
Result<> ShowLogs(const SharedOptions& shared, const LogsOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  const auto edge_node = GetNodeToAsk(client, options.node);
  if (!edge_node) return Forward(edge_node);
  const JsonView status = (*edge_node)["status"];
  const auto unmet =
      protocol::Unmet({std::string(protocol::kLogsCapability)}, status["capabilities"].Strings());
  if (status["version"].Exists() && !unmet.empty())
    return Invalid("AgentTooOld: {}", protocol::ExplainUnmet(unmet));

  const PrivateKey key = PrivateKey::Generate();
  Json request;
  WriteDiagnose(protocol::Diagnose{.seal_for = key.Public(), .logs = options.query}, request);
  const auto answer = DiagnosisRequest(client, options.node, std::move(request)).Send(options.timeout);
  if (!answer) return Forward(answer);
  const std::string sealed = FromBase64((*answer)["sealed"].String()).value_or("");
  if (sealed.empty())
    return Invalid("AgentTooOld: {}", protocol::ExplainUnmet({std::string(protocol::kLogsCapability)}));
  const auto logs = protocol::UnsealDiagnosis(sealed, key);
  if (!logs) return logs.error().In("the node's answer");
  if (!logs->findings.empty()) return Invalid("{}", logs->findings.front().detail);
  for (const std::string& line : logs->log) fmt::print("{}\n", Printable(line));
  return {};
}

void DeclareNodeAndTimeout(CommandLine& line, std::string& node, Duration& timeout) {
  line.Add("node", "The node", node).ValueName("NODE").Positional().Required().Check(CheckNodeName);
  line.Add("timeout", "How long to wait for an online node to answer", timeout, 1s, 5min);
}

Result<> Diagnose(const SharedOptions& shared, const DiagnoseOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  if (const auto edge_node = GetNodeToAsk(client, options.node); !edge_node) return Forward(edge_node);

  const auto answer = DiagnosisRequest(client, options.node).Send(options.timeout);
  if (!answer) return Forward(answer);
  const protocol::Diagnosis diagnosis = protocol::ReadDiagnosis(*answer);
  Print(options, *answer, diagnosis);
  if (HasFailure(diagnosis.findings)) return Invalid("a check failed on node {}", options.node);
  return {};
}

}  // namespace

Command DeclareDiagnose(CommandLine& program) {
  const auto options = std::make_shared<DiagnoseOptions>();
  CommandLine& line =
      program.Subcommand("diagnose", "Run a node's health checks, and show its jobs and recent log");
  DeclareNodeAndTimeout(line, options->node, options->timeout);
  options->output.Declare(line);
  line.Details("The node must be online. Exits with 1 if a check failed, and with 3 if no answer came.");
  line.Example("Find out why a node is stuck", "edge-1");
  return {line, [options](const SharedOptions& shared) { return Diagnose(shared, *options); }};
}

Command DeclareLogs(CommandLine& program) {
  const auto options = std::make_shared<LogsOptions>();
  CommandLine& line = program.Subcommand("logs", "Show the end of a service's log on a node");
  DeclareNodeAndTimeout(line, options->node, options->timeout);
  line.Add("target", "The service, as named in the agent's config (default: the node's default target)",
           options->query.target)
      .ValueName("NAME")
      .Check([](std::string_view name) {
        return IsObjectName(name) ? Result<>() : Invalid("is not a target's name");
      });
  line.Add("tail", "How many lines to show, as far as they fit in 60 KiB", options->query.lines, 1,
           protocol::LogQuery::kLinesMax);
  line.Details(
      "The node runs the target's `logs` command, and seals the output for this command alone. It must be "
      "online. Exits with 3 if no answer came.");
  line.Example("See why a till does not start", "edge-1 --target till --tail 50");
  return {line, [options](const SharedOptions& shared) { return ShowLogs(shared, *options); }};
}

}  // namespace edgejobs::cli
