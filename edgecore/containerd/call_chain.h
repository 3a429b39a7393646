#pragma once

#include <memory>
#include <string_view>

#include "edgecore/containerd/client.h"

namespace edgejobs::containerd {

// Work that takes several calls to containerd, one after the other.
class CallChain : public pull::Pending {
 protected:
  explicit CallChain(Client& client) : client_(client) {}

  // Cancels the call before it, if that is still open.
  template <typename Response, typename Request>
  void Ask(std::string_view method, const Request& request, Client::Done<Response> done) {
    call_ = client_.Ask<Response>(method, request, std::move(done));
  }

  Client& client_;
  std::unique_ptr<pull::Pending> call_;
};

}  // namespace edgejobs::containerd
