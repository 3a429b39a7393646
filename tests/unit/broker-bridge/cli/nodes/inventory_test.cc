#include <gmock/gmock.h>

#include "broker-bridge/cli/nodes/inventory_view.h"
#include "common/base/yaml.h"
#include "tests/support/must.h"

namespace edgejobs::cli {
namespace {

const WallTime kInventoryNow = *ParseTime("2026-03-10T00:00:00Z");

// `status` is YAML.
EdgeNodeView EdgeNodeWith(const std::string& name, const std::string& status) {
  const std::string key = PrivateKey::Generate().Public().ToText();
  Json fields = test::Must(ParseYaml(status)).Set("version", "v0.2.0");
  if (fields["inventory"].Exists())
    fields.Set("inventory", Json(fields["inventory"]).Set("key", key.substr(0, 4)));
  return ViewOfEdgeNode(
      Json::Object(
          {{"metadata", Json::Object({{"name", name}, {"creationTimestamp", "2026-03-01T00:00:00Z"}})},
           {"spec", Json::Object({{"publicKey", key}})},
           {"status", fields}}),
      kInventoryNow);
}

EdgeNodeView NodeWithTill(const std::string& name, const std::string& version, bool healthy = true) {
  return EdgeNodeWith(
      name,
      fmt::format("{{online: true, inventory: {{targets: [{{name: till, version: '{}', healthy: {}}}]}}}}",
                  version, healthy));
}

// A letter for each of four nodes: y for one that the filter takes, and ? where it cannot tell.
std::string VerdictsOf(const NodeFilter& filter) {
  const std::vector<EdgeNodeView> nodes{
      EdgeNodeWith("whole", R"(
online: true
inventory:
  targets: [{name: till, version: v2.0.0, healthy: true, default: true}, {name: scale, version: v1.0.0}]
  images: [{name: "docker.io/library/nginx:latest"}]
  disk: {imagesPercent: 80, statePercent: 10})"),
      EdgeNodeWith("cut", R"(
since: "2026-03-09T12:00:00Z"
inventory:
  targets: [{name: till, version: v1.0.0, healthy: true}]
  images: [{name: "docker.io/library/redis:7"}]
  imagesOmitted: 3
  disk: {statePercent: 95})"),
      EdgeNodeWith("old", "{online: false}"),
      EdgeNodeWith("stolen", "{online: true, revoked: true, inventory: {targets: [{name: till}]}}")};
  std::string verdicts;
  for (const EdgeNodeView& node : nodes)
    verdicts += std::string_view("n?y").at(static_cast<size_t>(filter.Judge(node, kInventoryNow)));
  return verdicts;
}

TEST(NodeFilter, TakesWhatTheInventoryShowsAndDoubtsTheRest) {
  EXPECT_EQ(VerdictsOf({}), "yyyy");
  EXPECT_EQ(VerdictsOf({.target = "scale"}), "yn?n");
  EXPECT_EQ(VerdictsOf({.target = "till", .version = "1.0.0"}), "ny?n");
  EXPECT_EQ(VerdictsOf({.version = "v2.0.0"}), "yn?n");
  EXPECT_EQ(VerdictsOf({.version = "nightly"}), "nn?n");
  EXPECT_EQ(VerdictsOf({.unhealthy = true}), "yn?n");
  EXPECT_EQ(VerdictsOf({.target = "till", .unhealthy = true}), "nn?n");
  EXPECT_EQ(VerdictsOf({.has_images = {"nginx"}}), "y??n");
  EXPECT_EQ(VerdictsOf({.lacks_images = {"redis:7"}}), "yn?n");
  EXPECT_EQ(VerdictsOf({.lacks_images = {"postgres"}}), "y??n");
  EXPECT_EQ(VerdictsOf({.offline_for = 12h}), "nyyn");
  EXPECT_EQ(VerdictsOf({.offline_for = 24h}), "nnyn");
  EXPECT_EQ(VerdictsOf({.disk_above = 80}), "ny?n");
}

TEST(NodeView, ADeadServiceAndAFullDiskAreTrouble) {
  const EdgeNodeView node =
      EdgeNodeWith("a", "{inventory: {targets: [{name: till}], disk: {imagesPercent: 95}}}");
  EXPECT_THAT(node.problems, testing::ElementsAre(testing::FieldsAre("Unhealthy", "till is unhealthy"),
                                                  testing::FieldsAre("DiskFull", "disk is 95% full")));
  EXPECT_THAT(NodeWithTill("b", "v1.0.0").problems, testing::IsEmpty());
}

TEST(InventoryView, StragglersAreTheUnhealthyAndThenTheRare) {
  InventoryBuilder builder("");
  for (const EdgeNodeView& node :
       {NodeWithTill("a", "v1.9.0"), NodeWithTill("b", "v1.9.0"), NodeWithTill("c", "v1.10.0"),
        NodeWithTill("d", "v1.10.0", false), NodeWithTill("e", ""), EdgeNodeWith("f", "{online: true}"),
        EdgeNodeWith("g", "{revoked: true}")})
    builder.Add(node);
  const InventoryView view = std::move(builder).Finish();
  EXPECT_EQ(view.nodes, 6U);
  EXPECT_THAT(view.without_inventory, testing::ElementsAre("f"));
  const TargetView& till = view.targets.at(0);
  EXPECT_THAT(till.versions, testing::ElementsAre(testing::FieldsAre("v1.10.0", 2U, 1U, 0U),
                                                  testing::FieldsAre("v1.9.0", 2U, 0U, 0U),
                                                  testing::FieldsAre("", 1U, 0U, 0U)));
  std::string stragglers;
  for (const size_t index : till.stragglers) stragglers += till.installations[index].node;
  EXPECT_EQ(stragglers, "deab");
}

}  // namespace
}  // namespace edgejobs::cli
