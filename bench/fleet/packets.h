#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.h"
#include "common/mqtt/queues.h"

// The part of MQTT 3.1.1 that EdgeJobs relies on: a clean start and QoS 1.
namespace edgejobs::bench {

enum class PacketType { kConnAck = 2, kPublish = 3, kPubAck = 4, kSubAck = 9 };

struct Packet {
  PacketType type;
  uint8_t flags;
  std::string_view body;
};

struct Greeting {
  std::string client_id;
  std::string username;
  std::string password;
  Duration keep_alive = 60s;
  std::optional<mqtt::Publication> will;
};

struct Delivery {
  mqtt::Publication publication;
  std::string acknowledgement;  // A packet, or empty at QoS 0.
};

std::string ConnectPacket(const Greeting& greeting);
std::string SubscribePacket(uint16_t id, const std::vector<std::string>& filters);
std::string PublishPacket(uint16_t id, const mqtt::Publication& publication);
std::string PingPacket();

// Takes the first packet off `bytes`, if all of it is there.
std::optional<Packet> TakePacket(std::string_view& bytes);
// Nothing if the PUBLISH packet is malformed.
std::optional<Delivery> ReadDelivery(const Packet& packet);

}  // namespace edgejobs::bench
