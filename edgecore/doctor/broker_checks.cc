#include "edgecore/doctor/broker_checks.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/protocol/codec.h"

namespace edgejobs::doctor {
namespace {

constexpr Check kBroker{"broker"};
constexpr Check kAcl{"acl"};

constexpr Duration kConnectTimeout = 10s;
constexpr Duration kEchoTimeout = 5s;
constexpr Duration kRepeatInterval = 1s;
constexpr Duration kLinkPollInterval = 25ms;

// Shaped like a result's topic. No job's name starts with an underscore.
std::string TrialTopic(const JoinFile& join) {
  const protocol::TaskResult result{.run = {.job = {.name = "doctor"}}};
  std::string topic = join.topics.Of({join.node, result});
  return topic.insert(topic.rfind('/') + 1, "_");
}

Finding NoEcho(const std::string& node) {
  const Finding finding = kBridge.Failed(
      fmt::format("it sent no echo within {} s", WholeSeconds(kEchoTimeout)),
      fmt::format("check that a bridge is running and connected to this broker, and that the broker's ACL "
                  "lets the node use its control topics. A node that was revoked, replaced or never enrolled "
                  "gets no echo either: look at `kubectl edgejobs nodes {}`, and if need be ",
                  node));
  return WithEnrollAgain(finding, node);
}

}  // namespace

BrokerChecks::BrokerChecks(EventLoop& loop, const JoinFile& join, BrokerConnection connection,
                           std::function<void(Findings)> done)
    : join_(join),
      connection_(std::move(connection)),
      done_(std::move(done)),
      nonce_(Random(RandomSeed()).Id()),
      challenge_topic_(join.topics.Of({join.node, protocol::Challenge{}})),
      trial_topic_(TrialTopic(join)),
      deadline_(ReadClocks().instant + kConnectTimeout),
      poll_(loop, [this] { Poll(); }) {
  poll_.SetAfter(0ms);
}

Findings BrokerChecks::Skipped(const std::string& why) {
  return {kBroker.Skipped(why), kAcl.Skipped(why), kBridge.Skipped(why)};
}

void BrokerChecks::Poll() {
  const mqtt::ClientStatus link = connection_.status();
  const Instant now = ReadClocks().instant;
  if (link.up && !ask_again_at_) deadline_ = now + kEchoTimeout;
  // A refusal counts only once there was time to judge this challenge, since it may be an earlier one's.
  const bool refused = ask_again_at_ && now >= *ask_again_at_ && link.refusals.contains(challenge_topic_);
  if (echoed_ || refused || !link.failure.empty() || now >= deadline_)
    return std::exchange(done_, nullptr)(Judge(link));
  if (link.up && now >= ask_again_at_.value_or(now)) {
    ask_again_at_ = now + kRepeatInterval;
    Ask();
  }
  poll_.SetAfter(kLinkPollInterval);
}

// The bridge ignores an empty payload. It goes first, so that the broker has judged it when the echo comes.
void BrokerChecks::Ask() {
  connection_.publish({trial_topic_, ""});
  connection_.publish(
      {challenge_topic_, protocol::Encode({join_.node, protocol::Challenge{nonce_}}, join_.node_key)});
}

std::optional<Finding> BrokerChecks::FindRefusal(const mqtt::ClientStatus& link) const {
  for (const std::string& topic :
       {challenge_topic_, trial_topic_, join_.topics.Of({join_.node, protocol::Presence{}})}) {
    if (!link.refusals.contains(topic)) continue;
    return kAcl.Failed(fmt::format("the broker refuses {}: {}", topic, link.refusals.at(topic)),
                       "let the node write results/#, presence and control/up under its own name, as the "
                       "fleet's mosquitto.acl does, and reload the broker");
  }
  return std::nullopt;
}

Findings BrokerChecks::Judge(const mqtt::ClientStatus& link) const {
  if (!link.up) {
    Findings findings = Skipped("there is no connection");
    const std::string failure = link.failure.empty() ? "it did not answer" : link.failure;
    findings.front() = kBroker.FailedWith(fmt::format("{}: {}", link.route, failure), "see the broker's log");
    return findings;
  }
  Finding acl = kAcl.Ok("the broker accepts this node's messages");
  if (!link.mqtt5) acl = kAcl.Skipped("MQTT 3.1.1 does not tell when a message is refused");
  Finding bridge = echoed_ ? kBridge.Ok("it knows this node, and answers") : NoEcho(join_.node);
  if (link.refusals.contains(challenge_topic_))
    bridge = kBridge.Skipped("the broker refuses the request to the bridge");
  return {kBroker.Ok(fmt::format("connected to {} (MQTT {})", link.route, link.mqtt5 ? "5" : "3.1.1")),
          FindRefusal(link).value_or(acl), bridge};
}

}  // namespace edgejobs::doctor
