#include "edgecore/executors/pull/transfer.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "edgecore/executors/pull/usage.h"

namespace edgejobs::pull {
namespace {

// A window may open only once a week.
constexpr Duration kTransferLifetime = 8 * 24h;

}  // namespace

Transfer::Transfer(EventLoop& loop, Runtime& runtime, TransferChannel& channel, FetchRequest request,
                   std::function<bool(const Extent&)> on_extent, Runtime::Done<std::string> done)
    : loop_(loop),
      runtime_(runtime),
      channel_(channel),
      request_(std::move(request)),
      on_extent_(std::move(on_extent)),
      done_(std::move(done)),
      download_(runtime.NewDownload(request_.image)) {
  download_->Open(kTransferLifetime,
                  [this](const Result<>& opened) { opened ? StartHelper() : End(Forward(opened)); });
}

void Transfer::StartHelper() {
  const TransferSettings& settings = channel_.settings;
  helper_.emplace(loop_, settings.HelperCommand("pull"),
                  Coprocess::Callbacks{[this](std::string_view line) { OnReport(ReadPullReport(line)); },
                                       [this](const Error& error) { OnFailure(error); }});
  helper_->Send(
      ToLine(PullOrder{request_.image, request_.credentials, channel_.node_key.ToText(), runtime_.Sockets(),
                       settings.containerd_config, download_->Lease(), !settings.share.empty(),
                       request_.needs_every_blob, request_.free_disk_percent}));
  OnPermit();
  channel_.on_event(runner::DownloadChanged{channel_.run, /*is_active=*/true});
}

void Transfer::OnPermit() {
  if (helper_)
    helper_->Send(
        ToLine(runner::PermitDownload{channel_.grant, channel_.granted_until - ReadClocks().instant}));
}

void Transfer::OnReport(PullReport report) {
  Count(report.traffic);
  if (report.has_plan) {
    has_plan_ = true;
    wants_blobs_ = !report.blobs.empty();
    advanced_ |= on_extent_(report.extent);
    if (const Result<> space = CheckDiskSpace(report.extent, request_.free_disk_percent);
        !space && report.extent.disk_bytes > 0) {
      cause_ = FailureCause::kDiskSpace;
      return OnFailure(space.error());
    }
  }
  if (report.is_rate_limited) cause_ = FailureCause::kRateLimit;
  if (report.failure) return OnFailure(*report.failure);
  if (report.digest.empty())
    return channel_.on_event(
        runner::DownloadChanged{channel_.run, true, std::move(report.blobs), std::move(report.failed_peers)});
  StopHelper();
  End(report.digest);
}

void Transfer::Count(protocol::Traffic traffic) {
  traffic.note = WithoutSecrets(traffic.note, request_.credentials);
  if (!traffic.note.empty()) log::Warning("{}: {}", request_.image, traffic.note);
  if (traffic != protocol::Traffic())
    channel_.on_event(runner::TrafficCounted{channel_.run, std::move(traffic)});
}

void Transfer::StopHelper() {
  helper_.reset();
  wants_blobs_ = false;
  channel_.on_event(runner::DownloadChanged{channel_.run, /*is_active=*/true});
}

void Transfer::OnFailure(const Error& error) {
  StopHelper();
  if (error.kind == ErrorKind::kUnavailable) return End(tl::unexpected(error));
  if (cause_ == FailureCause::kOther) cause_ = runtime_.CauseOf(error);
  // containerd may know a way to the registry that the helper does not, such as a proxy.
  if (!has_plan_ && cause_ == FailureCause::kOther && !channel_.grant.is_limited) {
    has_fallen_back_ = true;
    Count({.note = "containerd downloaded by itself, because the agent could not: " + error.message});
    return End(std::string());
  }
  using enum Download::Outcome;
  const Download::Outcome kept = advanced_ ? kAdvanced : kFruitless;
  Close(cause_ == FailureCause::kDiskSpace ? kAbandoned : kept,
        [this, error] { End(tl::unexpected(error)); });
}

void Sharer::Share(const runner::Share& share) {
  if (share.tickets.empty() || settings_.share.empty()) return helper_.reset();
  if (!helper_) {
    helper_.emplace(
        loop_, settings_.HelperCommand("share"),
        Coprocess::Callbacks{[this](std::string_view line) { OnReport(ReadShareReport(line)); },
                             [this](const Error& error) { OnReport({.failure = error.message}); }});
    helper_->Send(ToLine(ShareOrder{settings_.share, node_key_.ToText(), runtime_.Sockets()}));
  }
  helper_->Send(ToLine(share));
}

void Sharer::OnReport(const ShareReport& report) {
  if (report.addresses.empty()) {
    log::Warning("cannot share images with the site: {}", report.failure);
    helper_.reset();
  } else {
    log::Info("sharing images with the site on {}", Join(report.addresses, ", "));
  }
  on_event_(runner::SharingChanged{report.addresses});
}

}  // namespace edgejobs::pull
