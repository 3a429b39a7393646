#include "broker-bridge/api/pull_secret.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace edgejobs::api {
namespace {

using protocol::RegistryCredential;
using protocol::RegistryCredentials;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Json SecretHolding(const std::string& text, std::string_view key = ".dockerconfigjson") {
  return Json::Object({{"data", Json::Object({{key, ToBase64(text)}})}});
}

// Which of `addresses` give a login for `image`, in the order that they are tried.
std::vector<std::string> Matches(const std::vector<std::string>& addresses, const std::string& image) {
  Json auths = Json::Object();
  for (const std::string& address : addresses) auths.Set(address, Json::Object({{"username", address}}));
  const RegistryCredentials logins =
      CredentialsFor(SecretHolding(Json::Object({{"auths", auths}}).Dump()), {image}).value();
  std::vector<std::string> matches;
  for (const RegistryCredential& login : logins) matches.push_back(login.username);
  return matches;
}

TEST(PullSecret, MatchesAsTheKubeletDoes) {
  const std::tuple<std::string, std::string, bool> cases[] = {
      {"r.example", "r.example/app:v1", true},
      {"https://r.example/", "r.example/app", true},
      {"http://r.example/v2/", "r.example/app", true},
      {"https://r.example/v1/team", "r.example/team/app", true},
      {"r.example/v2", "r.example/app", false},
      {"r.example", "r.example.org/app", false},
      {"r.example", "sub.r.example/app", false},
      {"r.example", "r.example:5000/app", false},
      {"r.example:5000", "r.example/app", false},
      {"r.example:5000", "r.example:5000/app:v1", true},
      {"[::1]:5000", "[::1]:5000/app", true},
      {"*.example", "r.example/app", true},
      {"*.example", "a.b.example/app", false},
      {"eu-*.*.example", "eu-1.r.example/app", true},
      {"r.example:*", "r.example:5000/app", false},
      {"r.example/team", "r.example/team-2/app", true},
      {"r.example/team/", "r.example/team-2/app", false},
      {"r.example/*", "r.example/app", false},
      {"r.example/app:v1", "r.example/app:v1", false},
      {"https://index.docker.io/v1/", "nginx", true},
      {"https://index.docker.io/v1/", "index.docker.io/team/app", true},
      {"https://index.docker.io/v1/", "r.example/app", false},
      {"https://index.docker.io/v1/", "localhost/app", false},
      {"docker.io", "team/app", true},
      {"docker.io/library", "nginx", true},
      {"r.example", "r.example/Not A Name", false},
  };
  for (const auto& [address, image, matches] : cases) {
    EXPECT_EQ(Matches({address}, image).size(), matches ? 1 : 0) << address << " for " << image;
  }
}

TEST(PullSecret, PutsTheMostSpecificFirst) {
  EXPECT_THAT(Matches({"*.example", "r.example", "r.example/team", "other.example"}, "r.example/team/app"),
              ElementsAre("r.example/team", "r.example", "*.example"));
}

TEST(PullSecret, TakesDockerHubsIndexOnlyIfNothingElseMatches) {
  EXPECT_THAT(Matches({"docker.io/team", "index.docker.io"}, "team/app"), ElementsAre("docker.io/team"));
  EXPECT_THAT(Matches({"docker.io/team", "index.docker.io"}, "other/app"), ElementsAre("index.docker.io"));
}

TEST(PullSecret, GivesEachCredentialOnceWithItsImages) {
  const Json secret = SecretHolding(R"({"auths": {
      "a.example": {"auth": "dXNlcjpwYTpzcw==", "username": "overruled"},
      "b.example": {"IdentityToken": "refresh", "registrytoken": "bearer"},
      "helper.example": {},
      "unused.example": {"auth": "not base64!"}}})");
  EXPECT_EQ(CredentialsFor(secret, {"a.example/1", "b.example/2", "helper.example/3", "a.example/4"}).value(),
            (RegistryCredentials{{.images = {1}, .identity_token = "refresh", .registry_token = "bearer"},
                                 {.images = {0, 3}, .username = "user", .password = "pa:ss"}}));
}

TEST(PullSecret, GivesAnIdentityTokenWithoutTheUserNameBesideIt) {
  const Json secret = SecretHolding(R"({"auths": {
      "a.example": {"auth": "dXNlcjo=", "identitytoken": "one"},
      "b.example": {"username": "u", "password": "p", "identitytoken": "two"}}})");
  EXPECT_EQ(CredentialsFor(secret, {"a.example/1", "b.example/2"}).value(),
            (RegistryCredentials{{.images = {1}, .identity_token = "two"},
                                 {{1}, "u", "p"},
                                 {.images = {0}, .identity_token = "one"}}));
}

TEST(PullSecret, ReadsTheLegacyFormAsAnEditorSavesIt) {
  const Json secret = SecretHolding(
      "\xEF\xBB\xBF{\"a.example\":\r\n{\"username\": \"u\", \"password\": \"p\"}}", ".dockercfg");
  EXPECT_EQ(CredentialsFor(secret, {"a.example/app"}).value(), (RegistryCredentials{{{0}, "u", "p"}}));
}

TEST(PullSecret, ReadsKubeEdgesFlatForm) {
  const std::vector<std::string> images = {"a.example/app", "nginx"};
  const auto logins_in = [&](const char* text) {
    return CredentialsFor(SecretHolding(text), images).value();
  };
  EXPECT_EQ(logins_in(R"({"username": "u", "password": "p"})"), (RegistryCredentials{{{0, 1}, "u", "p"}}));
  EXPECT_EQ(logins_in(R"({"identity_token": "t", "server_address": "https://a.example"})"),
            (RegistryCredentials{{.images = {0}, .identity_token = "t"}}));
  EXPECT_EQ(logins_in(R"({"auth": "dTpw", "server_address": "https://registry-1.docker.io"})"),
            (RegistryCredentials{{{1}, "u", "p"}}));
  EXPECT_EQ(logins_in(R"({"username": "u", "server_address": "b.example"})"), RegistryCredentials{});
}

TEST(PullSecret, NamesAProblemWithoutQuotingTheData) {
  const std::pair<Json, std::string> cases[] = {
      {SecretHolding("hunter2", "password"), "kubectl create secret docker-registry"},
      {SecretHolding(R"({"auths": hunter2})"), ".dockerconfigjson: "},
      {SecretHolding(R"("hunter2")"), "not a JSON object"},
      {SecretHolding(R"({"hunter2": {}})"), "neither \"auths\""},
      {SecretHolding(R"({"auths": {"a.example": {"auth": "hunter2"}}})"), "USER:PASSWORD"},
  };
  for (const auto& [secret, cause] : cases) {
    const auto logins = CredentialsFor(secret, {"a.example/app"});
    ASSERT_FALSE(logins) << cause;
    EXPECT_THAT(logins.error().message, HasSubstr(cause));
    EXPECT_THAT(logins.error().message, Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace edgejobs::api
