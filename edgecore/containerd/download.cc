#include "edgecore/containerd/download.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "schemas/proto/content.pb.h"
#include "schemas/proto/leases.pb.h"

namespace edgejobs::containerd {
namespace {

namespace content = ::containerd::services::content::v1;
namespace leases = ::containerd::services::leases::v1;

constexpr const char* kImageLabel = "edgejobs.io/pull";

std::chrono::nanoseconds TimeOf(const leases::Lease& lease) {
  return std::chrono::seconds(lease.created_at().seconds()) +
         std::chrono::nanoseconds(lease.created_at().nanos());
}

// The download that came to its end and did not match its digest, if that is what failed. It would be resumed
// at its end, and fail again, for as long as it is kept.
std::string_view SpoiledDownload(std::string_view failure) {
  constexpr std::string_view kLead = "failed commit on ref \"";
  const size_t at = failure.find(kLead);
  if (at == std::string_view::npos) return {};
  failure.remove_prefix(at + kLead.size());
  return failure.substr(0, failure.find('"'));
}

}  // namespace

LeasedDownload::LeasedDownload(Client& client, std::set<std::string>& in_use, std::string_view image)
    : CallChain(client),
      in_use_(in_use),
      image_key_(Sha256Hex(image)),
      lease_("edgejobs-pull-" + Random(RandomSeed()).Id()) {
  in_use_.insert(lease_);
}

void LeasedDownload::Open(Client::Done<void> done) {
  ListLeases(
      [this, done = std::move(done)](const Result<>& listed) { listed ? CreateLease(done) : done(listed); });
}

void LeasedDownload::ListLeases(Client::Done<void> done) {
  leases::ListRequest request;
  request.add_filters(fmt::format(R"(labels."{}"=="{}")", kImageLabel, image_key_));
  Ask<leases::ListResponse>("containerd.services.leases.v1.Leases/List", request,
                            [this, done = std::move(done)](const auto& found) {
                              if (!found) return done(Forward(found));
                              for (const leases::Lease& lease : found->leases()) {
                                earlier_.push_back(lease.id());
                                since_ = std::min(since_, TimeOf(lease));
                              }
                              done({});
                            });
}

void LeasedDownload::CreateLease(Client::Done<void> done) {
  leases::CreateRequest request;
  request.set_id(lease_);
  (*request.mutable_labels())[kImageLabel] = image_key_;
  (*request.mutable_labels())["containerd.io/gc.expire"] = FormatTime(ReadClocks().wall + kPartialLifetime);
  Ask<leases::CreateResponse>("containerd.services.leases.v1.Leases/Create", request,
                              [this, done = std::move(done)](const auto& created) {
                                if (!created) return done(Forward(created));
                                survey_.emplace(client_, lease_, std::min(since_, TimeOf(created->lease())));
                                done({});
                              });
}

void LeasedDownload::Measure(bool pulled, Client::Done<std::optional<pull::Extent>> done) {
  survey_->Measure(pulled, std::move(done));
}

void LeasedDownload::Close(Ending ending, std::string_view failure, std::function<void()> done) {
  const auto release = [this, ending, done = std::move(done)] {
    std::vector<std::string> doomed;
    if (ending == Ending::kComplete || ending == Ending::kAbandoned) doomed = earlier_;
    std::erase_if(doomed, [this](const std::string& lease) { return in_use_.contains(lease); });
    if (survey_ && ending != Ending::kAdvanced) doomed.push_back(lease_);
    DeleteLeases(std::move(doomed), ending == Ending::kAbandoned, done);
  };
  if (!survey_) return ListLeases([release](const Result<>& /*listed*/) { release(); });
  survey_->Cancel();
  content::AbortRequest request;
  request.set_ref(std::string(SpoiledDownload(failure)));
  if (request.ref().empty()) return release();
  Ask<content::Empty>("containerd.services.content.v1.Content/Abort", request,
                      [release](const auto& /*aborted*/) { release(); });
}

void LeasedDownload::DeleteLeases(std::vector<std::string> doomed, bool at_once, std::function<void()> done) {
  if (doomed.empty()) return done();
  leases::DeleteRequest request;
  request.set_id(doomed.back());
  doomed.pop_back();
  request.set_sync(at_once && doomed.empty());
  Ask<leases::Empty>("containerd.services.leases.v1.Leases/Delete", request,
                     [this, doomed, at_once, done = std::move(done)](const auto& deleted) {
                       if (!deleted && !IsNotFound(deleted)) {
                         log::Warning("a pull's lease stays until it expires: {}", deleted.error().message);
                       }
                       DeleteLeases(doomed, at_once, done);
                     });
}

}  // namespace edgejobs::containerd
