#include "bench/driver/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/json.h"
#include "common/base/text.h"

namespace edgejobs::bench {
namespace {

struct Spread {
  double median = 0;
  double least = 0;
  double most = 0;
};

Spread SpreadOf(std::vector<double> values) {
  std::ranges::sort(values);
  return {(values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.front(), values.back()};
}

Spread SpreadOf(const Figure& figure, const Readings& readings) {
  const Spread above = SpreadOf(readings.at(figure.reading));
  if (!figure.divisor) return above;
  const Spread below = SpreadOf(readings.at(*figure.divisor));
  return {above.median / below.median, above.least / below.most, above.most / below.least};
}

std::string Rounded(double value) {
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string Row(std::string_view name, std::string_view median, std::string_view range,
                std::string_view remark) {
  return fmt::format("{:<40} {:>8}  {:<20} {}\n", name, median, range, remark);
}

std::string Row(std::string_view name, const Spread& spread, std::string_view remark) {
  const std::string range = fmt::format("{} to {}", Rounded(spread.least), Rounded(spread.most));
  return Row(name, Rounded(spread.median), spread.least < spread.most ? range : "-", remark);
}

std::string Verdict(const Figure& figure, double value) {
  const auto say = [](std::string_view bound, double target, bool met) {
    return fmt::format("{} {}: {}", bound, target, met ? "met" : "MISSED");
  };
  if (figure.at_most) return say("at most", *figure.at_most, value <= *figure.at_most);
  if (figure.at_least) return say("at least", *figure.at_least, value >= *figure.at_least);
  return "-";
}

bool HasFailed(const Figure& figure, const Measurements& measurements) {
  return measurements.failures.contains(figure.reading.trial) ||
         (figure.divisor && measurements.failures.contains(figure.divisor->trial));
}

std::string WithCaveat(const std::string& remark, const Trial& trial, const Measurements& measurements) {
  const auto caveat = measurements.caveats.find(trial);
  return caveat == measurements.caveats.end() ? remark : fmt::format("{} ({})", remark, caveat->second);
}

}  // namespace

std::string FormatTables(const std::vector<Figure>& figures, const Measurements& measurements) {
  const Readings& readings = measurements.readings;
  std::string text = Row("READING", "MEDIAN", "RANGE", "RUNS");
  for (const auto& [reading, values] : readings) {
    const bool replay = reading.trial.kind == Trial::Kind::kBaseline;
    const std::string runs =
        fmt::format("{}{}", values.size(), replay ? " (a replay of KubeEdge's writes, not KubeEdge)" : "");
    text += Row(reading.Name(), SpreadOf(values), WithCaveat(runs, reading.trial, measurements));
  }
  text += "\n" + Row("FIGURE", "MEDIAN", "RANGE", "TARGET");
  for (const Figure& figure : figures) {
    if (HasFailed(figure, measurements)) {
      text += Row(figure.name, "-", "-", "FAILED");
      continue;
    }
    const Spread spread = SpreadOf(figure, readings);
    text += Row(figure.name, spread,
                WithCaveat(Verdict(figure, spread.median), figure.reading.trial, measurements));
  }
  for (const auto& [trial, reason] : measurements.failures) {
    text += fmt::format("\nThe trial {} failed: {}\n", trial.Name(), reason);
  }
  return text;
}

// Json has no fractions, and these names need no escapes.
std::string FormatJson(const std::vector<Figure>& figures, const Measurements& measurements) {
  const Readings& readings = measurements.readings;
  Json caveats = Json::Object();
  std::vector<std::string> figure_lines;
  figure_lines.reserve(figures.size());
  for (const Figure& figure : figures) {
    if (HasFailed(figure, measurements)) continue;
    const auto caveat = measurements.caveats.find(figure.reading.trial);
    if (caveat != measurements.caveats.end()) caveats.Set(figure.name, caveat->second);
    figure_lines.push_back(fmt::format("    \"{}\": {:.6g}", figure.name, SpreadOf(figure, readings).median));
  }
  std::vector<std::string> reading_lines;
  for (const auto& [reading, values] : readings) {
    reading_lines.push_back(fmt::format("    \"{}\": [{:.6g}]", reading.Name(), fmt::join(values, ", ")));
  }
  Json failures = Json::Object();
  for (const auto& [trial, reason] : measurements.failures) failures.Set(trial.Name(), reason);
  return fmt::format(
      "{{\n  \"figures\": {{\n{}\n  }},\n  \"readings\": {{\n{}\n  }},\n"
      "  \"caveats\": {},\n  \"failures\": {}\n}}\n",
      Join(figure_lines, ",\n"), Join(reading_lines, ",\n"), caveats.Dump(), failures.Dump());
}

}  // namespace edgejobs::bench
