#include "edgecore/executors/pull/usage.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <vector>

#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::pull {
namespace {

// The numbers on the first line that starts with `label`.
std::vector<int64_t> NumbersAfter(std::string_view label, std::string_view text) {
  std::vector<int64_t> numbers;
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.starts_with(label)) continue;
    for (const std::string_view word : Split(line.substr(label.size()), ' ')) {
      if (const auto number = ParseInteger(word)) numbers.push_back(*number);
    }
    break;
  }
  return numbers;
}

double Mebibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

Result<Usage> ReadCpuTicks(const std::string& proc) {
  // user, nice, system, idle, iowait, irq, softirq, steal. The later columns are parts of these.
  constexpr size_t kColumns = 8;
  constexpr size_t kIdle = 3;
  constexpr size_t kWaitingForDisk = 4;
  const auto text = ReadFile(proc + "/stat");
  if (!text) return Forward(text);
  const std::vector<int64_t> ticks = NumbersAfter("cpu ", *text);
  if (ticks.size() < kColumns) return Invalid("{}/stat has no line for all processors", proc);
  const int64_t total = std::accumulate(ticks.begin(), ticks.begin() + kColumns, int64_t{0});
  return Usage{total - ticks[kIdle] - ticks[kWaitingForDisk], total};
}

Result<Usage> ReadMemoryUsage(const std::string& proc) {
  const auto text = ReadFile(proc + "/meminfo");
  if (!text) return Forward(text);
  const std::vector<int64_t> total = NumbersAfter("MemTotal:", *text);
  const std::vector<int64_t> available = NumbersAfter("MemAvailable:", *text);
  if (total.empty() || available.empty()) return Invalid("{}/meminfo lacks MemTotal or MemAvailable", proc);
  return Usage{total.front() - available.front(), total.front()};
}

Result<Usage> ReadDiskUsage(std::string directory) {
  // containerd names its snapshotter's directory before it has made it.
  while (!Exists(directory) && directory != DirectoryOf(directory)) directory = DirectoryOf(directory);
  struct statvfs disk {};
  if (statvfs(directory.c_str(), &disk) != 0) return SystemError("measure", directory);
  const auto block_bytes = static_cast<int64_t>(disk.f_frsize);
  const int64_t used = static_cast<int64_t>(disk.f_blocks - disk.f_bfree) * block_bytes;
  const int64_t total = used + static_cast<int64_t>(disk.f_bavail) * block_bytes;
  return Usage{used, total, static_cast<int64_t>(disk.f_blocks) * block_bytes - total};
}

bool KubeletRuns(const std::string& proc) {
  constexpr auto kPrograms =
      std::to_array<std::string_view>({"kubelet", "edgecore", "kubelite", "k3s", "k3s-agent", "k3s-server"});
  std::error_code error;
  for (std::filesystem::directory_iterator entry(proc, error), end; entry != end; entry.increment(error)) {
    if (!ParseInteger(entry->path().filename().native())) continue;
    const std::string program = ReadFile(entry->path() / "comm").value_or("");
    if (std::ranges::find(kPrograms, Trim(program)) != kPrograms.end()) return true;
  }
  return false;
}

Result<> CheckDiskSpace(const Extent& extent, int64_t free_percent) {
  const Result<Usage> disk = ReadDiskUsage(extent.directory);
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
      std::max(Mebibytes(missing), 0.1), extent.directory, Mebibytes(free), need, Mebibytes(reserve),
      reserve == share ? fmt::format(" (minFreeDiskPercent is {})", free_percent) : "");
}

ByteMeter::ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
                     std::function<void(int64_t)> on_bytes)
    : runtime_(runtime),
      is_pulling_(std::move(is_pulling)),
      on_bytes_(std::move(on_bytes)),
      timer_(loop, [this] { Sample(); }) {}

void ByteMeter::Watch() {
  if (!timer_.IsSet() && !call_) timer_.SetAfter(kSampleInterval);
}

void ByteMeter::Sample() {
  if (!is_pulling_()) return;
  call_ = runtime_.ListDownloads([this](Result<Downloads> downloads) {
    call_.reset();
    Watch();
    if (downloads) Count(*std::move(downloads));
  });
}

void ByteMeter::Count(Downloads downloads) {
  int64_t arrived = 0;
  for (const auto& [name, bytes] : downloads) {
    const auto earlier = seen_.find(name);
    // A download that has shrunk was started again.
    const bool continues = earlier != seen_.end() && earlier->second <= bytes;
    arrived += continues ? bytes - earlier->second : bytes;
  }
  seen_ = std::move(downloads);
  if (arrived > 0) on_bytes_(arrived);
}

}  // namespace edgejobs::pull
