#include "common/flags/command_line.h"

#include <gmock/gmock.h>

#include "tests/support/temp_dir.h"

namespace edgejobs {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class CommandLineTest : public testing::Test {
 protected:
  CommandLineTest() {
    line_.Add("state-dir", "Where the state is", state_dir_).ValueName("DIR");
    line_.Add("broker", "Addresses", brokers_);
    line_.Add("pulls", "How many", pulls_, 1, 64);
    line_.Add("retain", "Whether to retain", retain_);
    line_.Add("keep-alive", "How long", keep_alive_, 5s, 1h);
    line_.Section("limits").Add("disk-percent", "", disk_percent_, 0, 100);
    line_.AddLogLevel();
  }

  // What the program would print: nothing if it may run.
  std::string Say(const std::vector<std::string>& arguments) {
    const auto text = line_.Interpret(arguments);
    return text ? *text : text.error().message;
  }

  std::string Config(std::string_view text) { return "--config=" + folder_.Write("config.yaml", text); }

  test::TempDir folder_;
  CommandLine line_{"program", "Does things."};
  std::string state_dir_ = "/var/lib";
  std::vector<std::string> brokers_ = {"default"};
  int64_t pulls_ = 2;
  bool retain_ = true;
  Duration keep_alive_ = 60s;
  int64_t disk_percent_ = 80;
};

TEST_F(CommandLineTest, FlagsWinOverTheFileAndTheFileOverDefaults) {
  const std::string config =
      Config("stateDir: 007\nbroker: [a]\npulls: 3\nkeepAlive:\nlimits:\n  diskPercent: 5\n");
  ASSERT_EQ(Say({"--pulls", "4", config, "--broker", "b,c", "--broker=d", "--retain=false"}), "");
  EXPECT_EQ(state_dir_, "007");
  EXPECT_THAT(brokers_, ElementsAre("b", "c", "d"));
  EXPECT_EQ(pulls_, 4);
  EXPECT_FALSE(retain_);
  EXPECT_EQ(keep_alive_, 60s);
  EXPECT_EQ(disk_percent_, 5);
}

TEST_F(CommandLineTest, TakesValuesAsPeopleTypeThem) {
  ASSERT_EQ(Say({Config("broker: one\nretain: No\nkeepAlive: 5m\npulls: '7'"), "--state-dir", "[a,b]"}), "");
  EXPECT_THAT(brokers_, ElementsAre("one"));
  EXPECT_FALSE(retain_);
  EXPECT_EQ(keep_alive_, 5min);
  EXPECT_EQ(pulls_, 7);
  EXPECT_EQ(state_dir_, "[a,b]");
  ASSERT_EQ(Say({"--broker", "[::1]", "--state-dir", ""}), "");
  EXPECT_THAT(brokers_, ElementsAre("[::1]"));
  EXPECT_EQ(state_dir_, "");
}

TEST_F(CommandLineTest, NamesABadKeyOrValueAndItsLine) {
  EXPECT_THAT(Say({Config("pulls: 1\ncolour: red")}),
              HasSubstr("config.yaml: line 2: unknown key \"colour\""));
  EXPECT_THAT(Say({Config("state-dir: /")}), EndsWith("write it as stateDir"));
  EXPECT_THAT(Say({Config("limits:\n  disk: 1")}), HasSubstr("line 2: unknown key \"disk\""));
  EXPECT_THAT(Say({Config("\npulls: 65")}), EndsWith("line 2: pulls: must be a whole number from 1 to 64"));
  EXPECT_THAT(Say({Config("stateDir: [a]")}), HasSubstr("line 1: stateDir: must be one value"));
  EXPECT_THAT(Say({Config("retain: 2")}), HasSubstr("must be true or false"));
  EXPECT_THAT(Say({Config("keepAlive: 500ms")}), HasSubstr("must be whole seconds from 5 to 3600"));
  EXPECT_THAT(Say({Config("logLevel: loud")}), HasSubstr("line 1: logLevel"));
  EXPECT_THAT(Say({Config("pulls=1")}), HasSubstr("key: value"));
  EXPECT_THAT(Say({"--config", folder_.Path("none")}), HasSubstr("cannot read"));
}

TEST_F(CommandLineTest, NamesABadFlagButNotWhatItWasGiven) {
  EXPECT_EQ(Say({"--pulls", "many"}), "--pulls: must be a whole number from 1 to 64");
  EXPECT_EQ(Say({"--password=secret"}), "unknown flag \"--password\"");
  EXPECT_EQ(Say({"--password", "secret"}), "unknown flag \"--password\"");
  EXPECT_EQ(Say({"--disk-percent", "1"}), "unknown flag \"--disk-percent\"");
  EXPECT_THAT(Say({"--pulls"}), HasSubstr("--pulls"));
}

TEST_F(CommandLineTest, RefusesASurplusArgumentWithoutItsValue) {
  EXPECT_EQ(Say({"password=secret", "more"}), "unknown argument \"password\"");
}

TEST_F(CommandLineTest, PeeksAtOneSettingOfALineThatItRefuses) {
  const std::string config = Config("colour: red\nstateDir: /file");
  EXPECT_EQ(line_.Peek("state-dir", {"--colour", "--state-dir", "/flag", config}), "/flag");
  EXPECT_EQ(line_.Peek("state-dir", {"--pulls=many", config}), "/file");
  EXPECT_EQ(line_.Peek("state-dir", {"--colour"}), "");
}

TEST_F(CommandLineTest, HelpAndVersionNeedNoRequiredSetting) {
  std::string join;
  line_.Add("join", "The join file", join).Required();
  EXPECT_THAT(Say({"--help"}), AllOf(HasSubstr("--state-dir DIR"), HasSubstr("(default: /var/lib)")));
  EXPECT_THAT(Say({"--version"}), StartsWith("program v"));
  EXPECT_EQ(Say({}), "--join is required");
  EXPECT_EQ(Say({Config("join: file")}), "");
}

TEST_F(CommandLineTest, ReadsSubcommandsAndPositionals) {
  std::string node;
  std::vector<std::string> images;
  std::vector<std::string> labels;
  const CommandLine& other = line_.Subcommand("other", "");
  CommandLine& pull = line_.Subcommand("pull", "");
  pull.Add("node", "", node).Positional().Required();
  pull.Add("image", "", images).Positional();
  pull.Add("label", "", labels).Short('l');

  EXPECT_THAT(Say({}), HasSubstr("Commands:\n  other"));
  EXPECT_EQ(Say({"--pulls", "1"}), "name a command: other, pull");
  EXPECT_EQ(Say({"pul"}), "unknown command \"pul\"; did you mean pull?");
  EXPECT_EQ(Say({"pull"}), "NODE is required");
  EXPECT_THAT(Say({"pull", "--help"}), AllOf(HasSubstr("--label"), HasSubstr("--state-dir")));
  ASSERT_EQ(Say({"pull", "-l", "a=b", "other", "x", "--pulls=9", "pull", Config("retain: off\nlabel: c=d")}),
            "");
  EXPECT_TRUE(pull.WasChosen());
  EXPECT_FALSE(other.WasChosen());
  EXPECT_EQ(node, "other");
  EXPECT_THAT(images, ElementsAre("x", "pull"));
  EXPECT_THAT(labels, ElementsAre("a=b"));
  EXPECT_EQ(pulls_, 9);
  EXPECT_FALSE(retain_);
}

TEST_F(CommandLineTest, TakesFlagsAsKubectlDoes) {
  std::string output;
  std::string dry_run;
  std::vector<std::string> values;
  CommandLine& set = line_.Subcommand("set", "");
  set.Add("output", "", output).Short('o').Choices({"json", "set"});
  set.Add("dry-run", "", dry_run).Implies("client");
  set.Add("values", "", values).Positional().Verbatim();

  ASSERT_EQ(Say({"-o", "set", "set", "--dry-run", "a={b, c}", "--state-dir=", "--", "-x"}), "");
  EXPECT_EQ(output, "set");
  EXPECT_EQ(dry_run, "client");
  EXPECT_EQ(state_dir_, "");
  EXPECT_THAT(values, ElementsAre("a={b, c}", "-x"));
  ASSERT_EQ(Say({"set", "-o=json", "--dry-run=server", "--keep-alive", "1m30s"}), "");
  EXPECT_EQ(output, "json");
  EXPECT_EQ(dry_run, "server");
  EXPECT_EQ(keep_alive_, 90s);
  EXPECT_EQ(Say({"set", "-oxml"}), "--output: must be one of json, set");
  EXPECT_EQ(Say({"set", "--dryrun"}), "unknown flag \"--dryrun\"; did you mean --dry-run?");
  EXPECT_EQ(Say({"set", "--version"}), "unknown flag \"--version\"");
}

}  // namespace
}  // namespace edgejobs
