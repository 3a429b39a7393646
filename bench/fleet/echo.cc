#include "bench/fleet/echo.h"

#include "bench/fleet/device.h"
#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/protocol/codec.h"

namespace edgejobs::bench {
namespace {

constexpr std::string_view kBeforeBody = R"({"body":)";
constexpr std::string_view kBeforeSignature = R"(,"signature":")";
constexpr std::string_view kEnd = R"("})";

}  // namespace

std::string Signed(std::string_view body, const PrivateKey& key) {
  return fmt::format("{}{}{}{}{}", kBeforeBody, body, kBeforeSignature, ToBase64(key.Sign(body)), kEnd);
}

bool IsSignedBy(std::string_view payload, const PublicKey& key) {
  if (!payload.starts_with(kBeforeBody) || !payload.ends_with(kEnd)) return false;
  payload.remove_prefix(kBeforeBody.size());
  payload.remove_suffix(kEnd.size());
  const size_t body_bytes = payload.rfind(kBeforeSignature);
  if (body_bytes == std::string_view::npos) return false;
  const auto signature = FromBase64(payload.substr(body_bytes + kBeforeSignature.size()));
  return signature && key.Verifies(payload.substr(0, body_bytes), *signature);
}

std::vector<std::string> AnswersTo(const protocol::Message& task) {
  const Behaviour instant;
  Device device(task.node, instant, 0);
  device.BeginConnection();
  std::ignore = device.Step(runner::Connected{}, ReadClocks());
  std::vector<protocol::Body> answers = device.Step(runner::Received{task.body}, ReadClocks());
  auto* last = answers.empty() ? nullptr : std::get_if<protocol::TaskResult>(&answers.back());
  Invariant(last != nullptr && last->IsFinal(), "a device without a delay ends a pre-pull at once");
  // A node whose images have not changed sends only their hash.
  last->inventory.inventory = {};
  protocol::TaskResult first = *last;
  first.inventory = {};
  first.outcome = protocol::Outcome::kInProgress;
  first.progress = {.actions = {last->progress.actions.front()}};
  return {protocol::WriteBody({task.node, first}).Dump(), protocol::WriteBody({task.node, *last}).Dump()};
}

}  // namespace edgejobs::bench
