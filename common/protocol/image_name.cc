#include "common/protocol/image_name.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs {
namespace {

constexpr size_t kNameBytesMax = 255;
constexpr size_t kTagBytesMax = 128;
constexpr std::string_view kIdPrefix = "sha256:";
constexpr size_t kNone = std::string_view::npos;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsCapital(char c) { return c >= 'A' && c <= 'Z'; }
bool IsHex(char c) { return IsDigit(c) || (c >= 'a' && c <= 'f'); }
bool IsLowerOrDigit(char c) { return IsDigit(c) || (c >= 'a' && c <= 'z'); }

template <typename Allowed>
bool ConsistsOf(std::string_view text, Allowed allowed) {
  return !text.empty() && std::ranges::all_of(text, allowed);
}

bool IsBareId(std::string_view text) { return text.size() == 64 && ConsistsOf(text, IsHex); }
bool IsId(std::string_view text) {
  return IsBareId(text.starts_with(kIdPrefix) ? text.substr(kIdPrefix.size()) : text);
}

bool IsHostLabel(std::string_view label) {
  return !label.empty() && IsAlphanumericOr("-", label) && !label.starts_with('-') && !label.ends_with('-');
}

bool IsRegistry(std::string_view registry) {
  const HostPort parts = SplitHostPort(registry);
  if (parts.port && !IsDigits(*parts.port)) return false;
  const std::string_view host = parts.host;
  if (host.starts_with('[') && host.ends_with(']')) {
    return ConsistsOf(ToLower(host.substr(1, host.size() - 2)), [](char c) { return IsHex(c) || c == ':'; });
  }
  return std::ranges::all_of(Split(host, '.'), IsHostLabel);
}

// Runs of lower-case letters and digits, joined by ".", "_", "__" or any number of "-".
bool IsPathComponent(std::string_view text) {
  if (text.empty() || !IsLowerOrDigit(text.front()) || !IsLowerOrDigit(text.back())) return false;
  for (auto rest = text.begin(); rest != text.end();) {
    const auto start = std::find_if_not(rest, text.end(), IsLowerOrDigit);
    rest = std::find_if(start, text.end(), IsLowerOrDigit);
    const std::string_view joint(start, rest);
    if (joint != "." && joint != "_" && joint != "__" && joint.find_first_not_of('-') != kNone) return false;
  }
  return true;
}

bool IsTag(std::string_view tag) {
  return !tag.empty() && IsAlphanumericOr("_", tag.substr(0, 1)) && IsAlphanumericOr("_.-", tag) &&
         tag.size() <= kTagBytesMax;
}

bool NamesRegistry(std::string_view component) {
  return component == "localhost" || component.find_first_of(".:") != kNone ||
         std::ranges::any_of(component, IsCapital);
}

}  // namespace

bool IsDigest(std::string_view digest) {
  const auto parts = Split(digest, ':');
  if (parts.size() != 2 || !ConsistsOf(parts[1], IsHex)) return false;
  const size_t digits = parts[1].size();
  return (parts[0] == "sha256" && digits == 64) || (parts[0] == "sha384" && digits == 96) ||
         (parts[0] == "sha512" && digits == 128);
}

std::string ImageName::ToText() const {
  return fmt::format("{}/{}{}{}{}{}", registry, repository, tag.empty() ? "" : ":", tag,
                     digest.empty() ? "" : "@", digest);
}

std::string DigestOfBytes(std::string_view bytes) { return "sha256:" + Sha256Hex(bytes); }

std::string ShortDigest(std::string_view digest) {
  return std::string(digest.substr(0, std::string_view("sha256:").size() + 12));
}

std::string ChainId(const std::string& parent, const std::string& diff_id) {
  return parent.empty() ? diff_id : DigestOfBytes(parent + " " + diff_id);
}

Result<ImageName> ParseImage(std::string_view image) {
  if (IsId(image)) return Invalid("an image's ID names no registry to pull it from");
  ImageName name{.registry = std::string(kDockerHub)};
  if (const size_t at = image.find('@'); at != kNone) {
    name.digest = image.substr(at + 1);
    if (!IsDigest(name.digest)) return Invalid("a digest is written as sha256: and 64 lower-case hex digits");
    image = image.substr(0, at);
  }
  if (const size_t slash = image.find('/'); slash != kNone && NamesRegistry(image.substr(0, slash))) {
    const std::string_view registry = image.substr(0, slash);
    if (!IsRegistry(registry)) return Invalid("a registry is written as HOST or HOST:PORT, with no scheme");
    if (registry != "index.docker.io") name.registry = registry;
    image = image.substr(slash + 1);
  }
  if (const size_t colon = image.find(':'); colon != kNone) {
    name.tag = image.substr(colon + 1);
    if (!IsTag(name.tag))
      return Invalid("a tag has up to {} letters, digits, '_', '.' and '-'", kTagBytesMax);
    image = image.substr(0, colon);
  }
  if (!std::ranges::all_of(Split(image, '/'), IsPathComponent)) {
    return Invalid("a repository has lower-case letters and digits, joined by '/', '.', '_' or '-'");
  }
  const bool official = name.registry == kDockerHub && image.find('/') == kNone;
  name.repository = fmt::format("{}{}", official ? "library/" : "", image);
  if (name.repository.size() > kNameBytesMax) {
    return Invalid("a repository has at most {} characters", kNameBytesMax);
  }
  return name;
}

Result<std::string> ParseRepository(std::string_view text) {
  const auto name = ParseImage(text);
  if (!name) return Forward(name);
  if (!name->IsOnlyRepository()) return Invalid("\"{}\" must have no tag or digest", text);
  return name->ToText();
}

Result<std::string> ParseRepositoryPattern(std::string_view text) {
  if (!text.ends_with("/*")) return ParseRepository(text);
  auto example = ParseRepository(fmt::format("{}x/x", text.substr(0, text.size() - 1)));
  if (example) example->resize(example->size() - 3);
  return example;
}

std::string NormalizeImage(std::string_view image) {
  if (IsBareId(image)) return fmt::format("{}{}", kIdPrefix, image);
  const auto name = ParseImage(image);
  return name ? name->ToText() : std::string(image);
}

}  // namespace edgejobs
