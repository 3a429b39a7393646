#include <gmock/gmock.h>
#include <unistd.h>

#include "tests/stack/agent/node_stack.h"
#include "tests/support/action_rig.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {
namespace {

using protocol::ImageRecord;
using runner::Verdict;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Fault = FaultyRuntime::Fault;

Fault Failure(const std::string& message = "the registry hiccuped", Duration delay = 0ms) {
  return {Error{ErrorKind::kInvalid, message}, delay};
}

auto Succeeded(const std::string& image) {
  return AllOf(testing::Field(&ImageRecord::image, image), testing::Field(&ImageRecord::succeeded, true));
}

Fault Stall() { return {.delay = FaultyRuntime::kForever}; }

class PullTest : public testing::Test {
 protected:
  std::string Demo(std::string_view name) const {
    return fmt::format("{}/demo/{}", stack_.Env("REGISTRY"), name);
  }
  std::string PrivateImage() const { return NewImage(1024, "PRIVATE_REGISTRY"); }
  protocol::RegistryCredential GoodLogin() const {
    return {{0}, stack_.Env("REGISTRY_USER"), stack_.Env("REGISTRY_PASSWORD")};
  }

  // A job of images whose pulls never end.
  void StartStalled(const std::string& job, int image_count) {
    std::vector<std::string> images;
    for (int i = 0; i < image_count; ++i) {
      images.push_back(Demo(fmt::format("{}:{}", job, i)));
      rig_.runtime.faults[images.back()] = {Stall()};
    }
    rig_.StartPull(job, images);
  }

