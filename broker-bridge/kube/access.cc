#include "broker-bridge/kube/access.h"

#include <algorithm>

#include "broker-bridge/kube/request.h"
#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/crypto/keys.h"
#include "common/http/url.h"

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

Result<Access> LoadServiceAccount(const std::string& directory) {
  const std::string host = EnvironmentVariable("KUBERNETES_SERVICE_HOST");
  const std::string port = EnvironmentVariable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return Fail(
        ErrorKind::kNotFound,
        "found no cluster in $KUBECONFIG or ~/.kube/config, and this is not a pod: pass --kubeconfig");
  }
  if (!Exists(directory + "/token")) {
    return Fail(ErrorKind::kNotFound, "{}/token is missing: set automountServiceAccountToken on the pod",
                directory);
  }
  const Result<std::string> ca_pem = ReadFile(directory + "/ca.crt");
  if (!ca_pem) return Forward(ca_pem);

  const bool is_ipv6 = host.find(':') != std::string::npos;
  Access access{.origin = "the pod's service account",
                .server = fmt::format("https://{}:{}", is_ipv6 ? "[" + host + "]" : host, port),
                .ca_pem = *ca_pem,
                .token = {.file = directory + "/token"}};
  const Result<std::string> read = ReadFile(directory + "/namespace");
  if (!read && read.error().kind != ErrorKind::kNotFound) return Forward(read);
  const std::string name_space = read.value_or("");
  if (!Trim(name_space).empty()) access.name_space = Trim(name_space);
  return access;
}

// An unquoted name or argument may have been read as a number or a truth value.
std::string TextOf(JsonView value) {
  return value.IsString() || !value.Exists() ? value.String() : value.Dump();
}

// Reads the pair of fields `key` and `key`-data.
Result<CredentialSource> ReadSource(JsonView fields, const std::string& key, const std::string& file) {
  const std::optional<std::string> content = FromBase64(fields[key + "-data"].String());
  if (!content) return Invalid("{}-data is not base64", key);
  if (!content->empty()) return CredentialSource{.content = *content};
  return CredentialSource{.file = PathFrom(DirectoryOf(file), fields[key].String())};
}

Result<Access> ReadCluster(JsonView cluster, const std::string& file) {
  Access access{.server = std::string(Trim(cluster["server"].String())),
                .tls_server_name = cluster["tls-server-name"].String(),
                .skip_tls_verify = cluster["insecure-skip-tls-verify"].Bool(),
                .proxy_url = cluster["proxy-url"].String()};
  while (access.server.ends_with('/')) access.server.pop_back();
  if (access.server.empty()) return Invalid("it has no server");
  if (access.server.find("://") == std::string::npos) access.server.insert(0, "https://");
  if (!access.server.starts_with("https://") && !access.server.starts_with("http://")) {
    return Invalid("its server must start with https://");
  }
  const std::string_view host = Split(access.server, '/').at(2);
  if (host.find('@') != std::string_view::npos)
    return Invalid("its server must not contain a user name or password");

  const Result<CredentialSource> source = ReadSource(cluster, "certificate-authority", file);
  if (!source) return Forward(source);
  if (source->IsSet() && access.skip_tls_verify) {
    return Invalid("it has both a certificate authority and insecure-skip-tls-verify: remove one");
  }
  const Result<std::string> ca_pem = source->file.empty() ? source->content : ReadFile(source->file);
  if (!ca_pem) return Forward(ca_pem);
  if (source->IsSet() && ca_pem->empty()) return Invalid("{} is empty", source->file);
  access.ca_pem = *ca_pem;
  return access;
}

Json DescribeToPlugin(const Access& access, JsonView cluster) {
  Json described = Json::Object({{"server", access.server}});
  described.SetIfAny("tls-server-name", access.tls_server_name)
      .SetIfAny("insecure-skip-tls-verify", access.skip_tls_verify)
      .SetIfAny("certificate-authority-data", ToBase64(access.ca_pem))
      .SetIfAny("proxy-url", access.proxy_url);
  for (const JsonView extension : cluster["extensions"].Items()) {
    if (extension["name"].String() == "client.authentication.k8s.io/exec") {
      described.Set("config", extension["extension"]);
    }
  }
  return described;
}

