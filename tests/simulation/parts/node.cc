#include "tests/simulation/parts/node.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {

Node::Node(World& world, size_t number)
    : world_(world), number_(number), name_(fmt::format("edge-{}", number)) {}

bool Node::InsistsOnConfirmation() const { return number_ <= world_.setup.insisting_nodes; }

bool Node::HasOldAgent() const { return number_ == world_.setup.old_node; }

void Node::Boot() {
  if (retired_) return;
  world_.checks.OnBoot(name_, target_, InsistsOnConfirmation(), KeyOf(Signer()).Public());
  disk_.Sync();
  for (const auto& [key, entry] : disk_.Read().open) world_.checks.OnSaved(name_, entry.result);
  // The same in every world, so that identifiers recur and their signatures are remembered.
  const uint64_t seed = number_ << 32 | agents_.size();
  agents_.emplace_back(world_, *this, disk_, seed);
}

void Node::Crash(Duration downtime) {
  if (!agents_.back().IsAlive()) return;
  agents_.back().Kill();
  if (world_.faults.Strikes(Hazard::kUnsyncedLost, name_)) disk_.LoseUnsynced();
  world_.timeline.After(downtime, [this] { Boot(); });
}

void Node::LoseJournal() {
  Crash(1s);
  world_.timeline.Note(name_, "loses its journal");
  disk_ = {};
  world_.checks.OnJournalLost(name_);
  world_.plan_checks.OnStateLost(name_);
}

void Node::Replace() {
  LoseJournal();
  target_ = {};
  blobs_.clear();
  ++replacements_;
  joined_after_rotations_ = world_.key_rotations;
  world_.checks.OnBoot(name_, target_, InsistsOnConfirmation(), KeyOf(Signer()).Public());
}

void Node::Retire() {
  retired_ = true;
  Crash(0ms);
}

}  // namespace edgejobs::simulation
