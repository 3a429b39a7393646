#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/enroll/join_file.h"
#include "common/mqtt/client.h"
#include "edgecore/doctor/findings.h"

namespace edgejobs::doctor {

inline constexpr Check kBridge{"bridge"};

// The agent's connection to the broker, or one that `doctor` opened.
struct BrokerConnection {
  std::function<mqtt::ClientStatus()> status;
  std::function<void(mqtt::Publication)> publish;
};

// Whether the broker lets the node in, takes its messages, and carries a challenge to the bridge and its echo
// back. It never blocks, and ends within fifteen seconds.
class BrokerChecks {
 public:
  // `join` must outlive it. `done` is called once, on the loop, and may destroy it.
  BrokerChecks(EventLoop& loop, const JoinFile& join, BrokerConnection connection,
               std::function<void(Findings)> done);

  void OnEcho(const protocol::Echo& echo) { echoed_ = echoed_ || echo.nonce == nonce_; }

  // What stands for these checks when they cannot be made.
  static Findings Skipped(const std::string& why);

 private:
  void Poll();
  void Ask();
  std::optional<Finding> FindRefusal(const mqtt::ClientStatus& link) const;
  Findings Judge(const mqtt::ClientStatus& link) const;

  const JoinFile& join_;
  const BrokerConnection connection_;
  std::function<void(Findings)> done_;
  const std::string nonce_;
  const std::string challenge_topic_;
  const std::string trial_topic_;
  Instant deadline_;
  std::optional<Instant> ask_again_at_;
  bool echoed_ = false;
  Timer poll_;
};

}  // namespace edgejobs::doctor