Result<ExecPlugin> ReadPlugin(JsonView exec, const std::string& file) {
  ExecPlugin plugin{.api_version = exec["apiVersion"].String(), .install_hint = exec["installHint"].String()};
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    return Invalid("exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1");
  }
  if (exec["interactiveMode"].String() == "Always") {
    return Invalid("exec plugins get no terminal here: set interactiveMode to IfAvailable or Never");
  }
  const std::string command = TextOf(exec["command"]);
  if (command.empty()) return Invalid("exec has no command");
  plugin.arguments.push_back(command.find('/') == std::string::npos ? command
                                                                    : PathFrom(DirectoryOf(file), command));
  for (const JsonView argument : exec["args"].Items()) plugin.arguments.push_back(TextOf(argument));
  for (const JsonView variable : exec["env"].Items()) {
    plugin.environment[TextOf(variable["name"])] = TextOf(variable["value"]);
  }
  return plugin;
}

Result<std::vector<std::string>> ReadImpersonation(JsonView user) {
  std::vector<std::string> headers;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) headers.push_back(fmt::format("Impersonate-{}: {}", name, value));
  };
  add("User", TextOf(user["as"]));
  add("Uid", TextOf(user["as-uid"]));
  for (const JsonView group : user["as-groups"].Items()) add("Group", TextOf(group));
  for (const auto& [key, values] : user["as-user-extra"].Members()) {
    for (const JsonView value : values.Items()) add("Extra-" + http::Escape(key), TextOf(value));
  }
  const auto breaks = [](const std::string& header) {
    return header.find_first_of("\r\n") != std::string::npos;
  };
  if (std::any_of(headers.begin(), headers.end(), breaks)) return Invalid("an `as` field has a line break");
  return headers;
}

Result<Access> WithUser(Access access, JsonView user, const std::string& file, JsonView cluster) {
  const Result<CredentialSource> certificate = ReadSource(user, "client-certificate", file);
  if (!certificate) return Forward(certificate);
  const Result<CredentialSource> key = ReadSource(user, "client-key", file);
  if (!key) return Forward(key);
  if (certificate->IsSet() != key->IsSet()) return Invalid("it needs both client-certificate and client-key");
  const Result<std::vector<std::string>> impersonation = ReadImpersonation(user);
  if (!impersonation) return Forward(impersonation);
  access.certificate = *certificate;
  access.key = *key;
  access.token = {.content = TextOf(user["token"]),
                  .file = PathFrom(DirectoryOf(file), user["tokenFile"].String())};
  access.impersonation_headers = *impersonation;

  // As with kubectl, a credential at hand wins over a plugin.
  if (access.token.IsSet() || access.certificate.IsSet()) return access;
  if (user["exec"].Exists()) {
    Result<ExecPlugin> plugin = ReadPlugin(user["exec"], file);
    if (!plugin) return Forward(plugin);
    if (user["exec"]["provideClusterInfo"].Bool()) plugin->cluster = DescribeToPlugin(access, cluster);
    access.plugin = std::move(*plugin);
  } else if (const JsonView provider = user["auth-provider"]; provider.Exists()) {
    if (provider["name"].String() != "oidc") {
      return Invalid(
          "this auth-provider is not supported, by kubectl either: use a token, a certificate or exec");
    }
    // kubectl renews it, and writes the new one here.
    access.token.content = provider["config"]["id-token"].String();
    if (!access.token.IsSet()) return Invalid("it has no id-token yet: run any kubectl command first");
  } else if (user["username"].Exists()) {
    access.basic_auth = ToBase64(TextOf(user["username"]) + ":" + TextOf(user["password"]));
  }
  return access;
}

Result<Access> FindAccess(const AccessOptions& options) {
  Kubeconfig kubeconfig;
  for (const std::string& file : KubeconfigFiles(options)) {
    if (const Result<> added = kubeconfig.Add(file); !added) return Forward(added);
  }
  if (kubeconfig.IsEmpty() && options.kubeconfig.empty() && options.context.empty()) {
    return options.server.empty() ? LoadServiceAccount(options.service_account_directory)
                                  : Access{.origin = "--server"};
  }
  return kubeconfig.Resolve(options.context);
}

}  // namespace

