#include <gmock/gmock.h>

#include "common/base/yaml.h"
#include "tests/support/free_port.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/socket.h"

// The commands that make and steer jobs, and completion, through kubectl on a stack of two nodes.
namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const Stack& SharedStack() {
  static const Stack stack({.nodes = 2});
  return stack;
}

class JobCommands : public testing::Test {
 protected:
  void TearDown() override { stack_.MustKubectl({"delete", "ippj,nuj,cuj,nodes", "--all", "--wait=false"}); }

  Outcome Plugin(const std::string& line) const { return stack_.Kubectl(Words("edgejobs " + line)); }
  std::string MustPlugin(const std::string& line) const {
    return stack_.MustKubectl(Words("edgejobs " + line));
  }
  std::string Jobs() const { return stack_.MustKubectl({"get", "edgejobs", "-o", "name"}); }

  // The flag for a cluster at this port of ours.
  std::string ClusterAt(int port) const {
    return "--kubeconfig=" + files_.Write("kubeconfig", fmt::format(R"(
current-context: other
contexts: [{{name: other, context: {{cluster: other, user: other}}}}]
clusters: [{{name: other, cluster: {{server: "https://127.0.0.1:{}"}}}}]
users: [{{name: other, user: {{token: unused}}}}])",
                                                                    port));
  }

  // What kubectl offers at the end of `line`, without descriptions, and its directive.
  std::vector<std::string> Offered(const std::string& line) const {
    Argv words = Words("__completeNoDesc edgejobs " + line);
    if (line.empty() || line.ends_with(' ')) words.emplace_back();
    return Words(stack_.MustKubectl(words), '\n');
  }

  const Stack& stack_ = SharedStack();
  const std::string image_ = stack_.Env("REGISTRY") + "/demo/app:v1";
  const TempDir files_;
};

TEST_F(JobCommands, RightsOnOneKindAreEnoughForItsJobs) {
  stack_.MustKubectl(Words("create serviceaccount puller"));
  const std::string kubeconfig =
      files_.Write("puller", stack_.MustKubectl(Words("config view --raw --flatten")));
  const std::string flag = " --kubeconfig=" + kubeconfig;
  const std::string token = Words(stack_.MustKubectl(Words("create token puller")), '\n').at(0);
  stack_.MustKubectl(Words("config set-credentials puller --token=" + token + flag));
  stack_.MustKubectl(Words("config set-context --current --user=puller" + flag));
  MustPlugin("pull " + image_ + " --nodes edge-1 --name mine --paused --no-wait");
  EXPECT_THAT(Plugin("status mine" + flag).err, HasSubstr("forbidden"));

  stack_.MustKubectl(
      Words("create clusterrole puller --verb=get,list,watch,patch --resource=imageprepulljobs"));
  stack_.MustKubectl(
      Words("create clusterrolebinding puller --clusterrole=puller --serviceaccount=default:puller"));
  ASSERT_TRUE(Eventually([&] { return Plugin("status mine" + flag).exit_code == 0; }));
  for (const char* command : {"resume mine", "watch mine", "status mine edge-1"}) MustPlugin(command + flag);
  EXPECT_THAT(Plugin("status other" + flag).err,
              HasSubstr("no ImagePrePullJob other, and you do not have permission"));
  EXPECT_THAT(Plugin("status nuj/mine" + flag).err, HasSubstr("forbidden"));
}

TEST_F(JobCommands, PullFollowsItsJobAndExitsWithTheVerdict) {
  EXPECT_THAT(MustPlugin("-n ignored --concurrency=2 pull " + image_ + " --nodes edge-1,edge-2"),
              ContainsRegex("^imageprepulljob.operations.kubeedge.io/pull-[a-z0-9]+ created\n"));
  EXPECT_TRUE(stack_.HasImage("edge-2", image_));
  EXPECT_EQ(Plugin("pull " + image_ + "-missing --nodes edge-1").exit_code, 1);

  const Outcome slow = Plugin("pull " + image_ + " --all --paused --name held --timeout 1");
  EXPECT_EQ(slow.exit_code, 3) << slow.err;
  const Outcome taken = Plugin("pull " + image_ + " --all --name held --concurrency 2");
  EXPECT_EQ(taken.exit_code, 1);
  EXPECT_THAT(taken.err,
              AllOf(HasSubstr("already exists"), HasSubstr("concurrency is unset there, and 2 here")));
  EXPECT_EQ(Plugin("pull a --all " + ClusterAt(FreePort())).exit_code, 3);
}

