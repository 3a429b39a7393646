#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>

#include "common/base/files.h"

namespace edgejobs::update {

// What a regular file has besides its bytes. In each call, `path` is only for messages.
struct FileMetadata {
  static Result<FileMetadata> Of(const Descriptor& file, const std::string& path);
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

}  // namespace edgejobs::update
