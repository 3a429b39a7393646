#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "tests/stack/kube/harness.h"
#include "tests/support/free_port.h"

namespace edgejobs::kube {
namespace {

class AccessTest : public testing::Test {
 protected:
  void SetVariable(const std::string& name, const std::string& value) {
    const char* earlier = std::getenv(name.c_str());
    earlier_.emplace(name, earlier == nullptr ? std::nullopt : std::optional<std::string>(earlier));
    setenv(name.c_str(), value.c_str(), 1);
  }

  void SetUp() override {
    SetVariable("KUBECONFIG", "");
    SetVariable("KUBERNETES_SERVICE_HOST", "");
  }

  void TearDown() override {
    for (const auto& [name, value] : earlier_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  static std::string Config(std::string_view cluster, std::string_view user) {
    return fmt::format(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n"
        "clusters: [{{name: c, cluster: {{{}}}}}]\nusers: [{{name: u, user: {{{}}}}}]\n",
        cluster, user);
  }

  Result<Access> Load(std::string_view cluster, std::string_view user) const {
    return LoadAccess({.kubeconfig = folder_.Write("config", Config(cluster, user))});
  }

  test::TempDir folder_;
  std::map<std::string, std::optional<std::string>> earlier_;
};

TEST_F(AccessTest, MergesFilesAsKubectlDoes) {
  const std::string first = folder_.Write("a/config", R"(
current-context: prod
contexts: [{name: prod, context: {cluster: shared, user: me, namespace: edge}}]
clusters: [{name: shared, cluster: {server: "https://first.test/", certificate-authority: ca.crt}}])");
  const std::string second = folder_.Write("b/config", R"(
current-context: "42"
contexts: [{name: 42, context: {cluster: shared}}]
clusters: [{name: shared, cluster: {server: "https://second.test", tls-server-name: second}}]
users: [{name: me, user: {tokenFile: token}}])");
  folder_.Write("a/ca.crt", "authority");
  SetVariable("KUBECONFIG",
              Join({first, "", folder_.Path("missing"), folder_.Write("empty", ""), second}, ":"));

  const Access access = Must(LoadAccess());
  EXPECT_EQ(access.server, "https://first.test");
  EXPECT_EQ(access.tls_server_name, "");
  EXPECT_EQ(access.ca_pem, "authority");
  EXPECT_EQ(access.token.file, folder_.Path("b/token"));
  EXPECT_EQ(access.name_space, "edge");
  EXPECT_EQ(Must(LoadAccess({.context = "42"})).name_space, "default");
  EXPECT_EQ(Must(LoadAccess({.kubeconfig = second})).server, "https://second.test");
  EXPECT_TRUE(FailsWith(LoadAccess({.context = "typo"}), ErrorKind::kInvalid, "one of 42, prod"));
}

TEST_F(AccessTest, ReadsTheHomeFileAsWindowsSavesIt) {
  SetVariable("HOME", folder_.Path());
  EXPECT_TRUE(FailsWith(LoadAccess(), ErrorKind::kNotFound, "pass --kubeconfig"));
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : Config("server: home.test", "token: t"))
    saved += letter == '\n' ? "\r\n" : std::string{letter};
  folder_.Write(".kube/config", Trim(saved));
  EXPECT_EQ(Must(LoadAccess()).server, "https://home.test");
}

TEST_F(AccessTest, NamesWhatIsWrong) {
  EXPECT_TRUE(FailsWith(LoadAccess({.kubeconfig = folder_.Path("gone")}), ErrorKind::kNotFound, "gone"));
  const std::vector<std::array<std::string_view, 3>> cases = {
      {"", "", "no server"},
      {"server: 'ftp://a.test'", "", "https://"},
      {"server: 'https://me:secret@a.test'", "", "user name or password"},
      {"server: a.test, certificate-authority-data: '!'", "", "not base64"},
      {"server: a.test, certificate-authority-data: YQ==, insecure-skip-tls-verify: true", "", "remove one"},
      {"server: a.test", "client-certificate: a.crt", "client-key"},
      {"server: a.test", "auth-provider: {name: gcp}", "not supported"},
      {"server: a.test", "auth-provider: {name: oidc}", "no id-token yet"},
      {"server: a.test", "exec: {command: login}", "exec.apiVersion"},
      {"server: a.test", R"(as: "a\nb")", "line break"}};
  for (const auto& [cluster, user, words] : cases) {
    EXPECT_TRUE(FailsWith(Load(cluster, user), ErrorKind::kInvalid, words)) << words;
  }
}

class CredentialsTest : public AccessTest {
 protected:
  static std::string NewToken(const std::string& account) {
    Cluster().MustKubectl({"create", "serviceaccount", account});
    return std::string(Trim(Cluster().MustKubectl({"create", "token", account})));
  }

