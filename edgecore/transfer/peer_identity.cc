#include "edgecore/transfer/peer_identity.h"

#include <openssl/sha.h>

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/crypto/openssl.h"

namespace edgejobs::transfer {
namespace {

constexpr std::string_view kScheme = "EdgeJobs";

const unsigned char* BytesOf(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// No message is like it, since those are JSON objects.
std::string Statement(const PublicKey& peer, std::string_view digest) {
  return fmt::format("edgejobs asks the peer {} for {}", peer.ToText(), digest);
}

}  // namespace

Result<TlsIdentity> MakeTlsIdentity(const PrivateKey& key) {
  const std::string seed = FromBase64(key.ToText()).value_or("");
  const openssl::Key pair(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, BytesOf(seed), seed.size()));
  const openssl::Certificate certificate(X509_new());
  const openssl::Buffer certificate_pem(BIO_new(BIO_s_mem()));
  const openssl::Buffer key_pem(BIO_new(BIO_s_mem()));
  X509_NAME* name = X509_get_subject_name(certificate.get());
  const bool is_made =
      pair && X509_set_pubkey(certificate.get(), pair.get()) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), 1) == 1 &&
      X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, BytesOf("edgejobs-peer"), -1, -1, 0) == 1 &&
      X509_set_issuer_name(certificate.get(), name) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(certificate.get()), WholeSeconds(24h)) != nullptr &&
      X509_sign(certificate.get(), pair.get(), nullptr) > 0 &&
      PEM_write_bio_X509(certificate_pem.get(), certificate.get()) == 1 &&
      PEM_write_bio_PrivateKey(key_pem.get(), pair.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!is_made) return openssl::Cannot("make a certificate for the node's key");
  return TlsIdentity{openssl::TextOf(certificate_pem), openssl::TextOf(key_pem)};
}

std::string PinOf(const PublicKey& key) {
  // What comes before an Ed25519 key in a certificate, by RFC 8410.
  const std::string der = FromBase64("MCowBQYDK2VwAyEA" + key.ToText()).value_or("");
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(BytesOf(der), der.size(), reinterpret_cast<unsigned char*>(hash.data()));
  return "sha256//" + ToBase64(hash);
}

std::string ProveToPeer(const PrivateKey& asker, const PublicKey& peer, std::string_view digest) {
  return fmt::format("{} {} {}", kScheme, asker.Public().ToText(),
                     ToBase64(asker.Sign(Statement(peer, digest))));
}

std::optional<std::string> FindProvenKey(std::string_view authorization, const PublicKey& peer,
                                         std::string_view digest) {
  const std::vector<std::string_view> words = Split(authorization, ' ');
  if (words.size() != 3 || words[0] != kScheme) return std::nullopt;
  const auto key = PublicKey::FromText(words[1]);
  if (!key || !key->Verifies(Statement(peer, digest), FromBase64(words[2]).value_or(""))) return std::nullopt;
  return key->ToText();
}

}  // namespace edgejobs::transfer
