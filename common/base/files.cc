#include "common/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <locale>
#include <system_error>

namespace edgejobs {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// `bytes` start with a byte order mark. iconv would need modules that the bundled C library lacks.
Result<std::string> FromUtf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return Invalid("the UTF-16 text is cut off in the middle of a character");
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  if (units.front() != u'\uFEFF') swab(bytes.data(), units.data(), std::ssize(bytes));

  std::u8string text(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), read, text.data(), text.data() + text.size(),
           written);
  const size_t bytes_read = 2 * (read - units.data());
  if (bytes_read != bytes.size()) return Invalid("the UTF-16 text is damaged at byte {}", bytes_read);
  return std::string(text.data(), written);
}

}  // namespace

bool WriteAll(const Descriptor& file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(file.Get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

tl::unexpected<Error> SystemError(std::string_view verb, std::string_view path, int code) {
  ErrorKind kind = ErrorKind::kUnavailable;
  if (code == ENOENT) kind = ErrorKind::kNotFound;
  if (code == EISDIR || code == ENOTDIR || code == ELOOP || code == ENAMETOOLONG) kind = ErrorKind::kInvalid;
  if (code == EACCES || code == EPERM) kind = ErrorKind::kDenied;
  return Fail(kind, "cannot {} {}: {}", verb, path, std::generic_category().message(code));
}

Result<std::string> ReadFile(const std::string& path, size_t bytes_max) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError("read", path);
  std::string content;
  std::array<char, 8192> chunk{};
  while (content.size() <= bytes_max) {
    const ssize_t count = read(file.Get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) return SystemError("read", path);
    if (count > 0) content.append(chunk.data(), count);
  }
  return Invalid("{} is over the limit of {} KiB", path, bytes_max >> 10);
}

Result<> ReplaceFile(const std::string& path, std::string_view content, mode_t mode) {
  std::string staged = path + ".XXXXXX";
  Descriptor file(mkostemp(staged.data(), O_CLOEXEC));
  if (!file) return SystemError("write", path);
  const bool written = fchmod(file.Get(), mode) == 0 && WriteAll(file, content) && fsync(file.Get()) == 0;
  // A program cannot be run while it is open for writing.
  if (written) file = Descriptor();
  if (!written || rename(staged.c_str(), path.c_str()) != 0) {
    auto error = SystemError("write", path);
    unlink(staged.c_str());
    return error;
  }
  return SyncDirectoryOf(path);
}

Result<> MakeDirectory(const std::string& path, mode_t mode) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    if (!S_ISDIR(status.st_mode)) return Invalid("{} is not a directory", path);
    return {};
  }
  if (const std::string parent = DirectoryOf(path); parent != path) {
    if (auto made = MakeDirectory(parent, 0755); !made) return made;
  }
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return SystemError("create", path);
  return {};
}

Result<> MakeDurableDirectory(const std::string& path, mode_t mode) {
  if (Exists(path)) return {};
  if (auto made = MakeDurableDirectory(DirectoryOf(path), mode); !made) return made;
  if (auto made = MakeDirectory(path, mode); !made) return made;
  return SyncDirectoryOf(path);
}

Result<> Move(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return SystemError("replace", to);
  return SyncDirectoryOf(to);
}

Result<> RemoveTree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return SystemError("remove", path, error.value());
  return {};
}

Result<std::vector<std::string>> NamesIn(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) return SystemError("list", directory, error.value());
  std::ranges::sort(names);
  return names;
}

Result<> SyncDirectoryOf(const std::string& path) {
  const std::string name = DirectoryOf(path);
  const Descriptor directory(open(name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || fsync(directory.Get()) != 0) return SystemError("sync", name);
  return {};
}

uint64_t InodeOf(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool Exists(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  return errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG && errno != EACCES;
}

Result<bool> IsPresent(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT) return false;
  return SystemError("read", path);
}

std::string BaseNameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string DirectoryOf(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

Result<std::string> DecodeText(std::string_view bytes) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const Result<std::string> decoded = is_utf16 ? FromUtf16(bytes) : std::string(bytes);
  if (!decoded) return Forward(decoded);
  std::string_view rest = *decoded;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());

  std::string text;
  char previous = '\0';
  for (const char byte : rest) {
    if (byte == '\0') {
      return Invalid(
          "line {}: a zero byte, so this is damaged, not text, or UTF-16 without a byte order mark",
          std::ranges::count(text, '\n') + 1);
    }
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return text;
}

Result<std::string> ReadTextFile(const std::string& path) {
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  auto text = DecodeText(*bytes);
  if (!text) return text.error().In(path);
  return text;
}

std::string PathFrom(const std::string& directory, const std::string& path) {
  return path.empty() || path.starts_with('/') ? path : directory + "/" + path;
}

std::string OwnDirectory() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

std::string FindCompanion(std::string_view name) {
  for (const std::string& directory : {OwnDirectory(), DirectoryOf(OwnDirectory()) + "/libexec/edgejobs"}) {
    if (std::string path = fmt::format("{}/{}", directory, name); Exists(path)) return path;
  }
  return "";
}

}  // namespace edgejobs
