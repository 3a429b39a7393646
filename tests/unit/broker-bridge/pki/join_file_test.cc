#include "common/enroll/join_file.h"

#include <gmock/gmock.h>

#include "broker-bridge/pki/certificates.h"
#include "common/base/text.h"
#include "tests/support/must.h"

// These tests live here because a join file needs real certificates.
namespace edgejobs {
namespace {

using test::Must;
using testing::HasSubstr;
using testing::Not;

class JoinFileTest : public testing::Test {
 protected:
  std::string ErrorAfterChanging(const std::string& from, const std::string& to) const {
    const auto parsed = ParseJoinDocument(std::string(text_).replace(text_.find(from), from.size(), to));
    return parsed ? "" : parsed.error().message;
  }

  pki::KeyPair authority_ = Must(pki::MakeCa());
  pki::KeyPair client_ = Must(pki::IssueClientCertificate(authority_, "007"));
  JoinFile join_{.node = "007",
                 .broker = {.addresses = {"mqtts://[::1]:8883", "wss://b/mqtt"},
                            .ca_pem = authority_.certificate,
                            .certificate_pem = client_.certificate,
                            .key_pem = client_.key,
                            .username = "no",
                            .password = " hunter2: #'\"\\é",
                            .proxy = "proxy:3128",
                            .retain = false},
                 .topics = Must(protocol::Topics::WithPrefix("acme/jobs")),
                 .node_key = PrivateKey::Generate(),
                 .bridge_keys = {PrivateKey::Generate().Public(), PrivateKey::Generate().Public()}};
  std::string text_ = FormatJoinFile(join_);
};

TEST_F(JoinFileTest, ReadsBackWhole) {
  const JoinDocument read = Must(ParseJoinDocument(text_));
  EXPECT_EQ(FormatJoinDocument(read), text_);
  EXPECT_EQ(read.broker.password, join_.broker.password);
  EXPECT_EQ(read.broker.key_pem, client_.key);
  EXPECT_EQ(read.bridge_keys, join_.bridge_keys);
}

TEST_F(JoinFileTest, SurvivesAWindowsEditor) {
  std::string saved = "\xEF\xBB\xBF";
  for (const std::string_view line : Split(text_, '\n')) saved += fmt::format("{}\r\n", line);
  EXPECT_EQ(FormatJoinDocument(Must(ParseJoinDocument(Trim(saved)))), text_);
}

TEST_F(JoinFileTest, IsRefusedWhereverItIsCutOff) {
  for (size_t size = 0; size + 1 < text_.size(); ++size) {
    const auto parsed = ParseJoinDocument(text_.substr(0, size));
    ASSERT_FALSE(parsed) << size;
    ASSERT_THAT(parsed.error().message, HasSubstr("cut off")) << size;
    ASSERT_THAT(parsed.error().message, Not(HasSubstr("hunter2"))) << size;
  }
}

TEST_F(JoinFileTest, DamageIsNamed) {
  EXPECT_THAT(ErrorAfterChanging(join_.node_key.ToText(), PrivateKey::Generate().ToText()),
              HasSubstr("checksum"));
  EXPECT_THAT(ErrorAfterChanging(join_.node_key.ToText(), "abc"), HasSubstr("nodeKey"));
  EXPECT_THAT(ErrorAfterChanging("\"007\"", "Edge"), HasSubstr("node: not a name"));
  EXPECT_THAT(ErrorAfterChanging("MII", "M"), HasSubstr("broker.authority: certificate 1"));
  EXPECT_THAT(ErrorAfterChanging("version: 1", "future: 1\nversion: 2"),
              HasSubstr("the format is version 2"));
  EXPECT_THAT(ErrorAfterChanging("proxy:", "proxi:"), HasSubstr("unknown key \"proxi\""));
}

TEST_F(JoinFileTest, TheBrokersAddressMayBeEdited) {
  EXPECT_EQ(ErrorAfterChanging("wss://b/", "wss://c/"), "");
}

}  // namespace
}  // namespace edgejobs
