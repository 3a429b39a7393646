// The roles of schemas/rbac and the policies of schemas/policy, as people meet them.
#include <gmock/gmock.h>

#include "tests/support/jobs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Access : public testing::Test {
 protected:
  static const Stack& Shared() {
    static const std::unique_ptr<Stack> stack = [] {
      auto made = std::make_unique<Stack>();
      made->MustKubectl({"apply", "-f", SourcePath("schemas/policy")});
      made->Apply(
          "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: team-north}\n"
          "rules: [{apiGroups: [edgejobs.io], resources: [teams], resourceNames: [north], verbs: [use]}]");
      for (const char* binding :
           {"viewer --clusterrole=edgejobs-viewer --user=vic",
            "operators --clusterrole=edgejobs-operator --user=nora --user=root",
            "ci --clusterrole=edgejobs-ci --serviceaccount=default:ci",
            "north --clusterrole=team-north --user=nora",
            "all --clusterrole=edgejobs-all-teams --user=root --serviceaccount=default:ci"})
        made->MustKubectl(Concat({"create", "clusterrolebinding"}, Words(binding)));
      made->MustKubectl({"create", "serviceaccount", "ci"});
      made->MustKubectl({"label", "edgenode", "edge-1", "edgejobs.io/team=north"});
      // The API server takes a moment to compile the policies.
      EXPECT_TRUE(Eventually([&] {
        return made->Kubectl(Words("create --dry-run=server -f -"), PrePull("p", {"a"}).On({"a"}).Manifest())
                       .exit_code != 0 &&
               made->Kubectl(Words("edgejobs pull a --all --dry-run=server --as nora"))
                       .err.find("your team") != std::string::npos;
      }));
      return made;
    }();
    return *stack;
  }

  std::string As(const std::string& user, const std::string& command, int exit_code = 0,
                 std::string_view input = {}) const {
    const Outcome outcome = stack_.Kubectl(Concat(Words(command), {"--as", user}), input);
    EXPECT_EQ(outcome.exit_code, exit_code) << command << "\n" << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  const Stack& stack_ = Shared();
  const std::string pull_ = "edgejobs pull " + stack_.Env("REGISTRY") + "/demo/app:v1 ";
};

TEST_F(Access, AViewerSeesAllAndChangesNothing) {
  As("root", pull_ + "--all --name seen");
  for (const char* command : {"nodes", "inventory", "status seen", "watch seen", "history", "token list"})
    As("vic", fmt::format("edgejobs {}", command));
  for (const std::string& command :
       {pull_ + "--all", std::string("edgejobs revoke edge-1"), std::string("edgejobs diagnose edge-1")})
    EXPECT_THAT(As("vic", command, 1), HasSubstr("vic"));
}

TEST_F(Access, CiRunsJobsWithATokenAndNoKubeconfig) {
  const Argv flags{"--server",
                   stack_.Env("APISERVER"),
                   "--certificate-authority",
                   stack_.Path("apiserver/ca.crt"),
                   "--token",
                   Words(stack_.MustKubectl({"create", "token", "ci"}), '\n').at(0)};
  const auto run = [&](const std::string& command) {
    return test::Run(
        Concat(Concat({ProgramPath("kubectl-edgejobs")}, Words(command.substr(command.find(' ')))), flags),
        "", {{"KUBECONFIG", stack_.Path("none")}});
  };
  const Outcome pulled = run(pull_ + "--all --name nightly");
  EXPECT_EQ(pulled.exit_code, 0) << pulled.err;
  EXPECT_THAT(run("edgejobs history").out,
              ContainsRegex("system:serviceaccount:default:ci +imageprepulljob/nightly"));
  EXPECT_THAT(run("edgejobs revoke edge-1").err, HasSubstr("forbidden"));
}

TEST_F(Access, ATeamKeepsToItsNodes) {
  As("nora", pull_ + "-l edgejobs.io/team=north --name northern");
  for (const char* nodes : {"--all", "--nodes edge-1", "-l edgejobs.io/team", "-l edgejobs.io/team!=south"})
    EXPECT_THAT(As("nora", pull_ + nodes, 1), HasSubstr("your team's nodes"));
  EXPECT_THAT(As("nora", "edgejobs restart --target demo -l edgejobs.io/team=south", 1),
              HasSubstr("not in the team south"));
  EXPECT_THAT(As("nora", "label edgenode edge-1 edgejobs.io/team=south --overwrite", 1),
              HasSubstr("not in the team"));
  As("nora", "label edgenode edge-1 ring=one");
  As("nora", "edgejobs logs edge-1");
  const TempDir files;
  stack_.MustKubectl({"edgejobs", "enroll", "southern", "--output", files.Path("southern")});
  EXPECT_THAT(As("nora", "edgejobs logs southern", 1), HasSubstr("your team's nodes"));
  stack_.MustKubectl({"delete", "edgenode", "southern"});
  EXPECT_THAT(As("nora", "edgejobs revoke edge-1", 1), HasSubstr("all teams"));

  for (const char* command : {"token create north", "enroll newcomer"})
    EXPECT_THAT(
        As("nora",
           fmt::format("edgejobs {} --label edgejobs.io/team=north --output {}", command, files.Path("file")),
           1),
        HasSubstr("all teams"));
  As("root", pull_ + "--all --name everywhere --paused --no-wait");
  As("nora", "edgejobs resume everywhere", 1);
  As("nora", "delete ippj everywhere", 1);
  As("nora", "delete ippj northern");
}

TEST_F(Access, TheHistoryNamesEachAuthorAndNoneCanBeForged) {
  As("nora", "edgejobs plan tills -l edgejobs.io/team=north --target demo --set greeting=one");
  As("root", "edgejobs plan tills --set greeting=two");
  As("nora", "edgejobs pause nodeplan/tills");
  EXPECT_THAT(
      As("vic", "edgejobs history"),
      ContainsRegex("nora +nodeplan/tills +1 .*root +nodeplan/tills +2 +greeting in the config of demo"));
  EXPECT_THAT(As("vic", "edgejobs history tills -o json"), HasSubstr("nora"));

  EXPECT_THAT(As("nora", R"(patch nodeplan tills --type merge -p {"spec":{"version":"v2.0.0"}})", 1),
              HasSubstr("edgejobs.io/author: nora"));
  EXPECT_THAT(As("nora", "annotate nodeplan tills edgejobs.io/author=vic --overwrite", 1),
              HasSubstr("cannot be changed"));
  As("nora", pull_ + "-l edgejobs.io/team=north --name hers");
  EXPECT_THAT(
      As("root", R"(patch ippj hers --type merge -p {"spec":{"imagePrePullTemplate":{"images":["a"]}}})", 1),
      HasSubstr("edgejobs.io/author: root"));
  EXPECT_THAT(As("root", "create -f -", 1, PrePull("plain", {"a"}).On({"edge-1"}).Manifest()),
              HasSubstr("edgejobs.io/author: root"));
}

}  // namespace
}  // namespace edgejobs::test
