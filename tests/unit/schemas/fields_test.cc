// A field's name is typed in a schema, a reader and a writer, and a typo reads as empty. These tests hold the
// three against each other. A new field must be added to the samples here.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <regex>
#include <set>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/enrollment.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/plan.h"
#include "common/base/files.h"
#include "common/base/yaml.h"
#include "common/protocol/codec.h"
#include "common/protocol/diagnosis.h"
#include "common/protocol/enrollment.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using protocol::Action;
using protocol::KindInfo;

// Paths such as ".nodeStatus[].phase". A "*" stands for the keys of a map.
using Fields = std::set<std::string>;

Json Load(const std::string& file) {
  const std::string text = Must(ReadFile(SourcePath("schemas/" + file)));
  return Must(file.ends_with(".json") ? Json::Parse(text) : ParseYaml(text));
}

Fields Described(JsonView schema, const std::string& path = "") {
  static const Json kShared = Load("messages/definitions.schema.json");
  if (const std::string reference = schema["$ref"].String(); !reference.empty())
    return Described(kShared["definitions"][reference.substr(reference.rfind('/') + 1)], path);
  Fields fields;
  for (const JsonView included : schema["allOf"].Items()) fields.merge(Described(included, path));
  for (const auto& [name, member] : schema["properties"].Members()) {
    fields.insert(path + "." + name);
    fields.merge(Described(member, path + "." + name));
  }
  if (schema["items"].Exists()) fields.merge(Described(schema["items"], path + "[]"));
  if (schema["additionalProperties"].Exists() || schema["x-kubernetes-preserve-unknown-fields"].Bool()) {
    fields.insert(path + ".*");
    fields.merge(Described(schema["additionalProperties"], path + ".*"));
  }
  return fields;
}

Fields Present(JsonView value, const Fields& described, const std::string& path = "") {
  Fields fields;
  for (const JsonView item : value.Items()) fields.merge(Present(item, described, path + "[]"));
  for (const auto& [name, member] : value.Members()) {
    const std::string field = path + "." + (described.contains(path + ".*") ? "*" : name);
    fields.insert(field);
    fields.merge(Present(member, described, field));
  }
  return fields;
}

// Together the documents have all of the schema's fields but those `left_out`, and no others.
void ExpectSameFields(JsonView schema, const std::vector<Json>& documents, const Fields& left_out = {}) {
  const Fields described = Described(schema);
  Fields present;
  for (const Json& document : documents) present.merge(Present(document, described));
  for (const std::string& field : present)
    EXPECT_TRUE(described.contains(field)) << field << " is not in the schema";
  for (const std::string& field : described)
    EXPECT_TRUE(present.contains(field) || left_out.contains(field)) << field << " is only in the schema";
}

Json Without(const std::string& field, JsonView value, const std::string& path = "") {
  if (value.IsArray())
    return Json::ArrayOf(value.Items(), [&](JsonView item) { return Without(field, item, path + "[]"); });
  if (!value.IsObject()) return value;
  Json object = Json::Object();
  for (const auto& [name, member] : value.Members()) {
    const std::string own = path + "." + (field.starts_with(path + ".*") ? "*" : name);
    if (own != field) object.Set(name, Without(field, member, own));
  }
  return object;
}

std::vector<Json> AllCrds() {
  std::vector<Json> crds{Load("crds/edgenodes.yaml"), Load("crds/revocations.yaml"),
                         Load("crds/nodesets.yaml")};
  for (const Json& list : {Load("crds/jobs.yaml"), Load("crds/enrollment.yaml")}) {
    for (const JsonView crd : list["items"].Items()) crds.emplace_back(crd);
  }
  return crds;
}

// The schema of a kind's "spec" or "status".
Json CrdSchema(std::string_view kind, std::string_view part) {
  for (const Json& crd : AllCrds()) {
    if (crd["spec"]["names"]["kind"].String() == kind)
      return crd["spec"]["versions"].At(0)["schema"]["openAPIV3Schema"]["properties"][part];
  }
  ADD_FAILURE() << kind << " has no CRD";
  return {};
}

