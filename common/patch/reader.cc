#include "common/patch/reader.h"

#include <lzma.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "common/base/text.h"
#include "common/patch/format.h"

namespace edgejobs::patch {
namespace {

constexpr size_t kPieceBytes = size_t{128} << 10;
// A tar gives each file at least a header of this size.
constexpr int64_t kTarBytesPerFileMin = 512;

tl::unexpected<Error> Damaged(std::string_view how) { return Invalid("the patch is damaged: {}", how); }

// Seven bits to a byte, the lowest first. No number has more than 56 bits, so no sum of two overflows.
template <typename NextByte>
std::optional<int64_t> ReadNumber(NextByte next) {
  int64_t number = 0;
  for (int shift = 0; shift < 56; shift += 7) {
    const std::optional<uint8_t> byte = next();
    if (!byte) break;
    number |= int64_t{*byte & 0x7f} << shift;
    if (*byte < 0x80) return number;
  }
  return std::nullopt;
}

std::optional<std::string_view> Take(std::string_view& section, int64_t count) {
  if (count > std::ssize(section)) return std::nullopt;
  const std::string_view taken = section.substr(0, count);
  section.remove_prefix(count);
  return taken;
}

std::optional<int64_t> TakeNumber(std::string_view& section) {
  return ReadNumber([&]() -> std::optional<uint8_t> {
    const auto byte = Take(section, 1);
    return byte ? std::optional<uint8_t>(byte->front()) : std::nullopt;
  });
}

bool IsInsideImage(std::string_view path) {
  const auto is_name = [](std::string_view part) { return !part.empty() && part != "." && part != ".."; };
  return path.size() <= kPathBytesMax && path.find('\0') == std::string_view::npos &&
         std::ranges::all_of(Split(path, '/'), is_name);
}

class Rebuilder {
 public:
  Rebuilder(const Source& source, OldFiles& old_files, int64_t tar_bytes, const Sink& sink)
      : source_(source),
        old_files_(old_files),
        sink_(sink),
        left_(tar_bytes),
        opens_left_(tar_bytes / kTarBytesPerFileMin + 1) {}

  Result<> Run() {
    while (left_ > 0) {
      if (auto read = ReadBlock(); !read) return read;
      while (!sections_[kSteps].empty()) {
        if (auto taken = TakeStep(); !taken) return taken;
      }
      if (!std::ranges::all_of(sections_, &std::string_view::empty))
        return Damaged("a block has bytes that no step uses");
    }
    const auto rest = Next(1);
    if (!rest) return Forward(rest);
    return rest->empty() ? Result<>() : Damaged("it goes on past the layer's end");
  }

 private:
  Result<std::string_view> Next(size_t count_max) {
    if (unread_.empty()) {
      const auto piece = source_();
      if (!piece) return piece;
      unread_ = *piece;
    }
    return *Take(unread_, static_cast<int64_t>(std::min(count_max, unread_.size())));
  }

  Result<> ReadBlock() {
    Result<std::string_view> piece;
    const auto next_byte = [&]() -> std::optional<uint8_t> {
      piece = Next(1);
      return piece && !piece->empty() ? std::optional<uint8_t>(piece->front()) : std::nullopt;
    };
    std::array<int64_t, kSectionCount> sizes{};
    int64_t total = 0;
    for (int64_t& size : sizes) {
      const std::optional<int64_t> number = ReadNumber(next_byte);
      if (!number) return piece ? Damaged("it ends too soon") : Forward(piece);
      total += size = *number;
    }
    if (sizes[kSteps] == 0 || std::cmp_greater(total, kBlockBytesMax))
      return Damaged("a block is empty or too large");
    block_.clear();
    block_.reserve(total);
    while (std::ssize(block_) < total) {
      piece = Next(total - block_.size());
      if (!piece || piece->empty()) return piece ? Damaged("it ends too soon") : Forward(piece);
      block_ += *piece;
    }
    std::string_view rest = block_;
    for (size_t section = 0; section < sizes.size(); ++section)
      sections_.at(section) = *Take(rest, sizes.at(section));
    return {};
  }

