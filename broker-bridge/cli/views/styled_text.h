#pragma once

#include <string>
#include <string_view>
#include <vector>

// Lines of coloured text that fit a terminal. A width is in columns, of which a character takes up to two.
namespace edgejobs::cli {

inline constexpr size_t kNoLimit = size_t{1} << 20;

// What the terminal or pipe that gets the text can show.
struct Display {
  size_t width = kNoLimit;
  bool colour = false;
  bool symbols = false;     // Bars and separators may be drawn with characters outside ASCII.
  bool ascii_only = false;  // Nothing else can be shown, so other characters become "?".
};

enum class Style { kPlain, kBold, kFaint, kGood, kBad, kBusy, kWarning };

struct Span {
  std::string text;
  Style style = Style::kPlain;
};
using Line = std::vector<Span>;
using Lines = std::vector<Line>;

// The functions below all take any bytes, and count and give only what `display` can safely show.

size_t WidthOf(std::string_view text, const Display& display);

// Replaces the middle with an ellipsis if it must, since a name or an error says most at its ends.
std::string Ellipsize(std::string_view text, size_t width, const Display& display);

// Ellipsized or padded to exactly `width`.
std::string Fit(std::string_view text, size_t width, const Display& display);

// Breaks at spaces where it can. With more than `lines_max` lines, it is ellipsized.
std::vector<std::string> Wrap(std::string_view text, size_t width, size_t lines_max, const Display& display);

// Each line cut to the display's width and ended with a newline.
std::string Render(const Lines& lines, const Display& display);

}  // namespace edgejobs::cli
