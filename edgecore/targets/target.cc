#include "edgecore/targets/target.h"

#include <algorithm>
#include <set>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/flags/settings.h"
#include "common/protocol/image_name.h"
#include "common/protocol/versions.h"
#include "edgecore/config_edit/apply_updates.h"
#include "edgecore/launcher/contract.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::targets {
namespace {

constexpr int64_t kBackupsMax = 100;
constexpr size_t kNameBytesMax = 63;

constexpr std::string_view kDefinitionsInImage = "/targets.d";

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
          .health = {"systemctl", "is-active", "edgecore.service"},
          .logs = {"journalctl", "--unit", "edgecore.service", "--no-pager", "--lines",
                   std::string(kTailPlaceholder)}};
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
  return Invalid("\"{}\" must be an absolute path, without a final slash or \"..\"", path);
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

bool IsWithin(const std::string& folder, const std::string& path) {
  return (path + "/").starts_with(folder + "/");
}

Result<> CheckFileName(std::string_view name) {
  return !name.empty() && IsAlphanumericOr("._-", name)
             ? Result<>()
             : Invalid("a file's name is letters, digits, '.', '_' and '-'");
}

Result<> CheckKept(std::string_view path) {
  if (path.find_first_of("*?[") != std::string_view::npos)
    return Invalid("\"{}\" is a pattern; name each path, or the directory that has them", path);
  if (path.starts_with('/')) path.remove_prefix(1);
  if (path.ends_with('/')) path.remove_suffix(1);
  return IsPlainRelative(path) ? Result<>()
                               : Invalid("\"{}\" must be a plain path, without \".\" or \"..\"", path);
}

// A section that maps each of its keys to a path on the device.
void DeclarePaths(Settings& fields, const std::string& section, StringMap& paths,
                  Result<> (*check_key)(std::string_view)) {
  fields.Section(section, [section, &paths, check_key](const YamlNode& map) -> Result<> {
    if (map.type != YamlNode::Type::kMap)
      return Invalid("line {}: {} must be a map to paths on the device", map.line, section);
    for (const YamlNode& member : map.children) {
      Result<> checked = check_key(member.key);
      if (checked) checked = CheckAbsolute(member.text);
      if (!checked) return checked.error().In(fmt::format("line {}: {}", member.line, section));
      paths[member.key] = member.text;
    }
    return {};
  });
}

// No two parts of a target may write to one place.
Result<> CheckPlaces(const Target& target) {
  std::vector<std::string> places;
  for (const StringMap* paths : {&target.directories, &target.files}) {
    for (const auto& [source, place] : *paths) places.push_back(place);
  }
  for (const auto& [source, folder] : target.directories) {
    if (std::ranges::count_if(places, std::bind_front(IsWithin, folder)) > 1)
      return Invalid(
          "the folder {} is replaced whole, so no other entry of `directories` or `files` can lie in it",
          folder);
  }
  std::set<std::string> configs{target.config};
  for (const auto& [name, path] : target.config_files) {
    if (!configs.insert(path).second)
      return Invalid("{} is there twice, among `config` and `configFiles`", path);
  }
  for (const std::string& kept : target.keep) {
    const auto holds = [&](const auto& entry) {
      return kept.starts_with('/') ? kept.starts_with(entry.second + "/") : true;
    };
    if (std::ranges::none_of(target.directories, holds))
      return Invalid("keep: \"{}\" must be a path in a folder of `directories`", kept);
  }
  return {};
}

Result<> ReadTarget(const YamlNode& map, Target& target) {
  const auto passes = [](auto parse) {
    return [parse](std::string_view text) { return WithoutValue(parse(text)); };
  };
  Settings fields;
  fields.Add("image", "", target.image).Check(passes(ParseRepository));
  fields.Add("repositories", "", target.repositories).Check(passes(ParseRepositoryPattern));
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
  fields.Add("config-format", "", target.config_format)
      .Choices({config_edit::kFormats.names.begin(), config_edit::kFormats.names.end()});
  DeclarePaths(fields, "configFiles", target.config_files, CheckFileName);
  DeclarePaths(fields, "directories", target.directories, CheckAbsolute);
  fields.Add("keep", "", target.keep).Check(CheckKept);
  fields.Add("logs", "", target.logs);
  fields.Add("reboots", "", target.reboots);
  fields.Add("back-up", "", target.back_up).Check(CheckAbsolute);
  fields.Add("stop", "", target.stop);
  fields.Add("start", "", target.start);
  fields.Add("validate", "", target.validate);
  fields.Add("version", "", target.version);
  if (auto read = fields.Read(map); !read) return read;
  // A config of 0.1.0 may describe a service of this name.
  if (target.name == kDefinitions && target.start.empty()) {
    const bool has_other_keys = std::ranges::any_of(map.children, [](const YamlNode& member) {
      return member.key != "image" && member.key != "repositories" && member.key != "localConfirmation";
    });
    if (has_other_keys)
      return Invalid("line {}: it takes only `image`, `repositories` and `localConfirmation`", map.line);
    target.directories[std::string(kDefinitionsInImage)];
    return {};
  }
  for (std::string& kept : target.keep) {
    if (kept.ends_with('/')) kept.pop_back();
  }
  if (auto checked = CheckPlaces(target); !checked)
    return checked.error().In(fmt::format("line {}", map.line));
  // Those two are taken from under the service, which must not write to them meanwhile.
  const bool needs_stop = !target.reboots || !target.directories.empty() || !target.back_up.empty();
  if ((target.stop.empty() && needs_stop) || target.start.empty() || target.health.empty()) {
    return Invalid("line {}: it needs a `stop`, a `start` and a `health` command", map.line);
  }
  if (target.IsKubeEdge()) {
    // EdgeCore ignores --version, and starts a second daemon on the live database.
    if (!target.version.empty() && IsEdgeCore(target, target.version.front())) target.version.clear();
  } else if ((!target.files.empty() || !target.directories.empty()) && target.version.empty()) {
    return Invalid("line {}: with `files` or `directories` it needs a `version` command", map.line);
  }
  return {};
}

}  // namespace

