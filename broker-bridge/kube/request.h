#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/base/result.h"
#include "common/base/time.h"

// Requests are values, for a Client or a BlockingClient to send:
//
//   const Collection secrets{"v1", "secrets", "default"};
//   client.Send(Get(secrets, name), [](Result<Json> secret) { ... });
//   client.Send(Put(jobs, name, job.Dump()).Subresource("status").Strict().MetadataOnly(), on_reply);
namespace edgejobs::kube {

struct Collection {
  std::string api_version;  // "v1" or "edgejobs.io/v1".
  std::string plural;
  std::string name_space;  // Empty for a cluster-scoped kind, or to list across namespaces.
};

struct Request {
  std::string method = "GET";
  Collection collection;
  std::optional<std::string> name;
  std::string subresource;
  StringMap query;
  std::string content_type;
  std::string body;
  bool metadata_only = false;
  bool urgent = false;
  Duration timeout = 30s;
  size_t reply_bytes_max = size_t{64} << 20;

  Request Subresource(std::string_view part) &&;
  // A query parameter. An empty value is left out.
  Request With(std::string_view parameter, std::string_view value) &&;
  // Makes the server refuse unknown fields, which it would otherwise drop.
  Request Strict() &&;
  // Asks for a PartialObjectMetadata in place of each whole object.
  Request MetadataOnly() &&;
  // Starts at once, however many others are in flight.
  Request Urgent() &&;
  // Covers everything: the queue, an exec plugin and the waits after a 429.
  Request Within(Duration limit) &&;

  // The escaped path and query. Fails for a name that cannot be one segment of a path.
  Result<std::string> Target() const;
  // For messages: "PUT imageprepulljobs/nightly/status".
  std::string Describe() const;
};

// Delete fails with kConflict unless the object matches those that are given.
struct Preconditions {
  std::string uid;
  std::string resource_version;
};

// Reads what etcd holds now, never a stale copy.
Request Get(Collection collection, std::string_view name);
// One page. Takes "limit", "continue", "labelSelector" and "fieldSelector" through With.
Request List(Collection collection);
Request Create(Collection collection, JsonView object);
// A `metadata.resourceVersion` in the object is the fence.
Request Put(Collection collection, std::string_view name, std::string serialised_object);
Request MergePatch(Collection collection, std::string_view name, JsonView patch);
Request JsonPatch(Collection collection, std::string_view name, JsonView operations);
Request Delete(Collection collection, std::string_view name, const Preconditions& preconditions = {});

inline constexpr int kHttpOk = 200;
inline constexpr int kHttpUnauthorized = 401;
inline constexpr int kHttpGone = 410;
inline constexpr int kHttpTooManyRequests = 429;

// How a request ended.
struct Reply {
  enum class Limit { kNone, kTime, kSize };

  Result<Json> body;
  int status = 0;                // Zero if no whole reply came.
  Limit reached = Limit::kNone;  // The limit of ours that ended it.
};

// The document of a successful reply, or the error that client.h lists for the status.
Result<Json> ReadReply(int status, std::string_view body);

Result<> CheckNamespace(std::string_view name);

}  // namespace edgejobs::kube
