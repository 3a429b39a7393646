#include "edgecore/targets/target.h"

#include <algorithm>
#include <set>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/flags/settings.h"
#include "common/protocol/image_name.h"
#include "common/protocol/versions.h"
#include "edgecore/launcher/contract.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::targets {
namespace {

constexpr int64_t kBackupsMax = 100;
constexpr size_t kNameBytesMax = 63;

Target KubeEdge() {
  const std::string program = "/usr/local/bin/edgecore";
  const std::string database = "/var/lib/kubeedge/edgecore.db";
  return {.name = std::string(kKubeEdge),
          .image = "kubeedge/installation-package",
          .files = {{program, program}},
          .config = "/etc/kubeedge/config/edgecore.yaml",
          // SQLite would apply a newer database's log to the restored one.
          .back_up = {database, database + "-journal", database + "-wal", database + "-shm",
                      "/etc/systemd/system/edgecore.service"},
          .stop = {"systemctl", "stop", "edgecore.service"},
          .start = {"systemctl", "start", "edgecore.service"},
          .health = {"systemctl", "is-active", "edgecore.service"}};
}

Target Self() {
  return {.name = std::string(kSelf),
          .files = {{"/usr/local/bin/edgejobs-edgecore", launcher::kAgentFile}},
          .start_timeout = 120s,
          .healthy_for = 10s};
}

bool IsPlainRelative(std::string_view path) {
  return std::ranges::none_of(
      Split(path, '/'), [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
}

Result<> CheckAbsolute(std::string_view path) {
  if (path.starts_with('/') && IsPlainRelative(path.substr(1))) return {};
  return Invalid("\"{}\" must be the absolute path of a file, without \"..\"", path);
}

// With its registry spelled out.
Result<std::string> ParseRepository(std::string_view text) {
  const auto name = ParseImage(text);
  if (!name) return Forward(name);
  if (!name->IsOnlyRepository()) return Invalid("\"{}\" must have no tag or digest", text);
  return name->ToText();
}

// A repository in full, or for a pattern all that comes before its "*".
Result<std::string> ParseAllowed(std::string_view text) {
  if (!text.ends_with("/*")) return ParseRepository(text);
  auto example = ParseRepository(fmt::format("{}x/x", text.substr(0, text.size() - 1)));
  if (example) example->resize(example->size() - 3);
  return example;
}

Result<> ReadFiles(const YamlNode& map, Target& target) {
  if (map.type != YamlNode::Type::kMap) return Invalid("must map paths in the image to paths on the device");
  target.files.clear();
  std::set<std::string> destinations;
  for (const YamlNode& file : map.children) {
    if (auto source = CheckAbsolute(file.key); !source) return source;
    if (!target.IsSelf()) {
      if (auto destination = CheckAbsolute(file.text); !destination) return destination;
    } else if (!IsPlainRelative(file.text)) {
      return Invalid("\"{}\" must be a path inside the slot, such as {}", file.text, launcher::kAgentFile);
    }
    if (!destinations.insert(file.text).second) return Invalid("two files go to {}", file.text);
    target.files[file.key] = file.text;
  }
  if (target.IsSelf() && !destinations.contains(launcher::kAgentFile)) {
    return Invalid("one file must go to {}", launcher::kAgentFile);
  }
  return {};
}

Result<> ReadTarget(const YamlNode& map, Target& target) {
  const auto passes = [](auto parse) {
    return [parse](std::string_view text) { return WithoutValue(parse(text)); };
  };
  Settings fields;
  fields.Add("image", "", target.image).Check(passes(ParseRepository));
  fields.Add("repositories", "", target.repositories).Check(passes(ParseAllowed));
  fields.Section("files", [&](const YamlNode& files) -> Result<> {
    const auto read = ReadFiles(files, target);
    return read ? read : read.error().In(fmt::format("line {}: files", files.line));
  });
  fields.Add("health", "", target.health);
  fields.Add("command-timeout", "", target.command_timeout, 1s, 1h);
  fields.Add("start-timeout", "", target.start_timeout, 1s, 1h);
  fields.Add("healthy-for", "", target.healthy_for, 0s, 1h);
  fields.Add("keep-backups", "", target.keep_backups, 1, kBackupsMax);
  fields.Add("local-confirmation", "", target.local_confirmation);
  if (target.IsSelf()) return fields.Read(map);

  fields.Add("config", "", target.config).Check(CheckAbsolute);
  fields.Add("config-format", "", target.config_format).Choices({"yaml", "json"});
  fields.Add("back-up", "", target.back_up).Check(CheckAbsolute);
  fields.Add("stop", "", target.stop);
  fields.Add("start", "", target.start);
  fields.Add("validate", "", target.validate);
  fields.Add("version", "", target.version);
  if (auto read = fields.Read(map); !read) return read;
  if (target.stop.empty() || target.start.empty() || target.health.empty()) {
    return Invalid("line {}: it needs a `stop`, a `start` and a `health` command", map.line);
  }
  if (target.IsKubeEdge()) {
    // EdgeCore ignores --version, and starts a second daemon on the live database.
    if (!target.version.empty() && IsEdgeCore(target, target.version.front())) target.version.clear();
  } else if (!target.files.empty() && target.version.empty()) {
    return Invalid("line {}: with `files` it needs a `version` command", map.line);
  }
  return {};
}

}  // namespace

bool Target::IsInstalled() const {
  return Exists(config) && std::ranges::all_of(files, [](const auto& file) { return Exists(file.second); });
}

Catalog::Catalog() {
  for (const Target& target : {KubeEdge(), Self()}) targets_[target.name] = target;
}

Result<> Catalog::Read(const YamlNode& targets) {
  if (targets.type != YamlNode::Type::kMap) {
    return Invalid("line {}: targets must map each target's name to its settings", targets.line);
  }
  for (const YamlNode& member : targets.children) {
    if (!IsObjectName(member.key) || member.key.size() > kNameBytesMax) {
      return Invalid("line {}: a target's name is up to {} lower-case letters, digits, '-' and '.'",
                     member.line, kNameBytesMax);
    }
    Target& target = targets_[member.key];
    target.name = member.key;
    if (auto read = ReadTarget(member, target); !read) return read.error().In("target " + member.key);
  }
  return {};
}

Result<> Catalog::Complete(std::string chosen, std::string own_config, Arguments validate_own_config) {
  Target& self = targets_.find(kSelf)->second;
  self.config = std::move(own_config);
  self.validate = std::move(validate_own_config);
  if (chosen.empty()) chosen = targets_.find(kKubeEdge)->second.IsInstalled() ? kKubeEdge : kSelf;
  if (const auto found = Find(chosen); !found) return found.error().In("--default-target");
  default_ = std::move(chosen);
  return {};
}

void Catalog::LockOwnBroker() { targets_.find(kSelf)->second.broker_locked = true; }

Result<const Target*> Catalog::Find(std::string_view name) const {
  const auto found = targets_.find(name.empty() ? default_ : name);
  if (found != targets_.end()) return &found->second;
  std::vector<std::string> names;
  for (const auto& [known, target] : targets_) names.push_back(known);
  return Invalid("this node has no target \"{}\"; its targets are {}", Shorten(name, kNameBytesMax),
                 Join(names, ", "));
}

std::vector<const Target*> Catalog::Present() const {
  std::vector<const Target*> present;
  for (const auto& [name, target] : targets_) {
    if (!target.IsKubeEdge() || name == default_ || target.IsInstalled()) present.push_back(&target);
  }
  return present;
}

std::vector<std::string> Catalog::Insisting() const {
  std::vector<std::string> names;
  for (const auto& [name, target] : targets_) {
    if (!target.local_confirmation) continue;
    names.push_back(name);
    if (name == default_) names.emplace_back();
  }
  return names;
}

Result<std::string> ChooseImage(const Target& target, std::string_view repository, std::string_view version) {
  if (!IsVersion(version))
    return Invalid("version \"{}\" must look like v1.2.3, 1.2.3 or v1.2.3-rc.1", version);
  if (repository.empty()) repository = target.image;
  if (repository.empty()) {
    return Invalid("the job names no image, and target {0} has no default; set targets.{0}.image on the node",
                   target.name);
  }
  const auto wanted = ParseRepository(repository);
  if (!wanted) return wanted.error().In("image");
  const auto allows = [&](std::string_view text) {
    const auto allowed = ParseAllowed(text);
    return allowed && (allowed->ends_with('/') ? wanted->starts_with(*allowed) : *wanted == *allowed);
  };
  if (!allows(target.image) && std::ranges::none_of(target.repositories, allows)) {
    return Invalid(
        "the repository {0} is not allowed for target {1}; add it to targets.{1}.repositories on the node",
        *wanted, target.name);
  }
  return fmt::format("{}:{}", *wanted, version);
}

}  // namespace edgejobs::targets
