#include "tests/unit/broker-bridge/core/script.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "common/base/overloaded.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/protocol/codec.h"
#include "tests/support/process.h"

namespace edgejobs::test {
namespace {

using protocol::Action;
using protocol::Kind;

std::string Describe(JsonView status, const std::vector<api::NodeStatus>& nodes) {
  std::string text = fmt::format("run {} {}:", status["run"].Integer(), status["phase"].String());
  for (const api::NodeStatus& node : nodes) {
    const std::string_view code = NameOf(node.reason_code);
    text += fmt::format(" {}={}", node.name, code.empty() ? api::kNodePhases.Of(node.phase) : code);
  }
  for (const char* key : {"reason", "unappliedEdit"}) {
    const std::string said = status[key].String();
    if (!said.empty() && said != "waiting for the nodes in progress") text += fmt::format(" ({})", said);
  }
  return text;
}

}  // namespace

Kind Script::KindOf(const std::string& job) {
  const auto is = [&](const std::string& kind) {
    return job.starts_with(kind) || job.find("-" + kind + "-") != std::string::npos;
  };
  if (is("pull")) return Kind::kImagePrePull;
  return is("upgrade") ? Kind::kNodeUpgrade : Kind::kConfigUpdate;
}

std::string Script::Play(const std::string& command) {
  const Words words = test::Words(command);
  const std::string& verb = words.at(0);
  if (PlaySetCommand(words) || PlayPlanCommand(words, command)) {
    Settle();
  } else if (verb == "node") {
    api::Labels labels;
    if (words.size() > 2) labels.emplace(Split(words[2], '=').front(), Split(words[2], '=').back());
    const api::EdgeNode node{words.at(1), PrivateKey::Generate().Public(), labels};
    nodes_.emplace(node.name, node);
    ShowNode(node);
    SetPresence(node.name, true);
  } else if (verb == "online" || verb == "offline") {
    SetPresence(words.at(1), verb == "online");
  } else if (verb == "revoke") {
    engine_->OnRevocation({words.at(1), words[1], nodes_.extract(words[1]).mapped().key.ToText()});
    engine_->OnEdgeNodeDeleted(now_, words[1]);
  } else if (verb == "replace") {
    nodes_.at(words.at(1)).key = PrivateKey::Generate().Public();
    ShowNode(nodes_.at(words[1]));
    SetPresence(words[1], true);
  } else if (verb == "restore") {
    Restore(words);
  } else if (verb == "status") {
    Json status = jobs_.at(words.at(1))["status"];
    const Json fields = ParseYaml(command.substr(command.find('{'))).value();
    for (const auto& [key, value] : fields.View().Members()) status.Set(key, value);
    jobs_.at(words[1]).Set("status", status.Set("writeID", std::to_string(++counter_)));
    Show(words[1]);
  } else if (verb == "apply") {
    Apply(words.at(1), command.substr(command.find('{')));
  } else if (verb == "delete") {
    engine_->OnJobDeleted(now_, api::ReadJob(KindOf(words.at(1)), jobs_.extract(words[1]).mapped()).ref);
  } else if (verb == "wait") {
    Wait(std::chrono::seconds(std::stoi(words.at(1))));
  } else if (verb == "api") {
    engine_->OnApiServer(now_, words.at(1) == "up");
  } else if (verb == "freeze") {
    frozen_ = true;
  } else if (verb == "restart" || verb == "lockstep") {
    v1alpha1_ = v1alpha1_ || verb == "lockstep";
    Restart();
  } else if (words.size() == 2) {
    Hear({verb, protocol::HealthReport{health_nonces_[verb], words[1] == "healthy", "sick"}});
  } else {
    Report(words);
  }
  Settle();
  return std::exchange(output_, {});
}

bool Script::PlaySetCommand(const Words& words) {
  if (words[0] == "sets-of") {
    limits_ = {.grouped_nodes_max = 0, .nodes_per_set = std::stoul(words.at(1))};
  } else if (words[0] == "delete-set" || words[0] == "lose-set") {
    for (const auto& [name, nodes] : Sets()) {
      const bool of_job = words.size() < 3 || api::ReadNodeSetInfo(sets_.at(name))->job.name == words[2];
      if (!of_job || std::ranges::count(nodes, words.at(1)) == 0) continue;
      sets_.erase(name);
      engine_->OnNodeSetDeleted(name);
    }
  } else if (words[0] == "restore-without-sets") {
    lost_sets_ = std::exchange(sets_, {});
    for (const auto& [name, set] : lost_sets_) engine_->OnNodeSetDeleted(name);
    Restore({"restore", words.at(1), "status"});
    return true;
  } else if (words[0] == "restore-sets") {
    for (const auto& [name, set] : lost_sets_) engine_->OnNodeSet(now_, api::ReadNodeSetInfo(set).value());
    sets_.merge(lost_sets_);
    return true;
  } else {
    return false;
  }
  if (words[0] != "delete-set") Restart();
  return true;
}

api::NodeSetContents Script::Sets() const {
  api::NodeSetContents contents;
  for (const auto& [name, set] : sets_) contents[name] = api::ReadNodeSetNames(set);
  return contents;
}

api::JobSnapshot Script::Read(const std::string& job) const {
  api::JobSnapshot snapshot = api::ReadJob(KindOf(job), jobs_.at(job));
  api::Unpack(snapshot, Sets());
  return snapshot;
}

void Script::PerformOnSets(const core::Effect& effect) {
  if (const auto* create = std::get_if<core::CreateNodeSet>(&effect)) {
    const api::NodeSetInfo info = api::ReadNodeSetInfo(create->node_set).value();
    sets_[info.name] = create->node_set;
    output_ += fmt::format("  create the set of {}\n", Join(Sets()[info.name], " "));
    engine_->OnStatusWritten(now_, *create, api::Written());
    engine_->OnNodeSet(now_, info);
  } else if (const auto* read = std::get_if<core::ReadNodeSets>(&effect)) {
    engine_->OnNodeSetsRead(now_, *read, Sets());
  } else if (const auto* deletion = std::get_if<core::DeleteNodeSet>(&effect)) {
    output_ += fmt::format("  delete the set of {}\n", Join(Sets()[deletion->name], " "));
    sets_.erase(deletion->name);
    engine_->OnNodeSetDeleted(deletion->name);
  }
}

void Script::Restart() {
  frozen_ = false;
  engine_ = std::make_unique<core::Engine>(
      core::Settings{
          .statuses = limits_, .v1alpha1 = v1alpha1_, .decode = [this](auto&&...) { return heard_; }},
      Random(++counter_));
  for (const auto& [name, node] : nodes_) ShowNode(node);
  for (const auto& [name, job] : jobs_) Show(name);
  for (const auto& [name, plan] : plans_) ShowPlan(name);
  for (const auto& [name, set] : sets_) engine_->OnNodeSet(now_, api::ReadNodeSetInfo(set).value());
  engine_->OnApiServer(now_, true);
  engine_->OnBroker(now_, true);
  for (const auto& [name, online] : online_) SetPresence(name, online);
}

void Script::Apply(const std::string& name, const std::string& spec) {
  Json& job = jobs_[name];
  Json metadata = job["metadata"];
  if (!metadata.View().Exists()) {
    metadata.Set("name", name)
        .Set("uid", std::to_string(++counter_))
        .Set("creationTimestamp", FormatTime(now_.wall));
  }
  metadata.Set("generation", metadata["generation"].Integer() + 1);
  // A pre-pull's template and the rest of its spec are written as one.
  Json fields = ParseYaml(spec).value();
  job.Set("metadata", metadata).Set("spec", fields.Set("imagePrePullTemplate", fields));
  Show(name);
}

void Script::Restore(const Words& words) {
  Json job = std::move(jobs_.extract(words.at(1)).mapped());
  engine_->OnJobDeleted(now_, api::ReadJob(KindOf(words[1]), job).ref);
  const std::string& name = words.size() > 2 && words[2] != "status" ? words[2] : words[1];
  Json metadata = job["metadata"];
  metadata.Set("name", name).Set("uid", std::to_string(++counter_)).Set("generation", 1);
  job.Set("metadata", metadata.Set("creationTimestamp", FormatTime(now_.wall)));
  if (words.back() != "status") job.Erase("status");
  jobs_[name] = std::move(job);
  shown_.erase(name);
  Show(name);
}

void Script::Show(const std::string& job) { engine_->OnJob(now_, api::ReadJob(KindOf(job), jobs_.at(job))); }

void Script::ShowNode(const api::EdgeNode& node) {
  const Json stored =
      Json::Object({{"spec", Json::Object({{"publicKey", node.key.ToText()}})},
                    {"status", Json::Object({{"inventory", stored_inventories_[node.name]}})}});
  engine_->OnEdgeNode(now_, {.name = node.name, .node = node, .inventory = api::ReadNodeInventory(stored)});
}

void Script::Hear(protocol::Message message) {
  heard_ = std::move(message);
  engine_->OnPublication(now_, protocol::Topics().Of(heard_), fmt::format("message {}", ++heard_count_),
                         /*retained=*/false);
}

void Script::SetPresence(const std::string& node, bool online) {
  online_[node] = online;
  if (online) connections_[node] = std::to_string(++counter_);
  protocol::Presence presence{.online = online,
                              .connection = connections_[node],
                              .interval = 24h,
                              .sequence = counter_,
                              .inventory_hash = InventoryOf(node).hash};
  if (node.starts_with("peer"))
    presence.capabilities = {std::string(protocol::kTransferCapability),
                             std::string(protocol::kShareCapability)};
  Hear({node, presence});
}

void Script::Report(const Words& words) {
  const std::string name = FullName(words.at(1));
  const Kind kind = KindOf(name);
  const api::JobSnapshot job = api::ReadJob(kind, jobs_.at(name));
  const std::string& what = words.at(2);
  if (what == "downloads") {
    const protocol::DownloadRequest download{
        core::RunOf(job.ref, *job.status), true, {"sha256:" + Sha256Hex("")}};
    return Hear(
        {words[0], protocol::TransferRequest{.nonce = std::to_string(++counter_), .downloads = {download}}});
  }
  protocol::TaskResult result{.run = core::RunOf(job.ref, *job.status),
                              .attempt = words.size() > 3 ? words[3] : "first",
                              .progress = {.actions = {{Action::kCheck, what != "failed"}}}};
  if (!words[0].starts_with("old")) result.requirements_met = job.status->work.task.requirements;
  if (what == "ok") result.outcome = protocol::Outcome::kSuccessful;
  if (what == "failed") result.outcome = protocol::Outcome::kFailure;
  if (what == "cancelled") result.outcome = protocol::Outcome::kCancelled;
  if (what == "held" || what == "unconfirmed") {
    result.hold = {{InfoOf(kind).changes_target ? Action::kBackUp : Action::kPull},
                   std::to_string(++counter_),
                   what == "held" ? protocol::Consent::kNone : protocol::Consent::kConfirmation};
  }
  if (inventories_.contains(words[0]) && result.outcome != protocol::Outcome::kInProgress) {
    const protocol::TaskSpec& task = job.status->work.task;
    if (what == "ok" && !task.version.empty()) inventories_[words[0]].targets.at(0).version = task.version;
    if (InfoOf(kind).changes_target) inventories_[words[0]].last_change = protocol::JobTag(job.ref.uid);
    if (task.plan) Record(words[0], *task.plan);
    result.inventory = InventoryOf(words[0]);
  }
  Hear({words[0], result});
}

void Script::Wait(Duration duration) {
  for (const Instant end = now_.instant + duration; now_.instant < end; Settle()) {
    const Duration step = std::clamp(engine_->NextWake(), now_.instant + 1ms, end) - now_.instant;
    now_ = {now_.instant + step, now_.wall + step};
  }
}

void Script::Settle() {
  if (frozen_) return;
  for (core::Effects effects; !(effects = engine_->Advance(now_, {SIZE_MAX, SIZE_MAX})).empty();) {
    for (const core::Effect& effect : effects) Perform(effect);
  }
}

void Script::Perform(const core::Effect& effect) {
  const auto send = [this](const core::Send& sent) {
    if (const auto* request = std::get_if<protocol::ShowInventory>(&sent.message.body))
      return Answer(sent.message.node, *request);
    const Json body = protocol::WriteBody(sent.message);
    const std::string type = body["type"].String();
    if (type == "healthCheck") health_nonces_[sent.message.node] = body["nonce"].String();
    // Repeats and pings come on a jittered backoff, which is not what scenarios are about.
    const JsonView fields = body["spec"]["updateFields"];
    const std::string line =
        fmt::format("  {} to {}{}{}\n", type, sent.message.node, fields.Exists() ? " " + fields.Dump() : "",
                    body["downloads"].At(0)["rate"].Integer() > 0 ? ", for the registry" : "");
    if (type != "ping" && output_.find(line) == std::string::npos) output_ += line;
  };
  const auto read = [this](const core::ReadJob& request) {
    if (!jobs_.contains(request.job.name))
      return engine_->OnJobRead(now_, request, Fail(ErrorKind::kNotFound, "not found"));
    engine_->OnJobRead(now_, request, api::ReadJob(request.job.kind, jobs_.at(request.job.name)));
  };
  const auto annotate = [this](const core::AnnotateJob& request) {
    Json& job = jobs_.at(request.job.name);
    const Json patch = api::AnnotationPatch(api::IdentityOf(request.job), request.resource_version);
    job.Set("metadata", Json(job["metadata"]).Set("annotations", patch["metadata"]["annotations"]));
    engine_->OnStatusWritten(now_, request, api::Written{std::to_string(++counter_)});
    Show(request.job.name);
  };
  std::visit(Overloaded{send, read, annotate, [this](const core::WriteStatus& write) { Store(write); },
                        [this](const core::PatchEdgeNode& patch) {
                          const JsonView inventory = patch.patch["status"]["inventory"];
                          if (inventory.Exists()) stored_inventories_[patch.node] = inventory;
                          engine_->OnEdgeNodePatched(now_, patch.node, {});
                        },
                        [this](const core::DeleteJob& deletion) {
                          output_ += fmt::format("  delete {}\n", deletion.job.name);
                          engine_->OnJobDeleted(now_, deletion.job);
                        },
                        [&](const auto& /*other*/) {
                          PerformOnSets(effect);
                          PerformForPlans(effect);
                        }},
             effect);
}

void Script::Store(const core::WriteStatus& write) {
  const std::string& name = write.job.name;
  const Json update = Json::Parse(write.body).value();
  jobs_.at(name).Set("status", update["status"]);
  const std::string shown = Describe(update["status"], Read(name).status->nodes);
  if (shown != std::exchange(shown_[name], shown)) output_ += fmt::format("  {} {}\n", name, shown);
  engine_->OnStatusWritten(now_, write, api::Written{std::to_string(++counter_)});
  Show(name);
}

}  // namespace edgejobs::test
