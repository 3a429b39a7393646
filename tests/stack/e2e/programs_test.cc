// How the two daemons start and end.
#include "common/base/version.h"
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

class EachProgram : public ::testing::TestWithParam<std::string> {
 protected:
  const std::string name_ = "edgejobs-" + GetParam();
  const std::string program_ = ProgramPath(name_);
};

TEST_P(EachProgram, HasHelpAndAVersion) {
  EXPECT_THAT(MustRun({program_, "--help"}),
              ::testing::AllOf(HasSubstr("--config"), HasSubstr("--log-level")));
  EXPECT_EQ(MustRun({program_, "--version"}), fmt::format("{} {}\n", name_, Version()));
}

TEST_P(EachProgram, NamesAnUnknownConfigKeyAndItsLine) {
  const TempDir files;
  const Outcome outcome = test::Run(
      {program_, "--config", files.Write("config.yaml", "# Settings\nlogLevel: info\ncolour: blue\n")});
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("colour"));
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("line 3|yaml:3"));
}

TEST_P(EachProgram, TakesALogLevelInAnyCase) {
  const TempDir files;
  for (const std::string level : {"INFO", "Warn"}) {
    // It gets as far as the file that is missing.
    const std::string config = files.Write("config.yaml", "logLevel: " + level + "\n");
    const Outcome outcome =
        test::Run({program_, "--config", config, GetParam() == "bridge" ? "--fleet-dir" : "--join",
                   files.Path("missing"), GetParam() == "bridge" ? "--kubeconfig" : "--state-dir",
                   files.Path("missing")});
    EXPECT_THAT(outcome.err, HasSubstr("missing")) << level;
  }
}

TEST(AgentHelp, ListsEachCommandOnALineOfItsOwn) {
  EXPECT_THAT(MustRun({ProgramPath("edgejobs-edgecore"), "--help"}),
              ::testing::ContainsRegex(
                  "\nOther commands:\n  doctor +Check [^\n]+ fails\n  status +List [^\n]+\n  request "));
}

INSTANTIATE_TEST_SUITE_P(Daemons, EachProgram, ::testing::Values("bridge", "edgecore"),
                         [](const auto& test) { return test.param; });

class Programs : public EndToEnd {
 protected:
  Argv Bridge() const {
    return {ProgramPath("edgejobs-bridge"), "--fleet-dir", stack_.Path("fleet"), "--kubeconfig",
            stack_.Path("bridge/kubeconfig")};
  }
};

TEST_F(Programs, BothExitCleanlyOnSigtermInMidJob) {
  Stop("bridge");
  Process bridge(Bridge());
  Process& node = AddGuest("brief");
  const Registry& registry = StalledRegistry();
  Apply(PrePull("interrupted", {registry.Image()}).On({"brief"}));
  registry.AwaitPulls(1);

  EXPECT_EQ(node.Stop(), 0);
  AwaitOnline(stack_, "brief", false);
  EXPECT_EQ(bridge.Stop(), 0) << bridge.Output();
  const std::string holder = stack_.MustKubectl({"get", "lease", "edgejobs-bridge", "--namespace=edgejobs",
                                                 "--output=jsonpath={.spec.holderIdentity}"});
  EXPECT_EQ(holder, "");
}

TEST_F(Programs, TheBridgeRefusesACrdThatLacksOneOfItsFields) {
  stack_.MustKubectl(
      {"patch", "crd", "configupdatejobs.operations.kubeedge.io", "--type=json", "--patch",
       R"([{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/run"}])"});
  const Outcome outcome = test::Run(Bridge());
  stack_.MustKubectl({"apply", "-f", SourcePath("schemas/crds")});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, ::testing::AllOf(HasSubstr("status.run"), HasSubstr("apply its CRDs")));
}

}  // namespace
}  // namespace edgejobs::test
