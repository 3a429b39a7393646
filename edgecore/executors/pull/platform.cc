#include "edgecore/executors/pull/platform.h"

#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "common/base/files.h"
#include "edgecore/host/process.h"

namespace edgejobs::pull {
namespace {

struct Processor {
  std::string_view name;       // As images spell it.
  std::string_view machine;    // As the kernel and QEMU do.
  std::string_view also_runs;  // Its 32-bit form.
};

constexpr auto kProcessors = std::to_array<Processor>(
    {{"amd64", "x86_64", "386"}, {"arm64", "aarch64", "arm"}, {"386", "i386"}, {"loong64", "loongarch64"}});

// Some builders write the kernel's spelling into an image.
Processor ProcessorNamed(std::string_view name) {
  const auto known = std::ranges::find_if(
      kProcessors, [&](const Processor& other) { return other.name == name || other.machine == name; });
  return known == kProcessors.end() ? Processor{name, name} : *known;
}

bool IsForLinux(const ImageState& image) { return image.os.empty() || image.os == "linux"; }

}  // namespace

Result<> CheckPlatform(const ImageState& image) {
  const std::string_view wanted = ProcessorNamed(image.architecture).name;
  const auto runs_it = [&](std::string_view name) {
    const Processor processor = ProcessorNamed(name);
    return wanted.empty() || wanted == processor.name || wanted == processor.also_runs;
  };
  // A 32-bit agent may run on a 64-bit kernel.
  utsname kernel{};
  uname(&kernel);
  if (IsForLinux(image) && (runs_it(edgecore::kArchitecture) || runs_it(kernel.machine))) return {};
  return Invalid("the image is built for {}/{}, and this node is linux/{}", image.os, image.architecture,
                 edgecore::kArchitecture);
}

bool IsEmulated(const ImageState& image, const std::string& proc) {
  const std::string machine(ProcessorNamed(image.architecture).machine);
  // The name is the image's text, and becomes part of a path.
  if (!IsForLinux(image) || machine.find('/') != std::string::npos) return false;
  const auto handler = ReadFile(fmt::format("{}/sys/fs/binfmt_misc/qemu-{}", proc, machine));
  return handler && handler->starts_with("enabled");
}

}  // namespace edgejobs::pull
