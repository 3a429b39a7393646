#include "broker-bridge/cli/dashboard/pages.h"

#include <gmock/gmock.h>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/cli/dashboard/remedies.h"
#include "common/base/yaml.h"
#include "tests/support/must.h"
#include "tests/support/strings.h"

namespace edgejobs::cli::dashboard {
namespace {

using api::ReasonCode;
using testing::HasSubstr;

TEST(Remedies, EveryReasonCodeHasOneWithoutMarkup) {
  for (size_t code = 1; code < api::kReasonCodeCount; ++code)
    EXPECT_THAT(RemedyFor(static_cast<ReasonCode>(code), ""),
                testing::AllOf(testing::EndsWith("."), testing::Not(HasSubstr("]("))))
        << code;
}

TEST(Remedies, TheMostParticularPartOfAReasonDecides) {
  EXPECT_THAT(RemedyFor(ReasonCode::kActionFailed, "cannot pull a: 401 Unauthorized"),
              HasSubstr("`imageSecrets`"));
  EXPECT_THAT(RemedyFor(ReasonCode::kActionFailed, "rolled back: not healthy within 5 s"),
              HasSubstr("`startTimeout`"));
  EXPECT_THAT(RemedyFor(ReasonCode::kActionFailed, "container a1 uses it; remove that first"),
              HasSubstr("Remove the container"));
  EXPECT_THAT(RemedyFor(ReasonCode::kActionFailed, "Offline"), HasSubstr("`diagnose` and `logs`"));
  EXPECT_THAT(RemedyFor(ReasonCode::kNotFound, "not found: no EdgeNode"), HasSubstr("`nodeNames`"));
}

class ManyNodes : public testing::Test {
 protected:
  ManyNodes() {
    Json entries = Json::Array();
    for (const std::string& name : test::Numbered(230, "shop-")) {
      fleet_.OnNode(
          name,
          test::Must(ParseYaml(fmt::format("{{metadata: {{name: {0}, labels: {{site: {0}}}}}}}", name))), {});
      entries.Add(StringMap{{"nodeName", name}, {"phase", name.ends_with('7') ? "Failure" : "Successful"}});
    }
    fleet_.OnJob(
        protocol::Kind::kImagePrePull, "pull",
        Json::Object(
            {{"metadata", StringMap{{"name", "pull"}}},
             {"status", Json::Object({{"run", 1}, {"phase", "Completed"}, {"nodeStatus", entries}})}}));
  }

  Fleet fleet_;
};

TEST_F(ManyNodes, TheMapKeepsEveryNodeOfTooManySites) {
  const Json page = test::Must(RolloutPage(fleet_, "imageprepulljob/pull", Query({}), {}));
  const std::vector<JsonView> sites = page["map"]["sites"].Items();
  ASSERT_EQ(sites.size(), 201);
  EXPECT_EQ(sites[1]["name"].String(), "shop-2");
  EXPECT_EQ(sites.back()["cells"].String().size(), 30);
}

TEST_F(ManyNodes, APagePastTheEndIsTheLast) {
  const Json page = NodesPage(fleet_, Query(StringMap{{"page", "99"}}), {});
  EXPECT_EQ(page["slice"].Dump(), R"({"page":5,"pages":5,"rows":230})");
  EXPECT_EQ(page["rows"].At(0)["name"].String(), "shop-201");
}

TEST_F(ManyNodes, ASelectorSeesTheLabelsOfAKubernetesNode) {
  fleet_.OnKubernetesNode("shop-17", test::Must(ParseYaml("metadata: {labels: {zone: a, site: other}}")));
  const Query query(
      {{"selector", "zone=a,site=shop-17"}, {"rollout", "imageprepulljob/pull"}, {"state", "failed"}});
  EXPECT_EQ(NodesPage(fleet_, query, {})["slice"]["rows"].Integer(), 1);
}

// 120 nodes that are online, and keep no inventory.
class OnlineNodes : public testing::Test {
 protected:
  static constexpr auto kPull = protocol::Kind::kImagePrePull;

  OnlineNodes() {
    const char* node = "{{metadata: {{name: {}}}, spec: {{publicKey: '{}'}}, status: {{online: true}}}}";
    for (const std::string& name : names_)
      fleet_.OnNode(name, test::Must(ParseYaml(fmt::format(fmt::runtime(node), name, key_.ToText()))), {});
  }

