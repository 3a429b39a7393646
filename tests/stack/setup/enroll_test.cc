#include <unistd.h>

#include <cstdio>

#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/fleet.h"
#include "tests/stack/setup/cluster_fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class EnrollTest : public ClusterTest {
 protected:
  void Init(const Argv& flags = {}) const {
    ASSERT_TRUE(Succeeded(Plugin(Concat({"init", "--broker", "mqtts://broker.test"}, flags))));
  }

  Outcome Enroll(const std::string& name, const Argv& flags = {}) const {
    return Plugin(Concat({"enroll", name, "--output", output_}, flags));
  }

  Outcome EnrollList(const std::string& list, const Argv& flags = {}) const {
    return Plugin(Concat({"enroll", "--from", folder_.Write("list", list), "--output-dir", joins_}, flags));
  }

  std::string KeyInJoinFile() const { return KeyIn(output_); }
  bool LeftNoFile() const { return !Exists(output_) && !Exists(pending_); }

  std::string joins_ = folder_.Path("joins");
  std::string output_ = folder_.Path("node.join");
  std::string pending_ = output_ + ".pending";
};

TEST_F(EnrollTest, MakesAnEdgeNodeAndAJoinFileThatAgree) {
  Init();
  ASSERT_TRUE(Succeeded(Enroll("till.shop-1", {"--label", "site=oslo", "--label", "canary="})));
  EXPECT_THAT(LabelsOf("till.shop-1"),
              ElementsAre(Pair("canary", ""), Pair("node-role.kubernetes.io/agent", ""),
                          Pair("node-role.kubernetes.io/edge", ""), Pair("site", "oslo")));
  EXPECT_EQ(EnrolledKey("till.shop-1"), KeyInJoinFile());
  EXPECT_EQ(ModeOf(output_), 0600);
  EXPECT_FALSE(Exists(pending_));

  const JoinFile join = Must(ReadJoinFileWithKeys(output_, /*state_directory=*/""));
  EXPECT_EQ(join.node, "till.shop-1");
  EXPECT_THAT(join.bridge_keys, ElementsAre(Must(pki::LoadFleet(fleet_dir_)).signing_keys[0].Public()));
  EXPECT_THAT(MustRun({"openssl", "x509", "-noout", "-subject"}, join.broker.certificate_pem),
              HasSubstr("till_shop-1"));
}

TEST_F(EnrollTest, RefusesAnExistingFileOrAnEnrolledName) {
  Init();
  ASSERT_TRUE(Succeeded(Enroll("first")));
  const std::string key = KeyInJoinFile();
  EXPECT_THAT(Enroll("first").out, HasSubstr("first unchanged"));
  EXPECT_TRUE(Refused(Enroll("second"), 1, "node.join exists"));
  EXPECT_EQ(EnrolledKey("second"), "");
  unlink(output_.c_str());
  EXPECT_TRUE(Refused(Enroll("first"), 1, "already enrolled; use --replace"));
  EXPECT_EQ(EnrolledKey("first"), key);
  EXPECT_TRUE(LeftNoFile());
}

TEST_F(EnrollTest, AFailureLeavesNeitherAFileNorAnEdgeNode) {
  EXPECT_TRUE(Refused(Enroll("failed"), 1, "kubectl edgejobs init"));
  Init();
  const std::string unreachable = folder_.Write("kubeconfig", fmt::format(R"(
clusters: [{{name: c, cluster: {{server: "https://127.0.0.1:{}"}}}}]
contexts: [{{name: c, context: {{cluster: c}}}}]
)",
                                                                          FreePort()));
  EXPECT_TRUE(Refused(Enroll("Failed"), 2, "lower-case"));
  EXPECT_TRUE(Refused(Enroll("failed", {"--label", "site"}), 2, "KEY=VALUE"));
  EXPECT_TRUE(Refused(Enroll("failed", {"--label", "site=two words"}), 2, "its value must"));
  EXPECT_TRUE(Refused(Enroll("failed", {"--output", folder_.Path("none/file")}), 1, "No such file"));
  EXPECT_TRUE(Refused(Enroll("failed", {"--kubeconfig", unreachable, "--context", "c"}), 3, "cannot list"));
  EXPECT_EQ(EnrolledKey("failed"), "");
  EXPECT_TRUE(LeftNoFile());
}

TEST_F(EnrollTest, FinishesWhatAnInterruptedRunBegan) {
  Init();
  ASSERT_TRUE(Succeeded(Enroll("resumed")));
  const std::string key = KeyInJoinFile();
  for (const bool edge_node_was_created : {true, false}) {
    ASSERT_EQ(std::rename(output_.c_str(), pending_.c_str()), 0);
    if (!edge_node_was_created) stack_.MustKubectl({"delete", "edgenode", "resumed"});
    EXPECT_TRUE(Refused(Enroll("another"), 1, "unfinished enrollment of resumed"));
    ASSERT_TRUE(Succeeded(Enroll("resumed")));
    EXPECT_EQ(KeyInJoinFile(), key);
    EXPECT_EQ(EnrolledKey("resumed"), key);
  }
}

