#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace edgejobs::cli {

// A stretch of the new file that is much like one of the old. Not every byte need be the same: when code
// moves, the addresses in it change by small amounts, and those differences compress well.
struct Stretch {
  size_t old_start = 0;
  size_t new_start = 0;
  size_t length = 0;
};

// In the order of the new file, and without overlap there. It takes four bytes of memory for each of the old
// file. Past 2 GiB, it finds only what has stayed in its place.
std::vector<Stretch> FindStretches(std::string_view old_file, std::string_view new_file);

}  // namespace edgejobs::cli
