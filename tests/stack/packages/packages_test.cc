// What this build installs and packs. release/ tries the packages on clean systems.
#include "common/base/files.h"
#include "tests/stack/packages/fixture.h"

namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;

std::string BuildFolder() { return DirectoryOf(DirectoryOf(ProgramPath("edgejobs-edgecore"))); }

void Install(const std::string& prefix, const Argv& options = {}) {
  MustRun(Concat({"cmake", "--install", BuildFolder(), "--prefix", prefix}, options));
}

TEST(Install, PutsAllUnderThePrefixAndNamesNoCheckout) {
  const TempDir folder;
  const std::string prefix = folder.Path("my prefix");
  Install(prefix);
  for (const char* file : {"bin/edgejobs-bridge", "bin/kubectl-edgejobs", "share/edgejobs/crds/jobs.yaml",
                           "share/edgejobs/rbac/bridge.yaml", "share/edgejobs/examples/upgrade.yaml",
                           "share/edgejobs/chart/Chart.yaml", "bin/kubectl_complete-edgejobs",
                           "share/bash-completion/completions/kubectl-edgejobs"}) {
    EXPECT_TRUE(Exists(fmt::format("{}/{}", prefix, file))) << file;
  }
  EXPECT_EQ(MustRun({"find", prefix, "-xtype", "l", "-o", "-lname", "/*"}), "");
  const Outcome search = test::Run({"grep", "-rlF", SourcePath(""), prefix});
  EXPECT_EQ(search.exit_code, 1) << search.out;

  // It only warns of a key that it does not know.
  const std::string unit = prefix + "/lib/systemd/system/edgejobs-edgecore";
  const Outcome verified = test::Run({"systemd-analyze", "verify", unit + ".service", unit + ".path"});
  EXPECT_EQ(verified.exit_code, 0) << verified.err;
  EXPECT_THAT(verified.err, Not(HasSubstr("edgejobs")));
}

// Both go without the plugin if it is not where they look.
TEST(Install, PutsMosquittosPluginWhereInitAndTheChartLook) {
  const std::string plugin = "/libexec/edgejobs/edgejobs-mosquitto.so";
  const TempDir folder;
  Install(folder.Path("prefix"));
  MustRun({folder.Path("prefix/bin/kubectl-edgejobs"), "init", "--fleet-dir", folder.Path("fleet"),
           "--broker", "mqtts://localhost:8883"});
  EXPECT_THAT(folder.Read("fleet/mosquitto.conf"), HasSubstr("plugin " + folder.Path("prefix") + plugin));
  EXPECT_THAT(folder.Read("prefix/share/edgejobs/chart/files/mosquitto/run-mosquitto"),
              HasSubstr("/usr/local" + plugin));
}

TEST(Programs, AreHardened) {
  for (const char* program : {"edgejobs-bridge", "edgejobs-edgecore", "edgejobs-launcher",
                              "edgejobs-transfer", "kubectl-edgejobs"}) {
    EXPECT_THAT(MustRun({"readelf", "--wide", "--dynamic", "--segments", ProgramPath(program)}),
                AllOf(HasSubstr("BIND_NOW"), HasSubstr("GNU_RELRO"), HasSubstr(" PIE")))
        << program;
  }
  if (Must(ReadFile(BuildFolder() + "/CMakeCache.txt")).find("CMAKE_BUILD_TYPE:STRING=Release") ==
      std::string::npos)
    GTEST_SKIP() << "_FORTIFY_SOURCE needs an optimised build";
  EXPECT_THAT(MustRun({"nm", "--dynamic", ProgramPath("edgejobs-launcher")}), HasSubstr("printf_chk"));
}

TEST(Install, TakesOneComponent) {
  const TempDir prefix;
  Install(prefix.Path(), {"--component", "agent"});
  EXPECT_THAT(NamesIn(prefix.Path("bin")).value(), ElementsAre("edgejobs-edgecore", "edgejobs-launcher"));
  EXPECT_THAT(NamesIn(prefix.Path("libexec/edgejobs")).value(), ElementsAre("edgejobs-transfer"));
}

