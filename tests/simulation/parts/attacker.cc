#include "tests/simulation/parts/attacker.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

constexpr int kPicksMax = 3;

constexpr auto kAlterations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {R"("phase":"Failure")", R"("phase":"Successful")"},
    {R"("phase":"InProgress")", R"("phase":"Successful")"},
    {R"("phase":"Successful")", R"("phase":"Failure")"},
    {"/app:", "/bad:"},
    {R"("type":"close")", R"("type":"cancel")"},
    {R"("online":true)", R"("online":false)"},
});

protocol::TaskResult SuccessOf(const protocol::RunRef& run) {
  protocol::TaskResult result{
      .run = run, .attempt = "0123456789abcdef", .outcome = protocol::Outcome::kSuccessful};
  while (const auto action = NextAction(run.job.kind, result.progress.actions)) {
    result.progress.actions.push_back({*action, true});
  }
  return result;
}

}  // namespace

std::optional<Packet> Attacker::Overheard() {
  const std::vector<Packet>& history = world_.broker.History();
  if (history.empty()) return std::nullopt;
  for (int pick = 1;; ++pick) {
    const Packet& packet = world_.dice.Among(history);
    if (pick == kPicksMax || packet.topic.find("/job-") != std::string::npos) return packet;
  }
}

void Attacker::Replay() {
  if (auto packet = Overheard()) world_.broker.Route(*std::move(packet));
}

void Attacker::ReplayGoAhead() {
  const std::string& node = world_.dice.Among(world_.nodes).Name();
  std::set<std::string> seen;
  Duration delay = 0ms;
  for (const Packet& packet : world_.broker.History()) {
    const std::string& summary = packet.payload->summary;
    if (!summary.starts_with("task") && !summary.starts_with("release")) continue;
    if (FleetTopics().NodeOf(packet.topic) != node || !seen.insert(summary).second) continue;
    world_.timeline.After(delay += 400ms, [this, packet] { world_.broker.Route(packet); });
  }
}

void Attacker::Forge() {
  const auto packet = Overheard();
  const auto message = packet ? UnpackUnverified(packet->payload->bytes) : std::nullopt;
  const auto* task = message ? std::get_if<protocol::Task>(&message->body) : nullptr;
  if (task == nullptr) return;
  const auto body =
      world_.dice.OneOf<protocol::Body>({SuccessOf(task->run), *task, protocol::Cancel{task->run}});
  world_.broker.Route(Pack({world_.dice.Among(world_.nodes).Name(), body}, KeyOf("attacker")));
}

void Attacker::Alter() {
  auto packet = Overheard();
  if (!packet) return;
  Payload payload{packet->payload->bytes, "altered " + packet->payload->summary};
  for (const auto& [before, after] : kAlterations) {
    const size_t place = payload.bytes.find(before);
    if (place == std::string::npos) continue;
    payload.bytes.replace(place, before.size(), after);
    packet->payload = std::make_shared<Payload>(std::move(payload));
    return world_.broker.Route(*std::move(packet));
  }
}

void Attacker::Misaddress() {
  auto packet = Overheard();
  if (!packet) return;
  if (world_.dice.OneIn(2)) return world_.broker.Misdeliver(*packet);
  const std::string node(FleetTopics().NodeOf(packet->topic));
  packet->topic.replace(packet->topic.find(node), node.size(), world_.dice.Among(world_.nodes).Name());
  world_.broker.Route(*std::move(packet));
}

}  // namespace edgejobs::simulation
