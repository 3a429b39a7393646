#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"
#include "common/protocol/kinds.h"

namespace edgejobs::cli {

// The flags for what a plan and every kind of job have: which nodes, and at what pace. A flag that is not
// given leaves its field alone, so that the defaults stay the bridge's, and an edit changes only what it
// names.
class SpecFlags {
 public:
  // A plan has no `kind`.
  void Declare(CommandLine& line, std::optional<protocol::Kind> kind);

  // A job's whole `spec`, from these flags and the `fields` of its kind, validated as the bridge would.
  Result<Json> JobSpec(protocol::Kind kind, Json fields) const;
  // Changes a plan's `spec`, and does not validate it.
  Result<> ApplyTo(Json& spec) const;

 private:
  static constexpr Duration kUnset = -1s;

  struct WindowFlags {
    std::string name;
    std::string times;
    std::vector<std::string> days;
  };

  void DeclareNodes(CommandLine& line);
  void DeclarePace(CommandLine& line, std::optional<protocol::Kind> kind);
  void DeclareGroups(CommandLine& line, std::optional<protocol::Kind> kind);
  void DeclareRollout(CommandLine& line, std::optional<protocol::Kind> kind);
  void DeclareTransfer(CommandLine& line);
  Result<> ApplyNodes(Json& fields) const;
  // Each of these takes the field as it is, and gives it as it should be.
  Result<Json> Stages(JsonView before) const;
  Result<Json> Window(Json window, const WindowFlags& flags) const;
  Result<Json> Transfer(Json transfer) const;
  Result<Json> PerGroup(Json group) const;
  Result<Json> Rollout(Json rollout) const;

  const CommandLine* line_ = nullptr;

  std::vector<std::string> nodes_;
  std::vector<std::string> selectors_;
  bool all_ = false;

  int64_t concurrency_ = 0;
  std::string per_group_;
  bool across_jobs_ = false;
  int64_t min_healthy_ = 0;
  Duration node_timeout_ = kUnset;
  Duration offline_wait_ = kUnset;
  std::string tolerance_;
  std::string on_failure_;
  Duration time_to_live_ = kUnset;

  std::vector<std::string> canaries_;
  std::string canary_selector_;
  Duration soak_ = kUnset;
  bool canary_pause_ = false;
  WindowFlags window_{"window"};
  std::string time_zone_;
  bool paused_ = false;
  bool continuous_ = false;
  bool supersede_ = false;

  std::string bandwidth_limit_;
  std::string site_label_;
  bool deltas_ = false;
  std::string delta_repository_;
  WindowFlags download_window_{"download-window"};
};

}  // namespace edgejobs::cli
