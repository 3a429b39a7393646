#include "edgecore/host/options.h"

#include <arpa/inet.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/enroll/device_keys.h"
#include "common/mqtt/address.h"
#include "edgecore/doctor/device_checks.h"
#include "edgecore/host/process.h"
#include "edgecore/host/token_enrollment.h"

namespace edgejobs::edgecore {
namespace {

constexpr int64_t kParallelPullsMax = 64;

// With another runtime under EdgeCore, upgrades still work through any containerd, and so the agent can still
// be replaced.
void FollowEdgeCoresRuntime(AgentSettings& agent) {
  const auto edge_core = agent.targets.Find(targets::kKubeEdge);
  if (!edge_core || !(*edge_core)->IsInstalled()) return;
  const auto socket = containerd::SocketOfEdgeCore((*edge_core)->config);
  if (!socket) return;
  if (containerd::IsOfAnotherRuntime(*socket)) {
    agent.actions.pre_pull_refusal = fmt::format(
        "EdgeCore's runtime at {} is not containerd, so no pod would find an image that the agent pulls",
        *socket);
  } else {
    agent.runtime_sockets = {*socket};
  }
}

bool WouldTellAnyHostItsPassword(const mqtt::BrokerAccess& broker) {
  return !broker.password.empty() && (broker.ca_pem.empty() || !mqtt::AllUseTls(broker.addresses));
}

// A job can set `broker`, and must not be able to make the node send its password in the clear.
Result<> UseBrokers(const std::vector<std::string>& brokers, mqtt::BrokerAccess& broker) {
  const bool all_tls = mqtt::AllUseTls(broker.addresses);
  for (const std::string& text : brokers) {
    const auto address = mqtt::Address::Parse(text);
    if (!address) return Forward(address);
    if (all_tls && !address->tls) return Invalid("the join file's addresses use TLS, so these must too");
  }
  if (!brokers.empty()) broker.addresses = brokers;
  return {};
}

// As "ADDRESS:PORT", where either may be empty. Empty if the node does not share.
Result<std::string> ReadShare(std::string_view text) {
  if (text.empty() || text == "false") return "";
  if (text == "true") return ":";
  const std::string written = fmt::format("{}{}", IsDigits(text) ? ":" : "", text);
  const auto [host, port] = SplitHostPort(written);
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  const std::string bare(is_v6 ? host.substr(1, host.size() - 2) : host);
  in6_addr parsed{};
  const int64_t number = ParseInteger(port.value_or("0")).value_or(-1);
  if ((!host.empty() && inet_pton(is_v6 ? AF_INET6 : AF_INET, bare.c_str(), &parsed) != 1) || number < 0 ||
      number > UINT16_MAX)
    return Invalid("give true, false, a port, or an IP address with or without a port");
  return fmt::format("{}:{}", host, number);
}

void DeclareTransfer(CommandLine& line, Options& options) {
  line.Add("bandwidth-limit",
           "The bytes a second that all jobs together may take from registries, such as 200Ki",
           options.bandwidth_limit)
      .ValueName("RATE")
      .Check([](std::string_view text) {
        return text.empty() ? Result<>() : WithoutValue(protocol::ParseRate(text));
      });
  line.Add("share",
           "Serve images to other nodes of the site while a job needs it: true, a port, or ADDRESS:PORT",
           options.share)
      .ValueName("WHERE")
      .Check([](std::string_view text) { return WithoutValue(ReadShare(text)); });
  line.Add("containerd-config",
           "containerd's config file, which names its mirrors (default: the one that it runs with)",
           options.agent.actions.transfer.containerd_config)
      .ValueName("FILE");
}

void SettleTransfer(Options& options) {
  AgentSettings& agent = options.agent;
  agent.bandwidth_limit = protocol::ParseRate(options.bandwidth_limit).value_or(protocol::kNoLimit);
  pull::TransferSettings& transfer = agent.actions.transfer;
  transfer.helper = FindTransferHelper();
  transfer.has_own_limit = agent.bandwidth_limit < protocol::kNoLimit;
  if (!transfer.helper.empty()) transfer.share = ReadShare(options.share).value_or("");
}

std::optional<Word> FindConfigFlag(const std::vector<std::string>& arguments) {
  Options unused;
  CommandLine line("", "");
  Declare(line, unused);
  return line.FindLast("--config", arguments);
}

}  // namespace

void Declare(CommandLine& line, Options& options) {
  AgentSettings& agent = options.agent;
  pull::CheckSettings& check = agent.actions.check;
  line.Add("join", "The join file that `kubectl edgejobs enroll` wrote, or a token", agent.join_path)
      .ValueName("FILE");
  line.Add("node-name", "The name to ask for with a token (default: the host name)", options.node_name)
      .ValueName("NAME")
      .Check(CheckNodeName);
  line.Add("broker", "Broker addresses to use instead of those in the join file", options.brokers)
      .ValueName("URL");
  line.Add("state-dir", "The state directory, for the journal and backups", agent.state_directory)
      .ValueName("DIR");
  line.Add("runtime-socket",
           "containerd's socket (default: that of EdgeCore, k3s, k0s, MicroK8s or a plain containerd)",
           options.runtime_socket)
      .ValueName("PATH");
  line.Add("cpu-threshold", "A job's cpu check fails if CPU use is above this percentage", check.cpu_percent,
           0, 100);
  line.Add("mem-threshold", "A job's mem check fails if memory use is above this percentage",
           check.memory_percent, 0, 100);
  line.Add("disk-threshold", "A job's disk check fails if disk use is above this percentage",
           check.disk_percent, 0, 100);
  line.Add("min-free-disk-percent",
           "The percentage of the image disk that a pull must leave free (default: 15 if the device has a "
           "kubelet, else 0)",
           agent.actions.min_free_disk_percent, 0, 100);
  line.Add("parallel-pulls", "How many images to pull at once, across all jobs", agent.actions.parallel_pulls,
           1, kParallelPullsMax);
  DeclareTransfer(line, options);
  line.Add("presence-interval", "How often to tell the bridge that the node is online",
           agent.presence_interval, 1s, 1h);
  line.Add(
      "inventory-interval",
      "How often to look at the targets, images and disks, besides after each job; 0 turns the inventory off",
      agent.inventory_interval, 0s, 24h);
  line.Add("keep-alive", "How often to test a silent connection to the broker", agent.keep_alive, 1s, 1h);
  for (const protocol::KindInfo& info : protocol::AllKinds()) options.kinds.emplace_back(info.name);
  line.Add("kinds", "The kinds of job that this node runs", options.kinds).ValueName("KIND");
  line.Add("default-target",
           "The target to use when a job names none (default: kubeedge if installed, else self)",
           options.default_target)
      .ValueName("NAME");
  line.Section("targets", [&agent](const YamlNode& targets) { return agent.targets.Read(targets); });
  line.Section("signedImages",
               [&agent](const YamlNode& list) { return agent.actions.signed_images.Read(list); });
  line.Add("validate", "Check the settings and the join file, and exit", options.validate);
  line.AddLogLevel();
}

Result<> SettleSettings(Options& options, const std::vector<std::string>& arguments) {
  AgentSettings& agent = options.agent;
  if (agent.state_directory.empty()) return Invalid("--state-dir cannot be empty");
  if (!options.runtime_socket.empty()) {
    const auto socket = containerd::ReadSocketAddress(options.runtime_socket);
    if (!socket) return socket.error().In("--runtime-socket");
    agent.runtime_sockets = {*socket};
  }
  for (const std::string& name : options.kinds) {
    const auto kind = protocol::ParseKind(name);
    if (!kind)
      return Invalid("--kinds: \"{}\" is not ImagePrePullJob, NodeUpgradeJob or ConfigUpdateJob", name);
    agent.kinds.push_back(*kind);
  }

  if (const std::string config = ConfigIn(arguments); !config.empty()) {
    if (auto read = agent.targets.ReadDropIns(DirectoryOf(config) + "/targets.d"); !read) return read;
  }
  agent.targets.UseStateDirectory(agent.state_directory);
  // This very program judges a new config, with the flags that it would have.
  targets::Arguments validate = WithConfig(arguments, targets::kConfigPlaceholder);
  validate.insert(validate.begin(), {OwnProgram(), "--validate"});
  if (auto done = agent.targets.Complete(options.default_target, ConfigIn(arguments), validate); !done)
    return done;

  SettleTransfer(options);
  if (options.runtime_socket.empty()) FollowEdgeCoresRuntime(agent);
  return {};
}

Result<JoinFile> LoadJoin(Options& options) {
  AgentSettings& agent = options.agent;
  auto join = ReadJoinFileWithKeys(agent.join_path, agent.state_directory);
  if (!join) return join;
  agent.join_digest = doctor::DigestOf(*join);
  if (WouldTellAnyHostItsPassword(join->broker)) agent.targets.LockOwnBroker();
  if (auto used = UseBrokers(options.brokers, join->broker); !used) return used.error().In("--broker");
  return join;
}

Result<TokenFile> LoadToken(const Options& options) {
  auto token = ReadToken(options.agent.join_path);
  if (!token) return token;
  if (auto used = UseBrokers(options.brokers, token->broker); !used) return used.error().In("--broker");
  return token;
}

std::string ConfigIn(const std::vector<std::string>& arguments) {
  return FindConfigFlag(arguments).value_or(Word()).value.value_or("");
}

std::vector<std::string> WithConfig(std::vector<std::string> arguments, std::string_view path) {
  const auto word = FindConfigFlag(arguments);
  if (!word || !word->value) return arguments;
  const bool joined = arguments[word->index] != word->flag;
  arguments[word->index + (joined ? 0 : 1)] = joined ? fmt::format("{}={}", word->flag, path) : path;
  return arguments;
}

}  // namespace edgejobs::edgecore
