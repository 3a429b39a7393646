#include "broker-bridge/cli/setup/approval_plan.h"

#include <gmock/gmock.h>

#include "tests/support/must.h"

namespace edgejobs::cli {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class Approving : public testing::Test {
 protected:
  api::EnrollmentRequest& Ask(const std::string& node) {
    return requests_.emplace_back(
        api::EnrollmentRequest{node, PrivateKey::Generate().Public(), "shops", "f", {{"fleet", "prod"}}});
  }
  void Enroll(const std::string& node, const StringMap& labels = {}) {
    records_.nodes[node] = {.key = PrivateKey::Generate().Public(), .labels = labels};
  }
  Result<ApprovalPlan> Plan(const ApprovalOrder& order) const {
    return PlanApprovals(order, requests_, records_);
  }
  static auto Named(const std::string& name) { return Field(&api::NewNode::name, name); }

  std::vector<api::EnrollmentRequest> requests_;
  EnrollmentRecords records_;
};

TEST_F(Approving, AllTakesOnlyThoseWhoseNameIsFree) {
  for (const char* node : {"free", "twin", "twin", "taken", "reborn"}) Ask(node);
  Ask("denied").denied = true;
  Ask("noted").note = "it would get a Node's labels";
  records_.revoked.insert(pki::SerialOfNode(Ask("revoked").key));
  records_.revoked_nodes["reborn"];
  Enroll("taken");
  const ApprovalPlan plan = test::Must(Plan({}));
  EXPECT_THAT(plan.nodes, ElementsAre(Named("free")));
  EXPECT_THAT(plan.skipped,
              ElementsAre(HasSubstr("a Node's labels"), HasSubstr("a revoked device had this name"),
                          HasSubstr("is revoked"), HasSubstr("--replace"), HasSubstr("2 devices")));
}

TEST_F(Approving, OneOfTwoNamesakesIsChosenByItsRequest) {
  const std::string first = Ask("twin").Name();
  const std::string second = Ask("twin").Name();
  EXPECT_FALSE(Plan({{{"twin"}}}));
  EXPECT_FALSE(Plan({{{first}, {second}}}));
  EXPECT_THAT(test::Must(Plan({{{second}}})).nodes, ElementsAre(Field(&api::NewNode::key, requests_[1].key)));
}

TEST_F(Approving, AListMayBeAheadOfItsDevicesButNamesMayNot) {
  Ask("here");
  Enroll("done");
  ApprovalOrder order{{{"here", {{"fleet", "test"}}}, {"done"}, {"boxed"}}};
  EXPECT_FALSE(Plan(order));
  order.is_list = true;
  const ApprovalPlan plan = test::Must(Plan(order));
  EXPECT_THAT(plan.nodes, ElementsAre(Field(&api::NewNode::labels, StringMap{{"fleet", "test"}})));
  EXPECT_THAT(plan.enrolled, ElementsAre("done"));
  EXPECT_THAT(plan.skipped, ElementsAre(HasSubstr("boxed")));
}

TEST_F(Approving, AReplacementLeavesTheNodesLabelsAsTheyAre) {
  Ask("till");
  Enroll("till", {{"fleet", "canary"}});
  EXPECT_THAT(test::Must(Plan({.named = {{"till"}}, .replaces = true})).nodes,
              ElementsAre(Field(&api::NewNode::labels, testing::IsEmpty())));
}

}  // namespace
}  // namespace edgejobs::cli
