#include "common/protocol/codec.h"

#include <algorithm>

#include "common/base/enum_names.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/diagnosis.h"
#include "common/protocol/enrollment.h"
#include "common/protocol/task_spec.h"
#include "common/protocol/transfer.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kTokenBytesMax = 64;
// The end of the year 9999, past which neither X.509 nor RFC 3339 can go.
constexpr int64_t kEpochSecondsMax = 253'402'300'799;
constexpr int64_t kIntervalSecondsMax = int64_t{24} * 60 * 60;

constexpr EnumNames<Consent, 3> kConsents{{"", "Confirmation", "LocalConfirmation"}};

// Identifiers and versions reach logs and statuses, so they are short and plain.
Result<std::string> ReadToken(JsonView body, std::string_view key) {
  std::string token = body[key].String();
  const auto plain = [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (token.empty() || token.size() > kTokenBytesMax || !std::ranges::all_of(token, plain)) {
    return Invalid("{} must be 1 to {} plain characters", key, kTokenBytesMax);
  }
  return token;
}

Result<Body> ReadTask(JsonView body) {
  auto run = ReadRun(body);
  if (!run) return Forward(run);
  auto spec = ReadTaskSpec(body["spec"]);
  if (!spec) return Forward(spec);
  auto credentials = FromBase64(body["credentials"].String());
  if (!credentials) return Invalid("credentials is not base64");
  return Task{*std::move(run), *std::move(spec), *std::move(credentials)};
}

template <typename Type>
Result<Body> ReadRunMessage(JsonView body) {
  auto run = ReadRun(body);
  if (!run) return Forward(run);
  return Type{*std::move(run)};
}

Result<Body> ReadGoAhead(JsonView body) {
  auto run = ReadRun(body);
  if (!run) return Forward(run);
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  return GoAhead{*std::move(run), *std::move(nonce), body["confirmed"].Bool()};
}

Result<std::optional<Hold>> ReadHold(JsonView hold) {
  if (!hold.Exists()) return std::optional<Hold>();
  const auto before = ParseAction(hold["before"].String());
  const auto needs = kConsents.Parse(hold["needs"].String());
  if (!before || !needs) return Invalid("hold names an unknown action or need");
  auto nonce = ReadToken(hold, "nonce");
  if (!nonce) return Forward(nonce);
  return std::optional(Hold{{*before, hold["lapses"].Integer()}, *std::move(nonce), *needs});
}

Json WriteHold(const Hold& hold) {
  Json object = Json::Object({{"before", NameOf(hold.point.before)}, {"nonce", hold.nonce}});
  object.SetIfAny("lapses", hold.point.lapses).SetIfAny("needs", kConsents.Of(hold.needs));
  return object;
}

std::string_view PhaseOf(Outcome outcome) {
  if (outcome == Outcome::kInProgress) return "InProgress";
  return outcome == Outcome::kSuccessful ? "Successful" : "Failure";
}

Result<Outcome> ReadOutcome(JsonView body) {
  const std::string phase = body["phase"].String();
  for (const Outcome outcome : {Outcome::kInProgress, Outcome::kSuccessful, Outcome::kFailure}) {
    if (phase != PhaseOf(outcome)) continue;
    return outcome == Outcome::kFailure && body["cancelled"].Bool() ? Outcome::kCancelled : outcome;
  }
  return Invalid("phase is unknown");
}

Result<InventoryNews> ReadInventoryNews(JsonView body) {
  if (!body["inventoryHash"].Exists()) return InventoryNews();
  auto hash = ReadToken(body, "inventoryHash");
  if (!hash) return Forward(hash);
  InventoryNews news{*std::move(hash)};
  if (body["inventory"].Exists()) news.inventory = ReadInventory(body["inventory"]);
  if (news.inventory && news.inventory->hash != news.hash) return Invalid("inventory has another hash");
  return news;
}

void WriteInventoryNews(const InventoryNews& news, Json& body) {
  body.SetIfAny("inventoryHash", news.hash);
  if (news.inventory) body.Set("inventory", ToJson(*news.inventory));
}

Result<Body> ReadResult(JsonView body) {
  auto run = ReadRun(body);
  if (!run) return Forward(run);
  auto attempt = ReadToken(body, "attempt");
  if (!attempt) return Forward(attempt);
  const auto outcome = ReadOutcome(body);
  if (!outcome) return Forward(outcome);
  auto progress = ReadProgress(body);
  if (!progress) return Forward(progress);
  if (!FollowsFlow(run->job.kind, progress->actions))
    return Invalid("actionFlow does not follow its kind's table");
  auto hold = ReadHold(body["hold"]);
  if (!hold) return Forward(hold);
  auto met = ReadCapabilities(body, "requires");
  if (!met) return Forward(met);
  auto inventory = ReadInventoryNews(body);
  if (!inventory) return Forward(inventory);
  return TaskResult{.run = *std::move(run),
                    .attempt = *std::move(attempt),
                    .outcome = *outcome,
                    .reason = Shorten(body["reason"].String(), kReasonBytesMax),
                    .progress = *std::move(progress),
                    .bytes_pulled = body["bytesPulled"].Integer(),
                    .hold = *std::move(hold),
                    .requirements_met = *std::move(met),
                    .inventory = *std::move(inventory),
                    .lacks_signature = body["unsigned"].Bool()};
}

Result<Body> ReadPresence(JsonView body) {
  auto capabilities = ReadCapabilities(body, "capabilities");
  if (!capabilities) return Forward(capabilities);
  Presence presence{.online = body["online"].Bool(), .capabilities = *std::move(capabilities)};
  for (auto [key, field] :
       {std::pair{"connection", &presence.connection}, std::pair{"version", &presence.version},
        std::pair{"architecture", &presence.architecture}}) {
    auto token = ReadToken(body, key);
    if (!token) return Forward(token);
    *field = *std::move(token);
  }
  const int64_t seconds = body["intervalSeconds"].Integer(WholeSeconds(kPresenceInterval));
  presence.interval = std::chrono::seconds(std::clamp<int64_t>(seconds, 1, kIntervalSecondsMax));
  for (auto [key, field] :
       {std::pair{"instance", &presence.instance}, std::pair{"inventoryHash", &presence.inventory_hash},
        std::pair{"signingKey", &presence.credentials.signing_key}}) {
    if (!body[key].Exists()) continue;
    auto token = ReadToken(body, key);
    if (!token) return Forward(token);
    *field = *std::move(token);
  }
  presence.sequence = body["sequence"].Integer();
  if (const int64_t expiry = body["certificateExpiry"].Integer(); expiry > 0) {
    presence.credentials.certificate_expiry =
        WallTime(std::chrono::seconds(std::min(expiry, kEpochSecondsMax)));
  }
  return presence;
}

template <typename Type>
Result<Body> ReadNonceMessage(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  return Type{*std::move(nonce)};
}

Result<Body> ReadPong(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  auto presence = ReadPresence(body);
  if (!presence) return presence;
  return Pong{*std::move(nonce), std::get<Presence>(*std::move(presence))};
}

Result<Body> ReadHealthCheck(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  return HealthCheck{*std::move(nonce), body["target"].String()};
}

Result<Body> ReadHealthReport(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  return HealthReport{*std::move(nonce), body["healthy"].Bool(),
                      Shorten(body["reason"].String(), kReasonBytesMax)};
}

Result<Body> ReadRotateKey(JsonView body) {
  const auto key = PublicKey::FromText(body["key"].String());
  if (!key) return key.error().In("key");
  return RotateKey{*key};
}

Result<Body> ReadCertificate(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  return Certificate{*std::move(nonce), body["certificate"].String()};
}

Result<Body> ReadRenewCertificate(JsonView body) {
  return RenewCertificate{body["certificate"].String(), body["authority"].String()};
}

Result<Body> ReadDiagnosisBody(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  Diagnosis diagnosis = ReadDiagnosis(body);
  diagnosis.nonce = *std::move(nonce);
  diagnosis.sealed = FromBase64(body["sealed"].String()).value_or("");
  return diagnosis;
}

Result<Body> ReadShowInventory(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  ShowInventory request{*std::move(nonce), body["knownHash"].String()};
  for (const JsonView probe : body["probes"].Items()) request.probes.push_back(ReadProbe(probe));
  if (request.probes.size() > kProbesMax) return Invalid("probes is over the limit of {}", kProbesMax);
  request.plans = ReadPlanRevisions(body["plans"]);
  request.sealed_deliveries = FromBase64(body["deliveries"].String()).value_or("");
  return request;
}

Result<Body> ReadInventoryReport(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  auto inventory = ReadInventoryNews(body);
  if (!inventory) return Forward(inventory);
  return InventoryReport{*std::move(nonce), *std::move(inventory)};
}

template <typename Type, Result<Type> (*kRead)(JsonView)>
Result<Body> ReadWithNonce(JsonView body) {
  auto nonce = ReadToken(body, "nonce");
  if (!nonce) return Forward(nonce);
  auto message = kRead(body);
  if (!message) return Forward(message);
  message->nonce = *std::move(nonce);
  return *std::move(message);
}

struct BodyType {
  std::string_view name;
  Result<Body> (*read)(JsonView);
};

// In the order of Body's alternatives.
constexpr std::array<BodyType, std::variant_size_v<Body>> kBodyTypes{{
    {"task", ReadTask},
    {"cancel", ReadRunMessage<Cancel>},
    {"close", ReadRunMessage<Close>},
    {"result", ReadResult},
    {"presence", ReadPresence},
    {"ping", ReadNonceMessage<Ping>},
    {"pong", ReadPong},
    {"challenge", ReadNonceMessage<Challenge>},
    {"echo", ReadNonceMessage<Echo>},
    {"release", ReadGoAhead},
    {"healthCheck", ReadHealthCheck},
    {"healthReport", ReadHealthReport},
    {"rotateKey", ReadRotateKey},
    {"showCertificate", ReadNonceMessage<ShowCertificate>},
    {"certificate", ReadCertificate},
    {"renewCertificate", ReadRenewCertificate},
    {"diagnose", ReadWithNonce<Diagnose, ReadDiagnose>},
    {"diagnosis", ReadDiagnosisBody},
    {"showInventory", ReadShowInventory},
    {"inventory", ReadInventoryReport},
    {"transferRequest", ReadWithNonce<TransferRequest, ReadTransferRequest>},
    {"transferGrant", ReadWithNonce<TransferGrant, ReadTransferGrant>},
    {"enroll", ReadWithNonce<Enroll, ReadEnroll>},
    {"enrollment", ReadWithNonce<Enrollment, ReadEnrollment>},
}};

struct BodyWriter {
  Json& body;
  size_t reason_bytes_max;

  void operator()(const Task& task) const {
    WriteRun(task.run, body);
    body.Set("spec", ToJson(task.spec)).SetIfAny("credentials", ToBase64(task.sealed_credentials));
  }
  void operator()(const Cancel& cancel) const { WriteRun(cancel.run, body); }
  void operator()(const Close& close) const { WriteRun(close.run, body); }
  void operator()(const TaskResult& result) const {
    WriteRun(result.run, body);
    body.Set("attempt", result.attempt).Set("phase", PhaseOf(result.outcome));
    body.SetIfAny("cancelled", result.outcome == Outcome::kCancelled);
    body.SetIfAny("reason", Shorten(result.reason, kReasonBytesMax))
        .SetIfAny("bytesPulled", result.bytes_pulled);
    if (result.hold) body.Set("hold", WriteHold(*result.hold));
    body.SetIfAny("requires", result.requirements_met).SetIfAny("unsigned", result.lacks_signature);
    WriteProgress(result.progress, reason_bytes_max, body);
    // A result that must be cut has no room for the list, which the bridge then asks for.
    WriteInventoryNews(
        reason_bytes_max < kReasonBytesMax ? InventoryNews{result.inventory.hash} : result.inventory, body);
  }
  void operator()(const Presence& presence) const {
    body.Set("online", presence.online).Set("connection", presence.connection);
    body.Set("version", presence.version).Set("architecture", presence.architecture);
    body.Set("intervalSeconds", WholeSeconds(presence.interval));
    body.SetIfAny("instance", presence.instance).SetIfAny("sequence", presence.sequence);
    const auto& [signing_key, expiry] = presence.credentials;
    body.SetIfAny("signingKey", signing_key).SetIfAny("capabilities", presence.capabilities);
    body.SetIfAny("inventoryHash", presence.inventory_hash);
    if (expiry) body.Set("certificateExpiry", WholeSeconds(expiry->time_since_epoch()));
  }
  void operator()(const GoAhead& go_ahead) const {
    WriteRun(go_ahead.run, body);
    body.Set("nonce", go_ahead.nonce).SetIfAny("confirmed", go_ahead.confirmed);
  }
  void operator()(const HealthCheck& check) const {
    body.Set("nonce", check.nonce).SetIfAny("target", check.target);
  }
  void operator()(const HealthReport& report) const {
    body.Set("nonce", report.nonce).Set("healthy", report.healthy);
    body.SetIfAny("reason", Shorten(report.reason, kReasonBytesMax));
  }
  void operator()(const RotateKey& rotation) const { body.Set("key", rotation.key.ToText()); }
  void operator()(const ShowCertificate& request) const { body.Set("nonce", request.nonce); }
  void operator()(const Certificate& shown) const {
    body.Set("nonce", shown.nonce).Set("certificate", shown.pem);
  }
  void operator()(const RenewCertificate& renewal) const {
    body.Set("certificate", renewal.pem).SetIfAny("authority", renewal.authority);
  }
  void operator()(const Diagnose& request) const { WriteDiagnose(request, body.Set("nonce", request.nonce)); }
  void operator()(const Diagnosis& diagnosis) const {
    WriteDiagnosis(diagnosis,
                   body.Set("nonce", diagnosis.nonce).SetIfAny("sealed", ToBase64(diagnosis.sealed)));
  }
  void operator()(const ShowInventory& request) const {
    body.Set("nonce", request.nonce).SetIfAny("knownHash", request.known_hash);
    body.SetIfAny("probes", Json::ArrayOf(request.probes, [](const Probe& probe) { return ToJson(probe); }));
    body.SetIfAny("plans", ToJson(request.plans)).SetIfAny("deliveries", ToBase64(request.sealed_deliveries));
  }
  void operator()(const InventoryReport& report) const {
    WriteInventoryNews(report.inventory, body.Set("nonce", report.nonce));
  }
  void operator()(const TransferRequest& request) const {
    WriteTransferRequest(request, body.Set("nonce", request.nonce));
  }
  void operator()(const TransferGrant& grant) const {
    WriteTransferGrant(grant, body.Set("nonce", grant.nonce));
  }
  void operator()(const Enroll& request) const { WriteEnroll(request, body.Set("nonce", request.nonce)); }
  void operator()(const Enrollment& answer) const {
    WriteEnrollment(answer, body.Set("nonce", answer.nonce));
  }
  void operator()(const Ping& ping) const { body.Set("nonce", ping.nonce); }
  void operator()(const Challenge& challenge) const { body.Set("nonce", challenge.nonce); }
  void operator()(const Echo& echo) const { body.Set("nonce", echo.nonce); }
  void operator()(const Pong& pong) const {
    (*this)(pong.presence);
    body.Set("nonce", pong.nonce);
  }
};

constexpr size_t kEnvelopeBytes = 128;

tl::unexpected<Rejection> Reject(RejectReason reason, std::string detail) {
  return tl::unexpected(Rejection{reason, std::move(detail)});
}

}  // namespace

