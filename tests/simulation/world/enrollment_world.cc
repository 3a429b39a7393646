// Devices that have only a token ask the production engine, while they, the bridge and the broker are killed.
#include <deque>

#include "broker-bridge/core/engine.h"
#include "edgecore/runner/applicant.h"
#include "tests/simulation/parts/wire.h"
#include "tests/simulation/world/timeline.h"

namespace edgejobs::simulation {
namespace {

using runner::Applicant;

constexpr Duration kEnrollmentStorm = 30s;
constexpr Duration kEnrollmentHealingMax = 1h;

class EnrollmentWorld {
 public:
  explicit EnrollmentWorld(const Options& options)
      : sabotage_(options.sabotage), dice_(options.seed), timeline_(options.trace) {
    const size_t count = 1 + dice_.Below(4);
    for (size_t number = 0; number < count; ++number) {
      const bool is_namesake = number > 0 && dice_.OneIn(5);
      devices_.push_back({fmt::format("shop-{}", is_namesake ? 0 : number),
                          KeyOf(fmt::format("applicant-{}", number)).Public(), number});
    }
    token_.spec.uses = std::ssize(devices_) + dice_.OneOf<int64_t>({-1, 0, 0, 5});
    token_.spec.auto_approve = dice_.OneIn(2);
    seats_ = dice_.OneOf<size_t>({1, 4});
  }

  Report Run() {
    StartBridge();
    for (Device& device : devices_) Boot(device);
    for (size_t faults = dice_.Below(8); faults > 0; --faults)
      timeline_.After(dice_.Between(0ms, dice_.OneOf<Duration>({2s, kEnrollmentStorm})),
                      [this] { Strike(); });
    for (std::string leftover = "nothing"; !leftover.empty() && !timeline_.IsViolated();) {
      timeline_.RunFor(3s);
      if (dice_.OneIn(2)) ApproveOne();
      leftover = IsStormy() ? "the storm" : Leftover();
      Require(timeline_.Time() < Instant(kEnrollmentHealingMax), "long after the last fault, " + leftover);
    }
    if (token_.used < std::ssize(devices_)) timeline_.Tally("token used up");
    return timeline_.TakeReport();
  }

 private:
  struct Device {
    std::string name;
    std::optional<PublicKey> key;
    size_t number = 0;
    std::optional<Applicant> applicant;
    std::string seat;  // While it is connected.
    bool has_joined = false;
  };
  struct Leader {
    std::optional<core::Engine> engine;  // Unset once it is dead.
    Instant watch_time;                  // Its watch keeps its order.
    Instant wake = kNever;
  };

