#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "tests/support/stack.h"

namespace edgejobs::test {

// An image as no ordinary tool would build it.
struct RawImage {
  // Each layer's files by their absolute paths, all executable. A name like ".wh.x" deletes x.
  std::vector<StringMap> layers;
  std::string architecture;  // If empty, this machine's.
  bool is_chart = false;     // Whether it has a Helm chart's config and media types.
  bool in_index = false;     // Whether the tag names an index, which lists another platform first.
};

// Puts it into the stack's open registry under a name like "odd:v1", and gives the full reference.
std::string PushRaw(const Stack& stack, std::string_view name, const RawImage& image);

}  // namespace edgejobs::test
