#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace edgejobs::core {

// Who holds a slot and who gets the next one, given a limit for each group of nodes.
class Slots {
 public:
  // In the order in which nodes are served: releases go before new dispatches.
  enum class Claim { kRelease, kDispatch, kHolds, kNone };

  explicit Slots(size_t nodes) : seats_(nodes) {}

  void SetGroupLimit(size_t limit);
  void Set(size_t node, Claim claim, const std::string& group = {});

  // The first waiting node whose group has room.
  std::optional<size_t> Next() const;

 private:
  using Ticket = std::pair<Claim, size_t>;

  struct Group {
    std::set<Ticket> waiting;
    size_t holding = 0;
    std::optional<Ticket> offered;  // Its entry in heads_.
  };

  struct Seat {
    Claim claim = Claim::kNone;
    Group* group = nullptr;
  };

  void Offer(Group& group);

  std::vector<Seat> seats_;
  std::map<std::string, Group> groups_;
  std::set<Ticket> heads_;
  size_t group_limit_ = SIZE_MAX;
};

}  // namespace edgejobs::core
