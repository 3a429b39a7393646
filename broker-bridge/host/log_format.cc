#include "broker-bridge/host/log_format.h"

#include <optional>

#include "common/base/files.h"
#include "common/base/yaml.h"

namespace edgejobs::bridge {
namespace {

std::optional<std::string> LastValueOf(const std::string& flag, const std::vector<std::string>& arguments) {
  std::optional<std::string> value;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& argument = arguments[index];
    if (argument.starts_with(flag + "=")) value = argument.substr(flag.size() + 1);
    if (argument == flag && index + 1 < arguments.size()) value = arguments[index + 1];
  }
  return value;
}

}  // namespace

bool AsksForJsonLog(const std::vector<std::string>& arguments) {
  if (const auto format = LastValueOf("--log-format", arguments)) return format == "json";
  const auto path = LastValueOf("--config", arguments);
  if (!path) return false;
  const auto bytes = ReadFile(*path);
  const Result<Json> config = bytes ? ParseYaml(*bytes) : Forward(bytes);
  return config && (*config)["logFormat"].String() == "json";
}

}  // namespace edgejobs::bridge
