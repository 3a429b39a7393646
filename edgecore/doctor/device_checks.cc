#include "edgecore/doctor/device_checks.h"

#include "common/protocol/diagnosis.h"
#include "edgecore/doctor/file_checks.h"
#include "edgecore/doctor/route_checks.h"

namespace edgejobs::doctor {
namespace {

constexpr Check kContainerd{"containerd"};

// A little more than the probe of a route allows itself.
constexpr Duration kCheckTimeout = 10s;

Finding Overdue(const Check& check, std::string_view what, std::string remedy) {
  return check.Failed(fmt::format("{} gave no answer within {} s", what, WholeSeconds(kCheckTimeout)),
                      std::move(remedy));
}

Finding DiskOverdue(const Check& check) {
  return Overdue(check, "its disk", "check the disk, and the kernel's log");
}

}  // namespace

DeviceChecks::DeviceChecks(EventLoop& loop, Worker& worker, pull::Runtime& runtime, const DeviceSetup& device,
                           Done done)
    : worker_(worker), done_(std::move(done)), deadline_(loop, [this] { Finish(); }) {
  CheckFiles(device);
  if (device.join) CheckRoutes(*device.join);
  ++unfinished_;
  runtime_ = {Overdue(kContainerd, "it", "restart containerd, and see its log")};
  runtime_call_ =
      runtime.FindImageFolder([this, percent = device.disk_percent](const Result<std::string>& folder) {
        OnImageFolder(folder, percent);
        EndOne();
      });
  deadline_.SetAfter(kCheckTimeout);
}

void DeviceChecks::Start(Findings& findings, Finding overdue,
                         std::function<Findings(const std::stop_token&)> check) {
  ++unfinished_;
  findings = {std::move(overdue)};
  const auto work = [this, target = &findings, check = std::move(check)](const std::stop_token& stop) {
    return [this, target, found = check(stop)] {
      *target = found;
      EndOne();
    };
  };
  worker_.Add(work, stop_);
}

void DeviceChecks::CheckFiles(const DeviceSetup& device) {
  Start(join_file_, DiskOverdue(kJoinFile), [device](const std::stop_token& /*stop*/) {
    Findings findings{CheckJoinFile(device.join_path, device.state_folder, device.join_digest)};
    if (device.join) findings.push_back(CheckCertificate(*device.join));
    return findings;
  });
  Start(state_, DiskOverdue(kStateFolder),
        [folder = device.state_folder, runs = device.agent_runs](const std::stop_token& /*stop*/) {
          return Findings{CheckStateFolder(folder), CheckJournal(folder, /*read_it=*/!runs)};
        });
}

void DeviceChecks::CheckRoutes(const JoinFile& join) {
  const auto routes = mqtt::PlanRoutes(join.broker);
  if (!routes) {
    no_routes_ = kProxy.Failed(routes.error().message, "correct that setting");
    return;
  }
  addresses_ = join.broker.addresses;
  for (const mqtt::Route& route : *routes) {
    Start(routes_.emplace_back(),
          Overdue(kDns, "the lookup of " + route.FirstHop().host, "check /etc/resolv.conf"),
          [route, join](const std::stop_token& stop) { return CheckRoute(route, join, stop); });
  }
}

void DeviceChecks::OnImageFolder(const Result<std::string>& folder, int64_t disk_percent) {
  if (!folder) {
    runtime_ = {kContainerd.FailedWith(folder.error().message, "start containerd, or see its log")};
    return;
  }
  runtime_ = {kContainerd.Ok("it serves CRI")};
  Start(image_disk_, DiskOverdue(kImageDisk),
        [path = *folder, disk_percent](const std::stop_token& /*stop*/) {
          return Findings{CheckImageDisk(path, disk_percent)};
        });
}

void DeviceChecks::EndOne() {
  if (--unfinished_ == 0) Finish();
}

void DeviceChecks::Finish() {
  deadline_.Cancel();
  stop_.request_stop();
  runtime_call_.reset();
  Findings findings;
  std::vector<std::string> reachable;
  for (const Findings& part : {join_file_, state_, runtime_, image_disk_, RouteFindings(reachable)})
    Append(findings, part);
  std::exchange(done_, nullptr)(std::move(findings), std::move(reachable));
}

Findings DeviceChecks::RouteFindings(std::vector<std::string>& reachable) const {
  if (no_routes_) return {*no_routes_};
  Findings findings;
  for (auto address = addresses_.begin(); const Findings& found : routes_) {
    if (!protocol::HasFailure(ToProtocol(found))) reachable.push_back(*address);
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
