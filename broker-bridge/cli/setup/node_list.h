#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"

// The file of `enroll --from`: a name and KEY=VALUE labels on each line, or a table that a spreadsheet saved.
namespace edgejobs::cli {

struct ListedNode {
  std::string name;
  StringMap labels;
};

struct NodeList {
  std::vector<ListedNode> nodes;  // At least one, and no name twice.
  std::vector<int> title_lines;   // Those above a table's heading, which were skipped.
};

// An error gives the line.
Result<NodeList> ParseNodeList(std::string_view bytes);

// Adds KEY=VALUE, if Kubernetes takes it as a label and `labels` has no other value for the key.
Result<> AddLabel(std::string_view label, StringMap& labels);

}  // namespace edgejobs::cli
