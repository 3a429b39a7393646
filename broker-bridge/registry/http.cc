#include "broker-bridge/registry/http.h"

#include <algorithm>

#include "broker-bridge/http/curl.h"
#include "broker-bridge/http/system_cas.h"
#include "broker-bridge/http/url.h"
#include "common/base/files.h"
#include "common/base/text.h"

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

int IsStopped(void* stop, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
              curl_off_t /*sent*/) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

tl::unexpected<Error> ErrorOf(CURLcode code, std::string_view detail) {
  if (code == CURLE_WRITE_ERROR)
    return Invalid("its reply is over the limit of {} MiB", kReplyBytesMax >> 20);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return Invalid("{}; give the bridge the registry's CA with --registry-ca", detail);
  }
  const bool in_handshake = code == CURLE_SSL_CONNECT_ERROR;
  return Fail(ErrorKind::kUnavailable, "{}{}", detail,
              in_handshake ? "; if it speaks plain HTTP, name it in the bridge's --insecure-registries" : "");
}

}  // namespace

Http::Http(std::string ca_file, std::stop_token stop)
    : ca_file_(std::move(ca_file)), stop_(std::move(stop)), easy_(curl_easy_init()) {}

Http::~Http() { curl_easy_cleanup(easy_); }

Result<Reply> Http::Send(const Request& request) {
  if (std::ranges::any_of(request.authorization, [](char c) { return c < ' ' || c > '~'; })) {
    return Invalid("the token has a line break or another character that a header cannot carry");
  }
  if (ca_pem_.empty()) {
    const Result<std::string> own = ca_file_.empty() ? Result<std::string>() : ReadFile(ca_file_);
    if (!own) return Invalid("--registry-ca: {}", own.error().message);
    ca_pem_ = http::ReadSystemCas() + *own;
  }
  http::CurlRequest curl(easy_, request.url, kConnectTimeMax);
  if (!request.accept.empty()) curl.AddHeader("Accept: " + request.accept);
  if (!request.authorization.empty()) curl.AddHeader("Authorization: " + request.authorization);
  curl.Set(CURLOPT_NOBODY, request.head_only ? 1L : 0L);
  if (!request.form.empty()) curl.Set(CURLOPT_POSTFIELDS, request.form.c_str());
  if (!ca_pem_.empty()) curl.SetBytes(CURLOPT_CAINFO_BLOB, ca_pem_);
  const std::optional<http::Origin> origin = http::OriginOf(request.url);
  if (origin && origin->IsLoopback()) curl.Set(CURLOPT_PROXY, "");
  curl.Set(CURLOPT_TIMEOUT_MS, static_cast<long>(kRequestTimeMax.count()));
  curl.Set(CURLOPT_NOPROGRESS, 0L);
  curl.Set(CURLOPT_XFERINFOFUNCTION, &IsStopped);
  curl.Set(CURLOPT_XFERINFODATA, &stop_);
  std::string body;
  curl.Set(CURLOPT_WRITEFUNCTION, &Receive);
  curl.Set(CURLOPT_WRITEDATA, &body);

  if (const CURLcode code = curl_easy_perform(easy_); code != CURLE_OK)
    return ErrorOf(code, curl.Explain(code));
  const char* redirect = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_REDIRECT_URL, &redirect);
  return Reply{.status = curl.Status(),
               .body = std::move(body),
               .digest = Join(HeaderValues(easy_, "Docker-Content-Digest"), ","),
               .challenges = HeaderValues(easy_, "WWW-Authenticate"),
               .redirect = redirect == nullptr ? "" : redirect,
               .retry_after = curl.RetryAfter(),
               .rate_limit = Join(HeaderValues(easy_, "RateLimit-Limit"), ",")};
}

}  // namespace edgejobs::registry
