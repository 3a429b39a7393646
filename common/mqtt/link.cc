#include "common/mqtt/link.h"

#include <future>
#include <thread>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "common/mqtt/connection.h"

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
constexpr Duration kDestructionMax = 900ms;
// Timers and other events get their turn between batches.
constexpr size_t kDeliveryBatchMax = 128;

// Lets other threads post to the loop for as long as the link lives, since they may outlive both.
class Gate : public std::enable_shared_from_this<Gate> {
 public:
  explicit Gate(EventLoop& loop) : loop_(&loop) {}

  void Post(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (loop_ == nullptr) return;
    loop_->Post([gate = shared_from_this(), work = std::move(work)] {
      if (gate->IsOpen()) work();
    });
  }

  // These two are for the loop's thread.
  bool IsOpen() const { return loop_ != nullptr; }
  void Close() {
    const std::lock_guard lock(mutex_);
    loop_ = nullptr;
  }

 private:
  std::mutex mutex_;
  EventLoop* loop_;
};

// Makes one Connection after another, each on a thread of its own.
class ReconnectingClient final : public Link {
 public:
  ReconnectingClient(EventLoop& loop, LinkSettings settings, const std::vector<Route>& routes,
                     LinkHandlers handlers)
      : settings_(std::move(settings)),
        handlers_(std::move(handlers)),
        gate_(std::make_shared<Gate>(loop)),
        retry_(loop, [this] { Connect(); }) {
    for (const Route& route : routes) targets_.push_back({route});
    retry_.SetAfter(0ms);
  }

  ~ReconnectingClient() override {
    gate_->Close();
    if (!connection_) return;
    connection_->Stop(kGoodbyeMax);
    // Nothing can interrupt a DNS lookup, so a thread that is in one is left to finish alone.
    if (ending_.wait_for(kDestructionMax) == std::future_status::ready) {
      thread_.join();
    } else {
      thread_.detach();
    }
  }

  void Publish(Publication publication, const std::string& lane) override {
    if (up_since_) connection_->Publish(std::move(publication), lane);
  }

  void FetchRetained(const std::string& filter) override {
    if (up_since_) connection_->FetchRetained(filter);
  }

  LinkCondition Condition() const override {
    if (!up_since_) return {.route = targets_[troubled_].route.ToText(), .trouble = trouble_};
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
    Attempt attempt{settings_, Current().route, mqtt5_};
    attempt.settings.broker.retain = retain_;
    attempt.settings.keep_alive = keep_alive_;
    if (handlers_.make_will) {
      attempt.will = handlers_.make_will();
      attempt.will->retained = attempt.will->retained && retain_;
    }
    if (handlers_.pick_certificate) attempt.settings.broker.certificate_pem = handlers_.pick_certificate();
    connection_ = std::make_shared<Connection>(
        std::move(attempt),
        Connection::Signals{OnLoop(&ReconnectingClient::ComeUp), OnLoop(&ReconnectingClient::Deliver)});
    std::promise<Ending> ending;
    ending_ = ending.get_future();
    thread_ = std::thread([connection = connection_, ending = std::move(ending),
                           ended = OnLoop(&ReconnectingClient::Finish)]() mutable {
      ending.set_value(connection->Run());
      ended();
    });
  }

  // A function that any thread may call to have `step` run on the loop.
  std::function<void()> OnLoop(void (ReconnectingClient::*step)()) {
    return [this, step, gate = gate_] { gate->Post([this, step] { (this->*step)(); }); };
  }

  void ComeUp() {
    up_since_ = ReadClocks().instant;
    failures_ = 0;
    Current() = {Current().route};
    log::Info("connected to the broker at {} (MQTT {})", Current().route.ToText(), mqtt5_ ? "5" : "3.1.1");
    OnLoop (&ReconnectingClient::Deliver)();
    if (handlers_.on_up) handlers_.on_up();
  }

  void Deliver() {
    if (up_since_ && DeliverBatch(kDeliveryBatchMax)) OnLoop (&ReconnectingClient::Deliver)();
  }

  // True if there were messages, and no handler destroyed the link.
  bool DeliverBatch(size_t count_max) {
    const std::shared_ptr<Gate> gate = gate_;
    const std::vector<Publication> batch = connection_->TakeMessages(count_max);
    for (const Publication& message : batch) {
      if (handlers_.on_message) handlers_.on_message(message);
      if (!gate->IsOpen()) return false;
    }
    return !batch.empty();
  }

