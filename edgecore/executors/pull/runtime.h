#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/base/time.h"
#include "common/protocol/registry_credentials.h"
#include "edgecore/runner/pruning.h"

namespace edgejobs::pull {

// Work in progress. Destroying it cancels the work, and its callback is then never called.
class Pending {
 public:
  virtual ~Pending() = default;
};

// Bytes so far, for each download that has not finished.
using Downloads = std::map<std::string, int64_t>;

// How far one image's download has come. Layers that the node had before do not count.
struct Extent {
  int64_t bytes = 0;
  int64_t total_bytes = 0;
  int64_t disk_bytes = 0;  // The least that the rest will take on the disk.
  std::string directory;   // On that disk.
};

// What a node has under an image's name.
struct ImageState {
  enum class Stage {
    kAbsent,
    kNotAnImage,  // Such as a Helm chart.
    kIncomplete,  // A layer is neither unpacked nor stored.
    kPacked,      // Every layer is there, and some are not unpacked.
    kUnpacked,
  };

  Stage stage = Stage::kAbsent;
  std::string config_type;  // A media type, which says what kind of thing it is.
  std::string os;
  std::string architecture;
  bool has_other_tags = false;
};

// One attempt's hold on what it fetches of an image. Whatever it holds when it is destroyed is kept for its
// lifetime, and the next attempt goes on from there. Each call cancels the one before it.
class Download {
 public:
  enum class Outcome {
    kComplete,   // Lets go of all that was kept for the image.
    kAbandoned,  // The same, and waits until the space is free. With no Open, also what peers may ask for.
    kAdvanced,   // Keeps what has arrived.
    kFruitless,  // Keeps only what earlier attempts kept.
  };

  virtual ~Download() = default;

  virtual void Open(Duration lifetime, std::function<void(Result<>)> done) = 0;
  // For Runtime::PullImage, once open.
  virtual const std::string& Lease() const = 0;
  // Once open. Gives nothing until the runtime has the manifest. `pulled` says that the pull has succeeded.
  virtual void Measure(bool pulled, std::function<void(Result<std::optional<Extent>>)> done) = 0;
  // Needs no Open. A layer that the pull's `failure` shows to be corrupt is never kept. `done` may be called
  // at once.
  virtual void Close(Outcome outcome, std::string_view failure, std::function<void()> done) = 0;
};

// The failures of a pull that are treated in a way of their own. No retry can help with the last two.
enum class FailureCause { kOther, kDiskSpace, kRateLimit, kSuspended, kFinal, kUnsigned };

// What the actions need of a container runtime. Callbacks come later, on the event loop, and may destroy
// their Pending. ErrorKind::kUnavailable means that the runtime itself is down, or went down; whatever it
// reports about an image or a registry has another kind.
class Runtime {
 public:
  template <typename T>
  using Done = std::function<void(Result<T>)>;

  virtual ~Runtime() = default;

  // How often the runtime has been seen to go down, during a call or after one.
  virtual int64_t Crashes() const = 0;
  // Of an error that PullImage or UnpackImage gave.
  virtual FailureCause CauseOf(const Error& error) const = 0;

  virtual std::unique_ptr<Pending> InspectImage(const std::string& image, Done<ImageState> done) = 0;
  // Unpacks a kPacked image for the kubelet's containers. Has no deadline, and needs an open Download's
  // lease.
  virtual std::unique_ptr<Pending> UnpackImage(const std::string& image, const std::string& lease,
                                               Done<void> done) = 0;
  // Has no deadline. An empty credential pulls anonymously. With no lease, an interrupted pull keeps nothing.
  virtual std::unique_ptr<Pending> PullImage(const std::string& image,
                                             const protocol::RegistryCredential& credential,
                                             const std::string& lease, Done<void> done) = 0;
  virtual std::unique_ptr<Download> NewDownload(const std::string& image) = 0;
  // The digest of the manifest or index that the name stands for on this node. Empty if there is none.
  virtual std::unique_ptr<Pending> FindDigest(const std::string& image, Done<std::string> done) = 0;
  // Makes `tag` a name of the image `source`, and ends once the kubelet would see that.
  virtual std::unique_ptr<Pending> TagImage(const std::string& source, const std::string& tag,
                                            Done<void> done) = 0;
  // Labels the image against the kubelet's garbage collection. Gives whether the runtime honours the label.
  virtual std::unique_ptr<Pending> PinImage(const std::string& image, Done<bool> done) = 0;
  // Moves each pin to the image that its name stands for now. Gives whether the node has any pin.
  virtual std::unique_ptr<Pending> SyncPins(Done<bool> done) = 0;
  // Gives whether the node had the image, and refuses one that a container uses, with kConflict. Of an image
  // that has other tags, or is one of `wanted` by another name, only the tag goes.
  virtual std::unique_ptr<Pending> RemoveImage(const std::string& image,
                                               const std::vector<std::string>& wanted, Done<bool> done) = 0;
  // Each tag, and each name with a digest that no tag stands for.
  virtual std::unique_ptr<Pending> ListImages(Done<std::vector<runner::DatedImage>> done) = 0;
  // The first that listens is the runtime's.
  virtual const std::vector<std::string>& Sockets() const = 0;

  // A directory on the file system that holds the images.
  virtual std::unique_ptr<Pending> FindImageDirectory(Done<std::string> done) = 0;
  virtual std::unique_ptr<Pending> ListDownloads(Done<Downloads> done) = 0;
};

}  // namespace edgejobs::pull