Result<Access> LoadAccess(const AccessOptions& options) {
  Result<Access> access = FindAccess(options);
  if (!access) return access;
  if (!options.server.empty() || !options.certificate_authority.empty()) {
    const auto given =
        ReadCluster(Json::Object({{"server", options.server.empty() ? access->server : options.server},
                                  {"certificate-authority", options.certificate_authority}}),
                    "./");
    if (!given) return given.error().In("the cluster of --server and --certificate-authority");
    if (!options.server.empty()) access->tls_server_name.clear();
    access->server = given->server;
    if (!given->ca_pem.empty()) access->skip_tls_verify = false;
    if (!given->ca_pem.empty()) access->ca_pem = given->ca_pem;
  }
  if (!options.token.empty()) {
    if (options.token.find_first_of("\r\n") != std::string::npos) return Invalid("--token has a line break");
    // The API server would go by a certificate first.
    access->certificate = access->key = {};
    access->plugin.reset();
    access->basic_auth.clear();
    access->token = {.content = options.token};
  }
  if (options.as.empty()) return options.as_groups.empty() ? access : Invalid("--as-group needs --as");
  auto headers = ReadImpersonation(Json::Object({{"as", options.as}, {"as-groups", options.as_groups}}));
  if (!headers) return Forward(headers);
  access->impersonation_headers = *std::move(headers);
  return access;
}

Result<> Kubeconfig::Add(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  if (!text) return Forward(text);
  const Result<Json> config = ParseYaml(*text);
  if (!config) return config.error().In(path);
  if (config->View().Exists() && !config->View().IsObject()) return Invalid("{} is not a kubeconfig", path);

  const auto merge = [&](Entries& entries, const std::string& kind) {
    for (const JsonView item : (*config)[kind + "s"].Items()) {
      entries.emplace(TextOf(item["name"]), Entry{item[kind], path});
    }
  };
  merge(contexts_, "context");
  merge(clusters_, "cluster");
  merge(users_, "user");
  if (current_context_.empty()) current_context_ = TextOf((*config)["current-context"]);
  return {};
}

Result<Access> Kubeconfig::Resolve(const std::string& context_name) const {
  const std::string& name = context_name.empty() ? current_context_ : context_name;
  const auto context = contexts_.find(name);
  if (context == contexts_.end()) {
    std::vector<std::string> names;
    for (const auto& [known, entry] : contexts_) names.push_back(known);
    return Invalid("the kubeconfig has no {}: {}",
                   name.empty() ? "current context" : fmt::format("context \"{}\"", name),
                   names.empty() ? "it defines none" : "pass --context with one of " + Join(names, ", "));
  }
  const std::string origin = fmt::format("context \"{}\" of {}", name, context->second.file);
  Result<Access> access = ResolveContext(context->second.fields);
  if (!access) return access.error().In(origin);
  access->origin = origin;
  access->context = name;
  return access;
}

Result<Access> Kubeconfig::ResolveContext(JsonView context) const {
  const std::string cluster_name = TextOf(context["cluster"]);
  const auto cluster = clusters_.find(cluster_name);
  if (cluster == clusters_.end()) return Invalid("there is no cluster \"{}\"", cluster_name);
  Result<Access> access = ReadCluster(cluster->second.fields, cluster->second.file);
  if (!access) return access.error().In(fmt::format("cluster \"{}\"", cluster_name));
  if (const std::string name_space = TextOf(context["namespace"]); !name_space.empty()) {
    access->name_space = name_space;
  }

  const std::string user_name = TextOf(context["user"]);
  if (user_name.empty()) return access;
  const auto user = users_.find(user_name);
  if (user == users_.end()) return Invalid("there is no user \"{}\"", user_name);
  access = WithUser(std::move(*access), user->second.fields, user->second.file, cluster->second.fields);
  if (!access) return access.error().In(fmt::format("user \"{}\"", user_name));
  return access;
}

}  // namespace edgejobs::kube
