#include "broker-bridge/cli/jobs/manifest_images.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>

#include "broker-bridge/api/limits.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/protocol/image_name.h"

namespace edgejobs::cli {
namespace {

namespace fs = std::filesystem;
using Type = YamlNode::Type;

constexpr size_t kFileBytesMax = size_t{64} << 20;
constexpr size_t kFilesMax = 10'000;
constexpr std::string_view kStandardInput = "standard input";
constexpr size_t kWarningsInErrorMax = 5;
constexpr std::string_view kRenderCompose =
    "render the file first: docker compose config | kubectl edgejobs pull --from -";

std::string TextOf(const YamlNode& map, std::string_view key) {
  const YamlNode* member = map.Find(key);
  return member == nullptr ? "" : member->text;
}

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, text) > 0;
}

// Walks the documents of one source's files.
class ImageFinder {
 public:
  Result<> Read(const std::string& name, std::string_view bytes) {
    file_ = name;
    const auto documents = ParseYamlManifests(bytes);
    if (!documents && IsTemplate(bytes)) {
      return Invalid("{}; if it is a template, render it first, as with `helm template`",
                     documents.error().message);
    }
    if (!documents) return Forward(documents);
    for (const YamlNode& document : *documents) {
      if (auto read = ReadObject(document); !read) return read;
    }
    return {};
  }

  ManifestImages Found() const {
    ManifestImages found{images_, built_services_, secrets_};
    std::set<std::string> seen(images_.begin(), images_.end());
    for (const auto& [image, place] : outside_pod_specs_) {
      if (!seen.insert(image).second) continue;
      found.warnings.push_back(
          fmt::format("{}: {} is not in a pod spec, so it is left out", place, api::Quoted(image)));
    }
    return found;
  }

 private:
  static bool IsTemplate(std::string_view bytes) { return bytes.find("{{") != std::string_view::npos; }

  Result<> ReadObject(const YamlNode& object) {
    if (object.type == Type::kScalar)
      return Invalid("line {}: this is plain text, not a Kubernetes object", object.line);
    const std::string kind = TextOf(object, "kind");
    if (kind.empty() && IsCompose(object)) return ReadCompose(object);
    const YamlNode* metadata = object.Find("metadata");
    name_space_ = metadata == nullptr ? "" : TextOf(*metadata, "namespace");
    // Their keys are the user's own, or describe a pod spec without being one.
    if (IsOneOf(kind, {"ConfigMap", "Secret", "CustomResourceDefinition"})) return {};
    for (const YamlNode& member : object.children) {
      if (IsOneOf(member.key, {"metadata", "status"})) continue;
      const bool is_list = member.key == "items" && member.type == Type::kList;
      auto read = is_list || object.type == Type::kList ? ReadObject(member) : Walk(member);
      if (!read) return read;
    }
    return {};
  }

  // A Helm chart's values may have `services` too, but those that matter here name an image as one word.
  static bool IsCompose(const YamlNode& document) {
    const YamlNode* services = document.Find("services");
    if (services == nullptr) return document.Find("include") != nullptr;
    return services->type == Type::kMap &&
           std::ranges::none_of(services->children, [](const YamlNode& service) {
             const YamlNode* image = service.Find("image");
             return image != nullptr && image->type == Type::kMap;
           });
  }

  Result<> ReadCompose(const YamlNode& document) {
    if (const YamlNode* include = document.Find("include")) {
      return Invalid("line {}: it includes other files; {}", include->line, kRenderCompose);
    }
    for (const YamlNode& service : document.Find("services")->children) {
      if (auto read = ReadService(service); !read) return read;
    }
    return {};
  }

  Result<> ReadService(const YamlNode& service) {
    const YamlNode* image = service.Find("image");
    const YamlNode* base = service.Find("extends");
    // A base service in the same file is read like any other service.
    if (image == nullptr && base != nullptr && base->Find("file") != nullptr) {
      return Invalid("line {}: the service extends another file; {}", base->line, kRenderCompose);
    }
    // The environment or a .env file may overrule even a variable's default.
    if (image != nullptr && image->text.find('$') != std::string::npos) {
      return Invalid("line {}: {} has a variable; {}", image->line, api::Quoted(image->text), kRenderCompose);
    }
    const bool is_local =
        image == nullptr ? service.Find("build") != nullptr : TextOf(service, "pull_policy") == "build";
    if (is_local) {
      built_services_.push_back(
          fmt::format("{}: line {}: the service {} is built and not pulled, so it is left out", file_,
                      service.line, api::Quoted(service.key)));
    } else if (auto taken = Take(image); !taken) {
      return taken;
    }
    const YamlNode* volumes = service.Find("volumes");
    if (volumes == nullptr) return {};
    for (const YamlNode& volume : volumes->children) {
      if (TextOf(volume, "type") != "image") continue;
      if (auto taken = Take(volume.Find("source")); !taken) return taken;
    }
    return {};
  }

  void ReadPullSecrets(const YamlNode& secrets) {
    for (const YamlNode& secret : secrets.children) {
      const std::string name = TextOf(secret, "name");
      if (!name.empty()) secrets_.insert(name_space_.empty() ? name : name_space_ + "/" + name);
    }
  }

