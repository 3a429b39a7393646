#include "common/crypto/keys.h"

#include <sodium.h>

#include <algorithm>

#include "common/base/invariant.h"

namespace edgejobs {
namespace {

using BoxKey = std::array<unsigned char, crypto_box_PUBLICKEYBYTES>;

// Picks the fastest code for this processor, and opens the source of randomness.
void StartSodium() {
  static const bool started = sodium_init() >= 0;
  Invariant(started, "libsodium starts");
}

const unsigned char* In(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
std::string_view Bytes(const unsigned char* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

std::string ToBase64(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), In(bytes), bytes.size(), sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("= \t\r\n") + 1);
  if (text.empty()) return std::string();
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (sodium_base642bin(Out(bytes), bytes.size(), text.data(), text.size(), " \t\r\n", &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL_NO_PADDING) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::string Sha256Hex(std::string_view bytes) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), In(bytes), bytes.size());
  std::array<char, 2 * crypto_hash_sha256_BYTES + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), hash.data(), hash.size());
}

uint64_t RandomSeed() {
  StartSodium();
  uint64_t seed = 0;
  randombytes_buf(&seed, sizeof seed);
  return seed;
}

Result<PublicKey> PublicKey::FromText(std::string_view text) {
  StartSodium();
  PublicKey key;
  const auto bytes = FromBase64(text);
  BoxKey box_key{};
  if (!bytes || bytes->size() != key.bytes_.size() ||
      crypto_sign_ed25519_pk_to_curve25519(box_key.data(), In(*bytes)) != 0) {
    return Invalid("not an Ed25519 public key in base64");
  }
  std::ranges::copy(*bytes, key.bytes_.begin());
  return key;
}

std::string PublicKey::ToText() const { return ToBase64(Bytes(bytes_.data(), bytes_.size())); }

bool PublicKey::Verifies(std::string_view message, std::string_view signature) const {
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(In(signature), In(message), message.size(), bytes_.data()) == 0;
}

std::string PublicKey::Seal(std::string_view plain) const {
  BoxKey box_key{};
  std::string sealed(plain.size() + crypto_box_SEALBYTES, '\0');
  Invariant(crypto_sign_ed25519_pk_to_curve25519(box_key.data(), bytes_.data()) == 0 &&
                crypto_box_seal(Out(sealed), In(plain), plain.size(), box_key.data()) == 0,
            "a checked public key can seal");
  return sealed;
}

PrivateKey PrivateKey::Generate() {
  StartSodium();
  PrivateKey key;
  PublicKey unused;
  crypto_sign_keypair(unused.bytes_.data(), key.bytes_.data());
  return key;
}

Result<PrivateKey> PrivateKey::FromText(std::string_view text) {
  StartSodium();
  const auto seed = FromBase64(text);
  if (!seed || seed->size() != crypto_sign_SEEDBYTES) return Invalid("not an Ed25519 private key in base64");
  PrivateKey key;
  PublicKey unused;
  crypto_sign_seed_keypair(unused.bytes_.data(), key.bytes_.data(), In(*seed));
  return key;
}

std::string PrivateKey::ToText() const { return ToBase64(Bytes(bytes_.data(), crypto_sign_SEEDBYTES)); }

PublicKey PrivateKey::Public() const {
  PublicKey key;
  crypto_sign_ed25519_sk_to_pk(key.bytes_.data(), bytes_.data());
  return key;
}

std::string PrivateKey::Sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(Out(signature), nullptr, In(message), message.size(), bytes_.data());
  return signature;
}

Result<std::string> PrivateKey::Unseal(std::string_view sealed) const {
  if (sealed.size() < crypto_box_SEALBYTES) return Invalid("the sealed data is cut short");
  BoxKey box_public{};
  BoxKey box_private{};
  std::string plain(sealed.size() - crypto_box_SEALBYTES, '\0');
  const bool opened =
      crypto_sign_ed25519_pk_to_curve25519(box_public.data(), Public().bytes_.data()) == 0 &&
      crypto_sign_ed25519_sk_to_curve25519(box_private.data(), bytes_.data()) == 0 &&
      crypto_box_seal_open(Out(plain), In(sealed), sealed.size(), box_public.data(), box_private.data()) == 0;
  sodium_memzero(box_private.data(), box_private.size());
  if (!opened) return Invalid("the data was sealed to another key");
  return plain;
}

}  // namespace edgejobs
