#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/process.h"

struct VTerm;

namespace edgejobs::test {

// A program on a real pseudo-terminal, and the screen that libvterm makes of its output. The program is
// killed when this goes. A wait that fails throws, and shows the screen.
class Terminal {
 public:
  struct Cell {
    std::string text;
    int colour = -1;  // One of the eight ANSI colours, or the default.
    bool bold = false;
  };

  // It is an xterm in a UTF-8 locale, unless `environment` says otherwise. Its first line has the command.
  Terminal(const Argv& argv, const StringMap& environment, int rows = 24, int columns = 80);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  void Type(std::string_view keys);
  void Signal(int signal) const;
  void Resize(int rows, int columns);

  // These read the output meanwhile. Await returns the screen, and Wait the exit code or 128 plus the signal.
  void Until(std::string_view what, const std::function<bool()>& holds);
  std::string Await(std::string_view text);
  int Wait();

  // Without the spaces that end a line or the empty lines that end the screen.
  std::string Screen() const;
  std::vector<Cell> Row(int row) const;
  // Every byte that the program has written.
  const std::string& Output() const { return output_; }
  int LinesScrolledAway() const { return lines_scrolled_away_; }
  bool ShowsCursor() const { return shows_cursor_; }
  bool Echoes() const;
  bool IsStopped() const;

 private:
  void Read();

  VTerm* model_;
  Descriptor master_;
  pid_t pid_ = -1;
  std::optional<int> exit_code_;
  std::string output_;
  int lines_scrolled_away_ = 0;
  bool shows_cursor_ = true;
};

}  // namespace edgejobs::test
