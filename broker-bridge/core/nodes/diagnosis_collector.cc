#include "broker-bridge/core/nodes/diagnosis_collector.h"

#include <algorithm>

#include "common/protocol/diagnosis.h"

namespace edgejobs::core {
namespace {

// The plugin clears its own request. This is for one that was killed.
constexpr Duration kRequestLifetime = 10min;
constexpr Duration kRepeatFirst = 2s;
constexpr int kRepeatDoublingsMax = 4;

Json WithRequests(Json diagnosis, const StringMap& requests, std::string_view state) {
  Json states;
  for (const auto& [id, earlier] : requests) states.Set(id, state);
  diagnosis.Set("requests", std::move(states));
  return diagnosis;
}

}  // namespace

void DiagnosisCollector::OnEdgeNode(const api::EdgeNodeSnapshot& snapshot) {
  if (!snapshot.diagnosis_requests) return OnEdgeNodeDeleted(snapshot.name);
  const Instant now = context_.now.instant;
  Requests& requests =
      nodes_.try_emplace(snapshot.name, Requests{.expires_at = now + kRequestLifetime}).first->second;

  StringMap waiting = *snapshot.diagnosis_requests;
  std::erase_if(waiting, [](const auto& request) { return request.second == api::kDiagnosisAnswered; });
  const auto first = std::ranges::find_if(
      snapshot.log_requests, [&](const auto& request) { return waiting.contains(request.first); });
  std::optional<protocol::Diagnose> for_logs;
  if (first != snapshot.log_requests.end()) {
    for_logs = first->second;
    waiting = {*waiting.find(first->first)};
  }
  if (waiting.empty() || for_logs != requests.for_logs)
    requests = {.for_logs = for_logs, .expires_at = requests.expires_at};
  const auto is_new = [&](const auto& request) { return !requests.waiting.contains(request.first); };
  if (std::ranges::any_of(waiting, is_new)) {
    if (requests.nonce.empty()) requests.nonce = context_.random.Id();
    requests.sends = 0;
    requests.send_at = now;
    requests.expires_at = now + kRequestLifetime;
  }
  requests.waiting = std::move(waiting);
  serve_at_.Set(snapshot.name, now);
}

void DiagnosisCollector::OnEdgeNodeDeleted(const std::string& node) {
  nodes_.erase(node);
  serve_at_.Clear(node);
}

bool DiagnosisCollector::OnDiagnosis(const std::string& node, const protocol::Diagnosis& diagnosis) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end() || found->second.nonce != diagnosis.nonce) return false;
  Requests& requests = found->second;
  if (requests.for_logs) {
    // Only the asker can open it.
    const Json answer = Json::Object({{"sealed", ToBase64(diagnosis.sealed)}});
    requests.answer =
        Json::Object({{"logRequests", Json::Object({{requests.waiting.begin()->first, answer}})}});
  } else {
    // An agent of 0.1.0 seals nothing.
    const auto opened = diagnosis.sealed.empty()
                            ? diagnosis
                            : protocol::UnsealDiagnosis(diagnosis.sealed, *context_.outbox.Signer());
    if (!opened) return false;
    WriteDiagnosis(*opened, requests.answer.emplace(Json::Object({{"time", FormatTime(context_.now.wall)}})));
  }
  serve_at_.Set(node, context_.now.instant);
  return true;
}

void DiagnosisCollector::Advance() {
  while (const auto node = serve_at_.TakeDue(context_.now.instant)) Serve(*node, nodes_.at(*node));
}

void DiagnosisCollector::Serve(const std::string& node, Requests& requests) {
  const Instant now = context_.now.instant;
  if (now >= requests.expires_at) return statuses_.SetDiagnosis(node, Json());
  if (requests.answer)
    return statuses_.SetDiagnosis(node,
                                  WithRequests(*requests.answer, requests.waiting, api::kDiagnosisAnswered));

  if (now >= requests.send_at) {
    if (requests.sends == 0)
      context_.Info(fmt::format("asking node {} for {}", node, requests.for_logs ? "logs" : "a diagnosis"));
    protocol::Diagnose request =
        requests.for_logs.value_or(protocol::Diagnose{.seal_for = context_.outbox.Signer()->Public()});
    request.nonce = requests.nonce;
    context_.SendTo(node, std::move(request));
    requests.send_at = now + kRepeatFirst * (1 << std::min(requests.sends++, kRepeatDoublingsMax));
  }
  // So that the plugin can tell a silent node from a missing bridge.
  if (std::ranges::count(requests.waiting, api::kDiagnosisRequested, &StringMap::value_type::second) > 0)
    statuses_.SetDiagnosis(node, WithRequests({}, requests.waiting, api::kDiagnosisAsked));
  serve_at_.Set(node, std::min(requests.send_at, requests.expires_at));
}

}  // namespace edgejobs::core
