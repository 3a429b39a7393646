#include "broker-bridge/cli/views/styled_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <span>

#include "common/base/enum_names.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

// The parameters of "select graphic rendition".
constexpr EnumNames<Style, 7> kAnsiCodes{{"", "1", "2", "32", "31", "36", "33"}};

struct Glyph {
  std::string bytes;
  size_t width = 1;
};
using Glyphs = std::span<const Glyph>;

// These reorder the text around them.
bool IsDirectional(wchar_t code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::vector<Glyph> GlyphsOf(std::string_view raw, const Display& display) {
  // Over ssh the user's own locale is often not installed.
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t saved = uselocale(kUtf8);
  const std::string printable = Printable(raw);
  std::vector<Glyph> glyphs;
  for (std::string_view text = printable; !text.empty();) {
    wchar_t code = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&code, text.data(), text.size(), &state);
    const bool decoded = length <= text.size();
    const int width =
        decoded && !IsDirectional(code) && (length == 1 || !display.ascii_only) ? wcwidth(code) : -1;
    glyphs.push_back(width < 0 ? Glyph{"?"}
                               : Glyph{std::string(text.substr(0, length)), static_cast<size_t>(width)});
    text.remove_prefix(decoded ? length : 1);
  }
  uselocale(saved);
  return glyphs;
}

size_t WidthOf(Glyphs glyphs) {
  size_t width = 0;
  for (const Glyph& glyph : glyphs) width += glyph.width;
  return width;
}

std::string TextOf(Glyphs glyphs) {
  std::string text;
  for (const Glyph& glyph : glyphs) text += glyph.bytes;
  return text;
}

// How many glyphs from `first` on fit in `width`.
template <typename Iterator>
size_t CountFitting(Iterator first, Iterator last, size_t width) {
  size_t count = 0;
  for (; first != last && first->width <= width; ++first, ++count) width -= first->width;
  return count;
}

Glyphs Head(Glyphs glyphs, size_t width) {
  return glyphs.first(CountFitting(glyphs.begin(), glyphs.end(), width));
}
Glyphs Tail(Glyphs glyphs, size_t width) {
  return glyphs.last(CountFitting(glyphs.rbegin(), glyphs.rend(), width));
}

std::vector<std::string> BreakLines(Glyphs glyphs, size_t width) {
  const auto is_space = [](const Glyph& glyph) { return glyph.bytes == " "; };
  std::vector<std::string> lines;
  while (!glyphs.empty()) {
    size_t count = std::max<size_t>(Head(glyphs, width).size(), 1);
    size_t word_end = count;
    while (word_end < glyphs.size() && word_end > count / 2 && !is_space(glyphs[word_end])) --word_end;
    if (word_end > count / 2) count = word_end;
    lines.push_back(TextOf(glyphs.first(count)));
    glyphs = Glyphs(std::ranges::find_if_not(glyphs.subspan(count), is_space), glyphs.end());
  }
  return lines;
}

}  // namespace

size_t WidthOf(std::string_view text, const Display& display) { return WidthOf(GlyphsOf(text, display)); }

std::string Ellipsize(std::string_view text, size_t width, const Display& display) {
  const std::vector<Glyph> glyphs = GlyphsOf(text, display);
  const std::string gap = display.symbols ? "…" : "...";
  const size_t gap_width = WidthOf(gap, display);
  if (WidthOf(glyphs) <= width || width <= gap_width) return TextOf(Head(glyphs, width));
  const Glyphs head = Head(glyphs, (width - gap_width) / 2);
  return TextOf(head) + gap + TextOf(Tail(glyphs, width - gap_width - WidthOf(head)));
}

std::string Fit(std::string_view text, size_t width, const Display& display) {
  const std::string ellipsized = Ellipsize(text, width, display);
  return ellipsized + std::string(width - WidthOf(ellipsized, display), ' ');
}

std::vector<std::string> Wrap(std::string_view text, size_t width, size_t lines_max, const Display& display) {
  std::vector<std::string> lines = BreakLines(GlyphsOf(text, display), width);
  // Breaking at spaces wastes some of the room.
  for (size_t room = width * lines_max; lines.size() > lines_max; room -= std::min(room, width / 8 + 1))
    lines = BreakLines(GlyphsOf(Ellipsize(text, room, display), display), width);
  return lines;
}

std::string Render(const Lines& lines, const Display& display) {
  std::string rendered;
  for (const Line& line : lines) {
    size_t room = display.width;
    for (const Span& span : line) {
      const std::vector<Glyph> glyphs = GlyphsOf(span.text, display);
      const std::string text = TextOf(Head(glyphs, room));
      room -= std::min(room, WidthOf(glyphs));
      const bool styled = display.colour && span.style != Style::kPlain && !text.empty();
      rendered += styled ? fmt::format("\x1b[{}m{}\x1b[m", kAnsiCodes.Of(span.style), text) : text;
    }
    rendered += '\n';
  }
  return rendered;
}

}  // namespace edgejobs::cli
