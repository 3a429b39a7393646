#include "edgecore/executors/update/steps.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "common/base/files.h"
#include "edgecore/executors/update/edited_config.h"
#include "edgecore/executors/update/self_swap.h"
#include "edgecore/executors/update/staging.h"
#include "edgecore/host/options.h"
#include "edgecore/launcher/contract.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::update {
namespace {

using enum protocol::Action;
using test::Must;
using testing::HasSubstr;

constexpr std::string_view kOld = "greeting: old\n";
constexpr std::string_view kNew = "greeting: new\n";

// "running" is the config that the service runs with. The next start first runs "on-start", if that exists.
constexpr std::string_view kTargets = R"(demo:
  config: {0}/config
  backUp: [{0}/cache, {0}/data]
  stop: [rm, {0}/running]
  start: [sh, -c, "cd {0}; test -e on-start && mv on-start once && . ./once; cp config running"]
  health: [test, -e, {0}/running]
  startTimeout: 1
  healthyFor: 0
)";

class StepsTest : public testing::Test {
 protected:
  StepsTest() {
    for (const char* file : {"config", "running", "cache", "data"}) folder.Write(file, kOld);
    Must(device.catalog.Read(Must(ParseYamlTree(fmt::format(kTargets, folder.Path())))));
    EXPECT_TRUE(Check().succeeded);
    EXPECT_TRUE(Do(kBackUp).succeeded);
  }

  runner::Verdict Check() { return PlanChange(device, start, {}).verdict.value_or(runner::Verdict{}); }
  runner::Verdict Do(protocol::Action action) {
    start.action = action;
    return Perform(device, start, {}).value_or(runner::Verdict{});
  }
  void Remove(std::string_view file) { Must(RemoveTree(folder.Path(file))); }

  // No record can be saved while a folder has its name.
  runner::Verdict UpdateWhileTheDiskFails() {
    folder.Write("on-start", fmt::format("mv {0} record; mkdir {0}", record_path));
    return Do(kUpdate);
  }
  void RepairTheDisk() {
    Remove(record_path);
    Must(Move(folder.Path("record"), folder.Path(record_path)));
  }

  test::TempDir folder;
  DeviceContext device{.state_directory = folder.Path("state")};
  runner::Start start{.run = {{protocol::Kind::kConfigUpdate, "job", "job"}, 1},
                      .spec = {.target = "demo", .config = {{{"greeting", "new"}}}}};
  Workspace workspace{device.state_directory, Workspace::IdOf(runner::KeyOf(start.run))};
  std::string record_path = fmt::format("state/changes/{}/record.json", workspace.Id());
};

TEST_F(StepsTest, AnImageIsNotReadForEverFromARuntimeThatCrashesAtEachTry) {
  const std::string path = folder.Path("runtime.sock");
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind(listener.Get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(listen(listener.Get(), SOMAXCONN), 0);
  int calls = 0;
  std::thread runtime([&] {
    while (const Descriptor call{accept(listener.Get(), nullptr, nullptr)}) {
      char first = 0;
      if (read(call.Get(), &first, 1) == 1) ++calls;
    }
  });
  device.runtime_sockets = {path};
  device.runtime_retry = 1ms;
  EXPECT_THAT(TakeFiles(device, start, "app:v1", {}).reason, HasSubstr("is unavailable"));
  shutdown(listener.Get(), SHUT_RDWR);
  runtime.join();
  EXPECT_EQ(calls, pull::kCrashesForgivenMax + 1);
}

TEST_F(StepsTest, AFailedSwapIsUndoneAtOnceAndOnlyOnceThoughNothingCanBeSaved) {
  EXPECT_THAT(UpdateWhileTheDiskFails().reason, HasSubstr("record.json"));
  EXPECT_EQ(folder.Read("running"), kOld);
  folder.Write("data", "live");
  EXPECT_TRUE(Do(kRollBack).succeeded);
  RepairTheDisk();
  CleanUpWorkspaces(device, {}, {});
  EXPECT_EQ(folder.Read("data"), "live");
  EXPECT_TRUE(Must(Workspace::All(device.state_directory)).empty());
}

TEST_F(StepsTest, AnUndoingThatARestartForgetsIsNoSuccess) {
  UpdateWhileTheDiskFails();
  RepairTheDisk();
  device.unsaved_records.clear();
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("was undone"));
}

TEST_F(StepsTest, NothingToChangeSucceedsOnlyForAHealthyTarget) {
  folder.Write("config", kNew);
  Remove("running");
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("not healthy"));
  EXPECT_THAT(Check().reason, HasSubstr("not healthy"));
  EXPECT_FALSE(Exists(folder.Path("running")));
  folder.Write("running", kNew);
  EXPECT_TRUE(Check().succeeded);
}

TEST_F(StepsTest, AServiceIsStartedAfterAPowerCutWhileItWasWatched) {
  Record record = Must(workspace.Load());
  record.phase = Phase::kWatching;
  Must(workspace.Save(record));
  folder.Write("config", kNew);
  Remove("running");
  EXPECT_EQ(Do(kUpdate).reason, "");
  EXPECT_EQ(folder.Read("running"), kNew);
}

TEST_F(StepsTest, ACrashedServiceWhoseStopFailsCanBeRepaired) {
  Remove("running");
  EXPECT_EQ(Do(kUpdate).reason, "");
  EXPECT_EQ(folder.Read("running"), kNew);
}

TEST_F(StepsTest, ARollBackGoesOnPastAFileThatItCannotRestore) {
  folder.Write("on-start", "rm cache data; mkdir cache; exit 7");
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("code 7"));
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("code 7"));
  EXPECT_THAT(Do(kRollBack).reason, HasSubstr(folder.Path("cache")));
  EXPECT_EQ(folder.Read("data"), kOld);
  EXPECT_EQ(folder.Read("running"), kOld);
}

