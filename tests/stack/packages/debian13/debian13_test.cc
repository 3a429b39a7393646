// What a newcomer does on a clean Debian 13, with a copy of this checkout.
#include "tests/stack/packages/fixture.h"

namespace edgejobs::test {
namespace {

constexpr const char* kSuite = "trixie";

const DebianRoot& Machine() {
  static const DebianRoot machine(kSuite);
  if (!Exists(machine.Files().Path("checkout"))) {
    const std::string files = MustRun({"git", "-c", "safe.directory=*", "-C", SourcePath(""), "ls-files",
                                       "-z", "--cached", "--others", "--exclude-standard"});
    const std::string archive = machine.Files().Path("checkout.tar");
    MustRun({"tar", "--create", "--file", archive, "--directory", SourcePath(""), "--ignore-failed-read",
             "--null", "--files-from=-"},
            files);
    machine.Do({"tar", "--extract", "--file", "/checkout.tar", "--one-top-level=checkout"});
  }
  return machine;
}

std::string RunInCheckout(const Argv& command) {
  return MustRunLong(
      Concat({SourcePath("tests/stack/packages/debian13/as-machine"), Machine().Files().Path()}, command));
}

TEST(Debian13, TheDemoInstallsBuildsAndCompletes) {
  EXPECT_THAT(
      RunInCheckout({"scripts/demo"}),
      testing::AllOf(HasSubstr("Installing with apt-get"), testing::ContainsRegex("Completed .*3 succeeded"),
                     testing::ContainsRegex("edge-3 .*/demo/sidecar:v1")));
}

TEST(Debian13, TheTestsPass) {
  EXPECT_THAT(RunInCheckout({"scripts/test", "--werror"}), HasSubstr("100% tests passed"));
}

TEST_F(Packaged, TheDebsBuiltOnDebian13InstallThereAndCompleteAJob) {
  RunInCheckout({"scripts/package", std::string(Trim(MustRun({"dpkg", "--print-architecture"})))});
  ExpectDebsToCompleteAJob(Machine().Files().Path("checkout/dist"), DebianRoot(kSuite));
}

}  // namespace
}  // namespace edgejobs::test
