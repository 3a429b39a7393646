// The files and commands of docs/tasks/recipes.md, with the packaged service under a real systemd.
#include <gmock/gmock.h>

#include "common/base/files.h"
#include "tests/support/debian_root/debian_root.h"
#include "tests/support/eventually.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/raw_image.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

class Recipes : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    stack = std::make_unique<Stack>(StackOptions{.nodes = 1});
    stack->Stop("edge-1");
    AwaitOnline(*stack, "edge-1", false);
    device = std::make_unique<DebianRoot>();
    InstallAgent();
    for (const std::string& block : Blocks()) {
      // The tests need no long watch.
      const std::string haste = block.find("\ntargets:") == std::string::npos ? "" : "    healthyFor: 1\n";
      if (block.starts_with("# /")) Put(block.substr(2, block.find('\n') - 2), block + haste, "644");
    }
    device->Boot(stack->Path(""));
    device->Do({"systemctl", "enable", "--now", "edgejobs-edgecore"});
    const auto is_online = [] { return stack->Get("edgenode", "edge-1")["status"]["online"].Bool(); };
    ASSERT_TRUE(Eventually(is_online)) << device->Do({"journalctl", "--no-pager", "--lines=40"});
  }
  static void TearDownTestSuite() {
    device.reset();
    stack.reset();
  }
  void TearDown() override {
    if (HasFailure())
      fmt::print("{}", device->Do({"journalctl", "--no-pager", "--unit=edgejobs-edgecore", "--lines=80"}));
  }

  // What the page has between fences.
  static std::vector<std::string> Blocks() {
    std::string page = Must(ReadFile(SourcePath("docs/tasks/recipes.md")));
    while (page.find("registry.example") != std::string::npos)
      page = Replaced(page, "registry.example", stack->Env("REGISTRY"));
    std::vector<std::string> blocks;
    for (size_t open = page.find("```"); open != std::string::npos;) {
      const size_t begin = page.find('\n', open) + 1;
      const size_t end = page.find("```", begin);
      blocks.push_back(page.substr(begin, end - begin));
      open = page.find("```", end + 3);
    }
    return blocks;
  }

  static void Put(const std::string& path, std::string_view text, const char* mode = "755") {
    Must(MakeDirectory(DirectoryOf(device->Files().Path() + path), 0755));
    MustRun({"chmod", mode, device->Files().Write(path.substr(1), text)});
  }

  static void InstallAgent() {
    const std::string& root = device->Files().Path();
    MustRun({"cmake", "--install", DirectoryOf(DirectoryOf(ProgramPath("edgejobs-edgecore"))), "--component",
             "agent", "--prefix", "/usr"},
            "", {{"DESTDIR", root}});
    // The root is of this machine's release.
    MustRun({"sh", "-ec", R"sh(cp "$(command -v ctr)" "$0/usr/bin/real-ctr"
ldd "$0/usr/bin/edgejobs-edgecore" | awk '/=> \// {print $3}' | xargs cp --no-clobber --parents --target-directory "$0")sh",
             root});
    Put("/etc/edgejobs/edgecore.yaml",
        fmt::format("{{join: /etc/edgejobs/join.yaml, runtimeSocket: {}, cpuThreshold: 100, memThreshold: "
                    "100, diskThreshold: 100}}",
                    stack->RuntimeSocket("edge-1")),
        "644");
    Put("/etc/edgejobs/join.yaml", Must(ReadFile(stack->Path("edge-1/join.yaml"))), "600");
    // containerd is the stack's, so it needs a folder for pipes that both see. It gets no control group.
    Put("/usr/bin/ctr", fmt::format(R"(#!/bin/sh
if [ "$3" = run ]; then shift 3; set -- --namespace k8s.io run --fifo-dir {1} --cgroup '' "$@"; fi
exec real-ctr --address {0} "$@"
)",
                                    stack->RuntimeSocket("edge-1"), stack->Path("pipes")));
  }

  // The page's command for this target, with one text replaced.
  static Argv CommandFor(const std::string& target, std::string_view old = "--all",
                         std::string_view text = "--all") {
    for (std::string block : Blocks()) {
      if (block.find("--target " + target) == std::string::npos) continue;
      for (size_t at = 0; (at = block.find(old, at)) != std::string::npos; at += text.size())
        block.replace(at, old.size(), text);
      return {"sh", "-c", block};
    }
    throw std::runtime_error("the page has no command for " + target);
  }

  static void ExpectExit(const Argv& command, int code) {
    const Outcome outcome = stack->Run(command);
    EXPECT_EQ(outcome.exit_code, code) << outcome.out << outcome.err;
    if (code != 0) {
      EXPECT_THAT(outcome.out + outcome.err, HasSubstr("rolled back"));
    }
  }

  static std::string Program(std::string_view version, std::string_view work = "exec sleep infinity") {
    return fmt::format("#!/bin/sh\n[ \"$1\" = --version ] && exec echo {0}\necho running {0}\n{1}\n", version,
                       work);
  }

  static void ExpectLogs(const std::string& target, const std::string& text) {
    EXPECT_THAT(stack->MustKubectl({"edgejobs", "logs", "edge-1", "--target", target}), HasSubstr(text));
  }

  static inline std::unique_ptr<Stack> stack;
  static inline std::unique_ptr<DebianRoot> device;
};

