#include "bench/driver/dashboard_case.h"

#include <algorithm>

#include "tests/support/browser/browser.h"
#include "tests/support/browser/dashboard.h"

namespace edgejobs::bench {
namespace {

// Browser::Await would look too seldom for a timing. This returns after the frame that shows the text.
void AwaitDrawn(const test::Browser& browser, const std::string& selector, const std::string& text) {
  browser.Run(R"(
    const [selector, text] = arguments;
    return new Promise((resolve) => {
      const look = () => document.querySelector(selector)?.textContent.includes(text)
        ? requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve)))
        : setTimeout(look, 20);
      look();
    });)",
              Json::Array({selector, text}));
}

}  // namespace

std::map<std::string, double> TimeDashboard(Rig& rig, const JobPlan& job) {
  const test::Browser browser;
  const auto written = [&](int64_t number) {
    return browser.Run("return arguments[0].toLocaleString('en')", Json::Array({number})).View().String();
  };
  const std::string enrolled = written(rig.BridgeMetric("edgejobs_nodes_enrolled"));
  const std::string in_job = written(rig.Nodes());
  std::map<std::string, double> readings;
  double began = Seconds();
  const auto note = [&](const char* quantity) {
    readings[quantity] = std::max(readings[quantity], Seconds() - began);
    began = Seconds();
  };

  test::Dashboard dashboard(rig.Stack());
  browser.Open(dashboard.Address());
  AwaitDrawn(browser, ".targets", "nodes");
  readings["first_view_seconds"] = Seconds() - began;
  AwaitDrawn(browser, ".tile", " of " + enrolled);
  note("all_nodes_seconds");
  browser.Open(dashboard.Address("#/nodes?sort=-version&search=sim-"));
  AwaitDrawn(browser, ".title", in_job);
  note("page_seconds");
  browser.Open(dashboard.Address("#/nodes/sim-000001"));
  AwaitDrawn(browser, "main", job.name);
  note("page_seconds");
  browser.Open(dashboard.Address("#/rollouts/imageprepulljob/" + job.name));
  AwaitDrawn(browser, ".heading", in_job + " nodes");
  note("page_seconds");

  for (const auto& [command, button] : {std::pair("pause", "Resume"), std::pair("resume", "Pause")}) {
    rig.Stack().MustKubectl({"edgejobs", command, job.name});
    began = Seconds();
    AwaitDrawn(browser, ".title .buttons", button);
    note("change_seconds");
  }
  readings["plugin_mib"] = MemoryMib(dashboard.Program().Pid(), "VmHWM");
  if (const auto errors = browser.TakeErrors(); !errors.empty())
    throw std::runtime_error("the page logged: " + errors.front());
  return readings;
}

}  // namespace edgejobs::bench