  Result<> Walk(const YamlNode& node) {
    if (const YamlNode* secrets = node.Find("imagePullSecrets");
        secrets != nullptr && node.Find("containers") != nullptr) {
      ReadPullSecrets(*secrets);
    }
    if (IsOneOf(node.key, {"containers", "initContainers", "ephemeralContainers"}))
      return ReadContainers(node);
    if (node.key == "volumes" && node.type == Type::kList) return ReadVolumes(node);
    if (node.key == "image" && ParseImage(node.text)) {
      outside_pod_specs_.emplace_back(node.text, fmt::format("{}: line {}", file_, node.line));
    }
    for (const YamlNode& child : node.children) {
      if (auto walked = Walk(child); !walked) return walked;
    }
    return {};
  }

  // A custom resource may leave the image to its operator, or keep its containers in a map by name.
  Result<> ReadContainers(const YamlNode& containers) {
    if (containers.Find("image") != nullptr) {
      return Invalid("line {}: {} must be a list, with a \"-\" before each", containers.line, containers.key);
    }
    for (const YamlNode& container : containers.children) {
      if (auto taken = Take(container.Find("image")); !taken) return taken;
    }
    return {};
  }

  Result<> ReadVolumes(const YamlNode& volumes) {
    for (const YamlNode& volume : volumes.children) {
      const YamlNode* source = volume.Find("image");
      if (auto taken = Take(source == nullptr ? nullptr : source->Find("reference")); !taken) return taken;
    }
    return {};
  }

  Result<> Take(const YamlNode* field) {
    if (field == nullptr) return {};
    const std::string image(Trim(field->text));
    if (image.empty()) return Invalid("line {}: {} must be the name of an image", field->line, field->key);
    if (const auto name = ParseImage(image); !name) {
      const bool unfilled = IsTemplate(image) || image.find('$') != std::string::npos;
      return Invalid("line {}: {}: {}", field->line, api::Quoted(image),
                     unfilled ? "a placeholder has not been filled in" : name.error().message);
    }
    images_.push_back(image);
    return {};
  }

  std::string file_;
  std::string name_space_;  // Of the object that is being read.
  std::vector<std::string> images_;
  std::vector<std::string> built_services_;
  std::set<std::string> secrets_;
  std::vector<std::pair<std::string, std::string>> outside_pod_specs_;  // Each image, with its file and line.
};

// Sorted. It leaves out what is hidden, and follows no link to a directory.
Result<std::vector<std::string>> FilesBelow(const std::string& directory) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; HasManifestExtension(name) && !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
    if (files.size() > kFilesMax)
      return Invalid("{} is over the limit of {} manifests", directory, kFilesMax);
  }
  if (error) return Invalid("cannot read all of {}: {}", directory, error.message());
  if (files.empty()) return Invalid("{} has no .yaml, .yml or .json file", directory);
  std::ranges::sort(files);
  return files;
}

Result<std::string> ReadStandardInput() {
  if (isatty(STDIN_FILENO) != 0) return Invalid("standard input is a terminal: pipe the manifests in");
  // Opening /dev/stdin would fail for a socket, and for another user's pipe.
  std::string bytes;
  std::array<char, BUFSIZ> chunk{};
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), stdin)) {
    if (bytes.append(chunk.data(), count).size() > kFileBytesMax) {
      return Invalid("{} is over the limit of {} MiB", kStandardInput, kFileBytesMax >> 20);
    }
  }
  if (std::ferror(stdin) != 0) return SystemError("read", kStandardInput);
  return bytes;
}

Result<> ReadOne(const std::string& path, ImageFinder& finder) {
  // It may replace the images of the files beside it.
  if (fs::path(path).stem() == "kustomization") {
    return Invalid("{}: render it first: kubectl kustomize {} | kubectl edgejobs pull --from -", path,
                   DirectoryOf(path));
  }
  const auto bytes = path == "-" ? ReadStandardInput() : ReadFile(path, kFileBytesMax);
  if (!bytes) return Forward(bytes);
  const std::string name(path == "-" ? kStandardInput : path);
  const auto read = finder.Read(name, *bytes);
  return read ? read : read.error().In(name);
}

}  // namespace

Result<ManifestImages> ReadManifestImages(const std::string& source) {
  std::error_code ignored;
  const bool is_directory = source != "-" && fs::is_directory(source, ignored);
  const auto files = is_directory ? FilesBelow(source) : std::vector{source};
  if (!files) return Forward(files);
  ImageFinder finder;
  for (const std::string& file : *files) {
    if (auto read = ReadOne(file, finder); !read) return Forward(read);
  }
  ManifestImages found = finder.Found();
  if (!found.images.empty()) return found;
  std::string message = fmt::format("{} has no pod spec or Compose service with an image",
                                    source == "-" ? kStandardInput : source);
  for (size_t i = 0; i < std::min(found.warnings.size(), kWarningsInErrorMax); ++i)
    message += "; " + found.warnings[i];
  if (found.warnings.size() > kWarningsInErrorMax) {
    message += fmt::format("; and {} more", found.warnings.size() - kWarningsInErrorMax);
  }
  return Invalid("{}", message);
}

bool HasManifestExtension(std::string_view name) {
  const std::string lower = ToLower(name);
  return lower.ends_with(".yaml") || lower.ends_with(".yml") || lower.ends_with(".json");
}

}  // namespace edgejobs::cli