TEST_F(Recipes, ASystemdServiceWithATree) {
  for (const char* version : {"v1.0.0", "v2.0.0"})
    PushRaw(*stack, fmt::format("shop/till:{}", version),
            {.layers = {{{"/app/bin/till", Program(version)}, {"/app/till.toml", "a = 1\n"}}}});
  PushRaw(*stack, "shop/till:v3.0.0",
          {.layers = {{{"/app/bin/till", Program("v3.0.0", "sleep 0.5; exit 1")}}}});
  ExpectExit(CommandFor("till", "v2.0.0", "v1.0.0 --allow-downgrade"), 0);
  Put("/opt/till/data/sales", "sold");
  ExpectExit(CommandFor("till"), 0);
  ExpectExit(CommandFor("till", "v2.0.0", "v3.0.0"), 1);
  EXPECT_EQ(device->Do({"sh", "-c", "/opt/till/bin/till --version; cat /opt/till/data/sales"}),
            "v2.0.0\nsold");
  ExpectLogs("till", "running v3.0.0");
}

TEST_F(Recipes, AContainerThatSystemdRuns) {
  for (const char* version : {"v1", "v2"}) {
    const TempDir work;
    const std::string image = work.Path("oci:image");
    MustRun({"umoci", "init", "--layout", work.Path("oci")});
    MustRun({"umoci", "new", "--image", image});
    MustRun({"umoci", "insert", "--image", image, "/bin/busybox", "/sh"});
    MustRun({"umoci", "config", "--image", image, "--config.cmd=/sh", "--config.cmd=-c",
             fmt::format("--config.cmd=trap exit TERM; echo weighing {}; sleep 999 & wait", version)});
    MustRun({"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:" + image,
             fmt::format("docker://{}/shop/scale:{}", stack->Env("REGISTRY"), version)});
  }
  ExpectExit(CommandFor("scale"), 0);
  ExpectLogs("scale", "weighing v2");
  ExpectExit(CommandFor("scale", ":v2", ":v1"), 0);
  ExpectLogs("scale", "weighing v1");
  stack->MustKubectl({"delete", "nodeplans", "--all"});
  device->Do({"systemctl", "stop", "scale"});
}

TEST_F(Recipes, ASingleBinary) {
  Put("/usr/local/bin/k3s", Program("k3s version v1.30.2+k3s1"));
  Put("/etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/local/bin/k3s\n", "644");
  device->Do({"sh", "-c", "systemctl daemon-reload && systemctl start k3s"});
  PushRaw(*stack, "shop/k3s:v1.30.3-k3s1", {.layers = {{{"/bin/k3s", Program("k3s version v1.30.3+k3s1")}}}});
  ExpectExit(CommandFor("k3s"), 0);
  ExpectLogs("k3s", "running k3s version v1.30.3+k3s1");
}

TEST_F(Recipes, AChangeThatNeedsAReboot) {
  Put("/etc/board.env", "DISPLAY_MODE=landscape\n", "644");
  Put("/etc/systemd/system/board.service",
      "[Service]\nEnvironmentFile=/etc/board.env\nExecStart=/bin/sh -c 'echo $DISPLAY_MODE >>/var/boots; "
      "exec sleep infinity'\n"
      "[Install]\nWantedBy=multi-user.target\n",
      "644");
  device->Do({"systemctl", "enable", "--now", "board"});
  const auto change = [&](const std::string& mode, int code) {
    Process command(CommandFor("board", "portrait", mode), {.environment = stack->Environment()});
    ASSERT_TRUE(Eventually(
        [&] {
          if (device->IsDown()) device->Boot(stack->Path(""));
          return !command.IsRunning();
        },
        5min));
    EXPECT_EQ(command.Wait(), code) << command.Output();
  };
  change("portrait", 0);
  EXPECT_EQ(device->Files().Read("var/boots"), "landscape\nportrait\n");

  Put("/etc/systemd/system/board.service.d/check.conf",
      "[Service]\nExecStartPost=/bin/test ${DISPLAY_MODE} != upside-down\n", "644");
  Put("/etc/edgejobs/targets.d/board.yaml",
      Replaced(device->Files().Read("etc/edgejobs/targets.d/board.yaml"), "120", "5"), "644");
  change("upside-down", 1);
  EXPECT_EQ(device->Files().Read("etc/board.env"), "DISPLAY_MODE=portrait\n");
  EXPECT_THAT(device->Files().Read("var/boots"), testing::EndsWith("portrait\n"));
  EXPECT_TRUE(device->Succeeds({"systemctl", "is-active", "board"}));
}

}  // namespace
}  // namespace edgejobs::test
