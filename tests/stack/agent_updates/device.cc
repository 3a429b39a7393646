#include "tests/stack/agent_updates/device.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/protocol/codec.h"
#include "edgecore/executors/update/staging.h"
#include "tests/support/free_port.h"
#include "tests/support/mosquitto.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/proxy.h"
#include "tests/support/raw_image.h"
#include "tests/support/run_until.h"
#include "tests/support/stack.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

// Like systemd, it takes one order at a time, and does not start what is running.
constexpr std::string_view kSystemctl = R"(#!/bin/sh
cd "${0%/*}/../service" || exit
exec 9>../lock
flock 9
if [ "$2" = edgecore.service ]; then
  cd ../kubeedge || exit
  case $1 in
    stop) rm -f running ;;
    start) test -e running || ./edgecore || : ;;
    is-active) test -e running ;;
  esac
  exit
fi
case $1 in
  stop) rm -f running ;;
  start) test -e running || ./program run ;;
  is-active) test -e running && ./program health ;;
esac
)";

constexpr std::string_view kConfig = R"(# The service's settings.
greeting: hello # Shown to visitors.
modules:
  edgeHub:
    heartbeat: 15
)";

constexpr std::string_view kAgentConfig = R"(join: {0}/join.yaml
stateDir: {0}/state
runtimeSocket: {1}
defaultTarget: demo
{5}
targets:
  self: {{image: "{3}", startTimeout: 3, healthyFor: 0}}
  kubeedge:
    image: {6}
    files: {{/usr/local/bin/edgecore: {0}/kubeedge/edgecore}}
    config: {0}/kubeedge/edgecore.yaml
    backUp: [{0}/kubeedge/edgecore.db]
    startTimeout: 1
    healthyFor: 0
  demo:
    <<:
      image: {2}
      files: {{/bin/program: {0}/service/program}}
      config: {0}/service/config.yaml
      backUp: [{0}/service/data, {0}/service/data-wal]
      version: [{0}/service/program, --version]
      startTimeout: 1
      healthyFor: 0
    stop: [{0}/bin/systemctl, stop]
    start: [{0}/bin/systemctl, start]
    health: [{0}/bin/systemctl, is-active]
    validate: [{0}/service/program, validate, "{{config}}"]
    {4}
)";

std::string Program(std::string_view version, std::string_view run = ":", std::string_view health = ":") {
  return fmt::format(R"(#!/bin/sh
case $1 in
  --version) echo Demo {0} ;;
  validate) ! grep invalid "$2" ;;
  run) {1}; echo {0} >>starts; echo {0} >>data; test {0} = v1.0.0 || : >data-wal; cp config.yaml running ;;
  health) {2}; ! grep sick running ;;
esac
)",
                     version, run, health);
}

// As the real one does, it takes --version for an order to start, ignores keys that it does not know, and
// exits on a value of the wrong type. At the first start of a version it rewrites its config without
// comments. Its version is only in the linker flags that Go records.
std::string EdgeCore(std::string_view version, std::string_view run = ":") {
  return fmt::format(R"(#!/bin/sh
# build -ldflags="-s -w -buildid= -X github.com/kubeedge/kubeedge/pkg/version.gitVersion={0} -X a.b=c"
cd "${{0%/*}}" || exit
grep -q 'heartbeat: [^0-9]' edgecore.yaml && exit 1
if ! grep -qx 'edgecoreVersion: {0}' edgecore.yaml; then
  sed -i '/^#/d; /^edgecoreVersion:/d' edgecore.yaml
  echo 'edgecoreVersion: {0}' >>edgecore.yaml
fi
echo {0} "$@" | tee -a starts >>edgecore.db
{1}
cp edgecore.yaml running
)",
                     version, run);
}

std::string Agent(std::string_view version, std::string_view flags = "") {
  return fmt::format("#!/bin/sh\nEDGEJOBS_TEST_VERSION={} exec '{}' \"$@\" {}\n", version,
                     ProgramPath("edgejobs-test-agent"), flags);
}

void WriteProgram(const TempDir& folder, std::string_view path, std::string_view text) {
  chmod(folder.Write(path, text).c_str(), 0755);
}

