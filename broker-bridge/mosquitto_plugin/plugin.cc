// A plugin for Mosquitto 2.0 and 2.1, which disconnects the holder of a revoked certificate and keeps it out.
// Mosquitto alone checks its list only as a client connects, and reads it again only at a restart or a
// SIGHUP. Over WebSockets even that does not work.
//
// It learns of serial numbers from the file that its option `crlfile` names, and from what the bridge
// publishes. It forgets none until Mosquitto restarts. It also keeps a token to its requests.
#include <mosquitto.h>
#include <mosquitto_broker.h>
#include <mosquitto_plugin.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace {

constexpr int kPluginVersion = 5;
constexpr std::string_view kBridgeIdentity = "_bridge";
constexpr std::string_view kTopicEnd = "/broker/revoked";
constexpr std::string_view kTokenIdentity = "_enroll-";
constexpr uint32_t kRequestBytesMax = 8192;
constexpr auto kFileLookGap = std::chrono::seconds(1);

std::string HexOf(const ASN1_INTEGER* serial) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (int place = 0; place < serial->length; ++place)
    hex += {kDigits[serial->data[place] >> 4], kDigits[serial->data[place] & 15]};
  return hex;
}

// The access rules cannot tell a token's identities from a node's, so these could fill the broker with
// retained results.
bool IsRequest(const mosquitto_evt_acl_check& write) {
  return !write.retain && write.payloadlen <= kRequestBytesMax &&
         std::string_view(write.topic).ends_with("/control/up");
}

// Mosquitto calls all of this on its one thread.
class Revocations {
 public:
  void UseFile(std::string path) { path_ = std::move(path); }

  bool Has(const X509* certificate) const {
    return serials_.contains(HexOf(X509_get0_serialNumber(certificate)));
  }

  // A client says nothing of use before it publishes or subscribes, so that is when it becomes known.
  int OnAccess(const mosquitto_evt_acl_check& access) {
    if (access.access == MOSQ_ACL_READ) return MOSQ_ERR_PLUGIN_DEFER;
    const std::unique_ptr<X509, void (*)(X509*)> certificate(
        static_cast<X509*>(mosquitto_client_certificate(access.client)), X509_free);
    const char* id = mosquitto_client_id(access.client);
    const char* user = mosquitto_client_username(access.client);
    if (!certificate || id == nullptr || user == nullptr) return MOSQ_ERR_PLUGIN_DEFER;
    const std::string& serial = clients_[id] = HexOf(X509_get0_serialNumber(certificate.get()));
    if (serials_.contains(serial)) {
      is_due_ = true;
      return MOSQ_ERR_ACL_DENIED;
    }
    if (access.access == MOSQ_ACL_WRITE && std::string_view(user).starts_with(kTokenIdentity) &&
        !IsRequest(access))
      return MOSQ_ERR_ACL_DENIED;
    if (access.access == MOSQ_ACL_WRITE && user == kBridgeIdentity &&
        std::string_view(access.topic).ends_with(kTopicEnd))
      AddLines({static_cast<const char*>(access.payload), access.payloadlen});
    return MOSQ_ERR_PLUGIN_DEFER;
  }

  // Only here is it safe to end a connection.
  void OnTick() {
    if (const auto now = std::chrono::steady_clock::now(); now >= look_at_) {
      look_at_ = now + kFileLookGap;
      ReadFileIfChanged();
    }
    if (!std::exchange(is_due_, false)) return;
    std::set<std::string> revoked;
    for (const auto& [id, serial] : clients_) {
      if (serials_.contains(serial)) revoked.insert(id);
    }
    for (const std::string& id : revoked) {
      mosquitto_log_printf(MOSQ_LOG_NOTICE, "EdgeJobs: the certificate of %s is revoked.", id.c_str());
      mosquitto_kick_client_by_clientid(id.c_str(), /*with_will=*/false);
      clients_.erase(id);
    }
  }

