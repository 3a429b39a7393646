#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/dashboard/live_fleet.h"
#include "broker-bridge/cli/dashboard/pages.h"
#include "broker-bridge/http/server.h"

namespace edgejobs::cli::dashboard {

// Answers what the Gate lets in, from any thread:
//
//   GET  FILE                              a file of web/
//   GET  api/pages/PAGE?QUERY&seen=STAMP   what that page shows, unless it still has that stamp
//   GET  api/action?verb&subject&detail    what the action would do, for the question before it
//   POST api/action?...&command&nodes      runs it, if it is still what was shown
//   GET  nodes.csv?QUERY
//
// A refusal by the API comes as `error` in an ordinary reply, since it is for the page to show.
class Site {
 public:
  // `stop` ends the commands that are running.
  Site(LiveFleet& fleet, const SharedOptions& shared, const kube::Access& access, std::stop_token stop);

  http::Page Answer(const http::Request& request, std::string_view path);

 private:
  Json Show(Fleet& fleet, std::string_view page, const Query& query) const;
  Result<Json> Preview(Fleet& fleet, const Query& query) const;
  Result<Json> Run(const Query& query);
  std::vector<std::string> WithCluster(std::vector<std::string> arguments) const;
  std::string CommandLineOf(const std::vector<std::string>& arguments) const;

  LiveFleet& fleet_;
  const SharedOptions& shared_;
  const std::string context_;
  const std::string cluster_name_;
  const std::stop_token stop_;
};

}  // namespace edgejobs::cli::dashboard
