#include "broker-bridge/kube/client.h"

#include "broker-bridge/kube/transport.h"

namespace edgejobs::kube {
namespace {

constexpr std::string_view kPageSize = "500";

}  // namespace

Client::Client(EventLoop& loop, Access access)
    : loop_(loop), guard_(loop), transport_(std::make_unique<Transport>(std::move(access))) {}

Client::~Client() = default;

void Client::Send(Request request, OnReply on_reply) {
  // The handler moves back to the loop, so that what it captured is destroyed there too.
  auto on_end = [guard = guard_.NewHandle(), handler = std::move(on_reply)](Reply reply) mutable {
    guard.Post([deliver = std::exchange(handler, nullptr), body = std::move(reply.body)]() mutable {
      if (deliver) deliver(std::move(body));
    });
  };
  transport_->Submit({std::move(request), std::move(on_end)});
}

Result<Json> Client::SendAndWait(Request request) { return transport_->SubmitAndWait(std::move(request)); }

void Call::Start(Request request, OnEnd on_end, OnEvents on_events) {
  Cancel();
  const CallbackGuard::Handle guard = guard_.emplace(client_.Loop()).NewHandle();
  Exchange exchange{std::move(request)};
  controls_ = exchange.controls;
  exchange.on_end = [guard, handler = std::move(on_end)](Reply reply) {
    guard.Post([handler, ended = std::move(reply)]() mutable { handler(std::move(ended)); });
  };
  if (on_events) {
    exchange.on_events = [this, guard, handler = std::move(on_events)](std::vector<Json> events) {
      guard.Post([this, guard, handler, batch = std::move(events)] {
        handler(batch);
        if (!guard.IsAlive()) return;
        controls_->busy = false;
        client_.transport_->Wake();
      });
    };
  }
  client_.transport_->Submit(std::move(exchange));
}

void Call::Cancel() {
  if (!controls_) return;
  guard_.reset();
  std::exchange(controls_, nullptr)->cancelled = true;
  client_.transport_->Wake();
}

BlockingClient::BlockingClient(Access access) : transport_(std::make_unique<Transport>(std::move(access))) {}

BlockingClient::~BlockingClient() = default;

Result<Json> BlockingClient::Send(Request request) {
  // A person may have to log in first, and that is not the server's time.
  request.timeout += transport_->PluginTimeout();
  return transport_->SubmitAndWait(std::move(request));
}

Result<> BlockingClient::ForEachItem(const Request& list, const Visitor& visit) {
  std::string next;
  do {
    Request request = Request(list).With("continue", next);
    request.query.emplace("limit", kPageSize);
    const Result<Json> page = Send(std::move(request));
    if (!page) return Forward(page);
    for (const JsonView item : (*page)["items"].Items()) visit(item);
    next = (*page)["metadata"]["continue"].String();
  } while (!next.empty());
  return {};
}

}  // namespace edgejobs::kube
