#pragma once

#include <functional>

#include "broker-bridge/host/broker_session.h"
#include "broker-bridge/host/options.h"
#include "broker-bridge/host/watches.h"
#include "broker-bridge/kube/rate_limited_log.h"
#include "broker-bridge/registry/resolver.h"
#include "common/base/log.h"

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
  using OnReply = std::function<void(const Result<Json>&)>;

  void Perform(core::Send& send) { broker_.Send(send); }
  void Perform(const core::ClearTask& clear) { broker_.Clear(clear); }
  void Perform(const core::SweepTasks& /*sweep*/) { broker_.Sweep(); }
  void Perform(core::WriteStatus& write);
  void Perform(const core::CreateNodeSet& create);
  void Perform(const core::ReadNodeSets& read);
  void Perform(const core::DeleteNodeSet& deletion);
  void Perform(const core::AnnotateJob& annotate);
  void Perform(const core::ReadJob& read);
  void Perform(const core::PatchJob& patch);
  void Perform(const core::DeleteJob& deletion);
  void Perform(const core::PatchPlan& patch);
  void Perform(core::WritePlanStatus& write);
  void Perform(const core::CreatePlanJob& create);
  void Perform(const core::ReplacePlanJobSpec& replace);
  void Perform(const core::CancelPlanJob& cancel);
  void Perform(const core::PatchEdgeNode& patch);
  void Perform(const core::WatchSecret& watch) { watches_.WatchSecret(watch.secret); }
  void Perform(const core::WatchDeliverables& watch) { watches_.WatchDeliverables(watch.kind); }
  void Perform(const core::UnwatchDeliverables& unwatch) { watches_.UnwatchDeliverables(unwatch.kind); }
  void Perform(const core::UnwatchSecret& unwatch) { watches_.UnwatchSecret(unwatch.secret); }
  void Perform(const core::CreateEvent& create);
  void Perform(const core::ResolveDigests& resolve);
  void Perform(const core::IssueCertificate& issue);
  void Perform(const core::IssueJoinFile& issue) {
    engine_.Tell().OnJoinFileIssued(issue, keyring_.IssueJoinFile(issue));
  }
  void Perform(const core::WriteEnrollment& write);
  void Perform(const core::PublishRevocations& publish) { broker_.Revoke(publish); }
  void Perform(core::EventResult result) { ++counters_.events[result]; }
  void Perform(const log::Line& line) { log::Write(line.level, line.text); }

  void Connect();
  // Sends the request, and logs a failure.
  void Request(kube::Request request, OnReply on_reply);
  void RequestForPlan(const std::string& plan, kube::Request request);
  void LogFailure(const Error& error);
  void OnWritten(const core::JobRequest& request, const Result<Json>& reply);

  const Options& options_;
  std::function<void(const Error&)> on_fatal_;
  metrics::Counters& counters_;
  kube::Client client_;
  EngineDriver engine_;
  Keyring keyring_;
  BrokerSession broker_;
  registry::Resolver resolver_;
  Watches watches_;
  kube::RateLimitedLog event_failures_{"write Events", "create the namespace default"};
  Instant quiet_until_;
};

}  // namespace edgejobs::bridge
