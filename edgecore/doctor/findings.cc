#include "edgecore/doctor/findings.h"

#include <algorithm>

namespace edgejobs::doctor {

using enum Finding::Verdict;

Finding Check::Ok(std::string detail) const { return {{std::string(name), kOk, std::move(detail)}}; }

Finding Check::Skipped(std::string why) const { return {{std::string(name), kSkipped, std::move(why)}}; }

Finding Check::Warning(std::string detail, std::string remedy) const {
  return {{std::string(name), kWarning, std::move(detail), std::move(remedy)}};
}

Finding Check::Failed(std::string detail, std::string remedy) const {
  return {{std::string(name), kFailed, std::move(detail), std::move(remedy)}};
}

Finding Check::FailedWith(std::string_view message, std::string remedy) const {
  constexpr std::string_view kSeparator = "; ";
  const size_t end = message.find(kSeparator);
  if (end != std::string_view::npos) remedy = message.substr(end + kSeparator.size());
  return Failed(std::string(message.substr(0, end)), std::move(remedy));
}

void Append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

std::vector<protocol::Finding> ToProtocol(const Findings& findings) {
  return {findings.begin(), findings.end()};
}

Finding WithEnrollAgain(Finding finding, std::string_view node) {
  finding.remedy +=
      fmt::format("run `kubectl edgejobs enroll {} --replace`, and install the new join file", node);
  finding.fix = Fix::kEnrollAgain;
  return finding;
}

Finding WithRestart(Finding finding) {
  finding.remedy = "restart the agent";
  finding.fix = Fix::kRestartAgent;
  return finding;
}

void PreferRestart(Findings& findings) {
  if (std::ranges::find(findings, Fix::kRestartAgent, &Finding::fix) == findings.end()) return;
  for (Finding& finding : findings) {
    if (finding.fix == Fix::kEnrollAgain) finding = WithRestart(finding);
  }
}

}  // namespace edgejobs::doctor
