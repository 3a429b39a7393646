#pragma once

#include <gmock/gmock.h>

#include "broker-bridge/core/engine.h"
#include "common/base/yaml.h"

namespace edgejobs::core {

// An engine with both connections and one enrolled node, whose effects a test reads and answers by hand.
class EngineFixture : public testing::Test {
 protected:
  static constexpr const char* kEdge = "edge-1";

  explicit EngineFixture(Settings settings = {}) : engine_(std::move(settings), Random(1)) {
    engine_.OnKeys(now_, keys_);
    ShowEdgeNode();
    engine_.OnApiServer(now_, true);
    engine_.OnBroker(now_, true);
  }

  // Each call is a new resource version.
  void ShowEdgeNode(std::string_view status = "{}", const std::string& name = kEdge) {
    engine_.OnEdgeNode(now_,
                       api::ReadEdgeNodeSnapshot(
                           ParseYaml(fmt::format("{{metadata: {{name: {}, resourceVersion: '{}'}}, spec: "
                                                 "{{publicKey: '{}'}}, status: {}}}",
                                                 name, ++version_, KeyOf(name).Public().ToText(), status))
                               .value()));
  }

  JobSnapshot PrePull(std::string_view metadata = "", std::string_view fields = "",
                      std::string_view status = "{}", std::string_view name = "pull") {
    return api::ReadJob(
        protocol::Kind::kImagePrePull,
        ParseYaml(
            fmt::format(
                "{{metadata: {{name: {}, uid: u-{}, generation: 1, resourceVersion: '{}', {}}}, status: {}, "
                "spec: {{imagePrePullTemplate: {{images: [registry.example/app], nodeNames: [edge-1], "
                "{}}}}}}}",
                name, name, ++version_, metadata, status, fields))
            .value());
  }

  const PrivateKey& KeyOf(const std::string& node) {
    return node_keys_.try_emplace(node, PrivateKey::Generate()).first->second;
  }

  Receipt Hear(protocol::Body body, const std::string& node = kEdge) {
    const protocol::Message message{node, std::move(body)};
    return engine_.OnPublication(now_, protocol::Topics().Of(message), Encode(message, KeyOf(node)), false);
  }
  Receipt HearPresence(protocol::Credentials credentials = {}) {
    return Hear(protocol::Presence{.connection = "c1",
                                   .version = "v1.0.0",
                                   .architecture = "arm64",
                                   .instance = "a1",
                                   .sequence = ++version_,
                                   .credentials = std::move(credentials)});
  }

  void Pass(Duration time) { now_ = {now_.instant + time, now_.wall + time}; }

  // Advances, and returns the effects of one type that no earlier call has returned.
  template <typename Wanted>
  std::vector<Wanted> Take() {
    for (Effect& effect : engine_.Advance(now_, credit_)) effects_.push_back(std::move(effect));
    std::vector<Wanted> taken;
    std::erase_if(effects_, [&](const Effect& effect) {
      if (const auto* wanted = std::get_if<Wanted>(&effect)) taken.push_back(*wanted);
      return std::holds_alternative<Wanted>(effect);
    });
    return taken;
  }
  template <typename Wanted>
  Wanted TakeOne() {
    const std::vector<Wanted> taken = Take<Wanted>();
    EXPECT_EQ(taken.size(), 1);
    return taken.at(0);
  }
  // As Take, but it drops the messages of other types.
  template <typename Body>
  std::vector<Send> TakeSent() {
    std::vector<Send> sent = Take<Send>();
    std::erase_if(sent, [](const Send& send) { return !std::holds_alternative<Body>(send.message.body); });
    return sent;
  }

  Now now_{Instant(1h), *ParseTime("2026-03-02T12:00:00Z")};
  FleetKeys keys_{{PrivateKey::Generate()}, /*can_issue_certificates=*/true};
  Engine engine_;
  int64_t version_ = 0;
  Credit credit_{SIZE_MAX, SIZE_MAX};

 private:
  std::map<std::string, PrivateKey> node_keys_;
  Effects effects_;
};

}  // namespace edgejobs::core
