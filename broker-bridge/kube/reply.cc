#include "broker-bridge/kube/reply.h"

#include "common/base/text.h"

namespace edgejobs::kube {
namespace {

constexpr size_t kMessageBytesMax = 1024;

// etcd's and gRPC's refusals of a large object reach us as HTTP 500.
bool SaysTooLarge(std::string_view message) {
  return message.find("request is too large") != std::string_view::npos ||
         message.find("message larger than max") != std::string_view::npos;
}

ErrorKind KindOf(int status, std::string_view message) {
  switch (status) {
    case 404: return ErrorKind::kNotFound;
    case 401:
    case 403: return ErrorKind::kDenied;
    case 409: return ErrorKind::kConflict;
    case 400:
    case 413:
    case 422: return ErrorKind::kInvalid;
    default: return SaysTooLarge(message) ? ErrorKind::kInvalid : ErrorKind::kUnavailable;
  }
}

}  // namespace

Result<Json> ReadReply(int status, std::string_view body) {
  Result<Json> document = Json::Parse(body);
  if (status / 100 == 2) {
    if (document) return document;
    return Fail(ErrorKind::kUnavailable, "the API server's reply is not JSON: {}", document.error().message);
  }
  if (status == kHttpUnauthorized) {
    return Fail(
        ErrorKind::kDenied,
        "Unauthorized: the API server does not accept our token or certificate, which may have expired");
  }
  std::string message = document ? (*document)["message"].String() : "";
  // A proxy in between answers in its own words.
  if (message.empty()) message = Trim(fmt::format("HTTP {} {}", status, Trim(body)));
  return Fail(KindOf(status, message), "{}", Shorten(message, kMessageBytesMax));
}

}  // namespace edgejobs::kube
