#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"
#include "common/protocol/kinds.h"

namespace edgejobs::cli {

// The flags for what every kind of job has: which nodes, and at what pace. A flag that is not given leaves
// its field out, so that the defaults stay the bridge's.
class SpecFlags {
 public:
  void Declare(CommandLine& line, protocol::Kind kind);

  // A job's whole `spec`, from these flags and the `fields` of its kind, validated as the bridge would.
  Result<Json> Spec(protocol::Kind kind, Json fields) const;

 private:
  static constexpr Duration kUnset = -1s;

  void DeclareNodes(CommandLine& line);
  void DeclarePace(CommandLine& line, protocol::Kind kind);
  void DeclareRollout(CommandLine& line);
  Result<> AddNodes(Json& fields) const;
  Result<Json> Stages() const;
  Result<Json> Window() const;
  Result<Json> Rollout() const;

  std::vector<std::string> nodes_;
  std::vector<std::string> selectors_;
  bool all_ = false;

  int64_t concurrency_ = 0;
  std::string per_group_;
  Duration node_timeout_ = kUnset;
  Duration offline_wait_ = kUnset;
  std::string tolerance_;
  std::string on_failure_;
  Duration time_to_live_ = kUnset;

  std::vector<std::string> canaries_;
  std::string canary_selector_;
  Duration soak_ = kUnset;
  bool canary_pause_ = false;
  std::string window_;
  std::vector<std::string> window_days_;
  std::string time_zone_;
  bool paused_ = false;
  bool continuous_ = false;
};

}  // namespace edgejobs::cli
