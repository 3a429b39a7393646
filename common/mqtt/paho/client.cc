#include "common/mqtt/paho/client.h"

#include <MQTTAsync.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "common/base/clock.h"
#include "common/mqtt/reason_codes.h"
#include "common/protocol/limits.h"

namespace edgejobs::mqtt {
namespace {

constexpr int kQos = 1;
constexpr int kPacketBytesMax = protocol::kMessageBytesMax + 2048;  // With room for the topic.
// Mosquitto otherwise lets 20 messages be in flight to us, queues 1,000 more, and drops the rest in silence.
constexpr int kReceiveMax = 65535;
// Only a backstop: Connection gives up sooner on a broker that is silent.
constexpr Duration kConnectTimeout = 2min;
constexpr Duration kSocketSearchMax = 30s;

// Paho sets up its globals with the first client and tears them down with the last, and neither is safe while
// another thread does the same. PahoSocket::Finder needs connections to start one at a time, too.
std::mutex lifecycle_mutex;

// An IPv6 address goes without brackets. Paho finds the port by the last colon, and would compare the
// certificate with a name that still has the opening bracket.
std::string UriOf(const Address& address) {
  const char* scheme = address.tls ? "ssl" : "tcp";
  if (address.websocket) scheme = address.tls ? "wss" : "ws";
  return fmt::format("{}://{}:{}{}", scheme, address.endpoint.host, address.endpoint.port, address.path);
}

tl::unexpected<Error> PahoError(int code) {
  const char* text = MQTTAsync_strerror(code);
  return Fail(ErrorKind::kUnavailable, "MQTT error [{}]: {}", code, text != nullptr ? text : "unknown");
}

const char* OrNull(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

// A refusal of CONNECT is the return code, but from Paho C 1.3.15 on it is the reason code in MQTT 5.
int CodeOf(const MQTTAsync_failureData* failure) {
  return failure != nullptr && failure->code > 0 ? failure->code : kNoAnswer;
}

int CodeOf(const MQTTAsync_failureData5* failure) {
  if (failure == nullptr) return kNoAnswer;
  if (failure->code > 0) return failure->code;
  return failure->reasonCode > 0 ? static_cast<int>(failure->reasonCode) : kNoAnswer;
}

BrokerLimits LimitsIn(MQTTProperties* list) {
  const auto number = [&](MQTTPropertyCodes code) -> size_t {
    if (MQTTProperties_hasProperty(list, code) == 0) return SIZE_MAX;
    return static_cast<uint32_t>(MQTTProperties_getNumericValue(list, code));
  };
  const size_t keep_alive = number(MQTTPROPERTY_CODE_SERVER_KEEP_ALIVE);
  return {.retain = number(MQTTPROPERTY_CODE_RETAIN_AVAILABLE) != 0,
          .unacknowledged_max = std::max<size_t>(1, number(MQTTPROPERTY_CODE_RECEIVE_MAXIMUM)),
          .packet_bytes_max = number(MQTTPROPERTY_CODE_MAXIMUM_PACKET_SIZE),
          .keep_alive = std::chrono::seconds(keep_alive == SIZE_MAX ? 0 : keep_alive)};
}

// What the options of a connection point to. Paho copies all of it in MQTTAsync_connect.
struct ConnectOptions {
  explicit ConnectOptions(const ConnectParameters& parameters);
  ConnectOptions(const ConnectOptions&) = delete;
  ConnectOptions& operator=(const ConnectOptions&) = delete;
  ~ConnectOptions() { MQTTProperties_free(&properties); }

  MQTTAsync_connectOptions all = MQTTAsync_connectOptions_initializer;
  MQTTAsync_willOptions will = MQTTAsync_willOptions_initializer;
  MQTTAsync_SSLOptions tls = MQTTAsync_SSLOptions_initializer;
  MQTTProperties properties = MQTTProperties_initializer;
  std::string http_proxy;
  std::string https_proxy;
  std::string authority_path;
  std::string certificate_path;
  std::string key_path;
  std::string alpn;
};

ConnectOptions::ConnectOptions(const ConnectParameters& parameters) {
  all.MQTTVersion = parameters.mqtt5 ? MQTTVERSION_5 : MQTTVERSION_3_1_1;
  all.cleansession = parameters.mqtt5 ? 0 : 1;
  all.cleanstart = parameters.mqtt5 ? 1 : 0;
  all.maxInflight = PahoClient::kUnacknowledgedMax + 1;
  all.connectTimeout = static_cast<int>(WholeSeconds(kConnectTimeout));
  all.keepAliveInterval = static_cast<int>(WholeSeconds(parameters.settings.keep_alive));
  const BrokerAccess& broker = parameters.settings.broker;
  all.username = OrNull(broker.username);
  all.binarypwd = {static_cast<int>(broker.password.size()), OrNull(broker.password)};
  if (const auto& message = parameters.will) {
    will.topicName = message->topic.c_str();
    will.payload = {static_cast<int>(message->payload.size()), message->payload.data()};
    will.qos = kQos;
    will.retained = message->retained ? 1 : 0;
    all.will = &will;
  }
  if (const auto& proxy = parameters.route.proxy) {
    http_proxy = proxy->WithCredentials();
    // The one form that Paho C takes both before and after 1.3.14. It speaks no TLS to the proxy.
    https_proxy = "https://" + http_proxy;
    all.httpProxy = http_proxy.c_str();
    all.httpsProxy = https_proxy.c_str();
  }
  if (parameters.mqtt5) {
    const MQTTProperty packet{MQTTPROPERTY_CODE_MAXIMUM_PACKET_SIZE, {.integer4 = kPacketBytesMax}};
    const MQTTProperty receive{MQTTPROPERTY_CODE_RECEIVE_MAXIMUM, {.integer2 = kReceiveMax}};
    MQTTProperties_add(&properties, &packet);
    MQTTProperties_add(&properties, &receive);
    all.connectProperties = &properties;
  }
}

// It calls Paho's C library. The C++ one comes only as a shared library, which would load all of libstdc++
// into the agent.
class PahoAdapter final : public PahoClient {
 public:
  PahoAdapter(const ConnectParameters& parameters, Observer& observer)
      : mqtt5_(parameters.mqtt5), observer_(observer) {}

  ~PahoAdapter() override {
    const std::lock_guard lock(lifecycle_mutex);
    if (client_ != nullptr) MQTTAsync_destroy(&client_);
  }

  Result<> Start(const ConnectParameters& parameters) {
    ConnectOptions options(parameters);
    AskForOutcome(options.all, connect_);
    if (parameters.route.address.tls) {
      if (auto added = AddTls(parameters, options); !added) return added;
    }
    const std::lock_guard lock(lifecycle_mutex);
    if (const int code = Create(parameters, options.all.MQTTVersion); code != MQTTASYNC_SUCCESS)
      return PahoError(code);
    const PahoSocket::Finder finder(parameters.route.FirstHop().port);
    if (const int code = MQTTAsync_connect(client_, &options.all); code != MQTTASYNC_SUCCESS)
      return PahoError(code);
    FindSocket(finder);
    return {};
  }

  void Subscribe(const std::string& filter) override {
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    AskForOutcome(options, subscription_);
    if (MQTTAsync_subscribe(client_, filter.c_str(), kQos, &options) != MQTTASYNC_SUCCESS)
      observer_.OnAnswer(kNoAnswer);
  }

  void Unsubscribe(const std::string& filter) override {
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    AskForOutcome(options, subscription_);
    if (MQTTAsync_unsubscribe(client_, filter.c_str(), &options) != MQTTASYNC_SUCCESS)
      observer_.OnAnswer(kNoAnswer);
  }

  void Publish(Publication publication) override {
    Request& request = NewPublishRequest(publication.topic);
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    AskForOutcome(options, request);
    const int code =
        MQTTAsync_send(client_, publication.topic.c_str(), static_cast<int>(publication.payload.size()),
                       publication.payload.data(), kQos, publication.retained ? 1 : 0, &options);
    if (code != MQTTASYNC_SUCCESS) Report(request, kNoAnswer);
  }

  PahoSocket& Socket() override { return socket_; }

 private:
  // What Paho hands back with an outcome. None is freed before the client, so a late outcome finds its own.
  struct Request {
    enum class Type { kConnect, kSubscription, kPublish };

    PahoAdapter& adapter;
    Type type;
    std::optional<std::string> topic;  // Set while a publication awaits its outcome.
  };

  // Outcomes come in order, so the oldest request is the first that can be used again.
  Request& NewPublishRequest(const std::string& topic) {
    const std::lock_guard lock(publishes_mutex_);
    if (publishes_.empty() || publishes_.front().topic)
      publishes_.push_front({*this, Request::Type::kPublish});
    publishes_.splice(publishes_.end(), publishes_, publishes_.begin());
    publishes_.back().topic = topic;
    return publishes_.back();
  }

  // Paho refuses the callbacks of the other version.
  void AskForOutcome(auto& options, Request& request) const {
    options.context = &request;
    if (mqtt5_) {
      options.onSuccess5 = OnSuccess5;
      options.onFailure5 = OnFailure<MQTTAsync_failureData5>;
    } else {
      options.onSuccess = OnSuccess;
      options.onFailure = OnFailure<MQTTAsync_failureData>;
    }
  }

  // Paho reads PEM only from a path. This one leads to memory, so that no key touches a disk.
  Result<std::string> PathTo(const std::string& pem) {
    if (pem.empty()) return "";
    Descriptor file(memfd_create("pem", MFD_CLOEXEC));
    if (!file || write(file.Get(), pem.data(), pem.size()) != std::ssize(pem)) {
      return SystemError("write", "a certificate or key to memory");
    }
    return fmt::format("/proc/self/fd/{}", pem_files_.emplace_back(std::move(file)).Get());
  }

  Result<> AddTls(const ConnectParameters& parameters, ConnectOptions& options) {
    const BrokerAccess& broker = parameters.settings.broker;
    const auto authority = PathTo(broker.ca_pem);
    if (!authority) return Forward(authority);
    const auto certificate = PathTo(broker.certificate_pem);
    if (!certificate) return Forward(certificate);
    const auto key = PathTo(broker.key_pem);
    if (!key) return Forward(key);

    MQTTAsync_SSLOptions& tls = options.tls;
    tls.trustStore = OrNull(options.authority_path = *authority);
    tls.keyStore = OrNull(options.certificate_path = *certificate);
    tls.privateKey = OrNull(options.key_path = *key);
    tls.enableServerCertAuth = 1;
    tls.verify = 1;  // The host's name or address, which Paho does not check by default.
    if (const std::string& name = parameters.route.address.alpn; !name.empty()) {
      options.alpn = static_cast<char>(name.size()) + name;
      tls.protos = reinterpret_cast<const unsigned char*>(options.alpn.c_str());
      tls.protos_len = static_cast<unsigned>(options.alpn.size());
    }
    options.all.ssl = &tls;
    return {};
  }

  int Create(const ConnectParameters& parameters, int version) {
    MQTTAsync_createOptions options = MQTTAsync_createOptions_initializer;
    options.MQTTVersion = version;
    options.maxBufferedMessages = kUnacknowledgedMax + 1;
    int code = MQTTAsync_createWithOptions(&client_, UriOf(parameters.route.address).c_str(),
                                           parameters.settings.client_id.c_str(), MQTTCLIENT_PERSISTENCE_NONE,
                                           nullptr, &options);
    // Otherwise Paho formats several lines for each packet, which nobody reads.
    MQTTAsync_setTraceLevel(MQTTASYNC_TRACE_FATAL);
    if (code == MQTTASYNC_SUCCESS)
      code = MQTTAsync_setCallbacks(client_, &observer_, OnLost, OnMessage, nullptr);
    if (code == MQTTASYNC_SUCCESS) code = MQTTAsync_setDisconnected(client_, &observer_, OnDisconnected);
    return code;
  }

  // Paho opens the socket on its own thread, once it has resolved the name.
  void FindSocket(const PahoSocket::Finder& finder) {
    const Instant deadline = ReadClocks().instant + kSocketSearchMax;
    for (Duration pause = 1ms; ReadClocks().instant < deadline; pause = std::min(2 * pause, 50ms)) {
      const bool last_look = answered_;
      socket_ = finder.Look();
      if (socket_ || last_look) return;
      std::this_thread::sleep_for(pause);
    }
  }

  static void Report(Request& request, int code) {
    PahoAdapter& adapter = request.adapter;
    if (request.type != Request::Type::kPublish) {
      adapter.answered_ = true;
      return adapter.observer_.OnAnswer(code);
    }
    std::unique_lock lock(adapter.publishes_mutex_);
    const std::optional<std::string> topic = std::exchange(request.topic, std::nullopt);
    lock.unlock();
    if (topic) adapter.observer_.OnPublished(code, *topic);
  }

  static void OnSuccess(void* context, MQTTAsync_successData* /*success*/) {
    Report(*static_cast<Request*>(context), kAccepted);
  }

  static void OnSuccess5(void* context, MQTTAsync_successData5* success) {
    Request& request = *static_cast<Request*>(context);
    if (request.type == Request::Type::kConnect && success != nullptr)
      request.adapter.observer_.OnLimits(LimitsIn(&success->properties));
    Report(request, kAccepted);
  }

  template <typename Failure>
  static void OnFailure(void* context, Failure* failure) {
    Report(*static_cast<Request*>(context), CodeOf(failure));
  }

  static void OnLost(void* observer, char* /*cause*/) { static_cast<Observer*>(observer)->OnLost(kNoAnswer); }

  static void OnDisconnected(void* observer, MQTTProperties* /*properties*/, MQTTReasonCodes code) {
    static_cast<Observer*>(observer)->OnLost(code);
  }

  static int OnMessage(void* observer, char* topic, int topic_bytes, MQTTAsync_message* message) {
    const size_t bytes = std::min<size_t>(message->payloadlen, protocol::kMessageBytesMax + 1);
    const auto* payload = static_cast<const char*>(message->payload);
    // Paho gives the topic's length only if the topic holds a zero byte.
    Publication publication{topic_bytes == 0 ? std::string(topic) : std::string(topic, topic_bytes),
                            std::string(payload, payload + bytes), message->retained != 0};
    MQTTAsync_freeMessage(&message);
    MQTTAsync_free(topic);
    static_cast<Observer*>(observer)->OnMessage(std::move(publication));
    return 1;  // Otherwise Paho would deliver it again.
  }

  const bool mqtt5_;
  Observer& observer_;
  std::vector<Descriptor> pem_files_;
  Request connect_{*this, Request::Type::kConnect};
  Request subscription_{*this, Request::Type::kSubscription};
  std::mutex publishes_mutex_;  // Never held across a call to Paho, which calls back under its own lock.
  std::list<Request> publishes_;
  MQTTAsync client_ = nullptr;
  PahoSocket socket_;
  std::atomic<bool> answered_ = false;
};

}  // namespace

Result<std::unique_ptr<PahoClient>> PahoClient::Connect(const ConnectParameters& parameters,
                                                        Observer& observer) {
  auto client = std::make_unique<PahoAdapter>(parameters, observer);
  if (const auto started = client->Start(parameters); !started) return Forward(started);
  return std::unique_ptr<PahoClient>(std::move(client));
}

}  // namespace edgejobs::mqtt
