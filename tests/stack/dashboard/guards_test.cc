// Who can use the dashboard, and for what.
#include "common/base/files.h"
#include "tests/stack/dashboard/fixture.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Guards : public InBrowser {
 protected:
  void SetUp() override {
    stack_.MustKubectl({"edgejobs", "pull", stack_.Env("REGISTRY") + "/demo/app:v1", "--all", "--name",
                        "held", "--paused", "--no-wait"});
  }
  void TearDown() override {
    InBrowser::TearDown();
    stack_.MustKubectl(Words("delete ippj held"));
  }

  static std::string Curl(const std::string& address, const Argv& flags = {}, const Argv& wrapper = {}) {
    return MustRun(Concat(Concat(wrapper, {"curl", "--disable", "--silent", "--include", "--noproxy", "*",
                                           "--path-as-is", address}),
                          flags));
  }
  static Json Call(const Dashboard& dashboard, const std::string& path, const Argv& flags = {}) {
    const std::string reply = Curl(dashboard.Address(path), flags);
    return Must(Json::Parse(reply.substr(reply.find("\r\n\r\n"))));
  }
  // As the page asks for it, once the user has agreed.
  static std::string ResumePath(const Dashboard& dashboard) {
    const std::string path = "api/action?verb=resume&subject=imageprepulljob/held";
    Json preview;
    EXPECT_TRUE(Eventually([&] { return (preview = Call(dashboard, path))["nodes"].Integer() == 3; }))
        << preview.Dump();
    return path + "&nodes=3&question=" + preview["question"].String();
  }
  static Json Resume(const Dashboard& dashboard) {
    return Call(dashboard, ResumePath(dashboard), {"-X", "POST", "-H", "Origin: " + dashboard.Origin()});
  }
  bool IsPaused() const { return stack_.Get("ippj", "held")["spec"]["rollout"]["paused"].Bool(); }

  const Stack& stack_ = SharedStack();
  const TempDir files_;
};

TEST_F(Guards, NeedsItsTokenItsHostAndItsOrigin) {
  Dashboard dashboard(stack_);
  const std::string origin = dashboard.Origin();
  const std::string port = origin.substr(origin.rfind(':') + 1);
  EXPECT_THAT(Words(MustRun({"ss", "-Hltn", "sport", "=", port})), testing::Contains("127.0.0.1:" + port));
  EXPECT_NE(dashboard.Address().substr(origin.size()), Dashboard(stack_).Address().substr(origin.size()));
  EXPECT_THAT(Curl(dashboard.Address()),
              testing::AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("default-src 'none'; script-src 'self';"),
                             HasSubstr("frame-ancestors 'none'")));
  for (const char* path : {"/", "//", "/app.js", "/api/pages/", "/0123456789abcdef0123456789abcdef/"})
    EXPECT_THAT(Curl(origin + path), StartsWith("HTTP/1.1 403")) << path;
  for (const char* path : {"../../etc/passwd", "troubleshooting.md"})
    EXPECT_THAT(Curl(dashboard.Address(path)), StartsWith("HTTP/1.1 404"));
  for (const std::string& header : {"Host: rebound.example:" + port,
                                    std::string("Origin: http://127.0.0.1:1"), std::string("Origin: null")})
    EXPECT_THAT(Curl(dashboard.Address("api/pages/"), {"-H", header}), StartsWith("HTTP/1.1 403")) << header;

  const std::string resume = dashboard.Address(ResumePath(dashboard));
  EXPECT_THAT(Curl(resume, {"-X", "POST"}), StartsWith("HTTP/1.1 403"));
  EXPECT_THAT(Curl(resume), HasSubstr("\"effect\""));
  for (const char* order : {"verb=revoke&subject=edge-1", "verb=diagnose&subject=--help",
                            "verb=logs&subject=edge-1&detail=--help"})
    EXPECT_TRUE(Call(dashboard, std::string("api/action?") + order)["error"].Exists()) << order;
  EXPECT_TRUE(IsPaused());
}

