#pragma once

#include <functional>

#include "broker-bridge/host/broker_session.h"
#include "broker-bridge/host/options.h"
#include "broker-bridge/host/secrets.h"
#include "broker-bridge/host/watches.h"
#include "broker-bridge/registry/resolver.h"

namespace edgejobs::bridge {

// One term as the leading bridge: an engine, its sources of events, and the performing of its effects.
// Destroying it ends all of that, and nothing of it carries over to the next term.
class LeaderTerm {
 public:
  // `on_fatal` is for settings that can never work.
  LeaderTerm(EventLoop& loop, const Options& options, const pki::Fleet& fleet, kube::Access access,
             metrics::Counters& counters, std::function<void(const Error&)> on_fatal);

  metrics::Term Read() const;

 private:
  void Perform(core::Send& send);
  void Perform(const core::ClearTask& clear) { broker_.Clear(clear); }
  void Perform(const core::SweepTasks& /*sweep*/) { broker_.Sweep(); }
  void Perform(const core::WriteStatus& write);
  void Perform(const core::AnnotateJob& annotate);
  void Perform(const core::ReadJob& read);
  void Perform(const core::WriteDevice& write);
  void Perform(const core::WatchSecret& watch) { secrets_.Follow(watch.job, watch.work); }
  void Perform(const core::ForgetSecret& forget) { secrets_.Forget(forget.job); }
  void Perform(const core::ResolveDigests& resolve);
  void Perform(const core::DeleteJob& deletion);
  void Perform(const core::RecordEvent& announce);

  void Connect();
  void OnWritten(const protocol::JobRef& job, JobScope::Stay stay, const Result<Json>& reply, size_t bytes);
  void CountWrite(const Result<Json>& reply, size_t bytes, Duration took);
  void NoteFailure(const Result<Json>& reply);

  const Options& options_;
  std::function<void(const Error&)> on_fatal_;
  metrics::Counters& counters_;
  kube::Client client_;
  JobScope scope_;
  EventWriter events_;
  EngineHandle engine_;
  Diagnoses diagnoses_;
  BrokerSession broker_;
  Secrets secrets_;
  registry::Resolver resolver_;
  Watches watches_;
  Instant quiet_until_;
};

}  // namespace edgejobs::bridge
