#pragma once

#include <deque>
#include <map>
#include <optional>

#include "common/base/overloaded.h"
#include "common/base/text.h"
#include "edgecore/runner/runner.h"

namespace edgejobs::test {

// Drives a Runner with a journal in memory. Each call returns the effects as text, such as
// "save a; send a InProgress Check; start a Pull". A job's uid is its name.
class RunnerHost {
 public:
  RunnerHost() { Restart(); }

  static protocol::RunRef RunOf(const std::string& job) { return {{.name = job, .uid = job}, 1}; }

  std::string Step(runner::Event event) {
    transcript_.clear();
    for (Feed(std::move(event)); !effects_.empty(); effects_.pop_front()) Perform(effects_.front());
    return Join(transcript_, "; ");
  }

  std::string Receive(protocol::Body body) { return Step(runner::Received{std::move(body)}); }
  std::string Task(const std::string& job, const std::string& logins = "") {
    return Receive(protocol::Task{RunOf(job), {.images = {"app"}}, logins});
  }
  std::string Cancel(const std::string& job) { return Receive(protocol::Cancel{RunOf(job)}); }
  std::string Close(const std::string& job) { return Receive(protocol::Close{RunOf(job)}); }
  std::string End(const std::string& job, protocol::Action action, runner::Verdict verdict = {true}) {
    return Step(runner::ActionEnded{{job, 1}, action, std::move(verdict)});
  }

  // Moves the clock to the next wake.
  std::string Wake() {
    now.instant = std::max(now.instant, runner->NextWake());
    return Step(runner::Tick{});
  }

  // A crash, a new start and a new connection.
  std::string Restart() {
    runner::Memory memory{.closed = closed_, .bytes_pulled = bytes_pulled_, .trust = trust, .plans = plans};
    for (const auto& [key, entry] : open) memory.open.push_back(entry);
    runner.emplace(settings, std::move(memory), Random(++seed_));
    return Step(runner::Connected{});
  }

  runner::Settings settings{"v1", "amd64", 1h};
  std::optional<runner::Runner> runner;
  Now now{Instant(1h), {}};
  std::optional<std::string> disk_fault;
  std::map<runner::RunKey, runner::Entry> open;
  runner::TrustState trust;
  runner::PlanMemory plans;
  protocol::InventoryReport inventory;  // The last one sent.
  protocol::TaskResult result;          // The last one sent.
  protocol::TransferRequest request;    // The last one sent.
  runner::PermitDownload permit;        // The last one given.
  protocol::Presence presence;          // The last one sent.

 private:
  void Feed(runner::Event event) {
    for (auto& effect : runner->Step(std::move(event), now)) effects_.push_back(std::move(effect));
  }

