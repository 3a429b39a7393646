#include "broker-bridge/cli/delta/docker_login.h"

#include "broker-bridge/api/pull_secret.h"
#include "common/async/subprocess.h"
#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::cli {
namespace {

Result<protocol::RegistryCredentials> AskHelper(const std::string& helper, const std::string& server) {
  if (!IsAlphanumericOr("._-", helper)) return Invalid("the name of its credential helper is not valid");
  const std::string program = "docker-credential-" + helper;
  const auto answer = RunCommand({.arguments = {program, "get"}, .input = server, .share_errors = true});
  if (!answer) return Invalid("{}", answer.error().message);
  // Helpers have no exit code of their own for this.
  if (answer->exit_code != 0 && answer->output.find("credentials not found") != std::string::npos) return {};
  const Json login = Json::Parse(answer->output).value_or(Json());
  if (answer->exit_code != 0 || !login["Secret"].IsString())
    return Invalid("{} gave no login for {}", program, server);
  const std::string user = login["Username"].String();
  if (user == "<token>") return protocol::RegistryCredentials{{.identity_token = login["Secret"].String()}};
  return protocol::RegistryCredentials{{.username = user, .password = login["Secret"].String()}};
}

Result<protocol::RegistryCredentials> ReadLogin(const std::string& text, const ImageName& image) {
  const auto config = Json::Parse(Trim(text).empty() ? "{}" : text);
  if (!config) return Forward(config);
  const std::string server = image.registry == kDockerHub ? "https://index.docker.io/v1/" : image.registry;
  std::string helper = (*config)["credHelpers"][server].String();
  if (helper.empty()) helper = (*config)["credsStore"].String();
  if (!helper.empty()) return AskHelper(helper, server);
  if ((*config)["auths"].Members().empty()) return {};
  return api::CredentialsFor(Json::Object({{"data", Json::Object({{".dockerconfigjson", ToBase64(text)}})}}),
                             {image.ToText()});
}

}  // namespace

Result<protocol::RegistryCredentials> FindDockerLogin(const ImageName& image) {
  const std::string chosen = EnvironmentVariable("DOCKER_CONFIG");
  const std::string path =
      (chosen.empty() ? EnvironmentVariable("HOME") + "/.docker" : chosen) + "/config.json";
  const auto text = ReadTextFile(path);
  if (!text) return IsNotFound(text) ? Result<protocol::RegistryCredentials>() : Forward(text);
  auto login = ReadLogin(*text, image);
  return login ? login : login.error().In(path);
}

}  // namespace edgejobs::cli
