#include "edgecore/transfer/registry_hosts.h"

#include <glob.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "edgecore/config_edit/toml_library.h"
#include "edgecore/containerd/sockets.h"

namespace edgejobs::transfer {
namespace {

using registry::Host;
using Hosts = std::vector<Host>;
using Value = toml::node_view<const toml::node>;

constexpr size_t kConfigFilesMax = 64;

// A file that does not exist is empty.
Result<toml::table> ReadToml(const std::string& path) {
  const auto text = ReadTextFile(path);
  if (!text) return IsNotFound(text) ? Result<toml::table>() : Forward(text);
  toml::parse_result parsed = toml::parse(*text);
  // The library's own words may quote a password.
  if (!parsed) return Invalid("{} is not valid TOML at line {}", path, parsed.error().source().begin.line);
  return std::move(parsed).table();
}

std::string TextOf(Value value) { return value.value_or(std::string()); }

// Of a list, or of one text by itself.
std::vector<std::string> TextsOf(Value value) {
  if (!value.is_array()) return value.is_string() ? std::vector{TextOf(value)} : std::vector<std::string>();
  std::vector<std::string> texts;
  for (const toml::node& item : *value.as_array()) texts.push_back(TextOf(Value(item)));
  return texts;
}

void Merge(const toml::table& from, toml::table& into) {
  for (const auto& [key, value] : from) {
    toml::table* inner = into[key].as_table();
    inner != nullptr&& value.is_table() ? Merge(*value.as_table(), *inner)
                                        : void(into.insert_or_assign(key, value));
  }
}

// CRI's `registry` section, from the config and all that it imports. Each version of the config has another
// name for the plugin.
Result<toml::table> ReadRegistrySection(const std::string& config) {
  toml::table section;
  std::vector<std::string> files{config};
  for (size_t place = 0; place < std::min(files.size(), kConfigFilesMax); ++place) {
    const auto file = ReadToml(files[place]);
    if (!file) return file;
    for (const char* plugin : {"cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"}) {
      if (const toml::table* found = (*file)["plugins"][plugin]["registry"].as_table())
        Merge(*found, section);
    }
    for (const std::string& pattern : TextsOf((*file)["imports"])) {
      glob_t matches{};
      if (glob(PathFrom(DirectoryOf(files[place]), pattern).c_str(), 0, nullptr, &matches) != 0) continue;
      for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) {
        if (std::ranges::count(files, match) == 0) files.emplace_back(match);
      }
      globfree(&matches);
    }
  }
  return section;
}

// "HOST[:PORT]" of a URL.
std::string AuthorityOf(const std::string& url) { return std::string(Split(url, '/').at(2)); }

// containerd trusts any certificate on loopback, and tries plain HTTP there too.
Host OwnHost(const std::string& registry, Host host) {
  host.url = registry::HostOf(registry).url;
  const std::optional<http::Origin> origin = http::OriginOf(host.url);
  host.may_turn_plain = origin && origin->IsLoopback();
  host.tls.skips_verification |= host.may_turn_plain;
  return host;
}

Host HostAt(std::string url, bool keeps_path, const std::string& registry, Host host) {
  if (url.empty()) return OwnHost(registry, std::move(host));
  if (!url.starts_with("http://") && !url.starts_with("https://")) url = "https://" + url;
  while (url.ends_with('/') && !url.ends_with("://")) url.pop_back();
  host.url = keeps_path || url.ends_with("/v2") ? url : url + "/v2";
  host.is_mirror = AuthorityOf(host.url) != AuthorityOf(registry::HostOf(registry).url);
  return host;
}

Result<> AddCa(const std::string& path, Host& host) {
  const auto pem = path.empty() ? Result<std::string>() : ReadFile(path);
  if (pem && !pem->empty()) host.tls.ca_pem += *pem + "\n";
  return WithoutValue(pem);
}

Result<Host> ReadHost(Value fields, const std::string& url, const std::string& directory,
                      const std::string& registry) {
  Host host{.tls = {.skips_verification = fields["skip_verify"].value_or(false)}};
  if (std::vector<std::string> can = TextsOf(fields["capabilities"]); !can.empty()) {
    host.resolves_tags = std::ranges::count(can, "resolve", ToLower) > 0;
    host.serves_content = std::ranges::count(can, "pull", ToLower) > 0;
  }
  for (const std::string& path : TextsOf(fields["ca"])) {
    if (auto added = AddCa(PathFrom(directory, path), host); !added) return Forward(added);
  }
  // A file with both, or a list of such files or of pairs.
  const Value client = fields["client"].is_array() ? fields["client"][0] : fields["client"];
  if (const std::vector<std::string> pair = TextsOf(client); !pair.empty()) {
    host.tls.certificate_file = PathFrom(directory, pair.front());
    host.tls.key_file = PathFrom(directory, pair.back());
  }
  if (const toml::table* headers = fields["header"].as_table()) {
    for (const auto& [name, values] : *headers) {
      for (const std::string& value : TextsOf(Value(values)))
        host.headers.push_back(fmt::format("{}: {}", name.str(), value));
    }
  }
  return HostAt(url, fields["override_path"].value_or(false), registry, std::move(host));
}

// Docker's layout: ca.crt, and client.cert beside client.key.
Result<Hosts> ReadCertificateFiles(const std::string& directory, const std::string& registry) {
  Host host;
  for (const std::string& name : NamesIn(directory).value_or(std::vector<std::string>())) {
    const std::string path = PathFrom(directory, name);
    if (auto added = AddCa(name.ends_with(".crt") ? path : "", host); !added) return Forward(added);
    if (!name.ends_with(".cert")) continue;
    host.tls.certificate_file = path;
    if (const std::string key = path.substr(0, path.rfind('.')) + ".key"; Exists(key))
      host.tls.key_file = key;
  }
  return Hosts{OwnHost(registry, std::move(host))};
}

Result<Hosts> ReadHostsDirectory(const std::string& directory, const std::string& registry) {
  const auto file = ReadToml(directory + "/hosts.toml");
  if (!file) return Forward(file);
  if (file->empty()) return ReadCertificateFiles(directory, registry);
  // Mirrors are tried in the file's order, and the library sorts them by name.
  std::map<uint32_t, std::pair<std::string, Value>> entries{
      {UINT32_MAX, {TextOf((*file)["server"]), Value(*file)}}};
  if (const toml::table* mirrors = (*file)["host"].as_table()) {
    for (const auto& [url, fields] : *mirrors)
      entries[url.source().begin.line] = {std::string(url.str()), Value(fields)};
  }
  Hosts hosts;
  for (const auto& [line, entry] : entries) {
    auto host = ReadHost(entry.second, entry.first, directory, registry);
    if (!host) return Forward(host);
    hosts.push_back(*std::move(host));
  }
  return hosts;
}

Result<Hosts> ReadConfigPath(std::string_view config_path, const std::string& registry) {
  const auto [name, port] = SplitHostPort(registry);
  for (const std::string_view root : Split(config_path, ':')) {
    for (const std::string& folder :
         {port ? fmt::format("{}_{}_", name, *port) : registry, registry, std::string("_default")}) {
      if (const std::string directory = fmt::format("{}/{}", root, folder); Exists(directory))
        return ReadHostsDirectory(directory, registry);
    }
  }
  return Hosts{OwnHost(registry, {})};
}

// It came with containerd 2.2.
bool HasDefaultConfigPath(std::string_view version) {
  const std::vector<std::string_view> numbers =
      Split(version.substr(std::min(version.find_first_of("0123456789"), version.size())), '.');
  return numbers.size() >= 2 &&
         std::pair(ParseInteger(numbers[0]).value_or(0), ParseInteger(numbers[1]).value_or(0)) >=
             std::pair<int64_t, int64_t>(2, 2);
}

// The older form, in the config itself.
Hosts ReadMirrors(Value mirrors, const std::string& registry) {
  Hosts hosts;
  for (const std::string& url : TextsOf((mirrors[registry] ? mirrors[registry] : mirrors["*"])["endpoint"])) {
    const bool has_path = std::ranges::count(url, '/') > 2 && !url.ends_with('/');
    hosts.push_back(HostAt(url, has_path, registry, {}));
  }
  hosts.push_back(OwnHost(registry, {}));
  return hosts;
}

// `configs`, by which k3s gives its logins.
Result<> AddLoginAndTls(Value settings, Host& host) {
  const Value auth = settings["auth"];
  protocol::RegistryCredential login{.username = TextOf(auth["username"]),
                                     .password = TextOf(auth["password"]),
                                     .identity_token = TextOf(auth["identitytoken"])};
  if (const std::string pair = FromBase64(TextOf(auth["auth"])).value_or("");
      pair.find(':') != std::string::npos) {
    login.username = pair.substr(0, pair.find(':'));
    login.password = pair.substr(pair.find(':') + 1);
  }
  if (login != protocol::RegistryCredential()) host.credentials.push_back(std::move(login));
  const Value tls = settings["tls"];
  host.tls.skips_verification |= tls["insecure_skip_verify"].value_or(false);
  if (tls["cert_file"]) host.tls.certificate_file = TextOf(tls["cert_file"]);
  if (tls["key_file"]) host.tls.key_file = TextOf(tls["key_file"]);
  return AddCa(TextOf(tls["ca_file"]), host);
}

}  // namespace

