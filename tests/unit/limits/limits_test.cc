#include <gmock/gmock.h>
#include <sys/resource.h>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/core/jobs/next_run.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/protocol/codec.h"
#include "edgecore/config_edit/apply_updates.h"
#include "tests/support/strings.h"

namespace edgejobs {
namespace {

using protocol::Kind;
using test::Numbered;
using ::testing::HasSubstr;

constexpr size_t kMebibyte = size_t{1} << 20;

[[noreturn]] void PrintUnderCaps(const std::function<std::string()>& work) {
  // AddressSanitizer reserves terabytes of address space, and is many times slower.
#ifndef EDGEJOBS_SANITIZED
  constexpr rlimit kMemory{256 * kMebibyte, 256 * kMebibyte};
  constexpr rlimit kProcessorSeconds{5, 5};
  if (setrlimit(RLIMIT_AS, &kMemory) != 0 || setrlimit(RLIMIT_CPU, &kProcessorSeconds) != 0) _exit(1);
#endif
  fmt::print(stderr, "{}", work());
  _exit(0);
}

// Runs `work` in a process of its own, which dies if it passes a cap.
void ExpectUnderCaps(const std::string& words, const std::function<std::string()>& work) {
  EXPECT_EXIT(PrintUnderCaps(work), testing::ExitedWithCode(0), HasSubstr(words));
}

template <typename T>
std::string Verdict(const Result<T>& result) {
  return result ? "accepted" : result.error().message;
}

Json SmallJob() {
  return Json::Object({{"images", Numbered(1, "app")}, {"nodeNames", Numbered(1, "edge-")}});
}

api::JobSnapshot Snapshot(const Json& fields) {
  const Json spec = Json::Object({{"imagePrePullTemplate", fields}});
  return api::ReadJob(Kind::kImagePrePull, Json::Object({{"spec", spec}}));
}

// Why the bridge refuses a pre-pull with these fields, or whether its first status fits.
std::string Start(const Json& fields) {
  const api::JobSnapshot job = Snapshot(fields);
  const size_t room = api::kObjectBytesMax - std::min(api::kObjectBytesMax, job.bytes_without_status);
  core::Context context({}, Random(1));
  core::EdgeNodeStatusWriter statuses(context);
  const core::Nodes nodes(context, statuses);
  auto status =
      NextRun({Kind::kImagePrePull, job.spec, nodes, false, room}, core::RunTrigger::kNewContent, {});
  if (!status) return status.error().message;
  if (status->nodes.size() > api::kGroupedNodesMax ||
      core::SmallestStatusBytes(Kind::kImagePrePull, *status, /*packed=*/false) > room)
    status->node_sets = {{"set", status->nodes.size()}};
  const bool fits = api::StoredBytes(api::WriteStatus(*status, {.bytes_max = room})) <= room;
  return fits ? "accepted" : "its status does not fit";
}

void ExpectJob(const std::string& words, const char* field, const Json& value) {
  SCOPED_TRACE(field);
  ExpectUnderCaps(words, [&] { return Start(SmallJob().Set(field, value)); });
}

TEST(JobLimits, AHundredThousandNodes) {
  ExpectJob("accepted", "nodeNames", Numbered(20'000, "edge-"));
  ExpectJob("accepted", "nodeNames", Numbered(100'000, ""));
  ExpectJob("over the limit of 100000 nodes", "nodeNames", Numbered(100'001, ""));
}

TEST(JobLimits, ImagesAndTheSizeOfATask) {
  ExpectJob("accepted", "images", Numbered(256, "app"));
  ExpectJob("over the limit of 256 images", "images", Numbered(257, "app"));
  ExpectJob("over the limit of 256 images", "removeImages", Numbered(150'000, ""));
  ExpectJob("over the limit of 64 KiB", "images", Numbered(1, std::string(kMebibyte, 'a')));
  ExpectJob("over the limit of 64 KiB", "checkItems", Numbered(100'000, ""));
}

TEST(JobLimits, AStatusThatCannotFit) {
  ExpectJob("accepted", "nodeNames", Numbered(5000, std::string(245, 'a')));
  ExpectJob("limit of 1.25 MiB", "nodeNames", Numbered(5200, std::string(245, 'a')));
  // The API server stores each of these characters as six.
  ExpectJob("limit of 1.25 MiB", "nodeNames", Numbered(900, std::string(245, '<')));
}

TEST(JobLimits, AHugeSelector) {
  const Json expression = Json::Object({{"key", "a"}, {"operator", "In"}, {"values", Numbered(100'000, "")}});
  const Json selector = Json::Object({{"matchExpressions", Json::Array({expression})}});
  ExpectUnderCaps("over the limit of 2000",
                  [&] { return Start(SmallJob().Erase("nodeNames").Set("labelSelector", selector)); });
}

TEST(JobLimits, ARefusalQuotesOnlyTheStartOfAHugeValue) {
  for (const char* field : {"failureTolerate", "imageSecrets", "imagePullPolicy"}) {
    const std::string reason = Start(SmallJob().Set(field, std::string(kMebibyte, '9')));
    EXPECT_THAT(reason, HasSubstr(field));
    EXPECT_LT(reason.size(), protocol::kReasonBytesMax);
  }
}

TEST(JobLimits, AToleranceWorksAsPeopleTypeIt) {
  for (const char* typed : {"30%", " 0.3", "30 %\n", ".30"}) {
    const api::Policy policy = Snapshot(SmallJob().Set("failureTolerate", typed)).spec.policy;
    EXPECT_EQ(policy.problem, "");
    EXPECT_FALSE(policy.tolerance.ExceededBy(30, 100)) << typed;
    EXPECT_TRUE(policy.tolerance.ExceededBy(31, 100)) << typed;
  }
  for (const char* typed : {"10%", " 0.1"}) ExpectJob("accepted", "failureTolerate", typed);
  ExpectJob("has a comma", "failureTolerate", "0,1");
  ExpectJob("more than all nodes", "failureTolerate", "10");
}

TEST(StatusLimits, TheLargestGroupedJobFitsWhenEveryNodeFailsAtLength) {
  ExpectUnderCaps("fits", [] {
    api::JobStatus status{.run = 1};
    for (const std::string& name : Numbered(api::kGroupedNodesMax, "edge-")) {
      status.nodes.push_back({.name = name,
                              .phase = api::NodePhase::kFailure,
                              .reason_code = api::ReasonCode::kActionFailed,
                              .reason = std::string(1024, '<')});
    }
    const size_t room = api::kObjectBytesMax / 2;
    return api::StoredBytes(api::WriteStatus(status, {.bytes_max = room})) <= room ? "fits" : "too large";
  });
}

TEST(StatusLimits, TheLargestJobFitsWhenEveryNodeHasItsGoAhead) {
  ExpectUnderCaps("fits", [] {
    api::JobStatus status{.run = 1, .node_sets = {{"set", api::kNodesPerJobMax}}};
    status.work.resolve_digests = true;
    Random random(1);
    while (status.nodes.size() < api::kNodesPerJobMax) {
      status.nodes.push_back({.phase = static_cast<api::NodePhase>(random.Below(2)),
                              .stage = random.Below(20),
                              .hold = protocol::HoldPoint(),
                              .attempt = random.Id()});
    }
    const size_t room = core::SmallestStatusBytes(Kind::kNodeUpgrade, status, /*packed=*/true);
    const size_t bytes = api::StoredBytes(api::WriteStatus(status, {.bytes_max = room}));
    return bytes <= room && room < api::kObjectBytesMax ? "fits" : fmt::format("{} of {} bytes", bytes, room);
  });
}

void ExpectPayload(const std::string& words, const std::string& payload) {
  ExpectUnderCaps(words, [&] {
    const auto message = protocol::Decode({}, "edgejobs/v1/nodes/a/presence", payload, {});
    return message ? "accepted" : message.error().detail;
  });
}

TEST(MessageLimits, SizeAndNesting) {
  ExpectPayload("over the limit of 128 KiB", std::string(protocol::kMessageBytesMax + 1, ' '));
  ExpectPayload("over the limit of 128 KiB", std::string(64 * kMebibyte, '['));
  ExpectPayload("32 levels", std::string(protocol::kMessageBytesMax, '['));
  ExpectPayload("32 levels", std::string(33, '[') + std::string(33, ']'));
  ExpectPayload("no body", std::string(32, '[') + std::string(32, ']'));
}

TEST(MessageLimits, AReasonIsCutAtACharacter) {
  const PrivateKey key = PrivateKey::Generate();
  const std::string euros = Join(std::vector<std::string>(100'000, "€"), "");
  const protocol::Message message{"a", protocol::TaskResult{.run = {{.name = "j", .uid = "u"}, 1},
                                                            .attempt = "a",
                                                            .outcome = protocol::Outcome::kFailure,
                                                            .reason = euros}};
  const protocol::Topics topics;
  const auto decoded =
      protocol::Decode(topics, topics.Of(message), Encode(message, key), std::array{key.Public()});
  EXPECT_EQ(std::get<protocol::TaskResult>(decoded.value().body).reason, euros.substr(0, 1020) + "...");
}

// Nine lines that expand to a thousand million values.
std::string AliasBomb() {
  std::string yaml = "a0: &a0 x\n";
  for (int level = 1; level <= 9; ++level) {
    const std::vector<std::string> aliases(10, fmt::format("*a{}", level - 1));
    yaml += fmt::format("a{0}: &a{0} [{1}]\n", level, Join(aliases, ","));
  }
  return yaml;
}

TEST(FileLimits, SizeNestingAndAliases) {
  ExpectUnderCaps("limit", [] { return Verdict(ReadFile("/dev/zero")); });
  ExpectUnderCaps("200000", [] { return Verdict(ParseYaml(AliasBomb())); });
  ExpectUnderCaps("64 levels", [] { return Verdict(ParseYaml(std::string(kYamlValuesMax, '['))); });
  ExpectUnderCaps("punctuation", [] { return Verdict(ParseYaml(std::string(kSmallFileBytesMax, '['))); });
}

TEST(FileLimits, TheConfigEditor) {
  StringMap fields;
  for (const std::string& key : Numbered(config_edit::kFieldsMax, "key")) fields[key] = "value";
  ExpectUnderCaps("accepted", [&] {
    return Verdict(config_edit::ApplyUpdates(AliasBomb(), config_edit::EditsOf(fields)));
  });
  fields["more"] = "value";
  ExpectUnderCaps("over the limit of 256",
                  [&] { return Verdict(config_edit::ApplyUpdates("", config_edit::EditsOf(fields))); });
}

}  // namespace
}  // namespace edgejobs
