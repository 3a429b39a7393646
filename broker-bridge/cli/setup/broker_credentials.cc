#include "broker-bridge/cli/setup/broker_credentials.h"

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"

namespace edgejobs::cli {
namespace {

// Spaces may be part of a password, so only line ends are dropped.
Result<std::string> ReadPassword(const std::string& path) {
  auto password = ReadTextFile(path);
  if (!password) return password;
  while (password->ends_with('\n')) password->pop_back();
  if (password->empty() || password->find('\n') != std::string::npos) {
    return Invalid("{} must hold one line, the password", path);
  }
  return password;
}

Result<pki::KeyPair> ReadKeyPair(const std::string& certificate_path, const std::string& key_path) {
  const auto certificate = ReadCertificates(certificate_path);
  if (!certificate) return Forward(certificate);
  const auto key = ReadTextFile(key_path);
  if (!key) return Forward(key);
  if (auto checked = CheckKeyPair(*certificate, *key); !checked) return checked.error().In(key_path);
  return pki::KeyPair{*certificate, *key};
}

}  // namespace

void BrokerCredentialFlags::Declare(Settings& command, std::string_view whose) {
  command.Add("broker-user", fmt::format("{} user name at the broker", whose), username_).ValueName("NAME");
  command.Add("broker-password-file", "A file with that user's password", password_file_).ValueName("FILE");
  command
      .Add("client-cert", fmt::format("{} client certificate, if another CA issued it", whose),
           certificate_file_)
      .ValueName("FILE");
  command.Add("client-key", "The private key of --client-cert", key_file_).ValueName("FILE");
}

Result<BrokerCredentials> BrokerCredentialFlags::Load() const {
  if (username_.empty() && !password_file_.empty())
    return Invalid("--broker-password-file needs --broker-user");
  if (certificate_file_.empty() != key_file_.empty())
    return Invalid("--client-cert and --client-key must be given together");

  BrokerCredentials credentials{.username = username_};
  if (!password_file_.empty()) {
    const auto password = ReadPassword(password_file_);
    if (!password) return Forward(password);
    credentials.password = *password;
  }
  if (!certificate_file_.empty()) {
    const auto pair = ReadKeyPair(certificate_file_, key_file_);
    if (!pair) return Forward(pair);
    credentials.certificate = *pair;
  }
  return credentials;
}

Result<std::string> ReadCertificates(const std::string& path) {
  const auto text = ReadTextFile(path);
  if (!text) return Forward(text);
  std::string pem;
  bool inside = false;
  for (const std::string_view untrimmed : Split(*text, '\n')) {
    const std::string_view line = Trim(untrimmed);
    if (line == "-----BEGIN CERTIFICATE-----") inside = true;
    if (inside && !line.empty()) pem += fmt::format("{}\n", line);
    if (line == "-----END CERTIFICATE-----") inside = false;
  }
  if (auto checked = CheckCertificates(pem); !checked) return checked.error().In(path);
  return pem;
}

}  // namespace edgejobs::cli
