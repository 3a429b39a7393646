#include <gmock/gmock.h>

#include "common/enroll/join_file.h"
#include "common/mqtt/client.h"
#include "common/protocol/codec.h"
#include "tests/stack/agent/node_stack.h"
#include "tests/support/action_rig.h"
#include "tests/support/agent_command.h"
#include "tests/support/mosquitto.h"
#include "tests/support/paths.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {
namespace {

using protocol::TaskResult;
using testing::HasSubstr;
using testing::Not;

// The real program, a real broker and a real containerd. The test speaks for the bridge.
class AgentTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_.Write("join.yaml", FormatJoinFile({kNode, access_, topics_, node_key_, {bridge_key_.Public()}}));

    link_ = Must(mqtt::Client::Open(loop_, {access_, "bridge", topics_.BridgeFilters()},
                                    {.on_up = [this] { link_up_ = true; },
                                     .on_down = [] {},
                                     .on_message = [this](const mqtt::Publication& heard) { Hear(heard); }}));
    ASSERT_TRUE(RunUntil(loop_, [&] { return link_up_; }));
    StartAgent();
  }

  Argv Command() const { return AgentCommand(stack_, folder_.Path("join.yaml"), folder_.Path("state")); }

  void StartAgent() {
    const std::string earlier = presence_.connection;
    agent_.emplace(Command());
    ASSERT_TRUE(RunUntil(loop_, [&] { return presence_.online && presence_.connection != earlier; }))
        << agent_->Output();
  }

  void Hear(const mqtt::Publication& heard) {
    const auto message =
        protocol::Decode(topics_, heard.topic, heard.payload, std::vector{node_key_.Public()});
    ASSERT_TRUE(message) << heard.payload;
    if (const auto* presence = std::get_if<protocol::Presence>(&message->body)) presence_ = *presence;
    if (const auto* result = std::get_if<TaskResult>(&message->body))
      results_[result->run.job.name] = *result;
  }

  static protocol::RunRef RunOf(const std::string& job) { return {{.name = job, .uid = job}, 1}; }

  void Send(protocol::Body body) {
    const protocol::Message message{kNode, std::move(body)};
    link_->Publish({topics_.Of(message), protocol::Encode(message, bridge_key_)});
  }

  void SendTask(const std::string& job, const std::string& image,
                const std::string& sealed_credentials = "") {
    Send(protocol::Task{RunOf(job), {{"disk"}, {image}}, sealed_credentials});
  }

  TaskResult AwaitFinal(const std::string& job) {
    EXPECT_TRUE(RunUntil(loop_, [&] { return results_[job].IsFinal(); })) << agent_->Output();
    return results_.extract(job).mapped();
  }

  // Returns once the pull has stalled in the middle of its layer.
  void StartStalledJob(const std::string& job) {
    constexpr size_t kStallBytes = size_t{2} << 20;
    const std::string direct = NewImage(2 * kStallBytes);
    proxy_.Stall(kStallBytes);
    SendTask(job, proxy_.Address() + direct.substr(direct.find('/')));
    ASSERT_TRUE(RunUntil(loop_, [&] { return proxy_.BytesToClients() >= kStallBytes; }));
  }

  int64_t AgentStatus(std::string_view field) const {
    const std::string status = Must(ReadFile(fmt::format("/proc/{}/status", agent_->Pid())));
    return std::stoll(status.substr(status.find(field) + field.size()));
  }

  const Stack& stack_ = NodeStack();
  Proxy proxy_{stack_.Env("REGISTRY")};
  TempDir folder_;
  Mosquitto broker_{"set_tcp_nodelay true"};
  mqtt::BrokerAccess access_{.addresses = {broker_.Address()}};
  protocol::Topics topics_;
  PrivateKey node_key_ = PrivateKey::Generate();
  PrivateKey bridge_key_ = PrivateKey::Generate();
  protocol::Presence presence_;
  std::map<std::string, TaskResult> results_;
  bool link_up_ = false;
  EventLoop loop_;
  std::unique_ptr<mqtt::Client> link_;
  std::optional<Process> agent_;
};

