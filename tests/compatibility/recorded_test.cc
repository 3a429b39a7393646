// Today's code against what release 0.1.0 wrote. `record` made the folder 0.1.0, which is never edited.
#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/pki/fleet.h"
#include "broker-bridge/pki/observers.h"
#include "common/base/yaml.h"
#include "common/enroll/device_keys.h"
#include "common/enroll/join_file.h"
#include "common/protocol/codec.h"
#include "common/protocol/registry_credentials.h"
#include "edgecore/executors/update/launcher_state.h"
#include "edgecore/executors/update/workspace.h"
#include "edgecore/host/trust_file.h"
#include "edgecore/journal/journal.h"
#include "edgecore/launcher/contract.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/schemas/matches_schema.h"
#include "tests/support/stack.h"

namespace edgejobs::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// Today's JSON may have more members than the recorded one, and nothing else may differ.
void ExpectKept(JsonView recorded, JsonView today, const std::string& path) {
  if (recorded.IsObject()) {
    for (const auto& [key, value] : recorded.Members()) {
      ExpectKept(value, today[key], fmt::format("{}.{}", path, key));
    }
  } else if (recorded.IsArray() && recorded.Items().size() == today.Items().size()) {
    for (size_t place = 0; place < recorded.Items().size(); ++place) {
      ExpectKept(recorded.At(place), today.At(place), fmt::format("{}[{}]", path, place));
    }
  } else {
    EXPECT_EQ(today.Dump(), recorded.Dump()) << path;
  }
}

class Recorded : public testing::Test {
 protected:
  // Opening a journal may write to it.
  Recorded() { MustRun({"cp", "-r", SourcePath("tests/compatibility/0.1.0/."), copy_.Path()}); }

  std::vector<Json> Documents(std::string_view file) const {
    std::vector<Json> documents;
    for (const std::string& line : Words(copy_.Read(file), '\n'))
      documents.push_back(Must(Json::Parse(line)));
    return documents;
  }

  JoinFile JoinOf(const std::string& node) const {
    return Must(ReadJoinFileWithKeys(copy_.Path(node + "/join.yaml"), copy_.Path(node)));
  }

  std::map<std::string, runner::Entry> OpenRunsOf(const std::string& node) const {
    std::map<std::string, runner::Entry> runs;
    for (runner::Entry& entry : Must(Must(journal::Journal::Open(copy_.Path(node + "/state"))).Load()).open) {
      runs.emplace(entry.result.run.job.name, entry);
    }
    return runs;
  }

  const TempDir copy_;
};

TEST_F(Recorded, TheFleetFolderOpensWithItsKeysObserversAndRevocations) {
  const std::string folder = copy_.Path("fleet");
  const pki::Fleet loaded = Must(pki::LoadFleet(folder));
  ASSERT_EQ(loaded.signing_keys.size(), 2);
  EXPECT_THAT(JoinOf("edge-1").bridge_keys, ElementsAre(loaded.signing_keys.front().Public()));
  EXPECT_EQ(loaded.broker.addresses, JoinOf("edge-1").broker.addresses);
  for (const char* pair : {"ca", "broker", "observer"}) Must(pki::LoadKeyPair(folder, pair));
  const pki::Files files = Must(pki::ReadFiles(folder));
  EXPECT_THAT(Must(pki::ObserversIn(files)), ElementsAre(testing::Key("ann")));
  EXPECT_EQ(Must(pki::ReadRevocationList(files.at("ca.crl"), files.at("ca.crt"))).size(), 1);
}

TEST_F(Recorded, JoinFilesOpenWithAndWithoutTheirKeys) {
  ExpectKept(Must(ParseYaml(copy_.Read("edge-1/join.yaml"))),
             Must(ParseYaml(FormatJoinFile(JoinOf("edge-1")))), "join.yaml");
  const JoinRequest request = Must(ParseJoinRequest(copy_.Read("own-keys/request")));
  EXPECT_EQ(JoinOf("own-keys").node_key.Public(), request.node_key);
}

TEST_F(Recorded, TrustKeepsTheRotatedKeyAndTheRenewedCertificate) {
  const JoinFile join = JoinOf("edge-1");
  const edgecore::TrustFile trust(join, copy_.Path("edge-1/state"));
  EXPECT_THAT(trust.BridgeKeys(),
              ElementsAre(Must(pki::LoadFleet(copy_.Path("fleet"))).signing_keys.back().Public()));
  EXPECT_EQ(trust.Certificate(),
            Must(ParseYaml(copy_.Read("edge-1/state/trust.yaml")))["certificate"].String());
  EXPECT_NE(trust.Certificate(), join.broker.certificate_pem);
}

TEST_F(Recorded, TheAgentTakesItsConfig) {
  MustRun({ProgramPath("edgejobs-edgecore"), "--validate", "--config", copy_.Path("edge-1/config.yaml"),
           "--join", copy_.Path("edge-1/join.yaml"), "--state-dir", copy_.Path("edge-1/state")});
}

TEST_F(Recorded, EveryEntryOfTheJournalsIsReadWhole) {
  for (const std::string node : {"edge-1", "edge-2"}) {
    size_t rows = 0;
    Must(Must(journal::Database::OpenToRead(copy_.Path(node + "/state/journal.db")))
             .Run("SELECT entry FROM runs", {}, [&](const journal::Row& row) {
               const auto entry = journal::ReadEntry(row.Text(0));
               ASSERT_TRUE(entry) << row.Text(0);
               ExpectKept(*Json::Parse(row.Text(0)), *Json::Parse(journal::WriteEntry(*entry)), node);
               ++rows;
             }));
    auto opened = Must(journal::Journal::Open(copy_.Path(node + "/state")));
    const runner::Memory memory = Must(opened.Load());
    EXPECT_EQ(memory.open.size() + memory.closed.size(), rows);
    EXPECT_THAT(memory.closed, testing::Not(IsEmpty()));
    for (const runner::RunKey& run : memory.closed) EXPECT_TRUE(Must(opened.Recall(run)).IsFinal());
  }
}

