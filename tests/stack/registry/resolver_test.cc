#include "broker-bridge/registry/resolver.h"

#include <gmock/gmock.h>

#include "common/base/clock.h"
#include "common/crypto/keys.h"
#include "common/http/url.h"
#include "common/registry/images.h"
#include "tests/stack/registry/scripted_server.h"
#include "tests/support/must.h"
#include "tests/support/proxy.h"
#include "tests/support/stack.h"

namespace edgejobs::test {
namespace {

using registry::QueriesAt;
using registry::QueriesFor;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Digests = registry::Resolver::Digests;

const std::string kDigest = "sha256:" + std::string(64, 'a');

const Stack& Registries() {
  static const Stack stack({.only = "registry"});
  return stack;
}

Result<Digests> Answer(Result<std::vector<registry::Query>> queries, registry::Settings settings = {}) {
  EventLoop loop;
  registry::Resolver resolver(loop, std::move(settings));
  Result<Digests> answer;
  resolver.Resolve(std::move(queries), [&](const Result<Digests>& digests) {
    answer = digests;
    loop.Stop();
  });
  loop.Run();
  return answer;
}

Result<Digests> Resolve(const std::string& image, const protocol::RegistryCredentials& logins = {}) {
  return Answer(QueriesFor({image}, logins));
}

Error ErrorOf(const Result<Digests>& digests) {
  return digests ? Error{ErrorKind::kConflict, "it succeeded"} : digests.error();
}

bool Has(const std::string& request, std::string_view part) {
  return request.find(part) != std::string::npos;
}

ScriptedServer::Script Always(std::string reply) {
  return [reply = std::move(reply)](const std::string&) { return reply; };
}

std::string Found() { return HttpReply(200, "Docker-Content-Digest: " + kDigest); }

// A registry that takes the token "pass" and sends everyone else to `realm`.
ScriptedServer::Script WantsToken(const std::string& realm) {
  return [realm](const std::string& request) {
    if (Has(request, "Authorization: Bearer pass\r\n")) return Found();
    return HttpReply(401, fmt::format(R"(WWW-Authenticate: Bearer realm="{}",service="the shop")", realm));
  };
}

TEST(Resolver, AsksOnceForEachTagAndNeverForADigest) {
  const Proxy proxy(Registries().Env("REGISTRY"));
  const std::string app = proxy.Address() + "/demo/app";
  const std::string v1 = Registries().DigestOf(Registries().Env("REGISTRY") + "/demo/app:v1");
  EXPECT_THAT(Must(Answer(QueriesFor({app + ":v1", app + ":v1@" + kDigest, app + ":v1"}, {}))),
              ElementsAre(v1, kDigest, v1));
  EXPECT_EQ(proxy.Requests("/manifests/"), 1);
  EXPECT_EQ(ErrorOf(Resolve(app)).kind, ErrorKind::kNotFound);
}

TEST(Resolver, GivesTheIndexOfSeveralArchitectures) {
  const Stack& stack = Registries();
  const std::string image = stack.Env("REGISTRY") + "/demo/app:v1";
  const std::string manifest =
      MustRun({"skopeo", "inspect", "--raw", "--tls-verify=false", "docker://" + image});
  const auto entry = [&](const char* architecture) {
    return Json::Object({{"mediaType", "application/vnd.oci.image.manifest.v1+json"},
                         {"digest", stack.DigestOf(image)},
                         {"size", manifest.size()},
                         {"platform", Json::Object({{"os", "linux"}, {"architecture", architecture}})}});
  };
  const std::string type = "application/vnd.oci.image.index.v1+json";
  const std::string index = Json::Object({{"schemaVersion", 2},
                                          {"mediaType", type},
                                          {"manifests", Json::Array({entry("amd64"), entry("arm64")})}})
                                .Dump();
  const Descriptor socket = ConnectTo(std::stoi(Words(stack.Env("REGISTRY"), ':').back()));
  SendAll(socket, fmt::format("PUT /v2/demo/app/manifests/multi HTTP/1.1\r\nHost: stack\r\nContent-Type: "
                              "{}\r\nContent-Length: {}\r\n\r\n{}",
                              type, index.size(), index));
  char first = 0;
  ASSERT_EQ(read(socket.Get(), &first, 1), 1);
  EXPECT_THAT(Must(Resolve(stack.Env("REGISTRY") + "/demo/app:multi")),
              ElementsAre("sha256:" + Sha256Hex(index)));
}

TEST(Resolver, TriesTheImagesCredentialsInOrder) {
  const Stack& stack = Registries();
  const std::string image = stack.Env("PRIVATE_REGISTRY") + "/demo/app:v1";
  const protocol::RegistryCredential wrong{{0}, "ann", "hunter2"};
  protocol::RegistryCredential good{{1}, stack.Env("REGISTRY_USER"), stack.Env("REGISTRY_PASSWORD")};
  EXPECT_EQ(ErrorOf(Resolve(image)).kind, ErrorKind::kDenied);
  EXPECT_THAT(ErrorOf(Resolve(image, {wrong, good})).message, AllOf(HasSubstr(image), HasSubstr("401")));
  good.images = {0};
  EXPECT_THAT(Must(Resolve(image, {wrong, good})),
              ElementsAre(stack.DigestOf(stack.Env("REGISTRY") + "/demo/app:v1")));
}

TEST(Resolver, FetchesATokenAnonymouslyByPasswordAndByIdentityToken) {
  const ScriptedServer tokens([](const std::string& request) {
    return HttpReply(200, "Server: test",
                     Has(request, "POST") ? R"({"access_token":"pass"})" : R"({"token":"pass"})");
  });
  const ScriptedServer server(WantsToken("http://" + tokens.Address() + "/token"));
  const std::string image = server.Address() + "/shop/till:v1";
  EXPECT_THAT(Must(Resolve(image)), ElementsAre(kDigest));
  EXPECT_THAT(tokens.Heard(),
              AllOf(HasSubstr("GET /token?scope=repository%3Ashop%2Ftill%3Apull&service=the%20shop "),
                    Not(HasSubstr("Authorization"))));
  EXPECT_TRUE(Resolve(image, {{{0}, "ann", "hunter2"}}));
  EXPECT_THAT(tokens.Heard(), HasSubstr("Basic " + ToBase64("ann:hunter2")));
  EXPECT_TRUE(Resolve(image, {{.images = {0}, .identity_token = "a&b"}}));
  EXPECT_THAT(tokens.Heard(), HasSubstr("grant_type=refresh_token&refresh_token=a%26b&"));
  EXPECT_THAT(server.Heard(), Not(HasSubstr("Basic")));
}

TEST(Resolver, RegistryApiAsksItsHostWithItsToken) {
  const ScriptedServer server(WantsToken("none"));
  EXPECT_THAT(Must(Answer(QueriesAt(server.Address(), "pass\n",
                                    {"package:v2", Registries().Env("REGISTRY") + "/a/b:v3"}))),
              ElementsAre(kDigest, kDigest));
  EXPECT_THAT(server.Heard(),
              AllOf(HasSubstr("HEAD /v2/package/manifests/v2 "), HasSubstr("HEAD /v2/a/b/manifests/v3 ")));
  EXPECT_THAT(ErrorOf(Answer(QueriesAt(server.Address(), "a\r\nX: y", {"package:v2"}))).message,
              HasSubstr("line break"));
  for (const char* host : {"bareword", "a.example/x?y", "user@a.example", ""})
    EXPECT_FALSE(QueriesAt(host, "t", {"package:v2"})) << host;
  EXPECT_FALSE(QueriesAt(server.Address(), "t", {}));
}

TEST(Resolver, NoCredentialsFollowARedirectElsewhere) {
  const ScriptedServer other([](const std::string& request) {
    return Has(request, "/open") ? Found() : HttpReply(401, "WWW-Authenticate: Basic realm=\"x\"");
  });
  const ScriptedServer server([&](const std::string& request) {
    if (Has(request, "/closed")) return HttpReply(307, "Location: http://" + other.Address() + "/closed");
    if (!Has(request, "Authorization")) return HttpReply(401, "WWW-Authenticate: Basic realm=\"x\"");
    return HttpReply(307, "Location: http://" + other.Address() + "/open");
  });
  EXPECT_THAT(Must(Resolve(server.Address() + "/app", {{{0}, "ann", "hunter2"}})), ElementsAre(kDigest));
  EXPECT_THAT(ErrorOf(Resolve(server.Address() + "/closed", {{{0}, "ann", "hunter2"}})).message,
              HasSubstr("redirect"));
  EXPECT_THAT(other.Heard(), Not(HasSubstr("Authorization")));
}

TEST(Resolver, AHostThatARedirectLeadsToGetsAnAnonymousTokenOfItsOwn) {
  const ScriptedServer tokens([](const std::string& request) {
    return Has(request, "scope=repository%3Amirror%2Fapp%3Apull")
               ? HttpReply(200, "Server: test", R"({"token":"pass"})")
               : HttpReply(403);
  });
  const ScriptedServer other([&](const std::string& request) {
    if (Has(request, "Authorization: Bearer pass\r\n")) return Found();
    return HttpReply(
        401,
        fmt::format(R"(WWW-Authenticate: Bearer realm="http://{}/token",scope="repository:mirror/{}:pull")",
                    tokens.Address(), Has(request, "/app/") ? "app" : "private"));
  });
  const ScriptedServer server([&](const std::string& request) {
    if (!Has(request, "Authorization")) return HttpReply(401, "WWW-Authenticate: Basic realm=\"x\"");
    return HttpReply(307, fmt::format("Location: http://{}/v2/mirror/{}/manifests/latest", other.Address(),
                                      Has(request, "/app/") ? "app" : "private"));
  });
  const protocol::RegistryCredentials logins{{{0}, "ann", "hunter2"}};
  EXPECT_THAT(Must(Resolve(server.Address() + "/app", logins)), ElementsAre(kDigest));
  EXPECT_THAT(ErrorOf(Resolve(server.Address() + "/private", logins)).message,
              HasSubstr("asks for credentials, and the bridge sends none"));
  EXPECT_THAT(tokens.Heard(), Not(HasSubstr("Authorization")));
  EXPECT_THAT(other.Heard(), Not(HasSubstr("Basic")));
  EXPECT_THAT(server.Heard(), Not(HasSubstr("Bearer")));
}

TEST(Resolver, NamesARateLimitAndAsksNoSoonerThanTheRegistrySays) {
  std::atomic<int> requests = 0;
  const ScriptedServer server([&](const std::string&) {
    return ++requests > 1 ? Found() : HttpReply(429, "Retry-After: 1\r\nRateLimit-Limit: 100;w=21600");
  });
  registry::Http http({}, {});
  registry::RateLimits limits;
  const auto look_up = [&] {
    registry::Repository repository(http, limits, Must(ParseImage(server.Address() + "/app")), {});
    return LookUpDigest(repository);
  };

  const Instant began = ReadClocks().instant;
  const auto refused = look_up();
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, ErrorKind::kUnavailable);
  EXPECT_THAT(refused.error().message, HasSubstr("rate limit of 100 requests in 21600 s"));
  ASSERT_TRUE(Eventually([&] { return look_up().has_value(); }));
  EXPECT_GE(ReadClocks().instant - began, 1s);
  EXPECT_EQ(requests, 2);
}

TEST(Resolver, HashesTheManifestIfThereIsNoDigestAndRefusesNonsense) {
  const std::string manifest = R"({"schemaVersion":2})";
  const auto served = [](const std::string& body) {
    const ScriptedServer server([&](const std::string& request) {
      return HttpReply(200, "Docker-Content-Digest: ../x", Has(request, "HEAD") ? "" : body);
    });
    return Resolve(server.Address() + "/app");
  };
  EXPECT_THAT(Must(served(manifest)), ElementsAre("sha256:" + Sha256Hex(manifest)));
  EXPECT_THAT(ErrorOf(served("<html>")).message, HasSubstr("not an image's manifest"));
  EXPECT_THAT(ErrorOf(served(std::string(registry::kReplyBytesMax + 1, ' '))).message,
              HasSubstr("limit of 4 MiB"));
  for (const auto& [reply, words] :
       StringMap{{HttpReply(302, "Location: /again"), "more than 5 times"},
                 {HttpReply(401, "WWW-Authenticate: Bearer realm=nonsense"), "not an HTTP address"}}) {
    const ScriptedServer server(Always(reply));
    EXPECT_THAT(ErrorOf(Resolve(server.Address() + "/app")).message, HasSubstr(words));
  }
}

TEST(Resolver, AnOutageIsWorthAnotherTry) {
  for (const std::string& reply : {HttpReply(503), HttpReply(429), std::string()}) {
    const ScriptedServer server(Always(reply));
    EXPECT_EQ(ErrorOf(Resolve(server.Address() + "/app")).kind, ErrorKind::kUnavailable);
  }
}

TEST(Resolver, APrivateCaMustBeNamed) {
  const TempDir folder;
  const std::string certificate = folder.Path("tls.crt");
  MustRun({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=registry", "-addext",
           "subjectAltName=IP:127.0.0.1", "-keyout", folder.Path("tls.key"), "-out", certificate});
  const int port = FreePort();
  const std::string settings = fmt::format(
      "version: 0.1\nstorage: {{filesystem: {{rootdirectory: '{}'}}}}\nhttp: {{addr: '127.0.0.1:{}', tls: "
      "{{certificate: '{}', key: '{}'}}}}\n",
      Registries().Path("registry/data"), port, certificate, folder.Path("tls.key"));
  const Process server({"docker-registry", "serve", folder.Write("config.yaml", settings)});
  ASSERT_TRUE(Eventually([&] { return Listens(port); })) << server.Output();
  const auto queries = QueriesFor({fmt::format("127.0.0.1:{}/demo/app:v1", port)}, {});
  EXPECT_THAT(ErrorOf(Answer(queries)).message, HasSubstr("--registry-ca"));
  EXPECT_EQ(Must(Answer(queries, {.ca_file = certificate})).size(), 1);
}

TEST(Resolver, DestroyingItAbandonsAStalledRegistry) {
  Proxy proxy(Registries().Env("REGISTRY"));
  proxy.Stall();
  EventLoop loop;
  {
    registry::Resolver resolver(loop, {});
    resolver.Resolve(QueriesFor({proxy.Address() + "/demo/app:v1"}, {}), [](const auto&) { ADD_FAILURE(); });
    ASSERT_TRUE(Eventually([&] { return proxy.Connections() > 0; }));
  }
  loop.Post([&] { loop.Stop(); });
  loop.Run();
}

TEST(Addresses, PlainHttpIsForLoopbackAndNamedRegistries) {
  const auto may_reach = [](const std::string& from, const std::string& to) {
    return registry::MayReach({{"shop.example:5000"}}, http::OriginOf(from).value(),
                              http::OriginOf(to).value());
  };
  EXPECT_TRUE(may_reach("https://a.example", "https://b.example"));
  EXPECT_TRUE(may_reach("https://a.example", "http://Shop.example:5000/token"));
  EXPECT_TRUE(may_reach("http://localhost:1", "http://127.0.0.1:2"));
  EXPECT_FALSE(may_reach("https://a.example", "http://127.0.0.1:2"));
  EXPECT_FALSE(may_reach("http://localhost:1", "http://127.0.0.1.example"));
  EXPECT_FALSE(may_reach("http://shop.example:5000", "http://shop.example"));
  EXPECT_FALSE(http::OriginOf("ftp://a.example"));
  EXPECT_FALSE(registry::CheckRegistryName("http://shop.example"));
}

TEST(Addresses, DockerHubHasAHostOfItsOwn) {
  EXPECT_EQ(registry::HostOf(Must(ParseImage("app")).registry).url, "https://registry-1.docker.io/v2");
}

TEST(Challenge, TheBearerOneIsPickedFromSeveral) {
  EXPECT_EQ(
      registry::FindBearerChallenge({R"(Basic realm="a", BEARER Realm="b,\"c", service=d)", "Other realm=e"}),
      (StringMap{{"realm", "b,\"c"}, {"service", "d"}}));
  EXPECT_FALSE(registry::FindBearerChallenge({R"(Basic realm="Bearer x=y")"}));
}

}  // namespace
}  // namespace edgejobs::test