TEST(Debs, HoldTheirProgramsAndDeclareWhatTheyNeed) {
  const TempDir folder;
  // Without the target that would build all first, and with the quickest compression.
  MustRun({"cpack", "--config", BuildFolder() + "/CPackConfig.cmake", "-B", folder.Path(), "-D",
           "CPACK_DEBIAN_COMPRESSION_TYPE=none"});
  const auto depends = [&](const char* name) {
    return MustRun({"dpkg-deb", "--field", DebIn(folder.Path(), name), "Depends"});
  };
  EXPECT_THAT(depends("edgejobs-bridge"),
              AllOf(HasSubstr("libcurl"), HasSubstr("tzdata"), HasSubstr("ca-certificates")));
  EXPECT_THAT(depends("kubectl-edgejobs"), AllOf(HasSubstr("libcurl"), HasSubstr("ca-certificates")));
  EXPECT_THAT(depends("edgejobs-edgecore"),
              AllOf(HasSubstr("libsqlite3"), HasSubstr("libcurl"), Not(HasSubstr("containerd"))));
  // Only the helper loads that, so that it costs the idle agent no memory.
  EXPECT_THAT(MustRun({"readelf", "--dynamic", ProgramPath("edgejobs-edgecore")}), Not(HasSubstr("libcurl")));
  // So that the distribution patches them.
  EXPECT_THAT(depends("edgejobs-edgecore"), AllOf(HasSubstr("libssl"), HasSubstr("libsodium")));

  for (const std::string name : {"edgejobs-bridge", "kubectl-edgejobs", "edgejobs-edgecore"}) {
    const std::string root = folder.Path(name);
    MustRun({"dpkg-deb", "--raw-extract", DebIn(folder.Path(), name), root});
    EXPECT_THAT(MustRun({"readelf", "--sections", fmt::format("{}/usr/bin/{}", root, name)}),
                Not(HasSubstr(".symtab")));
    EXPECT_TRUE(Exists(fmt::format("{}/usr/share/doc/{}/copyright", root, name)));
  }
  EXPECT_NE(
      depends("edgejobs-edgecore").find("libprotobuf") != std::string::npos,
      Exists(folder.Path("edgejobs-edgecore/usr/share/doc/edgejobs-edgecore/libprotobuf-dev.copyright")))
      << "protobuf is either shared, or embedded with its licence";
  EXPECT_THAT(folder.Read("kubectl-edgejobs/usr/share/zsh/vendor-completions/_kubectl-edgejobs"),
              HasSubstr("#compdef"));
  EXPECT_EQ(folder.Read("edgejobs-edgecore/DEBIAN/conffiles"), "/etc/edgejobs/edgecore.yaml\n");
  EXPECT_THAT(folder.Read("edgejobs-edgecore/etc/edgejobs/edgecore.yaml"),
              HasSubstr("join: /etc/edgejobs/join.yaml"));
  EXPECT_THAT(folder.Read("edgejobs-edgecore/usr/lib/systemd/system/edgejobs-edgecore.service"),
              HasSubstr("ExecStart=\"/usr/bin/edgejobs-launcher\""));
}

class Tarball : public Packaged {
 protected:
  static void SetUpTestSuite() {
    for (const std::string program : {"edgejobs-edgecore", "kubectl-edgejobs"})
      MustRun(
          {"cmake", "-DPROGRAM=" + program, "-P", BuildFolder() + "/edgecore/packaging/make-tarball.cmake"});
  }
  static void Unpack(std::string_view program, const std::string& folder) {
    const std::string pattern = fmt::format("{}-{}-linux-*.tar.gz", program, kNumber);
    Must(MakeDirectory(folder, 0755));
    MustRun({"tar", "--extract", "--strip-components=1", "--directory", folder, "--file",
             MustRun({"find", Folder(), "-name", pattern, "-printf", "%p"})});
  }
  static std::string Folder() { return BuildFolder() + "/packages"; }

