// Each page and each action, in a browser.
#include <fstream>
#include <set>

#include "tests/stack/dashboard/fixture.h"
#include "tests/support/agent_command.h"
#include "tests/support/changes.h"
#include "tests/support/plans.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Pages : public InBrowser {
 protected:
  void TearDown() override {
    InBrowser::TearDown();
    EXPECT_EQ(dashboard_.Program().Stop(), 0) << dashboard_.Program().Errors();
    stack_.MustKubectl(Words("delete nodeplans,ippj,nuj,cuj,enrollmenttokens --all"));
  }

  std::string Plugin(const std::string& command) const {
    return stack_.MustKubectl(Concat({"edgejobs"}, Words(command)));
  }
  void Visit(const std::string& page) const { browser_.Open(dashboard_.Address("#/" + page)); }
  void ResetDemos() const {
    stack_.MustKubectl(Words("delete nodeplans,nuj --all"));
    for (const std::string& node : Numbered(3, "edge-")) Demo(stack_, node).Reset();
  }

  void AwaitRows(const std::vector<std::string>& names) const {
    std::vector<std::string> rows;
    EXPECT_TRUE(Eventually([&] {
      rows = browser_
                 .Run(
                     "return [...document.querySelectorAll('tbody td:first-child')].map((cell) => "
                     "cell.innerText)")
                 .View()
                 .Strings();
      return rows == names;
    })) << browser_.Address()
        << ": " << Join(rows, ", ");
  }
  // Until the map's first cell has the colour of this tone.
  void AwaitFirstCell(const std::string& tone) const {
    const char* script = R"(
      const canvas = document.querySelector("node-map")?.shadowRoot.querySelector("canvas");
      if (!canvas) return false;
      const pen = Object.assign(document.createElement("canvas"), {width: 1, height: 1}).getContext("2d");
      pen.drawImage(canvas, -13, -3);
      const colour = "#" + [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)].map((part) => part.toString(16).padStart(2, "0")).join("");
      return colour === getComputedStyle(document.body).getPropertyValue("--" + arguments[0]);)";
    EXPECT_TRUE(Eventually([&] { return browser_.Run(script, Json::Array({tone})).View().Bool(); })) << tone;
  }

  const Stack& stack_ = SharedStack();
  Dashboard dashboard_{stack_};
  const TempDir files_;
};

TEST_F(Pages, TheOverviewFollowsTheFleetAndLeadsToItsNodes) {
  Visit("");
  browser_.Await("Nodes online 3 of 3");
  browser_.Await("Nothing has been rolled out");
  stack_.Stop("edge-3");
  stack_.Kill("demo-2");
  browser_.Click(".tile a", "1 offline");
  AwaitRows({"edge-3"});
  stack_.Start("edge-3");

  Visit("");
  browser_.Click(".tile a", "In trouble 1");
  AwaitRows({"edge-2"});
  browser_.Await("demo is unhealthy", "td");
  stack_.Start("demo-2");

  Plugin("upgrade v2.0.0 --target demo --nodes edge-1 --name first");
  Visit("");
  browser_.Await("first Completed", ".rollouts li");
  browser_.Click(".targets a", "v2.0.0 1");
  AwaitRows({"edge-1"});

  Plugin(fmt::format("pull {} -l site=north --site-label site --name shared",
                     stack_.PushImage("shared:v1", 1 << 20)));
  Visit("");
  browser_.Click(".tile a", "Bytes saved 1.0 MiB");
  browser_.Await("Only the jobs that have saved bytes");
  EXPECT_THAT(browser_.Text(".rollouts"), testing::AllOf(HasSubstr("shared"), Not(HasSubstr("first"))));
  ResetDemos();
}

