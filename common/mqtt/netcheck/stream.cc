#include "common/mqtt/netcheck/stream.h"

#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/crypto/openssl.h"

namespace edgejobs::mqtt {
namespace {

tl::unexpected<Error> SocketError(int code) {
  return Fail(ErrorKind::kUnavailable, "{}", std::generic_category().message(code));
}

tl::unexpected<Error> Closed() { return Fail(ErrorKind::kUnavailable, "the other side hung up"); }

Result<size_t> SocketOutcome(ssize_t count) {
  if (count >= 0) return static_cast<size_t>(count);
  if (errno == EAGAIN || errno == EINTR) return 0;
  return SocketError(errno);
}

tl::unexpected<Error> Unusable() {
  return Invalid("our TLS certificate, key or CA is unusable ({}); replace it", openssl::TakeReason());
}

TlsAlert AlertIn(unsigned long error) {
  const int reason = ERR_GET_REASON(error);
  if (ERR_GET_LIB(error) != ERR_LIB_SSL || reason < SSL_AD_REASON_OFFSET ||
      reason > SSL_AD_REASON_OFFSET + UINT8_MAX)
    return TlsAlert::kNone;
  switch (reason - SSL_AD_REASON_OFFSET) {
    case SSL_AD_CERTIFICATE_REVOKED: return TlsAlert::kCertificateRevoked;
    case SSL_AD_CERTIFICATE_EXPIRED: return TlsAlert::kCertificateExpired;
    case SSL_AD_UNKNOWN_CA: return TlsAlert::kUnknownCa;
    default: return TlsAlert::kOther;
  }
}

// Null if there is none.
std::shared_ptr<stack_st_X509> ReadCertificates(const std::string& pem) {
  std::shared_ptr<stack_st_X509> all(sk_X509_new_null(),
                                     [](stack_st_X509* list) { sk_X509_pop_free(list, X509_free); });
  const openssl::Buffer text = openssl::Reading(pem);
  while (X509* next = openssl::NextCertificate(text).release()) sk_X509_push(all.get(), next);
  return sk_X509_num(all.get()) > 0 ? all : nullptr;
}

}  // namespace

Result<std::vector<SocketAddress>> Resolve(const Endpoint& endpoint) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found) != 0) {
    return Fail(ErrorKind::kUnavailable, "DNS gives no address for {}; check the name and the resolver",
                endpoint.host);
  }
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back(SocketAddress{.size = entry->ai_addrlen});
    std::memcpy(&address.bytes, entry->ai_addr, address.size);
  }
  freeaddrinfo(found);
  std::stable_partition(addresses.begin(), addresses.end(),
                        [](const SocketAddress& one) { return one.bytes.ss_family == AF_INET; });
  return addresses;
}

Result<TlsClient> TlsClient::Trusting(const std::string& ca_pem) {
  TlsClient client;
  client.context_.reset(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = client.context_.get();
  if (context == nullptr) return Unusable();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  if (ca_pem.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return client;
  }
  const auto authorities = ReadCertificates(ca_pem);
  if (!authorities) return Unusable();
  for (int index = 0; index < sk_X509_num(authorities.get()); ++index) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), sk_X509_value(authorities.get(), index));
  }
  return client;
}

Result<TlsClient> TlsClient::As(const std::string& certificate_pem, const std::string& key_pem) const {
  TlsClient client = *this;
  if (certificate_pem.empty()) return client;
  client.key_ = openssl::ReadKey(key_pem);
  if (!client.key_) return Unusable();
  client.chain_ = ReadCertificates(certificate_pem);
  if (!client.chain_ ||
      X509_check_private_key(sk_X509_value(client.chain_.get(), 0), client.key_.get()) != 1) {
    return Unusable();
  }
  return client;
}

