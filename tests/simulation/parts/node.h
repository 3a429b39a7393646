#pragma once

#include <list>

#include "tests/simulation/parts/agent.h"
#include "tests/simulation/parts/target.h"

namespace edgejobs::simulation {

// A device: a disk, and one agent after another.
class Node {
 public:
  Node(World& world, size_t number);

  const std::string& Name() const { return name_; }
  // Names the key of the present device.
  std::string Signer() const { return name_ + std::string(replacements_, '+'); }
  // The bridge key in its join file.
  PublicKey JoinKey() const { return BridgeKey(joined_after_rotations_).Public(); }
  const std::vector<PublicKey>& TrustedKeys() const { return agents_.back().TrustedKeys(); }
  const Disk& Journal() const { return disk_; }
  Target& Service() { return target_; }
  // How many bytes of each its containerd has.
  std::map<std::string, int64_t>& Blobs() { return blobs_; }
  bool Serves(const std::string& key, const std::string& blob) const {
    return agents_.back().Serves(key, blob);
  }
  bool InsistsOnConfirmation() const;
  // Its agent is one that knows nothing of inventories or plans, as that of 0.1.0.
  bool HasOldAgent() const;
  bool IsRetired() const { return retired_; }
  bool IsIdle() const { return agents_.back().IsIdle(); }

  // Must come before any of the faults.
  void Boot();

  void Crash(Duration downtime);
  void LoseJournal();
  // A fresh device with a new key takes its place, which is yet to be enrolled.
  void Replace();
  void Retire();
  void CutOff(Duration duration) { agents_.back().CutOff(duration); }
  void JumpClock() { agents_.back().JumpClock(); }
  // Runs `edgejobs-edgecore confirm`.
  void Confirm() { agents_.back().Confirm(); }

 private:
  World& world_;
  size_t number_;
  std::string name_;
  Disk disk_;
  Target target_;
  std::map<std::string, int64_t> blobs_;
  std::list<Agent> agents_;
  size_t replacements_ = 0;
  size_t joined_after_rotations_ = 0;
  bool retired_ = false;
};

}  // namespace edgejobs::simulation
