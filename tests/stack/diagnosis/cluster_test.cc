// `kubectl edgejobs diagnose` and `nodes`.
#include <csignal>

#include "common/base/clock.h"
#include "edgecore/runner/replay_limits.h"
#include "tests/stack/diagnosis/fixture.h"
#include "tests/support/schemas/matches_schema.h"

namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Diagnose : public DiagnosisTest {
 protected:
  // It has no fleet folder.
  std::unique_ptr<Process> Ask(const Argv& arguments) const {
    return std::make_unique<Process>(Concat({ProgramPath("kubectl-edgejobs"), "diagnose"}, arguments),
                                     ProcessOptions{.environment = {{"KUBECONFIG", stack_.Env("KUBECONFIG")},
                                                                    {"EDGEJOBS_FLEET_DIR", files_.Path()}},
                                                    .split_output = true});
  }

  std::string Requests(const std::string& node) const {
    return NodeStatus(node)["diagnosis"]["requests"].Dump();
  }
};

TEST_F(Diagnose, TwoOperatorsGetAnAnswerAndNothingIsLeft) {
  Enroll("far");
  const auto agent = StartOnline("far");
  RunJob("earlier", "far");
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/far/control/#");

  agent->Signal(SIGSTOP);
  const auto first = Ask({"far"});
  const auto second = Ask({"far", "-o", "json"});
  ASSERT_TRUE(Eventually([&] { return Occurrences(Requests("far"), "Asked") == 2; }));
  agent->Signal(SIGCONT);
  ASSERT_EQ(first->Wait(), 0) << first->Output() << first->Errors();
  ASSERT_EQ(second->Wait(), 0) << second->Errors();
  EXPECT_THAT(first->Output(),
              AllOf(ContainsRegex("bridge +ok"), ContainsRegex("earlier +ImagePrePullJob +1 +Successful"),
                    HasSubstr("connected to the broker")));
  const Json report = Must(Json::Parse(second->Output()));
  EXPECT_THAT(FindingOf(report, "containerd"), Is("ok"));
  EXPECT_EQ(report["runs"].At(0)["job"].String(), "earlier");
  EXPECT_FALSE(NodeStatus("far")["diagnosis"].Exists());
  observer.CatchUp();
  EXPECT_TRUE(MatchesSchema(observer.OfType("diagnosis").at(0).payload));
}

TEST_F(Diagnose, ReplaysDrawFewAnswersAndAnOldAnswerCountsForNothing) {
  Enroll("echoed");
  const auto agent = StartOnline("echoed", {"--disk-threshold=0"});
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/echoed/control/#");
  const auto failing = Ask({"echoed"});
  EXPECT_EQ(failing->Wait(), 1);
  EXPECT_THAT(failing->Output(), AllOf(ContainsRegex("image-disk +FAILED"), HasSubstr("To fix:")));
  observer.CatchUp();
  const SeenMessage request = observer.OfType("diagnose").at(0);
  const SeenMessage answer = observer.OfType("diagnosis").at(0);
  const auto answers = [&] { return std::ssize(observer.OfType("diagnosis")); };

  // `doctor` ends with the round that a replay has begun, if any.
  for (int replay = 0; replay < 2 * runner::DiagnosisLimiter::kAnswersPerNonceMax; ++replay) {
    Publish(stack_, request.topic, request.payload);
    test::Run(Edgecore({"doctor"}, "echoed"));
  }
  ASSERT_TRUE(Eventually([&] { return answers() >= runner::DiagnosisLimiter::kAnswersPerNonceMax; }));
  observer.CatchUp();
  EXPECT_EQ(answers(), runner::DiagnosisLimiter::kAnswersPerNonceMax);

  agent->Signal(SIGSTOP);
  const auto silent = Ask({"echoed", "--timeout", "8s"});
  ASSERT_TRUE(
      Eventually([&] { return !silent->IsRunning() || Occurrences(Requests("echoed"), "Asked") > 0; }));
  Publish(stack_, answer.topic, answer.payload);
  EXPECT_EQ(silent->Wait(), 3);
  EXPECT_THAT(silent->Errors(), HasSubstr("did not answer within 8 s"));
}

TEST_F(Diagnose, SaysWhyThereIsNoAnswer) {
  Enroll("unborn");
  Enroll("gone");
  StartOnline("gone")->Stop();
  AwaitOnline(stack_, "gone", false);
  const auto unborn = Ask({"unborn"});
  const auto gone = Ask({"gone"});
  const auto stranger = Ask({"stranger"});
  EXPECT_EQ(stranger->Wait(), 1);
  EXPECT_THAT(stranger->Errors(), HasSubstr("is not enrolled"));
  EXPECT_EQ(Ask({"../x"})->Wait(), 2);
  EXPECT_EQ(unborn->Wait(), 3);
  EXPECT_THAT(unborn->Errors(), HasSubstr("has never connected"));
  EXPECT_EQ(gone->Wait(), 3);
  EXPECT_THAT(gone->Errors(), HasSubstr("has been offline since 20"));
}

