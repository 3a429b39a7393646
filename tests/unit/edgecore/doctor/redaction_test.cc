#include "edgecore/doctor/redaction.h"

#include <gmock/gmock.h>

namespace edgejobs::doctor {
namespace {

// What nothing of ours would log, but another program might be quoted with.
TEST(Redaction, MasksKeysPasswordsAndSignedUrls) {
  const PrivateKey key = PrivateKey::Generate();
  const JoinFile join{"a",
                      {.addresses = {"mqtts://broker.test"},
                       .key_pem = "-----BEGIN PRIVATE KEY-----\nS2V5TGluZQ\n-----END PRIVATE KEY-----\n",
                       .password = "hunter2",
                       .proxy = "me:p%40ss@proxy.test:3128"},
                      {},
                      key};
  const std::vector<std::pair<std::string, std::string>> cases{
      {"hunter2, S2V5TGluZQ and " + key.ToText(), "***, *** and ***"},
      {"p%40ss p@ss " + ToBase64("me:p@ss"), "*** *** ***"},
      {R"(Get "https://s3.test/a@b?Signature=x": EOF)", R"(Get "https://s3.test/a@b?***": EOF)"},
      {"by http://u:p@mirror.test/ or ws://h?t=1", "by http://***@mirror.test/ or ws://h?***"},
      {"x exited with code 1: secret; the rollback failed too: secret",
       "x exited with code 1 (its output is left out); the rollback failed too"},
      {"the version command of a printed nothing like v1.2.3: x\ny",
       "the version command of a printed nothing like v1.2.3 (its output is left out)"},
      {"pulling app:v1: not found", "pulling app:v1: not found"}};
  for (const auto& [text, expected] : cases) {
    const auto holding = [](const std::string& said) {
      return protocol::Diagnosis{"n", {{.detail = said, .remedy = said}}, {{.reason = said}}, {said}};
    };
    protocol::Diagnosis diagnosis = holding(text);
    Redact(diagnosis, join);
    EXPECT_TRUE(diagnosis == holding(expected)) << diagnosis.log.front();
  }
}

}  // namespace
}  // namespace edgejobs::doctor
