#include "edgecore/containerd/client.h"

#include "common/base/log.h"
#include "edgecore/containerd/cri.h"
#include "edgecore/containerd/download.h"
#include "edgecore/containerd/replies.h"
#include "edgecore/containerd/sockets.h"
#include "schemas/proto/content.pb.h"

namespace edgejobs::containerd {
namespace {

namespace content = ::containerd::services::content::v1;
using pull::Pending;

// For questions that containerd answers from memory. One that does not answer counts as down.
constexpr Duration kQueryDeadline = 60s;
constexpr std::string_view kImageService = "runtime.v1.ImageService/";

// A lease ends early if it is deleted or the clock jumps. Like a restart, that is no fault of the image's.
bool LostItsLease(const Error& error, const std::string& lease) {
  return error.message.find(lease) != std::string::npos ||
         error.message.find("lease does not exist") != std::string::npos;
}

// An answer that is known at once, but must come later.
class Deferred : public Pending {
 public:
  Deferred(EventLoop& loop, std::function<void()> answer) : timer_(loop, std::move(answer)) {
    timer_.SetAfter(0ms);
  }

 private:
  Timer timer_;
};

}  // namespace

std::unique_ptr<Pending> Client::InspectImage(const std::string& image, Done<pull::ImageState> done) {
  return FindImage(image, [done = std::move(done)](const Result<StoredImage>& found) {
    if (!found) return done(Forward(found));
    done(static_cast<const pull::ImageState&>(*found));
  });
}

std::unique_ptr<Pending> Client::PullImage(const std::string& image,
                                           const protocol::RegistryCredential& login,
                                           const std::string& lease, Done<void> done) {
  cri::PullImageRequest request;
  request.mutable_image()->set_image(image);
  if (login != protocol::RegistryCredential{}) {
    cri::AuthConfig& auth = *request.mutable_auth();
    auth.set_username(login.username);
    auth.set_password(login.password);
    auth.set_identity_token(login.identity_token);
    auth.set_registry_token(login.registry_token);
  }
  std::vector<std::string> metadata;
  if (!lease.empty()) metadata.push_back("containerd-lease: " + lease);
  return Call({.method = "runtime.v1.ImageService/PullImage",
               .message = request.SerializeAsString(),
               .metadata = std::move(metadata)},
              [lease, done = std::move(done)](Result<std::string> reply) {
                if (reply) return done({});
                if (!lease.empty() && LostItsLease(reply.error(), lease))
                  reply.error().kind = ErrorKind::kUnavailable;
                done(Forward(reply));
              });
}

std::unique_ptr<pull::Download> Client::NewDownload(const std::string& image) {
  return std::make_unique<LeasedDownload>(*this, leases_in_use_, StoredName(image));
}

std::unique_ptr<Pending> Client::FindImageFolder(Done<std::string> done) {
  return FindSnapshotter([done = std::move(done)](const Result<Snapshotter>& snapshotter) {
    snapshotter ? done(snapshotter->folder) : done(Forward(snapshotter));
  });
}

std::unique_ptr<Pending> Client::ReadJson(const std::string& digest, Done<Json> done) {
  content::ReadContentRequest request;
  request.set_digest(digest);
  return Ask<content::ReadContentResponse>("containerd.services.content.v1.Content/Read", request,
                                           [done = std::move(done)](const auto& blob) {
                                             if (!blob) return done(Forward(blob));
                                             done(Json::Parse(blob->data()));
                                           });
}

std::unique_ptr<Pending> Client::ListDownloads(Done<pull::Downloads> done) {
  return Ask<content::ListStatusesResponse>("containerd.services.content.v1.Content/ListStatuses",
                                            content::ListStatusesRequest(),
                                            [done = std::move(done)](const auto& listed) {
                                              if (!listed) return done(Forward(listed));
                                              pull::Downloads downloads;
                                              for (const content::Status& status : listed->statuses())
                                                downloads[status.ref()] = status.offset();
                                              done(std::move(downloads));
                                            });
}

std::unique_ptr<Pending> Client::Query(std::string_view method, std::string message, const std::string& lease,
                                       Done<std::string> done) {
  GrpcRequest request{
      .method = std::string(method), .message = std::move(message), .metadata = {kKubeletNamespace}};
  if (lease.empty()) {
    request.deadline = kQueryDeadline;
  } else {
    request.metadata.push_back("containerd-lease: " + lease);
  }
  return Call(std::move(request), std::move(done));
}

std::unique_ptr<Pending> Client::Call(GrpcRequest request, Done<std::string> done) {
  const Result<std::string> socket = health_ == Health::kUp ? sockets_.front() : FindSocket(sockets_);
  if (!socket) {
    NoteFailure(socket.error(), /*cut_off=*/false);
    return std::make_unique<Deferred>(loop_, [socket, done = std::move(done)] { done(socket); });
  }
  request.socket = *socket;
  const bool is_cri = request.method.starts_with(kImageService);
  return CallGrpc(loop_, request, [this, is_cri, path = *socket, done = std::move(done)](GrpcReply reply) {
    const bool cut_off = reply.cut_off;
    Result<std::string> outcome = Interpret(std::move(reply), path);
    if (!outcome) NoteFailure(outcome.error(), cut_off);
    if (outcome && is_cri) NoteAnswer(path);
    done(std::move(outcome));
  });
}

// These two log only a change, since whoever waits for containerd asks again and again.
void Client::NoteAnswer(const std::string& socket) {
  if (std::exchange(health_, Health::kUp) == Health::kUp) return;
  log::Info("using containerd at {}", socket);
  sockets_ = {socket};
}

void Client::NoteFailure(const Error& error, bool cut_off) {
  if (error.kind != ErrorKind::kUnavailable) return;
  // containerd does some of a call's work after it has answered, so a crash may show only at the next.
  if (cut_off || health_ == Health::kUp) ++crashes_;
  if (std::exchange(health_, Health::kDown) != Health::kDown)
    log::Warning("{}. Jobs wait for it", error.message);
}

}  // namespace edgejobs::containerd