TEST_F(StepsTest, AStopThatLeavesTheOldProcessRunningIsNoSuccess) {
  device.catalog = {};
  Must(device.catalog.Read(Must(ParseYamlTree(fmt::format(
      "demo: {{config: {}/config, stop: ['true'], start: ['true'], health: ['true'], startTimeout: 1}}",
      folder.Path())))));
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("still healthy"));
  EXPECT_EQ(folder.Read("config"), kOld);
}

TEST_F(StepsTest, AConfigThatLosesItsValuesIsNoSuccess) {
  folder.Write("on-start", "echo 'greeting: other' >config");
  EXPECT_THAT(Do(kUpdate).reason, HasSubstr("no longer has the job's values"));
  EXPECT_EQ(folder.Read("running"), kOld);
}

TEST_F(StepsTest, AConfigKeepsItsAttributesThroughAChangeAndARollBack) {
  const std::string config = folder.Path("config");
  ASSERT_EQ(setxattr(config.c_str(), "user.site", "a", 1, 0), 0);
  EXPECT_EQ(Do(kUpdate).reason, "");
  EXPECT_EQ(getxattr(config.c_str(), "user.site", nullptr, 0), 1);
  ASSERT_EQ(setxattr(config.c_str(), "user.site", "bb", 2, 0), 0);
  EXPECT_EQ(Do(kRollBack).reason, "");
  EXPECT_EQ(getxattr(config.c_str(), "user.site", nullptr, 0), 1);
}

TEST_F(StepsTest, ABackupThatCannotBeListedIsNotDeleted) {
  EXPECT_TRUE(Do(kUpdate).succeeded);
  const std::string backup = DirectoryOf(workspace.BackupOf("x"));
  Must(Move(backup, backup + "-real"));
  ASSERT_EQ(symlink("backup", backup.c_str()), 0);
  CleanUpWorkspaces(device, {}, {});
  EXPECT_THAT(Must(NamesIn(backup + "-real")), testing::SizeIs(3));
}

TEST_F(StepsTest, TheRunningAgentsSlotIsKeptIfItsRecordCannotBeRead) {
  const std::string agent = folder.Write("slots/a/edgejobs-edgecore", "running");
  // Reading this fails with EIO.
  ASSERT_EQ(symlink("/proc/self/mem", folder.Path("slots/current").c_str()), 0);
  setenv(launcher::kBanksVariable, folder.Path("slots").c_str(), 1);
  device.launcher = LauncherState::OfThisProcess();
  Change change{device, *Must(device.catalog.Find("self")), workspace, {}, {}};
  EXPECT_THAT(FillSpareBank(change).error().message, HasSubstr("Input/output error"));
  EXPECT_FALSE(SwapSelf(change, "v2.0.0"));
  EXPECT_TRUE(Exists(agent));
}

TEST_F(StepsTest, AFileThatCannotBeReadIsNotTakenForMissing) {
  const std::string loop = folder.Path("loop");
  ASSERT_EQ(symlink("loop", loop.c_str()), 0);
  EXPECT_TRUE(Exists(loop));
  EXPECT_FALSE(Mirror(loop, folder.Path("data")));
  EXPECT_FALSE(SwapIn(loop));
  EXPECT_FALSE(StageProgram(folder.Path("data"), loop));
  EXPECT_EQ(folder.Read("data"), kOld);
}

TEST_F(StepsTest, AConfigIsEditedInItsOwnFormatOrRefused) {
  const auto edit = [&](std::string_view name, std::string_view text) {
    const std::string path = folder.Write(name, text);
    const auto edited = EditFiles("", {.name = "a", .config = path}, {{{"theme", {"dark"}}}});
    return edited ? edited->by_path.at(path) : edited.error().message;
  };
  for (const char* name : {"a.json", "settings", "a.yaml"}) {
    EXPECT_EQ(edit(name, R"({"vat": 19.0})"), R"({"vat": 19.0, "theme": "dark"})");
  }
  EXPECT_EQ(edit("a.conf", "a: 1\n"), "a: 1\ntheme: dark\n");
  EXPECT_THAT(edit("a.json", "{a: 1}"), HasSubstr("not valid JSON"));
  for (const auto& [name, text] : StringMap{{"a.xml", ""}, {"a.conf", "#a = 1\n"}, {"a.cfg", "[a]\n"}}) {
    EXPECT_THAT(edit(name, text), HasSubstr("does not tell its format")) << name;
  }
}

TEST(OwnConfig, AJobCannotSendThePasswordToAnyHost) {
  for (const std::string password : {"", "secret"}) {
    const test::TempDir folder;
    const PrivateKey key = PrivateKey::Generate();
    const mqtt::BrokerAccess access{.addresses = {"mqtts://a.test"}, .username = "a", .password = password};
    edgecore::Options options{
        .agent = {.join_path = folder.Write("join", FormatJoinFile({"a", access, {}, key, {key.Public()}})),
                  .state_directory = folder.Path()}};
    Must(edgecore::SettleSettings(options, {"--config", folder.Write("config", "logLevel: info\n")}));
    Must(edgecore::LoadJoin(options));
    const targets::Target& self = *Must(options.agent.targets.Find("self"));
    EXPECT_EQ(EditFiles("", self, {{{"broker", {"mqtts://b.test"}}}}).has_value(), password.empty());
    EXPECT_TRUE(EditFiles("", self, {{{"logLevel", {"debug"}}}}));
  }
}

}  // namespace
}  // namespace edgejobs::update
