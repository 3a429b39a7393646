#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

// Docker's rules for naming images.
namespace edgejobs {

inline constexpr std::string_view kDockerHub = "docker.io";

struct ImageName {
  std::string registry;    // Host and optional port: "docker.io", "localhost:5000".
  std::string repository;  // "library/nginx"
  std::string tag;         // Empty if none was written.
  std::string digest;      // "sha256:<hex>", or empty.

  // "<registry>/<repository>[:<tag>][@<digest>]"
  std::string ToText() const;
  std::string FullRepository() const { return registry + "/" + repository; }
  bool IsOnlyRepository() const { return tag.empty() && digest.empty(); }

  bool operator==(const ImageName&) const = default;
};

// Whether it is like "sha256:<hex>", or the same with SHA-384 or SHA-512.
bool IsDigest(std::string_view digest);
// With SHA-256.
std::string DigestOfBytes(std::string_view bytes);
// "sha256:" and twelve digits.
std::string ShortDigest(std::string_view digest);

// The name of a layer's snapshot. `parent` is that of the layer below, or empty.
std::string ChainId(const std::string& parent, const std::string& diff_id);

// Fills in Docker Hub and its "library/", but adds no ":latest". Refuses an image's ID, which names no
// registry.
Result<ImageName> ParseImage(std::string_view image);

// With its registry spelled out. Refuses a tag or a digest.
Result<std::string> ParseRepository(std::string_view text);
// A pattern is a repository, or ends in "/*" for all below a path. This gives the first in full, and for the
// second all that comes before its "*".
Result<std::string> ParseRepositoryPattern(std::string_view text);
// Takes both as these two give them.
inline bool MatchesPattern(std::string_view repository, std::string_view pattern) {
  return pattern.ends_with('/') ? repository.starts_with(pattern) : repository == pattern;
}

// The name to give to CRI. An ID of 64 hex digits gains "sha256:". A name that does not parse comes back
// untouched, for the runtime to judge.
std::string NormalizeImage(std::string_view image);

}  // namespace edgejobs
