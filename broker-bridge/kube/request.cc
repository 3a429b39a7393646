#include "broker-bridge/kube/request.h"

#include <cctype>

#include "common/base/text.h"
#include "common/http/url.h"

namespace edgejobs::kube {
namespace {

constexpr size_t kNameBytesMax = 253;
constexpr std::string_view kJsonType = "application/json";

// The server unescapes a path before it routes, so escaping cannot make these safe.
Result<> CheckSegment(std::string_view name) {
  if (name.empty() || name == "." || name == ".." || name.size() > kNameBytesMax ||
      name.find_first_of("/%") != std::string_view::npos) {
    return Invalid("\"{}\" cannot be the name of a Kubernetes object", Shorten(name, kNameBytesMax));
  }
  return {};
}

Request Write(std::string_view method, Collection collection, std::string_view name, std::string_view type,
              std::string body) {
  return {.method = std::string(method),
          .collection = std::move(collection),
          .name = std::string(name),
          .content_type = std::string(type),
          .body = std::move(body)};
}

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

Request Request::Subresource(std::string_view part) && {
  subresource = part;
  return std::move(*this);
}

Request Request::With(std::string_view parameter, std::string_view value) && {
  if (!value.empty()) query.insert_or_assign(std::string(parameter), value);
  return std::move(*this);
}

Request Request::Strict() && { return std::move(*this).With("fieldValidation", "Strict"); }

Request Request::MetadataOnly() && {
  metadata_only = true;
  return std::move(*this);
}

Request Request::Urgent() && {
  urgent = true;
  return std::move(*this);
}

Request Request::Within(Duration limit) && {
  timeout = limit;
  return std::move(*this);
}

Result<std::string> Request::Target() const {
  std::vector<std::string_view> segments = Split(collection.api_version, '/');
  std::string target = segments.size() == 1 ? "/api" : "/apis";
  if (!collection.name_space.empty()) segments.insert(segments.end(), {"namespaces", collection.name_space});
  segments.emplace_back(collection.plural);
  if (name) segments.emplace_back(*name);
  if (!subresource.empty()) segments.emplace_back(subresource);
  for (const std::string_view segment : segments) {
    if (const Result<> checked = CheckSegment(segment); !checked) return Forward(checked);
    target += "/" + http::Escape(segment);
  }

  return query.empty() ? target : target + "?" + http::FormOf(query);
}

std::string Request::Describe() const {
  std::string text = method + " " + collection.plural;
  if (name) text += "/" + Shorten(*name, kNameBytesMax);
  if (!subresource.empty()) text += "/" + subresource;
  return text;
}

Request Get(Collection collection, std::string_view name) {
  return {.collection = std::move(collection), .name = std::string(name)};
}

Request List(Collection collection) { return {.collection = std::move(collection)}; }

Request Create(Collection collection, JsonView object) {
  return {.method = "POST",
          .collection = std::move(collection),
          .content_type = std::string(kJsonType),
          .body = object.Dump()};
}

Request Put(Collection collection, std::string_view name, std::string serialised_object) {
  return Write("PUT", std::move(collection), name, kJsonType, std::move(serialised_object));
}

Request MergePatch(Collection collection, std::string_view name, JsonView patch) {
  return Write("PATCH", std::move(collection), name, "application/merge-patch+json", patch.Dump());
}

Request JsonPatch(Collection collection, std::string_view name, JsonView operations) {
  return Write("PATCH", std::move(collection), name, "application/json-patch+json", operations.Dump());
}

Request Delete(Collection collection, std::string_view name, const Preconditions& preconditions) {
  Json required = Json::Object();
  required.SetIfAny("uid", preconditions.uid).SetIfAny("resourceVersion", preconditions.resource_version);
  const Json options = Json::Object({{"preconditions", required}});
  return Write("DELETE", std::move(collection), name, kJsonType, options.Dump());
}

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

Result<> CheckNamespace(std::string_view name) {
  constexpr size_t kNamespaceBytesMax = 63;
  if (IsObjectName(name) && name.size() <= kNamespaceBytesMax && name.find('.') == std::string_view::npos)
    return {};
  return Invalid("a namespace must be up to 63 lower-case letters, digits and '-'");
}

}  // namespace edgejobs::kube
