// A service with a tree, a TOML config and a certificate, through the plugin.
#include <gmock/gmock.h>

#include "common/base/files.h"
#include "common/crypto/keys.h"
#include "tests/support/changes.h"
#include "tests/support/eventually.h"
#include "tests/support/jobs.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/must.h"
#include "tests/support/raw_image.h"
#include "tests/support/schemas/matches_schema.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::vector<std::string> kTills{"edge-1", "edge-2"};

constexpr std::string_view kDropIn = R"(targets:
  till:
    image: {1}/till
    directories: {{/app: {0}/app}}
    keep: [data]
    config: {0}/app/till.toml
    configFiles: {{cert: {0}/tls/till.crt}}
    stop: [rm, -f, {0}/running]
    start: [{0}/app/till, start]
    health: [{0}/app/till, health]
    validate: [{0}/app/till, validate, "{{config}}"]
    version: [{0}/app/till, version]
    logs: [tail, -n, "{{tail}}", {0}/log]
    startTimeout: 1
    healthyFor: 0
)";

// It logs its whole config, and quotes a line that it rejects.
std::string TillProgram(std::string_view version, std::string_view health = ":") {
  return fmt::format(R"(#!/bin/sh
cd "${{0%/*}}" || exit
case $1 in
  version) echo {0} ;;
  start) echo started {0} | cat till.toml - >>../log; touch ../running ;;
  health) test -e ../running && {1} ;;
  validate) ! grep invalid "$2" ;;
esac
)",
                     version, health);
}

class Services : public testing::Test {
 protected:
  Services() {
    for (const std::string& node : kTills) {
      Must(RemoveTree(Path(node, "")));
      Must(MakeDirectory(Path(node, "app/data"), 0755));
      Must(ReplaceFile(Path(node, "app/till"), TillProgram("v0.1.0"), 0755));
      Must(ReplaceFile(Path(node, "app/till.toml"),
                       "# The till.\n[db]\nuser = 'till' # Read only.\npool = 4\n", kPublicFile));
      MustRun({Path(node, "app/till"), "start"});
    }
  }

  void TearDown() override {
    for (const SeenMessage& message : observer_.Messages())
      EXPECT_TRUE(message.payload.empty() || MatchesSchema(message.payload));
    stack_.MustKubectl({"delete", "nodeplans,edgejobs,secrets,configmaps", "--all"});
  }

  std::string Path(const std::string& node, std::string_view file) const {
    return stack_.Path(fmt::format("{}/till/{}", node, file));
  }
  std::string Read(const std::string& node, std::string_view file) const {
    return ReadFile(Path(node, file)).value_or("none");
  }

