#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "edgecore/containerd/client.h"

namespace edgejobs::containerd {

// A Client with a loop of its own, for a thread that may wait for each answer.
class BlockingClient {
 public:
  BlockingClient(std::vector<std::string> sockets, std::stop_token stop)
      : stop_(std::move(stop)),
        give_up_(loop_, [this] { loop_.Stop(); }),
        client_(loop_, std::move(sockets)) {}

  // Starts a call, and waits for its answer.
  template <typename T>
  Result<T> Await(const std::function<std::unique_ptr<pull::Pending>(Client&, Client::Done<T>)>& start) {
    Result<T> outcome = Invalid("the agent is stopping");
    const auto call = start(client_, [&](Result<T> answer) {
      outcome = std::move(answer);
      loop_.Stop();
    });
    const std::stop_callback on_stop(stop_,
                                     [this] { loop_.Post([this] { give_up_.SetAfter(kStopGrace); }); });
    loop_.Run();
    return outcome;
  }

  // As Client::Ask.
  template <typename Response, typename Request>
  Result<Response> Call(std::string_view method, const Request& request, const std::string& lease = "") {
    return Await<Response>([&](Client& client, Client::Done<Response> done) {
      return client.Ask<Response>(method, request, std::move(done), lease);
    });
  }

  int64_t Crashes() const { return client_.Crashes(); }

 private:
  // A stopped read must still remove its view, which would keep the image's layers on the disk.
  static constexpr Duration kStopGrace = 500ms;

  std::stop_token stop_;
  EventLoop loop_;
  Timer give_up_;
  Client client_;
};

}  // namespace edgejobs::containerd
