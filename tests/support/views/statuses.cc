#include "tests/support/views/statuses.h"

#include "broker-bridge/api/limits.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

using api::NodePhase;
using api::ReasonCode;
using protocol::Action;

constexpr int64_t kImageBytes = 40 << 20;

api::NodeStatus BusyNode(size_t number) {
  const std::string name = fmt::format("edge-{}", number);
  const size_t lot = number % 100;
  if (number % 1000 == 50)
    return {.name = name,
            .phase = NodePhase::kUnknown,
            .reason_code = ReasonCode::kTimedOut,
            .reason = "the node timed out: it made no progress for 300 s"};
  if (lot > 3 && lot <= 20)
    return {name, NodePhase::kPending, lot <= 8 ? ReasonCode::kOffline : ReasonCode::kQueued};
  api::NodeStatus node{.name = name,
                       .progress = {.actions = {{Action::kCheck, true}}, .images = {{kShopImage}}}};
  protocol::ImageRecord& image = node.progress.images.front();
  if (lot == 2 || lot == 3) {
    node.phase = NodePhase::kInProgress;
    image = {.image = kShopImage,
             .ended = false,
             .bytes = kImageBytes * static_cast<int64_t>(lot - 1) / 4,
             .total_bytes = kImageBytes};
    return node;
  }
  image.succeeded = lot != 1;
  node.phase = image.succeeded ? NodePhase::kSuccessful : NodePhase::kFailure;
  if (!image.succeeded) {
    node.reason_code = ReasonCode::kActionFailed;
    node.reason = fmt::format("cannot pull {}: read tcp 10.0.{}.7:{}->10.1.0.1:443: connection reset by peer",
                              kShopImage, number / 100, 30000 + number);
  }
  node.progress.actions.push_back({Action::kPull, image.succeeded, node.reason});
  return node;
}

}  // namespace

api::JobStatus BusyPrePull(size_t nodes) {
  api::JobStatus status{.reason = "waiting for the nodes in progress",
                        .run = 1,
                        .observed_generation = 1,
                        .start_time = *ParseTime("2026-03-01T12:00:00Z"),
                        .work = {.task = {.images = {kShopImage}}}};
  for (size_t number = 1; number <= nodes; ++number) status.nodes.push_back(BusyNode(number));
  return status;
}

Json Written(const api::JobStatus& status, api::StatusLayout layout) {
  if (layout.bytes_max == 0) layout.bytes_max = api::kObjectBytesMax;
  return Must(Json::Parse(api::WriteStatus(status, layout)));
}

}  // namespace edgejobs::test
