// Tries what scripts/package has put in dist/ on clean systems, and a build from a fresh clone.
#include "common/base/files.h"
#include "tests/stack/packages/fixture.h"
#include "tests/support/debian_root/debian_root.h"
#include "tests/support/raw_image.h"

namespace edgejobs::test {
namespace {

constexpr const char* kUnit = "edgejobs-edgecore";
constexpr const char* kInstalledAgent = "/usr/bin/edgejobs-edgecore";

std::string Deb(std::string_view package) { return DebIn(SourcePath("dist"), package); }

// The agent's package with a higher version.
std::string NextDeb(const TempDir& folder, int revision) {
  const std::string tree = folder.Path(std::to_string(revision));
  MustRun({"dpkg-deb", "--raw-extract", Deb(kUnit), tree});
  MustRun({"sed", "-i", fmt::format("s/^Version: .*/&+{}/", revision), tree + "/DEBIAN/control"});
  MustRun({"dpkg-deb", "-Znone", "--build", tree});
  return tree + ".deb";
}

TEST(Lintian, FindsNoErrorOrWarning) {
  // Each program has --help in place of a manual page.
  MustRunLong({"lintian", "--allow-root", "--fail-on", "error,warning", "--suppress-tags", "no-manual-page",
               Deb("edgejobs-bridge"), Deb("kubectl-edgejobs"), Deb(kUnit)});
}

TEST_F(Packaged, EachDebNeedsOnlyWhatItDeclaresAndTogetherTheyCompleteAJob) {
  const DebianRoot device;
  ExpectDebsToCompleteAJob(SourcePath("dist"), device);

  // With no systemd to talk to.
  device.Install(NextDeb(files_, 1));
  device.Apt({"purge", kUnit});
  EXPECT_FALSE(Exists(device.Files().Path("etc/edgejobs")));
}

// The agent's package on a running systemd.
class Service : public Packaged {
 protected:
  void SetUp() override {
    Packaged::SetUp();
    root_.Boot(stack_.Path(""));
    root_.Install(Deb(kUnit));
  }
  void TearDown() override {
    if (HasFailure()) fmt::print("{}", root_.Do({"journalctl", "--unit", kUnit}));
    Packaged::TearDown();
  }

  // Adds two targets: one under systemd, and one whose `start` leaves a process behind.
  void Enroll() const {
    const TempDir& files = root_.Files();
    files.Write("etc/systemd/system/till.service", "[Service]\nExecStart=/bin/sleep infinity\n");
    MustRun({"chmod", "755", files.Write("usr/bin/till", "#!/bin/sh\necho v1.0.0\n")});
    root_.Do({"chown", "nobody", "/usr/bin/till"});
    files.Write("etc/loose.yaml", "colour: red\n");
    std::string config = files.Read("etc/edgejobs/edgecore.yaml") + NodeConfig();
    config.insert(config.find("  demo:\n"), fmt::format(R"(  till:
    image: {}/till
    files: {{/till: /usr/bin/till}}
    stop: [systemctl, stop, till]
    start: [systemctl, start, till]
    health: [systemctl, is-active, till]
    version: [/usr/bin/till]
    healthyFor: 1
  loose:
    config: /etc/loose.yaml
    stop: [start-stop-daemon, --stop, --oknodo, --pidfile, /run/loose.pid]
    start: [start-stop-daemon, --start, --background, --chuid, nobody, --make-pidfile, --pidfile, /run/loose.pid, --startas, /bin/sleep, --, infinity]
    health: [start-stop-daemon, --status, --pidfile, /run/loose.pid]
    healthyFor: 1
)",
                                                        stack_.Env("REGISTRY")));
    files.Write("etc/edgejobs/edgecore.yaml", config);
    root_.Do({"install", "--mode=600", stack_.Path(kNode + "/join.yaml"), "/etc/edgejobs/join.yaml"});
    AwaitOnline(stack_, kNode);
  }

  bool IsActive() const { return root_.Succeeds({"systemctl", "is-active", kUnit}); }
  // Waits until the launcher's child runs this program.
  void ExpectAgent(std::string_view program) const {
    std::string running;
    EXPECT_TRUE(Eventually([&] {
      const std::string launcher(
          Trim(root_.Do({"systemctl", "show", "--value", "--property=MainPID", kUnit})));
      const auto children = Words(
          test::Run(Concat(root_.Entry(), {"cat", fmt::format("/proc/{0}/task/{0}/children", launcher)}))
              .out);
      if (children.empty()) return false;
      running =
          test::Run(Concat(root_.Entry(), {"readlink", fmt::format("/proc/{}/exe", children.back())})).out;
      return Trim(running) == program;
    })) << running;
  }

