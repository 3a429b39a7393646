#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/shared.h"
#include "common/protocol/kinds.h"

namespace edgejobs::protocol {

// An action that has finished.
struct ActionRecord {
  Action action = Action::kCheck;
  bool succeeded = false;
  std::string reason;
  std::string time;  // By the device's clock, so only for show.

  bool operator==(const ActionRecord&) const = default;
};

// An image whose pull or removal has begun.
struct ImageRecord {
  std::string image;  // As the user wrote it.
  bool succeeded = false;
  std::string reason;
  bool ended = true;
  std::string digest;          // What the node has under this name.
  int64_t bytes = 0;           // Downloaded for it in this run. It only rises.
  int64_t total_bytes = 0;     // To download in all, as far as the node knows.
  std::optional<bool> pinned;  // If the task pins: whether this runtime honours the pin.
  bool removed = false;        // It is one of the images to remove.
  bool absent = false;         // It was to be removed, and the node did not have it.

  bool operator==(const ImageRecord&) const = default;
};

// Where a run's downloads came from, if the agent moved them itself.
struct Traffic {
  int64_t registry_bytes = 0;
  int64_t peer_bytes = 0;
  int64_t saved_bytes = 0;  // That a plain pull would have taken from the registry as well.
  std::string note;         // The first saving that failed, and what the node did in its place.

  // The first note stays.
  Traffic& operator+=(const Traffic& more);
  bool operator==(const Traffic&) const = default;
};

// What a node has done in one run. Results, the journal and a job's status all hold it in KubeEdge's fields.
struct Progress {
  std::vector<ActionRecord> actions;
  std::vector<ImageRecord> images;
  std::string current_version;
  std::string historic_version;
  Shared<Traffic> traffic;
  Shared<std::vector<std::string>> new_keys;  // Those that a config change has added to the file.

  bool operator==(const Progress&) const = default;
};

// The action that follows `done` in the kind's flow, or none if the flow has ended or `done` strays from it.
std::optional<Action> NextAction(Kind kind, const std::vector<ActionRecord>& done);

// Whether `done` is a path through the kind's flow from its start.
bool FollowsFlow(Kind kind, const std::vector<ActionRecord>& done);

int64_t BytesOf(const Progress& progress);
inline Traffic TrafficOf(const Progress& progress) {
  return progress.traffic ? *progress.traffic : Traffic();
}

Json ToJson(const Traffic& traffic);
Traffic ReadTraffic(JsonView object);

// The two lists as one: sorted, without repeats, and cut to what a status holds.
std::vector<std::string> MergeNewKeys(const std::vector<std::string>& keys,
                                      const std::vector<std::string>& more = {});

// Adds `actionFlow`, `imageStatus`, `transfer`, `newKeys` and the versions to an object, with each reason cut
// to `reason_bytes_max`.
void WriteProgress(const Progress& progress, size_t reason_bytes_max, Json& object);
Result<Progress> ReadProgress(JsonView object);

}  // namespace edgejobs::protocol
