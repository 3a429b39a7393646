#include "broker-bridge/pki/tokens.h"

#include "broker-bridge/pki/certificates.h"
#include "common/crypto/pem.h"
#include "common/protocol/enrollment.h"

namespace edgejobs::pki {

Result<TokenFile> MakeToken(const Fleet& fleet, const KeyPair& ca, const std::string& name,
                            Duration lifetime) {
  const auto tls_key = MakeTlsKey();
  const auto public_half = tls_key ? PublicHalfOf(*tls_key) : tls_key;
  const auto issuer = public_half ? Issuer::For(ca) : Forward(public_half);
  if (!issuer) return Forward(issuer);
  const PrivateKey key = PrivateKey::Generate();
  TokenFile token{name, key, fleet.signing_keys.back().Public(), fleet.topics,
                  JoinFor(fleet, name, key.Public(), "").broker};
  token.broker.key_pem = *tls_key;
  for (protocol::Seat seat{key.Public().Fingerprint()}; seat.number < protocol::kSeatsPerToken;
       ++seat.number) {
    const auto pair =
        issuer->IssueClient(seat.Identity(), lifetime, {SerialOfNode(key.Public()), *public_half});
    if (!pair) return Forward(pair);
    token.certificates.push_back(pair->certificate);
  }
  return token;
}

}  // namespace edgejobs::pki
