#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/time.h"
#include "common/crypto/keys.h"
#include "common/protocol/inventory.h"
#include "common/protocol/kinds.h"
#include "common/protocol/limits.h"
#include "common/protocol/progress.h"
#include "common/protocol/task_spec.h"

// What the bridge and a node say to each other. docs/reference/protocol.md gives the rules.
namespace edgejobs::protocol {

struct JobRef {
  Kind kind = Kind::kImagePrePull;
  std::string name;
  std::string uid;  // Tells a job from an earlier one of the same name.

  auto operator<=>(const JobRef&) const = default;
};

struct RunRef {
  JobRef job;
  int64_t number = 0;  // From 1.

  auto operator<=>(const RunRef&) const = default;
};

// From the bridge: do this, or say how far you are.
struct Task {
  RunRef run;
  TaskSpec spec;
  // RegistryCredentials, or a config change's Delivery. If empty, the node keeps those that it has.
  std::string sealed_credentials;

  bool operator==(const Task&) const = default;
};

// From the bridge: go on past the hold that gave this nonce. Its type on the wire is `release`.
struct GoAhead {
  RunRef run;
  std::string nonce;
  bool confirmed = false;  // An operator has confirmed this node through the cluster.

  bool operator==(const GoAhead&) const = default;
};

// From the bridge: stop if that is safe, and report how it ended.
struct Cancel {
  RunRef run;

  bool operator==(const Cancel&) const = default;
};

// From the bridge: your final result needs no repeating.
struct Close {
  RunRef run;

  bool operator==(const Close&) const = default;
};

// Which of a run's holds is meant. A later one compares greater.
struct HoldPoint {
  Action before = Action::kBackUp;
  int64_t lapses = 0;  // Confirmations on the device that ran out here. Each makes it a later hold.

  auto operator<=>(const HoldPoint&) const = default;
};

// What a holding node needs besides a go-ahead.
enum class Consent { kNone, kConfirmation, kLocalConfirmation };

struct Hold {
  HoldPoint point;
  std::string nonce;
  Consent needs = Consent::kNone;

  bool operator==(const Hold&) const = default;
};

enum class Outcome { kInProgress, kSuccessful, kFailure, kCancelled };

// A node's inventory as it is now.
struct InventoryNews {
  std::string hash;             // Empty if the node has nothing to say of it.
  Shared<Inventory> inventory;  // Left out where the bridge should have it already.

  bool operator==(const InventoryNews&) const = default;
};

// From a node: everything about a run so far, so that any one result is enough.
struct TaskResult {
  RunRef run;
  std::string attempt;  // Random, and the same for as long as the node's journal keeps the run.
  Outcome outcome = Outcome::kInProgress;
  std::string reason;
  Progress progress;
  int64_t bytes_pulled = 0;  // By this node for all jobs. It only rises.

  std::optional<Hold> hold;
  std::vector<std::string> requirements_met;  // Those of the task. An agent of 0.1.0 echoes none.
  InventoryNews inventory;                    // Only in a final result, and from after the run's end.
  bool lacks_signature = false;  // It has failed because the node's `signedImages` refuses an image.

  bool IsFinal() const { return outcome != Outcome::kInProgress; }
  bool operator==(const TaskResult&) const = default;
};

// The state of a node's own credentials. The bridge keeps both up to date.
struct Credentials {
  std::string signing_key;  // The fingerprint of the newest bridge key that it trusts.
  std::optional<WallTime> certificate_expiry;

  bool operator==(const Credentials&) const = default;
};

// From a node, on each connect and then at an interval; with `online` false it is the node's last will.
struct Presence {
  bool online = true;
  std::string connection;  // Random, and new for each connection.
  std::string version;
  std::string architecture;  // As Go names it: "amd64", "arm64", "arm".
  Duration interval = kPresenceInterval;
  std::string instance;  // Random, and new for each start of the agent.
  int64_t sequence = 0;  // Within an instance, it rises with each connection and each change of credentials.
  Credentials credentials;
  std::vector<std::string> capabilities;
  std::string inventory_hash;  // Empty if the node keeps no inventory.

