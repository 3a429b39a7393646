#include "broker-bridge/kube/transport.h"

#include <algorithm>
#include <csignal>
#include <future>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace edgejobs::kube {
namespace {

constexpr size_t kInFlightMax = 16;  // Not counting urgent requests.
constexpr size_t kQueuedMax = 4096;
constexpr int kThrottledRetriesMax = 10;
constexpr Duration kRetryAfterMin = 1s;
constexpr Duration kRetryAfterMax = 10s;
constexpr Duration kSleepMax = 10s;

Reply TooLarge(const Request& request) {
  return {.body = Invalid("the reply to {} is over the limit of {} KiB", request.Describe(),
                          request.reply_bytes_max >> 10),
          .reached = Reply::Limit::kSize};
}

// Removes the complete lines from `text`, and returns them parsed.
Result<std::vector<Json>> TakeLines(std::string& text) {
  const size_t length = text.rfind('\n') + 1;
  std::vector<Json> documents;
  for (const std::string_view line : Split(std::string_view(text).substr(0, length), '\n')) {
    if (Trim(line).empty()) continue;
    Result<Json> document = Json::Parse(line);
    if (!document) return document.error().In("a watch event is not JSON");
    documents.push_back(std::move(*document));
  }
  text.erase(0, length);
  return documents;
}

}  // namespace

Transport::Transport(Access access)
    : access_(std::move(access)),
      pool_(access_),
      credentials_(access_, [this] { Wake(); }),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Transport::~Transport() {
  thread_.request_stop();
  Wake();
}

void Transport::Submit(Exchange exchange) {
  const Instant deadline = ReadClocks().instant + exchange.request.timeout;
  const std::lock_guard lock(mutex_);
  submitted_.push_back({.exchange = std::move(exchange), .deadline = deadline});
  Wake();
}

Result<Json> Transport::SubmitAndWait(Request request) {
  const auto promise = std::make_shared<std::promise<Result<Json>>>();
  std::future<Result<Json>> result = promise->get_future();
  Submit({std::move(request), [promise](Reply reply) { promise->set_value(std::move(reply.body)); }});
  return result.get();
}

void Transport::Run(const std::stop_token& stop) {
  // Signals are for the program's own thread, and a closed connection must not raise SIGPIPE.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  while (!stop.stop_requested()) {
    TakeSubmitted();
    can_start_more_ = false;
    requests_.remove_if([this](PendingRequest& pending) {
      if (!pending.exchange.controls->cancelled) {
        std::optional<Reply> reply = Step(pending);
        if (!reply) return false;
        pending.exchange.on_end(std::move(*reply));
      }
      EndTransfer(pending);
      return true;
    });
    pool_.Work(TimeToNextStep());
  }
}

void Transport::TakeSubmitted() {
  std::list<PendingRequest> arrived;
  {
    const std::lock_guard lock(mutex_);
    arrived.swap(submitted_);
  }
  for (PendingRequest& pending : arrived) {
    if (requests_.size() < kQueuedMax || pending.exchange.request.urgent) {
      requests_.push_back(std::move(pending));
    } else {
      pending.exchange.on_end(
          {Fail(ErrorKind::kUnavailable, "{} requests are already waiting for the API server", kQueuedMax)});
    }
  }
}

Duration Transport::TimeToNextStep() const {
  if (can_start_more_) return 0ms;
  const Instant now = ReadClocks().instant;
  Instant next = now + kSleepMax;
  for (const PendingRequest& pending : requests_)
    next = std::min({next, pending.deadline, pending.start_at.value_or(kNever)});
  return std::max(next - now, 0ms);
}

std::optional<Reply> Transport::Step(PendingRequest& pending) {
  const Instant now = ReadClocks().instant;
  // Nothing starts past its deadline, as it otherwise could after a pause of the process.
  if (pending.transfer || now < pending.deadline) {
    std::optional<Reply> reply = pending.transfer ? Receive(pending, now) : StartTransfer(pending, now);
    if (reply || now < pending.deadline) return reply;
  }
  const Request& request = pending.exchange.request;
  const bool lacks_credentials = !pending.transfer && access_.plugin && credentials_.Current(now) == nullptr;
  return Reply{
      .body = Fail(ErrorKind::kUnavailable, "{}: no answer from {} within {:g} s", request.Describe(),
                   lacks_credentials ? "the exec plugin " + access_.plugin->arguments.front()
                                     : "the API server at " + access_.server,
                   std::chrono::duration<double>(request.timeout).count()),
      .reached = Reply::Limit::kTime};
}

