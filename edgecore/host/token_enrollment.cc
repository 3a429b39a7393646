#include "edgecore/host/token_enrollment.h"

#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/crypto/pem.h"
#include "common/enroll/device_keys.h"
#include "common/flags/versioned_file.h"
#include "common/mqtt/client.h"
#include "common/protocol/codec.h"
#include "edgecore/host/process.h"
#include "edgecore/runner/applicant.h"

namespace edgejobs::edgecore {
namespace {

using runner::Applicant;

constexpr int64_t kNoteVersion = 1;

// enrollment.yaml: the name that keys.yaml was made for, and what the device waits for.
struct EnrollmentNote {
  std::string node;
  std::string state;

  static EnrollmentNote Read(const std::string& state_directory) {
    EnrollmentNote note;
    Settings file;
    file.Add("node", "", note.node);
    file.Add("state", "", note.state);
    return ReadVersioned(ReadFile(state_directory + "/enrollment.yaml").value_or(""), kNoteVersion, file)
               ? note
               : EnrollmentNote();
  }
  Result<> Save(const std::string& state_directory) const {
    return ReplaceFile(state_directory + "/enrollment.yaml",
                       WriteVersioned("This device's request for enrolment.", kNoteVersion,
                                      Json::Object({{"node", node}, {"state", state}})),
                       kPrivateFile);
  }
};

std::string HostName() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

StringMap DescribeDevice() {
  std::string serial = ReadFile("/sys/firmware/devicetree/base/serial-number").value_or("");
  if (serial.empty()) serial = ReadFile("/sys/class/dmi/id/product_serial").value_or("");
  std::erase(serial, '\0');
  return {{"hostName", HostName()},
          {"serial", std::string(Trim(serial))},
          {"os", OperatingSystem()},
          {"architecture", std::string(kArchitecture)},
          {"version", std::string(Version())}};
}

// The applicant's host.
class TokenEnrollment {
 public:
  TokenEnrollment(EventLoop& loop, const TokenFile& token, const Applicant::Identity& identity,
                  std::string state_directory)
      : loop_(loop),
        token_(token),
        node_(identity.node),
        key_(identity.key.Public()),
        state_directory_(std::move(state_directory)),
        applicant_(identity, Random::From(RandomSeed), ReadClocks().instant),
        wake_(loop, [this] {
          Perform(applicant_.OnTick(ReadClocks().instant, client_ ? client_->Status().failure : ""));
        }) {}

  Result<bool> Run() {
    wake_.SetAt(applicant_.NextWake());
    loop_.Run();
    return outcome_;
  }

 private:
  void Perform(const Applicant::Effects& effects) {
    for (const Applicant::Effect& effect : effects)
      std::visit([this](const auto& typed) { this->Perform(typed); }, effect);
    wake_.SetAt(applicant_.NextWake());
  }

  void Perform(const Applicant::Connect& connect) {
    mqtt::BrokerAccess broker = token_.broker;
    broker.certificate_pem = token_.certificates.at(connect.seat.number);
    const std::string identity = connect.seat.Identity();
    auto client = mqtt::Client::Open(
        loop_,
        {.broker = broker,
         .client_id = identity,
         .filters = {token_.topics.OfAnswersTo(identity)},
         .is_brief = true},
        {.on_up = [this] { Perform(applicant_.OnConnected(ReadClocks().instant)); },
         .on_down =
             [this] { Perform(applicant_.OnDisconnected(ReadClocks().instant, client_->Status().failure)); },
         .on_message = [this](const mqtt::Publication& publication) { OnMessage(publication); }});
    client ? void(client_ = *std::move(client)) : End(client.error().In("the token's broker settings"));
  }

  void Perform(const protocol::Enroll& request) {
    const protocol::Message message{node_, request};
    client_->Publish({token_.topics.Of(message), Encode(message, token_.key)});
  }

