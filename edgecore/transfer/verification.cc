#include "edgecore/transfer/verification.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/registry/cosign.h"
#include "edgecore/containerd/sockets.h"
#include "edgecore/transfer/node_registry.h"

namespace edgejobs::transfer {
namespace {

class Verification {
 public:
  Verification(const pull::VerifyOrder& order, registry::Repository& repository)
      : order_(order), repository_(repository) {}

  // Empty if nothing that would do is signed.
  Result<std::string> FindSigned() {
    const std::string& wanted = order_.wanted_digest;
    const std::string& known = wanted.empty() ? order_.present_digest : wanted;
    if (auto found = IfSigned(known); !found || !found->empty()) return found;

    // The name may stand for an index, whose signature covers all that it lists.
    const ImageName& name = repository_.Name();
    const auto top = GetDocument(repository_, name.tag.empty() ? registry::ReferenceOf(name) : name.tag);
    const auto listed = top ? ListManifests(repository_, *top) : Forward(top);
    // The node has the image, and the registry has neither it nor a signature.
    if (IsNotFound(listed) && !order_.present_digest.empty()) return "";
    if (!listed) return Forward(listed);
    const bool lists_known = std::ranges::count(*listed, known, &registry::ListedManifest::digest) > 0;
    if (top->digest != known && (wanted.empty() || lists_known)) {
      auto found = IfSigned(top->digest);
      if (!found || !found->empty()) return found && lists_known ? known : found;
    }
    // Or this platform's manifest alone is signed. A name that has the index's digest cannot stand for that.
    if (!name.digest.empty() || (!wanted.empty() && wanted != top->digest)) return "";
    const auto own = ManifestForThisNode(*listed);
    return own && own->digest != top->digest ? IfSigned(own->digest) : "";
  }

  const std::vector<std::string>& Tried() const { return tried_; }

 private:
  Result<std::string> IfSigned(const std::string& digest) {
    if (digest.empty()) return "";
    tried_.push_back(ShortDigest(digest));
    const auto is_signed = HasSignature(repository_, digest, order_.keys);
    return is_signed ? Result<std::string>(*is_signed ? digest : "") : Forward(is_signed);
  }

  const pull::VerifyOrder& order_;
  registry::Repository& repository_;
  std::vector<std::string> tried_;
};

}  // namespace

pull::PullReport VerifyImage(const pull::VerifyOrder& order) {
  const auto name = ParseImage(order.pull.image);
  const auto socket = name ? containerd::FindSocket(order.pull.sockets) : Forward(name);
  if (!socket) return {.failure = socket.error()};
  Store store(*socket, "");
  auto hosts = HostsFor(order.pull, store, name->registry);
  if (!hosts) return {.failure = hosts.error()};

  registry::Http http(NodeSettings(), {});
  registry::RateLimits limits;
  registry::Repository repository(http, limits, *name, order.pull.credentials, *std::move(hosts));
  Verification verification(order, repository);
  const auto digest = verification.FindSigned();
  if (!digest) return {.failure = digest.error(), .is_rate_limited = limits.HasAny()};
  if (!digest->empty()) return {.digest = *digest};
  return {.failure = Invalid("the registry has no signature of {} by a key in the node's signedImages",
                             Join(verification.Tried(), " or "))
                         .value(),
          .is_unsigned = true};
}

}  // namespace edgejobs::transfer
