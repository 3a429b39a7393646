#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "common/base/invariant.h"
#include "common/base/time.h"
#include "common/base/version.h"

// The set-up of libcurl that the clients of the API server and of registries share. Only source files
// include it.
namespace edgejobs::http {

// The options and the reply of one request, on a handle that must outlive it. It leaves the handle ready for
// the next request, with its connections still open.
class CurlRequest {
 public:
  CurlRequest(CURL* handle, const std::string& url, Duration connect_timeout) : handle_(handle) {
    Invariant(handle != nullptr, "libcurl has memory for a request");
    Set(CURLOPT_URL, url.c_str());
    Set(CURLOPT_USERAGENT, ("edgejobs/" + std::string(Version())).c_str());
    Set(CURLOPT_ERRORBUFFER, error_.data());
    Set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(connect_timeout.count()));
    Set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    Set(CURLOPT_QUICK_EXIT, 1L);  // Abandoning a request must not wait for a slow name lookup.
#endif
  }
  CurlRequest(const CurlRequest&) = delete;
  CurlRequest& operator=(const CurlRequest&) = delete;
  ~CurlRequest() {
    curl_easy_reset(handle_);
    curl_slist_free_all(headers_);
  }

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(handle_, option, value);
  }

  void SetBytes(CURLoption option, std::string bytes) {
    curl_blob blob{bytes.data(), bytes.size(), CURL_BLOB_COPY};
    Set(option, &blob);
  }

  void AddHeader(const std::string& header) {
    headers_ = curl_slist_append(headers_, header.c_str());
    Set(CURLOPT_HTTPHEADER, headers_);
  }

  // Zero until the reply begins.
  int Status() const {
    long status = 0;
    curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  // Zero if the reply names none.
  Duration RetryAfter() const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle_, CURLINFO_RETRY_AFTER, &seconds);
    return std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, INT32_MAX));
  }

  // The most detailed account of why the request ended with `code`.
  std::string_view Explain(CURLcode code) const {
    return error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
  }

 private:
  CURL* handle_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
};

}  // namespace edgejobs::http
