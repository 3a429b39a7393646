#include "broker-bridge/host/leader_term.h"

#include "broker-bridge/kube/collections.h"
#include "broker-bridge/kube/node_sets.h"
#include "broker-bridge/pki/certificates.h"
#include "common/crypto/pem.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kFailureLogGap = 5s;

Result<std::vector<registry::Query>> QueriesOf(const core::ResolveDigests& resolve) {
  const std::vector<std::string> images = protocol::ImagesNamedBy(resolve.task);
  const api::RegistryApi& api = resolve.registry_api;
  if (!api.host.empty()) return registry::QueriesAt(api.host, api.token, images);
  const Result<protocol::RegistryCredentials> credentials = protocol::ReadCredentials(resolve.credentials);
  if (!credentials) return Forward(credentials);
  return registry::QueriesFor(images, *credentials);
}

core::Settings SettingsOf(const Options& options, const pki::Fleet& fleet) {
  core::Settings settings = options.ForEngine(fleet.topics, fleet.broker.retain);
  // Another's broker may drop a client for a topic that it does not know.
  settings.broker_takes_revocations = fleet.certifies_broker && fleet.issues_client_certificates;
  return settings;
}

kube::Request RequestOf(const core::WriteEnrollment& write) {
  using enum core::WriteEnrollment::Step;
  if (write.step == kDeleteRequest)
    return kube::Delete(kube::EnrollmentRequests(), write.name, {write.body.View().String()});
  kube::Request request =
      write.step == kCountUses
          ? kube::MergePatch(kube::Tokens(), write.name, write.body).Subresource("status")
          : kube::Create(write.step == kCreateNode ? kube::EdgeNodes() : kube::EnrollmentRequests(),
                         write.body);
  return std::move(request).Strict().MetadataOnly();
}

}  // namespace

LeaderTerm::LeaderTerm(EventLoop& loop, const Options& options, const pki::Fleet& fleet, kube::Access access,
                       metrics::Counters& counters, std::function<void(const Error&)> on_fatal)
    : options_(options),
      on_fatal_(std::move(on_fatal)),
      counters_(counters),
      client_(loop, std::move(access)),
      engine_(
          loop, SettingsOf(options, fleet), [this] { return broker_.Credit(); },
          [this](core::Effect& effect) {
            std::visit([this](auto& typed) { this->Perform(typed); }, effect);
          }),
      keyring_(loop, options.fleet_dir, fleet,
               [this](const core::FleetKeys& keys) { engine_.Tell().OnKeys(ReadClocks(), keys); }),
      broker_(loop, fleet, keyring_, engine_, counters),
      resolver_(loop, options.registries),
      watches_(client_, options.job_selector, engine_, counters, [this] { Connect(); }) {}

metrics::Term LeaderTerm::Read() const {
  return {.watches_current = watches_.AreCurrent(),
          .broker_up = broker_.IsConnected(),
          .objects = watches_.CountObjects(),
          .bridge_expiry = ExpiryOf(keyring_.BridgeCertificate()),
          .authority_expiry = ExpiryOf(keyring_.Fleet().broker.ca_pem)};
}

// Retained presence arrives on connecting, and can be verified only once the EdgeNodes are known.
void LeaderTerm::Connect() {
  if (const auto opened = broker_.Open(options_.publishes_per_second); !opened) on_fatal_(opened.error());
}

void LeaderTerm::Request(kube::Request request, OnReply on_reply) {
  client_.Send(std::move(request), [this, on_reply = std::move(on_reply)](const Result<Json>& reply) {
    if (!reply && !core::IsOvertaken(reply.error())) LogFailure(reply.error());
    on_reply(reply);
  });
}

void LeaderTerm::LogFailure(const Error& error) {
  if (ReadClocks().instant < quiet_until_) return;
  quiet_until_ = ReadClocks().instant + kFailureLogGap;
  std::string_view advice = "trying again";
  if (error.kind == ErrorKind::kDenied) advice = kube::kRbacAdvice;
  if (error.kind == ErrorKind::kInvalid) advice = kube::kCrdAdvice;
  log::Warning("{}; {}", error.message, advice);
}

