#pragma once

#include <string_view>

#include "common/base/files.h"

// Blocking TCP on 127.0.0.1.
namespace edgejobs::test {

Descriptor ListenOn(int port);

// Empty if nothing listens there.
Descriptor ConnectTo(int port);

// False if the other side has gone.
bool SendAll(const Descriptor& socket, std::string_view bytes);

}  // namespace edgejobs::test
