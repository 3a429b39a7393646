// The agent reaches a registry as containerd would.
#include "tests/stack/transfer/fixture.h"
#include "tests/support/free_port.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

class Sources : public TransferTest {
 protected:
  void ExpectTheAgentFetches(PrePull job, const std::string& image) const {
    const Json entry = NodeOf(RunToSuccess(job.WithTransfer("siteLabel", "site")), "edge-1");
    EXPECT_TRUE(stack_.HasImage("edge-1", image));
    EXPECT_GT(entry["transfer"]["registryBytes"].Integer(), 0);
    EXPECT_EQ(entry["transfer"]["note"].String(), "");
  }

  void WriteHosts(const std::string& registry, const std::string& text) const {
    const std::string folder = stack_.Path("edge-1/containerd/hosts/" + registry);
    Must(MakeDirectory(folder, 0755));
    Must(ReplaceFile(folder + "/hosts.toml", text, kPublicFile));
  }
};

TEST_F(Sources, APrivateRegistryTakesAndGivesPatches) {
  const std::string& host = stack_.Env("PRIVATE_REGISTRY");
  const std::string login = stack_.Env("REGISTRY_USER") + ":" + stack_.Env("REGISTRY_PASSWORD");
  const TempDir docker;
  const std::string config = docker.Write(
      "config.json",
      Json::Object({{"auths", Json::Object({{host, Json::Object({{"auth", ToBase64(login)}})}})}}).Dump());
  const auto image = [&](int version) { return fmt::format("{}/{}:v{}", host, name_, version); };
  for (const int version : {1, 2}) {
    MustRun({"skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", "--dest-tls-verify=false",
             "--authfile", config, "docker://" + Push(version), "docker://" + image(version)});
  }
  const Argv delta{ProgramPath("kubectl-edgejobs"), "delta", image(2), "--base", image(1)};
  EXPECT_THAT(test::Run(delta, "", {{"DOCKER_CONFIG", docker.Path("none")}}).err, HasSubstr("docker login"));
  MustRun(delta, "", {{"DOCKER_CONFIG", docker.Path()}});

  stack_.MustKubectl({"create", "secret", "generic", name_, "--from-file=.dockerconfigjson=" + config});
  for (const int version : {1, 2}) {
    stack_.Kubectl({"delete", kPrePullJobs, name_});
    ExpectTheAgentFetches(
        Job(image(version)).With("imageSecrets", "default/" + name_).WithTransfer("deltas", version == 2),
        image(version));
  }
  EXPECT_LT(StatusOf(stack_, name_)["summary"]["transfer"]["registryBytes"].Integer(), kMetadataBytesMax);
  EXPECT_THAT(Log("edge-1"), testing::Not(HasSubstr(stack_.Env("REGISTRY_PASSWORD"))));
}

TEST_F(Sources, TheNodesMirrorsAreTriedInTheirOrder) {
  Push(1);
  WriteHosts("mirrored.test", fmt::format("[host.'http://127.0.0.1:{}']\n[host.'http://{}']\n", FreePort(),
                                          registry_.Address()));
  const std::string image = fmt::format("mirrored.test/{}:v1", name_);
  ExpectTheAgentFetches(Job(image), image);
  EXPECT_NEAR(RegistryBytes(), kFileBytes, kMetadataBytesMax);
}

TEST_F(Sources, AProxyCarriesTheDownload) {
  Push(1);
  const TempDir folder;
  const int port = FreePort();
  // Only the proxy knows where this name is.
  const Process proxy(
      {"tinyproxy", "-d", "-c",
       folder.Write(
           "tinyproxy.conf",
           fmt::format("Port {}\nListen 127.0.0.1\nLogLevel Connect\nUpstream http {} \"far.test\"\n", port,
                       stack_.Env("REGISTRY")))});
  WriteHosts("far.test", "[host.'http://far.test']\n");
  for (const char* part : {"containerd-1", "edge-1"}) {
    rig_.Wrap(part, {fmt::format("HTTP_PROXY=http://127.0.0.1:{}", port),
                     fmt::format("http_proxy=http://127.0.0.1:{}", port)});
    rig_.Start(part);
  }
  const std::string image = fmt::format("far.test/{}:v1", name_);
  ExpectTheAgentFetches(Job(image), image);
  EXPECT_THAT(proxy.Output(), HasSubstr("/blobs/" + LayerOf(1)));
}

TEST_F(Sources, ContainerdStepsInOnlyIfNoLimitForbidsIt) {
  const TempDir folder;
  rig_.Configure("edge-1", "containerdConfig", folder.Write("config.toml", "this is no TOML"));
  rig_.Start("edge-1");
  stack_.Apply(Job(Push(1)).WithTransfer("bandwidthLimit", "1Mi").Manifest());
  EXPECT_THAT(NodeOf(AwaitPhase(stack_, name_, "Failure"), "edge-1")["reason"].String(),
              HasSubstr("not valid TOML"));
  EXPECT_EQ(registry_.Requests(), 0);
  stack_.MustKubectl({"delete", kPrePullJobs, name_});
  EXPECT_THAT(NoteOf(RunToSuccess(Job(Image(1)).WithTransfer("deltas", true))),
              HasSubstr("containerd downloaded by itself"));
  ExpectHas("edge-1", 1);
}

}  // namespace
}  // namespace edgejobs::test
