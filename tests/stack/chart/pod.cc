#include "tests/stack/chart/pod.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "broker-bridge/pki/secret.h"
#include "common/base/text.h"
#include "tests/support/free_port.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

// Replaces the first `part`, if there is one.
std::string Substituted(std::string text, const std::string& part, const std::string& replacement) {
  const size_t at = text.find(part);
  return at == std::string::npos ? text : text.replace(at, part.size(), replacement);
}

// Where the Mosquitto under test is.
std::string MosquittoFolder() { return DirectoryOf(MustRun({"sh", "-c", "command -v mosquitto"})); }

}  // namespace

Pod::Pod(const Stack& stack, std::string name_space, const std::string& deployment, const std::string& name,
         std::string address)
    : stack_(stack), name_space_(std::move(name_space)), address_(std::move(address)) {
  Json pod = Get({"deployment", deployment})["spec"]["template"];
  pod.Set("apiVersion", "v1").Set("kind", "Pod").Set("metadata", Json(pod["metadata"]).Set("name", name));
  pod_ = Must(Json::Parse(stack_.MustKubectl(
      {"create", "--namespace", name_space_, "--dry-run=server", "--output=json", "-f", "-"}, pod.Dump())));
  SyncVolumes();
  process_ = std::make_unique<Process>(Concat(Sandbox(), Command()));
}

Json Pod::Get(const Argv& what) const {
  return Must(
      Json::Parse(stack_.MustKubectl(Concat({"get", "--namespace", name_space_, "--output=json"}, what))));
}

StringMap Pod::ContentOf(JsonView volume) const {
  if (volume["emptyDir"].Exists()) return {};
  if (volume["configMap"].Exists())
    return Get({"configmap", volume["configMap"]["name"].String()})["data"].StringMembers();
  // The API server adds this one, for the service account.
  if (volume["projected"].Exists()) {
    const std::string account = pod_["spec"]["serviceAccountName"].String();
    return {{"token", stack_.MustKubectl({"create", "token", account, "--namespace", name_space_})},
            {"ca.crt", Must(ReadFile(stack_.Path("apiserver/ca.crt")))}};
  }
  StringMap all = pki::FilesOf(Get({"secret", volume["secret"]["secretName"].String()}));
  if (!volume["secret"]["items"].Exists()) return all;
  StringMap chosen;
  for (const JsonView item : volume["secret"]["items"].Items())
    chosen[item["path"].String()] = all.at(item["key"].String());
  return chosen;
}

void Pod::SyncVolumes() const {
  const auto group = static_cast<gid_t>(pod_["spec"]["securityContext"]["fsGroup"].Integer());
  for (const JsonView volume : pod_["spec"]["volumes"].Items()) {
    const std::string folder = volumes_.Path(volume["name"].String());
    Must(MakeDirectory(folder, 0755));
    // Each new file then belongs to the group.
    const mode_t access = volume["emptyDir"].Exists() ? 0775 : 0755;
    if (chown(folder.c_str(), 0, group) != 0 || chmod(folder.c_str(), S_ISGID | access) != 0)
      Must<void>(SystemError("hand over", folder));
    const auto mode = static_cast<mode_t>(volume["secret"]["defaultMode"].Integer(kPublicFile));
    // As from a kubelet, each file is a link into a hidden folder.
    for (const auto& [name, content] : ContentOf(volume)) {
      Must(MakeDirectory(folder + "/..data", 0755));
      Must(ReplaceFile(fmt::format("{}/..data/{}", folder, name), content, mode));
      const std::string link = fmt::format("{}/{}", folder, name);
      if (!Exists(link)) std::filesystem::create_symlink("..data/" + name, link);
    }
  }
}

std::vector<std::string> Pod::FilesIn(std::string_view mount_path) const {
  for (const JsonView mount : Spec()["volumeMounts"].Items()) {
    if (mount["mountPath"].String() != mount_path) continue;
    return Words(MustRun({"ls", volumes_.Path(mount["name"].String())}, "", {{"LC_ALL", "C"}}), '\n');
  }
  return {};
}

