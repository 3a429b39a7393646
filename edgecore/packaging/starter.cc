// Stands in for EDGEJOBS_PROGRAM, the agent or the plugin, in a tarball or the image. It is linked
// statically, and becomes the real program by way of the loader that is bundled with that. The libraries'
// directory is an argument of the loader, and no variable, so the commands that the program runs do not
// inherit it.
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/http/ca_bundles.h"
#include "edgecore/packaging/bundle_layout.h"

namespace edgejobs::packaging {
namespace {

constexpr int kExitCannotRun = 127;
constexpr size_t kLoaderArguments = 7;

using Path = std::array<char, PATH_MAX>;

Path Joined(const Path& start, const char* end) {
  Path path{};
  // An empty path fails to run, where one that was cut short might run something else.
  if (snprintf(path.data(), path.size(), "%s%s", start.data(), end) >= PATH_MAX) path[0] = '\0';
  return path;
}

// The bundled OpenSSL looks only where Debian keeps the system's CAs.
void FindSystemCas() {
  if (access("/usr/lib/ssl/certs", F_OK) == 0) return;
  for (const char* file : http::kBundles) {
    if (access(file, R_OK) == 0) setenv("SSL_CERT_FILE", file, /*replace=*/0);
  }
}

int Start(int count, char** arguments) {
  Path self{};
  if (count < 1 || readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) {
    perror(EDGEJOBS_PROGRAM ": cannot find its own directory through /proc/self/exe");
    return kExitCannotRun;
  }
  const Path libraries = Joined(self, kLibrariesSuffix);
  // The loader has the program's name, since that is what ps and pidof will see.
  const Path loader = Joined(libraries, "/" EDGEJOBS_PROGRAM);
  const Path program = Joined(libraries, "/" EDGEJOBS_BUNDLED_NAME);
  // The agent starts itself again by this path. The plugin learns from its name that it is to complete a
  // word.
  const char* name = strcmp(EDGEJOBS_BUNDLED_NAME, "agent") == 0 ? self.data() : arguments[0];
  // The loader would split the directory's own path at a colon.
  const std::array<const char*, kLoaderArguments> first{
      loader.data(), "--inhibit-cache", "--library-path", "$ORIGIN", "--argv0", name, program.data()};
  auto** command = static_cast<char**>(calloc(first.size() + count, sizeof(char*)));
  if (command != nullptr) {
    memcpy(command, first.data(), sizeof first);
    memcpy(command + first.size(), arguments + 1, (count - 1) * sizeof(char*));
    FindSystemCas();
    execv(loader.data(), command);
  }
  dprintf(STDERR_FILENO, EDGEJOBS_PROGRAM ": cannot run %s: %s\n", loader.data(), strerror(errno));
  free(command);
  return kExitCannotRun;
}

}  // namespace
}  // namespace edgejobs::packaging

int main(int argc, char** argv) { return edgejobs::packaging::Start(argc, argv); }