TEST_F(Pages, AJobIsSteeredAndItsMapChangesLive) {
  Plugin("upgrade v2.0.0 --target demo --all --name up --require-confirmation --no-wait");
  Visit("rollouts");
  browser_.Click(".rollouts a", "up");
  browser_.Await("3 nodes Waiting confirmation", ".groups li");
  EXPECT_EQ(browser_.Text("figcaption"), "north 2 nodes");

  EXPECT_THAT(Ask("Pause"), HasSubstr("3 nodes"));
  browser_.Press({kEscapeKey});
  EXPECT_FALSE(stack_.Get("nuj", "up")["spec"]["rollout"]["paused"].Bool());
  EXPECT_THAT(Act("Pause", "3 nodes", "pause nodeupgradejob/up"), HasSubstr("up paused"));
  browser_.Await("paused", "main .notice");
  Act("Resume", "3 nodes", "resume nodeupgradejob/up");
  Act("Cancel job", "3 nodes", "cancel nodeupgradejob/up");
  browser_.Await("Failure", "h1");
  Act("Retry", "3 nodes", "retry nodeupgradejob/up");
  AwaitStatus(stack_, "nodeupgradejobs/up", "its second run",
              [](JsonView status) { return status["run"].Integer() == 2; });
  Act("Confirm", "3 nodes", "confirm nodeupgradejob/up");
  browser_.Await("Completed", "h1");
  AwaitFirstCell("good");
  EXPECT_EQ(Demo(stack_, "edge-3").Version(), "v2.0.0");
  EXPECT_EQ(browser_.Text(".title .buttons"), "");

  browser_.Run("document.querySelector('figcaption a').focus()");
  browser_.Press({kTabKey, kRightKey});
  browser_.Await("edge-2: succeeded", "#tip");
  browser_.Press({kEnterKey});
  browser_.Await("edge-2", "h1");
  browser_.Await("up upgrade demo to v2.0.0 Succeeded", "tr");
  ResetDemos();
  Visit("rollouts/nodeupgradejob/up");
  browser_.Await("it may have been deleted");
}

TEST_F(Pages, APlanShowsItsStagesAndFailuresAndGoesBack) {
  Plugin("plan tills --all --target demo --version v2.0.0 --canary 1");
  Visit("rollouts/nodeplan/tills");
  browser_.Await("3 matching", ".legend");
  AwaitFirstCell("good");
  Act("Pause", "0 nodes", "pause nodeplan/tills");
  browser_.Await("revision 1, paused", ".title");
  Plugin("plan tills --version v3.0.0 --no-wait");
  browser_.Await("Paused demo v3.0.0 · revision 2", ".title");
  Act("Resume", "3 nodes", "resume nodeplan/tills");

  browser_.Await("Stopped", "h1");
  browser_.Await("Stage 1 Stopped 1 node 1 failed", ".stages li");
  browser_.Await("What to do: If the service is just slow to start, raise the target's startTimeout.",
                 ".groups li");
  AwaitFirstCell("bad");
  browser_.Click(".groups a", "1 node");
  AwaitRows({"edge-1"});
  browser_.Run("history.back()");

  Act("Retry", "3 nodes", "retry nodeplan/tills");
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(Demo(stack_, "edge-1").Starts(), "v3.0.0") == 2; }));

  AwaitPlan(stack_, "tills", "its second stop", [](JsonView status) {
    return status["retries"].Integer() == 1 && status["phase"].String() == "Stopped";
  });
  EXPECT_THAT(Ask("Undo to revision 1"),
              testing::AllOf(HasSubstr("it skips the stages"),
                             HasSubstr("undo nodeplan/tills --to-revision 1 --no-wait")));
  Agree();
  browser_.Await("Ready", "h1");
  browser_.Await("3 demo v2.0.0 current, undo to 1", "tr");
  EXPECT_EQ(browser_.Text(".title .buttons"), "Pause");
  EXPECT_THAT(Ask("Go back", "td"),
              HasSubstr("3 nodes. The plan goes back to demo v3.0.0. Warning: that revision stopped"));
  Visit("nodes");
  EXPECT_TRUE(Eventually([&] { return browser_.Text("dialog[open]").empty(); }));
  ResetDemos();
}

