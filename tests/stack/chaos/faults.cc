#include "tests/stack/chaos/faults.h"

#include <cstdio>
#include <thread>

#include "common/base/clock.h"
#include "tests/support/must.h"

namespace edgejobs::chaos {
namespace {

constexpr size_t kFaultsAtOnceMax = 3;
constexpr Duration kGapMax = 3s;
constexpr Duration kOutageMax = 5s;
constexpr Duration kPastTheLease = 18s;
constexpr int kMessagesPerTampering = 5;

// A result becomes a success, and a task names an image that no job wants. The signature stays as it was.
std::string Altered(const test::SeenMessage& message, const std::string& unwanted_image) {
  Json body = message.Body();
  if (body["type"].String() == "task") {
    body.Set("run", 2).Set("spec", Json(body["spec"]).Set("images", Json::Array({unwanted_image})));
  } else {
    body.Set("phase", "Successful").Set("attempt", "altered").Erase("reason").Erase("cancelled");
  }
  return test::Must(Json::Parse(message.payload)).Set("body", body).Dump();
}

}  // namespace

Faults::Faults(const test::Stack& stack, test::Rig& rig, int nodes, uint64_t seed)
    : stack_(stack),
      rig_(rig),
      random_(seed),
      unwanted_image_(stack.PushImage("chaos/unwanted:v1")),
      targets_{"bridge", "bridge", "bridge-2", "bridge-2", "broker", "broker", "apiserver", "registry"} {
  for (int number = 1; number <= nodes; ++number) {
    targets_.push_back(fmt::format("edge-{}", number));
    targets_.push_back(fmt::format("containerd-{}", number));
  }
}

int Faults::Run(Duration length) {
  while (ReadClocks().instant < began_ + length) {
    std::this_thread::sleep_for(Duration(random_.Below(kGapMax.count())));
    RestoreWhatIsDue();
    if (!restore_at_.contains("broker") && random_.Below(3) == 0) Tamper();
    const std::string& part = targets_[random_.Below(targets_.size())];
    if (restore_at_.size() < kFaultsAtOnceMax && !restore_at_.contains(part)) Strike(part);
  }
  return count_;
}

void Faults::Strike(const std::string& part) {
  const bool is_bridge = part.starts_with("bridge");
  const uint64_t way = random_.Below(4);
  if (way == 0) {
    Say("SIGSTOP", part);
    rig_.Pause(part);
  } else if (way == 1 && (is_bridge || part.starts_with("edge"))) {
    Say("SIGTERM", part);
    rig_.Stop(part);
  } else {
    Say("SIGKILL", part);
    rig_.Kill(part);
  }
  // One bridge at a time may stay away for so long that the other takes over.
  const bool is_long = is_bridge && !restore_at_.contains("bridge") && !restore_at_.contains("bridge-2") &&
                       random_.Below(3) == 0;
  restore_at_[part] =
      ReadClocks().instant + (is_long ? kPastTheLease : Duration(random_.Below(kOutageMax.count())));
  ++count_;
}

void Faults::RestoreWhatIsDue() {
  std::erase_if(restore_at_, [&](const auto& outage) {
    if (ReadClocks().instant < outage.second) return false;
    Say("restore", outage.first);
    rig_.Start(outage.first);
    return true;
  });
}

void Faults::Tamper() {
  test::Recording seen = rig_.Observer().Recent();
  std::erase_if(seen, [](const test::SeenMessage& message) { return message.payload.empty(); });
  if (seen.empty()) return;
  Say("replay and alter", "messages");
  for (int i = 0; i < kMessagesPerTampering; ++i) {
    const test::SeenMessage& message = seen[random_.Below(seen.size())];
    const std::string altered = Altered(message, unwanted_image_);
    rig_.Observer().Disregard(altered);
    Publish(stack_, message.topic, altered);
    Publish(stack_, message.topic, message.payload);
  }
  ++count_;
}

void Faults::Say(std::string_view action, std::string_view object) const {
  fmt::print("{:4} s  {} {}\n", WholeSeconds(ReadClocks().instant - began_), action, object);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace edgejobs::chaos
