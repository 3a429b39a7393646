#include <memory>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/new_job.h"
#include "common/protocol/image_name.h"

namespace edgejobs::cli {
namespace {

struct UpgradeOptions {
  std::string version;
  std::string image;
  std::vector<std::string> digests;
  bool allow_downgrade = false;
};

Result<StringMap> DigestsOf(const std::vector<std::string>& entries) {
  StringMap digests;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    const bool for_any = equals == std::string::npos;
    const std::string key = for_any ? "value" : entry.substr(0, equals);
    const std::string digest = for_any ? entry : entry.substr(equals + 1);
    if (!for_any && key != "amd64" && key != "arm64" && key != "arm") {
      return Invalid("{} is not amd64, arm64 or arm", api::Quoted(key));
    }
    if (!IsDigest(digest)) return Invalid("{} is not sha256: and 64 hex digits", api::Quoted(digest));
    if (!digests.emplace(key, digest).second) return Invalid("two digests are for the same architecture");
  }
  return digests;
}

Result<Json> FieldsOf(const UpgradeOptions& options) {
  const auto digests = DigestsOf(options.digests);
  if (!digests) return digests.error().In("--digest");
  // The bridge would drop them, and run another image than the one that was typed.
  const auto image = ParseImage(options.image);
  if (image && (!image->digest.empty() || (!image->tag.empty() && image->tag != options.version))) {
    return Invalid(
        "--image: give only the repository, without a tag or digest; VERSION is the tag, and --digest sets "
        "the digest");
  }
  return Json::Object({{"version", options.version}})
      .SetIfAny("image", options.image)
      .SetIfAny("imageDigestGatter", *digests)
      .SetIfAny("allowDowngrade", options.allow_downgrade);
}

}  // namespace

Command DeclareUpgrade(CommandLine& program) {
  const auto options = std::make_shared<UpgradeOptions>();
  CommandLine& line = program.Subcommand("upgrade", "Upgrade a service on nodes");
  line.Details(
      "Creates a NodeUpgradeJob and follows it. Exits with 0 if the job completes, and with 1 if it fails. "
      "If the new version is not healthy, that node rolls back. Ctrl-C leaves the job running.");
  line.Example("Upgrade one node", "v2.0.0 --nodes edge-1");
  line.Example("Upgrade one node, then 10%, then the rest, and wait ten minutes in between",
               "v2.0.0 --all --canary 1,10% --soak 10m");
  line.Add("version", "The version to install, such as v1.2.0; it is also the image's tag", options->version)
      .Positional()
      .Required();
  line.Add("image", "The image's repository (default: the one in the agent's config for the target)",
           options->image)
      .ValueName("REPOSITORY")
      .Under(kWorkHeading);
  line.Add("digest",
           "The digest that the image must have; ARCH limits it to amd64, arm64 or arm; may be repeated",
           options->digests)
      .ValueName("[ARCH=]DIGEST")
      .Under(kWorkHeading);
  line.Add("allow-downgrade", "Allow a version that is older than the one on the node",
           options->allow_downgrade)
      .Under(kWorkHeading);
  return DeclareNewJob(line, protocol::Kind::kNodeUpgrade, [options] { return FieldsOf(*options); });
}

}  // namespace edgejobs::cli
