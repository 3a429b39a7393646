#include "tests/support/changes.h"

#include "common/base/text.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {

ChangeJob::ChangeJob(std::string kind, std::string name) : JobBuilder(std::move(kind), std::move(name)) {
  With("target", "demo");
}

ChangeJob ChangeJob::Upgrade(std::string name, std::string_view version) {
  return ChangeJob("NodeUpgradeJob", std::move(name)).With("version", std::string(version));
}

ChangeJob ChangeJob::Update(std::string name, const StringMap& fields) {
  return ChangeJob("ConfigUpdateJob", std::move(name)).With("updateFields", fields);
}

std::string FlowOf(JsonView entry) {
  std::string flow = entry["phase"].String();
  for (const JsonView done : entry["actionFlow"].Items()) {
    flow += fmt::format(" {}{}", done["status"].String() == "True" ? "" : "!", done["action"].String());
  }
  return flow;
}

void PushProgram(const Stack& stack, const std::string& image, std::string_view path, std::string_view text) {
  const TempDir layer;
  MustRun({"chmod", "755", layer.Write(path.substr(1), text)});
  MustRun({SourcePath("scripts/stack"), "--dir", stack.Path(""), "push", image, "--from", layer.Path()});
}

void PushDemo(const Stack& stack, std::string_view version, std::string_view repository) {
  const std::string edit = fmt::format("s/^version=.*/version={}/", version);
  PushProgram(stack, fmt::format("{}/{}:{}", stack.Env("REGISTRY"), repository, version), "/app/service",
              MustRun({"sed", edit, SourcePath("scripts/lib/demo-service")}));
}

std::string Demo::Part() const { return "demo" + node_.substr(node_.find('-')); }

std::string Demo::Path(std::string_view file) const {
  return stack_.Path(fmt::format("{}/demo/{}", node_, file));
}

std::string Demo::Version() const { return Words(Trim(MustRun({Path("service"), "version"}))).back(); }

std::string Demo::Config() const { return Must(ReadFile(Path("config.yaml"))); }

std::vector<std::string> Demo::Starts() const { return Words(Must(ReadFile(Path("starts.log"))), '\n'); }

bool Demo::IsHealthy() const { return Run({Path("service"), "health"}).exit_code == 0; }

bool Demo::IsWhole() const {
  return IsHealthy() && ReadFile(Path("serving")) == fmt::format("version: {}\n{}", Version(), Config()) &&
         !Exists(Path(".edgejobs-new.service")) && !Exists(Path(".edgejobs-new.config.yaml"));
}

void Demo::MakeUnfit(std::string_view version) const {
  Must(ReplaceFile(Path("unfit"), fmt::format("{}\n", version), kPublicFile));
}

void Demo::ReplaceDevice() const {
  const std::string join_file = stack_.Path(node_ + "/join.yaml");
  stack_.Stop(node_);
  Reset();
  MustRun({"rm", "-r", stack_.Path(node_ + "/state"), join_file});
  stack_.MustKubectl({"edgejobs", "enroll", "--replace", node_, "--output", join_file});
  stack_.Start(node_);
}

void Demo::Reset() const {
  const auto is_idle = [&] { return Run({"ls", stack_.Path(node_ + "/state/changes")}).out.empty(); };
  if (!Eventually(is_idle)) throw std::runtime_error(node_ + " still has a change under way");
  MustRun({"rm", "-f", Path("unfit")});
  if (Starts().size() == 1 && IsWhole()) return;
  stack_.Stop(Part());
  MustRun({"rm", Path("starts.log"), Path("greetings.log")});
  MustRun({"cp", SourcePath("scripts/lib/demo-service"), Path("service")});
  MustRun({"cp", SourcePath("scripts/lib/demo-config.yaml"), Path("config.yaml")});
  stack_.Start(Part());
}

}  // namespace edgejobs::test
