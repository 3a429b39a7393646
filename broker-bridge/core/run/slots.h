#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace edgejobs::core {

// Which nodes have a slot and which gets the next one, given a limit for each group of nodes.
class Slots {
 public:
  // Waiting nodes are served in this order, so a node at a hold goes before one that has not started.
  enum class State { kAwaitsGoAhead, kAwaitsTask, kHasSlot, kNone };

  explicit Slots(size_t nodes) : members_(nodes) {}

  void SetGroupLimit(size_t limit);
  void Set(size_t node, State state, const std::string& group = {});

  // The first waiting node whose group has room.
  std::optional<size_t> Next() const;

 private:
  using Waiter = std::pair<State, size_t>;

  struct Group {
    std::set<Waiter> waiting;
    size_t slots_taken = 0;
    std::optional<Waiter> head;  // Its entry in heads_.
  };

  struct Member {
    State state = State::kNone;
    Group* group = nullptr;
  };

  void UpdateHead(Group& group);

  std::vector<Member> members_;
  std::map<std::string, Group> groups_;
  std::set<Waiter> heads_;  // The first waiter of each group that has room.
  size_t group_limit_ = SIZE_MAX;
};

}  // namespace edgejobs::core
