#pragma once

#include "broker-bridge/cli/nodes/node_view.h"
#include "broker-bridge/cli/output.h"
#include "common/base/table.h"

namespace edgejobs::cli {

inline constexpr std::string_view kNodesCsvHeading =
    "name,online,since,agentVersion,architecture,trouble,targets,diskPercent,os,kernel,runtime,timeZone,"
    "labels\n";
std::string NodeCsvLine(const EdgeNodeView& node);
// As `nodes -o json` has it.
Json NodeEntry(const EdgeNodeView& node);

// Prints the list of `nodes`. A table waits for Finish, and every other format prints each node as it comes.
class NodePrinter {
 public:
  // A table `with_inventory` has columns for the targets and the disk.
  NodePrinter(const Output& output, bool with_inventory, WallTime now)
      : output_(output),
        with_inventory_(with_inventory || output.IsWide()),
        now_(now),
        list_(output, "nodes") {}

  void Add(const EdgeNodeView& node);
  void Finish();

  bool IsEmpty() const { return is_empty_; }

 private:
  std::vector<std::string> Heading() const;
  std::vector<std::string> Row(const EdgeNodeView& node) const;

  const Output& output_;
  const bool with_inventory_;
  const WallTime now_;
  ListPrinter list_;
  Table table_;
  bool is_empty_ = true;
};

}  // namespace edgejobs::cli
