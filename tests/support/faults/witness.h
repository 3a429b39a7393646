#pragma once

#include <optional>

#include "tests/support/faults/evidence.h"
#include "tests/support/stack.h"

namespace edgejobs::test {

// Gathers evidence about the jobs that are created after it. No edit may start a second run of one.
class Witness {
 public:
  Witness(const Stack& stack, const std::vector<std::string>& nodes);

  // For just before the broker ends, and for when it serves again.
  void StopRecording();
  void StartRecording();
  // What the broker has carried since it last started.
  Recording Recent() const;
  // Leaves a payload that the caller made up out of the evidence.
  void Disregard(std::string payload) { disregarded_.insert(std::move(payload)); }

  // The broker and every containerd must serve.
  Evidence Gather() const;

 private:
  std::map<std::string, JobHistory> ReadHistories() const;

  const Stack& stack_;
  Process store_watch_;
  std::map<std::string, Marks> marks_at_start_;
  std::map<std::string, size_t> demo_starts_before_;
  std::vector<Recording> recordings_;
  std::optional<MqttObserver> observer_;
  std::set<std::string> disregarded_;
};

}  // namespace edgejobs::test
