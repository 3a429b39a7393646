#include "common/protocol/image_name.h"

#include <gtest/gtest.h>

namespace edgejobs {
namespace {

const std::string kHex(64, 'a');

TEST(ImageName, FollowsDockersRules) {
  const std::pair<std::string, std::string> cases[] = {
      {"nginx", "docker.io/library/nginx"},
      {"nginx:1.25", "docker.io/library/nginx:1.25"},
      {"team/app", "docker.io/team/app"},
      {"docker.io/nginx", "docker.io/library/nginx"},
      {"index.docker.io/nginx:v1", "docker.io/library/nginx:v1"},
      {"localhost/app", "localhost/app"},
      {"localhost:5000", "docker.io/library/localhost:5000"},
      {"registry:5000/app", "registry:5000/app"},
      {"Registry/app", "Registry/app"},
      {"[::1]:5000/app:V_1", "[::1]:5000/app:V_1"},
      {"a__b/c---d.e", "docker.io/a__b/c---d.e"},
      {"app@sha256:" + kHex, "docker.io/library/app@sha256:" + kHex},
      {kHex, "sha256:" + kHex},
      {"sha256:" + kHex, "sha256:" + kHex},
  };
  for (const auto& [written, normal] : cases) EXPECT_EQ(NormalizeImage(written), normal);
}

TEST(ImageName, SplitsIntoParts) {
  EXPECT_EQ(ParseImage("example.com:5000/a/b:v1@sha256:" + kHex).value(),
            (ImageName{"example.com:5000", "a/b", "v1", "sha256:" + kHex}));
}

TEST(ImageName, LeavesWhatDoesNotParseUntouched) {
  const std::string cases[] = {"",
                               "App",
                               "app:",
                               "app:-v",
                               "a//b",
                               "a..b",
                               "a___b",
                               " app",
                               "https://a.com/b",
                               "a.com:x/b",
                               "a.com/",
                               "app@sha256:a",
                               "-a.b/c",
                               std::string(256, 'z')};
  for (const std::string& written : cases) {
    EXPECT_FALSE(ParseImage(written)) << written;
    EXPECT_EQ(NormalizeImage(written), written);
  }
}

}  // namespace
}  // namespace edgejobs
