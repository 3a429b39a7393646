#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edgejobs {

// At most `bytes_max` bytes of `text`, cut at a UTF-8 character boundary and ending in "..." if cut.
std::string Shorten(std::string_view text, size_t bytes_max);

std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);

// Keeps empty pieces, so the result has one more piece than `text` has separators.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);

// "1 node", "2 nodes".
std::string Counted(size_t count, std::string_view noun);

struct HostPort {
  std::string_view host;  // An IPv6 address keeps its brackets.
  std::optional<std::string_view> port;
};

// Splits HOST or HOST:PORT, and checks neither part.
HostPort SplitHostPort(std::string_view text);

// Turns each %XX into its byte, and leaves any other percent sign as it is.
std::string PercentDecode(std::string_view text);

// The whole of `text` as a decimal number.
std::optional<int64_t> ParseInteger(std::string_view text);

// Whether Kubernetes accepts `name` for a node or a job: a DNS subdomain of up to 253 characters.
bool IsObjectName(std::string_view name);

// What a text is made of, by ASCII and in any locale.

// Whether it has nothing but letters, digits and the characters of `others`. An empty text passes.
bool IsAlphanumericOr(std::string_view others, std::string_view text);

// Whether it is one or more decimal digits.
bool IsDigits(std::string_view text);

}  // namespace edgejobs
