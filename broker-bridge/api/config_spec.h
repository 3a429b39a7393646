#pragma once

#include <array>
#include <string>
#include <string_view>

#include "broker-bridge/api/selector.h"
#include "common/protocol/config_change.h"

// The fields of a job or a plan that say what a target's config should be like.
namespace edgejobs::api {

inline constexpr auto kConfigFields =
    std::to_array<std::string_view>({"updateFields", "values", "removeFields", "fieldsFrom", "filesFrom"});
// A Secret or a ConfigMap can be a source only if this label is "true".
inline constexpr std::string_view kDeliverableLabel = "edgejobs.io/deliverable";

bool HasConfigFields(JsonView spec);
Result<protocol::ConfigChange> ReadConfigSpec(JsonView spec);

// The name and the key of a source are patterns, in which {node} and {label:KEY} stand for what each node
// has.

// The value of a source that is the node's name or a label.
Result<std::string> ValueOnNode(const protocol::Source& source, const std::string& node,
                                const Labels& labels);
Result<std::string> FillPattern(std::string_view pattern, const std::string& node, const Labels& labels);
// Whether the pattern could give this text for some node. It may say so of others too.
bool MayFill(std::string_view pattern, std::string_view text);

}  // namespace edgejobs::api
