#include "tests/support/raw_image.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sodium.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "edgecore/host/process.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

Json AddPlatform(const StoredRepository& repository, const RawImage& image, std::string_view architecture) {
  std::vector<std::string> diff_ids;
  const auto add_layer = [&](const std::string& tar) {
    diff_ids.push_back("sha256:" + Sha256Hex(tar));
    return repository.AddBlob(image.is_chart ? "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
                                             : "application/vnd.oci.image.layer.v1.tar+" + image.compressor,
                              MustRun({image.compressor}, tar));
  };
  Json layers = Json::ArrayOf(image.layers, [&](const StringMap& files) {
    const TempDir folder;
    for (const auto& [path, content] : files) folder.Write(path.substr(1), content);
    return add_layer(MustRun(
        {"tar", "--create", "--mode=755", "--mtime=@0", "--sort=name", "--directory", folder.Path(), "."}));
  });
  for (const std::string& path : image.tars) layers.Add(add_layer(MustRun({"cat", path})));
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

StoredRepository::StoredRepository(const Stack& stack, std::string_view name)
    : root_(stack.Path("registry/data/docker/registry/v2/")),
      folder_(fmt::format("{}repositories/{}/", root_, name)) {}

std::string StoredRepository::PathOfBlob(std::string_view digest) const {
  const std::string_view hex = digest.substr(digest.find(':') + 1);
  return fmt::format("{}blobs/sha256/{}/{}/data", root_, hex.substr(0, 2), hex);
}

Json StoredRepository::AddBlob(std::string_view type, const std::string& content,
                               std::string_view links) const {
  const std::string hex = Sha256Hex(content);
  Write(PathOfBlob(hex), content);
  Write(fmt::format("{}{}/sha256/{}/link", folder_, links, hex), "sha256:" + hex);
  return Json::Object({{"mediaType", type}, {"digest", "sha256:" + hex}, {"size", std::ssize(content)}});
}

Json StoredRepository::AddManifest(std::string_view type, Json manifest) const {
  return AddBlob(type, manifest.Set("schemaVersion", 2).Set("mediaType", type).Dump(),
                 "_manifests/revisions");
}

void StoredRepository::Tag(std::string_view tag, const Json& manifest) const {
  Write(fmt::format("{}_manifests/tags/{}/current/link", folder_, tag), manifest["digest"].String());
}

std::vector<std::string> StoredRepository::Tags() const { return Must(NamesIn(folder_ + "_manifests/tags")); }

Json StoredRepository::ManifestOf(std::string_view tag) const {
  const std::string digest = Must(ReadFile(fmt::format("{}_manifests/tags/{}/current/link", folder_, tag)));
  return Must(Json::Parse(Must(ReadFile(PathOfBlob(digest)))));
}

void StoredRepository::Write(const std::string& path, const std::string& content) {
  Must(MakeDirectory(DirectoryOf(path), 0755));
  if (!WriteAll(Descriptor(creat(path.c_str(), kPublicFile)), content)) throw std::runtime_error(path);
}

std::string RandomBytes(size_t count, uint64_t seed) {
  std::string bytes(count, '\0');
  std::array<unsigned char, randombytes_SEEDBYTES> key{};
  std::memcpy(key.data(), &seed, sizeof seed);
  randombytes_buf_deterministic(bytes.data(), count, key.data());
  return bytes;
}

std::string WithRunsReplaced(std::string bytes, size_t runs, uint64_t seed) {
  constexpr size_t kRunBytes = 4096;
  Random random(seed);
  for (; runs > 0; --runs) {
    const size_t place = random.Below(bytes.size() - kRunBytes);
    bytes.replace(place, kRunBytes, RandomBytes(kRunBytes, random.Next()));
  }
  return bytes;
}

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