std::string FindContainerdConfig(const std::string& socket) {
  const Descriptor connection = containerd::Connect(socket);
  ucred listener{};
  socklen_t bytes = sizeof listener;
  getsockopt(connection.Get(), SOL_SOCKET, SO_PEERCRED, &listener, &bytes);
  const std::string process = fmt::format("/proc/{}", listener.pid);
  const std::string command = ReadFile(process + "/cmdline").value_or("");
  const std::vector<std::string_view> words = Split(command, '\0');
  for (size_t place = 0; place + 1 < words.size(); ++place) {
    const std::string_view word = words[place];
    const std::string_view flag = word.substr(0, word.find('='));
    if (flag == "--config" || flag == "-config" || flag == "-c")
      return PathFrom(process + "/cwd",
                      std::string(flag == word ? words[place + 1] : word.substr(flag.size() + 1)));
  }
  // k3s hides its containerd's arguments.
  for (const char* config : {"/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
                             "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"}) {
    if (socket.find("/k3s/") != std::string::npos && Exists(config)) return config;
  }
  return "/etc/containerd/config.toml";
}

Result<Hosts> ReadRegistryHosts(const std::string& containerd_config, std::string_view containerd_version,
                                const std::string& registry) {
  const auto section = ReadRegistrySection(containerd_config);
  if (!section) return Forward(section);
  std::string config_path = TextOf((*section)["config_path"]);
  const toml::table* mirrors = (*section)["mirrors"].as_table();
  if (config_path.empty() && (mirrors == nullptr || mirrors->empty()) &&
      HasDefaultConfigPath(containerd_version))
    config_path = "/etc/containerd/certs.d:/etc/docker/certs.d";
  Result<Hosts> hosts = config_path.empty() ? ReadMirrors((*section)["mirrors"], registry)
                                            : ReadConfigPath(config_path, registry);
  if (!hosts) return hosts;
  for (Host& host : *hosts) {
    if (auto added = AddLoginAndTls((*section)["configs"][AuthorityOf(host.url)], host); !added)
      return Forward(added);
  }
  return hosts;
}

}  // namespace edgejobs::transfer
