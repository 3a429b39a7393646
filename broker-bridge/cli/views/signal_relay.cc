#include "broker-bridge/cli/views/signal_relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "common/base/invariant.h"

namespace edgejobs::cli {
namespace {

std::atomic<int> relay_pipe = -1;

void PassOn(int signal) {
  const int saved_errno = errno;
  const char number = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t written = write(relay_pipe, &number, 1);
  errno = saved_errno;
}

}  // namespace

SignalRelay::SignalRelay(EventLoop& loop, const std::vector<int>& signals,
                         const std::function<void(int)>& on_signal)
    : watch_(loop, [this, on_signal] {
        if (char number = 0; read(reading_.Get(), &number, 1) == 1) on_signal(number);
      }) {
  std::array<int, 2> ends{};
  Invariant(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0, "signals have a pipe to the loop");
  reading_ = Descriptor(ends[0]);
  writing_ = Descriptor(ends[1]);
  relay_pipe = writing_.Get();
  struct sigaction relayed {};
  relayed.sa_handler = PassOn;
  relayed.sa_flags = SA_RESTART;
  for (const int signal : signals) {
    sigaction(signal, nullptr, &saved_[signal]);
    if (saved_[signal].sa_handler != SIG_IGN) sigaction(signal, &relayed, nullptr);
  }
  watch_.Set(reading_.Get(), DescriptorWatch::For::kReading);
}

SignalRelay::~SignalRelay() {
  for (const auto& [signal, action] : saved_) sigaction(signal, &action, nullptr);
  relay_pipe = -1;
}

}  // namespace edgejobs::cli
