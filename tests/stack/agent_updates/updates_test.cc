#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <mutex>

#include "common/base/files.h"
#include "edgecore/executors/update/staging.h"
#include "tests/stack/agent_updates/device.h"
#include "tests/support/free_port.h"
#include "tests/support/mosquitto.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

using enum protocol::Kind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kUpgraded = "Successful Check WaitingConfirmation BackUp Upgrade";
const std::string kUpgradeUndone = "Failure Check WaitingConfirmation BackUp !Upgrade RollBack";
const std::string kUpdated = "Successful Check BackUp Update";
const std::string kUpdateUndone = "Failure Check BackUp !Update RollBack";
const std::string kRefused = "Failure !Check";

std::string Listing(const Device& device) {
  return MustRun({"find", device.folder.Path("service"), "-printf", "%p %i %s %C@\n"});
}

TEST(Upgrade, ChangesNothingUntilReleasedAndThenSwapsOnce) {
  Device device;
  const std::string before = Listing(device);
  const std::string digest = DigestOf(Repository("service") + ":v2.0.0");
  ASSERT_TRUE(device.Dispatch(kNodeUpgrade, {.version = "v2.0.0", .digests = {{"value", digest}}}).hold)
      << device.result.reason;
  EXPECT_EQ(Listing(device), before);

  EXPECT_EQ(FlowOf(device.Finish()), kUpgraded) << device.result.reason;
  EXPECT_EQ(device.result.progress.current_version, "v2.0.0");
  EXPECT_EQ(device.result.progress.historic_version, "v1.0.0");
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v2.0.0")), "Successful Check");
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\nv2.0.0\n");
}

TEST(Upgrade, WithADigestTheSameVersionCountsOnlyIfItsFilesAreTheImages) {
  Device device;
  const protocol::TaskSpec spec{.version = "v1.0.0",
                                .digests = {{"value", DigestOf(Repository("service") + ":v1.0.0")}}};
  EXPECT_EQ(FlowOf(device.Dispatch(kNodeUpgrade, spec)), "Successful Check") << device.result.reason;
  const std::string program = device.folder.Read("service/program");
  MustRun({"tee", "--append", device.folder.Path("service/program")}, "# Another build.\n");
  device.Dispatch(kNodeUpgrade, spec);
  EXPECT_EQ(FlowOf(device.Finish()), kUpgraded) << device.result.reason;
  EXPECT_EQ(device.folder.Read("service/program"), program);
}

TEST(Upgrade, ADowngradeMustBeMeantAndOldBackupsGo) {
  Device device;
  device.Upgrade("demo", "v2.0.0");
  EXPECT_THAT(device.Upgrade("demo", "v1.0.0").reason, HasSubstr("is lower than"));
  device.Dispatch(kNodeUpgrade, {.target = "demo", .version = "v1.0.0", .allow_downgrade = true});
  EXPECT_EQ(FlowOf(device.Finish()), kUpgraded);
  device.Upgrade("demo", "v2.0.0");
  EXPECT_THAT(Must(NamesIn(device.folder.Path("state/backups/demo"))),
              ElementsAre("00000002-v2.0.0", "00000003-v1.0.0"));
}

TEST(Upgrade, ABadReleaseIsRolledBackWithItsDataAndSaysWhy) {
  for (const auto& [version, cause] : StringMap{{"v3.0.0", "no pulse"},
                                                {"v4.0.0", "exited with code 3: no room on device"},
                                                {"v5.0.0", "holds demo v2.0.0"},
                                                {"v7.0.0", "did not stay healthy"}}) {
    Device device("healthyFor: 1");
    EXPECT_EQ(FlowOf(device.Upgrade("demo", version)), kUpgradeUndone);
    EXPECT_THAT(device.result.reason, HasSubstr(cause));
    EXPECT_EQ(device.result.progress.current_version, "v1.0.0");
    EXPECT_EQ(device.folder.Read("service/data"), "v1.0.0\nv1.0.0\n");
    EXPECT_FALSE(Exists(device.folder.Path("service/data-wal")));
    EXPECT_TRUE(device.CheckHealth("").healthy);
  }
}

TEST(Upgrade, AFailedRollBackSaysSoAndWhereTheBackupIs) {
  Device device;
  device.folder.Write("service/config.yaml", "sick: true\n");
  EXPECT_THAT(FlowOf(device.Upgrade("demo", "v2.0.0")), testing::EndsWith("!Upgrade !RollBack"));
  EXPECT_THAT(device.result.reason,
              testing::AllOf(HasSubstr("the rollback failed too"), HasSubstr("backups/demo")));
  EXPECT_THAT(device.CheckHealth("demo").reason, HasSubstr("sick"));
}

