#include "broker-bridge/registry/resolver.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/http/url.h"

namespace edgejobs::registry {
namespace {

bool NamesItsRegistry(std::string_view image, const ImageName& parsed) {
  return image.starts_with(parsed.registry + "/") || image.starts_with("index.docker.io/");
}

}  // namespace

Result<std::vector<Query>> QueriesFor(const std::vector<std::string>& images,
                                      const protocol::RegistryCredentials& credentials) {
  std::vector<Query> queries;
  for (size_t index = 0; index < images.size(); ++index) {
    const Result<ImageName> name = ParseImage(images[index]);
    if (!name) return name.error().In(images[index]);
    Query& query = queries.emplace_back(Query{*name});
    for (const protocol::RegistryCredential& credential : credentials) {
      if (std::ranges::count(credential.images, index) > 0) query.credentials.push_back(credential);
    }
  }
  return queries;
}

Result<std::vector<Query>> QueriesAt(std::string_view host, const std::string& token,
                                     const std::vector<std::string>& images) {
  if (images.empty()) return Invalid("registryAPI needs the job to name its image");
  for (const std::string_view scheme : {"https://", "http://"}) {
    if (host.starts_with(scheme)) host.remove_prefix(scheme.size());
  }
  if (host.ends_with('/')) host.remove_suffix(1);

  std::vector<Query> queries;
  for (std::string_view image : images) {
    const Result<ImageName> own = ParseImage(image);
    if (!own) return own.error().In(image);
    if (NamesItsRegistry(image, *own)) image.remove_prefix(image.find('/') + 1);
    const std::string moved = fmt::format("{}/{}", host, image);
    const Result<ImageName> name = ParseImage(moved);
    // A bare word would read as a user of Docker Hub, and send the token there.
    if (!name || !NamesItsRegistry(moved, *name)) {
      return Invalid(
          "registryAPI.host is not a registry; write it like registry.example.com or registry:5000");
    }
    queries.push_back({*name, {{.registry_token = std::string(Trim(token))}}});
  }
  return queries;
}

Resolver::Resolver(EventLoop& loop, Settings settings)
    : settings_(std::move(settings)), guard_(loop), worker_(loop, {.threads_max = kParallelResolutionsMax}) {
  http::StartCurl();
}

void Resolver::Resolve(Result<std::vector<Query>> queries, Done done) {
  if (const size_t waiting = worker_.QueueLength(); waiting >= kWaitingResolutionsMax) {
    queries = Fail(ErrorKind::kUnavailable, "{} jobs are already waiting for registries", waiting);
  }
  if (!queries) return guard_.Post([done = std::move(done), error = Forward(queries)] { done(error); });
  worker_.Add([this, asked = *std::move(queries), done = std::move(done)](const std::stop_token& stop) {
    return [done, digests = LookUpAll(asked, stop)] { done(digests); };
  });
}

Result<Resolver::Digests> Resolver::LookUpAll(const std::vector<Query>& queries,
                                              const std::stop_token& stop) {
  const Instant deadline = ReadClocks().instant + kResolutionTimeMax;
  Http http(settings_, stop);
  StringMap known;  // A tag that is named twice gets one digest, even if it moves meanwhile.
  Digests digests;
  for (const Query& query : queries) {
    std::string& digest = known[query.image.FullRepository() + " " + ReferenceOf(query.image)];
    if (digest.empty()) {
      if (stop.stop_requested() || ReadClocks().instant > deadline) {
        return Fail(ErrorKind::kUnavailable, "the registries took more than {} s",
                    WholeSeconds(kResolutionTimeMax));
      }
      Repository repository(http, limits_, query.image, query.credentials);
      const Result<std::string> found = LookUpDigest(repository);
      if (!found) return found.error().In(query.image.ToText());
      digest = *found;
    }
    digests.push_back(digest);
  }
  return digests;
}

}  // namespace edgejobs::registry
