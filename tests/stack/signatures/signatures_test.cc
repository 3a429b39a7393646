// Images that the real cosign has signed, on a node whose signedImages covers the repositories below
// "signed".
#include <gmock/gmock.h>

#include "common/base/files.h"
#include "tests/support/changes.h"
#include "tests/support/jobs.h"
#include "tests/support/kubernetes_program.h"
#include "tests/support/must.h"
#include "tests/support/raw_image.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

const Argv kBundle{"--new-bundle-format=true"};
const Argv kLegacy{"--new-bundle-format=false"};

class Signatures : public testing::Test {
 protected:
  static void Cosign(const Stack& stack, const Argv& arguments) {
    MustRun(Concat({KubernetesProgram("cosign")}, arguments), "",
            {{"COSIGN_PASSWORD", ""}, {"HOME", stack.Path("edge-1")}});
  }

  static const Stack& Shared() {
    static const std::unique_ptr<Stack> stack = [] {
      auto made = std::make_unique<Stack>();
      for (const char* key : {"edge-1/ours", "edge-1/theirs"})
        Cosign(*made, {"generate-key-pair", "--output-key-prefix", made->Path(key)});
      const std::string registry = made->Env("REGISTRY");
      const std::string path = made->Path("edge-1/config.yaml");
      std::string config = Replaced(
          Must(ReadFile(path)), "targets:\n",
          fmt::format(
              "targets:\n  definitions: {{image: {0}/signed/definitions, repositories: [{0}/open]}}\n",
              registry));
      config += fmt::format(
          "signedImages: [{{repositories: [{0}/signed/*, {0}/demo/service, {0}/edge/agent], keys: [{1}]}}]\n",
          registry, made->Path("edge-1/ours.pub"));
      made->Stop("edge-1");
      AwaitOnline(*made, "edge-1", false);
      Must(ReplaceFile(path, config, kPublicFile));
      made->Start("edge-1");
      AwaitOnline(*made, "edge-1");
      return made;
    }();
    return *stack;
  }

  // With these flags, cosign asks nobody but the registry.
  void Sign(const std::string& image, const Argv& format = kBundle, const std::string& key = "ours",
            const Argv& verb = {"sign"}) const {
    const std::string by_digest = image.find('@') != std::string::npos
                                      ? image
                                      : image.substr(0, image.rfind(':')) + "@" + stack_.DigestOf(image);
    Cosign(stack_, Concat(Concat(verb, format), {"--yes", "--key", stack_.Path("edge-1/" + key + ".key"),
                                                 "--use-signing-config=false", "--tlog-upload=false",
                                                 "--allow-http-registry", by_digest}));
  }

  template <typename Job>
  Json Entry(Job job) const {
    stack_.Apply(job.On({"edge-1"}).Manifest());
    return NodeOf(AwaitStatus(stack_, job.Ref(), "its end",
                              [](JsonView status) { return status["completionTime"].Exists(); }),
                  "edge-1");
  }
  static std::string NewName() {
    static int jobs = 0;
    return fmt::format("job-{}", ++jobs);
  }
  std::string Pull(const std::string& image) const { return StateOf(Entry(PrePull(NewName(), {image}))); }
  std::string Upgrade(const std::string& target, const std::string& version) const {
    const Json entry = Entry(ChangeJob::Upgrade(NewName(), version).With("target", target));
    return StateOf(entry) + " " + entry["reason"].String();
  }

  const Stack& stack_ = Shared();
  const std::string registry_ = stack_.Env("REGISTRY");
};

TEST_F(Signatures, EitherFormatLetsAnImageInWithOrWithoutTransfer) {
  for (const Argv& format : {kBundle, kLegacy}) {
    for (const bool transfers : {false, true}) {
      const std::string image = stack_.PushImage("signed/" + NewName() + ":v1");
      const auto pull = [&] {
        PrePull job(NewName(), {image});
        return StateOf(Entry(transfers ? job.WithTransfer("bandwidthLimit", "100Mi") : job));
      };
      EXPECT_EQ(pull(), "Failure/Unsigned");
      EXPECT_FALSE(stack_.HasImage("edge-1", image));
      Sign(image, format);
      EXPECT_EQ(pull(), "Successful");
      EXPECT_TRUE(stack_.HasImage("edge-1", image));
    }
  }
  EXPECT_EQ(Pull(stack_.PushImage("uncovered:v1")), "Successful");
}

TEST_F(Signatures, AnotherKeyAnotherDigestAndAnAttestationAreRefused) {
  const TempDir files;
  for (const Argv& format : {kBundle, kLegacy}) {
    const std::string repository = "signed/" + NewName();
    const std::string good = stack_.PushImage(repository + ":good");
    const std::string bad = stack_.PushImage(repository + ":bad");
    Sign(good, format);
    Sign(bad, format, "theirs");
    Sign(bad, format, "ours", {"attest", "--predicate", files.Write("report", "{}"), "--type", "custom"});
    EXPECT_EQ(Pull(bad), "Failure/Unsigned");

    const StoredRepository stored(stack_, repository);
    const auto tag_of = [&](const std::string& image, std::string_view suffix) {
      return Replaced(stack_.DigestOf(image), ":", "-").append(suffix);
    };
    const auto plant = [&](const std::string& from, std::string_view suffix) {
      stored.Tag(tag_of(bad, format == kLegacy ? ".sig" : ""),
                 Json::Object({{"digest", stack_.DigestOf(fmt::format("{}/{}:{}", registry_, repository,
                                                                      tag_of(from, suffix)))}}));
      EXPECT_EQ(Pull(bad), "Failure/Unsigned");
    };
    if (format == kLegacy) plant(bad, ".att");
    plant(good, format == kLegacy ? ".sig" : "");
    EXPECT_FALSE(stack_.HasImage("edge-1", bad));
  }
}