TEST(Upgrade, CheckRefusesWhatCannotWork) {
  Device device;
  const std::string before = Listing(device);
  const std::vector<std::pair<protocol::TaskSpec, std::string>> cases{
      {{.target = "other", .version = "v2.0.0"}, "no target \"other\""},
      {{.version = "v2.0.0;reboot"}, "must look like v1.2.3"},
      {{.version = "v2.0.0", .repository = Repository("agent")}, "is not allowed"},
      {{.version = "v2.0.0", .digests = {{"value", "sha256:00"}}}, "the job expects sha256:00"},
      {{.version = "v2.0.0", .digests = {{"s390x", "sha256:00"}}}, "no digest for this node's architecture"},
      {{.version = "v1.0.0", .digests = {{"value", "sha256:00"}}}, "the job expects sha256:00"},
      {{.version = "v8.0.0"}, "built for linux/s390x"},
      {{.version = "v6.0.0"}, "no regular file /bin/program"},
      {{.check_items = {"fuel"}, .version = "v2.0.0"}, "fuel"}};
  for (auto [spec, cause] : cases) {
    spec.require_confirmation = true;
    EXPECT_EQ(FlowOf(device.Dispatch(kNodeUpgrade, spec)), kRefused);
    EXPECT_THAT(device.result.reason, HasSubstr(cause));
    EXPECT_THAT(device.Confirm().err, HasSubstr("no job is waiting"));
  }
  device.AwaitTidy();
  EXPECT_EQ(Listing(device), before);
}

TEST(Upgrade, AConfirmationOnTheDeviceLapsesAtARestartAndCountsOnce) {
  Device device("localConfirmation: true");
  device.Dispatch(kNodeUpgrade, {.version = "v2.0.0"});
  EXPECT_EQ(MustRun({"stat", "-c", "%a", device.folder.Path("state/agent.sock")}), "600\n");
  EXPECT_EQ(device.Confirm().exit_code, 0);
  device.Restart();
  device.Await([&] { return device.result.hold && device.result.hold->point.lapses == 1; });
  EXPECT_THAT(device.Confirm().out, HasSubstr("Confirmed NodeUpgradeJob"));
  EXPECT_EQ(device.Confirm().exit_code, 0);
  EXPECT_EQ(FlowOf(device.Finish()), kUpgraded);
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\nv2.0.0\n");
}

TEST(Upgrade, AChangeWhoseJournalIsLostMidwayIsRolledBack) {
  Device device("startTimeout: 600");
  const protocol::TaskResult held = device.Dispatch(kNodeUpgrade, {.version = "v3.0.0"});
  device.Send(protocol::GoAhead{held.run, held.hold.value_or(protocol::Hold{}).nonce});
  device.Await([&] { return device.folder.Read("service/starts").ends_with("v3.0.0\n"); });
  device.Restart([&] { Must(RemoveTree(device.folder.Path("state/journal.db"))); });
  device.Await([&] { return device.result.attempt != held.attempt && device.result.hold; });
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\nv3.0.0\nv1.0.0\n");
}

TEST(Upgrade, ADisabledKindIsRefused) {
  Device device("", "kinds: [ImagePrePullJob]");
  EXPECT_THAT(device.Upgrade("demo", "v2.0.0").reason, HasSubstr("NodeUpgradeJob is disabled"));
}

TEST(Update, KeepsCommentsModeOwnerAndLinks) {
  Device device;
  const std::string real = device.folder.Path("real.yaml");
  Must(Move(device.folder.Path("service/config.yaml"), real));
  MustRun({"ln", "-s", real, device.folder.Path("service/config.yaml")});
  MustRun({"chown", "12:34", real});
  MustRun({"chmod", "640", real});
  EXPECT_EQ(FlowOf(device.Update("demo", {{"modules.edgeHub.heartbeat", "20"}, {"greeting", "a,b $(id)"}})),
            kUpdated)
      << device.result.reason;
  EXPECT_THAT(device.folder.Read("service/running"),
              testing::AllOf(HasSubstr("heartbeat: 20\n"), HasSubstr("a,b $(id)"), HasSubstr("# Shown to")));
  EXPECT_EQ(device.folder.Read("real.yaml"), device.folder.Read("service/running"));
  EXPECT_EQ(MustRun({"stat", "-c", "%a %u %g", real}), "640 12 34\n");
}