  void Perform(Applicant::Disconnect /*disconnect*/) { client_.reset(); }

  void Perform(const Applicant::Waits& waits) {
    const EnrollmentNote note{node_, fmt::format("{} (fingerprint {}) is not enrolled yet: {}", node_,
                                                 key_.Fingerprint(), waits.reason)};
    log::Info("{}", note.state);
    std::ignore = note.Save(state_directory_);
  }

  void Perform(const Applicant::Join& join) {
    const Result<> saved = Save(join.text);
    saved ? End(true) : Perform(Applicant::Waits{"it cannot keep its join file: " + saved.error().message});
  }

  // How this device reaches the broker is not the bridge's to know.
  Result<> Save(const std::string& text) const {
    auto join = ParseJoinDocument(text);
    if (!join) return Forward(join);
    if (join->node != node_ || join->public_key != key_) return Invalid("it is for another device");
    join->broker.username = token_.broker.username;
    join->broker.password = token_.broker.password;
    join->broker.proxy = token_.broker.proxy;
    for (const std::string& address : token_.broker.addresses) {
      if (std::ranges::count(join->broker.addresses, address) == 0) join->broker.addresses.push_back(address);
    }
    return ReplaceFile(OwnJoinPath(state_directory_), FormatJoinDocument(*join), kPrivateFile);
  }

  void OnMessage(const mqtt::Publication& publication) {
    const auto message =
        Decode(token_.topics, publication.topic, publication.payload, {&token_.bridge_key, 1});
    if (const auto* answer = message ? std::get_if<protocol::Enrollment>(&message->body) : nullptr)
      Perform(applicant_.OnAnswer(ReadClocks().instant, *answer));
  }

  void End(Result<bool> outcome) {
    outcome_ = std::move(outcome);
    loop_.Stop();
  }

  EventLoop& loop_;
  const TokenFile& token_;
  const std::string node_;
  const PublicKey key_;
  const std::string state_directory_;
  Applicant applicant_;
  Result<bool> outcome_ = false;
  Timer wake_;
  std::unique_ptr<mqtt::Client> client_;
};

}  // namespace

Result<TokenFile> ReadToken(const std::string& path) {
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  auto token = ParseTokenFile(*bytes);
  if (token) return token;
  return Invalid("the token {}: {}. Copy it again as `kubectl edgejobs token create` wrote it", path,
                 token.error().message);
}

Result<bool> EnrollByToken(EventLoop& loop, const TokenFile& token, std::string node,
                           const std::string& state_directory) {
  if (node.empty()) {
    node = ToLower(HostName());
    if (!IsObjectName(node) || Split(node, '.').front() == "localhost")
      return Invalid("the host name \"{}\" cannot be a node's name; set another, or give --node-name", node);
  }
  // A disk image may have been taken of a device that was already asking.
  const bool is_new = EnrollmentNote::Read(state_directory).node != node;
  const auto keys = DeviceKeysIn(state_directory, /*renew=*/is_new);
  const auto tls_key = keys ? PublicHalfOf(keys->tls_key_pem) : Forward(keys);
  if (!tls_key) return Forward(tls_key);
  const EnrollmentNote note{node, fmt::format("{} (fingerprint {}) asks for enrolment with the token {}",
                                              node, keys->node_key.Public().Fingerprint(), token.name)};
  if (auto saved = note.Save(state_directory); !saved) return Forward(saved);
  log::Info("{}", note.state);
  return TokenEnrollment(loop, token,
                         {node, keys->node_key, *tls_key, DescribeDevice(), token.key.Public().Fingerprint(),
                          token.bridge_key.Fingerprint(), token.certificates.size()},
                         state_directory)
      .Run();
}

std::string DescribeEnrollment(const std::string& state_directory) {
  return Exists(OwnJoinPath(state_directory)) ? "" : EnrollmentNote::Read(state_directory).state;
}

}  // namespace edgejobs::edgecore
