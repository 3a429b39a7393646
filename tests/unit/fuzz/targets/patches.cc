#include "common/base/text.h"
#include "common/patch/reader.h"
#include "common/protocol/transfer.h"
#include "tests/support/process.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

constexpr int64_t kTarBytes = 12;

// It has every file, and each has eight bytes.
class WatchedFiles final : public patch::OldFiles {
 public:
  Result<> Open(const std::string& path) override {
    Require(!path.starts_with('/') && path.find('\0') == std::string::npos &&
                std::ranges::count(Split(path, '/'), "..") == 0,
            "a path stays inside the image");
    is_open_ = true;
    return {};
  }

  Result<> Read(int64_t offset, std::span<char> buffer) override {
    Require(is_open_ && offset >= 0 && std::ssize(buffer) <= kTarBytes,
            "a read is of an open file, and within the tar's size");
    std::ranges::fill(buffer, 'o');
    return offset + std::ssize(buffer) <= 8 ? Result<>() : Invalid("too short");
  }

 private:
  bool is_open_ = false;
};

template <auto kApply>
bool CheckPatch(std::string_view input) {
  // Pieces end anywhere.
  const patch::Source source = [&] {
    const std::string_view piece = input.substr(0, 1 + input.size() % 7);
    input.remove_prefix(piece.size());
    return piece;
  };
  WatchedFiles files;
  int64_t written = 0;
  const Result<> applied = kApply(source, files, kTarBytes, [&](std::string_view bytes) -> Result<> {
    written += std::ssize(bytes);
    Require(written <= kTarBytes, "a patch writes no more than its tar");
    return {};
  });
  Require(!applied || written == kTarBytes, "a patch that succeeds has written its whole tar");
  return applied.has_value();
}

bool CheckRate(std::string_view input) {
  const auto rate = protocol::ParseRate(input);
  Require(!rate || (*rate >= protocol::kRateMin && *rate < protocol::kNoLimit), "a rate is a limit");
  return rate.has_value();
}

}  // namespace

std::vector<Target> TransferTargets() {
  using std::string_literals::operator""s;
  // Three literal bytes, six from a/b with one changed, and three more after a step back.
  const std::string blocks = "\x0b\1\1\3"s + "\x0c\x1a\3a/b\2\1\x0d\x09\0"s + "\2" + "\5" + "new";
  return {{"patch-blocks", CheckPatch<patch::ApplyBlocks>, {blocks}},
          {"patch", CheckPatch<patch::Apply>, {test::MustRun({"xz", "-0", "--check=none"}, blocks)}},
          {"rate", CheckRate, {"200Ki", "1.5M", "50000"}}};
}

}  // namespace edgejobs::fuzz
