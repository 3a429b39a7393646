#include "edgecore/containerd/client.h"

#include "common/base/log.h"
#include "common/protocol/image_name.h"
#include "edgecore/containerd/operations.h"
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

std::string StoredName(const std::string& image) {
  auto name = ParseImage(image);
  if (!name) return NormalizeImage(image);
  if (!name->digest.empty()) name->tag.clear();
  if (name->digest.empty() && name->tag.empty()) name->tag = "latest";
  return name->ToText();
}

Result<std::string> Interpret(GrpcReply reply, const std::string& socket) {
  if (reply.status == GrpcReply::kOk) return std::move(reply.message);
  // While its CRI plugin starts, containerd says so with no status of its own.
  if (reply.status == GrpcReply::kUnavailable || reply.message == "server is not initialized yet") {
    return Fail(ErrorKind::kUnavailable, "containerd at {} is unavailable: {}", socket, reply.message);
  }
  if (reply.status == GrpcReply::kUnimplemented && reply.message.starts_with("unknown service containerd.")) {
    return Invalid("the runtime at {} is not containerd, which is the only one that the agent supports",
                   socket);
  }
  if (reply.status == GrpcReply::kUnimplemented && reply.message.starts_with("unknown service")) {
    return Invalid(
        "containerd at {} does not serve CRI ({}), so no kubelet uses it; it may be Docker's. Name the "
        "kubelet's socket with --runtime-socket. Only if this is that socket, take \"cri\" out of "
        "disabled_plugins in containerd's configuration",
        socket, reply.message);
  }
  if (reply.status == GrpcReply::kNotFound) return Fail(ErrorKind::kNotFound, "{}", reply.message);
  if (reply.status == GrpcReply::kAlreadyExists) return Fail(ErrorKind::kConflict, "{}", reply.message);
  // The rest are ordinary failures, CANCELLED included: a call that we cancel gets no reply at all.
  if (reply.message.empty()) return Invalid("containerd answered with gRPC status {}", reply.status);
  return Invalid("{}", reply.message);
}

// containerd gives these no status of their own, so its wording is all that tells them.
pull::FailureCause Client::CauseOf(const Error& error) const {
  if (error.message.find("no space left on device") != std::string::npos)
    return pull::FailureCause::kDiskSpace;
  if (error.message.find(": 429 ") != std::string::npos) return pull::FailureCause::kRateLimit;
  return pull::FailureCause::kOther;
}

std::unique_ptr<Pending> Client::InspectImage(const std::string& image, Done<pull::ImageState> done) {
  return FindImage(image, [done = std::move(done)](const Result<StoredImage>& found) {
    if (!found) return done(Forward(found));
    done(static_cast<const pull::ImageState&>(*found));
  });
}

std::unique_ptr<Pending> Client::PullImage(const std::string& image,
                                           const protocol::RegistryCredential& credential,
                                           const std::string& lease, Done<void> done) {
  cri::PullImageRequest request;
  request.mutable_image()->set_image(image);
  if (credential != protocol::RegistryCredential{}) {
    cri::AuthConfig& auth = *request.mutable_auth();
    auth.set_username(credential.username);
    auth.set_password(credential.password);
    auth.set_identity_token(credential.identity_token);
    auth.set_registry_token(credential.registry_token);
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
  return NewLeasedDownload(*this, leases_in_use_, StoredName(image));
}

std::unique_ptr<Pending> Client::FindDigest(const std::string& image, Done<std::string> done) {
  return Ask<images::GetImageResponse>(kGetImage, GetRequest(StoredName(image)),
                                       [done = std::move(done)](const auto& found) {
                                         if (!found && !IsNotFound(found)) return done(Forward(found));
                                         done(found ? found->image().target().digest() : "");
                                       });
}

std::unique_ptr<Pending> Client::TagImage(const std::string& source, const std::string& tag,
                                          Done<void> done) {
  return StartTagging(*this, loop_, source, tag, std::move(done));
}

std::unique_ptr<Pending> Client::PinImage(const std::string& image, Done<bool> done) {
  return StartPinning(*this, loop_, image, std::move(done));
}

std::unique_ptr<Pending> Client::SyncPins(Done<bool> done) {
  return StartPinSync(*this, loop_, std::move(done));
}

std::unique_ptr<Pending> Client::RemoveImage(const std::string& image, const std::vector<std::string>& wanted,
                                             Done<bool> done) {
  return StartRemoval(*this, image, wanted, std::move(done));
}

std::unique_ptr<Pending> Client::UnpackImage(const std::string& image, const std::string& lease,
                                             Done<void> done) {
  return StartUnpacking(*this, image, lease, std::move(done));
}

std::unique_ptr<Pending> Client::FindSnapshotter(Done<Snapshotter> done) {
  return StartSnapshotterSearch(*this, std::move(done));
}

std::unique_ptr<Pending> Client::UnpackLayer(LayerToUnpack layer, const std::string& lease, Done<void> done) {
  return StartLayerUnpacking(*this, std::move(layer), lease, std::move(done));
}

std::unique_ptr<Pending> Client::ListImages(Done<std::vector<runner::DatedImage>> done) {
  return StartListing(*this, std::move(done));
}

std::unique_ptr<Pending> Client::FindVersion(Done<std::string> done) {
  return Ask<cri::VersionResponse>(
      "runtime.v1.RuntimeService/Version", cri::VersionRequest(),
      [done = std::move(done)](const auto& reply) {
        if (!reply) return done(Forward(reply));
        done(fmt::format("{} {}", reply->runtime_name(), reply->runtime_version()));
      });
}

std::unique_ptr<Pending> Client::FindImage(const std::string& image, Done<StoredImage> done) {
  return StartInspection(*this, image, std::move(done));
}

std::unique_ptr<Pending> Client::FindImageDirectory(Done<std::string> done) {
  return FindSnapshotter([done = std::move(done)](const Result<Snapshotter>& snapshotter) {
    snapshotter ? done(snapshotter->directory) : done(Forward(snapshotter));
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
