#pragma once

#include <string>

#include "broker-bridge/cli/output.h"
#include "broker-bridge/cli/views/line_printer.h"
#include "broker-bridge/cli/views/screen.h"

namespace edgejobs::cli {

// Shows a job that is being followed in the form that suits standard output: frames on a terminal, lines
// elsewhere, or one document at the end.
class Presenter {
 public:
  explicit Presenter(const Output& output);

  // `warning` is about the watching itself, and empty if all is well. Showing the same again prints nothing.
  void Show(const JobView& view, const std::string& warning);
  // Gives the terminal back, until the next Show.
  void Pause() { screen_.Release(); }
  void OnResize() { screen_.Invalidate(); }
  void Finish(const JobView& view);

 private:
  enum class Form { kFrames, kLines, kDocument };

  const Output& output_;
  const Form form_;
  Screen screen_;
  LinePrinter printer_;
  std::string warning_;
};

}  // namespace edgejobs::cli
