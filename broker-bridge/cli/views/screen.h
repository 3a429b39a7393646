#pragma once

#include <termios.h>

#include <optional>
#include <string>

#include "broker-bridge/cli/views/styled_text.h"

// The adapter for the terminal on standard output.
namespace edgejobs::cli {

// Writes at once, so that a pipe gets each line as it comes, and in order with standard error.
void Print(std::string_view text);

// From the window's size, NO_COLOR, TERM and the locale.
Display StdoutDisplay();

// Whether standard output is a terminal that can move its cursor, and that we are in the foreground of.
bool CanRedraw();

// Shows one frame after another in the same place, below what the terminal held. While it shows one, the
// cursor is hidden and typing is not echoed.
class Screen {
 public:
  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { Release(); }

  // The most lines that a frame may have now.
  static size_t Height();

  // Does nothing while we are in the background.
  void Show(const std::string& frame);
  // The window has another size, so the terminal may have rearranged the frame.
  void Invalidate() { stale_ = true; }
  // Leaves the frame where it is, and the terminal as it was found. A later frame goes below.
  void Release();

 private:
  std::optional<termios> saved_;  // Set while we hold the terminal.
  std::string frame_;
  bool stale_ = false;
};

}  // namespace edgejobs::cli
