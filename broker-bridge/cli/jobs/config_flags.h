#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {

// The flags that say what a target's config should be like, for a job and for a plan.
class ConfigFlags {
 public:
  // A job takes its texts as arguments, and removes keys with --unset. For a plan, those are --set and
  // --remove.
  void Declare(CommandLine& line, bool is_plan);
  // Each key that a flag names takes the place of whatever `fields` said of it. No error quotes a value.
  Result<> ApplyTo(Json& fields) const;

 private:
  std::vector<std::string> texts_;
  std::vector<std::string> json_values_;
  std::vector<std::string> removed_;
  std::vector<std::string> from_name_;
  std::vector<std::string> from_labels_;
  std::vector<std::string> from_secrets_;
  std::vector<std::string> from_config_maps_;
  std::vector<std::string> files_;
};

// The keys that `fields` sets or removes, and "file:NAME" for each file.
std::vector<std::string> ConfigPartsOf(JsonView fields);
// Takes one of those out.
void EraseConfigPart(const std::string& part, Json& fields);
// Puts the namespace before each Secret and ConfigMap that has none.
void AddNamespaceToSources(const std::string& name_space, Json& fields);

}  // namespace edgejobs::cli
