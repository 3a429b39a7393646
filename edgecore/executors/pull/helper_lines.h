#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/protocol/registry_credentials.h"
#include "edgecore/executors/pull/runtime.h"
#include "edgecore/runner/effects.h"

// What the agent and its helper, edgejobs-transfer, say to each other. Each is a line of JSON, so that no
// secret is on a command line. The helper ends when its input does.
namespace edgejobs::pull {

// The first line for `edgejobs-transfer pull`. Each further one is a runner::PermitDownload.
struct PullOrder {
  std::string image;
  protocol::RegistryCredentials credentials;
  std::string node_key;
  std::vector<std::string> sockets;
  std::string containerd_config;  // Empty if the helper is to find it.
  std::string lease;
  bool keeps_for_peers = false;  // The node can share.
  bool needs_every_blob = false;
  int64_t free_disk_percent = 0;
};

// From the helper, whenever it has news, and each second while bytes move.
struct PullReport {
  bool has_plan = false;  // It knows the image's layers, and the next four are set.
  std::vector<std::string> blobs;
  std::vector<std::string> failed_peers;
  Extent extent;
  protocol::Traffic traffic;  // Since the last report.

  // The last report has one of these two.
  std::string digest;  // Of the manifest or index. The runtime now has all that it needs to pull that.
  std::optional<Error> failure;
  bool is_rate_limited = false;
  bool is_unsigned = false;
};

// The only line for `edgejobs-transfer verify`. The helper answers with one PullReport, whose digest is
// signed.
struct VerifyOrder {
  PullOrder pull;  // Only its image, and what leads to the registry.
  std::vector<std::string> keys;
  std::string wanted_digest;   // If set, the image must be this one, or list it.
  std::string present_digest;  // If set, what the node has under the name. It will do if it is signed.
};

// The first line for `edgejobs-transfer share`. Each further one is a runner::Share. The helper answers with
// one ShareReport.
struct ShareOrder {
  std::string address;  // As the agent's `share` has it.
  std::string node_key;
  std::vector<std::string> sockets;
};

struct ShareReport {
  std::vector<std::string> addresses;
  std::string failure;
};

std::string ToLine(const PullOrder& order);
std::string ToLine(const runner::PermitDownload& permit);
std::string ToLine(const PullReport& report);
std::string ToLine(const VerifyOrder& order);
std::string ToLine(const ShareOrder& order);
std::string ToLine(const runner::Share& share);
std::string ToLine(const ShareReport& report);

// What cannot be read is empty, and so permits nothing.
PullOrder ReadPullOrder(std::string_view line);
runner::PermitDownload ReadPermit(std::string_view line);
PullReport ReadPullReport(std::string_view line);
VerifyOrder ReadVerifyOrder(std::string_view line);
ShareOrder ReadShareOrder(std::string_view line);
runner::Share ReadShare(std::string_view line);
ShareReport ReadShareReport(std::string_view line);

}  // namespace edgejobs::pull
