#include "broker-bridge/host/leader_term.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/host/device_log.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/messages.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kFailureLogGap = 5s;

// Whether a request failed only because someone else changed or deleted the object first.
bool IsOvertaken(const Error& error) {
  return error.kind == ErrorKind::kConflict || error.kind == ErrorKind::kNotFound;
}

Result<std::vector<registry::Question>> QuestionsOf(const core::ResolveDigests& resolve,
                                                    std::string_view logins_text) {
  const std::vector<std::string> images = protocol::ImagesNamedBy(resolve.task);
  const api::RegistryApi& api = resolve.registry_api;
  if (!api.host.empty()) return registry::QuestionsAt(api.host, api.token, images);
  const Result<protocol::RegistryCredentials> logins = protocol::ReadCredentials(logins_text);
  if (!logins) return Forward(logins);
  return registry::QuestionsFor(images, *logins);
}

}  // namespace

LeaderTerm::LeaderTerm(EventLoop& loop, const Options& options, const pki::Fleet& fleet, kube::Access access,
                       metrics::Counters& counters, std::function<void(const Error&)> on_fatal)
    : options_(options),
      on_fatal_(std::move(on_fatal)),
      counters_(counters),
      client_(loop, std::move(access)),
      scope_(options.job_selector),
      events_(client_, scope_, counters),
      engine_(loop,
              {fleet.topics, options.WriteBudget(), options.ServesV1alpha1(), options.publishes_per_second},
              [this](core::Effect& effect) {
                std::visit([this](auto& typed) { this->Perform(typed); }, effect);
              }),
      diagnoses_(client_, [this](protocol::Message message) { broker_.Send(std::move(message), ""); }),
      broker_(loop, options, fleet, engine_, diagnoses_, counters),
      secrets_(client_, options.secret_namespaces,
               [this](const protocol::JobRef& job, const Result<>& credentials) {
                 engine_.Tell().OnCredentials(ReadClocks(), job, credentials);
               }),
      resolver_(loop, options.registries),
      watches_(options, client_, {engine_, scope_, events_, diagnoses_, counters}, [this] { Connect(); }) {}

metrics::Term LeaderTerm::Read() const {
  return {.watches_current = watches_.AreCurrent(),
          .broker_up = broker_.IsConnected(),
          .inventory = watches_.TakeInventory(),
          .bridge_expiry = broker_.BridgeExpiry(),
          .authority_expiry = broker_.AuthorityExpiry()};
}

// Retained presence arrives on connecting, and can be verified only once the EdgeNodes are known.
void LeaderTerm::Connect() {
  if (const auto opened = broker_.Open(options_.publishes_per_second); !opened) on_fatal_(opened.error());
}

void LeaderTerm::Perform(core::Send& send) {
  const auto* task = std::get_if<protocol::Task>(&send.message.body);
  const std::string_view logins = task != nullptr ? secrets_.LoginsOf(JobOfRun(task->run)) : "";
  broker_.Send(std::move(send.message), logins);
}

void LeaderTerm::Perform(const core::WriteStatus& write) {
  std::string body = api::StatusUpdate(write.job, write.resource_version, write.status,
                                       {static_cast<size_t>(options_.listed_nodes_max), write.bytes_max,
                                        write.job.kind, options_.ServesV1alpha1()});
  const size_t bytes = body.size();
  log::Debug("writing {} bytes of status for {}", bytes, write.job.name);
  events_.OnStatusWriteBegan();
  client_.Send(kube::Put(kube::JobsOf(write.job.kind), write.job.name, std::move(body))
                   .Subresource("status")
                   .Strict()
                   .MetadataOnly(),
               [this, job = write.job, bytes, stay = scope_.StayOf(write.job),
                began = ReadClocks().instant](const Result<Json>& reply) {
                 NoteFailure(reply);
                 CountWrite(reply, bytes, ReadClocks().instant - began);
                 events_.OnStatusWriteEnded();
                 OnWritten(job, stay, reply, bytes);
               });
}

void LeaderTerm::Perform(const core::AnnotateJob& annotate) {
  const protocol::JobRef& job = annotate.job;
  client_.Send(kube::MergePatch(kube::JobsOf(job.kind), job.name,
                                api::AnnotationPatch(annotate.job, annotate.resource_version))
                   .MetadataOnly(),
               [this, job, stay = scope_.StayOf(job)](const Result<Json>& reply) {
                 NoteFailure(reply);
                 OnWritten(job, stay, reply, 0);
               });
}