void LeaderTerm::Perform(core::WriteStatus& write) {
  const protocol::JobRef& job = write.job;
  const size_t bytes = write.body.size();
  log::Debug("writing {} bytes of status for {}", bytes, job.name);
  auto on_reply = [this, request = core::JobRequest{write.job, write.epoch}, bytes,
                   began = ReadClocks().instant](const Result<Json>& reply) {
    using enum metrics::WriteResult;
    ++counters_.status_writes[reply ? kStored : core::IsOvertaken(reply.error()) ? kConflict : kFailed];
    counters_.status_write_bytes += bytes;
    counters_.status_write_duration.Add(ReadClocks().instant - began);
    OnWritten(request, reply);
  };
  Request(kube::Put(kube::JobsOf(job.kind), job.name, std::move(write.body))
              .Subresource("status")
              .Strict()
              .MetadataOnly(),
          std::move(on_reply));
}

void LeaderTerm::Perform(const core::CreateNodeSet& create) {
  Request(kube::Create(kube::NodeSets(), create.node_set).Strict().MetadataOnly(),
          [this, request = core::JobRequest{create.job, create.epoch}](const Result<Json>& reply) {
            OnWritten(request, !reply && reply.error().kind == ErrorKind::kConflict ? Json() : reply);
          });
}

void LeaderTerm::Perform(const core::ReadNodeSets& read) {
  kube::ReadNodeSets(client_, read.names, [this, read](Result<api::NodeSetContents> sets) {
    if (!sets) LogFailure(sets.error());
    engine_.Tell().OnNodeSetsRead(ReadClocks(), read, std::move(sets));
  });
}

void LeaderTerm::Perform(const core::DeleteNodeSet& deletion) {
  Request(kube::Delete(kube::NodeSets(), deletion.name, {deletion.uid}),
          [](const Result<Json>& /*reply*/) {});
}

void LeaderTerm::Perform(const core::AnnotateJob& annotate) {
  const Json patch = api::AnnotationPatch(api::IdentityOf(annotate.job), annotate.resource_version);
  Request(kube::MergePatch(kube::JobsOf(annotate.job.kind), annotate.job.name, patch).MetadataOnly(),
          [this, annotate](const Result<Json>& reply) { OnWritten(annotate, reply); });
}

void LeaderTerm::OnWritten(const core::JobRequest& request, const Result<Json>& reply) {
  if (!reply) return engine_.Tell().OnStatusWritten(ReadClocks(), request, Forward(reply));
  engine_.Tell().OnStatusWritten(ReadClocks(), request,
                                 api::Written{(*reply)["metadata"]["resourceVersion"].String()});
}

void LeaderTerm::Perform(const core::ReadJob& read) {
  Request(kube::Get(kube::JobsOf(read.job.kind), read.job.name), [this, read](const Result<Json>& job) {
    if (!job) return engine_.Tell().OnJobRead(ReadClocks(), read, Forward(job));
    engine_.Tell().OnJobRead(ReadClocks(), read, api::ReadJob(read.job.kind, *job));
  });
}

void LeaderTerm::Perform(const core::PatchJob& patch) {
  client_.Send(kube::MergePatch(kube::JobsOf(patch.job.kind), patch.job.name, patch.patch).MetadataOnly(),
               [this, patch](const Result<Json>& reply) {
                 engine_.Tell().OnJobPatched(ReadClocks(), patch, WithoutValue(reply));
               });
}

void LeaderTerm::Perform(const core::DeleteJob& deletion) {
  const protocol::JobRef& job = deletion.job;
  Request(kube::Delete(kube::JobsOf(job.kind), job.name, {job.uid, deletion.resource_version}),
          [deletion](const Result<Json>& reply) {
            if (reply)
              log::Info("{} {} deleted: {}", InfoOf(deletion.job.kind).name, deletion.job.name,
                        deletion.reason);
          });
}

void LeaderTerm::RequestForPlan(const std::string& plan, kube::Request request) {
  Request(std::move(request).Strict().MetadataOnly(), [this, plan](const Result<Json>& reply) {
    engine_.Tell().OnPlanWritten(ReadClocks(), {plan}, WithoutValue(reply));
  });
}

void LeaderTerm::Perform(const core::PatchPlan& patch) {
  RequestForPlan(patch.plan, kube::MergePatch(kube::NodePlans(), patch.plan, patch.patch));
}

