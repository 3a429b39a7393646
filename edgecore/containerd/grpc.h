#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::containerd {

struct GrpcRequest {
  std::string socket;
  std::string method;  // "runtime.v1.ImageService/PullImage"
  std::string message;
  std::vector<std::string> metadata;  // Each "name: value".
  Duration deadline{0};               // Zero is none.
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

// Unary gRPC calls over Unix sockets. One thread serves all calls, and lives only
// while there are any. Only for use on the loop's thread, and it must outlive its calls.
class Grpc {
 public:
  explicit Grpc(EventLoop& loop);
  Grpc(const Grpc&) = delete;
  Grpc& operator=(const Grpc&) = delete;
  ~Grpc();

  // `done` is called later, on the loop.
  std::unique_ptr<pull::Pending> Call(const GrpcRequest& request, std::function<void(GrpcReply)> done);

 private:
  class Transfer;
  class Ticket;
  using Transfers = std::vector<std::shared_ptr<Transfer>>;

  void Serve();
  bool TakeChanges(Transfers& active);
  void DeliverFinished(Transfers& active);
  void Sleep(const Transfers& active);

  EventLoop& loop_;
  Descriptor wake_;
  std::thread thread_;

  std::mutex mutex_;
  Transfers incoming_;    // Guarded by mutex_.
  bool serving_ = false;  // Guarded by mutex_.
};

}  // namespace edgejobs::containerd
