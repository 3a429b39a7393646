// Taking over a cluster from KubeEdge. It starts without our CRDs, so it has a stack of its own.
#include "common/base/yaml.h"
#include "tests/stack/e2e/fixture.h"
#include "tests/support/changes.h"

namespace edgejobs::test {
namespace {

// Stores KubeEdge's recorded jobs, status and finalizer included, and returns them by name.
std::map<std::string, Json> StoreKubeEdgesJobs(const Stack& stack) {
  std::map<std::string, Json> jobs;
  for (const std::string& path :
       Words(MustRun({"find", KubeEdgeFixture("finished"), "-name", "*.yaml"}), '\n')) {
    Json job = Must(ParseYaml(Must(ReadFile(path))));
    const std::string name = job["metadata"]["name"].String();
    job.Set("metadata", Json(job["metadata"]).Erase("uid").Erase("resourceVersion"));
    stack.MustKubectl({"create", "-f", "-"}, job.Dump());
    stack.MustKubectl({"patch", kPrePullJobs, name, "--subresource=status", "--type=merge", "--patch",
                       Json::Object({{"status", job["status"]}}).Dump()});
    jobs[name] = std::move(job);
  }
  return jobs;
}

void ExpectWhole(const Stack& stack, const std::map<std::string, Json>& jobs, std::string_view version) {
  const Json list = Must(Json::Parse(stack.MustKubectl(
      {"get", "--raw", fmt::format("/apis/operations.kubeedge.io/{}/{}", version, kPrePullJobs)})));
  EXPECT_EQ(list["items"].Items().size(), jobs.size());
  for (const JsonView stored : list["items"].Items()) {
    const Json& original = jobs.at(stored["metadata"]["name"].String());
    EXPECT_EQ(stored["spec"].Dump(), original["spec"].Dump()) << version;
    EXPECT_EQ(stored["status"].Dump(), original["status"].Dump()) << version;
  }
}

void ExpectHeldAfterARestore(const Stack& stack, const ChangeJob& job) {
  std::string backup;
  ASSERT_TRUE(Eventually([&] {
    backup = stack.MustKubectl({"get", job.Ref(), "--output=yaml"});
    return backup.find("edgejobs.io/identity") != std::string::npos;
  }));
  stack.MustKubectl({"delete", job.Ref()});
  stack.MustKubectl({"create", "-f", "-"}, backup);
  EXPECT_TRUE(AwaitPhase(stack, job.Ref(), "Failure")["restored"].Bool());
}

TEST(KubeEdgeMigration, KubeEdgesJobsReadBackWholeNeverRunAgainAndCanBeDeleted) {
  if (KubeEdgeFixture("").empty()) GTEST_SKIP() << kNoFixtures;
  const Stack stack({.only = "rbac,broker"});
  const Argv run_bridge = {ProgramPath("edgejobs-bridge"), "--fleet-dir", stack.Path("fleet"), "--kubeconfig",
                           stack.Path("bridge/kubeconfig")};
  const auto install = [&](const std::string& crds) {
    stack.MustKubectl({"apply", "-f", crds});
    stack.MustKubectl({"wait", "--for=condition=Established", "-f", crds});
  };
  install(KubeEdgeFixture("crds"));
  const std::map<std::string, Json> jobs = StoreKubeEdgesJobs(stack);
  ASSERT_FALSE(jobs.empty());

  const Outcome refusal = test::Run(run_bridge);
  EXPECT_EQ(refusal.exit_code, 1);
  EXPECT_THAT(refusal.err, ::testing::AllOf(HasSubstr("KubeEdge's"), HasSubstr("apply its CRDs")));

  install(SourcePath("schemas/crds"));
  ExpectWhole(stack, jobs, "v1alpha2");
  // Under KubeEdge's CRDs, this write erases the status.
  stack.MustKubectl({"label", "imageprepulljobs.v1alpha1.operations.kubeedge.io", "--all", "moved=yes"});
  ExpectWhole(stack, jobs, "v1alpha1");

  const ChangeJob upgrade = ChangeJob::Upgrade("theirs", "v1.21.0").On({"edge-1"});
  stack.Apply(upgrade.Manifest());
  stack.MustKubectl({"patch", upgrade.Ref(), "--subresource=status", "--type=merge", "--patch",
                     R"({"status": {"phase": "Completed"}})"});

  const MqttObserver observer(stack);
  const Process bridge(run_bridge);
  ASSERT_TRUE(Eventually([&] {
    const std::string events =
        stack.MustKubectl({"get", "events", "--field-selector=reason=BegunByKubeEdge", "--output=name"});
    return Words(events, '\n').size() == jobs.size() + 1;
  })) << bridge.Output();
  // Once the bridge has ended a newer job, it has had its chance to touch the old ones.
  stack.Apply(PrePull("newer", {"app"}).On({"nobody"}).Manifest());
  AwaitPhase(stack, "newer", "Failure");
  stack.MustKubectl({"delete", kPrePullJobs, "newer"});
  ExpectWhole(stack, jobs, "v1alpha2");
  ExpectHeldAfterARestore(stack, upgrade);
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("task"), IsEmpty());

  stack.MustKubectl({"delete", kPrePullJobs, "--all", "--timeout=80s"});
  EXPECT_EQ(stack.MustKubectl({"get", kPrePullJobs, "--output=name"}), "");
}

}  // namespace
}  // namespace edgejobs::test
