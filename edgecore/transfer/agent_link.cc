#include "edgecore/transfer/agent_link.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "common/base/clock.h"

namespace edgejobs::transfer {

std::string ReadLine() {
  std::string line;
  for (int next = std::getchar(); next != '\n'; next = std::getchar()) {
    if (next == EOF) std::_Exit(0);
    line += static_cast<char>(next);
  }
  return line;
}

void WriteLine(const std::string& line) {
  if (std::puts(line.c_str()) == EOF || std::fflush(stdout) != 0) std::_Exit(1);
}

Permits::Permits() {
  Take(ReadLine());
  std::thread([this] {
    for (;;) Take(ReadLine());
  }).detach();
}

void Permits::Take(const std::string& line) {
  runner::PermitDownload permit = pull::ReadPermit(line);
  const std::lock_guard lock(mutex_);
  grant_ = std::move(permit.grant);
  until_ = ReadClocks().instant + permit.lasts;
  changed_.notify_all();
}

protocol::DownloadGrant Permits::CurrentLocked() const {
  protocol::DownloadGrant grant = grant_;
  if (ReadClocks().instant < until_) return grant;
  grant.rate = 0;
  grant.peer.reset();
  return grant;
}

protocol::DownloadGrant Permits::Current() const {
  const std::lock_guard lock(mutex_);
  return CurrentLocked();
}

protocol::DownloadGrant Permits::Await(
    const std::function<bool(const protocol::DownloadGrant&)>& holds) const {
  std::unique_lock lock(mutex_);
  protocol::DownloadGrant grant;
  changed_.wait(lock, [&] { return holds(grant = CurrentLocked()); });
  return grant;
}

}  // namespace edgejobs::transfer
