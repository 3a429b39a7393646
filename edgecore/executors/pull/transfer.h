#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/async/subprocess.h"
#include "edgecore/executors/pull/fetch.h"
#include "edgecore/executors/pull/helper_lines.h"
#include "edgecore/runner/events.h"

namespace edgejobs::pull {

struct TransferSettings {
  std::vector<std::string> helper;  // The command that starts it. Empty if this agent has none.
  std::string containerd_config;
  std::string share;  // Where to listen for peers. Empty if the node does not share.
  bool has_own_limit = false;

  std::vector<std::string> HelperCommand(std::string_view mode) const {
    std::vector<std::string> command = helper;
    command.emplace_back(mode);
    return command;
  }
};

// What the transfers of one action share: the runner's permit, and the way back to the runner.
struct TransferChannel {
  const TransferSettings& settings;
  const PrivateKey& node_key;
  runner::RunKey run;
  std::function<void(runner::Event)> on_event;
  protocol::DownloadGrant grant;
  Instant granted_until;
};

// Has the helper bring one image's layers into the runtime, under a permit that is open. It follows the
// helper's progress and watches the disk. Destroying it kills the helper, and keeps what has arrived for the
// next.
class Transfer {
 public:
  // `done` gets the digest to pull. It is empty if the runtime is to pull all by itself, which no limit
  // forbids. Both callbacks are as for a Fetch.
  Transfer(EventLoop& loop, Runtime& runtime, TransferChannel& channel, FetchRequest request,
           std::function<bool(const Extent&)> on_extent, Runtime::Done<std::string> done);

  // The channel has a new permit.
  void OnPermit();
  // Whether the permit forbids what it is doing, or has left to the runtime.
  bool IsForbidden() const {
    return channel_.grant.is_open ? has_fallen_back_ && channel_.grant.is_limited
                                  : !has_plan_ || wants_blobs_;
  }
  FailureCause CauseOfFailure() const { return cause_; }

  // After a success, what it brought is held until this call.
  void Close(Download::Outcome outcome, std::function<void()> done) {
    download_->Close(outcome, "", std::move(done));
  }

 private:
  void StartHelper();
  void OnReport(PullReport report);
  void OnFailure(const Error& error);
  void Count(protocol::Traffic traffic);
  void StopHelper();
  void End(Result<std::string> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  EventLoop& loop_;
  Runtime& runtime_;
  TransferChannel& channel_;
  FetchRequest request_;
  std::function<bool(const Extent&)> on_extent_;
  Runtime::Done<std::string> done_;
  std::unique_ptr<Download> download_;
  std::optional<Coprocess> helper_;
  bool has_plan_ = false;
  bool wants_blobs_ = false;
  bool advanced_ = false;
  bool has_fallen_back_ = false;
  FailureCause cause_ = FailureCause::kOther;
};

// Runs the helper that serves peers, for as long as the node has tickets.
class Sharer {
 public:
  Sharer(EventLoop& loop, const Runtime& runtime, const TransferSettings& settings,
         const PrivateKey& node_key, std::function<void(runner::Event)> on_event)
      : loop_(loop),
        runtime_(runtime),
        settings_(settings),
        node_key_(node_key),
        on_event_(std::move(on_event)) {}

  void Share(const runner::Share& share);

 private:
  void OnReport(const ShareReport& report);

  EventLoop& loop_;
  const Runtime& runtime_;
  const TransferSettings& settings_;
  const PrivateKey& node_key_;
  std::function<void(runner::Event)> on_event_;
  std::optional<Coprocess> helper_;
};

}  // namespace edgejobs::pull
