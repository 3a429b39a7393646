#include <gmock/gmock.h>

#include "broker-bridge/cli/delta/patch_writer.h"
#include "common/base/random.h"
#include "tests/support/must.h"
#include "tests/support/raw_image.h"

namespace edgejobs::cli {
namespace {

using test::RandomBytes;

std::string TarOfFiles(const StringMap& files, const std::string& format = "pax") {
  const test::TempDir folder;
  for (const auto& [path, content] : files) folder.Write(path, content);
  return test::MustRun({"tar", "--create", "--format", format, "--directory", folder.Path(), "."});
}

// It has been applied once, and gave the tar.
std::string PatchFor(const std::string& tar, const StringMap& old_files) {
  const FileTree tree(old_files.begin(), old_files.end());
  std::string patch;
  test::Must(WritePatch(tar, tree, [&](std::string_view bytes) -> Result<> {
    patch += bytes;
    return {};
  }));
  test::Must(CheckPatch(patch, tree, tar));
  return patch;
}

TEST(Patches, RebuildAnyEditAndCostLittleMoreThanWhatIsNew) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const std::string before =
        RandomBytes(random.Below(200'000), seed) + std::string(random.Below(50'000), '\0');
    std::string after = before;
    size_t new_bytes = 0;
    for (uint64_t edits = random.Below(12); edits > 0; --edits) {
      const size_t length = random.Below(3000);
      const bool is_new = random.Below(2) == 0;
      const std::string piece =
          is_new ? RandomBytes(length, random.Next()) : before.substr(random.Below(before.size()), length);
      new_bytes += is_new ? length : 0;
      const size_t place = random.Below(after.size() + 1);
      after.replace(place, random.Below(3000), piece);
    }
    const std::string name = std::string(random.Below(200), 'd') + "é/app";
    EXPECT_LT(PatchFor(TarOfFiles({{name, after}}, seed % 2 == 0 ? "pax" : "gnu"), {{name, before}}).size(),
              new_bytes * 11 / 10 + 1200)
        << "seed " << seed;
  }
}

TEST(Patches, FindFilesThatHaveMovedOrHaveANewVersionInTheirName) {
  const std::string library = RandomBytes(100'000, 1);
  const std::string bundle = RandomBytes(100'001, 2);
  const std::string moved = RandomBytes(100'002, 3);
  const std::string tar = TarOfFiles(
      {{"lib/libtill.so.1.10", library + "x"}, {"www/main.9f8e7d6c.js", "x" + bundle}, {"opt/new", moved}});
  EXPECT_LT(
      PatchFor(tar, {{"lib/libtill.so.1.9", library}, {"www/main.0a1b2c3d.js", bundle}, {"srv/old", moved}})
          .size(),
      1500);
}

TEST(Patches, FindAChangedFileByAnotherOfItsLinksOrByItsSize) {
  const std::string linked = RandomBytes(100'000, 1);
  const std::string renamed = RandomBytes(200'000, 2);
  const test::TempDir folder;
  test::MustRun({"ln", folder.Write("first", linked + "x"), folder.Path("second")});
  folder.Write("other", "x" + renamed.substr(1));
  const std::string tar =
      test::MustRun({"tar", "--create", "--sort=name", "--directory", folder.Path(), "."});
  EXPECT_LT(PatchFor(tar, {{"second", linked}, {"old", renamed}}).size(), 1500);
}

TEST(Patches, UseNoFileThatALaterLayerHides) {
  const std::string lower = TarOfFiles({{"a/gone", "1"}, {"b/below", "2"}, {"c/inner", "3"}, {"kept", "4"}});
  const std::string upper =
      TarOfFiles({{"a/.wh.gone", ""}, {"b/.wh..wh..opq", ""}, {"b/above", "5"}, {"c", "6"}});
  FileTree tree;
  for (const std::string* tar : {&lower, &upper}) AddLayer(test::Must(ListTar(*tar)), tree);
  EXPECT_EQ(tree, (FileTree{{"b/above", "5"}, {"c", "6"}, {"kept", "4"}}));
}

std::string RefusalOf(const std::string& blocks, std::string_view tar, const std::string& xz_option = "-0") {
  const Result<> checked = CheckPatch(test::MustRun({"xz", xz_option}, blocks), {{"app", "abcdef"}}, tar);
  return checked ? "none" : checked.error().message;
}

// A block whose one step opens `path`, and copies two bytes from its start.
std::string CopyFrom(const std::string& path) {
  const char size = static_cast<char>(path.size());
  return std::string{static_cast<char>(size + 4), 0, 0, 0, 0x0a, size} + path + std::string(2, '\0');
}

TEST(Patches, CannotLeaveTheOldImageOrPassTheirBounds) {
  using testing::HasSubstr;
  EXPECT_EQ(RefusalOf(CopyFrom("app"), "ab"), "none");
  for (const std::string& path : test::Argv{"../app", "/app", "x/../app", std::string("app\0x", 5), ""})
    EXPECT_THAT(RefusalOf(CopyFrom(path), "ab"), HasSubstr("outside the image")) << path;
  EXPECT_THAT(RefusalOf(CopyFrom("app"), "a"), HasSubstr("past the layer's end"));
  EXPECT_THAT(RefusalOf(CopyFrom("app") + CopyFrom("app"), "ab"), HasSubstr("past the layer's end"));
  EXPECT_THAT(RefusalOf(CopyFrom("app"), "abc"), HasSubstr("ends too soon"));
  EXPECT_THAT(RefusalOf(std::string("\1\0\0\xff\xff\xff\x7f", 7), "ab"), HasSubstr("too large"));
  EXPECT_THAT(RefusalOf(CopyFrom("app"), "ab", "--lzma2=preset=0,dict=32MiB"), HasSubstr("more memory"));
}

}  // namespace
}  // namespace edgejobs::cli
