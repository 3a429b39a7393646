#pragma once

#include <gtest/gtest.h>

#include <string_view>

namespace edgejobs::test {

// Whether an MQTT payload fits the schema in schemas/messages for its body's type. A field that the schema
// does not describe fails too, though a reader would ignore it, so that the schemas cannot fall behind the
// code. An empty payload, which only clears a retained message, passes.
::testing::AssertionResult MatchesSchema(std::string_view payload);

}  // namespace edgejobs::test