TEST(Update, AnEmptyOrRejectedChangeRestartsNothing) {
  Device device;
  EXPECT_EQ(FlowOf(device.Update("demo", {{"greeting", "hello"}})), "Successful Check");
  EXPECT_EQ(FlowOf(device.Update("demo", {{"greeting", "invalid"}})), "Failure Check BackUp !Update");
  EXPECT_THAT(device.result.reason, HasSubstr("rejected"));
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\n");
  EXPECT_THAT(Listing(device), Not(HasSubstr("edgejobs-new")));
}

TEST(Upgrade, TakesTheTagsThatProjectsUse) {
  Device device;
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "1.30.3-site1")), kUpgraded) << device.result.reason;
  EXPECT_EQ(device.result.progress.current_version, "v1.30.3+site1");
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "1.30.3-site1")), "Successful Check");
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "1.30.3-site2")), kUpgraded) << device.result.reason;
  EXPECT_THAT(device.Upgrade("demo", "1.30.3-site1").reason, HasSubstr("is lower than"));
  EXPECT_THAT(device.Upgrade("demo", "1.30.3-site3").reason, HasSubstr("holds demo v1.30.3+site1"));
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "1.31.0-alpine")), kUpgraded) << device.result.reason;
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "1.31.0-alpine")), "Successful Check");
}

TEST(Upgrade, KeepsCapabilitiesAndARollBackRestoresTheFileExactly) {
  Device device;
  const std::string program = device.folder.Path("service/program");
  MustRun({"chmod", "750", program});
  MustRun({"setcap", "cap_net_bind_service=ep", program});
  const auto traits = [&] { return MustRun({"stat", "-c", "%a %s %y", program}); };
  const std::string before = traits();
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v3.0.0")), kUpgradeUndone);
  EXPECT_EQ(traits(), before);
  EXPECT_THAT(MustRun({"getcap", program}), HasSubstr("cap_net_bind_service=ep"));
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v2.0.0")), kUpgraded);
  EXPECT_THAT(traits(), testing::StartsWith("750 "));
  EXPECT_THAT(MustRun({"getcap", program}), HasSubstr("cap_net_bind_service=ep"));
}

TEST(Upgrade, AnAgentThatMayNotSetCapabilitiesRefusesInCheck) {
  Device device;
  MustRun({"setcap", "cap_net_bind_service=ep", device.folder.Path("service/program")});
  device.Restart([&] {
    MustRun(
        {"sed", "-i", "s/ exec / exec setpriv --bounding-set -setfcap /", device.folder.Path("bin/agent")});
  });
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v2.0.0")), kRefused);
  EXPECT_THAT(device.result.reason, HasSubstr("add CAP_SETFCAP"));
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\n");
  EXPECT_EQ(FlowOf(device.Update("demo", {{"greeting", "hi"}})), kUpdated) << device.result.reason;
}

TEST(Update, AConfigThatIsABindMountIsRefusedWhileTheServiceRuns) {
  Device device;
  const std::string agent = device.folder.Path("bin/agent");
  device.Restart([&] {
    Must(Move(agent, agent + "-inside"));
    Must(
        ReplaceFile(agent,
                    fmt::format("#!/bin/sh\nexec unshare --mount sh -c 'mount --bind {0} {0} && exec \"$@\"' "
                                "sh {1}-inside \"$@\"\n",
                                device.folder.Path("service/config.yaml"), agent),
                    0755));
  });
  EXPECT_EQ(FlowOf(device.Update("demo", {{"greeting", "hi"}})), kRefused);
  EXPECT_THAT(device.result.reason, HasSubstr("config.yaml is a bind mount"));
  EXPECT_EQ(device.folder.Read("service/starts"), "v1.0.0\n");
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v2.0.0")), kUpgraded) << device.result.reason;
}

