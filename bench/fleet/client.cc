#include "bench/fleet/client.h"

#include <array>

#include "common/crypto/keys.h"

namespace edgejobs::bench {
namespace {

// As an agent's.
constexpr Backoff kBackoff{250ms, 30s};
constexpr int kSubscribeTriesMax = 5;
constexpr Duration kConnectTimeout = 20s;
constexpr Duration kKeepAlive = 60s;

constexpr size_t kReceivedBytesMax = size_t{1} << 20;
constexpr size_t kUnsentBytesMax = size_t{64} << 20;
// Far enough from the limits, 65,535 packet ids among them, that a whole batch fits after one check.
constexpr int64_t kBulkUnacknowledgedMax = 30'000;
constexpr size_t kBulkUnsentBytesMax = size_t{8} << 20;
constexpr char kFilterRefused = '\x80';

}  // namespace

Client::Client(ConnectionPool& pool, Settings settings, mqtt::ClientHandlers handlers)
    : pool_(pool),
      settings_(std::move(settings)),
      handlers_(std::move(handlers)),
      random_(RandomSeed()),
      destination_(random_.Below(pool.DestinationCount())),
      watch_(pool.Loop(), [this] { Serve(); }),
      due_(pool.Loop(), [this] { OnDue(); }),
      flush_(pool.Loop(), [this] { Serve(); }) {
  due_.SetAfter(0ms);
}

void Client::Publish(mqtt::Publication publication) {
  if (state_ != State::kUp || unsent_.size() > kUnsentBytesMax) return;
  publication.retained = publication.retained && pool_.Broker().retain;
  unsent_ += PublishPacket(NextId(), publication);
  ++unacknowledged_;
  if (!flush_.IsSet()) flush_.SetAfter(0ms);
}

bool Client::HasRoom() const {
  return state_ == State::kUp && unacknowledged_ < kBulkUnacknowledgedMax &&
         unsent_.size() < kBulkUnsentBytesMax;
}

uint16_t Client::NextId() { return last_id_ = last_id_ % UINT16_MAX + 1; }

void Client::OnDue() {
  if (state_ == State::kDown) return pool_.QueueConnect([this] { Dial(); });
  if (state_ != State::kUp) return Drop("no answer");
  unsent_ += PingPacket();
  due_.SetAfter(kKeepAlive);
  Serve();
}

void Client::Dial() {
  state_ = State::kDialling;
  const ConnectionPool::Destination& destination = pool_.DestinationAt(destination_);
  auto stream = mqtt::Stream::Dial(destination.socket_address);
  if (!stream) return Drop(stream.error().message);
  stream_ = *std::move(stream);
  if (destination.address.tls) stream_.StartTls(settings_.tls, destination.address.endpoint.host);
  watch_.Set(stream_.Socket(), DescriptorWatch::For::kChanges);
  due_.SetAfter(kConnectTimeout);
}

void Client::Serve() {
  const Result<> served = Exchange();
  flush_.Cancel();
  if (!served) Drop(served.error().message);
}

Result<> Client::Exchange() {
  if (state_ == State::kDialling) {
    const auto established = stream_.Establish();
    if (!established) return Forward(established);
    if (!*established) return {};
    Greet();
  }
  if (auto received = Receive(); !received) return received;
  return Flush();
}

void Client::Greet() {
  state_ = State::kGreeting;
  refusals_ = 0;
  const mqtt::BrokerAccess& broker = pool_.Broker();
  Greeting greeting{settings_.client_id, broker.username, broker.password, kKeepAlive};
  if (handlers_.make_will) {
    greeting.will = handlers_.make_will();
    greeting.will->retained = broker.retain;
  }
  unsent_ = ConnectPacket(greeting);
}

Result<> Client::Receive() {
  // One for all clients of a thread.
  thread_local std::array<char, size_t{16} << 10> buffer;
  while (received_.size() <= kReceivedBytesMax) {
    const auto count = stream_.Read(buffer);
    if (!count) return Forward(count);
    if (*count == 0) return {};
    std::string_view bytes = received_.append(buffer.data(), *count);
    while (const auto packet = TakePacket(bytes)) {
      if (auto handled = Handle(*packet); !handled) return handled;
    }
    received_.erase(0, received_.size() - bytes.size());
  }
  return Invalid("the broker sent a packet over {} MiB", kReceivedBytesMax >> 20);
}

Result<> Client::Handle(const Packet& packet) {
  if (packet.type == PacketType::kPubAck) {
    --unacknowledged_;
    ++acknowledged_;
  }
  if (packet.type == PacketType::kConnAck) {
    if (!packet.body.ends_with('\0')) return Invalid("the broker refused the login");
    unsent_ += SubscribePacket(NextId(), settings_.filters);
  }
  if (packet.type == PacketType::kSubAck && state_ == State::kGreeting) {
    if (packet.body.find(kFilterRefused, 2) != std::string::npos) {
      if (++refusals_ == kSubscribeTriesMax) return Invalid("a subscription was refused");
      unsent_ += SubscribePacket(NextId(), settings_.filters);
      return {};
    }
    state_ = State::kUp;
    failures_ = 0;
    pool_.EndConnecting();
    due_.SetAfter(kKeepAlive);
    if (handlers_.on_up) handlers_.on_up();
  }
  if (packet.type == PacketType::kPublish) {
    const auto delivery = ReadDelivery(packet);
    if (!delivery) return Invalid("the broker sent a malformed message");
    unsent_ += delivery->acknowledgement;
    handlers_.on_message(delivery->publication);
  }
  return {};
}

Result<> Client::Flush() {
  std::string_view left = unsent_;
  while (!left.empty()) {
    const auto count = stream_.Write(left);
    if (!count) return Forward(count);
    if (*count == 0) break;
    left.remove_prefix(*count);
  }
  unsent_.erase(0, unsent_.size() - left.size());
  return {};
}

void Client::Drop(std::string_view cause) {
  pool_.LogFailure(settings_.client_id, pool_.DestinationAt(destination_++), cause);
  watch_.Cancel();
  stream_ = {};
  received_.clear();
  unsent_.clear();
  unacknowledged_ = 0;
  due_.SetAfter(kBackoff.Wait(static_cast<int>(failures_++ / pool_.DestinationCount()), random_));
  if (std::exchange(state_, State::kDown) != State::kUp) return pool_.EndConnecting();
  if (handlers_.on_down) handlers_.on_down();
}

}  // namespace edgejobs::bench
