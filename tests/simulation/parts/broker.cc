#include "tests/simulation/parts/broker.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

bool Matches(std::string_view filter, std::string_view topic) {
  for (const char wanted : filter) {
    if (wanted == '+') {
      topic.remove_prefix(std::min(topic.find('/'), topic.size()));
    } else if (topic.starts_with(wanted)) {
      topic.remove_prefix(1);
    } else {
      return false;
    }
  }
  return topic.empty();
}

// A closed socket is noticed at once, a silent one only by its keep-alive.
Duration TimeToNotice(Dice& dice) { return dice.Between(1ms, dice.OneOf<Duration>({50ms, 50ms, 20s})); }

}  // namespace

Session* Broker::Accept(Client& client, std::function<void()> on_closed) {
  if (world_.timeline.Time() < down_until_) return nullptr;
  Session& session = sessions_.emplace_back(Session{&client, client.make_will(), std::move(on_closed)});
  for (const std::string& filter : client.filters) SendRetained(session, filter);
  return &session;
}

void Broker::Close(Session& session) {
  if (!std::exchange(session.open, false)) return;
  session.client->process.After(TimeToNotice(world_.dice), session.on_closed);
  if (!session.will) return;
  world_.timeline.After(TimeToNotice(world_.dice), [this, &session] {
    if (world_.timeline.Time() >= down_until_) Route(*session.will);
  });
}

Instant Broker::Publish(Session& from, const Packet& packet) {
  world_.checks.OnPublic(packet.payload->bytes);
  Carry(from, from.last_sent, from.client->sends_per_second, packet, [this, packet] {
    if (!packet.payload->bytes.empty()) history_.push_back(packet);
    Route(packet);
  });
  return from.last_sent;
}

void Broker::SendRetained(Session& to, std::string_view filter) {
  for (const auto& [topic, packet] : retained_) {
    if (Matches(filter, topic)) Deliver(to, packet);
  }
}

void Broker::Route(Packet packet) {
  if (packet.retained && world_.setup.retain) {
    retained_.erase(packet.topic);
    if (!packet.payload->bytes.empty()) retained_.emplace(packet.topic, packet);
  }
  packet.retained = false;
  const auto wants = [&](const std::string& filter) { return Matches(filter, packet.topic); };
  for (Session& session : sessions_) {
    if (session.open && std::ranges::any_of(session.client->filters, wants)) Deliver(session, packet);
  }
}

void Broker::Misdeliver(const Packet& packet) {
  if (!sessions_.empty()) Deliver(world_.dice.Among(sessions_), packet);
}

void Broker::GoDown(Duration duration) {
  down_until_ = std::max(down_until_, world_.timeline.Time() + duration);
  for (Session& session : sessions_) Close(session);
}

void Broker::Deliver(Session& to, const Packet& packet) {
  Carry(to, to.last_delivered, to.client->receives_per_second, packet, [&client = *to.client, packet] {
    client.process.After(0ms, [&client, packet] { client.on_packet(packet); });
  });
}

void Broker::Carry(Session& session, Instant& last_arrival, size_t bytes_per_second, const Packet& packet,
                   const Timeline::Event& arrive) {
  const std::string& summary = packet.payload->summary;
  if (bytes_per_second > 0) {
    last_arrival = std::max(last_arrival, world_.timeline.Time()) +
                   Duration(packet.payload->bytes.size() * 1000 / bytes_per_second);
  }
  if (!session.open || world_.faults.Strikes(Hazard::kMessageDropped, summary)) return;
  const auto arrive_at = [&](Instant time) {
    ++in_flight_;
    world_.timeline.At(time, [this, &session, arrive] {
      --in_flight_;
      if (session.open) arrive();
    });
  };
  Dice& dice = world_.dice;
  last_arrival = std::max(last_arrival, world_.timeline.Time() + dice.Between(1ms, 40ms));
  const bool overtaken = world_.faults.Strikes(Hazard::kMessageOvertaken, summary);
  arrive_at(last_arrival + (overtaken ? dice.Between(0ms, dice.OneOf<Duration>({2s, 40s})) : 0ms));
  if (world_.faults.Strikes(Hazard::kMessageRepeated, summary))
    arrive_at(last_arrival + dice.Between(0ms, 10s));
}

void Link::Open() {
  if (!std::exchange(opened_, true))
    client_.process.After(world_.dice.Between(1ms, 200ms), [this] { Connect(); });
}

void Link::Connect() {
  if (world_.timeline.Time() < cut_until_) return Retry();
  session_ = world_.broker.Accept(client_, [this] {
    world_.timeline.Note(client_.process.Name(), "loses the broker");
    client_.on_link(false);
    Retry();
  });
  if (session_ == nullptr) return Retry();
  world_.timeline.Note(client_.process.Name(), "connects to the broker");
  client_.on_link(true);
}

void Link::Retry() {
  client_.process.After(world_.dice.Between(100ms, 5s), [this] { Connect(); });
}

void Link::Publish(const Packet& packet, Timeline::Event on_acknowledged) {
  world_.timeline.Note(client_.process.Name(), "sends {}", packet.payload->summary);
  if (session_ == nullptr) return;
  const Instant carried_at = std::max(world_.broker.Publish(*session_, packet), world_.timeline.Time());
  if (!on_acknowledged) return;
  ++session_->unacknowledged;
  Instant& acknowledged_at = session_->last_acknowledged;
  acknowledged_at = std::max(acknowledged_at, carried_at + world_.dice.Between(1ms, 40ms));
  client_.process.At(acknowledged_at, [&session = *session_, on_acknowledged = std::move(on_acknowledged)] {
    if (!session.open) return;
    --session.unacknowledged;
    on_acknowledged();
  });
}

void Link::FetchRetained(std::string_view filter) {
  if (session_ != nullptr) world_.broker.SendRetained(*session_, filter);
}

void Link::Cut(Duration duration) {
  cut_until_ = std::max(cut_until_, world_.timeline.Time() + duration);
  if (session_ == nullptr) return;
  // What is on its way may still arrive.
  world_.timeline.After(world_.dice.Between(0ms, 60ms),
                        [&broker = world_.broker, &session = *session_] { broker.Close(session); });
}

}  // namespace edgejobs::simulation
