// What the scripts do where a package or a version of a program cannot be had.

#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/stack.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// Puts a shell script of this name in the folder, which is to lead PATH.
void WriteProgram(const TempDir& folder, const std::string& name, const std::string& lines) {
  MustRun({"chmod", "+x", folder.Write(name, "#!/bin/sh\n" + lines + "\n")});
}

Outcome RunWithPrograms(const TempDir& folder, const Argv& argv, const StringMap& environment = {}) {
  return Run(Concat({"bash", "-c", R"(PATH=$0:$PATH exec "$@")", folder.Path()}, argv), "", environment);
}

TEST(Installing, ASystemWithoutAptGetsTheListAtOnce) {
  const TempDir path;
  MustRun({"bash", "-c", R"x(ln -s $(type -P bash dirname mktemp realpath rm) "$0")x", path.Path()});
  const Outcome outcome =
      test::Run({SourcePath("scripts/install")}, "", {{"PATH", path.Path()}, {"EDGEJOBS_NO_INSTALL", ""}});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("\n  libsodium-dev\n"), HasSubstr("\n  containerd\n"),
                                          HasSubstr("EDGEJOBS_NO_INSTALL=1")));
}

TEST(Installing, PackagesThatAptLacksAreNamedAndNothingIsInstalled) {
  const TempDir path;
  WriteProgram(path, "apt-get", R"(case $* in
    update*) ;;
    *--simulate*rare*) exit 100 ;;
    *--simulate*) ;;
    *) echo installed ;;
  esac >&2)");
  const Outcome outcome = RunWithPrograms(
      path, {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none /usr/sbin && exec "$@")", "sh",
             SourcePath("scripts/lib/apt-install"), "common", "rare-1", "rare-2"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, testing::StartsWith("Nothing was installed"));
  EXPECT_THAT(outcome.err, HasSubstr("cannot install: rare-1 rare-2\n"));
}

TEST(OtherVersions, OneThatCannotBeFetchedIsSkippedForAUserAndFailsInCi) {
  const TempDir folder;
  WriteProgram(folder, "containerd", "echo containerd v0.1.0");
  const auto run = [&](const char* in_ci) {
    return RunWithPrograms(folder, {SourcePath("scripts/with-version"), "containerd", "1.7", "true"},
                           {{"CI", in_ci},
                            {"DEBIAN_ARCHIVE", "file:" + folder.Path("empty")},
                            {"EDGEJOBS_VERSIONS_DIR", folder.Path("versions")}});
  };
  const Outcome by_user = run("");
  EXPECT_EQ(by_user.exit_code, 77);
  EXPECT_THAT(by_user.err, HasSubstr("Skipped: cannot fetch containerd 1.7"));
  EXPECT_EQ(run("true").exit_code, 1);
  EXPECT_FALSE(Exists(folder.Path("versions/containerd-1.7")));
}

TEST(OtherVersions, AnUnknownOneIsRefusedWithTheKnownOnes) {
  const TempDir folder;
  const Outcome up =
      test::Run({SourcePath("scripts/stack"), "--dir", folder.Path("stack"), "up", "--containerd", "1.5"});
  EXPECT_NE(up.exit_code, 0);
  EXPECT_THAT(up.err, HasSubstr("there is no containerd 1.5; the stack has: containerd 1.6, containerd 1.7"));
}

}  // namespace
}  // namespace edgejobs::test
