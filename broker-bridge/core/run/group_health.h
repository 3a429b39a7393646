#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// Keeps `perGroup.minHealthy`. When a node is next in line for its go-ahead, this asks it and others of its
// group for their health. It lets the node go once enough of the others have passed, or the node itself has
// not.
class GroupHealth {
 public:
  explicit GroupHealth(const RunView& run) : run_(run) {}

  // Whether the node may get its go-ahead now. If not, it is blocked from now on, and the asking begins.
  bool Admits(size_t node);
  bool Blocks(size_t node) const { return inquiries_.contains(node) && inquiries_.at(node).blocks; }
  // For a blocked node: "0 other nodes of its group shop=a are healthy, and minHealthy is 1".
  std::string Describe(size_t node) const;
  // The nodes whose first answers are still due. Each keeps a slot free, or a whole fleet would be asked at
  // once.
  size_t CountAsking() const;

  // The node has gone on, or waits for something else.
  void Forget(size_t node);
  // Its confirmation has lapsed. The time that it has been blocked counts on after the next.
  void Suspend(size_t node);
  void ForgetAll();
  // False if nobody asked for it.
  bool OnReport(const std::string& from, const protocol::HealthReport& report);

  struct News {
    std::vector<size_t> cleared;  // They are no longer blocked.
    std::vector<size_t> expired;  // They have been blocked for too long.
  };
  News Advance();
  Instant NextWake() const;

 private:
  struct Inquiry {
    bool blocks = true;
    Instant began;
    Instant blocked_since;  // Time in which the group has a change under way does not count.
    bool group_was_busy = false;
    Instant ask_at;
    int asks = 0;
    std::set<std::string> unanswered;
    // When each question was put that got the answer.
    std::map<std::string, Instant> healthy;
    std::optional<Instant> own_failure;
    Instant own_answer_to;
    std::map<std::string, Instant> changed_at;  // No earlier question to that node counts.
  };
  struct Question {
    size_t node = 0;
    Instant time;
  };

  const std::vector<std::string>& MembersOf(const std::string& group);
  bool IsFresh(Instant asked_at) const;
  void DropOutdated(size_t node, Inquiry& inquiry);
  bool Passes(const Inquiry& inquiry) const;
  void Ask(size_t node, Inquiry& inquiry);

  const RunView& run_;
  std::map<size_t, Inquiry> inquiries_;
  std::map<size_t, Duration> blocked_before_;
  std::map<std::string, Question> questions_;  // By nonce.
  std::map<std::string, std::vector<std::string>> members_;
  std::optional<uint64_t> members_as_of_;
};

}  // namespace edgejobs::core