TEST_F(Signatures, AnIndexOrThisPlatformsManifestMayBeSigned) {
  const std::string whole =
      PushRaw(stack_, "signed/whole:v1", {.layers = {{{"/a", "whole"}}}, .in_index = true});
  Sign(whole);
  EXPECT_EQ(Pull(whole), "Successful");

  const std::string part =
      PushRaw(stack_, "signed/part:v1", {.layers = {{{"/a", "part"}}}, .in_index = true});
  const Json index = StoredRepository(stack_, "signed/part").ManifestOf("v1");
  Sign(registry_ + "/signed/part@" + index["manifests"].At(0)["digest"].String());
  EXPECT_EQ(Pull(part), "Failure/Unsigned");
  Sign(registry_ + "/signed/part@" + index["manifests"].At(1)["digest"].String(), kLegacy);
  EXPECT_EQ(Pull(part), "Successful");
}

TEST_F(Signatures, AnImageThatTheNodeHasIsCheckedToo) {
  const std::string open = stack_.PushImage("smuggled:v1");
  const std::string image = stack_.PushImage("signed/present:v1");
  ASSERT_EQ(Pull(open), "Successful");
  stack_.MustCtr("edge-1", {"images", "tag", open, image});
  EXPECT_EQ(Pull(image), "Failure/Unsigned");
  EXPECT_EQ(Pull(registry_ + "/signed/present@" + stack_.DigestOf(image)), "Failure/Unsigned");
  Sign(image);
  EXPECT_EQ(Pull(image), "Successful");
  EXPECT_THAT(stack_.MustCtr("edge-1", {"images", "list", "name==" + image}),
              HasSubstr(stack_.DigestOf(image)));
}

TEST_F(Signatures, UpgradesNeedOneAndNoJobCanChangeTheList) {
  const Demo demo(stack_, "edge-1");
  EXPECT_THAT(Upgrade("demo", "v2.0.0"), HasSubstr("Failure/Unsigned"));
  EXPECT_EQ(demo.Version(), "v1.0.0");
  EXPECT_THAT(Entry(ChangeJob::Update("disarm", {{"signedImages", "null"}}).With("target", "self"))["reason"]
                  .String(),
              HasSubstr("signedImages"));
  Sign(registry_ + "/demo/service:v2.0.0");
  EXPECT_THAT(Upgrade("demo", "v2.0.0"), HasSubstr("Successful"));
  EXPECT_EQ(demo.Version(), "v2.0.0");

  const std::string agent = registry_ + "/edge/agent";
  PushProgram(stack_, agent + ":v9.0.0", "/usr/local/bin/edgejobs-edgecore",
              "#!/bin/sh\necho v9.0.0\nexit 7\n");
  const auto upgrade_self = [&] {
    return StateOf(
        Entry(ChangeJob::Upgrade(NewName(), "v9.0.0").With("target", "self").With("image", agent)));
  };
  EXPECT_EQ(upgrade_self(), "Failure/Unsigned");
  Sign(agent + ":v9.0.0", kLegacy);
  EXPECT_EQ(upgrade_self(), "Failure/ActionFailed");
}

TEST_F(Signatures, DefinitionsBringATargetAndBadOnesChangeNothing) {
  const TempDir files;
  const std::string target = fmt::format(
      "targets: {{till: {{config: {0}/till.yaml, stop: [rm, -f, {0}/up], start: [touch, {0}/up], health: "
      "[test, -e, {0}/up], healthyFor: 0}}}}",
      files.Path());
  files.Write("till.yaml", "theme: light\n");
  const auto push = [&](const std::string& name, const std::string& text) {
    return PushRaw(stack_, name, {.layers = {{{"/targets.d/till.yaml", text}}}});
  };
  const auto configure = [&](const std::string& theme) {
    return StateOf(Entry(ChangeJob::Update(NewName(), {{"theme", theme}}).With("target", "till")));
  };
  const std::string first = push("signed/definitions:v1.0.0", target);
  EXPECT_THAT(Upgrade("definitions", "v1.0.0"), HasSubstr("Failure/Unsigned"));
  push("open:v1.0.0", target);
  EXPECT_THAT(Entry(ChangeJob::Upgrade("open", "v1.0.0")
                        .With("target", "definitions")
                        .With("image", registry_ + "/open"))["reason"]
                  .String(),
              HasSubstr("signedImages must cover"));
  Sign(first);
  EXPECT_THAT(Upgrade("definitions", "v1.0.0"), HasSubstr("Successful"));
  EXPECT_EQ(configure("dark"), "Successful");

  Sign(push("signed/definitions:v2.0.0", "targets: {demo: {stop: [x]}}"));
  EXPECT_THAT(Upgrade("definitions", "v2.0.0"), HasSubstr("the definitions were rejected"));
  Sign(PushRaw(stack_, "signed/definitions:v3.0.0", {.layers = {{{"/targets.d/till.txt", target}}}}));
  EXPECT_THAT(Upgrade("definitions", "v3.0.0"), HasSubstr("ends in .yaml"));
  EXPECT_EQ(configure("blue"), "Successful");
  EXPECT_EQ(files.Read("till.yaml"), "theme: blue\n");
}

}  // namespace
}  // namespace edgejobs::test
