#include "common/http/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <memory>

#include "common/base/invariant.h"
#include "common/base/text.h"

namespace edgejobs::http {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;
using Parsed = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// Null for what is not a URL, or has a user name.
Parsed Parse(const std::string& url) {
  Parsed parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_DISALLOW_USER) != CURLUE_OK)
    parsed.reset();
  return parsed;
}

std::string PartOf(const Parsed& url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
  const CurlText owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

void StartCurl() {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  Invariant(kStarted == CURLE_OK, "libcurl starts");
}

bool Origin::IsLoopback() const {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

std::optional<Origin> OriginOf(const std::string& url) {
  const Parsed parsed = Parse(url);
  if (!parsed) return std::nullopt;
  const std::string scheme = PartOf(parsed, CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return Origin{scheme == "http", ToLower(PartOf(parsed, CURLUPART_HOST)), PartOf(parsed, CURLUPART_PORT)};
}

std::string FormOf(const StringMap& fields) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : fields) pairs.push_back(Escape(name) + "=" + Escape(value));
  return Join(pairs, "&");
}

std::optional<std::string> WithHost(const std::string& url, const std::string& host) {
  const Parsed parsed = Parse(url);
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_HOST, host.c_str(), 0) != CURLUE_OK)
    return std::nullopt;
  return PartOf(parsed, CURLUPART_URL);
}

std::string Resolve(const std::string& base, const std::string& reference) {
  const Parsed parsed = Parse(base);
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, reference.c_str(), 0) != CURLUE_OK) return "";
  return PartOf(parsed, CURLUPART_URL);
}

std::string Escape(std::string_view text) {
  const CurlText escaped(curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())),
                         curl_free);
  Invariant(escaped != nullptr, "libcurl has memory for a text");
  return escaped.get();
}

}  // namespace edgejobs::http
