#include "broker-bridge/api/node_set.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "common/base/text.h"

namespace edgejobs::api {
namespace {

// The owner reference says the same, but a restore from a backup may drop or rewrite that.
constexpr std::string_view kJobAnnotation = "edgejobs.io/job";
constexpr std::string_view kFollowsAnnotation = "edgejobs.io/follows-write";

}  // namespace

Json WriteNodeSet(const NodeSetInfo& info, std::span<const NodeStatus> nodes) {
  const protocol::JobRef& job = info.job;
  const std::string_view kind = InfoOf(job.kind).name;
  const Json owner =
      Json::Object({{"apiVersion", kJobApiVersion}, {"kind", kind}, {"name", job.name}, {"uid", job.uid}});
  const Json annotations = Json::Object(
      {{kJobAnnotation, fmt::format("{}/{}", kind, IdentityOf(job))}, {kFollowsAnnotation, info.follows}});
  Json spec;
  spec.Set("nodeNames", Json::ArrayOf(nodes, [](const NodeStatus& node) { return Json(node.name); }));
  Json node_set = Json::Object({{"apiVersion", kEdgeNodeApiVersion},
                                {"kind", "NodeSet"},
                                {"metadata", Json::Object({{"name", info.name},
                                                           {"annotations", annotations},
                                                           {"ownerReferences", Json::Array({owner})}})}});
  node_set.Set("spec", std::move(spec));
  return node_set;
}

std::optional<NodeSetInfo> ReadNodeSetInfo(JsonView node_set) {
  const JsonView metadata = node_set["metadata"];
  const std::string job = metadata["annotations"][kJobAnnotation].String();
  const std::vector<std::string_view> parts = Split(job, '/');
  const auto kind = parts.size() == 3 ? protocol::ParseKind(parts[0]) : std::nullopt;
  if (!kind || !IsObjectName(parts[1])) return std::nullopt;
  return NodeSetInfo{.name = metadata["name"].String(),
                     .uid = metadata["uid"].String(),
                     .job = {*kind, std::string(parts[1]), std::string(parts[2])},
                     .follows = metadata["annotations"][kFollowsAnnotation].String()};
}

std::vector<std::string> ReadNodeSetNames(JsonView node_set) {
  return node_set["spec"]["nodeNames"].Strings();
}

}  // namespace edgejobs::api
