#include "tests/support/faults/witness.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "common/crypto/keys.h"
#include "tests/support/changes.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

Demand ReadPrePull(JsonView spec) {
  const JsonView wanted = spec["imagePrePullTemplate"];
  const std::vector<std::string> images = wanted["images"].Strings();
  return {wanted["nodeNames"].Strings(), wanted["concurrency"].Integer(1), {images.begin(), images.end()}};
}

Demand ReadChange(JsonView spec) {
  Demand demand{.nodes = spec["nodeNames"].Strings(),
                .concurrency = spec["concurrency"].Integer(1),
                .version = spec["version"].String()};
  if (spec["target"].String() != "demo") return demand;
  const JsonView greeting = spec["updateFields"]["greeting"];
  if (greeting.Exists()) demand.demo["greeting"] = greeting.String();
  if (!demand.version.empty()) demand.demo["version"] = demand.version;
  return demand;
}

Marks FindTaggedImages(const Stack& stack, const std::string& node) {
  Marks tags;
  for (const std::string& image : stack.Images(node)) {
    if (image.find("sha256:") == std::string::npos) tags.insert(image);
  }
  return tags;
}

std::vector<DemoState> ReadStarts(const Demo& demo) {
  // The service logs its greeting first, so every version has one.
  const std::vector<std::string> versions = demo.Starts();
  const std::vector<std::string> greetings = Words(Must(ReadFile(demo.Path("greetings.log"))), '\n');
  std::vector<DemoState> starts;
  for (size_t i = 0; i < versions.size(); ++i) {
    starts.push_back(
        {{"version", versions[i]}, {"greeting", Must(ParseYaml(greetings.at(i)))["greeting"].String()}});
  }
  return starts;
}

// A watch through the API server would lose versions whenever that restarts, so this one is on its etcd.
Argv WatchOfStoredJobs(const Stack& stack) {
  const Argv apiserver = Words(Must(ReadFile(stack.Path("parts/apiserver.argv"))), '\n');
  const std::string etcd = *std::next(std::ranges::find(apiserver, "--etcd-servers"));
  const Json range = Json::Object({{"key", ToBase64("/registry/operations.kubeedge.io/")},
                                   {"range_end", ToBase64("/registry/operations.kubeedge.io0")},
                                   {"prev_kv", true}});
  return {"curl",
          "--disable",
          "--silent",
          "--no-buffer",
          "--noproxy",
          "*",
          etcd + "/v3/watch",
          "--data",
          Json::Object({{"create_request", range}}).Dump()};
}

void AddEvent(JsonView event, std::map<std::string, JobHistory>& jobs) {
  const bool deleted = event["type"].String() == "DELETE";
  const Json job = Must(Json::Parse(FromBase64(event[deleted ? "prev_kv" : "kv"]["value"].String()).value()));
  const std::string uid = job["metadata"]["uid"].String();
  const auto read_demand = job["kind"].String() == "ImagePrePullJob" ? ReadPrePull : ReadChange;
  if (!event["prev_kv"].Exists()) jobs[uid] = {job["metadata"]["name"].String(), read_demand(job["spec"])};
  const auto history = jobs.find(uid);
  if (history == jobs.end()) return;
  history->second.statuses.emplace_back(job["status"]);
  history->second.deleted = deleted;
}

// Base64 spells a text in three ways, by where it starts. The ends depend on its neighbours, and are left
// off.
std::vector<std::string> SpellingsOf(const std::string& secret) {
  std::vector<std::string> spellings = {secret};
  for (size_t skipped = 0; skipped < 3; ++skipped) {
    spellings.push_back(ToBase64(secret.substr(skipped, (secret.size() - skipped) / 3 * 3)));
  }
  return spellings;
}

}  // namespace

Witness::Witness(const Stack& stack, const std::vector<std::string>& nodes)
    : stack_(stack), store_watch_(WatchOfStoredJobs(stack)) {
  for (const std::string& node : nodes) {
    marks_at_start_[node] = FindTaggedImages(stack, node);
    demo_starts_before_[node] = Demo(stack, node).Starts().size() - 1;
  }
  if (!store_watch_.EventuallyPrints("created")) throw std::runtime_error("cannot watch the stack's etcd");
  StartRecording();
}

void Witness::StartRecording() {
  if (!observer_) observer_.emplace(stack_);
}

void Witness::StopRecording() {
  recordings_.push_back(Recent());
  observer_.reset();
}

Recording Witness::Recent() const {
  Recording messages = observer_ ? observer_->Messages() : Recording();
  std::erase_if(messages, [&](const SeenMessage& message) { return disregarded_.contains(message.payload); });
  return messages;
}

std::map<std::string, JobHistory> Witness::ReadHistories() const {
  const std::string output = store_watch_.Output();
  std::vector<std::string_view> lines = Split(output, '\n');
  lines.pop_back();  // It is empty, or still being written.
  std::map<std::string, JobHistory> jobs;
  for (const std::string_view line : lines) {
    const Json reply = Must(Json::Parse(line));
    for (const JsonView event : reply["result"]["events"].Items()) AddEvent(event, jobs);
  }
  return jobs;
}

Evidence Witness::Gather() const {
  Evidence evidence{.recordings = recordings_, .secrets = SpellingsOf(stack_.Env("REGISTRY_PASSWORD"))};
  evidence.retained_tasks = RetainedTopics(stack_, "edgejobs/v1/nodes/+/tasks/#");
  evidence.recordings.push_back(Recent());
  evidence.jobs = ReadHistories();
  for (const auto& [node, at_start] : marks_at_start_) {
    Marks& marks = evidence.marks[node] = FindTaggedImages(stack_, node);
    for (const std::string& old : at_start) marks.erase(old);
  }
  for (const auto& [node, before] : demo_starts_before_) {
    const Demo demo(stack_, node);
    const std::vector<DemoState> starts = ReadStarts(demo);
    evidence.demos[node] = {{starts.begin() + static_cast<ptrdiff_t>(before), starts.end()}, demo.IsWhole()};
  }
  return evidence;
}

}  // namespace edgejobs::test