  // The first nodes have `phase`, and the others have succeeded.
  void AddPull(size_t first, const std::string& phase) {
    Json entries = Json::Array();
    for (size_t place = 0; place < names_.size(); ++place)
      entries.Add(StringMap{{"nodeName", names_[place]}, {"phase", place < first ? phase : "Successful"}});
    const Json work = Json::Object({{"images", Json::Array({"app:v1"})}, {"nodeNames", names_}});
    fleet_.OnJob(
        kPull, "pull",
        Json::Object(
            {{"metadata", Json::Object({{"name", "pull"}, {"generation", 1}})},
             {"spec", Json::Object({{"imagePrePullTemplate", work}})},
             {"status",
              Json::Object(
                  {{"run", 1}, {"observedGeneration", 1}, {"phase", "Failure"}, {"nodeStatus", entries}})}}));
  }

  // Its status counts 80 failures, in a pull that an upgrade has followed.
  void AddPlan(int64_t generation) {
    api::PlanStatus status{.identity = "tills/uid",
                           .observed_generation = 1,
                           .revisions = {{.number = 1}},
                           .jobs = {{kPull, "pull"}}};
    status.counts[api::PlanNodeState::kFailed] = 80;
    status.counts[api::PlanNodeState::kUpdating] = 40;
    for (size_t place = 0; place < api::kPlanNodesListedMax; ++place)
      status.differing.push_back({names_[place], api::PlanNodeState::kFailed});
    fleet_.OnPlan(
        "tills",
        Json::Object(
            {{"metadata", Json::Object({{"name", "tills"}, {"uid", "uid"}, {"generation", generation}})},
             {"spec",
              Json::Object(
                  {{"images", Json::Array({"app:v1"})}, {"version", "v2.0.0"}, {"nodeNames", names_}})},
             {"status", api::WritePlanStatus(status)}}));
  }

  int64_t Count(const std::string& rollout, const std::string& state) {
    return NodesPage(fleet_, Query({{"rollout", rollout}, {"state", state}}), {})["slice"]["rows"].Integer();
  }

  const std::vector<std::string> names_ = test::Numbered(120, "shop-");
  const PublicKey key_ = PrivateKey::Generate().Public();
  Fleet fleet_;
};

TEST_F(OnlineNodes, APlansMapCallsNoNodeMatchingThatItsStatusLeavesOut) {
  AddPull(80, "Failure");
  AddPlan(1);
  EXPECT_EQ(Count("nodeplan/tills", "Failed"), 80);
  EXPECT_EQ(Count("nodeplan/tills", "Updating"), 40);
  EXPECT_EQ(
      test::Must(RolloutPage(fleet_, "nodeplan/tills", Query({}), {}))["failures"].At(0)["nodes"].Integer(),
      80);
  AddPlan(2);
  EXPECT_EQ(Count("nodeplan/tills", "Pending"), 70);
}

TEST_F(OnlineNodes, NoNodeWaitsInAJobThatHasEnded) {
  AddPull(7, "Pending");
  EXPECT_EQ(Count("imageprepulljob/pull", "not started"), 7);
  for (const auto& [node, state] : StringMap{{"shop-7", "not started"}, {"shop-8", "succeeded"}})
    EXPECT_EQ(test::Must(NodePage(fleet_, node, {}))["jobs"].At(0)["state"].String(), state);
}

// The status has no hash of the spec's content, which is as after an edit.
TEST_F(OnlineNodes, ARetryOfAnEditedJobTouchesEveryNode) {
  AddPull(1, "Failure");
  const Action retry = test::Must(ActionOf(fleet_, {"retry", "imageprepulljob/pull"}));
  EXPECT_EQ(retry.nodes, 120);
  EXPECT_THAT(retry.effect, HasSubstr("has been edited"));
}

TEST_F(OnlineNodes, ARequestThatWasJustApprovedNoLongerWaits) {
  for (const char* node : {"shop-1", "new"}) {
    const api::EnrollmentRequest request{.node = node, .key = key_, .token = "shops"};
    fleet_.OnRequest(request.Name(), api::WriteRequest(request));
  }
  EXPECT_EQ(CountWaitingRequests(fleet_), 1);
  EXPECT_EQ(EnrollmentPage(fleet_, Query({}), {})["requests"].At(0)["node"].String(), "new");
}

}  // namespace
}  // namespace edgejobs::cli::dashboard
