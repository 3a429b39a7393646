#include "broker-bridge/kube/node_sets.h"

#include <memory>

#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

namespace edgejobs::kube {
namespace {

// A damaged status may name a set that cannot exist.
Result<> AddNodeSet(const std::string& name, const Result<Json>& reply, api::NodeSetContents& sets) {
  if (reply) sets[name] = api::ReadNodeSetNames(*reply);
  if (reply || reply.error().kind == ErrorKind::kNotFound || !IsObjectName(name)) return {};
  return Forward(reply);
}

struct NodeSetsRead {
  std::vector<std::string> names;
  std::function<void(Result<api::NodeSetContents>)> on_read;
  api::NodeSetContents sets;
};

void ReadLastNodeSet(Client& client, const std::shared_ptr<NodeSetsRead>& read) {
  if (read->names.empty()) return read->on_read(std::move(read->sets));
  client.Send(Get(NodeSets(), read->names.back()), [&client, read](const Result<Json>& reply) {
    if (const auto added = AddNodeSet(read->names.back(), reply, read->sets); !added)
      return read->on_read(Forward(added));
    read->names.pop_back();
    ReadLastNodeSet(client, read);
  });
}

}  // namespace

Result<api::NodeSetContents> ReadNodeSets(BlockingClient& client, const std::vector<std::string>& names) {
  api::NodeSetContents sets;
  for (const std::string& name : names) {
    if (const auto added = AddNodeSet(name, client.Send(Get(NodeSets(), name)), sets); !added)
      return Forward(added);
  }
  return sets;
}

void ReadNodeSets(Client& client, std::vector<std::string> names,
                  std::function<void(Result<api::NodeSetContents>)> on_read) {
  ReadLastNodeSet(client, std::make_shared<NodeSetsRead>(NodeSetsRead{std::move(names), std::move(on_read)}));
}

}  // namespace edgejobs::kube
