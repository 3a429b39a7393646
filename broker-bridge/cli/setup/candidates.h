#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/enroll/device_keys.h"
#include "common/flags/settings.h"

namespace edgejobs::cli {

// A node that `enroll` was asked for.
struct Candidate {
  std::string name;
  StringMap labels;
  std::optional<JoinRequest> request;  // Set if the device made its own keys.
  std::string path;                    // Of its join file.

  std::string PendingPath() const { return path + ".pending"; }
};

// The flags that say which nodes to enroll, and where their join files go.
class CandidateFlags {
 public:
  void Declare(Settings& command);

  // At least one, and no name twice.
  Result<std::vector<Candidate>> Load() const;

  // Whether the user chose the names, and not the devices.
  bool NamesNodes() const { return !names_.empty() || !list_.empty(); }
  // What --output-dir gave, which may not exist yet.
  const std::string& Folder() const { return folder_; }

 private:
  Result<std::vector<Candidate>> LoadNamed() const;
  Result<> AddRequests(std::vector<Candidate>& candidates) const;

  std::vector<std::string> names_;
  std::string list_;
  std::vector<std::string> requests_;
  std::vector<std::string> labels_;
  std::string file_;
  std::string folder_;
};

}  // namespace edgejobs::cli
