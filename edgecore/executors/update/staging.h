#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"

// How a change touches files. Each call is safe to repeat, and what it did survives a power cut once it
// returns. Where a destination is a symbolic link, the file that it leads to is meant.
namespace edgejobs::update {

// What a file or a directory has besides its content. In each call, `path` is only for messages.
struct FileMetadata {
  static Result<FileMetadata> Of(const Descriptor& file, const std::string& path,
                                 bool may_be_directory = false);
  // That of a plain new file of this process.
  static FileMetadata Ours(mode_t mode);

  // Without what describes the old bytes: their time and their signature.
  FileMetadata ForNewContent() const;
  // Whether the mode limits who gets the file's capabilities or identity, or is part of an access list.
  bool NeedsItsMode() const;
  bool GrantsTheSameAs(const FileMetadata& other) const;

  // Call it after the last write, since a write drops a file's capabilities.
  Result<> ApplyTo(const Descriptor& file, const std::string& path) const;

  int64_t size_bytes = 0;
  mode_t mode = 0;
  uid_t owner = 0;
  gid_t group = 0;
  std::optional<timespec> modified;
  // The extended ones: capabilities, access lists, security labels and those of users.
  std::map<std::string, std::string> attributes;
};

// The file that `path` leads to, or `path` itself if it is missing.
Result<std::string> ResolveLinks(const std::string& path);

// Where a destination's next content waits: beside it, so that one rename swaps it in.
Result<std::string> StagedPathOf(const std::string& destination);
Result<bool> IsStaged(const std::string& destination);

// Stages a copy with the owner and extended attributes of the destination, if that exists. The mode is that
// of `source`, unless the destination's mode guards a privilege or belongs to an access list.
Result<> StageProgram(const std::string& source, const std::string& destination);
// Stages text with the mode, owner and extended attributes of the destination. A new file is for the owner
// and the group of its directory alone.
Result<> StageText(std::string_view text, const std::string& destination);

// Does nothing if nothing is staged.
Result<> SwapIn(const std::string& destination);
void Unstage(const std::string& destination);

// False if either is missing.
Result<bool> HaveSameBytes(const std::string& left_path, const std::string& right_path);
// Whether it is immutable or append-only.
bool IsLocked(const std::string& path);
// If it gives false, errno says why.
bool CopyBytes(const Descriptor& source, const Descriptor& copy);
// Makes `destination` what `source` is, atomically: missing, or with the same bytes, mode, owner, extended
// attributes and time of last change.
Result<> Mirror(const std::string& source, const std::string& destination);
// Whether a copy of `source` can have its mode, owner and attributes. It tries with an empty file at
// `scratch`.
Result<> CanMirror(const std::string& source, const std::string& scratch);

// Writes a new file that is ours, with the content and permissions of an open one.
Result<> SaveCopy(const Descriptor& source, const std::string& path);

}  // namespace edgejobs::update
