#include "edgecore/control/in_use.h"

#include <fcntl.h>

namespace edgejobs::control {
namespace {

// The path may be a pipe, which would wait for a writer.
Descriptor Open(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Descriptor MarkInUse(const std::string& path) {
  Descriptor file = Open(path);
  struct flock shared = {.l_type = F_RDLCK};
  fcntl(file.Get(), F_OFD_SETLK, &shared);
  return file;
}

bool IsInUse(const std::string& path) {
  struct flock exclusive = {.l_type = F_WRLCK};
  return fcntl(Open(path).Get(), F_OFD_GETLK, &exclusive) == 0 && exclusive.l_type != F_UNLCK;
}

}  // namespace edgejobs::control