  void Finish() {
    const std::shared_ptr<Gate> gate = gate_;
    if (up_since_ && DeliverBatch(kDeliveryBatchMax)) return OnLoop(&ReconnectingClient::Finish)();
    if (!gate->IsOpen()) return;

    thread_.join();
    connection_.reset();
    const Ending ending = ending_.get();
    const std::optional<Instant> up_since = std::exchange(up_since_, std::nullopt);
    if (!up_since && LowerDemands(ending)) return Connect();

    if (up_since) {
      NoteLoss(ending, ReadClocks().instant - *up_since);
    } else {
      NoteFailure(ending);
    }
    // A broker that hung up may yet take 3.1.1.
    if (!(ending.hung_up && mqtt5_)) {
      trouble_ = ending.cause;
      troubled_ = current_;
    }
    mqtt5_ = true;
    retain_ = settings_.broker.retain;
    keep_alive_ = settings_.keep_alive;
    current_ = (current_ + 1) % targets_.size();
    // The wait grows with each round of all the addresses.
    retry_.SetAfter(kBackoff.Wait(drops_ + failures_ / static_cast<int>(targets_.size()), random_));
    if (up_since && handlers_.on_down) handlers_.on_down();
  }

  // True if the same address may take us with 3.1.1, a will that is not retained, or a shorter keep-alive.
  bool LowerDemands(const Ending& ending) {
    Current().hang_ups = ending.hung_up ? Current().hang_ups + 1 : 0;
    if (mqtt5_ && (RefusesVersion(ending.code) || Current().hang_ups >= kHangUpsBeforeFallback)) {
      mqtt5_ = false;
      return true;
    }
    if (retain_ && ending.code == kRetainNotSupported) {
      log::Info("the broker keeps no retained messages, so none are sent; set retain to false to say so");
      retain_ = false;
      return true;
    }
    if (ending.keep_alive && keep_alive_ == settings_.keep_alive) {
      keep_alive_ = *ending.keep_alive;
      log::Info("the broker wants a keep-alive of {} s, so that is used", WholeSeconds(keep_alive_));
      return true;
    }
    return false;
  }

  void NoteLoss(const Ending& ending, Duration lasted) {
    drops_ = lasted < kSettledAfter ? drops_ + 1 : 0;
    const bool puzzling = drops_ >= kDropsBeforeHint && ending.code == kNoAnswer;
    log::Warning("lost the broker at {}: {}; reconnecting{}", Current().route.ToText(), ending.cause,
                 puzzling ? ". It keeps dropping us at once: check that no other device or program connects "
                            "under our identity, and that it allows retained messages"
                          : "");
  }

  void NoteFailure(const Ending& ending) {
    ++failures_;
    Target& target = Current();
    const Instant now = ReadClocks().instant;
    const bool is_news = ending.cause != target.logged_cause || now >= target.quiet_until;
    if (is_news) {
      target.logged_cause = ending.cause;
      target.quiet_until = now + kRepeatWarningAfter;
    }
    log::Write(
        is_news ? log::Level::kWarning : log::Level::kDebug,
        fmt::format("cannot connect to {}, and will keep trying: {}", target.route.ToText(), ending.cause));
  }

  const LinkSettings settings_;
  const LinkHandlers handlers_;
  const std::shared_ptr<Gate> gate_;
  Random random_{RandomSeed()};
  Timer retry_;

  std::vector<Target> targets_;
  size_t current_ = 0;
  bool mqtt5_ = true;
  bool retain_ = settings_.broker.retain;
  Duration keep_alive_ = settings_.keep_alive;
  int failures_ = 0;  // Attempts since the link was last up.
  int drops_ = 0;     // Connections in a row that did not settle.
  std::string trouble_;
  size_t troubled_ = 0;  // The target that `trouble_` is about.

  std::shared_ptr<Connection> connection_;  // Null between attempts.
  std::thread thread_;
  std::future<Ending> ending_;
  std::optional<Instant> up_since_;
};

Result<> Check(const LinkSettings& settings) {
  const BrokerAccess& broker = settings.broker;
  for (const auto& [name, pem] :
       {std::pair{"authority", &broker.authority_pem},
        std::pair{"client certificate", &broker.certificate_pem}, std::pair{"client key", &broker.key_pem}}) {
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

Result<std::unique_ptr<Link>> Link::Open(EventLoop& loop, LinkSettings settings, LinkHandlers handlers) {
  if (const auto checked = Check(settings); !checked) return Forward(checked);
  const auto routes = PlanRoutes(settings.broker);
  if (!routes) return Forward(routes);
  return std::unique_ptr<Link>(
      std::make_unique<ReconnectingClient>(loop, std::move(settings), *routes, std::move(handlers)));
}

}  // namespace edgejobs::mqtt
