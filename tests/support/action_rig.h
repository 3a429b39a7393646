#pragma once

#include <deque>
#include <map>
#include <optional>
#include <stdexcept>

#include "edgecore/containerd/client.h"
#include "edgecore/executors/pull/executor.h"
#include "tests/support/must.h"
#include "tests/support/run_until.h"

namespace edgejobs::test {

// A real runtime, except for the pulls that a test has scripted.
class FaultyRuntime : public containerd::Client {
 public:
  struct Fault {
    std::optional<Error> error;  // If unset, the real pull follows the delay.
    Duration delay{0};
  };
  static constexpr Duration kForever = 24h;

  FaultyRuntime(EventLoop& loop, std::vector<std::string> sockets)
      : Client(loop, std::move(sockets)), loop_(loop) {}

  std::unique_ptr<pull::Pending> InspectImage(const std::string& image,
                                              Done<pull::ImageState> done) override {
    return Client::InspectImage(image, [this, done](const Result<pull::ImageState>& state) {
      outages += !state;
      done(state);
    });
  }
  std::unique_ptr<pull::Pending> FindImageDirectory(Done<std::string> done) override {
    return Client::FindImageDirectory([this, done](const Result<std::string>& folder) {
      outages += !folder;
      done(folder);
    });
  }

  std::unique_ptr<pull::Pending> PullImage(const std::string& image,
                                           const protocol::RegistryCredential& login,
                                           const std::string& lease, Done<void> done) override {
    pulls.push_back(image);
    users.push_back(login.username);
    Fault fault;
    if (auto& script = faults[image]; !script.empty()) {
      fault = script.front();
      script.pop_front();
    }
    return std::make_unique<Call>(*this, fault.delay, [=, this](Call& call) {
      if (fault.error) return done(tl::unexpected(*fault.error));
      call.real = Client::PullImage(image, login, lease, done);
    });
  }

  std::unique_ptr<pull::Pending> RemoveImage(const std::string& image, const std::vector<std::string>& wanted,
                                             Done<bool> done) override {
    return Client::RemoveImage(image, wanted, [this, done](const Result<bool>& removed) {
      if (after_next_removal) std::exchange(after_next_removal, nullptr)();
      done(removed);
    });
  }

  std::function<void()> after_next_removal;
  std::map<std::string, std::deque<Fault>> faults;  // For each image, one for each pull to come.
  std::vector<std::string> pulls;
  std::vector<std::string> users;
  int in_flight = 0;
  int most_in_flight = 0;
  int outages = 0;

 private:
  struct Call : pull::Pending {
    Call(FaultyRuntime& runtime, Duration delay, const std::function<void(Call&)>& step)
        : owner(runtime), timer(runtime.loop_, [this, step] { step(*this); }) {
      owner.most_in_flight = std::max(owner.most_in_flight, ++owner.in_flight);
      timer.SetAfter(delay);
    }
    ~Call() override { --owner.in_flight; }

    FaultyRuntime& owner;
    Timer timer;
    std::unique_ptr<pull::Pending> real;
  };

  EventLoop& loop_;
};

// A PullExecutor on a containerd that can be made to fail. A job's uid is its name.
class ActionRig {
 public:
  explicit ActionRig(std::vector<std::string> sockets,
                     pull::Settings settings = {.retry_backoff = {5ms, 20ms}})
      : runtime(loop, std::move(sockets)),
        performer(loop, runtime, std::move(settings), key, [this](runner::Event event) {
          if (const auto* arrived = std::get_if<runner::BytesArrived>(&event)) bytes += arrived->count;
          if (const auto* news = std::get_if<runner::ImagesProgressed>(&event)) latest = news->images.back();
          if (const auto* wait = std::get_if<runner::ActionWaits>(&event)) waits.push_back(wait->reason);
          if (const auto* ended = std::get_if<runner::ActionEnded>(&event))
            verdicts[ended->run.uid] = ended->verdict;
        }) {}

  std::string Seal(const protocol::RegistryCredentials& logins) const {
    return logins.empty() ? "" : key.Public().Seal(Must(protocol::WriteCredentials(logins)));
  }

  void StartPull(const std::string& job, std::vector<std::string> images, int64_t retry_times = 0,
                 const protocol::RegistryCredentials& logins = {}) {
    performer.Start(
        {{{.uid = job}, 1}, protocol::Action::kPull, {{}, std::move(images), retry_times}, Seal(logins)});
  }

  void StartCheck(const std::string& job, std::vector<std::string> items) {
    performer.Start({{{.uid = job}, 1}, protocol::Action::kCheck, {.check_items = std::move(items)}});
  }

  [[nodiscard]] bool Until(const std::function<bool()>& holds) { return RunUntil(loop, holds); }

  runner::Verdict Await(const std::string& job) {
    if (!Until([&] { return verdicts.contains(job); })) throw std::runtime_error(job + " did not end");
    return verdicts.extract(job).mapped();
  }

  runner::Verdict Pull(std::vector<std::string> images, int64_t retry_times = 0,
                       const protocol::RegistryCredentials& logins = {}) {
    StartPull("job", std::move(images), retry_times, logins);
    return Await("job");
  }

  void Start(const std::string& job, protocol::TaskSpec spec) {
    performer.Start({{{.uid = job}, 1}, protocol::Action::kPull, std::move(spec)});
  }

  runner::Verdict Perform(protocol::TaskSpec spec) {
    Start("job", std::move(spec));
    return Await("job");
  }

  runner::Verdict Check(std::vector<std::string> items) {
    StartCheck("job", std::move(items));
    return Await("job");
  }

  EventLoop loop;
  PrivateKey key = PrivateKey::Generate();
  FaultyRuntime runtime;
  pull::PullExecutor performer;
  std::map<std::string, runner::Verdict> verdicts;
  int64_t bytes = 0;
  protocol::ImageRecord latest;
  std::vector<std::string> waits;
};

}  // namespace edgejobs::test
