#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/base/log_line.h"
#include "common/protocol/messages.h"
#include "edgecore/runner/memory.h"

// What the runner asks of its host.
namespace edgejobs::runner {

// Write the entry and the node's counter to the disk as one, and answer at once with Saved.
struct Save {
  Entry entry;
  int64_t bytes_pulled = 0;
};

// Write the entry as the newest closed one, and keep the last kClosedRunsMax of those. It needs no answer:
// if it is lost, the result is sent again after a restart, and the bridge closes it again.
struct Archive {
  Entry entry;
};

// Read a closed run's result, and answer at once with Recalled if there is one.
struct Recall {
  RunKey run;
};

// Begin an action, which ends with ActionEnded. A run has one action at a time. After a crash the same
// action is started again.
struct Start {
  protocol::RunRef run;
  protocol::Action action = protocol::Action::kCheck;
  protocol::TaskSpec spec;
  std::string sealed_credentials;
  protocol::Progress progress;  // So far, which after a restart includes this action's images.
};

// Hand newer credentials to the run's action.
struct RenewCredentials {
  RunKey run;
  std::string sealed_credentials;
  protocol::Kind kind = protocol::Kind::kImagePrePull;
};

// Abandon the run's action. It needs no answer.
struct Stop {
  RunKey run;
  protocol::Kind kind = protocol::Kind::kImagePrePull;
};

// Run the target's health check, and answer with HealthChecked at any later time.
struct CheckHealth {
  std::string target;  // Empty for the node's default.
};

// Sign and publish, at best effort.
struct Send {
  protocol::Body body;
};

// Replace what the disk holds, and answer at once with TrustSaved.
struct SaveTrust {
  TrustState state;
};

// Read the certificate's expiry, compare it with the node's TLS key, and answer at once with
// CertificateInspected.
struct InspectCertificate {
  std::string pem;
  std::string authority;
};

// Count the bridge's RenewCertificate among the rejected messages.
struct RejectRenewal {
  std::string reason;
};

// End the connection to the broker, answer at once with Disconnected, and connect again.
struct Reconnect {};

// Hand the echo to whatever has sent a challenge: an agent on trial, or the node's checks on itself.
struct DeliverEcho {
  protocol::Echo echo;
};

// Start the checks of `doctor`, unless they are under way. They end with SelfChecked.
struct CheckSelf {};

// Send the findings of the latest checks, with the node's runs and its recent log; or the logs that are asked
// for.
struct SendDiagnosis {
  protocol::Diagnose request;
};

// Replace what the disk holds, and answer at once with PlansSaved.
struct SavePlans {
  PlanMemory plans;
};

// Look at the targets, the images, the disks and the system, and answer with InventoryTaken at any later
// time. There is one look at a time.
struct TakeInventory {
  std::vector<protocol::Probe> probes;  // Only those for config values.
  std::string sealed_deliveries;
};

// End the look, without an answer.
struct AbandonInventory {};

// Tell the run's action what its download may do, for so long or until the next of these.
struct PermitDownload {
  protocol::DownloadGrant grant;
  Duration lasts{};
};

// Serve the holders of these tickets, and nobody else, for so long or until the next of these. With none,
// stop listening.
struct Share {
  std::vector<protocol::Ticket> tickets;
  Duration lasts{};
};

using Effect =
    std::variant<Save, Archive, Recall, Start, RenewCredentials, Stop, CheckHealth, Send, SaveTrust,
                 InspectCertificate, RejectRenewal, Reconnect, DeliverEcho, CheckSelf, SendDiagnosis,
                 SavePlans, TakeInventory, AbandonInventory, PermitDownload, Share, log::Line>;
using Effects = std::vector<Effect>;

}  // namespace edgejobs::runner
