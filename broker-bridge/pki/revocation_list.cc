#include "broker-bridge/pki/revocation_list.h"

#include <algorithm>

#include "common/crypto/openssl.h"

namespace edgejobs::pki {
namespace {

using openssl::Freeing;
using Entry = std::unique_ptr<X509_REVOKED, Freeing<X509_REVOKED_free>>;
using List = std::unique_ptr<X509_CRL, Freeing<X509_CRL_free>>;
using Time = std::unique_ptr<ASN1_TIME, Freeing<ASN1_TIME_free>>;

constexpr size_t kSerialDigits = 32;

// The first digit makes the number positive and of full length.
std::string SerialOf(std::string_view holder) { return "4" + Sha256Hex(holder).substr(0, kSerialDigits - 1); }

bool AddEntry(X509_CRL* list, const std::string& serial) {
  const openssl::Integer number = openssl::IntegerOf(serial);
  const Time since(ASN1_TIME_set(nullptr, 0));
  Entry entry(X509_REVOKED_new());
  return number && since && entry && X509_REVOKED_set_serialNumber(entry.get(), number.get()) == 1 &&
         X509_REVOKED_set_revocationDate(entry.get(), since.get()) == 1 &&
         X509_CRL_add0_revoked(list, entry.release()) == 1;
}

// A broker that reloads keeps its earlier lists too, and OpenSSL heeds the one with the latest date. A list
// only grows, so its length serves as its date and its number, whatever the operator's clock says.
bool Describe(X509_CRL* list, X509* authority, size_t length) {
  const Time issued(ASN1_TIME_set(nullptr, static_cast<time_t>(length)));
  const Time expires(ASN1_TIME_new());
  const openssl::Integer number = openssl::IntegerOf(fmt::format("{:x}", length));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, authority, nullptr, nullptr, list, 0);
  const openssl::Extension key_id(
      X509V3_EXT_conf_nid(nullptr, &context, NID_authority_key_identifier, "keyid"));
  return issued && expires && number && key_id &&
         ASN1_TIME_set_string(expires.get(), "99991231235959Z") == 1 &&
         X509_CRL_set_version(list, X509_CRL_VERSION_2) == 1 &&
         X509_CRL_set_issuer_name(list, X509_get_subject_name(authority)) == 1 &&
         X509_CRL_set1_lastUpdate(list, issued.get()) == 1 &&
         X509_CRL_set1_nextUpdate(list, expires.get()) == 1 &&
         X509_CRL_add_ext(list, key_id.get(), -1) == 1 &&
         X509_CRL_add1_ext_i2d(list, NID_crl_number, number.get(), 0, 0) == 1;
}

}  // namespace

std::string SerialOfNode(const PublicKey& key) { return SerialOf(key.ToText()); }

std::string SerialOfObserver(std::string_view name) { return SerialOf(fmt::format("observer {}", name)); }

Result<std::string> MakeRevocationList(const KeyPair& authority, const Serials& serials) {
  const openssl::Certificate certificate = openssl::ReadCertificate(authority.certificate);
  const openssl::Key key = openssl::ReadKey(authority.key);
  if (!certificate || !key) return openssl::Cannot("read the certificate authority");
  const List list(X509_CRL_new());
  const openssl::Buffer pem(BIO_new(BIO_s_mem()));
  const bool made =
      list && pem && Describe(list.get(), certificate.get(), serials.size()) &&
      std::ranges::all_of(serials, [&](const std::string& serial) { return AddEntry(list.get(), serial); }) &&
      X509_CRL_sign(list.get(), key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509_CRL(pem.get(), list.get()) == 1;
  if (!made) return openssl::Cannot("make the revocation list");
  return openssl::TextOf(pem);
}

Result<Serials> ReadRevocationList(const std::string& pem, const std::string& authority_pem) {
  const openssl::Certificate authority = openssl::ReadCertificate(authority_pem);
  if (!authority) return openssl::Cannot("read the certificate authority");
  const List list(
      PEM_read_bio_X509_CRL(openssl::Reading(pem).get(), nullptr, openssl::NoPassphrase, nullptr));
  if (!list) return openssl::Cannot("read the revocation list");
  if (X509_CRL_verify(list.get(), X509_get0_pubkey(authority.get())) != 1) {
    ERR_clear_error();
    return Invalid("the revocation list comes from another authority");
  }
  Serials serials;
  const auto* entries = X509_CRL_get_REVOKED(list.get());
  for (int place = 0; place < sk_X509_REVOKED_num(entries); ++place) {
    const ASN1_INTEGER* number = X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, place));
    std::string serial;
    for (int byte = 0; byte < number->length; ++byte) serial += fmt::format("{:02x}", number->data[byte]);
    serials.insert(std::move(serial));
  }
  return serials;
}

}  // namespace edgejobs::pki
