// Starts the agent, and gives a new one a single trial. It uses only the C library, so that no upgrade of
// another library can break it. contract.h describes its files.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "edgecore/launcher/contract.h"

namespace edgejobs::launcher {
namespace {

constexpr int kExitUsage = 2;
constexpr int kExitCannotRun = 127;
constexpr int kSignalExitBase = 128;

using Text = std::array<char, PATH_MAX>;

struct Record {
  char bank = kInstalledBank;
  unsigned seconds = 0;
};

struct Ending {
  int status = 0;  // As waitpid gives it.
  bool stopped = false;
  bool timed_out = false;
};

class Launcher {
 public:
  Launcher(const char* banks, char** command) : banks_(banks), command_(command) {
    sigemptyset(&signals_);
    for (const int signal : std::array{SIGCHLD, SIGALRM, SIGTERM, SIGINT}) sigaddset(&signals_, signal);
    // If our parent ignored SIGCHLD, we would never hear of the agent's end.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    sigprocmask(SIG_BLOCK, &signals_, &first_mask_);
  }

  int Run() const {
    FailTrial("the device or the launcher restarted during its trial");
    for (;;) {
      Record record;
      const bool on_trial = Move(kRequested, kTrying) && Read(kTrying, record);
      if (!on_trial && !Read(kCurrent, record) && Has(kCurrent)) {
        dprintf(STDERR_FILENO, "edgejobs-launcher: cannot read %s, so the installed agent runs\n",
                PathOf(kCurrent).data());
      }
      const pid_t agent = Spawn(record.bank, on_trial);
      if (agent < 0) return kExitCannotRun;
      alarm(on_trial ? record.seconds : 0);
      const Ending ending = Wait(agent);
      alarm(0);

      const int code =
          WIFEXITED(ending.status) ? WEXITSTATUS(ending.status) : kSignalExitBase + WTERMSIG(ending.status);
      const bool failed = FailTrial(Explain(ending, record).data());
      if (ending.stopped) return code == kExitRestart ? 0 : code;
      // Any other end is for the service manager to handle, with its own limits and delays.
      if (!failed && !ending.timed_out && code != kExitRestart) return code;
    }
  }

 private:
  Text PathOf(const char* name) const {
    Text path{};
    static_cast<void>(snprintf(path.data(), path.size(), "%s/%s", banks_, name));
    return path;
  }

  bool Has(const char* name) const { return access(PathOf(name).data(), F_OK) == 0 || errno == EIO; }

  bool Read(const char* name, Record& record) const {
    const int file = open(PathOf(name).data(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Text line{};
    const ssize_t count = read(file, line.data(), line.size() - 1);
    close(file);
    if (count < 5 || line[0] != '0' + kRecordVersion || strchr("ab-", line[2]) == nullptr) return false;
    record = {line[2], static_cast<unsigned>(strtoul(&line[4], nullptr, 10))};
    return true;
  }

  bool Move(const char* from, const char* to) const {
    if (rename(PathOf(from).data(), PathOf(to).data()) != 0) return false;
    if (const int directory = open(banks_, O_RDONLY | O_DIRECTORY | O_CLOEXEC); directory >= 0) {
      fsync(directory);
      close(directory);
    }
    return true;
  }

  // Gives whether there was an uncommitted trial and it is now over.
  bool FailTrial(const char* cause) const {
    if (!Has(kTrying)) return false;
    const int file = open(PathOf(kCause).data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0) {
      dprintf(file, "%s", cause);
      fsync(file);
      close(file);
    }
    dprintf(STDERR_FILENO, "edgejobs-launcher: going back to the earlier agent: %s\n", cause);
    return Move(kTrying, kFailed);
  }

  static Text Explain(const Ending& ending, const Record& record) {
    Text text{};
    const auto say = [&](const char* what, unsigned number, const char* unit) {
      static_cast<void>(snprintf(text.data(), text.size(), "%s %u%s", what, number, unit));
    };
    if (ending.timed_out) {
      say("it hung, or was not committed within", record.seconds, " s");
    } else if (WIFSIGNALED(ending.status)) {
      say("it was ended by signal", WTERMSIG(ending.status), "");
    } else {
      say(ending.stopped ? "it was stopped during its trial, and exited with code" : "it exited with code",
          WEXITSTATUS(ending.status), "");
    }
    return text;
  }

  pid_t Spawn(char bank, bool on_trial) const {
    const pid_t launcher = getpid();
    const pid_t child = fork();
    if (child < 0) perror("edgejobs-launcher: cannot start the agent");
    if (child != 0) return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(kExitCannotRun);
    sigprocmask(SIG_SETMASK, &first_mask_, nullptr);
    setenv(kBanksVariable, banks_, 1);
    on_trial ? setenv(kTrialVariable, "1", 1) : unsetenv(kTrialVariable);
    if (bank != kInstalledBank) {
      Text program{};
      static_cast<void>(snprintf(program.data(), program.size(), "%s/%c/%s", banks_, bank, kAgentFile));
      Execute(program.data());
      if (on_trial) _exit(kExitCannotRun);
    }
    // For a committed bank that has been damaged, the installed agent is better than none.
    Execute(command_[0]);
    _exit(kExitCannotRun);
  }

  // Returns only if it fails.
  void Execute(char* program) const {
    char* const installed = command_[0];
    command_[0] = program;
    execvp(program, command_);
    dprintf(STDERR_FILENO, "edgejobs-launcher: cannot run %s: %s\n", program, strerror(errno));
    command_[0] = installed;
  }

  Ending Wait(pid_t agent) const {
    Ending ending;
    for (;;) {
      // As a container's first process, the launcher inherits the services that the agent starts.
      for (pid_t ended = 0; (ended = waitpid(-1, &ending.status, WNOHANG)) > 0;) {
        if (ended == agent) return ending;
      }
      const int signal = sigwaitinfo(&signals_, nullptr);
      if (signal == SIGALRM && Has(kTrying)) {
        ending.timed_out = true;
        kill(agent, SIGKILL);
      } else if (signal == SIGTERM || signal == SIGINT) {
        ending.stopped = true;
        kill(agent, SIGTERM);
      }
    }
  }

  const char* banks_;
  char** command_;
  sigset_t signals_{};
  sigset_t first_mask_{};
};

}  // namespace
}  // namespace edgejobs::launcher

int main(int argc, char** argv) {
  if (argc >= 3 && argv[1][0] != '-') return edgejobs::launcher::Launcher(argv[1], argv + 2).Run();
  const bool asked = argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
  dprintf(asked ? STDOUT_FILENO : STDERR_FILENO,
          "Runs the EdgeJobs agent so that jobs can upgrade and reconfigure it.\n"
          "Usage: edgejobs-launcher SLOTS_DIR AGENT [AGENT_ARGUMENT...]\n");
  return asked ? 0 : edgejobs::launcher::kExitUsage;
}
