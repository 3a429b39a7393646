#include "broker-bridge/cli/delta/docker_login.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "common/base/environment.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::cli {
namespace {

class DockerLogin : public testing::Test {
 protected:
  DockerLogin() {
    setenv("DOCKER_CONFIG", folder_.Path().c_str(), 1);
    setenv("PATH", (folder_.Path() + ":" + path_).c_str(), 1);
  }
  ~DockerLogin() override {
    unsetenv("DOCKER_CONFIG");
    setenv("PATH", path_.c_str(), 1);
  }

  // "USER:PASSWORD", or the error.
  std::string LoginBy(std::string_view config, std::string_view image = "registry.example/till") const {
    folder_.Write("config.json", config);
    const auto login = FindDockerLogin(test::Must(ParseImage(image)));
    if (!login) return login.error().message;
    return login->empty() ? "none" : login->front().username + ":" + login->front().password;
  }

  const test::TempDir folder_;
  const std::string path_ = EnvironmentVariable("PATH");
};

TEST_F(DockerLogin, IsTheRegistrysOwn) {
  const std::string config =
      R"({"auths": {"https://index.docker.io/v1/": {"auth": "aHViOjE="}, "registry.example": {"auth": "b3duOjI="}}})";
  EXPECT_EQ(LoginBy(config), "own:2");
  EXPECT_EQ(LoginBy("\ufeff" + config + "\r\n", "till"), "hub:1");
  EXPECT_EQ(LoginBy(config, "other.example/till"), "none");
  EXPECT_EQ(LoginBy(""), "none");
  EXPECT_THAT(LoginBy("{"), testing::HasSubstr("config.json"));
}

TEST_F(DockerLogin, ComesFromTheHelperThatTheFileNames) {
  const std::string helper = folder_.Write("docker-credential-safe", R"sh(#!/bin/sh
[ "$1 $(cat)" = "get registry.example" ] || { echo "credentials not found in native keychain"; exit 1; }
echo '{"Username": "ada", "Secret": "3"}'
)sh");
  chmod(helper.c_str(), 0700);
  EXPECT_EQ(LoginBy(R"({"credsStore": "absent", "credHelpers": {"registry.example": "safe"}})"), "ada:3");
  EXPECT_EQ(LoginBy(R"({"credsStore": "safe"})", "other.example/till"), "none");
  EXPECT_THAT(LoginBy(R"({"credsStore": "absent"})"), testing::HasSubstr("docker-credential-absent"));
  EXPECT_THAT(LoginBy(R"({"credsStore": "../safe"})"), testing::HasSubstr("not valid"));
}

}  // namespace
}  // namespace edgejobs::cli
