#include "broker-bridge/cli/jobs/wait_flags.h"

#include <cstdio>

#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

// "imageprepulljob.operations.kubeedge.io/NAME"
std::string QualifiedName(JsonView object) {
  const std::string api_version = object["apiVersion"].String();
  return Printable(fmt::format("{}.{}/{}", ToLower(object["kind"].String()), Split(api_version, '/').front(),
                               object["metadata"]["name"].String()));
}

}  // namespace

void WaitFlags::Declare(CommandLine& line, Waits waits) {
  wait_ = waits == Waits::kByDefault;
  if (waits == Waits::kNever) {
    follow_.output.Declare(line);
  } else {
    line.Add("wait", "Follow it until it ends, and exit with 1 if it fails", wait_);
    if (wait_) line.Add("no-wait", "The same as --wait=false", no_wait_);
    follow_.Declare(line);
  }
  line.FindFlag("--output")->choices.emplace_back("name");
  line.CheckTogether([this, waits]() -> Result<> {
    if (waits == Waits::kIfAsked && !wait_ && follow_.timeout > 0s) return Invalid("--timeout needs --wait");
    if (WillWait() && follow_.output.IsName())
      return Invalid("-o name does not follow the job or the plan: add --wait=false");
    return {};
  });
}

void WaitFlags::DeclareDryRun(CommandLine& line, std::string_view prints) {
  line.Add("dry-run",
           fmt::format("Print {}, but change nothing; with `server`, the API server also validates it",
                       prints),
           dry_run_)
      .ValueName("HOW")
      .Choices({"client", "server", "none"})
      .Implies("client");
}

void WaitFlags::PrintDone(JsonView object, std::string_view done) const {
  const Output& output = follow_.output;
  if (output.IsName()) {
    fmt::print("{}\n", QualifiedName(object));
  } else if (output.IsDocument() && !WillWait()) {
    output.Print(object);
  } else {
    fmt::print(output.IsDocument() ? stderr : stdout, "{} {}\n", QualifiedName(object), Printable(done));
  }
  (void)std::fflush(stdout);
}

Result<> WaitFlags::Report(const SharedOptions& shared, const FoundJob& job, std::string_view done) const {
  PrintDone(job.object, done);
  return WillWait() ? Follow(shared, job, follow_) : Result<>();
}

Result<> WaitFlags::Report(const SharedOptions& shared, const FoundPlan& plan, std::string_view done) const {
  PrintDone(plan.object, done);
  return WillWait() ? Follow(shared, plan, follow_) : Result<>();
}

void WaitFlags::PrintManifest(JsonView manifest) const {
  follow_.output.IsName() ? fmt::print("{}\n", QualifiedName(manifest)) : follow_.output.Print(manifest);
  (void)std::fflush(stdout);
}

}  // namespace edgejobs::cli
