#include "tests/simulation/parts/disk.h"

namespace edgejobs::simulation {

runner::Memory Disk::Load() const {
  runner::Memory memory{.bytes_pulled = written_.bytes_pulled, .plans = written_.plans};
  for (const auto& [key, entry] : written_.open) memory.open.push_back(entry);
  for (const auto& [key, result] : written_.closed) memory.closed.push_back(key);
  return memory;
}

void Disk::Write(const runner::Save& save) {
  written_.open[runner::KeyOf(save.entry.result.run)] = save.entry;
  written_.bytes_pulled = save.bytes_pulled;
}

void Disk::Write(const runner::Archive& archive) {
  const runner::RunKey key = runner::KeyOf(archive.entry.result.run);
  written_.open.erase(key);
  written_.closed[key] = archive.entry.result;
}

}  // namespace edgejobs::simulation
