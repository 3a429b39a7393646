#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// Whether one of a run's time windows is open for a node: in the window's own time zone, or in each node's.
class Windows {
 public:
  // `window` is a member of the run's policy.
  Windows(const RunView& run, const std::optional<api::Window>& window) : run_(run), window_(window) {}

  // Reads the clock. The answer rises whenever the window has opened or closed in any zone.
  uint64_t Refresh();
  void OnEdit() { zones_.clear(); }

  // As of the last Refresh. Nothing if that depends on a time zone which the node lacks.
  std::optional<bool> IsOpenFor(const std::string& node) const;
  // The next time at which it opens in a zone where it is closed.
  std::optional<WallTime> NextOpening() const;
  Instant NextWake() const;

 private:
  struct Zone {
    api::Window window;
    bool open = false;
    WallTime change;
  };

  const Zone& ZoneOf(const std::string& name, const api::UtcOffset& utc_offset) const;

  const RunView& run_;
  const std::optional<api::Window>& window_;
  mutable std::map<std::string, Zone> zones_;  // Those that have been asked about.
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
