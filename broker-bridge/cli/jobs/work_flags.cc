#include "broker-bridge/cli/jobs/work_flags.h"

#include <algorithm>
#include <set>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/cli/jobs/config_flags.h"
#include "common/protocol/image_name.h"

namespace edgejobs::cli {
namespace {

constexpr int64_t kRetriesMax = 1000;

Result<StringMap> DigestsOf(const std::vector<std::string>& entries) {
  StringMap digests;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    const bool for_any = equals == std::string::npos;
    const std::string key = for_any ? "value" : entry.substr(0, equals);
    const std::string digest = for_any ? entry : entry.substr(equals + 1);
    if (!for_any && key != "amd64" && key != "arm64" && key != "arm") {
      return Invalid("{} is not amd64, arm64 or arm", api::Quoted(key));
    }
    if (!IsDigest(digest)) return Invalid("{} is not sha256: and 64 hex digits", api::Quoted(digest));
    if (!digests.emplace(key, digest).second) return Invalid("two digests are for the same architecture");
  }
  return digests;
}

}  // namespace

bool IsGiven(const CommandLine& line, std::string_view name) {
  const auto setting = std::ranges::find(line.All(), name, &Setting::name);
  return setting != line.All().end() && setting->given;
}

void ApplySwitch(const CommandLine& line, std::string_view flag, bool value, std::string_view key,
                 Json& fields) {
  if (IsGiven(line, flag)) fields.Erase(key).SetIfAny(key, value);
}

void WorkFlags::Declare(CommandLine& line, std::optional<protocol::Kind> kind) {
  line_ = &line;
  const std::string command = line.Described().name;
  if (!kind || InfoOf(*kind).changes_target) {
    line.Add("target",
             "The service to change, as named in the agent's config (default: the node's default target)",
             target_)
        .ValueName("NAME")
        .Under(kWorkHeading);
    line.Add("require-confirmation",
             "Make each node wait for `kubectl edgejobs confirm` before it changes anything", confirmation_)
        .Under(kWorkHeading);
  }
  if (command == "restart") return;
  line.Add("namespace",
           "The namespace of a Secret or ConfigMap that is named without one (default: that of the current "
           "context)",
           name_space_)
      .ValueName("NAMESPACE")
      .Under(kWorkHeading);
  if (kind == protocol::Kind::kConfigUpdate) return;
  const char* usual = !kind ? "disk for images, and none for a version" : command == "pull" ? "disk" : "none";
  line.Add("check", fmt::format("Fail a node that is short of these resources; the default is {}", usual),
           checks_)
      .ValueName("ITEM")
      .Choices({"cpu", "mem", "disk", "none"})
      .Under(kWorkHeading);
  line.Add("image-secret", "The Secret with the registry's credentials, as NAME or NAMESPACE/NAME", secret_)
      .ValueName("SECRET")
      .Under(kWorkHeading);
}

void WorkFlags::ApplyTo(Json& fields, const std::string& context_namespace) const {
  fields.SetIfAny("target", target_);
  ApplySwitch(*line_, "require-confirmation", confirmation_, "requireConfirmation", fields);
  std::vector<std::string> checks = checks_;
  std::erase(checks, "none");
  if (!checks_.empty()) fields.Set("checkItems", checks);
  const std::string secret = secret_.empty() ? fields["imageSecrets"].String() : secret_;
  const bool is_bare = !secret.empty() && secret.find('/') == std::string::npos;
  const std::string& name_space = name_space_.empty() ? context_namespace : name_space_;
  fields.SetIfAny("imageSecrets", is_bare ? name_space + "/" + secret : secret);
  AddNamespaceToSources(name_space, fields);
}

void VersionImageFlags::Declare(CommandLine& line) {
  line.Add("image", "The image's repository (default: the one in the agent's config for the target)", image_)
      .ValueName("REPOSITORY")
      .Under(kWorkHeading);
  line.Add("digest",
           "The digest that the image must have; ARCH limits it to amd64, arm64 or arm; may be repeated",
           digests_)
      .ValueName("[ARCH=]DIGEST")
      .Under(kWorkHeading);
}

Result<> VersionImageFlags::ApplyTo(Json& fields) const {
  const auto digests = DigestsOf(digests_);
  if (!digests) return digests.error().In("--digest");
  // The bridge would drop them, and run another image than the one that was typed.
  const auto image = ParseImage(image_);
  if (image &&
      (!image->digest.empty() || (!image->tag.empty() && image->tag != fields["version"].String()))) {
    return Invalid(
        "--image: give only the repository, without a tag or digest; VERSION is the tag, and --digest sets "
        "the digest");
  }
  fields.SetIfAny("image", image_).SetIfAny("imageDigestGatter", *digests);
  return {};
}

void PullFlags::Declare(CommandLine& line) {
  line_ = &line;
  line.Add("pin", "Protect the images from the kubelet's garbage collection", pin_).Under(kWorkHeading);
  line.Add("retries", "How many times to retry an image that fails to pull", retries_, 0, kRetriesMax)
      .Under(kWorkHeading);
}

void PullFlags::ApplyTo(Json& fields) const {
  ApplySwitch(*line_, "pin", pin_, "pin", fields);
  if (IsGiven(*line_, "retries")) fields.Erase("retryTimes").SetIfAny("retryTimes", retries_);
}

Result<> CheckImageName(std::string_view image) {
  const auto name = ParseImage(image);
  return name ? Result<>() : name.error().In(api::Quoted(image));
}

Result<> CheckRepositoryName(std::string_view repository) {
  if (auto checked = CheckImageName(repository); !checked) return checked;
  return ParseImage(repository)->IsOnlyRepository()
             ? Result<>()
             : Invalid("{} must have no tag and no digest", api::Quoted(repository));
}

std::string FullImageName(const std::string& image) {
  auto name = ParseImage(image);
  if (!name) return image;
  if (name->IsOnlyRepository()) name->tag = "latest";
  return name->ToText();
}

std::vector<std::string> WithoutDuplicates(const std::vector<std::string>& images) {
  std::vector<std::string> kept;
  std::set<std::string> seen;
  for (const std::string& image : images) {
    if (seen.insert(FullImageName(image)).second) kept.push_back(image);
  }
  return kept;
}

}  // namespace edgejobs::cli