  const Stack& stack_ = NodeStack();
  ActionRig rig_{{stack_.RuntimeSocket(kNode)}};
};

TEST_F(PullTest, AMissingImageIsNamedAndStopsNoOther) {
  const std::string first = NewImage();
  const std::string missing = Demo("missing:v1");
  const std::string last = NewImage();
  const Verdict verdict = rig_.Pull({first, missing, last});
  EXPECT_FALSE(verdict.succeeded);
  EXPECT_THAT(verdict.reason, AllOf(HasSubstr("cannot pull " + missing), HasSubstr("not found")));
  EXPECT_THAT(
      verdict.images,
      ElementsAre(Succeeded(first),
                  testing::AllOf(testing::Field(&protocol::ImageRecord::image, missing),
                                 testing::Field(&protocol::ImageRecord::succeeded, false),
                                 testing::Field(&protocol::ImageRecord::reason, HasSubstr("not found"))),
                  Succeeded(last)));
  EXPECT_TRUE(stack_.HasImage(kNode, first));
  EXPECT_TRUE(stack_.HasImage(kNode, last));
}

TEST_F(PullTest, NamesFollowDockersRulesAndAreReportedAsWritten) {
  rig_.runtime.faults["docker.io/library/nginx"] = {Failure()};
  const Verdict verdict = rig_.Pull({"nginx", Demo("Not A Name")});
  EXPECT_THAT(verdict.reason, AllOf(HasSubstr("2 of 2 images (nginx, "), HasSubstr("hiccuped")));
  EXPECT_EQ(verdict.images.at(0).image, "nginx");
  EXPECT_THAT(verdict.images.at(1).reason, HasSubstr("invalid reference"));
}

TEST_F(PullTest, ZeroRetriesIsOneAttempt) {
  const std::string image = NewImage();
  for (const int retry_times : {0, 1, 2}) {
    rig_.runtime.pulls.clear();
    rig_.runtime.faults[image] = {Failure(), Failure()};
    EXPECT_EQ(rig_.Pull({image}, retry_times).succeeded, retry_times == 2);
    EXPECT_EQ(rig_.runtime.pulls.size(), retry_times + 1);
  }
}

TEST_F(PullTest, APresentImageIsNotPulledThoughItsTagMoved) {
  const std::string image = stack_.PushImage("till:latest");
  ASSERT_TRUE(rig_.Pull({image}).succeeded);
  const std::vector<std::string> before = stack_.Images(kNode);
  stack_.PushImage("till:latest");
  EXPECT_THAT(rig_.Pull({image}).images, ElementsAre(Succeeded(image)));
  EXPECT_EQ(rig_.runtime.pulls.size(), 1);
  EXPECT_EQ(stack_.Images(kNode), before);
}

TEST_F(PullTest, ASlowLastAttemptIsNotCutShort) {
  const std::string image = NewImage();
  rig_.runtime.faults[image] = {Failure("slow", 250ms), Failure("slow", 250ms), {.delay = 1500ms}};
  EXPECT_TRUE(rig_.Pull({image}, 2).succeeded);
  EXPECT_EQ(rig_.runtime.pulls.size(), 3);
}

TEST_F(PullTest, ACancellationThatIsNotOursIsRetriedAlone) {
  const std::vector images{NewImage(), NewImage(), NewImage()};
  rig_.runtime.faults[images[1]] = {Failure("context canceled")};
  EXPECT_THAT(rig_.Pull(images, 1).images,
              ElementsAre(Succeeded(images[0]), Succeeded(images[1]), Succeeded(images[2])));
  EXPECT_THAT(rig_.runtime.pulls, testing::UnorderedElementsAre(images[0], images[1], images[1], images[2]));
}

TEST_F(PullTest, CredentialsAreTriedInOrderAndOnlyForTheirImages) {
  const std::string image = PrivateImage();
  EXPECT_FALSE(rig_.Pull({image}).succeeded);
  EXPECT_TRUE(rig_.Pull({image}, 0,
                        {{{1}, "other", "pw-1"}, {{0}, "wrong", "pw-2"}, GoodLogin(), {{0}, "spare", "pw-3"}})
                  .succeeded);
  EXPECT_THAT(rig_.runtime.users, ElementsAre("", "wrong", GoodLogin().username));
}

TEST_F(PullTest, NoSecretReachesAReason) {
  const std::string image = Demo("echo:v1");
  rig_.runtime.faults[image] = {Failure("sent hunter2, " + ToBase64("ann:hunter2") + " and tok-1")};
  EXPECT_EQ(rig_.Pull({image}, 0, {{{0}, "ann", "hunter2", "tok-1"}}).images.at(0).reason,
            "sent ***, *** and ***");
}

TEST_F(PullTest, CredentialsThatChangeDuringAnAttemptSaveItsRetry) {
  const std::string image = PrivateImage();
  rig_.runtime.faults[image] = {Failure("401")};
  rig_.StartPull("job", {image}, 0, {{{0}, "expired", "old-token"}});
  // The attempt takes its logins in the loop's next turn, before this timer fires, and ends in a later one.
  Timer renewal(rig_.loop, [&] { rig_.performer.RenewCredentials({{"job", 1}, rig_.Seal({GoodLogin()})}); });
  renewal.SetAfter(0ms);
  EXPECT_TRUE(rig_.Await("job").succeeded);
  EXPECT_THAT(rig_.runtime.users, ElementsAre("expired", GoodLogin().username));
}

TEST_F(PullTest, CredentialsSealedForAnotherNodeFailTheAction) {
  rig_.performer.Start({{{.uid = "job"}, 1},
                        protocol::Action::kPull,
                        {.images = {Demo("app:v1")}},
                        PrivateKey::Generate().Public().Seal("[]")});
  const Verdict verdict = rig_.Await("job");
  EXPECT_THAT(verdict.reason, HasSubstr("registry credentials"));
  EXPECT_EQ(verdict.images.size(), 1);
  EXPECT_THAT(rig_.runtime.pulls, IsEmpty());
}

TEST_F(PullTest, StalledJobsLeaveASlotForOthersAndTheBoundHolds) {
  StartStalled("one", 8);
  ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.in_flight == 3; }));
  const std::vector images{NewImage(), NewImage()};
  for (const char* job : {"a", "b", "c"}) rig_.StartPull(job, images);
  for (const char* job : {"a", "b", "c"}) EXPECT_TRUE(rig_.Await(job).succeeded);

  StartStalled("two", 8);
  ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.in_flight == 4; }));
  rig_.StartPull("waiting", images);
  rig_.performer.Stop({{"one", 1}});
  EXPECT_TRUE(rig_.Await("waiting").succeeded);
  EXPECT_EQ(rig_.runtime.most_in_flight, 4);
}

TEST_F(PullTest, AnImageThatKeepsCrashingTheRuntimeFailsInTheEnd) {
  ActionRig rig({stack_.RuntimeSocket(kNode)}, {.check = {.runtime_backoff = {1ms, 1ms}}});
  const std::string image = Demo("crash:v1");
  rig.runtime.faults[image].assign(99, {Error{ErrorKind::kUnavailable, "the connection broke"}});
  EXPECT_THAT(rig.Pull({image}).reason, HasSubstr("the connection broke"));
  EXPECT_EQ(rig.runtime.pulls.size(), pull::kCrashesForgivenMax + 1);
}

