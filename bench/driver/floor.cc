#include <unordered_map>

#include "bench/driver/baselines.h"
#include "bench/fleet/client.h"
#include "bench/fleet/echo.h"
#include "broker-bridge/pki/fleet.h"
#include "common/protocol/codec.h"
#include "tests/support/must.h"

namespace edgejobs::bench {
namespace {

using test::Must;

// Tasks are signed in batches, so that the nodes work on one while the next is signed.
constexpr size_t kTasksPerBatch = 64;

// Stands in for the bridge. All that can be is prepared before the clock starts.
class Floor {
 public:
  explicit Floor(Rig& rig)
      : rig_(rig),
        keys_(rig.PublicKeys()),
        fleet_(Must(pki::LoadFleet(rig.Stack().Env("EDGEJOBS_FLEET_DIR")))),
        pool_(Must(ConnectionPool::Open(rig.Loop(), fleet_.broker))),
        client_(*pool_,
                {std::string(protocol::kBridgeIdentity),
                 Must(pool_->Trust().As(fleet_.broker.certificate_pem, fleet_.broker.key_pem)),
                 {fleet_.topics.BridgeFilters().front()}},
                {.on_message = [this](const mqtt::Publication& result) { OnResult(result); }}),
        next_batch_(rig.Loop(), [this] { SendBatch(); }) {
    job_.name = kEchoJob;
    const protocol::Task task{
        {{protocol::Kind::kImagePrePull, kEchoJob, "00000000-0000-4000-8000-000000000000"}, 1},
        {.check_items = {"disk"}, .images = job_.images}};
    for (const std::string& node : Rig::FirstNodes(rig.Nodes())) {
      const protocol::Message message{node, task};
      tasks_.push_back({fleet_.topics.Of(message), protocol::WriteBody(message).Dump()});
    }
    results_due_ = tasks_.size() * kAnswersPerTask;
    rig.Api().Await("the broker", [&] { return client_.IsIdle(); });
    rig.Settle();
  }

  double Time(JsonView final_status) {
    Cluster& api = rig_.Api();
    // The API server would skip a write that changes nothing.
    const std::string first = Json(final_status).Set("phase", "InProgress").Dump();
    const std::string last = final_status.Dump();
    const auto version = [](const Json& job) { return job["metadata"]["resourceVersion"].String(); };

    const double began = Seconds();
    const Json created = api.Send(kube::Create(Jobs(), job_.Manifest()).MetadataOnly());
    const Json started = api.Send(StatusWrite(kEchoJob, version(created), first));
    SendBatch();
    api.Await("the echoes", [&] { return results_due_ == 0; });
    api.Send(StatusWrite(kEchoJob, version(started), last));
    const double seconds = Seconds() - began;

    for (const Unsigned& task : tasks_) {
      api.Await("the broker", [&] { return client_.HasRoom(); });
      client_.Publish({task.topic, "", /*retained=*/true});
    }
    api.Await("the broker", [&] { return client_.IsIdle(); });
    api.DeleteJobs();
    return seconds;
  }

 private:
  struct Unsigned {
    std::string topic;
    std::string body;
  };

  void SendBatch() {
    // The broker then has tens of thousands of tasks to get on with, so the wait costs nothing.
    if (!client_.HasRoom()) return next_batch_.SetAfter(1ms);
    for (const size_t end = std::min(sent_ + kTasksPerBatch, tasks_.size()); sent_ < end; ++sent_) {
      const Unsigned& task = tasks_[sent_];
      client_.Publish({task.topic, Signed(task.body, fleet_.signing_keys.back()), /*retained=*/true});
    }
    if (sent_ < tasks_.size()) next_batch_.SetAfter(0ms);
  }

  void OnResult(const mqtt::Publication& result) {
    const auto key = keys_.find(std::string(fleet_.topics.NodeOf(result.topic)));
    if (result.topic.ends_with(kEchoJob) && key != keys_.end() && IsSignedBy(result.payload, key->second)) {
      --results_due_;
    }
  }

  Rig& rig_;
  const std::unordered_map<std::string, PublicKey>& keys_;
  const pki::Fleet fleet_;
  const std::unique_ptr<ConnectionPool> pool_;
  Client client_;
  Timer next_batch_;
  JobPlan job_ = rig_.NewJob();
  std::vector<Unsigned> tasks_;
  size_t sent_ = 0;
  size_t results_due_ = 0;
};

}  // namespace

double TimeFloor(Rig& rig, JsonView final_status) { return Floor(rig).Time(final_status); }

}  // namespace edgejobs::bench
