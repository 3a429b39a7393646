#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

// A fleet whose API server answers at once, and whose link carries what the test lets it.
class FlowControl : public EngineFixture {
 protected:
  static std::string NodeName(size_t number) { return fmt::format("n{:03}", number); }

  void Enroll(size_t count, bool online = true) {
    for (size_t number = 0; number < count; ++number) {
      ShowEdgeNode("{}", NodeName(number));
      if (online) Hear(protocol::Presence{true, "c1", "v1.0.0", "arm64", 24h}, NodeName(number));
    }
    // Each new node is pinged.
    while (!Turn(100).empty()) continue;
  }

  void Apply(const std::string& name, size_t nodes, const std::string& fields = "images: [app]") {
    std::string names;
    for (size_t number = 0; number < nodes; ++number) names += NodeName(number) + ",";
    const std::string text = fmt::format(
        "{{metadata: {{name: {0}, uid: {0}, generation: 1}}, spec: {{imagePrePullTemplate: "
        "{{nodeNames: [{1}], concurrency: {2}, timeoutSeconds: 10, {3}}}}}}}",
        name, names, nodes, fields);
    Show(jobs_[name] = ParseYaml(text).value());
    Turn(0);
  }

  void Show(const Json& job) { engine_.OnJob(now_, api::ReadJob(protocol::Kind::kImagePrePull, job)); }

  void Succeed(const std::string& job, size_t node) {
    Hear(protocol::TaskResult{.run = {{protocol::Kind::kImagePrePull, job, job}, 1},
                              .attempt = "first",
                              .outcome = protocol::Outcome::kSuccessful},
         NodeName(node));
  }

  // Advances once, answers the writes, and describes the publications: "task big n000".
  std::vector<std::string> Turn(size_t room) {
    credit_.messages = room;
    std::vector<std::string> published;
    for (const Effect& effect : engine_.Advance(now_, credit_)) {
      if (const auto* send = std::get_if<Send>(&effect)) {
        const Json body = protocol::WriteBody(send->message);
        published.push_back(
            fmt::format("{} {} {}", body["type"].String(), body["job"].String(), send->message.node));
      } else if (const auto* clear = std::get_if<ClearTask>(&effect)) {
        published.push_back(fmt::format("clear {}", protocol::Topics().NodeOf(clear->topic)));
      } else if (const auto* write = std::get_if<WriteStatus>(&effect)) {
        status_ = write->body;
        engine_.OnStatusWritten(now_, *write, Written{std::to_string(++version_)});
        if (const auto job = jobs_.find(write->job.uid); job != jobs_.end())
          Show(job->second.Set("status", Json::Parse(status_).value()["status"]));
      } else if (const auto* patch = std::get_if<PatchEdgeNode>(&effect)) {
        edge_nodes_[patch->node] = api::ReadEdgeNodeStatus(patch->patch);
        engine_.OnEdgeNodePatched(now_, patch->node, {});
      }
    }
    return published;
  }

  std::vector<std::string> Wait(Duration time, size_t room) {
    std::vector<std::string> published;
    for (; time > 0ms; time -= 100ms) {
      Pass(100ms);
      std::ranges::copy(Turn(room), std::back_inserter(published));
    }
    return published;
  }

  std::map<std::string, Json> jobs_;
  std::string status_;
  std::map<std::string, EdgeNodeStatus> edge_nodes_;
};

TEST_F(FlowControl, JobsTakeTurnsOnALinkWithRoomForOneMessage) {
  Enroll(10);
  Apply("big", 10);
  EXPECT_THAT(Turn(2), ElementsAre("task big n000", "task big n001"));
  Apply("small", 1);
  std::vector<std::string> next = Turn(1);
  next.push_back(Turn(1).at(0));
  EXPECT_THAT(next, testing::UnorderedElementsAre("task big n002", "task small n000"));
}

