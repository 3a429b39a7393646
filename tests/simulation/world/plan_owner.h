#pragma once

#include <map>
#include <string>

#include "tests/simulation/world/manifest.h"

namespace edgejobs::simulation {

struct World;

inline constexpr const char* kFirstPlan = "plan-a";

// A plan as its owner means it. The checks go by this, and not by what the bridge reads from its JSON.
struct PlanManifest {
  // Each may be empty, but not all three.
  struct Content {
    std::string image;
    std::string version;
    std::string greeting;
    bool resolves_digest = false;
  };

  Content content;
  Manifest pacing;  // With the nodes.
  bool reports_drift = false;
};

// The user who keeps a plan. Now and then they give it what its status asks for.
class PlanOwner {
 public:
  using ByName = std::map<std::string, PlanManifest>;

  explicit PlanOwner(World& world) : world_(world) {}

  // Plans the creation of the plan, and a revision or two, for the time to come.
  void Begin(Duration length);
  // While it is calm, they only help their plans to converge.
  void SetCalm(bool is_calm) { is_calm_ = is_calm; }
  // Deletes every plan.
  void Retire();

  // These do nothing in a world without a plan.
  void Revise();
  void Undo();
  void EditPacing();
  void Recreate(Duration delay);
  // Takes a dump now and revises the plan. After `delay` it deletes the plan and applies the dump.
  void RestoreDump(Duration delay);
  void AddRival();
  // Cancels or deletes one of the jobs that a plan has made.
  void RemoveJob();

  const ByName& Manifests() const { return plans_; }
  void OnEtcdRestored(ByName manifests) { plans_ = std::move(manifests); }

 private:
  void Create(const std::string& name);
  void ChooseContent(PlanManifest& manifest);
  void ChoosePacing(Manifest& pacing);
  void Apply(const std::string& name, const Json& annotations = Json::Object());
  void Delete(const std::string& name);
  void LookAfterPlans();
  // True if it has edited the manifest.
  bool DoAsStatusAsks(PlanManifest& manifest, JsonView status);

  World& world_;
  ByName plans_;
  std::map<std::string, PlanManifest::Content> contents_;  // By how a status shows them.
  int versions_ = 0;
  bool is_calm_ = false;
};

}  // namespace edgejobs::simulation
