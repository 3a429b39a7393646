#include "edgecore/runner/replay_limits.h"

#include <algorithm>
#include <utility>

namespace edgejobs::runner {

void HealthQueue::On(const protocol::HealthCheck& check) {
  const auto answer = std::ranges::find(answers_, check.nonce, &protocol::HealthReport::nonce);
  if (answer != answers_.end()) return context_.Emit(Send{*answer});
  if (waiting_.size() == kWaitingMax || std::ranges::find(waiting_, check) != waiting_.end()) return;
  waiting_.push_back(check);
  if (waiting_.size() == 1) context_.Emit(CheckHealth{check.target});
}

void HealthQueue::On(const HealthChecked& checked) {
  if (waiting_.empty()) return;
  if (answers_.size() == kAnswersMax) answers_.erase(answers_.begin());
  answers_.push_back({waiting_.front().nonce, checked.healthy, checked.reason});
  waiting_.erase(waiting_.begin());
  context_.Emit(Send{answers_.back()});
  if (!waiting_.empty()) context_.Emit(CheckHealth{waiting_.front().target});
}

void DiagnosisLimiter::On(const protocol::Diagnose& request) {
  if (std::ranges::count(answered_, request.nonce) >= kAnswersPerNonceMax) return;
  unanswered_ = request;
  check_due_ = pace_.NextAllowed();
}

void DiagnosisLimiter::On(Tick) {
  if (check_due_ > context_.now.instant) return;
  check_due_ = kNever;
  // Logs need no checks.
  unanswered_ && unanswered_->logs ? On(SelfChecked{}) : context_.Emit(CheckSelf{});
}

void DiagnosisLimiter::On(SelfChecked) {
  if (!unanswered_ || context_.now.instant < pace_.NextAllowed()) return;
  check_due_ = kNever;
  pace_.OnAnswered(context_.now.instant);
  if (answered_.size() == kNoncesMax) answered_.pop_front();
  answered_.push_back(unanswered_->nonce);
  context_.Emit(SendDiagnosis{*std::exchange(unanswered_, std::nullopt)});
}

}  // namespace edgejobs::runner
