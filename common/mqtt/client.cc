#include "common/mqtt/client.h"

#include "common/async/worker.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "common/mqtt/paho/connection.h"

namespace edgejobs::mqtt {
namespace {

constexpr Backoff kBackoff{250ms, 30s};
// A connection that ends sooner does not reset the backoff.
constexpr Duration kSettledAfter = 2s;
constexpr int kDropsBeforeHint = 3;
// Some brokers that lack MQTT 5 just hang up. So may one that is restarting, but hardly twice.
constexpr int kHangUpsBeforeFallback = 2;
constexpr Duration kRepeatWarningAfter = 5min;
constexpr Duration kGoodbyeMax = 500ms;
// Nothing can interrupt a DNS lookup, so after this long a thread that is in one is left to finish alone.
constexpr Duration kDestructionMax = 900ms;
// Timers and other events run between batches.
constexpr size_t kDeliveryBatchMax = 128;

// Makes one Connection after another, each on a thread of its own.
class ReconnectingClient final : public Client {
 public:
  ReconnectingClient(EventLoop& loop, ClientSettings settings, const std::vector<Route>& routes,
                     ClientHandlers handlers)
      : settings_(std::move(settings)),
        handlers_(std::move(handlers)),
        guard_(loop),
        retry_(loop, [this] { Connect(); }),
        worker_(loop, {.stop_wait_max = kDestructionMax}) {
    for (const Route& route : routes) targets_.push_back({route});
    retry_.SetAfter(0ms);
  }

  ~ReconnectingClient() override {
    if (connection_) connection_->Stop(kGoodbyeMax);
  }

  void Publish(Publication publication) override {
    if (up_since_) connection_->Publish(std::move(publication));
  }

  Load CurrentLoad() override { return up_since_ ? connection_->CurrentLoad() : Load(); }

  void FetchRetained(const std::string& filter) override {
    if (up_since_) connection_->FetchRetained(filter);
  }

  ClientStatus Status() const override {
    if (!up_since_) return {.route = targets_[failed_target_].route.ToText(), .failure = failure_};
    return {.up = true,
            .mqtt5 = mqtt5_,
            .route = targets_[current_].route.ToText(),
            .refusals = connection_->LatestRefusals()};
  }

 private:
  struct Target {
    Route route;
    int hang_ups = 0;
    std::string logged_cause;
    Instant quiet_until;
  };

  Target& Current() { return targets_[current_]; }

  void Connect() {
    ConnectParameters parameters{settings_, Current().route, mqtt5_};
    parameters.settings.broker.retain = retain_;
    parameters.settings.keep_alive = keep_alive_;
    if (handlers_.make_will) {
      parameters.will = handlers_.make_will();
      parameters.will->retained = parameters.will->retained && retain_;
    }
    if (handlers_.pick_certificates) handlers_.pick_certificates(parameters.settings.broker);
    connection_ = std::make_shared<Connection>(
        std::move(parameters),
        Connection::Signals{OnLoop(&ReconnectingClient::ComeUp), OnLoop(&ReconnectingClient::Deliver),
                            OnLoop(&ReconnectingClient::TellOfAcknowledgements)});
    worker_.Add([this, connection = connection_](const std::stop_token& /*stop*/) {
      return [this, reason = connection->Run()] { Finish(reason); };
    });
  }

  // A function that any thread may call to have `step` run on the loop.
  std::function<void()> OnLoop(void (ReconnectingClient::*step)()) {
    return [this, step, guard = guard_.NewHandle()] { guard.Post([this, step] { (this->*step)(); }); };
  }

  void ComeUp() {
    up_since_ = ReadClocks().instant;
    failures_ = 0;
    Current() = {Current().route};
    log::Write(settings_.is_brief ? log::Level::kDebug : log::Level::kInfo,
               fmt::format("connected to the broker at {} (MQTT {})", Current().route.ToText(),
                           mqtt5_ ? "5" : "3.1.1"));
    guard_.Post([this] { Deliver(); });
    if (handlers_.on_up) handlers_.on_up();
  }

  void TellOfAcknowledgements() {
    if (handlers_.on_acknowledged) handlers_.on_acknowledged();
  }

  void Deliver() {
    if (up_since_ && DeliverBatch(kDeliveryBatchMax)) guard_.Post([this] { Deliver(); });
  }

  // True if there were messages, and no handler destroyed the client.
  bool DeliverBatch(size_t count_max) {
    const CallbackGuard::Handle guard = guard_.NewHandle();
    const std::vector<Publication> batch = connection_->TakeMessages(count_max);
    for (const Publication& message : batch) {
      if (handlers_.on_message) handlers_.on_message(message);
      if (!guard.IsAlive()) return false;
    }
    return !batch.empty();
  }

