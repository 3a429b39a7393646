#include "tests/simulation/world/faults.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

struct HazardInfo {
  std::string_view name;
  size_t per_thousand_max;
};

// In the order of Hazard.
constexpr auto kHazards = std::to_array<HazardInfo>({
    {"message dropped", 300},
    {"message repeated", 200},
    {"message overtaken", 250},
    {"request lost", 200},
    {"reply lost", 250},
    {"request lands late", 150},
    {"API server slow", 500},
    {"watch lags", 700},
    {"bridge crashes between effects", 50},
    {"node crashes between effects", 40},
    {"save fails", 400},
    {"unsynced writes lost", 1000},
    {"action fails", 600},
    {"action stalls", 400},
    {"target unhealthy", 1000},
    {"health check hangs", 1000},
    {"registry fails", 700},
});

Duration AWhile(World& world) {
  return world.dice.Between(100ms, world.dice.OneOf<Duration>({3s, 20s, 90s}));
}
Node& AnyNode(World& world) { return world.dice.Among(world.nodes); }

template <typename Act>
void OnAnyBridge(World& world, Act act) {
  if (std::vector<Bridge*> live = world.LiveBridges(); !live.empty()) act(*world.dice.Among(live));
}

void StartRival(World& world) {
  if (world.LiveBridges().size() != 1) return;
  world.StartBridge();
  world.timeline.After(world.dice.Between(5s, 90s), [&world] {
    if (world.LiveBridges().size() > 1) OnAnyBridge(world, [](Bridge& bridge) { bridge.Crash(); });
  });
}

void FreezeLeader(World& world) {
  OnAnyBridge(world, [&](Bridge& bridge) { bridge.Freeze(AWhile(world)); });
  StartRival(world);
}

void CutNodeOff(World& world) {
  Node& node = AnyNode(world);
  node.CutOff(AWhile(world));
}

// The first node is the likely fetcher.
void ShareAnUplink(World& world) {
  world.workload.ShareAnUplink();
  if (world.dice.OneIn(3))
    world.timeline.After(world.dice.Between(1s, 8s), [&world] { world.nodes.front().CutOff(5min); });
}

// No node's own value changes, so each revision that follows is one that nobody has asked for.
void ChangeDeliverable(World& world) {
  ++world.deliverable_changes;
  for (Bridge* bridge : world.LiveBridges()) bridge->ShowDeliverable();
}

void CrashNode(World& world) {
  Node& node = AnyNode(world);
  node.Crash(AWhile(world));
}

void JumpClocks(World& world) {
  AnyNode(world).JumpClock();
  OnAnyBridge(world, [](Bridge& bridge) { bridge.JumpClock(); });
}

// Later the device may be replaced, or the Revocation turn out to be a mistake.
void RevokeKey(World& world) {
  Node& node = AnyNode(world);
  const PublicKey key = KeyOf(node.Signer()).Public();
  world.api.Revoke(node.Name(), key);
  if (world.dice.OneIn(3)) return;
  world.timeline.After(AWhile(world), [&world, &node, key] {
    world.dice.OneIn(2) ? world.api.DeleteRevocation(key) : world.workload.ReplaceDevice(node);
  });
}

void RotateSigningKey(World& world) {
  ++world.key_rotations;
  for (Bridge* bridge : world.LiveBridges()) bridge->ReloadKeys();
}

void DeleteEdgeNode(World& world) {
  const Node& node = AnyNode(world);
  world.api.DeleteEdgeNode(node.Name());
  if (world.dice.OneIn(2))
    world.timeline.After(AWhile(world), [&world, &node] { world.workload.Enroll(node); });
}

void SupersedeChange(World& world) {
  Node& late = AnyNode(world);
  late.CutOff(world.dice.Between(10s, 90s));
  world.workload.SupersedeChange(world.dice.Between(1s, 20s));
}

// Twice what a node's budget holds.
void Flood(World& world) {
  static const auto junk = std::make_shared<Payload>(Payload{std::string(size_t{120} << 10, 'x'), "junk"});
  const Packet packet{FleetTopics().Of({AnyNode(world).Name(), protocol::Challenge()}), junk};
  for (int sent = 0; sent < 64; ++sent) world.broker.Route(packet);
}

