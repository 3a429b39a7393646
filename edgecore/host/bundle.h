#pragma once

#include <string>

// The agent of the tarball and the image runs on its own C library: see packaging/starter.cc.
namespace edgejobs::edgecore {

// A path that starts this very program again.
std::string OwnProgram();

// Keeps a bundled agent from loading the device's name service modules, which are made for another C
// library. Call it before any thread starts.
void UseOwnResolver();

}  // namespace edgejobs::edgecore
