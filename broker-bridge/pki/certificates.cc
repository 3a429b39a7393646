#include "broker-bridge/pki/certificates.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <functional>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/openssl.h"
#include "common/crypto/pem.h"

namespace edgejobs::pki {
namespace {

using openssl::Buffer;
using openssl::Cannot;
using openssl::Certificate;
using openssl::Key;
using openssl::TextOf;

// What tells one kind of certificate from another. Extensions are in OpenSSL's text form.
struct Profile {
  std::string common_name;
  Duration lifetime = kCertificateLifetime;
  std::vector<std::pair<int, std::string>> extensions;
  std::string serial;      // In hex. If empty, a random one.
  std::string public_key;  // In DER. If empty, a key is made.
};

struct Signer {
  X509* certificate;
  EVP_PKEY* key;
};

std::string CommonNameOf(const X509* certificate) {
  std::array<char, 256> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
  return name.data();
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

Result<std::string> AlternativeNames(const std::vector<std::string>& hosts) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    if (auto checked = CheckHost(host); !checked) return Forward(checked);
    const std::string name = (IsIpAddress(host) ? "IP:" : "DNS:") + ToLower(host);
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return Join(names, ",");
}

// Of two certificates for one key, a node and a sync both take the one that expires later.
Duration Outlasting(const std::string& pem, Duration lifetime) {
  return std::max<Duration>(lifetime, ExpiryOf(pem).value_or(WallTime()) - ReadClocks().wall + 2s);
}

bool SetDates(X509* certificate, Duration lifetime) {
  return ASN1_TIME_set(X509_getm_notBefore(certificate), 0) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), 0, WholeSeconds(lifetime), nullptr) != nullptr;
}

bool Describe(X509* certificate, EVP_PKEY* key, const Profile& profile) {
  const auto* name = reinterpret_cast<const unsigned char*>(profile.common_name.c_str());
  const openssl::Integer serial = openssl::IntegerOf(
      profile.serial.empty() ? fmt::format("5{:015x}{:016x}", RandomSeed() >> 4, RandomSeed())
                             : profile.serial);
  return serial && X509_set_serialNumber(certificate, serial.get()) == 1 &&
         SetDates(certificate, profile.lifetime) && X509_set_version(certificate, X509_VERSION_3) == 1 &&
         X509_set_pubkey(certificate, key) == 1 &&
         X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8, name,
                                    -1, -1, 0) == 1;
}

bool Sign(X509* certificate, Profile profile, const Signer& signer) {
  if (X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate)) != 1) return false;
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate, certificate, nullptr, nullptr, 0);
  profile.extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (signer.certificate != certificate)
    profile.extensions.emplace_back(NID_authority_key_identifier, "keyid");
  for (const auto& [id, value] : profile.extensions) {
    const openssl::Extension extension(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    X509_EXTENSION_free(X509_delete_ext(certificate, X509_get_ext_by_NID(certificate, id, -1)));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return X509_sign(certificate, signer.key, EVP_sha256()) > 0;
}

// Null unless it is a P-256 key.
Key ReadPublicKey(const std::string& der) {
  Key key(d2i_PUBKEY_bio(openssl::Reading(der).get(), nullptr));
  std::array<char, 32> curve{};
  const bool named = key && EVP_PKEY_get_group_name(key.get(), curve.data(), curve.size(), nullptr) == 1;
  ERR_clear_error();
  return named && std::string_view(curve.data()) == SN_X9_62_prime256v1 ? std::move(key) : nullptr;
}

// With no signer, the certificate signs itself.
Result<KeyPair> Make(const Profile& profile, const std::optional<Signer>& signer) {
  const bool makes_key = profile.public_key.empty();
  const Key key =
      makes_key ? Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")) : ReadPublicKey(profile.public_key);
  if (!key && !makes_key) return Invalid("the TLS key is not a P-256 public key");
  const Certificate certificate(X509_new());
  const Buffer certificate_pem(BIO_new(BIO_s_mem()));
  const Buffer key_pem(BIO_new(BIO_s_mem()));
  const bool made =
      key && certificate && certificate_pem && key_pem && Describe(certificate.get(), key.get(), profile) &&
      Sign(certificate.get(), profile, signer.value_or(Signer{certificate.get(), key.get()})) &&
      PEM_write_bio_X509(certificate_pem.get(), certificate.get()) == 1 &&
      (!makes_key ||
       PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1);
  if (!made) return Cannot("make a certificate for " + profile.common_name);
  return KeyPair{TextOf(certificate_pem), makes_key ? TextOf(key_pem) : ""};
}

Profile CaProfile(std::string name, Duration lifetime) {
  return {.common_name = std::move(name),
          .lifetime = lifetime,
          .extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                         {NID_key_usage, "critical,keyCertSign,cRLSign"}}};
}

