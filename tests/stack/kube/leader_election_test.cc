#include "broker-bridge/kube/leader_election.h"

#include <csignal>

#include "broker-bridge/host/lease_keeper.h"
#include "tests/stack/kube/harness.h"
#include "tests/support/proxy.h"

namespace edgejobs::kube {
namespace {

// A process of its own, in effect: it is paused whenever the test does not run its loop.
struct Candidate {
  explicit Candidate(const ElectionOptions& options, Access access = AdminAccess())
      : client(loop, std::move(access)),
        election(client, options,
                 {.on_leading = [this] { ++wins; },
                  .on_lost = [this] { ++losses; },
                  .on_reach = [this](bool reaches) { reaches_lease = reaches; }}) {}

  bool Wins(int count) {
    return RunUntil(loop, [&] { return wins >= count; });
  }

  bool Loses() {
    return RunUntil(loop, [&] { return losses > 0; });
  }

  // By then it has either won or decided to stand by.
  bool EndsItsFirstRound() {
    return RunUntil(loop, [&] { return reaches_lease; });
  }

  int wins = 0;
  int losses = 0;
  bool reaches_lease = false;
  EventLoop loop;
  Client client;
  LeaderElection election;
};

class ElectionTest : public testing::Test {
 protected:
  // Nothing expires or is polled within a test, so whatever happens was done at once.
  ElectionOptions Slow(const std::string& identity) const {
    return {leases_.name_space, "bridge", identity, 3h, 2h, 1h};
  }

  ElectionOptions Quick(const std::string& identity) const {
    return {leases_.name_space, "bridge", identity, 3s, 2s, 200ms};
  }

  Json Lease() { return Must(admin_.Send(Get(leases_, "bridge"))); }

  const Collection leases_{"coordination.k8s.io/v1", "leases", NewConfigMaps().name_space};
  BlockingClient admin_{AdminAccess()};
};

TEST_F(ElectionTest, TheFirstLeadsAndHandsOverAtOnce) {
  Candidate first(Slow("first"));
  ASSERT_TRUE(first.Wins(1));
  Candidate second(Slow("second"));
  ASSERT_TRUE(second.EndsItsFirstRound());
  EXPECT_EQ(second.wins, 0);

  first.election.Release();
  EXPECT_FALSE(first.election.IsLeading());
  ASSERT_TRUE(second.Wins(1));
  EXPECT_EQ(first.losses, 0);
  EXPECT_EQ(Lease()["spec"]["holderIdentity"].String(), "second");
  EXPECT_EQ(Lease()["spec"]["leaseTransitions"].Integer(), 1);
}

TEST_F(ElectionTest, APausedLeaderHasStoppedBeforeTheStandbyStarts) {
  Candidate first(Quick("first"));
  ASSERT_TRUE(first.Wins(1));
  Candidate second(Slow("second"));
  ASSERT_TRUE(second.Wins(1));
  EXPECT_FALSE(first.election.IsLeading());
  ASSERT_TRUE(first.Loses());
  first.election.Release();
  EXPECT_EQ(first.wins, 1);
  EXPECT_EQ(Lease()["spec"]["holderIdentity"].String(), "second");
}

TEST_F(ElectionTest, RenewalsKeepTheStandbyWaitingWhateverTheLeasesTimesSay) {
  ElectionOptions options = Slow("first");
  options.renew_interval = 50ms;
  Candidate first(options);
  ASSERT_TRUE(first.Wins(1));
  const Json in_1970 = Json::Object({{"spec", StringMap{{"renewTime", "1970-01-02T00:00:00.000000Z"}}}});
  Must(admin_.Send(MergePatch(leases_, "bridge", in_1970)));
  Candidate second(Quick("second"));
  ASSERT_TRUE(second.EndsItsFirstRound());
  ASSERT_TRUE(
      RunUntil(first.loop, [&] { return !Lease()["spec"]["renewTime"].String().starts_with("1970"); }));
  EXPECT_EQ(second.wins, 0);
  EXPECT_EQ(first.losses, 0);
}

TEST_F(ElectionTest, ALeaderWhoseLeaseGoesBackInTimeBeginsANewTerm) {
  ElectionOptions options = Slow("first");
  options.renew_interval = 50ms;
  Candidate leader(options);
  ASSERT_TRUE(leader.Wins(1));
  const Json annotations = Lease()["metadata"]["annotations"];
  const auto renewals = [&] { return Lease()["metadata"]["annotations"]["edgejobs.io/renewals"].String(); };
  ASSERT_TRUE(RunUntil(leader.loop, [&] { return std::stoi(renewals()) > 3; }));
  EXPECT_EQ(leader.losses, 0);

  Must(admin_.Send(MergePatch(leases_, "bridge",
                              Json::Object({{"metadata", Json::Object({{"annotations", annotations}})}}))));
  EXPECT_TRUE(leader.Wins(2));
  EXPECT_EQ(leader.losses, 1);
}

TEST_F(ElectionTest, ASuccessorWithTheSameIdentityResumesAtOnceAndAlone) {
  const test::Proxy traffic(AdminAccess().server);
  Access access = AdminAccess();
  access.server = "https://" + traffic.Address();
  ElectionOptions options = Slow("bridge");
  options.renew_interval = 50ms;
  Candidate old(options, access);
  ASSERT_TRUE(old.Wins(1));
  Candidate successor(Slow("bridge"));
  ASSERT_TRUE(successor.Wins(1));
  ASSERT_TRUE(old.Loses());
  // Each of its rounds reads the Lease.
  const size_t after_several_rounds = traffic.BytesToClients() + 8 * Lease().Dump().size();
  ASSERT_TRUE(RunUntil(old.loop, [&] { return traffic.BytesToClients() > after_several_rounds; }));
  EXPECT_EQ(old.wins, 1);
}

TEST_F(ElectionTest, ALeaderThatCannotRenewStepsDownAndComesBack) {
  Candidate leader(Quick("first"));
  ASSERT_TRUE(leader.Wins(1));
  kill(Cluster().Pid("apiserver"), SIGSTOP);
  EXPECT_TRUE(leader.Loses());
  const int wins = leader.wins;
  kill(Cluster().Pid("apiserver"), SIGCONT);
  EXPECT_TRUE(leader.Wins(wins + 1));
}

TEST_F(ElectionTest, ABusyLoopKeepsTheLeaseAndAStuckOneHandsItOver) {
  EventLoop loop;
  std::string told;
  const bridge::LeaseKeeper keeper(
      loop, AdminAccess(), Quick("busy"),
      {.on_leading = [&] { told += "leads "; }, .on_lost = [&] { told += "lost "; }},
      /*stuck_seconds_max=*/4);
  ASSERT_TRUE(RunUntil(loop, [&] { return !told.empty(); }));

  // The loop stands still from here on, for longer than a Lease lasts.
  const auto renewals = [&] {
    return std::stoi(Lease()["metadata"]["annotations"]["edgejobs.io/renewals"].String());
  };
  const int before = renewals();
  ASSERT_TRUE(test::Eventually([&] { return renewals() >= before + 5; }));
  ASSERT_TRUE(test::Eventually([&] { return !Lease()["spec"]["holderIdentity"].Exists(); }));
  EXPECT_EQ(told, "leads ");

  EXPECT_TRUE(RunUntil(loop, [&] { return told == "leads lost leads "; })) << told;
}

}  // namespace
}  // namespace edgejobs::kube
