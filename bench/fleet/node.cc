#include "bench/fleet/node.h"

#include "bench/fleet/echo.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/codec.h"

namespace edgejobs::bench {
namespace {

constexpr protocol::Kind kEchoKind = protocol::Kind::kImagePrePull;

}  // namespace

Node::Node(Site& site, const NodeIdentity& identity, Client& client)
    : site_(site),
      name_(identity.name),
      key_(identity.key),
      echo_topic_(site.echo_job.empty() ? "" : site.topics.OfTask(name_, kEchoKind, site.echo_job)),
      device_(name_, site.behaviour, RandomSeed()),
      wake_(site.pool.Loop(), [this] { Handle(runner::Tick{}); }),
      client_(client) {}

void Node::OnMessage(const mqtt::Publication& publication) {
  if (publication.payload.empty()) return;
  if (publication.topic == echo_topic_) return Echo(publication);
  auto message = Decode(site_.topics, publication.topic, publication.payload, site_.bridge_keys);
  if (!message) return log::Warning("{} rejected a message: {}", name_, message.error().detail);
  if (message->node == name_) Handle(runner::Received{std::move(message->body)});
}

void Node::Echo(const mqtt::Publication& task) {
  if (!IsSignedBy(task.payload, site_.bridge_keys.back())) return;
  if (site_.echo_bodies.empty()) {
    const auto message = Decode(site_.topics, task.topic, task.payload, site_.bridge_keys);
    if (message) site_.echo_bodies = AnswersTo(*message);
  }
  const std::string topic = site_.topics.Of({name_, protocol::TaskResult{{{kEchoKind, site_.echo_job}}}});
  for (const std::string& body : site_.echo_bodies) client_.Publish({topic, Signed(body, key_)});
}

void Node::Handle(runner::Event event) {
  for (protocol::Body& body : device_.Step(std::move(event), ReadClocks())) {
    client_.Publish(ToPublication(std::move(body)));
  }
  wake_.SetAt(device_.NextWake());
}

mqtt::Publication Node::ToPublication(protocol::Body body) const {
  const protocol::Message message{name_, std::move(body)};
  return {site_.topics.Of(message), protocol::Encode(message, key_), protocol::IsRetained(message.body)};
}

}  // namespace edgejobs::bench
