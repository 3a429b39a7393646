#include "broker-bridge/cli/jobs/spec_diff.h"

#include <set>

#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kShownValueBytesMax = 100;

std::set<std::string> KeysOfBoth(JsonView left, JsonView right) {
  std::set<std::string> keys;
  for (const JsonView object : {left, right}) {
    for (const auto& member : object.Members()) keys.insert(member.first);
  }
  return keys;
}

// Less what confirm, pause, resume, retry and cancel write.
Json WithoutSteering(Json spec) {
  Json rollout = Json(spec["rollout"]).Erase("paused").Erase("resume").Erase("retry").Erase("cancelled");
  return spec.Erase("confirmation").Erase("rollout").SetIfAny("rollout", std::move(rollout));
}

void AddDifferences(const std::string& path, JsonView existing, JsonView wanted,
                    std::vector<std::string>& found) {
  if (existing.Dump() == wanted.Dump()) return;
  if (const std::set<std::string> keys = KeysOfBoth(existing, wanted); !keys.empty()) {
    for (const std::string& key : keys)
      AddDifferences(fmt::format("{}.{}", path, key), existing[key], wanted[key], found);
    return;
  }
  const auto shown = [](JsonView value) {
    return value.Exists() ? Shorten(value.Dump(), kShownValueBytesMax) : "unset";
  };
  const bool is_secret =
      path.starts_with("spec.updateFields.") || path.starts_with("spec.values.") || path.ends_with(".token");
  found.push_back(is_secret
                      ? path + " differs"
                      : fmt::format("{} is {} there, and {} here", path, shown(existing), shown(wanted)));
}

}  // namespace

std::vector<std::string> JobSpecDifferences(JsonView existing, JsonView wanted) {
  std::vector<std::string> found;
  AddDifferences("spec", WithoutSteering(existing), WithoutSteering(wanted), found);
  return found;
}

}  // namespace edgejobs::cli
