// `kubectl edgejobs delta`: publishes patches from old images to a new one.
#include <algorithm>
#include <cstdio>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/delta/publisher.h"
#include "broker-bridge/cli/jobs/work_flags.h"
#include "broker-bridge/cli/nodes/node_scope.h"
#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/clock.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kBasesMax = 32;
// Of those that the inventory shows.
constexpr size_t kFoundBasesMax = 5;
constexpr EnumNames<PatchOutcome::State, 4> kPatchStates{{"pushed", "present", "not pushed", "saves little"}};

struct DeltaOptions {
  std::string image;
  std::vector<std::string> bases;
  std::string repository;
  PatchPublisher::Options publishing{.saving_percent_min = 10};
  registry::Settings registries{.program = "this command",
                                .ca_advice = "give the registry's CA with --registry-ca",
                                .insecure_list = "--insecure-registries",
                                .credentials = "your `docker login`"};
  Output output;
};

struct FoundBase {
  ImageName name;
  size_t nodes = 0;
};

// The images of the same repository on the nodes, the commonest first. A tag may have moved, so each has its
// digest.
Result<std::vector<ImageName>> BasesInInventory(const SharedOptions& shared, const ImageName& image) {
  std::map<std::string, FoundBase> by_digest;
  const auto visited = NodeScope().Visit(shared, ReadClocks().wall, [&](const EdgeNodeView& node) {
    if (node.Inventory() == nullptr || !node.Inventory()->images) return;
    for (const protocol::ListedImage& listed : *node.Inventory()->images) {
      auto name = ParseImage(listed.name);
      if (!name || name->FullRepository() != image.FullRepository() || !IsDigest(listed.digest)) continue;
      name->digest = listed.digest;
      ++by_digest.try_emplace(listed.digest, FoundBase{*name}).first->second.nodes;
    }
  });
  if (!visited) return visited.error().In("without --base, the old images come from the nodes' inventories");
  std::vector<FoundBase> found;
  for (const auto& [digest, base] : by_digest) found.push_back(base);
  std::ranges::stable_sort(found, std::greater(), &FoundBase::nodes);
  std::vector<ImageName> bases;
  for (const FoundBase& base : found) bases.push_back(base.name);
  return bases;
}

bool HaveSameLayers(const RemoteImage& left, const RemoteImage& right) {
  const auto top = [](const registry::Image& image) { return image.layers.back().chain_id; };
  return std::ranges::equal(left.platforms, right.platforms, {}, top, top);
}

Result<std::vector<RemoteImage>> OpenBases(const DeltaOptions& options, const SharedOptions& shared,
                                           const RemoteImage& image, registry::Http& http,
                                           registry::RateLimits& limits) {
  const bool are_named = !options.bases.empty();
  Result<std::vector<ImageName>> names =
      are_named ? std::vector<ImageName>() : BasesInInventory(shared, image.repository->Name());
  if (!names) return Forward(names);
  for (const std::string& base : WithoutDuplicates(options.bases)) {
    const ImageName& own = image.repository->Name();
    const bool is_tag = base.find_first_of("/:@") == std::string::npos;
    names->push_back(is_tag ? ImageName{own.registry, own.repository, base} : ParseImage(base).value());
  }
  std::vector<RemoteImage> bases;
  for (const ImageName& name : *names) {
    if (!are_named && bases.size() == kFoundBasesMax) {
      fmt::print(stderr, "warning: taking only the {} commonest old images; name others with --base\n",
                 kFoundBasesMax);
      break;
    }
    auto base = OpenImage(http, limits, name);
    if (!base && (are_named || !IsNotFound(base))) return Forward(base);
    if (!base) {
      fmt::print(stderr, "warning: nodes have {}, which is no longer in the registry\n",
                 Printable(name.ToText()));
    } else if (!HaveSameLayers(*base, image)) {
      bases.push_back(*std::move(base));
    } else if (are_named) {
      return Invalid("{} has the same layers as {}, so there is nothing to patch", base->Name(),
                     image.Name());
    }
  }
  if (bases.empty())
    return Invalid("no node's inventory shows another image of {}: name the old one with --base",
                   image.repository->Name().FullRepository());
  return bases;
}

