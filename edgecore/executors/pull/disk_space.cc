#include "edgecore/executors/pull/disk_space.h"

#include <algorithm>

#include "edgecore/executors/pull/usage.h"

namespace edgejobs::pull {
namespace {

double Mebibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

Result<> CheckDiskSpace(const Extent& extent, int64_t free_percent) {
  const Result<Usage> disk = ReadDiskUsage(extent.folder);
  if (!disk || disk->total == 0) return {};
  const int64_t free = disk->total - disk->used;
  // The kubelet takes its share of the whole disk, root's blocks included.
  const int64_t share = (disk->total + disk->reserved) / 100 * free_percent;
  const int64_t reserve = std::max(share, std::min(disk->total / 50, kReserveBytesMax));
  const int64_t missing = extent.disk_bytes + reserve - free;
  if (missing <= 0) return {};
  const std::string need =
      extent.disk_bytes == 0
          ? " with the image on it"
          : fmt::format(", the image needs {:.1f} MiB or more of that", Mebibytes(extent.disk_bytes));
  return Invalid(
      "not enough disk space: at least {:.1f} MiB is missing. The file system of {} has {:.1f} MiB free{}, "
      "and {:.1f} MiB must stay free{}",
      std::max(Mebibytes(missing), 0.1), extent.folder, Mebibytes(free), need, Mebibytes(reserve),
      reserve == share ? fmt::format(" (minFreeDiskPercent is {})", free_percent) : "");
}

}  // namespace edgejobs::pull
