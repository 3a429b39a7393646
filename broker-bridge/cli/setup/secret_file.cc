#include "broker-bridge/cli/setup/secret_file.h"

#include <sys/stat.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kNamespaceBytesMax = 63;

Result<> CheckNamespace(std::string_view name) {
  if (IsObjectName(name) && name.size() <= kNamespaceBytesMax && name.find('.') == std::string_view::npos)
    return {};
  return Invalid("a namespace is up to 63 lower-case letters, digits and '-'");
}

bool IsExportOf(const pki::Files& files, const std::string& path) {
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const auto text = ReadFile(path);
  const auto secret = text ? ParseYaml(*text) : Forward(text);
  return secret && pki::AreOneFleet(files, pki::FilesOf(*secret));
}

}  // namespace

void SecretFlags::Declare(Settings& command) {
  command
      .Add("namespace",
           fmt::format("The namespace of the Secret {} (default: {})", pki::kSecretName,
                       pki::kSecretNamespace),
           name_space_)
      .Short('n')
      .ValueName("NAME")
      .Check(CheckNamespace);
}

Result<> SaveSecret(const std::string& path, const pki::Files& files, const std::string& name_space) {
  if (Exists(path) && !IsExportOf(files, path)) {
    return Fail(ErrorKind::kConflict, "{} exists, and is not an export of this fleet; choose another file",
                path);
  }
  return ReplaceFile(path, pki::FormatSecret(files, name_space), kPrivateFile);
}

}  // namespace edgejobs::cli