// The checks could not tell what a change had done if it came in between.
void ChangeByHand(World& world) {
  Node& node = AnyNode(world);
  const auto change = [&world, &node,
                       kind = static_cast<protocol::Kind>(world.dice.Below(protocol::kKindCount))] {
    if (!world.checks.IsChanging(node.Name())) node.Service().ChangeByHand(kind);
  };
  world.timeline.After(AWhile(world), change);
}

struct Incident {
  std::string_view name;
  size_t count_max;
  void (*strike)(World&);
};

constexpr auto kIncidents = std::to_array<Incident>({
    {"message replayed", 12, [](World& world) { world.attacker.Replay(); }},
    {"go-ahead replayed", 6, [](World& world) { world.attacker.ReplayGoAhead(); }},
    {"message forged", 4, [](World& world) { world.attacker.Forge(); }},
    {"message altered", 4, [](World& world) { world.attacker.Alter(); }},
    {"message misaddressed", 4, [](World& world) { world.attacker.Misaddress(); }},
    {"broker wiped", 2, [](World& world) { world.broker.Wipe(); }},
    {"broker outage", 2, [](World& world) { world.broker.GoDown(AWhile(world)); }},
    {"API server outage", 2, [](World& world) { world.api.GoDown(AWhile(world)); }},
    {"watch relists", 3, [](World& world) { OnAnyBridge(world, [](Bridge& bridge) { bridge.Relist(); }); }},
    {"bridge killed", 2, [](World& world) { OnAnyBridge(world, [](Bridge& bridge) { bridge.Crash(); }); }},
    {"bridge cut off", 2,
     [](World& world) { OnAnyBridge(world, [&](Bridge& bridge) { bridge.CutOff(AWhile(world)); }); }},
    {"bridge falls behind", 2,
     [](World& world) {
       OnAnyBridge(world, [&](Bridge& bridge) { bridge.FallBehind(world.dice.Between(1s, 15s)); });
     }},
    {"node floods", 1, Flood},
    {"second bridge", 4, StartRival},
    {"leader frozen", 1, FreezeLeader},
    {"node killed", 3, CrashNode},
    {"node cut off", 3, CutNodeOff},
    {"node gone for good", 1, [](World& world) { AnyNode(world).Retire(); }},
    {"journal lost", 2, [](World& world) { AnyNode(world).LoseJournal(); }},
    {"wall clocks jump", 2, JumpClocks},
    {"EdgeNode deleted", 1, DeleteEdgeNode},
    {"key revoked", 2, RevokeKey},
    {"signing key rotated", 3, RotateSigningKey},
    {"diagnosis requested", 2, [](World& world) { world.workload.Diagnose(AnyNode(world)); }},
    {"device replaced", 2,
     [](World& world) {
       Node& node = AnyNode(world);
       world.dice.OneIn(2) ? world.workload.ReplaceDevice(node) : world.workload.ReplaceDeviceAfterAJob(node);
     }},
    {"etcd restored", 2, [](World& world) { world.workload.RestoreEtcd(AWhile(world)); }},
    {"job restored", 2, [](World& world) { world.workload.RestoreJob(AWhile(world)); }},
    {"change superseded", 1, SupersedeChange},
    {"job cancelled", 1, [](World& world) { world.workload.Cancel(); }},
    {"rollback overtakes", 1,
     [](World& world) { world.workload.OvertakePausedJob(world.dice.Between(0s, 15s)); }},
    {"jobs share a site", 1, [](World& world) { world.workload.ShareASite(); }},
    {"jobs share an uplink", 1, ShareAnUplink},
    {"changed by hand", 3, ChangeByHand},
    {"plan revised", 3, [](World& world) { world.plan_owner.Revise(); }},
    {"plan undone", 2, [](World& world) { world.plan_owner.Undo(); }},
    {"plan edited", 3, [](World& world) { world.plan_owner.EditPacing(); }},
    {"plan recreated", 1, [](World& world) { world.plan_owner.Recreate(AWhile(world)); }},
    {"plan restored", 1, [](World& world) { world.plan_owner.RestoreDump(AWhile(world)); }},
    {"plan has a rival", 1, [](World& world) { world.plan_owner.AddRival(); }},
    {"plan's job removed", 1, [](World& world) { world.plan_owner.RemoveJob(); }},
    {"job deleted", 1, [](World& world) { world.workload.DeleteJob(); }},
    {"job recreated", 2, [](World& world) { world.workload.RecreateJob(); }},
    {"spec edited", 4, [](World& world) { world.workload.EditSpec(); }},
    {"job retried", 2, [](World& world) { world.workload.Retry(); }},
    {"job paused", 2, [](World& world) { world.workload.Pause(); }},
    {"device confirms", 6, [](World& world) { AnyNode(world).Confirm(); }},
    {"tag moved", 3, [](World& world) { ++world.tag_moves; }},
    {"labels edited", 4, [](World& world) { world.workload.EditLabels(); }},
    {"Secret changed", 2, [](World& world) { world.workload.ChangeSecret(); }},
    {"deliverable changed", 2, ChangeDeliverable},
    {"Secret missing", 1, [](World& world) { world.api.SetSecret(std::nullopt); }},
});

