#include "common/protocol/diagnosis.h"

#include <algorithm>

#include "common/base/enum_names.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/protocol/codec.h"

namespace edgejobs::protocol {
namespace {

constexpr EnumNames<Finding::Verdict, 4> kVerdicts{{"ok", "warning", "failed", "skipped"}};
constexpr size_t kLabelBytesMax = 128;

// The first items, as many as fit.
std::vector<JsonView> Fitting(std::vector<JsonView> items, size_t bytes_max = kDiagnosisPartBytesMax) {
  size_t bytes = 0;
  const auto excess = std::ranges::find_if(items, [&](JsonView item) {
    bytes += item.Dump().size() + 1;
    return bytes > bytes_max;
  });
  items.erase(excess, items.end());
  return items;
}

Json ArrayOf(const std::vector<JsonView>& items) { return Json::ArrayOf(items, std::identity()); }

Json WriteLog(const std::vector<std::string>& log, size_t bytes_max) {
  Json newest_first = Json::Array();
  for (auto line = log.rbegin(); line != log.rend(); ++line)
    newest_first.Add(Shorten(*line, kReasonBytesMax));
  std::vector<JsonView> kept = Fitting(newest_first.View().Items(), bytes_max);
  std::ranges::reverse(kept);
  return ArrayOf(kept);
}

}  // namespace

std::string_view NameOf(Finding::Verdict verdict) { return kVerdicts.Of(verdict); }

bool HasFailure(const std::vector<Finding>& findings) {
  return std::ranges::count(findings, Finding::Verdict::kFailed, &Finding::verdict) > 0;
}

Json WriteFindings(const std::vector<Finding>& findings) {
  return Json::ArrayOf(findings, [](const Finding& finding) {
    Json object = Json::Object({{"check", Shorten(finding.check, kLabelBytesMax)},
                                {"verdict", NameOf(finding.verdict)},
                                {"detail", Shorten(finding.detail, kReasonBytesMax)}});
    object.SetIfAny("remedy", Shorten(finding.remedy, kReasonBytesMax));
    return object;
  });
}

std::vector<Finding> ReadFindings(JsonView array) {
  std::vector<Finding> findings;
  for (const JsonView item : array.Items()) {
    findings.push_back({item["check"].String(),
                        kVerdicts.Parse(item["verdict"].String()).value_or(Finding::Verdict::kWarning),
                        item["detail"].String(), item["remedy"].String()});
  }
  return findings;
}

Json WriteRuns(const std::vector<RunSummary>& runs) {
  return Json::ArrayOf(runs, [](const RunSummary& summary) {
    Json object = Json::Object({{"state", Shorten(summary.state, kLabelBytesMax)}});
    WriteRun(summary.run, object);
    object.SetIfAny("time", Shorten(summary.time, kLabelBytesMax))
        .SetIfAny("reason", Shorten(summary.reason, kReasonBytesMax));
    return object;
  });
}

std::vector<RunSummary> ReadRuns(JsonView array) {
  std::vector<RunSummary> runs;
  for (const JsonView item : array.Items()) {
    if (auto run = ReadRun(item))
      runs.push_back(
          {*std::move(run), item["state"].String(), item["time"].String(), item["reason"].String()});
  }
  return runs;
}

void WriteDiagnosis(const Diagnosis& diagnosis, Json& object) {
  object.Set("findings", ArrayOf(Fitting(WriteFindings(diagnosis.findings).View().Items())));
  object.Set("runs", ArrayOf(Fitting(WriteRuns(diagnosis.runs).View().Items())));
  const size_t parts = diagnosis.findings.empty() && diagnosis.runs.empty() ? 3 : 1;
  object.Set("log", WriteLog(diagnosis.log, parts * kDiagnosisPartBytesMax));
}

Diagnosis ReadDiagnosis(JsonView object) {
  return {.findings = ReadFindings(object["findings"]),
          .runs = ReadRuns(object["runs"]),
          .log = object["log"].Strings()};
}

Diagnosis Seal(const Diagnosis& diagnosis, const PublicKey& recipient) {
  Json content;
  WriteDiagnosis(diagnosis, content);
  return {.nonce = diagnosis.nonce, .sealed = recipient.Seal(content.Dump())};
}

Result<Diagnosis> UnsealDiagnosis(std::string_view sealed, const PrivateKey& key) {
  const auto content = UnsealJson(sealed, key);
  if (!content) return Forward(content);
  return ReadDiagnosis(*content);
}

void WriteDiagnose(const Diagnose& request, Json& object) {
  if (request.seal_for) object.Set("sealFor", request.seal_for->ToText());
  if (request.logs)
    object.Set("logs",
               Json::Object({{"lines", request.logs->lines}}).SetIfAny("target", request.logs->target));
}

Result<Diagnose> ReadDiagnose(JsonView object) {
  const JsonView logs = object["logs"];
  if (!object["sealFor"].Exists() && !logs.Exists()) return Diagnose();
  const auto key = PublicKey::FromText(object["sealFor"].String());
  if (!key) return key.error().In("sealFor");
  if (!logs.Exists()) return Diagnose{.seal_for = *key};
  const LogQuery query{logs["target"].String(), logs["lines"].Integer()};
  if (query.lines < 1 || query.lines > LogQuery::kLinesMax ||
      (!query.target.empty() && !IsObjectName(query.target)))
    return Invalid("logs must have 1 to {} lines, and a valid target", LogQuery::kLinesMax);
  return Diagnose{.seal_for = *key, .logs = query};
}

std::string FormatFindings(const std::vector<Finding>& findings) {
  Table table{{"CHECK", "RESULT", "DETAIL"}};
  std::string remedies;
  for (const Finding& finding : findings) {
    const bool failed = finding.verdict == Finding::Verdict::kFailed;
    table.push_back(
        {finding.check, failed ? "FAILED" : std::string(NameOf(finding.verdict)), finding.detail});
    if (!finding.remedy.empty())
      remedies += fmt::format("  {}: {}\n", Printable(finding.check), Printable(finding.remedy));
  }
  return FormatTable(table) + (remedies.empty() ? "" : "\nTo fix:\n" + remedies);
}

std::string FormatRuns(const std::vector<RunSummary>& runs) {
  if (runs.empty()) return "This node has not run any job.\n";
  Table table{{"JOB", "KIND", "RUN", "STATE", "TIME", "DETAIL"}};
  for (const auto& [run, state, time, reason] : runs) {
    table.push_back({run.job.name, std::string(InfoOf(run.job.kind).name), std::to_string(run.number), state,
                     time.empty() ? "-" : time, reason});
  }
  return FormatTable(table);
}

}  // namespace edgejobs::protocol
