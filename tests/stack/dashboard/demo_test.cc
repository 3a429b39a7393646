#include "tests/stack/dashboard/fixture.h"

#include <csignal>
#include <regex>
#include "common/base/files.h"

namespace edgejobs::test {
namespace {

class DashboardDemo : public InBrowser {};

// Its plan has more nodes that differ than a status names.
TEST_F(DashboardDemo, HasALivelyFleetWhoseMapAgreesWithItsCounts) {
  const TempDir folder;
  Process demo(
      {SourcePath("scripts/lib/run-demo"), ProgramPath(""), "--dashboard", "0", "0", "PATH=/nowhere"},
      {.environment = {{"TMPDIR", folder.Path()}}});
  std::string output;
  std::smatch address;
  ASSERT_TRUE(Eventually([&] {
    return std::regex_search(output = demo.Output(), address,
                             std::regex("http://127.0.0.1:[0-9]+/[0-9a-f]+/"));
  })) << output;
  browser_.Open(address.str());
  browser_.Await("Requests that wait 2");
  browser_.Click(".rollouts a", "tills");
  browser_.Await("Stage 3 Current");
  const char* counts = R"(
    const labels = [...document.querySelectorAll("node-map")].map((map) => map.ariaLabel).join();
    const cells = [...labels.matchAll(/(\d+) matching/g)].reduce((sum, match) => sum + Number(match[1]), 0);
    return [cells, parseInt(document.querySelector(".card .legend a").innerText), document.querySelectorAll("node-map").length];)";
  Json seen;
  EXPECT_TRUE(Eventually([&] {
    seen = browser_.Run(counts);
    return seen.View().At(0).Integer() > 30 && seen.View().At(0).Integer() < 150 &&
           seen.View().At(0).Integer() == seen.View().At(1).Integer();
  })) << seen.Dump();
  EXPECT_GT(seen.View().At(2).Integer(), 4);
  InBrowser::TearDown();
  demo.Signal(SIGTERM);
  demo.Wait();
  EXPECT_THAT(Must(NamesIn(folder.Path())), testing::IsEmpty());
}

}  // namespace
}  // namespace edgejobs::test
