#include "common/mqtt/paho/client.h"

#include <mqtt/async_client.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "common/base/clock.h"
#include "common/mqtt/reason_codes.h"
#include "common/protocol/limits.h"

namespace edgejobs::mqtt {
namespace {

namespace paho = ::mqtt;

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

// A refusal of CONNECT is the return code, but from Paho C 1.3.15 on it is the reason code in MQTT 5.
// In 3.1.1 the reason code means nothing.
int CodeOfFailure(const paho::token& token, bool mqtt5) {
  if (token.get_return_code() > 0) return token.get_return_code();
  const int reason = token.get_reason_code();
  return mqtt5 && reason > 0 ? reason : kNoAnswer;
}

BrokerLimits LimitsIn(const paho::properties& properties) {
  auto* list = const_cast<MQTTProperties*>(&properties.c_struct());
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

class PahoAdapter final : public PahoClient, paho::iaction_listener {
 public:
  PahoAdapter(const ConnectParameters& parameters, Observer& observer)
      : mqtt5_(parameters.mqtt5), observer_(observer) {}

  ~PahoAdapter() override {
    const std::lock_guard lock(lifecycle_mutex);
    client_.reset();
  }

  Result<> Start(const ConnectParameters& parameters) try {
    paho::connect_options options = OptionsFor(parameters);
    // Only here, because options that were moved still point at their old properties.
    if (mqtt5_) {
      options.set_properties({{paho::property::MAXIMUM_PACKET_SIZE, kPacketBytesMax},
                              {paho::property::RECEIVE_MAXIMUM, kReceiveMax}});
    }
    if (parameters.route.address.tls) {
      auto tls = TlsOptionsFor(parameters.settings.broker);
      if (!tls) return Forward(tls);
      if (const std::string& alpn = parameters.route.address.alpn; !alpn.empty())
        tls->set_alpn_protos({alpn});
      options.set_ssl(*tls);
    }
    const std::lock_guard lock(lifecycle_mutex);
    client_ =
        std::make_unique<paho::async_client>(UriOf(parameters.route.address), parameters.settings.client_id,
                                             paho::create_options(Version()), nullptr);
    Observe();
    const PahoSocket::Finder finder(parameters.route.FirstHop().port);
    client_->connect(options, nullptr, *this);
    FindSocket(finder);
    return {};
  } catch (const paho::exception& error) {
    return Fail(ErrorKind::kUnavailable, "{}", error.what());
  }

  void Subscribe(const std::string& filter) override try {
    client_->subscribe(filter, kQos, nullptr, *this);
  } catch (const paho::exception&) {
    observer_.OnAnswer(kNoAnswer);
  }

  void Unsubscribe(const std::string& filter) override try {
    client_->unsubscribe(filter, nullptr, *this);
  } catch (const paho::exception&) {
    observer_.OnAnswer(kNoAnswer);
  }

  void Publish(Publication publication) override try {
    client_->publish(
        paho::message::create(publication.topic, std::move(publication.payload), kQos, publication.retained),
        nullptr, *this);
  } catch (const paho::exception&) {
    observer_.OnPublished(kNoAnswer, publication.topic);
  }

  PahoSocket& Socket() override { return socket_; }

 private:
  int Version() const { return mqtt5_ ? MQTTVERSION_5 : MQTTVERSION_3_1_1; }

  paho::connect_options OptionsFor(const ConnectParameters& parameters) const {
    paho::connect_options options;
    options.set_mqtt_version(Version());
    options.set_clean_session(!mqtt5_);
    options.set_clean_start(mqtt5_);
    options.set_connect_timeout(kConnectTimeout);
    options.set_keep_alive_interval(parameters.settings.keep_alive);
    const BrokerAccess& broker = parameters.settings.broker;
    if (!broker.username.empty()) options.set_user_name(broker.username);
    if (!broker.password.empty()) options.set_password(broker.password);
    if (const auto& will = parameters.will) {
      options.set_will(paho::will_options(will->topic, will->payload, kQos, will->retained));
    }
    if (const auto& proxy = parameters.route.proxy) {
      options.set_http_proxy(proxy->WithCredentials());
      // The one form that Paho C takes both before and after 1.3.14. It speaks no TLS to the proxy.
      options.set_https_proxy("https://" + proxy->WithCredentials());
    }
    return options;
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

  Result<paho::ssl_options> TlsOptionsFor(const BrokerAccess& broker) {
    const auto authority = PathTo(broker.ca_pem);
    if (!authority) return Forward(authority);
    const auto certificate = PathTo(broker.certificate_pem);
    if (!certificate) return Forward(certificate);
    const auto key = PathTo(broker.key_pem);
    if (!key) return Forward(key);

    paho::ssl_options tls;
    tls.set_trust_store(*authority);
    tls.set_key_store(*certificate);
    tls.set_private_key(*key);
    tls.set_enable_server_cert_auth(true);
    tls.set_verify(true);  // The host's name or address, which Paho does not check by default.
    return tls;
  }

  void Observe() {
    client_->set_connection_lost_handler([this](const std::string&) { observer_.OnLost(kNoAnswer); });
    client_->set_disconnected_handler(
        [this](const paho::properties&, paho::ReasonCode code) { observer_.OnLost(code); });
    client_->set_message_callback([this](const paho::const_message_ptr& message) {
      observer_.OnMessage({message->get_topic(),
                           message->get_payload().substr(0, protocol::kMessageBytesMax + 1),
                           message->is_retained()});
    });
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

  void Report(const paho::token& token, int code) {
    if (token.get_type() == paho::token::PUBLISH) {
      observer_.OnPublished(code, static_cast<const paho::delivery_token&>(token).get_message()->get_topic());
    } else {
      answered_ = true;
      observer_.OnAnswer(code);
    }
  }

  void on_success(const paho::token& token) override {
    if (mqtt5_ && token.get_type() == paho::token::CONNECT) {
      observer_.OnLimits(LimitsIn(token.get_connect_response().get_properties()));
    }
    Report(token, kAccepted);
  }

  void on_failure(const paho::token& token) override { Report(token, CodeOfFailure(token, mqtt5_)); }

  const bool mqtt5_;
  Observer& observer_;
  std::vector<Descriptor> pem_files_;
  std::unique_ptr<paho::async_client> client_;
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
