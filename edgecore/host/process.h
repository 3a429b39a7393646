#pragma once

#include <string>
#include <string_view>
#include <vector>

// The agent's own process: what it was built for, how it was started, and its heap.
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

// A path that starts this very program again. The agent of the tarball and the image is bundled with its own
// C library, and so is started through packaging/starter.cc.
std::string OwnProgram();

// The command that starts the helper edgejobs-transfer. Empty if it is not installed with this agent.
std::vector<std::string> FindTransferHelper();

// Keeps a bundled agent from loading the device's name service modules, which are made for another C
// library. Call it before any thread starts.
void UseOwnResolver();

// As /etc/os-release names it.
std::string OperatingSystem();

}  // namespace edgejobs::edgecore
