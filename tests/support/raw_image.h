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
  std::string architecture;         // If empty, this machine's.
  bool is_chart = false;            // Whether it has a Helm chart's config and media types.
  bool in_index = false;            // Whether the tag names an index, which lists another platform first.
  std::string compressor = "gzip";  // Or "zstd".
  std::vector<std::string> tars;    // The paths of further layers.
};

// Puts it into the stack's open registry under a name like "odd:v1", and gives the full reference.
std::string PushRaw(const Stack& stack, std::string_view name, const RawImage& image);

// Writes a repository of the stack's open registry as that keeps it on its disk, which is much quicker than
// pushing.
class StoredRepository {
 public:
  StoredRepository(const Stack& stack, std::string_view name);

  // These give a descriptor.
  Json AddBlob(std::string_view type, const std::string& content, std::string_view links = "_layers") const;
  Json AddManifest(std::string_view type, Json manifest) const;
  void Tag(std::string_view tag, const Json& manifest) const;

  std::string PathOfBlob(std::string_view digest) const;
  std::vector<std::string> Tags() const;
  Json ManifestOf(std::string_view tag) const;

 private:
  static void Write(const std::string& path, const std::string& content);

  std::string root_;
  std::string folder_;
};

// The same for each seed, and of no use to a compressor.
std::string RandomBytes(size_t count, uint64_t seed);
// With so many runs of 4 KiB replaced, at random places.
std::string WithRunsReplaced(std::string bytes, size_t runs, uint64_t seed);

}  // namespace edgejobs::test
