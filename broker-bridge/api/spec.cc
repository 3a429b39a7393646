#include "broker-bridge/api/spec.h"

#include <algorithm>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/api/limits.h"
#include "common/base/enum_names.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"
#include "common/protocol/limits.h"
#include "common/protocol/versions.h"

namespace edgejobs::api {
namespace {

using protocol::Kind;
using protocol::TaskSpec;

constexpr size_t kStagesMax = 32;
constexpr size_t kDigestEntryBytes = 74;

std::string Text(JsonView field) { return std::string(Trim(field.String())); }

// A list's items in order, trimmed, each once.
std::vector<std::string> WithoutRepeats(JsonView list) {
  std::vector<std::string> kept;
  std::set<std::string, std::less<>> seen;
  for (const std::string& item : list.Strings()) {
    if (const auto [entry, added] = seen.emplace(Trim(item)); added) kept.push_back(*entry);
  }
  return kept;
}

// The policy: how a run proceeds.

Result<int64_t> ReadCount(JsonView fields, std::string_view key) {
  const int64_t count = fields[key].Integer();
  if (count < 0) return Invalid("{} is {}, and cannot be negative", key, count);
  return count;
}

Result<std::optional<Duration>> ReadSeconds(JsonView fields, std::string_view key) {
  if (!fields[key].Exists()) return std::optional<Duration>();
  const auto seconds = ReadCount(fields, key);
  if (!seconds) return Forward(seconds);
  return std::optional<Duration>(std::chrono::seconds(std::min<int64_t>(*seconds, UINT32_MAX)));
}

Result<Tolerance> ReadTolerance(JsonView field) {
  if (Text(field).empty()) return Tolerance();
  auto tolerance = Tolerance::Parse(field.String());
  if (!tolerance) return tolerance.error().In("failureTolerate is not a valid tolerance");
  return tolerance;
}

Result<OnFailure> ReadOnFailure(Kind kind, JsonView field) {
  constexpr EnumNames<OnFailure, 3> kNames{{"Continue", "Stop", "Pause"}};
  const std::string name = field.String();
  if (name.empty()) return InfoOf(kind).stops_on_failure ? OnFailure::kStop : OnFailure::kContinue;
  if (const auto on_failure = kNames.Parse(name)) return *on_failure;
  return Invalid("onFailure is {}: use Continue, Stop or Pause", Quoted(name));
}

Result<Stage> ReadStage(JsonView fields) {
  const auto soak = ReadSeconds(fields, "soakSeconds");
  if (!soak) return Forward(soak);
  auto selector = ReadSelector(fields["labelSelector"]);
  if (!selector) return selector.error().In("labelSelector");
  Stage stage{.selector = *std::move(selector), .soak = soak->value_or(0s), .pause = fields["pause"].Bool()};

  const JsonView nodes = fields["nodes"];
  if (!nodes.Exists() && !fields["labelSelector"].Exists())
    return Invalid("give nodes, labelSelector or both");
  if (!nodes.Exists()) return stage;
  const std::string written = nodes.IsString() ? nodes.String() : nodes.Dump();
  std::string_view number = Trim(written);
  stage.percent = number.ends_with('%');
  if (stage.percent) number = Trim(number.substr(0, number.size() - 1));
  const int64_t count = ParseInteger(number).value_or(0);
  if (count < 1 || (stage.percent && count > 100)) {
    return Invalid(R"(nodes is {}, and must be a count from 1 or a whole percentage such as "10%")",
                   Quoted(written));
  }
  stage.nodes = count;
  return stage;
}

Result<std::vector<Stage>> ReadStages(JsonView list) {
  const std::vector<JsonView> items = list.Items();
  if (items.size() > kStagesMax)
    return Invalid("{} stages are over the limit of {} stages", items.size(), kStagesMax);
  std::vector<Stage> stages;
  for (const JsonView item : items) {
    auto stage = ReadStage(item);
    if (!stage) return stage.error().In(fmt::format("stages[{}]", stages.size()));
    stages.push_back(*std::move(stage));
  }
  return stages;
}

Result<PerGroup> ReadPerGroup(Kind kind, JsonView fields) {
  const std::string key = Text(fields["labelKey"]);
  const int64_t concurrency = fields["concurrency"].Integer(1);
  if (key.empty()) return Invalid("labelKey is missing");
  if (concurrency < 1) return Invalid("concurrency is {}, and must be at least 1", concurrency);
  const auto min_healthy = ReadCount(fields, "minHealthy");
  if (!min_healthy) return Forward(min_healthy);
  return PerGroup{key, static_cast<size_t>(concurrency), fields["acrossJobs"].Bool(),
                  InfoOf(kind).changes_target ? static_cast<size_t>(*min_healthy) : 0};
}

Confirmation ReadConfirmation(JsonView fields) {
  const std::vector<std::string> nodes = fields["nodeNames"].Strings();
  return {fields["run"].Integer(1), fields["all"].Bool(), {nodes.begin(), nodes.end()}};
}

// Reads every field that it can, and names the first that it cannot in the policy's `problem`.
Policy ReadPolicy(Kind kind, JsonView spec, JsonView fields) {
  const JsonView rollout = spec["rollout"];
  Policy policy{.concurrency = static_cast<size_t>(std::max<int64_t>(1, fields["concurrency"].Integer())),
                .confirmation = ReadConfirmation(spec["confirmation"]),
                .paused = rollout["paused"].Bool(),
                .continuous = rollout["continuous"].Bool(),
                .cancelled = rollout["cancelled"].Bool(),
                .supersede = InfoOf(kind).exclusive && rollout["supersede"].Bool(),
                .plan_settings = spec["plan"]["settings"].String()};
  const auto take = [&policy](std::string_view path, auto read, auto& target) {
    if (read) {
      target = *std::move(read);
    } else if (policy.problem.empty()) {
      policy.problem = fmt::format("{}{}", path, read.error().message);
    }
  };
  // KubeEdge documents zero as the default timeout.
  if (fields["timeoutSeconds"].Integer() != 0)
    take("", ReadSeconds(fields, "timeoutSeconds"), policy.timeout);
  take("", ReadTolerance(fields["failureTolerate"]), policy.tolerance);
  take("", ReadSeconds(spec, "ttlSecondsAfterFinished"), policy.time_to_live);
  take("rollout.", ReadSeconds(rollout, "offlineWaitSeconds"), policy.offline_wait);
  take("rollout.", ReadOnFailure(kind, rollout["onFailure"]), policy.on_failure);
  take("rollout.", ReadCount(rollout, "retry"), policy.retry);
  take("rollout.", ReadCount(rollout, "resume"), policy.resume);
  take("rollout.", ReadStages(rollout["stages"]), policy.stages);
  if (rollout["window"].Exists()) take("rollout.window.", ReadWindow(rollout["window"]), policy.window);
  if (rollout["perGroup"].Exists())
    take("rollout.perGroup.", ReadPerGroup(kind, rollout["perGroup"]), policy.per_group);
  if (const JsonView transfer = spec["transfer"]; InfoOf(kind).downloads) {
    // If it cannot be read, a task that is repeated meanwhile must not lose its limit.
    policy.transfer.is_set = true;
    if (transfer["bandwidthLimit"].Exists() || transfer["window"].Exists())
      policy.transfer.bandwidth_limit = protocol::kRateMin;
    take("transfer.", ReadTransfer(transfer), policy.transfer);
  }
  if (spec["plan"].Exists()) take("", protocol::ReadPlanRevision(spec["plan"]), policy.plan);
  return policy;
}

// The RunSpec: what the nodes must do, and which nodes.

Result<std::string> ReadSecretName(JsonView field) {
  const std::string name = Text(field);
  const std::vector<std::string_view> parts = Split(name, '/');
  if (!name.empty() && (parts.size() != 2 || !std::ranges::all_of(parts, IsObjectName))) {
    return Invalid(R"(imageSecrets is {}, and must be "namespace/name")", Quoted(name));
  }
  return name;
}

Result<> CheckImageLists(const TaskSpec& task) {
  if (const size_t count = task.images.size() + task.remove_images.size();
      count == 0 && !task.RemovesImages()) {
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

Result<protocol::Prune> ReadPrune(JsonView fields) {
  if (!fields.Exists()) return protocol::Prune();
  if (!fields["keep"].IsInteger())
    return Invalid("keep is missing: say how many images of each repository stay");
  const auto keep = ReadCount(fields, "keep");
  if (!keep) return Forward(keep);
  protocol::Prune prune{WithoutRepeats(fields["repositories"]), *keep};
  if (prune.repositories.empty() || prune.repositories.size() > protocol::kImagesMax)
    return Invalid("repositories must list 1 to {} repositories", protocol::kImagesMax);
  for (const std::string& repository : prune.repositories) {
    const auto name = ParseImage(repository);
    if (!name || !name->IsOnlyRepository())
      return Invalid("repositories has {}, and takes only whole names without a tag, no patterns",
                     Quoted(repository));
  }
  return prune;
}

Result<> ReadPrePull(JsonView fields, Work& work) {
  TaskSpec& task = work.task;
  task.images = WithoutRepeats(fields["images"]);
  task.remove_images = WithoutRepeats(fields["removeImages"]);
  auto prune = ReadPrune(fields["prune"]);
  if (!prune) return Invalid("prune.{}", prune.error().message);
  task.prune = *std::move(prune);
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
  auto change = ReadConfigSpec(fields);
  if (!change) return Forward(change);
  work.task.config = *std::move(change);
  return {};
}

void AddHashes(JsonView fields, Work& work) {
  TaskSpec content = work.task;
  const Json settings =
      Json::Array({std::exchange(content.check_items, {}), std::exchange(content.retry_times, 0),
                   std::exchange(content.require_confirmation, false), work.secret,
                   WithoutRepeats(fields["nodeNames"]), fields["labelSelector"]});
  work.settings_hash = ShortHash(settings);
  work.content_hash = ShortHash(Json::Array({ToJson(content), work.resolve_digests}));
}

Result<Work> ReadWork(Kind kind, JsonView fields) {
  auto secret = ReadSecretName(fields["imageSecrets"]);
  if (!secret) return Forward(secret);
  Work work{.task = {.check_items = fields["checkItems"].Strings(),
                     .target = Text(fields["target"]),
                     .require_confirmation = fields["requireConfirmation"].Bool(),
                     .restart = InfoOf(kind).changes_target && fields["restart"].Bool()},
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

Result<Selection> ReadSelection(JsonView fields) {
  std::vector<std::string> names = WithoutRepeats(fields["nodeNames"]);
  const JsonView selector = fields["labelSelector"];
  if (!names.empty() && selector.Exists())
    return Invalid("both nodeNames and labelSelector are set: give only one");
  if (!names.empty()) return names;
  if (!selector.Exists()) return Invalid("neither nodeNames nor labelSelector is set: give one");
  auto read = ReadSelector(selector);
  if (!read) return read.error().In("labelSelector");
  return *std::move(read);
}

Result<RunSpec> ReadRunSpec(Kind kind, JsonView fields) {
  auto work = ReadWork(kind, fields);
  auto selection = ReadSelection(fields);
  if (!work && !selection) return Invalid("{}; also, {}", work.error().message, selection.error().message);
  if (!work) return Forward(work);
  if (!selection) return Forward(selection);
  const JsonView api = fields["imageDigestGatter"]["registryAPI"];
  return RunSpec{*std::move(selection), *std::move(work), {api["host"].String(), api["token"].String()}};
}

}  // namespace

std::string ShortHash(JsonView value) {
  constexpr size_t kHashDigits = 16;
  return Sha256Hex(value.Dump()).substr(0, kHashDigits);
}

JobSpec ReadSpec(Kind kind, JsonView spec) {
  const std::string_view template_field = InfoOf(kind).template_field;
  const JsonView fields = template_field.empty() ? spec : spec[template_field];
  JobSpec read{ReadRunSpec(kind, fields), ReadPolicy(kind, spec, fields)};
  if (read.run_spec) read.run_spec->work.task.plan = read.policy.plan;
  return read;
}

}  // namespace edgejobs::api
