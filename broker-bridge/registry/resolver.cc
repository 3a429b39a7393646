#include "broker-bridge/registry/resolver.h"
#include "broker-bridge/http/url.h"
#include "common/base/clock.h"

namespace edgejobs::registry {

Resolver::Resolver(EventLoop& loop, Settings settings) : loop_(loop), settings_(std::move(settings)) {
  http::StartCurl();
}

Resolver::~Resolver() {
  *cancelled_ = true;
  for (std::thread& thread : threads_) thread.join();
}

void Resolver::Resolve(Result<std::vector<Question>> questions, Done done) {
  if (waiting_.size() >= kWaitingResolutionsMax) {
    questions = Fail(ErrorKind::kUnavailable, "{} jobs are waiting for registries already", waiting_.size());
  }
  if (!questions)
    return PostUnlessCancelled([done = std::move(done), error = Forward(questions)] { done(error); });
  waiting_.push_back({*std::move(questions), std::move(done)});
  StartWaiting();
}

void Resolver::StartWaiting() {
  for (; !waiting_.empty() && threads_.size() < kParallelResolutionsMax; waiting_.pop_front()) {
    const auto thread = threads_.emplace(threads_.end());
    *thread = std::thread([this, thread, resolution = std::move(waiting_.front())] {
      PostUnlessCancelled([this, thread, done = resolution.done, digests = Answer(resolution.questions)] {
        thread->join();
        threads_.erase(thread);
        StartWaiting();
        done(digests);
      });
    });
  }
}

Result<Resolver::Digests> Resolver::Answer(const std::vector<Question>& questions) const {
  const Instant deadline = ReadClocks().instant + kResolutionTimeMax;
  Http http(settings_.authority_file, *cancelled_);
  StringMap known;  // A tag that is named twice gets one digest, even if it moves meanwhile.
  Digests digests;
  for (const Question& question : questions) {
    std::string& digest = known[ManifestAddress(question.image) + question.image.digest];
    if (digest.empty()) {
      if (*cancelled_ || ReadClocks().instant > deadline) {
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

void Resolver::PostUnlessCancelled(std::function<void()> work) const {
  loop_.Post([cancelled = cancelled_, work = std::move(work)] {
    if (!*cancelled) work();
  });
}

}  // namespace edgejobs::registry