  DebianRoot root_;
};

TEST_F(Service, WaitsForItsJoinFileAndThenMayDoAllThatJobsNeed) {
  EXPECT_FALSE(IsActive());
  EXPECT_FALSE(root_.Succeeds({"systemctl", "is-failed", kUnit}));
  Enroll();
  ExpectPull("under-systemd");

  // With two layers, so that reading it takes an overlay mount.
  const std::string till = stack_.Env("REGISTRY") + "/till:v2.0.0";
  const std::string layout = files_.Path("layout") + ":till";
  MustRun({"skopeo", "--insecure-policy", "copy", "--src-tls-verify=false",
           "docker://" + stack_.Env("REGISTRY") + "/demo/app:v1", "oci:" + layout});
  MustRun({"chmod", "755", files_.Write("till", "#!/bin/sh\necho v2.0.0\n")});
  MustRun({"umoci", "insert", "--image", layout, files_.Path("till"), "/till"});
  MustRun({"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:" + layout,
           "docker://" + till});
  ExpectSuccess(ChangeJob::Upgrade("till", "v2.0.0").With("target", "till"));
  EXPECT_EQ(root_.Do({"stat", "--format=%U", "/usr/bin/till"}), "nobody\n");

  ExpectSuccess(ChangeJob::Update("loose", {{"colour", "green"}}).With("target", "loose"));
  ExpectSuccess(ReconfigureSelf("own-config"));
  root_.Do({"systemctl", "stop", kUnit});
  AwaitOnline(stack_, kNode, false);
  EXPECT_FALSE(IsActive());
  EXPECT_TRUE(root_.Succeeds({"start-stop-daemon", "--status", "--pidfile", "/run/loose.pid"}));
}

TEST_F(Service, JoinsWithATokenAndThenNeedsItNoMore) {
  const TempDir& files = root_.Files();
  files.Write("etc/edgejobs/edgecore.yaml",
              files.Read("etc/edgejobs/edgecore.yaml") + NodeConfig() + "nodeName: imaged\n");
  stack_.MustKubectl(
      {"edgejobs", "token", "create", "image", "--auto-approve", "--output", stack_.Path("token")});
  root_.Do({"install", "--mode=600", stack_.Path("token"), "/etc/edgejobs/join.yaml"});
  AwaitOnline(stack_, "imaged");
  root_.Do({"systemctl", "stop", kUnit});
  AwaitOnline(stack_, "imaged", false);
  root_.Do({"rm", "/etc/edgejobs/join.yaml"});
  root_.Do({"systemctl", "start", kUnit});
  AwaitOnline(stack_, "imaged");
  stack_.MustKubectl({"delete", "edgenode", "imaged"});
}

TEST_F(Service, APackageUpgradeKeepsTheStateAndRunsTheNewerAgent) {
  Enroll();
  PushAgentImage(ImageIn(SourcePath("dist")));
  ExpectSuccess(UpgradeSelf("to-image"));
  ExpectAgent("/var/lib/edgejobs/slots/a/edgejobs-edgecore.libs/edgejobs-edgecore");

  // Only its journal lets the node go on with a run that it holds.
  MustRun({"cp", ProgramPath("edgejobs-test-agent"), root_.Files().Path("test-agent")});
  PushProgram(stack_, AgentRepository() + ":v99.0.0", "/usr/local/bin/edgejobs-edgecore",
              "#!/bin/sh\nEDGEJOBS_TEST_VERSION=v99.0.0 exec /test-agent \"$@\"\n");
  const ChangeJob held = UpgradeSelf("to-newer", "v99.0.0").On({kNode}).With("requireConfirmation", true);
  stack_.Apply(held.Manifest());
  AwaitNode(stack_, held.Ref(), kNode, "Pending/WaitingConfirmation");
  root_.Install(NextDeb(files_, 1));
  ExpectAgent(kInstalledAgent);
  EXPECT_TRUE(Eventually([&] {
    return root_.Succeeds({"journalctl", "--unit", kUnit, "--lines=20", "--grep", "has 1 open runs"});
  }));
  stack_.MustKubectl({"edgejobs", "confirm", held.Name()});
  AwaitPhase(stack_, held.Ref(), "Completed");

  EXPECT_THAT(root_.Install(NextDeb(files_, 2)), HasSubstr("99.0.0, which stays in use"));
  ExpectAgent("/test-agent");

  root_.Apt({"remove", kUnit});
  EXPECT_FALSE(IsActive());
  EXPECT_TRUE(Exists(root_.Files().Path("var/lib/edgejobs/journal.db")));
  root_.Install(Deb(kUnit));
  ExpectAgent("/test-agent");

  root_.Apt({"purge", kUnit});
  EXPECT_EQ(root_.Do({"find", "/etc", "/var/lib", "-name", "edgejobs*", "!", "-path", "/var/lib/dpkg/*", "!",
                      "-name", "stamp-*"}),
            "");
}

TEST_F(Packaged, AnInstallationFromACloneOutlivesItsCheckout) {
  const std::string clone = files_.Path("clone");
  const std::string programs = files_.Path("prefix/bin");
  MustRun({"git", "-c", "safe.directory=*", "clone", "file://" + SourcePath(""), clone});
  MustRunLong({"cmake", "-S", clone, "-B", clone + "/build", "-G", "Ninja", "-DEDGEJOBS_TESTS=OFF"});
  MustRunLong({"cmake", "--build", clone + "/build"});
  MustRun({"cmake", "--install", clone + "/build", "--prefix", files_.Path("prefix")});
  Must(RemoveTree(clone));

  stack_.MustKubectl({"apply", "--server-side", "--force-conflicts", "-f",
                      files_.Path("prefix/share/edgejobs/crds"), "-f",
                      files_.Path("prefix/share/edgejobs/rbac")});
  StopPart("bridge");
  const Process bridge(Concat({programs + "/edgejobs-bridge"}, BridgeFlags()));
  StartAgent({}, programs);
  const std::string image = stack_.PushImage("installed:v1");
  MustRun({programs + "/kubectl-edgejobs", "pull", image, "--nodes", kNode}, "", stack_.Environment());
  EXPECT_TRUE(stack_.HasImage(kNode, image));
  agent_->Stop();
}

struct Arm {
  std::string architecture;
  std::string reported;
};

class Emulated : public Packaged, public testing::WithParamInterface<Arm> {};

TEST_P(Emulated, TheTarballPullsAndChangesItself) {
  const std::string& architecture = GetParam().architecture;
  const std::string name = fmt::format("edgejobs-edgecore-{}-linux-{}", kNumber, architecture);
  MustRun(
      {"tar", "--extract", "--file", SourcePath("dist/" + name + ".tar.gz"), "--directory", files_.Path()});
  StartAgent({"unshare", "--mount", "--map-root-user", SourcePath("tests/stack/packages/release/emulated"),
              architecture},
             files_.Path(name + "/bin"));
  EXPECT_EQ(stack_.Get("edgenode", kNode)["status"]["architecture"].String(), GetParam().reported);
  const RawImage image{.layers = {{{"/a", "a"}}}, .architecture = GetParam().reported};
  ExpectPull(architecture, PushRaw(stack_, architecture + ":v1", image));
  ExpectSuccess(ReconfigureSelf("config-" + architecture));

  // In 32 bits, this index would be 0.
  const Demo demo(stack_, kNode);
  Must(ReplaceFile(demo.Path("config.yaml"), "greeting: hello\nlist: [first]\n", kPublicFile));
  const ChangeJob far = ChangeJob::Update("far", {{"list[4294967296]", "second"}}).On({kNode});
  stack_.Apply(far.Manifest());
  EXPECT_EQ(FlowOf(NodeOf(AwaitPhase(stack_, far.Ref(), "Failure"), kNode)), "Failure !Check");
}

INSTANTIATE_TEST_SUITE_P(Qemu, Emulated, testing::Values(Arm{"arm64", "arm64"}, Arm{"armv7", "arm"}),
                         [](const auto& test) { return test.param.architecture; });

TEST(Image, GivesEachPlatformTheProgramsOfItsTarball) {
  for (const auto& [architecture, platform] :
       StringMap{{"amd64", "amd64"}, {"arm64", "arm64"}, {"armv7", "arm"}}) {
    const TempDir folder;
    const std::string layout = folder.Path("layout") + ":agent";
    MustRun({"skopeo", "--insecure-policy", "--override-arch", platform, "copy",
             "oci-archive:" + ImageIn(SourcePath("dist")), "oci:" + layout});
    MustRun({"umoci", "raw", "unpack", "--image", layout, folder.Path("root")});
    const std::string name = fmt::format("edgejobs-edgecore-{}-linux-{}", kNumber, architecture);
    MustRun(
        {"tar", "--extract", "--file", SourcePath("dist/" + name + ".tar.gz"), "--directory", folder.Path()});
    EXPECT_EQ(
        test::Run({"diff", "--recursive", folder.Path(name + "/bin"), folder.Path("root/usr/local/bin")})
            .exit_code,
        0);
  }
}

}  // namespace
}  // namespace edgejobs::test