TEST_F(JobCommands, RepeatingACommandFollowsItsJob) {
  const std::string line = "pull " + image_ + " --all --canary 1 --paused --name again";
  MustPlugin(line + " --no-wait");
  MustPlugin("resume again");
  EXPECT_THAT(MustPlugin(line), AllOf(StartsWith("imageprepulljob.operations.kubeedge.io/again unchanged\n"),
                                      HasSubstr("Completed")));
  MustPlugin(line + " --dry-run=server");
  EXPECT_EQ(StatusOf(stack_, "again")["run"].Integer(), 1);
}

TEST_F(JobCommands, ACancelledJobKeepsItsRecordAndCanBeRetried) {
  MustPlugin("pull " + image_ + " --all --canary 1 --canary-pause --name halted --no-wait");
  AwaitStatus(stack_, "halted", "a pause",
              [](JsonView status) { return status["rollout"]["pause"].Exists(); });
  EXPECT_EQ(MustPlugin("cancel halted"), "imageprepulljob.operations.kubeedge.io/halted cancelled\n");
  const Outcome ended = Plugin("watch halted -o json");
  EXPECT_EQ(ended.exit_code, 1);
  EXPECT_THAT(ended.err, HasSubstr("Cancelled"));
  EXPECT_TRUE(Must(Json::Parse(ended.out))["cancelled"].Bool());
  EXPECT_THAT(Plugin("resume halted").err, HasSubstr("it is cancelled"));

  stack_.MustKubectl(Words(R"(patch ippj halted --type=merge -p {"spec":{"rollout":{"stages":null}}})"));
  MustPlugin("retry halted --wait");
  EXPECT_THAT(Plugin("cancel halted").err, HasSubstr("it has ended"));
}

TEST_F(JobCommands, WarnsOfAGroupLabelThatNoSelectedNodeHas) {
  stack_.MustKubectl({"label", "edgenode", "edge-2", "shop=7"});
  const std::string line = "pull " + image_ + " --per-group shop --across-jobs --paused --no-wait --nodes ";
  EXPECT_THAT(Plugin(line + "edge-1").err, HasSubstr("warning: no selected node has the label shop"));
  EXPECT_EQ(Plugin(line + "edge-1,edge-2").err, "");
}

TEST_F(JobCommands, GivesTheVerdictOfAJobThatIsDeletedAsItEnds) {
  EXPECT_EQ(Plugin("pull " + image_ + " --nodes edge-1 --ttl 0").exit_code, 0);
  EXPECT_THAT(Plugin("pull " + image_ + " --nodes nobody --ttl 0").err, HasSubstr("1/1 nodes failed"));
}

TEST_F(JobCommands, PrintsForScripts) {
  EXPECT_EQ(MustPlugin("pull " + image_ + " --all --paused --name held --no-wait -o name"),
            "imageprepulljob.operations.kubeedge.io/held\n");
  const std::string printed = MustPlugin("pause held -o json -n any");
  EXPECT_EQ(printed, MustRun({"jq", "--indent", "4", "."}, printed));
  EXPECT_TRUE(Must(Json::Parse(printed))["spec"]["rollout"]["paused"].Bool());
  EXPECT_TRUE(Json::Parse(MustPlugin("resume held --wait -o json")));
  EXPECT_EQ(StatusOf(stack_, "held")["phase"].String(), "Completed");
}

TEST_F(JobCommands, UpgradeAndConfigChangeATarget) {
  MustPlugin("upgrade v2.0.0 --nodes edge-1 --target demo --require-confirmation --name up --wait=false");
  AwaitNode(stack_, "nodeupgradejobs/up", "edge-1", "Pending/WaitingConfirmation");
  EXPECT_THAT(MustPlugin("confirm up edge-1 --wait"),
              StartsWith("nodeupgradejob.operations.kubeedge.io/up confirmed for edge-1\n"));
  EXPECT_THAT(MustRun({stack_.Path("edge-1/demo/service"), "version"}), HasSubstr("v2.0.0"));

  MustPlugin("config note=a,b=c --nodes edge-1 --target demo");
  EXPECT_THAT(Must(ReadFile(stack_.Path("edge-1/demo/config.yaml"))), HasSubstr("a,b=c"));
}

