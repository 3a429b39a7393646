#pragma once

#include <string_view>

#include "common/base/json.h"
#include "common/base/result.h"

namespace edgejobs::kube {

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

}  // namespace edgejobs::kube