  Now Clocks() const { return {timeline_.Time(), WallTime(500'000h + timeline_.Time().time_since_epoch())}; }
  bool IsStormy() const { return timeline_.Time() < Instant(kEnrollmentStorm); }
  Duration Latency() { return dice_.Between(1ms, IsStormy() && dice_.OneIn(5) ? 3s : 30ms); }
  void Require(bool holds, const std::string& text) {
    timeline_.Require(holds, Rule::kEnrollment, "{}", text);
  }
  void Happens(std::string_view what) {
    timeline_.Tally(what);
    timeline_.Note("enrollment", "{}", what);
  }

  void Strike() {
    const size_t fault = dice_.Below(5);
    if (Device& device = dice_.Among(devices_); fault == 0 && !device.has_joined) {
      Happens("applicant killed");
      Boot(device);
    }
    if (fault == 1) Kill(leaders_.back());
    if (fault == 2) {
      Happens("enrolling broker killed");
      broker_back_at_ = timeline_.Time() + dice_.Between(10ms, 10s);
      for (Device& device : devices_) Evict(device);
    }
    if (fault == 3) {
      Happens("two bridges enroll");
      timeline_.After(5s, [&old = leaders_.back()] { old.engine.reset(); });
      StartBridge();
    }
    if (fault == 4 && !sent_.empty()) {
      Happens("enroll replayed");
      ToBridges(dice_.Among(sent_));
    }
  }

  // The devices.

  void Boot(Device& device) {
    device.seat.clear();
    device.applicant.emplace(Applicant::Identity{device.name,
                                                 KeyOf(fmt::format("applicant-{}", device.number)),
                                                 "tls",
                                                 {},
                                                 token_.spec.key.Fingerprint(),
                                                 BridgeKey(0).Public().Fingerprint(),
                                                 seats_},
                             Random(dice_.Below(4)), timeline_.Time());
    Perform(device, {});
  }

  void Evict(Device& device) {
    if (!std::exchange(device.seat, "").empty())
      Perform(device, device.applicant->OnDisconnected(timeline_.Time(), ""));
  }

  void Connect(Device& device, const std::string& seat) {
    if (timeline_.Time() < broker_back_at_) return;
    for (Device& other : devices_) {
      if (other.seat != seat) continue;
      Happens("applicant evicted");
      Evict(other);
    }
    device.seat = seat;
    Perform(device, device.applicant->OnConnected(timeline_.Time()));
  }

  void Perform(Device& device, const Applicant::Effects& effects) {
    for (const Applicant::Effect& effect : effects) {
      if (const auto* connect = std::get_if<Applicant::Connect>(&effect))
        Connect(device, connect->seat.Identity());
      if (const auto* ask = std::get_if<protocol::Enroll>(&effect))
        ToBridges(sent_.emplace_back(Pack({device.name, *ask}, KeyOf("token"))));
      if (std::holds_alternative<Applicant::Disconnect>(effect)) device.seat.clear();
      if (const auto* waits = std::get_if<Applicant::Waits>(&effect))
        timeline_.Note(device.name, "{}", waits->reason);
      if (const auto* join = std::get_if<Applicant::Join>(&effect)) {
        Require(join->text == device.key->ToText() && IsNode(device),
                device.name + " has a join file without its EdgeNode");
        device.has_joined = true;
        Happens("device enrolled");
      }
    }
    timeline_.At(device.applicant->NextWake(), [this, &device] {
      if (!device.has_joined && device.applicant->NextWake() <= timeline_.Time())
        Perform(device, device.applicant->OnTick(timeline_.Time(), ""));
    });
  }

  // The bridge.

  void StartBridge() {
    Leader& leader = leaders_.emplace_back();
    core::Engine& engine = leader.engine.emplace(
        core::Settings{
            .topics = FleetTopics(),
            .decode = [](const protocol::Topics&, auto... arguments) { return Unpack(arguments...); }},
        Random(leaders_.size()));
    engine.OnKeys(Clocks(), {{BridgeKey(0)}});
    engine.OnToken(token_.name, token_);
    for (const auto& [name, request] : requests_)
      engine.OnEnrollmentRequest(name, api::ReadRequest(request).value());
    for (const auto& [name, node] : nodes_) engine.OnEdgeNode(Clocks(), api::ReadEdgeNodeSnapshot(node));
    engine.OnApiServer(Clocks(), true);
    engine.OnBroker(Clocks(), true);
    Advance(leader);
  }

  void Kill(Leader& leader) {
    if (!leader.engine) return;
    Happens("enrolling bridge killed");
    leader.engine.reset();
    if (&leader == &leaders_.back())
      timeline_.After(dice_.Between(10ms, 5s), [this, count = leaders_.size()] {
        if (leaders_.size() == count) StartBridge();
      });
  }

  void Tell(Leader& leader, Instant time, std::function<void(core::Engine&)> event) {
    timeline_.At(time, [this, &leader, tell = std::move(event)] {
      if (leader.engine) tell(*leader.engine);
      Advance(leader);
    });
  }

  void ToBridges(const Packet& packet) {
    for (Leader& leader : leaders_)
      Tell(leader, timeline_.Time() + Latency(), [this, packet](core::Engine& engine) {
        engine.OnPublication(Clocks(), packet.topic, packet.payload->bytes, false);
      });
  }

  void Advance(Leader& leader) {
    if (!leader.engine) return;
    for (const core::Effect& effect : leader.engine->Advance(Clocks(), {.messages = 20, .bytes = 100'000})) {
      if (IsStormy() && dice_.OneIn(40)) return Kill(leader);
      if (const auto* send = std::get_if<core::Send>(&effect))
        timeline_.After(Latency(), [this, message = send->message] { Deliver(message); });
      if (const auto* write = std::get_if<core::WriteEnrollment>(&effect))
        timeline_.After(Latency(), [this, &leader, copy = *write] { Serve(leader, copy); });
      if (const auto* issue = std::get_if<core::IssueJoinFile>(&effect))
        Tell(leader, timeline_.Time(), [copy = *issue](core::Engine& engine) {
          engine.OnJoinFileIssued(copy, copy.request.key.ToText());
        });
    }
    const Instant wake = leader.engine->NextWake();
    if (std::exchange(leader.wake, wake) != wake || wake <= timeline_.Time())
      Tell(leader, wake, [](core::Engine& /*engine*/) {});
  }

  void Deliver(const protocol::Message& message) {
    const auto* answer = std::get_if<protocol::Enrollment>(&message.body);
    for (Device& device : devices_) {
      if (answer != nullptr && device.seat == answer->seat && device.name == message.node)
        Perform(device, device.applicant->OnAnswer(timeline_.Time(), *answer));
    }
  }

  // The API server.

  void Show(const std::function<void(core::Engine&)>& change) {
    for (Leader& leader : leaders_)
      Tell(leader, leader.watch_time = std::max(leader.watch_time, timeline_.Time() + Latency()), change);
    std::set<std::string> holders;
    for (const Device& device : devices_) {
      if (IsNode(device) || requests_.contains(RequestOf(device))) holders.insert(RequestOf(device));
    }
    Require(std::ssize(holders) <= token_.used, "a device has come in without a use");
    Require(token_.used <= std::min(token_.spec.uses, std::ssize(devices_)),
            "the token has had more uses than it allows, or than there are devices");
  }

  void Serve(Leader& leader, const core::WriteEnrollment& write) {
    Result<> outcome = Store(write);
    timeline_.Note("api", "step {} of {}: {}", static_cast<int>(write.step), write.name,
                   outcome ? "done" : outcome.error().message);
    if (IsStormy() && dice_.OneIn(8)) {
      Happens("enrollment reply lost");
      outcome = Fail(ErrorKind::kUnavailable, "no reply");
    }
    Tell(leader, timeline_.Time() + Latency(),
         [=, this](core::Engine& engine) { engine.OnEnrollmentWritten(Clocks(), write, outcome); });
  }

  Result<> Store(const core::WriteEnrollment& write) {
    using enum core::WriteEnrollment::Step;
    if (write.step == kCountUses) return Count(write.body);
    if (write.step == kCreateNode) return CreateNode(write.body);
    const auto stored = requests_.find(write.name);
    std::optional<api::EnrollmentRequest> request;
    if (write.step == kCreateRequest) {
      if (stored != requests_.end()) return Fail(ErrorKind::kConflict, "it exists");
      const Json metadata = Json(write.body["metadata"]).Set("uid", std::to_string(++uids_));
      request = api::ReadRequest(requests_[write.name] = Json(write.body).Set("metadata", metadata)).value();
    } else {
      if (stored == requests_.end()) return Fail(ErrorKind::kNotFound, "it is gone");
      if (stored->second["metadata"]["uid"].String() != write.body.View().String())
        return Fail(ErrorKind::kConflict, "it is another");
      requests_.erase(stored);
    }
    Show([name = write.name, request](core::Engine& engine) { engine.OnEnrollmentRequest(name, request); });
    return {};
  }

  Result<> Count(const Json& patch) {
    if (patch["metadata"]["resourceVersion"].String() != token_.resource_version &&
        sabotage_ != Sabotage::kCountWithoutFence) {
      Happens("count conflict");
      return Fail(ErrorKind::kConflict, "it has changed");
    }
    token_.used = patch["status"]["used"].Integer();
    token_.counted = patch["status"]["counted"].Strings();
    token_.resource_version += "+";
    const api::Token shown = token_;
    if (sabotage_ == Sabotage::kForgetCounted) token_.counted.clear();
    Show([shown](core::Engine& engine) { engine.OnToken(shown.name, shown); });
    return {};
  }

  Result<> CreateNode(const Json& node) {
    if (!nodes_.emplace(node["metadata"]["name"].String(), node).second)
      return Fail(ErrorKind::kConflict, "it exists");
    Require(node["metadata"]["labels"]["fleet"].String() == "prod", "a node lacks its token's label");
    Show(
        [this, node](core::Engine& engine) { engine.OnEdgeNode(Clocks(), api::ReadEdgeNodeSnapshot(node)); });
    return {};
  }

  void ApproveOne() {
    if (requests_.empty()) return;
    const api::EnrollmentRequest request = api::ReadRequest(dice_.Among(requests_).second).value();
    Happens(CreateNode(api::WriteEdgeNode({request.node, request.key, request.labels})) ? "request approved"
                                                                                        : "name contested");
  }

  static std::string RequestOf(const Device& device) {
    return api::EnrollmentRequest{device.name, *device.key}.Name();
  }
  bool IsNode(const Device& device) const {
    const auto node = nodes_.find(device.name);
    return node != nodes_.end() && node->second["spec"]["publicKey"].String() == device.key->ToText();
  }

  std::string Leftover() const {
    int64_t holders = 0;
    for (const Device& device : devices_) {
      const bool waits = requests_.contains(RequestOf(device));
      if (IsNode(device) && (waits || !device.has_joined)) return device.name + " is not done";
      if (waits && !nodes_.contains(device.name)) return device.name + " waits for approval";
      holders += IsNode(device) || waits ? 1 : 0;
    }
    const bool is_even =
        holders == token_.used && holders == std::min(token_.spec.uses, std::ssize(devices_));
    return is_even ? "" : fmt::format("{} devices have come in for {} uses", holders, token_.used);
  }

  const Sabotage sabotage_;
  Dice dice_;
  Timeline timeline_;
  size_t seats_ = 1;
  size_t uids_ = 0;
  std::vector<Device> devices_;
  std::deque<Leader> leaders_;
  Instant broker_back_at_;
  std::deque<Packet> sent_;
  api::Token token_{"shops", "1", {.key = KeyOf("token").Public(), .labels = {{"fleet", "prod"}}}};
  std::map<std::string, Json> requests_;
  std::map<std::string, Json> nodes_;
};

}  // namespace

Report SimulateEnrollment(const Options& options) { return EnrollmentWorld(options).Run(); }

}  // namespace edgejobs::simulation
