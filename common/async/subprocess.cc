#include "common/async/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include <sys/socket.h>
#include "common/base/clock.h"
#include "common/base/files.h"

namespace edgejobs {
namespace {

// Devices' kernels may lack pidfd, so an exit and a stop request are looked for at this interval.
constexpr Duration kCheckInterval = 10ms;
constexpr size_t kPipeBytes = size_t{64} << 10;
constexpr int kSignalExitBase = 128;

// Collects one of the child's output streams.
struct Capture {
  Descriptor ours;
  Descriptor theirs;
  std::string text;

  bool Open() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
    return fcntl(ours.Get(), F_SETFL, O_NONBLOCK) == 0;
  }

  // One read empties a full pipe.
  void Read(size_t bytes_max) {
    if (!ours) return;
    std::string chunk(kPipeBytes, '\0');
    const ssize_t count = read(ours.Get(), chunk.data(), chunk.size());
    if (count == 0) ours = Descriptor();
    if (count > 0) text.append(chunk, 0, count);
    if (text.size() > bytes_max) text.erase(0, text.size() - bytes_max);
  }
};

// A file in memory, unlike a pipe, can neither block us nor raise SIGPIPE.
Descriptor FileHolding(std::string_view content) {
  Descriptor file(memfd_create("input", MFD_CLOEXEC));
  if (!file || pwrite(file.Get(), content.data(), content.size(), 0) != std::ssize(content)) {
    return Descriptor();
  }
  return file;
}

std::vector<std::string> EnvironmentWith(const StringMap& overrides) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!overrides.contains(text.substr(0, text.find('=')))) entries.emplace_back(text);
  }
  for (const auto& [name, value] : overrides) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> Spawn(const Command& command, int input, int output, int errors) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  if (!command.share_errors) posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  // We block SIGTERM and ignore SIGPIPE, and a child would inherit both.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = EnvironmentWith(command.environment);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, arguments.front().c_str(), &files, &attributes,
                                   Pointers(arguments).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure == 0) return child;
  errno = failure;
  return SystemError("run", command.arguments.front());
}

void KillGroup(pid_t leader) {
  kill(-leader, SIGKILL);
  kill(leader, SIGKILL);  // It may have left its group.
  while (waitpid(leader, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

Result<CommandOutcome> RunCommand(const Command& command, const std::stop_token& stop) {
  if (command.arguments.empty()) return Invalid("the command is empty");
  const std::string& program = command.arguments.front();
  const Descriptor input = FileHolding(command.input);
  Capture output;
  Capture errors;
  if (!input || !output.Open() || !errors.Open()) return SystemError("run", program);
  const Result<pid_t> child = Spawn(command, input.Get(), output.theirs.Get(), errors.theirs.Get());
  if (!child) return Forward(child);
  output.theirs = Descriptor();
  errors.theirs = Descriptor();

  const Instant deadline = ReadClocks().instant + command.timeout;
  while (!stop.stop_requested() && ReadClocks().instant < deadline) {
    std::array<pollfd, 2> streams{{{output.ours.Get(), POLLIN, 0}, {errors.ours.Get(), POLLIN, 0}}};
    poll(streams.data(), streams.size(), static_cast<int>(kCheckInterval.count()));
    int status = 0;
    const pid_t ended = waitpid(*child, &status, WNOHANG);
    if (ended < 0) return SystemError("wait for", program);
    output.Read(command.output_bytes_max);
    errors.Read(command.output_bytes_max);
    if (ended == 0) continue;
    return CommandOutcome{WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status),
                          std::move(output.text), std::move(errors.text)};
  }
  KillGroup(*child);
  if (stop.stop_requested()) return Fail(ErrorKind::kUnavailable, "{} was cancelled", program);
  return Fail(ErrorKind::kUnavailable, "{} did not finish within {} s, and was killed", program,
              WholeSeconds(command.timeout));
}

Coprocess::Coprocess(EventLoop& loop, const std::vector<std::string>& arguments, Callbacks callbacks)
    : program_(arguments.front()),
      callbacks_(std::move(callbacks)),
      watch_(loop, [this] { Read(); }),
      guard_(loop) {
  std::array<int, 2> ends{-1, -1};
  const bool is_paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  child_ = is_paired ? Spawn({.arguments = arguments, .share_errors = true}, theirs.Get(), theirs.Get(), -1)
                     : SystemError("run", program_);
  if (child_) {
    watch_.Set(socket_.Get(), DescriptorWatch::For::kReading);
  } else {
    guard_.Post([on_end = callbacks_.on_end, error = child_.error()] { on_end(error); });
  }
}

Coprocess::~Coprocess() {
  watch_.Cancel();
  if (child_) KillGroup(*child_);
}

void Coprocess::Send(std::string line) {
  line += '\n';
  if (child_ &&
      send(socket_.Get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL) != std::ssize(line))
    kill(*child_, SIGKILL);
}

void Coprocess::Read() {
  std::array<char, 4096> chunk{};
  const ssize_t count = recv(socket_.Get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  const Callbacks callbacks = callbacks_;
  if (count <= 0 || unread_.size() > kPipeBytes) {
    watch_.Cancel();
    return callbacks.on_end(Invalid("{} has ended unexpectedly", program_).value());
  }
  unread_.append(chunk.data(), count);
  const CallbackGuard::Handle owner = guard_.NewHandle();
  for (size_t end = 0; owner.IsAlive() && (end = unread_.find('\n')) != std::string::npos;) {
    const std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    callbacks.on_line(line);
  }
}

}  // namespace edgejobs