  bool operator==(const Presence&) const = default;
};

// From the bridge, to a node that a job needs and that it has not heard from.
struct Ping {
  std::string nonce;

  bool operator==(const Ping&) const = default;
};

struct Pong {
  std::string nonce;
  Presence presence;

  bool operator==(const Pong&) const = default;
};

// From the bridge: record these revisions, and say what you have now. The node keeps the probes for its later
// inventories.
struct ShowInventory {
  std::string nonce;
  std::string known_hash;  // Of the one that the bridge has.
  std::vector<Probe> probes;
  std::vector<PlanRevision> plans;
  std::string sealed_deliveries;  // By the id of each probe that has sources.

  bool operator==(const ShowInventory&) const = default;
};

struct InventoryReport {
  std::string nonce;
  InventoryNews inventory;

  bool operator==(const InventoryReport&) const = default;
};

// From the bridge, after a soak or before a change in the node's group: is the target healthy now?
struct HealthCheck {
  std::string nonce;
  std::string target;  // Empty for the node's default.

  bool operator==(const HealthCheck&) const = default;
};

struct HealthReport {
  std::string nonce;
  bool healthy = false;
  std::string reason;

  bool operator==(const HealthReport&) const = default;
};

// From the bridge, signed with the key that comes before `key`: trust `key` alone from now on. It is one link
// of a chain, which a node that missed rotations follows from the key that it has.
struct RotateKey {
  PublicKey key;

  bool operator==(const RotateKey&) const = default;
};

// From the bridge, to a node whose certificate is due for renewal.
struct ShowCertificate {
  std::string nonce;

  bool operator==(const ShowCertificate&) const = default;
};

// From a node: the client certificate that it is connected with.
struct Certificate {
  std::string nonce;
  std::string pem;

  bool operator==(const Certificate&) const = default;
};

// From the bridge: a certificate for the same key that expires later.
struct RenewCertificate {
  std::string pem;
  // The fleet's CA, which takes the place of any with its name once the broker accepts both.
  std::string authority;

  bool operator==(const RenewCertificate&) const = default;
};

// From an agent on trial after a change to itself. It commits only once the bridge has echoed the nonce.
struct Challenge {
  std::string nonce;

  bool operator==(const Challenge&) const = default;
};

struct Echo {
  std::string nonce;

  bool operator==(const Echo&) const = default;
};

// Asks for the end of a target's log.
struct LogQuery {
  static constexpr int64_t kLinesMax = 1000;

  std::string target;  // Empty for the node's default.
  int64_t lines = 0;

  bool operator==(const LogQuery&) const = default;
};

// From the bridge, for an operator: check yourself, and say what you have been doing.
struct Diagnose {
  std::string nonce;
  std::optional<PublicKey> seal_for;  // A bridge of 0.1.0 gives none.
  std::optional<LogQuery> logs;       // Send these instead. Never without `seal_for`.

  bool operator==(const Diagnose&) const = default;
};

// The result of one of a node's checks on itself.
struct Finding {
  enum class Verdict { kOk, kWarning, kFailed, kSkipped };

  std::string check;
  Verdict verdict = Verdict::kOk;
  std::string detail;
  std::string remedy;

  bool operator==(const Finding&) const = default;
};

// One of the runs in a node's journal.
struct RunSummary {
  RunRef run;
  std::string state;
  std::string time;  // Of its latest action, by the node's clock.
  std::string reason;

  bool operator==(const RunSummary&) const = default;
};

struct Diagnosis {
  std::string nonce;
  std::vector<Finding> findings;
  std::vector<RunSummary> runs;
  std::vector<std::string> log;  // Oldest first.
  std::string sealed;            // If set, it holds those three, which are empty here.

