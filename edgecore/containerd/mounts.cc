#include "edgecore/containerd/mounts.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::containerd {
namespace {

// A tmpfs here holds a directory for each mount, named by its place. Any directory would do, since no other
// thread sees it.
constexpr const char* kScratchDirectory = "/proc";
constexpr unsigned long kMountFlags = MS_RDONLY | MS_NODEV | MS_NOSUID;
// Another process may take a free loop device first.
constexpr int kLoopTriesMax = 8;

// The directories in a list like "a:b". From 2.2 on, containerd writes "{{ mount 1 }}" for an earlier mount,
// and
// "{{ overlay 0 2 }}" for a range of them.
Result<std::vector<std::string>> DirectoriesIn(std::string_view list, size_t earlier_mounts) {
  std::vector<std::string> directories;
  if (!list.starts_with("{{")) {
    for (const std::string_view directory : Split(list, ':')) directories.emplace_back(directory);
    return directories;
  }
  const std::vector<std::string_view> words = Split(list, ' ');
  const bool known =
      (words.size() == 4 && words[1] == "mount") || (words.size() == 5 && words[1] == "overlay");
  const int64_t first = known ? ParseInteger(words[2]).value_or(-1) : -1;
  const int64_t last = known ? ParseInteger(words[words.size() - 2]).value_or(-1) : -1;
  if (first < 0 || last < first || std::cmp_greater_equal(last, earlier_mounts))
    return Invalid("containerd's snapshotter asks for a mount that the agent does not know: {}", list);
  for (int64_t place = first; place <= last; ++place) directories.push_back(std::to_string(place));
  return directories;
}

// mount(2) takes 4,096 bytes of options, which about 45 layers' paths fill. So each gets a short link.
Result<std::string> OptionsOf(const Mount& mount, size_t place) {
  constexpr std::string_view kLower = "lowerdir=";
  std::vector<std::string> options;
  for (const std::string& option : mount.options) {
    if (option == "ro" || option == "loop" || option.starts_with("X-containerd.")) continue;
    options.push_back(option);
    if (!option.starts_with(kLower)) continue;
    const auto directories = DirectoriesIn(std::string_view(option).substr(kLower.size()), place);
    if (!directories) return Forward(directories);
    std::vector<std::string> links;
    for (const std::string& directory : *directories) {
      links.push_back(fmt::format("{}.{}", place, links.size()));
      if (symlink(directory.c_str(), links.back().c_str()) != 0) return SystemError("link to", directory);
    }
    options.back() = fmt::format("{}{}", kLower, Join(links, ":"));
  }
  return Join(options, ",");
}

// For a file system in a file. The device is freed once it is unmounted.
Result<> MountThroughLoop(const std::string& file, const std::string& directory, const std::string& type,
                          const std::string& options) {
  const Descriptor backing(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!backing) return SystemError("read", file);
  const Descriptor control(open("/dev/loop-control", O_RDWR | O_CLOEXEC));
  if (!control) return SystemError("open", "/dev/loop-control");
  loop_config config{.fd = static_cast<uint32_t>(backing.Get())};
  config.info.lo_flags = LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR;
  for (int tries = 1;; ++tries) {
    const std::string path = fmt::format("/dev/loop{}", ioctl(control.Get(), LOOP_CTL_GET_FREE));
    const Descriptor device(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (device && ioctl(device.Get(), LOOP_CONFIGURE, &config) == 0) {
      if (mount(path.c_str(), directory.c_str(), type.c_str(), kMountFlags, options.c_str()) == 0) return {};
      return SystemError("mount", file);
    }
    if (errno != EBUSY || tries == kLoopTriesMax) return SystemError("set up a loop device for", file);
  }
}

// Gives the directory that shows it.
Result<std::string> MountAt(const Mount& wanted, size_t place) {
  // A type may lead with steps for containerd's own mount manager: "format/mkdir/overlay".
  const std::string type = wanted.type.substr(wanted.type.rfind('/') + 1);
  if (type == "bind") {
    const auto directories = DirectoriesIn(wanted.source, place);
    return directories ? Result<std::string>(directories->front()) : Forward(directories);
  }
  const std::string directory = std::to_string(place);
  if (mkdir(directory.c_str(), 0700) != 0) return SystemError("mount", "the image");
  const auto options = OptionsOf(wanted, place);
  if (!options) return Forward(options);
  if (mount(wanted.source.c_str(), directory.c_str(), type.c_str(), kMountFlags, options->c_str()) == 0)
    return directory;
  if (errno != ENOTBLK) return SystemError("mount", "the image");
  const auto looped = MountThroughLoop(wanted.source, directory, type, *options);
  return looped ? Result<std::string>(directory) : Forward(looped);
}

Result<std::string> MountAll(const std::vector<Mount>& mounts) {
  // This takes fewer privileges.
  if (mounts.size() == 1 && mounts[0].type == "bind") {
    if (unshare(CLONE_FS) != 0) return SystemError("enter", "the image");
    return mounts[0].source;
  }
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", kScratchDirectory, "tmpfs", 0, "mode=700") != 0 || chdir(kScratchDirectory) != 0) {
    return SystemError("mount", "the image");
  }
  Result<std::string> directory = Invalid("containerd's snapshotter gives no mount for the image");
  for (size_t place = 0; place < mounts.size(); ++place) {
    if (directory = MountAt(mounts[place], place); !directory) break;
  }
  return directory;
}

}  // namespace

Result<> EnterSnapshot(const std::vector<Mount>& mounts) {
  const auto root = MountAll(mounts);
  if (!root) return Forward(root);
  if (chdir(root->c_str()) != 0 || chroot(".") != 0) return SystemError("enter the image at", *root);
  return {};
}

}  // namespace edgejobs::containerd
