#include "edgecore/targets/service.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "common/async/subprocess.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/protocol/versions.h"
#include "edgecore/targets/known_secrets.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::targets {
namespace {

constexpr Duration kHealthInterval = 250ms;
// A check of a stopped service may hang, and the service is down for as long as it does.
constexpr Duration kDownCheckLimit = 5s;
constexpr Duration kLogsLimit = 20s;
constexpr size_t kOutputBytesMax = size_t{16} << 10;
constexpr size_t kLogBytesMax = size_t{256} << 10;
// Two of these fit in one reason: a failure's, and that of its rollback.
constexpr size_t kQuoteBytesMax = 300;

constexpr std::string_view kExitedWith = " exited with code ";
constexpr std::string_view kNoVersion = " printed nothing like v1.2.3";

// As the runner joins the two reasons.
constexpr std::string_view kRollbackFailed = "; the rollback failed too";

// The cause of a failure is usually the last thing printed.
std::string EndOf(std::string_view output) {
  output = Trim(output);
  if (output.size() <= kQuoteBytesMax) return std::string(output);
  output.remove_prefix(output.size() - kQuoteBytesMax);
  while (!output.empty() && (static_cast<unsigned char>(output.front()) >> 6) == 0b10)
    output.remove_prefix(1);
  return fmt::format("...{}", output);
}

Arguments Filled(Arguments arguments, std::string_view placeholder, const std::string& value) {
  for (std::string& argument : arguments) {
    const size_t place = argument.find(placeholder);
    if (place != std::string::npos) argument.replace(place, placeholder.size(), value);
  }
  return arguments;
}

}  // namespace

std::string WithoutOutput(std::string_view text) {
  const size_t end = text.find(':', std::min(text.find(kExitedWith), text.find(kNoVersion)));
  if (end == std::string_view::npos) return std::string(text);
  const bool hides_rollback = text.find(kRollbackFailed, end) != std::string_view::npos;
  return fmt::format("{} (its output is left out){}", text.substr(0, end),
                     hides_rollback ? kRollbackFailed : "");
}

bool Pause(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

Result<> Service::Validate(const std::string& config) const {
  return Succeeds("validate", Filled(target_.validate, kConfigPlaceholder, config));
}

Result<std::string> Service::Logs(int64_t lines) const {
  if (target_.logs.empty())
    return Invalid("target {0} has no logs command; set targets.{0}.logs on the node", target_.name);
  return Run("logs", Filled(target_.logs, kTailPlaceholder, std::to_string(lines)), kLogsLimit);
}

// A parser that refuses a secret may print any piece of it, which no masking would find.
std::string Service::Quote(std::string_view output) const {
  if (Trim(output).empty()) return "";
  return HoldsSecrets(target_) ? " (its output is left out, because the target holds secrets)"
                               : ": " + EndOf(output);
}

Result<std::string> Service::Version() const {
  if (target_.IsSelf()) return std::string(edgejobs::Version());
  if (target_.IsDefinitions()) {
    auto version =
        ReadFile(fmt::format("{}/{}", target_.directories.begin()->second, kDefinitionsVersionFile));
    return IsNotFound(version) ? "v0.0.0" : version;
  }
  if (target_.IsKubeEdge() && target_.version.empty()) return EdgeCoreVersion(target_);
  const auto output = Run("version", target_.version);
  if (!output) return output;
  if (auto version = FindVersion(*output)) return *std::move(version);
  return Invalid("the version command of {}{}{}", target_.name, kNoVersion, Quote(*output));
}

Result<> Service::AwaitHealth(Duration timeout) const {
  const Instant begun = ReadClocks().instant;
  const auto left = [&](Duration allowed) {
    return std::chrono::duration_cast<Duration>(begun + allowed - ReadClocks().instant);
  };
  Result<> health = Succeeds("health", target_.health, target_.start_timeout);
  while (!health && Pause(kHealthInterval, stop_) && left(std::min(timeout, target_.start_timeout)) > 0s) {
    auto next = Succeeds("health", target_.health, left(target_.start_timeout));
    // A check that the deadline cut short says less than the one before it.
    if (next || left(target_.start_timeout) > 0s) health = std::move(next);
  }
  return health;
}

Result<> Service::AwaitDown() const {
  const Instant deadline = ReadClocks().instant + target_.start_timeout;
  while (Succeeds("health", target_.health, kDownCheckLimit)) {
    if (ReadClocks().instant >= deadline) {
      return Invalid(
          "{} is still healthy {} s after its stop command; `health` must fail for a stopped service",
          target_.name, WholeSeconds(target_.start_timeout));
    }
    Pause(kHealthInterval, stop_);
  }
  return {};
}

Result<> Service::WatchHealth() const {
  if (auto health = AwaitHealth(target_.start_timeout); !health) {
    return health.error().In(fmt::format("not healthy within {} s", WholeSeconds(target_.start_timeout)));
  }
  const Instant end = ReadClocks().instant + target_.healthy_for;
  while (ReadClocks().instant < end) {
    if (!Pause(kHealthInterval, stop_)) return Fail(ErrorKind::kUnavailable, "the agent is stopping");
    if (auto health = CheckHealth(); !health) {
      return health.error().In(
          fmt::format("did not stay healthy for {} s", WholeSeconds(target_.healthy_for)));
    }
  }
  return {};
}

Result<std::string> Service::Run(std::string_view role, const Arguments& arguments, Duration limit) const {
  if (arguments.empty()) return std::string();
  const std::string what = fmt::format("the {} command of {}", role, target_.name);
  if (stop_.stop_requested()) return Fail(ErrorKind::kUnavailable, "{} was cancelled", what);
  const auto outcome = RunCommand({.arguments = arguments,
                                   .timeout = std::min(limit, target_.command_timeout),
                                   .output_bytes_max = role == "logs" ? kLogBytesMax : kOutputBytesMax},
                                  stop_);
  if (!outcome) return outcome.error().In(what);
  std::string printed = fmt::format("{}\n{}", Trim(outcome->output), Trim(outcome->errors));
  if (outcome->exit_code == 0) return printed;
  return Invalid("{}{}{}{}", what, kExitedWith, outcome->exit_code, Quote(printed));
}

Result<> Service::Succeeds(std::string_view role, const Arguments& arguments, Duration limit) const {
  return WithoutValue(Run(role, arguments, limit));
}

}  // namespace edgejobs::targets
