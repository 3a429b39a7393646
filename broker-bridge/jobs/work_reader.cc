#include "broker-bridge/jobs/work_reader.h"

#include <algorithm>

#include "broker-bridge/jobs/fields.h"
#include "common/crypto.h"
#include "common/image_name.h"
#include "common/protocol/limits.h"
#include "common/semver.h"
#include "common/text.h"

namespace edgejobs::jobs {
namespace {

using protocol::Kind;
using protocol::TaskSpec;
using rollout::Work;

constexpr size_t kHashDigits = 16;
constexpr size_t kDigestEntryBytes = 74;

std::string Text(JsonView field) { return std::string(Trim(field.String())); }

Result<std::string> ReadSecretName(JsonView field) {
  const std::string name = Text(field);
  const std::vector<std::string_view> parts = Split(name, '/');
  if (!name.empty() && (parts.size() != 2 || !std::ranges::all_of(parts, IsObjectName))) {
    return Invalid(R"(imageSecrets is {}, and must be "namespace/name")", Quoted(name));
  }
  return name;
}

Result<> CheckImageLists(const TaskSpec& task) {
  if (const size_t count = task.images.size() + task.remove_images.size(); count == 0) {
    return Invalid("no images: imagePrePullTemplate.images must list at least one");
  } else if (count > protocol::kImagesMax) {
    return Invalid("{} images are over the limit of {} images", count, protocol::kImagesMax);
  }
  if (std::ranges::count(task.images, "") > 0) return Invalid("images has an empty entry");
  for (const std::string& image : task.remove_images) {
    if (image.empty()) return Invalid("removeImages has an empty entry");
    if (const auto name = ParseImage(image); !name && !IsDigest(NormalizeImage(image))) {
      return Invalid("removeImages has {}, and takes only whole names and IDs, no patterns: {}",
                     Quoted(image), name.error().message);
    }
    if (std::ranges::count(task.images, NormalizeImage(image), NormalizeImage) > 0) {
      return Invalid("{} is in both images and removeImages", Quoted(image));
    }
  }
  return {};
}

Result<> ReadPrePull(JsonView fields, Work& work) {
  TaskSpec& task = work.task;
  task.images = WithoutRepeats(fields["images"]);
  task.remove_images = WithoutRepeats(fields["removeImages"]);
  if (auto checked = CheckImageLists(task); !checked) return checked;
  task.retry_times = fields["retryTimes"].Integer();
  if (task.retry_times < 0) return Invalid("retryTimes is {}, and cannot be negative", task.retry_times);
  const std::string policy = Text(fields["imagePullPolicy"]);
  task.pull_always = policy == "Always";
  if (!policy.empty() && !task.pull_always && policy != "IfNotPresent") {
    return Invalid("imagePullPolicy is {}: use Always or IfNotPresent", Quoted(policy));
  }
  task.pin = fields["pin"].Bool();
  if (!fields["checkItems"].Exists()) task.check_items = {"disk"};
  work.resolve_digests = fields["resolveDigests"].Bool() && !task.images.empty();
  return {};
}

// The image as the user wrote it, less any tag or digest: the version replaces those.
Result<std::string> ReadRepository(JsonView field) {
  const std::string image = Text(field);
  if (image.empty()) return image;
  if (image.find('/') == std::string::npos || !ParseImage(image)) {
    return Invalid("image is {}, and must be a repository such as registry.example/edge/agent",
                   Quoted(image));
  }
  const std::string named = image.substr(0, image.find('@'));
  return named.substr(0, named.find(':', named.rfind('/')));
}

Result<> ReadDigests(JsonView gatter, Work& work) {
  for (const char* key : {"amd64", "arm64", "arm", "value"}) {
    const std::string digest = Text(gatter[key]);
    if (digest.empty()) continue;
    if (!digest.starts_with("sha256:") || !IsDigest(digest)) {
      return Invalid(R"(imageDigestGatter.{} is {}, and must be "sha256:" and 64 hex digits)", key,
                     Quoted(digest));
    }
    work.task.digests.emplace(key, digest);
  }
  if (!gatter.Exists() || !work.task.digests.empty()) return {};
  work.resolve_digests = true;
  if (Text(gatter["registryAPI"]["host"]).empty())
    return Invalid("imageDigestGatter gives no digest and no registryAPI");
  return {};
}

Result<> ReadUpgrade(JsonView fields, Work& work) {
  TaskSpec& task = work.task;
  task.version = Text(fields["version"]);
  if (task.version.empty())
    return Invalid("version is missing: give the version to upgrade to, such as v1.2.0");
  if (!IsVersion(task.version)) {
    return Invalid("version is {}, and must look like v1.2.0 or v1.2.0-beta.1", Quoted(task.version));
  }
  auto repository = ReadRepository(fields["image"]);
  if (!repository) return Forward(repository);
  task.repository = *std::move(repository);
  task.allow_downgrade = fields["allowDowngrade"].Bool();
  if (auto digests = ReadDigests(fields["imageDigestGatter"], work); !digests) return digests;
  // Only the node knows its target's default image, and the bridge must know which registry is meant.
  if (task.repository.empty() && (work.resolve_digests || !work.secret.empty())) {
    return Invalid("image is missing: {} needs it", work.resolve_digests ? "registryAPI" : "imageSecrets");
  }
  return {};
}

Result<> ReadConfigUpdate(JsonView fields, Work& work) {
  work.task.update_fields = fields["updateFields"].StringMembers();
  if (work.task.update_fields.contains("")) return Invalid("updateFields has an empty key");
  return {};
}

std::string Hash(const Json& parts) { return Sha256Hex(parts.Dump()).substr(0, kHashDigits); }

void AddHashes(JsonView fields, Work& work) {
  TaskSpec content = work.task;
  const Json settings =
      Json::Array({std::exchange(content.check_items, {}), std::exchange(content.retry_times, 0),
                   std::exchange(content.require_confirmation, false), work.secret,
                   WithoutRepeats(fields["nodeNames"]), fields["labelSelector"]});
  work.settings_hash = Hash(settings);
  work.content_hash = Hash(Json::Array({ToJson(content), work.resolve_digests}));
}

}  // namespace

Result<Work> ReadWork(Kind kind, JsonView fields) {
  auto secret = ReadSecretName(fields["imageSecrets"]);
  if (!secret) return Forward(secret);
  Work work{.task = {.check_items = fields["checkItems"].Strings(),
                     .target = Text(fields["target"]),
                     .require_confirmation = fields["requireConfirmation"].Bool()},
            .secret = *std::move(secret)};
  if (!work.task.target.empty() && !IsObjectName(work.task.target)) {
    return Invalid("target is {}, and must be the name of a target in the nodes' config",
                   Quoted(work.task.target));
  }
  // In the order of Kind.
  constexpr std::array kReaders{ReadPrePull, ReadUpgrade, ReadConfigUpdate};
  if (const auto read = kReaders.at(static_cast<size_t>(kind))(fields, work); !read) return Forward(read);

  const size_t bytes = ToJson(work.task).Dump().size() +
                       (work.resolve_digests ? kDigestEntryBytes * work.task.images.size() : 0);
  if (bytes > protocol::kTaskSpecBytesMax) {
    return Invalid("the task takes {} KiB, over the limit of {} KiB that keeps a message within {} KiB",
                   bytes >> 10, protocol::kTaskSpecBytesMax >> 10, protocol::kMessageBytesMax >> 10);
  }
  AddHashes(fields, work);
  return work;
}

}  // namespace edgejobs::jobs
