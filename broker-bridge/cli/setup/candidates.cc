#include "broker-bridge/cli/setup/candidates.h"

#include <algorithm>
#include <set>

#include "broker-bridge/cli/setup/node_list.h"
#include "common/base/files.h"
#include "common/protocol/topics.h"

namespace edgejobs::cli {
namespace {

// A file's name has at most 255 bytes, and must leave room for its endings.
constexpr size_t kFileStemBytesMax = 200;

Result<> CheckOutput(std::string_view path) {
  if (path == "-" || path.ends_with('/'))
    return Invalid("must be the path of a file; --output-dir takes a folder");
  return {};
}

Result<> CheckLabel(std::string_view label) {
  StringMap labels;
  return AddLabel(label, labels);
}

Result<std::string> ReadInput(const std::string& path) { return ReadFile(path == "-" ? "/dev/stdin" : path); }

Result<JoinRequest> ReadRequest(const std::string& path) {
  const auto bytes = ReadInput(path);
  if (!bytes) return Forward(bytes);
  auto request = ParseJoinRequest(*bytes);
  if (request) return request;
  return Invalid("the request {}: {}. Copy it again as `edgejobs-edgecore request` printed it", path,
                 request.error().message);
}

}  // namespace

void CandidateFlags::Declare(Settings& command) {
  command.Add("name", "The nodes' names", names_).Positional().Check(CheckNodeName);
  command.Add("from", "A list or CSV table with a name and labels on each line", list_).ValueName("FILE");
  command.Add("request", "What `edgejobs-edgecore request` printed; may be repeated", requests_)
      .ValueName("FILE")
      .Verbatim();
  command.Add("output", "Where to write one node's join file", file_)
      .Short('o')
      .ValueName("FILE")
      .Check(CheckOutput);
  command.Add("output-dir", "Where to write NAME.join for each node (default: here)", folder_)
      .ValueName("DIR");
  command.Add("label", "A label for every EdgeNode; may be repeated", labels_)
      .ValueName("KEY=VALUE")
      .Check(CheckLabel);
}

Result<std::vector<Candidate>> CandidateFlags::LoadNamed() const {
  std::vector<Candidate> candidates;
  candidates.reserve(names_.size());
  for (const std::string& name : names_) candidates.push_back({name});
  if (list_.empty()) return candidates;
  const auto bytes = ReadInput(list_);
  if (!bytes) return Forward(bytes);
  const auto list = ParseNodeList(*bytes);
  if (!list) return list.error().In(list_);
  for (const int line : list->title_lines) {
    fmt::print(stderr, "warning: {}: line {} is above the heading, so it is taken for a title\n", list_,
               line);
  }
  for (const ListedNode& node : list->nodes) candidates.push_back({node.name, node.labels});
  return candidates;
}

// Names and requests together must agree, so that no key is made here for a device that has its own.
Result<> CandidateFlags::AddRequests(std::vector<Candidate>& candidates) const {
  for (const std::string& path : requests_) {
    const auto request = ReadRequest(path);
    if (!request) return Forward(request);
    auto candidate = std::ranges::find(candidates, request->node, &Candidate::name);
    if (candidate == candidates.end()) {
      if (NamesNodes())
        return Invalid("the request {} is for {}, which you did not name", path, request->node);
      candidate = candidates.insert(candidate, {request->node});
    }
    if (candidate->request) return Invalid("two requests are for {}", request->node);
    candidate->request = *request;
  }
  const auto bare = std::ranges::find_if(candidates, [](const Candidate& one) { return !one.request; });
  if (!requests_.empty() && bare != candidates.end()) return Invalid("no request is for {}", bare->name);
  return {};
}

Result<std::vector<Candidate>> CandidateFlags::Load() const {
  if (!NamesNodes() && requests_.empty()) return Invalid("name a node, or give --from or --request");
  if (!file_.empty() && !folder_.empty()) return Invalid("--output and --output-dir exclude each other");
  StringMap common_labels;
  for (const std::string& label : labels_) {
    if (auto added = AddLabel(label, common_labels); !added) return Forward(added);
  }
  auto candidates = LoadNamed();
  if (!candidates) return candidates;
  std::set<std::string> names;
  for (const Candidate& candidate : *candidates) {
    if (!names.insert(candidate.name).second) return Invalid("{} is named twice", candidate.name);
  }
  if (auto added = AddRequests(*candidates); !added) return Forward(added);
  if (candidates->size() > 1 && !file_.empty())
    return Invalid("each node has its own join file, so give --output-dir");
  for (Candidate& candidate : *candidates) {
    const std::string& name = candidate.name;
    candidate.labels.insert(common_labels.begin(), common_labels.end());
    candidate.path = !file_.empty()
                         ? file_
                         : fmt::format("{}/{}.join", folder_.empty() ? "." : folder_,
                                       name.size() <= kFileStemBytesMax ? name : protocol::WireName(name));
  }
  return candidates;
}

}  // namespace edgejobs::cli
