#pragma once

#include "broker-bridge/kube/client.h"

namespace edgejobs::cli {

// The object with the user's name in api::kAuthorAnnotation, as the API server knows it. One before
// Kubernetes 1.28 does not say, and the object then names nobody.
Json WithAuthor(kube::BlockingClient& client, Json object);

}  // namespace edgejobs::cli