  Result<> TakeStep() {
    const int64_t step = TakeNumber(sections_[kSteps]).value_or(0);
    const int64_t kind = step & ((1 << kStepKindBits) - 1);
    const int64_t length = step >> kStepKindBits;
    if (length == 0 || kind > kOpenAndCopy) return Damaged("it has an unknown step");
    if (length > left_) return Damaged("it goes on past the layer's end");
    left_ -= length;
    if (kind == kLiteral) {
      const auto bytes = Take(sections_[kLiterals], length);
      return bytes ? sink_(*bytes) : Damaged("a block lacks bytes");
    }
    if (kind == kOpenAndCopy) {
      if (auto opened = Open(); !opened) return opened;
    }
    return Copy(length);
  }

  Result<> Open() {
    const std::optional<int64_t> length = TakeNumber(sections_[kSteps]);
    const auto path = length ? Take(sections_[kSteps], *length) : std::nullopt;
    if (!path || !IsInsideImage(*path)) return Damaged("it names a file outside the image");
    if (--opens_left_ < 0) return Damaged("it opens more files than the layer can have");
    offset_ = 0;
    return old_files_.Open(std::string(*path));
  }

  Result<> Copy(int64_t length) {
    constexpr int64_t kOffsetMax = int64_t{1} << 56;
    const std::optional<int64_t> seek = TakeNumber(sections_[kSteps]);
    const std::optional<int64_t> change_count = TakeNumber(sections_[kSteps]);
    auto changes = seek && change_count ? Take(sections_[kChanges], *change_count) : std::nullopt;
    if (!changes || !offset_) return Damaged("a copy is not whole");
    // The lowest bit is the sign.
    const int64_t start = *offset_ + (*seek % 2 == 0 ? *seek / 2 : -(*seek / 2));
    if (start < 0 || start > kOffsetMax) return Damaged("a copy begins outside its file");
    offset_ = start + length;

    // Each gap counts the unchanged bytes before a change.
    int64_t change_at = -1;
    const auto find_change = [&] {
      change_at = changes->empty() ? length : change_at + 1 + TakeNumber(sections_[kGaps]).value_or(length);
    };
    find_change();
    for (int64_t done = 0; done < length; done += std::ssize(piece_)) {
      piece_.resize(std::min<int64_t>(length - done, kPieceBytes));
      if (auto read = old_files_.Read(start + done, piece_); !read) return read;
      for (; change_at < done + std::ssize(piece_); find_change()) {
        char& byte = piece_[change_at - done];
        byte = static_cast<char>(byte + Take(*changes, 1)->front());
      }
      if (auto written = sink_(piece_); !written) return written;
    }
    return changes->empty() ? Result<>() : Damaged("a change lies outside its copy");
  }

  const Source& source_;
  OldFiles& old_files_;
  const Sink& sink_;
  int64_t left_;
  int64_t opens_left_;
  std::string_view unread_;
  std::string block_;
  std::array<std::string_view, kSectionCount> sections_;  // What is left of each.
  std::optional<int64_t> offset_;                         // In the open file: where the last copy ended.
  std::string piece_;
};

}  // namespace

Result<> ApplyBlocks(const Source& blocks, OldFiles& old_files, int64_t tar_bytes, const Sink& sink) {
  return Rebuilder(blocks, old_files, tar_bytes, sink).Run();
}

Result<> Apply(const Source& patch, OldFiles& old_files, int64_t tar_bytes, const Sink& sink) {
  lzma_stream xz = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> owner(&xz, lzma_end);
  lzma_ret state = lzma_stream_decoder(&xz, uint64_t{2} * kDictionaryBytes, 0);
  std::string piece(kPieceBytes, '\0');
  const Source blocks = [&]() -> Result<std::string_view> {
    xz.next_out = reinterpret_cast<uint8_t*>(piece.data());
    xz.avail_out = piece.size();
    while (state == LZMA_OK && xz.avail_out == piece.size()) {
      if (xz.avail_in == 0) {
        const auto more = patch();
        if (!more) return more;
        xz.next_in = reinterpret_cast<const uint8_t*>(more->data());
        xz.avail_in = more->size();
      }
      state = lzma_code(&xz, LZMA_RUN);
    }
    if (state == LZMA_BUF_ERROR) return Damaged("it ends too soon");
    if (state == LZMA_MEMLIMIT_ERROR) return Damaged("it needs more memory than a patch may");
    if (state != LZMA_OK && state != LZMA_STREAM_END) return Damaged("it cannot be decompressed");
    return std::string_view(piece).substr(0, piece.size() - xz.avail_out);
  };
  return ApplyBlocks(blocks, old_files, tar_bytes, sink);
}

}  // namespace edgejobs::patch