// Its socket is a link that goes just before each pin, and is back for the third call after that.
class RuntimeThatDiesOfPins : public containerd::Client {
 public:
  RuntimeThatDiesOfPins(EventLoop& loop, std::string socket, const std::string& link)
      : Client(loop, {link}), socket_(std::move(socket)), link_(link) {}

  std::unique_ptr<pull::Pending> InspectImage(const std::string& image,
                                              Done<pull::ImageState> done) override {
    if (++looks_ % 3 == 1) {
      EXPECT_EQ(symlink(socket_.c_str(), link_.c_str()), 0);
    }
    return Client::InspectImage(image, std::move(done));
  }
  std::unique_ptr<pull::Pending> PinImage(const std::string& image, Done<bool> done) override {
    ++pins;
    unlink(link_.c_str());
    return Client::PinImage(image, std::move(done));
  }

  int pins = 0;

 private:
  std::string socket_;
  std::string link_;
  int looks_ = 0;
};

TEST_F(PullTest, ACrashAfterAnyCallCountsAndAWaitForTheRuntimeDoesNot) {
  const std::string image = NewImage();
  ASSERT_TRUE(rig_.Pull({image}).succeeded);
  const TempDir folder;
  RuntimeThatDiesOfPins runtime(rig_.loop, stack_.RuntimeSocket(kNode), folder.Path("link.sock"));
  std::optional<Verdict> verdict;
  pull::PullExecutor performer(rig_.loop, runtime, {.check = {.runtime_backoff = {1ms, 1ms}}}, rig_.key,
                               [&](runner::Event event) {
                                 if (const auto* ended = std::get_if<runner::ActionEnded>(&event))
                                   verdict = ended->verdict;
                               });
  performer.Start({{{.uid = "job"}, 1}, protocol::Action::kPull, {.images = {image}, .pin = true}});
  ASSERT_TRUE(rig_.Until([&] { return verdict.has_value(); }));
  EXPECT_THAT(verdict->reason, HasSubstr("cannot pin it"));
  EXPECT_EQ(runtime.pins, pull::kCrashesForgivenMax + 1);
}

TEST_F(PullTest, ARateLimitIsNamedAndUsesUpNoRetry) {
  Proxy registry(stack_.Env("REGISTRY"));
  for (const char* limited : {"/manifests/", "/blobs/"}) {
    const std::string direct = NewImage();
    registry.FailNext(1'000'000, 429, limited);
    rig_.waits.clear();
    rig_.runtime.pulls.clear();
    rig_.StartPull("job", {registry.Address() + direct.substr(direct.find('/'))});
    ASSERT_TRUE(rig_.Until([&] { return rig_.runtime.pulls.size() > 3 || !rig_.verdicts.empty(); }));
    registry.FailNext(0);
    EXPECT_EQ(rig_.Await("job").reason, "");
    EXPECT_THAT(rig_.waits, ElementsAre(HasSubstr("rate limit (HTTP 429)"), ""));
  }
}

TEST_F(PullTest, DiskIsTheImageFileSystem) {
  ActionRig strict({stack_.RuntimeSocket(kNode)}, {.check = {.disk_percent = 0}});
  EXPECT_THAT(strict.Check({"disk"}).reason,
              AllOf(HasSubstr("--disk-threshold of 0%"), HasSubstr("snapshotter")));
  ActionRig lax({stack_.RuntimeSocket(kNode)}, {.check = {100, 100, 100}});
  EXPECT_TRUE(lax.Check({"cpu", "mem", "disk"}).succeeded);
}

TEST_F(PullTest, FindsTheSocketThatListensAndWaitsForIt) {
  const TempDir folder;
  ActionRig rig({folder.Path("missing.sock"), folder.Write("stale.sock", ""), stack_.RuntimeSocket(kNode)},
                {.check = {.disk_percent = 100}});
  const std::string image = NewImage();
  stack_.Stop("containerd-1");
  rig.StartCheck("check", {"disk"});
  rig.StartPull("pull", {image});
  EXPECT_TRUE(rig.Until([&] { return rig.runtime.outages >= 4; }));
  EXPECT_THAT(rig.verdicts, IsEmpty());
  stack_.Start("containerd-1");
  EXPECT_TRUE(rig.Await("check").succeeded);
  EXPECT_TRUE(rig.Await("pull").succeeded);
}

}  // namespace
}  // namespace edgejobs::test
