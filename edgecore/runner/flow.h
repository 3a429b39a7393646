#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edgecore/runner/events.h"
#include "edgecore/runner/memory.h"

// How one entry moves through its kind's table.
namespace edgejobs::runner {

// An action that was started this often and never ended is probably what brings the device down.
inline constexpr int64_t kStartsMax = 50;

// The entry must not be final.
protocol::Action CurrentAction(const Entry& entry);

// The action that the entry needs a go-ahead for, if any.
std::optional<protocol::Action> HeldBefore(const Entry& entry);

// Lets a holding entry go on.
void PassHold(Entry& entry, WallTime time);

// Takes in newer records of the run's images, by the rules of ImagesProgressed.
void MergeImages(Entry& entry, std::vector<protocol::ImageRecord> images);

// Records the end of the current action, and moves to the next one or to the run's outcome.
void EndAction(Entry& entry, Verdict verdict, WallTime time);

// Counts one more start of the current action, or fails the action if it has had kStartsMax.
void ResumeAction(Entry& entry, WallTime time);

// Makes the entry final.
void EndRun(Entry& entry, protocol::Outcome outcome, std::string reason);

// "ImagePrePullJob warm-cache, run 1".
std::string Describe(const protocol::RunRef& run);

}  // namespace edgejobs::runner
