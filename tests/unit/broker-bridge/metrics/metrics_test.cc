// What can be shown without a cluster. tests/stack/monitoring/ has the rest.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <regex>
#include <set>
#include <thread>

#include "broker-bridge/metrics/collector.h"
#include "broker-bridge/metrics/metrics.h"
#include "broker-bridge/metrics/pages.h"
#include "tests/support/free_port.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/socket.h"

namespace edgejobs::metrics {
namespace {

using api::JobPhase;
using api::NodePhase;
using api::ReasonCode;
using test::Eventually;
using test::Must;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr protocol::Kind kKind = protocol::Kind::kImagePrePull;
constexpr const char* kAlerts = "broker-bridge/chart/files/alerts.yaml";
const protocol::JobRef kJob{kKind, "nightly", "uid-1"};

std::string AllMetrics() {
  const ObjectCounts objects{.nodes = {.soonest_certificate_expiry = WallTime(1h)},
                             .plans = {.first = {{"tills"}}}};
  return WriteMetrics({.term = Term{.objects = objects}}, WallTime());
}

std::set<std::string> MetricsNamedIn(const std::string& text) {
  static const std::regex name(R"(\b((edgejobs|process)_[a-z_]+?)(_bucket|_sum|_count)?\b)");
  std::set<std::string> names;
  for (std::sregex_iterator found(text.begin(), text.end(), name), end; found != end; ++found)
    names.insert((*found)[1]);
  return names;
}

TEST(Alerts, PassPromtool) {
  test::MustRun({"promtool", "check", "rules", "--lint-fatal", test::SourcePath(kAlerts)});
  test::MustRun(
      {"promtool", "test", "rules", test::SourcePath("tests/unit/broker-bridge/metrics/alerts_test.yaml")});
}

TEST(Metrics, TheDocNamesExactlyThoseThatExistAndTheAlertsNoOthers) {
  const std::string metrics = AllMetrics();
  const std::string alerts = Must(ReadFile(test::SourcePath(kAlerts)));
  EXPECT_EQ(MetricsNamedIn(Must(ReadFile(test::SourcePath("docs/tasks/monitoring.md")))),
            MetricsNamedIn(metrics));
  EXPECT_THAT(MetricsNamedIn(alerts), Not(::testing::IsEmpty()));
  EXPECT_THAT(MetricsNamedIn(alerts), ::testing::IsSubsetOf(MetricsNamedIn(metrics)));

  const std::regex matcher(R"re((\w+)=~?"([\w|]+)")re");
  for (std::sregex_iterator found(alerts.begin(), alerts.end(), matcher), end; found != end; ++found) {
    for (const std::string& value : test::Words(found->str(2), '|'))
      EXPECT_THAT(metrics, HasSubstr(fmt::format("{}=\"{}\"", found->str(1), value)));
  }
}

TEST(Metrics, BucketsAreCumulativeAndIncludeTheirBound) {
  MetricsSnapshot readings;
  for (const Duration took : {10ms, 11ms, 60'000ms}) readings.counters.status_write_duration.Add(took);
  const std::string metrics = WriteMetrics(readings, WallTime());
  for (const char* line :
       {R"(bucket{le="0.01"} 1)", R"(bucket{le="10"} 2)", R"(bucket{le="+Inf"} 3)", "sum 60.021", "count 3"})
    EXPECT_THAT(metrics, HasSubstr(fmt::format("\nedgejobs_status_write_duration_seconds_{}\n", line)));
}

struct Node {
  api::EdgeNodeStatus status{.online = true};
  Shared<protocol::Inventory> inventory;
};

std::string MetricsOf(const std::vector<Node>& nodes, WallTime now) {
  std::vector<core::CountedNode> counted;
  counted.reserve(nodes.size());
  for (const Node& node : nodes) counted.push_back({&node.status, node.inventory.Get()});
  return WriteMetrics({.term = Term{.objects = ObjectCounts{core::CountStatuses(counted, now)}}}, WallTime());
}

Node NodeWith(protocol::Inventory inventory) { return {.inventory = std::move(inventory)}; }

TEST(Metrics, CountVersionsDeadServicesFullDisksAndLongAbsences) {
  const WallTime now(500'000h);
  Node away = NodeWith({.targets = {{"till", "v1", false}}});
  away.status.online = false;
  away.status.since = now - 25h;
  const std::string metrics =
      MetricsOf({NodeWith({.targets = {{"till", "v2", true}}, .state_disk_percent = 90}),
                 NodeWith({.targets = {{"till", "v2", false}}}), away, Node()},
                now);
  for (const char* line :
       {R"(target_nodes{target="till",version="v1"} 1)", R"(target_nodes{target="till",version="v2"} 2)",
        R"(target_unhealthy_nodes{target="till"} 1)", R"(nodes_disk_above{percent="80"} 1)",
        R"(nodes_disk_above{percent="90"} 0)", R"(nodes_offline_for{hours="24"} 1)",
        R"(nodes_offline_for{hours="168"} 0)", "nodes_without_inventory 1"})
    EXPECT_THAT(metrics, HasSubstr(fmt::format("\nedgejobs_{}\n", line)));
}

TEST(Metrics, WhateverDevicesSayTheLabelsStayFewAndStayText) {
  std::vector<Node> nodes;
  nodes.reserve(2000);
  for (int node = 0; node < 2000; ++node)
    nodes.push_back(
        NodeWith({.targets = {{fmt::format("t{}\"}} 1\n\\", node % 40), fmt::format("v{}", node)}}}));
  const std::string metrics = MetricsOf(nodes, WallTime());
  test::MustRun({"promtool", "check", "metrics"}, metrics);
  int64_t series = 0;
  int64_t counted = 0;
  for (const std::string& line : test::Words(metrics, '\n')) {
    if (!line.starts_with("edgejobs_target_nodes{")) continue;
    ++series;
    counted += std::stol(line.substr(line.rfind(' ')));
  }
  EXPECT_EQ(series, 21 * 11);
  EXPECT_EQ(counted, 2000);
}

class CollectorTest : public ::testing::Test {
 protected:
  // Each node has ended with its cause, but for a queued one.
  void See(int64_t generation, int64_t run, JobPhase phase, const std::vector<ReasonCode>& causes) {
    api::JobStatus status{.phase = phase, .run = run, .observed_generation = generation, .write_id = "w"};
    if (phase != JobPhase::kInProgress) status.completion_time = WallTime(7s);
    for (const ReasonCode cause : causes) {
      const NodePhase ended = cause == ReasonCode::kNone ? NodePhase::kSuccessful : NodePhase::kFailure;
      status.nodes.push_back(
          {.phase = cause == ReasonCode::kQueued ? NodePhase::kPending : ended, .reason_code = cause});
    }
    collector_.OnJob({.ref = kJob, .status = status});
  }

  Counters counters_;
  const JobCounters& jobs_ = counters_.jobs[kKind];
  MetricsCollector collector_{counters_};
};

TEST_F(CollectorTest, CountsNothingThatEndedBeforeItWasFirstSeen) {
  See(1, 1, JobPhase::kCompleted, {ReasonCode::kNone});
  See(1, 1, JobPhase::kCompleted, {ReasonCode::kNone});
  EXPECT_EQ(jobs_.completed + jobs_.outcomes[ReasonCode::kNone], 0);
  EXPECT_EQ(collector_.CountJobs()[kKind][JobState::kCompleted], 1);
}

TEST_F(CollectorTest, ARetryCountsItsOwnFailuresAndNotTheSuccessesThatItKeeps) {
  collector_.OnJob({.ref = kJob});
  See(1, 1, JobPhase::kInProgress, {ReasonCode::kNone, ReasonCode::kNotFound, ReasonCode::kQueued});
  See(1, 1, JobPhase::kFailure, {ReasonCode::kNone, ReasonCode::kNotFound, ReasonCode::kActionFailed});
  See(2, 2, JobPhase::kFailure, {ReasonCode::kNone, ReasonCode::kNotFound, ReasonCode::kNone});
  EXPECT_EQ(jobs_.outcomes[ReasonCode::kNone], 2);
  EXPECT_EQ(jobs_.outcomes[ReasonCode::kNotFound], 2);
  EXPECT_EQ(jobs_.outcomes[ReasonCode::kActionFailed], 1);
  EXPECT_EQ(jobs_.failed, 2);
  EXPECT_EQ(jobs_.duration.sum, 14s);
}

TEST_F(CollectorTest, ARunForNewcomersCountsOnlyThem) {
  See(1, 1, JobPhase::kCompleted, {ReasonCode::kNone, ReasonCode::kActionFailed});
  See(1, 2, JobPhase::kCompleted, {ReasonCode::kNone, ReasonCode::kActionFailed, ReasonCode::kNone});
  EXPECT_EQ(jobs_.outcomes[ReasonCode::kNone], 1);
  EXPECT_EQ(jobs_.outcomes[ReasonCode::kActionFailed], 0);
  EXPECT_EQ(jobs_.completed, 1);
}

TEST_F(CollectorTest, AdoptingAJobFromKubeEdgeIsNoFailure) {
  collector_.OnJob({.ref = kJob, .begun_by_kubeedge = true});
  collector_.OnJob({.ref = kJob, .status = api::JobStatus{.phase = JobPhase::kFailure}});
  EXPECT_EQ(jobs_.failed, 0);
  EXPECT_EQ(collector_.CountJobs()[kKind][JobState::kPending], 1);
}

TEST(Pages, FailWhileTheLoopIsStuckAndOnlyThen) {
  EventLoop loop;
  Pages pages(
      loop, [] { return MetricsSnapshot(); }, /*stuck_after=*/500ms);
  EXPECT_EQ(pages.Get("/healthz").status, http::kOk);
  EXPECT_TRUE(Eventually([&] { return pages.Get("/healthz").status == http::kUnavailable; }));
  EXPECT_THAT(pages.Get("/metrics").body, HasSubstr("stuck"));

  const std::jthread running([&] { loop.Run(); });
  EXPECT_TRUE(Eventually([&] { return pages.Get("/healthz").status == http::kOk; }));
  EXPECT_THAT(pages.Get("/readyz").body, HasSubstr("waiting for the API server"));
  EXPECT_EQ(pages.Get("/").status, http::kNotFound);
  loop.Stop();
}

class HttpServerTest : public ::testing::Test {
 protected:
  HttpServerTest() { Must(server_.Listen(address_)); }

  // All that comes back until the server closes the connection.
  std::string Exchange(std::string_view request) const {
    const Descriptor socket = test::ConnectTo(port_);
    test::SendAll(socket, request);
    std::string reply;
    for (char byte = 0; recv(socket.Get(), &byte, 1, 0) == 1;) reply += byte;
    return reply;
  }

  const int port_ = test::FreePort();
  const std::string address_ = fmt::format("127.0.0.1:{}", port_);
  http::Server server_{[](const http::Request& request) {
    return http::Page{http::kOk, fmt::format("<{}>", request.path)};
  }};
};

TEST_F(HttpServerTest, AnswersOnlyReadsOfBoundedSize) {
  EXPECT_THAT(Exchange("GET /readyz?verbose HTTP/1.1\r\nHost: a\r\n\r\n"), ::testing::EndsWith("</readyz>"));
  EXPECT_THAT(Exchange("HEAD /readyz HTTP/1.1\r\nHost: a\r\n\r\n"), ::testing::EndsWith("\r\n\r\n"));
  EXPECT_THAT(Exchange("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999999\r\n\r\n"),
              StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(Exchange(fmt::format("GET /{} HTTP/1.1\r\n\r\n", std::string(20'000, 'a'))),
              Not(HasSubstr("</a")));
}

TEST_F(HttpServerTest, OneClientsIdleConnectionsLeaveRoomForAnother) {
  std::vector<Descriptor> idle;
  for (unsigned count = 0; count < http::kConnectionsMax; ++count) idle.push_back(test::ConnectTo(port_));
  EXPECT_EQ(Exchange("GET /mine HTTP/1.0\r\n\r\n"), "");
  EXPECT_EQ(
      test::MustRun({"curl", "--silent", "--noproxy", "*", "--interface", "127.0.0.2", address_ + "/other"}),
      "</other>");
}

TEST_F(HttpServerTest, SaysThatAPortIsInUse) {
  const Result<> second = http::Server(nullptr).Listen(address_);
  ASSERT_FALSE(second);
  EXPECT_EQ(second.error().message, fmt::format("cannot listen on {}: Address already in use", address_));
}

TEST(ListenAddress, NeedsAPort) {
  for (const char* good : {":8080", "localhost:1", "0.0.0.0:80", "[::1]:65535"})
    EXPECT_TRUE(http::CheckListenAddress(good)) << good;
  for (const char* bad : {"8080", ":", ":0", "a:65536", "[::1]", "::1:80", "http://a:80"})
    EXPECT_FALSE(http::CheckListenAddress(bad)) << bad;
}

}  // namespace
}  // namespace edgejobs::metrics
