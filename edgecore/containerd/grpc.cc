#include "edgecore/containerd/grpc.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "edgecore/containerd/exchange.h"

namespace edgejobs::containerd {
namespace {

constexpr Duration kSleepMax = 10s;

}  // namespace

// One call.
class Grpc::Transfer {
 public:
  std::unique_ptr<Exchange> exchange;   // Only for the serving thread, from Grpc::Call on.
  std::function<void(GrpcReply)> done;  // Only for the loop's thread.
  std::atomic<bool> cancelled = false;
};

class Grpc::Ticket : public pull::Pending {
 public:
  Ticket(int wake, std::shared_ptr<Transfer> transfer) : wake_(wake), transfer_(std::move(transfer)) {}
  ~Ticket() override {
    transfer_->done = nullptr;
    transfer_->cancelled = true;
    eventfd_write(wake_, 1);
  }

 private:
  int wake_;
  std::shared_ptr<Transfer> transfer_;
};

Grpc::Grpc(EventLoop& loop) : loop_(loop), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  Invariant(static_cast<bool>(wake_), "the gRPC thread has a descriptor to wake it");
}

Grpc::~Grpc() {
  if (thread_.joinable()) thread_.join();
}

std::unique_ptr<pull::Pending> Grpc::Call(const GrpcRequest& request, std::function<void(GrpcReply)> done) {
  auto transfer = std::make_shared<Transfer>();
  transfer->exchange = std::make_unique<Exchange>(request);
  transfer->done = std::move(done);

  const std::lock_guard lock(mutex_);
  incoming_.push_back(transfer);
  if (serving_) {
    eventfd_write(wake_.Get(), 1);
  } else {
    if (thread_.joinable()) thread_.join();
    serving_ = true;
    thread_ = std::thread([this] { Serve(); });
  }
  return std::make_unique<Ticket>(wake_.Get(), std::move(transfer));
}

void Grpc::Serve() {
  for (Transfers active; TakeChanges(active);) {
    DeliverFinished(active);
    if (!active.empty()) Sleep(active);
  }
}

// Takes on new calls and drops cancelled ones. If none is left, the thread must end without another lock.
bool Grpc::TakeChanges(Transfers& active) {
  const std::lock_guard lock(mutex_);
  for (auto& transfer : std::exchange(incoming_, {})) active.push_back(std::move(transfer));
  std::erase_if(active, [](const auto& transfer) { return transfer->cancelled.load(); });
  serving_ = !active.empty();
  return serving_;
}

void Grpc::DeliverFinished(Transfers& active) {
  std::erase_if(active, [this](const std::shared_ptr<Transfer>& transfer) {
    std::optional<GrpcReply> reply = transfer->exchange->Advance();
    if (!reply) return false;
    transfer->exchange.reset();
    loop_.Post([transfer, reply = *std::move(reply)]() mutable {
      // Moved out first, because the callback may destroy its ticket.
      if (const auto done = std::exchange(transfer->done, nullptr)) done(std::move(reply));
    });
    return true;
  });
}

void Grpc::Sleep(const Transfers& active) {
  std::vector<pollfd> watched{{wake_.Get(), POLLIN, 0}};
  Instant due = kNever;
  for (const auto& transfer : active) {
    watched.push_back(transfer->exchange->Interest());
    due = std::min(due, transfer->exchange->Deadline());
  }
  const Duration wait = std::clamp(due - ReadClocks().instant, 0ms, kSleepMax);
  poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
  eventfd_t wakes = 0;
  eventfd_read(wake_.Get(), &wakes);
}

}  // namespace edgejobs::containerd
