#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/dashboard/fleet.h"

// What each page shows, as web/types.d.ts describes it. The scripts only lay it out.
namespace edgejobs::cli::dashboard {

// The part of the page's address after its "?".
class Query {
 public:
  explicit Query(StringMap values) : values_(std::move(values)) {}

  // Empty if it is not given.
  std::string operator[](std::string_view key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? "" : found->second;
  }

 private:
  StringMap values_;
};

// The rows of a long list that the query's `page` asks for.
struct Slice {
  Slice(const Query& query, size_t row_count, size_t rows_per_page);
  Json ToJson() const;

  size_t rows = 0;
  size_t pages = 1;
  size_t page = 1;
  size_t begin = 0;
  size_t end = 0;
};

Json OverviewPage(Fleet& fleet);
Json EnrollmentPage(Fleet& fleet, const Query& query, WallTime now);
size_t CountWaitingRequests(const Fleet& fleet);

Json RolloutsPage(Fleet& fleet, const Query& query);
Result<Json> RolloutPage(Fleet& fleet, const std::string& id, const Query& query, WallTime now);
// One line of a list of rollouts.
Json SummaryOfJob(Fleet& fleet, const std::string& id);
Json SummaryOfPlan(JsonView plan);

Json NodesPage(Fleet& fleet, const Query& query, WallTime now);
// All that NodesPage finds, and not only its first rows.
Result<std::string> NodesCsv(Fleet& fleet, const Query& query, WallTime now);
// The arguments of the command that lists the same nodes. For those of a rollout, it lists all that it has.
std::vector<std::string> NodesCommand(const Query& query);
Result<Json> NodePage(Fleet& fleet, const std::string& name, WallTime now);

}  // namespace edgejobs::cli::dashboard
