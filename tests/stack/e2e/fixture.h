#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/support/fresh_logs.h"
#include "tests/support/jobs.h"
#include "tests/support/kubeedge_fixture.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/proxy.h"
#include "tests/support/strings.h"

namespace edgejobs::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline const std::vector<std::string> kAllNodes = {"edge-1", "edge-2", "edge-3"};

// A way to one of the stack's registries that a test steers. Its address is new, so no node has its images.
class Registry : public Proxy {
 public:
  using Proxy::Proxy;

  std::string Image(std::string_view name = "demo/app:v1") const;
  // Waits until this many pulls have begun.
  void AwaitPulls(int count) const;
  int Pulls() const { return Requests("HEAD "); }
};

// All tests share one stack of three nodes. After each test, its jobs, Nodes and guests are gone, and every
// part that it disturbed through this fixture runs again as it did.
class EndToEnd : public ::testing::Test {
 protected:
  EndToEnd();
  void TearDown() override;

  std::string Image(std::string_view name = "demo/app:v1") const;
  // Every pull through it hangs until Pass().
  Registry& StalledRegistry();
  Registry& NewRegistry(std::string_view upstream = "REGISTRY");

  void Apply(const PrePull& job) const { stack_.Apply(job.Manifest()); }
  // Applies the job, and returns its status once it is in `phase`.
  Json RunTo(std::string_view phase, const PrePull& job) const;
  void Delete(const std::string& job) const;
  Json AwaitPhase(const std::string& job, std::string_view phase) const;
  Json AwaitNode(const std::string& job, std::string_view node, std::string_view state) const;
  void AwaitNoRetainedTask() const;
  // Creates a Kubernetes Node.
  void AddNode(const std::string& name, const StringMap& labels = {});

  // For a node, Stop and Start also wait until its EdgeNode says so.
  void Stop(const std::string& part);
  void Kill(const std::string& part);
  void Start(const std::string& part);
  // A frozen part keeps its connections and says nothing.
  void Freeze(const std::string& part);
  void Thaw(const std::string& part);
  // Restarts the node with a proxy between it and the broker.
  Proxy& ProxyBrokerOf(const std::string& node);

  // Enrolls and starts a further node, which uses edge-1's containerd. Returns once it is online.
  Process& AddGuest(const std::string& name, const Argv& enroll_flags = {});

  const Stack& stack_;
  const TempDir files_;

 private:
  void RestoreParts();
  void ShowLogs() const;

  const FreshLogs logs_{stack_};
  std::set<std::string> stopped_;
  std::set<std::string> frozen_;
  StringMap original_join_files_;
  Argv objects_;  // To delete, as "kind/name".
  std::vector<std::unique_ptr<Registry>> proxies_;
  std::vector<std::unique_ptr<Process>> guests_;
};

}  // namespace edgejobs::test