// With two layers, the path is an absolute link to a file of the layer below, which the host does not have.
void Push(const std::string& image, const std::string& path, std::string_view text, int layers) {
  const TempDir work;
  WriteProgram(work, "1" + (layers == 1 ? path : "/opt/real"), text);
  Must(MakeDirectory(DirectoryOf(work.Path("2" + path)), 0755));
  MustRun({"ln", "-s", "/opt/real", work.Path("2" + path)});
  const std::string layout = work.Path("oci:image");
  MustRun({"umoci", "init", "--layout", work.Path("oci")});
  MustRun({"umoci", "new", "--image", layout});
  for (int layer = 1; layer <= layers; ++layer) {
    MustRun({"tar", "-cf", work.Path("layer.tar"), "-C", work.Path(std::to_string(layer)), "."});
    MustRun({"umoci", "raw", "add-layer", "--image", layout, work.Path("layer.tar")});
  }
  MustRun({"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:" + layout,
           "docker://" + image});
}

constexpr std::string_view kThreeFiles = "mkdir lib && echo 1 | tee main lib/old lib/both";
constexpr std::string_view kFourFiles =
    R"(mkdir lib data && echo 2 | tee main lib/new lib/both lib/more data/seed
ln lib/new lib/twin && ln -s /etc/passwd lib/far && chown -h 12:34 lib lib/far main && chmod 4750 main && chmod 751 .
setfattr -n user.kind -v till main lib)";

void PushTreeTo(const Stack& stack, const std::string& tag, std::string_view version,
                std::string_view script) {
  const TempDir work;
  MustRun({"sh", "-ec", fmt::format("mkdir \"$0\"; cd \"$0\"\n{}", script), work.Path("app")});
  MustRun({"tar", "--create", "--xattrs", "--file", work.Path("tar"), "--directory", work.Path(), "app"});
  PushRaw(stack, "changes/service:" + tag,
          {.layers = {{{"/bin/program", Program(version)}}}, .tars = {work.Path("tar")}});
}

struct Surroundings {
  Surroundings() {
    const auto service = [&](const char* tag, const std::string& text, int layers = 1) {
      Push(stack.Env("REGISTRY") + "/changes/service:" + tag, "/bin/program", text, layers);
    };
    service("v1.0.0", Program("v1.0.0"));
    service("v2.0.0", Program("v2.0.0"), 2);
    service("v2.5.0", Program("v2.5.0"));  // For the one test that needs an image that nobody has pulled.
    service("v3.0.0", Program("v3.0.0", ":", "echo no pulse; exit 1"));
    service("v4.0.0", Program("v4.0.0", "echo no room on device >&2; exit 3"));
    service("v5.0.0", Program("v2.0.0"));
    stack.PushImage("changes/service:v6.0.0");
    service("v7.0.0", Program("v7.0.0", ":", "mkdir ../once || exit"));
    PushRaw(stack, "changes/service:v8.0.0",
            {.layers = {{{"/bin/program", Program("v8.0.0")}}}, .architecture = "s390x"});
    service("1.30.3-site1", Program("1.30.3+site1"));
    service("1.30.3-site2", Program("1.30.3+site2"));
    service("1.30.3-site3", Program("1.30.3+site1"));
    service("1.31.0-alpine", Program("1.31.0"));
    PushTreeTo(stack, "v10.0.0", "v10.0.0", kThreeFiles);
    PushTreeTo(stack, "v11.0.0", "v11.0.0", kFourFiles);
    PushTreeTo(stack, "v12.0.0", "v11.0.0", kFourFiles);
    const auto edgecore = [&](const char* tag, const std::string& text) {
      Push(stack.Env("REGISTRY") + "/changes/edgecore:" + tag, "/usr/local/bin/edgecore", text, 1);
    };
    edgecore("v1.22.0", EdgeCore("v1.22.0"));
    edgecore("v1.23.0", EdgeCore("v1.23.0", "exit 1"));
    const auto agent = [&](const char* tag, const std::string& text) {
      Push(stack.Env("REGISTRY") + "/changes/agent:" + tag, "/usr/local/bin/edgejobs-edgecore", text, 1);
    };
    agent("v2.0.0", Agent("v2.0.0"));
    agent("v2.1.0", Agent("v2.1.0"));
    agent("v3.0.0", "#!/bin/sh\nkill -SEGV $$\n");
    agent("v4.0.0", "#!/bin/sh\nexec sleep 600\n");
    agent("v5.0.0", Agent("v5.0.0", fmt::format("--broker mqtt://127.0.0.1:{}", FreePort())));
    WriteProgram(new_device, "bin/systemctl", kSystemctl);
    WriteProgram(new_device, "bin/agent", Agent("v1.0.0"));
    WriteProgram(new_device, "service/program", Program("v1.0.0"));
    new_device.Write("service/config.yaml", kConfig);
    new_device.Write("service/app/first", "0");
    new_device.Write("service/app/data/sales/1", "sold");
    MustRun({"setfattr", "-n", "user.kind", "-v", "first", new_device.Path("service/app/first")});
    MustRun({new_device.Path("bin/systemctl"), "start"});
    WriteProgram(new_device, "kubeedge/edgecore", EdgeCore("v1.21.0"));
    new_device.Write("kubeedge/edgecore.yaml", "modules:\n  edgeHub:\n    heartbeat: 15\n");
    MustRun({new_device.Path("bin/systemctl"), "start", "edgecore.service"});
  }

