#include "broker-bridge/cli/delta/matcher.h"

#include <divsufsort.h>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace edgejobs::cli {
namespace {

// A new stretch costs some bytes, so it must agree in this many more than the present one would.
constexpr size_t kGainMin = 8;
// Longer matches gain nothing, and would make a search in a run of zeros slow.
constexpr size_t kSearchBytesMax = size_t{16} << 10;
// In bytes that are new, the searches grow rarer. A stretch that is found late is then extended backwards.
constexpr size_t kBytesPerStrideStep = 256;
constexpr size_t kStrideMax = 256;

size_t CommonStart(std::string_view left, std::string_view right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

// The old file's suffixes in sorted order.
class SuffixIndex {
 public:
  explicit SuffixIndex(std::string_view text)
      : text_(text), suffixes_(text.size() < INT32_MAX ? text.size() : 0) {
    if (!suffixes_.empty() && divsufsort(reinterpret_cast<const sauchar_t*>(text.data()), suffixes_.data(),
                                         static_cast<saidx_t>(text.size())) != 0)
      suffixes_.clear();
  }

  // The place of the longest start of `wanted`. Its `new_start` is not set.
  Stretch FindLongest(std::string_view wanted) const {
    Stretch best;
    // All suffixes between the two ends share with `wanted` the lesser of what those do.
    size_t common_below = 0;
    size_t common_above = 0;
    for (size_t low = 0, high = suffixes_.size(); low < high;) {
      const size_t middle = low + (high - low) / 2;
      const std::string_view suffix = text_.substr(suffixes_[middle]);
      const size_t known = std::min(common_below, common_above);
      const size_t common = known + CommonStart(suffix.substr(known), wanted.substr(known));
      if (common > best.length)
        best = {.old_start = static_cast<size_t>(suffixes_[middle]), .length = common};
      if (common == wanted.size()) break;
      if (common == suffix.size() ||
          static_cast<uint8_t>(suffix[common]) < static_cast<uint8_t>(wanted[common])) {
        low = middle + 1;
        common_below = common;
      } else {
        high = middle;
        common_above = common;
      }
    }
    return best;
  }

 private:
  std::string_view text_;
  std::vector<saidx_t> suffixes_;
};

class Matcher {
 public:
  Matcher(std::string_view old_file, std::string_view new_file) : old_(old_file), new_(new_file) {}

  std::vector<Stretch> Run() {
    std::optional<SuffixIndex> index;  // Files that are the same need none.
    size_t agreed_at = 0;
    for (size_t at = 0; at < new_.size();) {
      const size_t same =
          CommonStart(old_.substr(std::min(OldPlace(open_, at), old_.size())), new_.substr(at));
      at += same;
      if (same >= kGainMin) agreed_at = at;
      if (at == new_.size()) break;
      if (!index) index.emplace(old_);
      Stretch found = index->FindLongest(new_.substr(at, kSearchBytesMax));
      found.new_start = at;
      if (found.length > kGainMin && found.length > CountAgreeing(open_, at, found.length) + kGainMin) {
        ChangeTo(found);
        agreed_at = at += found.length;
      } else {
        at += std::min(1 + (at - agreed_at) / kBytesPerStrideStep, kStrideMax);
      }
    }
    Close(BestEnd(new_.size()));
    return std::move(stretches_);
  }

 private:
  // Before the old file's start it wraps round, and so is past its end.
  static size_t OldPlace(const Stretch& stretch, size_t at) {
    return stretch.old_start + at - stretch.new_start;
  }

  bool Agrees(const Stretch& stretch, size_t at) const {
    const size_t place = OldPlace(stretch, at);
    return place < old_.size() && old_[place] == new_[at];
  }

  size_t CountAgreeing(const Stretch& stretch, size_t from, size_t count) const {
    size_t agreeing = 0;
    for (size_t at = from; at < from + count; ++at) agreeing += Agrees(stretch, at) ? 1 : 0;
    return agreeing;
  }

  // A stretch reaches as far as it has the most bytes that agree over those that do not.
  size_t BestEnd(size_t limit) const {
    size_t end = open_.new_start;
    int64_t lead = 0;
    for (size_t at = end; at < limit; ++at) {
      lead += Agrees(open_, at) ? 1 : -1;
      if (lead <= 0) continue;
      end = at + 1;
      lead = 0;
    }
    return end;
  }

  size_t BestStart(const Stretch& next) const {
    size_t start = next.new_start;
    int64_t lead = 0;
    for (size_t at = start; at > open_.new_start; --at) {
      lead += Agrees(next, at - 1) ? 1 : -1;
      if (lead <= 0) continue;
      start = at - 1;
      lead = 0;
    }
    return start;
  }

  void ChangeTo(const Stretch& next) {
    size_t end = BestEnd(next.new_start);
    size_t start = BestStart(next);
    // Where both want the same bytes, the border goes where the most agree.
    const size_t contested_until = end;
    end = std::min(end, start);
    int64_t lead = 0;
    for (size_t at = start; at < contested_until; ++at) {
      lead += (Agrees(open_, at) ? 1 : 0) - (Agrees(next, at) ? 1 : 0);
      if (lead <= 0) continue;
      start = end = at + 1;
      lead = 0;
    }
    Close(end);
    open_ = {OldPlace(next, start), start};
  }

  void Close(size_t end) {
    if (end > open_.new_start)
      stretches_.push_back({open_.old_start, open_.new_start, end - open_.new_start});
  }

  const std::string_view old_;
  const std::string_view new_;
  Stretch open_;  // Its end is not known yet.
  std::vector<Stretch> stretches_;
};

}  // namespace

std::vector<Stretch> FindStretches(std::string_view old_file, std::string_view new_file) {
  return Matcher(old_file, new_file).Run();
}

}  // namespace edgejobs::cli
