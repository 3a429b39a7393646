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

}  // namespace edgejobs