void WriteRun(const RunRef& run, Json& object) {
  object.Set("kind", InfoOf(run.job.kind).name).Set("job", run.job.name);
  object.Set("uid", run.job.uid).Set("run", run.number);
}

Result<RunRef> ReadRun(JsonView object) {
  const auto kind = ParseKind(object["kind"].String());
  if (!kind) return Invalid("kind is unknown");
  auto uid = ReadToken(object, "uid");
  if (!uid) return Forward(uid);
  RunRef run{{*kind, object["job"].String(), *std::move(uid)}, object["run"].Integer()};
  if (!IsObjectName(run.job.name)) return Invalid("job is not a valid name");
  if (run.number < 1) return Invalid("run must be 1 or more");
  return run;
}

Json WriteBody(const Message& message, size_t reason_bytes_max) {
  Json body;
  body.Set("type", kBodyTypes.at(message.body.index()).name).Set("node", message.node);
  std::visit(BodyWriter{body, reason_bytes_max}, message.body);
  return body;
}

Result<Message> ReadBody(JsonView body) {
  std::string node = body["node"].String();
  if (!IsObjectName(node)) return Invalid("node is not a valid name");
  const std::string name = body["type"].String();
  const auto* type = std::ranges::find(kBodyTypes, name, &BodyType::name);
  if (type == kBodyTypes.end()) return Invalid("type is unknown");
  auto read = type->read(body);
  if (!read) return read.error().In(name);
  return Message{std::move(node), *std::move(read)};
}

