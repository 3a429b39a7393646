#include <gmock/gmock.h>

#include "common/protocol/versions.h"
#include "edgecore/journal/journal.h"
#include "edgecore/targets/kubeedge.h"
#include "edgecore/targets/service.h"
#include "edgecore/targets/target.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::targets {
namespace {

using test::Must;
using testing::HasSubstr;

Result<Catalog> Read(std::string_view yaml) {
  Catalog catalog;
  if (auto read = catalog.Read(Must(ParseYamlTree(yaml))); !read) return Forward(read);
  if (auto completed = catalog.Complete("", "", {}); !completed) return Forward(completed);
  return catalog;
}

TEST(Versions, AreTheTagsThatProjectsUseInTheirOrder) {
  for (const char* bad : {"", "latest", "v1", "v1.21.0+x", "v1.2.3-", "v1.2.x", "v1.2.3 ", "v1.2.3.4.5"}) {
    EXPECT_FALSE(IsVersion(bad)) << bad;
  }
  const std::vector<std::string> rising{"v1.2.3-beta.1",
                                        "v1.2.3-rc",
                                        "1.2.3-rc2",
                                        "v1.2.3-rc.10-k3s1",
                                        "v1.2.3-k3s2",
                                        "1.2.3_k3s10",
                                        "1.2.3.1",
                                        "1.3",
                                        "v1.10.0",
                                        "2026.01.05",
                                        "v99999999999999999999.0.0"};
  for (size_t left = 0; left < rising.size(); ++left) {
    EXPECT_TRUE(IsVersion(rising[left]));
    for (size_t right = 0; right < rising.size(); ++right) {
      EXPECT_TRUE(CompareVersions(rising[left], rising[right]) == (left <=> right)) << left << " " << right;
      EXPECT_EQ(IsSameVersion(rising[left], rising[right]), left == right);
    }
  }
  EXPECT_TRUE(std::is_lt(CompareVersions("v1.2.3-rc.1", "v1.2.3+site1")));
  for (const char* build : {"1.2.3-alpine", "v1.2.3-0", "v1.2.3-a1b2c3d"}) {
    EXPECT_TRUE(std::is_eq(CompareVersions(build, "v1.2.3"))) << build;
    EXPECT_FALSE(IsSameVersion(build, "v1.2.3"));
    EXPECT_TRUE(FitsTag("v1.2.3", build));
  }
  EXPECT_TRUE(std::is_eq(CompareVersions("3.14.0-alpine", "v3.14.0+g3fc9f4b")));
  EXPECT_TRUE(IsSameVersion("v1.30.3+site1", "1.30.3-site1"));
  EXPECT_FALSE(FitsTag("v1.2.3-rc.1", "v1.2.3-rc.2"));
  EXPECT_FALSE(FitsTag("v1.27.3", "1.27"));
}

TEST(Versions, AreFoundInWhatProgramsPrint) {
  EXPECT_EQ(FindVersion("KubeEdge v1.21.0\n"), "v1.21.0");
  EXPECT_EQ(FindVersion("tool 2 (version=3.4.5-rc.1+abc)"), "v3.4.5-rc.1+abc");
  EXPECT_EQ(FindVersion("postgres (PostgreSQL) 16.4 (Debian 16.4-1.pgdg120+1)"), "v16.4");
  EXPECT_EQ(FindVersion("API 1.2 at 10.0.0.1, version 3.4.5."), "v3.4.5");
  EXPECT_EQ(FindVersion("build 7"), std::nullopt);
}

TEST(Targets, KeepTakesAFinalSlashButNoPattern) {
  const auto keeping = [](std::string_view paths) {
    return Read(
        fmt::format("till:\n  directories: {{/app: /opt/till}}\n  keep: {}\n  stop: [a]\n  start: [a]\n"
                    "  health: [a]\n  version: [a]\n",
                    paths));
  };
  const Catalog catalog = Must(keeping("[data/, /opt/till/log/]"));
  EXPECT_THAT(Must(catalog.Find("till"))->keep, testing::ElementsAre("data", "/opt/till/log"));
  EXPECT_THAT(keeping(R"(["*.db"])").error().message,
              testing::AllOf(HasSubstr("line 3"), HasSubstr("is a pattern")));
  for (const char* outside : {"[../etc]", "[/etc/till]", "[/]", "[/opt/till/]"})
    EXPECT_FALSE(keeping(outside)) << outside;
}

// The `kubeedge` target, with its files under `root`.
Target KubeEdgeUnder(const test::TempDir& root, std::string_view more) {
  const Catalog catalog = Must(Read(fmt::format(
      "kubeedge: {{files: {{/edgecore: {0}/edgecore}}, config: {0}/c.yaml, {1}}}", root.Path(), more)));
  return *Must(catalog.Find("kubeedge"));
}

TEST(KubeEdge, ItsVersionIsReadFromItsProgramOrElseItsConfig) {
  const test::TempDir root;
  const Target target = KubeEdgeUnder(root, fmt::format("version: [{}/edgecore, --version]", root.Path()));
  const Service service(target, {});
  root.Write("edgecore", "built with -trimpath");
  root.Write("c.yaml", "kind: EdgeCore\n");
  EXPECT_THAT(service.Version().error().message, HasSubstr("has no edgecoreVersion"));
  root.Write("c.yaml", "edgecoreVersion: v1.21.0\n");
  EXPECT_EQ(Must(service.Version()), "v1.21.0");
  // Each place of the flag around the end of a chunk.
  for (size_t before = 65'440; before < 65'540; ++before) {
    root.Write("edgecore",
               std::string(before, '\0') +
                   "github.com/kubeedge/kubeedge/pkg/version.gitVersion=v1.22.0-beta.0.7+abc\"\n");
    ASSERT_EQ(Must(service.Version()), "v1.22.0-beta.0.7+abc") << before;
  }
}

TEST(KubeEdge, AKeyMustBeOneThatItsVersionReads) {
  const std::string kubelet = "modules.edged.tailoredKubeletConfig.";
  for (const std::string& key : std::vector<std::string>{
           "modules.edgeHub.heartbeat", "featureGates.anything", "modules.edged.nodeLabels.a\\.io/b",
           "modules.taskManager.enable", kubelet + "clusterDNS", kubelet + "clusterDNS[1]",
           kubelet + "podCIDR", kubelet + "evictionHard.memory\\.available",
           kubelet + "registerWithTaints[0].key"}) {
    EXPECT_TRUE(CheckEdgeCoreKeys("v1.21.0", {{key, "x"}})) << key;
    EXPECT_TRUE(CheckEdgeCoreKeys("v1.99.0", {{key, "x"}})) << key;
  }
  for (const std::string& key : std::vector<std::string>{
           "modules.edgeHub.heartbeet", "modules.edgehub.heartbeat", "modules.edgeHub.heartbeat.x",
           "modules[0]", "modules.edged.nodeLabels.a.b", "edgecoreVersion", kubelet + "failCgroupV1",
           kubelet + "registerWithTaints[0].kee"}) {
    const auto checked = CheckEdgeCoreKeys("v1.21.0", {{key, "x"}});
    ASSERT_FALSE(checked) << key;
    EXPECT_THAT(checked.error().message, HasSubstr(key));
  }
  EXPECT_TRUE(CheckEdgeCoreKeys("", {{"modules.edgeHub.heartbeat", "1"}}));
  EXPECT_FALSE(CheckEdgeCoreKeys("", {{"modules.taskManager.enable", "false"}}));
}

TEST(Health, AFirstPassAfterTheStartTimeoutDoesNotCount) {
  const Target target{.name = "a", .health = {"sleep", "30"}, .start_timeout = 1s, .healthy_for = 0s};
  const auto health = Service(target, {}).WatchHealth();
  ASSERT_FALSE(health);
  EXPECT_THAT(health.error().message, HasSubstr("not healthy within 1 s"));
}

TEST(Targets, TheDefaultIsKubeEdgeWhereItIsInstalled) {
  const test::TempDir root;
  const std::string yaml = fmt::format(
      "kubeedge: {{files: {{/edgecore: {0}/edgecore}}, config: {0}/c.yaml, localConfirmation: true}}",
      root.Path());
  EXPECT_EQ(Must(Must(Read(yaml)).Find(""))->name, "self");
  root.Write("edgecore", "");
  root.Write("c.yaml", "");
  EXPECT_THAT(Must(Read(yaml)).Insisting(), testing::ElementsAre("kubeedge", ""));
}

TEST(Targets, AMistakeIsNamed) {
  for (const auto& [yaml, cause] :
       StringMap{{"../x: {}", "a target's name"},
                 {"a: {stop: [s], start: [s]}", "and a `health`"},
                 {"a: {start: [s], health: [h]}", "needs a `stop`"},
                 {"a: {stop: [s], start: [s], health: [h], files: {/a: /b}}", "`version`"},
                 {"a: {files: {/a: b}}", "absolute path"},
                 {"a: {config: /etc/../x}", "absolute path"},
                 {"a: {files: {/a: /c, /b: /c}}", "two files go to /c"},
                 {"a: {image: 'r.example/x:v1'}", "no tag"},
                 {"self: {stop: [x]}", "unknown key"},
                 {"self: {files: {/a: ../b}}", "inside the slot"}}) {
    const auto catalog = Read(yaml);
    ASSERT_FALSE(catalog) << yaml;
    EXPECT_THAT(catalog.error().message, HasSubstr(cause));
  }
}

TEST(Targets, OnlyAllowedRepositoriesAreUsed) {
  const Target target{.name = "a", .image = "acme/app", .repositories = {"r.example/edge/*"}};
  EXPECT_EQ(Must(ChooseImage(target, "", "v1.0.0")), "docker.io/acme/app:v1.0.0");
  EXPECT_TRUE(ChooseImage(target, "index.docker.io/acme/app", "v1.0.0"));
  EXPECT_TRUE(ChooseImage(target, "r.example/edge/x/y", "v1.0.0"));
  for (const char* other :
       {"acme/app2", "r.example/edge", "r.example/edgey/x", "r.example/edge/../x", "acme/app:v2"}) {
    EXPECT_FALSE(ChooseImage(target, other, "v1.0.0")) << other;
  }
}

TEST(EntryFormat, WhatANewerAgentAddsIsNotDamage) {
  const runner::Entry entry{.result = {.run = {{.name = "a", .uid = "a"}, 1}, .attempt = "x"},
                            .has_go_ahead = true,
                            .confirmed = true,
                            .lapses = 2};
  Json object = Must(Json::Parse(journal::WriteEntry(entry)));
  EXPECT_EQ(Must(journal::ReadEntry(object.Set("later", 1).Dump())), entry);
  EXPECT_EQ(journal::ReadEntry(object.Set("kind", "RebootJob").Dump()).error().kind, ErrorKind::kConflict);
}

}  // namespace
}  // namespace edgejobs::targets
