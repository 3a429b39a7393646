#include "tests/support/proxy.h"

#include <gtest/gtest.h>

#include "tests/support/stack.h"

namespace edgejobs::test {
namespace {

class ProxyTest : public testing::Test {
 protected:
  Argv Fetch() const {
    return {"curl",        "--silent",     "--noproxy",
            "*",           "--output",     "/dev/null",
            "--write-out", "%{http_code}", "http://" + proxy_.Address() + "/v2/demo/app/tags/list"};
  }

  Stack stack_{{.only = "registry"}};
  Proxy proxy_{stack_.Env("REGISTRY")};
};

TEST_F(ProxyTest, FailsAndCountsRequests) {
  proxy_.FailNext(1, 429, "/tags/");
  EXPECT_EQ(MustRun(Fetch()), "429");
  EXPECT_EQ(MustRun(Fetch()), "200");
  EXPECT_EQ(proxy_.Requests("GET /v2/demo/app/"), 2);
  EXPECT_EQ(proxy_.Requests("/blobs/"), 0);
}

TEST_F(ProxyTest, StallsAtAByteAndResumes) {
  proxy_.Stall(10);
  Process fetch(Fetch());
  ASSERT_TRUE(Eventually([&] { return proxy_.BytesToClients() == 10; }));
  EXPECT_TRUE(fetch.IsRunning());
  proxy_.Trickle(2000);
  EXPECT_EQ(fetch.Wait(), 0);
  EXPECT_EQ(fetch.Output(), "200");
}

TEST_F(ProxyTest, SwallowsCutsAndRefuses) {
  proxy_.Swallow();
  Process swallowed(Fetch());
  ASSERT_TRUE(Eventually([&] { return proxy_.HasSwallowed(); }));
  proxy_.Stall();
  Process fetch(Fetch());
  ASSERT_TRUE(Eventually([&] { return proxy_.Requests() == 1; }));
  EXPECT_TRUE(swallowed.IsRunning());
  proxy_.Cut();
  EXPECT_NE(fetch.Wait(), 0);
  proxy_.Refuse();
  EXPECT_NE(test::Run(Fetch()).exit_code, 0);
  EXPECT_EQ(proxy_.BytesToClients(), 0);
}

}  // namespace
}  // namespace edgejobs::test
