#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

constexpr Duration kLongestRun = 10min;
constexpr int kSignalExitBase = 128;
constexpr int kCannotRun = 127;

// Files stand in for pipes, so that neither side ever blocks on the other.
Descriptor MemoryFile(std::string_view content = {}) {
  Descriptor file(memfd_create("stream", MFD_CLOEXEC));
  if (!file || pwrite(file.Get(), content.data(), content.size(), 0) != std::ssize(content)) {
    Must<void>(SystemError("write", "a file in memory"));
  }
  return file;
}

Descriptor OutputFile(const std::string& path) {
  Descriptor file = path.empty() ? MemoryFile()
                                 : Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kPrivateFile));
  if (!file || fcntl(file.Get(), F_SETFL, O_APPEND) != 0) Must<void>(SystemError("open", path));
  return file;
}

std::string ContentOf(const Descriptor& file) {
  std::string content;
  std::array<char, 65536> block{};
  while (true) {
    const ssize_t count = pread(file.Get(), block.data(), block.size(), std::ssize(content));
    if (count <= 0) return content;
    content.append(block.data(), count);
  }
}

std::vector<std::string> EnvironmentWith(const StringMap& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains(Split(*entry, '=').front())) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> PointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

// Runs between fork and exec, where nothing may allocate.
[[noreturn]] void BecomeChild(pid_t parent, std::array<int, 3> streams, char** argv, char** environment) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotRun);
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGPIPE}) signal(number, SIG_DFL);
  for (int stream = 0; stream < std::ssize(streams); ++stream) dup2(streams[stream], stream);
  environ = environment;
  execvp(argv[0], argv);
  perror(argv[0]);
  _exit(kCannotRun);
}

}  // namespace

Process::Process(const Argv& argv, const ProcessOptions& options)
    : command_(Join(argv, " ")), output_(OutputFile(options.log_path)) {
  if (options.split_output) errors_ = OutputFile("");
  const Descriptor input = MemoryFile(options.input);
  Argv arguments = argv;
  std::vector<std::string> environment = EnvironmentWith(options.environment);
  std::vector<char*> argument_pointers = PointersTo(arguments);
  std::vector<char*> environment_pointers = PointersTo(environment);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) Must<void>(SystemError("start", command_));
  if (pid_ == 0) {
    BecomeChild(parent, {input.Get(), output_.Get(), errors_ ? errors_.Get() : output_.Get()},
                argument_pointers.data(), environment_pointers.data());
  }
}

void Process::Reap(int wait_flags) {
  int status = 0;
  if (exit_code_ || waitpid(pid_, &status, wait_flags) != pid_) return;
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status);
}

bool Process::IsRunning() {
  Reap(WNOHANG);
  return !exit_code_;
}

void Process::Signal(int signal) {
  if (IsRunning()) kill(pid_, signal);
}

int Process::Wait(Duration deadline) {
  // Unlike Eventually, this never pauses for long: tests run many short commands.
  constexpr useconds_t kPauseMicroseconds = 3000;
  const Instant end = ReadClocks().instant + deadline;
  while (IsRunning()) {
    if (ReadClocks().instant >= end) {
      throw std::runtime_error(fmt::format("`{}` has not ended:\n{}{}", command_, Output(), Errors()));
    }
    usleep(kPauseMicroseconds);
  }
  return *exit_code_;
}

int Process::Stop() {
  Signal(SIGTERM);
  return Wait();
}

int Process::Kill() {
  if (IsRunning()) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
  }
  Reap(0);
  return exit_code_.value_or(kSignalExitBase + SIGKILL);
}

std::string Process::Output() const { return ContentOf(output_); }

std::string Process::Errors() const { return ContentOf(errors_); }

bool Process::EventuallyPrints(std::string_view text) const {
  return Eventually([&] { return (Output() + Errors()).find(text) != std::string::npos; });
}

Outcome Run(const Argv& argv, std::string_view input, const StringMap& environment) {
  Process process(argv, {.input = std::string(input), .environment = environment, .split_output = true});
  const int exit_code = process.Wait(kLongestRun);
  return {exit_code, process.Output(), process.Errors()};
}

std::string MustRun(const Argv& argv, std::string_view input, const StringMap& environment) {
  const Outcome outcome = Run(argv, input, environment);
  if (outcome.exit_code == 0) return outcome.out;
  throw std::runtime_error(fmt::format("`{}` exited with {}:\n{}{}", Join(argv, " "), outcome.exit_code,
                                       outcome.out, outcome.err));
}

Argv Concat(Argv first, const Argv& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<std::string> Words(std::string_view text, char separator) {
  std::vector<std::string> words;
  for (const std::string_view piece : Split(text, separator)) {
    if (!piece.empty()) words.emplace_back(piece);
  }
  return words;
}

}  // namespace edgejobs::test
