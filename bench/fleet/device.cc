#include "bench/fleet/device.h"

#include <algorithm>

#include "common/base/version.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"

namespace edgejobs::bench {
namespace {

using protocol::Action;

// What every device has besides the images of its latest pull.
const protocol::ImageList& SystemImages() {
  constexpr int kCount = 8;
  static const protocol::ImageList images = [] {
    protocol::ImageList list;
    for (int number = 1; number <= kCount; ++number) {
      const std::string name = fmt::format("registry.example/system/component-{}:v1.30.2", number);
      list.push_back({name, "sha256:" + Sha256Hex(name)});
    }
    return list;
  }();
  return images;
}

runner::Settings RunnerSettings() {
  runner::Settings settings{
      .version = std::string(Version()), .architecture = "amd64", .inventory_interval = 5min};
  settings.kinds.clear();
  for (const protocol::KindInfo& info : protocol::AllKinds()) settings.kinds.push_back(info.kind);
  return settings;
}

}  // namespace

Device::Device(std::string name, const Behaviour& behaviour, uint64_t seed)
    : name_(std::move(name)),
      behaviour_(behaviour),
      random_(seed),
      runner_(RunnerSettings(), {}, Random(random_.Next())),
      version_(behaviour.version) {}

std::vector<protocol::Body> Device::Step(runner::Event event, Now now) {
  now_ = now;
  for (Tell(std::move(event));; Tell(std::move(answers_.extract(answers_.begin()).mapped()))) {
    while (!effects_.empty()) {
      for (const runner::Effect& effect : std::exchange(effects_, {})) {
        std::visit([this](const auto& typed) { this->Perform(typed); }, effect);
      }
    }
    if (answers_.empty() || answers_.begin()->first > now.instant) return std::exchange(outgoing_, {});
  }
}

Instant Device::NextWake() const {
  return std::min(runner_.NextWake(), answers_.empty() ? kNever : answers_.begin()->first);
}

void Device::Tell(runner::Event event) {
  for (runner::Effect& effect : runner_.Step(std::move(event), now_)) effects_.push_back(std::move(effect));
}

void Device::Perform(const runner::Save& save) { Tell(runner::Saved{runner::KeyOf(save.entry.result.run)}); }

void Device::Perform(const runner::Archive& archive) {
  if (closed_.size() == runner::kClosedRunsMax) closed_.erase(closed_.begin());
  closed_.push_back(archive.entry.result);
}

void Device::Perform(const runner::Recall& recall) {
  for (const protocol::TaskResult& result : closed_) {
    if (runner::KeyOf(result.run) == recall.run) return Tell(runner::Recalled{result});
  }
}

void Device::Perform(const runner::Start& start) {
  answers_.emplace(now_.instant + DurationOf(start),
                   runner::ActionEnded{runner::KeyOf(start.run), start.action, Act(start)});
}

void Device::Perform(const runner::Stop& stop) {
  std::erase_if(answers_, [&](const auto& answer) {
    const auto* ended = std::get_if<runner::ActionEnded>(&answer.second);
    return ended != nullptr && ended->run == stop.run;
  });
}

void Device::Perform(const runner::CheckHealth& /*check*/) {
  const bool healthy = version_ != behaviour_.unhealthy_version;
  answers_.emplace(now_.instant, runner::HealthChecked{.healthy = healthy,
                                                       .reason = healthy ? "" : version_ + " is unhealthy"});
}

void Device::Perform(const runner::TakeInventory& look) {
  protocol::ImageList images = SystemImages();
  images.insert(images.end(), pulled_.begin(), pulled_.end());
  protocol::Inventory found{.targets = {{"app", version_, version_ != behaviour_.unhealthy_version, true}},
                            .images = std::move(images),
                            .image_disk_percent = 38,
                            .state_disk_percent = 38,
                            .os = "Simulated Linux 12",
                            .kernel = "6.1.0",
                            .runtime = "containerd v2.1.0"};
  for (const protocol::Probe& probe : look.probes)
    found.probes.push_back({probe.id, std::ranges::includes(config_, probe.config.update_fields)});
  Tell(runner::InventoryTaken{std::move(found)});
}

Duration Device::DurationOf(const runner::Start& start) const {
  const bool works =
      start.action == Action::kPull || start.action == Action::kUpgrade || start.action == Action::kUpdate;
  const bool slow =
      behaviour_.slow_image.empty() || std::ranges::count(start.spec.images, behaviour_.slow_image) > 0;
  return works && slow ? behaviour_.delay : 0ms;
}

runner::Verdict Device::Act(const runner::Start& start) {
  if (start.action == Action::kPull) return Pull(start);
  if (start.action == Action::kUpgrade) return Upgrade(start.spec.version);
  if (start.action == Action::kUpdate) {
    for (const auto& [key, value] : start.spec.config.update_fields) config_[key] = value;
  }
  const bool has_version = start.run.job.kind == protocol::Kind::kNodeUpgrade;
  return {.succeeded = true, .current_version = has_version ? version_ : ""};
}

runner::Verdict Device::Pull(const runner::Start& start) {
  const protocol::TaskSpec& spec = start.spec;
  runner::Verdict verdict{.succeeded = true};
  pulled_.clear();
  for (const std::string& image : spec.images) {
    const size_t place = verdict.images.size();
    const bool flakes = image == behaviour_.flaky_image && IsFlaky(name_) &&
                        std::exchange(flaked_job_, start.run.job.name) != start.run.job.name;
    if (image != behaviour_.bad_image && !flakes) {
      const std::string digest =
          place < spec.image_digests.size() ? spec.image_digests[place] : "sha256:" + Sha256Hex(image);
      verdict.images.push_back({.image = image, .succeeded = true, .digest = digest});
      pulled_.push_back({NormalizeImage(image), digest, spec.pin});
      continue;
    }
    verdict.succeeded = false;
    verdict.reason = fmt::format("{} cannot pull {}:", name_, image);
    if (flakes) verdict.reason += " 429 Too Many Requests";
    while (!flakes && verdict.reason.size() < protocol::kReasonBytesMax) verdict.reason += " " + random_.Id();
    verdict.images.push_back({.image = image, .reason = verdict.reason});
  }
  for (const std::string& image : spec.remove_images) {
    verdict.images.push_back({.image = image, .succeeded = true, .removed = true});
  }
  return verdict;
}

runner::Verdict Device::Upgrade(const std::string& version) {
  if (version == behaviour_.bad_version) return {.reason = version + " did not become healthy"};
  return {
      .succeeded = true, .current_version = version, .historic_version = std::exchange(version_, version)};
}

}  // namespace edgejobs::bench
