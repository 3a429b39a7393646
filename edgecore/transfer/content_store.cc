#include "edgecore/transfer/content_store.h"

#include <poll.h>

#include <thread>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "edgecore/containerd/image_files.h"
#include "edgecore/containerd/operations.h"
#include "schemas/proto/content.pb.h"
#include "schemas/proto/leases.pb.h"
#include "schemas/proto/snapshots.pb.h"

namespace edgejobs::transfer {
namespace {

namespace content = ::containerd::services::content::v1;
namespace leases = ::containerd::services::leases::v1;
namespace snapshots = ::containerd::services::snapshots::v1;
using containerd::Client;
using containerd::GrpcReply;

constexpr size_t kWriteBytes = size_t{256} << 10;
constexpr Duration kWriterWait = 200ms;
// A site's last node may come hours after its first. The blobs take space until then, whatever the kubelet
// collects.
constexpr Duration kShareLifetime = 12h;
constexpr int64_t kFailedPrecondition = 9;

// containerd's own pulls name a layer's download so.
std::string RefOf(const std::string& digest) { return "layer-" + digest; }

// The stream's next message, or else how it has ended.
tl::expected<std::string, GrpcReply> NextMessage(containerd::GrpcCall& call) {
  for (;;) {
    if (auto message = call.TakeMessage()) return *std::move(message);
    const std::optional<GrpcReply> end = call.Advance();
    if (auto message = call.TakeMessage()) return *std::move(message);
    if (end) return tl::unexpected(*end);
    pollfd ready{call.Socket(), static_cast<short>(POLLIN | (call.WantsToWrite() ? POLLOUT : 0)), 0};
    poll(&ready, 1, -1);
  }
}

tl::unexpected<Error> ErrorOf(const GrpcReply& end, const std::string& socket) {
  const Result<std::string> outcome = containerd::Interpret(end, socket);
  return outcome ? Invalid("containerd has ended a write too soon") : Forward(outcome);
}

containerd::GrpcRequest ReadRequest(const std::string& socket, const std::string& digest, int64_t offset,
                                    int64_t size) {
  content::ReadContentRequest request;
  request.set_digest(digest);
  request.set_offset(offset);
  request.set_size(size);
  return {.socket = socket,
          .method = "containerd.services.content.v1.Content/Read",
          .message = request.SerializeAsString(),
          .metadata = {containerd::kKubeletNamespace},
          .gets_stream = true};
}

}  // namespace

BlobReader::BlobReader(const std::string& socket, const std::string& digest, int64_t offset, int64_t size)
    : socket_(socket), call_(ReadRequest(socket, digest, offset, size)) {}

Result<std::string_view> BlobReader::Next() {
  for (piece_.clear(); piece_.empty();) {
    const auto message = NextMessage(call_);
    if (!message && message.error().status == GrpcReply::kOk) break;
    if (!message) return ErrorOf(message.error(), socket_);
    content::ReadContentResponse response;
    if (!response.ParseFromString(*message)) return Invalid("containerd's reply cannot be read");
    piece_ = std::move(*response.mutable_data());
  }
  return std::string_view(piece_);
}

Result<std::unique_ptr<BlobWriter>> BlobWriter::Open(const std::string& socket, const std::string& lease,
                                                     const std::string& digest, int64_t size) {
  content::WriteContentRequest request;
  request.set_ref(RefOf(digest));
  request.set_total(size);
  request.set_expected(digest);
  // containerd reads all that has arrived each time that a write begins, so one stream carries the whole
  // blob.
  std::unique_ptr<BlobWriter> writer(
      new BlobWriter(socket,
                     {.socket = socket,
                      .method = "containerd.services.content.v1.Content/Write",
                      .message = request.SerializeAsString(),
                      .metadata = {containerd::kKubeletNamespace, "containerd-lease: " + lease},
                      .sends_stream = true,
                      .gets_stream = true},
                     digest, size));
  const Result<> opened = writer->AwaitOffset();
  writer->is_present_ = !opened && opened.error().kind == ErrorKind::kConflict;
  if (opened || writer->is_present_) return writer;
  // It has the status of an outage, so only the wording tells it.
  if (opened.error().message.find(" locked") != std::string::npos)
    return Fail(ErrorKind::kConflict, "{}", opened.error().message);
  return Forward(opened);
}

Result<> BlobWriter::AwaitOffset() {
  const auto message = NextMessage(call_);
  if (!message) return ErrorOf(message.error(), socket_);
  content::WriteContentResponse response;
  if (!response.ParseFromString(*message)) return Invalid("containerd's reply cannot be read");
  sent_ = response.offset();
  return {};
}

Result<> BlobWriter::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kWriteBytes - unsent_.size());
    bytes.remove_prefix(piece.size());
    if (unsent_.append(piece).size() < kWriteBytes) break;
    if (auto flushed = Flush(); !flushed) return flushed;
  }
  return {};
}

Result<> BlobWriter::Flush() {
  if (unsent_.empty()) return {};
  content::WriteContentRequest request;
  request.set_action(content::WRITE);
  request.set_offset(sent_);
  request.set_data(std::exchange(unsent_, {}));
  call_.Send(request.SerializeAsString());
  return AwaitOffset();
}

