#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "common/async/worker.h"
#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"
#include "common/registry/images.h"

namespace edgejobs::registry {

// An image to look up, and the credentials to try for it.
struct Query {
  ImageName image;
  protocol::RegistryCredentials credentials;
};

// Asks each image's own registry, with the credentials that list the image's index.
Result<std::vector<Query>> QueriesFor(const std::vector<std::string>& images,
                                      const protocol::RegistryCredentials& credentials);

// Asks as KubeEdge's registryAPI does: for "<host>/<image>", with `token`, if any, as the bearer token. If an
// image names a registry, `host` takes its place.
Result<std::vector<Query>> QueriesAt(std::string_view host, const std::string& token,
                                     const std::vector<std::string>& images);

inline constexpr size_t kParallelResolutionsMax = 8;
inline constexpr size_t kWaitingResolutionsMax = 1024;
// No further image of one resolution is asked for after this long.
inline constexpr Duration kResolutionTimeMax = 5min;

// Turns tags into digests, on threads that live only while they have work. Only for use on the loop's thread.
// Destroying it cancels all work, and no answer follows.
class Resolver {
 public:
  using Digests = std::vector<std::string>;
  using Done = std::function<void(const Result<Digests>&)>;

  Resolver(EventLoop& loop, Settings settings);

  // `done` is called later, on the loop, with a digest for each query or else the first error.
  // ErrorKind::kUnavailable means that asking again may help.
  void Resolve(Result<std::vector<Query>> queries, Done done);

 private:
  // Runs on the worker's threads.
  Result<Digests> LookUpAll(const std::vector<Query>& queries, const std::stop_token& stop);

  const Settings settings_;
  RateLimits limits_;
  CallbackGuard guard_;
  Worker worker_;
};

}  // namespace edgejobs::registry
