// `edgejobs-edgecore doctor` and `status`, with each thing that they look at broken in turn.
#include <sys/stat.h>

#include <csignal>

#include "broker-bridge/pki/certificates.h"
#include "tests/stack/diagnosis/fixture.h"
#include "tests/support/free_port.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Doctor : public DiagnosisTest {
 protected:
  Argv Command(const std::string& node, const Argv& flags = {}) const {
    return Edgecore({"doctor", "-o", "json"}, node, flags);
  }

  // Also sees that the exit code goes with the findings, and that each failure has a remedy.
  static Json Report(Process& doctor) {
    const int exit_code = doctor.Wait();
    const auto report = Json::Parse(doctor.Output());
    if (!report) throw std::runtime_error(doctor.Output());
    bool failed = false;
    for (const JsonView finding : (*report)["findings"].Items()) {
      if (finding["verdict"].String() != "failed") continue;
      failed = true;
      EXPECT_NE(finding["remedy"].String(), "") << finding.Dump();
    }
    EXPECT_EQ(exit_code, failed ? 1 : 0) << doctor.Output();
    EXPECT_EQ((*report)["healthy"].Bool(), !failed);
    return *report;
  }

  static Json Report(const Argv& command) {
    Process doctor(command);
    return Report(doctor);
  }

  Json Examine(const std::string& node, const Argv& flags = {}) const { return Report(Command(node, flags)); }

  Json ExamineWith(JoinFile join, const std::function<void(mqtt::BrokerAccess&)>& change) const {
    change(join.broker);
    Save(join);
    return Examine(join.node);
  }

  static void ExpectAllWell(JsonView report) {
    for (const char* check : {"join-file", "certificate", "journal", "containerd", "image-disk", "dns", "tcp",
                              "tls", "broker", "acl", "bridge"})
      EXPECT_THAT(FindingOf(report, check), Is("ok")) << check;
    EXPECT_TRUE(report["healthy"].Bool()) << report.Dump();
  }
};

TEST_F(Doctor, WithNoAgentItAnnouncesNothingRunsNothingAndWritesNothing) {
  Enroll("fresh");
  const protocol::Task task{{{.name = "waits", .uid = "u"}, 1}, {.images = {DemoImage()}}};
  SendAsBridge({"fresh", task}, /*retain=*/true);
  const MqttObserver observer(stack_, "edgejobs/v1/nodes/fresh/#");

  const Json report = Examine("fresh");
  ExpectAllWell(report);
  EXPECT_THAT(FindingOf(report, "agent"), Is("warning", "not running"));
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("challenge"), Not(IsEmpty()));
  EXPECT_THAT(observer.Messages("/presence"), IsEmpty());
  EXPECT_THAT(observer.OfType("result"), IsEmpty());
  EXPECT_FALSE(Exists(files_.Path("fresh")));
}

TEST_F(Doctor, ARunningAgentTestsItsOwnLinkAndIsNeverEvicted) {
  JoinFile join = Enroll("busy");
  const auto agent = StartOnline("busy");
  Process other(Command("busy"));
  const Json report = Examine("busy");
  ExpectAllWell(report);
  EXPECT_THAT(FindingOf(report, "agent"), Is("ok"));
  ExpectAllWell(Report(other));

  const std::string config = files_.Write("config.yaml", "stateDir: " + files_.Path("busy"));
  EXPECT_THAT(MustRun({ProgramPath("edgejobs-edgecore"), "doctor"}, "", {{"EDGEJOBS_CONFIG", config}}),
              ContainsRegex("bridge +ok"));

  const Json astray = Examine("busy", {"--state-dir", files_.Path("elsewhere")});
  EXPECT_THAT(FindingOf(astray, "agent"), Is("failed", "runs with this join file", "--state-dir"));
  EXPECT_THAT(FindingOf(astray, "broker"), Is("skipped", "disconnect the running agent"));

  join.broker.retain = false;
  Save(join);
  EXPECT_THAT(FindingOf(Examine("busy"), "join-file"), Is("warning", "has changed", "restart"));

  ASSERT_EQ(unlink(files_.Path("busy/agent.sock").c_str()), 0);
  EXPECT_THAT(FindingOf(Examine("busy"), "agent"), Is("failed", "no socket"));
  EXPECT_EQ(Occurrences(agent->Output(), "connected to the broker"), 1U);
  EXPECT_THAT(agent->Output(), Not(HasSubstr("lost the broker")));
}