TEST_F(FlowControl, ATurnIsShortHoweverMuchRoomThereIsAndAsksForTheNext) {
  Enroll(200);
  Apply("big", 200);
  EXPECT_THAT(Turn(SIZE_MAX), SizeIs(128));
  EXPECT_EQ(engine_.NextWake(), now_.instant);
  credit_.has_backlog = true;
  EXPECT_THAT(Turn(SIZE_MAX), SizeIs(16));
}

TEST_F(FlowControl, ALargeTaskCountsByItsBytesAndIsNotRepeatedWhileAThinLineCarriesIt) {
  Enroll(3);
  std::string images;
  for (int image = 0; image < 256; ++image) images += fmt::format("registry.example/{:x>200}:v1,", image);
  Apply("wide", 3, fmt::format("images: [{}]", images));
  credit_.bytes = 100'000;
  EXPECT_THAT(Turn(100), SizeIs(2));
  EXPECT_THAT(Turn(100), SizeIs(1));
  // 57 KB take 14 s at 32 kbit/s.
  EXPECT_THAT(Wait(15s, 100), IsEmpty());
  Wait(8s, 0);
  EXPECT_THAT(status_, Not(HasSubstr("TimedOut")));
  Wait(3s, 0);
  EXPECT_THAT(status_, HasSubstr("TimedOut"));
}

TEST_F(FlowControl, ATimeoutStartsWhenTheBrokerHasTheTask) {
  Enroll(1);
  Apply("job", 1);
  Wait(30s, 0);
  EXPECT_THAT(Turn(1), ElementsAre("task job n000"));
  credit_.unacknowledged = 1;
  EXPECT_THAT(Wait(30s, 1), IsEmpty());
  credit_.unacknowledged = 0;
  Wait(9s, 0);
  EXPECT_THAT(status_, Not(HasSubstr("TimedOut")));
  Wait(2s, 0);
  EXPECT_THAT(status_, HasSubstr("TimedOut"));
}

TEST_F(FlowControl, ATimeoutWaitsForTheBacklogButNotForEver) {
  Enroll(2);
  Apply("job", 2);
  Wait(1s, 10);
  credit_.has_backlog = true;
  EXPECT_THAT(Wait(1min, 10), IsEmpty());
  EXPECT_GT(engine_.NextWake(), now_.instant);
  Succeed("job", 0);
  Wait(4min, 10);
  EXPECT_THAT(status_, Not(HasSubstr("TimedOut")));
  Wait(12s, 10);
  EXPECT_THAT(status_, HasSubstr("1/2 nodes failed"));
}

TEST_F(FlowControl, TheWaitForOfflineNodesStartsWhenTheLastHasBeenPinged) {
  Enroll(100, /*online=*/false);
  Pass(2s);
  Apply("job", 100);
  Wait(1min, 0);
  EXPECT_THAT(status_, Not(HasSubstr("StayedOffline")));
  EXPECT_THAT(Wait(9s, 100), testing::Contains("ping  n099"));
  EXPECT_THAT(status_, Not(HasSubstr("StayedOffline")));
  Wait(2s, 100);
  EXPECT_THAT(status_, HasSubstr("StayedOffline"));
}

TEST_F(FlowControl, ACloseGivesWayToTasksForFiveSecondsAndItsClearingFollowsIt) {
  Enroll(6);
  Apply("job", 6);
  Turn(2);
  Succeed("job", 0);
  Wait(2s, 0);
  Succeed("job", 1);
  Wait(2500ms, 0);
  EXPECT_THAT(Turn(1), ElementsAre("task job n002"));
  Wait(500ms, 0);
  EXPECT_THAT(Turn(3), ElementsAre("close job n000", "clear n000", "task job n003"));
  Wait(2s, 0);
  EXPECT_THAT(Turn(1), ElementsAre("close job n001"));
  EXPECT_THAT(Turn(1), ElementsAre("clear n001"));
}

