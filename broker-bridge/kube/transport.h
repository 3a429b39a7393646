#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "broker-bridge/kube/credentials.h"
#include "broker-bridge/kube/http.h"
#include "broker-bridge/kube/request.h"

namespace edgejobs::kube {

// What the sender of a request may change while it is under way. Wake the transport afterwards.
struct RequestControls {
  std::atomic<bool> cancelled = false;
  // Set by the transport with each batch of events. No other batch comes until the sender clears it.
  std::atomic<bool> busy = false;
};

// A request and its callbacks, which run on the transport's thread.
struct Exchange {
  Request request;
  std::function<void(Reply)> on_end;
  // If set, the reply is a stream, as Call::Start describes.
  std::function<void(std::vector<Json>)> on_events;
  std::shared_ptr<RequestControls> controls = std::make_shared<RequestControls>();
};

// The thread that sends requests: it queues them, adds credentials, repeats them after a 401 or a 429,
// enforces their limits and parses the replies. Safe from any thread. Destruction drops what is unfinished.
// It is a thread so that parsing a large reply never holds up the event loop, and so that a request can be
// waited for where no loop runs.
class Transport {
 public:
  explicit Transport(Access access);
  ~Transport();

  void Submit(Exchange exchange);
  Result<Json> SubmitAndWait(Request request);
  void Wake() { pool_.Wake(); }
  Duration PluginTimeout() const { return access_.plugin ? access_.plugin->timeout : 0ms; }

 private:
  struct PendingRequest {
    Exchange exchange;
    Instant deadline;
    std::optional<Instant> start_at;  // Set while it waits to be repeated.
    int throttled_count = 0;
    bool reauthenticated = false;
    int credentials_generation = 0;
    bool streaming = false;
    std::string body;
    std::unique_ptr<HttpTransfer> transfer;  // Null while it waits to start.
  };

  void Run(const std::stop_token& stop);
  void TakeSubmitted();
  Duration TimeToNextStep() const;

  // Each of these returns the reply if the request has ended.
  std::optional<Reply> Step(PendingRequest& pending);
  std::optional<Reply> StartTransfer(PendingRequest& pending, Instant now);
  std::optional<Reply> Receive(PendingRequest& pending, Instant now);
  std::optional<Reply> ReceiveEvents(PendingRequest& pending, Instant now);
  std::optional<Reply> FinishOrRetry(PendingRequest& pending, Instant now);

  void EndTransfer(PendingRequest& pending);
  Reply Unreachable(const Error& cause) const;

  const Access access_;
  HttpPool pool_;
  CredentialCache credentials_;
  std::list<PendingRequest> requests_;
  size_t in_flight_ = 0;
  bool can_start_more_ = false;

  std::mutex mutex_;
  std::list<PendingRequest> submitted_;  // Guarded by mutex_.

  std::jthread thread_;
};

}  // namespace edgejobs::kube
