// What a bridge may put on its link, and how much of one node's it may parse.

#include "tests/simulation/checks/checks.h"

namespace edgejobs::simulation {
namespace {

constexpr double kDocumentedBurstSeconds = 30;
constexpr double kDocumentedMessagesPerSecond = 50;
constexpr double kDocumentedBytesPerSecond = 125 << 10;

}  // namespace

void Checks::OnTurn(const std::string& bridge, size_t room, size_t published) {
  timeline_.Require(published <= room, Rule::kFlow, "{} publishes {} messages on a link with room for {}",
                    bridge, published, room);
  if (published == room && room > 0) timeline_.Tally("link is full");
}

void Checks::OnParsed(const std::string& bridge, std::string_view node, size_t bytes) {
  auto& [counted_at, debt] = parsed_[{bridge, std::string(node)}];
  const std::chrono::duration<double> paid = timeline_.Time() - std::exchange(counted_at, timeline_.Time());
  debt = std::max(0.0, debt - paid.count()) +
         std::max(1 / kDocumentedMessagesPerSecond, static_cast<double>(bytes) / kDocumentedBytesPerSecond);
  timeline_.Require(debt <= kDocumentedBurstSeconds + 1, Rule::kFlow,
                    "{} parses {:.0f} s' worth of the messages of {}", bridge, debt, node);
}

}  // namespace edgejobs::simulation
