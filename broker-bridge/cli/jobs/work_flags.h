#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"
#include "common/protocol/kinds.h"

// The flags that say what nodes do, where several kinds of job, or a job and a plan, share them.
namespace edgejobs::cli {

inline constexpr const char* kWorkHeading = "What the nodes do";

// Whether the user gave the flag `--name`, which the command need not have.
bool IsGiven(const CommandLine& line, std::string_view name);
// Sets a field that defaults to false, or removes it, if the user gave the flag.
void ApplySwitch(const CommandLine& line, std::string_view flag, bool value, std::string_view key,
                 Json& fields);

// The target, the confirmation, the checks and the Secret.
class WorkFlags {
 public:
  // A plan has no `kind`, and takes them all.
  void Declare(CommandLine& line, std::optional<protocol::Kind> kind);
  // Changes only the fields whose flags were given. A Secret without a namespace gets that of `--namespace`,
  // or else `context_namespace`.
  void ApplyTo(Json& fields, const std::string& context_namespace) const;

 private:
  const CommandLine* line_ = nullptr;
  std::string target_;
  bool confirmation_ = false;
  std::vector<std::string> checks_;
  std::string secret_;
  std::string name_space_;
};

// The image that holds a version.
class VersionImageFlags {
 public:
  void Declare(CommandLine& line);
  // Changes only the fields whose flags were given. `fields` has the version already.
  Result<> ApplyTo(Json& fields) const;

 private:
  std::string image_;
  std::vector<std::string> digests_;
};

// Whether the images are pinned, and how often they are tried.
class PullFlags {
 public:
  void Declare(CommandLine& line);
  // Changes only the fields whose flags were given.
  void ApplyTo(Json& fields) const;

 private:
  const CommandLine* line_ = nullptr;
  bool pin_ = false;
  int64_t retries_ = 0;
};

Result<> CheckImageName(std::string_view image);
Result<> CheckRepositoryName(std::string_view repository);
// "nginx" as "docker.io/library/nginx:latest". What does not parse comes back untouched.
std::string FullImageName(const std::string& image);
// Of two names for one image, the first stays.
std::vector<std::string> WithoutDuplicates(const std::vector<std::string>& images);

}  // namespace edgejobs::cli
