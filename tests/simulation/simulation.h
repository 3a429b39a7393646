#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/enum_names.h"

// Runs the production engine, runner and codec in a small world whose every choice follows from a seed.
namespace edgejobs::simulation {

// A protocol rule that the simulated hosts break on purpose, to show that the checks notice.
enum class Sabotage {
  kNone,
  kPublishBeforeWrite,
  kWriteWithoutFence,
  kReportBeforeJournal,
  kIdentifyByName,
  kSkipSignatures,
  kNeverResend,
  kHastyTimers,
  kGoAheadBeforeWrite,
  kTakeAnyNonce,
  kIdentifyByNumber,
  kSkipAnnotation,
  kForgetKeys,
  kIgnoreNewerJobs,
  kIgnoreRevocations,
  kSkipKeyChain,
  kKeepOldKey,
  kIgnoreWindow,
  kAssumeDelivery,
  kHideBacklog,
  kStatusBeforeSets,
  kCollectNewSets,
  kParseFirst,
  kIgnoreRevisions,
  kSkipPlanAnnotation,
  kLookOnlyAfterJobs,
  kIgnoreOlderPlans,
  kKeepHighestRate,
  kIgnoreSites,
  kCountWithoutFence,
  kForgetCounted,
};
inline constexpr EnumNames<Sabotage, 31> kSabotages{{"none",
                                                     "publish-before-write",
                                                     "write-without-fence",
                                                     "report-before-journal",
                                                     "identify-by-name",
                                                     "skip-signatures",
                                                     "never-resend",
                                                     "hasty-timers",
                                                     "go-ahead-before-write",
                                                     "take-any-nonce",
                                                     "identify-by-number",
                                                     "skip-annotation",
                                                     "forget-keys",
                                                     "ignore-newer-jobs",
                                                     "ignore-revocations",
                                                     "skip-key-chain",
                                                     "keep-old-key",
                                                     "ignore-window",
                                                     "assume-delivery",
                                                     "hide-backlog",
                                                     "status-before-sets",
                                                     "collect-new-sets",
                                                     "parse-first",
                                                     "ignore-revisions",
                                                     "skip-plan-annotation",
                                                     "look-only-after-jobs",
                                                     "ignore-older-plans",
                                                     "keep-highest-rate",
                                                     "ignore-sites",
                                                     "count-without-fence",
                                                     "forget-counted"}};

enum class Rule {
  kSlots,
  kHolds,
  kWholeness,
  kGates,
  kStages,
  kRuns,
  kFinality,
  kTruth,
  kVerdict,
  kTimeouts,
  kDismissal,
  kJournal,
  kSecrecy,
  kRest,
  kHealing,
  kSuccess,
  kRestores,
  kReplacements,
  kSuperseding,
  kRevocation,
  kRotation,
  kFlow,
  kNodeSets,
  kSteering,
  kInventory,
  kPlans,
  kWithdrawal,
  kConvergence,
  kBandwidth,
  kFetchers,
  kEnrollment,
};
inline constexpr EnumNames<Rule, 31> kRules{
    {"slots",     "holds",     "wholeness", "gates",        "stages",      "runs",       "finality",
     "truth",     "verdict",   "timeouts",  "dismissal",    "journal",     "secrecy",    "rest",
     "healing",   "success",   "restores",  "replacements", "superseding", "revocation", "rotation",
     "flow",      "node-sets", "steering",  "inventory",    "plans",       "withdrawal", "convergence",
     "bandwidth", "fetchers",  "enrollment"}};

struct Violation {
  Rule rule;
  std::string text;
};

// How often each fault struck and each notable state was reached, by name.
using Tallies = std::map<std::string, int64_t, std::less<>>;

struct Options {
  uint64_t seed = 0;
  Sabotage sabotage = Sabotage::kNone;
  bool trace = false;
};

struct Report {
  std::optional<Violation> violation;  // The first, which ends the seed.
  Tallies tallies;
  std::string trace;
};

// Not for several threads at once.
Report Simulate(const Options& options);
// The same for a world of devices that have only a token.
Report SimulateEnrollment(const Options& options);

// Each is a name in Tallies.
std::vector<std::string_view> FaultNames();

}  // namespace edgejobs::simulation
