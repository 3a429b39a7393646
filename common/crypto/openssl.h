#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>

#include "common/base/result.h"

// What the adapters for OpenSSL share. Only source files include it.
namespace edgejobs::openssl {

template <auto kFree>
struct Freeing {
  void operator()(auto* object) const { kFree(object); }
};
using Buffer = std::unique_ptr<BIO, Freeing<BIO_free>>;
using Certificate = std::unique_ptr<X509, Freeing<X509_free>>;
using Extension = std::unique_ptr<X509_EXTENSION, Freeing<X509_EXTENSION_free>>;
using Integer = std::unique_ptr<ASN1_INTEGER, Freeing<ASN1_INTEGER_free>>;
using Key = std::unique_ptr<EVP_PKEY, Freeing<EVP_PKEY_free>>;
using Number = std::unique_ptr<BIGNUM, Freeing<BN_free>>;

// Why the last call failed. It clears OpenSSL's errors.
inline std::string TakeReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "it gives no reason";
}

inline tl::unexpected<Error> Cannot(std::string_view doing) {
  return Invalid("OpenSSL cannot {}: {}", doing, TakeReason());
}

// The bytes must outlive the buffer.
inline Buffer Reading(std::string_view bytes) {
  return Buffer(BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

inline std::string TextOf(const Buffer& buffer) {
  BUF_MEM* memory = nullptr;
  BIO_get_mem_ptr(buffer.get(), &memory);
  return {memory->data, memory->length};
}

// Text may come from a node, and must not make OpenSSL ask for a passphrase on the terminal.
inline int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

inline Certificate NextCertificate(const Buffer& pem) {
  return Certificate(PEM_read_bio_X509(pem.get(), nullptr, NoPassphrase, nullptr));
}

inline Certificate ReadCertificate(std::string_view pem) { return NextCertificate(Reading(pem)); }

inline Key ReadKey(std::string_view pem) {
  return Key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassphrase, nullptr));
}

inline Key ReadPublicKey(std::string_view pem) {
  return Key(PEM_read_bio_PUBKEY(Reading(pem).get(), nullptr, NoPassphrase, nullptr));
}

inline Integer IntegerOf(const std::string& hex) {
  BIGNUM* parsed = nullptr;
  BN_hex2bn(&parsed, hex.c_str());
  const Number number(parsed);
  return Integer(number ? BN_to_ASN1_INTEGER(number.get(), nullptr) : nullptr);
}

}  // namespace edgejobs::openssl
