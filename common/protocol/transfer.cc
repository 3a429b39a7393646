#include "common/protocol/transfer.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/protocol/codec.h"
#include "common/protocol/image_name.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kAddressBytesMax = 64;
constexpr size_t kWaitBytesMax = 400;

// A number, and no name, so that a peer cannot have a node look one up.
bool IsShareAddress(std::string_view address) {
  const auto [host, port] = SplitHostPort(address);
  const std::string_view allowed = host.starts_with('[') ? "0123456789abcdef:[]" : "0123456789.";
  return address.size() <= kAddressBytesMax && port && IsDigits(*port) && !host.empty() &&
         host.find_first_not_of(allowed) == std::string_view::npos;
}

Result<std::vector<std::string>> ReadTexts(JsonView object, std::string_view key, size_t count_max,
                                           bool (*is_valid)(std::string_view)) {
  std::vector<std::string> texts = object[key].Strings();
  if (texts.size() > count_max) return Invalid("{} is over the limit of {}", key, count_max);
  if (!std::ranges::all_of(texts, is_valid)) return Invalid("{} has an entry that is not valid", key);
  return texts;
}

template <typename Item>
Result<std::vector<Item>> ReadItems(JsonView object, std::string_view key, size_t count_max,
                                    Result<Item> (*read)(JsonView)) {
  std::vector<Item> items;
  for (const JsonView entry : object[key].Items()) {
    if (items.size() == count_max) return Invalid("{} is over the limit of {}", key, count_max);
    auto item = read(entry);
    if (!item) return item.error().In(key);
    items.push_back(*std::move(item));
  }
  return items;
}

int64_t RateIn(JsonView number) { return std::clamp<int64_t>(number.Integer(), 0, kNoLimit); }

Json WriteDownloadRequest(const DownloadRequest& download) {
  Json object;
  WriteRun(download.run, object);
  object.SetIfAny("active", download.is_active).SetIfAny("heldRate", download.held_rate);
  return object.SetIfAny("blobs", download.blobs).SetIfAny("failedPeers", download.failed_peers);
}

Result<DownloadRequest> ReadDownloadRequest(JsonView object) {
  auto run = ReadRun(object);
  if (!run) return Forward(run);
  auto blobs = ReadTexts(object, "blobs", kWantedBlobsMax, IsDigest);
  if (!blobs) return Forward(blobs);
  auto peers = ReadTexts(object, "failedPeers", kFailedPeersMax, IsObjectName);
  if (!peers) return Forward(peers);
  return DownloadRequest{*std::move(run), object["active"].Bool(), *std::move(blobs), *std::move(peers),
                         RateIn(object["heldRate"])};
}

Result<Peer> ReadPeer(JsonView object) {
  auto addresses = ReadTexts(object, "addresses", kShareAddressesMax, IsShareAddress);
  if (!addresses) return Forward(addresses);
  Peer peer{object["name"].String(), object["key"].String(), *std::move(addresses)};
  if (!IsObjectName(peer.name) || !PublicKey::FromText(peer.key)) return Invalid("peer is not valid");
  return peer;
}

}  // namespace

