#include "edgecore/journal/journal.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::journal {
namespace {

using runner::Entry;
using test::Must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Entry Pulling(const std::string& uid) {
  return {.result = {.run = {{.name = "warm", .uid = uid}, 2},
                     .attempt = "a1",
                     .progress = {.actions = {{protocol::Action::kCheck, true, "", "2026-01-01T00:00:00Z"}}},
                     .requirements_met = {"MinFreeDisk"}},
          .spec = {{"disk"}, {"app:v1", "it's"}, 3},
          .sealed_credentials = std::string("\0\xff sealed", 9),
          .starts = 4};
}

Entry Failed(const std::string& uid) {
  Entry entry{.result = Pulling(uid).result};
  entry.result.outcome = protocol::Outcome::kFailure;
  entry.result.reason = "no such image";
  entry.result.progress.images = {{"app:v1", false, "not found"}};
  return entry;
}

class JournalTest : public testing::Test {
 protected:
  Journal Open() const { return Must(Journal::Open(folder_.Path("state"))); }
  void Tamper(const char* sql) const { Must(Must(Database::Open(file_)).Run(sql)); }

  void ExpectSetAsideAndUsable() const {
    Journal journal = Open();
    EXPECT_THAT(Must(journal.Load()).open, IsEmpty());
    EXPECT_TRUE(Exists(file_ + ".corrupt"));
    Must(journal.Save(Pulling("new"), 0));
    EXPECT_THAT(Must(journal.Load()).open, ElementsAre(Pulling("new")));
  }

  test::TempDir folder_;
  std::string file_ = folder_.Path("state/journal.db");
};

TEST_F(JournalTest, KeepsEntriesAndTheCounterInAPrivateFile) {
  EXPECT_THAT(Must(Open().Load()).open, IsEmpty());
  Must(Open().Save(Pulling("a"), 10));
  Must(Open().Save(Pulling("b"), int64_t{5} << 32));
  Must(Open().Archive(Failed("b")));

  const runner::Memory memory = Must(Open().Load());
  EXPECT_THAT(memory.open, ElementsAre(Pulling("a")));
  EXPECT_THAT(memory.closed, ElementsAre(runner::RunKey{"b", 2}));
  EXPECT_EQ(memory.bytes_pulled, int64_t{5} << 32);
  EXPECT_EQ(Must(Open().Recall({"b", 2})), Failed("b").result);
  EXPECT_FALSE(Open().Recall({"b", 1}));
  struct stat status {};
  stat(file_.c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, kPrivateFile);
}

TEST_F(JournalTest, KeepsTheLastThousandClosedRunsInOrder) {
  Must(Open().Save(Pulling("open"), 0));
  Tamper(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
      " INSERT INTO runs SELECT 'old' || i, 1, i, '' FROM n");
  Must(Open().Archive(Failed("last")));
  const runner::Memory memory = Must(Open().Load());
  ASSERT_EQ(memory.closed.size(), runner::kClosedRunsMax);
  EXPECT_EQ(memory.closed.front().uid, "old2");
  EXPECT_EQ(memory.closed.back().uid, "last");
  EXPECT_EQ(memory.open.size(), 1);
}

TEST_F(JournalTest, OneAgentPerDirectory) {
  const Journal first = Open();
  const auto second = Journal::Open(folder_.Path("state"));
  ASSERT_FALSE(second);
  EXPECT_THAT(second.error().message, HasSubstr("another agent"));
}

TEST_F(JournalTest, ANewerFormatIsRefusedAndLeftAlone) {
  Must(Open().Save(Pulling("a"), 0));
  Tamper("PRAGMA user_version = 2");
  const std::string before = Must(ReadFile(file_));
  const auto memory = Open().Load();
  ASSERT_FALSE(memory);
  EXPECT_THAT(memory.error().message, HasSubstr("version 2"));
  EXPECT_FALSE(Open().Save(Pulling("b"), 0));
  EXPECT_EQ(Must(ReadFile(file_)), before);
}

TEST_F(JournalTest, AFileOfNoiseIsSetAside) {
  folder_.Write("state/journal.db", std::string(9000, 'x'));
  ExpectSetAsideAndUsable();
}

TEST_F(JournalTest, ATruncatedFileIsSetAside) {
  Must(Open().Save(Pulling("a"), 0));
  ASSERT_EQ(truncate(file_.c_str(), 6000), 0);
  ExpectSetAsideAndUsable();
}

TEST_F(JournalTest, AnEntryThatMakesNoSenseIsSetAside) {
  Must(Open().Save(Pulling("a"), 0));
  Tamper("UPDATE runs SET entry = replace(entry, 'Check', 'Pull')");
  ExpectSetAsideAndUsable();
}

TEST_F(JournalTest, DamageOrDeletionWhileRunningLosesNoLaterSave) {
  Journal journal = Open();
  Must(journal.Save(Pulling("a"), 0));
  ASSERT_EQ(truncate(file_.c_str(), 10), 0);
  Must(journal.Save(Pulling("b"), 0));
  EXPECT_TRUE(Exists(file_ + ".corrupt"));
  unlink(file_.c_str());
  Must(journal.Save(Pulling("c"), 0));
  EXPECT_THAT(Must(journal.Load()).open, ElementsAre(Pulling("c")));
}

}  // namespace
}  // namespace edgejobs::journal
