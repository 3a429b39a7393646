#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/jobs/config_flags.h"
#include "broker-bridge/cli/jobs/spec_flags.h"
#include "broker-bridge/cli/jobs/work_flags.h"

namespace edgejobs::cli {

// The flags that make a plan's spec, or change one.
class PlanFlags {
 public:
  void Declare(CommandLine& line);

  // `before` with the changes that the flags name, validated as the bridge would. A new plan's is empty.
  Result<Json> Spec(JsonView before, const std::string& context_namespace) const;

 private:
  void DeclareContent(CommandLine& line);
  void DeclareRemovals(CommandLine& line);
  void Remove(Json& spec) const;
  Result<> ApplyContent(Json& spec) const;

  const CommandLine* line_ = nullptr;
  std::string version_;
  std::vector<std::string> images_;
  std::string on_drift_;
  std::vector<std::string> unset_keys_;
  std::vector<std::string> cleared_;
  ConfigFlags config_;
  VersionImageFlags version_image_;
  PullFlags pull_;
  WorkFlags work_;
  SpecFlags pace_;
};

}  // namespace edgejobs::cli
