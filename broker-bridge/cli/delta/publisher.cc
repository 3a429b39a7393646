#include "broker-bridge/cli/delta/publisher.h"

#include <unistd.h>

#include <cstdio>

#include "broker-bridge/cli/delta/patch_writer.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/clock.h"

namespace edgejobs::cli {
namespace {

using registry::Image;
using registry::ListedPatch;

// One line for a piece of work. On a terminal, it counts up.
class ProgressLine {
 public:
  ProgressLine(std::string_view verb, const Image::Layer& layer, int64_t total)
      : text_(fmt::format("{} {} ({})", verb, ShortDigest(layer.blob.digest), FormatBytes(total))),
        total_(total) {
    fmt::print(stderr, "{}", text_);
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { fmt::print(stderr, "{}\n", is_terminal_ ? fmt::format("\r{}     ", text_) : ""); }

  void Show(int64_t done) {
    const int64_t percent = 100 * done / std::max<int64_t>(total_, 1);
    if (is_terminal_ && std::exchange(percent_, percent) != percent)
      fmt::print(stderr, "\r{} {}%", text_, percent);
  }

 private:
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::string text_;
  int64_t total_;
  int64_t percent_ = 0;
};

}  // namespace

Result<std::string_view> PatchPublisher::TarOf(registry::Repository& repository, const Image::Layer& layer,
                                               Tars& tars) {
  if (const auto own = tars_.find(layer.diff_id); own != tars_.end()) return own->second->Map();
  if (!tars.contains(layer.diff_id)) {
    ProgressLine line("Downloading", layer, layer.blob.size);
    auto tar = DownloadTar(repository, layer, [&](int64_t done) { line.Show(done); });
    if (!tar)
      return tar.error().In(fmt::format("{}, layer {}", repository.Name().ToText(), layer.blob.digest));
    tars.emplace(layer.diff_id, *std::move(tar));
  }
  return tars.at(layer.diff_id)->Map();
}

Result<FileTree> PatchPublisher::ReadFiles(registry::Repository& repository, const Image& image, Tars& tars) {
  FileTree tree;
  for (const Image::Layer& layer : image.layers) {
    const bool is_ours_too = std::ranges::count(image_.layers, layer.diff_id, &Image::Layer::diff_id) > 0;
    const auto tar = TarOf(repository, layer, is_ours_too ? tars_ : tars);
    const auto entries = tar ? ListTar(*tar) : Forward(tar);
    if (!entries) return Forward(entries);
    AddLayer(*entries, tree);
  }
  return tree;
}

Result<std::optional<ListedPatch>> PatchPublisher::MakePatch(const Image::Layer& layer,
                                                             const FileTree& old_files) {
  const auto tar = TarOf(source_, layer, tars_);
  if (!tar) return Forward(tar);
  const int64_t bytes_max = layer.blob.size * (100 - options_.saving_percent_min) / 100;
  ScratchFile file;
  const auto sink = [&](std::string_view bytes) -> Result<> {
    const Result<> appended = file.Append(bytes);
    return file.Size() < bytes_max ? appended : Invalid("it saves little");
  };
  ProgressLine line("Comparing", layer, std::ssize(*tar));
  const Result<> written =
      WritePatch(*tar, old_files, sink, [&](size_t done) { line.Show(static_cast<int64_t>(done)); });
  if (file.Size() >= bytes_max) return std::nullopt;
  const auto patch = written ? file.Map() : Forward(written);
  if (!patch) return Forward(patch);
  if (const Result<> checked = CheckPatch(*patch, old_files, *tar); !checked) return Forward(checked);
  const auto blob = options_.is_dry_run ? registry::Blob{.size = file.Size()}
                                        : PushBlob(destination_, registry::kPatchType, *patch);
  if (!blob) return blob.error().In("cannot push to " + destination_.Name().FullRepository());
  return ListedPatch{*blob, layer.diff_id, std::ssize(*tar)};
}

Result<std::vector<PatchOutcome>> PatchPublisher::Publish(const RemoteImage& base, const Image& old_image) {
  using enum PatchOutcome::State;
  auto listed = GetPatchList(destination_, image_);
  if (!listed) return listed.error().In(destination_.Name().FullRepository());
  const size_t listed_before = listed->size();
  const std::string& base_id = old_image.layers.back().chain_id;
  Tars old_tars;
  std::optional<FileTree> old_files;
  std::vector<PatchOutcome> outcomes;
  // A layer that has not changed needs a patch too if one below it has, since the node may have discarded its
  // blob.
  for (const Image::Layer& layer : image_.layers) {
    if (std::ranges::count(old_image.layers, layer.chain_id, &Image::Layer::chain_id) > 0) continue;
    PatchOutcome& outcome = outcomes.emplace_back(
        PatchOutcome{image_.platform.ToText(), base.Name(), layer.blob.digest, layer.blob.size});
    const auto present = std::ranges::find_if(*listed, [&](const ListedPatch& patch) {
      return patch.diff_id == layer.diff_id && patch.base == base_id;
    });
    const auto is_whole =
        present == listed->end() || options_.is_dry_run ? true : HasBlob(destination_, present->blob);
    if (!is_whole) return Forward(is_whole);
    if (!*is_whole) {
      listed->erase(present);
    } else if (present != listed->end()) {
      outcome.patch_bytes = present->blob.size;
      outcome.state = options_.is_dry_run && std::cmp_greater_equal(present - listed->begin(), listed_before)
                          ? kNotPushed
                          : kPresent;
      continue;
    }
    if (!old_files) {
      auto files = ReadFiles(*base.repository, old_image, old_tars);
      if (!files) return Forward(files);
      old_files = *std::move(files);
    }
    auto patch = MakePatch(layer, *old_files);
    if (!patch) return Forward(patch);
    if (!*patch) continue;
    (*patch)->base = base_id;
    (*patch)->base_name = base.Name();
    outcome.patch_bytes = (*patch)->blob.size;
    outcome.state = options_.is_dry_run ? kNotPushed : kPushed;
    listed->push_back(**std::move(patch));
  }
  if (std::ranges::count(outcomes, kPushed, &PatchOutcome::state) == 0) return outcomes;
  const Result<> pushed = PushPatchList(destination_, image_, *listed);
  if (!pushed) return pushed.error().In("cannot push to " + destination_.Name().FullRepository());
  return outcomes;
}

}  // namespace edgejobs::cli