Result<bool> BlobWriter::Commit() {
  if (auto flushed = Flush(); !flushed) return Forward(flushed);
  content::WriteContentRequest request;
  request.set_action(content::COMMIT);
  request.set_offset(sent_);
  request.set_total(size_);
  request.set_expected(digest_);
  call_.Send(request.SerializeAsString());
  const auto message = NextMessage(call_);
  if (message || message.error().status == GrpcReply::kAlreadyExists) return true;
  if (message.error().status == kFailedPrecondition) return false;
  return ErrorOf(message.error(), socket_);
}

Result<int64_t> SizeOfBlob(containerd::BlockingClient& client, const std::string& digest) {
  content::InfoRequest request;
  request.set_digest(digest);
  const auto blob =
      client.Call<content::InfoResponse>("containerd.services.content.v1.Content/Info", request);
  return blob ? Result<int64_t>(blob->info().size()) : Forward(blob);
}

Result<> Store::FindSnapshotter() {
  auto found =
      client_.Await<containerd::Snapshotter>([](Client& client, Client::Done<containerd::Snapshotter> done) {
        return client.FindSnapshotter(std::move(done));
      });
  if (found) snapshotter_ = *found;
  return WithoutValue(found);
}

std::string Store::Version() {
  const auto ask = [](Client& client, Client::Done<std::string> done) {
    return client.FindVersion(std::move(done));
  };
  return client_.Await<std::string>(ask).value_or("");
}

Result<> Store::Hold(const std::string& type, const std::string& id, const std::string& lease) {
  leases::AddResourceRequest request;
  request.set_id(lease);
  request.mutable_resource()->set_type(type);
  request.mutable_resource()->set_id(id);
  return WithoutValue(
      client_.Call<leases::Empty>("containerd.services.leases.v1.Leases/AddResource", request));
}

// Holding comes first, so that no collection falls between the two calls.
Result<bool> Store::HoldBlob(const std::string& digest) {
  if (auto held = Hold("content", digest, lease_); !held) return Forward(held);
  const Result<int64_t> size = SizeOfBlob(client_, digest);
  return size || IsNotFound(size) ? Result<bool>(size.has_value()) : Forward(size);
}

Result<bool> Store::HoldSnapshot(const std::string& chain_id) {
  if (auto held = Hold("snapshots/" + snapshotter_.name, chain_id, lease_); !held) return Forward(held);
  snapshots::StatSnapshotRequest request;
  request.set_snapshotter(snapshotter_.name);
  request.set_key(chain_id);
  const auto found = client_.Call<snapshots::StatSnapshotResponse>(
      "containerd.services.snapshots.v1.Snapshots/Stat", request);
  return found || IsNotFound(found) ? Result<bool>(found.has_value()) : Forward(found);
}

Result<std::unique_ptr<BlobWriter>> Store::OpenWriter(const std::string& digest, int64_t size) {
  for (;; std::this_thread::sleep_for(kWriterWait)) {
    auto writer = BlobWriter::Open(socket_, lease_, digest, size);
    if (writer || writer.error().kind != ErrorKind::kConflict) return writer;
  }
}

void Store::DropPartialBlob(const std::string& digest) {
  content::AbortRequest request;
  request.set_ref(RefOf(digest));
  static_cast<void>(client_.Call<content::Empty>("containerd.services.content.v1.Content/Abort", request));
}

void Store::DropBlob(const std::string& digest) {
  content::DeleteContentRequest request;
  request.set_digest(digest);
  static_cast<void>(client_.Call<content::Empty>("containerd.services.content.v1.Content/Delete", request));
}

Result<> Store::Unpack(const containerd::StoredImage::Layer& layer, const std::string& parent) {
  return client_.Await<void>([&](Client& client, Client::Done<void> done) {
    return client.UnpackLayer({snapshotter_.name, layer, parent, snapshotter_.directory}, lease_,
                              std::move(done));
  });
}

Result<> Store::Inside(const std::string& chain_id, const std::function<Result<>()>& work) {
  return containerd::ImageFiles::Inside(client_, {snapshotter_.name, chain_id, lease_ + "-base", lease_},
                                        work);
}

Result<> Store::KeepForPeers(const std::string& image, const std::vector<std::string>& digests) {
  leases::CreateRequest request;
  request.set_id("edgejobs-share-" + Random(RandomSeed()).Id());
  (*request.mutable_labels())[containerd::kShareLabel] = Sha256Hex(containerd::StoredName(image));
  (*request.mutable_labels())[containerd::kExpiryLabel] = FormatTime(ReadClocks().wall + kShareLifetime);
  const auto created =
      client_.Call<leases::CreateResponse>("containerd.services.leases.v1.Leases/Create", request);
  if (!created) return Forward(created);
  for (const std::string& digest : digests) {
    if (auto held = Hold("content", digest, request.id()); !held) return held;
  }
  return {};
}

}  // namespace edgejobs::transfer
