#include "common/protocol/codec.h"

#include <gmock/gmock.h>

#include <set>

#include "common/protocol/registry_credentials.h"
#include "tests/support/schemas/matches_schema.h"

namespace edgejobs::protocol {
namespace {

using test::MatchesSchema;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kLongestName = std::string(125, 'a') + "." + std::string(127, 'b');
const RunRef kRun{{Kind::kImagePrePull, "job.v1", "0b7c-11"}, 3};
const std::string kBlob = "sha256:" + std::string(64, 'a');
const Presence kPresence{true, "c0ffee", "v0.1.0", "arm64", 30s};
const Task kTask{kRun, {{"disk"}, {"nginx", "r.example/app:v1"}, 2}, std::string("\0sealed\xff", 8)};
const TaskResult kResult{
    .run = kRun,
    .attempt = "a1",
    .outcome = Outcome::kFailure,
    .reason = "1 of 2 images failed: \"größe\"\n",
    .progress = {{{Action::kCheck, true, "", "2026-03-01T12:00:00Z"}, {Action::kPull, false, "no"}},
                 {{"nginx", true}, {"r.example/app:v1", false, "not found"}}},
    .bytes_pulled = int64_t{1} << 40};

class Codec : public ::testing::Test {
 protected:
  auto Read(const Message& addressed_as, std::string_view payload) const {
    return Decode(topics_, topics_.Of(addressed_as), payload, senders_);
  }

  // A body that we would never write, with a true signature.
  std::string Sign(const Json& body) const {
    return Json::Object({{"body", body}, {"signature", ToBase64(key_.Sign(body.Dump()))}}).Dump();
  }

  void ExpectRejected(const Message& addressed_as, std::string_view payload, RejectReason reason,
                      const std::string& detail) const {
    const auto read = Read(addressed_as, payload);
    ASSERT_FALSE(read) << detail;
    EXPECT_EQ(read.error().reason, reason) << detail;
    EXPECT_THAT(read.error().detail, HasSubstr(detail));
  }

