#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/job.h"
#include "broker-bridge/core/context.h"
#include "broker-bridge/kube/access.h"
#include "broker-bridge/pki/certificates.h"
#include "common/flags/command_line.h"
#include "common/registry/images.h"

namespace edgejobs::bridge {

struct Options {
  std::string fleet_dir;
  std::vector<std::string> brokers;
  int64_t publishes_per_second = 0;
  Duration certificate_lifetime = pki::kCertificateLifetime;
  kube::AccessOptions cluster;
  std::vector<std::string> secret_namespaces;
  registry::Settings registries;
  std::string lease_namespace = "edgejobs";
  std::string identity;
  int64_t listed_nodes_max = api::kListedNodesMax;
  int64_t grouped_nodes_max = api::kGroupedNodesMax;
  int64_t write_kib_per_second = core::WriteBudget::Limits().bytes_per_second >> 10;
  int64_t write_burst_mib = core::WriteBudget::Limits().burst_bytes >> 20;

  std::string http_address;
  std::string log_format = "text";

  std::string job_selector;
  std::vector<std::string> kinds;
  std::vector<std::string> feature_gates;

  // Whether KubeEdge's gate for its v1alpha1 engine is on.
  bool ServesV1alpha1() const;
  core::Settings ForEngine(protocol::Topics topics, bool retain) const;
};

// Declares the bridge's flags and config keys.
void Declare(Options& options, CommandLine& line);

}  // namespace edgejobs::bridge
