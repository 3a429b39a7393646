#include <gmock/gmock.h>
#include <sched.h>

#include "broker-bridge/pki/mosquitto.h"
#include "common/base/version.h"
#include "common/base/yaml.h"
#include "tests/stack/chart/pod.h"
#include "tests/support/agent_command.h"
#include "tests/support/jobs.h"
#include "tests/support/kubeedge_fixture.h"
#include "tests/support/kubernetes_program.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Not the namespace that schemas/rbac/ names.
constexpr const char* kNamespace = "fleet";
constexpr const char* kPrePullCrd = "imageprepulljobs.operations.kubeedge.io";

std::string ChartPath() { return SourcePath("broker-bridge/chart"); }

Argv Helm(const Argv& arguments) {
  static const std::string path = KubernetesProgram("helm");
  return Concat({path, "--namespace", kNamespace}, arguments);
}

Argv Template(const Argv& flags) {
  return Helm(
      Concat({"template", "edgejobs", ChartPath(), "--set", "image.repository=example.com/edgejobs"}, flags));
}

// Each object by "KIND/NAME".
Json Render(const Argv& flags = {}) {
  const std::string text = MustRun(Template(flags));
  Json objects;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = text.find("\n---\n", start);
    const Json object = Must(ParseYaml(text.substr(start, end - start)));
    objects.Set(fmt::format("{}/{}", object["kind"].String(), object["metadata"]["name"].String()), object);
  }
  return objects;
}

