#include "tests/stack/kubelet/cluster.h"

#include <csignal>
#include <cstdlib>

#include "common/base/files.h"
#include "tests/support/kubernetes_program.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

constexpr const char* kPodRange = "10.78.0.0/24";
// The first address of the stack's range for Services.
constexpr const char* kApiService = "10.0.0.1";

StackOptions IsolatedStack() {
  if (std::getenv("EDGEJOBS_ISOLATED") == nullptr)
    throw std::runtime_error(
        "a kubelet changes the whole machine; run this under tests/stack/kubelet/isolated");
  return {.only = "apiserver,registry,containerd", .nodes = 2};
}

// A program's libraries and loader.
Argv LibrariesOf(const std::string& program) {
  Argv paths = Words(MustRun({"tr", "\t\n", "  "}, MustRun({"ldd", program})));
  std::erase_if(paths, [](const std::string& word) { return !word.starts_with('/'); });
  return paths;
}

}  // namespace

Cluster::Cluster() : stack_(IsolatedStack()) {
  StartNetwork();
  ConfigureContainerd();
  StartControlPlane();
  StartKubelet("");
}

std::unique_ptr<Process> Cluster::Start(const Argv& argv) const {
  const std::string log = stack_.Path("logs/" + std::string(BaseNameOf(argv.at(0))) + ".log");
  return std::make_unique<Process>(argv, ProcessOptions{.log_path = log});
}

void Cluster::StartNetwork() {
  MustRun({"ip", "link", "add", "node0", "up", "type", "bridge"});
  MustRun({"ip", "address", "add", fmt::format("{}/24", kNodeAddress), "dev", "node0"});
  MustRun({"ip", "route", "add", "default", "dev", "node0"});
  MustRun({"sysctl", "--write", "net.ipv4.ip_forward=1", "net.ipv4.conf.all.route_localnet=1"});
  // The stack's API server listens on loopback, which a Service cannot lead to.
  MustRun({"nft", "--file", "-"}, fmt::format(R"(table ip stack {{
  chain apiserver {{
    type nat hook prerouting priority -150
    ip daddr {} tcp dport 443 dnat to {}
  }}
}})",
                                              kApiService, Words(stack_.Env("APISERVER"), '/').at(1)));
  dns_ = Start({"dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/",
                "--bind-interfaces", fmt::format("--listen-address={}", kNodeAddress),
                "--addn-hosts=" + files_.Write("hosts", "")});
}

void Cluster::ConfigureContainerd() const {
  const std::string cni = stack_.Path("edge-1/containerd/cni/");
  for (const std::string plugin : {"ptp", "host-local", "loopback"})
    MustRun({"ln", "--symbolic", "/usr/lib/cni/" + plugin, cni});
  Must(
      ReplaceFile(cni + "pods.conflist",
                  fmt::format(R"({{"cniVersion": "0.4.0", "name": "pods", "plugins": [{{"type": "ptp", "ipam":
                       {{"type": "host-local", "subnet": "{}", "routes": [{{"dst": "0.0.0.0/0"}}]}}}}]}})",
                              kPodRange),
                  kPublicFile));
  MustRun({"ln", "--symbolic", SourcePath("tests/stack/kubelet/runc"), stack_.Path("bin/runc")});
  // The file ends in the CRI's section.
  MustRun({"tee", "--append", stack_.Path("edge-1/containerd.toml")},
          fmt::format("sandbox_image = '{}'\nrestrict_oom_score_adj = true\ndisable_apparmor = true\n",
                      PushImage("pause:v1")));
  stack_.Stop("containerd-1");
  stack_.Start("containerd-1");
}