TEST(KubeEdge, IsUpgradedAndRolledBackAndNeverRunForItsVersion) {
  Device device;
  EXPECT_EQ(FlowOf(device.Upgrade("kubeedge", "v1.22.0")), kUpgraded) << device.result.reason;
  EXPECT_EQ(device.result.progress.historic_version, "v1.21.0");
  EXPECT_EQ(FlowOf(device.Upgrade("kubeedge", "v1.22.0")), "Successful Check");
  const std::string config = device.folder.Read("kubeedge/edgecore.yaml");
  EXPECT_EQ(FlowOf(device.Upgrade("kubeedge", "v1.23.0")), kUpgradeUndone);
  EXPECT_EQ(device.result.progress.current_version, "v1.22.0");
  EXPECT_EQ(device.folder.Read("kubeedge/running"), config);
  EXPECT_EQ(device.folder.Read("kubeedge/edgecore.db"), "v1.21.0\nv1.22.0\nv1.22.0\n");
  EXPECT_EQ(device.folder.Read("kubeedge/starts"), "v1.21.0\nv1.22.0\nv1.23.0\nv1.22.0\n");
}

TEST(KubeEdge, TakesOnlyTheKeysThatEdgeCoreReads) {
  Device device;
  EXPECT_EQ(FlowOf(device.Update("kubeedge", {{"modules.edgeHub.heartbeet", "20"}})), kRefused);
  EXPECT_THAT(device.result.reason, HasSubstr("v1.21.0 has no config key \"modules.edgeHub.heartbeet\""));
  EXPECT_EQ(FlowOf(device.Update("kubeedge", {{"modules.edgeHub.heartbeat", "often"}})), kUpdateUndone);
  EXPECT_EQ(FlowOf(device.Update(
                "kubeedge", {{"modules.edgeHub.heartbeat", "20"}, {"modules.edged.nodeLabels.site", "a"}})),
            kUpdated)
      << device.result.reason;
  EXPECT_THAT(device.folder.Read("kubeedge/running"),
              testing::AllOf(HasSubstr("heartbeat: 20"), HasSubstr("site: a")));
  EXPECT_EQ(device.folder.Read("kubeedge/starts"), "v1.21.0\nv1.21.0\nv1.21.0\n");
}

TEST(Self, UpgradesThroughBothSlotsAndStaysUpgraded) {
  Device device;
  EXPECT_EQ(FlowOf(device.Upgrade("self", "v2.0.0")), kUpgraded) << device.result.reason;
  EXPECT_EQ(device.result.progress.historic_version, "v1.0.0");
  EXPECT_EQ(FlowOf(device.Update("self", {{"parallelPulls", "2"}})), kUpdated) << device.result.reason;
  EXPECT_EQ(device.presence.version, "v2.0.0");
  EXPECT_EQ(FlowOf(device.Upgrade("self", "v2.1.0")), kUpgraded);
  device.Restart();
  EXPECT_EQ(device.presence.version, "v2.1.0");
  device.Restart([&] { Must(RemoveTree(device.folder.Path("state/slots/b"))); });
  EXPECT_EQ(device.presence.version, "v1.0.0");
}

TEST(Self, AnAgentThatCrashesHangsOrIsNotHeardIsReplacedByTheOldOne) {
  Device device;
  device.echoes = false;
  for (const auto& [version, cause] : StringMap{{"v2.0.0", "did not reach the bridge"},
                                                {"v3.0.0", "signal 11"},
                                                {"v4.0.0", "it hung"},
                                                {"v5.0.0", "did not reach the bridge"}}) {
    EXPECT_EQ(FlowOf(device.Upgrade("self", version)), kUpgradeUndone);
    EXPECT_THAT(device.result.reason, HasSubstr(cause));
    EXPECT_EQ(device.result.progress.current_version, "v1.0.0");
    EXPECT_EQ(device.presence.version, "v1.0.0");
  }
}

TEST(Self, ItsConfigSurvivesEveryBadChange) {
  Device device;
  const std::string before = device.folder.Read("agent.yaml");
  for (const char* key :
       {"join", "stateDir", "runtimeSocket", "kinds", "defaultTarget", "targets.demo.start"}) {
    EXPECT_EQ(FlowOf(device.Update("self", {{key, "x"}})), kRefused);
    EXPECT_THAT(device.result.reason, HasSubstr("a job cannot set"));
  }
  EXPECT_EQ(FlowOf(device.Update("self", {{"parallelPulls", "0"}})), "Failure Check BackUp !Update");
  EXPECT_THAT(device.result.reason, HasSubstr("from 1 to 64"));
  EXPECT_EQ(FlowOf(device.Update("self", {{"broker", fmt::format("mqtt://127.0.0.1:{}", FreePort())}})),
            kUpdateUndone);
  EXPECT_THAT(device.result.reason, HasSubstr("did not reach the bridge"));
  const Mosquitto plain;
  EXPECT_EQ(FlowOf(device.Update("self", {{"broker", fmt::format("mqtts://127.0.0.1:{}", plain.Port())}})),
            kUpdateUndone);
  EXPECT_THAT(device.result.reason, testing::ContainsRegex("did not reach the bridge within 3 s: .*TLS"));
  EXPECT_EQ(device.folder.Read("agent.yaml"), before);
}