TEST_F(Doctor, ABadJoinFileOrSettingLeavesTheOtherChecksToBeMade) {
  const Json missing = Examine("absent", {"--kinds", "Job"});
  EXPECT_THAT(FindingOf(missing, "join-file"), Is("failed", "No such file", "enroll"));
  EXPECT_THAT(FindingOf(missing, "config"), Is("failed", "--kinds"));
  EXPECT_THAT(FindingOf(missing, "containerd"), Is("ok"));
  EXPECT_THAT(FindingOf(missing, "bridge"), Is("skipped"));

  Enroll("torn");
  EXPECT_THAT(FindingOf(Examine("torn", {"--broker", "127.0.0.1"}), "config"), Is("failed", "--broker"));
  ASSERT_EQ(chmod(JoinPath("torn").c_str(), kPublicFile), 0);
  EXPECT_THAT(FindingOf(Examine("torn"), "join-file"), Is("warning", "every user", "chmod"));
  files_.Write("torn.join", files_.Read("torn.join").substr(0, 500));
  EXPECT_THAT(FindingOf(Examine("torn"), "join-file"), Is("failed", "cut off"));
}

TEST_F(Doctor, NamesWhereTheWayToTheBrokerEnds) {
  JoinFile join = Enroll("lost");
  const std::string closed = fmt::format("mqtts://127.0.0.1:{}", FreePort());
  // The resolver refuses so long a label without asking anybody.
  const Json nameless = Examine("lost", {"--broker", "mqtts://" + std::string(70, 'x') + ".invalid"});
  EXPECT_THAT(FindingOf(nameless, "dns"), Is("failed", "no address", "resolver"));
  EXPECT_THAT(FindingOf(nameless, "broker"), Is("skipped"));
  EXPECT_THAT(FindingOf(Examine("lost", {"--broker", closed}), "tcp"),
              Is("failed", "refused", "broker runs"));

  const Json spare = Examine("lost", {"--broker", closed + "," + stack_.Env("BROKER")});
  EXPECT_THAT(FindingOf(spare, "tcp"), Is("warning", closed));
  EXPECT_THAT(FindingOf(spare, "bridge"), Is("ok"));

  const std::string port = std::to_string(FreePort());
  const Process proxy(
      {"tinyproxy", "-d", "-c",
       files_.Write("proxy.conf", "Listen 127.0.0.1\nBasicAuth user right\nPort " + port + "\n")});
  ASSERT_TRUE(Eventually([&] { return Listens(std::stoi(port)); }));
  const auto through = [&](const std::string& login) {
    join.broker.proxy = login + "@127.0.0.1:" + port;
    Save(join);
    return Report(Concat({"env", "-u", "no_proxy", "-u", "NO_PROXY"}, Command("lost")));
  };
  const Json refused = through("user:mistaken");
  EXPECT_THAT(FindingOf(refused, "proxy"), Is("failed", "HTTP 40", "credentials"));
  EXPECT_THAT(refused.Dump(), Not(HasSubstr("mistaken")));
  ExpectAllWell(through("user:right"));
}

TEST_F(Doctor, TellsEachProblemWithTlsFromTheOthers) {
  const JoinFile join = Enroll("shaky");
  const pki::KeyPair ours = Must(pki::LoadKeyPair(fleet_dir_, pki::kCaPair));
  const pki::KeyPair foreign = Must(pki::MakeCa());
  const auto holding = [&](const pki::KeyPair& authority, Duration lifetime) {
    const pki::KeyPair pair = Must(pki::IssueClientCertificate(authority, "shaky", lifetime));
    return ExamineWith(join, [&](mqtt::BrokerAccess& broker) {
      broker.certificate_pem = pair.certificate;
      broker.key_pem = pair.key;
    });
  };
  // Another way to write 127.0.0.1.
  const std::string alias = "mqtts://127.1" + stack_.Env("BROKER").substr(stack_.Env("BROKER").rfind(':'));
  EXPECT_THAT(FindingOf(Examine("shaky", {"--broker", alias}), "tls"), Is("failed", "is not for 127.1"));
  EXPECT_THAT(FindingOf(ExamineWith(join, [&](auto& broker) { broker.ca_pem = foreign.certificate; }), "tls"),
              Is("failed", "not trusted", "check the CA"));
  EXPECT_THAT(FindingOf(holding(foreign, 24h), "tls"), Is("failed", "refused our TLS certificate"));
  EXPECT_THAT(FindingOf(holding(ours, 24h), "certificate"), Is("warning", "expires"));
  const Json expired = holding(ours, -1h);
  EXPECT_THAT(FindingOf(expired, "certificate"), Is("warning", "expired"));
  EXPECT_THAT(FindingOf(expired, "tls"), Is("failed", "expired", "enroll shaky --replace"));
}

