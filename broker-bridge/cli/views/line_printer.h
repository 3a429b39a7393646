#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/styled_text.h"

namespace edgejobs::cli {

// A job's progress as plain lines, for a log. Each update gives only what has changed.
class LinePrinter {
 public:
  // Unless it is to name `every_node`, an update gives a bounded number of lines of bounded length.
  explicit LinePrinter(bool every_node) : every_node_(every_node) {}

  Lines LinesFor(const JobView& view, WallTime now);

 private:
  struct PrintedState {
    NodeState state;
    api::ReasonCode reason_code;
    std::optional<protocol::Action> action;
  };

  // Returns whether the node's state has changed since it was last recorded.
  bool RecordState(const NodeView& node);
  void AddIfChanged(const std::string& subject, const std::string& line);
  void AddNodeChanges(const JobView& view);
  void AddTotals(const JobView& view, WallTime now);

  const bool every_node_;
  std::vector<std::string> lines_;
  int64_t run_ = 0;
  std::map<std::string, std::string> last_lines_;    // By subject.
  std::map<std::string, PrintedState> node_states_;  // By name.
  std::string counts_;
  WallTime totals_printed_at_;
};

}  // namespace edgejobs::cli
