#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/protocol/messages.h"
#include "common/protocol/rejections.h"
#include "edgecore/runner/memory.h"

// What a host tells the runner.
namespace edgejobs::runner {

// NextWake() has come. An early one does no harm.
struct Tick {};

struct Connected {};
struct Disconnected {};

// A message that the bridge signed for this node.
struct Received {
  protocol::Body body;
};

// A message could not be taken for the bridge's, or was not for this node.
struct Rejected {
  protocol::RejectReason reason;
};

// Answers Save.
struct Saved {
  RunKey run;
  std::optional<std::string> failure;  // The cause, if the entry may not be on the disk.
};

// Answers Recall.
struct Recalled {
  protocol::TaskResult result;
};

// How an action went.
struct Verdict {
  bool succeeded = false;
  std::string reason;
  std::vector<protocol::ImageRecord> images;  // As in ImagesProgressed.
  bool ends_flow = false;        // There is nothing left to do or, after a failure, nothing to undo.
  std::string current_version;   // If given, it replaces that of the run.
  std::string historic_version;  // Likewise.
  std::vector<std::string> new_keys;
  bool lacks_signature = false;
};

// Follows Start, at any later time.
struct ActionEnded {
  RunKey run;
  protocol::Action action = protocol::Action::kCheck;
  Verdict verdict;
};

// The node has downloaded this many more bytes, for any of its runs.
struct BytesArrived {
  int64_t count = 0;
};

// From a running action, as often as it likes. The node reports the latest with its count of bytes. A record
// replaces the run's record of the same image, but its bytes never fall and a success is not taken back
// by a record that has not ended.
struct ImagesProgressed {
  RunKey run;
  std::vector<protocol::ImageRecord> images;
};

// From a running action: what it waits for, or nothing once it goes on. Results carry it, and no journal
// does.
struct ActionWaits {
  RunKey run;
  std::string reason;
};

// From a running action that moves its bytes itself: first when it needs to download, and then whenever this
// changes. It is answered with PermitDownload, at any later time.
struct DownloadChanged {
  RunKey run;
  bool is_active = false;
  std::vector<std::string> blobs;  // That it needs a source for.
  std::vector<std::string> failed_peers;
};

// From such an action: what it adds to the run's traffic.
struct TrafficCounted {
  RunKey run;
  protocol::Traffic traffic;
};

// Follows Share: where the node listens now. It is empty if the node cannot, or has ceased to.
struct SharingChanged {
  std::vector<std::string> addresses;
};

// Someone on the device has confirmed the run. It counts only if RunTable::Confirmable lists the run.
struct Confirmed {
  RunKey run;
};

// Answers CheckHealth.
struct HealthChecked {
  bool healthy = false;
  std::string reason;
};

// Answers SaveTrust.
struct TrustSaved {
  std::optional<std::string> failure;
};

// Answers InspectCertificate.
struct CertificateInspected {
  ClientCertificate certificate;
  std::optional<std::string> failure;  // Why it is not a certificate for the node's key.
};

// The node has checked itself, whether for a CheckSelf or for someone on the device.
struct SelfChecked {};

// Answers SavePlans.
struct PlansSaved {
  std::optional<std::string> failure;
};

// Answers TakeInventory with what the device shows just now: all images, exact percentages, and no hash.
struct InventoryTaken {
  protocol::Inventory inventory;
};

using Event = std::variant<Tick, Connected, Disconnected, Received, Rejected, Saved, Recalled, ActionEnded,
                           BytesArrived, ImagesProgressed, ActionWaits, Confirmed, HealthChecked, TrustSaved,
                           CertificateInspected, SelfChecked, PlansSaved, InventoryTaken, DownloadChanged,
                           TrafficCounted, SharingChanged>;

}  // namespace edgejobs::runner
