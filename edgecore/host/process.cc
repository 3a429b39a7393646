#include "edgecore/host/process.h"

#include <nss.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>

#ifdef __GLIBC__
#endif
namespace edgejobs::edgecore {
namespace {

// The kernel then ran the loader as the program, and so mapped no interpreter.
bool IsBundled() { return getauxval(AT_BASE) == 0; }

}  // namespace

std::string OwnProgram() {
  // The starter passes its own path. Unlike a path, the link still holds once a package has replaced the
  // file.
  return IsBundled() ? program_invocation_name : "/proc/" + std::to_string(getpid()) + "/exe";
}

void UseOwnResolver() {
#ifdef __GLIBC__
  if (IsBundled()) __nss_configure_lookup("hosts", "files dns");
#endif
}

}  // namespace edgejobs::edgecore