  Stack stack{{.only = "registry,containerd"}};
  TempDir new_device;  // What each device begins with.
  Mosquitto broker{"set_tcp_nodelay true"};
};

const Surroundings& Around() {
  static const Surroundings surroundings;
  return surroundings;
}

std::string NewName(std::string_view prefix) {
  static std::atomic<int> count = 0;
  return fmt::format("{}-{}", prefix, ++count);
}

}  // namespace

std::string Repository(std::string_view name) {
  return fmt::format("{}/changes/{}", Around().stack.Env("REGISTRY"), name);
}

std::string DigestOf(const std::string& image) { return Around().stack.DigestOf(image); }

void PushTree(const std::string& version, std::string_view script) {
  PushTreeTo(Around().stack, version, version, script);
}

std::string DescribeTree(const std::string& path) {
  return MustRun(
      {"sh", "-ec",
       R"sh(cd "$0"; find . -path ./data -prune -o -printf '%p %y %m %U:%G %T@ %l' \( -type f -printf ' %n %s' -o -true \) -printf '\n' | sort
find . -path ./data -prune -o ! -type l -print | sort | xargs getfattr --dump)sh",
       path});
}

Device::Device(std::string_view demo_settings, const std::string& agent_settings) : node_(NewName("node")) {
  const mqtt::BrokerAccess access{.addresses = {Around().broker.Address()}};
  folder.Write("join.yaml", FormatJoinFile({node_, access, topics_, node_key_, {bridge_key_.Public()}}));
  std::string settings(demo_settings);
  while (settings.find("ROOT") != std::string::npos) settings = Replaced(settings, "ROOT", folder.Path());
  folder.Write("agent.yaml", fmt::format(kAgentConfig, folder.Path(), Around().stack.RuntimeSocket("edge-1"),
                                         Repository("service"), Repository("agent"), settings, agent_settings,
                                         Repository("edgecore")));
  MustRun({"cp", "-a", Around().new_device.Path("."), folder.Path()});

  link_ = Must(mqtt::Client::Open(
      loop_, {access, NewName("bridge"), {fmt::format("{}/nodes/{}/#", topics_.Prefix(), node_)}},
      {.on_up = [this] { link_up_ = true; },
       .on_down = [] {},
       .on_message = [this](const mqtt::Publication& heard) { Hear(heard); }}));
  Launch();
  AwaitNewConnection();
}

void Device::Launch() {
  launcher_.emplace(Argv{ProgramPath("edgejobs-launcher"), folder.Path("state/slots"),
                         folder.Path("bin/agent"), "--config", folder.Path("agent.yaml")},
                    ProcessOptions{.environment = {{"EDGEJOBS_TEST_FUSE", folder.Path("fuse")},
                                                   {"PATH", folder.Path("bin") + ":/usr/bin:/bin"}},
                                   .log_path = folder.Path("agent.log")});
}

