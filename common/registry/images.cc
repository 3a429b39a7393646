#include "common/registry/images.h"

namespace edgejobs::registry {
namespace {

constexpr int kOk = 200;
constexpr int64_t kBlobBytesMax = int64_t{1} << 40;
// Of an index and the indexes in it.
constexpr size_t kListedMax = 256;

// Without the first two, a registry would pick an architecture for us.
constexpr const char* kManifestTypes =
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

Platform ReadPlatform(JsonView object) {
  Platform platform{object["architecture"].String(), object["variant"].String()};
  if (platform == Platform{"amd64", "v1"} || platform == Platform{"arm64", "v8"}) platform.variant.clear();
  if (platform == Platform{"arm", ""}) platform.variant = "v7";
  return platform;
}

Result<std::string> FetchBytes(Repository& repository, std::string_view folder,
                               const std::string& reference) {
  auto reply = repository.Send({.url = fmt::format("{}/{}", folder, reference), .accept = kManifestTypes});
  if (!reply) return Forward(reply);
  if (reply->status != kOk) return Invalid("the registry answered HTTP {}", reply->status);
  if (folder != "referrers" && IsDigest(reference) && reference != DigestOfBytes(reply->body))
    return Invalid("the registry's answer does not have the digest {}", reference);
  return std::move(reply->body);
}

Result<Document> Fetch(Repository& repository, std::string_view folder, const std::string& reference) {
  const auto bytes = FetchBytes(repository, folder, reference);
  if (!bytes) return Forward(bytes);
  return Document{DigestOfBytes(*bytes), Json::Parse(*bytes).value_or(Json())};
}

}  // namespace

Result<Blob> ReadBlob(JsonView descriptor) {
  Blob blob{descriptor["mediaType"].String(), descriptor["digest"].String(), descriptor["size"].Integer(-1)};
  if (!IsDigest(blob.digest) || blob.size < 0 || blob.size > kBlobBytesMax)
    return Invalid("the manifest lists a blob without a valid digest and size");
  return blob;
}

Json ToJson(const Blob& blob) {
  return Json::Object({{"mediaType", blob.media_type}, {"digest", blob.digest}, {"size", blob.size}});
}

std::string ReferenceOf(const ImageName& name) {
  if (!name.digest.empty()) return name.digest;
  return name.tag.empty() ? "latest" : name.tag;
}

// HEAD comes first, because Docker Hub counts a GET as a pull.
Result<std::string> LookUpDigest(Repository& repository) {
  const std::string reference = ReferenceOf(repository.Name());
  if (IsDigest(reference)) return reference;
  const auto head =
      repository.Send({.url = "manifests/" + reference, .method = "HEAD", .accept = kManifestTypes});
  if (!head) return Forward(head);
  if (head->status == kOk && IsDigest(head->digest)) return head->digest;
  const auto document = GetDocument(repository, reference);
  return document ? Result<std::string>(document->digest) : Forward(document);
}

Result<Document> GetDocument(Repository& repository, const std::string& reference) {
  auto document = Fetch(repository, "manifests", reference);
  if (document && document->content["schemaVersion"].Integer() != 2)
    return Invalid("the registry's answer is not an image's manifest");
  return document;
}

Result<std::string> GetBlob(Repository& repository, const std::string& digest) {
  return FetchBytes(repository, "blobs", digest);
}

Result<Document> GetReferrers(Repository& repository, const std::string& digest) {
  return Fetch(repository, "referrers", digest);
}

Result<std::vector<ListedManifest>> ListManifests(Repository& repository, const Document& document) {
  if (!document.content["manifests"].Exists()) return std::vector<ListedManifest>{{document.digest}};
  std::vector<ListedManifest> listed;
  std::vector<Json> indexes{document.content};
  for (size_t entries = 0; !indexes.empty();) {
    const Json index = std::move(indexes.back());
    indexes.pop_back();
    for (const JsonView entry : index["manifests"].Items()) {
      if (++entries > kListedMax) return Invalid("the index is over the limit of {} manifests", kListedMax);
      const auto blob = ReadBlob(entry);
      if (!blob) return Forward(blob);
      if (blob->media_type.ends_with(".index.v1+json") || blob->media_type.ends_with(".list.v2+json")) {
        auto inner = GetDocument(repository, blob->digest);
        if (!inner) return Forward(inner);
        indexes.push_back(std::move(inner->content));
      } else if (!entry["platform"].Exists() || entry["platform"]["os"].String() == "linux") {
        listed.push_back({blob->digest, ReadPlatform(entry["platform"])});
      }
    }
  }
  return listed;
}

Result<Image> GetImage(Repository& repository, const Document& top, const ListedManifest& listed) {
  const Result<Document> manifest =
      listed.digest == top.digest ? top : GetDocument(repository, listed.digest);
  if (!manifest) return Forward(manifest);
  const auto config_blob = ReadBlob(manifest->content["config"]);
  if (!config_blob) return Forward(config_blob);
  const auto config = Fetch(repository, "blobs", config_blob->digest);
  if (!config) return config.error().In("its config");

  const std::vector<JsonView> layers = manifest->content["layers"].Items();
  const std::vector<std::string> diff_ids = config->content["rootfs"]["diff_ids"].Strings();
  if (layers.empty() || layers.size() != diff_ids.size() || !std::ranges::all_of(diff_ids, IsDigest))
    return Invalid("it is not a container image: its config lists no layers to unpack");
  if (layers.size() > kLayersMax) return Invalid("it is over the limit of {} layers", kLayersMax);
  Image image{config_blob->digest, ReadPlatform(config->content)};
  std::string chain_id;
  for (auto diff_id = diff_ids.begin(); const JsonView layer : layers) {
    auto blob = ReadBlob(layer);
    if (!blob) return Forward(blob);
    chain_id = ChainId(chain_id, *diff_id);
    image.layers.push_back({*std::move(blob), *diff_id++, chain_id});
  }
  return image;
}

}  // namespace edgejobs::registry