  void PushImage() const {
    MustRun({"cmake", "-DVERSION=" + kNumber, "-DTARBALLS=" + Folder(), "-DOUTPUT=" + files_.Path(), "-P",
             SourcePath("cmake/image.cmake")});
    PushAgentImage(ImageIn(files_.Path()));
  }

  // The agent's entry in /proc.
  std::string AgentFile(std::string_view name) const {
    return fmt::format("/proc/{}/{}", Trim(MustRun({"pgrep", "--parent", std::to_string(agent_->Pid())})),
                       name);
  }
  void ExpectToRunOnTheSlotsLibraries() const {
    const std::string mapped = Must(ReadFile(AgentFile("maps")));
    EXPECT_THAT(mapped, HasSubstr("/slots/a/edgejobs-edgecore.libs/libc.so.6"));
    EXPECT_THAT(mapped, Not(HasSubstr("/usr/lib/")));
    EXPECT_THAT(Must(ReadFile(AgentFile("environ"))), Not(HasSubstr(".libs")));
  }
};

TEST_F(Tarball, PullsAndChangesItselfInAnEmptyReadOnlyRoot) {
  const TempDir root;
  root.Write("etc/hosts", "127.0.0.1 localhost\n");
  // A module that the root lacks, as it might have one that does not fit.
  root.Write("etc/nsswitch.conf", "hosts: resolve\n");
  const std::string top = "/any folder: $will do";
  Unpack("edgejobs-edgecore", root.Path() + top);

  const std::string& broker = stack_.Env("BROKER");
  StartAgent({"unshare", "--mount", SourcePath("tests/stack/packages/in-root"), root.Path(), stack_.Path(""),
              home_.Path()},
             top + "/bin", {"--broker", "mqtts://localhost" + broker.substr(broker.rfind(':'))});
  ExpectPull("bundled");
  PushImage();
  ExpectSuccess(UpgradeSelf("bundled-upgrade"));
  ExpectToRunOnTheSlotsLibraries();
  ExpectSuccess(ReconfigureSelf("bundled-config"));
}

TEST_F(Tarball, ThePluginMakesAFleetRunsAJobAndCompletesWordsInAnEmptyRoot) {
  const TempDir root;
  Unpack("kubectl-edgejobs", root.Path("opt"));
  EXPECT_TRUE(Exists(root.Path("opt/share/edgejobs/crds/jobs.yaml")));
  const auto run = [&](const Argv& command) {
    return MustRun(Concat({"unshare", "--mount", SourcePath("tests/stack/packages/in-root"), root.Path(),
                           stack_.Path(""), home_.Path()},
                          command),
                   "", stack_.Environment());
  };
  run({"/opt/bin/kubectl-edgejobs", "init", "--fleet-dir", home_.Path("fleet"), "--broker",
       "mqtts://localhost:8883"});
  EXPECT_TRUE(Exists(home_.Path("fleet/ca.crt")));

  stack_.Start(kNode);
  AwaitOnline(stack_, kNode);
  const std::string image = stack_.PushImage("by-tarball:v1");
  run({"/opt/bin/kubectl-edgejobs", "pull", image, "--nodes", kNode});
  EXPECT_TRUE(stack_.HasImage(kNode, image));
  EXPECT_THAT(run({"/opt/bin/kubectl_complete-edgejobs", "upgr"}), testing::StartsWith("upgrade"));
}

TEST_F(Tarball, AnAgentOnTheSystemsLibrariesUpgradesToTheImageAndStillRunsCommands) {
  StartAgent({}, DirectoryOf(ProgramPath("edgejobs-edgecore")));
  PushImage();
  ExpectSuccess(UpgradeSelf("to-bundled"));
  ExpectToRunOnTheSlotsLibraries();
  ExpectSuccess(ChangeJob::Upgrade("demo", "v2.0.0"));
}

}  // namespace
}  // namespace edgejobs::test