std::vector<std::string> SettingsOf(std::string_view config) {
  std::vector<std::string> lines = Words(config, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return lines;
}

TEST(Rendering, PassesLintAndIsTheSameEachTime) {
  const Argv all = {"--set", "image.repository=example.com/edgejobs,bridge.secretNamespaces={a,b}", "--set",
                    "monitoring.serviceMonitor=true,monitoring.prometheusRule=true"};
  MustRun(Helm(Concat({"lint", "--strict", ChartPath()}, all)));
  EXPECT_TRUE(MustRun(Template(all)) == MustRun(Template(all)));
}

TEST(Rendering, HasTheProgramsVersionAndTheMosquittoSettingsOfInit) {
  const Json objects = Render();
  EXPECT_EQ(
      objects["Deployment/edgejobs-bridge"]["spec"]["template"]["spec"]["containers"].At(0)["image"].String(),
      fmt::format("example.com/edgejobs:{}", Version().substr(1)));
  EXPECT_EQ(SettingsOf(objects["ConfigMap/edgejobs-broker"]["data"]["mosquitto.conf"].String()),
            SettingsOf(
                Must(pki::FormatMosquittoConfig({.fleet_dir = "/keys", .user = "mosquitto", .port = 8883}))));
}

TEST(Rendering, GivesPrometheusTheExampleAlerts) {
  const Json objects = Render(
      {"--set",
       "monitoring.serviceMonitor=true,monitoring.prometheusRule=true,monitoring.labels.release=main"});
  const JsonView rule = objects["PrometheusRule/edgejobs-bridge"];
  EXPECT_EQ(rule["spec"].Dump(), Must(ParseYaml(Must(ReadFile(ChartPath() + "/files/alerts.yaml")))).Dump());
  EXPECT_EQ(rule["metadata"]["labels"]["release"].String(), "main");
  EXPECT_THAT(
      objects["Service/edgejobs-bridge"]["metadata"]["labels"].StringMembers(),
      testing::IsSupersetOf(
          objects["ServiceMonitor/edgejobs-bridge"]["spec"]["selector"]["matchLabels"].StringMembers()));
}

TEST(Rendering, LeavesOutMosquittoForABrokerOfYourOwn) {
  const Json objects =
      Render({"--set", "mosquitto.enabled=false,bridge.brokers={wss://mqtt.example.com/mqtt}"});
  EXPECT_EQ(objects.Dump().find("edgejobs-broker"), std::string::npos);
  EXPECT_THAT(objects["Deployment/edgejobs-bridge"].Dump(),
              HasSubstr("--broker=wss://mqtt.example.com/mqtt"));
}

TEST(Rendering, NamesAValueThatIsWrong) {
  const StringMap cases = {{"image.repository=", "docker/Dockerfile"},
                           {"image.repository=example.com/edgejobs:v1", "repository"},
                           {"bridge.replica=3", "replica"},
                           {"bridge.secretNamespaces={*}", "secretNamespaces"},
                           {"bridge.brokers={mqtts://a:1}", "mosquitto.enabled=false"}};
  for (const auto& [value, cause] : cases) {
    const Outcome outcome = test::Run(Template({"--set", value}));
    EXPECT_EQ(outcome.exit_code, 1) << value;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

// The namespace enforces the restricted Pod Security profile, and holds the Secret that `init` exported.
class Release : public testing::Test {
 protected:
  static const Stack& Shared() {
    static const std::unique_ptr<Stack> stack = [] {
      // The pods' ports are fixed.
      if (unshare(CLONE_NEWNET) != 0) Must<void>(SystemError("make", "a network namespace"));
      MustRun({"ip", "link", "set", "lo", "up"});
      auto made = std::make_unique<Stack>(StackOptions{.only = "apiserver,registry,containerd"});
      made->MustKubectl({"create", "namespace", kNamespace});
      made->MustKubectl({"label", "namespace", kNamespace, "pod-security.kubernetes.io/enforce=restricted"});
      // The controller that would make this account does not run here.
      made->MustKubectl({"create", "serviceaccount", "default", "--namespace", kNamespace});
      made->MustKubectl({"edgejobs", "init", "--fleet-dir", made->Path("fleet"), "--broker",
                         "mqtts://127.0.0.1:8883", "--export", made->Path("fleet.yaml"), "--namespace",
                         kNamespace});
      made->MustKubectl({"create", "-f", made->Path("fleet.yaml")});
      return made;
    }();
    return *stack;
  }

  Outcome Upgrade(const Argv& flags = {}, const std::string& chart = ChartPath()) const {
    return stack_.Run(Helm(
        Concat({"upgrade", "--install", "edgejobs", chart, "--set", "image.repository=example.com/edgejobs"},
               flags)));
  }

  void Install(const Argv& flags = {}, const std::string& chart = ChartPath()) const {
    const Outcome outcome = Upgrade(flags, chart);
    if (outcome.exit_code != 0) throw std::runtime_error(outcome.err);
    stack_.MustKubectl({"wait", "--for=condition=Established", "-f", SourcePath("schemas/crds")});
  }

  void Uninstall() const {
    MustRun(Helm({"uninstall", "edgejobs", "--ignore-not-found"}), "", stack_.Environment());
  }

  void Plugin(const Argv& arguments) const {
    stack_.MustKubectl(Concat(Concat({"edgejobs"}, arguments), {"--fleet-dir", stack_.Path("fleet")}));
  }

  std::unique_ptr<Process> StartDevice(const std::string& node, const Argv& flags = {}) const {
    Plugin({"enroll", node, "--output", files_.Path(node + ".join")});
    return std::make_unique<Process>(
        Concat(AgentCommand(stack_, files_.Path(node + ".join"), files_.Path(node)), flags));
  }

  bool BridgeMayListSecretsIn(const std::string& name_space) const {
    return stack_
               .Kubectl({"auth", "can-i", "list", "secrets", "--namespace", name_space, "--as",
                         fmt::format("system:serviceaccount:{}:edgejobs-bridge", kNamespace)})
               .exit_code == 0;
  }

  std::string Leader() const {
    return stack_.MustKubectl(
        {"get", "leases", "--namespace", kNamespace, "--output=jsonpath={..holderIdentity}"});
  }

  const Stack& stack_ = Shared();
  TempDir files_;
};

TEST_F(Release, TwoBridgesAndTheBrokerRunJobs) {
  Install({"--set", "bridge.secretNamespaces={default},bridge.logFormat=json,bridge.jobSelector=!elsewhere"});
  Pod first(stack_, kNamespace, "edgejobs-bridge", "bridge-a", "127.0.0.2");
  ASSERT_TRUE(Eventually([&] { return Leader() == "bridge-a"; })) << first.Container().Output();
  EXPECT_TRUE(first.Passes("livenessProbe"));

  Pod broker(stack_, kNamespace, "edgejobs-broker", "broker");
  const Pod second(stack_, kNamespace, "edgejobs-bridge", "bridge-b", "127.0.0.3");
  ASSERT_TRUE(Eventually([&] { return broker.Passes("startupProbe"); })) << broker.Container().Output();
  // A rolling update waits for the standby too.
  EXPECT_TRUE(Eventually([&] { return first.Passes("readinessProbe") && second.Passes("readinessProbe"); }));
  EXPECT_EQ(broker.EndpointOf("edgejobs-broker"), "127.0.0.1:8883");
  EXPECT_THAT(first.EndpointOf("edgejobs-broker"), IsEmpty());
  EXPECT_THAT(MustRun({"curl", "--fail", "--noproxy", "*", first.EndpointOf("edgejobs-bridge") + "/metrics"}),
              HasSubstr("edgejobs_"));

  Plugin({"token", "create", "shops", "--auto-approve", "--output", files_.Path("token")});
  const Process device(
      Concat(AgentCommand(stack_, files_.Path("token"), files_.Path("shop-1")), {"--node-name", "shop-1"}));
  AwaitOnline(stack_, "shop-1");
  stack_.MustKubectl({"create", "secret", "docker-registry", "login", "--docker-server",
                      stack_.Env("PRIVATE_REGISTRY"), "--docker-username", stack_.Env("REGISTRY_USER"),
                      "--docker-password", stack_.Env("REGISTRY_PASSWORD")});
  const std::string image = stack_.Env("PRIVATE_REGISTRY") + "/demo/app:v1";
  stack_.Apply(PrePull("first", {image}).On({"shop-1"}).With("imageSecrets", "default/login").Manifest());
  AwaitPhase(stack_, "first", "Completed");
  EXPECT_TRUE(stack_.HasImage("edge-1", image));
  EXPECT_THAT(first.Container().Output(), Not(HasSubstr("forbidden")));

  EXPECT_EQ(first.Delete(), 0);
  stack_.Apply(PrePull("second", {stack_.Env("REGISTRY") + "/demo/app:v2"}).On({"shop-1"}).Manifest());
  AwaitPhase(stack_, "second", "Completed");
  EXPECT_EQ(Leader(), "bridge-b");
  EXPECT_EQ(broker.Delete(), 0);
}

TEST_F(Release, TheBrokerSeesOnlyItsOwnKeysAndDropsARevokedDevice) {
  Install({"--set", "mosquitto.service.websocketPort=443,admissionPolicy=true"});
  EXPECT_TRUE(stack_.Get("validatingadmissionpolicy", "edgejobs-teams").View().Exists());
  const Pod broker(stack_, kNamespace, "edgejobs-broker", "broker");
  EXPECT_THAT(broker.FilesIn("/secret"),
              ElementsAre("broker.crt", "broker.key", "ca.crl", "ca.crt", "mosquitto.acl"));
  EXPECT_THAT(broker.FilesIn("/var/run/secrets/kubernetes.io/serviceaccount"), IsEmpty());
  const auto kept = StartDevice("kept");
  const auto stolen = StartDevice("stolen", {"--broker", "wss://127.0.0.1:8443"});
  ASSERT_TRUE(broker.Container().EventuallyPrints(" as kept ")) << broker.Container().Output();
  ASSERT_TRUE(broker.Container().EventuallyPrints(" as stolen "));

  const size_t before = broker.Container().Output().size();
  const auto log = [&] { return broker.Container().Output().substr(before); };
  Plugin({"revoke", "stolen", "--namespace", kNamespace});
  broker.SyncVolumes();
  EXPECT_TRUE(stolen->EventuallyPrints("cannot connect")) << stolen->Output();
  EXPECT_THAT(log(), AllOf(Not(HasSubstr(" as stolen ")), Not(HasSubstr("kept"))));

  // A new CA needs a restart, which takes no step by hand either.
  Plugin({"rotate-ca", "--namespace", kNamespace});
  broker.SyncVolumes();
  EXPECT_TRUE(Eventually([&] { return log().find(" as kept ") != std::string::npos; }));
  EXPECT_THAT(log(), Not(HasSubstr(" as stolen ")));
  Install({"--reset-values"});

  EXPECT_THAT(broker.Container().Output(), Not(testing::ContainsRegex("Warning|deprecated|quota")));

  // A container ends with its Mosquitto, which here finds the port taken.
  EXPECT_EQ(Pod(stack_, kNamespace, "edgejobs-broker", "twin").Container().Wait(), 1);
}

TEST_F(Release, AnUpgradeChangesTheCrdsAndWhichSecretsTheBridgeReads) {
  const std::string older = files_.Path("chart");
  MustRun({"cp", "--recursive", "--dereference", ChartPath(), older});
  MustRun({"sed", "--in-place", "s/ippj/older/", older + "/files/crds/jobs.yaml"});
  Install({"--set", "bridge.secretNamespaces={default}"}, older);
  EXPECT_THAT(stack_.Get("crd", kPrePullCrd)["spec"]["names"].Dump(), HasSubstr("older"));
  EXPECT_TRUE(Eventually([&] { return BridgeMayListSecretsIn("default"); }));
  EXPECT_FALSE(BridgeMayListSecretsIn(kNamespace));

  Install({"--reset-values"});
  EXPECT_TRUE(Eventually([&] { return !BridgeMayListSecretsIn("default"); }));
  const Json ours = Must(Json::Parse(
      stack_.MustKubectl({"apply", "--dry-run=server", "--output=json", "-f", SourcePath("schemas/crds")})));
  ASSERT_THAT(ours["items"].Items(), Not(IsEmpty()));
  for (const JsonView crd : ours["items"].Items()) {
    const std::string name = crd["metadata"]["name"].String();
    EXPECT_TRUE(stack_.Get("crd", name)["spec"].Dump() == crd["spec"].Dump()) << name;
  }
}

TEST_F(Release, UninstallingKeepsTheCrdsTheNodesAndTheKeys) {
  Install();
  Plugin({"enroll", "survivor", "--output", files_.Path("survivor.join")});
  Uninstall();
  EXPECT_THAT(Words(stack_.MustKubectl({"get", "deployments,services,secrets,roles", "--namespace",
                                        kNamespace, "--output=name"}),
                    '\n'),
              ElementsAre("secret/edgejobs-fleet"));
  EXPECT_FALSE(stack_.Get("clusterrole", "edgejobs-bridge").View().Exists());
  stack_.MustKubectl({"get", "-f", SourcePath("schemas/crds")});
  Install();
  EXPECT_TRUE(stack_.Get("edgenode", "survivor").View().Exists());
}

TEST_F(Release, TakesOverKubeEdgesCrdsOnlyWhenTold) {
  if (KubeEdgeFixture("").empty()) GTEST_SKIP() << kNoFixtures;
  Uninstall();
  stack_.MustKubectl({"delete", "--ignore-not-found", "-f", SourcePath("schemas/crds/jobs.yaml")});
  stack_.MustKubectl({"create", "-f", KubeEdgeFixture("crds")});
  stack_.MustKubectl({"wait", "--for=condition=Established", "-f", KubeEdgeFixture("crds")});
  stack_.Apply(PrePull("theirs", {"nginx"}).On({"edge-1"}).Manifest());
  const Json spec = stack_.Get(kPrePullJobs, "theirs")["spec"];

  EXPECT_THAT(Upgrade().err, HasSubstr("invalid ownership metadata"));
  Install({"--take-ownership", "--force-conflicts"});
  EXPECT_THAT(stack_.Get("crd", kPrePullCrd)["spec"].Dump(), HasSubstr("writeID"));
  EXPECT_EQ(stack_.Get(kPrePullJobs, "theirs")["spec"].Dump(), spec.Dump());
}

}  // namespace
}  // namespace edgejobs::test