Result<KeyPair> Issue(const Signer& ca, Profile profile) {
  profile.extensions.emplace_back(NID_basic_constraints, "critical,CA:FALSE");
  profile.extensions.emplace_back(NID_key_usage, "critical,digitalSignature");
  return Make(profile, ca);
}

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
bool Describe(X509_CRL* list, X509* ca, size_t length) {
  const Time issued(ASN1_TIME_set(nullptr, static_cast<time_t>(length)));
  const Time expires(ASN1_TIME_new());
  const openssl::Integer number = openssl::IntegerOf(fmt::format("{:x}", length));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, ca, nullptr, nullptr, list, 0);
  const openssl::Extension key_id(
      X509V3_EXT_conf_nid(nullptr, &context, NID_authority_key_identifier, "keyid"));
  return issued && expires && number && key_id &&
         ASN1_TIME_set_string(expires.get(), "99991231235959Z") == 1 &&
         X509_CRL_set_version(list, X509_CRL_VERSION_2) == 1 &&
         X509_CRL_set_issuer_name(list, X509_get_subject_name(ca)) == 1 &&
         X509_CRL_set1_lastUpdate(list, issued.get()) == 1 &&
         X509_CRL_set1_nextUpdate(list, expires.get()) == 1 &&
         X509_CRL_add_ext(list, key_id.get(), -1) == 1 &&
         X509_CRL_add1_ext_i2d(list, NID_crl_number, number.get(), 0, 0) == 1;
}

Result<std::string> MakeOneList(const KeyPair& ca, const Serials& serials) {
  const openssl::Certificate certificate = openssl::ReadCertificate(ca.certificate);
  const openssl::Key key = openssl::ReadKey(ca.key);
  if (!certificate || !key) return openssl::Cannot("read the CA");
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

// `verify` is one of OpenSSL's functions of that name.
bool IsSignedByAnyOf(const std::string& cas_pem, const std::function<int(EVP_PKEY*)>& verify) {
  const bool is_signed = std::ranges::any_of(SplitPem(cas_pem), [&](const std::string& pem) {
    const Certificate ca = openssl::ReadCertificate(pem);
    return ca && verify(X509_get0_pubkey(ca.get())) == 1;
  });
  ERR_clear_error();
  return is_signed;
}

}  // namespace

Result<KeyPair> MakeCa() {
  // The random part keeps two fleets apart on a broker that trusts both.
  return Make(CaProfile(fmt::format("EdgeJobs authority {:016x}", RandomSeed()), kCaLifetime), std::nullopt);
}

Result<std::vector<KeyPair>> SplitCas(const KeyPair& cas) {
  const std::vector<std::string> keys = SplitPem(cas.key);
  std::vector<KeyPair> pairs;
  for (const std::string& certificate : SplitPem(cas.certificate)) {
    const auto key = std::ranges::find_if(
        keys, [&](const std::string& one) { return CheckKeyPair(certificate, one).has_value(); });
    if (key == keys.end())
      return Invalid("ca.key lacks the key of the CA {} in ca.crt", AuthorityOf(certificate));
    pairs.push_back({certificate, *key});
  }
  if (pairs.empty()) return Invalid("ca.crt holds no certificate");
  return pairs;
}

Result<KeyPair> MakeSuccessor(const KeyPair& ca) {
  const Certificate certificate = openssl::ReadCertificate(ca.certificate);
  if (!certificate) return Cannot("read the CA");
  return Make(CaProfile(CommonNameOf(certificate.get()), Outlasting(ca.certificate, kCaLifetime)),
              std::nullopt);
}

Result<std::string> MakeLink(const KeyPair& ca, const KeyPair& successor) {
  const Certificate certificate = openssl::ReadCertificate(ca.certificate);
  const Key key = openssl::ReadKey(ca.key);
  if (!certificate || !key) return Cannot("read the CA");
  Profile profile = CaProfile(CommonNameOf(certificate.get()), kCaLifetime);
  profile.public_key = PublicHalfOf(successor.key).value_or("none");
  const auto link = Make(profile, Signer{certificate.get(), key.get()});
  return link ? Result<std::string>(link->certificate) : Forward(link);
}

struct Issuer::Ca {
  Certificate certificate;
  Key key;
};

Result<Issuer> Issuer::For(const KeyPair& ca) {
  Ca read{openssl::ReadCertificate(ca.certificate), openssl::ReadKey(ca.key)};
  if (!read.certificate || !read.key) return Cannot("read the CA");
  return Issuer(std::make_shared<const Ca>(std::move(read)));
}

Result<KeyPair> Issuer::IssueClient(std::string_view identity, Duration lifetime,
                                    const Holder& holder) const {
  return Issue({ca_->certificate.get(), ca_->key.get()}, {.common_name = std::string(identity),
                                                          .lifetime = lifetime,
                                                          .extensions = {{NID_ext_key_usage, "clientAuth"}},
                                                          .serial = holder.serial,
                                                          .public_key = holder.public_key});
}

Result<KeyPair> Issuer::IssueServer(const std::vector<std::string>& hosts) const {
  const auto names = AlternativeNames(hosts);
  if (!names) return Forward(names);
  return Issue({ca_->certificate.get(), ca_->key.get()},
               {.common_name = std::string(kBrokerIdentity),
                .extensions = {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, *names}}});
}