void Cluster::StartControlPlane() {
  const std::string access = "--kubeconfig=" + stack_.Env("KUBECONFIG");
  components_.push_back(Start({KubernetesProgram("kube-controller-manager"), access, "--leader-elect=false",
                               "--secure-port=0", "--root-ca-file=" + stack_.Path("apiserver/ca.crt"),
                               "--flex-volume-plugin-dir=" + files_.Path("flex"),
                               "--service-account-private-key-file=" + stack_.Path("apiserver/tokens.key")}));
  components_.push_back(
      Start({KubernetesProgram("kube-scheduler"), access, "--leader-elect=false", "--secure-port=0"}));
  components_.push_back(
      Start({KubernetesProgram("kube-proxy"), access, "--proxy-mode=nftables", "--oom-score-adj=0",
             fmt::format("--hostname-override={}", kNodeName), "--conntrack-max-per-core=0",
             "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"}));
}

void Cluster::StartKubelet(std::string_view more_settings) {
  const std::string config =
      fmt::format(R"(apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{}
authentication: {{webhook: {{enabled: false}}}}
authorization: {{mode: AlwaysAllow}}
clusterDNS: [{}]
clusterDomain: cluster.local
resolvConf: ""
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 4096
volumePluginDir: {}
evictionHard: {{memory.available: 1Mi}}
{})",
                  stack_.RuntimeSocket("edge-1"), kNodeAddress, files_.Path("flex"), more_settings);
  kubelet_ = Start({KubernetesProgram("kubelet"), "--kubeconfig", stack_.Env("KUBECONFIG"), "--config",
                    files_.Write("kubelet.yaml", config), "--hostname-override", kNodeName, "--node-ip",
                    kNodeAddress, "--oom-score-adj=0"});
  const bool ready = Eventually(
      [&] {
        return !kubelet_->IsRunning() ||
               stack_.Kubectl({"wait", "--for=condition=Ready", "node", kNodeName}).exit_code == 0;
      },
      5min);
  if (!ready || !kubelet_->IsRunning()) throw std::runtime_error("the node is not Ready:\n" + Describe());
}

void Cluster::CollectImages() {
  kubelet_->Stop();
  StartKubelet("imageGCHighThresholdPercent: 1\nimageGCLowThresholdPercent: 0\nimageMinimumGCAge: 1s\n");
}

std::string Cluster::PushImage(const std::string& name, const Argv& programs) const {
  const TempDir work;
  const std::string root = work.Path("root");
  // Its name makes it differ from every other image.
  work.Write("root/name", name);
  MustRun({"install", "-D", "/bin/busybox", root + "/bin/busybox"});
  MustRun({"chroot", root, "/bin/busybox", "--install", "-s", "/bin"});
  for (const std::string& program : programs) {
    MustRun({"install", program, root + "/bin"});
    MustRun(Concat({"cp", "--parents", "--dereference", "--target-directory", root}, LibrariesOf(program)));
  }
  MustRun({"chmod", "--recursive", "go=rX", root});

  const std::string layout = work.Path("layout") + ":image";
  std::string image = stack_.Env("REGISTRY") + "/" + name;
  MustRun({"umoci", "init", "--layout", work.Path("layout")});
  MustRun({"umoci", "new", "--image", layout});
  MustRun({"umoci", "insert", "--image", layout, root, "/"});
  MustRun({"umoci", "config", "--image", layout, "--config.cmd=/bin/sleep", "--config.cmd=1d"});
  MustRun({"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:" + layout,
           "docker://" + image});
  return image;
}

void Cluster::PublishService(const std::string& name_space, const std::string& name) {
  const std::string address = stack_.MustKubectl(
      {"get", "service", name, "--namespace", name_space, "--output=jsonpath={.spec.clusterIP}"});
  MustRun({"tee", "--append", files_.Path("hosts")},
          fmt::format("{} {}.{}.svc.cluster.local\n", address, name, name_space));
  dns_->Signal(SIGHUP);
}

std::string Cluster::Describe() const {
  return stack_.Kubectl({"get", "nodes,pods,events", "--all-namespaces"}).out +
         Run({"find", stack_.Path("logs"), "/var/log/pods", "-name", "*.log", "-exec", "tail", "--lines=15",
              "{}", "+"})
             .out;
}

}  // namespace edgejobs::test
