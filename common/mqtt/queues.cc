#include "common/mqtt/queues.h"

#include <utility>

#include "common/base/invariant.h"

namespace edgejobs::mqtt {

Inbox::Added Inbox::Add(Publication publication) {
  std::unique_lock lock(mutex_);
  has_space_.wait(lock, [this] { return !open_ || closed_ || bytes_ < kBytesMax; });
  if (closed_) return Added::kQueued;
  if (bytes_ >= kBytesBeforeOpenMax) return Added::kOverflow;
  bytes_ += publication.Weight();
  messages_.push_back(std::move(publication));
  return std::exchange(reader_is_idle_, false) ? Added::kFirst : Added::kQueued;
}

bool Inbox::IsFull() {
  const std::lock_guard lock(mutex_);
  return open_ && bytes_ >= kBytesMax;
}

bool Inbox::IsEmpty() {
  const std::lock_guard lock(mutex_);
  return messages_.empty();
}

void Inbox::Open() {
  const std::lock_guard lock(mutex_);
  open_ = true;
}

void Inbox::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_space_.notify_all();
}

std::vector<Publication> Inbox::Take(size_t count_max) {
  const std::lock_guard lock(mutex_);
  std::vector<Publication> taken;
  for (; !messages_.empty() && taken.size() < count_max; messages_.pop_front()) {
    bytes_ -= messages_.front().Weight();
    taken.push_back(std::move(messages_.front()));
  }
  reader_is_idle_ = taken.empty();
  has_space_.notify_all();
  return taken;
}

bool Outbox::Add(Publication publication) {
  if (bytes_ + publication.Weight() > kBytesMax) return false;
  bytes_ += publication.Weight();
  unsent_.push_back(std::move(publication));
  return true;
}

Publication Outbox::TakeUnsent() {
  Invariant(HasUnsent(), "a publication is taken only when there is one");
  Publication publication = std::move(unsent_.front());
  unsent_.pop_front();
  sent_bytes_.push_back(publication.Weight());
  return publication;
}

void Outbox::OnAcknowledged() {
  if (sent_bytes_.empty()) return;
  bytes_ -= sent_bytes_.front();
  sent_bytes_.pop_front();
}

}  // namespace edgejobs::mqtt