StringMap Pod::Variables() const {
  StringMap variables = {
      {"PATH", fmt::format("/image:{}:/usr/sbin:/usr/bin", MosquittoFolder())},
      {"KUBERNETES_SERVICE_HOST", "127.0.0.1"},
      {"KUBERNETES_SERVICE_PORT", std::string(Split(stack_.Env("APISERVER"), ':').back())}};
  for (const JsonView variable : Spec()["env"].Items()) {
    const std::string path = variable["valueFrom"]["fieldRef"]["fieldPath"].String();
    JsonView value = path.empty() ? variable["value"] : pod_.View();
    for (const std::string& key : Words(path, '.')) value = value[key];
    variables[variable["name"].String()] = value.String();
  }
  return variables;
}

Argv Pod::Sandbox() const {
  std::string hosts;
  const Json services = Get({"services"});
  for (const JsonView service : services["items"].Items())
    hosts += fmt::format("127.0.0.1 {}\n", service["metadata"]["name"].String());
  Must(ReplaceFile(volumes_.Path("hosts"), hosts, kPublicFile));

  Argv argv = Words(
      "bwrap --die-with-parent --unshare-pid --as-pid-1 --clearenv --chdir / --proc /proc --dev /dev "
      "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --dir "
      "/etc --dir /image");
  argv = Concat(argv, {"--ro-bind", volumes_.Path("hosts"), "/etc/hosts"});
  argv = Concat(argv, {"--ro-bind", ProgramPath("edgejobs-bridge"), "/image/edgejobs-bridge"});
  const std::string plugin = "/image/edgejobs-mosquitto.so";
  argv = Concat(argv, {"--ro-bind", ProgramPath("edgejobs-mosquitto.so"), plugin, "--setenv",
                       "EDGEJOBS_MOSQUITTO_PLUGIN", plugin});
  for (const JsonView mount : Spec()["volumeMounts"].Items()) {
    const std::string path = mount["mountPath"].String();
    argv = Concat(argv, {"--dir", path, mount["readOnly"].Bool() ? "--ro-bind" : "--bind",
                         volumes_.Path(mount["name"].String()), path});
  }
  for (const auto& [name, value] : Variables()) argv = Concat(argv, {"--setenv", name, value});
  const JsonView user = pod_["spec"]["securityContext"];
  return Concat(
      argv, Words(fmt::format(
                "--remount-ro / setpriv --pdeathsig KILL --no-new-privs --reuid {} --regid {} --groups {}",
                user["runAsUser"].Integer(), user["runAsGroup"].Integer(), user["fsGroup"].Integer())));
}

Argv Pod::Command() const {
  Argv argv = Concat(Spec()["command"].Strings(), Spec()["args"].Strings());
  for (std::string& word : argv) {
    for (const auto& [name, value] : Variables()) word = Substituted(word, fmt::format("$({})", name), value);
    word = Substituted(word, "=:", fmt::format("={}:", address_));
  }
  return argv;
}

int Pod::PortNamed(JsonView name) const {
  for (const JsonView port : Spec()["ports"].Items()) {
    if (port["name"].String() == name.String()) return static_cast<int>(port["containerPort"].Integer());
  }
  throw std::runtime_error("the container has no port named " + name.Dump());
}

bool Pod::Passes(std::string_view probe) const {
  if (const JsonView tcp = Spec()[probe]["tcpSocket"]; tcp.Exists()) return Listens(PortNamed(tcp["port"]));
  const JsonView http = Spec()[probe]["httpGet"];
  const std::string url =
      fmt::format("http://{}:{}{}", address_, PortNamed(http["port"]), http["path"].String());
  return Run({"curl", "--fail", "--noproxy", "*", url}).exit_code == 0;
}

std::string Pod::EndpointOf(const std::string& service) const {
  const Json spec = Get({"service", service})["spec"];
  for (const auto& [key, value] : spec["selector"].StringMembers()) {
    if (pod_["metadata"]["labels"][key].String() != value) return "";
  }
  return fmt::format("{}:{}", address_, PortNamed(spec["ports"].At(0)["targetPort"]));
}

int Pod::Delete() {
  kill(std::stoi(MustRun({"pgrep", "--parent", std::to_string(process_->Pid())})), SIGTERM);
  return process_->Wait();
}

}  // namespace edgejobs::test
