#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/crypto/keys.h"

// How two nodes know each other: by the keys that the bridge has on their EdgeNodes. The adapter for OpenSSL.
namespace edgejobs::transfer {

struct TlsIdentity {
  std::string certificate_pem;
  std::string key_pem;
};

// A certificate for the node's own key, signed by itself. An asker looks only at the key.
Result<TlsIdentity> MakeTlsIdentity(const PrivateKey& key);
// The key as libcurl pins it.
std::string PinOf(const PublicKey& key);

// An Authorization header. It is of no use at another peer or for another blob.
std::string ProveToPeer(const PrivateKey& asker, const PublicKey& peer, std::string_view digest);
// The text of the key that has made the header, if any has.
std::optional<std::string> FindProvenKey(std::string_view authorization, const PublicKey& peer,
                                         std::string_view digest);

}  // namespace edgejobs::transfer
