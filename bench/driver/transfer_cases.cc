#include "bench/driver/transfer_cases.h"

#include <algorithm>
#include <thread>

#include "bench/driver/rig.h"
#include "common/base/text.h"
#include "common/protocol/transfer.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::bench {
namespace {

using test::Argv;
using test::Concat;
using test::Must;

constexpr int kSiteNodes = 10;
constexpr size_t kFileBytes = 100'000'000;
constexpr size_t kRunsPerFile = 256;
constexpr Duration kCommandTimeMax = 20min;
constexpr Duration kSampleGap = 10ms;

constexpr size_t kLimitedRate = size_t{1} << 20;
constexpr size_t kLimitedImageBytes = 20 * kLimitedRate;
constexpr double kPeakSeconds = 5;

struct RealUpdate {
  const char* name;
  const char* package;
  const char* old_version;
  const char* new_version;
};
constexpr auto kPackageUpdates =
    std::to_array<RealUpdate>({{"openssl", "openssl", "3.5.2", "3.5.4"},
                               {"python", "python", "3.12.11", "3.12.12"},
                               {"kubectl", "kubernetes-client", "1.34.0", "1.34.3"}});

Argv OnAllNodes() { return {"--all", "--concurrency", std::to_string(kSiteNodes)}; }

// Gives its standard output.
std::string Finish(test::Process& process) {
  if (process.Wait(kCommandTimeMax) != 0) throw std::runtime_error(process.Output() + process.Errors());
  return process.Output();
}

std::string RunLong(const Argv& argv, const StringMap& environment = {}) {
  test::Process process(argv, {.environment = environment, .split_output = true});
  return Finish(process);
}

// That of the agent and its helper. A process may end at any moment.
double AnonymousMib(pid_t agent) {
  const std::string children = ReadFile(fmt::format("/proc/{0}/task/{0}/children", agent)).value_or("");
  double kib = 0;
  for (const std::string& pid : test::Words(children + std::to_string(agent))) {
    constexpr std::string_view kField = "RssAnon:";
    const std::string status = ReadFile("/proc/" + pid + "/status").value_or("");
    if (const size_t at = status.find(kField); at != std::string::npos)
      kib += std::stod(status.substr(at + kField.size()));
  }
  return kib / 1024;
}

}  // namespace

RealSite::RealSite(Record record)
    : record_(std::move(record)), stack_({.only = "bridge,nodes,registry", .nodes = kSiteNodes}) {
  stack_.MustKubectl({"label", "edgenodes", "--all", "site=shop"});
  // A bridge gives no rate at first.
  std::this_thread::sleep_for(protocol::kGrantLifetime);
}

std::string RealSite::Push(const std::string& name, const test::RawImage& image) const {
  PushRaw(stack_, name, image);
  return registry_.Address() + "/" + name;
}

std::pair<std::string, std::string> RealSite::PushRandomUpdate(const std::string& repository, size_t files,
                                                               const std::string& compressor) const {
  test::RawImage image{.layers = {StringMap()}, .compressor = compressor};
  StringMap& layer = image.layers.front();
  for (size_t file = 0; file < files; ++file)
    layer[fmt::format("/{}/{}", repository, file)] = test::RandomBytes(kFileBytes, file);
  std::string first = Push(repository + ":v1", image);
  uint64_t seed = 0;
  for (auto& [path, content] : layer)
    content = test::WithRunsReplaced(std::move(content), kRunsPerFile, ++seed);
  return {std::move(first), Push(repository + ":v2", image)};
}

Argv RealSite::PullCommand(const std::string& image, const Argv& flags) {
  return Concat({test::ProgramPath("kubectl-edgejobs"), "pull", image, "--tolerance", "0"}, flags);
}

double RealSite::Pull(const std::string& image, const Argv& flags) const {
  const size_t before = registry_.BytesToClients();
  RunLong(PullCommand(image, flags), stack_.Environment());
  return static_cast<double>(registry_.BytesToClients() - before);
}

RealSite::Patch RealSite::MakePatch(const std::string& image, const std::string& base) {
  const double began = Seconds();
  const Json made = Must(Json::Parse(
      RunLong({test::ProgramPath("kubectl-edgejobs"), "delta", image, "--base", base, "-o", "json"})));
  const JsonView layer = made["layers"].At(0);
  const bool is_pushed = layer["state"].String() == "pushed";
  return {static_cast<double>(layer["layerBytes"].Integer()),
          static_cast<double>(layer[is_pushed ? "patchBytes" : "layerBytes"].Integer()), Seconds() - began};
}

void RealSite::RemoveImages() const {
  for (int node = 1; node <= kSiteNodes; ++node) stack_.RemoveImages(fmt::format("edge-{}", node));
}

void RealSite::MeasureColdPull() {
  const std::string image = Push("cold:v1", {.layers = {{{"/cold", test::RandomBytes(kFileBytes, 0)}}}});
  record_("image_bytes",
          static_cast<double>(
              test::StoredRepository(stack_, "cold").ManifestOf("v1")["layers"].At(0)["size"].Integer()));
  record_("bytes", Pull(image, Concat(OnAllNodes(), {"--site-label", "site"})));
  RemoveImages();
}

