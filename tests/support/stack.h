#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

struct StackOptions {
  // Pieces with commas between, which bring along what they need. Empty means all of them:
  //   apiserver   etcd and kube-apiserver; KUBECONFIG is an administrator's
  //   crds, rbac  those of schemas/; Path("bridge/kubeconfig") is the bridge's service account
  //   registry    both registries, with the demo images
  //   containerd  one for each node
  //   broker, bridge, nodes   these need our programs to be built
  std::string only;
  int nodes = 1;
  std::string broker = "mosquitto";  // Or "nats", whose parts are broker-1 to broker-3.
  std::string programs;              // A folder of our programs, in place of this build's.
};

// A running scripts/stack with this build's programs. It goes down with this object, or with the test
// program if that crashes or is killed. Starting an API server takes seconds, so share one between tests.
// Whatever returns no Outcome throws on failure.
class Stack {
 public:
  explicit Stack(const StackOptions& options = {});
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack();

  // A value from the stack's env file: KUBECONFIG, APISERVER, REGISTRY, PRIVATE_REGISTRY, REGISTRY_USER,
  // REGISTRY_PASSWORD, BROKER, BROKER_FOR_SHARING, BRIDGE_HTTP, MQTT_WATCH, MQTT_ADMIN or
  // EDGEJOBS_FLEET_DIR.
  const std::string& Env(std::string_view name) const;
  const StringMap& Environment() const { return environment_; }
  std::string Path(std::string_view relative) const { return folder_.Path(relative); }

  // These run in the stack's environment.
  Outcome Run(const Argv& argv, std::string_view input = {}) const;
  Outcome Kubectl(const Argv& arguments, std::string_view input = {}) const;
  std::string MustKubectl(const Argv& arguments, std::string_view input = {}) const;
  void Apply(std::string_view manifest) const;
  // Null if there is no such object.
  Json Get(const std::string& kind, const std::string& name) const;

  // A part is etcd, apiserver, broker, bridge, registry, private-registry, edge-N, containerd-N or demo-N.
  // Start waits until a server serves, but not for the bridge or a node to connect.
  void Stop(const std::string& part) const;
  void Kill(const std::string& part) const;
  void Start(const std::string& part) const;
  // Copies one folder of the stack over another, such as "etcd". The bridge runs on meanwhile.
  void CopyWhileEtcdIsDown(const std::string& from, const std::string& to) const;
  pid_t Pid(const std::string& part) const;  // For a node, its agent's and not its launcher's.
  // Spans restarts.
  std::string Log(const std::string& part) const;
  // Sets a key in the config file of the bridge or a node, for its next start. An empty value removes it.
  void Configure(const std::string& part, std::string_view key, std::string_view yaml_value) const;

  // A node is edge-N.
  std::string RuntimeSocket(const std::string& node) const;
  // Every reference that the node's kubelet would see: by tag, by digest and by id.
  std::vector<std::string> Images(const std::string& node) const;
  bool HasImage(const std::string& node, const std::string& image) const;
  void RemoveImages(const std::string& node) const;
  // Runs ctr in the kubelet's namespace.
  std::string MustCtr(const std::string& node, const Argv& arguments) const;

  // Pushes an image that nobody has yet, such as "big:v1", with one random layer. `registry` is REGISTRY
  // or PRIVATE_REGISTRY. Returns the full reference.
  std::string PushImage(std::string_view name, size_t layer_bytes = 1024,
                        std::string_view registry = "REGISTRY") const;

  // What the tag stands for now, in the registry that needs no login.
  std::string DigestOf(const std::string& image) const;

 private:
  Argv Script(const Argv& arguments) const;
  Argv Ctr(const std::string& node, const Argv& arguments) const;

  TempDir folder_;
  StringMap environment_;
};

}  // namespace edgejobs::test
