#pragma once

#include <sys/socket.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/mqtt/address.h"

struct evp_pkey_st;
struct ssl_ctx_st;
struct ssl_st;
struct stack_st_X509;

// TCP and TLS without Paho: the adapter for sockets and OpenSSL. Errors say what is in the way.
namespace edgejobs::mqtt {

struct SocketAddress {
  sockaddr_storage bytes{};
  socklen_t size = 0;
};

// At least one address, those of IPv4 first. Blocks for as long as the resolver takes.
Result<std::vector<SocketAddress>> Resolve(const Endpoint& endpoint);

// Whom a TLS client trusts, and who it is. Copies are cheap.
class TlsClient {
 public:
  // With no CA, those of the system are trusted.
  static Result<TlsClient> Trusting(const std::string& ca_pem);
  // The same trust, with a client certificate if one is given.
  Result<TlsClient> As(const std::string& certificate_pem, const std::string& key_pem) const;

 private:
  friend class Stream;

  std::shared_ptr<ssl_ctx_st> context_;
  std::shared_ptr<stack_st_X509> chain_;  // Our own certificate is first.
  std::shared_ptr<evp_pkey_st> key_;
};

// What the other side has said in a TLS alert.
enum class TlsAlert { kNone, kCertificateRevoked, kCertificateExpired, kUnknownCa, kOther };

// A connection that never blocks. After an error it is of no further use.
class Stream {
 public:
  static Result<Stream> Dial(const SocketAddress& address);

  // From here on all is TLS, with a server that must prove to be `host`. Establish does the handshake.
  void StartTls(const TlsClient& client, const std::string& host, const std::string& alpn = "");

  // Whether the connection is ready for use. Call it again once the socket has news.
  Result<bool> Establish();

  // These give how many bytes they moved, which is zero if they would have to wait. The end of the
  // connection is an error. What Write did not take must be offered again.
  Result<size_t> Read(std::span<char> buffer);
  Result<size_t> Write(std::string_view bytes);

  // Whether a TLS server has offered to resume this session, as it does only for a client that it accepts.
  bool IsResumable() const;

  // The one that caused the error, if any did.
  TlsAlert Alert() const { return alert_; }

  int Socket() const { return socket_.Get(); }
  // Gives up the socket of a connection without TLS.
  Descriptor TakeSocket() { return std::move(socket_); }

 private:
  Result<size_t> TlsOutcome(int result);
  tl::unexpected<Error> HandshakeError(const Error& cause) const;

  Descriptor socket_;
  bool connected_ = false;
  std::shared_ptr<ssl_st> tls_;
  std::string host_;
  TlsAlert alert_ = TlsAlert::kNone;
};

}  // namespace edgejobs::mqtt
