#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/shared.h"
#include "common/protocol/config_change.h"
#include "common/protocol/plan_revision.h"

// What a node has now. Messages and an EdgeNode's status hold it in the same fields.
namespace edgejobs::protocol {

inline constexpr size_t kInventoryTargetsMax = 64;
inline constexpr size_t kInventoryImagesMax = 256;
inline constexpr size_t kInventoryImageBytesMax = size_t{32} << 10;  // Of their names and digests together.
inline constexpr size_t kProbesMax = 2 * kPlansPerNodeMax;
inline constexpr size_t kProbeBytesMax = size_t{96} << 10;  // Of all in one request.

// The hash of a node that keeps an inventory, and does not know it just now.
inline constexpr std::string_view kUnknownInventory = "unknown";

struct TargetState {
  std::string name;
  std::string version;  // Empty if the target cannot say.
  bool healthy = false;
  bool is_default = false;  // It is the one that a job without a target means.

  bool operator==(const TargetState&) const = default;
};

struct ListedImage {
  std::string name;  // In full, with its registry.
  std::string digest;
  bool pinned = false;

  bool operator==(const ListedImage&) const = default;
};
using ImageList = std::vector<ListedImage>;

// Something that a plan needs to know of a node: whether it has these images, or else these config values.
struct Probe {
  std::string id;
  std::vector<std::string> images;
  bool pinned = false;
  std::string target;
  ConfigChange config;

  bool operator==(const Probe&) const = default;
};

struct ProbeResult {
  std::string id;
  bool holds = false;

  bool operator==(const ProbeResult&) const = default;
};

struct Inventory {
  std::string hash;  // Of the rest, as the node computed it.
  std::vector<TargetState> targets;
  Shared<ImageList> images;  // Unset if containerd has not answered.
  int64_t images_omitted = 0;
  // Rounded up to a multiple of five.
  std::optional<int64_t> image_disk_percent;
  std::optional<int64_t> state_disk_percent;
  std::string os;
  std::string kernel;
  std::string runtime;
  std::vector<ProbeResult> probes;
  std::vector<PlanRevision> plans;  // The latest that the node has heard of, of each plan.
  std::string last_change;          // The JobTag of the last job that began to change a target.

  // An empty name is the default target. Null if the node has no such target.
  const TargetState* FindTarget(std::string_view name) const;
  std::optional<bool> Holds(const Probe& probe) const;
  // Of the fuller of the two disks.
  std::optional<int64_t> DiskPercent() const { return std::max(image_disk_percent, state_disk_percent); }

  bool operator==(const Inventory&) const = default;
};

// `image` is as a user writes it. One with a digest is found by that, and one without a tag is "latest".
const ListedImage* FindImage(const ImageList& images, std::string_view image);
// Whether the list has all of the probe's images, and pinned if it asks for that.
bool HasImages(const ImageList& images, const Probe& probe);
// Keeps as many of the first images as an inventory may list.
void CutToLimits(ImageList& images);

// A hash of the job's uid.
std::string JobTag(std::string_view uid);

Json WriteTargetState(const TargetState& target);
Json ToJson(const Inventory& inventory);
// Takes any JSON. It cuts what is over a limit, and leaves out what it cannot read.
Inventory ReadInventory(JsonView object);

Json ToJson(const Probe& probe);
Probe ReadProbe(JsonView object);

}  // namespace edgejobs::protocol
