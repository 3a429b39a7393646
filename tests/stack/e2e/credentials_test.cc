// Logins at registries and at the broker.
#include "common/crypto/keys.h"
#include "tests/stack/e2e/fixture.h"
#include "tests/stack/registry/scripted_server.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

// The secret, and how it reads inside any base64 text, at each of the three alignments.
std::vector<std::string> Disguises(const std::string& secret) {
  std::vector<std::string> forms = {secret};
  for (size_t shift = 0; shift < 3; ++shift) {
    const std::string encoded = ToBase64(std::string(shift, ' ') + secret);
    forms.push_back(encoded.substr(4, encoded.size() - 8));
  }
  return forms;
}

class Credentials : public EndToEnd {
 protected:
  void SetLogin(const std::string& secret, const std::string& password) const {
    stack_.Apply(stack_.MustKubectl({"create", "secret", "docker-registry", secret, "--dry-run=client",
                                     "--output=json", "--docker-server", registry_.Address(),
                                     "--docker-username", user_, "--docker-password", password}));
  }

  PrePull PrivateJob(const std::string& name, const std::string& secret) const {
    return PrePull(name, {registry_.Image()}).On({"edge-1"}).With("imageSecrets", secret);
  }

  void SetDockerConfig(const std::string& secret, const Json& config) const {
    stack_.MustKubectl(
        {"create", "secret", "generic", secret, "--from-literal=.dockerconfigjson=" + config.Dump()});
  }

  void ExpectNowhere(const std::string& password, const MqttObserver& observer) const {
    observer.CatchUp();
    std::string seen = stack_.MustKubectl({"get", "imageprepulljobs,edgenodes,events", "--output=json"});
    for (const SeenMessage& message : observer.Messages()) seen += message.payload;
    Argv grep = {"grep", "--recursive", "--files-with-matches", "--fixed-strings"};
    for (const std::string& form : Disguises(password)) grep = Concat(grep, {"--regexp", form});
    const Outcome found =
        test::Run(Concat(grep, {files_.Write("objects-and-payloads", seen), stack_.Path("logs"),
                                stack_.Path("edge-1/state"), stack_.Path("broker/data")}));
    EXPECT_EQ(found.exit_code, 1) << found.out << found.err;
  }

  Registry& registry_ = NewRegistry("PRIVATE_REGISTRY");
  const std::string& user_ = stack_.Env("REGISTRY_USER");
  const std::string& password_ = stack_.Env("REGISTRY_PASSWORD");
};

TEST_F(Credentials, APrivatePullWorksAndItsPasswordShowsNowhere) {
  const MqttObserver observer(stack_);
  SetLogin("pod-style", password_);
  registry_.Stall();
  Apply(PrivateJob("private", "default/pod-style"));
  registry_.AwaitPulls(1);
  ExpectNowhere(password_, observer);  // The journal holds the task now.
  registry_.Pass();
  AwaitPhase("private", "Completed");
  EXPECT_TRUE(stack_.HasImage("edge-1", registry_.Image()));
  EXPECT_NE(observer.OfType("task", "/private").at(0).Body()["credentials"].String(), "");
  ExpectNowhere(password_, observer);
}

TEST_F(Credentials, KubeEdgesFlatSecretWorks) {
  SetDockerConfig("flat", Json::Object({{"username", user_}, {"password", password_}}));
  RunTo("Completed", PrivateJob("flat", "default/flat"));
  EXPECT_TRUE(stack_.HasImage("edge-1", registry_.Image()));
}

TEST_F(Credentials, AnIdentityTokenBesideAUserNameWorks) {
  const ScriptedServer tokens([](const std::string& request) {
    return request.find("refresh_token=long-lived") == std::string::npos
               ? HttpReply(401)
               : HttpReply(200, "Server: test", R"({"access_token":"pass"})");
  });
  // It guards the open registry.
  const ScriptedServer gate([&](const std::string& request) {
    if (request.find("Bearer pass") == std::string::npos) {
      return HttpReply(401, fmt::format(R"(WWW-Authenticate: Bearer realm="http://{}/token",service="shop")",
                                        tokens.Address()));
    }
    return HttpReply(307, fmt::format("Location: http://{}{}", stack_.Env("REGISTRY"), Words(request).at(1)));
  });
  const Json login = Json::Object({{"auth", ToBase64("00000000:")}, {"identitytoken", "long-lived"}});
  SetDockerConfig("identity", Json::Object({{"auths", Json::Object({{gate.Address(), login}})}}));
  const std::string image = gate.Address() + "/demo/app:v1";
  RunTo("Completed", PrePull("identity", {image}).On({"edge-1"}).With("imageSecrets", "default/identity"));
  EXPECT_TRUE(stack_.HasImage("edge-1", image));
}

