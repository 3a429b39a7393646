#pragma once

#include <string_view>

#include "common/protocol/messages.h"

// The messages by which the bridge steers a node's downloads. docs/reference/protocol.md gives the rules.
namespace edgejobs::protocol {

inline constexpr Duration kGrantLifetime = 20s;
// How often a node asks again: as a rule, and while all its downloads are suspended.
inline constexpr Duration kGrantRenewal = 6s;
inline constexpr Duration kSuspendedRenewal = 60s;

// In bytes a second.
inline constexpr int64_t kRateMin = 4 << 10;
inline constexpr int64_t kNoLimit = int64_t{1} << 40;

// Together these keep both messages within kMessageBytesMax.
inline constexpr size_t kDownloadsMax = 64;
inline constexpr size_t kDownloadsWithBlobsMax = 8;
inline constexpr size_t kWantedBlobsMax = 64;
inline constexpr size_t kFailedPeersMax = 16;
inline constexpr size_t kTicketsMax = 8;
inline constexpr size_t kShareAddressesMax = 8;

// Bytes a second, written as a Kubernetes quantity: "200Ki", "1.5M" or "50000".
Result<int64_t> ParseRate(std::string_view text);

// These leave the nonce to the caller.
void WriteTransferRequest(const TransferRequest& request, Json& body);
Result<TransferRequest> ReadTransferRequest(JsonView body);
void WriteTransferGrant(const TransferGrant& grant, Json& body);
Result<TransferGrant> ReadTransferGrant(JsonView body);

Json ToJson(const DownloadGrant& grant);
Result<DownloadGrant> ReadDownloadGrant(JsonView object);
Json ToJson(const Ticket& ticket);
Result<Ticket> ReadTicket(JsonView object);

// Whether any of the tickets lets the holder of `key` read the blob.
bool Admits(const std::vector<Ticket>& tickets, std::string_view key, std::string_view digest);

}  // namespace edgejobs::protocol
