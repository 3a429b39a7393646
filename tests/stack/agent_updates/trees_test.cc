// Upgrades of a target that has `directories`.
#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "tests/stack/agent_updates/device.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

class Trees : public testing::Test {
 protected:
  void ExpectSuccess(const std::string& version) {
    EXPECT_EQ(device_.Upgrade("demo", version).outcome, protocol::Outcome::kSuccessful)
        << device_.result.reason;
  }

  // Nothing is left of it, and the service has run all along.
  void ExpectRefusal(const std::string& version, const std::string& cause) {
    EXPECT_EQ(FlowOf(device_.Upgrade("demo", version)), "Failure !Check");
    EXPECT_THAT(device_.result.reason, testing::HasSubstr(cause));
    EXPECT_EQ(device_.folder.Read("service/starts"), "v1.0.0\n");
    EXPECT_EQ(MustRun({"find", device_.folder.Path("service"), "-name", ".edgejobs-*"}), "");
  }

  Device device_{kWithTree};
  const std::string app_ = device_.folder.Path("service/app");
};

TEST_F(Trees, HaveTheImagesModesOwnersLinksAndAttributes) {
  ExpectSuccess("v11.0.0");
  EXPECT_THAT(
      DescribeTree(app_),
      testing::AllOf(testing::ContainsRegex(R"(^\. d 751 0:0 )"),
                     testing::ContainsRegex("main f 4750 12:34 "), testing::ContainsRegex("lib d 755 12:34 "),
                     testing::ContainsRegex("far l 777 12:34 [0-9.]+ /etc/passwd\n"),
                     testing::ContainsRegex("twin f 644 0:0 [0-9.]+  2 2\n"),
                     testing::HasSubstr("# file: lib\nuser.kind=\"till\""),
                     testing::HasSubstr("# file: main\nuser.kind=\"till\""),
                     testing::Not(testing::HasSubstr("first"))));
  EXPECT_EQ(Must(NamesIn(app_ + "/data")), std::vector<std::string>{"sales"});
  EXPECT_EQ(Must(NamesIn(device_.folder.Path("service/.edgejobs-previous.app/tree"))),
            std::vector<std::string>{"first"});
}

TEST_F(Trees, AFirstInstallTakesTheImagesDataAndASecondFindsNothingToDo) {
  Must(RemoveTree(app_));
  ExpectSuccess("v11.0.0");
  EXPECT_EQ(device_.folder.Read("service/app/data/seed"), "2\n");
  const auto again = [&] {
    device_.Dispatch(
        protocol::Kind::kNodeUpgrade,
        {.version = "v11.0.0", .digests = {{"value", DigestOf(Repository("service") + ":v11.0.0")}}});
    return device_.Finish().progress.actions.size();
  };
  device_.folder.Write("service/app/data/more", "sold");
  EXPECT_EQ(again(), 1);
  device_.folder.Write("service/app/lib/stray", "");
  EXPECT_EQ(again(), 4);
  EXPECT_FALSE(Exists(app_ + "/lib/stray"));
}

TEST(LinkedTrees, WhatAKeptLinkLeadsToIsKeptToo) {
  Device device("directories: {/app: ROOT/service/app}\n    keep: [now]");
  MustRun(
      {"sh", "-ec",
       R"(cd "$0"; ln -s next now; ln -s data/ next; mv ../config.yaml real; ln -s app/real ../config.yaml)",
       device.folder.Path("service/app")});
  const std::string config = device.folder.Read("service/config.yaml");
  EXPECT_EQ(device.Upgrade("demo", "v10.0.0").outcome, protocol::Outcome::kSuccessful)
      << device.result.reason;
  EXPECT_EQ(device.folder.Read("service/app/now/sales/1"), "sold");
  EXPECT_EQ(device.folder.Read("service/config.yaml"), config);
}

TEST(LinkedTrees, AFirstInstallLeavesTheDirectoriesAboveOpen) {
  Device device("directories: {/app: ROOT/shop/app}");
  EXPECT_EQ(device.Upgrade("demo", "v10.0.0").outcome, protocol::Outcome::kSuccessful)
      << device.result.reason;
  EXPECT_EQ(MustRun({"stat", "--format=%a", device.folder.Path("shop")}), "755\n");
}

TEST_F(Trees, NoLinkInTheImageLeadsAKeptPathOutside) {
  const TempDir outside;
  PushTree("v13.0.0", "ln -s " + outside.Path() + " data");
  ExpectRefusal("v13.0.0", "data is a symbolic link");
  EXPECT_THAT(Must(NamesIn(outside.Path())), testing::IsEmpty());
}

TEST_F(Trees, CheckRefusesWhatCouldNotRun) {
  // The machine in its header becomes s390.
  PushTree("v14.0.0",
           R"(cp /bin/true main && printf '\026' | dd of=main bs=1 seek=18 conv=notrunc status=none)");
  ExpectRefusal("v14.0.0", "built for another architecture");
  PushTree("v15.0.0", "mkfifo pipe");
  ExpectRefusal("v15.0.0", "/app/pipe is not a file, a directory or a link");
  ExpectRefusal("v2.0.0", "the image has no directory /app");
}

TEST_F(Trees, CheckRefusesAFolderThatCannotBeSwappedOrHasNoRoom) {
  // The mounts end with this thread's namespace, which the agent inherits.
  std::jthread([&] {
    ASSERT_EQ(unshare(CLONE_NEWNS), 0);
    MustRun({"mount", "--make-rprivate", "/"});
    device_.Restart([&] { MustRun({"mount", "--bind", app_ + "/data", app_ + "/data"}); });
    ExpectRefusal("v10.0.0", app_ + "/data is a mount point");
    MustRun({"umount", app_ + "/data"});
    MustRun({"sh", "-ec",
             R"(cd "$0"; cp -a service copy; mount -t tmpfs -o size=2m none service; cp -a copy/. service)",
             device_.folder.Path()});
    ExpectRefusal("v10.0.0", "too little space");
  }).join();
}

TEST_F(Trees, TwentyThousandFilesArrive) {
  PushTree("v16.0.0", "for part in $(seq 20); do mkdir $part; seq 1000 | split -l 1 -a 3 - $part/; done");
  ExpectSuccess("v16.0.0");
  EXPECT_EQ(std::ranges::count(MustRun({"find", app_, "-type", "f"}), '\n'), 20'001);
}

}  // namespace
}  // namespace edgejobs::test