Result<KeyPair> IssueClientCertificate(const KeyPair& ca, std::string_view identity, Duration lifetime,
                                       const Holder& holder) {
  const auto issuer = Issuer::For(ca);
  return issuer ? issuer->IssueClient(identity, lifetime, holder) : Forward(issuer);
}

Result<KeyPair> IssueServerCertificate(const KeyPair& ca, const std::vector<std::string>& hosts) {
  const auto issuer = Issuer::For(ca);
  return issuer ? issuer->IssueServer(hosts) : Forward(issuer);
}

Result<std::string> RenewCertificate(const KeyPair& ca, const std::string& certificate_pem,
                                     std::string_view identity, Duration lifetime,
                                     const std::vector<std::string>& hosts) {
  const Certificate issuer = openssl::ReadCertificate(ca.certificate);
  const Key key = openssl::ReadKey(ca.key);
  if (!issuer || !key) return Cannot("read the CA");
  const Certificate certificate = openssl::ReadCertificate(certificate_pem);
  if (!certificate) return Cannot("read the certificate");
  if (!IsSignedByAnyOf(ca.certificate,
                       [&](EVP_PKEY* signer) { return X509_verify(certificate.get(), signer); }))
    return Invalid("it comes from another CA");
  if (CommonNameOf(certificate.get()) != identity) return Invalid("its common name is not {}", identity);
  const auto names = AlternativeNames(hosts);
  if (!names) return Forward(names);
  Profile changes;
  if (!hosts.empty()) changes.extensions.emplace_back(NID_subject_alt_name, *names);
  if (!hosts.empty() || AuthorityOf(certificate_pem) != AuthorityOf(ca.certificate))
    lifetime = Outlasting(certificate_pem, lifetime);
  const Buffer pem(BIO_new(BIO_s_mem()));
  const bool renewed = pem && SetDates(certificate.get(), lifetime) &&
                       Sign(certificate.get(), changes, {issuer.get(), key.get()}) &&
                       PEM_write_bio_X509(pem.get(), certificate.get()) == 1;
  if (!renewed) return Cannot("renew the certificate");
  std::vector<std::string> chain = SplitPem(certificate_pem);
  chain.front() = TextOf(pem);
  return Join(chain, "");
}

std::vector<std::string> HostsOf(const std::string& certificate_pem) {
  const Certificate certificate = openssl::ReadCertificate(certificate_pem);
  const std::unique_ptr<GENERAL_NAMES, Freeing<GENERAL_NAMES_free>> names(static_cast<GENERAL_NAMES*>(
      certificate ? X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr) : nullptr));
  std::vector<std::string> hosts;
  for (int place = 0; place < sk_GENERAL_NAME_num(names.get()); ++place) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), place), &type));
    std::array<char, INET6_ADDRSTRLEN> address{};
    if (type == GEN_DNS) hosts.emplace_back(value->data, value->data + value->length);
    if (type == GEN_IPADD && inet_ntop(value->length == 4 ? AF_INET : AF_INET6, value->data, address.data(),
                                       address.size()) != nullptr)
      hosts.emplace_back(address.data());
  }
  return hosts;
}

Result<> CheckHost(std::string_view host) {
  std::string name = ToLower(host.starts_with("*.") ? host.substr(2) : host);
  // Container engines put underscores in the names of services.
  std::ranges::replace(name, '_', '-');
  if (IsIpAddress(std::string(host)) || IsObjectName(name)) return {};
  return Invalid("\"{}\" is not a DNS name or an IP address", host);
}

std::string SerialOfNode(const PublicKey& key) { return SerialOf(key.ToText()); }

std::string SerialOfObserver(std::string_view name) { return SerialOf(fmt::format("observer {}", name)); }

Result<std::string> MakeRevocationList(const KeyPair& ca, const Serials& serials) {
  const auto cas = SplitCas(ca);
  if (!cas) return Forward(cas);
  std::string lists;
  for (const KeyPair& each : *cas) {
    auto list = MakeOneList(each, serials);
    if (!list) return list;
    lists += *list;
  }
  return lists;
}

Result<Serials> ReadRevocationList(const std::string& pem, const std::string& ca_pem) {
  // Each CA's list has the same entries.
  List list;
  for (const std::string& block : SplitPem(pem)) {
    list.reset(PEM_read_bio_X509_CRL(openssl::Reading(block).get(), nullptr, openssl::NoPassphrase, nullptr));
    if (!list || IsSignedByAnyOf(ca_pem, std::bind_front(X509_CRL_verify, list.get()))) break;
    if (pem.ends_with(block)) return Invalid("the revocation list comes from another CA");
  }
  if (!list) return openssl::Cannot("read the revocation list");
  Serials serials;
  const auto* entries = X509_CRL_get_REVOKED(list.get());
  for (int index = 0; index < sk_X509_REVOKED_num(entries); ++index) {
    const ASN1_INTEGER* number = X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, index));
    std::string serial;
    for (int byte = 0; byte < number->length; ++byte) serial += fmt::format("{:02x}", number->data[byte]);
    serials.insert(std::move(serial));
  }
  return serials;
}

}  // namespace edgejobs::pki
