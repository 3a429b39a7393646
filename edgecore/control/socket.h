#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "common/async/event_loop.h"
#include "common/base/json.h"

// agent.sock in the state folder, by which commands on the device talk to the running agent. A connection
// carries one JSON request, {"command": ...}, and one reply, which is {"error": ...} if it failed.
namespace edgejobs::control {

// Serves only root and the agent's own user.
class Server {
 public:
  // Called on the loop.
  using Handler = std::function<Result<Json>(JsonView request)>;

  // The caller must hold the state folder's lock, since an earlier socket is replaced.
  static Result<std::unique_ptr<Server>> Open(EventLoop& loop, const std::string& state_folder,
                                              Handler handler);
  ~Server();

 private:
  Server(EventLoop& loop, Descriptor listener, Handler handler);
  void Serve(const std::stop_token& stop);
  Result<Json> Answer(const Descriptor& client, const std::stop_token& stop);

  EventLoop& loop_;
  Descriptor listener_;
  std::shared_ptr<Handler> handler_;  // Posted work holds it weakly.
  std::jthread thread_;
};

// For a request that the agent answers without writing anything.
inline constexpr Duration kQuestionPatience = 5s;

// Blocks until the agent has answered. Gives kNotFound if none listens.
Result<Json> Ask(const std::string& state_folder, JsonView request, Duration patience);

}  // namespace edgejobs::control
