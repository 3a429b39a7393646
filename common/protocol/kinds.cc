#include "common/protocol/kinds.h"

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
constexpr std::array<KindInfo, 3> kKinds{{
    {Kind::kImagePrePull, "ImagePrePullJob", "imageprepulljob", kPrePullFlow},
    {Kind::kNodeUpgrade, "NodeUpgradeJob", "nodeupgradejob", kUpgradeFlow},
    {Kind::kConfigUpdate, "ConfigUpdateJob", "configupdatejob", kConfigUpdateFlow},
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
