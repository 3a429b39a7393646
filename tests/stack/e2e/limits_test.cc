#include "common/base/random.h"
#include "tests/stack/e2e/fixture.h"

namespace edgejobs::test {
namespace {

class Limits : public EndToEnd {
 protected:
  // Runs `disturb` while a good job is in the middle of a pull, with another node still to start.
  void BesideAGoodJob(const std::function<void()>& disturb) {
    Registry& registry = StalledRegistry();
    Apply(PrePull("good", {registry.Image()}).On({"edge-1", "edge-2"}).With("failureTolerate", " 10%"));
    registry.AwaitPulls(1);
    disturb();
    registry.Pass();
    EXPECT_EQ(NodeStates(AwaitPhase("good", "Completed")),
              (StringMap{{"edge-1", "Successful"}, {"edge-2", "Successful"}}));
  }
};

TEST_F(Limits, AJobPastALimitIsRefusedByNameAndDisturbsNoOther) {
  const auto job = [&](const char* name) { return PrePull(name, {Image()}).On({"edge-1"}); };
  const Json expression = Json::Object({{"key", "a"}, {"operator", "In"}, {"values", Numbered(2001, "v")}});
  const Json selector = Json::Object({{"matchExpressions", Json::Array({expression})}});
  const std::vector<std::pair<PrePull, std::string>> cases = {
      {job("bad-nodes").On(Numbered(100'001, "")), "limit of 100000 nodes"},
      {job("bad-images").With("images", Numbered(257, "app")), "limit of 256 images"},
      {job("bad-image").With("images", Numbered(1, std::string(1'400'000, 'a'))), "limit of 64 KiB"},
      {job("bad-tolerance").With("failureTolerate", std::string(300'000, '9')), "failureTolerate"},
      {job("bad-status").On(Numbered(5200, std::string(245, 'a'))), "limit of 1.25 MiB"},
      {job("bad-escapes").On(Numbered(900, std::string(245, '<'))), "limit of 1.25 MiB"},
      {PrePull("bad-selector", {Image()}).With("labelSelector", selector), "limit of 2000"},
  };
  const MqttObserver observer(stack_);
  BesideAGoodJob([&] {
    // `apply` would copy each job into an annotation, which has a lower limit.
    for (const auto& [bad, cause] : cases) stack_.MustKubectl({"create", "-f", "-"}, bad.Manifest());
    for (const auto& [bad, cause] : cases) {
      EXPECT_THAT(AwaitPhase(bad.Name(), "Failure")["reason"].String(), HasSubstr(cause)) << bad.Name();
    }
  });
  observer.CatchUp();
  EXPECT_THAT(observer.OfType("task", "/bad-"), IsEmpty());
}

TEST_F(Limits, AHugeDeepOrGarbledPayloadDisturbsNeitherSide) {
  Random random(1);
  std::string garbage;
  while (garbage.size() < 100'000) garbage += static_cast<char>(random.Below(256));
  const std::vector<std::string> payloads = {std::string(size_t{4} << 20, 'x'),
                                             std::string((128 << 10) + 1, ' '), std::string(128 << 10, '['),
                                             garbage, R"({"body":{"type":7}})"};
  BesideAGoodJob([&] {
    for (const char* channel :
         {"tasks/imageprepulljob/good", "results/imageprepulljob/good", "presence", "control/down"}) {
      for (const std::string& payload : payloads) {
        Publish(stack_, fmt::format("edgejobs/v1/nodes/edge-1/{}", channel), payload);
      }
    }
  });
}

}  // namespace
}  // namespace edgejobs::test
