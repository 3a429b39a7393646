#include "tests/support/faults/guarantees.h"

#include <algorithm>

#include "tests/support/changes.h"

#include "common/protocol/messages.h"

namespace edgejobs::test {
namespace {

bool IsOutcome(std::string_view phase) { return phase == "Successful" || phase == "Failure"; }

std::string PhaseOf(JsonView status, std::string_view node) { return NodeOf(status, node)["phase"].String(); }

bool EverWas(const JobHistory& job, std::string_view node, std::string_view phase) {
  return std::ranges::any_of(job.statuses,
                             [&](const Json& status) { return PhaseOf(status, node) == phase; });
}

bool Explains(const JobHistory& job, DemoState before, const DemoState& after) {
  for (const auto& [key, value] : job.demand.demo) before[key] = value;
  return before == after;
}

class Judge {
 public:
  explicit Judge(const Evidence& evidence) : evidence_(evidence) {}

  std::vector<std::string> Violations() && {
    for (const auto& [uid, job] : evidence_.jobs) {
      if (!job.deleted) CheckEnded(job);
      CheckOutcomesStay(job);
      CheckSlotsInStatus(job);
      CheckSuccessesAreReal(job);
    }
    for (const Recording& recording : evidence_.recordings) CheckTraffic(recording);
    for (const auto& [node, demo] : evidence_.demos) CheckChanges(node, demo);
    CheckMarksWereAskedFor();
    for (const std::string& topic : evidence_.retained_tasks) Report(1, "a task is left on {}", topic);
    return {found_.begin(), found_.end()};
  }

 private:
  template <typename... Args>
  void Report(int guarantee, fmt::format_string<Args...> format, Args&&... args) {
    found_.insert(
        fmt::format("guarantee {}: {}", guarantee, fmt::format(format, std::forward<Args>(args)...)));
  }

  void CheckEnded(const JobHistory& job) {
    const JsonView status = job.statuses.back();
    if (!status["completionTime"].Exists()) return Report(1, "{} has not ended: {}", job.name, status.Dump());
    for (const std::string& node : job.demand.nodes) {
      const JsonView entry = NodeOf(status, node);
      const std::string phase = entry["phase"].String();
      if (phase == "InProgress" || (phase != "Successful" && entry["reason"].String().empty())) {
        Report(1, "{} ended with neither an outcome nor a reason for {}", job.name, node);
      }
    }
  }

  void CheckOutcomesStay(const JobHistory& job) {
    for (size_t i = 1; i < job.statuses.size(); ++i) {
      const JsonView before = job.statuses[i - 1];
      const JsonView after = job.statuses[i];
      if (before["completionTime"].Exists() && before["phase"].String() != after["phase"].String()) {
        Report(2, "{} changed its phase after it had ended", job.name);
      }
      for (const std::string& node : job.demand.nodes) {
        const std::string was = PhaseOf(before, node);
        const std::string is = PhaseOf(after, node);
        if (IsOutcome(was) && is != was) Report(2, "{} in {} went from {} to {}", node, job.name, was, is);
      }
    }
  }

  void CheckSlotsInStatus(const JobHistory& job) {
    for (const Json& status : job.statuses) {
      const auto slots = std::ranges::count_if(status["nodeStatus"].Items(), [](JsonView entry) {
        return entry["phase"].String() == "InProgress";
      });
      if (slots > job.demand.concurrency) {
        Report(3, "{} gave out {} slots of {}", job.name, slots, job.demand.concurrency);
      }
    }
  }

  void CheckSuccessesAreReal(const JobHistory& job) {
    for (const auto& [node, marks] : evidence_.marks) {
      if (EverWas(job, node, "Successful") && !std::ranges::includes(marks, job.demand.marks)) {
        Report(5, "{} is Successful in {}, but lacks what the job asked for", node, job.name);
      }
    }
  }

  void CheckMarksWereAskedFor() {
    for (auto [node, unexplained] : evidence_.marks) {
      for (const auto& [uid, job] : evidence_.jobs) {
        if (!EverWas(job, node, "InProgress")) continue;
        for (const std::string& mark : job.demand.marks) unexplained.erase(mark);
        std::erase_if(unexplained, [tag = ":" + job.demand.version](const std::string& mark) {
          return mark.ends_with(tag);
        });
      }
      for (const std::string& mark : unexplained) Report(5, "{} has {}, which no job sent it", node, mark);
    }
  }