bool Target::IsInstalled() const {
  return Exists(config) && std::ranges::all_of(files, [](const auto& file) { return Exists(file.second); });
}

std::vector<std::string> Target::KeptPaths(const std::string& folder) const {
  std::vector<std::string> paths = back_up;
  for (const std::string& path : keep)
    paths.push_back(path.starts_with('/') ? path : fmt::format("{}/{}", folder, path));
  if (!config.empty()) paths.push_back(config);
  for (const auto& file : config_files) paths.push_back(file.second);
  return paths;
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
    if (!configured_.insert(member.key).second)
      return Invalid("line {}: the config or another file describes the target {} too", member.line,
                     member.key);
    Target& target = targets_[member.key];
    target.name = member.key;
    if (auto read = ReadTarget(member, target); !read) return read.error().In("target " + member.key);
  }
  return {};
}

// Editors and package managers leave their copies beside a file.
bool IsDropIn(std::string_view name) {
  return !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"));
}

Result<> Catalog::ReadDropIns(const std::string& directory) {
  const auto names = NamesIn(directory);
  if (!names) return Forward(names);
  for (const std::string& name : *names) {
    if (!IsDropIn(name)) continue;
    const std::string path = fmt::format("{}/{}", directory, name);
    const auto bytes = ReadFile(path);
    if (!bytes) return Forward(bytes);
    Settings file;
    file.Section("targets", [this](const YamlNode& targets) -> Result<> {
      // After a rollback to 0.1.0, a job would change it in the built-in way.
      for (const YamlNode& member : targets.children) {
        if (member.key == kSelf || member.key == kKubeEdge)
          return Invalid("line {}: {} is built in, so only the agent's config can describe it", member.line,
                         member.key);
      }
      return Read(targets);
    });
    const auto tree = ParseYamlTree(*bytes);
    if (auto read = tree ? file.Read(*tree) : Forward(tree); !read) return read.error().In(path);
  }
  return {};
}

Result<Catalog> Catalog::WithDefinitions(const std::string& folder) const {
  Catalog catalog = *this;
  for (const std::string& name : defined_) {
    catalog.configured_.erase(name);
    catalog.targets_.erase(name);
  }

  const std::set<std::string> own = catalog.configured_;
  if (auto read = catalog.ReadDropIns(folder); !read) return Forward(read);
  if (const auto found = catalog.Find(""); !found) return found.error().In("defaultTarget");
  catalog.defined_.clear();
  std::ranges::set_difference(catalog.configured_, own,
                              std::inserter(catalog.defined_, catalog.defined_.end()));
  return catalog;
}

void Catalog::UseStateDirectory(const std::string& directory) {
  if (const auto found = Find(kDefinitions); found && (*found)->IsDefinitions()) {
    const std::string folder = fmt::format("{}/{}", directory, kDefinitions);
    const auto loaded = WithDefinitions(folder);
    if (loaded) *this = *loaded;
    Target& definitions = targets_.find(kDefinitions)->second;
    definitions.directories.begin()->second = folder;
    definitions.loaded_inode = InodeOf(folder);
    if (!loaded) definitions.load_failure = loaded.error().message;
  }
  for (auto& [name, target] : targets_) target.secrets_path = fmt::format("{}/secrets/{}", directory, name);
}

Result<> Catalog::Complete(std::string chosen, std::string own_config, Arguments validate_own_config) {
  Target& self = targets_.find(kSelf)->second;
  self.config = std::move(own_config);
  self.validate = std::move(validate_own_config);
  if (chosen.empty()) chosen = targets_.find(kKubeEdge)->second.IsInstalled() ? kKubeEdge : kSelf;
  // The first definitions may still have to bring it.
  if (const auto found = Find(chosen); !found && !targets_.contains(kDefinitions))
    return found.error().In("--default-target");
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
    const auto allowed = ParseRepositoryPattern(text);
    return allowed && MatchesPattern(*wanted, *allowed);
  };
  if (!allows(target.image) && std::ranges::none_of(target.repositories, allows)) {
    return Invalid(
        "the repository {0} is not allowed for target {1}; add it to targets.{1}.repositories on the node",
        *wanted, target.name);
  }
  return fmt::format("{}:{}", *wanted, version);
}

}  // namespace edgejobs::targets
