#include "edgecore/executors/update/workspace.h"

#include "common/base/enum_names.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::update {
namespace {

constexpr int64_t kRecordVersion = 1;
constexpr size_t kHashDigits = 16;
constexpr EnumNames<Phase, 6> kPhases{{"Preparing", "Stopping", "Swapping", "Starting", "Watching", "Done"}};

std::string Hash(std::string_view text) { return Sha256Hex(text).substr(0, kHashDigits); }

Json WriteFolder(const Record::Folder& folder) {
  return Json::Object({{"source", folder.source},
                       {"path", folder.path},
                       {"kept", folder.kept},
                       {"newID", static_cast<int64_t>(folder.new_id)}});
}

std::vector<Record::Folder> ReadFolders(JsonView list) {
  std::vector<Record::Folder> folders;
  for (const JsonView folder : list.Items()) {
    folders.push_back({folder["source"].String(), folder["path"].String(), folder["kept"].Strings(),
                       static_cast<uint64_t>(folder["newID"].Integer())});
  }
  return folders;
}

}  // namespace

std::string Workspace::IdOf(const runner::RunKey& run) {
  return fmt::format("{}-{}", Hash(run.uid), run.number);
}

Result<std::vector<Workspace>> Workspace::All(const std::string& state_directory) {
  const auto ids = NamesIn(state_directory + "/changes");
  if (!ids) return Forward(ids);
  std::vector<Workspace> all;
  for (const std::string& id : *ids) all.emplace_back(state_directory, id);
  return all;
}

Result<> Workspace::Create(const Record& record) const {
  if (auto removed = Remove(); !removed) return removed;
  for (const char* directory : {"new", "backup"}) {
    if (auto made = MakeDurableDirectory(Path(directory), kPrivateDirectory); !made) return made;
  }
  return Save(record);
}

Result<Record> Workspace::Load() const {
  const std::string path = Path("record.json");
  const auto text = ReadFile(path);
  if (!text) return Forward(text);
  const auto parsed = Json::Parse(*text);
  if (!parsed) return parsed.error().In(path);
  const JsonView object = *parsed;
  const auto phase = kPhases.Parse(object["phase"].String());
  if (object["version"].Integer() != kRecordVersion || !phase || !IsObjectName(object["target"].String())) {
    return Invalid("{} is damaged, or has a newer format", path);
  }
  return Record{.target = object["target"].String(),
                .from_version = object["fromVersion"].String(),
                .covered = object["covered"].Strings(),
                .staged = object["staged"].Strings(),
                .phase = *phase,
                .undoing = object["undoing"].Bool(),
                .failure = object["failure"].String(),
                .undo_failure = object["undoFailure"].String(),
                .folders = ReadFolders(object["folders"]),
                .boot_id = object["bootID"].String(),
                .new_keys = object["newKeys"].Strings()};
}

Result<> Workspace::Save(const Record& record) const {
  Json object = Json::Object(
      {{"version", kRecordVersion}, {"target", record.target}, {"phase", kPhases.Of(record.phase)}});
  object.SetIfAny("fromVersion", record.from_version).SetIfAny("covered", record.covered);
  object.SetIfAny("staged", record.staged).SetIfAny("undoing", record.undoing);
  object.SetIfAny("failure", record.failure).SetIfAny("undoFailure", record.undo_failure);
  object.SetIfAny("folders", Json::ArrayOf(record.folders, WriteFolder));
  object.SetIfAny("bootID", record.boot_id).SetIfAny("newKeys", record.new_keys);
  return ReplaceFile(Path("record.json"), object.Dump(), kPrivateFile);
}

std::string Workspace::NewFileFor(const std::string& destination) const {
  return Path("new/" + Hash(destination));
}

std::string Workspace::BackupOf(const std::string& path) const {
  return Path(fmt::format("backup/{}.{}", BaseNameOf(path), Hash(path)));
}

std::string Workspace::ArchiveOf(const std::string& target) const {
  return fmt::format("{}/backups/{}", state_directory_, target);
}

// Backups are ordered by a serial number, since a device's clock may be wrong.
Result<> Workspace::Archive(const Record& record, size_t keep) const {
  const std::string archive = ArchiveOf(record.target);
  auto archived = NamesIn(archive);
  if (!archived) return Forward(archived);
  const auto backed_up = NamesIn(Path("backup"));
  if (!backed_up) return Forward(backed_up);
  std::vector<std::string>& names = *archived;
  const auto serial = [](std::string_view name) {
    return ParseInteger(Split(name, '-').front()).value_or(0);
  };
  std::erase_if(names, [&](const std::string& name) { return serial(name) == 0; });
  if (!backed_up->empty()) {
    names.push_back(fmt::format("{:08}-{}", names.empty() ? 1 : serial(names.back()) + 1,
                                record.from_version.empty() ? "unknown" : record.from_version));
    if (auto made = MakeDurableDirectory(archive, kPrivateDirectory); !made) return made;
    if (auto moved = Move(Path("backup"), archive + "/" + names.back()); !moved) return moved;
  }
  for (size_t old = 0; old + keep < names.size(); ++old) {
    if (auto removed = RemoveTree(archive + "/" + names[old]); !removed) return removed;
  }
  return {};
}

Result<> Workspace::Remove() const { return RemoveTree(Path("")); }

std::string Workspace::Path(std::string_view relative) const {
  return fmt::format("{}/changes/{}{}{}", state_directory_, id_, relative.empty() ? "" : "/", relative);
}

}  // namespace edgejobs::update