TEST_F(Credentials, ARegistryTokenIsNamedAsTheCauseOfARefusal) {
  SetDockerConfig("bearer", Json::Object({{"registry_token", "short-lived"}}));
  const Json status = RunTo("Failure", PrivateJob("bearer", "default/bearer"));
  EXPECT_THAT(NodeOf(status, "edge-1")["reason"].String(),
              HasSubstr("containerd cannot use a registry token"));
}

TEST_F(Credentials, AWrongPasswordFailsTheNodeAndShowsNowhere) {
  const MqttObserver observer(stack_);
  const std::string wrong = "last-months-password";
  SetLogin("stale", wrong);
  const Json status = RunTo("Failure", PrivateJob("refused", "default/stale"));
  EXPECT_THAT(NodeOf(status, "edge-1")["reason"].String(), HasSubstr("401"));
  ExpectNowhere(wrong, observer);
}

TEST_F(Credentials, ASecretThatIsMissingOrOutOfBoundsFailsTheJobByName) {
  EXPECT_THAT(RunTo("Failure", PrivateJob("missing", "default/absent"))["reason"].String(),
              HasSubstr("default/absent: not found"));
  stack_.MustKubectl({"create", "secret", "generic", "guarded", "--namespace=kube-system"});
  EXPECT_THAT(RunTo("Failure", PrivateJob("forbidden", "kube-system/guarded"))["reason"].String(),
              ::testing::AllOf(HasSubstr("kube-system/guarded"), HasSubstr("--secret-namespaces")));
  EXPECT_EQ(registry_.Pulls(), 0);
}

TEST_F(Credentials, AChangedSecretReachesARunningTaskAndALaterDispatch) {
  const std::string refusal = registry_.Image() + " failed on attempt 1";
  SetLogin("rotating", "expired-token");
  Apply(PrivateJob("rotate", "default/rotating").On({"edge-1", "edge-2"}).With("retryTimes", 20));
  ASSERT_TRUE(Eventually([&] { return stack_.Log("edge-1").find(refusal) != std::string::npos; }));
  SetLogin("rotating", password_);
  EXPECT_EQ(AwaitPhase("rotate", "Completed")["summary"]["progress"].String(), "2/2");
  EXPECT_THAT(stack_.Log("edge-2"), Not(HasSubstr(refusal)));
}

TEST_F(Credentials, ABrokerWithUserNamesAndPasswordsCarriesAJob) {
  const int port = FreePort();
  const std::string fleet = files_.Path("fleet");
  const std::string passwords = files_.Write("passwords", "_bridge:bridge-secret\nshop-18:shop-secret\n");
  MustRun({"mosquitto_passwd", "-U", passwords});
  stack_.MustKubectl({"edgejobs", "init", "--fleet-dir", fleet, "--broker",
                      fmt::format("mqtt://127.0.0.1:{}", port), "--broker-user", "_bridge",
                      "--broker-password-file", files_.Write("bridge.password", "bridge-secret\n")});
  const std::string settings = fmt::format(
      "user root\nlistener {} 127.0.0.1\nallow_anonymous false\npassword_file {}\nacl_file "
      "{}/mosquitto.acl\n",
      port, passwords, fleet);
  const Process broker({"mosquitto", "-c", files_.Write("mosquitto.conf", settings)});
  ASSERT_TRUE(Eventually([&] { return Listens(port); })) << broker.Output();

  Stop("bridge");
  Process bridge({ProgramPath("edgejobs-bridge"), "--fleet-dir", fleet, "--kubeconfig",
                  stack_.Path("bridge/kubeconfig")});
  const Process& node =
      AddGuest("shop-18", {"--fleet-dir", fleet, "--broker-user", "shop-18", "--broker-password-file",
                           files_.Write("shop.password", "shop-secret\r\n")});
  RunTo("Completed", PrePull("by-password", {Image()}).On({"shop-18"}));
  EXPECT_EQ(bridge.Stop(), 0);
  EXPECT_THAT(bridge.Output(), Not(HasSubstr("bridge-secret")));
  EXPECT_THAT(node.Output(), Not(HasSubstr("shop-secret")));
}

}  // namespace
}  // namespace edgejobs::test
