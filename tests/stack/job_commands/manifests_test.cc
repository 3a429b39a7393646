#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

// From a command line to a manifest, with no cluster.
namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Manifests : public testing::Test {
 protected:
  Outcome DryRun(const Argv& arguments, std::string_view input = {}) const {
    return test::Run(Concat({ProgramPath("kubectl-edgejobs"), "--dry-run"}, arguments), input,
                     {{"KUBECONFIG", files_.Path("none")}, {"KUBERNETES_SERVICE_HOST", ""}});
  }

  Json Spec(const Argv& arguments, std::string_view input = {}) const {
    const Outcome outcome = DryRun(arguments, input);
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return Must(ParseYaml(outcome.out))["spec"];
  }

  std::vector<std::string> Images(const Argv& arguments, std::string_view input = {}) const {
    return Spec(Concat({"pull", "--all"}, arguments), input)["imagePrePullTemplate"]["images"].Strings();
  }

  std::string Mistake(const Argv& arguments, std::string_view input = {}) const {
    const Outcome outcome = DryRun(arguments, input);
    EXPECT_EQ(outcome.exit_code, 2) << Join(arguments, " ");
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  }

  static std::string AsJson(std::string_view yaml) { return Must(ParseYaml(yaml)).Dump(); }

  TempDir files_;
};

TEST_F(Manifests, EachFlagOfAPullSetsItsField) {
  const Json spec = Spec(Words(
      "pull a:1 --nodes x,y --always --pin --resolve-digests --remove a:0 --retries 2 --check none -n shop "
      "--image-secret login --concurrency 5 --per-group site=2 --node-timeout 1m30s --offline-wait 0 "
      "--tolerance 5% --on-failure Pause --ttl 1d --canary 1,10% --canary-selector ring=lab --soak 10m "
      "--canary-pause --window 22:00-04:00 --window-days Fri,Sat --time-zone Europe/Berlin --paused "
      "--continuous"));
  EXPECT_EQ(spec.Dump(), AsJson(R"(
imagePrePullTemplate: {images: ["a:1"], nodeNames: [x, "y"], imagePullPolicy: Always, pin: true, resolveDigests: true,
  removeImages: ["a:0"], retryTimes: 2, checkItems: [], imageSecrets: shop/login, concurrency: 5,
  timeoutSeconds: 90, failureTolerate: 5%}
ttlSecondsAfterFinished: 86400
rollout:
  {perGroup: {labelKey: site, concurrency: 2}, offlineWaitSeconds: 0, onFailure: Pause, paused: true, continuous: true,
   window: {startTime: "22:00", endTime: "04:00", days: [Fri, Sat], timeZone: Europe/Berlin},
   stages: [{nodes: 1, labelSelector: {matchLabels: {ring: lab}}, soakSeconds: 600, pause: true},
            {nodes: 10%, soakSeconds: 600, pause: true}]})"));
}

TEST_F(Manifests, EachFlagOfAnUpgradeSetsItsField) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const Json spec =
      Spec(Words(fmt::format("upgrade v1.2.0 --all --image r.example/a --digest {0} --digest arm64={0} "
                             "--allow-downgrade --target till "
                             "--require-confirmation --check cpu,mem",
                             digest)));
  EXPECT_EQ(spec.Dump(), AsJson(fmt::format(R"({{version: v1.2.0, labelSelector: {{}}, image: r.example/a,
    imageDigestGatter: {{value: "{0}", arm64: "{0}"}}, allowDowngrade: true, target: till,
    requireConfirmation: true, checkItems: [cpu, mem]}})",
                                            digest)));
}

TEST_F(Manifests, ConfigValuesArriveAsTyped) {
  const Json spec =
      Spec({"config", "list={a, b}", "url=x?a=1,b=2 ", "empty=", R"(a\=b\.c=007)", "[0]=[x,y]", "--all"});
  EXPECT_EQ(spec["updateFields"].StringMembers(), (StringMap{{"list", "{a, b}"},
                                                             {"url", "x?a=1,b=2 "},
                                                             {"empty", ""},
                                                             {R"(a\=b\.c)", "007"},
                                                             {"[0]", "[x,y]"}}));
}

