#pragma once

#include <string>
#include <vector>

#include "common/registry/repository.h"

// Manifests and configs, as the OCI image format and Docker's have them. Every call blocks.
namespace edgejobs::registry {

inline constexpr const char* kManifestType = "application/vnd.oci.image.manifest.v1+json";
inline constexpr size_t kLayersMax = 256;

struct Blob {
  std::string media_type;
  std::string digest;
  int64_t size = 0;
};

// Refuses a digest that is not safe in a URL, and a size past any sum.
Result<Blob> ReadBlob(JsonView descriptor);
Json ToJson(const Blob& blob);

struct Platform {
  std::string architecture;
  std::string variant;  // Empty for the architecture's usual one.

  std::string ToText() const { return "linux/" + architecture + (variant.empty() ? "" : "/" + variant); }
  bool operator==(const Platform&) const = default;
};

// A manifest or an index.
struct Document {
  std::string digest;
  Json content;
};

// An image for one platform.
struct Image {
  struct Layer {
    Blob blob;
    std::string diff_id;   // The digest of its tar.
    std::string chain_id;  // The name of its snapshot.
  };

  std::string config;  // Its digest.
  Platform platform;
  std::vector<Layer> layers;  // The lowest first. There is at least one.
};

// The tag or the digest that the repository's name has, or "latest".
std::string ReferenceOf(const ImageName& name);

// What the tag stands for: for several architectures, the digest of their index.
Result<std::string> LookUpDigest(Repository& repository);

// What comes for a digest is checked against it.
Result<Document> GetDocument(Repository& repository, const std::string& reference);

// For a small blob. It is checked against its digest.
Result<std::string> GetBlob(Repository& repository, const std::string& digest);
// The index of the manifests that have this subject, by the referrers API.
Result<Document> GetReferrers(Repository& repository, const std::string& digest);

// The manifests for Linux that a document is or lists. A manifest by itself names no platform.
struct ListedManifest {
  std::string digest;
  Platform platform;
};
Result<std::vector<ListedManifest>> ListManifests(Repository& repository, const Document& document);

// `top` spares a request if it is the manifest itself.
Result<Image> GetImage(Repository& repository, const Document& top, const ListedManifest& listed);

}  // namespace edgejobs::registry
