#include "broker-bridge/cli/delta/layers.h"

#include <archive.h>
#include <archive_entry.h>

#include <filesystem>
#include <memory>

#include "common/patch/format.h"

namespace edgejobs::cli {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

constexpr size_t kTarEntriesMax = 5'000'000;

tl::unexpected<Error> ArchiveError(const Archive& reader) {
  const char* reason = archive_error_string(reader.get());
  return Invalid("it is not a valid layer: {}", reason == nullptr ? "it cannot be read" : reason);
}

std::string CleanPath(const char* path) {
  std::string clean =
      (std::filesystem::path("/") / (path == nullptr ? "" : path)).lexically_normal().relative_path();
  if (clean.ends_with('/')) clean.pop_back();
  return clean;
}

void EraseBelow(const std::string& directory, FileTree& tree) {
  if (directory.empty()) return tree.clear();
  // In ASCII, '0' comes right after '/'.
  tree.erase(tree.lower_bound(directory + "/"), tree.lower_bound(directory + "0"));
}

}  // namespace

Result<> Decompress(std::string_view layer, ScratchFile& tar) {
  const Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), layer.data(), layer.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK)
    return ArchiveError(reader);
  std::string piece(size_t{1} << 20, '\0');
  for (;;) {
    const ssize_t count = archive_read_data(reader.get(), piece.data(), piece.size());
    if (count <= 0) return count == 0 ? Result<>() : ArchiveError(reader);
    if (auto written = tar.Append(std::string_view(piece).substr(0, count)); !written) return written;
  }
}

Result<std::vector<TarEntry>> ListTar(std::string_view tar) {
  const Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_set_option(reader.get(), "tar", "mac-ext", nullptr);
  if (archive_read_open_memory(reader.get(), tar.data(), tar.size()) != ARCHIVE_OK)
    return ArchiveError(reader);
  std::vector<TarEntry> entries;
  for (archive_entry* header = nullptr; entries.size() < kTarEntriesMax;) {
    // A warning is about a name that this locale cannot show, and its bytes are still right. Some builders
    // end a tar without its padding, which containerd accepts.
    if (const int status = archive_read_next_header(reader.get(), &header);
        status != ARCHIVE_OK && status != ARCHIVE_WARN)
      return entries;
    TarEntry& entry = entries.emplace_back(TarEntry{CleanPath(archive_entry_pathname(header))});
    if (const char* link = archive_entry_hardlink(header)) {
      entry.type = TarEntry::Type::kHardLink;
      entry.link = CleanPath(link);
    } else if (archive_entry_filetype(header) == AE_IFDIR) {
      entry.type = TarEntry::Type::kDirectory;
    } else if (archive_entry_filetype(header) == AE_IFREG && archive_entry_sparse_count(header) == 0) {
      entry.type = TarEntry::Type::kFile;
      entry.content = tar.substr(std::min<size_t>(archive_filter_bytes(reader.get(), 0), tar.size()),
                                 archive_entry_size(header));
    }
  }
  return Invalid("it is over the limit of {} files", kTarEntriesMax);
}

void AddLayer(const std::vector<TarEntry>& entries, FileTree& tree) {
  constexpr std::string_view kWhiteout = ".wh.";
  const auto is_whiteout = [&](const TarEntry& entry) {
    return BaseNameOf(entry.path).starts_with(kWhiteout);
  };
  // A whiteout hides only what the layers below have.
  for (const TarEntry& entry : entries) {
    if (!is_whiteout(entry)) continue;
    const std::string name = BaseNameOf(entry.path);
    const std::string directory = entry.path.substr(0, entry.path.size() - name.size());
    const std::string hidden =
        CleanPath((name == ".wh..wh..opq" ? directory : directory + name.substr(kWhiteout.size())).c_str());
    tree.erase(hidden);
    EraseBelow(hidden, tree);
  }
  for (const TarEntry& entry : entries) {
    if (is_whiteout(entry) || entry.path.empty()) continue;
    const auto linked = entry.type == TarEntry::Type::kHardLink ? tree.find(entry.link) : tree.end();
    const std::string_view content = linked == tree.end() ? entry.content : linked->second;
    tree.erase(entry.path);
    if (entry.type != TarEntry::Type::kDirectory) EraseBelow(entry.path, tree);
    if (!content.empty() && entry.path.size() <= patch::kPathBytesMax) tree.emplace(entry.path, content);
  }
}

}  // namespace edgejobs::cli