TEST_F(AgentTest, APrivatePullLeavesNoPasswordAndIsRememberedAfterItsClose) {
  const std::string image = NewImage(1024, "PRIVATE_REGISTRY");
  const std::string password = stack_.Env("REGISTRY_PASSWORD");
  SendTask("private", image,
           node_key_.Public().Seal(
               Must(protocol::WriteCredentials({{{0}, stack_.Env("REGISTRY_USER"), password}}))));
  const TaskResult result = AwaitFinal("private");
  EXPECT_EQ(result.outcome, protocol::Outcome::kSuccessful) << result.reason;
  EXPECT_TRUE(stack_.HasImage(kNode, image));
  EXPECT_THAT(folder_.Read("state/journal.db") + agent_->Output(), Not(HasSubstr(password)));

  Send(protocol::Close{RunOf("private")});
  Send(protocol::Cancel{RunOf("barrier")});
  AwaitFinal("barrier");
  agent_->Kill();
  stack_.RemoveImages(kNode);
  StartAgent();
  SendTask("private", image);
  EXPECT_EQ(AwaitFinal("private").attempt, result.attempt);
  EXPECT_FALSE(stack_.HasImage(kNode, image));
}

TEST_F(AgentTest, AKilledAgentLeavesItsWillAndThenResumesItsPull) {
  StartStalledJob("big");
  ASSERT_TRUE(RunUntil(loop_, [&] { return results_["big"].bytes_pulled > 0; }));
  const TaskResult before = results_["big"];
  const std::string connection = presence_.connection;
  agent_->Kill();
  ASSERT_TRUE(RunUntil(loop_, [&] { return !presence_.online; }));
  EXPECT_EQ(presence_.connection, connection);

  proxy_.Pass();
  StartAgent();
  const TaskResult after = AwaitFinal("big");
  EXPECT_EQ(after.outcome, protocol::Outcome::kSuccessful) << after.reason;
  EXPECT_EQ(after.attempt, before.attempt);
  EXPECT_GE(after.bytes_pulled, before.bytes_pulled);
}

TEST_F(AgentTest, SigtermEndsItCleanlyInMidPullWithTheBrokerDown) {
  StartStalledJob("big");
  broker_.Server().Kill();
  EXPECT_EQ(agent_->Stop(), 0) << agent_->Output();
}

TEST_F(AgentTest, OnlyWhatTheBridgeSignedIsActedOn) {
  const protocol::Message unsigned_task{kNode, protocol::Task{RunOf("stranger")}};
  for (const std::string& payload :
       {std::string(), std::string("{"), protocol::Encode(unsigned_task, PrivateKey::Generate())}) {
    link_->Publish({topics_.Of(unsigned_task), payload});
  }
  SendTask("real", NewImage());
  EXPECT_EQ(AwaitFinal("real").outcome, protocol::Outcome::kSuccessful);
  EXPECT_FALSE(results_.contains("stranger"));
  EXPECT_THAT(agent_->Output(), HasSubstr("signed with another key"));
}

TEST_F(AgentTest, ASecondAgentOnTheSameDirectorySaysSoAndEnds) {
  const Outcome second = test::Run(Command());
  EXPECT_EQ(second.exit_code, 1);
  EXPECT_THAT(second.err, HasSubstr("another agent"));
}

TEST_F(AgentTest, AHundredJobsLeaveNoThreadBehind) {
  const int64_t threads = AgentStatus("Threads:");
  const std::string image = NewImage();
  for (int job = 0; job < 100; ++job) SendTask(fmt::format("job-{}", job), image);
  for (int job = 0; job < 100; ++job) {
    const TaskResult result = AwaitFinal(fmt::format("job-{}", job));
    ASSERT_EQ(result.outcome, protocol::Outcome::kSuccessful) << result.reason;
    Send(protocol::Close{result.run});
  }
  EXPECT_TRUE(RunUntil(loop_, [&] { return AgentStatus("Threads:") <= threads; }));
}

}  // namespace
}  // namespace edgejobs::test
