#pragma once

#include <span>
#include <string_view>

#include "common/base/json.h"

namespace edgejobs::api {

// A CRD that the bridge needs, and fields of it that KubeEdge's own or an older one lacks.
struct RequiredCrd {
  std::string_view name;
  std::span<const std::string_view> fields;
};

std::span<const RequiredCrd> RequiredCrds();

// Whether the installed `definition` can hold what the bridge writes.
Result<> CheckCrd(const RequiredCrd& required, JsonView definition);

}  // namespace edgejobs::api
