#pragma once

#include <string_view>

namespace edgejobs::edgecore {

// What the agent was built for, as Go and image manifests name it.
inline constexpr std::string_view kArchitecture =
#if defined(__x86_64__)
    "amd64";
#elif defined(__aarch64__)
    "arm64";
#elif defined(__arm__)
    "arm";
#elif defined(__i386__)
    "386";
#elif defined(__riscv) && __riscv_xlen == 64
    "riscv64";
#else
    "unknown";
#endif

}  // namespace edgejobs::edgecore