  // Delivers what the connection has left in its inbox, and then plans the next.
  void Finish(const DisconnectReason& reason) {
    const CallbackGuard::Handle guard = guard_.NewHandle();
    if (up_since_ && DeliverBatch(kDeliveryBatchMax)) return guard_.Post([this, reason] { Finish(reason); });
    if (!guard.IsAlive()) return;

    connection_.reset();
    const std::optional<Instant> up_since = std::exchange(up_since_, std::nullopt);
    if (!up_since && LowerDemands(reason)) return Connect();

    if (up_since) {
      NoteLoss(reason, ReadClocks().instant - *up_since);
    } else {
      NoteFailure(reason);
    }
    // A broker that hung up may yet take 3.1.1.
    if (!(reason.hung_up && mqtt5_)) {
      failure_ = reason.cause;
      failed_target_ = current_;
    }
    mqtt5_ = true;
    retain_ = settings_.broker.retain;
    keep_alive_ = settings_.keep_alive;
    current_ = (current_ + 1) % targets_.size();
    // The wait grows with each round of all the addresses.
    retry_.SetAfter(kBackoff.Wait(drops_ + failures_ / static_cast<int>(targets_.size()), random_));
    const bool has_tried_all = settings_.is_brief && failures_ % std::ssize(targets_) == 0;
    if ((up_since || has_tried_all) && handlers_.on_down) handlers_.on_down();
  }

  // True if the same address may take us with 3.1.1, a will that is not retained, or a shorter keep-alive.
  bool LowerDemands(const DisconnectReason& reason) {
    Current().hang_ups = reason.hung_up ? Current().hang_ups + 1 : 0;
    if (mqtt5_ && (RefusesVersion(reason.code) || Current().hang_ups >= kHangUpsBeforeFallback)) {
      mqtt5_ = false;
      return true;
    }
    if (retain_ && reason.code == kRetainNotSupported) {
      log::Info(
          "the broker keeps no retained messages, so none are sent; set retain to false to silence this "
          "warning");
      retain_ = false;
      return true;
    }
    if (reason.keep_alive && keep_alive_ == settings_.keep_alive) {
      keep_alive_ = *reason.keep_alive;
      log::Info("the broker wants a keep-alive of {} s, so that is used", WholeSeconds(keep_alive_));
      return true;
    }
    return false;
  }

  void NoteLoss(const DisconnectReason& reason, Duration lasted) {
    drops_ = lasted < kSettledAfter ? drops_ + 1 : 0;
    if (settings_.is_brief) return log::Debug("lost the broker: {}", reason.cause);
    const bool puzzling = drops_ >= kDropsBeforeHint && reason.code == kNoAnswer;
    log::Warning("lost the broker at {}: {}; reconnecting{}", Current().route.ToText(), reason.cause,
                 puzzling ? ". It keeps dropping us at once: check that no other device or program connects "
                            "under our identity, and that it allows retained messages"
                          : "");
  }

  void NoteFailure(const DisconnectReason& reason) {
    ++failures_;
    Target& target = Current();
    const Instant now = ReadClocks().instant;
    const bool is_news = reason.cause != target.logged_cause || now >= target.quiet_until;
    if (is_news) {
      target.logged_cause = reason.cause;
      target.quiet_until = now + kRepeatWarningAfter;
    }
    log::Write(
        is_news ? log::Level::kWarning : log::Level::kDebug,
        fmt::format("cannot connect to {}, and will keep trying: {}", target.route.ToText(), reason.cause));
  }

  const ClientSettings settings_;
  const ClientHandlers handlers_;
  CallbackGuard guard_;
  Random random_{RandomSeed()};
  Timer retry_;

  std::vector<Target> targets_;
  size_t current_ = 0;
  bool mqtt5_ = true;
  bool retain_ = settings_.broker.retain;
  Duration keep_alive_ = settings_.keep_alive;
  int failures_ = 0;  // Attempts since the client was last up.
  int drops_ = 0;     // Connections in a row that did not settle.
  std::string failure_;
  size_t failed_target_ = 0;  // The target that `failure_` is about.

  std::shared_ptr<Connection> connection_;  // Null between attempts.
  std::optional<Instant> up_since_;
  Worker worker_;
};

Result<> Check(const ClientSettings& settings) {
  const BrokerAccess& broker = settings.broker;
  for (const auto& [name, pem] :
       {std::pair{"authority", &broker.ca_pem}, std::pair{"client certificate", &broker.certificate_pem},
        std::pair{"client key", &broker.key_pem}}) {
    if (!pem->empty() && pem->find("-----BEGIN ") == std::string::npos) {
      return Invalid("the {} for the broker is not in PEM form", name);
    }
  }
  if (broker.certificate_pem.empty() != broker.key_pem.empty()) {
    return Invalid("a client certificate for the broker and its key must be given together");
  }
  if (broker.username.empty() && !broker.password.empty())
    return Invalid("the broker's password needs a user name");
  if (settings.keep_alive < 1s || settings.keep_alive > 65535s) {
    return Invalid("the keep-alive must be from 1 to 65535 seconds");
  }
  if (settings.publishes_per_second < 0) return Invalid("the publish rate cannot be negative");
  return {};
}

}  // namespace

Result<std::unique_ptr<Client>> Client::Open(EventLoop& loop, ClientSettings settings,
                                             ClientHandlers handlers) {
  if (const auto checked = Check(settings); !checked) return Forward(checked);
  const auto routes = PlanRoutes(settings.broker);
  if (!routes) return Forward(routes);
  return std::unique_ptr<Client>(
      std::make_unique<ReconnectingClient>(loop, std::move(settings), *routes, std::move(handlers)));
}

}  // namespace edgejobs::mqtt
