#include "common/async/subprocess.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "common/base/files.h"
#include "tests/support/eventually.h"

namespace edgejobs {
namespace {

TEST(Subprocess, PassesArgumentsEnvironmentAndInputAsText) {
  const Result<CommandOutcome> outcome =
      RunCommand({.arguments = {"sh", "-c", R"(cat; printf '%s|%s' "$0" "$HOME" >&2; exit 3)", "a b;$(c)"},
                  .environment = {{"HOME", "/else where"}},
                  .input = std::string(500'000, 'x')});
  ASSERT_TRUE(outcome);
  EXPECT_EQ(outcome->exit_code, 3);
  EXPECT_EQ(outcome->output.size(), 500'000U);
  EXPECT_EQ(outcome->errors, "a b;$(c)|/else where");
}

TEST(Subprocess, KeepsTheEndOfLongOutput) {
  EXPECT_EQ(RunCommand({.arguments = {"seq", "100000"}, .output_bytes_max = 7}).value().output, "100000\n");
}

TEST(Subprocess, ReportsAMissingProgram) {
  const Result<CommandOutcome> outcome = RunCommand({.arguments = {"edgejobs-no-such-program"}});
  ASSERT_FALSE(outcome);
  EXPECT_EQ(outcome.error().kind, ErrorKind::kNotFound);
}

TEST(Subprocess, DoesNotPassOnBlockedSignals) {
  auto outcome = std::async(std::launch::async, [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    return RunCommand({.arguments = {"grep", "SigBlk", "/proc/self/status"}});
  });
  EXPECT_EQ(outcome.get().value().output, "SigBlk:\t0000000000000000\n");
}

TEST(Subprocess, TimesOut) {
  const Result<CommandOutcome> outcome = RunCommand({.arguments = {"sleep", "600"}, .timeout = 50ms});
  ASSERT_FALSE(outcome);
  EXPECT_EQ(outcome.error().kind, ErrorKind::kUnavailable);
}

TEST(Subprocess, CancellingKillsGrandchildren) {
  const std::string path = fmt::format("{}edgejobs-lock-{}", testing::TempDir(), getpid());
  ASSERT_TRUE(ReplaceFile(path, "", kPrivateFile));
  std::jthread runner([&](const std::stop_token& stop) {
    // The lock is held for as long as the grandchild lives.
    const std::string script = R"((flock 9; echo held >&9; exec sleep 600) 9>"$0" & wait)";
    EXPECT_FALSE(RunCommand({.arguments = {"sh", "-c", script, path}}, stop));
  });
  ASSERT_TRUE(test::Eventually([&] { return !ReadFile(path).value().empty(); }));
  runner.request_stop();
  EXPECT_EQ(RunCommand({.arguments = {"flock", "--wait", "50", path, "true"}}).value().exit_code, 0);
  unlink(path.c_str());
}

}  // namespace
}  // namespace edgejobs
