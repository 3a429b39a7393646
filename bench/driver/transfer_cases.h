#pragma once

#include <functional>
#include <string>

#include "tests/support/proxy.h"
#include "tests/support/raw_image.h"

namespace edgejobs::bench {

// Ten real nodes of one site, on a stack of their own. A proxy counts all that the registry sends them.
class RealSite {
 public:
  using Record = std::function<void(std::string quantity, double value)>;

  explicit RealSite(Record record);

  void MeasureColdPull();
  // A hundredth of a random layer changes.
  void MeasureDelta();
  void MeasureLimit();
  void MeasurePatchMemory();
  void MeasureRealUpdates();

 private:
  struct Patch {
    double layer_bytes = 0;
    double patch_bytes = 0;  // Those of the layer, if it saves little.
    double seconds = 0;
  };

  // Gives the name that leads through the proxy.
  std::string Push(const std::string& name, const test::RawImage& image) const;
  // Pushes v1 and v2, with files of 100 MB.
  std::pair<std::string, std::string> PushRandomUpdate(const std::string& repository, size_t files,
                                                       const std::string& compressor) const;
  static test::Argv PullCommand(const std::string& image, const test::Argv& flags);
  // Gives the registry's bytes.
  double Pull(const std::string& image, const test::Argv& flags) const;
  static Patch MakePatch(const std::string& image, const std::string& base);
  void RemoveImages() const;

  const Record record_;
  const test::Stack stack_;
  test::Proxy registry_{stack_.Env("REGISTRY")};
};

}  // namespace edgejobs::bench
