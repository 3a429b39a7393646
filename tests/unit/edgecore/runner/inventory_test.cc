#include <gmock/gmock.h>

#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Inventories : public testing::Test {
 protected:
  Inventories() {
    host_.settings.inventory_interval = 5min;
    host_.settings.presence_interval = 1000h;
    host_.Restart();
    host_.Step(InventoryTaken{device_});
  }

  // Waits for the next look, and answers it.
  std::string Look() {
    EXPECT_EQ(host_.Wake(), "look");
    return host_.Step(InventoryTaken{device_});
  }

  protocol::Inventory Shown() {
    host_.now.instant += InventoryKeeper::kAnswerInterval;
    EXPECT_EQ(host_.Receive(protocol::ShowInventory{.nonce = "n", .probes = probes_}), "inventory");
    return *host_.inventory.inventory.inventory;
  }

  std::string TaskOf(const std::string& job, const protocol::PlanRevision& revision) {
    return host_.Receive(protocol::Task{test::RunnerHost::RunOf(job), {.images = {"app"}, .plan = revision}});
  }

  protocol::Inventory device_{.targets = {{"till", "v1.0.0", true, true}}, .images = protocol::ImageList()};
  std::vector<protocol::Probe> probes_;
  test::RunnerHost host_;
};

TEST_F(Inventories, OnlyAChangeCostsAMessageAndOnlyAnUnknownHashTheList) {
  const std::string before = host_.presence.inventory_hash;
  EXPECT_EQ(Look(), "");
  EXPECT_EQ(host_.Receive(protocol::ShowInventory{"n", before}), "inventory's hash");
  device_.targets[0].version = "v2.0.0";
  EXPECT_EQ(Look(), "presence");
  EXPECT_NE(host_.presence.inventory_hash, before);
  EXPECT_EQ(host_.Receive(protocol::ShowInventory{"n", before}), "inventory");
  EXPECT_EQ(host_.inventory.inventory.inventory->targets, device_.targets);
}

TEST_F(Inventories, AServiceThatFlapsMustStayWellForLongerEachTime) {
  std::vector<int> looks_until_well;
  for (int flap = 0; flap < 8; ++flap) {
    device_.targets[0].healthy = false;
    EXPECT_EQ(Look(), "presence");
    device_.targets[0].healthy = true;
    for (looks_until_well.push_back(1); Look().empty();) ++looks_until_well.back();
  }
  EXPECT_THAT(looks_until_well, ElementsAre(1, 2, 4, 8, 16, 32, 32, 32));
}

TEST_F(Inventories, ADiskThatWaversAtAStepShowsOneValue) {
  std::vector<int64_t> shown;
  for (const int64_t exact : {80, 81, 80, 79, 81, 78, 96}) {
    device_.image_disk_percent = exact;
    Look();
    shown.push_back(Shown().image_disk_percent.value());
  }
  EXPECT_THAT(shown, ElementsAre(80, 85, 85, 85, 85, 80, 100));
}

TEST_F(Inventories, ALongListIsCutAndStillAnswersForThePlansImages) {
  protocol::ImageList images;
  for (int image = 1000; image < 1300; ++image) images.push_back({fmt::format("r.example/a:{}", image), "d"});
  device_.images = images;
  probes_ = {{"has", {"r.example/a:1299"}}, {"lacks", {"r.example/a:2000"}}};
  EXPECT_EQ(host_.Receive(protocol::ShowInventory{.nonce = "n", .probes = probes_}), "");
  EXPECT_EQ(Look(), "inventory");
  const protocol::Inventory shown = Shown();
  EXPECT_EQ(shown.images->size(), protocol::kInventoryImagesMax);
  EXPECT_EQ(shown.images_omitted, 44);
  EXPECT_EQ(shown.images->back().name, "r.example/a:1299");
  EXPECT_EQ(shown.Holds(probes_[0]), true);
  EXPECT_EQ(shown.Holds(probes_[1]), false);
}

TEST_F(Inventories, ReplayedRequestsDrawOnlyABurstOfAnswers) {
  int answers = 0;
  for (int request = 0; request < 100; ++request)
    answers += host_.Receive(protocol::ShowInventory{"n"}).empty() ? 0 : 1;
  EXPECT_EQ(answers, InventoryKeeper::kAnswerBurst);
  EXPECT_EQ(host_.Wake(), "inventory");
}

TEST_F(Inventories, AFinalResultCarriesWhatTheRunHasLeft) {
  host_.Task("a");
  host_.End("a", protocol::Action::kCheck);
  EXPECT_THAT(host_.End("a", protocol::Action::kPull),
              AllOf(HasSubstr("look"), Not(HasSubstr("Successful"))));
  device_.images = protocol::ImageList{{"r.example/app:latest", "d"}};
  EXPECT_EQ(host_.Step(InventoryTaken{device_}), "send a Successful Check Pull");
  EXPECT_EQ(host_.result.inventory.inventory->images, device_.images);
}

TEST_F(Inventories, ALookThatHangsDoesNotHoldUpAFinalResult) {
  host_.Task("a");
  host_.End("a", protocol::Action::kCheck);
  host_.End("a", protocol::Action::kPull);
  const Instant ended_at = host_.now.instant;
  EXPECT_EQ(host_.Wake(), "send a Successful Check Pull");
  EXPECT_EQ(host_.now.instant - ended_at, 2s);
  EXPECT_EQ(host_.result.inventory.hash, protocol::kUnknownInventory);
}

TEST_F(Inventories, ATaskOfARevisionThatAnotherHasReplacedIsRefusedAfterARestartToo) {
  EXPECT_THAT(host_.Receive(protocol::ShowInventory{.nonce = "n", .plans = {{"p", 2, 3, "now"}}}),
              HasSubstr("save plans"));
  host_.Restart();
  for (const protocol::PlanRevision& old : std::vector<protocol::PlanRevision>{
           {"p", 2, 2, "earlier"}, {"p", 2, 3, "twin"}, {"p", 1, 9, "former"}}) {
    EXPECT_THAT(TaskOf(old.id, old), Not(HasSubstr("start")));
    host_.Step(InventoryTaken{device_});
    EXPECT_EQ(host_.result.run.job.uid, old.id);
    EXPECT_THAT(host_.result.reason, HasSubstr("revision 3 of the plan p has taken the place"));
  }
  EXPECT_THAT(TaskOf("now", {"p", 2, 3, "now"}), HasSubstr("start now"));
}

}  // namespace
}  // namespace edgejobs::runner