void PrintOutcomes(const std::vector<PatchOutcome>& outcomes, const Output& output) {
  if (output.IsDocument()) {
    return output.Print(Json::Object(
        {{"formatVersion", 1}, {"layers", Json::ArrayOf(outcomes, [](const PatchOutcome& outcome) {
                                  return Json::Object({{"platform", outcome.platform},
                                                       {"base", outcome.base},
                                                       {"layer", outcome.layer},
                                                       {"layerBytes", outcome.layer_bytes},
                                                       {"patchBytes", outcome.patch_bytes},
                                                       {"state", kPatchStates.Of(outcome.state)}});
                                })}}));
  }
  Table table{{"BASE", "PLATFORM", "LAYER", "SIZE", "PATCH", "SAVES", "STATE"}};
  for (const PatchOutcome& outcome : outcomes) {
    const bool has_patch = outcome.state != PatchOutcome::State::kSavesLittle;
    const double share = static_cast<double>(outcome.patch_bytes) / static_cast<double>(outcome.layer_bytes);
    const size_t digest_at = outcome.base.find('@');
    const bool is_cut = digest_at != std::string::npos && !output.IsWide();
    table.push_back(
        {is_cut ? outcome.base.substr(0, digest_at + 1) + ShortDigest(outcome.base.substr(digest_at + 1))
                : outcome.base,
         Printable(outcome.platform), output.IsWide() ? outcome.layer : ShortDigest(outcome.layer),
         FormatBytes(outcome.layer_bytes), has_patch ? FormatBytes(outcome.patch_bytes) : "-",
         has_patch ? fmt::format("{:.1f}%", std::min(99.9, 100 * (1 - share))) : "-",
         std::string(kPatchStates.Of(outcome.state))});
  }
  fmt::print("{}",
             outcomes.empty() ? "A node with the old image has every layer already.\n" : FormatTable(table));
}

Result<> RunDelta(const DeltaOptions& options, const SharedOptions& shared) {
  registry::Http http(options.registries, {});
  registry::RateLimits limits;
  const ImageName name = ParseImage(options.image).value();
  const auto image = OpenImage(http, limits, name);
  if (!image) return Forward(image);
  const auto bases = OpenBases(options, shared, *image, http, limits);
  if (!bases) return Forward(bases);
  using enum registry::Repository::Access;
  const auto destination =
      OpenRepository(http, limits, options.repository.empty() ? name : ParseImage(options.repository).value(),
                     options.publishing.is_dry_run ? kPull : kPush);
  if (!destination) return Forward(destination);

  std::vector<PatchOutcome> outcomes;
  bool has_compared = false;
  for (const registry::Image& platform : image->platforms) {
    PatchPublisher publisher(*image->repository, platform, **destination, options.publishing);
    for (const RemoteImage& base : *bases) {
      const auto old_image = std::ranges::find(base.platforms, platform.platform, &registry::Image::platform);
      if (old_image == base.platforms.end()) {
        fmt::print(stderr, "warning: {} has no image for {}\n", base.Name(),
                   Printable(platform.platform.ToText()));
        continue;
      }
      has_compared = true;
      const auto more = publisher.Publish(base, *old_image);
      if (!more) return Forward(more);
      outcomes.insert(outcomes.end(), more->begin(), more->end());
    }
  }
  if (!has_compared) return Invalid("the old and the new image have no platform in common");
  PrintOutcomes(outcomes, options.output);
  return {};
}

}  // namespace

Command DeclareDelta(CommandLine& program) {
  const auto options = std::make_shared<DeltaOptions>();
  CommandLine& line = program.Subcommand("delta", "Publish patches that turn old images into a new one");
  line.Details(
      "Compares the images' files for each platform, checks each patch, and pushes the patches beside the "
      "new image. "
      "Jobs with --deltas then use them. It logs in as Docker does, and needs room for both images, "
      "unpacked, in "
      "$TMPDIR or else /var/tmp.");
  line.Example("Make patches from the versions that the nodes have", "registry.example/shop/till:v2");
  line.Example("See what a patch from one version would save",
               "registry.example/shop/till:v2 --base registry.example/shop/till:v1 --dry-run");
  line.Add("image", "The new image", options->image)
      .ValueName("IMAGE")
      .Positional()
      .Required()
      .Check(CheckImageName);
  line.Add("base",
           fmt::format("An old image, or only its tag; may be repeated (default: the {} commonest of the "
                       "same repository on the nodes)",
                       kFoundBasesMax),
           options->bases)
      .ValueName("IMAGE")
      .Check(CheckImageName);
  line.Add("repository", "Push the patches here, and not beside the image; jobs then need --delta-repository",
           options->repository)
      .ValueName("REPOSITORY")
      .Check(CheckRepositoryName);
  line.Add("min-saving", "Skip a patch that saves less than this percentage of its layer",
           options->publishing.saving_percent_min, 1, 99);
  line.Add("dry-run", "Make and check the patches, and push nothing", options->publishing.is_dry_run);
  line.Add("insecure-registries", "Registries that may speak plain HTTP, besides those on loopback",
           options->registries.insecure_registries)
      .ValueName("HOST[:PORT]")
      .Check(registry::CheckRegistryName);
  line.Add("registry-ca", "A file of CAs to trust for registries, besides the system's",
           options->registries.ca_file)
      .ValueName("FILE");
  options->output.Declare(line);
  line.CheckTogether([options]() -> Result<> {
    return options->bases.size() <= kBasesMax ? Result<>()
                                              : Invalid("--base: give at most {} old images", kBasesMax);
  });
  return {line, [options](const SharedOptions& shared) { return RunDelta(*options, shared); }};
}

}  // namespace edgejobs::cli
