#include "tests/support/stack.h"

#include <unistd.h>

#include <algorithm>

#include "common/crypto/keys.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {

Stack::Stack(const StackOptions& options) {
  Argv up = {"up",
             "--nodes",
             std::to_string(options.nodes),
             "--bin",
             options.programs.empty() ? ProgramPath("") : options.programs,
             "--owner",
             std::to_string(getpid())};
  up = Concat(up, {"--broker", options.broker});
  if (!options.only.empty()) up = Concat(up, {"--only", options.only});
  MustRun(Script(up));
  const std::string exported = MustRun({"bash", "-c", R"(source "$0" && env -0)", Path("env")});
  for (const std::string& entry : Words(exported, '\0')) {
    const size_t equals = entry.find('=');
    environment_[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
}

Stack::~Stack() { fmt::print(stderr, "{}", test::Run(Script({"down"})).err); }

std::string Stack::MustCtr(const std::string& node, const Argv& arguments) const {
  return MustRun(Ctr(node, arguments));
}

std::string Stack::DigestOf(const std::string& image) const {
  return "sha256:" +
         Sha256Hex(MustRun({"skopeo", "inspect", "--raw", "--tls-verify=false", "docker://" + image}));
}

Argv Stack::Script(const Argv& arguments) const {
  return Concat({SourcePath("scripts/stack"), "--dir", folder_.Path()}, arguments);
}

const std::string& Stack::Env(std::string_view name) const {
  const auto found = environment_.find(name);
  if (found == environment_.end()) throw std::runtime_error(fmt::format("this stack has no {}", name));
  return found->second;
}

Outcome Stack::Run(const Argv& argv, std::string_view input) const {
  return test::Run(argv, input, environment_);
}

Outcome Stack::Kubectl(const Argv& arguments, std::string_view input) const {
  // Naming the program by its path keeps a stack without an API server from reaching the user's cluster.
  return Run(Concat({Path("bin/kubectl")}, arguments), input);
}

std::string Stack::MustKubectl(const Argv& arguments, std::string_view input) const {
  return MustRun(Concat({Path("bin/kubectl")}, arguments), input, environment_);
}

void Stack::Apply(std::string_view manifest) const { MustKubectl({"apply", "-f", "-"}, manifest); }

Json Stack::Get(const std::string& kind, const std::string& name) const {
  const std::string text = MustKubectl({"get", kind, name, "--ignore-not-found", "--output=json"});
  return text.empty() ? Json() : Must(Json::Parse(text));
}

void Stack::Stop(const std::string& part) const { MustRun(Script({"stop", part})); }

void Stack::Kill(const std::string& part) const { MustRun(Script({"kill", part})); }

void Stack::Start(const std::string& part) const { MustRun(Script({"start", part})); }

void Stack::CopyWhileEtcdIsDown(const std::string& from, const std::string& to) const {
  Kill("apiserver");
  Stop("etcd");
  MustRun({"rm", "-rf", Path(to)});
  MustRun({"cp", "-a", Path(from), Path(to)});
  Start("etcd");
  Start("apiserver");
}

pid_t Stack::Pid(const std::string& part) const {
  const pid_t leader = std::stoi(folder_.Read("parts/" + part + ".pid"));
  if (!part.starts_with("edge-")) return leader;
  std::string agent;
  const auto has_agent = [&] {
    return !(agent = test::Run({"pgrep", "--newest", "--parent", std::to_string(leader)}).out).empty();
  };
  if (!Eventually(has_agent)) throw std::runtime_error(part + " has no agent");
  return std::stoi(agent);
}

std::string Stack::Log(const std::string& part) const { return folder_.Read("logs/" + part + ".log"); }

void Stack::Configure(const std::string& part, std::string_view key, std::string_view yaml_value) const {
  const std::string file = part + "/config.yaml";
  const std::string start = fmt::format("{}: ", key);
  std::string settings;
  for (const std::string& line : Words(folder_.Read(file), '\n')) {
    if (!line.starts_with(start)) settings += line + "\n";
  }
  if (!yaml_value.empty()) settings += fmt::format("{}{}\n", start, yaml_value);
  folder_.Write(file, settings);
}

std::string Stack::RuntimeSocket(const std::string& node) const { return Path(node + "/containerd.sock"); }

Argv Stack::Ctr(const std::string& node, const Argv& arguments) const {
  return Concat({"ctr", "--address", RuntimeSocket(node), "--namespace", "k8s.io"}, arguments);
}

std::vector<std::string> Stack::Images(const std::string& node) const {
  return Words(MustRun(Ctr(node, {"images", "list", "--quiet"})), '\n');
}

bool Stack::HasImage(const std::string& node, const std::string& image) const {
  const std::vector<std::string> images = Images(node);
  return std::find(images.begin(), images.end(), image) != images.end();
}

void Stack::RemoveImages(const std::string& node) const {
  const std::vector<std::string> images = Images(node);
  if (!images.empty()) MustRun(Ctr(node, Concat({"images", "remove", "--sync"}, images)));
}

std::string Stack::PushImage(std::string_view name, size_t layer_bytes, std::string_view registry) const {
  std::string image = fmt::format("{}/{}", Env(registry), name);
  MustRun(Script({"push", image, "--bytes", std::to_string(layer_bytes)}));
  return image;
}

}  // namespace edgejobs::test
