#include "edgecore/executors/pull/signed_images.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"
#include "common/flags/settings.h"
#include "common/protocol/image_name.h"

namespace edgejobs::pull {
namespace {

// One spelling for all that lead to the same registry.
std::string WithPlainHost(std::string_view repository) {
  const size_t slash = repository.find('/');
  const auto [written, port] = SplitHostPort(repository.substr(0, slash));
  std::string host = ToLower(written.substr(0, written.find_last_not_of('.') + 1));
  if (host == "registry-1.docker.io" || host == "index.docker.io" || host == "registry.hub.docker.com")
    host = kDockerHub;
  const int64_t number = ParseInteger(port.value_or("443")).value_or(0);
  if (number != 443 && number != 80) host += fmt::format(":{}", number);
  return host.append(repository.substr(slash));
}

Result<std::string> ReadKeyFile(const std::string& path) {
  if (!path.starts_with('/'))
    return Invalid("\"{}\" must be the absolute path of a public key, such as /etc/edgejobs/cosign.pub",
                   Shorten(path, 40));
  auto pem = ReadTextFile(path);
  if (!pem) return pem;
  const Result<> checked = CheckPublicKey(*pem);
  return checked ? pem : checked.error().In(path);
}

}  // namespace

Result<> SignedImages::Read(const YamlNode& list) {
  if (list.type != YamlNode::Type::kList)
    return Invalid("line {}: it must be a list of {{repositories, keys}}", list.line);
  for (const YamlNode& item : list.children) {
    Rule& rule = rules_.emplace_back();
    edgejobs::Settings fields;
    fields.Add("repositories", "", rule.patterns).Check([](std::string_view text) {
      return WithoutValue(ParseRepositoryPattern(text));
    });
    fields.Add("keys", "", rule.keys);
    if (auto read = fields.Read(item); !read) return read;
    if (rule.patterns.empty() || rule.keys.empty())
      return Invalid("line {}: it needs `repositories` and `keys`", item.line);
    for (std::string& pattern : rule.patterns)
      pattern = WithPlainHost(ParseRepositoryPattern(pattern).value());
    for (std::string& key : rule.keys) {
      auto pem = ReadKeyFile(key);
      if (!pem) return pem.error().In(fmt::format("line {}", item.line));
      key = *std::move(pem);
    }
  }
  return {};
}

Result<std::vector<std::string>> SignedImages::KeysFor(std::string_view image) const {
  std::vector<std::string> keys;
  if (rules_.empty()) return keys;
  const auto name = ParseImage(image);
  if (!name) return name.error().In("this node has signedImages, and needs an image's full name");
  const std::string repository = WithPlainHost(name->FullRepository());
  for (const Rule& rule : rules_) {
    if (std::ranges::any_of(rule.patterns, std::bind_front(MatchesPattern, repository)))
      keys.insert(keys.end(), rule.keys.begin(), rule.keys.end());
  }
  return keys;
}

}  // namespace edgejobs::pull
