#pragma once

#include <functional>
#include <optional>

#include "common/enroll/join_file.h"
#include "common/mqtt/client.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {

// "<registry>/changes/service", ".../edgecore" and ".../agent" are pushed with these versions:
//
//   service  v1.0.0, v2.0.0; v3.0.0 starts and is never healthy; v4.0.0 cannot start; v5.0.0 holds v2.0.0;
//            v6.0.0 lacks the program; v7.0.0 is healthy only once; 1.30.3-site1 and -site2 print
//            "+site1" and "+site2", and -site3 "+site1"; 1.31.0-alpine prints 1.31.0; v8.0.0 is for s390x
//   edgecore v1.22.0; v1.23.0 exits soon after its start
//   agent    v2.0.0, v2.1.0; v3.0.0 crashes; v4.0.0 hangs; v5.0.0 never connects
//
// Its versions from v10.0.0 have the tree /app too: v10.0.0 has three files, and v11.0.0 four, with owners,
// links and attributes. v12.0.0 is the same, and holds v11.0.0.
std::string Repository(std::string_view name);
// Pushes a version of the service, whose /app is what a shell script makes in an empty directory.
void PushTree(const std::string& version, std::string_view script);
// All that `find` and `getfattr` tell of a tree, but for what is in "data".
std::string DescribeTree(const std::string& path);
std::string DigestOf(const std::string& image);

// The settings that give the target `demo` the folder "service/app", and the file "service/tls/cert".
inline constexpr std::string_view kWithTree = "directories: {/app: ROOT/service/app}\n    keep: [data]";
inline constexpr std::string_view kWithFile = "configFiles: {cert: ROOT/service/tls/cert}";

// A device under a temporary root: edgejobs-test-agent v1.0.0 under the launcher, with a real broker and a
// real containerd. This object speaks for the bridge, and for a service manager that restarts the launcher.
//
// Its target `demo` is a service that a stand-in for systemctl runs: "service/program" at
// v1.0.0, "service/config.yaml" and "service/data". Each start adds a line to "service/starts" and to the
// data. A config that has "invalid" in it is rejected, and one with "sick" makes the service unhealthy.
//
// Its target `kubeedge` is a stand-in for EdgeCore v1.21.0 in "kubeedge/", which has its own "starts".
class Device {
 public:
  // `demo_settings` and `agent_settings` are further lines of the agent's config. In the first, ROOT is
  // `folder`.
  explicit Device(std::string_view demo_settings = "", const std::string& agent_settings = "");

  // Sends a task, and gives its first result that holds or is final.
  protocol::TaskResult Dispatch(protocol::Kind kind, protocol::TaskSpec spec);
  // Releases the last task's holds, and gives its final result.
  protocol::TaskResult Finish();
  protocol::TaskResult Upgrade(const std::string& target, const std::string& version);
  protocol::TaskResult Update(const std::string& target, StringMap fields);
  protocol::HealthReport CheckHealth(const std::string& target);

  void Send(protocol::Body body);
  // Throws with the agent's log if the wait times out.
  void Await(const std::function<bool()>& holds);
  // Until the agent has cleared away all workspaces.
  void AwaitTidy();
  // Kills the launcher and the agent, and starts them again after `meanwhile`.
  void Restart(const std::function<void()>& meanwhile = nullptr);
  Outcome Confirm() const;
  std::string Log() const { return folder.Read("agent.log"); }

  TempDir folder;
  protocol::TaskResult result;  // The last of the last task.
  protocol::Presence presence;
  bool echoes = true;
  protocol::Delivery delivery;  // For tasks that have sources.

 private:
  void Launch();
  void AwaitNewConnection();
  void Hear(const mqtt::Publication& heard);

  PrivateKey node_key_ = PrivateKey::Generate();
  PrivateKey bridge_key_ = PrivateKey::Generate();
  std::string node_;
  protocol::Topics topics_;
  protocol::RunRef run_;
  std::optional<protocol::HealthReport> report_;
  bool releases_ = false;
  bool link_up_ = false;
  EventLoop loop_;
  std::unique_ptr<mqtt::Client> link_;
  std::optional<Process> launcher_;
};

// "Successful Check BackUp !Update RollBack".
std::string FlowOf(const protocol::TaskResult& result);

}  // namespace edgejobs::test