TEST_F(FlowControl, ADeletedJobsCancelsWaitForRoomAndSpareTheTaskOfANamesake) {
  Enroll(2);
  Apply("job", 2);
  Turn(2);
  JobSnapshot namesake = PrePull("", "", "{}", "job");
  namesake.spec.run_spec->selection = std::vector{NodeName(1)};
  engine_.OnJobDeleted(now_, {protocol::Kind::kImagePrePull, "job", "job"});
  engine_.OnJob(now_, namesake);
  EXPECT_THAT(Turn(0), IsEmpty());
  EXPECT_THAT(Turn(10), testing::UnorderedElementsAre("cancel job n000", "clear n000", "cancel job n001",
                                                      "task job n001"));
}

TEST_F(FlowControl, ASmallJobsCancelsDoNotWaitForThoseOfALargeOne) {
  Enroll(20);
  Apply("big", 20);
  Apply("small", 1);
  Turn(100);
  for (const char* job : {"big", "small"})
    engine_.OnJobDeleted(now_, {protocol::Kind::kImagePrePull, job, job});
  EXPECT_THAT(Turn(4), testing::Contains("cancel small n000"));
}

TEST_F(FlowControl, TasksThatAreSentAgainDoNotKeepLaterNodesFromTheirFirst) {
  Enroll(4);
  Apply("job", 4);
  EXPECT_THAT(Turn(2), ElementsAre("task job n000", "task job n001"));
  engine_.OnApiServer(now_, false);
  engine_.OnApiServer(now_, true);
  EXPECT_THAT(Turn(3), ElementsAre("task job n002", "task job n003", "task job n000"));
}

TEST_F(FlowControl, ANodeThatAsksForEchoesWithinItsBudgetDoesNotHoldUpPings) {
  Enroll(2, /*online=*/false);
  Pass(1min);
  for (int asked = 0; asked < 200; ++asked) Hear(protocol::Challenge{std::to_string(asked)}, kEdge);
  Apply("job", 2);
  Wait(3s, 0);
  const std::vector<std::string> published = Turn(5);
  EXPECT_THAT(published, testing::Contains("echo  edge-1").Times(2));
  EXPECT_THAT(published, testing::Contains("ping  n001"));
}

TEST_F(FlowControl, TheSweepSparesATaskThatARunHasPublishedSince) {
  Enroll(2);
  for (const size_t node : {0, 1}) {
    engine_.OnPublication(now_,
                          protocol::Topics().OfTask(NodeName(node), protocol::Kind::kImagePrePull, "job"),
                          "an earlier task", /*retained=*/true);
  }
  Apply("job", 1);
  EXPECT_THAT(Turn(10), testing::UnorderedElementsAre("task job n000", "clear n001"));
}

TEST_F(FlowControl, AFloodIsDroppedUnparsedAndShownAndHarmsNoOtherNode) {
  Enroll(2);
  const auto flood = [&](size_t messages, size_t bytes) {
    const std::string topic = protocol::Topics().Of({NodeName(0), protocol::Challenge()});
    size_t parsed = 0;
    for (; messages > 0; --messages) {
      const Receipt receipt = engine_.OnPublication(now_, topic, std::string(bytes, 'x'), false);
      if (receipt.rejection.value().reason != protocol::RejectReason::kOverBudget) ++parsed;
    }
    return parsed;
  };
  Pass(1s);
  EXPECT_EQ(flood(1500, size_t{120} << 10), 30);
  EXPECT_FALSE(Hear(protocol::Challenge{"nonce"}, NodeName(1)).rejection);
  Wait(2s, 10);
  EXPECT_EQ(edge_nodes_[NodeName(0)].dropped_messages, 1470);
  EXPECT_EQ(edge_nodes_[NodeName(1)].dropped_messages, 0);

  Pass(30s);
  EXPECT_EQ(flood(2000, 10), 1500);
  Wait(10s, 10);
  EXPECT_EQ(edge_nodes_[NodeName(0)].dropped_messages, 1470) << "it is written at most once a minute";
  Wait(20s, 10);
  EXPECT_EQ(edge_nodes_[NodeName(0)].dropped_messages, 1970);
  EXPECT_FALSE(Hear(protocol::Challenge{"nonce"}, NodeName(0)).rejection);
}

}  // namespace
}  // namespace edgejobs::core
