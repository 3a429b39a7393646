#include "edgecore/containerd/replies.h"

namespace edgejobs::containerd {

Result<std::string> Interpret(GrpcReply reply, const std::string& socket) {
  if (reply.status == GrpcReply::kOk) return std::move(reply.message);
  // While its CRI plugin starts, containerd says so with no status of its own.
  if (reply.status == GrpcReply::kUnavailable || reply.message == "server is not initialized yet") {
    return Fail(ErrorKind::kUnavailable, "containerd at {} is unavailable: {}", socket, reply.message);
  }
  if (reply.status == GrpcReply::kUnimplemented && reply.message.starts_with("unknown service containerd.")) {
    return Invalid("the runtime at {} is not containerd, which is the only one that the agent supports",
                   socket);
  }
  if (reply.status == GrpcReply::kUnimplemented && reply.message.starts_with("unknown service")) {
    return Invalid(
        "containerd at {} does not serve CRI ({}), so no kubelet uses it; it may be Docker's. Name the "
        "kubelet's socket with --runtime-socket. Only if this is that socket, take \"cri\" out of "
        "disabled_plugins in containerd's configuration",
        socket, reply.message);
  }
  if (reply.status == GrpcReply::kNotFound) return Fail(ErrorKind::kNotFound, "{}", reply.message);
  if (reply.status == GrpcReply::kAlreadyExists) return Fail(ErrorKind::kConflict, "{}", reply.message);
  // The rest are ordinary failures, CANCELLED included: a call that we cancel gets no reply at all.
  if (reply.message.empty()) return Invalid("containerd answered with gRPC status {}", reply.status);
  return Invalid("{}", reply.message);
}

}  // namespace edgejobs::containerd