void LeaderTerm::OnWritten(const protocol::JobRef& job, JobScope::Stay stay, const Result<Json>& reply,
                           size_t bytes) {
  // The engine has dropped the job that asked, and may have loaded it anew.
  if (scope_.StayOf(job) != stay) return;
  if (!reply) return engine_.Tell().OnStatusWritten(ReadClocks(), job, Forward(reply));
  engine_.Tell().OnStatusWritten(ReadClocks(), job,
                                 api::Written{(*reply)["metadata"]["resourceVersion"].String(), bytes});
}

void LeaderTerm::CountWrite(const Result<Json>& reply, size_t bytes, Duration took) {
  using enum metrics::WriteResult;
  ++counters_.status_writes[reply ? kStored : IsOvertaken(reply.error()) ? kConflict : kFailed];
  counters_.status_write_bytes += bytes;
  counters_.status_write_duration.Add(took);
}

void LeaderTerm::Perform(const core::ReadJob& read) {
  client_.Send(kube::Get(kube::JobsOf(read.job.kind), read.job.name),
               [this, read, stay = scope_.StayOf(read.job)](const Result<Json>& job) {
                 NoteFailure(job);
                 const Result<> ours = job ? scope_.Admit(read.job, stay, (*job)["metadata"]) : Forward(job);
                 if (!ours) return engine_.Tell().OnJobRead(ReadClocks(), read, Forward(ours));
                 engine_.Tell().OnJobRead(ReadClocks(), read, ReadJob(options_, read.job.kind, *job));
               });
}

void LeaderTerm::Perform(const core::WriteDevice& write) {
  client_.Send(kube::MergePatch(kube::EdgeNodes(), write.node, api::EdgeNodeStatusPatch(write.status))
                   .Subresource("status")
                   .Strict()
                   .MetadataOnly(),
               [this, write](const Result<Json>& reply) {
                 NoteFailure(reply);
                 if (reply) LogChanges(write);
                 engine_.Tell().OnDeviceWritten(ReadClocks(), write, reply.has_value());
               });
}

void LeaderTerm::Perform(const core::ResolveDigests& resolve) {
  resolver_.Resolve(QuestionsOf(resolve, secrets_.LoginsOf(resolve.run.job)),
                    [this, run = resolve.run](const Result<std::vector<std::string>>& digests) {
                      if (!digests)
                        log::Warning("job {}: cannot resolve {}", run.job.name, digests.error().message);
                      engine_.Tell().OnDigests(ReadClocks(), run, digests);
                    });
}

void LeaderTerm::Perform(const core::DeleteJob& deletion) {
  const protocol::JobRef& job = deletion.job;
  client_.Send(kube::Delete(kube::JobsOf(job.kind), job.name, {job.uid, deletion.resource_version}),
               [this, job](const Result<Json>& reply) {
                 NoteFailure(reply);
                 if (reply)
                   log::Info("{} {} deleted: its time to live is over", InfoOf(job.kind).name, job.name);
               });
}

void LeaderTerm::Perform(const core::RecordEvent& announce) {
  // The watch does not tell a job that lost its label from one that was deleted.
  const bool may_exist = announce.reason == "Deleted" && !scope_.Has(announce.job);
  log::Write(announce.warning ? log::Level::kWarning : log::Level::kInfo,
             fmt::format("{} {} {}{}", InfoOf(announce.job.kind).name, announce.job.name,
                         may_exist ? "no longer matches --job-selector, or was " : "", announce.text));
  events_.Write(announce);
}

void LeaderTerm::NoteFailure(const Result<Json>& reply) {
  if (reply || IsOvertaken(reply.error())) return;
  const Instant now = ReadClocks().instant;
  if (now < quiet_until_) return;
  quiet_until_ = now + kFailureLogGap;
  std::string_view advice = "trying again";
  if (reply.error().kind == ErrorKind::kDenied) advice = kube::kRbacAdvice;
  if (reply.error().kind == ErrorKind::kInvalid) advice = kube::kCrdAdvice;
  log::Warning("{}; {}", reply.error().message, advice);
}

}  // namespace edgejobs::bridge