  static Result<std::string> WhoAmI(BlockingClient& client) {
    const Json review =
        Json::Object({{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "SelfSubjectReview"}});
    const Result<Json> reply =
        client.Send(Create({"authentication.k8s.io/v1", "selfsubjectreviews"}, review));
    if (!reply) return Forward(reply);
    return (*reply)["status"]["userInfo"]["username"].String();
  }

  static Result<std::string> WhoAmI(const Access& access) {
    BlockingClient client(access);
    return WhoAmI(client);
  }

  static std::string Content(const CredentialSource& source) {
    return source.file.empty() ? source.content : Must(ReadFile(source.file));
  }

  std::string RealCluster() const {
    return fmt::format("server: '{}', certificate-authority-data: {}", admin_.server,
                       ToBase64(admin_.ca_pem));
  }

  // The script runs in the test's folder, and counts its runs in the file `runs`.
  Access WithPlugin(std::string_view script) const {
    folder_.Write("plugin", fmt::format("cd \"$FOLDER\"; printf x >>runs\n{}\n", script));
    return Must(
        Load(RealCluster(), fmt::format("exec: {{apiVersion: client.authentication.k8s.io/v1, command: sh, "
                                        "args: ['{0}/plugin'], env: [{{name: FOLDER, value: '{0}'}}], "
                                        "provideClusterInfo: true, installHint: Ask the admin.}}",
                                        folder_.Path())));
  }

  void WriteCredential(const std::string& file, const StringMap& status) const {
    const Json credential = Json::Object(
        {{"apiVersion", "client.authentication.k8s.io/v1"}, {"kind", "ExecCredential"}, {"status", status}});
    folder_.Write(file, credential.Dump());
  }

