#include "common/base/files.h"

#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs {
namespace {

mode_t ModeOf(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode & 0777 : 0;
}

TEST(Files, ReplacingSetsContentAndMode) {
  const test::TempDir folder;
  const std::string path = folder.Path("file");
  ASSERT_TRUE(ReplaceFile(path, "the longer old content", kPublicFile));
  ASSERT_TRUE(ReplaceFile(path, "new", kPrivateFile));
  EXPECT_EQ(ReadFile(path).value(), "new");
  EXPECT_EQ(ModeOf(path), kPrivateFile);
}

TEST(Files, AReplacementIsClosedBeforeItGetsItsName) {
  const test::TempDir folder;
  const Descriptor watch(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watch.Get(), folder.Path().c_str(), IN_CLOSE_WRITE | IN_MOVED_TO), 0);
  ASSERT_TRUE(ReplaceFile(folder.Path("program"), "#!/bin/sh\n", 0755));
  alignas(inotify_event) std::array<char, 512> events{};
  ASSERT_GT(read(watch.Get(), events.data(), events.size()), 0);
  EXPECT_EQ(reinterpret_cast<const inotify_event*>(events.data())->mask, IN_CLOSE_WRITE);
}

TEST(Files, AFailedReplacementLeavesNothingBehind) {
  const test::TempDir folder;
  folder.Write("taken/inner", "");
  EXPECT_FALSE(ReplaceFile(folder.Path("taken"), "content", kPrivateFile));
  EXPECT_EQ(test::MustRun({"ls", "-A", folder.Path()}), "taken\n");
}

TEST(Files, ReadingHasALimitAndNamesThePath) {
  const test::TempDir folder;
  const std::string path = folder.Write("file", std::string(1024, 'x'));
  EXPECT_TRUE(ReadFile(path, 1024));
  EXPECT_EQ(ReadFile(path, 1023).error().kind, ErrorKind::kInvalid);
  EXPECT_EQ(ReadFile(folder.Path()).error().kind, ErrorKind::kInvalid);
  const Error missing = ReadFile(path + "-not").error();
  EXPECT_EQ(missing.kind, ErrorKind::kNotFound);
  EXPECT_EQ(missing.message, "cannot read " + path + "-not: No such file or directory");
}

TEST(Files, MakesADirectoryWithItsParents) {
  const test::TempDir folder;
  ASSERT_TRUE(MakeDirectory(folder.Path("a/b/"), 0700));
  EXPECT_EQ(ModeOf(folder.Path("a/b")), 0700);
  EXPECT_TRUE(MakeDirectory(folder.Path("a/b"), 0700));
}

TEST(Files, AFileIsNotTakenForADirectory) {
  const test::TempDir folder;
  const std::string path = folder.Write("file", "");
  const auto made = MakeDirectory(path, 0700);
  ASSERT_FALSE(made);
  EXPECT_EQ(made.error().message, path + " is not a directory");
}

TEST(Files, FolderOfDropsTheLastComponent) {
  EXPECT_EQ(DirectoryOf("/a/b/"), "/a");
  EXPECT_EQ(DirectoryOf("/a"), "/");
  EXPECT_EQ(DirectoryOf("/"), "/");
  EXPECT_EQ(DirectoryOf("a"), ".");
}

}  // namespace
}  // namespace edgejobs
