#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/text.h"

namespace edgejobs::api {

inline constexpr size_t kNodesPerJobMax = 100'000;
// A larger job keeps its nodes' names in NodeSets, with at most this many in each.
inline constexpr size_t kGroupedNodesMax = 20'000;

// A whole job, with room to spare under the 1.5 MiB that etcd takes.
inline constexpr size_t kObjectBytesMax = size_t{1280} << 10;

// The nodes that a grouped or packed status still lists in full.
inline constexpr size_t kNodesInFullMax = 100;

// A user's value in quotes, cut short so that a reason which shows it stays small.
inline std::string Quoted(std::string_view value) {
  constexpr size_t kBytesMax = 200;
  return '"' + Shorten(value, kBytesMax) + '"';
}

// How large JSON text is in etcd, where the API server has escaped some characters more.
inline size_t StoredBytes(std::string_view json) {
  // Go writes each of these as six characters. The byte 0xe2 begins the two line separators that it escapes.
  const auto grows = [](char c) { return c == '<' || c == '>' || c == '&' || c == '\xe2'; };
  return json.size() + 5 * std::ranges::count_if(json, grows);
}

}  // namespace edgejobs::api
