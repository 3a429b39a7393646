#include <cstdio>
#include <memory>
#include <set>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/manifest_images.h"
#include "broker-bridge/cli/jobs/new_job.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

struct PullOptions {
  std::vector<std::string> images;
  std::vector<std::string> sources;
  std::vector<std::string> removals;
  PullFlags flags;
  bool always = false;
  bool resolve_digests = false;
  bool no_secret = false;
};

Result<> CheckImage(std::string_view image) {
  // These are valid image names, but almost certainly mistakes.
  if (HasManifestExtension(image)) return Invalid("{} looks like a file: use --from", api::Quoted(image));
  if (image == "true" || image == "false" || image == "client" || image == "server") {
    return Invalid("\"{0}\" looks like a flag's value; write --FLAG={0}, or {0}:latest if you mean the image",
                   image);
  }
  return CheckImageName(image);
}

// A job takes one Secret.
std::string ChooseSecret(const std::set<std::string>& secrets) {
  const std::string names = Printable(Join({secrets.begin(), secrets.end()}, ", "));
  if (secrets.size() == 1) {
    fmt::print(stderr, "The job uses the manifests' imagePullSecret {}; --no-image-secret leaves it out.\n",
               names);
    return *secrets.begin();
  }
  if (!secrets.empty()) {
    fmt::print(stderr,
               "warning: the manifests name several imagePullSecrets ({}), but a job can use only one, so it "
               "uses none; choose one with --image-secret\n",
               names);
  }
  return "";
}

Result<Json> FieldsOf(const PullOptions& options, bool names_secret) {
  if (names_secret && options.no_secret)
    return Invalid("give only one of --image-secret and --no-image-secret");
  std::set<std::string> secrets;
  std::vector<std::string> images = options.images;
  for (const std::string& source : options.sources) {
    const auto found = ReadManifestImages(source);
    if (!found) return Forward(found);
    for (const std::string& note : found->warnings) fmt::print(stderr, "warning: {}\n", Printable(note));
    images.insert(images.end(), found->images.begin(), found->images.end());
    if (!names_secret && !options.no_secret) secrets.insert(found->secrets.begin(), found->secrets.end());
  }
  if (images.empty() && options.removals.empty())
    return Invalid("name an image, or give manifests with --from");
  Json fields = Json::Object();
  options.flags.ApplyTo(fields);
  return fields.SetIfAny("images", WithoutDuplicates(images))
      .SetIfAny("imageSecrets", ChooseSecret(secrets))
      .SetIfAny("removeImages", options.removals)
      .SetIfAny("imagePullPolicy", options.always ? "Always" : "")
      .SetIfAny("resolveDigests", options.resolve_digests);
}

}  // namespace

Command DeclarePull(CommandLine& program) {
  const auto options = std::make_shared<PullOptions>();
  CommandLine& line = program.Subcommand("pull", "Pull images onto nodes");
  line.Details(
      "Creates an ImagePrePullJob and follows it. Exits with 0 if the job completes, and with 1 if it fails. "
      "Ctrl-C leaves the job running.");
  line.Example("Pull one image onto two nodes", "nginx:1.27 --nodes edge-1,edge-2");
  line.Example("Pull the images that some manifests use onto one site, ten nodes at a time",
               "--from deploy/ -l site=north --concurrency 10");
  line.Example("Print the job's manifest and its nodes, without creating the job",
               "nginx:1.27 --all --dry-run");
  line.Add("images", "The images to pull", options->images).ValueName("IMAGE").Positional().Check(CheckImage);
  line.Add("from",
           "Also pull the images that these manifests or Compose files use: a file, a directory, or - for "
           "standard input; may be repeated",
           options->sources)
      .Short('f')
      .ValueName("FILE")
      .Verbatim()
      .Under(kWorkHeading);
  line.Add("no-image-secret", "Do not use the imagePullSecrets that --from finds", options->no_secret)
      .Under(kWorkHeading);
  line.Add("always", "Check the registry even if a node already has the tag", options->always)
      .Under(kWorkHeading);
  line.Add("resolve-digests", "Resolve each tag once, so that every node gets the same digest",
           options->resolve_digests)
      .Under(kWorkHeading);
  line.Add("remove", "Remove these images afterwards", options->removals)
      .ValueName("IMAGE")
      .Under(kWorkHeading);
  options->flags.Declare(line);
  return DeclareNewJob(line, protocol::Kind::kImagePrePull,
                       [options, &line] { return FieldsOf(*options, IsGiven(line, "image-secret")); });
}

}  // namespace edgejobs::cli
