#include "common/protocol/kinds.h"

#include <array>

#include "common/base/enum_names.h"

namespace edgejobs::protocol {
namespace {

using enum Action;
constexpr std::nullopt_t kEnd = std::nullopt;

constexpr std::array<Transition, 2> kPrePullFlow{{
    {kCheck, kPull, kEnd},
    {kPull, kEnd, kEnd},
}};

constexpr std::array<Transition, 5> kUpgradeFlow{{
    {kCheck, kWaitingConfirmation, kEnd},
    {kWaitingConfirmation, kBackUp, kEnd},
    {kBackUp, kUpgrade, kEnd},
    {kUpgrade, kEnd, kRollBack},
    {kRollBack, kEnd, kEnd},
}};

constexpr std::array<Transition, 4> kConfigUpdateFlow{{
    {kCheck, kBackUp, kEnd},
    {kBackUp, kUpdate, kEnd},
    {kUpdate, kEnd, kRollBack},
    {kRollBack, kEnd, kEnd},
}};

// In the order of Kind.
constexpr std::array<KindInfo, kKindCount> kKinds{{
    {.kind = Kind::kImagePrePull,
     .name = "ImagePrePullJob",
     .lower_case = "imageprepulljob",
     .flow = kPrePullFlow,
     .template_field = "imagePrePullTemplate",
     .lists_images = true,
     .reruns_on_edit = true,
     .supports_lockstep = true,
     .downloads = true},
    {.kind = Kind::kNodeUpgrade,
     .name = "NodeUpgradeJob",
     .lower_case = "nodeupgradejob",
     .flow = kUpgradeFlow,
     .changes_target = true,
     .exclusive = true,
     .supersedes_older_jobs = true,
     .stops_on_failure = true,
     .checks_health = true,
     .prepares_outside_window = true,
     .supports_lockstep = true,
     .downloads = true},
    {.kind = Kind::kConfigUpdate,
     .name = "ConfigUpdateJob",
     .lower_case = "configupdatejob",
     .flow = kConfigUpdateFlow,
     .changes_target = true,
     .exclusive = true,
     .supersedes_older_jobs = true,
     .stops_on_failure = true,
     .checks_health = true,
     .prepares_outside_window = true},
}};

constexpr EnumNames<Action, 7> kActions{
    {"Check", "Pull", "WaitingConfirmation", "BackUp", "Upgrade", "Update", "RollBack"}};

}  // namespace

std::span<const KindInfo> AllKinds() { return kKinds; }

const KindInfo& InfoOf(Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

std::optional<Kind> ParseKind(std::string_view name) {
  for (const KindInfo& info : kKinds) {
    if (name == info.name || name == info.lower_case) return info.kind;
  }
  return std::nullopt;
}

std::string_view NameOf(Action action) { return kActions.Of(action); }
std::optional<Action> ParseAction(std::string_view name) { return kActions.Parse(name); }

}  // namespace edgejobs::protocol
