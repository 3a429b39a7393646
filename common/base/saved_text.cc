#include "common/base/saved_text.h"

#include <algorithm>
#include <array>

#include "common/base/files.h"

namespace edgejobs {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

void AppendUtf8(char32_t code, std::string& text) {
  constexpr std::array<unsigned, 4> kLeads = {0x00, 0xC0, 0xE0, 0xF0};
  constexpr std::array<char32_t, 3> kFirstOfLength = {0x80, 0x800, 0x10000};
  auto trailing = std::ranges::upper_bound(kFirstOfLength, code) - kFirstOfLength.begin();
  text += static_cast<char>(kLeads.at(trailing) | (code >> (6 * trailing)));
  while (trailing-- > 0) text += static_cast<char>(0x80 | ((code >> (6 * trailing)) & 0x3F));
}

Result<std::string> FromUtf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return Invalid("the UTF-16 text is cut off in the middle of a character");
  const auto unit_at = [&](size_t at) -> char32_t {
    if (at >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if ((code & 0xFC00) == 0xD800 && (unit_at(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    } else if ((code & 0xF800) == 0xD800) {
      return Invalid("the UTF-16 text is damaged at byte {}", at);
    }
    AppendUtf8(code, text);
  }
  return text;
}

Result<std::string> ToUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return FromUtf16(bytes, false);
  if (bytes.starts_with("\xFE\xFF")) return FromUtf16(bytes, true);
  // Without a byte order mark, UTF-16 shows in the zero half of a first character that is ASCII.
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0'))
    return FromUtf16(bytes, bytes[0] == '\0');
  return std::string(bytes);
}

}  // namespace

Result<std::string> DecodeSavedText(std::string_view bytes) {
  const auto decoded = ToUtf8(bytes);
  if (!decoded) return Forward(decoded);
  std::string_view rest = *decoded;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());

  std::string text;
  char previous = '\0';
  for (const char byte : rest) {
    if (byte == '\0') {
      return Invalid("line {}: a zero byte, so this is damaged or not text",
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
