#include "edgecore/runner/inventory_keeper.h"

#include <algorithm>
#include <set>

#include "common/crypto/keys.h"

namespace edgejobs::runner {
namespace {

constexpr int kFlapDoublingsMax = 5;
constexpr int kLooksToForgetFlaps = 2 << kFlapDoublingsMax;
constexpr int64_t kDiskStepPercent = 5;
constexpr int64_t kDiskHysteresisPercent = 2;
// Replayed requests with other probes must not keep the node running its commands.
constexpr Duration kLookGapMin = 1s;
constexpr size_t kInventoryHashDigits = 12;

std::optional<int64_t> RoundDisk(std::optional<int64_t> exact, std::optional<int64_t> shown) {
  if (!exact) return shown;
  const auto round_up = [](int64_t percent) {
    return (percent + kDiskStepPercent - 1) / kDiskStepPercent * kDiskStepPercent;
  };
  const bool stays = shown && *exact <= *shown && round_up(*exact + kDiskHysteresisPercent) >= *shown;
  return stays ? *shown : round_up(*exact);
}

}  // namespace

bool InventoryKeeper::Damper::Show(bool is_good) {
  if (!is_good) {
    if (std::exchange(shows_good_, false)) flaps_ = std::min(flaps_ + 1, kFlapDoublingsMax + 1);
    good_looks_ = 0;
    return false;
  }
  good_looks_ = std::min(good_looks_ + 1, kLooksToForgetFlaps);
  if (!shows_good_ && good_looks_ >= 1 << (flaps_ - 1)) shows_good_ = true;
  if (good_looks_ == kLooksToForgetFlaps) flaps_ = 0;
  return shows_good_;
}

void InventoryKeeper::On(const protocol::ShowInventory& request) {
  for (const protocol::PlanRevision& revision : request.plans) plans_.Record(revision);
  request_ = protocol::ShowInventory{request.nonce, request.known_hash};
  if (!IsOn() || request.probes == probes_) return;
  probes_ = request.probes;
  sealed_deliveries_ = request.sealed_deliveries;
  LookAgain(looked_at_ + kLookGapMin);
}

void InventoryKeeper::OnRunEnded(protocol::Kind kind) {
  if (InfoOf(kind).changes_target) dampers_.clear();
  if (std::exchange(is_looking_, false)) context_.Emit(AbandonInventory{});
  LookAgain(context_.now.instant);
}

void InventoryKeeper::LookAgain(Instant time) {
  owes_look_ = true;
  owes_next_look_ = is_looking_;
  look_at_ = std::min(look_at_, time);
}

bool InventoryKeeper::On(InventoryTaken taken) {
  if (!std::exchange(is_looking_, false)) return false;
  if (std::exchange(owes_next_look_, false)) return false;
  owes_look_ = false;
  // A fleet that started together must not go on looking together.
  look_at_ = context_.now.instant + Backoff{interval_, interval_}.Wait(0, context_.random);
  protocol::Inventory& seen = taken.inventory;
  CutImages(seen);
  EvenOut(seen);
  context_.target_versions.clear();
  for (const protocol::TargetState& target : seen.targets) {
    if (!target.version.empty()) context_.target_versions.push_back(target.version);
  }
  if (last_look_) {
    seen.plans = last_look_->plans;
    seen.last_change = last_look_->last_change;
    seen.hash = last_look_->hash;
    if (seen == *last_look_) return false;
    seen.hash.clear();
  }
  last_look_ = std::move(seen);
  return true;
}

// The images that plans ask about come first.
void InventoryKeeper::CutImages(protocol::Inventory& seen) const {
  if (!seen.images) return;
  protocol::ImageList all = *seen.images;
  std::set<std::string> wanted;
  for (const protocol::Probe& probe : probes_) {
    for (const std::string& image : probe.images) {
      if (const protocol::ListedImage* listed = FindImage(all, image)) wanted.insert(listed->name);
    }
  }
  std::ranges::sort(all, {}, [&](const protocol::ListedImage& image) {
    return std::tuple(!wanted.contains(image.name), !image.pinned, std::string_view(image.name));
  });
  protocol::ImageList kept = all;
  CutToLimits(kept);
  seen.images_omitted = std::ssize(all) - std::ssize(kept);
  for (const protocol::Probe& probe : probes_) {
    if (seen.images_omitted > 0 && !probe.images.empty())
      seen.probes.push_back({probe.id, HasImages(all, probe)});
  }
  std::ranges::sort(kept, {}, &protocol::ListedImage::name);
  seen.images = std::move(kept);
}

void InventoryKeeper::EvenOut(protocol::Inventory& seen) {
  seen.targets.resize(std::min(seen.targets.size(), protocol::kInventoryTargetsMax));
  for (protocol::TargetState& target : seen.targets) {
    TargetDampers& dampers = dampers_[target.name];
    target.healthy = dampers.health.Show(target.healthy);
    if (!dampers.version.Show(!target.version.empty())) target.version.clear();
  }
  const protocol::Inventory before = last_look_.value_or(protocol::Inventory());
  seen.image_disk_percent = RoundDisk(seen.image_disk_percent, before.image_disk_percent);
  seen.state_disk_percent = RoundDisk(seen.state_disk_percent, before.state_disk_percent);
  if (seen.runtime.empty()) seen.runtime = before.runtime;
  // containerd keeps its images while it restarts. A list that was cut for other probes cannot answer these.
  if (!seen.images && before.images_omitted == 0) seen.images = before.images;
}

const protocol::Inventory& InventoryKeeper::Current() {
  protocol::Inventory& current = *last_look_;
  PlanMemory memory = plans_.Memory();
  std::ranges::sort(memory.revisions, {}, &protocol::PlanRevision::plan);
  if (!current.hash.empty() && current.plans == memory.revisions && current.last_change == memory.last_change)
    return current;
  current.plans = std::move(memory.revisions);
  current.last_change = std::move(memory.last_change);
  current.hash.clear();
  current.hash = Sha256Hex(ToJson(current).Dump()).substr(0, kInventoryHashDigits);
  return current;
}

std::string InventoryKeeper::Hash() {
  if (!IsOn()) return "";
  return last_look_ ? Current().hash : std::string(protocol::kUnknownInventory);
}

protocol::InventoryNews InventoryKeeper::TakeNews() {
  if (!IsOn()) return {};
  if (owes_look_) return {std::string(protocol::kUnknownInventory)};
  const protocol::Inventory& current = Current();
  protocol::InventoryNews news{current.hash};
  if (std::exchange(told_hash_, current.hash) != current.hash) news.inventory = protocol::Inventory(current);
  return news;
}

Instant InventoryKeeper::AnswerDue() const {
  return request_ && (!IsOn() || !owes_look_) ? pace_.NextAllowed() : kNever;
}

void InventoryKeeper::Answer() {
  const protocol::ShowInventory request = *std::exchange(request_, std::nullopt);
  pace_.OnAnswered(context_.now.instant);
  told_hash_ = request.known_hash;
  context_.Emit(Send{protocol::InventoryReport{request.nonce, TakeNews()}});
}

void InventoryKeeper::Advance(bool is_changing) {
  const Instant now = context_.now.instant;
  is_changing_ = is_changing;
  if (!context_.connected) request_.reset();
  if (is_changing && std::exchange(is_looking_, false)) {
    context_.Emit(AbandonInventory{});
    LookAgain(now);
  }
  if (now < NextWake()) return;
  if (now >= AnswerDue()) Answer();
  if (!IsOn() || is_looking_ || now < look_at_) return;

  is_looking_ = true;
  looked_at_ = now;
  look_at_ = kNever;
  TakeInventory look{probes_, sealed_deliveries_};
  std::erase_if(look.probes, [](const protocol::Probe& probe) { return !probe.images.empty(); });
  context_.Emit(std::move(look));
}

Instant InventoryKeeper::NextWake() const {
  if (is_changing_) return kNever;
  return std::min(AnswerDue(), IsOn() && !is_looking_ ? look_at_ : kNever);
}

}  // namespace edgejobs::runner
