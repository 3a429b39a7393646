#include "broker-bridge/kube/client.h"
#include "common/base/clock.h"
#include "tests/stack/kube/harness.h"

namespace edgejobs::kube {
namespace {

const Collection kNodes{"v1", "nodes"};

TEST(Request, KeepsNamesAndSelectorsAsText) {
  EXPECT_EQ(Must(Get({"edgejobs.io/v1", "edgenodes", "a"}, "b c?d#").With("x", "k=v&y").Target()),
            "/apis/edgejobs.io/v1/namespaces/a/edgenodes/b%20c%3Fd%23?x=k%3Dv%26y");
  for (const char* name : {"", ".", "..", "a/b", "%2F"}) EXPECT_FALSE(Delete(kNodes, name).Target()) << name;
}

TEST(Client, WritesAndReadsWithFences) {
  const Collection maps = NewConfigMaps();
  BlockingClient client(AdminAccess());
  const Json created = Must(client.Send(Create(maps, ConfigMap("a.b", "1"))));
  EXPECT_TRUE(FailsWith(client.Send(Create(maps, ConfigMap("a.b"))), ErrorKind::kConflict, "already exists"));

  EXPECT_EQ(Must(client.Send(MergePatch(maps, "a.b", ConfigMap("a.b", "2"))))["data"]["value"].String(), "2");
  EXPECT_TRUE(FailsWith(client.Send(Put(maps, "a.b", created.Dump())), ErrorKind::kConflict, "modified"));
  const Json replace = Json::Object({{"op", "replace"}, {"path", "/data/value"}, {"value", "3"}});
  EXPECT_EQ(Must(client.Send(JsonPatch(maps, "a.b", Json::Array({replace}))))["data"]["value"].String(), "3");

  EXPECT_TRUE(FailsWith(client.Send(Delete(maps, "a.b", {.uid = "other"})), ErrorKind::kConflict, "UID"));
  EXPECT_TRUE(client.Send(Delete(maps, "a.b", {.uid = created["metadata"]["uid"].String()})));
  EXPECT_TRUE(FailsWith(client.Send(Get(maps, "a.b")), ErrorKind::kNotFound, "\"a.b\" not found"));
}

TEST(Client, HandlesLargeAndInvalidObjects) {
  const Collection maps = NewConfigMaps();
  BlockingClient client(AdminAccess());
  Must(client.Send(Create(maps, ConfigMap("a"))));
  Json large = ConfigMap("a", std::string(1'040'000, 'x'));
  EXPECT_EQ(Must(client.Send(Put(maps, "a", large.Dump()).MetadataOnly()))["kind"].String(),
            "PartialObjectMetadata");
  EXPECT_EQ(Must(client.Send(Get(maps, "a")))["data"].Dump(), large["data"].Dump());

  Request bounded = Get(maps, "a");
  bounded.reply_bytes_max = 4096;
  EXPECT_TRUE(FailsWith(client.Send(bounded), ErrorKind::kInvalid, "limit of 4 KiB"));
  EXPECT_TRUE(FailsWith(client.Send(Put(maps, "a", large.Set("typo", 1).Dump()).Strict()),
                        ErrorKind::kInvalid, "typo"));
  EXPECT_TRUE(FailsWith(client.Send(Create(maps, ConfigMap("Upper"))), ErrorKind::kInvalid, "RFC 1123"));

  const Json spec = Json::Object({{"providerID", std::string(1'700'000, 'x')}});
  const Json node = Json::Object({{"metadata", Json::Object({{"name", "large"}})}, {"spec", spec}});
  EXPECT_TRUE(FailsWith(client.Send(Create(kNodes, node)), ErrorKind::kInvalid, "too large"));
}

TEST(Client, AnswersEveryQueuedRequestOnTheLoop) {
  const Collection maps = NewConfigMaps();
  EventLoop loop;
  Client client(loop, AdminAccess());
  int answered = 0;
  for (int i = 0; i < 50; ++i) {
    client.Send(Create(maps, ConfigMap(std::to_string(i))), [&](const Result<Json>& reply) {
      EXPECT_TRUE(reply);
      ++answered;
    });
  }
  ASSERT_TRUE(RunUntil(loop, [&] { return answered == 50; }));
  int visited = 0;
  Must(
      BlockingClient(AdminAccess()).ForEachItem(List(maps).With("limit", "7"), [&](JsonView) { ++visited; }));
  EXPECT_EQ(visited, 50);
}

TEST(ClientFault, WaitsAsLongAsA429Asks) {
  const FakeServer server({FakeServer::Reply(429, "slow down", "Retry-After: 2\r\n"),
                           FakeServer::Reply(200, "{}"),
                           FakeServer::Reply(429, "slow down", "Retry-After: 86400\r\n")});
  BlockingClient client(server.ClientAccess());
  const Instant start = ReadClocks().instant;
  EXPECT_TRUE(client.Send(List(kNodes)));
  EXPECT_GE(ReadClocks().instant - start, 2s);
  EXPECT_TRUE(FailsWith(client.Send(List(kNodes).Within(9s)), ErrorKind::kUnavailable, "HTTP 429 slow down"));
}

TEST(ClientFault, NeverRepeatsAWriteThatMayHaveHappened) {
  const FakeServer server({FakeServer::Reply(500, R"({"message":"etcd timed out"})")});
  Access access = server.ClientAccess();
  access.token.content = "secret";
  BlockingClient client(access);
  EXPECT_TRUE(FailsWith(client.Send(Put(kNodes, "a", "{}")), ErrorKind::kUnavailable, "etcd timed out"));
  EXPECT_THAT(server.Requests(), ElementsAre(testing::Not(HasSubstr("secret"))));
  EXPECT_TRUE(FailsWith(client.Send(List(kNodes).Within(200ms)), ErrorKind::kUnavailable, "within 0.2 s"));
}

TEST(ClientFault, TunnelsThroughTheProxy) {
  const FakeServer proxy({FakeServer::Reply(403, "")});
  const FakeServer server({});
  const std::string address = server.ClientAccess().server.substr(std::string_view("http://").size());
  BlockingClient client({.server = "https://" + address, .proxy_url = proxy.ClientAccess().server});
  EXPECT_TRUE(FailsWith(client.Send(List(kNodes)), ErrorKind::kUnavailable, "403"));
  EXPECT_THAT(proxy.Requests(), ElementsAre(HasSubstr("CONNECT " + address)));
}

TEST(ClientFault, BoundsConcurrencyAndCallsNothingAfterDestruction) {
  const FakeServer server({});
  EventLoop loop;
  {
    Client client(loop, server.ClientAccess());
    const auto never = [](const Result<Json>& /*reply*/) { ADD_FAILURE(); };
    client.Send(Get(kNodes, ".."), never);  // Its failure waits on the loop.
    for (int i = 0; i < 40; ++i) client.Send(List(kNodes).Within(1h), never);
    ASSERT_TRUE(test::Eventually([&] { return server.Requests().size() >= 16; }));
    client.Send(Get(kNodes, "urgent").Urgent().Within(1h), never);
    ASSERT_TRUE(test::Eventually([&] { return server.Requests().size() >= 17; }));
    EXPECT_THAT(server.Requests().at(16), HasSubstr("urgent"));
  }
  loop.Stop();
  loop.Run();
}

TEST(ClientFault, HoldsAStreamBackWhileTheLoopLags) {
  std::string lines;
  for (int i = 0; i < 40; ++i) lines += Json::Array({i, std::string(600'000, 'x')}).Dump() + "\n";
  const FakeServer server({FakeServer::Stream(lines)});
  EventLoop loop;
  Client client(loop, server.ClientAccess());
  Call call(client);
  int64_t next = 0;
  call.Start(
      List(kNodes), [](const Reply& /*reply*/) { ADD_FAILURE(); },
      [&](const std::vector<Json>& batch) {
        EXPECT_LE(batch.size(), 3U);
        for (const Json& line : batch) EXPECT_EQ(line.View().At(0).Integer(), next++);
        std::this_thread::sleep_for(20ms);  // This is the lag.
      });
  EXPECT_TRUE(RunUntil(loop, [&] { return next == 40; }));
}

}  // namespace
}  // namespace edgejobs::kube
