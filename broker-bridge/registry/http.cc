#include "broker-bridge/registry/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>

#include "broker-bridge/http/authorities.h"
#include "broker-bridge/http/url.h"
#include "common/base/files.h"
#include "common/base/invariant.h"
#include "common/base/text.h"
#include "common/base/version.h"

namespace edgejobs::registry {
namespace {

constexpr Duration kConnectTimeMax = 10s;

std::vector<std::string> HeaderValues(CURL* easy, const char* name) {
  std::vector<std::string> values;
  curl_header* header = nullptr;
  while (curl_easy_header(easy, name, values.size(), CURLH_HEADER, -1, &header) == CURLHE_OK) {
    values.emplace_back(header->value);
  }
  return values;
}

size_t Receive(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& body = *static_cast<std::string*>(context);
  if (body.size() + count > kReplyBytesMax) return 0;
  body.append(bytes, count);
  return count;
}

int IsCancelled(void* flag, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                curl_off_t /*sent*/) {
  return static_cast<const std::atomic<bool>*>(flag)->load() ? 1 : 0;
}

tl::unexpected<Error> Explain(CURLcode code, std::string_view detail) {
  if (code == CURLE_WRITE_ERROR)
    return Invalid("its reply is over the limit of {} MiB", kReplyBytesMax >> 20);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return Invalid("{}; give the bridge the registry's authority with --registry-ca", detail);
  }
  const bool in_handshake = code == CURLE_SSL_CONNECT_ERROR;
  return Fail(ErrorKind::kUnavailable, "{}{}", detail.empty() ? curl_easy_strerror(code) : detail,
              in_handshake ? "; if it speaks plain HTTP, name it in the bridge's --insecure-registries" : "");
}

}  // namespace

Http::Http(std::string authority_file, const std::atomic<bool>& cancelled)
    : authority_file_(std::move(authority_file)), cancelled_(cancelled), easy_(curl_easy_init()) {
  Invariant(easy_ != nullptr, "libcurl has memory for a transfer");
}

Http::~Http() { curl_easy_cleanup(easy_); }

Result<Reply> Http::Send(const Request& request) {
  if (std::ranges::any_of(request.authorization, [](char c) { return c < ' ' || c > '~'; })) {
    return Invalid("the token has a line break or another character that a header cannot carry");
  }
  if (authorities_.empty()) {
    const Result<std::string> own =
        authority_file_.empty() ? Result<std::string>() : ReadFile(authority_file_);
    if (!own) return Invalid("--registry-ca: {}", own.error().message);
    authorities_ = http::ReadSystemAuthorities() + *own;
  }
  curl_slist* headers = nullptr;
  if (!request.accept.empty()) headers = curl_slist_append(headers, ("Accept: " + request.accept).c_str());
  if (!request.authorization.empty()) {
    headers = curl_slist_append(headers, ("Authorization: " + request.authorization).c_str());
  }
  std::string body;
  std::array<char, CURL_ERROR_SIZE> detail{};
  Configure(request);
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(easy_);
  Result<Reply> reply =
      code == CURLE_OK ? Result<Reply>(ReadReply(std::move(body))) : Explain(code, detail.data());
  curl_easy_reset(easy_);
  curl_slist_free_all(headers);
  return reply;
}

void Http::Configure(const Request& request) {
  curl_easy_setopt(easy_, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy_, CURLOPT_USERAGENT, fmt::format("edgejobs/{}", Version()).c_str());
  curl_easy_setopt(easy_, CURLOPT_NOBODY, request.head_only ? 1L : 0L);
  if (!request.form.empty()) curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, request.form.c_str());
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, &Receive);
  curl_blob authorities{authorities_.data(), authorities_.size(), CURL_BLOB_COPY};
  if (!authorities_.empty()) curl_easy_setopt(easy_, CURLOPT_CAINFO_BLOB, &authorities);
  const std::optional<http::Origin> origin = http::OriginOf(request.url);
  if (origin && origin->IsLoopback()) curl_easy_setopt(easy_, CURLOPT_PROXY, "");

  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  curl_easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);  // Cancelling must not wait for a slow name lookup.
#endif
  curl_easy_setopt(easy_, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(kConnectTimeMax.count()));
  curl_easy_setopt(easy_, CURLOPT_TIMEOUT_MS, static_cast<long>(kRequestTimeMax.count()));
  curl_easy_setopt(easy_, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(easy_, CURLOPT_XFERINFOFUNCTION, &IsCancelled);
  curl_easy_setopt(easy_, CURLOPT_XFERINFODATA, &cancelled_);
}

Reply Http::ReadReply(std::string body) const {
  long status = 0;
  const char* redirect = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(easy_, CURLINFO_REDIRECT_URL, &redirect);
  curl_off_t retry_seconds = 0;
  curl_easy_getinfo(easy_, CURLINFO_RETRY_AFTER, &retry_seconds);
  return {.status = static_cast<int>(status),
          .body = std::move(body),
          .digest = Join(HeaderValues(easy_, "Docker-Content-Digest"), ","),
          .challenges = HeaderValues(easy_, "WWW-Authenticate"),
          .redirect = redirect == nullptr ? "" : redirect,
          .retry_after = std::chrono::seconds(std::clamp<curl_off_t>(retry_seconds, 0, INT32_MAX)),
          .rate_limit = Join(HeaderValues(easy_, "RateLimit-Limit"), ",")};
}

}  // namespace edgejobs::registry
