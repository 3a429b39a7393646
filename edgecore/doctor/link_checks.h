#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/enroll/join_file.h"
#include "common/mqtt/link.h"
#include "edgecore/doctor/findings.h"

namespace edgejobs::doctor {

inline constexpr Check kBridge{"bridge"};

// The agent's link to the broker, or one that `doctor` opened.
struct Uplink {
  std::function<mqtt::LinkCondition()> condition;
  std::function<void(mqtt::Publication)> publish;
};

// Whether the broker lets the node in, takes its messages, and carries a challenge to the bridge and its echo
// back. It never blocks, and ends within fifteen seconds.
class LinkChecks {
 public:
  // `join` must outlive it. `done` is called once, on the loop, and may destroy it.
  LinkChecks(EventLoop& loop, const JoinFile& join, Uplink uplink, std::function<void(Findings)> done);

  void OnEcho(const protocol::Echo& echo) { echoed_ = echoed_ || echo.nonce == nonce_; }

  // What stands for these checks when they cannot be made.
  static Findings Skipped(const std::string& why);

 private:
  void Poll();
  void Ask();
  std::optional<Finding> FindRefusal(const mqtt::LinkCondition& link) const;
  Findings Judge(const mqtt::LinkCondition& link) const;

  const JoinFile& join_;
  const Uplink uplink_;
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
