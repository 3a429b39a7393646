#include "edgecore/targets/known_secrets.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/protocol/config_change.h"
#include "edgecore/host/masking.h"

namespace edgejobs::targets {
namespace {

constexpr int64_t kSecretsVersion = 1;
constexpr size_t kKnownSecretsMax = 64;
// Masking less would hide harmless words, and so give the secret away.
constexpr size_t kMaskedBytesMin = 4;

// In base64, and the latest last.
Result<std::vector<std::string>> ReadSecrets(const Target& target, const PrivateKey& node_key) {
  if (!HoldsSecrets(target)) return {};
  const auto sealed = ReadFile(target.secrets_path);
  const auto content = sealed ? protocol::UnsealJson(*sealed, node_key) : Forward(sealed);
  if (content && (*content)["version"].Integer() == kSecretsVersion) return (*content)["secrets"].Strings();
  return Invalid("{} cannot be read, so secrets could not be masked; deliver them again, or remove that file",
                 target.secrets_path);
}

}  // namespace

bool HoldsSecrets(const Target& target) {
  return !target.secrets_path.empty() && Exists(target.secrets_path);
}

Result<> RememberSecrets(const Target& target, const std::vector<std::string>& secrets,
                         const PrivateKey& node_key) {
  const std::vector<std::string> before = ReadSecrets(target, node_key).value_or(std::vector<std::string>());
  std::vector<std::string> known = before;
  for (const std::string& secret : secrets) {
    std::erase(known, ToBase64(secret));
    known.push_back(ToBase64(secret));
  }
  if (known == before) return {};
  known.erase(known.begin(), known.end() - static_cast<std::ptrdiff_t>(std::min(
                                               known.size(), std::max(kKnownSecretsMax, secrets.size()))));
  if (auto made = MakeDurableDirectory(DirectoryOf(target.secrets_path), 0700); !made) return made;
  const Json content = Json::Object({{"version", kSecretsVersion}, {"secrets", known}});
  return ReplaceFile(target.secrets_path, node_key.Public().Seal(content.Dump()), kPrivateFile);
}

Result<std::string> MaskSecrets(const Target& target, std::string text, const PrivateKey& node_key) {
  const auto known = ReadSecrets(target, node_key);
  if (!known) return Forward(known);
  std::vector<std::string> pieces;
  for (const std::string& encoded : *known) {
    const std::string secret = FromBase64(encoded).value_or("");
    const std::string quoted = Json(secret).Dump();
    pieces.insert(pieces.end(), {encoded, quoted.substr(1, quoted.size() - 2)});
    for (const std::string_view line : Split(secret, '\n')) pieces.emplace_back(Trim(line));
  }
  std::erase_if(pieces, [](const std::string& piece) { return piece.size() < kMaskedBytesMin; });
  return edgecore::Mask(std::move(text), std::move(pieces));
}

}  // namespace edgejobs::targets