  const Topics topics_{};
  const PrivateKey key_ = PrivateKey::Generate();
  const std::vector<PublicKey> senders_{PrivateKey::Generate().Public(), key_.Public()};
  const Message task_{"edge-1", kTask};
  const Message result_{"edge-1", kResult};
};

TEST_F(Codec, EveryTypeComesBackWholeAndFitsItsSchema) {
  const Peer peer{"edge-2", key_.Public().ToText(), {"[2001:db8::7]:5050"}};
  using enum Source::Type;
  const ConfigChange config{
      .values = {{"a", "[0.5]"}},
      .remove_fields = {"b"},
      .fields_from = {{"c", {kNodeName}}, {"d", {kLabel, "shop"}}, {"e", {kSecret, "default/db", "{node}"}}},
      .files_from = {{"cert", {kConfigMap, "default/ca", "ca.crt"}}}};
  const Body bodies[] = {
      kTask,
      Task{{{Kind::kConfigUpdate, kLongestName, "u"}, 1}},
      Cancel{kRun},
      Close{kRun},
      kResult,
      TaskResult{kRun, "a1"},
      TaskResult{kRun, "a1", Outcome::kSuccessful},
      TaskResult{kRun, "a1", Outcome::kCancelled, "stopped"},
      kPresence,
      Presence{false, "c", "v", "a"},
      Ping{"n1"},
      Pong{"n1", kPresence},
      Task{kRun,
           {.images = {"a"},
            .pull_always = true,
            .pin = true,
            .remove_images = {"b"},
            .image_digests = {"sha256:1"},
            .lockstep = true}},
      Task{kRun,
           {.target = "demo",
            .require_confirmation = true,
            .version = "v2.0.0",
            .repository = "r.example/a",
            .digests = {{"arm", "sha256:1"}},
            .allow_downgrade = true,
            .config = {{{"a.b", "1,2"}}}}},
      TaskResult{.run = kRun,
                 .attempt = "a1",
                 .progress = {.images = {{.image = "a",
                                          .ended = false,
                                          .digest = "sha256:1",
                                          .bytes = 1,
                                          .total_bytes = 2,
                                          .pinned = false,
                                          .removed = true}},
                              .current_version = "v2",
                              .historic_version = "v1"},
                 .hold = Hold{{Action::kPull, 2}, "n1", Consent::kLocalConfirmation}},
      Task{kRun, {.requirements = {"MinFreeDisk", "Later2"}}},
      TaskResult{.run = kRun, .attempt = "a1", .requirements_met = {"MinFreeDisk"}},
      Presence{.connection = "c", .version = "v", .architecture = "a", .capabilities = {"MinFreeDisk"}},
      Challenge{"n1"},
      Echo{"n1"},
      GoAhead{kRun, "n1", true},
      HealthCheck{"n1", "demo"},
      HealthReport{"n1", false, "exit 1"},
      Presence{.connection = "c",
               .version = "v",
               .architecture = "a",
               .instance = "i",
               .sequence = 2,
               .credentials = {key_.Public().Fingerprint(), WallTime(1'000'000h)}},
      RotateKey{key_.Public()},
      ShowCertificate{"n1"},
      Certificate{"n1", "PEM\n"},
      RenewCertificate{"PEM\n"},
      RenewCertificate{"PEM\n", "CA\n"},
      Enroll{
          "_enroll-0123456789abcdef-7", "n1", "c1", key_.Public(), "DER", {{"os", "Debian"}}, "proof", "f"},
      Enrollment{"_enroll-0123456789abcdef-7", "n1", Enrollment::State::kWaiting, "why"},
      ShowInventory{"n1"},
      ShowInventory{
          "n1", "h1", {{"p1", {"a"}}, {.id = "p2", .config = {{{"a.b", "1"}}}}}, {{"tills", 1, 2, "r1"}}},
      InventoryReport{"n1"},
      InventoryReport{"n1", {"h1", Inventory{.hash = "h1", .targets = {{"till"}}, .images = ImageList()}}},
      TransferRequest{"n1"},
      TransferRequest{"n1", 7, {{kRun, true, {kBlob}, {"edge-2"}, 4096}}, {"192.0.2.7:5050"}},
      TransferGrant{"n1", 7, {{kRun, false, "the job is paused"}}},
      TransferGrant{
          "n1", 8, {{kRun, true, "", true, true, "r.example/p", true, 4096, peer}}, {{peer.key, {kBlob}}}},
      Task{kRun, {.config = config, .restart = true}, "sealed"},
      TaskResult{.run = kRun, .attempt = "a1", .progress = {.new_keys = std::vector<std::string>{"a.b"}}},
      ShowInventory{.nonce = "n1", .probes = {{.id = "p1", .config = config}}, .sealed_deliveries = "sealed"},
      Diagnose{"n1"},
      Diagnose{"n1", key_.Public(), LogQuery{"till", 50}},
      Diagnosis{.nonce = "n1", .sealed = "sealed"},
      Diagnosis{"n1"},
      Diagnosis{"n1",
                {{"tls", Finding::Verdict::kFailed, "expired", "renew it"}, {"dns"}},
                {{kRun, "Failure", "2026-03-01T12:00:00Z", "no"}},
                {"first", "last"}}};
  std::set<size_t> types;
  for (const Body& body : bodies) {
    types.insert(body.index());
    for (const std::string& node : {std::string("edge-1"), kLongestName}) {
      const Message message{node, body};
      const std::string payload = Encode(message, key_);
      EXPECT_TRUE(MatchesSchema(payload));
      EXPECT_TRUE(Read(message, payload) == message) << payload;
    }
  }
  EXPECT_EQ(types.size(), std::variant_size_v<Body>);
}

TEST_F(Codec, ADiagnosisOfAnySizeFitsAndKeepsTheFirstRunsAndTheLastLines) {
  const std::string costly(5000, '\x01');  // Each takes six bytes in JSON.
  Diagnosis diagnosis{"n1", std::vector(100, Finding{costly, {}, costly, costly}),
                      std::vector(1000, RunSummary{kRun, costly, costly, costly}), std::vector(1000, costly)};
  diagnosis.runs.front().state = "first";
  diagnosis.log.back() = "last";
  const Message message{kLongestName, diagnosis};
  const std::string payload = Encode(message, key_);
  EXPECT_LT(payload.size(), kMessageBytesMax / 2);
  EXPECT_TRUE(MatchesSchema(payload));
  const auto read = std::get<Diagnosis>(Read(message, payload).value().body);
  EXPECT_EQ(read.runs.at(0).state, "first");
  EXPECT_EQ(read.log.at(read.log.size() - 1), "last");
}

TEST_F(Codec, TheSignatureIsOverTheSortedBodyWithoutSpaces) {
  const std::string signature =
      ToBase64(key_.Sign(R"({"later":[1],"node":"edge-1","nonce":"n","type":"ping"})"));
  const Message ping{"edge-1", Ping{"n"}};
  EXPECT_TRUE(
      Read(ping, R"({"signature": ")" + signature +
                     R"(", "body": {"type": "ping", "nonce": "n", "node": "edge-1", "later": [ 1 ]}})") ==
      ping);
}

