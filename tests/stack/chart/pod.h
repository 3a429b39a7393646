#pragma once

#include <memory>
#include <string>

#include "tests/support/stack.h"

namespace edgejobs::test {

// Does a kubelet's work for one pod of a Deployment, since the stack has no kubelet. The API server admits
// the pod first. Its container is the pod's command as process 1, run as the pod's user, on a read-only root
// that holds the host's /usr, this build's bridge and the pod's volumes. Each Service leads to 127.0.0.1.
class Pod {
 public:
  // `address` is a loopback one. It stands in for every interface in an argument such as --flag=:8080.
  Pod(const Stack& stack, std::string name_space, const std::string& deployment, const std::string& name,
      std::string address = "127.0.0.1");

  // Brings the volumes up to date, as a kubelet does about once a minute.
  void SyncVolumes() const;
  // The names of the files in the volume that is mounted there, sorted.
  std::vector<std::string> FilesIn(std::string_view mount_path) const;

  // Tries one of the container's probes, such as readinessProbe, once.
  bool Passes(std::string_view probe) const;
  // Where a Service's first port leads, as ADDRESS:PORT. Empty if it does not select this pod.
  std::string EndpointOf(const std::string& service) const;

  // Sends SIGTERM to process 1, and returns its exit code.
  int Delete();
  Process& Container() const { return *process_; }

 private:
  JsonView Spec() const { return pod_["spec"]["containers"].At(0); }
  Json Get(const Argv& what) const;
  int PortNamed(JsonView name) const;
  StringMap ContentOf(JsonView volume) const;
  StringMap Variables() const;
  Argv Sandbox() const;
  Argv Command() const;

  const Stack& stack_;
  const std::string name_space_;
  const std::string address_;
  Json pod_;
  TempDir volumes_;
  std::unique_ptr<Process> process_;
};

}  // namespace edgejobs::test