  // Gives both outputs.
  std::string OnTills(const Argv& arguments, int exit_code = 0) const {
    const Outcome outcome = stack_.Kubectl(
        Concat(Concat({"edgejobs"}, arguments), {"--target", "till", "--all", "--concurrency", "2"}));
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  void Put(const std::string& kind, const std::string& name, const StringMap& data,
           bool is_labelled = true) const {
    Json metadata = Json::Object({{"name", name}});
    if (is_labelled) metadata.Set("labels", StringMap{{"edgejobs.io/deliverable", "true"}});
    stack_.Apply(Json::Object({{"apiVersion", "v1"},
                               {"kind", kind},
                               {"metadata", metadata},
                               {kind == "Secret" ? "stringData" : "data", data}})
                     .Dump());
  }

  void ExpectNowhereInTheClear(const std::string& secret) const {
    observer_.CatchUp();
    std::string seen = stack_.MustKubectl({"get", "edgejobs,nodeplans,edgenodes,events", "-o", "json"}) +
                       stack_.Log("bridge");
    for (const SeenMessage& message : observer_.Messages()) seen += message.payload;
    for (const std::string& node : kTills) {
      seen += stack_.Log(node) + stack_.Kubectl({"edgejobs", "diagnose", node}).out;
      seen += MustRun({"sh", "-c", R"(cat "$0"/journal* "$0"/secrets/*)", stack_.Path(node + "/state")});
    }
    for (const std::string& form : {secret, ToBase64(secret).substr(0, 8), Sha256Hex(secret).substr(0, 16)})
      EXPECT_EQ(seen.find(form), std::string::npos) << form;
  }

  const Stack& stack_ = SharedStack();
  const MqttObserver observer_{stack_};

 private:
  static const Stack& SharedStack() {
    static const std::unique_ptr<Stack> stack = [] {
      auto made = std::make_unique<Stack>(StackOptions{.nodes = 2});
      for (const std::string& node : kTills) {
        made->Stop(node);
        AwaitOnline(*made, node, false);
        Must(MakeDirectory(made->Path(node + "/targets.d"), 0755));
        Must(ReplaceFile(made->Path(node + "/targets.d/till.yaml"),
                         fmt::format(kDropIn, made->Path(node + "/till"), made->Env("REGISTRY")),
                         kPublicFile));
        // So that one target has no logs command.
        MustRun({"sed", "-i", "/^    logs:/d", made->Path(node + "/config.yaml")});
        made->Start(node);
        AwaitOnline(*made, node);
      }
      made->MustKubectl({"label", "edgenode", "edge-1", "shop=north"});
      return made;
    }();
    return *stack;
  }
};

TEST_F(Services, ATreeGoesFromThreeFilesToFourAndBackAndABadOneChangesNothing) {
  const auto push = [&](const std::string& version, StringMap files, std::string_view health = ":") {
    files.insert(
        {{"/app/till", TillProgram(version, health)}, {"/app/lib/a", version}, {"/app/lib/b", version}});
    PushRaw(stack_, "till:" + version, {.layers = {files}});
  };
  push("v1.0.0", {});
  push("v2.0.0", {{"/app/lib/c", "new"}, {"/app/till.toml", "default = true"}});
  push("v3.0.0", {{"/app/other", "bad"}}, "false");
  const auto tree = [&] { return MustRun({"find", Path("edge-1", "app"), "-printf", "%P %y %m %U %T@\n"}); };
  const auto libraries = [&] { return Join(Must(NamesIn(Path("edge-1", "app/lib"))), " "); };
  const std::string config = Read("edge-1", "app/till.toml");
  Must(ReplaceFile(Path("edge-1", "app/data/sales"), "sold", kPrivateFile));

  OnTills({"upgrade", "v1.0.0"});
  EXPECT_EQ(libraries(), "a b");
  OnTills({"upgrade", "v2.0.0"});
  EXPECT_EQ(libraries(), "a b c");
  const std::vector<std::string> before = Words(tree(), '\n');
  EXPECT_THAT(OnTills({"upgrade", "v3.0.0"}, 1), HasSubstr("rolled back"));
  EXPECT_THAT(Words(tree(), '\n'), testing::UnorderedElementsAreArray(before));
  OnTills({"upgrade", "v1.0.0", "--allow-downgrade"});
  EXPECT_EQ(libraries(), "a b");
  EXPECT_EQ(Read("edge-1", "app/data/sales"), "sold");
  EXPECT_EQ(Read("edge-1", "app/till.toml"), config);
}

TEST_F(Services, AConfigTakesTypedValuesAndLosesKeysAndTheNewOnesAreNamed) {
  EXPECT_THAT(OnTills({"config", "db.user=80", "--set-json", R"(db.retry={"wait": 0.5, "codes": [1]})",
                       "--unset", "db.pool", "--name", "typed"}),
              HasSubstr("keys that were new in the config: db.retry"));
  EXPECT_EQ(Read("edge-2", "app/till.toml"),
            "# The till.\n[db]\nuser = '80' # Read only.\n\n[db.retry]\ncodes = [1]\nwait = 0.5\n");
  EXPECT_EQ(NodeOf(StatusOf(stack_, "configupdatejobs/typed"), "edge-1")["newKeys"].Dump(),
            R"(["db.retry"])");
}

TEST_F(Services, OneJobGivesEachNodeItsOwnValueAndCertificate) {
  Put("Secret", "words",
      {{"edge-1", "hunter-one"}, {"edge-2", "hunter \"$(two)\"\n"}, {"bad", "invalid-hunter"}});
  Put("ConfigMap", "shops", {{"edge-1.id", "7"}, {"edge-2.id", "8"}});
  for (const std::string& node : kTills) Put("Secret", "tls-" + node, {{"tls.crt", "PEM-of-" + node}});
  OnTills({"config", "--from-secret", "db.password=words:{node}", "--from-configmap",
           "db.id=default/shops:{node}.id", "--from-name", "db.user", "--file",
           "cert=secret:tls-{node}:tls.crt"});
  EXPECT_THAT(Read("edge-1", "app/till.toml"),
              HasSubstr("user = 'edge-1' # Read only.\npool = 4\nid = 7\npassword = \"hunter-one\"\n"));
  EXPECT_THAT(Read("edge-2", "app/till.toml"), HasSubstr(R"x(password = "hunter \"$(two)\"\n")x"));
  for (const std::string& node : kTills) EXPECT_EQ(Read(node, "tls/till.crt"), "PEM-of-" + node);

  // Neither this job's secret nor an earlier one shows in what a command prints.
  EXPECT_THAT(OnTills({"config", "--from-secret", "db.password=words:bad"}, 1),
              HasSubstr("its output is left out"));
  EXPECT_THAT(stack_.MustKubectl({"edgejobs", "logs", "edge-1", "--target", "till"}),
              testing::AllOf(HasSubstr("password = \""), Not(HasSubstr("hunter"))));
  for (const char* secret : {"hunter", "hunter-one", "PEM-of-edge-1"}) ExpectNowhereInTheClear(secret);
}

TEST_F(Services, WhatIsMissingFailsItsNodeByName) {
  const std::string output = OnTills({"config", "--from-label", "shop=shop", "--tolerance", "50%"});
  EXPECT_THAT(output,
              HasSubstr(R"(edge-2: failed (ActionFailed): no value for "shop": the node has no label shop)"));
  EXPECT_THAT(Read("edge-1", "app/till.toml"), HasSubstr("shop = \"north\""));

  Put("Secret", "private", {{"key", "hunter"}}, /*is_labelled=*/false);
  Put("Secret", "edgejobs-fleet", {{"key", "hunter"}});
  Put("Secret", "words", {{"key", "hunter"}});
  const StringMap causes{{"cert=secret:private:key", "lacks the label edgejobs.io/deliverable=true"},
                         {"cert=secret:edgejobs-fleet:key", "never delivered"},
                         {"cert=secret:kube-system/any:key", "--secret-namespaces"},
                         {"cert=secret:words:kye", "has no key kye"},
                         {"crt=secret:words:key", "no file \"crt\" in its configFiles; it has cert"}};
  for (const auto& [file, cause] : causes)
    EXPECT_THAT(OnTills({"config", "--file", file}, 1), HasSubstr(cause));
  EXPECT_EQ(Read("edge-1", "tls/till.crt"), "none");
}

TEST_F(Services, APlanFollowsItsSecretItsLabelsAndItsFiles) {
  const auto await_certificate = [&](const std::string& node, const std::string& text) {
    ASSERT_TRUE(Eventually([&] { return Read(node, "tls/till.crt") == text; }))
        << stack_.Get("nodeplan", "tills").Dump();
    stack_.MustKubectl({"edgejobs", "watch", "nodeplan/tills"});
  };
  const auto revisions = [&] {
    return stack_.Get("nodeplan", "tills")["status"]["revisions"].Items().size();
  };
  stack_.MustKubectl({"label", "edgenodes", "--all", "--overwrite", "zone=a"});
  Put("Secret", "tls", {{"a.crt", "PEM-one"}, {"b.crt", "PEM-other"}});
  OnTills({"plan", "tills", "--file", "cert=secret:tls:{label:zone}.crt", "--set-json", "db.pool=0.5",
           "--remove", "db.user"});
  EXPECT_EQ(Read("edge-2", "tls/till.crt"), "PEM-one");

  stack_.MustKubectl({"annotate", "secret", "tls", "note=unused"});
  Put("Secret", "tls", {{"a.crt", "PEM-two"}, {"b.crt", "PEM-other"}});
  for (const std::string& node : kTills) await_certificate(node, "PEM-two");
  EXPECT_EQ(revisions(), 2);
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "undo", "tills"}).err, HasSubstr("a change of a Secret"));

  stack_.Stop("bridge");
  stack_.Start("bridge");
  stack_.MustKubectl({"label", "edgenode", "edge-1", "--overwrite", "zone=b"});
  await_certificate("edge-1", "PEM-other");
  Must(RemoveTree(Path("edge-2", "tls")));
  await_certificate("edge-2", "PEM-two");
  EXPECT_EQ(revisions(), 2);
  ExpectNowhereInTheClear("PEM-two");
}

