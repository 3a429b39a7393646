#include "broker-bridge/kube/watcher.h"

#include "tests/stack/kube/harness.h"

namespace edgejobs::kube {
namespace {

// Writes down what a Watcher reports: "+name", "-name", "synced", "healthy" and "unhealthy".
struct Observer {
  Observer(Access access, WatchOptions options)
      : client(loop, std::move(access)),
        watcher(client, std::move(options),
                {.on_object =
                     [this](JsonView object) {
                       seen.push_back("+" + object["metadata"]["name"].String());
                       last_object = object;
                     },
                 .on_deleted = [this](const ObjectId& id) { seen.push_back("-" + id.name); },
                 .on_synced = [this] { seen.emplace_back("synced"); },
                 .on_health =
                     [this](bool healthy, const Error& error) {
                       seen.emplace_back(healthy ? "healthy" : "unhealthy");
                       last_error = error;
                     }}) {}

  // All that is new, once `entry` is among it.
  std::vector<std::string> Until(const std::string& entry) {
    EXPECT_TRUE(RunUntil(loop, [&] { return std::count(seen.begin(), seen.end(), entry) > 0; })) << entry;
    return std::exchange(seen, {});
  }

  std::vector<std::string> seen;
  Json last_object;
  Error last_error;
  EventLoop loop;
  Client client;
  Watcher watcher;
};

class WatcherTest : public testing::Test {
 protected:
  void Add(const std::string& name, const std::string& value = "", const StringMap& labels = {}) {
    Must(admin_.Send(Create(maps_, ConfigMap(name, value, labels))));
  }

