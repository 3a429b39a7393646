#include "common/http/system_cas.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "common/base/environment.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/http/ca_bundles.h"

namespace edgejobs::http {
namespace {

constexpr std::string_view kCertificateDirectories = "/etc/ssl/certs:/etc/pki/tls/certs";
constexpr std::string_view kPemBegin = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view kPemEnd = "-----END CERTIFICATE-----";

// As in kubectl, whatever cannot be read is passed over.
void AddCertificatesOf(const std::string& path, std::set<std::string>& certificates) {
  const std::string text = ReadFile(path).value_or("");
  for (size_t begin = text.find(kPemBegin); begin != std::string::npos;) {
    const size_t end = text.find(kPemEnd, begin);
    if (end == std::string::npos) return;
    certificates.insert(text.substr(begin, end + kPemEnd.size() - begin) + "\n");
    begin = text.find(kPemBegin, end);
  }
}

}  // namespace

std::string ReadSystemCas() {
  namespace fs = std::filesystem;
  std::set<std::string> certificates;
  if (const std::string file = EnvironmentVariable("SSL_CERT_FILE"); !file.empty()) {
    AddCertificatesOf(file, certificates);
  } else if (const auto* bundle = std::ranges::find_if(kBundles, Exists); bundle != kBundles.end()) {
    AddCertificatesOf(*bundle, certificates);
  }
  const std::string chosen = EnvironmentVariable("SSL_CERT_DIR");
  for (const std::string_view directory : Split(chosen.empty() ? kCertificateDirectories : chosen, ':')) {
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code ignored; entry->is_regular_file(ignored))
        AddCertificatesOf(entry->path(), certificates);
    }
  }
  return Join({certificates.begin(), certificates.end()}, "");
}

}  // namespace edgejobs::http