TEST_F(Services, APausedPlanSendsNoNewSecret) {
  Put("Secret", "tls", {{"crt", "PEM-one"}});
  OnTills({"plan", "tills", "--file", "cert=secret:tls:crt"});
  stack_.MustKubectl({"edgejobs", "pause", "nodeplan/tills"});
  Put("Secret", "tls", {{"crt", "PEM-two"}});
  ASSERT_TRUE(
      Eventually([&] { return stack_.Get("nodeplan", "tills")["status"]["phase"].String() == "Paused"; }));
  EXPECT_EQ(Read("edge-1", "tls/till.crt"), "PEM-one");
}

TEST_F(Services, AnotherNodesSecretCutsNoCanaryShort) {
  stack_.MustKubectl({"label", "edgenode", "edge-1", "--overwrite", "tier=canary"});
  for (const std::string& node : kTills) Put("Secret", "tls-" + node, {{"crt", "PEM-one"}});
  stack_.Apply(
      R"({"apiVersion": "edgejobs.io/v1", "kind": "NodePlan", "metadata": {"name": "tills"}, "spec": {
      "nodeNames": ["edge-1", "edge-2"], "target": "till", "filesFrom": {"cert": {"secret": {"name": "default/tls-{node}", "key": "crt"}}},
      "rollout": {"stages": [{"labelSelector": {"matchLabels": {"tier": "canary"}}, "soakSeconds": 3600}]}}})");
  const auto await_reason = [&](std::string_view text) {
    ASSERT_TRUE(Eventually([&] {
      return stack_.Get("nodeplan", "tills")["status"]["reason"].String().find(text) != std::string::npos;
    })) << stack_.Get("nodeplan", "tills").Dump();
  };
  await_reason("soak");
  Put("Secret", "tls-edge-9", {{"crt", "PEM-new"}});
  await_reason("before the nodes of stage 1 had passed it");
  EXPECT_EQ(Read("edge-2", "tls/till.crt"), "none");
  stack_.MustKubectl({"edgejobs", "retry", "nodeplan/tills"});
  EXPECT_TRUE(Eventually([&] { return Read("edge-2", "tls/till.crt") == "PEM-one"; }));
}

