// What bridges may send, and what nodes may do and say.

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"
#include "tests/simulation/world/workload.h"

namespace edgejobs::simulation {

using protocol::ActionRecord;
using protocol::Outcome;

void Checks::OnOrder(const std::string& bridge, const protocol::Message& order) {
  CheckNotRevoked(bridge, order);
  if (const auto* task = std::get_if<protocol::Task>(&order.body)) {
    if (task->spec.images.size() > 1) timeline_.Tally("wide task sent");
    timeline_.Require(PartOf(order.node, task->run).ever_had_slot, Rule::kSlots,
                      "{} is sent {}, but no stored status gave it a slot", order.node, Label(task->run));
  }
  if (const auto* go_ahead = std::get_if<protocol::GoAhead>(&order.body))
    CheckGoAhead(bridge, order.node, *go_ahead);
  if (const auto* cancel = std::get_if<protocol::Cancel>(&order.body))
    CheckDismissal(order.node, cancel->run, false);
  if (const auto* close = std::get_if<protocol::Close>(&order.body))
    CheckDismissal(order.node, close->run, true);
}

void Checks::CheckDismissal(const std::string& node, const protocol::RunRef& run, bool close) {
  const Job& job = JobOf(run);
  if (job.deleted || run != job.Run() || (job.rewound && !job.status.nodes.contains(node))) return;
  const ShownNode& shown = job.status.Of(node);
  const bool never_to_start = job.status.stopped && shown.phase == "Pending";
  const bool unwanted = shown.HasEnded() || never_to_start || (job.status.cancelled && !close);
  const bool nothing_to_store =
      shown.HasOutcome() || BeganTwice(node, run) || PartOf(node, run).reported.contains(Outcome::kCancelled);
  timeline_.Require(unwanted && (!close || nothing_to_store), Rule::kDismissal,
                    "{} is told to {} {}, while the stored status has it {}", node,
                    close ? "close" : "cancel", Label(run), shown.phase);
}

void Checks::OnPublic(std::string_view text) {
  timeline_.Require(text.find(kPasswordStem) == std::string_view::npos, Rule::kSecrecy,
                    "a password shows in {}", text);
}

void Checks::OnSaved(const std::string& node, const protocol::TaskResult& result) {
  Part& part = PartOf(node, result.run);
  timeline_.Require(!part.saved || !part.saved->IsFinal() || part.saved->outcome == result.outcome,
                    Rule::kFinality, "{} changes its saved outcome of {}", node, Label(result.run));
  part.saved = result;
  CheckEndOfChange(node, result);
  part.attempts.insert(result.attempt);
}

void Checks::OnStart(const std::string& node, const runner::Start& start) {
  const Part& part = PartOf(node, start.run);
  const std::string what = fmt::format("{} starts {} of {}", node, NameOf(start.action), Label(start.run));
  timeline_.Require(part.ever_had_slot, Rule::kSlots, "{}, but no stored status gave it a slot", what);
  const ShownStatus& status = JobOf(start.run).status;
  const protocol::TaskSpec& spec = start.spec;
  const std::string digest = DigestOf(spec);
  if (!digest.empty()) timeline_.Tally("digest resolved");
  const bool as_asked = ContentOf(spec) == status.goal.content && digest == status.digest &&
                        digest.empty() != status.goal.resolves_digest;
  timeline_.Require(start.run != JobOf(start.run).Run() || as_asked, Rule::kTruth,
                    "{} with a task that the bridge did not ask for", what);
  timeline_.Require(part.saved.has_value(), Rule::kJournal, "{} before it is in the journal", what);
  if (!part.saved) return;
  const bool done = std::ranges::count(part.saved->progress.actions, start.action, &ActionRecord::action) > 0;
  timeline_.Require(!done && !part.saved->IsFinal(), Rule::kJournal, "{}, whose result it has saved", what);
  CheckPassage(node, start, what);
  CheckChange(node, start, what);
}

void Checks::OnActionEnded(const std::string& node, const runner::Start& start,
                           const runner::Verdict& verdict) {
  Part& part = PartOf(node, start.run);
  part.actions_done.emplace(start.action, verdict.succeeded);
  if (verdict.ends_flow) part.had_nothing_to_do = true;
  NoteAchievement(node, start, verdict);
}

void Checks::OnReported(const std::string& node, const protocol::TaskResult& result) {
  Part& part = PartOf(node, result.run);
  part.reported.insert(result.outcome);
  if (result.hold) {
    Nonce& nonce = part.nonces[result.hold->nonce];
    nonce.passage = {StartOfAttempt(result.attempt), std::string(NameOf(result.hold->point.before))};
    nonce.issued_at = timeline_.Time();
  }
  part.attempts.insert(result.attempt);
  const std::vector<ActionRecord>& actions = result.progress.actions;
  const bool refusal = part.save_failed && result.IsFinal() && actions.empty();
  const bool saved = part.saved && part.saved->progress.actions.size() >= actions.size() &&
                     (!result.IsFinal() || part.saved->outcome == result.outcome);
  timeline_.Require(saved || refusal, Rule::kJournal, "{} reports more of {} than it has saved", node,
                    result.run.job.uid);

  const auto happened = [&](const ActionRecord& record) {
    return record.action == protocol::Action::kWaitingConfirmation ||
           part.actions_done.contains({record.action, record.succeeded});
  };
  const bool whole = (part.had_nothing_to_do || !NextAction(result.run.job.kind, actions)) &&
                     std::ranges::all_of(actions, &ActionRecord::succeeded);
  timeline_.Require(
      std::ranges::all_of(actions, happened) && (result.outcome != Outcome::kSuccessful || whole),
      Rule::kTruth, "{} reports what did not happen in {}", node, result.run.job.uid);
}

void Checks::OnJournalLost(const std::string& node) {
  devices_.at(node).change.reset();
  for (auto& [key, part] : parts_) {
    if (std::get<0>(key) == node) part.saved.reset();
  }
}

}  // namespace edgejobs::simulation