TEST(Self, ASettingThatOlderAgentsLackIsKeptOutOfTheConfigAndTakesEffect) {
  Device device;
  const std::string before = device.folder.Read("agent.yaml");
  const auto set = [&](const std::string& percent) {
    return FlowOf(device.Update("self", {{"minFreeDiskPercent", percent}}));
  };
  EXPECT_EQ(set("101"), "Failure Check BackUp !Update");
  EXPECT_THAT(device.result.reason, HasSubstr("from 0 to 100"));
  EXPECT_EQ(set("100"), kUpdated) << device.result.reason;
  EXPECT_EQ(set("100"), "Successful Check");
  EXPECT_EQ(device.folder.Read("agent.yaml"), before);
  device.Restart();
  EXPECT_THAT(device.Upgrade("demo", "v2.5.0").reason, HasSubstr("free"));

  const std::string kept = device.folder.Read("state/settings.yaml");
  const std::string nowhere = fmt::format("mqtt://127.0.0.1:{}", FreePort());
  EXPECT_EQ(FlowOf(device.Update("self", {{"minFreeDiskPercent", "1"}, {"broker", nowhere}})), kUpdateUndone);
  EXPECT_EQ(device.folder.Read("state/settings.yaml"), kept);
  EXPECT_EQ(set(""), kUpdated) << device.result.reason;
  EXPECT_EQ(FlowOf(device.Upgrade("demo", "v2.5.0")), kUpgraded) << device.result.reason;
}

struct Crash {
  std::string name;
  protocol::Kind kind;
  protocol::TaskSpec spec;
  std::vector<std::string> flows;  // How it may end. The first is how it ends with no crash.
  std::string_view settings;
};

class Crashes : public testing::TestWithParam<Crash> {
 protected:
  // The servers start at their first use, and end with the thread that started them.
  static void SetUpTestSuite() { Repository("service"); }

  static void ExpectWholeService(Device& device, const protocol::TaskSpec& spec, bool changed) {
    const std::string version = changed && !spec.version.empty() ? spec.version : "v1.0.0";
    EXPECT_THAT(MustRun({device.folder.Path("service/program"), "--version"}), HasSubstr(version));
    EXPECT_EQ(test::Run({device.folder.Path("bin/systemctl"), "is-active"}).exit_code, 0);
    const std::string config = device.folder.Read("service/config.yaml");
    EXPECT_EQ(device.folder.Read("service/running"), config);
    EXPECT_EQ(config.find("hello") == std::string::npos || config.find(": 20") != std::string::npos,
              changed && spec.version.empty());
    if (changed) {
      EXPECT_EQ(device.folder.Read("service/starts"), fmt::format("v1.0.0\n{}\n", version));
    } else {
      EXPECT_EQ(device.folder.Read("service/data"), "v1.0.0\nv1.0.0\n");
    }
  }

  static void ExpectWholeAgent(Device& device, const protocol::TaskSpec& spec, bool changed) {
    const std::string version = changed && !spec.version.empty() ? spec.version : "v1.0.0";
    device.Restart();
    EXPECT_EQ(device.presence.version, version);
    EXPECT_EQ(device.presence.interval, changed && spec.version.empty() ? 7s : 60s);
    EXPECT_EQ(Exists(device.folder.Path("state/settings.yaml")), changed && spec.version.empty());
    const std::string log = device.Log();
    EXPECT_EQ(log.find("is on trial"), log.rfind("is on trial"));
  }

  static void ExpectWholeTree(Device& device, const std::string& before, bool changed) {
    const std::string tree = DescribeTree(device.folder.Path("service/app"));
    EXPECT_EQ(tree == before, !changed) << tree;
    EXPECT_EQ(Exists(device.folder.Path("service/app/lib/more")), changed);
    EXPECT_EQ(device.folder.Read("service/app/data/sales/1"), "sold");
  }

