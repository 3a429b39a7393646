#include "bench/fleet/node_connection.h"

namespace edgejobs::bench {
namespace {

std::vector<std::string> FiltersOf(const protocol::Topics& topics, const std::vector<NodeIdentity>& nodes) {
  std::vector<std::string> filters;
  for (const NodeIdentity& node : nodes) {
    for (std::string& filter : topics.NodeFilters(node.name)) filters.push_back(std::move(filter));
  }
  return filters;
}

}  // namespace

NodeConnection::NodeConnection(Site& site, std::string client_id, const mqtt::TlsClient& tls,
                               const std::vector<NodeIdentity>& nodes)
    : site_(site),
      client_(site.pool, {std::move(client_id), tls, FiltersOf(site.topics, nodes)},
              Handlers(/*shared=*/nodes.size() > 1)) {
  for (const NodeIdentity& node : nodes)
    nodes_.try_emplace(protocol::WireName(node.name), site, node, client_);
}

mqtt::ClientHandlers NodeConnection::Handlers(bool shared) {
  mqtt::ClientHandlers handlers;
  if (!shared) handlers.make_will = [this] { return nodes_.begin()->second.BeginConnection(); };
  handlers.on_up = [this, shared] {
    site_.connected += std::ssize(nodes_);
    for (auto& [name, node] : nodes_) {
      if (shared) node.BeginConnection();
      node.Handle(runner::Connected{});
    }
  };
  handlers.on_down = [this] {
    site_.connected -= std::ssize(nodes_);
    for (auto& [name, node] : nodes_) node.Handle(runner::Disconnected{});
  };
  handlers.on_message = [this](const mqtt::Publication& publication) {
    const auto node = nodes_.find(site_.topics.NodeOf(publication.topic));
    if (node != nodes_.end()) node->second.OnMessage(publication);
  };
  return handlers;
}

}  // namespace edgejobs::bench
