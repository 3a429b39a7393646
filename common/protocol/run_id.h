#pragma once

#include <cstdint>
#include <string>

#include "common/protocol/messages.h"

// A run's number comes again when etcd is restored from a snapshot, so a run may also have a random id.
// Messages carry it in `uid`, after a dot, because that is what agents of every version key their journal by
// and send back.
namespace edgejobs::protocol {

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
