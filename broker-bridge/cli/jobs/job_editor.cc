#include "broker-bridge/cli/jobs/job_editor.h"

#include <memory>

#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {
namespace {

// The bridge may be writing the status many times a second.
constexpr int kConflictsMax = 100;

struct EditOptions {
  std::string job;
  Editor editor;
  WaitFlags wait_flags;
};

Result<> EditJob(const SharedOptions& shared, const EditOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  for (int conflicts = 0;; ++conflicts) {
    const auto found = FindJob(client, options.job);
    if (!found) return Forward(found);
    const api::JobSnapshot job = api::ReadJob(found->kind, found->object);
    const auto edit = options.editor(job, client);
    if (!edit) return edit.error().In(fmt::format("{} {}", InfoOf(job.ref.kind).name, job.ref.name));
    const Json patch = Json::Object(
        {{"metadata", Json::Object({{"resourceVersion", job.resource_version}})}, {"spec", edit->spec}});
    const auto reply =
        client.Send(kube::MergePatch(kube::JobsOf(job.ref.kind), job.ref.name, patch).Strict());
    if (reply) return options.wait_flags.Report(shared, {found->kind, *reply}, edit->done);
    if (reply.error().kind != ErrorKind::kConflict || conflicts == kConflictsMax) return Forward(reply);
  }
}

}  // namespace

Command DeclareEdit(CommandLine& line, WaitFlags::Waits waits, Editor editor) {
  const auto options = std::make_shared<EditOptions>();
  options->editor = std::move(editor);
  line.Add("job", kJobArgumentHelp, options->job).Positional().Required();
  options->wait_flags.Declare(line, waits);
  return {line, [options](const SharedOptions& shared) { return EditJob(shared, *options); }};
}

}  // namespace edgejobs::cli
