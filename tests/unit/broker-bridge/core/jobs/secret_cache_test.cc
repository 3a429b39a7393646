#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class Secrets : public EngineFixture {
 protected:
  using enum SecretUpdate::Type;

  Secrets() : EngineFixture({.secret_namespaces = {"default"}}) { HearPresence(); }

  // Stores each status that is due, and returns the last.
  JobStatus Store() {
    for (std::vector<WriteStatus> writes; Pass(2s), !(writes = Take<WriteStatus>()).empty();) {
      stored_ = api::ReadStatus(Json::Parse(writes.front().body).value()["status"]).value();
      engine_.OnStatusWritten(now_, writes.front(), Written{std::to_string(++version_)});
    }
    return stored_;
  }

  void ShowSecret(std::string_view password) {
    const std::string config = fmt::format(
        R"({{"auths": {{"registry.example": {{"username": "ada", "password": "{}"}}}}}})", password);
    engine_.OnSecret(
        "default/pull",
        {kChanged, Json::Object({{"data", Json::Object({{".dockerconfigjson", ToBase64(config)}})}})});
  }

 private:
  JobStatus stored_;
};

TEST_F(Secrets, OutsideTheAllowedNamespacesAreNeverWatched) {
  engine_.OnJob(now_, PrePull("", "imageSecrets: kube-system/admin"));
  EXPECT_THAT(Store().reason, testing::HasSubstr("--secret-namespaces"));
  EXPECT_TRUE(Take<WatchSecret>().empty());
}

TEST_F(Secrets, StopAJobIfTheyAreMissingButNotIfTheApiServerIsAway) {
  engine_.OnJob(now_, PrePull("", "imageSecrets: default/pull"));
  EXPECT_EQ(TakeOne<WatchSecret>().secret, "default/pull");
  engine_.OnSecret("default/pull", {.type = kFailed, .error = {ErrorKind::kUnavailable, "no answer"}});
  EXPECT_EQ(Store().phase, JobPhase::kInProgress);
  engine_.OnSecret("default/pull", {kListed});
  EXPECT_EQ(Store().phase, JobPhase::kFailure);
  EXPECT_EQ(TakeOne<UnwatchSecret>().secret, "default/pull");
}

TEST_F(Secrets, MayBeDeletedOnTheirWayToNewCredentials) {
  engine_.OnJob(now_, PrePull("", "imageSecrets: default/pull"));
  Store();
  ShowSecret("first");
  Store();
  EXPECT_THAT(*TakeSent<protocol::Task>().at(0).sealing.value().text, testing::HasSubstr("first"));

  engine_.OnSecret("default/pull", {kDeleted});
  EXPECT_EQ(Store().stop_reason, "");
  TakeSent<protocol::Task>();
  ShowSecret("second");
  const Send::Sealing sealing = TakeSent<protocol::Task>().at(0).sealing.value();
  EXPECT_THAT(*sealing.text, testing::HasSubstr("second"));
  EXPECT_EQ(sealing.recipient, KeyOf(kEdge).Public());
}

}  // namespace
}  // namespace edgejobs::core
