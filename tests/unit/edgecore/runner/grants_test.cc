#include <gmock/gmock.h>

#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

using testing::HasSubstr;
using testing::Not;

class Grants : public testing::Test {
 protected:
  std::string BeginDownload(const std::string& job, bool needs_grants = true) {
    host_.Receive(
        protocol::Task{test::RunnerHost::RunOf(job), {.images = {"app"}, .needs_grants = needs_grants}});
    host_.End(job, protocol::Action::kCheck);
    return host_.Step(DownloadChanged{{job, 1}, /*is_active=*/true, {"sha256:1"}});
  }

  protocol::TransferGrant Grant(int64_t serial, int64_t rate) const {
    return {
        host_.request.nonce, serial, {{.run = test::RunnerHost::RunOf("a"), .is_open = true, .rate = rate}}};
  }

  test::RunnerHost host_;
};

TEST_F(Grants, ADownloadWaitsForOneAndStopsWhenItLapses) {
  EXPECT_EQ(BeginDownload("a"), "permit a closed; ask for a grant");
  const Instant asked_at = host_.now.instant;
  host_.now.instant += 5s;
  EXPECT_THAT(host_.Receive(Grant(1, 5000)), HasSubstr("permit a 5000"));
  EXPECT_EQ(host_.permit.lasts, protocol::kGrantLifetime - 5s);
  while (host_.permit.grant.is_open) host_.Wake();
  EXPECT_EQ(host_.now.instant, asked_at + protocol::kGrantLifetime);
}

TEST_F(Grants, AReplayRaisesNoRate) {
  BeginDownload("a");
  const protocol::TransferGrant high = Grant(1, 8000);
  host_.Receive(high);
  // The bridge gives the rest away only once it has heard this.
  EXPECT_EQ(host_.Receive(Grant(2, 4000)), "permit a 4000; ask for a grant");
  EXPECT_EQ(host_.request.held_serial, 2);
  EXPECT_EQ(host_.request.downloads.at(0).held_rate, 4000);
  EXPECT_THAT(host_.Receive(high), Not(HasSubstr("permit")));
  host_.Restart();
  host_.Step(DownloadChanged{{"a", 1}, /*is_active=*/true, {"sha256:1"}});
  EXPECT_THAT(host_.Receive(high), Not(HasSubstr("permit")));
}

TEST_F(Grants, TheAgentsOwnLimitIsSharedByAllJobsAndTheLowestWins) {
  host_.settings.bandwidth_limit = 10'000;
  host_.Restart();
  EXPECT_EQ(BeginDownload("b", /*needs_grants=*/false), "permit b 10000");
  BeginDownload("a");
  EXPECT_THAT(host_.Receive(Grant(1, 8000)), HasSubstr("permit a 5000; permit b 5000"));
  EXPECT_THAT(host_.Receive(Grant(2, 4096)), HasSubstr("permit a 4096"));
}

TEST_F(Grants, ANodeSharesOnlyWhileItHoldsATicket) {
  EXPECT_EQ(host_.Receive(protocol::TransferGrant{"none", 1}), "ask for a grant");
  EXPECT_EQ(host_.Receive(protocol::TransferGrant{host_.request.nonce, 2, {}, {{"key", {"sha256:1"}}}}),
            "share with 1");
  const Instant until = host_.now.instant + protocol::kGrantLifetime;
  while (host_.Wake().find("share with 0") == std::string::npos) ASSERT_LT(host_.now.instant, until);
}

}  // namespace
}  // namespace edgejobs::runner
