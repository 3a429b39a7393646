// The removal of images. CRI would remove one that a container uses, and all of its tags at once.
#include <algorithm>

#include "common/protocol/image_name.h"
#include "edgecore/containerd/operations.h"
#include "schemas/proto/containers.pb.h"
#include "schemas/proto/images.pb.h"

namespace edgejobs::containerd {
namespace {

namespace containers = ::containerd::services::containers::v1;

bool Contains(const auto& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

class Removal final : public CallChain {
 public:
  Removal(Client& client, const std::string& image, const std::vector<std::string>& wanted,
          Client::Done<bool> done)
      : CallChain(client), name_(StoredName(image)), done_(std::move(done)) {
    for (const std::string& other : wanted) wanted_.push_back(StoredName(other));
    Ask<cri::ImageStatusResponse>(kImageStatus, StatusRequest(name_), [this](const auto& status) {
      if (!status) return End(Forward(status));
      if (!ParseImage(name_) && !IsDigest(name_)) {
        return End(
            ParseImage(name_).error().In("it is not an image's name or ID, and patterns are not supported"));
      }
      if (status->has_image()) return Plan(status->image());
      // containerd may hold something under the name that CRI cannot read.
      names_ = {name_};
      only_the_tag_ = true;
      CheckOtherContainers();
    });
  }

 private:
  void Plan(const cri::Image& image) {
    names_.assign(image.repo_tags().begin(), image.repo_tags().end());
    names_.insert(names_.end(), image.repo_digests().begin(), image.repo_digests().end());
    names_.push_back(image.id());
    const bool is_tag = Contains(image.repo_tags(), name_);
    const auto wanted = std::ranges::find_first_of(names_, wanted_);
    if (Contains(wanted_, name_) || (wanted != names_.end() && !is_tag)) {
      return End(Fail(ErrorKind::kConflict,
                      "it is an image that this job pulls; take it out of images or of removeImages"));
    }
    only_the_tag_ = is_tag && (wanted != names_.end() || image.repo_tags_size() > 1);
    CheckPods();
  }

  // CRI knows a container's image by its ID, which stays true when a tag moves.
  void CheckPods() {
    Ask<cri::ListContainersResponse>("runtime.v1.RuntimeService/ListContainers", cri::ListContainersRequest(),
                                     [this](const auto& listed) {
                                       if (!listed) return End(Forward(listed));
                                       for (const cri::Container& container : listed->containers()) {
                                         if (Contains(names_, container.image_ref()))
                                           return Refuse(container.id());
                                         cleared_.push_back(container.id());
                                       }
                                       CheckOtherContainers();
                                     });
  }

  // Pod sandboxes, and containers that were made without CRI.
  void CheckOtherContainers() {
    containers::ListContainersRequest request;
    for (const std::string& name : names_) request.add_filters(fmt::format(R"(image=="{}")", name));
    Ask<containers::ListContainersResponse>(
        "containerd.services.containers.v1.Containers/List", request, [this](const auto& listed) {
          if (!listed) return End(Forward(listed));
          for (const containers::Container& container : listed->containers()) {
            if (!Contains(cleared_, container.id())) return Refuse(container.id());
          }
          only_the_tag_ ? RemoveTag() : RemoveWhole();
        });
  }

  void RemoveTag() {
    images::DeleteImageRequest request;
    request.set_name(name_);
    Ask<images::Empty>("containerd.services.images.v1.Images/Delete", request, [this](const auto& deleted) {
      deleted || IsNotFound(deleted) ? End(deleted.has_value()) : End(Forward(deleted));
    });
  }

  void RemoveWhole() {
    cri::RemoveImageRequest request;
    request.mutable_image()->set_image(names_.back());
    Ask<cri::RemoveImageResponse>(
        "runtime.v1.ImageService/RemoveImage", request,
        [this](const auto& removed) { removed ? End(true) : End(Forward(removed)); });
  }

  void Refuse(const std::string& container) {
    End(Fail(ErrorKind::kConflict, "container {} uses it; remove that first", container));
  }
  void End(Result<bool> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  std::string name_;
  std::vector<std::string> wanted_;
  Client::Done<bool> done_;
  std::vector<std::string> names_;    // All of the image's, with its ID last.
  std::vector<std::string> cleared_;  // Containers that are known to use another image.
  bool only_the_tag_ = false;
};

}  // namespace

std::unique_ptr<pull::Pending> StartRemoval(Client& client, const std::string& image,
                                            const std::vector<std::string>& wanted, Client::Done<bool> done) {
  return std::make_unique<Removal>(client, image, wanted, std::move(done));
}

}  // namespace edgejobs::containerd