TEST_F(Doctor, ARevokedNodeIsToldSoOnTheDeviceAndInTheCluster) {
  JoinFile join = Enroll("stolen");
  const PublicKey key = join.node_key.Public();
  const std::string serial = pki::SerialOfNode(key);
  const pki::KeyPair authority = Must(pki::LoadKeyPair(fleet_dir_, pki::kCaPair));
  const pki::KeyPair pair = Must(pki::IssueClientCertificate(authority, "stolen", 24h, {serial}));
  join.broker.certificate_pem = pair.certificate;
  join.broker.key_pem = pair.key;
  Save(join);
  Must(ReplaceFile(fleet_dir_ + "/ca.crl", Must(pki::MakeRevocationList(authority, {serial})), kPublicFile));
  stack_.Apply(fmt::format(
      "apiVersion: edgejobs.io/v1\nkind: Revocation\nmetadata: {{name: '{}'}}\nspec: {{publicKey: '{}'}}",
      serial, key.ToText()));
  ASSERT_EQ(kill(stack_.Pid("broker"), SIGHUP), 0);
  ASSERT_TRUE(Eventually([&] { return NodeStatus("stolen")["revoked"].Bool(); }));
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(FindingOf(Examine("stolen"), "tls"),
                          Is("failed", "certificate revoked", "enroll stolen --replace"));
  }));
  EXPECT_THAT(Plugin({"nodes", "stolen"}), ContainsRegex("stolen +Offline .* revoked"));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "diagnose", "stolen"}).err, HasSubstr("is revoked"));
}

TEST_F(Doctor, FindsWhatTheAclRefuses) {
  for (const char* node : {"mute", "shy", "hidden"}) Enroll(node);
  const std::string path = fleet_dir_ + "/mosquitto.acl";
  Must(ReplaceFile(path,
                   Must(ReadFile(path)) + "\nuser mute\ntopic deny edgejobs/v1/nodes/mute/control/up\n" +
                       "user shy\ntopic deny edgejobs/v1/nodes/shy/results/#\n" +
                       "user hidden\ntopic deny edgejobs/v1/nodes/hidden/presence\n",
                   kPublicFile));
  ASSERT_EQ(kill(stack_.Pid("broker"), SIGHUP), 0);
  Json shy;
  ASSERT_TRUE(Eventually([&] { return !(shy = Examine("shy"))["healthy"].Bool(); }));
  EXPECT_THAT(FindingOf(shy, "acl"), Is("failed", "shy/results/", "mosquitto.acl"));
  EXPECT_THAT(FindingOf(shy, "bridge"), Is("ok"));
  EXPECT_THAT(FindingOf(Examine("mute"), "acl"), Is("failed", "mute/control/up"));

  const auto agent = StartAgent("hidden");
  ASSERT_TRUE(agent->EventuallyPrints("not authorised"));
  EXPECT_THAT(Examine("hidden").Dump(), HasSubstr("not authorised"));
}

// These wait out a deadline, so they do it together.
TEST_F(Doctor, GivesUpOnWhatKeepsSilent) {
  for (const char* node : {"unenrolled", "frozen", "stalled", "behind"}) Enroll(node);
  Plugin({"rotate-key"});
  ASSERT_TRUE(BridgeLogs("the signing key is now"));
  stack_.MustKubectl({"delete", "edgenode", "unenrolled"});
  ASSERT_TRUE(BridgeLogs("node unenrolled"));
  const auto agent = StartOnline("frozen");
  agent->Signal(SIGSTOP);
  Proxy hole(stack_.Env("BROKER"));
  hole.Swallow();

  Process unenrolled(Command("unenrolled"));
  Process frozen(Command("frozen"));
  Process frozen_status(Edgecore({"status"}, "frozen"));
  Process behind(Command("behind"));
  // The frozen agent's socket stands in for a containerd that hangs.
  Process stalled(Command("stalled", {"--broker", "mqtts://" + hole.Address(), "--runtime-socket",
                                      files_.Path("frozen/agent.sock")}));
  EXPECT_THAT(FindingOf(Report(unenrolled), "bridge"), Is("failed", "no echo", "revoked"));
  const Json of_frozen = Report(frozen);
  EXPECT_THAT(FindingOf(of_frozen, "agent"), Is("failed", "did not answer", "restart"));
  EXPECT_THAT(FindingOf(of_frozen, "broker"), Is("skipped", "disconnect the running agent"));
  EXPECT_EQ(frozen_status.Wait(), 0);
  EXPECT_THAT(frozen_status.Output(), HasSubstr("does not answer"));
  EXPECT_THAT(FindingOf(Report(behind), "bridge"), Is("warning", "signed with a key", "start the agent"));
  const Json of_stalled = Report(stalled);
  EXPECT_THAT(FindingOf(of_stalled, "tls"), Is("failed", "no answer", "firewall"));
  EXPECT_THAT(FindingOf(of_stalled, "containerd"), Is("failed", "no answer", "restart"));
}

