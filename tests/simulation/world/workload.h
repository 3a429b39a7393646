#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/world/manifest.h"

namespace edgejobs::simulation {

struct World;
class Node;

// Every password in the Secret begins with this.
inline constexpr std::string_view kPasswordStem = "open-sesame";

// The cluster's users: they enroll nodes, and create, edit and delete jobs. Now and then they give a waiting
// job what its status asks for.
class Workload {
 public:
  explicit Workload(World& world) : world_(world) {}

  // Enrolls the nodes, and plans the creation of jobs for the time to come.
  void Begin(Duration length);
  // Corrects every mistyped job.
  void FixMistypedJobs();

  void Enroll(const Node& node);
  void DeleteJob();
  void RecreateJob();
  void EditSpec();
  void Retry();
  void Pause();
  void Cancel();
  // Creates a paused change, and after `delay` one with `supersede`.
  void OvertakePausedJob(Duration delay);
  // Creates two changes that have different nodes, and one limit for each site.
  void ShareASite();
  // Creates two pre-pulls under one limit for each site, on all nodes.
  void ShareAnUplink();
  void EditLabels();
  void ChangeSecret();
  // As `kubectl edgejobs diagnose` does: it asks, and clears the request after a while.
  void Diagnose(const Node& node);
  // Each of these two takes a backup now, and restores it after `delay`.
  void RestoreEtcd(Duration delay);
  void RestoreJob(Duration delay);
  void ReplaceDevice(Node& node);
  void ReplaceDeviceAfterAJob(Node& node);
  // Creates a continuous change, and after `delay` another of its kind.
  void SupersedeChange(Duration delay);
  // A bridge has deleted the job.
  void Forget(const std::string& name) { jobs_.erase(name); }

  // Whether the job is continuous, and has yet to run on a device that has replaced another.
  bool AwaitsReplacement(const Checks::Job& job) const;

 private:
  void EditImages();
  void Create(const std::string& name, protocol::Kind kind,
              const std::function<void(Manifest&)>& adjust = nullptr);
  void Create(const std::string& name);
  void Apply(const std::string& name);
  void ChooseNodes(Manifest& manifest);
  void LookAfterJobs();
  // True if it has edited the manifest.
  bool DoAsStatusAsks(Manifest& manifest, const Checks::Job& job);
  bool WaitsForLostDevice(const ShownStatus& status) const;

  World& world_;
  std::map<std::string, Manifest> jobs_;
  int secrets_ = 0;
  bool storm_over_ = false;
};

}  // namespace edgejobs::simulation
