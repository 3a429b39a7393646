#include <gmock/gmock.h>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "common/base/random.h"

namespace edgejobs::api {
namespace {

struct PackedJob {
  JobSnapshot Read() const {
    JobSnapshot snapshot = ReadJob(protocol::Kind::kNodeUpgrade, Json::Object({{"status", stored}}));
    Unpack(snapshot, sets);
    return snapshot;
  }
  void SetPacked(std::string_view key, Json value) {
    stored.Set("packedNodes", Json(stored["packedNodes"]).Set(key, std::move(value)));
  }

  JobStatus status{.run = 1, .work = {{.version = "v2.0.0"}}};
  NodeSetContents sets;
  Json stored;
};

PackedJob RandomJob(uint64_t seed, size_t nodes) {
  Random random(seed);
  PackedJob job;
  for (size_t number = 0; number < nodes; ++number) {
    NodeStatus node{.name = fmt::format("edge-{}", number),
                    .phase = static_cast<NodePhase>(random.Below(kNodePhases.names.size())),
                    .reason_code = static_cast<ReasonCode>(1 + random.Below(kReasonCodeCount - 1)),
                    .stage = random.Below(3),
                    .attempt = random.Id().substr(0, random.Below(kPackedAttemptBytes + 1)),
                    .key = random.Id().substr(0, kKeyTagBytes * random.Below(2))};
    if (!node.HasEnded() && random.Below(2) == 0)
      node.hold = {protocol::Action::kBackUp, static_cast<int64_t>(random.Below(2))};
    if (node.CountsAsFailed() && number < 50) node.reason = "failure " + node.name;
    if (number % 100 == 0) job.status.node_sets.push_back({fmt::format("set-{}", number), 0});
    ++job.status.node_sets.back().nodes;
    job.sets[job.status.node_sets.back().name].push_back(node.name);
    job.status.nodes.push_back(std::move(node));
  }
  job.stored = Json::Parse(WriteStatus(job.status, {.bytes_max = kObjectBytesMax})).value();
  return job;
}

TEST(PackedStatus, AnyNodesComeBackAsTheyWere) {
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    const PackedJob job = RandomJob(seed, seed * seed / 4 + 1);
    const JobSnapshot read = job.Read();
    EXPECT_EQ(read.damage, "") << seed;
    EXPECT_TRUE(read.status == job.status) << seed;
  }
}

TEST(PackedStatus, CountsItsNodesByReasonAndListsAHundredInFull) {
  const PackedJob job = RandomJob(1, 1000);
  int64_t counted = 0;
  for (const JsonView state : job.stored["packedNodes"]["states"].Items()) {
    if (state["reasonCode"].String() == "TimedOut") counted += state["count"].Integer();
  }
  EXPECT_EQ(counted, std::ranges::count(job.status.nodes, ReasonCode::kTimedOut, &NodeStatus::reason_code));
  EXPECT_EQ(job.stored["nodeStatus"].Items().size(), 100);
  EXPECT_FALSE(job.stored["nodeGroups"].Exists());
}

TEST(PackedStatus, AMissingSetIsDamageAndCostsOnlyItsOwnNodes) {
  PackedJob job = RandomJob(1, 250);
  job.sets.erase("set-100");
  const JobSnapshot read = job.Read();
  EXPECT_EQ(read.damage, "its NodeSet \"set-100\" is missing");
  ASSERT_EQ(read.status->nodes.size(), 150);
  EXPECT_TRUE(read.status->nodes.back() == job.status.nodes.back());
}

TEST(PackedStatus, ALaterVersionIsRefusedByName) {
  PackedJob job = RandomJob(1, 5);
  job.SetPacked("version", 2);
  EXPECT_THAT(job.Read().damage, testing::HasSubstr("version 2, which needs a newer release"));
}

TEST(PackedStatus, AlteredDataIsDamageAndNeverAnotherOutcome) {
  const PackedJob whole = RandomJob(1, 120);
  const std::string bytes = FromBase64(whole.stored["packedNodes"]["data"].String()).value();
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::string altered = bytes.substr(0, trial % 2 == 0 ? bytes.size() : 1 + random.Below(bytes.size() - 1));
    altered[random.Below(altered.size())] ^= static_cast<char>(1 + random.Below(255));
    PackedJob job = whole;
    job.SetPacked("data", ToBase64(altered));
    const JobSnapshot read = job.Read();
    if (read.status == whole.status) continue;
    EXPECT_THAT(read.damage, testing::HasSubstr("packedNodes.data"));
    EXPECT_EQ(std::ranges::count(read.status->nodes, NodePhase::kUnknown, &NodeStatus::phase), 120);
  }
}

}  // namespace
}  // namespace edgejobs::api
