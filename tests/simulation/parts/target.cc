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
  if (IsSwap(start.action)) PartFor(start) = "broken";
}

void Target::Succeed(const runner::Start& start) {
  if (start.action == protocol::Action::kBackUp) backup_ = PartFor(start);
  if (start.action == protocol::Action::kRollBack) PartFor(start) = backup_;
  if (IsSwap(start.action)) PartFor(start) = ContentOf(start.spec);
}

}  // namespace edgejobs::simulation
