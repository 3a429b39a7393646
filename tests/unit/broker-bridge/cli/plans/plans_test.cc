#include <gmock/gmock.h>

#include <set>

#include "broker-bridge/cli/jobs/spec_diff.h"
#include "broker-bridge/cli/jobs/warnings.h"
#include "broker-bridge/cli/plans/plan_flags.h"
#include "broker-bridge/cli/plans/preview.h"
#include "broker-bridge/cli/plans/steering.h"
#include "broker-bridge/cli/views/plan_text.h"
#include "common/base/yaml.h"
#include "tests/support/must.h"
#include "tests/support/process.h"

namespace edgejobs::cli {
namespace {

using testing::HasSubstr;

Json FromYaml(const std::string& text) { return test::Must(ParseYaml(text)); }

Json MergePatchBetween(JsonView before, JsonView after) {
  if (!before.IsObject() || !after.IsObject()) return after;
  std::set<std::string> keys;
  for (const JsonView object : {before, after}) {
    for (const auto& member : object.Members()) keys.insert(member.first);
  }
  Json patch = Json::Object();
  for (const std::string& key : keys) {
    if (before[key].Dump() != after[key].Dump()) patch.Set(key, MergePatchBetween(before[key], after[key]));
  }
  return patch;
}

// What the flags change in the spec, as a merge patch, or the error.
std::string ChangeBy(const std::string& arguments, const Json& spec) {
  CommandLine program("plugin", "");
  PlanFlags flags;
  flags.Declare(program.Subcommand("plan", ""));
  if (const auto parsed = program.Interpret(test::Words("plan " + arguments)); !parsed)
    return parsed.error().message;
  const auto changed = flags.Spec(spec, "shop");
  return changed ? MergePatchBetween(spec, *changed).Dump() : changed.error().message;
}

TEST(PlanFlags, RefusesANumberThatKubernetesWouldRewrite) {
  const Json spec = FromYaml("{nodeNames: [a], version: v1.0.0}");
  for (const std::string number : {"2.0", "[1,{\"a\":1e3}]", "12345678901234567890"})
    EXPECT_THAT(ChangeBy("--set-json n=" + number, spec), HasSubstr("Kubernetes would rewrite")) << number;
  EXPECT_EQ(ChangeBy(R"(--set-json n=[0.5,-9007199254740993,"2.0"])", spec),
            R"({"values":{"n":[0.5,-9007199254740993,"2.0"]}})");
}

TEST(PlanFlags, AnEditChangesOnlyWhatIsGiven) {
  const Json spec = FromYaml(R"(
labelSelector: {matchLabels: {fleet: prod}}
images: ["a:1"]
pin: true
version: v1.0.0
updateFields: {theme: dark, lang: de}
rollout:
  resume: 2
  stages: [{nodes: 1, soakSeconds: 60, labelSelector: {matchLabels: {ring: lab}}}]
  window: {startTime: "22:00", days: [Fri]}
  perGroup: {labelKey: shop, concurrency: 2})");
  for (const auto& [arguments, patch] : std::vector<std::pair<std::string, std::string>>{
           {"", "{}"},
           {"--version v2.0.0", "{version: v2.0.0}"},
           {"--nodes a", "{labelSelector: null, nodeNames: [a]}"},
           {"-l site=x", "{labelSelector: {matchLabels: {fleet: null, site: x}}}"},
           {"--images b,c --pin=false", "{images: [b, c], pin: null}"},
           {"--set theme=light --unset lang", "{updateFields: {theme: light, lang: null}}"},
           {"--clear images,values,window",
            "{images: null, pin: null, updateFields: null, rollout: {window: null}}"},
           {"--image-secret pull", "{imageSecrets: shop/pull}"},
           {"--time-zone node", "{rollout: {window: {timeZone: node}}}"},
           {"--per-group site --across-jobs=false --min-healthy 1",
            "{rollout: {perGroup: {labelKey: site, acrossJobs: false, minHealthy: 1}}}"},
           {"--canary 2,10%",
            "{rollout: {stages: [{nodes: 2, soakSeconds: 60, labelSelector: {matchLabels: {ring: lab}}}, "
            "{nodes: 10%, soakSeconds: 60}]}}"},
           {"--clear canary --canary 3", "{rollout: {stages: [{nodes: 3}]}}"}}) {
    EXPECT_EQ(ChangeBy(arguments, spec), FromYaml(patch).Dump()) << arguments;
  }
}

TEST(PlanFlags, RefusesWhatCannotWork) {
  const Json none;
  EXPECT_THAT(ChangeBy("--all", none), HasSubstr("would ask for nothing"));
  EXPECT_THAT(ChangeBy("--version v1.0.0", none), HasSubstr("choose the nodes"));
  EXPECT_THAT(ChangeBy("--all --version new", none), HasSubstr("must look like v1.2.0"));
  EXPECT_THAT(ChangeBy("--all --set a=b --min-healthy 1", none),
              HasSubstr("--min-healthy needs --per-group"));
  EXPECT_THAT(ChangeBy("--all --set a=b --image r.example/x", none), HasSubstr("image needs a version"));

  const Json pinned = FromYaml(
      "{nodeNames: [a], version: v1.0.0, imageDigestGatter: {value: sha256:" + std::string(64, 'a') + "}}");
  EXPECT_THAT(ChangeBy("--version v2.0.0", pinned), HasSubstr("its digest is that of v1.0.0"));
  EXPECT_EQ(ChangeBy("--version v2.0.0 --clear digest", pinned),
            R"({"imageDigestGatter":null,"version":"v2.0.0"})");
}

Json PlanObject(const std::string& spec, const std::string& status) {
  return FromYaml(
      fmt::format("metadata: {{name: tills, uid: u, generation: 3}}\nspec: {{nodeNames: [a], {}}}\n"
                  "status: {{identity: tills/u, {}}}",
                  spec, status));
}

// The revision and the change of the spec, or the error.
std::string UndoOf(const std::string& spec, const std::string& revisions, int64_t number = 0) {
  const api::PlanSnapshot plan = api::ReadPlan(PlanObject(spec, "revisions: [" + revisions + "]"));
  const auto edit = UndoPlan(plan, number);
  if (!edit) return edit.error().message;
  return fmt::format("{} {}", edit->undo_to.value_or(0),
                     MergePatchBetween(plan.spec_fields, edit->spec).Dump());
}

TEST(Undo, PrefersTheLatestOtherRevisionThatRolledOut) {
  const std::string history =
      "{revision: 1, rolledOut: true, content: {version: v1.0.0}}, "
      "{revision: 2, content: {version: v2.0.0}}, "
      "{revision: 3, rolledOut: true, content: {version: v3.0.0, images: [a]}}";
  const std::string spec = "version: v3.0.0, images: [a], rollout: {paused: true, retry: 1}";
  EXPECT_EQ(UndoOf(spec, history), R"(1 {"images":null,"rollout":{"paused":null},"version":"v1.0.0"})");
  EXPECT_THAT(UndoOf(spec, history, 2), testing::StartsWith("2 "));
  EXPECT_EQ(UndoOf(spec, history, 3), "0 {}");
  EXPECT_THAT(UndoOf(spec, history, 4), HasSubstr("it has no revision 4"));
  EXPECT_EQ(UndoOf("version: broken", history), R"(3 {"images":["a"],"version":"v3.0.0"})");
  EXPECT_EQ(UndoOf("version: v3.0.0",
                   "{revision: 1, content: {version: v1.0.0}}, {revision: 2, content: {version: v2.0.0}}"),
            R"(2 {"version":"v2.0.0"})");
  EXPECT_THAT(UndoOf("version: v1.0.0", "{revision: 1, content: {version: v1.0.0}}"),
              HasSubstr("nothing to undo"));
}

TEST(Undo, GivesARegistrysTokenOnlyToThatRegistry) {
  const std::string history =
      "{revision: 1, content: {version: v1.0.0, image: r.example/x, imageDigestGatter: {registryAPI: {host: "
      "r.example}}}}";
  const std::string spec =
      "version: v2.0.0, image: r.example/x, imageDigestGatter: {registryAPI: {token: t, host: ";
  EXPECT_EQ(UndoOf(spec + "r.example}}", history), R"(1 {"version":"v1.0.0"})");
  EXPECT_THAT(UndoOf(spec + "other.example}}", history), HasSubstr("that registry's token"));
}

TEST(Forecast, SaysWhatANodeHasOrThatItCannotTell) {
  const auto forecast = [](const std::string& spec, const std::string& inventory) {
    const protocol::Inventory read = protocol::ReadInventory(FromYaml(inventory));
    return Forecast(test::Must(api::ReadPlanSpec(FromYaml("{nodeNames: [a], target: till, " + spec + "}"))),
                    inventory == "null" ? nullptr : &read);
  };
  using enum NodeForecast::Outcome;
  using testing::FieldsAre;
  const std::string node = "{targets: [{name: till, version: v1.0.0}], images: []}";
  EXPECT_THAT(forecast("version: v1.0.0", node), FieldsAre(kMatches, ""));
  EXPECT_THAT(forecast("version: v2.0.0, images: [a]", node),
              FieldsAre(kChanges, "lacks the image a; has till v1.0.0"));
  EXPECT_THAT(forecast("updateFields: {a: b}", node),
              FieldsAre(kUnknown, "may have other config values in till"));
  EXPECT_THAT(forecast("version: v1.0.0", "null"), FieldsAre(kUnknown, "has no inventory"));
}

TEST(OpposingPlans, KeepAnotherVersionOrValueOrTheImage) {
  const api::PlanSpec plan = test::Must(api::ReadPlanSpec(
      FromYaml("{nodeNames: [a], images: [nginx], version: v2.0.0, updateFields: {theme: dark}}")));
  const auto kept = [&](const protocol::TaskSpec& task) {
    std::string text;
    for (const api::PlanStep& step : plan.steps) text += WhatPlanKeeps(step, task);
    return text;
  };
  EXPECT_EQ(kept({.version = "v1.0.0"}), "the version v2.0.0");
  EXPECT_EQ(kept({.version = "2.0.0"}), "");
  EXPECT_EQ(kept({.config = {{{"theme", "light"}}}}), "another value of theme");
  EXPECT_EQ(kept({.config = {{{"theme", "dark"}, {"lang", "de"}}}}), "");
  EXPECT_EQ(kept({.remove_images = {"library/nginx:latest"}}), "the image library/nginx:latest");
  EXPECT_EQ(kept({.remove_images = {"nginx:1"}}), "");
}

TEST(SpecDifferences, IgnoreSteeringAndQuoteNoValue) {
  const Json wanted = FromYaml("{labelSelector: {}, updateFields: {password: new}}");
  EXPECT_THAT(
      JobSpecDifferences(
          Json(wanted).Set("confirmation", "all").Set("rollout", FromYaml("{paused: true, retry: 2}")),
          wanted),
      testing::IsEmpty());
  EXPECT_THAT(JobSpecDifferences(FromYaml("{nodeNames: [a], updateFields: {password: old}}"), wanted),
              testing::ElementsAre("spec.labelSelector is unset there, and {} here",
                                   R"(spec.nodeNames is ["a"] there, and unset here)",
                                   "spec.updateFields.password differs"));
}

TEST(PlanView, TrustsOnlyItsOwnStatusForTheLatestSpec) {
  const auto view = [](const std::string& status) {
    return ViewOfPlan(PlanObject("version: v1.0.0", status));
  };
  EXPECT_TRUE(view("observedGeneration: 3, phase: Ready").IsReady());
  EXPECT_EQ(view("observedGeneration: 2, phase: Ready").PhaseName(), "Pending");
  EXPECT_FALSE(view("observedGeneration: 2, phase: Stopped").HasFailed());
  EXPECT_FALSE(view("observedGeneration: 3, phase: Paused").HasFailed());
  for (const char* phase : {"Stopped", "Degraded", "Restored", "Invalid"})
    EXPECT_TRUE(view(std::string("observedGeneration: 3, phase: ") + phase).HasFailed()) << phase;

  Json restored = PlanObject("version: v1.0.0", "observedGeneration: 3, phase: Ready");
  EXPECT_FALSE(ViewOfPlan(restored.Set("metadata", Json(restored["metadata"]).Set("uid", "new"))).IsReady());
}

TEST(PlanText, FitsTheScreenAndPrintsEachChangeOnce) {
  const PlanView view =
      ViewOfPlan(PlanObject("target: till, version: v2.0.0, updateFields: {password: hunter2}", R"(
  observedGeneration: 3, phase: Progressing, revisions: [{revision: 4}], withoutInventory: [old],
  summary: {matching: 1, updating: 2, failed: 1, withoutInventory: 1},
  differing: [{nodeName: a, state: Failed, reason: "has till \e[2J"}, {nodeName: b, state: Updating, reason: x},
              {nodeName: c, state: Updating, reason: x}])"));
  const std::string frame = DrawPlan(view, {.display = {.width = 80}, .height = 9});
  EXPECT_EQ(test::Words(frame, '\n').back(), "  and 2 more nodes");
  EXPECT_THAT(frame, testing::AllOf(HasSubstr("NodePlan tills  Progressing, revision 4\n"),
                                    HasSubstr("1/4 online nodes match, 2 updating, 1 failed\n"),
                                    HasSubstr("cannot see into old"), testing::Not(HasSubstr("\x1b")),
                                    testing::Not(HasSubstr("hunter2"))));
  PlanLinePrinter printer;
  EXPECT_THAT(Render(printer.LinesFor(view), {}), HasSubstr("b, c: updating: x\n"));
  EXPECT_THAT(printer.LinesFor(view), testing::IsEmpty());
}

}  // namespace
}  // namespace edgejobs::cli
