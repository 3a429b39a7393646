#include "broker-bridge/cli/jobs/wait_flags.h"

#include <cstdio>

#include "broker-bridge/api/job.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {

void WaitFlags::Declare(CommandLine& line, Waits waits) {
  wait_ = waits == Waits::kByDefault;
  if (waits == Waits::kNever) {
    follow_.output.Declare(line);
  } else {
    line.Add("wait", "Follow the job until it ends, and exit with 1 if it fails", wait_);
    if (wait_) line.Add("no-wait", "The same as --wait=false", no_wait_);
    follow_.Declare(line);
  }
  line.FindFlag("--output")->choices.emplace_back("name");
  line.CheckTogether([this, waits]() -> Result<> {
    if (waits == Waits::kIfAsked && !wait_ && follow_.timeout > 0s) return Invalid("--timeout needs --wait");
    if (WillWait() && OutputFormat().IsName())
      return Invalid("-o name does not follow the job: add --wait=false");
    return {};
  });
}

Result<> WaitFlags::Report(const SharedOptions& shared, const FoundJob& job, std::string_view done) const {
  if (OutputFormat().IsName()) {
    fmt::print("{}\n", QualifiedName(job));
  } else if (OutputFormat().IsDocument() && !WillWait()) {
    OutputFormat().Print(job.object);
  } else {
    fmt::print(OutputFormat().IsDocument() ? stderr : stdout, "{} {}\n", QualifiedName(job), done);
  }
  if (!WillWait()) return {};
  (void)std::fflush(stdout);
  return Follow(shared, job, follow_);
}

std::string QualifiedName(const FoundJob& job) {
  return fmt::format("{}.{}/{}", InfoOf(job.kind).lower_case, Split(api::kJobApiVersion, '/').front(),
                     Printable(job.object["metadata"]["name"].String()));
}

}  // namespace edgejobs::cli
