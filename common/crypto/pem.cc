#include "common/crypto/pem.h"

#include "common/crypto/openssl.h"

namespace edgejobs {

using openssl::Buffer;
using openssl::Certificate;
using openssl::Key;

Result<> CheckCertificates(std::string_view pem) {
  const Buffer source = openssl::Reading(pem);
  int count = 0;
  while (openssl::NextCertificate(source)) ++count;
  const bool read_to_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!read_to_end) return Invalid("certificate {} is cut off or damaged", count + 1);
  if (count == 0) return Invalid("no certificate in PEM form (\"-----BEGIN CERTIFICATE-----\")");
  return {};
}

Result<> CheckKeyPair(std::string_view certificate_pem, std::string_view key_pem) {
  if (auto checked = CheckCertificates(certificate_pem); !checked) return checked;
  const Certificate certificate = openssl::ReadCertificate(certificate_pem);
  const Key key = openssl::ReadKey(key_pem);
  const bool matches = key && X509_check_private_key(certificate.get(), key.get()) == 1;
  ERR_clear_error();
  if (matches) return {};
  if (key) return Invalid("the key does not belong to the certificate");
  if (key_pem.find("ENCRYPTED") != std::string_view::npos) {
    return Invalid("the key has a passphrase; remove it with `openssl pkey`");
  }
  return Invalid("the key is missing, cut off or not in PEM form");
}

std::optional<WallTime> ExpiryOf(std::string_view pem) {
  const Certificate certificate = openssl::ReadCertificate(pem);
  // In days and seconds, since time_t ends in 2038 on some 32-bit devices.
  const std::unique_ptr<ASN1_TIME, decltype(&ASN1_TIME_free)> epoch(ASN1_TIME_set(nullptr, 0),
                                                                    ASN1_TIME_free);
  int days = 0;
  int seconds = 0;
  const bool read = certificate && epoch &&
                    ASN1_TIME_diff(&days, &seconds, epoch.get(), X509_get0_notAfter(certificate.get())) == 1;
  ERR_clear_error();
  if (!read) return std::nullopt;
  return WallTime(days * Duration(24h) + std::chrono::seconds(seconds));
}

Result<std::string> MakeTlsKey() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Buffer sink(BIO_new(BIO_s_mem()));
  const bool made =
      key && sink &&
      PEM_write_bio_PrivateKey(sink.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  ERR_clear_error();
  if (!made) return Invalid("OpenSSL cannot make a P-256 key");
  return openssl::TextOf(sink);
}

Result<std::string> PublicHalfOf(std::string_view key_pem) {
  const Key key = openssl::ReadKey(key_pem);
  const Buffer sink(BIO_new(BIO_s_mem()));
  const bool written = key && sink && i2d_PUBKEY_bio(sink.get(), key.get()) == 1;
  ERR_clear_error();
  if (!written) return Invalid("the TLS key is cut off or not in PEM form");
  return openssl::TextOf(sink);
}

std::vector<std::string> SplitPem(std::string_view pem) {
  std::vector<std::string> blocks;
  for (size_t begin = pem.find("-----BEGIN"); begin != std::string_view::npos;) {
    const size_t end = pem.find("-----BEGIN", begin + 1);
    blocks.emplace_back(pem.substr(begin, end - begin));
    begin = end;
  }
  return blocks;
}

std::string AuthorityOf(std::string_view pem) {
  const openssl::Certificate certificate = openssl::ReadCertificate(pem);
  ERR_clear_error();
  const ASN1_OCTET_STRING* id = certificate ? X509_get0_authority_key_id(certificate.get()) : nullptr;
  if (certificate && id == nullptr) id = X509_get0_subject_key_id(certificate.get());
  std::string digits;
  for (int byte = 0; id != nullptr && byte < std::min(ASN1_STRING_length(id), 8); ++byte)
    digits += fmt::format("{:02x}", ASN1_STRING_get0_data(id)[byte]);
  return digits;
}

std::string WithSuccessor(std::string_view cas_pem, std::string_view successor_pem) {
  const openssl::Certificate successor = openssl::ReadCertificate(successor_pem);
  std::string others;
  bool is_succeeded = false;
  for (const std::string& pem : SplitPem(cas_pem)) {
    const openssl::Certificate ca = openssl::ReadCertificate(pem);
    const bool is_namesake = successor && ca && X509_subject_name_cmp(ca.get(), successor.get()) == 0;
    is_namesake ? void(is_succeeded = true) : void(others += pem);
  }
  ERR_clear_error();
  return is_succeeded ? std::string(successor_pem) + others : std::string(cas_pem);
}

Result<> CheckPublicKey(std::string_view pem) {
  if (openssl::ReadPublicKey(pem)) return {};
  ERR_clear_error();
  return Invalid("it holds no public key in PEM");
}

bool IsSignedBy(std::string_view public_key_pem, std::string_view message, std::string_view signature) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
  };
  const openssl::Key key = openssl::ReadPublicKey(public_key_pem);
  const std::unique_ptr<EVP_MD_CTX, openssl::Freeing<EVP_MD_CTX_free>> context(EVP_MD_CTX_new());
  const bool is_signed =
      key && context &&
      EVP_DigestVerifyInit(context.get(), nullptr,
                           EVP_PKEY_is_a(key.get(), "ED25519") == 1 ? nullptr : EVP_sha256(), nullptr,
                           key.get()) == 1 &&
      EVP_DigestVerify(context.get(), bytes(signature), signature.size(), bytes(message), message.size()) ==
          1;
  ERR_clear_error();
  return is_signed;
}

}  // namespace edgejobs
