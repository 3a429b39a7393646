#include "broker-bridge/core/jobs/deliverables.h"

#include <algorithm>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/api/limits.h"
#include "common/protocol/limits.h"

namespace edgejobs::core {
namespace {

using protocol::Source;

// The fleet's Secret is known by its name, and a copy of it by this key.
constexpr std::string_view kFleetSecret = "edgejobs-fleet";
constexpr std::string_view kFleetKey = "signing-keys.yaml";

std::vector<Source> ObjectSources(const protocol::ConfigChange& change) {
  std::vector<Source> found;
  for (const protocol::Sources* sources : {&change.fields_from, &change.files_from}) {
    for (const auto& [place, source] : *sources) {
      if (source.IsObject()) found.push_back(source);
    }
  }
  return found;
}

DeliverableKind KindOf(const Source& source) {
  return {source.type == Source::Type::kSecret, source.name.substr(0, source.name.find('/'))};
}

std::string_view NamePatternOf(const Source& source) {
  return std::string_view(source.name).substr(source.name.find('/') + 1);
}

std::string_view NounOf(const DeliverableKind& kind) { return kind.is_secret ? "Secret" : "ConfigMap"; }

Result<StringMap> ReadDeliverable(const DeliverableKind& kind, JsonView object) {
  StringMap data = kind.is_secret ? StringMap() : object["data"].StringMembers();
  for (const auto& [key, text] : object[kind.is_secret ? "data" : "binaryData"].StringMembers())
    data[key] = FromBase64(text).value_or("");
  if (kind.is_secret && (object["metadata"]["name"].String() == kFleetSecret || data.contains(kFleetKey)))
    return Invalid("holds the fleet's own keys, which are never delivered");
  return data;
}

}  // namespace

size_t Deliverables::BytesOf(const Result<Data>& data) {
  if (!data) return 0;
  size_t bytes = 0;
  for (const auto& [key, value] : *data) bytes += key.size() + value.bytes.size() + value.digest.size();
  return bytes;
}

// A signature is the same each time, and this one is never shown.
void Deliverables::SetKey(const PrivateKey& signing_key) {
  salt_ = Sha256Hex(signing_key.Sign("EdgeJobs stamps"));
  ++changes_;
}

void Deliverables::Need(const std::string& user, const protocol::ConfigChange& change) {
  std::set<DeliverableKind> needed;
  for (const Source& source : ObjectSources(change)) {
    if (std::ranges::count(namespaces_, KindOf(source).name_space) > 0) needed.insert(KindOf(source));
  }
  for (const DeliverableKind& kind : needed) {
    if (!collections_.contains(kind)) effects_.emplace_back(WatchDeliverables{kind});
    collections_[kind].users.insert(user);
  }
  for (auto entry = collections_.begin(); entry != collections_.end();) {
    auto& [kind, collection] = *entry;
    if (!needed.contains(kind)) collection.users.erase(user);
    if (!collection.users.empty()) {
      ++entry;
      continue;
    }
    for (const auto& [name, data] : collection.objects) bytes_ -= BytesOf(data);
    effects_.emplace_back(UnwatchDeliverables{kind});
    entry = collections_.erase(entry);
  }
}

void Deliverables::Drop(Collection& collection, const std::string& name) {
  if (const auto object = collection.objects.extract(name)) bytes_ -= BytesOf(object.mapped());
}

void Deliverables::OnUpdate(const DeliverableKind& kind, const std::string& name,
                            const SecretUpdate& update) {
  const auto found = collections_.find(kind);
  if (found == collections_.end()) return;
  Collection& collection = found->second;
  ++changes_;
  switch (update.type) {
    case SecretUpdate::Type::kListed: collection.listed = Result<>(); return;
    case SecretUpdate::Type::kDeleted: return Drop(collection, name);
    case SecretUpdate::Type::kFailed:
      // Any other failure passes, and what has been read stays as it was.
      if (!collection.listed && update.error.kind == ErrorKind::kDenied)
        collection.listed = Result<>(tl::unexpected(update.error));
      return;
    case SecretUpdate::Type::kChanged: Drop(collection, name);
  }
  const Result<StringMap> read = ReadDeliverable(kind, update.object);
  Result<Data> data = read ? Result<Data>() : Forward(read);
  for (const auto& [key, bytes] : read.value_or(StringMap())) (*data)[key] = {bytes, Sha256Hex(bytes)};
  if (bytes_ + BytesOf(data) > kBytesMax)
    data = Invalid("takes the deliverable objects over the limit of {} MiB", kBytesMax >> 20);
  bytes_ += BytesOf(data);
  collection.objects.emplace(name, std::move(data));
}

Result<> Deliverables::CheckRead(const protocol::ConfigChange& change) const {
  Result<> read;
  for (const Source& source : ObjectSources(change)) {
    const DeliverableKind kind = KindOf(source);
    const std::string what = fmt::format("the {} {}", NounOf(kind), source.name);
    if (std::ranges::count(namespaces_, kind.name_space) == 0)
      return Fail(ErrorKind::kDenied,
                  "cannot use {}: its namespace is not in the bridge's --secret-namespaces", what);
    const auto collection = collections_.find(kind);
    const std::optional<Result<>> listed =
        collection == collections_.end() ? std::nullopt : collection->second.listed;
    if (listed && !*listed) return listed->error().In("cannot use " + what);
    if (!listed) read = Fail(ErrorKind::kUnavailable, "waiting to read {}", what);
  }
  return read;
}

Result<const Deliverables::Value*> Deliverables::Find(const Source& source, const std::string& node,
                                                      const Labels& labels) const {
  const auto name = api::FillPattern(NamePatternOf(source), node, labels);
  const auto key = api::FillPattern(source.key, node, labels);
  if (!name || !key) return Forward(name ? key : name);
  const DeliverableKind kind = KindOf(source);
  const auto refuse = [&](std::string_view why) {
    return Invalid("the {} {}/{} {}", NounOf(kind), kind.name_space, *name, why);
  };
  const auto collection = collections_.find(kind);
  if (collection == collections_.end() || !collection->second.objects.contains(*name))
    return refuse(fmt::format("does not exist, or lacks the label {}=true", api::kDeliverableLabel));
  const Result<Data>& data = collection->second.objects.at(*name);
  if (!data) return refuse(data.error().message);
  const auto value = data->find(*key);
  if (value == data->end()) return refuse("has no key " + *key);
  return &value->second;
}

Result<std::string> Deliverables::ValueOf(const Source& source, const std::string& node, const Labels& labels,
                                          bool is_file) const {
  if (!source.IsObject()) return api::ValueOnNode(source, node, labels);
  const auto value = Find(source, node, labels);
  if (!value) return Forward(value);
  const std::string& bytes = (*value)->bytes;
  if (is_file || IsUtf8(bytes)) return bytes;
  return Invalid("the key {} of {} is not UTF-8, so it can only be delivered as a file", source.key,
                 source.name);
}

protocol::Delivery Deliverables::For(const protocol::ConfigChange& change, const std::string& node) const {
  const Labels labels = nodes_.LabelsOf(node);
  protocol::Delivery delivery;
  for (const bool is_file : {false, true}) {
    for (const auto& [place, source] : is_file ? change.files_from : change.fields_from) {
      auto value = ValueOf(source, node, labels, is_file);
      if (!value)
        return {.failure = fmt::format("no value for {}: {}", api::Quoted(place), value.error().message)};
      (is_file ? delivery.files : delivery.fields)[place] = *std::move(value);
    }
    const size_t bytes_max = is_file ? protocol::kCredentialsBytesMax : protocol::kDeliveredFieldBytesMax;
    if (const size_t bytes = ToJson(delivery).Dump().size(); bytes > bytes_max) {
      return {.failure =
                  fmt::format("the node's values{} take {} KiB, which is over the limit of {} KiB",
                              is_file ? " and files, in base64," : "", (bytes >> 10) + 1, bytes_max >> 10)};
    }
  }
  return delivery;
}

std::string Deliverables::Stamp(const protocol::ConfigChange& change) const {
  std::string digests;
  for (const Source& source : ObjectSources(change)) {
    digests += '\n';
    for (const auto& [name, data] : collections_.at(KindOf(source)).objects) {
      if (!data || !api::MayFill(NamePatternOf(source), name)) continue;
      for (const auto& [key, value] : *data) {
        if (api::MayFill(source.key, key))
          digests.append(name).append(" ").append(key).append(" ").append(value.digest);
      }
    }
  }
  return digests.empty() ? "" : api::ShortHash(Json(Sha256Hex(salt_ + digests)));
}

std::string Deliverables::StampFor(const protocol::ConfigChange& change, const std::string& node) const {
  const Labels labels = nodes_.LabelsOf(node);
  std::string inputs = salt_;
  for (const protocol::Sources* sources : {&change.fields_from, &change.files_from}) {
    for (const auto& [place, source] : *sources) {
      const auto value = source.IsObject() ? Find(source, node, labels).value_or(nullptr) : nullptr;
      inputs += value != nullptr    ? value->digest
                : source.IsObject() ? "?"
                                    : api::ValueOnNode(source, node, labels).value_or("?");
      inputs += '\n';
    }
  }
  return Sha256Hex(inputs);
}

}  // namespace edgejobs::core
