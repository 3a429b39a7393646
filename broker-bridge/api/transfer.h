#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/window.h"
#include "common/protocol/transfer.h"

namespace edgejobs::api {

// `spec.transfer`: how a job's images travel.
struct Transfer {
  bool is_set = false;                           // If not, containerd pulls by itself.
  int64_t bandwidth_limit = protocol::kNoLimit;  // Bytes a second.
  std::string site_label;
  bool deltas = false;
  std::string delta_repository;  // Empty if the patches are beside each image.
  std::optional<Window> window;

  // Whether it asks for more than a saving, so that an agent which cannot follow it must not download.
  bool IsBinding() const { return bandwidth_limit < protocol::kNoLimit || window; }
};

// An error begins with the field's name.
Result<Transfer> ReadTransfer(JsonView fields);

}  // namespace edgejobs::api
