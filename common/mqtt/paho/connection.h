#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>

#include "common/mqtt/paho/client.h"
#include "common/mqtt/paho/relay.h"
#include "common/mqtt/queues.h"
#include "common/mqtt/reason_codes.h"

namespace edgejobs::mqtt {

// Why a connection ended, or never came up.
struct DisconnectReason {
  std::string cause;     // For the log, with what to do.
  int code = kNoAnswer;  // The broker's reason, if it gave one.
  bool hung_up = false;  // The way to the broker is clear, yet it closed without answering CONNECT.
  std::optional<Duration> keep_alive;  // The broker wants this one, which is shorter than ours.
};

// One connection from start to end. Run does all the work on the thread that calls it, so that a busy event
// loop does not hold up sending. The other methods are for any other thread, and never wait for the network.
class Connection final : PahoClient::Observer {
 public:
  // Called on any thread.
  struct Signals {
    std::function<void()> on_up;
    std::function<void()> on_messages;      // See Inbox::Take.
    std::function<void()> on_acknowledged;  // See ClientHandlers.
  };

  Connection(ConnectParameters parameters, Signals signals)
      : parameters_(std::move(parameters)), signals_(std::move(signals)) {}

  DisconnectReason Run();

  void Publish(Publication publication);
  // Only once it is up.
  Load CurrentLoad();
  void FetchRetained(const std::string& filter);
  std::vector<Publication> TakeMessages(size_t count_max) { return inbox_.Take(count_max); }
  Refusals LatestRefusals();

  // Makes Run send what is queued and the will, for as long as `grace` allows, and return.
  void Stop(Duration grace);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Fetch {
    std::string filter;
    int refusals = 0;
    Clock::time_point due;
  };

  Result<> Start();

  // These hold the lock, except while they wait or call Paho.
  bool Handshake(Lock& lock);
  bool SubscribeToAll(Lock& lock);
  void Serve(Lock& lock);
  size_t Window() const;
  void SendNext(Lock& lock);
  void FetchNext(Lock& lock);
  int Ask(Lock& lock, void (PahoClient::*request)(const std::string&), const std::string& filter);
  int AwaitAnswer(Lock& lock, Duration silence_max);
  void Sleep(Lock& lock, Clock::time_point until);
  void WatchForSilence(Duration silence_max);
  void End(DisconnectReason reason);
  void WarnOfLoss(std::string_view topic, std::string_view why);

  DisconnectReason Diagnose() const;

  void OnAnswer(int code) override;
  void OnLimits(const BrokerLimits& limits) override;
  void OnPublished(int code, const std::string& topic) override;
  void OnMessage(Publication publication) override;
  void OnLost(int code) override;

  const ConnectParameters parameters_;
  const Signals signals_;
  Inbox inbox_;
  std::stop_source stop_;
  const std::stop_token stopping_ = stop_.get_token();
  // These three are only for Run's thread, but for a look at the socket while Run serves.
  std::unique_ptr<Relay> relay_;
  std::unique_ptr<PahoClient> client_;
  bool found_socket_ = false;

  std::mutex
      mutex_;  // Guards all below. Never held across a call to Paho, which calls back under its own lock.
  std::condition_variable changed_;
  Outbox outbox_;
  Clock::duration round_trip_ = Clock::duration::max();  // The shortest that a subscription has taken.
  std::deque<Fetch> fetches_;
  BrokerLimits limits_;
  Refusals refusals_;
  std::optional<size_t>
      untold_;  // The acknowledgements since CurrentLoad. Unset once they have been signalled.
  std::optional<int> answer_;
  std::optional<DisconnectReason> reason_;
  bool said_goodbye_ = false;
  Clock::time_point silent_since_;
  Clock::time_point next_send_;
  Clock::time_point stop_by_ = Clock::time_point::max();
  Clock::time_point next_warning_;
  uint64_t losses_ = 0;
};

}  // namespace edgejobs::mqtt
