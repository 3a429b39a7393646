#include "broker-bridge/api/packed_nodes.h"

#include <zlib.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/node_state.h"
#include "common/base/invariant.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::api {
namespace {

constexpr int64_t kPackedVersion = 1;
// Per node. The columns take under half of that, even with the longest numbers.
constexpr size_t kUnpackedBytesMax = 80;

std::string Compress(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  Invariant(compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
                      reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) == Z_OK,
            "zlib has the room that it asked for");
  bytes.resize(size);
  return bytes;
}

Result<Json> Decompress(std::string_view bytes, size_t bytes_max) {
  uLongf size = bytes_max;
  std::string text(size, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size()) != Z_OK)
    return Invalid("it cannot be decompressed");
  text.resize(size);
  return Json::Parse(text);
}

// The same width for each node, with spaces for what is missing. Empty if no node has any.
std::string Column(const std::vector<NodeStatus>& nodes, std::string NodeStatus::*field, size_t width) {
  std::string column;
  for (size_t node = 0; node < nodes.size(); ++node) {
    const std::string& value = nodes[node].*field;
    if (value.empty()) continue;
    column.resize(nodes.size() * width, ' ');
    value.copy(&column[node * width], width);
  }
  return column;
}

std::string_view Cell(std::string_view column, size_t node, size_t width) {
  return Trim(column.substr(std::min(node * width, column.size()), width));
}

size_t ReadCount(JsonView number) { return std::clamp<int64_t>(number.Integer(), 0, kNodesPerJobMax + 1); }

int64_t LapsesOf(const NodeStatus& node) { return node.hold && !node.HasEnded() ? node.hold->lapses : 0; }

}  // namespace

std::vector<std::string> PackedNodes::SetNames() const {
  std::vector<std::string> names;
  names.reserve(sets.size());
  for (const NodeSetRef& set : sets) names.push_back(set.name);
  return names;
}

Json PackNodes(const JobStatus& status, bool with_keys) {
  std::map<std::tuple<NodePhase, ReasonCode, size_t, int, Repairs>, size_t> places;
  std::vector<std::pair<const NodeStatus*, size_t>> counts;
  Json columns;
  columns.Set("states", Json::ArrayOf(status.nodes, [&](const NodeStatus& node) {
                const int hold = node.hold && !node.HasEnded() ? static_cast<int>(node.hold->before) : -1;
                const auto [place, added] = places.try_emplace(
                    {node.phase, node.reason_code, node.stage, hold, node.repairs}, counts.size());
                if (added) counts.emplace_back(&node, 0);
                ++counts[place->second].second;
                return Json(place->second);
              }));
  if (with_keys) columns.SetIfAny("keys", Column(status.nodes, &NodeStatus::key, kKeyTagBytes));
  columns.SetIfAny("attempts", Column(status.nodes, &NodeStatus::attempt, kPackedAttemptBytes));
  if (std::ranges::any_of(status.nodes, LapsesOf))
    columns.Set("lapses", Json::ArrayOf(status.nodes, LapsesOf));

  const auto write_set = [](const NodeSetRef& set) {
    return Json::Object({{"name", set.name}, {"nodes", set.nodes}});
  };
  const auto write_count = [](const auto& count) -> Json {
    return WriteState(*count.first).Erase("lapses").Set("count", count.second);
  };
  return Json::Object({{"version", kPackedVersion},
                       {"sets", Json::ArrayOf(status.node_sets, write_set)},
                       {"states", Json::ArrayOf(counts, write_count)},
                       {"data", ToBase64(Compress(columns.Dump()))}});
}

PackedNodes ReadPackedNodes(JsonView packed) {
  PackedNodes read{.version = packed["version"].Integer(), .data = packed["data"].String()};
  for (const JsonView set : packed["sets"].Items())
    read.sets.push_back({set["name"].String(), ReadCount(set["nodes"])});
  for (const JsonView state : packed["states"].Items())
    read.states.push_back({ReadState(state), ReadCount(state["count"])});
  return read;
}

Result<std::vector<NodeStatus>> UnpackNodes(const PackedNodes& packed) {
  if (packed.version != kPackedVersion)
    return Invalid("packedNodes has version {}, which needs a newer release of EdgeJobs", packed.version);
  size_t count = 0;
  for (const NodeSetRef& set : packed.sets) count += set.nodes;
  if (count > kNodesPerJobMax) return Invalid("packedNodes has over {} nodes", kNodesPerJobMax);
  const auto columns = Decompress(FromBase64(packed.data).value_or(""), (count + 1) * kUnpackedBytesMax);
  if (!columns) return columns.error().In("packedNodes.data");
  const std::vector<JsonView> states = (*columns)["states"].Items();
  if (states.size() != count) return Invalid("packedNodes.data has {} of {} nodes", states.size(), count);

  const std::string keys = (*columns)["keys"].String();
  const std::string attempts = (*columns)["attempts"].String();
  std::vector<NodeStatus> nodes;
  nodes.reserve(count);
  for (size_t place = 0; place < count; ++place) {
    const int64_t state = states[place].Integer(-1);
    if (state < 0 || state >= std::ssize(packed.states))
      return Invalid("packedNodes.data has a state that packedNodes.states lacks");
    NodeStatus& node = nodes.emplace_back(packed.states[state].node);
    node.key = Cell(keys, place, kKeyTagBytes);
    node.attempt = Cell(attempts, place, kPackedAttemptBytes);
    if (node.hold) node.hold->lapses = (*columns)["lapses"].At(place).Integer();
  }
  return nodes;
}

}  // namespace edgejobs::api
