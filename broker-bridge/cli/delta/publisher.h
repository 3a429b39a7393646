#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker-bridge/cli/delta/layers.h"
#include "broker-bridge/cli/delta/remote_image.h"

namespace edgejobs::cli {

// What became of one layer, for one base.
struct PatchOutcome {
  enum class State { kPushed, kPresent, kNotPushed, kSavesLittle };

  std::string platform;
  std::string base;
  std::string layer;  // Its digest.
  int64_t layer_bytes = 0;
  int64_t patch_bytes = 0;  // Zero if it saves little.
  State state = State::kSavesLittle;
};

// Makes, checks and pushes the patches of one platform's image. It shows its progress on standard error.
class PatchPublisher {
 public:
  struct Options {
    int64_t saving_percent_min = 0;
    bool is_dry_run = false;
  };

  PatchPublisher(registry::Repository& source, const registry::Image& image,
                 registry::Repository& destination, Options options)
      : source_(source), image_(image), destination_(destination), options_(options) {}

  // The patches that other bases have stay. There is an outcome for each layer that a node with the base
  // lacks.
  Result<std::vector<PatchOutcome>> Publish(const RemoteImage& base, const registry::Image& old_image);

 private:
  using Tars = std::map<std::string, std::unique_ptr<ScratchFile>>;  // By diff ID.

  Result<std::string_view> TarOf(registry::Repository& repository, const registry::Image::Layer& layer,
                                 Tars& tars);
  Result<FileTree> ReadFiles(registry::Repository& repository, const registry::Image& image, Tars& tars);
  // Nothing if it saves little.
  Result<std::optional<registry::ListedPatch>> MakePatch(const registry::Image::Layer& layer,
                                                         const FileTree& old_files);

  registry::Repository& source_;
  const registry::Image& image_;
  registry::Repository& destination_;
  const Options options_;
  Tars tars_;  // Of the image itself, which every base needs.
};

}  // namespace edgejobs::cli
