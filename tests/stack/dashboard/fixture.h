#pragma once

#include <gmock/gmock.h>

#include "tests/support/browser/browser.h"
#include "tests/support/browser/dashboard.h"
#include "tests/support/jobs.h"
#include "tests/support/must.h"

namespace edgejobs::test {

// Three real nodes: edge-1 and edge-2 at the site north, and edge-3 at the site south.
inline const Stack& SharedStack() {
  static const std::unique_ptr<Stack> stack = [] {
    auto made = std::make_unique<Stack>(StackOptions{.nodes = 3});
    made->MustKubectl(Words("label edgenode edge-1 edge-2 site=north"));
    made->MustKubectl(Words("label edgenode edge-3 site=south"));
    return made;
  }();
  return *stack;
}

// Any error in the browser's console fails the test.
class InBrowser : public testing::Test {
 protected:
  static const Browser& SharedBrowser() {
    static const Browser browser;
    return browser;
  }

  // A page that outlived its dashboard would log errors.
  void TearDown() override {
    EXPECT_THAT(browser_.TakeErrors(), testing::IsEmpty());
    browser_.Open("about:blank");
    browser_.Emulate(1280, false);
    browser_.TakeErrors();
  }

  // Presses the button, and gives the question that it brings.
  std::string Ask(const std::string& label, const std::string& within = "main") const {
    browser_.Click(within + " button", label);
    browser_.Await("This touches", "dialog[open]");
    return browser_.Text("dialog");
  }
  // Says yes, and gives what the command has printed.
  std::string Agree(const std::string& outcome = "Succeeded") const {
    browser_.Click("dialog .yes");
    browser_.Await("", "dialog .output");
    std::string output = browser_.Text("dialog .output");
    EXPECT_EQ(browser_.Text("dialog .badge"), outcome) << output;
    browser_.Click("dialog button", "Close");
    return output;
  }
  // `command` is how its command line begins, after `kubectl edgejobs`.
  std::string Act(const std::string& label, const std::string& nodes, const std::string& command,
                  const std::string& within = "main") const {
    EXPECT_THAT(Ask(label, within),
                testing::AllOf(testing::HasSubstr("This touches " + nodes + "."),
                               testing::HasSubstr("kubectl edgejobs " + command + " --context=stack")));
    return Agree();
  }

  const Browser& browser_ = SharedBrowser();
};

}  // namespace edgejobs::test
