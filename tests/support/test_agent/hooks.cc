// What makes edgejobs-test-agent differ from the shipped agent. The linker's --wrap sends the calls here.
//
//   EDGEJOBS_TEST_VERSION  The version that it has.
//   EDGEJOBS_TEST_FUSE     A file with a number, which falls by one before and after each step. The agent
//   kills
//                          itself when it reaches zero. The count goes on across restarts.
//
// A step is a rename or the start of a command: whatever else a change does is invisible until the next of
// these.
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <string_view>

namespace {

void BurnFuse() {
  const char* path = std::getenv("EDGEJOBS_TEST_FUSE");
  if (path == nullptr) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const int saved_errno = errno;
  if (int left = 0; std::ifstream(path) >> left && left > 0) {
    std::ofstream(path) << left - 1;
    if (left == 1) kill(getpid(), SIGKILL);
  }
  errno = saved_errno;
}

template <typename Call>
int Step(Call call) {
  BurnFuse();
  const int result = call();
  BurnFuse();
  return result;
}

}  // namespace

int RealRename(const char* from, const char* to) asm("__real_rename");
int Rename(const char* from, const char* to) asm("__wrap_rename");
int Rename(const char* from, const char* to) {
  return Step([&] { return RealRename(from, to); });
}

using Exchanger = int(int, const char*, int, const char*, unsigned);
Exchanger RealExchange asm("__real_renameat2");
Exchanger Exchange asm("__wrap_renameat2");
int Exchange(int one_in, const char* one, int other_in, const char* other, unsigned flags) {
  return Step([&] { return RealExchange(one_in, one, other_in, other, flags); });
}

using Spawner = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                    char* const*, char* const*);
Spawner RealSpawn asm("__real_posix_spawnp");
Spawner Spawn asm("__wrap_posix_spawnp");
int Spawn(pid_t* child, const char* program, const posix_spawn_file_actions_t* files,
          const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
  return Step([&] { return RealSpawn(child, program, files, attributes, arguments, environment); });
}

std::string_view RealVersion() asm("__real__ZN8edgejobs7VersionEv");
std::string_view Version() asm("__wrap__ZN8edgejobs7VersionEv");
std::string_view Version() {
  const char* version = std::getenv("EDGEJOBS_TEST_VERSION");
  return version != nullptr ? version : RealVersion();
}
