#include "edgecore/doctor/examination.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/doctor/file_checks.h"
#include "edgecore/doctor/route_checks.h"

namespace edgejobs::doctor {
namespace {

constexpr Check kContainerd{"containerd"};

// A little more than the probe of a route allows itself.
constexpr Duration kPatience = 10s;
constexpr Duration kPollInterval = 25ms;

Finding Overdue(const Check& check, std::string_view what, std::string remedy) {
  return check.Failed(fmt::format("{} gave no answer within {} s", what, WholeSeconds(kPatience)),
                      std::move(remedy));
}

Finding DiskOverdue(const Check& check) {
  return Overdue(check, "its disk", "check the disk, and the kernel's log");
}

}  // namespace

Examination::Examination(EventLoop& loop, pull::Runtime& runtime, const Device& device, Done done)
    : deadline_(ReadClocks().instant + kPatience), done_(std::move(done)), poll_(loop, [this] { Poll(); }) {
  ExamineFiles(device);
  if (device.join) ExamineRoutes(*device.join);
  runtime_call_ =
      runtime.FindImageFolder([this, percent = device.disk_percent](const Result<std::string>& folder) {
        OnImageFolder(folder, percent);
      });
  poll_.SetAfter(kPollInterval);
}

void Examination::ExamineFiles(const Device& device) {
  files_.emplace_back(
      [device](const std::atomic<bool>& /*stop*/) {
        Findings findings{CheckJoinFile(device.join_path, device.state_folder, device.join_digest)};
        if (device.join) findings.push_back(CheckCertificate(*device.join));
        return findings;
      },
      DiskOverdue(kJoinFile));
  files_.emplace_back(
      [folder = device.state_folder, runs = device.agent_runs](const std::atomic<bool>& /*stop*/) {
        return Findings{CheckStateFolder(folder), CheckJournal(folder, /*read_it=*/!runs)};
      },
      DiskOverdue(kStateFolder));
}

void Examination::ExamineRoutes(const JoinFile& join) {
  const auto routes = mqtt::PlanRoutes(join.broker);
  if (!routes) {
    no_routes_ = kProxy.Failed(routes.error().message, "correct that setting");
    return;
  }
  addresses_ = join.broker.addresses;
  for (const mqtt::Route& route : *routes) {
    routes_.emplace_back(
        [route, join](const std::atomic<bool>& stop) { return CheckRoute(route, join, stop); },
        Overdue(kDns, "the lookup of " + route.FirstHop().host, "check /etc/resolv.conf"));
  }
}

void Examination::OnImageFolder(const Result<std::string>& folder, int64_t disk_percent) {
  if (!folder) {
    runtime_ = kContainerd.FailedWith(folder.error().message, "start containerd, or see its log");
    return;
  }
  runtime_ = kContainerd.Ok("it serves CRI");
  image_disk_.emplace(
      [path = *folder, disk_percent](const std::atomic<bool>& /*stop*/) {
        return Findings{CheckImageDisk(path, disk_percent)};
      },
      DiskOverdue(kImageDisk));
}

void Examination::Poll() {
  const bool ended = std::ranges::all_of(files_, &Sideline::HasEnded) &&
                     std::ranges::all_of(routes_, &Sideline::HasEnded) && runtime_ &&
                     (!image_disk_ || image_disk_->HasEnded());
  if (!ended && ReadClocks().instant < deadline_) return poll_.SetAfter(kPollInterval);
  runtime_call_.reset();

  Findings findings;
  for (const Sideline& sideline : files_) Append(findings, sideline.Outcome());
  findings.push_back(runtime_.value_or(Overdue(kContainerd, "it", "restart containerd, and see its log")));
  if (image_disk_) Append(findings, image_disk_->Outcome());
  std::vector<std::string> reachable;
  Append(findings, RouteFindings(reachable));
  std::exchange(done_, nullptr)(std::move(findings), std::move(reachable));
}

Findings Examination::RouteFindings(std::vector<std::string>& reachable) const {
  if (no_routes_) return {*no_routes_};
  Findings findings;
  for (auto address = addresses_.begin(); const Sideline& route : routes_) {
    const Findings found = route.Outcome();
    if (!protocol::HasFailure(found)) reachable.push_back(*address);
    Append(findings, found);
    ++address;
  }
  // One address is all that the node needs.
  for (Finding& finding : findings) {
    if (!reachable.empty() && finding.verdict == Finding::Verdict::kFailed)
      finding.verdict = Finding::Verdict::kWarning;
  }
  return findings;
}

}  // namespace edgejobs::doctor