TEST_F(Diagnose, ARequestOutlastsTheBridgeButNotItsAsker) {
  Enroll("patient");
  const auto agent = StartOnline("patient");
  stack_.Stop("bridge");
  const auto impatient = Ask({"patient", "--timeout", "1s"});
  EXPECT_EQ(impatient->Wait(), 3);
  EXPECT_THAT(impatient->Errors(), HasSubstr("no bridge picked up the request"));
  const auto interrupted = Ask({"patient"});
  EXPECT_TRUE(Eventually([&] { return Occurrences(Requests("patient"), "Requested") > 0; }));
  interrupted->Stop();
  EXPECT_FALSE(NodeStatus("patient")["diagnosis"].Exists());

  const auto waiting = Ask({"patient", "--timeout", "90s"});
  EXPECT_TRUE(Eventually([&] { return Occurrences(Requests("patient"), "Requested") > 0; }));
  stack_.Start("bridge");
  EXPECT_EQ(waiting->Wait(), 0) << waiting->Errors();
}

TEST_F(Diagnose, NoSecretLeavesTheDevice) {
  JoinFile join = Enroll("vault");
  join.broker.username = "vault";
  join.broker.password = "broker-secret";
  Save(join);
  const auto agent =
      StartOnline("vault", Concat(WithTarget("token: file-secret\nother: 1\n"), {"--log-level=debug"}));

  stack_.MustKubectl({"create", "secret", "docker-registry", "login", "--docker-username=nobody",
                      "--docker-password=registry-secret",
                      "--docker-server=" + stack_.Env("PRIVATE_REGISTRY")});
  stack_.Apply(PrePull("private", {stack_.Env("PRIVATE_REGISTRY") + "/demo/sidecar:v1"})
                   .On({"vault"})
                   .With("imageSecrets", "default/login")
                   .Manifest());
  const ChangeJob change = ChangeJob::Update("leaky", {{"other", "job-secret"}}).On({"vault"});
  stack_.Apply(change.Manifest());
  AwaitPhase(stack_, "private", "Failure");
  AwaitPhase(stack_, change.Ref(), "Failure");
  ASSERT_THAT(agent->Output(), AllOf(HasSubstr("file-secret"), HasSubstr("job-secret")));

  const MqttObserver observer(stack_, "edgejobs/v1/nodes/vault/control/up");
  const auto asked = Ask({"vault", "-o", "json"});
  EXPECT_EQ(asked->Wait(), 0);
  observer.CatchUp();
  const std::string sent = observer.OfType("diagnosis").at(0).payload + asked->Output();
  EXPECT_THAT(sent,
              AllOf(HasSubstr("validate command of demo exited with code 1"), HasSubstr("demo/sidecar")));
  EXPECT_THAT(sent, AllOf(Not(HasSubstr("-secret")), Not(HasSubstr(join.node_key.ToText())),
                          Not(HasSubstr("PRIVATE"))));
}

class Nodes : public DiagnosisTest {};

TEST_F(Nodes, ShowsEachNodeWithItsProblemsAndSelectsAsAJobDoes) {
  Enroll("unseen");
  Enroll("troubled");
  stack_.MustKubectl({"label", "edgenode", "unseen", "site=north"});
  stack_.Apply("apiVersion: v1\nkind: Node\nmetadata: {name: troubled, labels: {site: north, gpu: big}}");
  const Json status = Json::Object({{"version", "v0.0.1\x1b[2J"},
                                    {"sharedJoinFile", true},
                                    {"certificateExpiry", FormatTime(ReadClocks().wall + 100h)}});
  stack_.MustKubectl({"patch", "edgenode", "troubled", "--subresource=status", "--type=merge", "--patch",
                      Json::Object({{"status", status}}).Dump()});

  EXPECT_THAT(Plugin({"nodes"}),
              ContainsRegex("\nedge-1 +Online +[0-9][0-9ms]+ +v[0-9.]+ +[a-z0-9]+ +<none>\n"));
  EXPECT_THAT(Plugin({"nodes", "-l", "site=north"}),
              AllOf(ContainsRegex("troubled +Offline .*share its join file, certificate expires in 4d"),
                    ContainsRegex("unseen +Offline .*never connected"), Not(HasSubstr("edge-1")),
                    Not(HasSubstr("\x1b"))));
  EXPECT_THAT(Plugin({"nodes", "unseen", "-o", "wide"}), HasSubstr("site=north"));
  EXPECT_THAT(Plugin({"nodes", "unseen", "-o", "yaml"}), HasSubstr("NeverConnected"));
  const Json selected = Must(Json::Parse(Plugin({"nodes", "-l", "gpu in (big)", "-o", "json"})));
  ASSERT_EQ(selected["nodes"].Items().size(), 1U);
  EXPECT_EQ(selected["nodes"].At(0)["trouble"].Dump(), R"(["SharedJoinFile","CertificateExpiring"])");

  const Outcome partly = stack_.Kubectl({"edgejobs", "nodes", "edge-1", "nobody"});
  EXPECT_EQ(partly.exit_code, 1);
  EXPECT_THAT(partly.out, HasSubstr("edge-1"));
  EXPECT_THAT(partly.err, HasSubstr("not enrolled: nobody"));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "nodes", "-l", "site=south"}).err,
              HasSubstr("No enrolled node matches"));
  EXPECT_EQ(stack_.Kubectl({"edgejobs", "nodes", "-l", "a in ("}).exit_code, 2);
}

}  // namespace
}  // namespace edgejobs::test
