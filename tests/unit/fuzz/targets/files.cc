#include <algorithm>

#include "broker-bridge/kube/access.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/tokens.h"
#include "common/base/files.h"
#include "common/base/yaml.h"
#include "common/enroll/join_file.h"
#include "common/mqtt/address.h"
#include "common/protocol/versions.h"
#include "common/registry/cosign.h"
#include "edgecore/config_edit/apply_updates.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool CheckYaml(std::string_view input) {
  const auto value = ParseYaml(input);
  if (!value) return false;
  const std::string text = WriteYaml(*value);
  // Bytes that are not UTF-8, and noncharacters, do not survive. One of these texts shows them as U+FFFD.
  if ((text + value->Dump()).find("\ufffd") != kNone) return true;
  const auto again = ParseYaml(text);
  Require(again && again->Dump() == value->Dump(), "a value comes back from its YAML");
  return true;
}

bool CheckJoinFile(std::string_view input) {
  const auto join = ParseJoinDocument(input);
  if (!join) return false;
  const std::string text = FormatJoinDocument(*join);
  const auto again = ParseJoinDocument(text);
  Require(again && FormatJoinDocument(*again) == text, "a join file comes back from its text");
  Require(join->node == "edge-1", "the checksum guards the node's identity");
  return true;
}

std::string SampleJoinFile() {
  const PrivateKey key = PrivateKey::FromText(ToBase64(std::string(32, 'k'))).value();
  return FormatJoinFile({.node = "edge-1",
                         .broker = {.addresses = {"mqtt://b.example:1883"}, .username = "u", .password = "p"},
                         .node_key = key,
                         .bridge_keys = {key.Public()}});
}

bool CheckTokenFile(std::string_view input) {
  const auto token = ParseTokenFile(input);
  if (!token) return false;
  const std::string text = FormatTokenFile(*token);
  const auto again = ParseTokenFile(text);
  Require(again && FormatTokenFile(*again) == text && IsToken(text), "a token comes back from its text");
  Require(token->name == "shops", "the checksum guards the token's identity");
  return true;
}

std::string SampleTokenFile() {
  const pki::Fleet fleet{.broker = {.addresses = {"mqtts://b.example:8883"}},
                         .signing_keys = {PrivateKey::Generate()}};
  TokenFile token = pki::MakeToken(fleet, pki::MakeCa().value(), "shops", 1h).value();
  token.certificates.resize(1);
  return FormatTokenFile(token);
}

const PrivateKey& CosignKey() {
  static const PrivateKey key = PrivateKey::Generate();
  return key;
}

// The first 16 digits are the DER that comes before any Ed25519 key.
registry::CosignKeys CosignPem() {
  return {fmt::format("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA{}\n-----END PUBLIC KEY-----\n",
                      CosignKey().Public().ToText())};
}

constexpr std::string_view kStatement =
    R"({"predicateType":"https://sigstore.dev/cosign/sign/v1","subject":[{"digest":{"sha256":"ab"}}]})";

bool CheckBundle(std::string_view input) {
  Require(!registry::BundleApproves(input, "sha256:ac", CosignPem()), "a bundle approves of no other digest");
  if (!registry::BundleApproves(input, "sha256:ab", CosignPem())) return false;
  Require(FromBase64(Json::Parse(input).value()["dsseEnvelope"]["payload"].String()).value() == kStatement,
          "a bundle counts only with the statement that was signed");
  return true;
}

std::string SampleBundle() {
  const std::string signature = CosignKey().Sign(
      fmt::format("DSSEv1 28 application/vnd.in-toto+json {} {}", kStatement.size(), kStatement));
  return fmt::format(R"({{"dsseEnvelope":{{"payload":"{}","signatures":[{{"sig":"{}"}}]}}}})",
                     ToBase64(kStatement), ToBase64(signature));
}

// It reads the file, and runs no plugin and opens no connection.
bool CheckKubeconfig(std::string_view input) {
  static const test::TempDir folder;
  kube::Kubeconfig config;
  if (!config.Add(folder.Write("config", input))) return false;
  const auto access = config.Resolve("");
  if (!access) return false;
  Require(access->server.starts_with("https://") || access->server.starts_with("http://"),
          "the server is a web address");
  for (const std::string& header : access->impersonation_headers) {
    Require(header.find_first_of("\r\n") == kNone, "a header is one line");
  }
  return true;
}

bool CheckBrokerAddress(std::string_view input) {
  const auto address = mqtt::Address::Parse(input);
  if (!address) return false;
  const std::string text = address->ToText();
  const auto again = mqtt::Address::Parse(text);
  Require(again && again->ToText() == text, "an address comes back from its text");
  Require(text.find_first_of(" \r\n@") == kNone, "an address is safe in a request");
  return true;
}

