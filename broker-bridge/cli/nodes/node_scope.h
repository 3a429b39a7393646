#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/nodes/node_view.h"

namespace edgejobs::cli {

// The arguments that say which nodes a command looks at: names, and a label selector.
class NodeScope {
 public:
  void Declare(CommandLine& line);

  // Visits the nodes in the order of their names, and holds only a page of them at a time. Gives the names
  // that are not enrolled.
  Result<std::vector<std::string>> Visit(const SharedOptions& shared, WallTime now,
                                         const std::function<void(const EdgeNodeView&)>& visit) const;

  bool IsWholeFleet() const { return names_.empty() && selector_.empty(); }

 private:
  std::vector<std::string> names_;
  std::string selector_;
};

// Fails if there are any.
Result<> CheckAllEnrolled(const std::vector<std::string>& not_enrolled);

}  // namespace edgejobs::cli
