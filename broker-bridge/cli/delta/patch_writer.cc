#include "broker-bridge/cli/delta/patch_writer.h"

#include <lzma.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "broker-bridge/cli/delta/matcher.h"
#include "common/patch/format.h"

namespace edgejobs::cli {
namespace {

// A step for this many bytes adds at most twice as many to its block.
constexpr size_t kStepBytesMax = patch::kBlockBytesMax / 8;
constexpr size_t kBlockFullBytes = patch::kBlockBytesMax / 2;

void AppendNumber(uint64_t number, std::string& bytes) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

// Steps in, and compressed blocks out. After an error it does nothing.
class StepWriter {
 public:
  explicit StepWriter(const patch::Sink& sink) : sink_(sink) {
    lzma_options_lzma options{};
    lzma_lzma_preset(&options, LZMA_PRESET_DEFAULT | LZMA_PRESET_EXTREME);
    options.dict_size = patch::kDictionaryBytes;
    options.pb = 0;  // Nothing in a block is aligned.
    std::array<lzma_filter, 2> filters{{{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}}};
    if (lzma_stream_encoder(&xz_, filters.data(), LZMA_CHECK_NONE) != LZMA_OK)
      outcome_ = Invalid("xz has no memory");
  }
  StepWriter(const StepWriter&) = delete;
  StepWriter& operator=(const StepWriter&) = delete;
  ~StepWriter() { lzma_end(&xz_); }

  const Result<>& Outcome() const { return outcome_; }

  void AddLiteral(std::string_view bytes) {
    for (size_t at = 0; at < bytes.size() && outcome_; at += kStepBytesMax) {
      const std::string_view piece = bytes.substr(at, kStepBytesMax);
      AppendNumber(piece.size() << patch::kStepKindBits | patch::kLiteral, sections_[patch::kSteps]);
      sections_[patch::kLiterals] += piece;
      EndBlockIfFull();
    }
  }

  void AddCopy(const FileTree::value_type& old_file, size_t old_start, std::string_view bytes) {
    for (size_t at = 0; at < bytes.size() && outcome_; at += kStepBytesMax) {
      AddCopyStep(old_file, old_start + at, bytes.substr(at, kStepBytesMax));
      EndBlockIfFull();
    }
  }

  Result<> Finish() {
    EndBlock();
    Compress("", LZMA_FINISH);
    return outcome_;
  }

 private:
  void AddCopyStep(const FileTree::value_type& old_file, size_t old_start, std::string_view bytes) {
    std::string& steps = sections_[patch::kSteps];
    const bool opens = std::exchange(open_file_, &old_file) != &old_file;
    AppendNumber(bytes.size() << patch::kStepKindBits | (opens ? patch::kOpenAndCopy : patch::kCopy), steps);
    if (opens) {
      AppendNumber(old_file.first.size(), steps);
      steps += old_file.first;
      offset_ = 0;
    }
    AppendNumber(old_start >= offset_ ? 2 * (old_start - offset_) : 2 * (offset_ - old_start) + 1, steps);
    offset_ = old_start + bytes.size();

    const std::string_view old_bytes = old_file.second.substr(old_start, bytes.size());
    const size_t changes_before = sections_[patch::kChanges].size();
    for (size_t at = 0, gap_start = 0; at < bytes.size(); ++at) {
      if (bytes[at] == old_bytes[at]) continue;
      AppendNumber(at - std::exchange(gap_start, at + 1), sections_[patch::kGaps]);
      sections_[patch::kChanges] += static_cast<char>(bytes[at] - old_bytes[at]);
    }
    AppendNumber(sections_[patch::kChanges].size() - changes_before, steps);
  }

  void EndBlockIfFull() {
    size_t bytes = 0;
    for (const std::string& section : sections_) bytes += section.size();
    if (bytes >= kBlockFullBytes) EndBlock();
  }

  void EndBlock() {
    if (sections_[patch::kSteps].empty()) return;
    std::string sizes;
    for (const std::string& section : sections_) AppendNumber(section.size(), sizes);
    Compress(sizes, LZMA_RUN);
    for (std::string& section : sections_) Compress(std::exchange(section, {}), LZMA_RUN);
  }

  void Compress(std::string_view bytes, lzma_action action) {
    xz_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
    xz_.avail_in = bytes.size();
    std::string piece(size_t{64} << 10, '\0');
    for (lzma_ret state = LZMA_OK;
         outcome_ && (action == LZMA_RUN ? xz_.avail_in > 0 : state != LZMA_STREAM_END);) {
      xz_.next_out = reinterpret_cast<uint8_t*>(piece.data());
      xz_.avail_out = piece.size();
      state = lzma_code(&xz_, action);
      outcome_ = state == LZMA_OK || state == LZMA_STREAM_END
                     ? sink_({piece.data(), piece.size() - xz_.avail_out})
                     : Invalid("xz has no memory");
    }
  }