TEST_F(Manifests, TakesEverySelectorThatKubectlDoes) {
  const Json spec =
      Spec({"config", "a=b", "-l", "a=1, b == 2,c!=3,d in (4, 5),e notin(6),x.io/f, !g,h=", "-l", "a=7"});
  EXPECT_EQ(spec["labelSelector"].Dump(), AsJson(R"(
matchLabels: {a: "1", b: "2", h: ""}
matchExpressions:
- {key: c, operator: NotIn, values: ["3"]}
- {key: d, operator: In, values: ["4", "5"]}
- {key: e, operator: NotIn, values: ["6"]}
- {key: x.io/f, operator: Exists}
- {key: g, operator: DoesNotExist}
- {key: a, operator: In, values: ["7"]})"));
  for (const char* bad :
       {"", " ", "a,", "a b", "a in (b", "a in b", "=b", "a=b c", "!a=b", "a>1", "a===b", "a/b/c"}) {
    EXPECT_THAT(Mistake({"config", "a=b", "-l", bad}), HasSubstr("--selector: ")) << bad;
  }
}

TEST_F(Manifests, NamesEachMistake) {
  const StringMap mistakes = {{"pull a", "one of --nodes, -l and --all"},
                              {"pull a --all --nodes x", "only one of"},
                              {"pull --all", "name an image"},
                              {"pull App --all", "lower-case"},
                              {"pull app.yaml --all", "use --from"},
                              {"pull a --all --wait false", "looks like a flag's value"},
                              {"pull a --node x", "did you mean --nodes?"},
                              {"pul a", "did you mean pull?"},
                              {"pull a --all --tolerance most", "not a valid tolerance"},
                              {"pull a --all --soak 1m", "needs --canary"},
                              {"pull a --all --canary 200%", "whole percentage"},
                              {"pull a --all --window 25:00-04:00", "time of day"},
                              {"pull a --all --name Mine", "--name: "},
                              {"upgrade latest --all", "must look like v1.2.0"},
                              {"upgrade v1.2.0 --all --image r.example/a:v9", "only the repository"},
                              {"upgrade v1.2.0 --all --digest x86=abc", "not amd64"},
                              {"config a --all", "change 1 is not KEY=VALUE"},
                              {"config a=1 a=2 --all", "set twice"},
                              {"config a=\xE9 --all", "not UTF-8"}};
  for (const auto& [line, cause] : mistakes) EXPECT_THAT(Mistake(Words(line)), HasSubstr(cause));
}

TEST_F(Manifests, RefusesWhatAnUnsetVariableLeaves) {
  for (const char* flag : {"--digest", "--canary", "--target", "--window", "--per-group", "--image"})
    EXPECT_THAT(Mistake({"upgrade", "v1.2.0", "--all", flag, ""}),
                HasSubstr(fmt::format("{}: must not be empty", flag)));
  const Outcome confirm = test::Run({ProgramPath("kubectl-edgejobs"), "confirm", "up", ""}, {},
                                    {{"KUBECONFIG", files_.Path("none")}, {"KUBERNETES_SERVICE_HOST", ""}});
  EXPECT_EQ(confirm.exit_code, 2);
  EXPECT_THAT(confirm.err, HasSubstr("NODE: must not be empty"));
}

TEST_F(Manifests, FindsTheImagesOfEveryPodSpecOnce) {
  const std::string sample = SourcePath("tests/stack/job_commands/samples/workloads.yaml");
  EXPECT_THAT(Images({"busybox:1.36", "--from", sample}),
              ElementsAre("busybox:1.36", "registry.example/shop/migrate:v2", "nginx",
                          "registry.example/shop/model:v7", "registry.example/shop/report:v1",
                          "registry.example/shop/worker:v3"));
  EXPECT_THAT(
      DryRun({"pull", "--all", "-f", sample}).err,
      AllOf(HasSubstr("workloads.yaml: line 59: \"registry.example/shop/operator:v1\" is not in a pod spec"),
            testing::Not(HasSubstr("logo.png")), testing::Not(HasSubstr("was/running"))));
}

TEST_F(Manifests, FindsTheImagesOfAComposeFile) {
  const std::string sample = SourcePath("tests/stack/job_commands/samples/compose.yaml");
  EXPECT_THAT(Images({"--from", sample}),
              ElementsAre("registry.example/shop/till:v2", "registry.example/shop/model:v7",
                          "registry.example/shop/worker:v3", "redis:7"));
  EXPECT_THAT(
      DryRun({"pull", "--all", "-f", sample}).err,
      AllOf(HasSubstr("line 21: the service \"tool\" is built"), testing::Not(HasSubstr("logo.png"))));
  for (const char* unrendered : {"services: {a: {image: 'a:${TAG:-1}'}}", "include: [more.yaml]",
                                 "services: {a: {extends: {file: base.yaml, service: b}}}"}) {
    EXPECT_THAT(Mistake({"pull", "--all", "-f", "-"}, unrendered), HasSubstr("docker compose config |"));
  }
}

TEST_F(Manifests, NamesEachImageThatLeavesASourceEmpty) {
  EXPECT_THAT(Mistake({"pull", "--all", "-f", "-"}, "kind: Shop\nspec: {a: {image: one}, b: {image: two}}"),
              AllOf(HasSubstr("\"one\" is not in a pod spec"), HasSubstr("\"two\" is not in a pod spec")));
}

TEST_F(Manifests, UsesThePodsPullSecretUnlessThereAreSeveralOrAFlagDecides) {
  const auto pod = [](std::string_view metadata, std::string_view secret) {
    return fmt::format(
        "---\nkind: Pod\nmetadata: {{{}}}\nspec: {{containers: [{{image: a}}], imagePullSecrets: [{{name: "
        "{}}}]}}\n",
        metadata, secret);
  };
  const auto secret_of = [&](const std::string& manifests, const Argv& flags = {}) {
    return Spec(Concat({"pull", "--all", "-f", "-"}, flags),
                manifests)["imagePrePullTemplate"]["imageSecrets"]
        .String();
  };
  const std::string shop = pod("namespace: shop", "login");
  EXPECT_EQ(secret_of(shop + shop), "shop/login");
  EXPECT_EQ(secret_of(pod("", "login"), {"-n", "till"}), "till/login");
  EXPECT_EQ(secret_of(shop, {"--image-secret", "other/one"}), "other/one");
  EXPECT_EQ(secret_of(shop, {"--no-image-secret"}), "");
  const std::string several = shop + pod("namespace: shop", "second");
  EXPECT_EQ(secret_of(several), "");
  EXPECT_THAT(DryRun({"pull", "--all", "-f", "-"}, several).err, HasSubstr("(shop/login, shop/second)"));
}

TEST_F(Manifests, TakesAChoiceInAnyCase) {
  EXPECT_EQ(Spec(Words("pull a --all --on-failure pause"))["rollout"]["onFailure"].String(), "Pause");
}

TEST_F(Manifests, ReadsDirectoriesStandardInputAndJson) {
  const auto pod = [](std::string_view image) {
    return fmt::format(
        "{{\n\t\"kind\": \"Pod\",\r\n\t\"spec\": {{\"containers\": [{{\"image\": \"{}\"}}]}}\n}}\n", image);
  };
  files_.Write("a,b/1.json", pod("one"));
  files_.Write("a,b/deep/2.yml", pod("two"));
  files_.Write("a,b/service.json",
               R"({"kind": "Service", "metadata": {"annotations": {"mood": "\ud83d\ude00"}}})");
  files_.Write("a,b/.git/3.yaml", pod("hidden"));
  files_.Write("a,b/README.md", "```");
  EXPECT_THAT(Images({"--from", files_.Path("a,b"), "--from", "-"}, pod("three") + pod("four")),
              ElementsAre("one", "two", "three", "four"));
}

TEST_F(Manifests, NamesTheFileAndLineOfABadManifest) {
  const StringMap mistakes = {
      {"---\n---\nspec:\n  containers:\n  - image: 'a:'", "line 5: \"a:\": a tag has"},
      {"spec:\n  containers:\n  - image:", "line 3: image must be the name"},
      {"spec:\n  containers:\n  - image: a:${TAG}", "line 3: \"a:${TAG}\": a placeholder"},
      {"spec:\n  containers:\n  - image: {{ .Values.image }}",
       "line 3: a key must be text; if it is a template"},
      {"spec:\n  containers:\n    image: a", "line 2: containers must be a list"},
      {"a: b\n---\nspec:\n\tcontainers: []", "line 4: indented with a tab"},
      {"nginx:1.27\nredis:7", "line 1: this is plain text"}};
  for (const auto& [text, cause] : mistakes) {
    EXPECT_THAT(Mistake({"pull", "--all", "-f", files_.Write("bad.yaml", text)}),
                HasSubstr("bad.yaml: " + cause));
  }
  EXPECT_THAT(Mistake({"pull", "a", "--all", "-f", "-"}, ""), HasSubstr("standard input has no pod spec"));
  EXPECT_THAT(Mistake({"pull", "--all", "-f", files_.Path("none.yaml")}), HasSubstr("cannot read"));
  EXPECT_THAT(Mistake({"pull", "--all", "-f", files_.Write("kustomization.yaml", "")}),
              HasSubstr("kubectl kustomize"));
}

}  // namespace
}  // namespace edgejobs::test
