#include "tests/support/raw_image.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <stdexcept>

#include "common/crypto/keys.h"
#include "edgecore/host/process.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

// Writes a repository as the registry keeps it on its disk, which is much quicker than pushing.
class StoredRepository {
 public:
  StoredRepository(const Stack& stack, std::string_view name)
      : root_(stack.Path("registry/data/docker/registry/v2/")),
        folder_(fmt::format("repositories/{}/", name)) {}

  // These give a descriptor.
  Json AddBlob(std::string_view type, const std::string& content, std::string_view links = "_layers") const {
    const std::string hex = Sha256Hex(content);
    Write(fmt::format("blobs/sha256/{}/{}/data", hex.substr(0, 2), hex), content);
    Write(fmt::format("{}{}/sha256/{}/link", folder_, links, hex), "sha256:" + hex);
    return Json::Object({{"mediaType", type}, {"digest", "sha256:" + hex}, {"size", std::ssize(content)}});
  }
  Json AddManifest(std::string_view type, Json manifest) const {
    return AddBlob(type, manifest.Set("schemaVersion", 2).Set("mediaType", type).Dump(),
                   "_manifests/revisions");
  }

  void Tag(std::string_view tag, const Json& manifest) const {
    Write(fmt::format("{}_manifests/tags/{}/current/link", folder_, tag), manifest["digest"].String());
  }

 private:
  void Write(const std::string& path, const std::string& content) const {
    Must(MakeDirectory(DirectoryOf(root_ + path), 0755));
    if (!WriteAll(Descriptor(creat((root_ + path).c_str(), kPublicFile)), content))
      throw std::runtime_error(path);
  }

  std::string root_;
  std::string folder_;
};

Json AddPlatform(const StoredRepository& repository, const RawImage& image, std::string_view architecture) {
  std::vector<std::string> diff_ids;
  const Json layers = Json::ArrayOf(image.layers, [&](const StringMap& files) {
    const TempDir folder;
    for (const auto& [path, content] : files) folder.Write(path.substr(1), content);
    const std::string tar = MustRun({"tar", "--create", "--mode=755", "--directory", folder.Path(), "."});
    diff_ids.push_back("sha256:" + Sha256Hex(tar));
    return repository.AddBlob(image.is_chart ? "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
                                             : "application/vnd.oci.image.layer.v1.tar+gzip",
                              MustRun({"gzip"}, tar));
  });
  Json platform = Json::Object({{"os", "linux"}, {"architecture", architecture}});
  Json config = platform;
  config.Set("rootfs", Json::Object({{"type", "layers"}, {"diff_ids", diff_ids}}));
  const Json stored =
      image.is_chart ? repository.AddBlob("application/vnd.cncf.helm.config.v1+json", R"({"name": "till"})")
                     : repository.AddBlob("application/vnd.oci.image.config.v1+json", config.Dump());
  Json descriptor = repository.AddManifest("application/vnd.oci.image.manifest.v1+json",
                                           Json::Object({{"config", stored}, {"layers", layers}}));
  descriptor.Set("platform", platform);
  return descriptor;
}

}  // namespace

std::string PushRaw(const Stack& stack, std::string_view name, const RawImage& image) {
  const size_t colon = name.find(':');
  const StoredRepository repository(stack, name.substr(0, colon));
  Json top = AddPlatform(repository, image,
                         image.architecture.empty() ? edgecore::kArchitecture : image.architecture);
  if (image.in_index) {
    const Json manifests = Json::Array({AddPlatform(repository, image, "s390x"), top});
    top = repository.AddManifest("application/vnd.oci.image.index.v1+json",
                                 Json::Object({{"manifests", manifests}}));
  }
  repository.Tag(name.substr(colon + 1), top);
  return fmt::format("{}/{}", stack.Env("REGISTRY"), name);
}

}  // namespace edgejobs::test
