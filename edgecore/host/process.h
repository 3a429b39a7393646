#pragma once

#include <string>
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

// The agent of the tarball and the image runs on its own C library: see packaging/starter.cc.

// A path that starts this very program again.
std::string OwnProgram();

// Keeps a bundled agent from loading the device's name service modules, which are made for another C
// library. Call it before any thread starts.
void UseOwnResolver();

// Keeps the agent small on a device where it idles for months.

// Call it before any thread starts. By default each thread gets a heap of its own, and keeps it.
void UseOneHeap();

// Gives the heap's free pages back to the system.
void ReleaseFreeMemory();

}  // namespace edgejobs::edgecore
