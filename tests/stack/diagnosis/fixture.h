#pragma once

#include "common/protocol/codec.h"
#include "tests/stack/trust/fixture.h"
#include "tests/support/changes.h"
#include "tests/support/mqtt_observer.h"

namespace edgejobs::test {

// "failed: what was found; how to mend it", for the first finding of a check, or nothing.
inline std::string FindingOf(JsonView report, std::string_view check) {
  for (const JsonView finding : report["findings"].Items()) {
    if (finding["check"].String() != check) continue;
    return fmt::format("{}: {}; {}", finding["verdict"].String(), finding["detail"].String(),
                       finding["remedy"].String());
  }
  return "";
}

// Matches a finding that has the verdict, and says both things.
inline auto Is(const std::string& verdict, const std::string& detail = "", const std::string& remedy = "") {
  return testing::AllOf(testing::StartsWith(verdict + ": "), testing::HasSubstr(detail),
                        testing::HasSubstr(remedy));
}

class DiagnosisTest : public FleetTest {
 protected:
  // Later flags win, so `flags` can replace any of these.
  Argv Edgecore(const Argv& command, const std::string& node, const Argv& flags = {}) const {
    return Concat(Concat(Concat({ProgramPath("edgejobs-edgecore")}, command),
                         {"--join", JoinPath(node), "--state-dir", files_.Path(node), "--runtime-socket",
                          stack_.RuntimeSocket("edge-1"), "--cpu-threshold=100", "--mem-threshold=100",
                          "--disk-threshold=100"}),
                  flags);
  }

  std::unique_ptr<Process> StartOnline(const std::string& node, const Argv& flags = {}) const {
    auto agent = std::make_unique<Process>(Edgecore({}, node, flags));
    AwaitOnline(stack_, node);
    return agent;
  }

  // Flags for an agent with a target `demo`, whose config has `content`, and whose validate command prints a
  // new config and rejects it unless it has the word "fine".
  Argv WithTarget(std::string_view content) const {
    const std::string config = fmt::format(R"(
targets:
  demo:
    config: {}
    validate: [sh, -c, 'cat "$0"; grep -q fine "$0"', "{{config}}"]
    stop: ["true"]
    start: ["true"]
    health: ["true"]
)",
                                           files_.Write("demo.yaml", content));
    return {"--config", files_.Write("config.yaml", config)};
  }

  void Save(const JoinFile& join) const { files_.Write(join.node + ".join", FormatJoinFile(join)); }

  void SendAsBridge(const protocol::Message& message, bool retain = false) const {
    Publish(stack_, protocol::Topics().Of(message), Encode(message, SigningKey()), retain);
  }
};

}  // namespace edgejobs::test
