#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/messages.h"

// A diagnosis as JSON. Messages, the agent's socket, an EdgeNode's status and `-o json` all have these
// fields.
namespace edgejobs::protocol {

// For each of the findings, the runs and the log, as JSON. A log by itself may take the room of all three.
inline constexpr size_t kDiagnosisPartBytesMax = size_t{20} << 10;

// "ok", "warning", "failed" or "skipped".
std::string_view NameOf(Finding::Verdict verdict);
bool HasFailure(const std::vector<Finding>& findings);

Json WriteFindings(const std::vector<Finding>& findings);
// A verdict that only a newer agent knows reads as a warning.
std::vector<Finding> ReadFindings(JsonView array);

Json WriteRuns(const std::vector<RunSummary>& runs);
// Leaves out a run that has no valid name, or a kind that only a newer agent knows.
std::vector<RunSummary> ReadRuns(JsonView array);

// Adds `findings`, `runs` and `log` to an object. Where a part is over its limit, the first findings and runs
// stay, and the last lines of the log.
void WriteDiagnosis(const Diagnosis& diagnosis, Json& object);
// All but the nonce.
Diagnosis ReadDiagnosis(JsonView object);

// Its own nonce stays readable. A target's log is a diagnosis with no runs, and a finding only if it failed.
Diagnosis Seal(const Diagnosis& diagnosis, const PublicKey& recipient);
Result<Diagnosis> UnsealDiagnosis(std::string_view sealed, const PrivateKey& key);

// `sealFor` and `logs`, in a message and in an EdgeNode's status. The reader leaves out the nonce.
void WriteDiagnose(const Diagnose& request, Json& object);
Result<Diagnose> ReadDiagnose(JsonView object);

// A diagnosis for a terminal, the same on the device and in kubectl.

// A table, and under it what to do about each finding that has a remedy.
std::string FormatFindings(const std::vector<Finding>& findings);
std::string FormatRuns(const std::vector<RunSummary>& runs);

}  // namespace edgejobs::protocol
