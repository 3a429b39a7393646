#include "broker-bridge/registry/resolver.h"
#include "broker-bridge/http/url.h"
#include "common/base/clock.h"

namespace edgejobs::registry {

Resolver::Resolver(EventLoop& loop, Settings settings)
    : settings_(std::move(settings)), guard_(loop), worker_(loop, {.threads_max = kParallelResolutionsMax}) {
  http::StartCurl();
}

void Resolver::Resolve(Result<std::vector<Question>> questions, Done done) {
  if (const size_t waiting = worker_.QueueLength(); waiting >= kWaitingResolutionsMax) {
    questions = Fail(ErrorKind::kUnavailable, "{} jobs are waiting for registries already", waiting);
  }
  if (!questions) return guard_.Post([done = std::move(done), error = Forward(questions)] { done(error); });
  worker_.Add([this, asked = *std::move(questions), done = std::move(done)](const std::stop_token& stop) {
    return [done, digests = LookUpAll(asked, stop)] { done(digests); };
  });
}

Result<Resolver::Digests> Resolver::LookUpAll(const std::vector<Question>& questions,
                                              const std::stop_token& stop) {
  const Instant deadline = ReadClocks().instant + kResolutionTimeMax;
  Http http(settings_.authority_file, stop);
  StringMap known;  // A tag that is named twice gets one digest, even if it moves meanwhile.
  Digests digests;
  for (const Question& question : questions) {
    std::string& digest = known[ManifestAddress(question.image) + question.image.digest];
    if (digest.empty()) {
      if (stop.stop_requested() || ReadClocks().instant > deadline) {
        return Fail(ErrorKind::kUnavailable, "the registries took more than {} s",
                    WholeSeconds(kResolutionTimeMax));
      }
      const Result<std::string> found =
          LookUpDigest(http, limits_, settings_, question.image, question.logins);
      if (!found) return found.error().In(question.image.ToText());
      digest = *found;
    }
    digests.push_back(digest);
  }
  return digests;
}

}  // namespace edgejobs::registry