  void Perform(const runner::Effect& effect) {
    const Overloaded perform{
        [&](const runner::Save& save) {
          const runner::RunKey key = runner::KeyOf(save.entry.result.run);
          if (!disk_fault) {
            open[key] = save.entry;
            bytes_pulled_ = save.bytes_pulled;
          }
          Feed(runner::Saved{key, disk_fault});
          return (disk_fault ? "cannot save " : "save ") + key.uid;
        },
        [&](const runner::Archive& archive) {
          const runner::RunKey key = runner::KeyOf(archive.entry.result.run);
          open.erase(key);
          closed_.push_back(key);
          archived_[key] = archive.entry.result;
          return "archive " + key.uid;
        },
        [&](const runner::Recall& recall) {
          Feed(runner::Recalled{archived_.at(recall.run)});
          return "recall " + recall.run.uid;
        },
        [](const runner::Start& start) {
          return std::string(Trim(fmt::format("start {} {} {}", start.run.job.uid, NameOf(start.action),
                                              start.sealed_credentials)));
        },
        [](const runner::RenewCredentials& renewal) {
          return "renew " + renewal.run.uid + " " + renewal.sealed_credentials;
        },
        [](const runner::Stop& stop) { return "stop " + stop.run.uid; },
        [](const runner::CheckHealth& check) { return "check health of " + check.target; },
        [&](const runner::Send& send) { return Sent(send.body); },
        [](const runner::DeliverEcho& delivery) { return "deliver echo " + delivery.echo.nonce; },
        [](runner::CheckSelf) { return std::string("check self"); },
        [](const runner::SendDiagnosis& send) {
          return (send.request.logs ? "logs " : "diagnosis ") + send.request.nonce;
        },
        [&](const runner::SaveTrust& save) {
          if (!disk_fault) trust = save.state;
          Feed(runner::TrustSaved{disk_fault});
          return std::string(disk_fault ? "cannot save trust" : "save trust");
        },
        [](const runner::InspectCertificate& inspect) { return "inspect " + inspect.pem; },
        [](const runner::RejectRenewal& rejection) { return "reject renewal: " + rejection.reason; },
        [&](runner::Reconnect) {
          Feed(runner::Disconnected{});
          return std::string("reconnect");
        },
        [&](const runner::SavePlans& save) {
          if (!disk_fault) plans = save.plans;
          Feed(runner::PlansSaved{disk_fault});
          return std::string(disk_fault ? "cannot save plans" : "save plans");
        },
        [](const runner::TakeInventory&) { return std::string("look"); },
        [](runner::AbandonInventory) { return std::string("abandon the look"); },
        [&](const runner::PermitDownload& given) {
          permit = given;
          const protocol::DownloadGrant& grant = given.grant;
          const std::string source = grant.peer ? grant.peer->name : std::to_string(grant.rate);
          return fmt::format("permit {} {}", grant.run.job.uid, grant.is_open ? source : "closed");
        },
        [](const runner::Share& share) { return fmt::format("share with {}", share.tickets.size()); },
        [](const log::Line&) { return std::string(); }};
    if (std::string line = std::visit(perform, effect); !line.empty()) transcript_.push_back(line);
  }

  std::string Sent(const protocol::Body& body) {
    if (const auto* pong = std::get_if<protocol::Pong>(&body)) {
      presence = pong->presence;
      return "pong " + pong->nonce;
    }
    if (const auto* sent = std::get_if<protocol::Presence>(&body)) {
      presence = *sent;
      return "presence";
    }
    if (const auto* report = std::get_if<protocol::HealthReport>(&body)) {
      return fmt::format("report {} {}", report->nonce, report->healthy ? "healthy" : report->reason);
    }
    if (const auto* report = std::get_if<protocol::InventoryReport>(&body)) {
      inventory = *report;
      return report->inventory.inventory ? "inventory" : "inventory's hash";
    }
    if (const auto* sent = std::get_if<protocol::TransferRequest>(&body)) {
      request = *sent;
      return "ask for a grant";
    }
    if (const auto* shown = std::get_if<protocol::Certificate>(&body)) return "show " + shown->pem;
    constexpr std::array kOutcomes{"InProgress", "Successful", "Failure", "Cancelled"};
    result = std::get<protocol::TaskResult>(body);
    std::string line =
        fmt::format("send {} {}", result.run.job.uid, kOutcomes.at(static_cast<size_t>(result.outcome)));
    for (const auto& done : result.progress.actions) {
      line += fmt::format(" {}{}", done.succeeded ? "" : "!", NameOf(done.action));
    }
    if (result.hold) {
      constexpr std::array kNeeds{"", " unconfirmed", " unconfirmed locally"};
      line += fmt::format(" | {} {}{}", NameOf(result.hold->point.before), result.hold->point.lapses,
                          kNeeds.at(static_cast<size_t>(result.hold->needs)));
    }
    return result.bytes_pulled == 0 ? line : fmt::format("{} {}B", line, result.bytes_pulled);
  }

  uint64_t seed_ = 0;
  std::vector<runner::RunKey> closed_;
  std::map<runner::RunKey, protocol::TaskResult> archived_;
  int64_t bytes_pulled_ = 0;
  std::deque<runner::Effect> effects_;
  std::vector<std::string> transcript_;
};

}  // namespace edgejobs::test