TEST_F(Pages, TheNodesAreSearchedSortedFilteredAndExported) {
  const std::string image = stack_.PushImage("rare:v1");
  Plugin("pull --nodes edge-2 " + image);
  Visit("nodes");
  AwaitRows({"edge-1", "edge-2", "edge-3"});
  browser_.Click("th a", "Name");
  AwaitRows({"edge-3", "edge-2", "edge-1"});
  browser_.Type("[name=search]", "SOUTH");
  AwaitRows({"edge-3"});
  browser_.Type("[name=search]", "");
  browser_.Type("[name=has-image]", image);
  AwaitRows({"edge-2"});
  browser_.Type("[name=has-image]", "");
  browser_.Type("[name=selector]", "site in (");
  browser_.Await("the labels:", "[role=alert]");
  browser_.Type("[name=selector]", "site=north");
  browser_.Type("[name=target]", "demo");
  browser_.Type("[name=version]", "v1.0.0");
  AwaitRows({"edge-2", "edge-1"});

  const std::string address = browser_.Address();
  browser_.Open("about:blank");
  browser_.Open(address);
  AwaitRows({"edge-2", "edge-1"});
  browser_.Click("th a", "Name");
  AwaitRows({"edge-1", "edge-2"});
  EXPECT_THAT(Ask("Export CSV"), HasSubstr("This touches 2 nodes."));
  const std::string command = browser_.Text("dialog .command");
  browser_.Click("dialog .yes");
  const std::string csv = browser_.TakeDownload("nodes.csv");
  EXPECT_EQ(Occurrences(csv, "\nedge-"), 2);
  EXPECT_EQ(csv, stack_.Run({"sh", "-c", command}).out) << command;
}

TEST_F(Pages, ANodeIsDiagnosedAndWhatItSaysStaysText) {
  const std::string markup = "<img src=x onerror=document.title=1>";
  std::ofstream(Demo(stack_, "edge-1").Path("greetings.log"), std::ios::app) << markup << "\n";
  Visit("nodes/edge-1");
  browser_.Await("demo v1.0.0 Healthy", "tr");
  browser_.Await("site=north", ".chips");
  EXPECT_THAT(Act("Diagnose", "1 node", "diagnose edge-1"), HasSubstr("Recent log:"));
  EXPECT_THAT(Act("Read logs", "1 node", "logs edge-1 --target demo", "td"), HasSubstr(markup));

  Plugin("enroll liar --output " + files_.Path("join"));
  const Json target = Json::Object({{"name", "app"}, {"version", markup}, {"healthy", true}});
  const Json inventory =
      Json::Object({{"key", stack_.Get("edgenode", "liar")["spec"]["publicKey"].String().substr(0, 8)},
                    {"targets", Json::Array({target})},
                    {"system", StringMap{{"os", "=cmd()"}}}});
  stack_.Stop("bridge");
  stack_.MustKubectl({"patch", "edgenode", "liar", "--subresource=status", "--type=merge", "-p",
                      Json::Object({{"status", Json::Object({{"inventory", inventory}})}}).Dump()});
  for (const char* page : {"", "nodes/liar", "nodes"}) {
    Visit(page);
    browser_.Await(markup);
    EXPECT_EQ(browser_.Run("return document.querySelectorAll('main img').length").View().Integer(), 0);
  }
  Ask("Export CSV");
  browser_.Click("dialog .yes");
  EXPECT_THAT(browser_.TakeDownload("nodes.csv"), HasSubstr(",'=cmd(),"));
  stack_.MustKubectl(Words("delete edgenode liar"));
  stack_.Start("bridge");
}