std::vector<std::string> MessageSchemaFiles() {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("schemas/messages"))) {
    if (entry.path().filename() != "definitions.schema.json")
      files.push_back("messages/" + entry.path().filename().string());
  }
  return files;
}

// Samples in which no field has its default.

const WallTime kTime(500'000h);
const protocol::RunRef kRun{{protocol::Kind::kImagePrePull, "job", "u1"}, 3};
const protocol::PlanRevision kRevision{"tills", 5, 2, "r1"};
constexpr const char* kConfigFields = R"(updateFields: {a.b: c}, values: {d: '1'}, removeFields: [e],
    fieldsFrom: {f: {nodeName: true}, g: {label: shop}, h: {secret: {name: n/s, key: k}},
                 i: {configMap: {name: n/c, key: k}}},
    filesFrom: {j: {secret: {name: n/s, key: k}}, k: {configMap: {name: n/c, key: k}}})";
const Json kConfigSpec = Must(ParseYaml(fmt::format("{{{}}}", kConfigFields)));
const protocol::ConfigChange kConfig = protocol::ReadConfigChange(kConfigSpec);
const protocol::TaskSpec kTask{.check_items = {"cpu"},
                               .images = {"a"},
                               .retry_times = 2,
                               .pull_always = true,
                               .pin = true,
                               .remove_images = {"b"},
                               .image_digests = {"sha256:1"},
                               .target = "demo",
                               .require_confirmation = true,
                               .version = "v2.0.0",
                               .repository = "r.example/a",
                               .digests = {{"arm", "sha256:2"}},
                               .allow_downgrade = true,
                               .config = kConfig,
                               .lockstep = true,
                               .requirements = {"MinFreeDisk"},
                               .plan = kRevision,
                               .prune = {{"r.example/a"}, 2, {"r.example/a:v1"}, {"v1.0.0"}},
                               .restart = true};
const protocol::Inventory kInventory{.hash = "h1",
                                     .targets = {{"till", "v2.0.0", true, true}},
                                     .images = protocol::ImageList{{"r.example/a:v1", "sha256:1", true}},
                                     .images_omitted = 2,
                                     .image_disk_percent = 35,
                                     .state_disk_percent = 40,
                                     .os = "Debian 12",
                                     .kernel = "6.1.0",
                                     .runtime = "containerd 2.1.0",
                                     .probes = {{"p1", true}},
                                     .plans = {kRevision},
                                     .last_change = "j1"};
const protocol::Progress kProgress{.actions = {{Action::kCheck, true, "slow", "2026-03-01T12:00:00Z"}},
                                   .images = {{.image = "a",
                                               .succeeded = true,
                                               .reason = "emulated",
                                               .digest = "sha256:1",
                                               .bytes = 1,
                                               .total_bytes = 2,
                                               .pinned = true,
                                               .removed = true,
                                               .absent = true}},
                                   .current_version = "v2",
                                   .historic_version = "v1",
                                   .traffic = protocol::Traffic{3, 4, 5, "fell back"},
                                   .new_keys = std::vector<std::string>{"a.b"}};
const protocol::Diagnosis kDiagnosis{"n1",
                                     {{"tls", protocol::Finding::Verdict::kFailed, "expired", "renew it"}},
                                     {{kRun, "Failure", "2026-03-01T12:00:00Z", "no"}},
                                     {"a line"}};

