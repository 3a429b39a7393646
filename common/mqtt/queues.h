#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace edgejobs::mqtt {

struct Publication {
  std::string topic;
  std::string payload;
  bool retained = false;

  // About how much memory it takes in a queue.
  size_t Weight() const { return sizeof(Publication) + topic.size() + payload.size(); }

  bool operator==(const Publication&) const = default;
};

// One connection's messages, on their way from Paho's thread to the event loop. Safe from any thread.
class Inbox {
 public:
  static constexpr size_t kBytesMax = size_t{4} << 20;
  // Until it is open nobody takes, and waiting for room would keep out the SUBACK that opens it. So it must
  // hold all that is retained, such as the presence of a whole fleet.
  static constexpr size_t kBytesBeforeOpenMax = size_t{64} << 20;

  enum class Added {
    kFirst,  // The reader must be told.
    kQueued,
    kOverflow,
  };

  // Once open, it waits for room. That stops Paho from reading, and so TCP holds the broker back.
  Added Add(Publication publication);
  bool IsFull();
  bool IsEmpty();

  void Open();
  // Ends all waiting, and discards what comes later. What is here can still be taken.
  void Close();

  // The oldest messages. After taking none, the reader hears of the next one by kFirst.
  std::vector<Publication> Take(size_t count_max);

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable has_space_;
  std::deque<Publication> messages_;
  size_t bytes_ = 0;
  bool open_ = false;
  bool closed_ = false;
  bool reader_is_idle_ = false;
};

// The publications that the broker has not acknowledged, oldest first. Some wait to be sent.
class Outbox {
 public:
  static constexpr size_t kBytesMax = size_t{64} << 20;

  // False if there is no room.
  bool Add(Publication publication);

  bool HasUnsent() const { return !unsent_.empty(); }
  // There must be one. It counts until OnAcknowledged, which a broker sends in order.
  Publication TakeUnsent();
  void OnAcknowledged();

  size_t Count() const { return unsent_.size() + CountSent(); }
  size_t CountSent() const { return sent_bytes_.size(); }
  size_t Bytes() const { return bytes_; }

 private:
  std::deque<Publication> unsent_;
  std::deque<size_t> sent_bytes_;
  size_t bytes_ = 0;
};

}  // namespace edgejobs::mqtt
