#include "common/protocol/inventory.h"

#include <algorithm>
#include <span>

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kInventoryWordBytesMax = 128;
constexpr int64_t kImagesOmittedMax = 1'000'000;

std::string InventoryWord(JsonView text) { return Shorten(Printable(text.String()), kInventoryWordBytesMax); }

std::optional<int64_t> ReadPercent(JsonView number) {
  if (!number.IsInteger()) return std::nullopt;
  return std::clamp<int64_t>(number.Integer(), 0, 100);
}

std::vector<JsonView> FirstItems(JsonView list, size_t count_max) {
  std::vector<JsonView> items = list.Items();
  items.resize(std::min(items.size(), count_max));
  return items;
}

Json WriteListedImage(const ListedImage& image) {
  Json entry = Json::Object({{"name", image.name}, {"digest", image.digest}});
  entry.SetIfAny("pinned", image.pinned);
  return entry;
}

void ReadImageList(JsonView object, Inventory& inventory) {
  if (!object["images"].IsArray()) return;
  const std::vector<JsonView> entries = object["images"].Items();
  ImageList images;
  for (const JsonView entry : std::span(entries).first(std::min(entries.size(), kInventoryImagesMax)))
    images.push_back({entry["name"].String(), entry["digest"].String(), entry["pinned"].Bool()});
  CutToLimits(images);
  const int64_t omitted = std::clamp<int64_t>(object["imagesOmitted"].Integer(), 0, kImagesOmittedMax);
  inventory.images_omitted = std::min(omitted + std::ssize(entries) - std::ssize(images), kImagesOmittedMax);
  inventory.images = std::move(images);
}

}  // namespace

const TargetState* Inventory::FindTarget(std::string_view name) const {
  const auto found = std::ranges::find_if(targets, [&](const TargetState& target) {
    return name.empty() ? target.is_default : target.name == name;
  });
  return found == targets.end() ? nullptr : &*found;
}

std::optional<bool> Inventory::Holds(const Probe& probe) const {
  if (!probe.images.empty() && images && images_omitted == 0) return HasImages(*images, probe);
  const auto found = std::ranges::find(probes, probe.id, &ProbeResult::id);
  return found == probes.end() ? std::nullopt : std::optional(found->holds);
}

const ListedImage* FindImage(const ImageList& images, std::string_view image) {
  const auto wanted = ParseImage(image);
  if (!wanted) return nullptr;
  const std::string repository = wanted->FullRepository();
  const std::string tagged = fmt::format("{}:{}", repository, wanted->tag.empty() ? "latest" : wanted->tag);
  const ListedImage* best = nullptr;
  for (const ListedImage& listed : images) {
    const bool is_it = wanted->digest.empty()
                           ? listed.name == tagged
                           : listed.digest == wanted->digest && (listed.name.starts_with(repository + ':') ||
                                                                 listed.name.starts_with(repository + '@'));
    if (is_it && (best == nullptr || listed.pinned)) best = &listed;
  }
  return best;
}

bool HasImages(const ImageList& images, const Probe& probe) {
  return std::ranges::all_of(probe.images, [&](const std::string& image) {
    const ListedImage* listed = FindImage(images, image);
    return listed != nullptr && (listed->pinned || !probe.pinned);
  });
}

void CutToLimits(ImageList& images) {
  size_t kept = 0;
  size_t bytes = 0;
  for (const ListedImage& image : images) {
    bytes += image.name.size() + image.digest.size();
    if (kept == kInventoryImagesMax || bytes > kInventoryImageBytesMax) break;
    ++kept;
  }
  images.resize(kept);
  images.shrink_to_fit();
}

std::string JobTag(std::string_view uid) {
  constexpr size_t kDigits = 12;
  return Sha256Hex(uid).substr(0, kDigits);
}

Json WriteTargetState(const TargetState& target) {
  Json entry = Json::Object({{"name", target.name}, {"healthy", target.healthy}});
  entry.SetIfAny("version", target.version).SetIfAny("default", target.is_default);
  return entry;
}

Json ToJson(const Inventory& inventory) {
  const auto write_probe = [](const ProbeResult& probe) {
    return Json::Object({{"id", probe.id}, {"holds", probe.holds}});
  };
  Json disk = Json::Object();
  if (inventory.image_disk_percent) disk.Set("imagesPercent", *inventory.image_disk_percent);
  if (inventory.state_disk_percent) disk.Set("statePercent", *inventory.state_disk_percent);
  Json system = Json::Object();
  system.SetIfAny("os", inventory.os)
      .SetIfAny("kernel", inventory.kernel)
      .SetIfAny("runtime", inventory.runtime);

  Json object = Json::Object(
      {{"hash", inventory.hash}, {"targets", Json::ArrayOf(inventory.targets, WriteTargetState)}});
  if (inventory.images) object.Set("images", Json::ArrayOf(*inventory.images, WriteListedImage));
  object.SetIfAny("imagesOmitted", inventory.images_omitted);
  object.SetIfAny("disk", std::move(disk)).SetIfAny("system", std::move(system));
  object.SetIfAny("probes", Json::ArrayOf(inventory.probes, write_probe));
  object.SetIfAny("plans", ToJson(inventory.plans)).SetIfAny("lastChange", inventory.last_change);
  return object;
}

Inventory ReadInventory(JsonView object) {
  const JsonView system = object["system"];
  Inventory inventory{.hash = InventoryWord(object["hash"]),
                      .image_disk_percent = ReadPercent(object["disk"]["imagesPercent"]),
                      .state_disk_percent = ReadPercent(object["disk"]["statePercent"]),
                      .os = InventoryWord(system["os"]),
                      .kernel = InventoryWord(system["kernel"]),
                      .runtime = InventoryWord(system["runtime"]),
                      .last_change = InventoryWord(object["lastChange"])};
  for (const JsonView entry : FirstItems(object["targets"], kInventoryTargetsMax)) {
    inventory.targets.push_back({InventoryWord(entry["name"]), InventoryWord(entry["version"]),
                                 entry["healthy"].Bool(), entry["default"].Bool()});
  }
  ReadImageList(object, inventory);
  for (const JsonView entry : FirstItems(object["probes"], kProbesMax))
    inventory.probes.push_back({InventoryWord(entry["id"]), entry["holds"].Bool()});
  inventory.plans = ReadPlanRevisions(object["plans"]);
  return inventory;
}

Json ToJson(const Probe& probe) {
  Json object = Json::Object({{"id", probe.id}});
  object.SetIfAny("images", probe.images).SetIfAny("pinned", probe.pinned);
  WriteConfigChange(probe.config, object.SetIfAny("target", probe.target));
  return object;
}

Probe ReadProbe(JsonView object) {
  return {InventoryWord(object["id"]), object["images"].Strings(), object["pinned"].Bool(),
          object["target"].String(), ReadConfigChange(object)};
}

}  // namespace edgejobs::protocol
