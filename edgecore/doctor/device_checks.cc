#include "edgecore/doctor/device_checks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/base/clock.h"
#include "common/crypto/pem.h"
#include "common/enroll/join_file.h"
#include "common/mqtt/netcheck/probe.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/host/token_enrollment.h"
#include "edgecore/journal/journal.h"

namespace edgejobs::doctor {
namespace {

constexpr Check kJoinFile{"join-file"};
constexpr Check kCertificate{"certificate"};
constexpr Check kStateDirectory{"state-folder"};
constexpr Check kJournal{"journal"};
constexpr Check kContainerd{"containerd"};
constexpr Check kImageDisk{"image-disk"};
constexpr Check kDns{"dns"};
constexpr Check kProxy{"proxy"};

// A little more than the probe of a route allows itself.
constexpr Duration kCheckTimeout = 10s;
// An upgrade keeps backups of its target in the state directory.
constexpr int64_t kFreeBytesWanted = int64_t{256} << 20;
constexpr size_t kTrialBytes = 4096;

std::string FreeSpace(const pull::Usage& usage) {
  const double mebibytes = static_cast<double>(usage.total - usage.used) / (1 << 20);
  return mebibytes < 1024 ? fmt::format("{:.0f} MiB free", mebibytes)
                          : fmt::format("{:.1f} GiB free", mebibytes / 1024);
}

Result<> TryWriting(const std::string& directory) {
  std::string path = directory + "/.doctor-XXXXXX";
  const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file || unlink(path.c_str()) != 0 || !WriteAll(file, std::string(kTrialBytes, 'x')) ||
      fsync(file.Get()) != 0) {
    return SystemError("write in", directory);
  }
  return {};
}

bool IsMissing(const std::string& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

struct Step {
  mqtt::Stage stage;
  Check check;
  std::string passed;
};

std::vector<Step> StepsOf(const mqtt::Route& route) {
  using mqtt::Stage;
  const std::string broker = route.address.endpoint.ToText();
  std::vector<Step> steps{{Stage::kDns, kDns, route.FirstHop().host + " has an address"},
                          {Stage::kTcp, {"tcp"}, route.FirstHop().ToText() + " takes connections"}};
  if (route.proxy) steps.push_back({Stage::kProxy, kProxy, "it opens a tunnel to " + broker});
  if (route.address.tls)
    steps.push_back({Stage::kTls, {"tls"}, broker + " is trusted, and lets this node in"});
  return steps;
}

// The broker's TLS alert says what it holds against the node's certificate.
Finding WithFixFor(mqtt::TlsAlert alert, Finding failure, const std::string& node) {
  using enum mqtt::TlsAlert;
  if (alert == kUnknownCa)
    failure.remedy =
        "make the broker trust the fleet's ca.crt, or use a join file of the fleet that it serves";
  if (alert != kCertificateRevoked && alert != kCertificateExpired) return failure;
  failure.remedy = alert == kCertificateRevoked ? "this node was revoked; to let it in again, "
                                                : "check the broker's clock; if it is right, ";
  return WithEnrollAgain(std::move(failure), node);
}

Finding Overdue(const Check& check, std::string_view what, std::string remedy) {
  return check.Failed(fmt::format("{} gave no answer within {} s", what, WholeSeconds(kCheckTimeout)),
                      std::move(remedy));
}

Finding DiskOverdue(const Check& check) {
  return Overdue(check, "its disk", "check the disk, and the kernel's log");
}

Finding CheckJoinFile(const std::string& path, const std::string& state_directory,
                      const std::string& digest_in_use) {
  if (path.empty()) return kJoinFile.Failed("none is named", "give the agent's --config, or --join FILE");
  struct stat file {};
  if (stat(path.c_str(), &file) == 0 && S_ISFIFO(file.st_mode))
    return kJoinFile.Skipped(path + " is a pipe, which can be read only once");
  const auto join = ReadJoinFileWithKeys(path, state_directory);
  if (!join && join.error().kind == ErrorKind::kUnavailable) {
    const auto token = edgecore::ReadToken(path);
    if (!token) return kJoinFile.Failed(token.error().message, "put a whole token or a join file at " + path);
    const std::string state = edgecore::DescribeEnrollment(state_directory);
    return kJoinFile.Failed(
        state.empty() ? join.error().message : state,
        fmt::format("keep the agent running, and see `kubectl get enrollmentrequests`; if `kubectl edgejobs "
                    "token list` lacks {}, the device needs a new token",
                    token->name));
  }
  if (!join) {
    return kJoinFile.Failed(join.error().message,
                            join.error().kind == ErrorKind::kDenied
                                ? "run this as root"
                                : "put the file that `kubectl edgejobs enroll` wrote at " + path);
  }
  if (!digest_in_use.empty() && DigestOf(*join) != digest_in_use)
    return WithRestart(kJoinFile.Warning(path + " has changed since the agent read it", ""));
  if ((file.st_mode & S_IROTH) != 0)
    return kJoinFile.Warning("every user may read " + path, "run `chmod 600` on it, since it holds keys");
  return kJoinFile.Ok(fmt::format("{} is for node {}", path, join->node));
}

Finding CheckCertificate(const JoinFile& join) {
  const auto expiry = ExpiryOf(join.broker.certificate_pem);
  if (!expiry) return kCertificate.Skipped("this node connects without one");
  const WallTime now = ReadClocks().wall;
  // Only a warning, since it is the broker's clock that counts.
  if (*expiry < now) {
    return WithEnrollAgain(
        kCertificate.Warning(fmt::format("it expired at {}, and this device's clock says {}",
                                         FormatTime(*expiry), FormatTime(now)),
                             "if the clock is right, "),
        join.node);
  }
  if (*expiry < now + kExpiryNotice) {
    return kCertificate.Warning("it expires at " + FormatTime(*expiry),
                                "keep the node online so that the bridge renews it; if it does not, see the "
                                "bridge's log");
  }
  return kCertificate.Ok("valid until " + FormatTime(*expiry));
}

Finding CheckStateDirectory(const std::string& directory) {
  std::string nearest = directory;
  while (IsMissing(nearest) && nearest != DirectoryOf(nearest)) nearest = DirectoryOf(nearest);
  if (const auto written = TryWriting(nearest); !written) {
    return kStateDirectory.Failed(written.error().message,
                                  "free some space, make the directory writable for the agent, or choose "
                                  "another --state-dir; until then the node refuses every job");
  }
  const auto usage = pull::ReadDiskUsage(nearest);
  if (!usage) return kStateDirectory.Warning(usage.error().message, "check the disk");
  std::string detail = fmt::format("{} {}, with {}", directory,
                                   nearest == directory ? "is writable" : "can be made", FreeSpace(*usage));
  if (usage->total - usage->used >= kFreeBytesWanted) return kStateDirectory.Ok(std::move(detail));
  return kStateDirectory.Warning(std::move(detail),
                                 "free some space, since upgrades keep their backups there");
}

// A running agent has read its journal already, and must not wait for another reader.
Finding CheckJournal(const std::string& directory, bool read_it) {
  if (read_it && !IsMissing(directory)) {
    const auto memory = journal::PeekAtMemory(directory);
    if (!memory && memory.error().kind == ErrorKind::kInvalid) {
      return kJournal.Failed(
          memory.error().message,
          "check the disk; the agent's next start sets the file aside and creates a new one");
    }
    if (!memory && journal::WasCutShort(directory))
      return kJournal.Skipped("a write was cut short, and the agent rolls it back at its next start");
    if (!memory) return kJournal.FailedWith(memory.error().message, "run this as root, or check the disk");
  }
  if (const std::string aside = journal::SetAsidePath(directory); Exists(aside)) {
    return kJournal.Warning(
        "a corrupt journal was set aside as " + aside,
        "check the disk, retry the jobs that show this node as Unknown, and delete that file");
  }
  return kJournal.Ok("no damage found");
}

Finding CheckImageDisk(const std::string& directory, int64_t threshold_percent) {
  const auto usage = pull::ReadDiskUsage(directory);
  if (!usage)
    return kImageDisk.Failed(usage.error().message, "let the agent see containerd's root directory");
  std::string detail = fmt::format("{:.1f}% in use, with {}", usage->Percent(), FreeSpace(*usage));
  if (usage->Percent() <= static_cast<double>(threshold_percent)) return kImageDisk.Ok(std::move(detail));
  return kImageDisk.Failed(fmt::format("{}, so a job's disk check fails", detail),
                           fmt::format("free some space under {}, or raise --disk-threshold from {}",
                                       directory, threshold_percent));
}

// DNS, TCP, the proxy and TLS, up to the first that fails. It speaks no MQTT, so it evicts nobody.
Findings CheckRoute(const mqtt::Route& route, const JoinFile& join, const std::stop_token& stop) {
  const auto blocked = mqtt::DiagnoseRoute(route, join.broker, stop);
  Findings findings;
  for (const auto& [stage, check, passed] : StepsOf(route)) {
    if (!blocked || stage < blocked->stage) {
      findings.push_back(check.Ok(passed));
    } else if (stage == blocked->stage) {
      Finding failure = check.FailedWith(fmt::format("{}: {}", route.ToText(), blocked->text),
                                         "check the address, and the network on the way");
      findings.push_back(WithFixFor(blocked->alert, std::move(failure), join.node));
    }
  }
  return findings;
}

}  // namespace

std::string DigestOf(const JoinFile& join) { return Sha256Hex(FormatJoinFile(join)); }

DeviceChecks::DeviceChecks(EventLoop& loop, Worker& worker, pull::Runtime& runtime, const DeviceSetup& device,
                           Done done)
    : worker_(worker), done_(std::move(done)), deadline_(loop, [this] { Finish(); }) {
  CheckFiles(device);
  if (device.join) CheckRoutes(*device.join);
  ++unfinished_;
  runtime_ = {Overdue(kContainerd, "it", "restart containerd, and see its log")};
  runtime_call_ =
      runtime.FindImageDirectory([this, percent = device.disk_percent](const Result<std::string>& directory) {
        OnImageDirectory(directory, percent);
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
    Findings findings{CheckJoinFile(device.join_path, device.state_directory, device.join_digest)};
    if (device.join) findings.push_back(CheckCertificate(*device.join));
    return findings;
  });
  Start(state_, DiskOverdue(kStateDirectory),
        [directory = device.state_directory, runs = device.agent_runs](const std::stop_token& /*stop*/) {
          return Findings{CheckStateDirectory(directory), CheckJournal(directory, /*read_it=*/!runs)};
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

void DeviceChecks::OnImageDirectory(const Result<std::string>& directory, int64_t disk_percent) {
  if (!directory) {
    runtime_ = {kContainerd.FailedWith(directory.error().message, "start containerd, or see its log")};
    return;
  }
  runtime_ = {kContainerd.Ok("it serves CRI")};
  Start(image_disk_, DiskOverdue(kImageDisk),
        [path = *directory, disk_percent](const std::stop_token& /*stop*/) {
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
