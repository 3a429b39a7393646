// Tags and pins, which CRI has no calls for.
#include "common/base/clock.h"
#include "edgecore/containerd/operations.h"
#include "schemas/proto/images.pb.h"

namespace edgejobs::containerd {
namespace {

// CRI learns of a change to a name from an event, a moment after the change.
constexpr Duration kPollInterval = 20ms;
constexpr Duration kTagWaitMax = 30s;
constexpr Duration kPinWaitMax = 1s;

constexpr const char* kManagedLabel = "io.cri-containerd.image";
constexpr const char* kPinnedLabel = "io.cri-containerd.pinned";
// A pull replaces the labels of the name that it pulls, and never those of the image's ID. So the pin that
// lasts is on the ID, beside one label for each name that it is pinned for: this prefix, and the name.
constexpr std::string_view kPinnedForLabel = "edgejobs.io/pinned-for.";

// An update that leaves the name's other labels as they are. An empty value removes a label.
images::UpdateImageRequest Labelling(const std::string& name, const images::Descriptor& target,
                                     const StringMap& labels) {
  images::UpdateImageRequest request;
  request.mutable_image()->set_name(name);
  *request.mutable_image()->mutable_target() = target;
  for (const auto& [label, value] : labels) {
    (*request.mutable_image()->mutable_labels())[label] = value;
    request.mutable_update_mask()->add_paths("labels." + label);
  }
  return request;
}

std::vector<std::string> NamesPinnedBy(const images::Image& id) {
  std::vector<std::string> names;
  for (const auto& [label, value] : id.labels()) {
    if (label.starts_with(kPinnedForLabel)) names.push_back(label.substr(kPinnedForLabel.size()));
  }
  return names;
}

std::vector<runner::DatedImage> ListOf(const images::ListImagesResponse& listed) {
  std::set<std::string> pinned;
  std::map<std::string, std::chrono::nanoseconds> arrivals;
  for (const images::Image& image : listed.images()) {
    arrivals[image.name()] = std::chrono::seconds(image.created_at().seconds()) +
                             std::chrono::nanoseconds(image.created_at().nanos());
    for (std::string& name : NamesPinnedBy(image)) pinned.insert(std::move(name));
  }
  protocol::ImageList tags;
  std::map<std::string, bool> by_digest;  // Whether each is pinned.
  for (const images::Image& image : listed.images()) {
    const auto name = ParseImage(image.name());
    if (!name) continue;  // An ID.
    const bool is_pinned = pinned.contains(image.name()) || image.labels().contains(kPinnedLabel);
    if (name->digest.empty()) tags.push_back({image.name(), image.target().digest(), is_pinned});
    if (!name->digest.empty()) by_digest[image.name()] = is_pinned;
  }
  for (protocol::ListedImage& tag : tags) {
    const auto twin =
        by_digest.extract(fmt::format("{}@{}", tag.name.substr(0, tag.name.rfind(':')), tag.digest));
    if (!twin) continue;
    tag.pinned |= twin.mapped();
    // A tag keeps its date when it moves to another image.
    arrivals.at(tag.name) = std::max(arrivals.at(tag.name), arrivals.at(twin.key()));
  }
  for (const auto& [name, is_pinned] : by_digest)
    tags.push_back({name, name.substr(name.find('@') + 1), is_pinned});
  std::vector<runner::DatedImage> dated;
  for (const protocol::ListedImage& tag : tags) dated.push_back({tag, arrivals.at(tag.name)});
  return dated;
}

// Changes names, and watches for CRI to show the change.
class NameChange : public CallChain {
 protected:
  NameChange(Client& client, EventLoop& loop, const std::string& image)
      : CallChain(client), image_(StoredName(image)), timer_(loop, [this] { Look(); }) {}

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

  void Update(const images::UpdateImageRequest& update, Client::Done<images::Empty> done) {
    Ask<images::Empty>("containerd.services.images.v1.Images/Update", update, std::move(done));
  }

  void UpdateOrCreate(const images::UpdateImageRequest& update, const Client::Done<images::Empty>& done) {
    Update(update, [this, update, done](const Result<images::Empty>& updated) {
      if (!IsNotFound(updated)) return done(updated);
      images::CreateImageRequest create;
      *create.mutable_image() = update.image();
      Ask<images::Empty>(
          "containerd.services.images.v1.Images/Create", create, [this, update, done](const auto& created) {
            // Another job may have made the name meanwhile.
            !created&& created.error().kind == ErrorKind::kConflict ? Update(update, done) : done(created);
          });
    });
  }

