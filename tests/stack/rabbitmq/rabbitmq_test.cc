#include <gmock/gmock.h>
#include <sched.h>

#include <optional>

#include "common/base/yaml.h"
#include "tests/support/agent_command.h"
#include "tests/support/free_port.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

// Jobs over Debian's RabbitMQ, with the settings of docs/tasks/brokers.md.
namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// The one in PATH would run as the system's user, on the system's directories.
constexpr const char* kRabbitProgram = "/usr/lib/rabbitmq/bin/rabbitmq-server";
constexpr int kRabbitPort = 8883;

// The manual's block of code that holds `part`.
std::string BlockOfManual(std::string_view part) {
  const std::string manual = Must(ReadFile(SourcePath("docs/tasks/brokers.md")));
  const size_t at = manual.find(part);
  if (at == std::string::npos) throw std::runtime_error(fmt::format("docs/tasks/brokers.md lacks {}", part));
  const size_t begin = manual.find('\n', manual.rfind("```", at)) + 1;
  return manual.substr(begin, manual.find("```", at) - begin);
}

// Erlang's ports and the broker's are fixed, and listen on every address. So all runs in a network of its
// own.
StackOptions InOwnNetwork() {
  if (unshare(CLONE_NEWNET) != 0) Must<void>(SystemError("make", "a network namespace"));
  MustRun({"ip", "link", "set", "lo", "up"});
  return {.only = "apiserver,crds,rbac,registry,containerd"};
}

class RabbitMq : public testing::Test {
 protected:
  RabbitMq() {
    Plugin({"init", "--broker", fmt::format("mqtts://127.0.0.1:{}", kRabbitPort), "--no-retain"});
    const std::string settings = files_.Write("rabbitmq.conf", BlockOfManual("mqtt.ssl_cert_login"));
    MustRun({"sed", "--in-place", fmt::format("s|/etc/rabbitmq|{}|", fleet_), settings});
    files_.Write("fleet/definitions.json", BlockOfManual("topic_permissions"));
    files_.Write("plugins", "[rabbitmq_mqtt].\n");
    StartBroker();
    Plugin({"enroll", "edge-1", "--output", files_.Path("edge-1.join")});
    StartBridge();
    StartAgent();
  }

  void TearDown() override {
    if (HasFailure()) fmt::print("{}\n{}\n{}", broker_->Output(), bridge_->Output(), agent_->Output());
  }

  void Plugin(const Argv& arguments) const {
    stack_.MustKubectl(Concat(Concat({"edgejobs"}, arguments), {"--fleet-dir", fleet_}));
  }

  // With process ids of its own, so that epmd, which detaches, ends with it.
  void StartBroker() {
    broker_.reset();
    ASSERT_TRUE(Eventually([] { return !Listens(kRabbitPort); }));
    broker_.emplace(
        Argv{"unshare", "--pid", "--fork", "--mount-proc", "--kill-child", kRabbitProgram},
        ProcessOptions{.environment = {{"HOME", files_.Path()},
                                       {"RABBITMQ_NODENAME", "rabbit@localhost"},
                                       {"RABBITMQ_CONF_ENV_FILE", files_.Write("environment", "")},
                                       {"RABBITMQ_CONFIG_FILE", files_.Path("rabbitmq.conf")},
                                       {"RABBITMQ_ENABLED_PLUGINS_FILE", files_.Path("plugins")},
                                       {"RABBITMQ_MNESIA_BASE", files_.Path("data")},
                                       {"RABBITMQ_LOG_BASE", files_.Path("logs")},
                                       {"RABBITMQ_LOGS", "-"}}});
    const auto started = [&] {
      return broker_->Output().find("Server startup complete") != std::string::npos;
    };
    if (!Eventually([&] { return started() || !broker_->IsRunning(); }, 5min) || !started()) {
      throw std::runtime_error(broker_->Output());
    }
  }

  void StartBridge() {
    bridge_.emplace(Argv{ProgramPath("edgejobs-bridge"), "--kubeconfig", stack_.Path("bridge/kubeconfig"),
                         "--fleet-dir", fleet_, "--identity", "only"});
  }

  void StartAgent() {
    agent_.emplace(AgentCommand(stack_, files_.Path("edge-1.join"), files_.Path("edge-1")));
  }

  std::string Pull(const std::string& job) const {
    std::string image = stack_.PushImage(job + ":v1");
    stack_.Apply(PrePull(job, {image}).On({"edge-1"}).Manifest());
    return image;
  }

  void ExpectPulled(const std::string& job, const std::string& image) const {
    AwaitPhase(stack_, job, "Completed");
    EXPECT_TRUE(stack_.HasImage("edge-1", image));
  }

  // Whether a message that edge-1 sends is acknowledged. RabbitMQ hangs up on one that it forbids.
  bool NodeMayPublish(const std::string& topic) const {
    const Json join = Must(ParseYaml(files_.Read("edge-1.join")));
    return test::Run({"timeout", "20", "mosquitto_pub", "-h", "127.0.0.1", "-p", std::to_string(kRabbitPort),
                      "-q", "1", "-n", "-t", topic, "--cafile", fleet_ + "/ca.crt", "--cert",
                      files_.Write("node.crt", join["broker"]["certificate"].String()), "--key",
                      files_.Write("node.key", join["broker"]["key"].String())})
               .exit_code == 0;
  }

  const Stack stack_{InOwnNetwork()};
  const TempDir files_;
  const std::string fleet_ = files_.Path("fleet");
  std::optional<Process> broker_;
  std::optional<Process> bridge_;
  std::optional<Process> agent_;
};

// One test, since the broker is slow to start.
TEST_F(RabbitMq, CompletesJobsAcrossRestartsAndKeepsANodeToItsOwnTopics) {
  ExpectPulled("first", Pull("first"));
  EXPECT_THAT(agent_->Output(), HasSubstr("connected to the broker"));

  agent_.reset();
  AwaitOnline(stack_, "edge-1", false);
  const std::string late = Pull("late");
  AwaitNode(stack_, "late", "edge-1", "Pending/Offline");
  StartAgent();
  ExpectPulled("late", late);

  StartBridge();
  ExpectPulled("new-bridge", Pull("new-bridge"));

  StartBroker();
  ExpectPulled("new-broker", Pull("new-broker"));

  EXPECT_TRUE(NodeMayPublish("edgejobs/v1/nodes/edge-1/control/up"));
  EXPECT_FALSE(NodeMayPublish("edgejobs/v1/nodes/edge-2/control/up"));
}

}  // namespace
}  // namespace edgejobs::test
