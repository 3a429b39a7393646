#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/lines.h"

namespace edgejobs::cli {

// A job's course as plain lines, for a log. It says only what has changed.
class LinePrinter {
 public:
  // Unless it is to name `every_node`, an update gives a bounded number of lines of bounded length.
  explicit LinePrinter(bool every_node) : every_node_(every_node) {}

  Lines Tell(const JobView& view, WallTime now);

 private:
  void TellIfNew(const std::string& subject, const std::string& line);
  void TellNodes(const JobView& view);
  void TellTotals(const JobView& view, WallTime now);

  const bool every_node_;
  std::vector<std::string> lines_;
  int64_t run_ = 0;
  std::map<std::string, std::string> told_;         // The last line on each subject.
  std::map<std::string, std::string> node_states_;  // As last told, by name.
  std::string counts_;
  WallTime totals_told_at_;
};

}  // namespace edgejobs::cli
