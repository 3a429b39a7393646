// Prints docs/watch.svg: the screen of `kubectl edgejobs watch` in the middle of a job on a local stack.
#include <algorithm>
#include <array>

#include "tests/support/jobs.h"
#include "tests/support/proxy.h"
#include "tests/support/views/terminal.h"

namespace edgejobs::test {
namespace {

constexpr int kColumns = 80;
constexpr int kCellWidth = 9;
constexpr int kCellHeight = 21;
constexpr int kMargin = 20;
constexpr std::array kColours{"#7d8590", "#ff7b72", "#56d364", "#e3b341",
                              "#79c0ff", "#d2a8ff", "#56d4dd", "#d8dee6"};

// Each word has its own place and a bar is a rectangle, so that the columns line up in any font.
std::string DrawRun(const Terminal::Cell& first, const std::string& text, int row, int column, int length) {
  const int x = kMargin + column * kCellWidth;
  const int y = kMargin + row * kCellHeight;
  const char* colour = first.colour < 0 ? kColours.back() : kColours.at(first.colour);
  if (first.text == "━" || first.text == "─") {
    return fmt::format(R"(<rect x="{}" y="{}" width="{}" height="7" fill="{}"/>)", x, y + 7,
                       length * kCellWidth, first.text == "━" ? colour : "#30363d");
  }
  return fmt::format(R"(<text x="{}" y="{}" fill="{}"{}>{}</text>)", x, y + 15, colour,
                     first.bold ? R"( font-weight="bold")" : "", text);
}

std::string DrawRow(const std::vector<Terminal::Cell>& cells, int row) {
  const auto kind = [](const Terminal::Cell& cell) {
    return std::tuple(cell.colour, cell.bold, cell.text == " ", cell.text == "━", cell.text == "─");
  };
  std::string drawn;
  for (int start = 0, end = 0; start < std::ssize(cells); start = end) {
    std::string text;
    for (; end < std::ssize(cells) && kind(cells[end]) == kind(cells[start]); ++end)
      text += cells[end].text == "<" || cells[end].text == "&" ? fmt::format("&#{};", int{cells[end].text[0]})
                                                               : cells[end].text;
    if (cells[start].text != " ") drawn += DrawRun(cells[start], text, row, start, end - start);
  }
  return drawn;
}

void PrintScreen(const Terminal& terminal) {
  const auto rows = std::ranges::count(terminal.Screen(), '\n');
  fmt::print(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-size="15" )"
      R"(font-family="Menlo,Consolas,'DejaVu Sans Mono',monospace">)"
      "\n"
      R"(<rect width="100%" height="100%" rx="10" fill="#0d1117"/>)"
      "\n",
      2 * kMargin + kColumns * kCellWidth, 2 * kMargin + rows * kCellHeight);
  for (int row = 0; row < rows; ++row) fmt::print("{}\n", DrawRow(terminal.Row(row), row));
  fmt::print("</svg>\n");
}

void TakePicture() {
  const Stack stack({.nodes = 8});
  Proxy registry(stack.Env("REGISTRY"));
  stack.PushImage("shop/checkout:v2", 48 << 20);
  stack.Configure("edge-3", "memThreshold", "1");
  for (const char* node : {"edge-3", "edge-8"}) stack.Stop(node);
  stack.Start("edge-3");
  AwaitOnline(stack, "edge-8", false);
  AwaitOnline(stack, "edge-3");

  PrePull job("checkout-v2", {registry.Address() + "/shop/checkout:v2"});
  job.With("labelSelector", Json::Object())
      .With("checkItems", Json::Array({"mem"}))
      .With("failureTolerate", "0.25");
  registry.Trickle(12 << 20);
  stack.Apply(job.Manifest());
  Terminal terminal({"kubectl", "edgejobs", "watch", job.Name()}, stack.Environment(), 24, kColumns);
  terminal.Await("1 failed");
  registry.Trickle(1 << 20);
  // Each further node starts once the one before is some way in.
  for (int running = 1; running <= 3; ++running) {
    stack.Apply(job.With("concurrency", running).Manifest());
    terminal.Await(fmt::format("edge-{}  Pull   ━━━━━", 3 + running));
  }
  PrintScreen(terminal);
}

}  // namespace
}  // namespace edgejobs::test

int main() { edgejobs::test::TakePicture(); }
