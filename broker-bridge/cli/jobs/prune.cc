// `kubectl edgejobs prune`: a pre-pull that only removes old images.
#include "broker-bridge/cli/jobs/new_job.h"
#include "broker-bridge/cli/jobs/work_flags.h"

namespace edgejobs::cli {
namespace {

struct PruneOptions {
  std::vector<std::string> repositories;
  int64_t keep = -1;
};

}  // namespace

Command DeclarePrune(CommandLine& program) {
  const auto options = std::make_shared<PruneOptions>();
  CommandLine& line = program.Subcommand("prune", "Remove old images from nodes");
  line.Details(
      "Creates an ImagePrePullJob and follows it. Each node keeps the images that reached it last, and also "
      "any that is "
      "pinned, that a container uses, that a plan names, or whose tag is the version that a target runs.");
  line.Example("Keep the last two versions of one image on every node",
               "registry.example/shop/till --keep 2 --all");
  line.Add("repositories", "The repositories, without a tag", options->repositories)
      .ValueName("REPOSITORY")
      .Positional()
      .Required()
      .Check(CheckRepositoryName);
  line.Add("keep", "How many images of each repository stay", options->keep, 0, protocol::kImagesMax)
      .Required()
      .Under(kWorkHeading);
  return DeclareNewJob(line, protocol::Kind::kImagePrePull, [options] {
    // A full disk is the usual reason to prune, and must not fail the check.
    return Json::Object(
        {{"prune", Json::Object({{"repositories", options->repositories}, {"keep", options->keep}})},
         {"checkItems", Json::Array()}});
  });
}

}  // namespace edgejobs::cli
