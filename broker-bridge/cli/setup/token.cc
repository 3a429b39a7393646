#include <unistd.h>

#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/setup/broker_credentials.h"
#include "broker-bridge/cli/setup/enroll_input.h"
#include "broker-bridge/cli/setup/enrollment_records.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/cli/setup/key_files.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/collections.h"
#include "broker-bridge/pki/tokens.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"

namespace edgejobs::cli {
namespace {

// A device that has asked in time can still fetch its answer for so long.
constexpr Duration kTokenGrace = 30 * 24h;

struct TokenOptions {
  std::string action;
  std::string name;
  std::string output;
  int64_t uses = 1000;
  Duration expires = 30 * 24h;
  std::vector<std::string> labels;
  bool auto_approve = false;
  BrokerCredentialFlags credentials;
  SecretFlags secret;
};

Result<TokenFile> MakeTokenFile(const TokenOptions& options, const std::string& fleet_dir,
                                const pki::KeyPair& ca) {
  const auto fleet = pki::LoadFleet(fleet_dir);
  const auto given = fleet ? options.credentials.Load() : Forward(fleet);
  if (!given) return Forward(given);
  if (given->certificate || !fleet->issues_client_certificates)
    return Invalid("tokens work only with client certificates from the fleet's own CA, not from another CA");
  if (given->username.empty() && !fleet->broker.username.empty())
    return Invalid(
        "a token must not hold the bridge's password; give its devices their own with --broker-user");
  auto token = pki::MakeToken(*fleet, ca, options.name, options.expires + kTokenGrace);
  if (!token) return token;
  token->broker.username = given->username;
  token->broker.password = given->password;
  return token;
}

// The file comes first, since an object without its file is of no use.
Result<> CreateToken(const TokenOptions& options, const SharedOptions& shared, const kube::Access& access) {
  const auto labels = ParseLabels(options.labels);
  if (!labels) return Forward(labels);
  if (auto fetched = FetchSigningKeys(shared, options.secret); !fetched) return fetched;
  const auto ca = pki::LoadKeyPair(shared.fleet_dir, pki::kCaPair);
  if (!ca) return ca.error().In("a token needs the fleet's CA");
  const auto token = MakeTokenFile(options, shared.fleet_dir, *ca);
  if (!token) return Forward(token);
  if (auto saved = CreateFile(options.output, FormatTokenFile(*token), kPrivateFile); !saved) return saved;

  const WallTime expires = ReadClocks().wall + options.expires;
  const Json object = api::WriteToken(options.name, {token->key.Public(), options.uses, expires, *labels,
                                                     options.auto_approve, AuthorityOf(ca->certificate)});
  const auto created = kube::BlockingClient(access).Send(kube::Create(kube::Tokens(), object).Strict());
  if (!created && created.error().kind == ErrorKind::kUnavailable)
    return created.error().In(
        fmt::format("{} works only if `kubectl edgejobs token list` has the token", options.output));
  if (!created) unlink(options.output.c_str());
  if (IsNotFound(created))
    return Invalid("the cluster has no enrollmenttokens.edgejobs.io; {}", kube::kCrdAdvice);
  if (!created) return Forward(created);
  fmt::print(
      "enrollmenttoken.edgejobs.io/{} created, for {} devices until {}\n"
      "Put {} on each device as /etc/edgejobs/join.yaml. Keep it secret.\n",
      options.name, options.uses, FormatTime(expires), options.output);
  return {};
}

Result<> ListTokens(const std::vector<api::Token>& tokens) {
  Table rows{{"NAME", "USED", "EXPIRES", "APPROVAL", "CA", "LABELS"}};
  for (const api::Token& token : tokens) {
    const api::TokenSpec& spec = token.spec;
    rows.push_back({token.name, fmt::format("{}/{}", token.used, spec.uses),
                    spec.HasExpired(ReadClocks().wall) ? "expired"
                    : spec.expires                     ? FormatTime(*spec.expires)
                                                       : "never",
                    spec.auto_approve ? "automatic" : "by hand", spec.authority,
                    spec.labels.empty() ? "-" : JoinLabels(spec.labels)});
  }
  tokens.empty() ? fmt::print(stderr, "There are no tokens.\n") : fmt::print("{}", FormatTable(rows));
  return {};
}

// The Revocation shuts its holders out of the broker too.
Result<> DeleteToken(const api::Token& token, const TokenOptions& options, const SharedOptions& shared,
                     const kube::Access& access) {
  if (auto revoked = CreateRevocations(access, {RevocationOfToken(token)}); !revoked) return revoked;
  const auto deleted = kube::BlockingClient(access).Send(kube::Delete(kube::Tokens(), token.name));
  if (!deleted && !IsNotFound(deleted)) return Forward(deleted);
  fmt::print("enrollmenttoken.edgejobs.io/{} deleted and revoked. Its devices stay enrolled.\n", token.name);
  const auto instructions = SyncRevocations(shared, options.secret);
  if (instructions) fmt::print("{}", *instructions);
  return WithoutValue(instructions);
}

Result<> RunToken(const TokenOptions& options, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  if (options.action == "create") return CreateToken(options, shared, *access);
  const auto tokens = ReadTokens(*access);
  if (!tokens) return Forward(tokens);
  if (options.action == "list") return ListTokens(*tokens);
  const auto token = std::ranges::find(*tokens, options.name, &api::Token::name);
  if (token != tokens->end()) return DeleteToken(*token, options, shared, *access);
  return Fail(ErrorKind::kNotFound, "there is no token {}; `kubectl edgejobs token list` lists them",
              options.name);
}

}  // namespace

Command DeclareToken(CommandLine& program) {
  const auto options = std::make_shared<TokenOptions>();
  CommandLine& line = program.Subcommand(
      "token", "Create, list or delete tokens, with which any number of devices can ask to join");
  line.Example("Write one file for a disk image", "create shops --output shops.token --label fleet=prod");
  line.Add("action", "What to do", options->action)
      .Positional()
      .Required()
      .Choices({"create", "list", "delete"});
  line.Add("name", "The token's name", options->name).Positional().Check([](std::string_view name) {
    return IsObjectName(name) ? Result<>()
                              : Invalid("must be up to 253 lower-case letters, digits, '-' and '.'");
  });
  line.Add("output", "Where create writes the token", options->output)
      .Short('o')
      .ValueName("FILE")
      .Check(CheckOutput);
  line.Add("uses", "How many devices may ask", options->uses, 1, api::kTokenUsesMax);
  line.Add("expires", "How long new devices may ask", options->expires, 1s, pki::kCertificateLifetime)
      .ValueName("TIME")
      .Check([](std::string_view text) {
        return ParseInteger(text) ? Invalid("needs a unit, as in {}d", text) : Result<>();
      })
      .default_text = "30d";
  line.Add("label", "A label for each of its nodes; may be repeated", options->labels)
      .ValueName("KEY=VALUE")
      .Check(CheckLabel);
  line.Add("auto-approve", "Make each device a node at once, if its name is free", options->auto_approve);
  options->credentials.Declare(line, "The devices'");
  for (const char* refused : {"--client-cert", "--client-key"}) line.FindFlag(refused)->Hidden();
  options->secret.Declare(line);
  line.CheckTogether([options]() -> Result<> {
    const std::string& action = options->action;
    if (options->name.empty() != (action == "list"))
      return Invalid("{} {} name", action, action == "list" ? "takes no" : "needs the token's");
    if (options->output.empty() == (action == "create"))
      return Invalid("{} {} --output", action, action == "create" ? "needs" : "takes no");
    return {};
  });
  return {line, [options](const SharedOptions& shared) { return RunToken(*options, shared); }};
}

}  // namespace edgejobs::cli