std::optional<Reply> Transport::StartTransfer(PendingRequest& pending, Instant now) {
  if (pending.start_at && now < *pending.start_at) return std::nullopt;
  pending.start_at.reset();
  const Request& request = pending.exchange.request;
  if (!request.urgent && in_flight_ >= kInFlightMax) return std::nullopt;
  const Result<Credentials>* credentials = credentials_.Current(now);
  if (credentials == nullptr) return std::nullopt;
  if (!*credentials) return Reply{Forward(*credentials)};

  Result<std::unique_ptr<HttpTransfer>> transfer = pool_.Start(request, **credentials);
  if (!transfer) return Reply{Forward(transfer)};
  pending.transfer = std::move(*transfer);
  pending.credentials_generation = credentials_.Generation();
  if (!request.urgent) ++in_flight_;
  return std::nullopt;
}

std::optional<Reply> Transport::Receive(PendingRequest& pending, Instant now) {
  if (pending.exchange.on_events && pending.transfer->Status() == kHttpOk) return ReceiveEvents(pending, now);
  pending.body += pending.transfer->Take();
  if (pending.body.size() > pending.exchange.request.reply_bytes_max)
    return TooLarge(pending.exchange.request);
  const std::optional<Result<>>& outcome = pending.transfer->Outcome();
  if (!outcome) return std::nullopt;
  if (!*outcome) return Unreachable(outcome->error());
  return FinishOrRetry(pending, now);
}

std::optional<Reply> Transport::ReceiveEvents(PendingRequest& pending, Instant now) {
  const Exchange& exchange = pending.exchange;
  const auto deliver = [&](std::vector<Json> events) {
    exchange.controls->busy = true;
    exchange.on_events(std::move(events));
  };
  const bool opening = !std::exchange(pending.streaming, true);
  if (opening) deliver({});
  // Time in which we do not read is not the server's silence.
  const bool busy = opening || exchange.controls->busy;
  const std::string arrived = busy ? "" : pending.transfer->Take();
  if (busy || !arrived.empty()) pending.deadline = now + exchange.request.timeout;
  if (busy) return std::nullopt;

  pending.body += arrived;
  if (arrived.find('\n') != std::string::npos) {
    Result<std::vector<Json>> events = TakeLines(pending.body);
    if (!events) return Reply{Forward(events)};
    deliver(std::move(*events));
  }
  if (pending.body.size() > exchange.request.reply_bytes_max) return TooLarge(exchange.request);
  const std::optional<Result<>>& outcome = pending.transfer->Outcome();
  if (!outcome) return std::nullopt;
  return *outcome ? Reply{Json(), kHttpOk} : Unreachable(outcome->error());
}

std::optional<Reply> Transport::FinishOrRetry(PendingRequest& pending, Instant now) {
  const int status = pending.transfer->Status();
  if (status == kHttpUnauthorized && !std::exchange(pending.reauthenticated, true) &&
      credentials_.Reject(pending.credentials_generation, now)) {
    pending.start_at = now;
  }
  if (status == kHttpTooManyRequests && ++pending.throttled_count <= kThrottledRetriesMax) {
    const Instant retry_at = now + std::clamp(pending.transfer->RetryAfter(), kRetryAfterMin, kRetryAfterMax);
    if (retry_at < pending.deadline) pending.start_at = retry_at;
  }
  if (!pending.start_at) return Reply{ReadReply(status, pending.body), status};
  EndTransfer(pending);
  return std::nullopt;
}

void Transport::EndTransfer(PendingRequest& pending) {
  if (pending.transfer && !pending.exchange.request.urgent) {
    --in_flight_;
    can_start_more_ = true;
  }
  pending.transfer.reset();
  pending.body.clear();
}

Reply Transport::Unreachable(const Error& cause) const {
  return {cause.In("cannot reach the API server at " + access_.server)};
}

}  // namespace edgejobs::kube
