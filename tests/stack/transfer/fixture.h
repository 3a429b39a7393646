#pragma once

#include "common/crypto/keys.h"
#include "tests/support/faults/fixture.h"
#include "tests/support/raw_image.h"

namespace edgejobs::test {

using testing::HasSubstr;
using testing::IsEmpty;

// Each test has a repository of its own, whose images have one file that is named after it. All three nodes
// are of one site.
class TransferTest : public FaultTest {
 protected:
  static constexpr size_t kFileBytes = size_t{1} << 20;
  // Headers, manifests and configs, for all nodes together.
  static constexpr size_t kMetadataBytesMax = size_t{64} << 10;

  TransferTest() { stack_.MustKubectl({"label", "edgenodes", "--all", "--overwrite", "site=shop"}); }

  void TearDown() override {
    if (HasFailure()) fmt::print("{}{}", stack_.Kubectl({"edgejobs", "status", name_}).out, Log("edge-2"));
    FaultTest::TearDown();
    for (const std::string& node : NodeNames(kNodes)) AwaitOnline(stack_, node);
  }

  // Each version differs a little from the one before.
  std::string Content(int version) const {
    return version == 1 ? RandomBytes(kFileBytes, tests_begun)
                        : WithRunsReplaced(Content(version - 1), 3, version);
  }
  std::string Image(int version) const {
    return fmt::format("{}/{}:v{}", registry_.Address(), name_, version);
  }
  std::string Push(int version, RawImage image = {}) const {
    image.layers.insert(image.layers.begin(), StringMap{{"/app/" + name_, Content(version)}});
    PushRaw(stack_, fmt::format("{}:v{}", name_, version), image);
    return Image(version);
  }
  std::string LayerOf(int version) const {
    return repository_.ManifestOf(fmt::format("v{}", version))["layers"].At(0)["digest"].String();
  }

  std::string Plugin(const Argv& arguments) const {
    return stack_.MustKubectl(Concat({"edgejobs"}, arguments));
  }
  void PullPlainly(const std::string& image, const std::string& nodes = "edge-1") const {
    Plugin({"pull", image, "--nodes", nodes, "--concurrency", "3"});
  }

  PrePull Job(const std::string& image, const std::vector<std::string>& nodes = {"edge-1"}) const {
    return PrePull(name_, {image}).On(nodes).With("concurrency", kNodes).With("failureTolerate", "0");
  }
  // These give the final status.
  Json AwaitSuccess() const { return AwaitPhase(stack_, name_, "Completed"); }
  Json RunToSuccess(const PrePull& job) const {
    stack_.Apply(job.Manifest());
    return AwaitSuccess();
  }
  static std::string NoteOf(JsonView status, const std::string& node = "edge-1") {
    return NodeOf(status, node)["transfer"]["note"].String();
  }

  size_t RegistryBytes() const { return registry_.BytesToClients() - counted_from_; }
  void CountFromNow() { counted_from_ = registry_.BytesToClients(); }

  // Each copy of the file in the node's snapshots.
  std::vector<std::string> UnpackedFiles(const std::string& node) const {
    return Words(Run({"find", stack_.Path(node + "/containerd/root"), "-type", "f", "-name", name_}).out,
                 '\n');
  }
  void ExpectHas(const std::string& node, int version) const {
    EXPECT_TRUE(stack_.HasImage(node, Image(version))) << node;
    const std::string wanted = Content(version);
    EXPECT_TRUE(std::ranges::any_of(UnpackedFiles(node), [&](const std::string& path) {
      return MustRun({"cat", path}) == wanted;
    })) << node;
  }
  void ExpectEveryLeaseExpires(const std::string& node) const {
    const std::vector<std::string> lines = Words(stack_.MustCtr(node, {"leases", "list"}), '\n');
    for (size_t line = 1; line < lines.size(); ++line) EXPECT_THAT(lines[line], HasSubstr("gc.expire"));
  }

  const std::string name_ = fmt::format("transfer-{}", ++tests_begun);
  const StoredRepository repository_{stack_, name_};

 private:
  static Outcome Run(const Argv& argv) { return test::Run(argv); }

  static inline int tests_begun = 0;
  size_t counted_from_ = 0;
};

}  // namespace edgejobs::test
