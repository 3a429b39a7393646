#include "common/mqtt/paho/connection.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/mqtt/netcheck/probe.h"

namespace edgejobs::mqtt {
namespace {

// Paho walks through all unacknowledged messages for each new one, so the window is only as wide as the
// distance needs: for 10,000 messages a second.
constexpr std::chrono::microseconds kRoundTripPerMessage{100};
constexpr int64_t kWindowMin = 128;
constexpr size_t kUntoldMax = 64;
constexpr size_t kPublishHeaderBytes = 10;
constexpr Duration kSilenceCheckInterval = 500ms;
// How much of a late wake-up the rate limit makes up for.
constexpr Duration kBurstMax = 20ms;
constexpr Duration kWarningInterval = 1min;
constexpr Duration kFetchRetryWait = 2s;
constexpr int kSubscribeTriesMax = 5;
constexpr uint16_t kHttpsPort = 443;
constexpr size_t kFetchesMax = 64;
constexpr size_t kRefusalsMax = 64;

}  // namespace

DisconnectReason Connection::Run() {
  const Result<> started = Start();

  Lock lock(mutex_);
  if (!started) reason_ = {started.error().message};
  const bool connected = started && Handshake(lock);
  if (connected && SubscribeToAll(lock)) {
    inbox_.Open();
    signals_.on_up();
    Serve(lock);
  }
  const std::optional<DisconnectReason> reason = reason_;
  const bool said_goodbye = said_goodbye_;
  lock.unlock();

  inbox_.Close();
  if (client_ && !said_goodbye) client_->Socket().Abort();
  client_.reset();
  relay_.reset();
  if (reason || stopping_.stop_requested()) return reason.value_or(DisconnectReason{});
  return connected ? DisconnectReason{"the connection was closed"} : Diagnose();
}

Result<> Connection::Start() {
  const Duration timeout = 2 * parameters_.settings.silence_max;
  auto relay = Relay::OpenIfNeeded(parameters_.route, timeout, stopping_);
  if (!relay) return Forward(relay);
  relay_ = std::move(*relay);

  ConnectParameters parameters = parameters_;
  if (relay_) parameters.route.proxy = relay_->AsProxy();
  auto client = PahoClient::Connect(parameters, *this);
  if (!client) return Forward(client);
  client_ = std::move(*client);
  found_socket_ = static_cast<bool>(client_->Socket());
  if (!relay_) return {};
  client_->Socket() = PahoSocket(relay_->BrokerSocket());
  return relay_->Serve(timeout, stopping_);
}

void Connection::Publish(Publication publication) {
  const Lock lock(mutex_);
  if (reason_) return;
  if (publication.topic.size() + publication.payload.size() + kPublishHeaderBytes >
      limits_.packet_bytes_max) {
    return WarnOfLoss(publication.topic, fmt::format("it is over the broker's limit of {} bytes; raise that",
                                                     limits_.packet_bytes_max));
  }
  const bool was_empty = !outbox_.HasUnsent();
  if (!outbox_.Add(std::move(publication))) {
    return WarnOfLoss("a topic",
                      fmt::format("{} MiB are already waiting for a slow broker", Outbox::kBytesMax >> 20));
  }
  if (was_empty) changed_.notify_one();
}

Load Connection::CurrentLoad() {
  const Lock lock(mutex_);
  untold_ = 0;
  const bool serves = !reason_ && !stopping_.stop_requested();
  return {.window = serves ? Window() : 0,
          .waiting = outbox_.Count(),
          .waiting_bytes = outbox_.Bytes(),
          .has_backlog = (serves && client_->Socket().HasUnread()) || !inbox_.IsEmpty()};
}

// Past the broker's limit, which is 20 by default in Mosquitto, Paho drains a backlog at 20 messages a
// second. Under a rate limit, more than half a second's worth would only keep later messages waiting.
size_t Connection::Window() const {
  const int64_t rate = parameters_.settings.publishes_per_second;
  return std::min({PahoClient::kUnacknowledgedMax, limits_.unacknowledged_max,
                   static_cast<size_t>(std::max<int64_t>(kWindowMin, round_trip_ / kRoundTripPerMessage)),
                   rate > 0 ? static_cast<size_t>(rate / 2 + 1) : SIZE_MAX});
}

void Connection::FetchRetained(const std::string& filter) {
  const Lock lock(mutex_);
  if (fetches_.size() < kFetchesMax) fetches_.push_front({filter});
  changed_.notify_one();
}

Refusals Connection::LatestRefusals() {
  const Lock lock(mutex_);
  return refusals_;
}

void Connection::Stop(Duration grace) {
  inbox_.Close();
  const Lock lock(mutex_);
  stop_.request_stop();
  stop_by_ = Clock::now() + grace;
  changed_.notify_one();
}

bool Connection::Handshake(Lock& lock) {
  const int code = AwaitAnswer(lock, 2 * parameters_.settings.silence_max);
  if (code > kAccepted) reason_ = {"the broker refused us: " + Explain(code), code};
  if (code != kAccepted) return false;
  // Before 1.3.14 Paho keeps its own interval, and the broker would drop us whenever we are idle.
  if (limits_.keep_alive > 0s && limits_.keep_alive < parameters_.settings.keep_alive) {
    reason_ = {
        .cause = fmt::format("the broker wants a keep-alive of {} s", WholeSeconds(limits_.keep_alive)),
        .keep_alive = limits_.keep_alive};
    said_goodbye_ = true;
    return false;
  }
  if (!limits_.retain && parameters_.settings.broker.retain) {
    log::Info(
        "the broker keeps no retained messages, so none are sent; set retain to false to silence this "
        "warning");
  }
  if (!found_socket_) {
    log::Warning(
        "cannot find the connection's socket in /proc/self/fd, so each message may take 40 ms longer and a "
        "slow connection may be mistaken for a dead one; check that /proc is mounted");
  }
  return true;
}

bool Connection::SubscribeToAll(Lock& lock) {
  // One at a time: Paho calls a SUBACK for several filters a success even if all were refused.
  return std::ranges::all_of(parameters_.settings.filters, [&](const std::string& filter) {
    // A NATS cluster with a dead member refuses some at random. A new connection would lose those it granted.
    int code = Ask(lock, &PahoClient::Subscribe, filter);
    for (int tries = 1; code > kAccepted && tries < kSubscribeTriesMax; ++tries)
      code = Ask(lock, &PahoClient::Subscribe, filter);
    if (code > kAccepted)
      End({fmt::format("the broker refused to subscribe us to {}: {}", filter, Explain(code))});
    return code == kAccepted;
  });
}

void Connection::Serve(Lock& lock) {
  std::optional<Publication> will = parameters_.will;
  for (auto now = Clock::now(); !reason_ && now < stop_by_; now = Clock::now()) {
    const bool may_send = outbox_.HasUnsent() && outbox_.CountSent() < Window();
    const auto send_at = may_send ? next_send_ : Clock::time_point::max();
    const auto fetch_at =
        fetches_.empty() || stopping_.stop_requested() ? Clock::time_point::max() : fetches_.front().due;
    if (now >= fetch_at) {
      FetchNext(lock);
    } else if (now >= send_at) {
      SendNext(lock);
    } else if (stopping_.stop_requested() && !outbox_.HasUnsent() && will) {
      outbox_.Add(*std::exchange(will, std::nullopt));
    } else if (stopping_.stop_requested() && outbox_.Count() == 0) {
      said_goodbye_ = true;
      return;
    } else {
      const auto check_at = outbox_.CountSent() > 0 ? now + kSilenceCheckInterval : Clock::time_point::max();
      Sleep(lock, std::min({send_at, fetch_at, check_at, stop_by_}));
      if (outbox_.CountSent() > 0) WatchForSilence(parameters_.settings.silence_max);
    }
  }
}

void Connection::SendNext(Lock& lock) {
  const auto now = Clock::now();
  if (const int64_t rate = parameters_.settings.publishes_per_second; rate > 0) {
    next_send_ = std::max(next_send_, now - kBurstMax) + Clock::duration(1s) / rate;
  }
  if (outbox_.CountSent() == 0) silent_since_ = now;
  Publication publication = outbox_.TakeUnsent();
  publication.retained = publication.retained && parameters_.settings.broker.retain && limits_.retain;
  lock.unlock();
  client_->Publish(std::move(publication));
  lock.lock();
}

void Connection::FetchNext(Lock& lock) {
  Fetch fetch = std::move(fetches_.front());
  fetches_.pop_front();
  const int code = Ask(lock, &PahoClient::Subscribe, fetch.filter);
  if (code == kAccepted && std::ranges::count(parameters_.settings.filters, fetch.filter) == 0) {
    Ask(lock, &PahoClient::Unsubscribe, fetch.filter);
  } else if (code > kAccepted && ++fetch.refusals < kSubscribeTriesMax) {
    fetch.due = Clock::now() + kFetchRetryWait;
    fetches_.push_back(std::move(fetch));
  } else if (code > kAccepted) {
    log::Warning("the broker refuses to show what it retains under {}: {}", fetch.filter, Explain(code));
  }
}

int Connection::Ask(Lock& lock, void (PahoClient::*request)(const std::string&), const std::string& filter) {
  answer_.reset();
  const auto asked_at = Clock::now();
  lock.unlock();
  (*client_.*request)(filter);
  lock.lock();
  const int code = AwaitAnswer(lock, parameters_.settings.silence_max);
  round_trip_ = std::min(round_trip_, Clock::now() - asked_at);
  return code;
}

int Connection::AwaitAnswer(Lock& lock, Duration silence_max) {
  silent_since_ = Clock::now();
  while (!answer_ && !reason_ && !stopping_.stop_requested()) {
    Sleep(lock, Clock::now() + kSilenceCheckInterval);
    WatchForSilence(silence_max);
  }
  return answer_.value_or(kNoAnswer);
}

void Connection::Sleep(Lock& lock, Clock::time_point until) {
  // With more to send, the acknowledgement rides on that.
  if (!outbox_.HasUnsent()) client_->Socket().AcknowledgeNow();
  changed_.wait_until(lock, until);
}

void Connection::WatchForSilence(Duration silence_max) {
  const auto now = Clock::now();
  if (now - silent_since_ < kSilenceCheckInterval) return;
  // A full inbox keeps Paho from reading, so that silence is our own doing.
  if (client_->Socket().HasMoved() || inbox_.IsFull()) {
    silent_since_ = now;
  } else if (now - silent_since_ >= silence_max) {
    End({fmt::format("no answer for {} s; check the broker, and any firewall or NAT on the way",
                     WholeSeconds(silence_max))});
  }
}

void Connection::End(DisconnectReason reason) {
  if (!reason_) reason_ = std::move(reason);
  changed_.notify_one();
}

void Connection::WarnOfLoss(std::string_view topic, std::string_view why) {
  ++losses_;
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + kWarningInterval;
  log::Warning("cannot publish to {}: {} ({} lost on this connection)", topic, why, losses_);
}

DisconnectReason Connection::Diagnose() const {
  const Address& address = parameters_.route.address;
  const bool may_need_alpn =
      address.tls && !address.websocket && address.endpoint.port == kHttpsPort && address.alpn.empty();
  const std::string hint =
      may_need_alpn ? ". On this port, some brokers need ?alpn=NAME after the address" : "";
  if (auto failure = DiagnoseRoute(parameters_.route, parameters_.settings.broker, stopping_))
    return {failure->text + (failure->stage == Stage::kTls ? hint : "")};
  return {.cause =
              "the broker hung up without an answer; check that the scheme and path suit its port, and "
              "set retain to false if it keeps no retained messages" +
              hint,
          .hung_up = true};
}

void Connection::OnAnswer(int code) {
  const Lock lock(mutex_);
  answer_ = code;
  changed_.notify_one();
}

void Connection::OnLimits(const BrokerLimits& limits) {
  const Lock lock(mutex_);
  limits_ = limits;
}

void Connection::OnPublished(int code, const std::string& topic) {
  const Lock lock(mutex_);
  outbox_.OnAcknowledged();
  if (untold_ && ++*untold_ >= std::min(kUntoldMax, outbox_.Count() / 3)) {
    untold_.reset();
    signals_.on_acknowledged();
  }
  silent_since_ = Clock::now();
  if (code == kAccepted) refusals_.erase(topic);
  if (code > kAccepted) {
    if (refusals_.size() == kRefusalsMax) refusals_.clear();
    refusals_[topic] = Explain(code);
    WarnOfLoss(topic, "the broker refused: " + Explain(code));
  }
  // Waking Run for each acknowledgement would cost more than the publication did.
  if (outbox_.HasUnsent() || outbox_.Count() == 0) changed_.notify_one();
}

void Connection::OnMessage(Publication publication) {
  const Inbox::Added added = inbox_.Add(std::move(publication));
  if (added == Inbox::Added::kFirst) signals_.on_messages();
  const Lock lock(mutex_);
  silent_since_ = Clock::now();
  if (added == Inbox::Added::kOverflow) {
    End({fmt::format(
        "the broker sent over {} MiB before it confirmed our subscriptions; clear what it retains",
        Inbox::kBytesBeforeOpenMax >> 20)});
  }
}

void Connection::OnLost(int code) {
  const Lock lock(mutex_);
  End({code > kAccepted ? "the broker closed the connection: " + Explain(code)
                        : "the connection was closed, or its keep-alive went unanswered",
       code});
}

}  // namespace edgejobs::mqtt