TEST_F(Codec, RejectsWhatIsOversizedOrNoEnvelope) {
  std::string payload = Encode(task_, key_);
  payload.resize(kMessageBytesMax, ' ');
  EXPECT_TRUE(Read(task_, payload));
  ExpectRejected(task_, payload + " ", RejectReason::kOversized, "128 KiB");
  ExpectRejected(task_, "", RejectReason::kMalformed, "not valid JSON");
  ExpectRejected(task_, "[]", RejectReason::kMalformed, "no body");
  ExpectRejected(task_, std::string(100'000, '['), RejectReason::kMalformed, "32 levels");
  ExpectRejected(task_, R"({"body": {"run": 1.0}})", RejectReason::kMalformed, "not an integer");
}

TEST_F(Codec, RejectsWhatTheSenderDidNotSign) {
  ExpectRejected(task_, Json::Object({{"body", WriteBody(task_)}}).Dump(), RejectReason::kBadSignature,
                 "not signed");
  ExpectRejected(task_, Encode(task_, PrivateKey::Generate()), RejectReason::kBadSignature, "another key");
  Json envelope = Json::Parse(Encode(task_, key_)).value();
  envelope.Set("body", WriteBody(task_).Set("added", true));
  ExpectRejected(task_, envelope.Dump(), RejectReason::kBadSignature, "altered");
}

TEST_F(Codec, NoChangedByteYieldsAnotherMessage) {
  const std::string payload = Encode(task_, key_);
  for (size_t at = 0; at < payload.size(); ++at) {
    std::string changed = payload;
    changed[at] ^= 1;
    const auto read = Read(task_, changed);
    EXPECT_TRUE(!read || *read == task_) << changed;
  }
}

TEST_F(Codec, RejectsAMessageOnAnotherTopic) {
  const std::string payload = Encode(task_, key_);
  for (const Message& other :
       {Message{"edge-2", kTask}, result_, Message{"edge-1", Close{{{.name = "other"}}}}}) {
    ExpectRejected(other, payload, RejectReason::kMisaddressed,
                   "edgejobs/v1/nodes/edge-1/tasks/imageprepulljob/job_v1");
  }
}

TEST_F(Codec, RejectsASignedBodyWithABadField) {
  const auto flow = [](const char* action) { return Json::Array({Json::Object({{"action", action}})}); };
  const std::tuple<Message, std::string, Json> cases[] = {
      {task_, "node", "a/#"},
      {task_, "type", "later"},
      {task_, "kind", "Pod"},
      {task_, "job", "../x"},
      {task_, "uid", "two words"},
      {task_, "run", 0},
      {task_, "run", "1"},
      {result_, "attempt", std::string(65, 'a')},
      {result_, "phase", "Unknown"},
      {result_, "actionFlow", flow("Pull")},
      {result_, "actionFlow", flow("Dance")},
      {result_, "imageStatus", std::vector<std::string>(kImagesMax + 1)},
      {{"edge-1", kPresence}, "version", "v1\n"},
      {{"edge-1", Pong{"n", kPresence}}, "nonce", ""},
  };
  for (const auto& [message, field, value] : cases) {
    const std::string payload = Sign(WriteBody(message).Set(field, value));
    ExpectRejected(message, payload, RejectReason::kMalformed, field);
    EXPECT_FALSE(MatchesSchema(payload)) << payload;
  }
  ExpectRejected(task_, Sign(WriteBody(task_).Set("credentials", "!")), RejectReason::kMalformed, "base64");
  ExpectRejected(task_,
                 Encode({"edge-1", Task{kRun, {.images = std::vector<std::string>(kImagesMax + 1)}}}, key_),
                 RejectReason::kMalformed, "256 images");
}

TEST_F(Codec, AReaderIgnoresAFieldThatTheSchemaCheckCatches) {
  const std::string payload = Sign(WriteBody(task_).Set("spec", ToJson(kTask.spec).Set("later", 1)));
  EXPECT_TRUE(Read(task_, payload) == task_);
  EXPECT_THAT(MatchesSchema(payload).message(), HasSubstr("/body/spec/later is not described"));
}

// As many images as a spec can hold.
std::vector<std::string> LongestImages() {
  return std::vector<std::string>(kImagesMax, std::string(kTaskSpecBytesMax / kImagesMax - 3, 'i'));
}

TEST_F(Codec, ReasonsAreCutUntilTheLargestResultFits) {
  // One that takes six bytes in JSON, and one that must not be split.
  for (const std::string character : {"\x01", "€"}) {
    TaskResult result = kResult;
    result.run.job.name = kLongestName;
    for (int i = 0; i < 2000; ++i) result.reason += character;
    result.progress.images.clear();
    for (const std::string& image : LongestImages()) {
      result.progress.images.push_back({image, false, result.reason.substr(kResult.reason.size())});
    }
    const Message message{kLongestName, result};
    const std::string payload = Encode(message, key_);
    EXPECT_TRUE(MatchesSchema(payload));
    const auto read = std::get<TaskResult>(Read(message, payload).value().body);
    ASSERT_EQ(read.progress.images.size(), kImagesMax);
    EXPECT_THAT(read.progress.images.back().reason, EndsWith(character + "..."));
    EXPECT_GT(read.reason.size(), kReasonBytesMax - 8);
  }
}

TEST_F(Codec, AReasonThatIsNotUtf8StillVerifies) {
  const Message message{"edge-1", TaskResult{kRun, "a1", Outcome::kFailure, "bad \xff"}};
  EXPECT_EQ(std::get<TaskResult>(Read(message, Encode(message, key_)).value().body).reason, "bad \uFFFD");
}

TEST_F(Codec, TheLargestTaskFits) {
  const Message message{kLongestName,
                        Task{{{Kind::kImagePrePull, kLongestName, std::string(64, 'u')}, INT64_MAX},
                             {.images = LongestImages()},
                             key_.Public().Seal(std::string(kCredentialsBytesMax, 'c'))}};
  const std::string payload = Encode(message, key_);
  EXPECT_TRUE(MatchesSchema(payload));
  EXPECT_TRUE(Read(message, payload) == message);
}

TEST_F(Codec, RegistryCredentialsOpenOnlyWithTheNodesKey) {
  const RegistryCredentials credentials{{{0, 2}, "user", "hunter2"},
                                        {.images = {1}, .identity_token = "i", .registry_token = "r"}};
  const std::string sealed = key_.Public().Seal(WriteCredentials(credentials).value());
  EXPECT_THAT(sealed, Not(HasSubstr("hunter2")));
  EXPECT_EQ(UnsealCredentials(sealed, key_).value(), credentials);
  EXPECT_THAT(UnsealCredentials(sealed, PrivateKey::Generate()).error().message, HasSubstr("another key"));
  EXPECT_EQ(UnsealCredentials(WriteCredentials({}).value(), key_).value(), RegistryCredentials{});
  EXPECT_THAT(WriteCredentials({{.password = std::string(kCredentialsBytesMax, 'p')}}).error().message,
              HasSubstr("44 KiB"));
}

}  // namespace
}  // namespace edgejobs::protocol