TEST_F(Doctor, FindsAContainerdThatIsMissingOrLacksCri) {
  const std::string socket = files_.Path("c.sock");
  const auto containerd = [&] {
    return FindingOf(Examine("absent", {"--runtime-socket", socket}), "containerd");
  };
  EXPECT_THAT(containerd(), Is("failed", "not listening", "--runtime-socket"));
  const std::string config = fmt::format(
      "version = 2\nroot = '{0}/root'\nstate = '{0}/state'\ngrpc.address = '{1}'\n"
      "disabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt', "
      "'io.containerd.snapshotter.v1.aufs']\n",
      files_.Path(), socket);
  const Process bare({"containerd", "--config", files_.Write("containerd.toml", config)});
  ASSERT_TRUE(bare.EventuallyPrints("successfully booted"));
  EXPECT_THAT(containerd(), Is("failed", "does not serve CRI", "disabled_plugins"));
}

TEST_F(Doctor, FindsDisksThatAreReadOnlyFullOrDamaged) {
  const auto on_disk = [&](const std::string& mount_options, const std::string& bytes_taken) {
    constexpr const char* kScript =
        R"(mount -t tmpfs -o "$1" tmpfs "$0" && { head -c "$2" /dev/zero >"$0/filler"; } 2>/dev/null; shift 2; exec "$@")";
    Must(MakeDirectory(files_.Path("disk"), 0700));
    return FindingOf(Report(Concat({"unshare", "--mount", "sh", "-c", kScript, files_.Path("disk"),
                                    mount_options, bytes_taken},
                                   Command("disk"))),
                     "state-folder");
  };
  EXPECT_THAT(on_disk("ro", "0"), Is("failed", "Read-only"));
  EXPECT_THAT(on_disk("size=1m", "1M"), Is("failed", "No space", "free some space"));
  EXPECT_THAT(on_disk("size=8m", "1M"), Is("warning", "7 MiB free"));
  EXPECT_THAT(FindingOf(Examine("disk", {"--disk-threshold=0"}), "image-disk"),
              Is("failed", "--disk-threshold"));

  Enroll("rotten");
  const std::string garbage(8192, 'x');
  files_.Write("rotten/journal.db", garbage);
  EXPECT_THAT(FindingOf(Examine("rotten"), "journal"), Is("failed", "not a database"));
  EXPECT_EQ(test::Run(Edgecore({"status"}, "rotten")).exit_code, 1);
  EXPECT_EQ(files_.Read("rotten/journal.db"), garbage);
  const auto agent = StartOnline("rotten");
  EXPECT_THAT(FindingOf(Examine("rotten"), "journal"), Is("warning", "journal.db.corrupt", "retry"));
}

class Status : public DiagnosisTest {};

TEST_F(Status, ListsTheSameJobsWithAndWithoutTheAgentAndChangesNothing) {
  Enroll("listed");
  const auto status = [&] { return test::Run(Edgecore({"status"}, "listed")); };
  EXPECT_THAT(status().err, HasSubstr("no agent has run"));
  const auto agent = StartOnline("listed", WithTarget("a: 1\n"));
  EXPECT_EQ(status().out, "This node has not run any job.\n");

  Proxy registry(stack_.Env("REGISTRY"));
  registry.Stall();
  RunJob("done", "listed");
  stack_.Apply(PrePull("slow", {registry.Address() + "/demo/app:v2"}).On({"listed"}).Manifest());
  stack_.Apply(
      ChangeJob::Update("asks", {{"a", "fine"}}).On({"listed"}).With("requireConfirmation", true).Manifest());
  const auto lists = [](const std::string& pull_state) {
    return ContainsRegex(
        "asks +ConfigUpdateJob +1 +Waiting .*edgecore confirm.*\nslow +ImagePrePullJob +1 +" + pull_state +
        " .* Pull.*\ndone +ImagePrePullJob +1 +Successful +[-0-9T:]+Z\n");
  };
  ASSERT_TRUE(Eventually([&] { return testing::Value(status().out, lists("Running")); })) << status().out;

  agent->Kill();
  const std::string journal = files_.Read("listed/journal.db");
  const Outcome stopped = status();
  EXPECT_THAT(stopped.out, lists("Interrupted"));
  EXPECT_THAT(stopped.err, HasSubstr("is not running"));
  const Json document = Must(Json::Parse(MustRun(Edgecore({"status", "-o", "json"}, "listed"))));
  EXPECT_FALSE(document["agentRunning"].Bool(true));
  EXPECT_EQ(document["runs"].At(2)["job"].String(), "done");
  EXPECT_EQ(files_.Read("listed/journal.db"), journal);
}

}  // namespace
}  // namespace edgejobs::test
