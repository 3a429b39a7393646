#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "edgecore/containerd/blocking_client.h"

// containerd's blobs, snapshots and leases, as the helper needs them. Every call blocks. Only an outage of
// containerd gives kUnavailable.
namespace edgejobs::transfer {

// Reads one blob, or a part of it.
class BlobReader {
 public:
  // A `size` of zero is all the rest.
  BlobReader(const std::string& socket, const std::string& digest, int64_t offset = 0, int64_t size = 0);

  // The next bytes, valid until the next call. None at the end.
  Result<std::string_view> Next();

 private:
  std::string socket_;
  containerd::GrpcCall call_;
  std::string piece_;
};

// Writes one blob, from where an earlier writer stopped, even if that was containerd's own pull.
class BlobWriter {
 public:
  // Gives kConflict while another writer has the blob.
  static Result<std::unique_ptr<BlobWriter>> Open(const std::string& socket, const std::string& lease,
                                                  const std::string& digest, int64_t size);

  // The store has the whole blob already, and the lease now holds it.
  bool IsPresent() const { return is_present_; }
  int64_t Offset() const { return sent_ + std::ssize(unsent_); }
  // Makes the first write replace what is there, rather than follow it.
  void StartOver() { sent_ = 0; }
  Result<> Write(std::string_view bytes);
  // What is not flushed is lost with the writer.
  Result<> Flush();
  // Gives false unless the bytes have the digest and the size.
  Result<bool> Commit();

 private:
  BlobWriter(std::string socket, const containerd::GrpcRequest& request, std::string digest, int64_t size)
      : socket_(std::move(socket)), call_(request), digest_(std::move(digest)), size_(size) {}
  Result<> AwaitOffset();

  std::string socket_;
  containerd::GrpcCall call_;
  std::string digest_;
  int64_t size_;
  int64_t sent_ = 0;
  std::string unsent_;
  bool is_present_ = false;
};

// The size of a blob that is whole, or kNotFound.
Result<int64_t> SizeOfBlob(containerd::BlockingClient& client, const std::string& digest);

// The store as one lease sees it. Whatever it finds or makes, the lease holds.
class Store {
 public:
  Store(std::string socket, std::string lease)
      : socket_(std::move(socket)), lease_(std::move(lease)), client_({socket_}, {}) {}

  // Call it first.
  Result<> FindSnapshotter();
  const containerd::Snapshotter& Snapshotter() const { return snapshotter_; }
  // Such as "containerd v2.1.9". Empty if it does not say.
  std::string Version();
  const std::string& Socket() const { return socket_; }

  // These give whether it is there.
  Result<bool> HoldBlob(const std::string& digest);
  Result<bool> HoldSnapshot(const std::string& chain_id);

  // Waits while another writer has the blob.
  Result<std::unique_ptr<BlobWriter>> OpenWriter(const std::string& digest, int64_t size);
  // These two do their best, since the lease's end frees the space in any case.
  void DropPartialBlob(const std::string& digest);
  void DropBlob(const std::string& digest);

  Result<> Unpack(const containerd::StoredImage::Layer& layer, const std::string& parent);
  // Runs `work` on a thread whose root is the snapshot.
  Result<> Inside(const std::string& chain_id, const std::function<Result<>()>& work);

  // Holds the blobs under a lease of their own, which ends by itself or with the image.
  Result<> KeepForPeers(const std::string& image, const std::vector<std::string>& digests);

 private:
  Result<> Hold(const std::string& type, const std::string& id, const std::string& lease);

  const std::string socket_;
  const std::string lease_;
  containerd::BlockingClient client_;
  containerd::Snapshotter snapshotter_;
};

}  // namespace edgejobs::transfer