void Device::AwaitNewConnection() {
  Await([this, earlier = presence.connection] { return presence.online && presence.connection != earlier; });
}

void Device::Restart(const std::function<void()>& meanwhile) {
  launcher_.reset();
  // The agent follows its launcher, and the folder's lock shows when it has.
  MustRun({"flock", folder.Path("state"), "true"});
  if (meanwhile) meanwhile();
  Launch();
  AwaitNewConnection();
}

void Device::Await(const std::function<bool()>& holds) {
  const bool held = RunUntil(loop_, [&] {
    if (link_up_ && holds()) return true;
    if (!launcher_->IsRunning()) Launch();
    return false;
  });
  if (!held) throw std::runtime_error("the wait timed out:\n" + Log());
}

void Device::AwaitTidy() {
  Await([&] { return Must(NamesIn(folder.Path("state/changes"))).empty(); });
}

void Device::Hear(const mqtt::Publication& heard) {
  const auto message = protocol::Decode(topics_, heard.topic, heard.payload, std::vector{node_key_.Public()});
  if (!message) return;
  const protocol::Body& body = message->body;
  if (const auto* told = std::get_if<protocol::Presence>(&body); told && told->online) presence = *told;
  if (const auto* told = std::get_if<protocol::HealthReport>(&body)) report_ = *told;
  if (const auto* told = std::get_if<protocol::Challenge>(&body)) {
    Send(protocol::Echo{echoes ? told->nonce : "stale"});
  }
  if (const auto* told = std::get_if<protocol::TaskResult>(&body); told && told->run == run_) {
    result = *told;
    if (releases_ && told->hold && told->hold->needs == protocol::Consent::kNone) {
      Send(protocol::GoAhead{run_, told->hold->nonce});
    }
  }
}

void Device::Send(protocol::Body body) {
  const protocol::Message message{node_, std::move(body)};
  link_->Publish({topics_.Of(message), protocol::Encode(message, bridge_key_), IsRetained(message.body)});
}

protocol::TaskResult Device::Dispatch(protocol::Kind kind, protocol::TaskSpec spec) {
  const std::string job = NewName("job");
  run_ = {{kind, job, job}, 1};
  result = {};
  releases_ = false;
  std::string sealed = spec.config.HasSources() ? node_key_.Public().Seal(ToJson(delivery).Dump()) : "";
  Send(protocol::Task{run_, std::move(spec), std::move(sealed)});
  Await([&] { return result.hold || result.IsFinal(); });
  return result;
}

protocol::TaskResult Device::Finish() {
  releases_ = true;
  if (result.hold) Send(protocol::GoAhead{run_, result.hold->nonce});
  Await([&] { return result.IsFinal(); });
  AwaitTidy();
  return result;
}

protocol::TaskResult Device::Upgrade(const std::string& target, const std::string& version) {
  Dispatch(protocol::Kind::kNodeUpgrade, {.target = target, .version = version});
  return Finish();
}

protocol::TaskResult Device::Update(const std::string& target, StringMap fields) {
  Dispatch(protocol::Kind::kConfigUpdate, {.target = target, .config = {std::move(fields)}});
  return Finish();
}

protocol::HealthReport Device::CheckHealth(const std::string& target) {
  report_.reset();
  Send(protocol::HealthCheck{NewName("nonce"), target});
  Await([&] { return report_.has_value(); });
  return report_.value_or(protocol::HealthReport{});
}

Outcome Device::Confirm() const {
  return Run({ProgramPath("edgejobs-edgecore"), "confirm", "--config", folder.Path("agent.yaml")});
}

std::string FlowOf(const protocol::TaskResult& result) {
  constexpr std::array kOutcomes{"InProgress", "Successful", "Failure", "Cancelled"};
  std::string flow = kOutcomes.at(static_cast<size_t>(result.outcome));
  for (const protocol::ActionRecord& done : result.progress.actions) {
    flow += fmt::format(" {}{}", done.succeeded ? "" : "!", NameOf(done.action));
  }
  return flow;
}

}  // namespace edgejobs::test
