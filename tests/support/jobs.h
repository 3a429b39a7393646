#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "tests/support/job_builder.h"
#include "tests/support/stack.h"

// Writing pre-pull jobs and following them with kubectl. A wait that fails throws, and shows the last status.
namespace edgejobs::test {

inline constexpr const char* kPrePullJobs = "imageprepulljobs";

// Builds a manifest: stack.Apply(PrePull("warm", {image}).On({"edge-1"}).With("retryTimes", 2).Manifest()).
class PrePull : public JobBuilder<PrePull> {
 public:
  PrePull(std::string name, const std::vector<std::string>& images)
      : JobBuilder("ImagePrePullJob", std::move(name)) {
    With("images", images);
  }
};

Json StatusOf(const Stack& stack, const std::string& job);  // `job` is a pre-pull's name, or "plural/name".

// These return the status that ended the wait. They give up at once if the job ends in another way.
Json AwaitStatus(const Stack& stack, const std::string& job, std::string_view what,
                 const std::function<bool(JsonView status)>& holds);
Json AwaitPhase(const Stack& stack, const std::string& job, std::string_view phase);
// `state` is as in StateOf.
Json AwaitNode(const Stack& stack, const std::string& job, std::string_view node, std::string_view state);

// The node's entry in nodeStatus, which reads as empty if there is none.
JsonView NodeOf(JsonView status, std::string_view node);
// A node's phase, and its reason code if it has one: "Successful", "Pending/Offline".
std::string StateOf(JsonView entry);
// Every node's state by its name.
StringMap NodeStates(JsonView status);

// Waits until the EdgeNode's status says so.
void AwaitOnline(const Stack& stack, const std::string& node, bool online = true);

}  // namespace edgejobs::test
