#include "tests/support/faults/guarantees.h"

#include <gmock/gmock.h>

namespace edgejobs::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

Json Status(std::string_view phase, std::string_view of_a, std::string_view of_b) {
  const Json nodes = Json::Array({Json::Object({{"nodeName", "a"}, {"phase", of_a}}),
                                  Json::Object({{"nodeName", "b"}, {"phase", of_b}})});
  return Json::Object({{"phase", phase}, {"nodeStatus", nodes}})
      .SetIfAny("completionTime", phase == "InProgress" ? "" : "2026-03-01T12:00:00Z");
}

SeenMessage Message(std::string_view type, std::string_view node, std::string_view phase = "") {
  const Json body = Json::Object({{"type", type}, {"uid", "u"}, {"node", node}, {"phase", phase}});
  return {"topic", Json::Object({{"body", body}}).Dump()};
}

SeenMessage Report(std::string_view node, std::string_view phase) { return Message("result", node, phase); }

// Each test spoils one thing in the evidence of a job that ran well on two nodes, one after the other.
class Guarantees : public testing::Test {
 protected:
  void ExpectOnly(int guarantee, const std::string& text) const {
    EXPECT_THAT(FindViolations(evidence_),
                ElementsAre(AllOf(StartsWith(fmt::format("guarantee {}", guarantee)), HasSubstr(text))));
  }

  Evidence evidence_{
      .jobs = {{"u",
                {.name = "warm",
                 .demand = {{"a", "b"}, 1, {"app:v1"}},
                 .statuses = {Json(), Status("InProgress", "InProgress", "Pending"),
                              Status("InProgress", "Successful", "InProgress"),
                              Status("Completed", "Successful", "Successful")}}}},
      .recordings = {{Message("task", "a"), Report("a", "InProgress"), Report("a", "Successful"),
                      Message("task", "b"), Report("b", "InProgress"), Report("b", "Successful")}},
      .marks = {{"a", {"app:v1"}}, {"b", {"app:v1"}}},
      .secrets = {"hunter2"}};
  JobHistory& job_ = evidence_.jobs["u"];
  Recording& traffic_ = evidence_.recordings.front();
};

TEST_F(Guarantees, HoldForAGoodRun) { EXPECT_THAT(FindViolations(evidence_), IsEmpty()); }

TEST_F(Guarantees, AJobMustEndUnlessItWasDeleted) {
  job_.statuses.pop_back();
  traffic_.pop_back();
  ExpectOnly(1, "has not ended");
  job_.deleted = true;
  EXPECT_THAT(FindViolations(evidence_), IsEmpty());
}

TEST_F(Guarantees, AFailedNodeNeedsAReason) {
  job_.statuses.back() = Status("Failure", "Successful", "Failure");
  traffic_.pop_back();
  ExpectOnly(1, "nor a reason for b");
}

TEST_F(Guarantees, NoTaskMayStayRetained) {
  evidence_.retained_tasks = {"nodes/a/tasks"};
  ExpectOnly(1, "a task is left");
}

TEST_F(Guarantees, AReportedResultMustBeStored) {
  traffic_.back() = Report("b", "Failure");
  ExpectOnly(2, "b reported Failure");
}

TEST_F(Guarantees, AnOutcomeMustStay) {
  job_.statuses.insert(job_.statuses.end() - 1, Status("InProgress", "Pending", "InProgress"));
  ExpectOnly(2, "went from Successful to Pending");
}

TEST_F(Guarantees, AFinishedJobKeepsItsPhase) {
  job_.statuses.push_back(Status("Failure", "Successful", "Successful"));
  ExpectOnly(2, "changed its phase");
}

TEST_F(Guarantees, OneStatusWithTooManySlotsIsFound) {
  job_.statuses[1] = Status("InProgress", "InProgress", "InProgress");
  ExpectOnly(3, "2 slots of 1");
}

TEST_F(Guarantees, ATaskNeedsASlot) {
  traffic_.push_back(Message("task", "c"));
  ExpectOnly(3, "without a slot");
}

TEST_F(Guarantees, OverlappingWorkIsFoundUnlessANodeTimedOut) {
  std::swap(traffic_[2], traffic_[4]);
  ExpectOnly(3, "2 nodes worked at once");
  job_.statuses[2] = Status("InProgress", "Unknown", "InProgress");
  EXPECT_THAT(FindViolations(evidence_), IsEmpty());
}

TEST_F(Guarantees, NeitherAGapNorAReplayCountsAsOverlap) {
  evidence_.recordings = {{Report("a", "InProgress")},
                          {Report("b", "InProgress"), Report("a", "InProgress")}};
  EXPECT_THAT(FindViolations(evidence_), IsEmpty());
}

// The job is an upgrade from v1 to v2 instead, and these are the starts on node b.
class Changes : public Guarantees {
 protected:
  Changes() { job_.demand.demo = {{"version", "v2"}}; }

  void Started(const std::vector<std::string>& versions) {
    evidence_.demos["b"].starts.clear();
    for (const std::string& version : versions) evidence_.demos["b"].starts.push_back({{"version", version}});
  }

  void EndAs(std::string_view phase, std::string_view last_action) {
    const Json action = Json::Object({{"action", last_action}, {"status", "True"}});
    const Json entry = Json::Object(
        {{"nodeName", "b"}, {"phase", phase}, {"reason", "why"}, {"actionFlow", Json::Array({action})}});
    Json& status = job_.statuses.back();
    status.Set("nodeStatus", Json::Array({Json(status["nodeStatus"].At(0)), entry}));
    traffic_.back() = Report("b", phase);
  }
};

TEST_F(Changes, MayBeUndoneButNotMadeTwice) {
  EndAs("Failure", "RollBack");
  Started({"v1", "v2", "v2", "v1"});
  EXPECT_THAT(FindViolations(evidence_), IsEmpty());
  Started({"v1", "v2", "v1", "v2"});
  ExpectOnly(4, "twice");
}

TEST_F(Changes, AFailedOneMustBeUndone) {
  EndAs("Failure", "RollBack");
  Started({"v1", "v2"});
  ExpectOnly(4, "kept it after a failure");
}

TEST_F(Changes, ASuccessfulOneMustHaveStartedAndStayed) {
  EndAs("Successful", "Upgrade");
  Started({"v1"});
  ExpectOnly(4, "never started");
  Started({"v1", "v2", "v1"});
  ExpectOnly(4, "v1");
}

TEST_F(Changes, MustLeaveTheServiceWhole) {
  evidence_.demos["b"].whole = false;
  ExpectOnly(4, "not whole");
}

TEST_F(Guarantees, ASuccessNeedsItsImages) {
  evidence_.marks["b"].clear();
  ExpectOnly(5, "b is Successful");
}

TEST_F(Guarantees, AnImageNeedsAJob) {
  evidence_.marks["a"].insert("other:v1");
  ExpectOnly(5, "a has other:v1");
}

TEST_F(Guarantees, ASecretMustNotReachTheBroker) {
  traffic_.push_back({"topic", "password=hunter2"});
  ExpectOnly(5, "a secret");
}

}  // namespace
}  // namespace edgejobs::test
