// What a bridge may put on its link, and how much of one node's it may parse.

#include "tests/simulation/checks/checks.h"

namespace edgejobs::simulation {
namespace {

constexpr int64_t kDocumentedBurstBytes = int64_t{3750} << 10;
constexpr int64_t kDocumentedBytesPerSecond = int64_t{125} << 10;

}  // namespace

void Checks::OnTurn(const std::string& bridge, size_t room, size_t published) {
  timeline_.Require(published <= room, Rule::kFlow, "{} publishes {} messages on a link with room for {}",
                    bridge, published, room);
  if (published == room && room > 0) timeline_.Tally("link is full");
}

void Checks::OnParsed(const std::string& bridge, std::string_view node, size_t bytes) {
  auto& [since, total] = parsed_.try_emplace({bridge, std::string(node)}, timeline_.Time(), 0).first->second;
  total += static_cast<int64_t>(bytes);
  const int64_t allowed =
      kDocumentedBurstBytes + kDocumentedBytesPerSecond * (WholeSeconds(timeline_.Time() - since) + 1);
  timeline_.Require(total <= allowed, Rule::kFlow, "{} parses {} bytes of {}, which is over its budget",
                    bridge, total, node);
}

}  // namespace edgejobs::simulation
