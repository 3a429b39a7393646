// The Client's work on the names of images, which CRI has no calls for.
#include "common/image_name.h"
#include "edgecore/containerd/cri.h"
#include "edgecore/containerd/errand.h"
#include "schemas/proto/images.pb.h"

namespace edgejobs::containerd {
namespace {

namespace images = ::containerd::services::images::v1;

// CRI learns of a change to a name from an event, a moment after the change.
constexpr Duration kPollInterval = 20ms;
constexpr Duration kTagWaitMax = 30s;
constexpr Duration kPinWaitMax = 1s;

constexpr std::string_view kGet = "containerd.services.images.v1.Images/Get";
constexpr std::string_view kUpdate = "containerd.services.images.v1.Images/Update";

images::GetImageRequest GetRequest(const std::string& image) {
  images::GetImageRequest request;
  request.set_name(StoredName(image));
  return request;
}

// An update that leaves the name's other labels as they are.
images::UpdateImageRequest Labelling(const std::string& image, const std::string& label,
                                     const std::string& value) {
  images::UpdateImageRequest request;
  request.mutable_image()->set_name(StoredName(image));
  // From 1.7 on, containerd crashes on a request that has no target, even if the mask leaves it out.
  request.mutable_image()->mutable_target();
  (*request.mutable_image()->mutable_labels())[label] = value;
  request.mutable_update_mask()->add_paths("labels." + label);
  return request;
}

// Changes a name, and watches for CRI to show the change.
class Change : public Errand {
 protected:
  Change(Client& client, EventLoop& loop, std::string image)
      : Errand(client), image_(std::move(image)), timer_(loop, [this] { Look(); }) {}

  // `done` is told whether `shows` came to hold in time.
  void Await(Duration wait, std::function<bool(const cri::Image&)> shows, Client::Done<bool> done) {
    deadline_ = ReadClocks().instant + wait;
    shows_ = std::move(shows);
    seen_ = std::move(done);
    Look();
  }

  void AskStatus(const std::string& image, Client::Done<cri::ImageStatusResponse> done) {
    Ask<cri::ImageStatusResponse>(kImageStatus, StatusRequest(image), std::move(done));
  }

  const std::string image_;

 private:
  void Look() {
    const bool is_last = ReadClocks().instant >= deadline_;
    AskStatus(image_, [this, is_last](const Result<cri::ImageStatusResponse>& status) {
      if (!status) return std::exchange(seen_, nullptr)(Forward(status));
      const bool shown = status->has_image() && shows_(status->image());
      if (shown || is_last) return std::exchange(seen_, nullptr)(shown);
      timer_.SetAfter(kPollInterval);
    });
  }

  Timer timer_;
  Instant deadline_;
  std::function<bool(const cri::Image&)> shows_;
  Client::Done<bool> seen_;
};

class Tagging final : public Change {
 public:
  Tagging(Client& client, EventLoop& loop, const std::string& source, std::string tag,
          Client::Done<void> done)
      : Change(client, loop, std::move(tag)), done_(std::move(done)) {
    AskStatus(source, [this, source](const Result<cri::ImageStatusResponse>& status) {
      if (!status) return End(Forward(status));
      id_ = status->image().id();
      Ask<images::GetImageResponse>(kGet, GetRequest(source), [this](const auto& found) {
        found ? Point(found->image().target()) : End(Forward(found));
      });
    });
  }

 private:
  void Point(const images::Descriptor& target) {
    images::UpdateImageRequest update = Labelling(image_, "io.cri-containerd.image", "managed");
    *update.mutable_image()->mutable_target() = target;
    update.mutable_update_mask()->add_paths("target");
    Ask<images::Empty>(kUpdate, update, [this, update](const auto& updated) {
      if (!IsNotFound(updated)) return Confirm(updated);
      images::CreateImageRequest create;
      *create.mutable_image() = update.image();
      Ask<images::Empty>("containerd.services.images.v1.Images/Create", create, [this](const auto& created) {
        // Another job may have made the name meanwhile. What counts is what CRI shows.
        Confirm(!created && created.error().kind == ErrorKind::kConflict ? images::Empty() : created);
      });
    });
  }

  void Confirm(const Result<images::Empty>& written) {
    if (!written) return End(Forward(written));
    const auto shows = [this](const cri::Image& image) { return image.id() == id_; };
    Await(kTagWaitMax, shows, [this](const Result<bool>& shown) {
      if (!shown) return End(Forward(shown));
      if (*shown) return End({});
      End(Invalid("the tag was set, but CRI shows another image under it; is something else moving it?"));
    });
  }

  void End(Result<> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  std::string id_;
  Client::Done<void> done_;
};

class Pinning final : public Change {
 public:
  Pinning(Client& client, EventLoop& loop, std::string image, Client::Done<bool> done)
      : Change(client, loop, std::move(image)) {
    Ask<images::Empty>(kUpdate, Labelling(image_, "io.cri-containerd.pinned", "pinned"),
                       [this, done = std::move(done)](const auto& updated) {
                         if (!updated) return done(updated.error().In("cannot pin it"));
                         Await(
                             kPinWaitMax, [](const cri::Image& shown) { return shown.pinned(); }, done);
                       });
  }
};

}  // namespace

std::string StoredName(const std::string& image) {
  auto name = ParseImage(image);
  if (!name) return NormalizeImage(image);
  if (!name->digest.empty()) name->tag.clear();
  if (name->digest.empty() && name->tag.empty()) name->tag = "latest";
  return name->ToText();
}

std::unique_ptr<actions::Pending> Client::FindDigest(const std::string& image, Done<std::string> done) {
  return Ask<images::GetImageResponse>(kGet, GetRequest(image), [done = std::move(done)](const auto& found) {
    if (!found && !IsNotFound(found)) return done(Forward(found));
    done(found ? found->image().target().digest() : "");
  });
}

std::unique_ptr<actions::Pending> Client::TagImage(const std::string& source, const std::string& tag,
                                                   Done<void> done) {
  return std::make_unique<Tagging>(*this, loop_, source, tag, std::move(done));
}

std::unique_ptr<actions::Pending> Client::PinImage(const std::string& image, Done<bool> done) {
  return std::make_unique<Pinning>(*this, loop_, image, std::move(done));
}

}  // namespace edgejobs::containerd
