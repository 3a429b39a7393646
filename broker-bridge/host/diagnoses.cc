#include "broker-bridge/host/diagnoses.h"

#include <algorithm>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/protocol/diagnosis.h"

namespace edgejobs::bridge {
namespace {

// The asker clears its own request. This is for one that was killed.
constexpr Duration kRequestLifetime = 10min;
constexpr Duration kRepeatFirst = 2s;
constexpr int kRepeatDoublingsMax = 4;
constexpr Duration kWriteRetryWait = 5s;

Json WithRequests(Json diagnosis, const StringMap& requests, std::string_view state) {
  Json states;
  for (const auto& [id, earlier] : requests) states.Set(id, state);
  diagnosis.Set("requests", std::move(states));
  return diagnosis;
}

}  // namespace

Diagnoses::Diagnoses(kube::Client& client, std::function<void(protocol::Message)> send)
    : client_(client), send_(std::move(send)), wake_(client.Loop(), [this] { ServeDue(); }) {}

void Diagnoses::OnEdgeNode(JsonView edge_node) {
  const std::string node = edge_node["metadata"]["name"].String();
  const JsonView diagnosis = edge_node["status"]["diagnosis"];
  if (!diagnosis.Exists()) return OnEdgeNodeDeleted(node);

  const Instant now = ReadClocks().instant;
  Case& open = cases_.try_emplace(node, Case{.expires_at = now + kRequestLifetime}).first->second;
  StringMap waiting = diagnosis["requests"].StringMembers();
  std::erase_if(waiting, [](const auto& request) { return request.second == api::kDiagnosisAnswered; });
  if (waiting.empty()) open = {.written_over = open.written_over, .expires_at = open.expires_at};
  if (std::ranges::any_of(waiting,
                          [&](const auto& request) { return !open.waiting.contains(request.first); })) {
    if (open.nonce.empty()) open.nonce = Random(RandomSeed()).Id();
    open.sends = 0;
    open.send_at = now;
    open.expires_at = now + kRequestLifetime;
  }
  open.waiting = std::move(waiting);
  open.resource_version = edge_node["metadata"]["resourceVersion"].String();
  ServeAt(node, now);
}

void Diagnoses::OnEdgeNodeDeleted(const std::string& node) { cases_.erase(node); }

bool Diagnoses::OnDiagnosis(const std::string& node, const protocol::Diagnosis& diagnosis) {
  const auto found = cases_.find(node);
  if (found == cases_.end() || found->second.nonce != diagnosis.nonce) return false;
  const Now now = ReadClocks();
  WriteDiagnosis(diagnosis, found->second.answer.emplace(Json::Object({{"time", FormatTime(now.wall)}})));
  ServeAt(node, now.instant);
  return true;
}

void Diagnoses::ServeAt(const std::string& node, Instant due) {
  serve_at_.Set(node, due);
  wake_.SetAt(serve_at_.Earliest());
}

void Diagnoses::ServeDue() {
  const Instant now = ReadClocks().instant;
  while (const auto node = serve_at_.TakeDue(now)) {
    if (const auto found = cases_.find(*node); found != cases_.end()) Serve(*node, found->second, now);
  }
  wake_.SetAt(serve_at_.Earliest());
}

void Diagnoses::Serve(const std::string& node, Case& open, Instant now) {
  if (now >= open.expires_at) return Write(node, open, Json());
  if (open.answer)
    return Write(node, open, WithRequests(*open.answer, open.waiting, api::kDiagnosisAnswered));
  if (now >= open.send_at) {
    if (open.sends == 0) log::Info("asking node {} for a diagnosis", node);
    send_({node, protocol::Diagnose{open.nonce}});
    open.send_at = now + kRepeatFirst * (1 << std::min(open.sends++, kRepeatDoublingsMax));
  }
  // So that the asker can tell a silent node from a missing bridge.
  if (std::ranges::count(open.waiting, api::kDiagnosisRequested, &StringMap::value_type::second) > 0)
    Write(node, open, WithRequests({}, open.waiting, api::kDiagnosisAsked));
  serve_at_.Set(node, std::min(open.send_at, open.expires_at));
}

// The fence keeps a request that its asker has cleared from coming back.
void Diagnoses::Write(const std::string& node, Case& open, const Json& diagnosis) {
  if (std::exchange(open.written_over, open.resource_version) == open.resource_version) return;
  client_.Send(
      kube::MergePatch(kube::EdgeNodes(), node, api::DiagnosisPatch(diagnosis, open.resource_version))
          .Subresource("status")
          .Strict()
          .MetadataOnly(),
      [this, node](const Result<Json>& reply) {
        const auto found = cases_.find(node);
        if (reply || reply.error().kind == ErrorKind::kConflict || found == cases_.end()) return;
        log::Warning("cannot store the diagnosis of node {}: {}", node, reply.error().message);
        found->second.written_over.clear();
        ServeAt(node, ReadClocks().instant + kWriteRetryWait);
      });
}

}  // namespace edgejobs::bridge