  const Collection maps_ = NewConfigMaps();
  BlockingClient admin_{AdminAccess()};
};

TEST_F(WatcherTest, ListsInPagesAndThenFollowsChanges) {
  for (const char* name : {"a", "b", "c"}) Add(name);
  Observer observer(AdminAccess(), {.collection = maps_, .page_size = 2});
  EXPECT_THAT(observer.Until("synced"), ElementsAre("+a", "+b", "+c", "healthy", "synced"));
  Must(admin_.Send(MergePatch(maps_, "a", ConfigMap("a", "new"))));
  Must(admin_.Send(Delete(maps_, "b")));
  Add("d", std::string(1'000'000, 'x'));
  EXPECT_THAT(observer.Until("+d"), ElementsAre("+a", "-b", "+d"));
}

// The cache may lack the latest, which the watch then brings.
TEST_F(WatcherTest, AHurriedListMissesNothing) {
  for (const char* name : {"a", "b", "c"}) Add(name);
  Observer observer(AdminAccess(), {.collection = maps_, .page_size = 2, .is_hurried = true});
  Add("d");
  EXPECT_THAT(observer.Until("+d"), testing::IsSupersetOf({"+a", "+b", "+c"}));
}

TEST_F(WatcherTest, SelectsAndCanLeaveOutAllButMetadata) {
  Add("a", "1", {{"tier", "edge"}});
  Add("b");
  Observer observer(AdminAccess(),
                    {.collection = maps_, .label_selector = "tier in (edge)", .metadata_only = true});
  EXPECT_THAT(observer.Until("synced"), ElementsAre("+a", "healthy", "synced"));
  EXPECT_EQ(observer.last_object["kind"].String(), "PartialObjectMetadata");
  observer.last_object = Json();
  Must(admin_.Send(MergePatch(maps_, "a", ConfigMap("a", "1", {{"tier", "cloud"}}))));
  Add("c", "1", {{"tier", "edge"}});
  EXPECT_THAT(observer.Until("+c"), ElementsAre("-a", "+c"));
  EXPECT_EQ(observer.last_object["kind"].String(), "PartialObjectMetadata");
}

TEST_F(WatcherTest, ShrinksPagesThatAreTooLarge) {
  for (const char* name : {"a", "b", "c"}) Add(name, std::string(60'000, 'x'));
  Observer observer(AdminAccess(), {.collection = maps_, .page_size = 4, .page_bytes_max = 100'000});
  EXPECT_THAT(observer.Until("synced"), ElementsAre("+a", "+b", "+c", "healthy", "synced"));
}

TEST_F(WatcherTest, ReportsMissingRightsOnceAndRecovers) {
  Access access = AdminAccess();
  access.impersonation_headers = {"Impersonate-User: newcomer"};
  Observer observer(access, {.collection = maps_});
  EXPECT_THAT(observer.Until("unhealthy"), ElementsAre("unhealthy"));
  EXPECT_EQ(observer.last_error.kind, ErrorKind::kDenied);
  EXPECT_THAT(observer.last_error.message, HasSubstr("cannot list"));
  Cluster().MustKubectl(
      {"create", "clusterrolebinding", "newcomer", "--clusterrole=cluster-admin", "--user=newcomer"});
  EXPECT_THAT(observer.Until("synced"), ElementsAre("healthy", "synced"));
}

TEST_F(WatcherTest, CatchesUpAfterTheServerWasKilled) {
  Add("a");
  Observer observer(AdminAccess(), {.collection = maps_});
  observer.Until("synced");
  Cluster().Kill("apiserver");
  EXPECT_THAT(observer.Until("unhealthy"), ElementsAre("unhealthy"));
  Cluster().Start("apiserver");
  Must(admin_.Send(Delete(maps_, "a")));
  Add("b");
  EXPECT_THAT(observer.Until("-a"), testing::Contains("healthy"));
  EXPECT_TRUE(
      RunUntil(observer.loop, [&] { return observer.last_object["metadata"]["name"].String() == "b"; }));
}

std::string Page(const StringMap& uids, const std::string& next = "") {
  const Json items = Json::ArrayOf(uids, [](const auto& entry) {
    return Json::Object({{"metadata", StringMap{{"name", entry.first}, {"uid", entry.second}}}});
  });
  const StringMap metadata{{"resourceVersion", "5"}, {"continue", next}};
  return FakeServer::Reply(200, Json::Object({{"metadata", metadata}, {"items", items}}).Dump());
}

TEST(WatcherFault, FindsWhatVanishedOrWasReplacedAfterA410) {
  const FakeServer server({Page({{"gone", "1"}, {"kept", "2"}, {"reborn", "3"}}),
                           FakeServer::Stream(R"({"type":"ERROR","object":{"code":410}})"),
                           Page({{"kept", "2"}, {"reborn", "4"}})});
  Observer observer(server.ClientAccess(), {.collection = {"v1", "nodes"}});
  EXPECT_THAT(observer.Until("-gone"), ElementsAre("+gone", "+kept", "+reborn", "healthy", "synced", "+kept",
                                                   "-reborn", "+reborn", "-gone", "synced"));
}

TEST(WatcherFault, StartsAgainWhenAContinueTokenHasExpired) {
  const FakeServer server({Page({{"a", "1"}}, "next"), FakeServer::Reply(410, "{}"), Page({{"b", "2"}})});
  Observer observer(server.ClientAccess(), {.collection = {"v1", "nodes"}});
  EXPECT_THAT(observer.Until("synced"), ElementsAre("+a", "+b", "-a", "healthy", "synced"));
  EXPECT_THAT(server.Requests().at(1), HasSubstr("continue=next"));
  EXPECT_THAT(server.Requests().at(2), testing::Not(HasSubstr("continue")));
}

TEST(WatcherFault, LeavesASilentWatchAndResumesFromItsBookmark) {
  const FakeServer server(
      {Page({}), FakeServer::Stream(R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}})")});
  Observer observer(server.ClientAccess(), {.collection = {"v1", "nodes"}, .watch_duration = 2s});
  EXPECT_THAT(observer.Until("unhealthy"), ElementsAre("healthy", "synced", "unhealthy"));
  ASSERT_TRUE(RunUntil(observer.loop, [&] { return server.Requests().size() >= 3; }));
  EXPECT_THAT(server.Requests().at(2), HasSubstr("resourceVersion=9"));
}

}  // namespace
}  // namespace edgejobs::kube
