#include "broker-bridge/api/transfer.h"

#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/selector.h"
#include "common/base/text.h"
#include "common/protocol/image_name.h"

namespace edgejobs::api {

Result<Transfer> ReadTransfer(JsonView fields) {
  Transfer transfer{.is_set = fields.Exists(),
                    .site_label = std::string(Trim(fields["siteLabel"].String())),
                    .deltas = fields["deltas"].Bool()};
  if (const JsonView limit = fields["bandwidthLimit"]; limit.Exists()) {
    const std::string written = limit.IsString() ? limit.String() : limit.Dump();
    const auto rate = protocol::ParseRate(written);
    if (!rate) return rate.error().In("bandwidthLimit is " + Quoted(written));
    transfer.bandwidth_limit = *rate;
  }
  if (!transfer.site_label.empty() && !IsLabelKey(transfer.site_label))
    return Invalid("siteLabel is {}, and must be the key of a label, such as site",
                   Quoted(transfer.site_label));
  if (const std::string written(Trim(fields["deltaRepository"].String())); !written.empty()) {
    const auto name = ParseImage(written);
    if (!name || !name->IsOnlyRepository()) {
      return Invalid(
          "deltaRepository is {}, and must be a repository without a tag, such as registry.example/patches",
          Quoted(written));
    }
    if (!transfer.deltas) return Invalid("deltaRepository needs deltas");
    transfer.delta_repository = name->ToText();
  }
  if (fields["window"].Exists()) {
    auto window = ReadWindow(fields["window"]);
    if (!window) return Invalid("window.{}", window.error().message);
    transfer.window = *std::move(window);
  }
  return transfer;
}

}  // namespace edgejobs::api