TEST_F(EnrollTest, ARepeatedListFinishesTheRestAndKeepsEveryKey) {
  Init();
  std::string list = "name,row\n";
  for (int number = 0; number < 20; ++number) list += fmt::format("shop-{0},{0}\n", number);
  ASSERT_TRUE(Succeeded(EnrollList(list, {"--label", "row=none,chain=acme"})));
  EXPECT_THAT(LabelsOf("shop-19"), testing::IsSupersetOf({Pair("row", "19"), Pair("chain", "acme")}));
  EXPECT_EQ(ModeOf(joins_), 0700);
  EXPECT_EQ(ModeOf(joins_ + "/shop-19.join"), 0600);

  std::vector<std::string> files;
  for (const std::string node : {"shop-0", "shop-1", "shop-2"})
    files.push_back(joins_ + "/" + node + ".join");
  const std::vector<std::string> keys = {KeyIn(files[0]), KeyIn(files[1]), KeyIn(files[2])};
  for (const int unfinished : {1, 2})
    ASSERT_EQ(std::rename(files[unfinished].c_str(), (files[unfinished] + ".pending").c_str()), 0);
  stack_.MustKubectl({"delete", "edgenode", "shop-2"});
  ASSERT_TRUE(Succeeded(EnrollList(list + "shop-20,\n")));
  for (int number = 0; number < 3; ++number) {
    EXPECT_EQ(KeyIn(files[number]), keys[number]);
    EXPECT_EQ(EnrolledKey(fmt::format("shop-{}", number)), keys[number]);
  }
  EXPECT_EQ(EnrolledKey("shop-20"), KeyIn(joins_ + "/shop-20.join"));
}

TEST_F(EnrollTest, OneBadNodeInAListStopsAll) {
  Init();
  ASSERT_TRUE(Succeeded(Enroll("taken")));
  EXPECT_TRUE(Refused(EnrollList("good\nBad\n"), 1, "line 2: \"Bad\""));
  EXPECT_TRUE(Refused(EnrollList("good\ntaken\n"), 1, "taken is already enrolled"));
  EXPECT_TRUE(Refused(Enroll("good", {"better"}), 1, "--output-dir"));
  EXPECT_EQ(EnrolledKey("good"), "");
  EXPECT_FALSE(Exists(joins_));
  ASSERT_TRUE(Succeeded(EnrollList("good\ntaken\n", {"--skip-enrolled"})));
  EXPECT_EQ(EnrolledKey("taken"), KeyInJoinFile());
  EXPECT_EQ(EnrolledKey("good"), KeyIn(joins_ + "/good.join"));
}

TEST_F(EnrollTest, ANodeThatTheClusterRefusesKeepsNoFile) {
  Init();
  stack_.MustKubectl({"create", "clusterrole", "lister", "--verb=list", "--resource=edgenodes,revocations"});
  stack_.MustKubectl({"create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=lister"});
  kubeconfig_ = folder_.Write("kubeconfig", stack_.MustKubectl({"config", "view", "--flatten"}));
  const std::string user = stack_.MustKubectl({"config", "view", "-o", "jsonpath={.users[0].name}"});
  stack_.MustKubectl({"config", "set", "users." + user + ".act-as", "lister", "--kubeconfig", kubeconfig_});
  EXPECT_TRUE(Eventually([&] {
    return static_cast<bool>(Refused(Enroll("forbidden"), 1, "the cluster refused the EdgeNode"));
  }));
  EXPECT_TRUE(LeftNoFile());
}

TEST_F(EnrollTest, ANodeGetsItsOwnCredentialsForAnotherBroker) {
  const pki::KeyPair authority = Must(pki::MakeCa());
  const auto flags_for = [&](const std::string& who) -> Argv {
    const pki::KeyPair pair = Must(pki::IssueClientCertificate(authority, who));
    return {"--client-cert",          folder_.Write(who + ".crt", pair.certificate),
            "--client-key",           folder_.Write(who + ".key", pair.key),
            "--broker-user",          who,
            "--broker-password-file", folder_.Write(who, who + "'s password\n")};
  };
  Init(flags_for("_bridge"));
  EXPECT_TRUE(Refused(Enroll("own"), 1, "give --client-cert"));
  ASSERT_TRUE(Succeeded(Enroll("own", flags_for("own"))));
  const JoinFile join = Must(ReadJoinFileWithKeys(output_, /*state_directory=*/""));
  EXPECT_EQ(join.broker.key_pem, folder_.Read("own.key"));
  EXPECT_EQ(join.broker.username, "own");
  EXPECT_EQ(join.broker.password, "own's password");
}

TEST_F(EnrollTest, WarnsWhenANodeSharesTheBridgesCredentials) {
  Init({"--broker-user", "all", "--broker-password-file", folder_.Write("password", "shared")});
  EXPECT_THAT(Enroll("sharing").err, HasSubstr("shares the bridge's user name and password"));
  EXPECT_EQ(Must(ReadJoinFileWithKeys(output_, /*state_directory=*/"")).broker.password, "shared");
}

}  // namespace
}  // namespace edgejobs::test