// The input is a line, and then the file. The line is `key=text`, `key:=json`, or `key` to remove it.
template <config_edit::Format format>
bool CheckConfigEdit(std::string_view input) {
  using enum config_edit::Edit::Kind;
  const size_t line_end = input.find('\n');
  if (line_end == kNone) return false;
  const std::string_view line = input.substr(0, line_end);
  std::string key(line.substr(0, line.find('=')));
  config_edit::Edit edit{.kind = kRemoval};
  if (key.size() < line.size())
    edit = {std::string(line.substr(key.size() + 1)), key.ends_with(':') ? kJson : kText};
  if (edit.kind == kJson) key.pop_back();
  const config_edit::Edits fields{{key, edit}};
  const std::string_view file = input.substr(line_end + 1);
  const auto edited = config_edit::ApplyUpdates(file, fields, format);
  if (!edited) return false;
  Require(format != config_edit::Format::kJson || Json::Parse(edited->text), "JSON stays JSON");
  Require(config_edit::TopLevelKeys(fields).has_value(), "an applied field has a top-level key");
  const auto untouched = config_edit::ApplyUpdates(file, {}, format);
  Require(untouched && untouched->text == file, "no field changes no byte");
  const auto twice = config_edit::ApplyUpdates(edited->text, fields, format);
  Require(twice && twice->text == edited->text && twice->new_keys.empty(), "a second edit changes no byte");
  return true;
}

bool CheckVersion(std::string_view input) {
  const auto version = FindVersion(input);
  if (!version) return false;
  Require(FindVersion(*version) == version, "a version is found in itself");
  std::string tag = version->substr(1);
  std::ranges::replace(tag, '+', '_');
  Require(IsSameVersion(*version, tag) && FitsTag(*version, tag), "a version is the same as its tag");
  Require(std::is_eq(CompareVersions(*version, *version)), "a version is not below itself");
  return true;
}

}  // namespace

std::vector<Target> FileTargets() {
  const std::string yaml =
      "# head\na: &x\n  b: 'é' # why\n  c:\n  - 1\n  - {d: true, e: }\nf: [\"\\n\", ~]\ng: |+\n  text\n";
  const std::string json = R"({ "a": {"b": "\ud83d\ude00\"", "c": [1, {"e": null}]}, "f": -0.5e1 })";
  const std::string toml =
      "t = 'é' # why\nd.e = 1979-05-27\n[a.b]\nc = [1, {e = 0x1f}]\n\n[[s]]\nn = \"\"\"\nx\"\"\"\n[[s]]\n";
  const std::string ini = "top: 1\n[a.b]\n  c = \"x y\" ; why\n  flag\n[d]\ne=1\n  2\n";
  const std::string env = "# head\nexport A='x\ny' # why\nB=\"$A\\\"\"\nC = d e\nF\n";
  return {
      {"toml-edit",
       CheckConfigEdit<config_edit::Format::kToml>,
       {"a.b.c[1].e=2\n" + toml, "a.x=\"\n" + toml, "s[2].n=y\n" + toml, "a:={\"k\":[1.5]}\n" + toml,
        "s\n" + toml, "d.e\n" + toml}},
      {"ini-edit",
       CheckConfigEdit<config_edit::Format::kIni>,
       {"a.b.c=z\n" + ini, "a.b.flag=1\n" + ini, "n.k=$(x)\n" + ini, "d.e\n" + ini}},
      {"env-edit",
       CheckConfigEdit<config_edit::Format::kEnv>,
       {"A=it's\n" + env, "B=$(x)\n" + env, "G:=1\n" + env, "C\n" + env}},
      {"yaml", CheckYaml, {yaml + "h:\n  <<: *x\n", "\ufeffa: 1\r\n"}},
      {"join-file", CheckJoinFile, {SampleJoinFile()}},
      {"token-file", CheckTokenFile, {SampleTokenFile()}},
      {"cosign-bundle", CheckBundle, {SampleBundle()}},
      {"kubeconfig",
       CheckKubeconfig,
       {"current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: n}}]\n"
        "clusters: [{name: k, cluster: {server: 'https://k.example:6443/', certificate-authority-data: "
        "YQ==}}]\n"
        "users: [{name: u, user: {token: t, as: me, as-groups: [g], as-user-extra: {a: [b]}}}]\n"}},
      {"broker-address", CheckBrokerAddress, {"mqtts://B.example", "wss://[::1]:443/mqtt?a=%20"}},
      {"config-edit",
       CheckConfigEdit<config_edit::Format::kYaml>,
       {"a.c[1].e=x, \"y\"\n" + yaml, "a.c={1,no}\n" + yaml, "h.i\\.j[0]=5\n" + yaml, "g=null\n" + yaml,
        "a.c[2].k=é\n" + yaml, "a.c[1].d\n" + yaml, "g:={\"k\":{},\"l\":[1]}\n" + yaml, "a=0.70\na: 0.9\n",
        "a=0600\na: 0644\n"}},
      {"json-edit",
       CheckConfigEdit<config_edit::Format::kJson>,
       {"a.c[1].e=x, \"y\"\n" + json, "a.c={1,no}\n" + json, "f=2e3\n" + json, "a.b\n" + json,
        "h.i[0]=é\n" + json}},
      {"version", CheckVersion, {"k3s v1.30.3-rc.1+k3s1 (abc)", "1.02_b3.", "2026.1.5.7-alpine3.20"}},
  };
}

}  // namespace edgejobs::fuzz