std::string& SealedPartOf(Body& body) {
  auto* task = std::get_if<Task>(&body);
  return task != nullptr ? task->sealed_credentials : std::get<ShowInventory>(body).sealed_deliveries;
}

std::string Encode(const Message& message, const PrivateKey& key) {
  std::string body = WriteBody(message).Dump();
  for (size_t reason_bytes = kReasonBytesMax;
       body.size() + kEnvelopeBytes > kMessageBytesMax && reason_bytes > 0;) {
    reason_bytes /= 2;
    body = WriteBody(message, reason_bytes).Dump();
  }
  return fmt::format(R"({{"body":{},"signature":"{}"}})", body, ToBase64(key.Sign(body)));
}

tl::expected<Message, Rejection> Decode(const Topics& topics, std::string_view topic,
                                        std::string_view payload, std::span<const PublicKey> senders) {
  if (payload.size() > kMessageBytesMax) {
    return Reject(RejectReason::kOversized, fmt::format("{} bytes are over the limit of {} KiB",
                                                        payload.size(), kMessageBytesMax >> 10));
  }
  const auto envelope = Json::Parse(payload, kMessageDepthMax);
  if (!envelope) return Reject(RejectReason::kMalformed, envelope.error().message);
  const JsonView body = (*envelope)["body"];
  if (!body.IsObject()) return Reject(RejectReason::kMalformed, "it has no body");
  if (body.ContainsFloat())
    return Reject(RejectReason::kMalformed, "its body holds a number that is not an integer");

  const std::string signature = FromBase64((*envelope)["signature"].String()).value_or("");
  if (signature.empty()) return Reject(RejectReason::kBadSignature, "it is not signed");
  const std::string signed_text = body.Dump();
  if (std::ranges::none_of(senders,
                           [&](const PublicKey& key) { return key.Verifies(signed_text, signature); })) {
    return Reject(RejectReason::kBadSignature, "it was altered, or signed with another key");
  }

  auto message = ReadBody(body);
  if (!message) return Reject(RejectReason::kMalformed, message.error().message);
  if (const std::string proper = topics.Of(*message); proper != topic) {
    return Reject(RejectReason::kMisaddressed, fmt::format("it belongs on {}", proper));
  }
  return *std::move(message);
}

}  // namespace edgejobs::protocol
