#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "edgecore/runner/context.h"
#include "edgecore/runner/events.h"

// The broker can replay any request of the bridge's. These bound the work and the traffic that replays cause.
namespace edgejobs::runner {

// Runs one health check at a time. A repeated request gets the first answer again, and runs no command.
class HealthQueue {
 public:
  static constexpr size_t kWaitingMax = 16;
  static constexpr size_t kAnswersMax = 64;

  explicit HealthQueue(Context& context) : context_(context) {}

  void On(const protocol::HealthCheck& check);
  void On(const HealthChecked& checked);

 private:
  Context& context_;
  std::vector<protocol::HealthCheck> waiting_;  // The first is running.
  std::vector<protocol::HealthReport> answers_;
};

// Allows a burst of answers, and then one at each interval.
class AnswerPace {
 public:
  AnswerPace(int burst, Duration interval) : burst_(burst), interval_(interval) {}

  Instant NextAllowed() const { return whole_burst_at_ - (burst_ - 1) * interval_; }
  void OnAnswered(Instant now) { whole_burst_at_ = std::max(whole_burst_at_, now) + interval_; }

 private:
  int burst_;
  Duration interval_;
  Instant whole_burst_at_;  // From when on a whole burst is allowed again.
};

// Decides when the node sends a diagnosis or logs. Only the latest request is answered.
class DiagnosisLimiter {
 public:
  static constexpr int kBurst = 10;
  static constexpr Duration kInterval = 20s;
  // An answer can be lost, so the bridge asks again with the same nonce.
  static constexpr int kAnswersPerNonceMax = 3;

  explicit DiagnosisLimiter(Context& context) : context_(context) {}

  void On(const protocol::Diagnose& request);
  void On(Tick);
  void On(SelfChecked);
  Instant NextWake() const { return check_due_; }

 private:
  static constexpr size_t kNoncesMax = 256;

  Context& context_;
  std::optional<protocol::Diagnose> unanswered_;
  Instant check_due_ = kNever;
  AnswerPace pace_{kBurst, kInterval};
  std::deque<std::string> answered_;
};

}  // namespace edgejobs::runner
