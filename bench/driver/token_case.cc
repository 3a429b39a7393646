#include "bench/driver/token_case.h"

#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "common/base/log.h"
#include "edgecore/host/token_enrollment.h"
#include "tests/support/must.h"

namespace edgejobs::bench {

double TimeTokenEnrollment(Rig& rig, int64_t devices) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const test::TempDir folder;
  rig.Stack().MustKubectl({"edgejobs", "token", "create", "bench", "--output", folder.Path("token"),
                           "--auto-approve", "--uses", std::to_string(devices)});
  const TokenFile token = test::Must(edgecore::ReadToken(folder.Path("token")));

  test::Must(log::SetLevel("error"));
  std::atomic<int64_t> enrolled = 0;
  const double began = Seconds();
  std::vector<std::jthread> threads;
  for (int64_t number = 1; number <= devices; ++number) {
    threads.emplace_back([&, name = fmt::format("imaged-{:06}", number)] {
      EventLoop loop;
      Timer patience(loop, [&] { loop.Stop(); });
      patience.SetAfter(kPatience);
      if (edgecore::EnrollByToken(loop, token, name, folder.Path(name)).value_or(false)) ++enrolled;
    });
  }
  threads.clear();
  test::Must(log::SetLevel("info"));
  const double seconds = Seconds() - began;
  const int64_t used = rig.Stack().Get("enrollmenttoken", "bench")["status"]["used"].Integer();
  if (enrolled != devices || used != devices)
    throw std::runtime_error(fmt::format("{} devices have enrolled, with {} uses", enrolled.load(), used));
  return seconds;
}

}  // namespace edgejobs::bench