  // Pins the image with this ID for the sake of `name`.
  void PinId(const std::string& id, const images::Image& name, const Client::Done<images::Empty>& done) {
    const std::string pinned_for = fmt::format("{}{}", kPinnedForLabel, name.name());
    const StringMap labels{{kManagedLabel, "managed"}, {kPinnedLabel, "pinned"}, {pinned_for, "true"}};
    UpdateOrCreate(Labelling(id, name.target(), labels), done);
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

class Tagging final : public NameChange {
 public:
  Tagging(Client& client, EventLoop& loop, const std::string& source, const std::string& tag,
          Client::Done<void> done)
      : NameChange(client, loop, tag), done_(std::move(done)) {
    AskStatus(source, [this, source](const Result<cri::ImageStatusResponse>& status) {
      if (!status) return End(Forward(status));
      id_ = status->image().id();
      Ask<images::GetImageResponse>(kGetImage, GetRequest(StoredName(source)), [this](const auto& found) {
        found ? Point(found->image().target()) : End(Forward(found));
      });
    });
  }

 private:
  void Point(const images::Descriptor& target) {
    images::UpdateImageRequest update = Labelling(image_, target, {{kManagedLabel, "managed"}});
    update.mutable_update_mask()->add_paths("target");
    UpdateOrCreate(update, [this](const Result<images::Empty>& written) { Confirm(written); });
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

class Pinning final : public NameChange {
 public:
  Pinning(Client& client, EventLoop& loop, const std::string& image, Client::Done<bool> done)
      : NameChange(client, loop, image), done_(std::move(done)) {
    AskStatus(image_, [this](const Result<cri::ImageStatusResponse>& status) {
      if (!status) return Abort(status.error());
      if (!status->has_image()) return Abort({ErrorKind::kNotFound, "it was removed meanwhile"});
      Ask<images::GetImageResponse>(kGetImage, GetRequest(image_),
                                    [this, id = status->image().id()](const auto& found) {
                                      found ? Label(id, found->image()) : Abort(found.error());
                                    });
    });
  }

 private:
  void Label(const std::string& id, const images::Image& name) {
    PinId(id, name, [this, name](const Result<images::Empty>& pinned) {
      if (!pinned) return Abort(pinned.error());
      Update(Labelling(image_, name.target(), {{kPinnedLabel, "pinned"}}), [this](const auto& labelled) {
        if (!labelled) return Abort(labelled.error());
        Await(
            kPinWaitMax, [](const cri::Image& shown) { return shown.pinned(); }, std::move(done_));
      });
    });
  }

  void Abort(const Error& error) { std::exchange(done_, nullptr)(error.In("cannot pin it")); }

  Client::Done<bool> done_;
};

// Goes through the pins on images' IDs. It pins a name's new image before it unpins the old, so an
// interruption loses no pin.
class PinSync final : public NameChange {
 public:
  PinSync(Client& client, EventLoop& loop, Client::Done<bool> done)
      : NameChange(client, loop, ""), done_(std::move(done)) {
    images::ListImagesRequest request;
    request.add_filters(R"(name~="^sha256:")");
    Ask<images::ListImagesResponse>("containerd.services.images.v1.Images/List", request,
                                    [this](const auto& listed) {
                                      if (!listed) return End(Forward(listed));
                                      for (const images::Image& id : listed->images()) {
                                        for (std::string& name : NamesPinnedBy(id))
                                          pins_.push_back({id, std::move(name)});
                                      }
                                      Next();
                                    });
  }

 private:
  struct Pin {
    images::Image id;
    std::string name;
  };

  void Next() {
    if (pins_.empty()) return End(any_stays_);
    pin_ = std::move(pins_.back());
    pins_.pop_back();
    Ask<images::GetImageResponse>(kGetImage, GetRequest(pin_.name), [this](const auto& found) {
      if (IsNotFound(found)) return Unpin();
      found ? Follow(found->image()) : End(Forward(found));
    });
  }

  void Follow(const images::Image& name) {
    any_stays_ = true;
    AskStatus(pin_.name, [this, name](const Result<cri::ImageStatusResponse>& status) {
      if (!status) return End(Forward(status));
      const bool moved = status->image().id() != pin_.id.name();
      if (!status->has_image() || (!moved && pin_.id.labels().contains(kPinnedLabel))) return Next();
      PinId(status->image().id(), name, [this, moved](const Result<images::Empty>& pinned) {
        if (!pinned) return End(Forward(pinned));
        moved ? Unpin() : Next();
      });
    });
  }

  // The image stays pinned while another name wants that.
  void Unpin() {
    Ask<images::GetImageResponse>(kGetImage, GetRequest(pin_.id.name()), [this](const auto& found) {
      if (!found) return IsNotFound(found) ? Next() : End(Forward(found));
      std::vector<std::string> others = NamesPinnedBy(found->image());
      std::erase(others, pin_.name);
      StringMap labels{{fmt::format("{}{}", kPinnedForLabel, pin_.name), ""}};
      if (others.empty()) labels[kPinnedLabel] = "";
      Update(Labelling(pin_.id.name(), found->image().target(), labels), [this](const auto& updated) {
        updated || IsNotFound(updated) ? Next() : End(Forward(updated));
      });
    });
  }

  void End(Result<bool> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  Client::Done<bool> done_;
  std::vector<Pin> pins_;
  Pin pin_;
  bool any_stays_ = false;
};

}  // namespace

std::unique_ptr<pull::Pending> StartTagging(Client& client, EventLoop& loop, const std::string& source,
                                            const std::string& tag, Client::Done<void> done) {
  return std::make_unique<Tagging>(client, loop, source, tag, std::move(done));
}

std::unique_ptr<pull::Pending> StartPinning(Client& client, EventLoop& loop, const std::string& image,
                                            Client::Done<bool> done) {
  return std::make_unique<Pinning>(client, loop, image, std::move(done));
}

std::unique_ptr<pull::Pending> StartListing(Client& client,
                                            Client::Done<std::vector<runner::DatedImage>> done) {
  return client.Ask<images::ListImagesResponse>("containerd.services.images.v1.Images/List",
                                                images::ListImagesRequest(),
                                                [done = std::move(done)](const auto& listed) {
                                                  listed ? done(ListOf(*listed)) : done(Forward(listed));
                                                });
}

std::unique_ptr<pull::Pending> StartPinSync(Client& client, EventLoop& loop, Client::Done<bool> done) {
  return std::make_unique<PinSync>(client, loop, std::move(done));
}

}  // namespace edgejobs::containerd