TEST_F(JobCommands, ADryRunNamesTheBridgesNodesAndCanBeApplied) {
  stack_.Apply(R"(
apiVersion: v1
kind: List
items: [
  {apiVersion: v1, kind: Node, metadata: {name: edge-2, labels: {site: north}}},
  {apiVersion: v1, kind: Node, metadata: {name: cloud, labels: {site: north}}},
  {apiVersion: v1, kind: Node, metadata: {name: stranger, labels: {site: north, node-role.kubernetes.io/edge: ""}}}]
)");
  const std::string line =
      "pull " + image_ + " -l site=north --tolerance 50% --canary 100% --check none --ttl 1h --dry-run";
  const Outcome dry = Plugin(line);
  EXPECT_THAT(Words(dry.err, '\n'),
              ElementsAre("The job would select 2 nodes:", StartsWith("NODE"),
                          ContainsRegex("edge-2 +Online"), ContainsRegex("stranger +would fail")));
  EXPECT_EQ(MustPlugin(line + "=server"), dry.out);
  EXPECT_EQ(Jobs(), "");

  stack_.Apply(dry.out);
  const std::string name = Must(ParseYaml(dry.out))["metadata"]["name"].String();
  EXPECT_EQ(NodeStates(AwaitPhase(stack_, name, "Completed")),
            (StringMap{{"edge-2", "Successful"}, {"stranger", "Failure/NotEnrolled"}}));
  EXPECT_EQ(Plugin(line + "=server").exit_code, 1);
}

TEST_F(JobCommands, RetryNeedsANodeThatHasNotSucceeded) {
  stack_.MustKubectl({"label", "edgenode", "edge-1", "ring=lab"});
  MustPlugin("pull " + image_ + " -l ring=lab --name lab");
  const Outcome idle = Plugin("retry lab");
  EXPECT_EQ(idle.exit_code, 1);
  EXPECT_THAT(idle.err, HasSubstr("nothing to retry"));

  stack_.MustKubectl({"label", "edgenode", "edge-2", "ring=lab"});
  MustPlugin("retry lab --wait");
  EXPECT_EQ(StatusOf(stack_, "lab")["summary"]["progress"].String(), "2/2");
}

TEST_F(JobCommands, KubectlCompletesCommandsFlagsAndNames) {
  MustPlugin("pull " + image_ + " --all --paused --no-wait --name alone");
  MustPlugin("pull " + image_ + " --all --paused --no-wait --name twin");
  MustPlugin("config a=b --all --paused --no-wait --name twin");
  EXPECT_THAT(Offered(""), AllOf(Contains("pull"), Contains("enroll")));
  EXPECT_THAT(Offered("-o json pu"), ElementsAre("pull", ":4"));
  EXPECT_THAT(Offered("pull --dry"), ElementsAre("--dry-run", ":4"));
  EXPECT_THAT(Offered("pull --dry-run=s"), ElementsAre("server", ":4"));
  EXPECT_THAT(Offered("pull -o y"), ElementsAre("yaml", ":4"));
  EXPECT_THAT(Offered("pull --from "), ElementsAre(":0"));
  EXPECT_THAT(Offered("pull --nodes edge-1,"), ElementsAre("edge-1,edge-2", ":4"));
  EXPECT_THAT(Offered("pull -l node-role.kubernetes.io/e"),
              ElementsAre("node-role.kubernetes.io/edge", ":4"));
  EXPECT_THAT(Offered("pause "), ElementsAre("alone", "imageprepulljob/twin", "configupdatejob/twin", ":4"));
  EXPECT_THAT(Offered("confirm alone --wait "), ElementsAre("edge-1", "edge-2", ":4"));
  EXPECT_THAT(Offered("pause " + ClusterAt(FreePort()) + " --context "), ElementsAre("other", ":4"));
}

TEST_F(JobCommands, CompletionIsSilentWhenTheClusterIs) {
  const int port = FreePort();
  const Descriptor never_answers = ListenOn(port);
  const Outcome outcome = test::Run({ProgramPath("kubectl_complete-edgejobs"), "pause", ClusterAt(port), ""});
  EXPECT_EQ(outcome.out, ":4\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(JobCommands, TheBashScriptCompletesPastAnEqualsSign) {
  const std::string script = files_.Write("completion", MustPlugin("completion bash") + R"(
COMP_LINE="kubectl-edgejobs pull --nodes=edge-1,e" COMP_POINT=99
_kubectl_edgejobs kubectl-edgejobs edge-1,e
echo "${COMPREPLY[@]}")");
  EXPECT_EQ(stack_.Run({"bash", script}).out, "edge-1,edge-2\n");
}

}  // namespace
}  // namespace edgejobs::test
