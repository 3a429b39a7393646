#include "common/base/saved_text.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <locale>

#include "common/base/files.h"

namespace edgejobs {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// `bytes` start with a byte order mark. iconv would need modules that the bundled C library lacks.
Result<std::string> FromUtf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return Invalid("the UTF-16 text is cut off in the middle of a character");
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  if (units.front() != u'\uFEFF') swab(bytes.data(), units.data(), std::ssize(bytes));

  std::u8string text(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), read, text.data(), text.data() + text.size(),
           written);
  const size_t bytes_read = 2 * (read - units.data());
  if (bytes_read != bytes.size()) return Invalid("the UTF-16 text is damaged at byte {}", bytes_read);
  return std::string(text.data(), written);
}

}  // namespace

Result<std::string> DecodeSavedText(std::string_view bytes) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const Result<std::string> decoded = is_utf16 ? FromUtf16(bytes) : std::string(bytes);
  if (!decoded) return Forward(decoded);
  std::string_view rest = *decoded;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());

  std::string text;
  char previous = '\0';
  for (const char byte : rest) {
    if (byte == '\0') {
      return Invalid(
          "line {}: a zero byte, so this is damaged, not text, or UTF-16 without a byte order mark",
          std::ranges::count(text, '\n') + 1);
    }
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return text;
}

Result<std::string> ReadSavedText(const std::string& path) {
  const auto bytes = ReadFile(path);
  if (!bytes) return Forward(bytes);
  auto text = DecodeSavedText(*bytes);
  if (!text) return text.error().In(path);
  return text;
}

}  // namespace edgejobs
