// libFuzzer's entry points. EDGEJOBS_FUZZ_TARGET names the target, whose samples are written to the folder
// EDGEJOBS_FUZZ_CORPUS. Without a target, the program lists them all.

#include <cstdlib>

#include "common/base/files.h"
#include "common/base/invariant.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

void WriteSamples(const Target& target, const char* folder) {
  for (size_t i = 0; i < target.samples.size(); ++i) {
    const auto written = ReplaceFile(fmt::format("{}/sample-{}", folder, i), target.samples[i], kPublicFile);
    Invariant(written.has_value(), "the corpus folder takes files");
  }
}

Target Choose() {
  const char* name = std::getenv("EDGEJOBS_FUZZ_TARGET");
  for (const Target& target : AllTargets()) {
    if (name == nullptr) fmt::print("{}\n", target.name);
    if (name == nullptr || target.name != name) continue;
    if (const char* folder = std::getenv("EDGEJOBS_FUZZ_CORPUS")) WriteSamples(target, folder);
    return target;
  }
  if (name != nullptr) fmt::print(stderr, "there is no target {}\n", name);
  std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
}

const Target& Chosen() {
  static const Target target = Choose();
  return target;
}

}  // namespace
}  // namespace edgejobs::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  edgejobs::fuzz::Chosen();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  edgejobs::fuzz::Chosen().check({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
