#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/cli/delta/scratch_file.h"

// What layers hold. The adapter for libarchive.
namespace edgejobs::cli {

// Takes gzip, zstd or a plain tar.
Result<> Decompress(std::string_view layer, ScratchFile& tar);

struct TarEntry {
  enum class Type { kFile, kHardLink, kDirectory, kOther };

  std::string path;  // Relative to the root, with no "." or empty part.
  Type type = Type::kOther;
  std::string_view content;  // A part of the tar. Empty for a sparse file, whose bytes are not in one piece.
  std::string link;          // As `path`.
};

Result<std::vector<TarEntry>> ListTar(std::string_view tar);

// The regular files of an image as a node has it unpacked, by their paths.
using FileTree = std::map<std::string, std::string_view>;

// Puts the next layer on the tree.
void AddLayer(const std::vector<TarEntry>& entries, FileTree& tree);

}  // namespace edgejobs::cli