std::vector<protocol::Body> FullMessages() {
  const protocol::Presence presence{
      true, "c1", "v0.2.0", "arm64", 30s, "i1", 2, {"0123456789abcdef", kTime}, {"MinFreeDisk"}, "h1"};
  const protocol::Hold hold{{Action::kPull, 2}, "n1", protocol::Consent::kConfirmation};
  protocol::TaskSpec sent = kTask;
  sent.needs_grants = true;
  const std::string blob = "sha256:" + std::string(64, 'a');
  const protocol::Peer peer{"edge-2", PrivateKey::Generate().Public().ToText(), {"10.0.0.2:7"}};
  protocol::Diagnosis diagnosis = kDiagnosis;
  diagnosis.sealed = "sealed";
  return {
      protocol::Task{kRun, sent, "sealed"},
      protocol::TransferRequest{"n1", 5, {{kRun, true, {blob}, {"edge-2"}, 9}}, {"[fd00::1]:7"}},
      protocol::TransferGrant{
          "n1", 6, {{kRun, true, "why", true, true, "r.example/p", true, 9, peer}}, {{peer.key, {blob}}}},
      protocol::Cancel{kRun},
      protocol::Close{kRun},
      protocol::TaskResult{kRun,
                           "a1",
                           protocol::Outcome::kCancelled,
                           "stopped",
                           kProgress,
                           7,
                           hold,
                           {"MinFreeDisk"},
                           {"h1", kInventory},
                           true},
      protocol::Enroll{"_enroll-0123456789abcdef-7",
                       "n1",
                       "c1",
                       PrivateKey::Generate().Public(),
                       "DER",
                       {{"os", "Debian"}},
                       "proof",
                       "0123456789abcdef"},
      protocol::Enrollment{"_enroll-0123456789abcdef-7", "n1", protocol::Enrollment::State::kWaiting, "why"},
      presence,
      protocol::Ping{"n1"},
      protocol::Pong{"n1", presence},
      protocol::Challenge{"n1"},
      protocol::Echo{"n1"},
      protocol::GoAhead{kRun, "n1", true},
      protocol::HealthCheck{"n1", "demo"},
      protocol::HealthReport{"n1", true, "fine"},
      protocol::RotateKey{PrivateKey::Generate().Public()},
      protocol::ShowCertificate{"n1"},
      protocol::Certificate{"n1", "PEM"},
      protocol::RenewCertificate{"PEM", "CA"},
      protocol::Diagnose{"n1", PrivateKey::Generate().Public(), protocol::LogQuery{"till", 5}},
      diagnosis,
      protocol::ShowInventory{"n1", "h0", {{"p1", {"a"}, true, "till", kConfig}}, {kRevision}, "sealed"},
      protocol::InventoryReport{"n1", {"h1", kInventory}}};
}

api::JobStatus FullStatus(const KindInfo& kind) {
  protocol::Progress progress = kProgress;
  if (!kind.lists_images) progress.images = {};
  if (!kind.changes_target) progress.current_version = progress.historic_version = "";
  const bool has_keys = kind.kind == protocol::Kind::kConfigUpdate;
  if (!has_keys) progress.new_keys = {};
  const api::NodeStatus waiting{
      "a",     api::NodePhase::kPending, api::ReasonCode::kPaused, 1, {{Action::kBackUp, 2}}, "a1", "why",
      progress};
  return {.phase = api::JobPhase::kFailure,
          .reason = "failed",
          .run = 2,
          .observed_generation = 3,
          .write_id = "w1",
          .start_time = kTime,
          .completion_time = kTime + 1s,
          .stop_reason = "stopped",
          .work = {kTask, "ns/secret", true, "c1", "s1"},
          .nodes = {waiting,
                    {.name = "b", .phase = api::NodePhase::kSuccessful, .key = "abcd", .repairs = {2, kTime}},
                    {"c", api::NodePhase::kSkipped, api::ReasonCode::kSuperseded}},
          .retry = 4,
          .stage = {1, kTime + 2s, true},
          .pause = api::Pause{"paused", 5, true},
          .forgiven_failures = 6,
          .waiting_until = kTime + 3s,
          .unapplied_edit = "edited",
          .ended_nodes_bytes = 7,
          .lock_ticket = 8,
          .identity = "job/u1",
          .run_id = "r1",
          .restored = true,
          .order = 9,
          .superseded = {{{"version"}, {"0123456789"}}},
          .cancelled = true,
          .ended_nodes_traffic = {10, 11, 12},
          .new_keys = has_keys ? *progress.new_keys : std::vector<std::string>()};
}

