#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <thread>

#include "edgecore/journal/journal.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {
namespace {

using journal::Journal;
using testing::HasSubstr;

runner::Entry EntryOf(const std::string& uid) {
  return {.result = {.run = {{.name = "job", .uid = uid}, 1}, .attempt = "a1"}};
}

std::string ErrorOf(const Result<>& result) { return result ? "" : result.error().message; }

// Runs `test` on a thread that alone sees a small file system over a new folder.
void OnSmallDisk(const std::function<void(const std::string&)>& test) {
  const TempDir folder;
  std::thread([&] {
    ASSERT_EQ(unshare(CLONE_NEWNS), 0);
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    ASSERT_EQ(mount("tmpfs", folder.Path().c_str(), "tmpfs", 0, "size=256k"), 0);
    EXPECT_NO_THROW(test(folder.Path()));
    umount2(folder.Path().c_str(), MNT_DETACH);
  }).join();
}

void Remount(const std::string& folder, unsigned long flags) {
  ASSERT_EQ(mount(nullptr, folder.c_str(), nullptr, MS_REMOUNT | flags, nullptr), 0);
}

TEST(BadDisk, AFullDiskIsNamedAndTheJournalRecovers) {
  OnSmallDisk([](const std::string& folder) {
    Must(Must(Journal::Open(folder)).Save(EntryOf("a"), 0));
    int fillers = 0;
    while (ReplaceFile(fmt::format("{}/{}", folder, fillers), std::string(4096, 'x'), kPrivateFile))
      ++fillers;

    Journal journal = Must(Journal::Open(folder));
    EXPECT_EQ(Must(journal.Load()).open.size(), 1);
    EXPECT_THAT(ErrorOf(journal.Save(EntryOf("b"), 0)), HasSubstr("the disk is full"));
    while (fillers > 0) unlink(fmt::format("{}/{}", folder, --fillers).c_str());
    Must(journal.Save(EntryOf("b"), 0));
    EXPECT_EQ(Must(journal.Load()).open.size(), 2);
  });
}

TEST(BadDisk, AReadOnlyDiskIsNamedAndTheJournalRecovers) {
  OnSmallDisk([](const std::string& folder) {
    // First with no journal yet, then with one.
    for (const size_t entries : {0, 1}) {
      Remount(folder, MS_RDONLY);
      Journal journal = Must(Journal::Open(folder));
      EXPECT_EQ(Must(journal.Load()).open.size(), entries);
      EXPECT_THAT(ErrorOf(journal.Save(EntryOf("a"), 0)), HasSubstr("ead-only"));
      Remount(folder, 0);
      Must(journal.Save(EntryOf("a"), 0));
    }
  });
}

}  // namespace
}  // namespace edgejobs::test