  const patch::Sink& sink_;
  lzma_stream xz_ = LZMA_STREAM_INIT;
  Result<> outcome_;
  std::array<std::string, patch::kSectionCount> sections_;
  const FileTree::value_type* open_file_ = nullptr;
  size_t offset_ = 0;
};

// Finds the old file that a new one most likely came from.
class SourceFinder {
 public:
  SourceFinder(const FileTree& files, const std::vector<TarEntry>& new_entries) : files_(files) {
    for (const TarEntry& entry : new_entries) {
      if (entry.type == TarEntry::Type::kHardLink && files.contains(entry.path))
        by_link_.emplace(entry.link, &*files.find(entry.path));
    }
    for (const FileTree::value_type& file : files) {
      by_size_.emplace(file.second.size(), &file);
      by_shape_[ShapeOf(file.first)].emplace(file.second.size(), &file);
      by_shape_[ShapeOf(BaseNameOf(file.first))].emplace(file.second.size(), &file);
    }
  }

  const FileTree::value_type* Find(const std::string& path, std::string_view content) const {
    if (const auto same = files_.find(path); same != files_.end()) return &*same;
    if (by_link_.contains(path)) return by_link_.at(path);
    auto twin = by_size_.lower_bound(content.size());
    for (size_t tries = 0; tries < kTwinTriesMax && twin != by_size_.end() && twin->first == content.size();
         ++tries, ++twin) {
      if (twin->second->second == content) return twin->second;
    }
    for (const std::string& shape : {ShapeOf(path), ShapeOf(BaseNameOf(path))}) {
      if (const auto alike = by_shape_.find(shape); alike != by_shape_.end())
        return NearestInSize(alike->second, content.size());
    }
    // It may have been renamed, and changed in place.
    const auto same_size = by_size_.find(content.size());
    return same_size == by_size_.end() ? nullptr : same_size->second;
  }

 private:
  using BySize = std::multimap<size_t, const FileTree::value_type*>;
  static constexpr size_t kTwinTriesMax = 64;

  // Without the words that have a digit, which are versions and hashes as a rule. A short one keeps its
  // start, as "libz1" does.
  static std::string ShapeOf(std::string_view path) {
    std::string shape;
    while (!path.empty()) {
      const std::string_view word = path.substr(0, std::max<size_t>(1, path.find_first_of("/.-_")));
      path.remove_prefix(word.size());
      const bool is_number = word.find_first_of("0123456789") != std::string_view::npos;
      const bool is_short = word.size() < 8;
      shape += !is_number ? word : is_short ? word.substr(0, word.find_first_of("0123456789")) : "";
    }
    return shape;
  }

  static const FileTree::value_type* NearestInSize(const BySize& files, size_t size) {
    const auto above = files.lower_bound(size);
    if (above == files.begin()) return above->second;
    const auto below = std::prev(above);
    return above == files.end() || size - below->first < above->first - size ? below->second : above->second;
  }

  const FileTree& files_;
  BySize by_size_;
  // A tar holds a file under the first of its names, and the old image may have only another.
  std::unordered_map<std::string, const FileTree::value_type*> by_link_;
  std::unordered_map<std::string, BySize> by_shape_;
};

class FilesOfTree final : public patch::OldFiles {
 public:
  explicit FilesOfTree(const FileTree& tree) : tree_(tree) {}

  Result<> Open(const std::string& path) override {
    if (!tree_.contains(path)) return Invalid("the old image has no file {}", path);
    content_ = tree_.at(path);
    return {};
  }

  Result<> Read(int64_t offset, std::span<char> buffer) override {
    if (offset + std::ssize(buffer) > std::ssize(content_))
      return Invalid("a file of the old image is too short");
    content_.copy(buffer.data(), buffer.size(), offset);
    return {};
  }

 private:
  const FileTree& tree_;
  std::string_view content_;
};

}  // namespace

Result<> WritePatch(std::string_view tar, const FileTree& old_files, const patch::Sink& sink,
                    const std::function<void(size_t)>& on_progress) {
  const auto entries = ListTar(tar);
  if (!entries) return Forward(entries);
  const SourceFinder sources(old_files, *entries);
  StepWriter writer(sink);
  size_t done = 0;
  for (const TarEntry& entry : *entries) {
    const FileTree::value_type* source =
        entry.content.empty() ? nullptr : sources.Find(entry.path, entry.content);
    if (source == nullptr) continue;
    for (const Stretch& stretch : FindStretches(source->second, entry.content)) {
      const size_t start = entry.content.data() - tar.data() + stretch.new_start;
      writer.AddLiteral(tar.substr(done, start - done));
      writer.AddCopy(*source, stretch.old_start, tar.substr(start, stretch.length));
      done = start + stretch.length;
    }
    if (!writer.Outcome()) return writer.Outcome();
    if (on_progress) on_progress(done);
  }
  writer.AddLiteral(tar.substr(done));
  return writer.Finish();
}

Result<> CheckPatch(std::string_view patch, const FileTree& old_files, std::string_view tar) {
  FilesOfTree files(old_files);
  return patch::Apply([&] { return std::exchange(patch, {}); }, files, std::ssize(tar),
                      [&](std::string_view bytes) -> Result<> {
                        if (!tar.starts_with(bytes)) return Invalid("the patch does not give the layer");
                        tar.remove_prefix(bytes.size());
                        return {};
                      });
}

}  // namespace edgejobs::cli
