#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/async/event_loop.h"
#include "common/base/files.h"
#include "common/base/json.h"

// How commands on the device talk to the running agent, on agent.sock in the state directory. A
// connection carries one JSON request, {"command": ...}, and one reply, which is {"error": ...} if it failed.
namespace edgejobs::control {

// Serves one connection at a time, on the loop, and only root and the agent's own user.
class Server {
 public:
  using Handler = std::function<Result<Json>(JsonView request)>;

  // The caller must hold the state directory's lock, since an earlier socket is replaced.
  static Result<std::unique_ptr<Server>> Open(EventLoop& loop, const std::string& state_directory,
                                              Handler handler);

 private:
  Server(EventLoop& loop, Descriptor listener, Handler handler);
  void AwaitClient();
  void OnReady();
  void OnTimeout();
  void Accept();
  void ReadRequest();
  void Reply(const Result<Json>& reply);
  void WriteReply();

  const Descriptor listener_;
  const Handler handler_;
  Descriptor client_;
  std::string request_;  // As far as it has come.
  std::string unsent_;   // Of the reply. Empty until there is one.
  DescriptorWatch watch_;
  Timer timeout_;
};

// For a request that the agent answers without writing anything.
inline constexpr Duration kQueryTimeout = 5s;

// Blocks until the agent has answered. Gives kNotFound if none listens.
Result<Json> Ask(const std::string& state_directory, JsonView request, Duration timeout);

}  // namespace edgejobs::control
