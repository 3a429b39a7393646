#include "common/base/text.h"
#include "common/flags/command_line.h"
#include "tests/simulation/simulation.h"

namespace edgejobs::simulation {
namespace {

struct SeedRange {
  int64_t first = 0;
  int64_t last = 0;
};

Result<SeedRange> ParseSeeds(std::string_view text) {
  const size_t dots = text.find("..");
  const auto first = ParseInteger(text.substr(0, dots));
  const auto last = dots == std::string_view::npos ? first : ParseInteger(text.substr(dots + 2));
  if (!first || !last || *first < 0 || *last < *first)
    return Invalid("give a number, or a range such as 1..500");
  return SeedRange{*first, *last};
}

Result<> CheckSeeds(std::string_view text) {
  if (const auto seeds = ParseSeeds(text); !seeds) return Forward(seeds);
  return {};
}

Result<> CheckSabotage(std::string_view name) {
  if (kSabotages.Parse(name)) return {};
  return Invalid("use one of {}", Join({kSabotages.names.begin(), kSabotages.names.end()}, ", "));
}

int RunSeeds(SeedRange seeds, Options options, bool show_tallies) {
  Tallies tallies;
  int64_t violations = 0;
  for (options.seed = seeds.first; options.seed <= static_cast<uint64_t>(seeds.last); ++options.seed) {
    for (const Report& report : {Simulate(options), SimulateEnrollment(options)}) {
      fmt::print("{}", report.trace);
      for (const auto& [what, count] : report.tallies) tallies[what] += count;
      if (!report.violation) continue;
      ++violations;
      fmt::print("seed {}: {}: {}\n", options.seed, kRules.Of(report.violation->rule),
                 report.violation->text);
    }
  }
  if (show_tallies) {
    for (const auto& [what, count] : tallies) fmt::print("{:10} {}\n", count, what);
  }
  fmt::print("seeds: {}, violations: {}\n", options.seed - seeds.first, violations);
  return violations == 0 ? 0 : kExitFailure;
}

int Main(int argc, const char* const* argv) {
  std::string seeds = "1..500";
  std::string seed;
  std::string sabotage = "none";
  bool trace = false;
  bool tallies = false;
  CommandLine line("edgejobs-simulate", "Checks the guarantees in simulated worlds that are full of faults.");
  line.Add("seeds", "The seeds to run", seeds).ValueName("A..B").Check(CheckSeeds);
  line.Add("seed", "Run only this seed", seed).ValueName("S").Check(CheckSeeds);
  line.Add("trace", "Print everything that happens", trace);
  line.Add("tallies", "Print how often each fault and outcome occurred", tallies);
  line.Add("sabotage", "Break a protocol rule on purpose", sabotage).ValueName("NAME").Check(CheckSabotage);
  if (const auto exit_code = line.Parse(argc, argv)) return *exit_code;
  return RunSeeds(*ParseSeeds(seed.empty() ? seeds : seed),
                  {.sabotage = kSabotages.Parse(sabotage).value_or(Sabotage::kNone), .trace = trace},
                  tallies);
}

}  // namespace
}  // namespace edgejobs::simulation

int main(int argc, char** argv) { return edgejobs::simulation::Main(argc, argv); }
