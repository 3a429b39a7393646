#include "common/protocol/progress.h"

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kWordBytesMax = 160;
// Small enough that no sum over a job overflows.
constexpr int64_t kImageBytesMax = int64_t{1} << 40;
constexpr int64_t kSumBytesMax = int64_t{1} << 61;
constexpr size_t kNoteBytesMax = 400;
constexpr size_t kNewKeysMax = 32;

std::optional<Action> After(Kind kind, const ActionRecord& record) {
  const auto flow = InfoOf(kind).flow;
  const auto row = std::ranges::find(flow, record.action, &Transition::action);
  if (row == flow.end()) return std::nullopt;
  return record.succeeded ? row->on_success : row->on_failure;
}

Json Outcome(bool succeeded, const std::string& reason, size_t reason_bytes_max) {
  Json outcome;
  outcome.Set("status", succeeded ? "True" : "False").SetIfAny("reason", Shorten(reason, reason_bytes_max));
  return outcome;
}

Json WriteRecord(const ActionRecord& record, size_t reason_bytes_max) {
  Json entry = Outcome(record.succeeded, record.reason, reason_bytes_max);
  entry.Set("action", NameOf(record.action)).SetIfAny("time", record.time);
  return entry;
}

Json WriteRecord(const ImageRecord& record, size_t reason_bytes_max) {
  Json entry = record.ended ? Outcome(record.succeeded, record.reason, reason_bytes_max) : Json();
  entry.Set("image", record.image).SetIfAny("digest", record.digest).SetIfAny("removed", record.removed);
  entry.SetIfAny("bytes", record.bytes).SetIfAny("totalBytes", record.total_bytes);
  entry.SetIfAny("absent", record.absent);
  if (record.pinned) entry.Set("pinHonoured", *record.pinned);
  return entry;
}

bool Succeeded(JsonView entry) { return entry["status"].String() == "True"; }
std::string Reason(JsonView entry) { return Shorten(entry["reason"].String(), kReasonBytesMax); }
std::string Word(JsonView text) { return Shorten(text.String(), kWordBytesMax); }
int64_t Bytes(JsonView number) { return std::clamp<int64_t>(number.Integer(), 0, kImageBytesMax); }

ImageRecord ReadImage(JsonView entry) {
  const JsonView pinned = entry["pinHonoured"];
  return {.image = entry["image"].String(),
          .succeeded = Succeeded(entry),
          .reason = Reason(entry),
          .ended = entry["status"].Exists(),
          .digest = Word(entry["digest"]),
          .bytes = Bytes(entry["bytes"]),
          .total_bytes = Bytes(entry["totalBytes"]),
          .pinned = pinned.Exists() ? std::optional(pinned.Bool()) : std::nullopt,
          .removed = entry["removed"].Bool(),
          .absent = entry["absent"].Bool()};
}

}  // namespace

std::optional<Action> NextAction(Kind kind, const std::vector<ActionRecord>& done) {
  return done.empty() ? InfoOf(kind).flow.front().action : After(kind, done.back());
}

bool FollowsFlow(Kind kind, const std::vector<ActionRecord>& done) {
  std::optional<Action> expected = NextAction(kind, {});
  for (const ActionRecord& record : done) {
    if (record.action != expected) return false;
    expected = After(kind, record);
  }
  return true;
}

int64_t BytesOf(const Progress& progress) {
  int64_t bytes = 0;
  for (const ImageRecord& record : progress.images) bytes += record.bytes;
  return bytes;
}

Traffic& Traffic::operator+=(const Traffic& more) {
  registry_bytes += more.registry_bytes;
  peer_bytes += more.peer_bytes;
  saved_bytes += more.saved_bytes;
  if (note.empty()) note = more.note;
  return *this;
}

Json ToJson(const Traffic& traffic) {
  Json object = Json::Object();
  object.SetIfAny("registryBytes", traffic.registry_bytes).SetIfAny("peerBytes", traffic.peer_bytes);
  return object.SetIfAny("savedBytes", traffic.saved_bytes)
      .SetIfAny("note", Shorten(traffic.note, kNoteBytesMax));
}

Traffic ReadTraffic(JsonView object) {
  const auto count = [&](std::string_view key) {
    return std::clamp<int64_t>(object[key].Integer(), 0, kSumBytesMax);
  };
  return {count("registryBytes"), count("peerBytes"), count("savedBytes"),
          Shorten(object["note"].String(), kNoteBytesMax)};
}

std::vector<std::string> MergeNewKeys(const std::vector<std::string>& keys,
                                      const std::vector<std::string>& more) {
  std::set<std::string> all(keys.begin(), keys.end());
  all.insert(more.begin(), more.end());
  std::vector<std::string> kept;
  for (const std::string& key : all) {
    if (kept.size() < kNewKeysMax) kept.push_back(Shorten(key, kWordBytesMax));
  }
  return kept;
}

void WriteProgress(const Progress& progress, size_t reason_bytes_max, Json& object) {
  const auto write = [&](const auto& record) { return WriteRecord(record, reason_bytes_max); };
  object.SetIfAny("actionFlow", Json::ArrayOf(progress.actions, write));
  object.SetIfAny("imageStatus", Json::ArrayOf(progress.images, write));
  object.SetIfAny("currentVersion", progress.current_version)
      .SetIfAny("historicVersion", progress.historic_version);
  if (progress.traffic) object.Set("transfer", ToJson(*progress.traffic));
  if (progress.new_keys) object.Set("newKeys", *progress.new_keys);
}

Result<Progress> ReadProgress(JsonView object) {
  Progress progress{.current_version = Word(object["currentVersion"]),
                    .historic_version = Word(object["historicVersion"])};
  for (const JsonView entry : object["actionFlow"].Items()) {
    const auto action = ParseAction(entry["action"].String());
    if (!action) return Invalid("actionFlow has an unknown action");
    progress.actions.push_back({*action, Succeeded(entry), Reason(entry), Word(entry["time"])});
  }
  const std::vector<JsonView> images = object["imageStatus"].Items();
  if (images.size() > kImagesMax) return Invalid("imageStatus is over the limit of {} images", kImagesMax);
  if (const JsonView moved = object["transfer"]; moved.Exists()) {
    progress.traffic = Traffic{Bytes(moved["registryBytes"]), Bytes(moved["peerBytes"]),
                               Bytes(moved["savedBytes"]), ReadTraffic(moved).note};
  }
  if (object["newKeys"].Exists()) progress.new_keys = MergeNewKeys(object["newKeys"].Strings());
  for (const JsonView entry : images) progress.images.push_back(ReadImage(entry));
  return progress;
}

}  // namespace edgejobs::protocol
