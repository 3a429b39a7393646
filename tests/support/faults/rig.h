#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "tests/support/faults/witness.h"
#include "tests/support/jobs.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {

// edge-1 .. edge-N.
std::vector<std::string> NodeNames(int count);

// Defines the part "bridge-2", and leaves it stopped.
void DefineSecondBridge(const Stack& stack);

// Does things to a stack's parts while a witness looks on, and can undo them all.
class Rig {
 public:
  Rig(const Stack& stack, const std::vector<std::string>& nodes) : stack_(stack), witness_(stack, nodes) {}

  Witness& Observer() { return witness_; }

  void Kill(const std::string& part);
  void Stop(const std::string& part);
  void Pause(const std::string& part);
  // Starts a part that has ended, or resumes one that is paused.
  void Start(const std::string& part);

  // These stop the part, and take effect at its next start. `file` is relative to the stack's folder.
  void Edit(const std::string& part, const std::string& file,
            const std::function<void(std::string&)>& change);
  void Append(const std::string& part, const std::string& file, std::string_view lines);
  void Configure(const std::string& part, std::string_view key, std::string_view yaml_value);
  // Puts a command, or NAME=VALUE settings, in front of the part's own.
  void Wrap(const std::string& part, const Argv& prefix);
  // Sets a key under `broker` in a node's join file.
  void SetBroker(const std::string& node, std::string_view key, const Json& value);

  // Undoes every edit, and starts every part that was ended or paused.
  void Heal();

  // Waits until the stack is at rest with the guarantees kept. Returns the violations at the deadline.
  std::vector<std::string> AwaitGuarantees(Duration deadline = kWaitMax) const;

 private:
  void BeforeEnd(const std::string& part);

  const Stack& stack_;
  Witness witness_;
  std::set<std::string> ended_;
  std::set<std::string> paused_;
  std::set<std::string> edited_;
  StringMap originals_;  // By path.
};

// Pushes an image that no node has, and returns its name as pulled through `proxy`, which leads to REGISTRY.
std::string PushImageBehind(const Proxy& proxy, const Stack& stack, const std::string& name,
                            size_t layer_bytes);

}  // namespace edgejobs::test