Result<int64_t> ParseRate(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int64_t>>({{"", 1},
                                                                               {"k", 1000},
                                                                               {"K", 1000},
                                                                               {"M", 1'000'000},
                                                                               {"G", 1'000'000'000},
                                                                               {"Ki", 1 << 10},
                                                                               {"Mi", 1 << 20},
                                                                               {"Gi", 1 << 30}});
  text = Trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto* unit =
      std::ranges::find(kUnits, text.substr(number.size()), [](const auto& known) { return known.first; });
  const std::vector<std::string_view> parts = Split(number, '.');
  if (unit == kUnits.end() || parts.size() > 2 || !std::ranges::all_of(parts, IsDigits))
    return Invalid("write bytes a second as a quantity, such as 200Ki or 1.5M");
  const int64_t whole = ParseInteger(parts.front()).value_or(kNoLimit);
  if (whole >= kNoLimit / unit->second - 1) return Invalid("it must be under 1000Gi");
  const std::string millionths = fmt::format("{:0<6.6}", parts.size() == 2 ? parts.back() : "");
  const int64_t rate = whole * unit->second + ParseInteger(millionths).value_or(0) * unit->second / 1'000'000;
  if (rate < kRateMin) return Invalid("it must be at least {}Ki, in bytes a second", kRateMin >> 10);
  return rate;
}

void WriteTransferRequest(const TransferRequest& request, Json& body) {
  body.SetIfAny("heldSerial", request.held_serial).SetIfAny("addresses", request.addresses);
  body.SetIfAny("downloads", Json::ArrayOf(request.downloads, WriteDownloadRequest));
}

Result<TransferRequest> ReadTransferRequest(JsonView body) {
  auto downloads = ReadItems(body, "downloads", kDownloadsMax, ReadDownloadRequest);
  if (!downloads) return Forward(downloads);
  const auto has_blobs = [](const DownloadRequest& download) { return !download.blobs.empty(); };
  if (std::cmp_greater(std::ranges::count_if(*downloads, has_blobs), kDownloadsWithBlobsMax))
    return Invalid("over {} downloads list blobs", kDownloadsWithBlobsMax);
  auto addresses = ReadTexts(body, "addresses", kShareAddressesMax, IsShareAddress);
  if (!addresses) return Forward(addresses);
  return TransferRequest{"", body["heldSerial"].Integer(), *std::move(downloads), *std::move(addresses)};
}

void WriteTransferGrant(const TransferGrant& grant, Json& body) {
  const auto write = [](const auto& item) { return ToJson(item); };
  body.Set("serial", grant.serial).SetIfAny("downloads", Json::ArrayOf(grant.downloads, write));
  body.SetIfAny("tickets", Json::ArrayOf(grant.tickets, write));
}

Result<TransferGrant> ReadTransferGrant(JsonView body) {
  auto downloads = ReadItems(body, "downloads", kDownloadsMax, ReadDownloadGrant);
  if (!downloads) return Forward(downloads);
  auto tickets = ReadItems(body, "tickets", kTicketsMax, ReadTicket);
  if (!tickets) return Forward(tickets);
  return TransferGrant{"", body["serial"].Integer(), *std::move(downloads), *std::move(tickets)};
}

Json ToJson(const DownloadGrant& grant) {
  Json object;
  WriteRun(grant.run, object);
  object.SetIfAny("open", grant.is_open).SetIfAny("reason", Shorten(grant.wait, kWaitBytesMax));
  object.SetIfAny("limited", grant.is_limited)
      .SetIfAny("forSite", grant.is_for_site)
      .SetIfAny("rate", grant.rate);
  object.SetIfAny("deltas", grant.deltas).SetIfAny("deltaRepository", grant.delta_repository);
  if (const std::optional<Peer>& peer = grant.peer)
    object.Set("peer",
               Json::Object({{"name", peer->name}, {"key", peer->key}, {"addresses", peer->addresses}}));
  return object;
}

Result<DownloadGrant> ReadDownloadGrant(JsonView object) {
  auto run = ReadRun(object);
  if (!run) return Forward(run);
  DownloadGrant grant{.run = *std::move(run),
                      .is_open = object["open"].Bool(),
                      .wait = Shorten(object["reason"].String(), kWaitBytesMax),
                      .is_limited = object["limited"].Bool(),
                      .deltas = object["deltas"].Bool(),
                      .delta_repository = object["deltaRepository"].String(),
                      .is_for_site = object["forSite"].Bool(),
                      .rate = RateIn(object["rate"])};
  if (!object["peer"].Exists()) return grant;
  auto peer = ReadPeer(object["peer"]);
  if (!peer) return Forward(peer);
  grant.peer = *std::move(peer);
  return grant;
}

bool Admits(const std::vector<Ticket>& tickets, std::string_view key, std::string_view digest) {
  return std::ranges::any_of(tickets, [&](const Ticket& ticket) {
    return ticket.key == key && std::ranges::count(ticket.blobs, digest) > 0;
  });
}

Json ToJson(const Ticket& ticket) { return Json::Object({{"key", ticket.key}, {"blobs", ticket.blobs}}); }

Result<Ticket> ReadTicket(JsonView object) {
  auto blobs = ReadTexts(object, "blobs", kWantedBlobsMax, IsDigest);
  if (!blobs) return Forward(blobs);
  return Ticket{object["key"].String(), *std::move(blobs)};
}

}  // namespace edgejobs::protocol
