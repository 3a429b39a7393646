#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/stack.h"

namespace edgejobs::test {

// A cluster of one node that runs pods: a stack's API server, registry and containerd, with a real kubelet,
// controller manager, scheduler and kube-proxy. The kubelet uses edge-1's containerd. It must run under
// tests/stack/kubelet/isolated, and refuses to start elsewhere.
class Cluster {
 public:
  static constexpr const char* kNodeName = "worker";
  static constexpr const char* kNodeAddress = "10.77.0.1";

  Cluster();

  const Stack& Parts() const { return stack_; }

  // Pushes an image with busybox, and these programs of the machine's with their libraries. It sleeps unless
  // it is given a command. Returns the full reference.
  std::string PushImage(const std::string& name, const Argv& programs = {}) const;
  // Makes the cluster's DNS answer for a Service.
  void PublishService(const std::string& name_space, const std::string& name);
  // From now on, the kubelet deletes every image that it may, every five minutes.
  void CollectImages();

  // The pods, and the end of each component's log, for a test that has failed.
  std::string Describe() const;

 private:
  void StartNetwork();
  void ConfigureContainerd() const;
  void StartControlPlane();
  void StartKubelet(std::string_view more_settings);
  std::unique_ptr<Process> Start(const Argv& argv) const;

  const Stack stack_;
  const TempDir files_;
  std::vector<std::unique_ptr<Process>> components_;
  std::unique_ptr<Process> kubelet_;
  std::unique_ptr<Process> dns_;
};

}  // namespace edgejobs::test
