#include "tests/support/faults/rig.h"

#include <csignal>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "tests/support/faults/guarantees.h"
#include "tests/support/free_port.h"
#include "tests/support/must.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

std::string CommandFile(const std::string& part) { return "parts/" + part + ".argv"; }

}  // namespace

std::vector<std::string> NodeNames(int count) { return Numbered(static_cast<size_t>(count), "edge-"); }

void DefineSecondBridge(const Stack& stack) {
  const std::string command = Must(ReadFile(stack.Path(CommandFile("bridge"))));
  const std::string own = fmt::format("--identity\nbridge-2\n--http-address\n127.0.0.1:{}\n", FreePort());
  Must(ReplaceFile(stack.Path(CommandFile("bridge-2")), command + own, kPublicFile));
}

void Rig::BeforeEnd(const std::string& part) {
  ended_.insert(part);
  if (part == "broker") witness_.StopRecording();
}

void Rig::Kill(const std::string& part) {
  BeforeEnd(part);
  stack_.Kill(part);
}

void Rig::Stop(const std::string& part) {
  BeforeEnd(part);
  stack_.Stop(part);
}

void Rig::Pause(const std::string& part) {
  paused_.insert(part);
  if (kill(stack_.Pid(part), SIGSTOP) != 0) Must<void>(SystemError("pause", part));
}

void Rig::Start(const std::string& part) {
  if (paused_.erase(part) > 0) {
    if (kill(stack_.Pid(part), SIGCONT) != 0) Must<void>(SystemError("resume", part));
    return;
  }
  ended_.erase(part);
  stack_.Start(part);
  if (part == "broker") witness_.StartRecording();
}

void Rig::Edit(const std::string& part, const std::string& file,
               const std::function<void(std::string&)>& change) {
  Stop(part);
  edited_.insert(part);
  const std::string path = stack_.Path(file);
  std::string content = Must(ReadFile(path));
  originals_.try_emplace(path, content);
  change(content);
  Must(ReplaceFile(path, content, kPrivateFile));
}

void Rig::Append(const std::string& part, const std::string& file, std::string_view lines) {
  Edit(part, file, [&](std::string& content) { content += fmt::format("{}\n", lines); });
}

void Rig::Configure(const std::string& part, std::string_view key, std::string_view yaml_value) {
  Edit(part, part + "/config.yaml", [&](std::string& content) {
    if (const size_t old = content.find(fmt::format("\n{}: ", key)); old != std::string::npos)
      content.erase(old, content.find('\n', old + 1) - old);
    content += fmt::format("{}: {}\n", key, yaml_value);
  });
}

void Rig::Wrap(const std::string& part, const Argv& prefix) {
  Edit(part, CommandFile(part), [&](std::string& command) { command.insert(0, Join(prefix, "\n") + "\n"); });
}

void Rig::SetBroker(const std::string& node, std::string_view key, const Json& value) {
  Edit(node, node + "/join.yaml", [&](std::string& content) {
    Json join = Must(ParseYaml(content));
    content = WriteYaml(join.Set("broker", Json(join["broker"]).Set(key, value)));
  });
}

void Rig::Heal() {
  while (!paused_.empty()) Start(std::string(*paused_.begin()));
  for (const std::string& part : std::exchange(edited_, {})) Stop(part);
  for (const auto& [path, content] : std::exchange(originals_, {}))
    Must(ReplaceFile(path, content, kPrivateFile));
  while (!ended_.empty()) Start(std::string(*ended_.begin()));
}

std::vector<std::string> Rig::AwaitGuarantees(Duration deadline) const {
  std::vector<std::string> violations;
  const auto kept = [&] { return (violations = FindViolations(witness_.Gather())).empty(); };
  return Eventually(kept, deadline) ? std::vector<std::string>() : violations;
}

std::string PushImageBehind(const Proxy& proxy, const Stack& stack, const std::string& name,
                            size_t layer_bytes) {
  stack.PushImage(name, layer_bytes);
  return proxy.Address() + "/" + name;
}

}  // namespace edgejobs::test
