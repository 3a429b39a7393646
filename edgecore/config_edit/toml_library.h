#pragma once

// toml++, as all our programs must include it. Some of its assertions fail on text that it then refuses
// properly, and with NDEBUG it would assume them.
#define TOML_EXCEPTIONS 0
#define TOML_ASSERT(condition) static_cast<void>(0)
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")
