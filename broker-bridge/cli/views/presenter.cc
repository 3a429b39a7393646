#include "broker-bridge/cli/views/presenter.h"

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/frame.h"
#include "common/base/clock.h"
#include "common/base/table.h"

namespace edgejobs::cli {

Presenter::Presenter(const Output& output)
    : output_(output),
      form_(output.IsDocument() ? Form::kDocument
            : CanRedraw()       ? Form::kFrames
                                : Form::kLines),
      printer_(output.IsWide()) {}

void Presenter::Show(const JobView& view, const std::string& warning) {
  const WallTime now = ReadClocks().wall;
  Look look = LookOfOutput();
  if (form_ == Form::kFrames) return screen_.Show(DrawFrame(view, {look, Screen::Height(), now, warning}));
  if (form_ == Form::kLines) {
    look.width = SIZE_MAX;
    Print(Paint(printer_.Tell(view, now), look));
  }
  if (std::exchange(warning_, warning) != warning && !warning.empty())
    fmt::print(stderr, "warning: {}\n", Printable(warning));
}

void Presenter::Finish(const JobView& view) {
  Show(view, "");
  screen_.Release();
  if (form_ == Form::kDocument) output_.Print(JobDocument(view));
  if (output_.IsWide() && !view.nodes.empty()) Print("\n" + ListNodes(view, LookOfOutput()));
  std::fflush(stdout);
}

}  // namespace edgejobs::cli
