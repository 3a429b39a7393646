#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

using Digests = EngineFixture;

TEST_F(Digests, ThatAForeignWriteUndoesAreAskedForAgain) {
  constexpr const char* kAnnotated = "annotations: {edgejobs.io/identity: pull/u-pull}";
  engine_.OnJob(now_, PrePull(kAnnotated, "resolveDigests: true"));
  const auto first = TakeOne<WriteStatus>();
  engine_.OnStatusWritten(now_, first, Written{"10"});
  const auto request = TakeOne<ResolveDigests>();

  // A second bridge's status replaces ours just as the registry answers.
  const std::string foreign = Json(Json::Parse(first.body).value()["status"]).Set("writeID", "other").Dump();
  engine_.OnJob(now_, PrePull(kAnnotated, "resolveDigests: true", foreign));
  const auto read = TakeOne<ReadJob>();
  engine_.OnDigests(now_, request.run, std::vector{fmt::format("sha256:{:064}", 1)});
  engine_.OnJobRead(now_, read, PrePull(kAnnotated, "resolveDigests: true", foreign));
  EXPECT_EQ(Take<ResolveDigests>().size(), 1);
}

}  // namespace
}  // namespace edgejobs::core
