// The commands of a Script that concern plans, and what nodes say of themselves.

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "tests/unit/broker-bridge/core/script.h"

namespace edgejobs::test {
namespace {

std::string DescribePlan(JsonView status) {
  std::string text = fmt::format("revision {} {} ({})", status["revision"].Integer(),
                                 status["phase"].String(), status["reason"].String());
  for (const JsonView node : status["differing"].Items()) {
    const std::string state = node["state"].String();
    text += fmt::format(" {}={}", node["nodeName"].String(), state);
    if (state != "Updating" && state != "Offline") text += fmt::format("[{}]", node["reason"].String());
  }
  return text;
}

void SetMetadata(Json& object, std::string_view key, Json value) {
  object.Set("metadata", Json(object["metadata"]).Set(key, std::move(value)));
}

void SetSpec(Json& object, Json spec) {
  SetMetadata(object, "generation", object["metadata"]["generation"].Integer() + 1);
  object.Set("spec", std::move(spec));
}

}  // namespace

bool Script::PlayPlanCommand(const Words& words, const std::string& command) {
  if (words[0] == "zone") {
    nodes_.at(words.at(1)).time_zone = std::make_shared<const api::NodeTimeZone>(
        api::NodeTimeZone{words.at(2), api::LoadTimeZone(words[2]).value()});
    ShowNode(nodes_.at(words[1]));
  } else if (words[0] == "has") {
    inventories_[words.at(1)].targets = {{"till", words.at(2), words.back() != "sick", true}};
    if (online_.at(words[1])) SetPresence(words[1], true);
  } else if (words[0] == "plan") {
    Json& plan = plans_[words.at(1)];
    if (!plan["metadata"].Exists()) {
      plan.Set("metadata", Json::Object({{"name", words[1]},
                                         {"uid", std::to_string(++counter_)},
                                         {"creationTimestamp", FormatTime(now_.wall)}}));
    }
    SetSpec(plan, ParseYaml(command.substr(command.find('{'))).value());
    ShowPlan(words[1]);
  } else if (words[0] == "unplan") {
    engine_->OnPlanDeleted(now_, api::ReadPlan(plans_.extract(words.at(1)).mapped()).ref);
  } else if (words[0] == "dump") {
    dumped_plan_ = plans_.at(words.at(1));
    dumped_jobs_ = jobs_;
    dumped_inventories_ = stored_inventories_;
  } else if (words[0] == "undump") {
    plans_.at(words.at(1)) = dumped_plan_;
    jobs_ = dumped_jobs_;
    stored_inventories_ = dumped_inventories_;
    Restart();
  } else {
    return false;
  }
  return true;
}

void Script::ShowPlan(const std::string& name) {
  SetMetadata(plans_.at(name), "resourceVersion", std::to_string(++counter_));
  engine_->OnPlan(now_, api::ReadPlan(plans_.at(name)));
}

void Script::PerformForPlans(const core::Effect& effect) {
  const auto edit_job = [&](const core::PlanRequest& request, const std::string& name, Json spec) {
    SetSpec(jobs_.at(name), std::move(spec));
    engine_->OnPlanWritten(now_, request, {});
    Show(name);
  };
  if (const auto* patch = std::get_if<core::PatchPlan>(&effect)) {
    SetMetadata(plans_.at(patch->plan), "annotations", patch->patch["metadata"]["annotations"]);
    engine_->OnPlanWritten(now_, *patch, {});
    ShowPlan(patch->plan);
  } else if (const auto* write = std::get_if<core::WritePlanStatus>(&effect)) {
    Json& plan = plans_.at(write->plan).Set("status", Json::Parse(write->body).value()["status"]);
    const std::string shown = DescribePlan(plan["status"]);
    if (shown != std::exchange(shown_[write->plan], shown))
      output_ += fmt::format("  plan {} {}\n", write->plan, shown);
    engine_->OnPlanWritten(now_, *write, {});
    ShowPlan(write->plan);
  } else if (const auto* create = std::get_if<core::CreatePlanJob>(&effect)) {
    const std::string name = create->job["metadata"]["name"].String();
    SetMetadata(jobs_[name] = create->job, "uid", std::to_string(++counter_));
    SetMetadata(jobs_[name], "creationTimestamp", FormatTime(now_.wall));
    edit_job(*create, name, create->job["spec"]);
  } else if (const auto* replace = std::get_if<core::ReplacePlanJobSpec>(&effect)) {
    edit_job(*replace, replace->job.name, replace->spec);
  } else if (const auto* cancel = std::get_if<core::CancelPlanJob>(&effect)) {
    Json spec = jobs_.at(cancel->job.name)["spec"];
    output_ += fmt::format("  cancel {}\n", cancel->job.name);
    edit_job(*cancel, cancel->job.name, spec.Set("rollout", Json(spec["rollout"]).Set("cancelled", true)));
  }
}

std::string Script::FullName(const std::string& job) const { return jobs_.lower_bound(job)->first; }

void Script::Record(const std::string& node, const protocol::PlanRevision& revision) {
  std::vector<protocol::PlanRevision>& known = inventories_.at(node).plans;
  if (std::ranges::any_of(known, [&](const auto& other) { return other.Replaces(revision); })) return;
  std::erase_if(known, [&](const auto& other) { return other.plan == revision.plan; });
  known.push_back(revision);
}

protocol::InventoryNews Script::InventoryOf(const std::string& node) const {
  if (!inventories_.contains(node)) return {};
  protocol::Inventory inventory = inventories_.at(node);
  inventory.hash = api::ShortHash(ToJson(inventory));
  return {inventory.hash, inventory};
}

void Script::Answer(const std::string& node, const protocol::ShowInventory& request) {
  for (const protocol::PlanRevision& revision : request.plans) Record(node, revision);
  Hear({node, protocol::InventoryReport{request.nonce, InventoryOf(node)}});
}

}  // namespace edgejobs::test
