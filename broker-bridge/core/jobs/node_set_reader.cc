#include "broker-bridge/core/jobs/node_set_reader.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

std::vector<std::string> SetsOf(const NodeSetReader::Waiting& waiting) {
  return waiting.snapshot.packed ? waiting.snapshot.packed->SetNames() : std::vector<std::string>();
}

}  // namespace

void NodeSetReader::Forget(const protocol::JobRef& job) {
  waiting_.remove_if([&](const Waiting& waiting) { return !waiting.read && waiting.snapshot.ref == job; });
}

void NodeSetReader::Advance() {
  if (context_.now.instant < NextWake()) return;
  reading_ = true;
  context_.Emit(ReadNodeSets{SetsOf(waiting_.front())});
}

std::optional<NodeSetReader::Waiting> NodeSetReader::OnRead(const ReadNodeSets& request,
                                                            Result<api::NodeSetContents> sets) {
  reading_ = false;
  failures_ = sets ? 0 : failures_ + 1;
  if (!sets) retry_at_ = context_.now.instant + kApiBackoff.Wait(failures_ - 1, context_.random);
  // A later version of the job will do, since sets never change.
  const auto found = std::ranges::find(waiting_, request.names, SetsOf);
  if (found == waiting_.end() || (!sets && !found->read)) return std::nullopt;
  Waiting waiting = std::move(*found);
  waiting_.erase(found);
  if (sets) api::Unpack(waiting.snapshot, *std::move(sets));
  return waiting;
}

bool NodeSetReader::HoldsBackTheWatch() const {
  return std::ranges::any_of(waiting_, [](const Waiting& waiting) { return !waiting.read; });
}

}  // namespace edgejobs::core
