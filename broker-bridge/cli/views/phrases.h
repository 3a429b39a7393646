#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/views/job_view.h"
#include "common/base/text.h"

// The phrases that all views of a job share.
namespace edgejobs::cli {

// "512 B", "12.3 MiB".
std::string FormatBytes(int64_t bytes);
// "12.3/40.0 MiB", or only the first if that is all there is.
std::string FormatBytes(int64_t bytes, int64_t total_bytes);
// What a job has downloaded: "12.3 MiB pulled", or that by source with what was saved. Empty if nothing.
std::vector<std::string> DescribeBytes(const JobView& view);
std::vector<std::string> DescribeTraffic(const protocol::Traffic& traffic);

// "45s", "4m12s", "3h05m", "2d03h".
std::string FormatSpan(Duration span);

// "a, b and 7 more", with as many names as fit in `bytes_max`, but at least one.
std::string NamesOf(const JobView& view, const std::vector<size_t>& nodes, size_t bytes_max);
// The same for the first few of `names`, which may be only the first of `total`.
std::string FirstNames(const std::vector<std::string>& names, size_t total);
// "ImagePrePullJob nightly".
std::string TitleOf(const protocol::JobRef& job);
// In a job that has ended, no node waits: it is "not started".
std::string_view StateName(const JobView& view, NodeState state);
// "3 failed".
std::string CountOf(const JobView& view, NodeState state);
// "stage 1 of 3", or nothing.
std::string StageOf(const JobView& view);
// The group's reason, marked as an example if its nodes differ.
std::string ReasonOf(const JobView& view, const ReasonGroup& group);
// The job's reason, with how long its wait still lasts.
std::string ReasonOf(const JobView& view, WallTime now);

// How long a bridge may take to answer before the user gets kNoBridgeWarning.
inline constexpr Duration kBridgeGracePeriod = 5s;
inline constexpr const char* kNoBridgeWarning =
    "no bridge has picked this up: check that edgejobs-bridge is running, and that its --job-selector "
    "matches the job";

}  // namespace edgejobs::cli
