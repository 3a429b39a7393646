#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.h"

namespace edgejobs::containerd {

// Where k3s (and RKE2), k0s, MicroK8s and plain containerd listen. The last comes last, because on a host
// that has one of the others it is Docker's containerd, which the kubelet does not use.
std::vector<std::string> UsualSockets();

// The socket that EdgeCore's kubelet uses, by the config at this path. None if there is no such config, if it
// names no Unix socket, or if the kubelet is turned off.
std::optional<std::string> SocketOfEdgeCore(const std::string& config_path);

// Whether the path is the usual one of CRI-O, Docker's shim or iSulad.
bool IsOfAnotherRuntime(std::string_view socket);

// A connection that never blocks. A Unix socket connects at once or not at all, and then errno says why.
Descriptor Connect(const std::string& path);

// The first candidate that accepts a connection. Gives kDenied if one refuses this user and none accepts,
// and otherwise kUnavailable.
Result<std::string> FindSocket(const std::vector<std::string>& candidates);

// The path that `address` names, with or without "unix://" in front.
Result<std::string> ReadSocketAddress(std::string_view address);

}  // namespace edgejobs::containerd
