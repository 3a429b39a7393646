#include "broker-bridge/cli/delta/remote_image.h"

#include "broker-bridge/cli/delta/docker_login.h"
#include "broker-bridge/cli/delta/layers.h"

namespace edgejobs::cli {
namespace {

// A registry that is read-only answers 405.
Result<registry::Reply> Write(registry::Repository& repository, const registry::Request& request) {
  auto reply = repository.Send(request);
  if (reply && reply->status / 100 != 2) return Invalid("the registry answered HTTP {}", reply->status);
  return reply;
}

}  // namespace

Result<std::unique_ptr<registry::Repository>> OpenRepository(registry::Http& http,
                                                             registry::RateLimits& limits,
                                                             const ImageName& name,
                                                             registry::Repository::Access access) {
  auto login = FindDockerLogin(name);
  if (!login) return Forward(login);
  return std::make_unique<registry::Repository>(http, limits, name, *std::move(login),
                                                std::vector<registry::Host>(), access);
}

Result<RemoteImage> OpenImage(registry::Http& http, registry::RateLimits& limits, const ImageName& name) {
  auto repository = OpenRepository(http, limits, name, registry::Repository::Access::kPull);
  if (!repository) return Forward(repository);
  RemoteImage remote{*std::move(repository)};
  const auto top = GetDocument(*remote.repository, registry::ReferenceOf(name));
  const auto listed = top ? ListManifests(*remote.repository, *top) : Forward(top);
  if (!listed) return listed.error().In(remote.Name());
  for (const registry::ListedManifest& manifest : *listed) {
    auto image = GetImage(*remote.repository, *top, manifest);
    if (!image) return image.error().In(remote.Name());
    if (!manifest.platform.architecture.empty()) image->platform = manifest.platform;
    remote.platforms.push_back(*std::move(image));
  }
  if (remote.platforms.empty()) return Invalid("{} has no image for Linux", remote.Name());
  return remote;
}

Result<std::unique_ptr<ScratchFile>> DownloadTar(registry::Repository& repository,
                                                 const registry::Image::Layer& layer,
                                                 const std::function<void(int64_t)>& on_progress) {
  ScratchFile blob;
  Result<> stored;
  const auto sink = [&](int /*status*/, std::string_view piece) {
    stored = blob.Size() + std::ssize(piece) > layer.blob.size
                 ? Invalid("it is larger than the manifest says")
                 : blob.Append(piece);
    on_progress(blob.Size());
    return stored.has_value();
  };
  const auto reply =
      repository.Send({.url = "blobs/" + layer.blob.digest, .sink = sink, .bytes_per_second_min = 1});
  if (!stored || !reply) return stored ? Forward(reply) : Forward(stored);
  const auto compressed = blob.Map();
  if (!compressed) return Forward(compressed);
  auto tar = std::make_unique<ScratchFile>();
  if (auto decompressed = Decompress(*compressed, *tar); !decompressed) return Forward(decompressed);
  const auto bytes = tar->Map();
  if (!bytes) return Forward(bytes);
  if (DigestOfBytes(*bytes) != layer.diff_id)
    return Invalid("it is not the layer that the image's config lists");
  return tar;
}

Result<bool> HasBlob(registry::Repository& repository, const registry::Blob& blob) {
  const auto reply = repository.Send(
      {.url = "blobs/" + blob.digest, .range = "0-0", .sink = [](int /*status*/, std::string_view /*piece*/) {
         return true;
       }});
  return reply || IsNotFound(reply) ? Result<bool>(reply.has_value()) : Forward(reply);
}

Result<registry::Blob> PushBlob(registry::Repository& repository, std::string media_type,
                                std::string_view content) {
  registry::Blob blob{std::move(media_type), DigestOfBytes(content), std::ssize(content)};
  const auto begun = Write(repository, {.url = "blobs/uploads/", .method = "POST"});
  if (!begun) return Forward(begun);
  if (begun->location.empty()) return Invalid("the registry names no place for an upload");
  const char* separator = begun->location.find('?') == std::string::npos ? "?" : "&";
  const auto ended = Write(
      repository, {.url = fmt::format("{}{}digest={}", begun->location, separator, http::Escape(blob.digest)),
                   .method = "PUT",
                   .content_type = "application/octet-stream",
                   .body = content,
                   .bytes_per_second_min = 1});
  return ended ? Result<registry::Blob>(blob) : Forward(ended);
}

Result<> PushPatchList(registry::Repository& repository, const registry::Image& image,
                       const std::vector<registry::ListedPatch>& patches) {
  if (patches.size() > registry::kPatchesMax)
    return Invalid("an image can have at most {} patches", registry::kPatchesMax);
  if (const auto config = PushBlob(repository, registry::kPatchListType, registry::kPatchListConfig); !config)
    return Forward(config);
  const std::string manifest = WritePatchList(patches).Dump();
  return WithoutValue(Write(repository, {.url = "manifests/" + PatchListTag(image),
                                         .method = "PUT",
                                         .content_type = registry::kManifestType,
                                         .body = manifest}));
}

}  // namespace edgejobs::cli
