#include "tests/support/views/terminal.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vterm.h>

#include <array>
#include <csignal>

#include "common/base/text.h"
#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

constexpr int kSignalExitBase = 128;

winsize SizeOf(int rows, int columns) {
  return {static_cast<uint16_t>(rows), static_cast<uint16_t>(columns)};
}

}  // namespace

Terminal::Terminal(const Argv& argv, const StringMap& environment, int rows, int columns)
    : model_(vterm_new(rows, columns)) {
  static const VTermScreenCallbacks kCallbacks{
      .settermprop =
          [](VTermProp property, VTermValue* value, void* self) {
            if (property == VTERM_PROP_CURSORVISIBLE)
              static_cast<Terminal*>(self)->shows_cursor_ = value->boolean != 0;
            return 1;
          },
      .sb_pushline = [](int, const VTermScreenCell*,
                        void* self) { return ++static_cast<Terminal*>(self)->lines_scrolled_away_; }};
  vterm_set_utf8(model_, 1);
  vterm_screen_set_callbacks(vterm_obtain_screen(model_), &kCallbacks, this);
  vterm_screen_reset(vterm_obtain_screen(model_), 1);
  const std::string typed = fmt::format("$ {}\r\n", Join(argv, " "));
  vterm_input_write(model_, typed.data(), typed.size());

  Argv command = {"env", "--default-signal", "TERM=xterm", "LC_ALL=C.UTF-8", "NO_COLOR="};
  for (const auto& [name, value] : environment) command.push_back(fmt::format("{}={}", name, value));
  command = Concat(command, argv);
  std::vector<char*> pointers(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) pointers[i] = command[i].data();
  const winsize size = SizeOf(rows, columns);
  int master = -1;
  pid_ = forkpty(&master, nullptr, nullptr, &size);
  if (pid_ < 0) Must<void>(SystemError("open", "a pseudo-terminal"));
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(execvp(pointers[0], pointers.data()));
  }
  master_ = Descriptor(master);
  fcntl(master, F_SETFD, FD_CLOEXEC);
  fcntl(master, F_SETFL, O_NONBLOCK);
}

Terminal::~Terminal() {
  Signal(SIGKILL);
  if (!exit_code_) waitpid(pid_, nullptr, 0);
  vterm_free(model_);
}

void Terminal::Type(std::string_view keys) {
  if (!WriteAll(master_, keys)) Must<void>(SystemError("write", "the pseudo-terminal"));
}

void Terminal::Signal(int signal) const {
  if (!exit_code_) kill(pid_, signal);
}

void Terminal::Resize(int rows, int columns) {
  Read();
  vterm_set_size(model_, rows, columns);
  // libvterm 0.1 lets the cursor scroll away with its line, and then crashes. A terminal keeps it at the top.
  VTermPos cursor{};
  vterm_state_get_cursorpos(vterm_obtain_state(model_), &cursor);
  if (cursor.row < 0) vterm_input_write(model_, "\x1b[H", 3);
  const winsize size = SizeOf(rows, columns);
  ioctl(master_.Get(), TIOCSWINSZ, &size);
}

void Terminal::Read() {
  // Reaping comes first, so that no output is left unread once there is an exit code.
  if (int status = 0; !exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_)
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status);
  const size_t known = output_.size();
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = read(master_.Get(), block.data(), block.size())) > 0;)
    output_.append(block.data(), count);
  std::string fresh = output_.substr(known);
  // libvterm knows no faint text, so black stands in for it.
  for (size_t at = 0; (at = fresh.find("\x1b[2m", at)) != std::string::npos;) fresh.replace(at + 2, 1, "30");
  vterm_input_write(model_, fresh.data(), fresh.size());
}

void Terminal::Until(std::string_view what, const std::function<bool()>& holds) {
  bool held = false;
  const bool over = Eventually([&] {
    Read();
    // A frame that has turned wrapping off is still on its way.
    const size_t frame = output_.rfind("\x1b[?7");
    held = (frame == std::string::npos || output_.compare(frame, 5, "\x1b[?7h") == 0) && holds();
    return held || exit_code_;
  });
  if (!over || !held) throw std::runtime_error(fmt::format("waited in vain for {}:\n{}", what, Screen()));
}

std::string Terminal::Await(std::string_view text) {
  Until(text, [&] { return Screen().find(text) != std::string::npos; });
  return Screen();
}

int Terminal::Wait() {
  Until("the program to end", [&] { return exit_code_.has_value(); });
  return *exit_code_;
}

std::vector<Terminal::Cell> Terminal::Row(int row) const {
  const VTermScreen* screen = vterm_obtain_screen(model_);
  std::vector<Cell> cells;
  VTermScreenCell cell{};
  for (int column = 0; vterm_screen_get_cell(screen, {row, column}, &cell) != 0; column += cell.width) {
    std::array<char, 32> bytes{};
    const size_t count =
        vterm_screen_get_text(screen, bytes.data(), bytes.size(), {row, row + 1, column, column + 1});
    const bool coloured = !VTERM_COLOR_IS_DEFAULT_FG(&cell.fg) && VTERM_COLOR_IS_INDEXED(&cell.fg);
    cells.push_back({count == 0 ? " " : std::string(bytes.data(), count), coloured ? cell.fg.indexed.idx : -1,
                     cell.attrs.bold != 0});
  }
  return cells;
}

std::string Terminal::Screen() const {
  std::string text;
  for (int row = 0; !Row(row).empty(); ++row) {
    for (const Cell& cell : Row(row)) text += cell.text;
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text.substr(0, text.find_last_not_of('\n') + 1) + '\n';
}

bool Terminal::IsStopped() const {
  siginfo_t change{};
  return waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG | WNOWAIT) == 0 && change.si_pid == pid_;
}

bool Terminal::Echoes() const {
  termios modes{};
  return tcgetattr(master_.Get(), &modes) == 0 && (modes.c_lflag & ECHO) != 0;
}

}  // namespace edgejobs::test
