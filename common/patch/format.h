#pragma once

#include <cstddef>
#include <cstdint>

// A patch rebuilds a layer's tar from the files of another image. docs/reference/patches.md describes the
// format.
namespace edgejobs::patch {

// It is an xz stream of blocks. A block has the sizes of these sections, and then the sections.
enum Section { kSteps, kGaps, kChanges, kLiterals, kSectionCount };

// A step begins with its length, shifted left, and one of these.
enum Step { kLiteral, kCopy, kOpenAndCopy };
inline constexpr int kStepKindBits = 2;

// Together these bound a reader's memory.
inline constexpr size_t kBlockBytesMax = size_t{4} << 20;
inline constexpr uint32_t kDictionaryBytes = 8 << 20;

inline constexpr size_t kPathBytesMax = 4095;

}  // namespace edgejobs::patch