TEST_F(Pages, RequestsAreApprovedReplacedAndDenied) {
  Plugin("token create shops --label fleet=prod --output " + files_.Path("token"));
  const auto boot = [&](const std::string& node, const std::string& device) {
    return std::make_unique<Process>(
        Concat(AgentCommand(stack_, files_.Path("token"), files_.Path(device)), {"--node-name", node}));
  };
  const std::array devices{boot("shop-1", "a"), boot("shop-2", "b"), boot("shop-3", "c"),
                           boot("shop-4", "d")};
  Visit("");
  browser_.Click(".tile a", "Requests that wait 4");
  browser_.Await("shops Valid 4 of 1,000", "tr");
  EXPECT_THAT(Ask("Approve", "td"), HasSubstr("becomes the node shop-1."));
  Agree();
  browser_.Await("3", ".count");
  EXPECT_THAT(Ask("Deny"), HasSubstr("kubectl edgejobs deny shop-2-"));
  Agree();
  browser_.Await("Denied", "td");

  // One that asks after the question is not approved unseen.
  EXPECT_THAT(Ask("Approve all"), HasSubstr("2 nodes"));
  const auto late = boot("shop-5", "e");
  browser_.Await("3", ".count");
  EXPECT_THAT(Agree("Failed"), HasSubstr("nothing was done"));
  EXPECT_THAT(Ask("Approve all"),
              testing::ContainsRegex("3 nodes.* approve shop-3-[^ ]+ shop-4-[^ ]+ shop-5-"));
  EXPECT_EQ(Occurrences(Agree(), " created"), 3);

  AwaitOnline(stack_, "shop-1");
  const auto spare = boot("shop-1", "f");
  EXPECT_THAT(Ask("Replace"), HasSubstr("is revoked for good"));
  EXPECT_THAT(Agree(), HasSubstr("shop-1 replaced"));
  EXPECT_TRUE(devices[1]->EventuallyPrints("denied"));
  stack_.MustKubectl(Words("delete edgenodes -l fleet=prod"));
}

TEST_F(Pages, EachFitsANarrowWindowInBothThemes) {
  Plugin("plan narrow --all --canary 1 --images " + stack_.Env("REGISTRY") + "/demo/app:v1");
  std::set<std::string> backgrounds;
  for (const bool is_dark : {false, true}) {
    browser_.Emulate(360, is_dark);
    for (const auto& [page, title] : StringMap{{"", "Overview"},
                                               {"rollouts", "Rollouts"},
                                               {"rollouts/nodeplan/narrow", "narrow"},
                                               {"nodes", "Nodes"},
                                               {"nodes/edge-1", "edge-1"},
                                               {"enrollment", "Enrolment"}}) {
      Visit(page);
      browser_.Await(title, "h1");
      EXPECT_LE(browser_
                    .Run("return Math.max(document.documentElement.scrollWidth, "
                         "...[...document.querySelectorAll('main button')].map((button) => "
                         "Math.floor(button.getBoundingClientRect().right)))")
                    .View()
                    .Integer(),
                360)
          << page;
    }
    backgrounds.insert(
        browser_.Run("return getComputedStyle(document.documentElement).backgroundColor").View().String());
    Visit("rollouts/nodeplan/narrow");
    AwaitFirstCell("good");
  }
  EXPECT_EQ(backgrounds.size(), 2);
}

class NewCluster : public InBrowser {};

TEST_F(NewCluster, ShowsTheNextStepAndSaysWhatIsOutOfReach) {
  const Stack stack({.only = "apiserver"});
  Dashboard dashboard(stack);
  browser_.Open(dashboard.Address());
  browser_.Await("Install this release's Helm chart", "#alerts");
  stack.MustKubectl({"apply", "-f", SourcePath("schemas/crds")});
  browser_.Await("kubectl edgejobs token create");

  stack.Kill("apiserver");
  browser_.Await("The cluster is out of reach.", "#alerts");
  stack.Start("apiserver");
  EXPECT_TRUE(Eventually([&] { return browser_.Text("#alerts").empty(); })) << browser_.Text();
  EXPECT_THAT(browser_.TakeErrors(), testing::IsEmpty());

  EXPECT_EQ(dashboard.Program().Stop(), 0);
  browser_.Await("The dashboard has stopped.", "#alerts");
  browser_.Open("about:blank");
  EXPECT_THAT(browser_.TakeErrors(), testing::Each(HasSubstr("net::ERR_")));
}

}  // namespace
}  // namespace edgejobs::test
