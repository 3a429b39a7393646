#pragma once

#include <sys/types.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace edgejobs {

inline constexpr size_t kSmallFileBytesMax = size_t{8} << 20;
inline constexpr mode_t kPrivateFile = 0600;
inline constexpr mode_t kPrivateDirectory = 0700;
inline constexpr mode_t kPublicFile = 0644;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int Get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

// "cannot <verb> <path>: <what the code says>".
tl::unexpected<Error> SystemError(std::string_view verb, std::string_view path, int code = errno);

Result<std::string> ReadFile(const std::string& path, size_t bytes_max = kSmallFileBytesMax);

// If it gives false, errno says why.
bool WriteAll(const Descriptor& file, std::string_view content);

// After a crash at any point, `path` holds all of its old content or all of the new.
Result<> ReplaceFile(const std::string& path, std::string_view content, mode_t mode);

// Makes the directory with `mode`, and any missing parents with 0755.
Result<> MakeDirectory(const std::string& path, mode_t mode);

// Like MakeDirectory, but the new directories survive a power cut.
Result<> MakeDurableDirectory(const std::string& path, mode_t mode);

// A rename that survives a power cut.
Result<> Move(const std::string& from, const std::string& to);

// Succeeds if `path` is missing already.
Result<> RemoveTree(const std::string& path);

// Sorted. A missing directory is empty.
Result<std::vector<std::string>> NamesIn(const std::string& directory);

// Makes a rename or a new file in the directory that holds `path` survive a power cut.
Result<> SyncDirectoryOf(const std::string& path);

// Where `path` leads from that directory. An empty one stays empty.
std::string PathFrom(const std::string& directory, const std::string& path);

// That of the running program.
std::string OwnDirectory();

// The path of a file that comes with the program: beside it, as in a build, or in libexec/edgejobs under its
// prefix. Empty if it is in neither place.
std::string FindCompanion(std::string_view name);

// Zero if there is nothing. It follows no link.
uint64_t InodeOf(const std::string& path);

// False if `path` is missing, or closed to this user. If the disk cannot say, it is true, so that the caller
// goes on to read the file and reports that failure.
bool Exists(const std::string& path);

// False only if `path` is missing. Any other failure to look is an error.
Result<bool> IsPresent(const std::string& path);

// All of `path` after its last slash.
std::string BaseNameOf(const std::string& path);

// All of `path` before its last component, or ".".
std::string DirectoryOf(const std::string& path);

// What a person's editor saved, as UTF-8 with LF line ends and no byte order mark. Takes any line ends,
// and UTF-16 if it has a byte order mark. Refuses a zero byte, and passes all other bytes on unchecked.
Result<std::string> DecodeText(std::string_view bytes);

// The same for a small file. Errors name the path.
Result<std::string> ReadTextFile(const std::string& path);

}  // namespace edgejobs
