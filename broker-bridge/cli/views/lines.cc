#include "broker-bridge/cli/views/lines.h"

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
constexpr EnumNames<Tone, 7> kRenditions{{"", "1", "2", "32", "31", "36", "33"}};

struct Glyph {
  std::string bytes;
  size_t width = 1;
};
using Glyphs = std::span<const Glyph>;

// These reorder the text around them.
bool IsDirectional(wchar_t code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::vector<Glyph> GlyphsOf(std::string_view raw, const Look& look) {
  // Over ssh the user's own locale is often not installed.
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(kUtf8);
  const std::string printable = Printable(raw);
  std::vector<Glyph> glyphs;
  for (std::string_view text = printable; !text.empty();) {
    wchar_t code = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&code, text.data(), text.size(), &state);
    const bool decoded = length <= text.size();
    const int width =
        decoded && !IsDirectional(code) && (length == 1 || !look.ascii_only) ? wcwidth(code) : -1;
    glyphs.push_back(width < 0 ? Glyph{"?"}
                               : Glyph{std::string(text.substr(0, length)), static_cast<size_t>(width)});
    text.remove_prefix(decoded ? length : 1);
  }
  uselocale(usual);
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

std::vector<std::string> Break(Glyphs glyphs, size_t width) {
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

size_t WidthOf(std::string_view text, const Look& look) { return WidthOf(GlyphsOf(text, look)); }

std::string Abridge(std::string_view text, size_t width, const Look& look) {
  const std::vector<Glyph> glyphs = GlyphsOf(text, look);
  const std::string gap = look.symbols ? "…" : "...";
  const size_t gap_width = WidthOf(gap, look);
  if (WidthOf(glyphs) <= width || width <= gap_width) return TextOf(Head(glyphs, width));
  const Glyphs head = Head(glyphs, (width - gap_width) / 2);
  return TextOf(head) + gap + TextOf(Tail(glyphs, width - gap_width - WidthOf(head)));
}

std::string Fit(std::string_view text, size_t width, const Look& look) {
  const std::string abridged = Abridge(text, width, look);
  return abridged + std::string(width - WidthOf(abridged, look), ' ');
}

std::vector<std::string> Wrap(std::string_view text, size_t width, size_t lines_max, const Look& look) {
  std::vector<std::string> lines = Break(GlyphsOf(text, look), width);
  // Breaking at spaces wastes some of the room.
  for (size_t room = width * lines_max; lines.size() > lines_max; room -= std::min(room, width / 8 + 1))
    lines = Break(GlyphsOf(Abridge(text, room, look), look), width);
  return lines;
}

std::string Paint(const Lines& lines, const Look& look) {
  std::string painted;
  for (const Line& line : lines) {
    size_t room = look.width;
    for (const Span& span : line) {
      const std::vector<Glyph> glyphs = GlyphsOf(span.text, look);
      const std::string text = TextOf(Head(glyphs, room));
      room -= std::min(room, WidthOf(glyphs));
      const bool toned = look.colour && span.tone != Tone::kPlain && !text.empty();
      painted += toned ? fmt::format("\x1b[{}m{}\x1b[m", kRenditions.Of(span.tone), text) : text;
    }
    painted += '\n';
  }
  return painted;
}

}  // namespace edgejobs::cli