// A spec with either of the two ways to select nodes. Only the one by name confirms the job "u1".
Json FullSpec(const KindInfo& kind, bool by_name) {
  const std::string selector =
      "labelSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}";
  const std::map<protocol::Kind, std::string> work{
      {protocol::Kind::kImagePrePull,
       "images: [a], removeImages: [b], imageSecrets: ns/secret, imagePullPolicy: Always, resolveDigests: "
       "true, "
       "pin: true, retryTimes: 2, checkItems: [cpu], prune: {repositories: [c], keep: 2}"},
      {protocol::Kind::kNodeUpgrade,
       fmt::format("version: v2.0.0, image: r.example/a, imageSecrets: ns/secret, allowDowngrade: true, "
                   "checkItems: [cpu], imageDigestGatter: {{amd64: '{0}', arm64: '{0}', arm: '{0}', "
                   "value: '{0}', registryAPI: {{host: r.example, token: t}}}}",
                   "sha256:" + std::string(64, 'a'))},
      {protocol::Kind::kConfigUpdate, kConfigFields}};
  std::string fields = fmt::format("{}, {}, concurrency: 2, timeoutSeconds: 9, failureTolerate: 25%",
                                   work.at(kind.kind), by_name ? "nodeNames: [a]" : selector);
  if (kind.changes_target) {
    fields += fmt::format(
        ", target: demo, requireConfirmation: true, restart: true, "
        "confirmation: {{all: true, nodeNames: [a], run: 2, uid: {}}}",
        by_name ? "u1" : "u2");
  }
  if (!kind.template_field.empty()) fields = fmt::format("{}: {{{}}}", kind.template_field, fields);
  if (kind.downloads) {
    fields +=
        R"(, transfer: {bandwidthLimit: 200Ki, siteLabel: site, deltas: true, deltaRepository: r.example/p,
        window: {days: [Sat], startTime: '20:00', endTime: '06:00', timeZone: Asia/Tokyo}})";
  }
  return Must(ParseYaml("{" + fields + R"(, ttlSecondsAfterFinished: 60,
      plan: {name: tills, epoch: 5, revision: 2, id: r1, settings: s1}, rollout: {
      cancelled: true, supersede: true,
      onFailure: Pause, paused: true, resume: 1, retry: 2, continuous: true, offlineWaitSeconds: 5,
      window: {days: [Mon], startTime: '22:00', endTime: '04:00', timeZone: Europe/Berlin},
      perGroup: {labelKey: site, concurrency: 3, acrossJobs: true, minHealthy: 1},
      stages: [{nodes: 1, soakSeconds: 7, pause: true, )" +
                        selector + "}]}}"));
}

// All that the bridge takes from a spec. The hashes are left out, since they cover fields that were not read.
std::string ReadAsText(const KindInfo& kind, const Json& spec) {
  const Json job = Json::Object({{"metadata", Json::Object({{"uid", "u1"}})}, {"spec", spec}});
  const auto [run_spec, policy] = api::ReadJob(kind.kind, job).spec;
  if (!run_spec || !policy.problem.empty()) return "invalid";
  const auto seconds = [](std::optional<Duration> time) { return WholeSeconds(time.value_or(0s)); };
  std::string text;
  const auto add = [&text](const auto&... values) { text += fmt::format("{}", std::tie(values...)); };
  const auto* names = std::get_if<std::vector<std::string>>(&run_spec->selection);
  add((names != nullptr ? Json(*names) : WriteSelector(std::get<api::Selector>(run_spec->selection))).Dump());
  add(ToJson(run_spec->work.task).Dump(), run_spec->work.secret, run_spec->work.resolve_digests,
      run_spec->registry_api.host, run_spec->registry_api.token);
  add(policy.concurrency, seconds(policy.timeout), seconds(policy.offline_wait), seconds(policy.time_to_live),
      policy.tolerance.ToString(), static_cast<int>(policy.on_failure), policy.paused, policy.continuous,
      policy.resume, policy.retry, policy.per_group.label_key, policy.per_group.concurrency,
      policy.confirmation.run, policy.confirmation.all, policy.confirmation.nodes);
  add(policy.cancelled, policy.supersede, policy.per_group.across_jobs, policy.per_group.min_healthy,
      policy.plan_settings);
  for (const api::Stage& stage : policy.stages)
    add(stage.nodes, WriteSelector(stage.selector).Dump(), seconds(stage.soak), stage.pause);
  const api::Transfer& transfer = policy.transfer;
  add(transfer.bandwidth_limit, transfer.site_label, transfer.deltas, transfer.delta_repository);
  for (const auto& window : {policy.window, transfer.window}) {
    if (window)
      add(window->days.to_string(), window->start.count(), window->end.count(),
          seconds(window->utc_offset(kTime)));
  }
  return text;
}

TEST(Fields, MessagesHaveThoseOfTheirSchemasAndAreReadBack) {
  std::vector<std::string> files;
  for (const protocol::Body& body : FullMessages()) {
    const protocol::Message message{"edge-1", body};
    const Json written = WriteBody(message);
    SCOPED_TRACE(files.emplace_back(fmt::format("messages/{}.schema.json", written["type"].String())));
    ExpectSameFields(Load(files.back()), {Json::Object({{"body", written}, {"signature", "s"}})});
    EXPECT_TRUE(Must(protocol::ReadBody(written)) == message);
  }
  EXPECT_EQ(files.size(), std::variant_size_v<protocol::Body>);
  EXPECT_THAT(files, ::testing::UnorderedElementsAreArray(MessageSchemaFiles()));
}

TEST(Fields, AJobsStatusHasThoseOfItsCrdAndIsReadBack) {
  for (const KindInfo& kind : protocol::AllKinds()) {
    SCOPED_TRACE(kind.name);
    const api::JobStatus status = FullStatus(kind);
    std::vector<Json> written;
    for (const size_t listed_nodes_max : {api::kListedNodesMax, size_t{0}}) {
      const api::StatusLayout layout{listed_nodes_max, api::kObjectBytesMax, kind.kind, /*v1alpha1=*/true};
      written.push_back(Must(Json::Parse(WriteStatus(status, layout))));
      EXPECT_TRUE(api::ReadStatus(written.back()) == status) << written.back().Dump();
    }
    api::JobStatus packed = status;
    packed.node_sets = {{"set", status.nodes.size()}};
    written.push_back(Must(Json::Parse(WriteStatus(packed, {.kind = kind.kind}))));
    // Only KubeEdge writes these two.
    ExpectSameFields(CrdSchema(kind.name, "status"), written, {".currentVersion", ".historicVersion"});
  }
}

TEST(Fields, EachOfAJobsSpecIsRead) {
  for (const KindInfo& kind : protocol::AllKinds()) {
    SCOPED_TRACE(kind.name);
    const Json schema = CrdSchema(kind.name, "spec");
    const std::vector<Json> specs{FullSpec(kind, /*by_name=*/true), FullSpec(kind, /*by_name=*/false)};
    ExpectSameFields(schema, specs);
    for (const Json& spec : specs) ASSERT_NE(ReadAsText(kind, spec), "invalid");
    for (const std::string& field : Described(schema)) {
      const auto matters_in = [&](const Json& spec) {
        return ReadAsText(kind, Without(field, spec)) != ReadAsText(kind, spec);
      };
      const bool is_for_changes = field.ends_with(".supersede") || field.ends_with(".minHealthy");
      if (is_for_changes && !kind.changes_target) continue;
      EXPECT_TRUE(field.ends_with('*') || std::ranges::any_of(specs, matters_in)) << field << " is not read";
    }
  }
}

TEST(Fields, AnEdgeNodesStatusHasThoseOfItsCrdAndIsReadBack) {
  const api::EdgeNodeStatus status{true,  true,       true,
                                   kTime, "v0.2.0",   "arm64",
                                   "key", kTime + 1h, std::vector<std::string>{"MinFreeDisk"},
                                   5,     kTime + 2h, "ca"};
  const Shared<api::NodeInventory> inventory = api::NodeInventory{kInventory, {kTime}, {"r1"}, kTime};
  Json patch = EdgeNodeStatusPatch(status, "7");
  AddInventory(inventory, "abcd", patch);
  patch.Set("spec", Json::Object({{"publicKey", "abcdefgh"}}));
  EXPECT_TRUE(api::ReadEdgeNodeStatus(patch) == status);
  EXPECT_TRUE(api::ReadNodeInventory(patch) == inventory);
  Json diagnosis =
      Must(ParseYaml("{requests: {asker: Answered}, time: then, logRequests: {asker: {sealFor: k, logs: "
                     "{target: t, lines: 1}, sealed: s}}}"));
  WriteDiagnosis(kDiagnosis, diagnosis);
  ExpectSameFields(CrdSchema("EdgeNode", "status"),
                   {patch["status"], api::DiagnosisPatch(diagnosis)["status"]});
}

TEST(Fields, EachOfAPlansSpecReachesThePlanOrItsJobs) {
  const auto full = [](bool by_name) {
    Json spec = FullSpec(InfoOf(protocol::Kind::kNodeUpgrade), by_name);
    Json rollout = spec["rollout"];
    for (const char* field : {"allowDowngrade", "confirmation", "plan", "restart", "ttlSecondsAfterFinished"})
      spec.Erase(field);
    for (const char* field : {"cancelled", "supersede", "continuous"}) rollout.Erase(field);
    // The default of a plan is true.
    rollout.Set("perGroup", Json(rollout["perGroup"]).Set("acrossJobs", false));
    spec.Set("images", Json::Array({"a"})).Set("pin", true).Set("retryTimes", 2).Set("onDrift", "Report");
    for (const auto& [field, value] : kConfigSpec.View().Members()) spec.Set(field, value);
    return spec.Set("rollout", rollout);
  };
  const auto read_as_text = [](const Json& spec) -> std::string {
    const api::PlanSnapshot plan = api::ReadPlan(Json::Object({{"spec", spec}}));
    if (!plan.spec) return "invalid";
    std::string text = fmt::format("{} {}", plan.spec->repairs_drift, plan.Retry());
    for (const api::PlanStep& step : plan.spec->steps)
      text += ReadAsText(InfoOf(step.kind), api::PlanJobSpec(spec, step.kind, {kRevision}));
    return text;
  };
  const Json schema = CrdSchema("NodePlan", "spec");
  const std::vector<Json> specs{full(true), full(false)};
  ExpectSameFields(schema, specs);
  for (const Json& spec : specs)
    ASSERT_THAT(read_as_text(spec), ::testing::Not(::testing::HasSubstr("invalid")));
  for (const std::string& field : Described(schema)) {
    const auto matters_in = [&](const Json& spec) {
      return read_as_text(Without(field, spec)) != read_as_text(spec);
    };
    EXPECT_TRUE(field.ends_with('*') || std::ranges::any_of(specs, matters_in)) << field << " is not read";
  }
  EXPECT_THAT(Must(api::ReadPlanSpec(specs[0])).content, ::testing::Not(::testing::HasSubstr("token")));
}

TEST(Fields, APlansStatusHasThoseOfItsCrdAndIsReadBack) {
  Json content = Must(ParseYaml(
      "{images: [a], pin: true, target: till, version: v2.0.0, image: r.example/a, "
      "imageDigestGatter: {amd64: d, arm64: d, arm: d, value: d, registryAPI: {host: r.example}}}"));
  for (const auto& [field, value] : kConfigSpec.View().Members()) content.Set(field, value);
  const api::PlanStatus status{
      .identity = "tills/u1",
      .observed_generation = 3,
      .epoch = 5,
      .revisions = {{2, "r1", kTime, content.Dump(), 1, true, true, "stopped", "s1", true, "ann"}},
      .retry = 4,
      .retries = 1,
      .restored = api::Pause{"restored", 6},
      .adopted_epoch = 7,
      .phase = api::PlanPhase::kRestored,
      .reason = "why",
      .counts = {{1, 2, 3, 4, 5, 6, 7}, 8},
      .differing = {{"a", api::PlanNodeState::kDrifted, "has v1"}},
      .without_inventory = {"b"},
      .jobs = {{protocol::Kind::kNodeUpgrade, "job"}},
      .conflict = "with another",
      .ready_changed_at = kTime + 1s,
      .conflict_changed_at = kTime + 2s};
  const Json written = WritePlanStatus(status);
  ExpectSameFields(CrdSchema("NodePlan", "status"), {written});
  EXPECT_TRUE(api::ReadPlan(Json::Object({{"status", written}})).status == status);
}

TEST(Fields, ANodeSetHasThoseOfItsCrdAndIsReadBack) {
  const Json written = api::WriteNodeSet({.name = "set", .job = kRun.job, .follows = "w-1"},
                                         std::vector<api::NodeStatus>{{"a"}, {"b"}});
  ExpectSameFields(CrdSchema("NodeSet", "spec"), {written["spec"]});
  EXPECT_THAT(api::ReadNodeSetNames(written), ::testing::ElementsAre("a", "b"));
  EXPECT_TRUE(api::ReadNodeSetInfo(written).value().job == kRun.job);
  EXPECT_EQ(api::ReadNodeSetInfo(written).value().follows, "w-1");
}

TEST(Fields, ATokenAndARequestHaveThoseOfTheirCrdsAndAreReadBack) {
  const PublicKey key = PrivateKey::Generate().Public();
  Json token = api::WriteToken("shops", {key, 5, kTime, {{"a", "b"}}, true, "ca"});
  token.Set("status", TokenStatusPatch(api::Token{"shops", "7", {key}, 2, {"r1"}})["status"]);
  ExpectSameFields(CrdSchema("EnrollmentToken", "spec"), {token["spec"]});
  ExpectSameFields(CrdSchema("EnrollmentToken", "status"), {token["status"]});
  const api::Token read = Must(api::ReadToken(token));
  EXPECT_EQ(api::WriteToken("shops", read.spec).Set("status", TokenStatusPatch(read)["status"]).Dump(),
            token.Dump());

  StringMap device;
  for (const std::string_view fact : protocol::kDeviceFacts) device.emplace(fact, "x");
  const Json request = api::WriteRequest({"shop-1", key, "shops", "f", {{"a", "b"}}, device, "note", true});
  ExpectSameFields(CrdSchema("EnrollmentRequest", "spec"), {request["spec"]});
  EXPECT_EQ(WriteRequest(Must(api::ReadRequest(request))).Dump(), request.Dump());
}

TEST(Fields, PrinterColumnsShowThoseOfTheirCrd) {
  for (const Json& crd : AllCrds()) {
    for (const JsonView version : crd["spec"]["versions"].Items()) {
      const Fields described = Described(version["schema"]["openAPIV3Schema"]);
      for (const JsonView column : version["additionalPrinterColumns"].Items()) {
        const std::string field = column["jsonPath"].String();
        EXPECT_TRUE(field.starts_with(".metadata.") || described.contains(field)) << field;
      }
    }
  }
}

// The samples cannot show a field that is read but never written, or one that only the plugin writes.
TEST(Fields, TheSourceNamesNoneThatTheSchemasLack) {
  Fields described;
  for (const Json& crd : AllCrds())
    described.merge(Described(crd["spec"]["versions"].At(0)["schema"]["openAPIV3Schema"]));
  for (const std::string& file : MessageSchemaFiles()) described.merge(Described(Load(file)));
  // These are in every object's metadata.
  std::set<std::string> names{"annotations",    "creationTimestamp", "deletionTimestamp",
                              "finalizers",     "generation",        "name",
                              "resourceVersion"};
  names.insert("stragglers");          // In the plugin's own output.
  names.insert({"files", "failure"});  // In a sealed delivery.
  for (const std::string& field : described) names.insert(field.substr(field.rfind('.') + 1));

  const std::regex use(R"re((?:\[|\.Set\(|\.SetIfAny\(|\.Erase\()"(\w+)")re");
  const std::set<std::string> of_other_formats{"pull_secret", "registry_credentials", "required_crds"};
  for (const char* directory :
       {"common/protocol", "broker-bridge/api", "broker-bridge/cli/jobs", "broker-bridge/cli/nodes"}) {
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(SourcePath(directory))) {
      if (of_other_formats.contains(file.stem())) continue;
      const std::string source = Must(ReadFile(file));
      for (std::sregex_iterator match(source.begin(), source.end(), use); match != std::sregex_iterator();
           ++match)
        EXPECT_TRUE(names.contains(match->str(1))) << file << " names the field " << match->str(1);
    }
  }
}

}  // namespace
}  // namespace edgejobs::test