TEST_F(Services, AnEditOfAPlanKeepsANull) {
  OnTills({"plan", "tills", "--set", "a=1", "--paused", "--no-wait"});
  OnTills({"plan", "tills", "--set-json", R"(b={"c": null})", "--no-wait"});
  EXPECT_EQ(stack_.Get("nodeplan", "tills")["spec"]["values"].Dump(), R"({"b":{"c":null}})");
}

TEST_F(Services, ARestartStartsEachServiceOnce) {
  EXPECT_THAT(OnTills({"restart"}), HasSubstr("restart till"));
  EXPECT_EQ(MustRun({"grep", "-c", "started", Path("edge-2", "log")}), "2\n");
  stack_.MustKubectl({"edgejobs", "restart", "--target", "self", "--nodes", "edge-1"});
  EXPECT_THAT(stack_.Log("edge-1"), HasSubstr("is on trial"));
}

TEST_F(Services, LogsAndDiagnosesAreBoundedAndSealed) {
  const auto logs = [&](const Argv& flags) {
    return stack_.Kubectl(Concat({"edgejobs", "logs", "edge-1"}, flags));
  };
  Must(ReplaceFile(Path("edge-1", "log"), "first\nsold \x1b[2J\nlast\n", kPublicFile));
  const std::string tail = logs({"--target", "till", "--tail", "2"}).out;
  EXPECT_THAT(tail, testing::AllOf(testing::StartsWith("sold "), testing::EndsWith("\nlast\n"),
                                   Not(HasSubstr("\x1b"))));
  Must(ReplaceFile(Path("edge-1", "log"), Join(Numbered(2000, std::string(500, 'x')), "\n"), kPublicFile));
  const std::string bounded = logs({"--target", "till", "--tail", "1000"}).out;
  EXPECT_THAT(bounded, testing::EndsWith("x2000\n"));
  EXPECT_NEAR(bounded.size(), 60 << 10, 1 << 10);
  EXPECT_THAT(logs({}).out, HasSubstr("is node edge-1"));
  EXPECT_THAT(logs({"--target", "demo"}).err, HasSubstr("set targets.demo.logs"));
  EXPECT_THAT(stack_.Kubectl({"edgejobs", "diagnose", "edge-1"}).out, HasSubstr("is node edge-1"));

  observer_.CatchUp();
  EXPECT_GE(observer_.OfType("diagnosis").size(), 5);
  for (const SeenMessage& message : observer_.Messages())
    EXPECT_THAT(message.payload, Not(testing::ContainsRegex("sold |is node")));
  EXPECT_FALSE(stack_.Get("edgenode", "edge-1")["status"]["diagnosis"].Exists());
}

}  // namespace
}  // namespace edgejobs::test