void RealSite::MeasureDelta() {
  const auto [first, second] = PushRandomUpdate("random", 1, "gzip");
  const Patch patch = MakePatch(second, first);
  record_("layer_bytes", patch.layer_bytes);
  record_("patch_bytes", patch.patch_bytes);
  record_("seconds", patch.seconds);

  const test::TempDir folder;
  const test::StoredRepository stored(stack_, "random");
  test::MustRun({"cp", stored.PathOfBlob(stored.ManifestOf("v2")["layers"].At(0)["digest"].String()),
                 folder.Path("layer.gz")});
  test::MustRun({"gunzip", folder.Path("layer.gz")});
  const double began = Seconds();
  test::MustRun({"gzip", folder.Path("layer")});
  record_("gzip_seconds", Seconds() - began);

  record_("plain_bytes", Pull(second, OnAllNodes()));
  RemoveImages();
  Pull(first, OnAllNodes());
  record_("site_bytes", Pull(second, Concat(OnAllNodes(), {"--site-label", "site", "--deltas"})));
  RemoveImages();
}

void RealSite::MeasureLimit() {
  const auto command = [&](uint64_t number, const std::string& nodes) {
    const std::string name = fmt::format("limited-{}", number);
    return PullCommand(
        Push(name + ":v1", {.layers = {{{"/" + name, test::RandomBytes(kLimitedImageBytes, number)}}}}),
        {"--nodes", nodes, "--concurrency", "5", "--site-label", "site", "--bandwidth-limit",
         std::to_string(kLimitedRate)});
  };
  const std::array commands{command(1, "edge-1,edge-2,edge-3,edge-4,edge-5"),
                            command(2, "edge-6,edge-7,edge-8,edge-9,edge-10")};
  std::map<double, double> bytes_by{{Seconds(), registry_.BytesToClients()}};
  test::Process first(commands[0], {.environment = stack_.Environment()});
  test::Process second(commands[1], {.environment = stack_.Environment()});
  double peak = 0;
  for (; first.IsRunning() || second.IsRunning(); std::this_thread::sleep_for(kSampleGap)) {
    const double now = Seconds();
    const double bytes = bytes_by[now] = static_cast<double>(registry_.BytesToClients());
    peak = std::max(peak, (bytes - bytes_by.lower_bound(now - kPeakSeconds)->second) / kPeakSeconds);
  }
  Finish(first);
  Finish(second);
  const auto& [began, before] = *bytes_by.begin();
  const auto& [ended, after] = *bytes_by.rbegin();
  record_("peak", peak / kLimitedRate);
  record_("use", (after - before) / (ended - began) / kLimitedRate);
  RemoveImages();
}

void RealSite::MeasurePatchMemory() {
  double highest = 0;
  for (const size_t files : {1, 10}) {
    const auto [first, second] = PushRandomUpdate(fmt::format("memory-{}", files), files, "zstd");
    const Patch patch = MakePatch(second, first);
    Pull(first, {"--nodes", "edge-1"});
    const pid_t agent = stack_.Pid("edge-1");
    const size_t before = registry_.BytesToClients();
    test::Process pull(PullCommand(second, {"--nodes", "edge-1", "--deltas"}),
                       {.environment = stack_.Environment()});
    double peak = 0;
    for (; pull.IsRunning(); std::this_thread::sleep_for(kSampleGap))
      peak = std::max(peak, AnonymousMib(agent));
    Finish(pull);
    if (static_cast<double>(registry_.BytesToClients() - before) > 2 * patch.patch_bytes)
      throw std::runtime_error("the node took the layer, and not its patch");
    record_(fmt::format("{}00_mb_mib", files), peak);
    highest = std::max(highest, peak);
    RemoveImages();
  }
  record_("mib", highest);
}

void RealSite::MeasureRealUpdates() {
  const auto measure = [this](const std::string& name, const test::RawImage& before,
                              const test::RawImage& after) {
    const std::string base = Push(name + ":v1", before);
    const Patch patch = MakePatch(Push(name + ":v2", after), base);
    record_(name + "_layer_bytes", patch.layer_bytes);
    record_(name + "_patch_bytes", patch.patch_bytes);
    record_(name + "_seconds", patch.seconds);
    return patch.patch_bytes;
  };
  double worst = 0;
  std::string folder;
  for (const RealUpdate& update : kPackageUpdates) {
    folder = Trim(RunLong({test::SourcePath("scripts/lib/real-update"), update.package, update.old_version,
                           update.new_version}));
    const double ours =
        measure(update.name, {.tars = {folder + "/old.tar"}}, {.tars = {folder + "/new.tar"}});
    const double bsdiff = std::stod(test::MustRun({"stat", "--format=%s", folder + "/bsdiff"}));
    record_(fmt::format("{}_bsdiff_bytes", update.name), bsdiff);
    worst = std::max(worst, ours / bsdiff);
  }
  record_("worst_ratio", worst);
  // The last of them again, as an image that holds it in an archive.
  const auto packed = [&](const std::string& tar) {
    return test::RawImage{.layers = {{{"/app.tar.gz", test::MustRun({"gzip", "--stdout", folder + tar})}}}};
  };
  measure("archive", packed("/old.tar"), packed("/new.tar"));
}

}  // namespace edgejobs::bench
