#pragma once

#include "common/base/text.h"
#include "tests/support/paths.h"
#include "tests/support/stack.h"

namespace edgejobs::test {

// `kubectl edgejobs dashboard` on a stack, once it has printed its address.
class Dashboard {
 public:
  explicit Dashboard(const Stack& stack, const Argv& flags = {"--no-browser"},
                     const StringMap& environment = {})
      : process_(Concat({ProgramPath("kubectl-edgejobs"), "dashboard"}, flags),
                 {.environment = Merged(environment, stack.Environment()), .split_output = true}) {
    if (!process_.EventuallyPrints("\n"))
      throw std::runtime_error("the dashboard printed no address: " + process_.Errors());
  }

  // `page` is such as "#/nodes".
  std::string Address(std::string_view page = "") const {
    return std::string(Trim(process_.Output())).append(page);
  }
  // "http://127.0.0.1:PORT".
  std::string Origin() const { return Address().substr(0, Address().find('/', sizeof "http://")); }
  Process& Program() { return process_; }

 private:
  static StringMap Merged(StringMap first, const StringMap& second) {
    first.insert(second.begin(), second.end());
    return first;
  }

  Process process_;
};

}  // namespace edgejobs::test
