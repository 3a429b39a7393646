#include "broker-bridge/core/nodes/enrollment_controller.h"

#include <algorithm>

#include "common/protocol/enrollment.h"

namespace edgejobs::core {
namespace {

using EnrollmentStep = WriteEnrollment::Step;
using EnrollmentState = protocol::Enrollment::State;

constexpr size_t kEnrollmentWritesMax = 12;
constexpr size_t kUsesPerWriteMax = 128;
constexpr size_t kCountedNamesMax = 512;
// A look at all requests is not worth repeating for each event.
constexpr Duration kEnrollmentLookGap = 20ms;

bool IsCounted(const api::Token& token, const std::string& request) {
  return std::ranges::count(token.counted, request) > 0;
}

}  // namespace

void EnrollmentController::OnKeys(const FleetKeys& keys) {
  signers_.clear();
  for (const PrivateKey& key : keys.signing_keys)
    signers_[key.Public().Fingerprint()] = std::make_shared<const PrivateKey>(key);
}

void EnrollmentController::OnToken(const std::string& name, std::optional<api::Token> token) {
  const std::string fingerprint = token ? token->spec.key.Fingerprint() : "";
  std::erase_if(tokens_, [&](const auto& known) {
    return known.second.stored.name == name && known.first != fingerprint;
  });
  if (token) tokens_.try_emplace(fingerprint, Token{*token}).first->second.stored = *token;
  is_due_ = true;
}

void EnrollmentController::OnRequest(const std::string& name, std::optional<api::EnrollmentRequest> request) {
  if (const auto before = requests_.extract(name)) {
    const auto count = requests_by_token_.find(before.mapped().token_fingerprint);
    if (--count->second == 0) requests_by_token_.erase(count);
  }
  if (!request) return;
  ++requests_by_token_[request->token_fingerprint];
  requests_.emplace(name, *std::move(request));
  is_due_ = true;
}

const PublicKey* EnrollmentController::KeyOfToken(const std::string& fingerprint) const {
  const auto token = tokens_.find(fingerprint);
  return token == tokens_.end() || nodes_.IsRevoked(token->second.stored.spec.key)
             ? nullptr
             : &token->second.stored.spec.key;
}

bool EnrollmentController::IsEnrolled(const api::EnrollmentRequest& request) const {
  const EdgeNode* node = context_.node_cache.Find(request.node);
  return node != nullptr && node->key == request.key;
}

// With any of these, a name would bring labels, jobs or secrets that the token does not give.
std::string EnrollmentController::NoteOn(const std::string& node) const {
  const api::KnownNodes& known = context_.node_cache.Known();
  if (known.Find(node) != nullptr) return "another device has this name, so it takes approve --replace";
  if (known.revoked.contains(node)) return "a revoked device had this name";
  return known.kubernetes_nodes.contains(node) ? api::kKubernetesNodeNote : "";
}

std::string EnrollmentController::Hindrance(const Token& token, const api::EnrollmentRequest& request) const {
  const api::Token& stored = token.stored;
  const std::string name = request.Name();
  if (nodes_.IsRevoked(request.key))
    return "its key is revoked; to ask with a new one, remove keys.yaml from its state directory, and "
           "restart the agent";
  if (const auto recorded = requests_.find(name); recorded != requests_.end()) {
    if (recorded->second.denied) return "an operator has denied its request";
    const std::string note = NoteOn(request.node);
    return fmt::format("it waits for `kubectl edgejobs approve {}`{}{}", name, note.empty() ? "" : "; ",
                       note);
  }
  if (stored.spec.HasExpired(context_.now.wall)) return fmt::format("the token {} has expired", stored.name);
  if (stored.used >= stored.spec.uses && !IsCounted(stored, name))
    return fmt::format("the token {} has had all of its {} uses", stored.name, stored.spec.uses);
  const auto recorded = requests_by_token_.find(request.token_fingerprint);
  const size_t waiting = token.asking.size() + (recorded == requests_by_token_.end() ? 0 : recorded->second);
  if (waiting >= kRequestsMax && !token.asking.contains(name))
    return fmt::format("the token {} has {} requests; approve or delete some", stored.name, kRequestsMax);
  return "";
}

bool EnrollmentController::OnEnroll(const std::string& node, const protocol::Enroll& ask) {
  if (challenge_.empty()) challenge_ = context_.random.Id();
  if (ask.challenge != challenge_) {
    Answer(node, ask, EnrollmentState::kChallenged, challenge_);
    return true;
  }
  if (!ask.key.Verifies(ClaimOf(node, ask), ask.proof)) return false;

  const std::string fingerprint = protocol::Seat::FromIdentity(ask.seat).value().token;
  Token& token = tokens_.at(fingerprint);
  api::EnrollmentRequest request{node,      ask.key, token.stored.name, fingerprint, token.stored.spec.labels,
                                 ask.device};
  if (IsEnrolled(request)) {
    context_.Emit(IssueJoinFile{node, ask, context_.settings.certificate_lifetime});
  } else if (std::string hindrance = Hindrance(token, request); !hindrance.empty()) {
    Answer(node, ask, EnrollmentState::kWaiting, std::move(hindrance));
  } else {
    token.asking.emplace(request.Name(), request);
    is_due_ = true;
    Answer(node, ask, EnrollmentState::kRecording, "");
  }
  return true;
}

void EnrollmentController::OnIssued(const IssueJoinFile& issue, const Result<std::string>& join_file) {
  join_file ? Answer(issue.node, issue.request, EnrollmentState::kEnrolled, *join_file)
            : Answer(issue.node, issue.request, EnrollmentState::kWaiting,
                     "the bridge cannot issue its certificate: " + join_file.error().message);
}

// A token trusts the signing key of its day. If that is gone, the device could verify no answer.
void EnrollmentController::Answer(const std::string& node, const protocol::Enroll& ask, EnrollmentState state,
                                  std::string text) {
  const auto signer = signers_.find(ask.signing_key);
  if (signer == signers_.end() || !context_.outbox.HasSpace()) return;
  context_.outbox.Enqueue({node, protocol::Enrollment{ask.seat, ask.nonce, state, std::move(text)}},
                          signer->second);
}

void EnrollmentController::Advance() {
  if (context_.now.instant < NextWake()) return;
  is_due_ = false;
  quiet_until_ = context_.now.instant + kEnrollmentLookGap;
  for (auto& [fingerprint, token] : tokens_) Record(token);
  for (const auto& [name, request] : requests_) {
    if (in_flight_.size() >= kEnrollmentWritesMax) break;
    if (IsEnrolled(request) || !tokens_.contains(request.token_fingerprint))
      Write({EnrollmentStep::kDeleteRequest, name, request.uid});
  }
}

void EnrollmentController::Record(Token& token) {
  const std::set<std::string> counted(token.stored.counted.begin(), token.stored.counted.end());
  const bool has_uses = token.stored.used < token.stored.spec.uses;
  bool is_behind = false;
  std::vector<std::string> uncounted;
  for (auto entry = token.asking.begin(); entry != token.asking.end();) {
    auto& [name, request] = *entry;
    const bool is_counted = counted.contains(name);
    const bool is_over = requests_.contains(name) || IsEnrolled(request) || (!is_counted && !has_uses);
    if (!is_over && (!is_counted || in_flight_.size() >= kEnrollmentWritesMax)) {
      is_counted ? void(is_behind = true) : uncounted.push_back(name);
      ++entry;
      continue;
    }
    request.note = NoteOn(request.node);
    if (!is_over && token.stored.spec.auto_approve && request.note.empty()) {
      Write({EnrollmentStep::kCreateNode, name,
             api::WriteEdgeNode({request.node,
                                 request.key,
                                 request.labels,
                                 "",
                                 {{std::string(api::kTokenAnnotation), request.token}}})});
    } else if (!is_over) {
      Write({EnrollmentStep::kCreateRequest, name, WriteRequest(request)});
    }
    entry = token.asking.erase(entry);
  }
  if (!uncounted.empty() && !is_behind && token.written_over != token.stored.resource_version)
    CountUses(token, uncounted);
}

void EnrollmentController::CountUses(Token& token, const std::vector<std::string>& names) {
  api::Token next = token.stored;
  const size_t count =
      std::min({names.size(), kUsesPerWriteMax, static_cast<size_t>(next.spec.uses - next.used)});
  // A name that has its object needs no remembering, so those go first.
  std::stable_partition(next.counted.begin(), next.counted.end(), [this](const std::string& name) {
    const EdgeNode* node = context_.node_cache.Find(name.substr(0, name.rfind('-')));
    return requests_.contains(name) || (node != nullptr && name.ends_with(node->key.Fingerprint()));
  });
  next.counted.insert(next.counted.end(), names.begin(), names.begin() + static_cast<std::ptrdiff_t>(count));
  next.counted.erase(next.counted.begin(), next.counted.end() - static_cast<std::ptrdiff_t>(std::min(
                                                                    next.counted.size(), kCountedNamesMax)));
  next.used += static_cast<int64_t>(count);
  if (in_flight_.contains({EnrollmentStep::kCountUses, next.name})) return;
  token.written_over = next.resource_version;
  Write({EnrollmentStep::kCountUses, next.name, TokenStatusPatch(next)});
}

void EnrollmentController::Write(WriteEnrollment write) {
  if (in_flight_.emplace(write.step, write.name).second) context_.Emit(std::move(write));
}

// A create that fails is tried again when the device next asks.
void EnrollmentController::OnWritten(const WriteEnrollment& write, const Result<>& written) {
  in_flight_.erase({write.step, write.name});
  is_due_ = true;
  if (written && write.step == EnrollmentStep::kCreateNode)
    context_.Info("approved the request " + write.name + ", as its token says");
  if (written && write.step == EnrollmentStep::kCreateRequest)
    context_.Info("the request " + write.name + " waits for approval");
  // The watch may be slow to show it.
  if (write.step == EnrollmentStep::kDeleteRequest && (written || IsOvertaken(written.error()))) {
    const auto request = requests_.find(write.name);
    if (request != requests_.end() && request->second.uid == write.body.View().String())
      OnRequest(write.name, std::nullopt);
  }
  if (written || IsOvertaken(written.error())) {
    failures_ = 0;
    return;
  }
  quiet_until_ = context_.now.instant + kApiBackoff.Wait(failures_++, context_.random);
  for (auto& [fingerprint, token] : tokens_) {
    if (write.step == EnrollmentStep::kCountUses && token.stored.name == write.name)
      token.written_over.clear();
  }
}

}  // namespace edgejobs::core
