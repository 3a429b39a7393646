#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/kube/access.h"
#include "broker-bridge/kube/request.h"
#include "common/async/event_loop.h"

// A failed request carries the server's own message, and one of these kinds:
//
//   404            kNotFound
//   401, 403       kDenied, as is a credential that cannot be had
//   409            kConflict
//   400, 413, 422  kInvalid, as is a reply or an object that is too large
//   all else       kUnavailable: a write may or may not have happened
//
// A request is sent again only when the server has surely not acted on it: after a 429, and once with fresh
// credentials after a 401.
namespace edgejobs::kube {

// What to advise after kNotFound for one of our CRDs, and after kDenied.
inline constexpr const char* kCrdAdvice =
    "install this release's Helm chart, or apply its CRDs, which the package has in "
    "/usr/share/edgejobs/crds/";
inline constexpr const char* kRbacAdvice =
    "check the credentials, and the RBAC of the Helm chart or of the package's /usr/share/edgejobs/rbac/";

class Transport;
struct RequestControls;

// Talks to the API server from a thread of its own, where it also parses the replies. Use it only on the
// loop's thread. The loop must outlive it. Destruction is prompt, and no callback runs afterwards.
class Client {
 public:
  using OnReply = std::function<void(Result<Json>)>;

  Client(EventLoop& loop, Access access);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Calls `on_reply` once, on the loop, and never from within Send. Requests may overtake each other.
  // Sixteen are in flight at a time, and past 4,096 unfinished ones a new one fails with kUnavailable.
  void Send(Request request, OnReply on_reply);

  // Blocks the loop for up to the request's timeout, so it is for starting up and shutting down.
  Result<Json> SendAndWait(Request request);

  EventLoop& Loop() const { return loop_; }

 private:
  friend class Call;

  EventLoop& loop_;
  CallbackGuard guard_;
  std::unique_ptr<Transport> transport_;
};

// At most one request at a time, whose callbacks run on the loop. Starting another, Cancel and destruction
// all abandon it, and none of its callbacks runs afterwards. The client must outlive the Call.
class Call {
 public:
  using OnEnd = std::function<void(Reply)>;
  using OnEvents = std::function<void(const std::vector<Json>&)>;

  explicit Call(Client& client) : client_(client) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { Cancel(); }

  // With `on_events`, the reply is a stream of one JSON document a line. An empty batch comes first, when the
  // server accepts, and at most one batch waits on the loop. The request's timeout then bounds each silence,
  // and its size limit each line.
  void Start(Request request, OnEnd on_end, OnEvents on_events = nullptr);
  void Cancel();

 private:
  Client& client_;
  // Both belong to the current request.
  std::optional<CallbackGuard> guard_;
  std::shared_ptr<RequestControls> controls_;
};

// For programs that have no event loop.
class BlockingClient {
 public:
  explicit BlockingClient(Access access);
  ~BlockingClient();

  Result<Json> Send(Request request);
  // Visits each item of a List request, with one page in memory at a time: a fleet's EdgeNodes can take
  // gigabytes. The view ends with the call.
  using Visitor = std::function<void(JsonView item)>;
  Result<> ForEachItem(const Request& list, const Visitor& visit);

 private:
  std::unique_ptr<Transport> transport_;
};

}  // namespace edgejobs::kube
