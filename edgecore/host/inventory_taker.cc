#include "edgecore/host/inventory_taker.h"

#include <sys/utsname.h>

#include <cmath>

#include "common/base/files.h"
#include "common/base/text.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/executors/update/edited_config.h"
#include "edgecore/host/process.h"
#include "edgecore/targets/service.h"

namespace edgejobs::edgecore {
namespace {

// A command that hangs must not hide the rest of the inventory for minutes.
constexpr Duration kInventoryCommandLimit = 20s;

std::optional<int64_t> DiskPercentOf(const std::string& directory) {
  const Result<pull::Usage> usage = pull::ReadDiskUsage(directory);
  if (!usage || usage->total == 0) return std::nullopt;
  return static_cast<int64_t>(std::ceil(usage->Percent()));
}

protocol::Inventory LookAtDevice(const targets::Catalog& catalog, const std::string& state_directory,
                                 const std::vector<protocol::Probe>& probes, JsonView deliveries,
                                 const std::stop_token& stop) {
  utsname system{};
  uname(&system);
  protocol::Inventory found{.state_disk_percent = DiskPercentOf(state_directory),
                            .os = OperatingSystem(),
                            .kernel = system.release};
  for (const targets::Target* target : catalog.Present()) {
    targets::Target hurried = *target;
    hurried.command_timeout = std::min(hurried.command_timeout, kInventoryCommandLimit);
    const targets::Service service(hurried, stop);
    found.targets.push_back({target->name, service.Version().value_or(""), service.CheckHealth().has_value(),
                             target == catalog.Find("").value_or(nullptr)});
  }
  for (const protocol::Probe& probe : probes) {
    const auto target = catalog.Find(probe.target);
    found.probes.push_back({probe.id, target && update::HasValues(state_directory, **target, probe.config,
                                                                  deliveries[probe.id])});
  }
  return found;
}

}  // namespace

InventoryTaker::InventoryTaker(EventLoop& loop, containerd::Client& runtime, targets::Catalog catalog,
                               std::string state_directory, const PrivateKey& node_key,
                               std::function<void(runner::InventoryTaken)> on_taken)
    : runtime_(runtime),
      catalog_(std::move(catalog)),
      state_directory_(std::move(state_directory)),
      node_key_(node_key),
      on_taken_(std::move(on_taken)),
      commands_(loop) {}

void InventoryTaker::Take(const runner::TakeInventory& look) {
  stop_.emplace();
  commands_.Add(
      [this, look](const std::stop_token& stop) -> Worker::Then {
        const Json deliveries = protocol::UnsealJson(look.sealed_deliveries, node_key_).value_or(Json());
        return [this, found = LookAtDevice(catalog_, state_directory_, look.probes, deliveries, stop)] {
          found_ = found;
          ListImages();
        };
      },
      *stop_);
}

void InventoryTaker::Abandon() {
  if (stop_) stop_->request_stop();
  call_.reset();
}

void InventoryTaker::ListImages() {
  call_ = runtime_.ListImages([this](const Result<std::vector<runner::DatedImage>>& images) {
    if (!images) return End();
    protocol::ImageList listed;
    for (const runner::DatedImage& dated : *images) listed.push_back(dated.image);
    found_.images = std::move(listed);
    FindRuntimeVersion();
  });
}

void InventoryTaker::FindRuntimeVersion() {
  call_ = runtime_.FindVersion([this](const Result<std::string>& version) {
    found_.runtime = version.value_or("");
    MeasureImageDisk();
  });
}

void InventoryTaker::MeasureImageDisk() {
  call_ = runtime_.FindImageDirectory([this](const Result<std::string>& directory) {
    if (directory) found_.image_disk_percent = DiskPercentOf(*directory);
    End();
  });
}

void InventoryTaker::End() {
  call_.reset();
  on_taken_({std::exchange(found_, {})});
}

}  // namespace edgejobs::edgecore
