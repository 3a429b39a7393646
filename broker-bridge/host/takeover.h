#pragma once

#include <map>
#include <set>
#include <string>

#include "broker-bridge/api/job.h"
#include "broker-bridge/host/event_writer.h"
#include "broker-bridge/kube/client.h"

namespace edgejobs::bridge {

// Looks after what KubeEdge left behind. A job that it began gets an Event that says why it does not run, and
// a job that is being deleted loses KubeEdge's finalizer, which nothing else would remove.
class Takeover {
 public:
  Takeover(kube::Client& client, EventWriter& events);

  void OnJob(const api::JobSnapshot& snapshot, JsonView metadata);
  void OnJobDeleted(const protocol::JobRef& job);

 private:
  void SendChores();

  kube::Client& client_;
  EventWriter& events_;
  std::map<protocol::JobRef, kube::Request> chores_;
  std::set<protocol::JobRef> explained_;
  Timer timer_;
  bool sending_ = false;
};

}  // namespace edgejobs::bridge
