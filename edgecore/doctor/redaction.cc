#include "edgecore/doctor/redaction.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/mqtt/route.h"
#include "edgecore/host/masking.h"
#include "edgecore/targets/service.h"

namespace edgejobs::doctor {
namespace {

constexpr size_t kNone = std::string::npos;

std::vector<std::string> SecretsOf(const JoinFile& join) {
  std::vector<std::string> secrets{join.node_key.ToText(), join.broker.password};
  for (const std::string_view line : Split(join.broker.key_pem, '\n')) {
    if (!line.starts_with("-----")) secrets.emplace_back(Trim(line));
  }
  for (const mqtt::Route& route : mqtt::PlanRoutes(join.broker).value_or(std::vector<mqtt::Route>())) {
    if (!route.proxy || route.proxy->credentials.empty()) continue;
    const std::string credentials = route.proxy->credentials.substr(0, route.proxy->credentials.size() - 1);
    // With no colon, the whole of it is a token.
    const std::string password = credentials.substr(credentials.find(':') + 1);
    secrets.insert(secrets.end(), {password, PercentDecode(password), ToBase64(PercentDecode(credentials))});
  }
  return secrets;
}

std::string MaskUrl(std::string rest) {
  if (const size_t query = rest.find('?'); query != kNone) rest.replace(query + 1, kNone, edgecore::kMask);
  if (const size_t at = rest.rfind('@', rest.find('/')); at != kNone) rest.replace(0, at, edgecore::kMask);
  return rest;
}

std::string MaskUrls(std::string text) {
  constexpr std::string_view kAfterScheme = "://";
  for (size_t start = text.find(kAfterScheme); start != kNone; start = text.find(kAfterScheme, start)) {
    start += kAfterScheme.size();
    const size_t length = std::min(text.find_first_of(" \"\n", start), text.size()) - start;
    text.replace(start, length, MaskUrl(text.substr(start, length)));
  }
  return text;
}

}  // namespace

void Redact(protocol::Diagnosis& diagnosis, const JoinFile& join) {
  const std::vector<std::string> secrets = SecretsOf(join);
  const auto clean = [&](std::string& text) {
    text = MaskUrls(edgecore::Mask(targets::WithoutOutput(text), secrets));
  };
  for (protocol::Finding& finding : diagnosis.findings) {
    clean(finding.detail);
    clean(finding.remedy);
  }
  for (protocol::RunSummary& run : diagnosis.runs) clean(run.reason);
  std::ranges::for_each(diagnosis.log, clean);
}

}  // namespace edgejobs::doctor