Result<Stream> Stream::Dial(const SocketAddress& address) {
  Stream stream;
  stream.socket_ = Descriptor(socket(address.bytes.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!stream.socket_) return SocketError(errno);
  const int on = 1;
  setsockopt(stream.Socket(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const auto* target = reinterpret_cast<const sockaddr*>(&address.bytes);
  if (connect(stream.Socket(), target, address.size) != 0 && errno != EINPROGRESS) return SocketError(errno);
  return stream;
}

void Stream::StartTls(const TlsClient& client, const std::string& host, const std::string& alpn) {
  host_ = host;
  tls_.reset(SSL_new(client.context_.get()), SSL_free);
  SSL* tls = tls_.get();
  Invariant(tls != nullptr && SSL_set_fd(tls, Socket()) == 1, "OpenSSL has memory for a connection");
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host.c_str()) != 1) {
    SSL_set1_host(tls, host.c_str());
    SSL_set_tlsext_host_name(tls, host_.data());
  }
  if (!alpn.empty()) {
    const std::string list = static_cast<char>(alpn.size()) + alpn;
    SSL_set_alpn_protos(tls, reinterpret_cast<const unsigned char*>(list.data()), list.size());
  }
  if (!client.chain_) return;
  SSL_use_certificate(tls, sk_X509_value(client.chain_.get(), 0));
  SSL_use_PrivateKey(tls, client.key_.get());
  for (int index = 1; index < sk_X509_num(client.chain_.get()); ++index) {
    SSL_add1_chain_cert(tls, sk_X509_value(client.chain_.get(), index));
  }
}

Result<bool> Stream::Establish() {
  if (!connected_) {
    pollfd writable{Socket(), POLLOUT, 0};
    if (poll(&writable, 1, 0) <= 0) return false;
    int code = 0;
    socklen_t size = sizeof code;
    getsockopt(Socket(), SOL_SOCKET, SO_ERROR, &code, &size);
    if (code != 0) return SocketError(code);
    connected_ = true;
  }
  if (!tls_) return true;
  ERR_clear_error();
  const auto outcome = TlsOutcome(SSL_connect(tls_.get()));
  if (!outcome) return HandshakeError(outcome.error());
  return *outcome > 0;
}

Result<size_t> Stream::Read(std::span<char> buffer) {
  if (tls_) {
    ERR_clear_error();
    return TlsOutcome(SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size())));
  }
  const ssize_t count = recv(Socket(), buffer.data(), buffer.size(), 0);
  if (count == 0) return Closed();
  return SocketOutcome(count);
}

Result<size_t> Stream::Write(std::string_view bytes) {
  if (!tls_) return SocketOutcome(send(Socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  return TlsOutcome(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

bool Stream::IsResumable() const {
  const SSL_SESSION* session = SSL_get0_session(tls_.get());
  return session != nullptr && SSL_SESSION_has_ticket(session) == 1;
}

Result<size_t> Stream::TlsOutcome(int result) {
  if (result > 0) return static_cast<size_t>(result);
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE: return 0;
    case SSL_ERROR_SSL:
      alert_ = AlertIn(ERR_peek_last_error());
      return Fail(ErrorKind::kUnavailable, "{}", openssl::TakeReason());
    default: return Closed();
  }
}

tl::unexpected<Error> Stream::HandshakeError(const Error& cause) const {
  const long verdict = SSL_get_verify_result(tls_.get());
  const char* reason = X509_verify_cert_error_string(verdict);
  switch (verdict) {
    case X509_V_OK:
      return Fail(ErrorKind::kUnavailable,
                  "the TLS handshake failed ({}); check that the port speaks TLS and takes our certificate",
                  cause.message);
    case X509_V_ERR_CERT_NOT_YET_VALID:
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return Invalid("TLS: {}; check this machine's clock, which says {}, or renew the broker's certificate",
                     reason, FormatTime(std::chrono::floor<std::chrono::hours>(ReadClocks().wall)));
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return Invalid(
          "TLS: the broker's certificate is not for {}; use a name that it has, or issue a new one", host_);
    default: return Invalid("TLS: the broker's certificate is not trusted ({}); check the CA", reason);
  }
}

}  // namespace edgejobs::mqtt
