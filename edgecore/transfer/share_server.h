#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "edgecore/executors/pull/helper_lines.h"

struct MHD_Daemon;

namespace edgejobs::transfer {

// Gives blobs of the content store to the holders of tickets: the registry's GET of a blob, with Range, over
// TLS. The adapter for libmicrohttpd. It answers on threads of its own.
class ShareServer {
 public:
  ShareServer(const PrivateKey& key, std::string socket) : key_(key), socket_(std::move(socket)) {}
  ShareServer(const ShareServer&) = delete;
  ShareServer& operator=(const ShareServer&) = delete;
  ~ShareServer();

  // `address` is as in a ShareOrder. Gives the addresses that peers may try, the likeliest first.
  Result<std::vector<std::string>> Listen(const std::string& address);
  void SetTickets(runner::Share share);

 private:
  struct Callbacks;

  bool Admits(std::string_view authorization, const std::string& digest) const;

  const PrivateKey key_;
  const std::string socket_;
  MHD_Daemon* daemon_ = nullptr;
  mutable std::mutex mutex_;
  std::vector<protocol::Ticket> tickets_;  // Guarded by mutex_.
  Instant until_;                          // Guarded by mutex_.
};

}  // namespace edgejobs::transfer
