#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/pki/fleet.h"
#include "common/base/result.h"
#include "common/base/time.h"

// The fleet's CA, which issues, renews and revokes certificates with OpenSSL. Every key is P-256. Every
// certificate is valid from 1970, so that a device whose clock was reset still connects.
namespace edgejobs::pki {

inline constexpr Duration kCaLifetime = 30 * 365 * 24h;
inline constexpr Duration kCertificateLifetime = 10 * 365 * 24h;
inline constexpr Duration kCertificateLifetimeMin = 10s;

// The common name of the broker's certificate.
inline constexpr std::string_view kBrokerIdentity = "EdgeJobs broker";

// What ties a client's certificate to its holder.
struct Holder {
  std::string serial;  // From SerialOfNode or SerialOfObserver. If empty, the certificate cannot be revoked.
  std::string public_key;  // In DER, if the holder made its own key. The result then has none.
};

Result<KeyPair> MakeCa();

// While the CA is being replaced, ca.crt and ca.key each hold two, the new one first. Whatever takes a CA
// here takes those, and signs with the new one.

// Each CA with its key, the newest first.
Result<std::vector<KeyPair>> SplitCas(const KeyPair& cas);
// It has a new key and the same name, and expires later.
Result<KeyPair> MakeSuccessor(const KeyPair& ca);
// The successor's key, certified by the CA before it. A broker that shows it is trusted by the devices that
// know only that CA. The name is the same, so this passes the CA's limit on the length of a path.
Result<std::string> MakeLink(const KeyPair& ca, const KeyPair& successor);

// Good only for a client, so that a stolen device cannot pose as the broker. `identity` is the common name.
Result<KeyPair> IssueClientCertificate(const KeyPair& ca, std::string_view identity,
                                       Duration lifetime = kCertificateLifetime, const Holder& holder = {});

// Good only for a server. Each host is a DNS name or an IP address.
Result<KeyPair> IssueServerCertificate(const KeyPair& ca, const std::vector<std::string>& hosts);

// For many certificates. It reads the CA once, which takes OpenSSL longer than issuing one does.
class Issuer {
 public:
  static Result<Issuer> For(const KeyPair& ca);

  // As IssueClientCertificate.
  Result<KeyPair> IssueClient(std::string_view identity, Duration lifetime, const Holder& holder) const;
  // As IssueServerCertificate.
  Result<KeyPair> IssueServer(const std::vector<std::string>& hosts) const;

 private:
  struct Ca;

  explicit Issuer(std::shared_ptr<const Ca> ca) : ca_(std::move(ca)) {}

  std::shared_ptr<const Ca> ca_;
};

// The same certificate for the same key, good for `lifetime` from now. It keeps its serial number, so that
// one revocation covers every renewal. It may have expired. Fails unless `ca` issued it for the common
// name `identity`. With `hosts`, it names those in place of its own. Its chain stays.
Result<std::string> RenewCertificate(const KeyPair& ca, const std::string& certificate_pem,
                                     std::string_view identity, Duration lifetime,
                                     const std::vector<std::string>& hosts = {});

// Those that a server's certificate names.
std::vector<std::string> HostsOf(const std::string& certificate_pem);

// Whether a server's certificate can name `host`.
Result<> CheckHost(std::string_view host);

// ca.crl, the list of certificates that the broker refuses. A certificate's serial number follows from who
// holds it and outlives each renewal, so revoking needs no record of what was issued.

inline constexpr std::string_view kRevocationListFile = "ca.crl";

// Each is 32 lower-case hex digits.
using Serials = std::set<std::string>;

std::string SerialOfNode(const PublicKey& key);
std::string SerialOfObserver(std::string_view name);

// In PEM, once for each CA. It is valid from 1970 to 9999, since a broker refuses every client while its list
// is not.
Result<std::string> MakeRevocationList(const KeyPair& ca, const Serials& serials);

// Fails unless one of these CAs signed it.
Result<Serials> ReadRevocationList(const std::string& pem, const std::string& ca_pem);

}  // namespace edgejobs::pki