TEST_F(Guards, AnAnswerToAnOldQuestionDoesNothing) {
  const Dashboard dashboard(stack_);
  browser_.Open(dashboard.Address("#/rollouts/imageprepulljob/held"));
  Ask("Resume");
  const std::string asked = ResumePath(dashboard);
  stack_.MustKubectl(Words(R"(patch ippj held --type=merge -p {"spec":{"ttlSecondsAfterFinished":600}})"));
  EXPECT_TRUE(Eventually([&] { return ResumePath(dashboard) != asked; }));
  EXPECT_THAT(Agree("Failed"), HasSubstr("nothing was done"));
  EXPECT_TRUE(IsPaused());
  InBrowser::TearDown();
}

TEST_F(Guards, TheBrowsersAddressWorksOnceAndOnlyForItsUser) {
  Must(ReplaceFile(files_.Path("xdg-open"),
                   fmt::format("#!/bin/sh\nprintf %s \"$1\" >{}\n", files_.Path("opened")), 0755));
  const Dashboard dashboard(stack_, {}, {{"PATH", files_.Path() + ":/usr/bin:/bin"}});
  ASSERT_TRUE(Eventually([&] { return !ReadFile(files_.Path("opened")).value_or("").empty(); }));
  const std::string opened = files_.Read("opened");
  EXPECT_THAT(dashboard.Address(), testing::Not(StartsWith(opened)));
  EXPECT_THAT(Curl(opened, {}, {"setpriv", "--reuid=65534"}), StartsWith("HTTP/1.1 403"));
  browser_.Open(opened);
  browser_.Await("Overview", "h1");
  EXPECT_EQ(browser_.Address(), dashboard.Address());
  EXPECT_THAT(Curl(opened), StartsWith("HTTP/1.1 403"));
  InBrowser::TearDown();
}

TEST_F(Guards, AViewerAndAReadOnlyDashboardChangeNothing) {
  stack_.MustKubectl(Words("create clusterrolebinding viewer --clusterrole=edgejobs-viewer --user=vic"));
  for (const auto& [flag, why] :
       StringMap{{"--as=vic", "Your role may not patch"}, {"--read-only", "--read-only"}}) {
    const Dashboard dashboard(stack_, {"--no-browser", flag});
    for (const char* page : {"#/rollouts/imageprepulljob/held", "#/nodes/edge-1"}) {
      browser_.Open(dashboard.Address(page));
      browser_.Await(page[2] == 'r' ? "Resume" : "Diagnose",
                     fmt::format("button[aria-disabled=true][title*='{}']", why));
      EXPECT_TRUE(Eventually([&] {
        return browser_.Text("main button:not([aria-disabled])").empty() && browser_.Text("#alerts").empty();
      })) << browser_.Text();
    }
    EXPECT_THAT(Ask("Diagnose"), HasSubstr(why));
    EXPECT_EQ(browser_.Text("dialog .yes"), "");
    EXPECT_THAT(Resume(dashboard)["error"].String(), HasSubstr(why));
    InBrowser::TearDown();
  }
  EXPECT_TRUE(IsPaused());
}

TEST_F(Guards, ActsWithItsOwnCredentialsAndContextAndShowsNoSecret) {
  stack_.MustKubectl(Words("create serviceaccount ci"));
  stack_.MustKubectl(
      Words("create clusterrolebinding ci --clusterrole=edgejobs-ci --serviceaccount=default:ci"));
  const std::string token(Trim(stack_.MustKubectl(Words("create token ci"))));
  const std::string config =
      files_.Write("kubeconfig", stack_.MustKubectl(Words("config view --raw --flatten")));
  stack_.MustKubectl({"--kubeconfig", config, "config", "unset", "users"});
  stack_.MustKubectl({"--kubeconfig", config, "config", "set-context", "stack", "--user="});
  const Dashboard dashboard(stack_, {"--no-browser", "--kubeconfig", config, "--token", token});
  browser_.Open(dashboard.Address("#/rollouts/imageprepulljob/held"));
  browser_.Await("You may not watch enrollmentrequests, enrollmenttokens.", "#alerts");

  stack_.MustKubectl({"--kubeconfig", config, "config", "set", "current-context", "elsewhere"});
  EXPECT_THAT(Ask("Resume"), testing::Not(HasSubstr(token)));
  Agree();
  EXPECT_FALSE(IsPaused());
  EXPECT_THAT(Call(dashboard, "api/pages/").Dump(), testing::Not(HasSubstr(token)));
  InBrowser::TearDown();
}

}  // namespace
}  // namespace edgejobs::test