TEST_F(Recorded, OpenRunsFindTheirLoginsAndTheRecordsOfTheirChanges) {
  const auto runs = OpenRunsOf("edge-1");
  ASSERT_THAT(runs, UnorderedElementsAre(testing::Key("held"), testing::Key("pulling")));
  EXPECT_EQ(
      Must(protocol::UnsealCredentials(runs.at("pulling").sealed_credentials, JoinOf("edge-1").node_key))
          .size(),
      1);

  const auto record_of = [&](const std::string& node, const std::string& job) {
    const runner::RunKey run = runner::KeyOf(OpenRunsOf(node).at(job).result.run);
    return Must(update::Workspace(copy_.Path(node + "/state"), update::Workspace::IdOf(run)).Load());
  };
  EXPECT_FALSE(record_of("edge-1", "held").IsMidway());
  const update::Record midway = record_of("edge-2", "midway");
  EXPECT_TRUE(midway.IsMidway());
  EXPECT_EQ(midway.target, "demo");
  EXPECT_EQ(midway.from_version, "v2.0.0");
  EXPECT_THAT(midway.staged, ElementsAre(testing::EndsWith("/demo/config.yaml")));
  EXPECT_EQ(midway.covered.size(), 2);
}

TEST_F(Recorded, TheLaunchersRecordsSayHowEachTrialEnded) {
  setenv(launcher::kBanksVariable, copy_.Path("edge-1/slots").c_str(), 1);
  const update::LauncherState launcher = update::LauncherState::OfThisProcess();
  std::map<std::string, update::LauncherState::Trial> trials;
  for (const protocol::TaskResult& result : Must(journal::PeekAtClosed(copy_.Path("edge-1/state"), 100))) {
    trials[result.run.job.name] = Must(launcher.StateOf(update::Workspace::IdOf(runner::KeyOf(result.run))));
  }
  EXPECT_EQ(trials.at("committed"), update::LauncherState::Trial::kCommitted);
  EXPECT_EQ(trials.at("rolled-back"), update::LauncherState::Trial::kFailed);
  EXPECT_EQ(trials.at("soaked"), update::LauncherState::Trial::kNotRequested);
  EXPECT_THAT(launcher.Cause(), testing::HasSubstr("did not reach the bridge"));
}

TEST_F(Recorded, StatusesAreReadWholeAndTheirSpecsCountAsUnedited) {
  std::vector<std::string> running;
  for (const Json& object : Documents("objects.jsonl")) {
    const std::string name = object["metadata"]["name"].String();
    const auto kind = protocol::ParseKind(object["kind"].String());
    if (!kind) {
      Must(api::ReadEdgeNode(object));
      if (!object["status"].IsObject()) continue;  // It never connected.
      const Json status = Json(object["status"]).Erase("revoked");
      ExpectKept(status, api::EdgeNodeStatusPatch(api::ReadEdgeNodeStatus(object))["status"], name);
      continue;
    }
    const api::JobSnapshot job = api::ReadJob(*kind, object);
    ASSERT_TRUE(job.status && job.spec.run_spec) << name;
    EXPECT_EQ(job.spec.run_spec->work.content_hash, job.status->work.content_hash) << name;
    EXPECT_EQ(job.spec.run_spec->work.settings_hash, job.status->work.settings_hash) << name;
    const size_t listed_max = object["status"]["nodeGroups"].Exists() ? 1 : api::kListedNodesMax;
    const std::string written = api::WriteStatus(*job.status, {listed_max, size_t{1} << 20, *kind});
    ExpectKept(object["status"], Must(Json::Parse(written)), name);
    if (job.status->phase == api::JobPhase::kInProgress) running.push_back(name);
  }
  EXPECT_THAT(running, UnorderedElementsAre("held", "midway", "paused", "pulling"));
}

TEST_F(Recorded, MessagesOfEveryTypeAreUnderstoodWholeAndStillGoOnTheirTopics) {
  const pki::Fleet loaded = Must(pki::LoadFleet(copy_.Path("fleet")));
  std::vector<PublicKey> senders{JoinOf("edge-1").node_key.Public(), JoinOf("edge-2").node_key.Public()};
  for (const PrivateKey& key : loaded.signing_keys) senders.push_back(key.Public());
  std::set<size_t> types;
  for (const Json& seen : Documents("messages.jsonl")) {
    const std::string payload = seen["payload"].String();
    const auto message = protocol::Decode(loaded.topics, seen["topic"].String(), payload, senders);
    ASSERT_TRUE(message) << message.error().detail << ": " << payload;
    EXPECT_TRUE(MatchesSchema(payload));
    ExpectKept(Must(Json::Parse(payload))["body"], protocol::WriteBody(*message), seen["topic"].String());
    types.insert(message->body.index());
  }
  EXPECT_EQ(types.size(), 18);
}

TEST_F(Recorded, NoFlagKeyFieldMetricOrExitCodeIsGone) {
  const Stack stack;
  const std::vector<std::string> listed = Words(
      MustRun({SourcePath("tests/compatibility/list-interface"), stack.Path(""), SourcePath("")}), '\n');
  std::vector<std::string> gone = Words(copy_.Read("interface.txt"), '\n');
  std::erase_if(gone, [today = std::set(listed.begin(), listed.end())](const std::string& item) {
    return today.contains(item);
  });
  EXPECT_THAT(gone, IsEmpty());
}

}  // namespace
}  // namespace edgejobs::test