  const Access admin_ = AdminAccess();
};

TEST_F(CredentialsTest, VerifiesTheServerUnlessToldNotTo) {
  Access access = admin_;
  access.tls_server_name = "localhost";
  EXPECT_TRUE(WhoAmI(access));
  access.tls_server_name = "other.test";
  EXPECT_TRUE(FailsWith(WhoAmI(access), ErrorKind::kUnavailable, "tls-server-name"));
  access = admin_;
  access.ca_pem.clear();
  EXPECT_TRUE(FailsWith(WhoAmI(access), ErrorKind::kUnavailable, "certificate-authority"));
  access.skip_tls_verify = true;
  EXPECT_TRUE(WhoAmI(access));
}

TEST_F(CredentialsTest, TrustsTheCasThatTheEnvironmentNames) {
  Access access = admin_;
  access.ca_pem.clear();
  SetVariable("SSL_CERT_FILE", folder_.Write("certificates/any-name", "A comment\n" + admin_.ca_pem));
  EXPECT_TRUE(WhoAmI(access));
  SetVariable("SSL_CERT_FILE", "");
  EXPECT_FALSE(WhoAmI(access));
  SetVariable("SSL_CERT_DIR", folder_.Path("missing") + ":" + folder_.Path("certificates"));
  EXPECT_TRUE(WhoAmI(access));
}

TEST_F(CredentialsTest, LetsASocksProxyResolveTheServersName) {
  // Only the proxy has this hosts file.
  const std::string port = std::to_string(test::FreePort());
  const test::Process proxy({"bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--ro-bind",
                             folder_.Write("hosts", "127.0.0.1 inside.test\n"), "/etc/hosts", "microsocks",
                             "-i", "127.0.0.1", "-p", port});
  ASSERT_TRUE(test::Eventually([&] { return test::Listens(std::stoi(port)); })) << proxy.Output();
  Access access = admin_;
  access.server = fmt::format("https://inside.test:{}", Split(admin_.server, ':').back());
  access.tls_server_name = "localhost";
  access.proxy_url = "socks5://127.0.0.1:" + port;
  EXPECT_TRUE(WhoAmI(access));

  SetVariable("NO_PROXY", "inside.test:1");
  SetVariable("HTTPS_PROXY", std::exchange(access.proxy_url, ""));
  SetVariable("https_proxy", fmt::format("127.0.0.1:{}", test::FreePort()));
  EXPECT_TRUE(WhoAmI(access));
}

TEST_F(CredentialsTest, TakesAnOidcProvidersTokenAndBasicAuth) {
  const std::string provider =
      fmt::format("auth-provider: {{name: oidc, config: {{id-token: {}}}}}", NewToken("oidc"));
  EXPECT_THAT(Must(WhoAmI(Must(Load(RealCluster(), provider)))), HasSubstr(":oidc"));
  EXPECT_EQ(Must(Load(RealCluster(), "username: ann, password: 123")).basic_auth, ToBase64("ann:123"));
}

TEST_F(CredentialsTest, UsesInlineCertificatesTokensAndImpersonation) {
  const std::string certificate =
      fmt::format("client-certificate-data: {}, client-key-data: {}", ToBase64(Content(admin_.certificate)),
                  ToBase64(Content(admin_.key)));
  EXPECT_EQ(Must(WhoAmI(Must(Load(RealCluster(), certificate + ", as: alice")))), "alice");
  EXPECT_THAT(Must(WhoAmI(Must(Load(RealCluster(), "token: " + NewToken("inline"))))), HasSubstr(":inline"));
  EXPECT_TRUE(
      FailsWith(WhoAmI(Must(Load(RealCluster(), "token: wrong"))), ErrorKind::kDenied, "Unauthorized"));
}

TEST_F(CredentialsTest, FollowsThePodsRotatingToken) {
  SetVariable("KUBECONFIG", folder_.Path("none"));
  SetVariable("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  SetVariable("KUBERNETES_SERVICE_PORT", std::string(Split(admin_.server, ':').back()));
  folder_.Write("ca.crt", admin_.ca_pem);
  folder_.Write("namespace", "edgejobs");
  folder_.Write("token", "expired");
  const Access access = Must(LoadAccess({.service_account_directory = folder_.Path()}));
  EXPECT_EQ(access.name_space, "edgejobs");

  BlockingClient client(access);
  EXPECT_TRUE(FailsWith(WhoAmI(client), ErrorKind::kDenied, "Unauthorized"));
  folder_.Write("token", NewToken("rotated") + "\n");
  ASSERT_TRUE(test::Eventually([&] { return WhoAmI(client).has_value(); }));
  EXPECT_THAT(Must(WhoAmI(client)), HasSubstr(":rotated"));
}

TEST_F(CredentialsTest, RunsThePluginAgainOnlyAfterA401) {
  WriteCredential("x", {{"token", "revoked"}});
  WriteCredential("xx", {{"token", NewToken("plugin")}});
  BlockingClient client(WithPlugin(R"sh(echo "$KUBERNETES_EXEC_INFO" >info; cat "$(cat runs)")sh"));
  EXPECT_THAT(Must(WhoAmI(client)), HasSubstr(":plugin"));
  EXPECT_THAT(Must(WhoAmI(client)), HasSubstr(":plugin"));
  EXPECT_EQ(folder_.Read("runs"), "xx");
  EXPECT_EQ(Must(Json::Parse(folder_.Read("info")))["spec"]["cluster"]["server"].String(), admin_.server);
}

TEST_F(CredentialsTest, ReplacesAPluginsExpiredCertificate) {
  WriteCredential("x", {{"clientCertificateData", Content(admin_.certificate)},
                        {"clientKeyData", Content(admin_.key)},
                        {"expirationTimestamp", FormatTime(ReadClocks().wall)}});
  WriteCredential("xx", {{"token", NewToken("later")}});
  BlockingClient client(WithPlugin(R"sh(cat "$(cat runs)")sh"));
  EXPECT_EQ(Must(WhoAmI(client)), Must(WhoAmI(admin_)));
  EXPECT_TRUE(test::Eventually([&] { return Must(WhoAmI(client)).ends_with(":later"); }));
}

TEST_F(CredentialsTest, SaysWhyAPluginGaveNothing) {
  EXPECT_TRUE(FailsWith(WhoAmI(WithPlugin("exit 7")), ErrorKind::kDenied, "exited with 7"));
  EXPECT_TRUE(FailsWith(WhoAmI(WithPlugin("echo hello")), ErrorKind::kDenied, "no ExecCredential"));
  Access access = WithPlugin("sleep 600");
  access.plugin->timeout = 50ms;
  EXPECT_TRUE(FailsWith(WhoAmI(access), ErrorKind::kDenied, "was killed"));
  access.plugin->arguments = {folder_.Path("not-installed")};
  EXPECT_TRUE(FailsWith(WhoAmI(access), ErrorKind::kDenied, "Ask the admin."));
}

TEST_F(CredentialsTest, AHangingPluginBlocksNeitherTheLoopNorDestruction) {
  Access access = WithPlugin("sleep 3600");
  access.plugin->timeout = 1h;
  EventLoop loop;
  Client client(loop, access);
  std::optional<Result<Json>> reply;
  client.Send(List({"v1", "nodes"}).Within(100ms), [&](Result<Json> result) { reply = std::move(result); });
  ASSERT_TRUE(RunUntil(loop, [&] { return reply.has_value(); }));
  EXPECT_TRUE(FailsWith(*reply, ErrorKind::kUnavailable, "exec plugin sh"));
}

}  // namespace
}  // namespace edgejobs::kube
