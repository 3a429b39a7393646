#include "edgecore/executors/pull/helper_lines.h"

#include "common/protocol/transfer.h"

namespace edgejobs::pull {
namespace {

Json ParseLine(std::string_view line) { return Json::Parse(line).value_or(Json()); }

}  // namespace

std::string ToLine(const PullOrder& order) {
  Json line;
  line.Set("image", order.image)
      .Set("credentials", protocol::WriteCredentials(order.credentials).value_or(""));
  line.Set("key", order.node_key).Set("sockets", order.sockets).Set("config", order.containerd_config);
  line.Set("everyBlob", order.needs_every_blob).Set("free", order.free_disk_percent);
  return line.Set("lease", order.lease).Set("keeps", order.keeps_for_peers).Dump();
}

PullOrder ReadPullOrder(std::string_view line) {
  const Json order = ParseLine(line);
  return {order["image"].String(),
          protocol::ReadCredentials(order["credentials"].String()).value_or(protocol::RegistryCredentials()),
          order["key"].String(),
          order["sockets"].Strings(),
          order["config"].String(),
          order["lease"].String(),
          order["keeps"].Bool(),
          order["everyBlob"].Bool(),
          order["free"].Integer()};
}

std::string ToLine(const runner::PermitDownload& permit) {
  return ToJson(permit.grant).Set("lasts", permit.lasts.count()).Dump();
}

runner::PermitDownload ReadPermit(std::string_view line) {
  const Json permit = ParseLine(line);
  return {protocol::ReadDownloadGrant(permit).value_or(protocol::DownloadGrant()),
          Duration(permit["lasts"].Integer())};
}

std::string ToLine(const PullReport& report) {
  const Extent& extent = report.extent;
  Json line = ToJson(report.traffic);
  line.Set("planned", report.has_plan).Set("blobs", report.blobs).Set("failedPeers", report.failed_peers);
  line.Set("bytes", extent.bytes).Set("totalBytes", extent.total_bytes).Set("diskBytes", extent.disk_bytes);
  line.Set("directory", extent.directory)
      .Set("digest", report.digest)
      .Set("rateLimited", report.is_rate_limited)
      .Set("unsigned", report.is_unsigned);
  if (report.failure)
    line.Set("failure", report.failure->message).Set("kind", static_cast<int>(report.failure->kind));
  return line.Dump();
}

PullReport ReadPullReport(std::string_view line) {
  const Json read = ParseLine(line);
  PullReport report{.has_plan = read["planned"].Bool(),
                    .blobs = read["blobs"].Strings(),
                    .failed_peers = read["failedPeers"].Strings(),
                    .extent = {read["bytes"].Integer(), read["totalBytes"].Integer(),
                               read["diskBytes"].Integer(), read["directory"].String()},
                    .traffic = protocol::ReadTraffic(read),
                    .digest = read["digest"].String(),
                    .is_rate_limited = read["rateLimited"].Bool(),
                    .is_unsigned = read["unsigned"].Bool()};
  if (read["failure"].Exists())
    report.failure = {static_cast<ErrorKind>(read["kind"].Integer()), read["failure"].String()};
  return report;
}

std::string ToLine(const VerifyOrder& order) {
  return Json()
      .Set("pull", ToLine(order.pull))
      .Set("keys", order.keys)
      .Set("wanted", order.wanted_digest)
      .Set("present", order.present_digest)
      .Dump();
}

VerifyOrder ReadVerifyOrder(std::string_view line) {
  const Json order = ParseLine(line);
  return {ReadPullOrder(order["pull"].String()), order["keys"].Strings(), order["wanted"].String(),
          order["present"].String()};
}

std::string ToLine(const ShareOrder& order) {
  return Json().Set("address", order.address).Set("key", order.node_key).Set("sockets", order.sockets).Dump();
}

ShareOrder ReadShareOrder(std::string_view line) {
  const Json order = ParseLine(line);
  return {order["address"].String(), order["key"].String(), order["sockets"].Strings()};
}

std::string ToLine(const runner::Share& share) {
  Json line;
  WriteTransferGrant(protocol::TransferGrant{.tickets = share.tickets}, line);
  return line.Set("lasts", share.lasts.count()).Dump();
}

runner::Share ReadShare(std::string_view line) {
  const Json share = ParseLine(line);
  return {protocol::ReadTransferGrant(share).value_or(protocol::TransferGrant()).tickets,
          Duration(share["lasts"].Integer())};
}

std::string ToLine(const ShareReport& report) {
  return Json().Set("addresses", report.addresses).Set("failure", report.failure).Dump();
}

ShareReport ReadShareReport(std::string_view line) {
  const Json report = ParseLine(line);
  return {report["addresses"].Strings(), report["failure"].String()};
}

}  // namespace edgejobs::pull
