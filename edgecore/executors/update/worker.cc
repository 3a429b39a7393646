#include "edgecore/executors/update/worker.h"

#include <algorithm>

namespace edgejobs::update {

Worker::~Worker() {
  *alive_ = false;
  if (!thread_.joinable()) return;
  pieces_.front().stop.request_stop();
  thread_.join();
}

void Worker::Add(Work work, std::stop_source stop) {
  if (!pieces_.empty()) {
    const auto is_stopped = [](const Piece& piece) { return piece.stop.stop_requested(); };
    pieces_.erase(std::remove_if(pieces_.begin() + 1, pieces_.end(), is_stopped), pieces_.end());
  }
  pieces_.push_back({std::move(work), std::move(stop)});
  BeginNext();
}

void Worker::BeginNext() {
  if (thread_.joinable() || pieces_.empty()) return;
  thread_ = std::thread([this, piece = pieces_.front(), alive = alive_] {
    loop_.Post(
        [this, alive, then = piece.stop.stop_requested() ? nullptr : piece.work(piece.stop.get_token())] {
          if (*alive) Finish(then);
        });
  });
}

void Worker::Finish(const Then& then) {
  thread_.join();
  const bool wanted = then && !pieces_.front().stop.stop_requested();
  pieces_.pop_front();
  if (wanted) then();
  BeginNext();
}

}  // namespace edgejobs::update
