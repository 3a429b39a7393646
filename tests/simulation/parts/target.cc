#include "tests/simulation/parts/target.h"

namespace edgejobs::simulation {

namespace {

std::string GreetingOf(const protocol::ConfigChange& change) {
  return change.HasSources() ? kSecretGreeting : change.IsEmpty() ? "" : change.update_fields.at("greeting");
}

}  // namespace

void AddGreeting(const std::string& greeting, Json& fields) {
  protocol::ConfigChange change{{{"greeting", greeting}}};
  if (greeting == kSecretGreeting)
    change = {.fields_from = {{"greeting", {protocol::Source::Type::kSecret, "default/words", "{node}"}}}};
  WriteConfigChange(change, fields);
}

std::string GreetingIn(JsonView fields) { return GreetingOf(protocol::ReadConfigChange(fields)); }

std::string ContentOf(const protocol::TaskSpec& spec) {
  if (!spec.images.empty()) return spec.images.front();
  return spec.version + GreetingOf(spec.config);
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
    inventory.probes.push_back({probe.id, GreetingOf(probe.config) == greeting_});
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
