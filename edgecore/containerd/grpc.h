#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

struct nghttp2_session;

// gRPC calls over Unix sockets: the adapter for nghttp2.
namespace edgejobs::containerd {

struct GrpcRequest {
  std::string socket;
  std::string method;  // "runtime.v1.ImageService/PullImage"
  std::string message;
  std::vector<std::string> metadata;  // Each "name: value".
  Duration deadline{0};               // From the first Advance, which sends the call. Zero is none.
  bool sends_stream = false;          // Further messages follow.
  bool gets_stream = false;           // The reply has only a status, and TakeMessage gives the messages.
};

struct GrpcReply {
  // The status codes that we tell apart.
  static constexpr int64_t kOk = 0;
  static constexpr int64_t kUnknown = 2;
  static constexpr int64_t kNotFound = 5;
  static constexpr int64_t kAlreadyExists = 6;
  static constexpr int64_t kUnimplemented = 12;
  static constexpr int64_t kUnavailable = 14;  // Also for a connection that failed or broke.

  int64_t status = kOk;
  std::string message;   // The response, or else what went wrong.
  bool cut_off = false;  // containerd took the call, and never answered it.
};

// One gRPC call on a connection of its own, so that destroying it cancels just that call. It never blocks.
class GrpcCall {
 public:
  explicit GrpcCall(const GrpcRequest& request);
  GrpcCall(const GrpcCall&) = delete;
  GrpcCall& operator=(const GrpcCall&) = delete;

  // Moves what bytes it can, and gives the reply once the call has ended.
  std::optional<GrpcReply> Advance();

  void Send(std::string_view message);
  std::optional<std::string> TakeMessage();

  // What to wait for before the next Advance, and until when at most.
  int Socket() const { return socket_.Get(); }
  bool WantsToWrite() const;
  Instant Deadline() const { return deadline_; }

 private:
  struct Callbacks;

  void Submit(const GrpcRequest& request);
  GrpcReply Reply() const;

  const Duration time_limit_;
  const bool sends_stream_;
  const bool gets_stream_;
  Instant deadline_ = kNever;
  const Descriptor socket_;
  std::shared_ptr<nghttp2_session> session_;
  std::string unsent_;
  std::string response_;
  std::optional<int64_t> status_;
  std::string status_text_;
  bool ended_ = false;
};

// Runs a GrpcCall on the loop. `done` is called later, and may destroy the call.
std::unique_ptr<pull::Pending> CallGrpc(EventLoop& loop, const GrpcRequest& request,
                                        std::function<void(GrpcReply)> done);

}  // namespace edgejobs::containerd
