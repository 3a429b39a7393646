#include "edgecore/doctor/file_checks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/base/clock.h"
#include "common/crypto/pem.h"
#include "common/enroll/join_file.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/journal/journal.h"

namespace edgejobs::doctor {
namespace {

constexpr Check kCertificate{"certificate"};
constexpr Check kJournal{"journal"};

constexpr Duration kExpiryNotice = 30 * 24h;
// An upgrade keeps backups of its target in the state folder.
constexpr int64_t kFreeBytesWanted = int64_t{256} << 20;
constexpr size_t kTrialBytes = 4096;

std::string FreeSpace(const pull::Usage& usage) {
  const double mebibytes = static_cast<double>(usage.total - usage.used) / (1 << 20);
  return mebibytes < 1024 ? fmt::format("{:.0f} MiB free", mebibytes)
                          : fmt::format("{:.1f} GiB free", mebibytes / 1024);
}

Result<> TryWriting(const std::string& folder) {
  std::string path = folder + "/.doctor-XXXXXX";
  const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file || unlink(path.c_str()) != 0 || !WriteAll(file, std::string(kTrialBytes, 'x')) ||
      fsync(file.Get()) != 0) {
    return SystemError("write in", folder);
  }
  return {};
}

bool IsMissing(const std::string& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

}  // namespace

std::string DigestOf(const JoinFile& join) { return Sha256Hex(FormatJoinFile(join)); }

Finding CheckJoinFile(const std::string& path, const std::string& state_folder,
                      const std::string& digest_in_use) {
  if (path.empty()) return kJoinFile.Failed("none is named", "give the agent's --config, or --join FILE");
  struct stat file {};
  if (stat(path.c_str(), &file) == 0 && S_ISFIFO(file.st_mode))
    return kJoinFile.Skipped(path + " is a pipe, which can be read only once");
  const auto join = ReadJoinFileWithKeys(path, state_folder);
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
  if (!expiry) return kCertificate.Skipped("this node logs in without one");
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
  return kCertificate.Ok("good until " + FormatTime(*expiry));
}

Finding CheckStateFolder(const std::string& folder) {
  std::string nearest = folder;
  while (IsMissing(nearest) && nearest != FolderOf(nearest)) nearest = FolderOf(nearest);
  if (const auto written = TryWriting(nearest); !written) {
    return kStateFolder.Failed(written.error().message,
                               "free some space, make the folder writable for the agent, or choose another "
                               "--state-dir; until then the node refuses every job");
  }
  const auto usage = pull::ReadDiskUsage(nearest);
  if (!usage) return kStateFolder.Warning(usage.error().message, "check the disk");
  std::string detail = fmt::format("{} {}, with {}", folder,
                                   nearest == folder ? "is writable" : "can be made", FreeSpace(*usage));
  if (usage->total - usage->used >= kFreeBytesWanted) return kStateFolder.Ok(std::move(detail));
  return kStateFolder.Warning(std::move(detail), "free some space, since upgrades keep their backups there");
}

Finding CheckJournal(const std::string& folder, bool read_it) {
  if (read_it && !IsMissing(folder)) {
    const auto memory = journal::PeekAtMemory(folder);
    if (!memory && memory.error().kind == ErrorKind::kInvalid) {
      return kJournal.Failed(memory.error().message,
                             "check the disk; the agent's next start sets the file aside and begins anew");
    }
    if (!memory && journal::WasCutShort(folder))
      return kJournal.Skipped("a write was cut short, which the agent's next start takes back");
    if (!memory) return kJournal.FailedWith(memory.error().message, "run this as root, or check the disk");
  }
  if (const std::string aside = journal::SetAsidePath(folder); Exists(aside)) {
    return kJournal.Warning(
        "a corrupt journal was set aside as " + aside,
        "check the disk, retry the jobs that show this node as Unknown, and delete that file");
  }
  return kJournal.Ok("no damage found");
}

Finding CheckImageDisk(const std::string& folder, int64_t threshold_percent) {
  const auto usage = pull::ReadDiskUsage(folder);
  if (!usage) return kImageDisk.Failed(usage.error().message, "let the agent see containerd's root folder");
  std::string detail = fmt::format("{:.1f}% in use, with {}", usage->Percent(), FreeSpace(*usage));
  if (usage->Percent() <= static_cast<double>(threshold_percent)) return kImageDisk.Ok(std::move(detail));
  return kImageDisk.Failed(
      fmt::format("{}, so a job's disk check fails", detail),
      fmt::format("free some space under {}, or raise --disk-threshold from {}", folder, threshold_percent));
}

}  // namespace edgejobs::doctor
