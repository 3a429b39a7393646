#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"
#include "common/enroll/device_keys.h"
#include "common/flags/settings.h"

// Which nodes `enroll` was asked for: by name, in a list, or by a device's request.
namespace edgejobs::cli {

struct ListedNode {
  std::string name;
  StringMap labels;
  std::string time_zone;  // Empty for none.
};

struct NodeList {
  std::vector<ListedNode> nodes;  // At least one, and no name twice.
  std::vector<int> title_lines;   // Those above a table's heading, which were skipped.
};

// Reads the file of --from: a name and KEY=VALUE labels on each line, or a table that a spreadsheet saved.
// The key or the column "timeZone", in any usual spelling, gives the time zone. An error gives the line.
Result<NodeList> ParseNodeList(std::string_view bytes);

// The flags that name nodes, and give them labels and a time zone.
class NodeListFlags {
 public:
  void Declare(Settings& command);

  bool NamesNodes() const { return !names_.empty() || HasList(); }
  bool HasList() const { return !list_.empty(); }
  // What the flags give to every node. It has no name.
  Result<ListedNode> Common() const;
  // With that added. No name comes twice.
  Result<std::vector<ListedNode>> Load() const;

 private:
  std::vector<std::string> names_;
  std::string list_;
  std::vector<std::string> labels_;
  std::string time_zone_;
};

// For a flag that gives KEY=VALUE.
Result<> CheckLabel(std::string_view label);
Result<StringMap> ParseLabels(const std::vector<std::string>& labels);
// For a flag that names a secret file to write.
Result<> CheckOutput(std::string_view path);

struct NodeToEnroll {
  std::string name;
  StringMap labels;
  std::string time_zone;
  std::optional<JoinRequest> request;  // Set if the device made its own keys.
  std::string path;                    // Of its join file.

  std::string PendingPath() const { return path + ".pending"; }
};

// The flags that say which nodes to enroll, and where their join files go.
class EnrollFlags {
 public:
  void Declare(Settings& command);

  // At least one, and no name twice.
  Result<std::vector<NodeToEnroll>> Load() const;

  // Whether the user chose the names, and not the devices.
  bool NamesNodes() const { return listed_.NamesNodes(); }
  // What --output-dir gave, which may not exist yet.
  const std::string& OutputDirectory() const { return directory_; }

 private:
  Result<> AddRequests(std::vector<NodeToEnroll>& nodes) const;

  NodeListFlags listed_;
  std::vector<std::string> requests_;
  std::string file_;
  std::string directory_;
};

}  // namespace edgejobs::cli