  // Each change from one start to the next must be a job's only one on this node, or the undoing of that.
  void CheckChanges(const std::string& node, const DemoHistory& demo) {
    if (!demo.whole) Report(4, "the demo of {} is not whole", node);
    std::vector<const JobHistory*> unused;
    for (const auto& [uid, job] : evidence_.jobs) {
      const JsonView entry = NodeOf(job.statuses.back(), node);
      const bool ended_at_check = IsOutcome(entry["phase"].String()) && FlowOf(entry).ends_with("Check");
      if (!job.demand.demo.empty() && EverWas(job, node, "InProgress") && !ended_at_check)
        unused.push_back(&job);
    }
    // An agent that cannot tell whether it has started the service starts it again, with the same files.
    std::vector<DemoState> states = demo.starts;
    states.erase(std::unique(states.begin(), states.end()), states.end());
    for (size_t i = 1; i < states.size(); ++i) {
      const auto take = [&](std::string_view unless_phase) {
        const auto job = std::ranges::find_if(unused, [&](const JobHistory* candidate) {
          return Explains(*candidate, states[i - 1], states[i]) && !EverWas(*candidate, node, unless_phase);
        });
        if (job == unused.end()) return false;
        unused.erase(job);
        return true;
      };
      if (i + 1 < states.size() && states[i + 1] == states[i - 1] && take("Successful")) {
        ++i;
      } else if (!take("Failure")) {
        Report(4, "{} went to {} twice, or kept it after a failure", node, Json(states[i]).Dump());
      }
    }
    for (const JobHistory* job : unused) {
      const std::string flow = FlowOf(NodeOf(job->statuses.back(), node));
      if (flow.ends_with(" Upgrade") || flow.ends_with(" Update")) {
        Report(4, "{} never started what {} says it did", node, job->name);
      }
    }
  }

  void CheckTraffic(const Recording& recording) {
    // A final result may fall between two recordings, so each starts with nobody at work.
    working_.clear();
    for (const SeenMessage& message : recording) {
      for (const std::string& secret : evidence_.secrets) {
        if (message.payload.find(secret) != std::string::npos) Report(5, "a secret is on {}", message.topic);
      }
      const Json body = message.Body();
      const auto job = evidence_.jobs.find(JobOfRun(protocol::RunRef{{.uid = body["uid"].String()}}).uid);
      if (job == evidence_.jobs.end()) continue;
      const std::string node = body["node"].String();
      if (body["type"].String() == "task" && !EverWas(job->second, node, "InProgress")) {
        Report(3, "{} got the task of {} without a slot", node, job->second.name);
      }
      const bool is_repeat = !payloads_.insert(message.payload).second;
      if (body["type"].String() != "result") continue;
      if (body["phase"].String() != "InProgress") {
        NoteFinalResult(job->second, node, body);
      } else if (body["hold"].Exists()) {
        working_[&job->second].erase(node);
      } else if (!is_repeat) {
        NoteWork(job->second, node);
      }
    }
  }

  void NoteWork(const JobHistory& job, const std::string& node) {
    // A node that timed out holds no slot, and may still be working.
    if (EverWas(job, node, "Unknown")) return;
    std::set<std::string>& nodes = working_[&job];
    nodes.insert(node);
    if (std::ssize(nodes) > job.demand.concurrency) {
      Report(3, "{} nodes worked at once on {}, which allows {}", nodes.size(), job.name,
             job.demand.concurrency);
    }
  }

  void NoteFinalResult(const JobHistory& job, const std::string& node, JsonView result) {
    working_[&job].erase(node);
    if (job.deleted || result["cancelled"].Bool()) return;
    const std::string reported = result["phase"].String();
    const std::string stored = PhaseOf(job.statuses.back(), node);
    if (stored != reported)
      Report(2, "{} reported {} for {}, whose status says {}", node, reported, job.name, stored);
  }

  const Evidence& evidence_;
  std::set<std::string> found_;
  std::set<std::string_view> payloads_;
  std::map<const JobHistory*, std::set<std::string>> working_;
};

}  // namespace

std::vector<std::string> FindViolations(const Evidence& evidence) { return Judge(evidence).Violations(); }

}  // namespace edgejobs::test
