#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"

// The adapter for libsodium. Binary data travels in std::string.
namespace edgejobs {

std::string ToBase64(std::string_view bytes);
// Skips white space, and takes text with or without padding.
std::optional<std::string> FromBase64(std::string_view text);
std::string Sha256Hex(std::string_view bytes);
uint64_t RandomSeed();

// An Ed25519 public key. Its text form is base64.
class PublicKey {
 public:
  static Result<PublicKey> FromText(std::string_view text);
  std::string ToText() const;
  // Sixteen hex digits that name the key in statuses and logs: the start of the SHA-256 of its text.
  std::string Fingerprint() const { return Sha256Hex(ToText()).substr(0, 16); }

  bool Verifies(std::string_view message, std::string_view signature) const;
  // Encrypts for the key's owner alone: a sealed box to the X25519 form of the key.
  std::string Seal(std::string_view plain) const;

  bool operator==(const PublicKey&) const = default;

 private:
  friend class PrivateKey;
  PublicKey() = default;

  std::array<unsigned char, 32> bytes_{};
};

// An Ed25519 private key. Its text form is the base64 of its 32-byte seed.
class PrivateKey {
 public:
  static PrivateKey Generate();
  static Result<PrivateKey> FromText(std::string_view text);
  std::string ToText() const;

  PublicKey Public() const;
  std::string Sign(std::string_view message) const;
  // Opens what PublicKey::Seal made.
  Result<std::string> Unseal(std::string_view sealed) const;

 private:
  PrivateKey() = default;

  std::array<unsigned char, 64> bytes_{};
};

}  // namespace edgejobs