// Faults that find little alone and much together. Chance would seldom bring a whole set to one seed.
const std::vector<std::vector<std::string_view>>& Combinations() {
  static const std::vector<std::vector<std::string_view>> combinations{
      {},
      {},
      {"second bridge", "watch lags", "API server slow", "action fails", "target unhealthy", "spec edited",
       "Secret missing"},
      {"second bridge", "watch lags", "API server slow", "reply lost", "request lands late", "action stalls",
       "health check hangs"},
      {"save fails", "node crashes between effects", "unsynced writes lost", "message replayed",
       "action fails"},
      {"job recreated", "message overtaken", "message replayed", "watch lags", "action stalls"},
      {"go-ahead replayed", "journal lost", "node killed", "message overtaken", "device confirms",
       "bridge killed"},
      {"job retried", "job paused", "action fails", "target unhealthy", "health check hangs", "node cut off",
       "bridge killed", "tag moved"},
      {"signing key rotated", "key revoked", "message replayed", "second bridge", "save fails",
       "node killed"},
      {"etcd restored", "job restored", "device replaced", "message replayed", "job retried", "tag moved"},
      {"jobs share an uplink", "message dropped", "message overtaken", "message replayed", "node killed",
       "node cut off"},
      // The last is the one for plans.
      {"etcd restored", "plan revised", "plan undone", "changed by hand", "node cut off", "message replayed"},
  };
  return combinations;
}

}  // namespace

std::vector<std::string_view> FaultNames() {
  std::vector<std::string_view> names;
  for (const HazardInfo& hazard : kHazards) names.push_back(hazard.name);
  for (const Incident& incident : kIncidents) names.push_back(incident.name);
  return names;
}

void Faults::BeginStorm(Duration length, bool aims_at_plans) {
  Dice& dice = world_.dice;
  calm_at_ = world_.timeline.Time() + length;
  const auto rarity = dice.OneOf<size_t>({2, 3, 3, 6});
  const std::vector<std::string_view>& combination =
      aims_at_plans ? Combinations().back() : dice.Among(Combinations());
  const auto enabled = [&](std::string_view name) {
    return std::ranges::count(combination, name) > 0 || dice.OneIn(combination.empty() ? rarity : 2 * rarity);
  };
  per_thousand_.clear();
  for (const HazardInfo& hazard : kHazards) {
    per_thousand_.push_back(enabled(hazard.name) ? 1 + dice.Below(hazard.per_thousand_max) : 0);
  }
  for (const Incident& incident : kIncidents) {
    if (!enabled(incident.name)) continue;
    for (size_t left = 1 + dice.Below(incident.count_max); left > 0; --left) {
      world_.timeline.After(dice.Between(0ms, length), [&world = world_, &incident] {
        world.timeline.Note("FAULT", "{}", incident.name);
        world.timeline.Tally(incident.name);
        incident.strike(world);
      });
    }
  }
}

bool Faults::Strikes(Hazard hazard, std::string_view who) {
  const auto index = static_cast<size_t>(hazard);
  if (world_.timeline.Time() >= calm_at_ || world_.dice.Below(1000) >= per_thousand_.at(index)) return false;
  world_.timeline.Note("FAULT", "{}: {}", kHazards.at(index).name, who);
  world_.timeline.Tally(kHazards.at(index).name);
  return true;
}

}  // namespace edgejobs::simulation
