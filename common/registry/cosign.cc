#include "common/registry/cosign.h"

#include <algorithm>

#include "common/crypto/keys.h"
#include "common/crypto/pem.h"

namespace edgejobs::registry {
namespace {

// Whoever may push can attach any number, so only the last so many of each form are read.
constexpr size_t kSignaturesMax = 64;
constexpr int64_t kSignatureBytesMax = 64 << 10;

bool IsSignedByAny(const CosignKeys& keys, std::string_view message, std::string_view base64_signature) {
  const std::string signature = FromBase64(base64_signature).value_or("");
  return std::ranges::any_of(keys,
                             [&](const std::string& key) { return IsSignedBy(key, message, signature); });
}

std::vector<JsonView> LastOf(JsonView list) {
  std::vector<JsonView> items = list.Items();
  std::ranges::reverse(items);
  items.resize(std::min(items.size(), kSignaturesMax));
  return items;
}

// What is missing, refused or damaged counts as absent. Only an outage is remembered.
class SignatureSearch {
 public:
  SignatureSearch(Repository& repository, const std::string& digest, const CosignKeys& keys)
      : repository_(repository), digest_(digest), keys_(keys) {}

  Result<bool> Run() {
    std::string tag = digest_;
    std::ranges::replace(tag, ':', '-');
    if (HasBundleIn(GetReferrers(repository_, digest_)) || HasBundleIn(GetDocument(repository_, tag)) ||
        HasSignedLayer(GetDocument(repository_, tag + ".sig")))
      return true;
    return outage_ ? Result<bool>(tl::unexpected(*outage_)) : false;
  }

 private:
  template <typename Value>
  Value Found(Result<Value> result) {
    if (!result && result.error().kind == ErrorKind::kUnavailable) outage_ = result.error();
    return std::move(result).value_or(Value());
  }

  // Some registries list the wrong artifactType, so each entry is looked at.
  bool HasBundleIn(Result<Document> index) {
    const Document listed = Found(std::move(index));
    return std::ranges::any_of(LastOf(listed.content["manifests"]), [&](JsonView entry) {
      const auto manifest = ReadBlob(entry);
      return manifest && !outage_ && HasSignedLayer(GetDocument(repository_, manifest->digest));
    });
  }

  bool HasSignedLayer(Result<Document> manifest) {
    const Document found = Found(std::move(manifest));
    return std::ranges::any_of(LastOf(found.content["layers"]), [&](JsonView layer) {
      const auto blob = ReadBlob(layer);
      if (!blob || blob->size > kSignatureBytesMax || outage_) return false;
      if (blob->media_type.starts_with("application/vnd.dev.sigstore.bundle"))
        return BundleApproves(Found(GetBlob(repository_, blob->digest)), digest_, keys_);
      const std::string signature = layer["annotations"]["dev.cosignproject.cosign/signature"].String();
      return !signature.empty() &&
             PayloadApproves(Found(GetBlob(repository_, blob->digest)), signature, digest_, keys_);
    });
  }

  Repository& repository_;
  const std::string& digest_;
  const CosignKeys& keys_;
  std::optional<Error> outage_;
};

}  // namespace

bool BundleApproves(std::string_view bundle, const std::string& digest, const CosignKeys& keys) {
  constexpr std::string_view kType = "application/vnd.in-toto+json";
  const Json document = Json::Parse(bundle).value_or(Json());
  const JsonView envelope = document["dsseEnvelope"];
  const std::string payload = FromBase64(envelope["payload"].String()).value_or("");
  const std::string signed_text =
      fmt::format("DSSEv1 {} {} {} {}", kType.size(), kType, payload.size(), payload);
  if (std::ranges::none_of(LastOf(envelope["signatures"]), [&](JsonView signature) {
        return IsSignedByAny(keys, signed_text, signature["sig"].String());
      }))
    return false;
  // With any other type it is an attestation, such as a report of the image's flaws.
  const Json statement = Json::Parse(payload).value_or(Json());
  return statement["predicateType"].String() == "https://sigstore.dev/cosign/sign/v1" &&
         std::ranges::any_of(statement["subject"].Items(), [&](JsonView subject) {
           return "sha256:" + subject["digest"]["sha256"].String() == digest;
         });
}

bool PayloadApproves(std::string_view payload, std::string_view signature, const std::string& digest,
                     const CosignKeys& keys) {
  if (!IsSignedByAny(keys, payload, signature)) return false;
  const Json claim = Json::Parse(payload).value_or(Json());
  return claim["critical"]["type"].String() == "cosign container image signature" &&
         claim["critical"]["image"]["docker-manifest-digest"].String() == digest;
}

Result<bool> HasSignature(Repository& repository, const std::string& digest, const CosignKeys& keys) {
  return SignatureSearch(repository, digest, keys).Run();
}

}  // namespace edgejobs::registry
