#include "broker-bridge/core/plans/plan_claims.h"

#include <algorithm>

#include "common/protocol/image_name.h"

namespace edgejobs::core {
namespace {

// Its values and the digests of its files, sealed and in base64.
constexpr size_t kProbeDeliveryBytesMax = 3 * protocol::kDeliveredFieldBytesMax;

}  // namespace

void PlanClaims::Set(const std::string& plan, int64_t epoch, const api::PlanSpec& spec,
                     std::string revision_id) {
  Claim claim{.epoch = epoch, .target = spec.Target(), .revision_id = std::move(revision_id)};
  Json selection;
  if (const auto* names = std::get_if<std::vector<std::string>>(&spec.selection)) {
    claim.selection = std::set(names->begin(), names->end());
    selection = *names;
  } else {
    claim.selection = std::get<Selector>(spec.selection);
    selection = WriteSelector(std::get<Selector>(spec.selection));
  }
  for (const api::PlanStep& step : spec.steps) {
    if (step.probe) claim.probe_bytes += ToJson(claim.probes.emplace_back(*step.probe)).Dump().size();
    const protocol::TaskSpec& task = step.work.task;
    if (task.config.HasSources()) claim.probe_bytes += kProbeDeliveryBytesMax;
    std::ranges::copy(ImagesNamedBy(task), std::back_inserter(claim.images));
    if (!task.version.empty() && task.repository.empty()) claim.version_without_image = task.version;
  }
  if (spec.sources) claim.sources = *spec.sources;
  claim.claimed =
      api::ShortHash(Json::Array({epoch, std::move(selection), claim.target ? Json(*claim.target) : Json()}));
  Claim& stored = claims_[plan];
  if (stored.claimed != claim.claimed) ++changes_;
  stored = std::move(claim);
}

void PlanClaims::Spare(protocol::Prune& prune) const {
  if (prune.repositories.empty()) return;
  const auto repository_of = [](const std::string& image) {
    return ParseImage(image).value_or(ImageName()).FullRepository();
  };
  std::set<std::string> pruned;
  for (const std::string& repository : prune.repositories) pruned.insert(repository_of(repository));
  std::set<std::string> images;
  std::set<std::string> tags;
  for (const auto& [plan, claim] : claims_) {
    for (const std::string& image : claim.images) {
      if (pruned.contains(repository_of(image))) images.insert(image);
    }
    if (!claim.version_without_image.empty()) tags.insert(claim.version_without_image);
  }
  prune.spared_images.assign(images.begin(), images.end());
  prune.spared_tags.assign(tags.begin(), tags.end());
}

void PlanClaims::Remove(const std::string& plan) { changes_ += claims_.erase(plan); }

void PlanClaims::Open(const std::string& plan, std::optional<protocol::PlanRevision> revision) {
  claims_.at(plan).open = std::move(revision);
}

bool PlanClaims::LetsRun(const protocol::JobRef& job, const protocol::PlanRevision& revision) const {
  const auto claim = claims_.find(revision.plan);
  return claim != claims_.end() && claim->second.open == revision &&
         job.name == api::PlanJobName(revision, job.kind);
}

bool PlanClaims::Selects(const Claim& claim, const std::string& node, const Labels& labels) {
  if (const auto* names = std::get_if<std::set<std::string>>(&claim.selection)) return names->contains(node);
  return std::get<Selector>(claim.selection).Matches(labels);
}

std::optional<PlanClaims::Rival> PlanClaims::RivalOf(const std::string& plan, const std::string& node) const {
  if (claims_.size() == 1) return std::nullopt;
  const auto own = claims_.find(plan);
  if (!own->second.target) return std::nullopt;
  const auto age = [](const auto& entry) { return std::tie(entry->second.epoch, entry->first); };
  const std::string_view target = inventories_.TargetOn(node, *own->second.target);
  const Labels labels = cache_.LabelsOf(node);
  auto oldest = claims_.end();
  for (auto other = claims_.begin(); other != claims_.end(); ++other) {
    const Claim& claim = other->second;
    if (other == own || !claim.target || !Selects(claim, node, labels) ||
        inventories_.TargetOn(node, *claim.target) != target)
      continue;
    if (oldest == claims_.end() || age(other) < age(oldest)) oldest = other;
  }
  if (oldest == claims_.end()) return std::nullopt;
  return Rival{oldest->first, age(oldest) < age(own)};
}

bool PlanClaims::HasLost(const std::string& plan, const std::string& node) const {
  const auto claim = claims_.find(plan);
  if (claim == claims_.end()) return false;
  return !Selects(claim->second, node, cache_.LabelsOf(node)) ||
         RivalOf(plan, node).value_or(Rival()).is_older;
}

std::string PlanClaims::ProbeIdOn(const std::string& plan, const protocol::Probe& probe,
                                  const std::string& node) const {
  if (!probe.config.HasSources()) return probe.id;
  return claims_.at(plan).sources
             ? api::ShortHash(Json(probe.id + deliverables_.StampFor(probe.config, node)))
             : "";
}

InventoryTracker::Request PlanClaims::RequestFor(const std::string& node) const {
  protocol::ShowInventory request;
  Json deliveries;
  const Labels labels = claims_.empty() ? Labels() : cache_.LabelsOf(node);
  size_t plans = 0;
  size_t bytes = 0;
  for (const auto& [plan, claim] : claims_) {
    if (plans == protocol::kPlansPerNodeMax || !Selects(claim, node, labels)) continue;
    ++plans;
    if (claim.open) request.plans.push_back(*claim.open);
    if (bytes + claim.probe_bytes > protocol::kProbeBytesMax) continue;
    bytes += claim.probe_bytes;
    for (protocol::Probe probe : claim.probes) {
      if (probe.id = ProbeIdOn(plan, probe, node); probe.id.empty()) continue;
      if (probe.config.HasSources()) {
        protocol::Delivery delivery = deliverables_.For(probe.config, node);
        for (auto& [name, content] : delivery.files) content = Sha256Hex(content);
        deliveries.Set(probe.id, ToJson(delivery));
      }
      request.probes.push_back(std::move(probe));
    }
  }
  return {std::move(request), deliveries.View().Exists() ? deliveries.Dump() : ""};
}

bool PlanClaims::IsCurrent(const std::string& revision_id) const {
  return std::ranges::any_of(claims_,
                             [&](const auto& entry) { return entry.second.revision_id == revision_id; });
}

}  // namespace edgejobs::core
