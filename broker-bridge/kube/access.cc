#include "broker-bridge/kube/access.h"

#include "broker-bridge/kube/kubeconfig.h"
#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::kube {
namespace {

// Only a file that --kubeconfig names has to exist.
std::vector<std::string> KubeconfigFiles(const AccessOptions& options) {
  if (!options.kubeconfig.empty()) return {options.kubeconfig};
  const std::string listed = EnvironmentVariable("KUBECONFIG");
  std::vector<std::string> files;
  for (const std::string_view file : Split(listed, ':')) files.emplace_back(file);
  if (listed.empty()) files = {EnvironmentVariable("HOME") + "/.kube/config"};
  std::erase_if(files, [](const std::string& file) { return !Exists(file); });
  return files;
}

Result<Access> LoadServiceAccount(const std::string& folder) {
  const std::string host = EnvironmentVariable("KUBERNETES_SERVICE_HOST");
  const std::string port = EnvironmentVariable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return Fail(
        ErrorKind::kNotFound,
        "found no cluster in $KUBECONFIG or ~/.kube/config, and this is not a pod: pass --kubeconfig");
  }
  if (!Exists(folder + "/token")) {
    return Fail(ErrorKind::kNotFound, "{}/token is missing: set automountServiceAccountToken on the pod",
                folder);
  }
  const Result<std::string> authority = ReadFile(folder + "/ca.crt");
  if (!authority) return Forward(authority);

  const bool is_ipv6 = host.find(':') != std::string::npos;
  Access access{.origin = "the pod's service account",
                .server = fmt::format("https://{}:{}", is_ipv6 ? "[" + host + "]" : host, port),
                .authority = *authority,
                .token = {.file = folder + "/token"}};
  const Result<std::string> read = ReadFile(folder + "/namespace");
  if (!read && read.error().kind != ErrorKind::kNotFound) return Forward(read);
  const std::string name_space = read.value_or("");
  if (!Trim(name_space).empty()) access.name_space = Trim(name_space);
  return access;
}

}  // namespace

Result<Access> LoadAccess(const AccessOptions& options) {
  Kubeconfig kubeconfig;
  for (const std::string& file : KubeconfigFiles(options)) {
    if (const Result<> added = kubeconfig.Add(file); !added) return Forward(added);
  }
  if (kubeconfig.IsEmpty() && options.kubeconfig.empty() && options.context.empty()) {
    return LoadServiceAccount(options.service_account_folder);
  }
  return kubeconfig.Resolve(options.context);
}

}  // namespace edgejobs::kube
