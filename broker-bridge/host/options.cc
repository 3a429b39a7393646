#include "broker-bridge/host/options.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/selector.h"
#include "broker-bridge/http/server.h"
#include "broker-bridge/kube/request.h"
#include "broker-bridge/pki/fleet.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace edgejobs::bridge {
namespace {

constexpr std::string_view kV1alpha1On = "disableNodeTaskV1alpha2=true";
constexpr std::string_view kV1alpha1Off = "disableNodeTaskV1alpha2=false";

// A restarted container has the same host name and process id, and so takes its own Lease back at once.
std::string DefaultIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{}", host.data(), getpid());
}

Result<> CheckKind(std::string_view name) {
  if (protocol::ParseKind(ToLower(name))) return {};
  return Invalid("use ImagePrePullJob, NodeUpgradeJob or ConfigUpdateJob");
}

Result<> CheckFeatureGate(std::string_view gate) {
  if (gate == kV1alpha1On || gate == kV1alpha1Off) return {};
  return Invalid("use {} or {}", kV1alpha1On, kV1alpha1Off);
}

Result<> CheckSelector(std::string_view text) { return WithoutValue(api::ParseSelector(text)); }

Result<> CheckHttpAddress(std::string_view address) {
  return address.empty() ? Result<>() : http::CheckListenAddress(address);
}

Result<> CheckReadable(std::string_view path) { return WithoutValue(ReadFile(std::string(path))); }

}  // namespace

bool Options::ServesV1alpha1() const { return !feature_gates.empty() && feature_gates.back() == kV1alpha1On; }

core::Settings Options::ForEngine(protocol::Topics topics, bool retain) const {
  core::Settings settings{
      .topics = std::move(topics),
      .retain = retain,
      .write_budget = {write_kib_per_second << 10, write_burst_mib << 20},
      .statuses = {static_cast<size_t>(listed_nodes_max), static_cast<size_t>(grouped_nodes_max)},
      .v1alpha1 = ServesV1alpha1(),
      .secret_namespaces = secret_namespaces,
      .certificate_lifetime = certificate_lifetime};
  if (!job_selector.empty()) settings.job_selector = api::ParseSelector(job_selector).value();
  for (const protocol::KindInfo& info : protocol::AllKinds()) {
    if (std::ranges::count(kinds, info.lower_case, ToLower) == 0) settings.disabled_kinds.insert(info.kind);
  }
  return settings;
}

void Declare(Options& options, CommandLine& line) {
  options.fleet_dir = pki::DefaultFleetDir();
  options.identity = DefaultIdentity();
  for (const protocol::KindInfo& info : protocol::AllKinds()) options.kinds.emplace_back(info.name);

  line.Add("fleet-dir", "The fleet directory, which `kubectl edgejobs init` created", options.fleet_dir)
      .ValueName("DIR");
  line.Add("broker", "Broker addresses to use instead of those in the fleet directory", options.brokers)
      .ValueName("URL");
  line.Add("publish-rate", "The most messages to publish per second; 0 means no limit",
           options.publishes_per_second, 0, 1'000'000);
  line.Add("certificate-lifetime",
           "How long a renewed node certificate is valid; it is renewed when a third of that time is left",
           options.certificate_lifetime, pki::kCertificateLifetimeMin, pki::kCaLifetime);
  line.Add("kubeconfig",
           "The kubeconfig file to use instead of $KUBECONFIG, ~/.kube/config or the pod's service account",
           options.cluster.kubeconfig)
      .ValueName("FILE");
  line.Add("context", "The kubeconfig context to use", options.cluster.context).ValueName("NAME");
  line.Add("secret-namespaces", "The namespaces whose Secrets and ConfigMaps a job may use (default: none)",
           options.secret_namespaces)
      .ValueName("NAME")
      .Check(kube::CheckNamespace);
  line.Add("job-selector", "Run only the jobs and plans whose labels match, and leave all others untouched",
           options.job_selector)
      .ValueName("SELECTOR")
      .Check(CheckSelector);
  line.Add("kinds", "The kinds of job to run; a job of any other kind fails", options.kinds)
      .ValueName("KIND")
      .Check(CheckKind);
  line.Add("feature-gates",
           "disableNodeTaskV1alpha2=true writes KubeEdge's v1alpha1 status, and has all nodes finish an "
           "action before any starts the next",
           options.feature_gates)
      .ValueName("GATE=BOOL")
      .Check(CheckFeatureGate);
  line.Add("insecure-registries", "Registries that the bridge may ask for digests over plain HTTP",
           options.registries.insecure_registries)
      .ValueName("HOST[:PORT]")
      .Check(registry::CheckRegistryName);
  line.Add("registry-ca", "A PEM file with the CA certificates of private registries",
           options.registries.ca_file)
      .ValueName("FILE")
      .Check(CheckReadable);
  line.Add("lease-namespace", "The namespace of the Lease for leader election", options.lease_namespace)
      .ValueName("NAME")
      .Check(kube::CheckNamespace);
  line.Add("identity", "This bridge's identity in leader election; it must be unique", options.identity)
      .ValueName("NAME");
  line.Add("listed-nodes-max",
           "A job with more nodes than this gets a grouped status, which keeps details for only some nodes",
           options.listed_nodes_max, 0, api::kGroupedNodesMax);
  line.Add("grouped-nodes-max",
           "A job with more nodes than this gets a packed status, and NodeSets for their names",
           options.grouped_nodes_max, 0, api::kGroupedNodesMax);
  line.Add("write-rate-kib", "The rate limit for all status writes together, in KiB per second",
           options.write_kib_per_second, 1, 1 << 20);
  line.Add("write-burst-mib",
           "How many MiB of status writes may go in a burst, before the rate limit applies",
           options.write_burst_mib, 2, 1 << 20);
  line.Add("http-address", "The address for /healthz, /readyz and /metrics; :PORT listens on every interface",
           options.http_address)
      .ValueName("HOST:PORT")
      .Check(CheckHttpAddress);
  line.Add("log-format", "The format of the log: text or json", options.log_format)
      .ValueName("FORMAT")
      .Check(log::SetFormat);
  line.AddLogLevel();
}

}  // namespace edgejobs::bridge
