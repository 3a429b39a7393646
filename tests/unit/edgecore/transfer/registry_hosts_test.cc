#include "edgecore/transfer/registry_hosts.h"

#include <gmock/gmock.h>

#include "edgecore/transfer/layer_plan.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::transfer {
namespace {

using testing::ElementsAre;

class RegistryHosts : public testing::Test {
 protected:
  std::vector<registry::Host> Read(const std::string& registry) const {
    return test::Must(ReadRegistryHosts(folder_.Path("config.toml"), "containerd v1.7.24", registry));
  }
  std::vector<std::string> Urls(const std::string& registry) const {
    std::vector<std::string> urls;
    for (const registry::Host& host : Read(registry)) urls.push_back(host.url);
    return urls;
  }
  // As containerd 2 has it, in a file that the config imports.
  void UseHostsDirectory() const {
    folder_.Write("config.toml", "version = 3\nimports = ['conf.d/*.toml']\n");
    folder_.Write("conf.d/images.toml",
                  fmt::format("[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '{}'\n",
                              folder_.Path("hosts")));
  }

  const test::TempDir folder_;
};

TEST_F(RegistryHosts, AreTheMirrorsInTheFilesOrderAndThenTheServer) {
  UseHostsDirectory();
  folder_.Write("hosts/docker.io/ca.pem", "PEM");
  // As Notepad saves it.
  folder_.Write(
      "hosts/docker.io/hosts.toml",
      "\ufeff[host.\"https://z.example\"]\r\n  capabilities = [\"pull\"]\r\n  ca = \"ca.pem\"\r\n"
      "[host.\"http://a.example:5000/v2/hub\"]\r\n  override_path = true\r\n  skip_verify = true\r\n"
      "  [host.\"http://a.example:5000/v2/hub\".header]\r\n    x-site = \"shop\"");
  EXPECT_THAT(Urls("docker.io"), ElementsAre("https://z.example/v2", "http://a.example:5000/v2/hub",
                                             "https://registry-1.docker.io/v2"));
  const std::vector<registry::Host> hosts = Read("docker.io");
  EXPECT_FALSE(hosts.at(0).resolves_tags);
  EXPECT_EQ(hosts.at(0).tls.ca_pem, "PEM\n");
  EXPECT_TRUE(hosts.at(1).is_mirror && hosts.at(1).tls.skips_verification);
  EXPECT_THAT(hosts.at(1).headers, ElementsAre("x-site: shop"));
  EXPECT_FALSE(hosts.at(2).is_mirror || hosts.at(2).tls.skips_verification);
}

TEST_F(RegistryHosts, ComeFromTheDefaultFolderOrFromDockersFiles) {
  UseHostsDirectory();
  folder_.Write("hosts/_default/hosts.toml", "server = 'cache.example'");
  folder_.Write("hosts/own.example:5000/ca.crt", "PEM");
  EXPECT_THAT(Urls("quay.example"), ElementsAre("https://cache.example/v2"));
  EXPECT_THAT(Urls("own.example:5000"), ElementsAre("https://own.example:5000/v2"));
  EXPECT_EQ(Read("own.example:5000").at(0).tls.ca_pem, "PEM\n");
}

TEST_F(RegistryHosts, ComeFromTheOlderMirrorsAndLogins) {
  folder_.Write("config.toml", R"(version = 2
[plugins."io.containerd.grpc.v1.cri".registry]
mirrors."*".endpoint = ["https://cache.example"]
configs."cache.example".auth = {username = "ada", password = "word"}
)");
  EXPECT_THAT(Urls("quay.example"), ElementsAre("https://cache.example/v2", "https://quay.example/v2"));
  EXPECT_EQ(Read("quay.example").at(0).credentials.at(0).password, "word");
  EXPECT_THAT(Read("quay.example").at(1).credentials, testing::IsEmpty());
}

TEST_F(RegistryHosts, ABrokenFileIsNamedAndNotQuoted) {
  const std::string path = folder_.Write("config.toml", "version = 2\npassword = hunter2\n");
  EXPECT_EQ(ReadRegistryHosts(path, "", "quay.example").error().message,
            path + " is not valid TOML at line 2");
}

TEST(Manifests, AreChosenAsContainerdDoes) {
  const std::vector<registry::ListedManifest> listed{
      {"v6", {"arm", "v6"}}, {"v7", {"arm", "v7"}}, {"64", {"arm64"}}};
  EXPECT_EQ(ChooseManifest(listed, "arm", "armv6l")->digest, "v6");
  EXPECT_EQ(ChooseManifest(listed, "arm", "armv7l")->digest, "v7");
  EXPECT_EQ(ChooseManifest(listed, "arm", "aarch64")->digest, "v7");
  EXPECT_EQ(ChooseManifest(listed, "arm64", "aarch64")->digest, "64");
  EXPECT_EQ(ChooseManifest(listed, "amd64", "x86_64"), nullptr);
}

}  // namespace
}  // namespace edgejobs::transfer