void LeaderTerm::Perform(core::WritePlanStatus& write) {
  RequestForPlan(write.plan,
                 kube::Put(kube::NodePlans(), write.plan, std::move(write.body)).Subresource("status"));
}

void LeaderTerm::Perform(const core::CreatePlanJob& create) {
  RequestForPlan(create.plan, kube::Create(kube::JobsOf(create.kind), create.job));
}

void LeaderTerm::Perform(const core::ReplacePlanJobSpec& replace) {
  const protocol::JobRef& job = replace.job;
  const Json operations =
      Json::Array({Json::Object({{"op", "test"}, {"path", "/metadata/uid"}, {"value", job.uid}}),
                   Json::Object({{"op", "replace"}, {"path", "/spec"}, {"value", replace.spec}})});
  RequestForPlan(replace.plan, kube::JsonPatch(kube::JobsOf(job.kind), job.name, operations));
}

void LeaderTerm::Perform(const core::CancelPlanJob& cancel) {
  const protocol::JobRef& job = cancel.job;
  const Json patch =
      Json::Object({{"metadata", Json::Object({{"uid", job.uid}})},
                    {"spec", Json::Object({{"rollout", Json::Object({{"cancelled", true}})}})}});
  RequestForPlan(cancel.plan, kube::MergePatch(kube::JobsOf(job.kind), job.name, patch));
}

void LeaderTerm::Perform(const core::PatchEdgeNode& patch) {
  Request(kube::MergePatch(kube::EdgeNodes(), patch.node, patch.patch)
              .Subresource("status")
              .Strict()
              .MetadataOnly(),
          [this, node = patch.node](const Result<Json>& reply) {
            engine_.Tell().OnEdgeNodePatched(ReadClocks(), node, WithoutValue(reply));
          });
}

void LeaderTerm::Perform(const core::WriteEnrollment& write) {
  Request(RequestOf(write), [this, write](const Result<Json>& reply) {
    engine_.Tell().OnEnrollmentWritten(ReadClocks(), write, WithoutValue(reply));
  });
}

void LeaderTerm::Perform(const core::CreateEvent& create) {
  const core::RecordEvent& event = create.event;
  const core::EventSubject& about = event.subject;
  const Json subject = Json::Object(
      {{"apiVersion", about.api_version}, {"kind", about.kind}, {"name", about.name}, {"uid", about.uid}});
  const Json object = Json::Object({{"metadata", Json::Object({{"name", create.name}})},
                                    {"involvedObject", subject},
                                    {"type", event.warning ? "Warning" : "Normal"},
                                    {"reason", event.reason},
                                    {"message", event.text},
                                    {"source", Json::Object({{"component", "edgejobs-bridge"}})},
                                    {"count", 1},
                                    {"firstTimestamp", FormatTime(create.time)},
                                    {"lastTimestamp", FormatTime(create.time)}});
  // Events about cluster-scoped objects belong in "default".
  client_.Send(kube::Create({"v1", "events", "default"}, object).MetadataOnly(),
               [this](const Result<Json>& reply) {
                 // After a conflict the Event exists: an earlier try or an earlier leader wrote it.
                 const bool exists = reply || reply.error().kind == ErrorKind::kConflict;
                 exists ? event_failures_.Succeeded() : event_failures_.Failed(reply.error());
                 engine_.Tell().OnEventCreated(ReadClocks(), exists ? Result<>() : Forward(reply));
               });
}

void LeaderTerm::Perform(const core::ResolveDigests& resolve) {
  resolver_.Resolve(QueriesOf(resolve),
                    [this, run = resolve.run](const Result<std::vector<std::string>>& digests) {
                      if (!digests)
                        log::Warning("job {}: cannot resolve {}", run.job.name, digests.error().message);
                      engine_.Tell().OnDigests(ReadClocks(), run, digests);
                    });
}

void LeaderTerm::Perform(const core::IssueCertificate& issue) {
  const Result<pki::KeyPair>& ca = keyring_.Ca();
  engine_.Tell().OnCertificateIssued(
      ReadClocks(), issue,
      ca ? pki::RenewCertificate(*ca, issue.pem, protocol::WireName(issue.node), issue.lifetime)
         : Forward(ca));
}

}  // namespace edgejobs::bridge
