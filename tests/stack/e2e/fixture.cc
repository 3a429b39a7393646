#include "tests/stack/e2e/fixture.h"

#include <csignal>
#include <stdexcept>

#include "tests/support/agent_command.h"

namespace edgejobs::test {
namespace {

// Starts with the first test that needs it.
const Stack& SharedStack() {
  static const Stack stack({.nodes = static_cast<int>(kAllNodes.size())});
  return stack;
}

bool IsNode(std::string_view part) { return part.starts_with("edge-"); }

}  // namespace

std::string Registry::Image(std::string_view name) const { return fmt::format("{}/{}", Address(), name); }

void Registry::AwaitPulls(int count) const {
  if (Eventually([&] { return Pulls() >= count; })) return;
  throw std::runtime_error(fmt::format("only {} of {} pulls began", Pulls(), count));
}

EndToEnd::EndToEnd() : stack_(SharedStack()) {}

void EndToEnd::TearDown() {
  if (HasFailure()) ShowLogs();
  stack_.MustKubectl(
      {"delete", "--raw", fmt::format("/apis/operations.kubeedge.io/v1alpha2/{}", kPrePullJobs)});
  guests_.clear();
  if (!objects_.empty())
    stack_.MustKubectl(Concat({"delete", "--ignore-not-found", "--wait=false"}, objects_));
  RestoreParts();
}

void EndToEnd::RestoreParts() {
  while (!frozen_.empty()) Thaw(std::string(*frozen_.begin()));
  for (const auto& [node, content] : original_join_files_) {
    stack_.Stop(node);
    stopped_.insert(node);
    Must(ReplaceFile(stack_.Path(node + "/join.yaml"), content, kPrivateFile));
  }
  // By name the nodes come after the servers and the bridge, which they need to show as online.
  while (!stopped_.empty()) Start(std::string(*stopped_.begin()));
}

void EndToEnd::ShowLogs() const {
  logs_.Print(Concat({"bridge"}, kAllNodes));
  for (const auto& guest : guests_) fmt::print("--- a guest\n{}", guest->Output());
}

std::string EndToEnd::Image(std::string_view name) const {
  return fmt::format("{}/{}", stack_.Env("REGISTRY"), name);
}

Registry& EndToEnd::NewRegistry(std::string_view upstream) {
  return *proxies_.emplace_back(std::make_unique<Registry>(stack_.Env(upstream)));
}

Registry& EndToEnd::StalledRegistry() {
  Registry& registry = NewRegistry();
  registry.Stall();
  return registry;
}

Json EndToEnd::RunTo(std::string_view phase, const PrePull& job) const {
  Apply(job);
  return AwaitPhase(job.Name(), phase);
}

void EndToEnd::Delete(const std::string& job) const { stack_.MustKubectl({"delete", kPrePullJobs, job}); }

Json EndToEnd::AwaitPhase(const std::string& job, std::string_view phase) const {
  return test::AwaitPhase(stack_, job, phase);
}

Json EndToEnd::AwaitNode(const std::string& job, std::string_view node, std::string_view state) const {
  return test::AwaitNode(stack_, job, node, state);
}

void EndToEnd::AwaitNoRetainedTask() const {
  const auto tasks = [&] { return RetainedTopics(stack_, "edgejobs/v1/nodes/+/tasks/#"); };
  EXPECT_TRUE(Eventually([&] { return tasks().empty(); })) << ::testing::PrintToString(tasks());
}

void EndToEnd::AddNode(const std::string& name, const StringMap& labels) {
  objects_.push_back("node/" + name);
  const Json metadata = Json::Object({{"name", name}, {"labels", labels}});
  stack_.Apply(Json::Object({{"apiVersion", "v1"}, {"kind", "Node"}, {"metadata", metadata}}).Dump());
}

void EndToEnd::Stop(const std::string& part) {
  stopped_.insert(part);
  stack_.Stop(part);
  if (IsNode(part)) AwaitOnline(stack_, part, false);
}

void EndToEnd::Kill(const std::string& part) {
  stopped_.insert(part);
  stack_.Kill(part);
}

void EndToEnd::Start(const std::string& part) {
  stopped_.erase(part);
  stack_.Start(part);
  if (IsNode(part)) AwaitOnline(stack_, part);
}

void EndToEnd::Freeze(const std::string& part) {
  frozen_.insert(part);
  kill(stack_.Pid(part), SIGSTOP);
}

void EndToEnd::Thaw(const std::string& part) {
  frozen_.erase(part);
  kill(stack_.Pid(part), SIGCONT);
}

Proxy& EndToEnd::ProxyBrokerOf(const std::string& node) {
  Proxy& proxy = NewRegistry("BROKER");
  const std::string path = stack_.Path(node + "/join.yaml");
  original_join_files_[node] = Must(ReadFile(path));
  const std::string join =
      Replaced(original_join_files_[node], stack_.Env("BROKER"), "mqtts://" + proxy.Address());
  Stop(node);
  Must(ReplaceFile(path, join, kPrivateFile));
  Start(node);
  return proxy;
}

Process& EndToEnd::AddGuest(const std::string& name, const Argv& enroll_flags) {
  const std::string stem = files_.Path(fmt::format("guest-{}", guests_.size()));
  objects_.push_back("edgenode/" + name);
  stack_.MustKubectl(Concat({"edgejobs", "enroll", name, "--output", stem + ".join"}, enroll_flags));
  guests_.push_back(std::make_unique<Process>(AgentCommand(stack_, stem + ".join", stem)));
  AwaitOnline(stack_, name);
  return *guests_.back();
}

}  // namespace edgejobs::test
