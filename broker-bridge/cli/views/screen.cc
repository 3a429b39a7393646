#include "broker-bridge/cli/views/screen.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/base/environment.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr std::string_view kHideCursor = "\x1b[?25l";
constexpr std::string_view kShowCursor = "\x1b[?25h";
constexpr std::string_view kStopWrapping = "\x1b[?7l";
constexpr std::string_view kWrap = "\x1b[?7h";
constexpr std::string_view kEraseRestOfLine = "\x1b[K";
constexpr std::string_view kEraseRestOfScreen = "\x1b[J";

// A serial line reports no size.
winsize Window() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {24, 80};
  return size;
}

bool SupportsAnsi() {
  return isatty(STDOUT_FILENO) != 0 && !EnvironmentVariable("TERM").empty() &&
         EnvironmentVariable("TERM") != "dumb";
}

bool LocaleIsUtf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = ToLower(EnvironmentVariable(name));
    if (!locale.empty())
      return locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
  }
  return false;
}

// A terminal that draws a character wider than we count it must not wrap the line.
std::string Overwriting(std::string_view frame) {
  std::string text = fmt::format("\r{}", kStopWrapping);
  for (const char c : frame) {
    if (c == '\n') text += kEraseRestOfLine;
    text += c;
  }
  return fmt::format("{}{}{}", text, kEraseRestOfScreen, kWrap);
}

}  // namespace

void Print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

Display StdoutDisplay() {
  if (isatty(STDOUT_FILENO) == 0) return {};
  // Terminals disagree on what erasing does after a character in the last column.
  return {.width = std::max<size_t>(Window().ws_col - 1, 1),
          .colour = SupportsAnsi() && EnvironmentVariable("NO_COLOR").empty(),
          .symbols = LocaleIsUtf8(),
          .ascii_only = !LocaleIsUtf8()};
}

bool CanRedraw() {
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);  // It fails for a terminal that does not control us.
  return SupportsAnsi() && (foreground < 0 || foreground == getpgrp());
}

size_t Screen::Height() { return std::max<size_t>(Window().ws_row - 1, 1); }

// The cursor rests at the frame's start, because that stays put when a resize rewraps the lines below it.
void Screen::Show(const std::string& frame) {
  if (!CanRedraw() || (frame == frame_ && !stale_)) return;
  std::string text;
  if (!saved_) {
    tcgetattr(STDOUT_FILENO, &saved_.emplace());
    termios quiet = *saved_;
    quiet.c_lflag &= ~tcflag_t{ECHO | ECHONL};
    tcsetattr(STDOUT_FILENO, TCSANOW, &quiet);
    text = kHideCursor;
  }
  if (std::exchange(stale_, false)) text += fmt::format("\r{}", kEraseRestOfScreen);
  frame_ = frame;
  Print(fmt::format("{}{}\x1b[{}A", text, Overwriting(frame), std::ranges::count(frame, '\n')));
}

void Screen::Release() {
  if (!saved_) return;
  Print(fmt::format("{}{}", Overwriting(std::exchange(frame_, "")), kShowCursor));
  tcsetattr(STDOUT_FILENO, TCSANOW, &*saved_);
  saved_.reset();
}

}  // namespace edgejobs::cli
