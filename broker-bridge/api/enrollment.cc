#include "broker-bridge/api/enrollment.h"

namespace edgejobs::api {
namespace {

// It leaves room for a hash of the whole name, and for the fingerprint.
constexpr size_t kRequestedNameBytesMax = 63;

Json EnrollmentObject(std::string_view kind, const std::string& name, Json spec) {
  return Json::Object({{"apiVersion", kEdgeNodeApiVersion},
                       {"kind", kind},
                       {"metadata", Json::Object({{"name", name}})},
                       {"spec", std::move(spec)}});
}

}  // namespace

Json WriteToken(const std::string& name, const TokenSpec& spec) {
  Json fields = Json::Object({{"publicKey", spec.key.ToText()}, {"uses", spec.uses}});
  fields.SetIfAny("labels", spec.labels)
      .SetIfAny("autoApprove", spec.auto_approve)
      .SetIfAny("authority", spec.authority);
  if (spec.expires) fields.Set("expires", FormatTime(*spec.expires));
  return EnrollmentObject("EnrollmentToken", name, std::move(fields));
}

Result<Token> ReadToken(JsonView object) {
  const JsonView metadata = object["metadata"];
  const JsonView spec = object["spec"];
  const auto key = PublicKey::FromText(spec["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  if (metadata["deletionTimestamp"].Exists()) return Invalid("it is being deleted");
  std::optional<WallTime> expires;
  if (spec["expires"].Exists()) expires = ParseTime(spec["expires"].String()).value_or(WallTime());
  return Token{metadata["name"].String(),
               metadata["resourceVersion"].String(),
               {*key, spec["uses"].Integer(), expires, spec["labels"].StringMembers(),
                spec["autoApprove"].Bool(), spec["authority"].String()},
               object["status"]["used"].Integer(),
               object["status"]["counted"].Strings()};
}

Json TokenStatusPatch(const Token& token) {
  return Json::Object({{"metadata", Json::Object({{"resourceVersion", token.resource_version}})},
                       {"status", Json::Object({{"used", token.used}, {"counted", token.counted}})}});
}

std::string EnrollmentRequest::Name() const {
  std::string start = node.substr(0, kRequestedNameBytesMax);
  if (start.ends_with('.')) start.pop_back();
  // Uses are counted by this, so no two names may share it.
  if (start != node) start += "-" + Sha256Hex(node).substr(0, 32);
  return fmt::format("{}-{}", start, key.Fingerprint());
}

Json WriteRequest(const EnrollmentRequest& request) {
  Json spec = Json::Object({{"node", request.node},
                            {"publicKey", request.key.ToText()},
                            {"fingerprint", request.key.Fingerprint()},
                            {"token", request.token},
                            {"tokenFingerprint", request.token_fingerprint}});
  spec.SetIfAny("labels", request.labels)
      .SetIfAny("device", request.device)
      .SetIfAny("note", request.note)
      .SetIfAny("denied", request.denied);
  return EnrollmentObject("EnrollmentRequest", request.Name(), std::move(spec));
}

Result<EnrollmentRequest> ReadRequest(JsonView object) {
  const JsonView spec = object["spec"];
  const auto key = PublicKey::FromText(spec["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  EnrollmentRequest request{spec["node"].String(),
                            *key,
                            spec["token"].String(),
                            spec["tokenFingerprint"].String(),
                            spec["labels"].StringMembers(),
                            spec["device"].StringMembers(),
                            spec["note"].String(),
                            spec["denied"].Bool(),
                            object["metadata"]["uid"].String()};
  if (request.Name() != object["metadata"]["name"].String())
    return Invalid("its name is not {}", request.Name());
  return request;
}

}  // namespace edgejobs::api
