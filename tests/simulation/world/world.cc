#include "tests/simulation/world/world.h"

#include "broker-bridge/api/status_json.h"
#include "tests/simulation/checks/convergence.h"
#include "tests/simulation/checks/leftovers.h"

namespace edgejobs::simulation {
namespace {

constexpr Duration kHealingTimeMax = 2h;
constexpr Duration kHealingLookGap = 15s;
// A fault that has begun, such as a backup, can have its restore this much later.
constexpr Duration kAftershocksMax = 100s;

Setup ChooseSetup(Dice& dice) {
  Setup setup{.nodes = dice.OneOf<size_t>({1, 2, 2, 3, 3, 4}),
              .retain = !dice.OneIn(5),
              .lockstep = dice.OneIn(5),
              .insisting_nodes = dice.OneOf<size_t>({0, 0, 0, 0, 1, 2})};
  if (dice.OneIn(5)) setup.statuses.listed_nodes_max = 1;
  if (dice.OneIn(4)) setup.statuses.grouped_nodes_max = dice.Below(3);
  setup.statuses.nodes_per_set = 1 + dice.Below(3);
  // At zero, a status keeps no detail of any node.
  setup.statuses.detailed_bytes_max = dice.OneOf<size_t>({0, 800, SIZE_MAX, SIZE_MAX, SIZE_MAX});
  setup.window = dice.OneOf<size_t>({1, 2, 20, 20});
  setup.bridge_bytes_per_second = dice.OneOf<size_t>({0, 0, 0, 0, 4000, 400});
  setup.node_bytes_per_second = dice.OneOf<size_t>({0, 0, 0, 8000});
  if (dice.OneIn(8)) setup.write_budget = {.bytes_per_second = 2000, .burst_bytes = 6000};
  if (dice.OneIn(4)) setup.job_selector = api::ParseSelector("!foreign").value();
  setup.has_plans = dice.OneIn(3);
  if (dice.OneIn(4)) setup.old_node = 1 + dice.Below(setup.nodes);
  return setup;
}

void AwaitHealing(World& world, std::optional<Violation> (*find_leftover)(World&)) {
  const Instant deadline = world.timeline.Time() + kHealingTimeMax;
  while (!world.timeline.IsViolated()) {
    world.timeline.RunFor(kHealingLookGap);
    const std::optional<Violation> leftover = find_leftover(world);
    if (!leftover) return;
    world.timeline.Require(world.timeline.Time() < deadline, leftover->rule, "{} s after the last fault, {}",
                           WholeSeconds(kHealingTimeMax), leftover->text);
  }
}

void WeatherStorm(World& world, Duration length) {
  world.timeline.RunFor(length);
  world.timeline.Note("world", "no more faults begin");
  world.workload.FixMistypedJobs();
  if (!world.setup.has_plans) return;
  world.timeline.RunFor(kAftershocksMax);
  world.plan_owner.SetCalm(true);
  AwaitHealing(world, FindDivergence);
  world.timeline.Tally("plans converged");
}

}  // namespace

World::World(const Options& options)
    : sabotage(options.sabotage), dice(options.seed), timeline(options.trace), setup(ChooseSetup(dice)) {
  timeline.Note("world", "seed {}: {} nodes, retain {}, lockstep {}", options.seed, setup.nodes, setup.retain,
                setup.lockstep);
  if (!setup.retain) timeline.Tally("retain off");
  for (size_t number = 1; number <= setup.nodes; ++number) nodes.emplace_back(*this, number);
}

void World::StartBridge() {
  transfer_checks.OnBridgeStarted(/*has_rival=*/!LiveBridges().empty());
  bridges.emplace_back(*this, bridges.size() + 1);
}

std::vector<Bridge*> World::LiveBridges() {
  std::vector<Bridge*> live;
  for (Bridge& bridge : bridges) {
    if (bridge.IsAlive()) live.push_back(&bridge);
  }
  return live;
}

Report Simulate(const Options& options) {
  World world(options);
  const auto storm = world.dice.OneOf<Duration>({10s, 20s, 40s, 90s});
  world.faults.BeginStorm(storm);
  world.workload.Begin(storm);
  if (world.setup.has_plans) world.plan_owner.Begin(storm);
  world.StartBridge();
  for (Node& node : world.nodes) node.Boot();
  WeatherStorm(world, storm);
  if (world.setup.has_plans) {
    // Drift, an undo and a restore mean most to a plan that has been rolled out.
    world.plan_owner.SetCalm(false);
    world.faults.BeginStorm(storm, /*aims_at_plans=*/!world.dice.OneIn(3));
    WeatherStorm(world, storm);
    world.plan_owner.Retire();
  }
  AwaitHealing(world, FindLeftover);
  world.timeline.Note("world", "healed");
  return world.timeline.TakeReport();
}

}  // namespace edgejobs::simulation
