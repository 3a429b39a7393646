#pragma once

#include <functional>

#include "broker-bridge/host/messenger.h"
#include "broker-bridge/host/options.h"
#include "broker-bridge/host/secrets.h"
#include "broker-bridge/host/watches.h"
#include "broker-bridge/registry/resolver.h"

namespace edgejobs::bridge {

// One term as the leading bridge: an engine, its sources of events, and the performing of its effects.
// Destroying it ends all of that, and nothing of it carries over to the next term.
class Leader {
 public:
  // `on_fatal` is for settings that can never work.
  Leader(EventLoop& loop, const Options& options, const fleet::Fleet& fleet, kube::Access access,
         monitor::Counters& counters, std::function<void(const Error&)> on_fatal);

  monitor::Term Read() const;

 private:
  void Perform(rollout::Send& send);
  void Perform(const rollout::ClearTask& clear) { messenger_.Clear(clear); }
  void Perform(const rollout::SweepTasks& /*sweep*/) { messenger_.Sweep(); }
  void Perform(const rollout::WriteStatus& write);
  void Perform(const rollout::AnnotateJob& annotate);
  void Perform(const rollout::ReadJob& read);
  void Perform(const rollout::WriteDevice& write);
  void Perform(const rollout::WatchSecret& watch) { secrets_.Follow(watch.job, watch.work); }
  void Perform(const rollout::ForgetSecret& forget) { secrets_.Forget(forget.job); }
  void Perform(const rollout::ResolveDigests& resolve);
  void Perform(const rollout::DeleteJob& deletion);
  void Perform(const rollout::Announce& announce);

  void Connect();
  void OnWritten(const protocol::JobRef& job, JobScope::Stay stay, const Result<Json>& reply, size_t bytes);
  void CountWrite(const Result<Json>& reply, size_t bytes, Duration took);
  void NoteFailure(const Result<Json>& reply);

  const Options& options_;
  std::function<void(const Error&)> on_fatal_;
  monitor::Counters& counters_;
  kube::Client client_;
  JobScope scope_;
  EventWriter events_;
  EngineHandle engine_;
  Diagnoses diagnoses_;
  Messenger messenger_;
  Secrets secrets_;
  registry::Resolver resolver_;
  Watches watches_;
  Instant quiet_until_;
};

}  // namespace edgejobs::bridge
