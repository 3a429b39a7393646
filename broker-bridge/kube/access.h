#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"
#include "common/base/time.h"

namespace edgejobs::kube {

// A program that prints an ExecCredential, as the clients of EKS, GKE and AKS do.
struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> arguments;  // The first is the program.
  StringMap environment;
  std::string install_hint;
  Json cluster;             // What the plugin is told about the cluster. Null unless it asked.
  Duration timeout = 2min;  // Long enough for a person to log in through a browser.
};

// A credential given in place, or as a file that is read again as it rotates.
struct CredentialSource {
  std::string content;
  std::string file;  // Wins over `content`.

  bool IsSet() const { return !content.empty() || !file.empty(); }
};

// Where the API server is and how to prove who we are. It holds secrets: log only `server` and `origin`.
struct Access {
  std::string origin;   // Such as `context "prod" of /home/me/.kube/config`.
  std::string context;  // Empty without a kubeconfig.
  std::string name_space = "default";

  std::string server;  // A URL with no slash at its end.
  std::string ca_pem;  // If empty, the system's CAs are trusted.
  std::string tls_server_name;
  bool skip_tls_verify = false;
  std::string proxy_url;

  CredentialSource token;
  CredentialSource certificate;
  CredentialSource key;
  std::string basic_auth;  // USER:PASSWORD in base64, for a gateway in front of the API server.
  std::optional<ExecPlugin> plugin;
  std::vector<std::string> impersonation_headers;
};

// Several kubeconfig files, merged. As with kubectl, the first file to set the current context, or to
// define a cluster, user or context of some name, decides it whole.
class Kubeconfig {
 public:
  Result<> Add(const std::string& path);
  bool IsEmpty() const { return contexts_.empty() && clusters_.empty() && current_context_.empty(); }

  // An empty name stands for the current context.
  Result<Access> Resolve(const std::string& context_name) const;

 private:
  struct Entry {
    Json fields;
    std::string file;  // Relative paths in `fields` start from its directory.
  };
  using Entries = std::map<std::string, Entry>;

  Result<Access> ResolveContext(JsonView context) const;

  std::string current_context_;
  Entries contexts_;
  Entries clusters_;
  Entries users_;
};

struct AccessOptions {
  std::string kubeconfig;  // --kubeconfig
  std::string context;     // --context
  // These override the kubeconfig, as kubectl's flags of these names do.
  std::string server;
  std::string certificate_authority;
  std::string token;
  std::string as;
  std::vector<std::string> as_groups;
  std::string service_account_directory = "/var/run/secrets/kubernetes.io/serviceaccount";
};

// Looks where kubectl does: --kubeconfig, else the files of $KUBECONFIG, else ~/.kube/config, and if those
// hold nothing, the pod's service account. It runs no plugin and opens no connection.
Result<Access> LoadAccess(const AccessOptions& options = {});

}  // namespace edgejobs::kube