  bool operator==(const Diagnosis&) const = default;
};

// One run's download, as a node tells the bridge of it.
struct DownloadRequest {
  RunRef run;
  bool is_active = false;                 // The node is at work on one of the run's images.
  std::vector<std::string> blobs;         // The digests that it lacks, and waits for or is fetching.
  std::vector<std::string> failed_peers;  // Those that have not given them.
  int64_t held_rate = 0;                  // What is left of the grant that it holds.
  bool operator==(const DownloadRequest&) const = default;
};

// From a node, again and again while it downloads or shares.
struct TransferRequest {
  std::string nonce;
  int64_t held_serial = 0;  // That of the latest grant that it took. It will take no earlier one.
  std::vector<DownloadRequest> downloads;
  std::vector<std::string> addresses;  // Where it listens for peers, if it does.
  bool operator==(const TransferRequest&) const = default;
};

struct Peer {
  std::string name;
  std::string key;  // As PublicKey::ToText gives it.
  std::vector<std::string> addresses;
  bool operator==(const Peer&) const = default;
};

// What one run's download may do.
struct DownloadGrant {
  RunRef run;
  bool is_open = false;  // If not, the download is suspended.
  std::string wait;      // Why it is suspended or has no source, if that is worth showing.
  bool is_limited = false;
  bool deltas = false;
  std::string delta_repository;
  bool is_for_site = false;  // Peers may ask for what it brings.
  // Its source, if it has one.
  int64_t rate = 0;  // Bytes a second from the registry, up to kNoLimit.
  std::optional<Peer> peer;
  bool operator==(const DownloadGrant&) const = default;
};

// Lets the holder of a key read these blobs from the node.
struct Ticket {
  std::string key;
  std::vector<std::string> blobs;
  bool operator==(const Ticket&) const = default;
};

// From the bridge. It replaces all earlier ones, and lasts for kGrantLifetime from when the node made the
// nonce. One with any other nonce than the latest only prompts a request.
struct TransferGrant {
  std::string nonce;
  int64_t serial = 0;
  std::vector<DownloadGrant> downloads;
  std::vector<Ticket> tickets;
  bool operator==(const TransferGrant&) const = default;
};

// From a device that has a token, and signed with that. It is no node yet, so its topics are those of a seat.
struct Enroll {
  std::string seat;
  std::string nonce;
  std::string challenge;  // The latest that the bridge has given, if any.
  PublicKey key;
  std::string tls_key;      // In DER.
  StringMap device;         // What it says of itself.
  std::string proof;        // Its own key's signature. See enrollment.h.
  std::string signing_key;  // The fingerprint of the bridge key that it trusts.

  bool operator==(const Enroll&) const = default;
};

// The bridge's answer.
struct Enrollment {
  enum class State { kChallenged, kRecording, kWaiting, kEnrolled };

  std::string seat;
  std::string nonce;
  State state = State::kChallenged;
  std::string text;  // The challenge, nothing, what it waits for, or its join file.

  bool operator==(const Enrollment&) const = default;
};

using Body =
    std::variant<Task, Cancel, Close, TaskResult, Presence, Ping, Pong, Challenge, Echo, GoAhead, HealthCheck,
                 HealthReport, RotateKey, ShowCertificate, Certificate, RenewCertificate, Diagnose, Diagnosis,
                 ShowInventory, InventoryReport, TransferRequest, TransferGrant, Enroll, Enrollment>;

struct Message {
  std::string node;  // Who it is for, or from.
  Body body;

  bool operator==(const Message&) const = default;
};

// Whether the broker should keep the message for a subscriber that comes later.
inline bool IsRetained(const Body& body) {
  return std::holds_alternative<Task>(body) || std::holds_alternative<Presence>(body);
}

// A run's number comes again when etcd is restored from a snapshot, so a run may also have a random id.
// Messages carry it in `uid`, after a dot, because that is what agents of every version key their journal by
// and send back.
inline constexpr char kRunIdSeparator = '.';

// The run as messages name it. `id` may be empty.
inline RunRef RunWithId(JobRef job, int64_t number, const std::string& id) {
  if (!id.empty()) job.uid += kRunIdSeparator + id;
  return {std::move(job), number};
}

// The job as the API server names it.
inline JobRef JobOfRun(const RunRef& run) {
  return {run.job.kind, run.job.name, run.job.uid.substr(0, run.job.uid.find(kRunIdSeparator))};
}

}  // namespace edgejobs::protocol
