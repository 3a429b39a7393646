// How scripts/stack treats its folder and its processes, with the pieces that start quickly.

#include "tests/support/stack.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "tests/support/free_port.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

class StackScriptTest : public testing::Test {
 protected:
  ~StackScriptTest() override { Script({"down"}); }

  Outcome Script(const Argv& arguments) const {
    return test::Run(Concat({SourcePath("scripts/stack"), "--dir", dir_}, arguments));
  }

  Outcome Up(const std::string& only, const Argv& more = {}) const {
    return Script(Concat({"up", "--nodes", "1", "--only", only, "--owner", std::to_string(getpid())}, more));
  }

  std::string Shell(const std::string& command) const {
    return MustRun({"bash", "-c", R"(source "$0/env" && )" + command, dir_});
  }

  int RegistryPort() const { return std::stoi(Shell("echo ${REGISTRY#*:}")); }

  TempDir folder_;
  std::string dir_ = folder_.Path("stack");
};

TEST_F(StackScriptTest, StopsKillsAndStartsAPartOnItsPort) {
  ASSERT_EQ(Up("registry").exit_code, 0);
  const int port = RegistryPort();
  for (const char* ending : {"stop", "kill"}) {
    EXPECT_EQ(Script({ending, "registry"}).exit_code, 0);
    EXPECT_FALSE(Listens(port));
    EXPECT_EQ(Script({"start", "registry"}).exit_code, 0);
    EXPECT_TRUE(Listens(port));
  }
  EXPECT_THAT(Script({"stop", "edge-9"}).err, HasSubstr("the stack has no 'edge-9'"));
  EXPECT_EQ(Script({"down"}).exit_code, 0);
  EXPECT_FALSE(Listens(port));
  EXPECT_EQ(Script({"down"}).exit_code, 0);
  EXPECT_THAT(Script({"start", "registry"}).err, HasSubstr("no stack is up"));
}

TEST_F(StackScriptTest, RefusesADirectoryInUseAndReusesItAfterDown) {
  const std::string notes = folder_.Write("stack/notes", "mine");
  ASSERT_EQ(Up("registry").exit_code, 0);
  EXPECT_THAT(Up("registry").err, HasSubstr("a stack is running"));
  EXPECT_TRUE(Listens(RegistryPort()));
  Script({"down"});
  EXPECT_EQ(Up("registry").exit_code, 0);
  EXPECT_TRUE(Exists(notes));
}

TEST_F(StackScriptTest, NeverClearsSomeoneElsesFiles) {
  const std::string program = folder_.Write("stack/bin/program", "mine");
  EXPECT_THAT(Up("registry").err, HasSubstr("is not a stack's"));
  EXPECT_TRUE(Exists(program));
}

TEST_F(StackScriptTest, WorksInALongDirectoryWithSpaces) {
  dir_ = folder_.Path("it's a " + std::string(120, 'x'));
  const Outcome up = Up("registry,containerd");
  ASSERT_EQ(up.exit_code, 0) << up.err;
  EXPECT_THAT(Shell(R"(cd "$0" && ctr --address /proc/self/cwd/edge-1/containerd.sock version)"),
              HasSubstr("Server"));
}

TEST_F(StackScriptTest, RunsTheContainerdThatIsAskedForAcrossARestart) {
  for (const std::string version : {"1.6", "1.7", "2"}) {
    const Outcome fetched = test::Run({SourcePath("scripts/with-version"), "containerd", version, "true"});
    if (fetched.exit_code == 77) GTEST_SKIP() << fetched.err;
    const Outcome up = Up("registry,containerd", {"--containerd", version});
    ASSERT_EQ(up.exit_code, 0) << up.err;
    Script({"stop", "containerd-1"});
    Script({"start", "containerd-1"});
    EXPECT_THAT(Shell(R"(ctr --address "$0/edge-1/containerd.sock" version)"),
                testing::ContainsRegex("Server:\n +Version: +v?" + version + "\\."));
    Script({"down"});
  }
}

TEST_F(StackScriptTest, AFailedUpShowsTheLogAndLeavesNothingRunning) {
  chmod(folder_.Write("broken/containerd", "#!/bin/sh\necho out of luck\n").c_str(), S_IRWXU);
  const Outcome up =
      test::Run({"bash", "-c", R"(PATH=$2:$PATH "$0" up --dir "$1" --only registry,containerd)",
                 SourcePath("scripts/stack"), dir_, folder_.Path("broken")});
  EXPECT_NE(up.exit_code, 0);
  EXPECT_THAT(up.err, HasSubstr("out of luck"));
  EXPECT_FALSE(Listens(RegistryPort()));
}

TEST_F(StackScriptTest, HoldsNoPipeOfItsCallerAndGoesDownWithItsOwner) {
  Process owner({"sleep", "infinity"});
  Process up({"bash", "-c", R"("$0" up --dir "$1" --only registry --owner "$2" 2>&1 5>&1 | cat)",
              SourcePath("scripts/stack"), dir_, std::to_string(owner.Pid())});
  ASSERT_EQ(up.Wait(), 0);
  const int port = RegistryPort();
  ASSERT_TRUE(Listens(port));
  owner.Kill();
  EXPECT_TRUE(Eventually([&] { return !Listens(port); }));
}

TEST_F(StackScriptTest, HandsOutEachPortOnce) {
  const std::vector<std::string> ports = Words(
      MustRun({"bash", "-c", R"(for i in {1..20}; do "$0" port & done; wait)", SourcePath("scripts/stack")}),
      '\n');
  EXPECT_EQ(std::set(ports.begin(), ports.end()).size(), 20);
}

TEST(StackRegistries, HoldTheDemoImagesAndTakeNewOnes) {
  const Stack stack({.only = "registry"});
  const std::string login = stack.Env("REGISTRY_USER") + ":" + stack.Env("REGISTRY_PASSWORD");
  const auto has = [&](const std::string& image, const Argv& options) {
    return test::Run(
               Concat({"skopeo", "inspect", "--raw", "--tls-verify=false", "docker://" + image}, options))
               .exit_code == 0;
  };
  for (const char* image : {"/demo/app:v1", "/demo/app:v2", "/demo/sidecar:v1"}) {
    EXPECT_TRUE(has(stack.Env("REGISTRY") + image, {})) << image;
    EXPECT_TRUE(has(stack.Env("PRIVATE_REGISTRY") + image, {"--creds", login})) << image;
  }
  const std::string pushed = stack.PushImage("new:v1", 4096, "PRIVATE_REGISTRY");
  EXPECT_TRUE(has(pushed, {"--creds", login}));
  EXPECT_FALSE(has(pushed, {"--no-creds"}));
}

}  // namespace
}  // namespace edgejobs::test
