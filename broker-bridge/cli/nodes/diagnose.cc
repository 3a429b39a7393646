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

// Puts one request into an EdgeNode's status, waits for the answer, and removes the request again.
class DiagnosisRequest {
 public:
  DiagnosisRequest(kube::BlockingClient& client, std::string node)
      : client_(client), node_(std::move(node)) {}

  // Gives `status.diagnosis`. It clears the request even if a signal ends the wait.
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
    if (!edge_node) return edge_node.error().In("cannot request a diagnosis");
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
    return Json((*edge_node)["status"]["diagnosis"]);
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
    return Patch(api::DiagnosisPatch(Json::Object({{"requests", Json::Object({{id_, state}})}})));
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

Result<> Diagnose(const SharedOptions& shared, const DiagnoseOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  const auto edge_node = GetEdgeNode(client, options.node);
  if (!edge_node) return Forward(edge_node);
  if ((*edge_node)["status"]["revoked"].Bool())
    return Invalid("node {} is revoked, so the bridge does not talk to it", options.node);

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
  line.Add("node", "The node", options->node)
      .ValueName("NODE")
      .Positional()
      .Required()
      .Check(CheckNodeArgument);
  line.Add("timeout", "How long to wait for an online node to answer", options->timeout, 1s, 5min);
  options->output.Declare(line);
  line.Details("The node must be online. Exits with 1 if a check failed, and with 3 if no answer came.");
  line.Example("Find out why a node is stuck", "edge-1");
  return {line, [options](const SharedOptions& shared) { return Diagnose(shared, *options); }};
}

}  // namespace edgejobs::cli