  // Gives whether the change has that many points.
  static bool KillAt(int fuse, const Crash& crash) {
    Device device(crash.settings);
    device.delivery.files["cert"] = "PEM";
    const std::string tree = DescribeTree(device.folder.Path("service/app"));
    device.folder.Write("fuse", std::to_string(fuse));
    {
      // The devices share one containerd, in which only one agent at a time can read an image.
      static std::mutex checking;
      const std::lock_guard lock(checking);
      device.Dispatch(crash.kind, crash.spec);
    }
    const protocol::TaskResult result = device.Finish();
    const bool crashed = device.folder.Read("fuse") == "0";
    device.folder.Write("fuse", "0");
    SCOPED_TRACE(fmt::format("killed at point {}: {}\n{}", fuse, result.reason, device.Log()));

    EXPECT_THAT(crash.flows, testing::Contains(FlowOf(result)));
    const bool changed = result.outcome == protocol::Outcome::kSuccessful;
    (crash.spec.target == "self" ? ExpectWholeAgent : ExpectWholeService)(device, crash.spec, changed);
    ExpectWholeTree(device, tree, changed && crash.settings == kWithTree);
    EXPECT_EQ(ReadFile(device.folder.Path("service/tls/cert")).value_or("none"),
              changed && crash.settings == kWithFile ? "PEM" : "none");
    if (crash.kind == kNodeUpgrade) {
      EXPECT_EQ(result.progress.current_version, changed ? crash.spec.version : "v1.0.0");
    }
    EXPECT_EQ(
        MustRun({"find", device.folder.Path(), "-name", ".edgejobs-*", "!", "-name", ".edgejobs-previous.*"}),
        "");
    if (crashed) return true;
    EXPECT_EQ(FlowOf(result), crash.flows.front());
    EXPECT_GT(fuse, 10);
    return false;
  }
};

TEST_P(Crashes, BeforeAndAfterEveryStepLeaveTheNodeWholeAndTheResultTrue) {
  constexpr size_t kDevicesAtOnce = 3;
  std::atomic<int> fuse = 0;
  std::array<std::future<void>, kDevicesAtOnce> lanes;
  for (std::future<void>& lane : lanes) {
    lane = std::async(std::launch::async, [&] {
      for (bool more = true; more && !HasFailure();) more = KillAt(++fuse, GetParam());
    });
  }
  for (std::future<void>& lane : lanes) lane.get();
}

protocol::TaskSpec WithCertificate(const std::string& greeting) {
  return {.config = {.update_fields = {{"greeting", greeting}},
                     .files_from = {{"cert", {protocol::Source::Type::kSecret, "default/tls", "cert"}}}}};
}

INSTANTIATE_TEST_SUITE_P(
    , Crashes,
    testing::Values(
        Crash{"DemoUpgrade", kNodeUpgrade, {.version = "v2.0.0"}, {kUpgraded}},
        Crash{"DemoRollBack", kNodeUpgrade, {.version = "v5.0.0"}, {kUpgradeUndone}},
        Crash{"DemoUpdate", kConfigUpdate, {.config = {{{"modules.edgeHub.heartbeat", "20"}}}}, {kUpdated}},
        Crash{"DemoUpdateRollBack", kConfigUpdate, {.config = {{{"greeting", "sick"}}}}, {kUpdateUndone}},
        Crash{"TreeUpgrade", kNodeUpgrade, {.version = "v11.0.0"}, {kUpgraded}, kWithTree},
        Crash{"TreeRollBack", kNodeUpgrade, {.version = "v12.0.0"}, {kUpgradeUndone}, kWithTree},
        Crash{"FileUpdate", kConfigUpdate, WithCertificate("hi"), {kUpdated}, kWithFile},
        Crash{"FileRollBack", kConfigUpdate, WithCertificate("sick"), {kUpdateUndone}, kWithFile},
        Crash{"SelfUpgrade",
              kNodeUpgrade,
              {.target = "self", .version = "v2.0.0"},
              {kUpgraded, kUpgradeUndone}},
        Crash{"SelfRollBack", kNodeUpgrade, {.target = "self", .version = "v3.0.0"}, {kUpgradeUndone}},
        Crash{"SelfUpdate",
              kConfigUpdate,
              {.target = "self", .config = {{{"presenceInterval", "7"}, {"minFreeDiskPercent", "1"}}}},
              {kUpdated, kUpdateUndone}},
        Crash{"SelfUpdateRollBack",
              kConfigUpdate,
              {.target = "self", .config = {{{"broker", fmt::format("mqtt://127.0.0.1:{}", FreePort())}}}},
              {kUpdateUndone}}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace edgejobs::test