  void ReadFileIfChanged() {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return;
    const std::array<int64_t, 3> version{status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size};
    if (std::exchange(file_version_, version) == version) return;
    const std::unique_ptr<BIO, int (*)(BIO*)> file(BIO_new_file(path_.c_str(), "r"), BIO_free);
    const std::unique_ptr<X509_CRL, void (*)(X509_CRL*)> list(
        file ? PEM_read_bio_X509_CRL(file.get(), nullptr, nullptr, nullptr) : nullptr, X509_CRL_free);
    // Mosquitto would take them for those of its next TLS call.
    ERR_clear_error();
    const auto* entries = list ? X509_CRL_get_REVOKED(list.get()) : nullptr;
    for (int place = 0; place < sk_X509_REVOKED_num(entries); ++place)
      Add(HexOf(X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, place))));
  }

 private:
  void Add(std::string serial) { is_due_ |= serials_.insert(std::move(serial)).second; }

  void AddLines(std::string_view lines) {
    for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
      Add(std::string(lines.substr(0, end)));
      lines.remove_prefix(end + 1);
    }
  }

  std::string path_;
  std::array<int64_t, 3> file_version_{};
  std::chrono::steady_clock::time_point look_at_;
  std::set<std::string> serials_;
  // The serial number that each identifier has last had.
  std::unordered_map<std::string, std::string> clients_;
  bool is_due_ = false;
};

// OpenSSL's hook has no end, so neither has this.
Revocations& TheRevocations() {
  static Revocations& revocations = *new Revocations;
  return revocations;
}

int VerifyChain(X509_STORE_CTX* chain, void* /*argument*/) {
  if (!TheRevocations().Has(X509_STORE_CTX_get0_cert(chain))) return X509_verify_cert(chain);
  X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REVOKED);
  return 0;
}

// Mosquitto asks no plugin about a client that has a certificate, and by then that client has evicted whoever
// has its identifier. So the check goes into each TLS context that the process makes. A resumed session would
// skip it.
void OnNewContext(void* parent, void* /*data*/, CRYPTO_EX_DATA* /*all*/, int /*index*/, long /*number*/,
                  void* /*argument*/) {
  auto* context = static_cast<SSL_CTX*>(parent);
  SSL_CTX_set_cert_verify_callback(context, VerifyChain, nullptr);
  SSL_CTX_set_not_resumable_session_callback(
      context, [](SSL* /*connection*/, int /*is_forward_secure*/) { return 1; });
}

int OnEvent(int event, void* details, void* /*user_data*/) {
  if (event == MOSQ_EVT_ACL_CHECK)
    return TheRevocations().OnAccess(*static_cast<mosquitto_evt_acl_check*>(details));
  TheRevocations().OnTick();
  return MOSQ_ERR_SUCCESS;
}

}  // namespace

// Mosquitto gives these their names.
// NOLINTBEGIN(readability-identifier-naming)
int mosquitto_plugin_version(int supported_version_count, const int* supported_versions) {
  return std::count(supported_versions, supported_versions + supported_version_count, kPluginVersion) > 0
             ? kPluginVersion
             : -1;
}

int mosquitto_plugin_init(mosquitto_plugin_id_t* identifier, void** /*userdata*/, mosquitto_opt* options,
                          int option_count) {
  for (int place = 0; place < option_count; ++place) {
    if (std::string_view(options[place].key) == "crlfile") TheRevocations().UseFile(options[place].value);
  }
  TheRevocations().ReadFileIfChanged();
  if (SSL_CTX_get_ex_new_index(0, nullptr, OnNewContext, nullptr, nullptr) < 0) return MOSQ_ERR_TLS;
  const int registered =
      mosquitto_callback_register(identifier, MOSQ_EVT_ACL_CHECK, OnEvent, nullptr, nullptr);
  return registered != MOSQ_ERR_SUCCESS
             ? registered
             : mosquitto_callback_register(identifier, MOSQ_EVT_TICK, OnEvent, nullptr, nullptr);
}

int mosquitto_plugin_cleanup(void* /*userdata*/, mosquitto_opt* /*options*/, int /*option_count*/) {
  return MOSQ_ERR_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
