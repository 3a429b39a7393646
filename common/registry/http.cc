#include "common/registry/http.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/http/curl.h"
#include "common/http/system_cas.h"
#include "common/http/url.h"

namespace edgejobs::registry {
namespace {

constexpr Duration kConnectTimeMax = 10s;
constexpr Duration kLocalConnectTimeMax = 4s;

std::vector<std::string> HeaderValues(CURL* easy, const char* name) {
  std::vector<std::string> values;
  curl_header* header = nullptr;
  while (curl_easy_header(easy, name, values.size(), CURLH_HEADER, -1, &header) == CURLHE_OK) {
    values.emplace_back(header->value);
  }
  return values;
}

tl::unexpected<Error> ErrorOf(CURLcode code, std::string_view detail, const Settings& settings) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return Invalid("{}; {}", detail, settings.ca_advice);
  if (code != CURLE_SSL_CONNECT_ERROR) return Fail(ErrorKind::kUnavailable, "{}", detail);
  return Fail(ErrorKind::kUnavailable, "{}; if it speaks plain HTTP, name it in {}", detail,
              settings.insecure_list);
}

bool FitsInHeader(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

void SetMessage(const Request& request, http::CurlRequest& curl) {
  for (const auto& [name, value] :
       {std::pair("Accept", &request.accept), std::pair("Authorization", &request.authorization),
        std::pair("Content-Type", &request.content_type)}) {
    if (!value->empty()) curl.AddHeader(fmt::format("{}: {}", name, *value));
  }
  for (const std::string& header : request.headers) curl.AddHeader(header);
  if (!request.range.empty()) curl.Set(CURLOPT_RANGE, request.range.c_str());
  curl.Set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  if (request.method.empty() || request.method == "HEAD") return;
  curl.Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl.Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl.Set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
}

void SetTls(const Tls& tls, http::CurlRequest& curl) {
  if (!tls.certificate_file.empty()) curl.Set(CURLOPT_SSLCERT, tls.certificate_file.c_str());
  if (!tls.key_file.empty()) curl.Set(CURLOPT_SSLKEY, tls.key_file.c_str());
  if (!tls.pinned_key.empty()) curl.Set(CURLOPT_PINNEDPUBLICKEY, tls.pinned_key.c_str());
  if (!tls.skips_verification && tls.pinned_key.empty()) return;
  curl.Set(CURLOPT_SSL_VERIFYPEER, 0L);
  curl.Set(CURLOPT_SSL_VERIFYHOST, 0L);
}

void SetTimeLimit(const Request& request, http::CurlRequest& curl) {
  if (request.bytes_per_second_min == 0)
    return curl.Set(CURLOPT_TIMEOUT_MS, static_cast<long>(kRequestTimeMax.count()));
  curl.Set(CURLOPT_LOW_SPEED_LIMIT, static_cast<long>(request.bytes_per_second_min));
  curl.Set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(WholeSeconds(kRequestTimeMax)));
}

}  // namespace

// What libcurl's callbacks know of one request.
struct Http::Exchange {
  static size_t OnHeader(char* /*bytes*/, size_t /*one*/, size_t count, void* self) {
    static_cast<Exchange*>(self)->http.bytes_received_ += static_cast<int64_t>(count);
    return count;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t count, void* self) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    exchange.http.bytes_received_ += static_cast<int64_t>(count);
    if (const int status = exchange.curl.Status(); exchange.request.sink && status / 100 == 2)
      return exchange.request.sink(status, {bytes, count}) ? count : 0;
    return exchange.body.append(bytes, count).size() > kReplyBytesMax ? 0 : count;
  }

  static int IsStopped(void* self, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                       curl_off_t /*sent*/) {
    const Exchange& exchange = *static_cast<Exchange*>(self);
    return exchange.http.stop_.stop_requested() || (exchange.request.goes_on && !exchange.request.goes_on())
               ? 1
               : 0;
  }

  Http& http;
  const Request& request;
  const http::CurlRequest& curl;
  std::string body;
};

Http::Http(Settings settings, std::stop_token stop) : settings_(std::move(settings)), stop_(std::move(stop)) {
  http::StartCurl();
  easy_ = curl_easy_init();
}

Http::~Http() { curl_easy_cleanup(easy_); }

Result<Reply> Http::Send(const Request& request) {
  if (!FitsInHeader(request.authorization) || !std::ranges::all_of(request.headers, FitsInHeader))
    return Invalid("the token has a line break or another character that a header cannot carry");
  const std::optional<http::Origin> origin = http::OriginOf(request.url);
  if (ca_pem_.empty() && origin && !origin->is_plain && request.tls.pinned_key.empty()) {
    const Result<std::string> own =
        settings_.ca_file.empty() ? Result<std::string>() : ReadFile(settings_.ca_file);
    if (!own) return Invalid("--registry-ca: {}", own.error().message);
    ca_pem_ = http::ReadSystemCas() + *own;
  }

  http::CurlRequest curl(easy_, request.url, request.is_local ? kLocalConnectTimeMax : kConnectTimeMax);
  SetMessage(request, curl);
  SetTls(request.tls, curl);
  SetTimeLimit(request, curl);
  if (std::string cas = ca_pem_ + request.tls.ca_pem; !cas.empty())
    curl.SetBytes(CURLOPT_CAINFO_BLOB, std::move(cas));
  if (request.is_local || (origin && origin->IsLoopback())) curl.Set(CURLOPT_PROXY, "");
  Exchange exchange{*this, request, curl};
  curl.Set(CURLOPT_NOPROGRESS, 0L);
  curl.Set(CURLOPT_XFERINFOFUNCTION, &Exchange::IsStopped);
  curl.Set(CURLOPT_HEADERFUNCTION, &Exchange::OnHeader);
  curl.Set(CURLOPT_WRITEFUNCTION, &Exchange::OnBody);
  for (const CURLoption data : {CURLOPT_XFERINFODATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
    curl.Set(data, &exchange);

  if (const CURLcode code = curl_easy_perform(easy_); code != CURLE_OK) {
    if (exchange.body.size() > kReplyBytesMax)
      return Invalid("its reply is over the limit of {} MiB", kReplyBytesMax >> 20);
    return ErrorOf(code, curl.Explain(code), settings_);
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_REDIRECT_URL, &redirect);
  const auto header = [this](const char* name) { return Join(HeaderValues(easy_, name), ","); };
  const std::string location = header("Location");
  return Reply{.status = curl.Status(),
               .url = request.url,
               .body = std::move(exchange.body),
               .content_type = header("Content-Type"),
               .digest = header("Docker-Content-Digest"),
               .challenges = HeaderValues(easy_, "WWW-Authenticate"),
               .redirect = redirect == nullptr ? "" : redirect,
               .location = location.empty() ? "" : http::Resolve(request.url, location),
               .retry_after = curl.RetryAfter(),
               .rate_limit = header("RateLimit-Limit")};
}

}  // namespace edgejobs::registry
