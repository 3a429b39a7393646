#include "tests/simulation/parts/target.h"

namespace edgejobs::simulation {

std::string ContentOf(const protocol::TaskSpec& spec) {
  if (!spec.images.empty()) return spec.images.front();
  return spec.update_fields.empty() ? spec.version : spec.update_fields.begin()->second;
}

std::string DigestOf(const protocol::TaskSpec& spec) {
  if (!spec.image_digests.empty()) return spec.image_digests.front();
  return spec.digests.empty() ? "" : spec.digests.begin()->second;
}

void Target::Begin(const runner::Start& start) {
  if (IsSwap(start.action)) PartFor(start) = kBroken;
}

protocol::Inventory Target::Describe(const std::vector<protocol::Probe>& probes) const {
  protocol::ImageList images;
  for (const std::string& image : images_) images.push_back({image, "sha256:1"});
  protocol::Inventory inventory{
      .targets = {{"service", version_ == kBroken ? "" : version_, !IsBroken(), /*is_default=*/true}},
      .images = std::move(images)};
  for (const protocol::Probe& probe : probes)
    inventory.probes.push_back({probe.id, probe.fields.at("greeting") == greeting_});
  return inventory;
}

void Target::ChangeByHand(protocol::Kind kind) {
  if (kind == protocol::Kind::kImagePrePull) images_.clear();
  if (kind == protocol::Kind::kNodeUpgrade) version_ = "v0.9.0";
  if (kind == protocol::Kind::kConfigUpdate) greeting_ = "oops";
}

void Target::Succeed(const runner::Start& start) {
  if (start.action == protocol::Action::kPull) images_.insert(ContentOf(start.spec));
  if (start.action == protocol::Action::kBackUp) backup_ = PartFor(start);
  if (start.action == protocol::Action::kRollBack) PartFor(start) = backup_;
  if (IsSwap(start.action)) PartFor(start) = ContentOf(start.spec);
}

}  // namespace edgejobs::simulation
