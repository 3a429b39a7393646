#include "bench/driver/real_node.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/enroll/join_file.h"
#include "edgecore/containerd/client.h"
#include "tests/support/must.h"

namespace edgejobs::bench {
namespace {

using test::Must;

constexpr const char* kNode = "edge-1";

}  // namespace

RealNode::RealNode(Rig& rig) : rig_(rig), proxy_(rig.Stack().Env("BROKER")) {
  const test::Stack& stack = rig.Stack();
  const std::string path = stack.Path("edge-1/join.yaml");
  JoinFile join = Must(ReadJoinFileWithKeys(path, /*state_directory=*/""));
  join.broker.addresses = {"mqtts://" + proxy_.Address()};
  Must(ReplaceFile(path, FormatJoinFile(join), kPrivateFile));
  stack.Stop(kNode);
  stack.Start(kNode);
  RunJobs(1);
}

pid_t RealNode::Pid() const { return rig_.Stack().Pid(kNode); }

void RealNode::RunJobs(int count) {
  const std::string& registry = rig_.Stack().Env("REGISTRY");
  for (int done = 0; done < count; ++done) {
    JobPlan job = rig_.NewJobOn({kNode});
    job.images = {registry + "/demo/app:v1", registry + "/demo/app:v2", registry + "/demo/sidecar:v1"};
    rig_.Time(job);
  }
}

void RealNode::RemoveImages() {
  rig_.Stack().RemoveImages(kNode);
  // Or the next pull would wait for the disk to take the last one.
  const Descriptor folder(open(rig_.Stack().Path(kNode).c_str(), O_RDONLY | O_CLOEXEC));
  syncfs(folder.Get());
  rig_.Settle();
}

double RealNode::TimePullByJob(const std::string& image) {
  RemoveImages();
  JobPlan job = rig_.NewJobOn({kNode});
  job.images = {image};
  return rig_.Time(job);
}

double RealNode::TimeDirectPull(const std::string& image) {
  RemoveImages();
  containerd::Client runtime(rig_.Loop(), {rig_.Stack().RuntimeSocket(kNode)});
  std::optional<Result<>> outcome;
  const double began = Seconds();
  const auto pull =
      runtime.PullImage(image, {}, /*lease=*/"", [&](Result<> pulled) { outcome = std::move(pulled); });
  rig_.Api().Await("the pull", [&] { return outcome.has_value(); });
  Must(outcome.value());
  return Seconds() - began;
}

}  // namespace edgejobs::bench
