// A part's log as its shepherd writes it, the agent reads it and the cleaner cuts it.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "agent/backends/spool/log_reader.hpp"
#include "agent/backends/spool/spool_cleaner.hpp"
#include "agent/shepherd/disk_space.hpp"
#include "agent/shepherd/log_writer.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/federation/small_disk.hpp"

namespace tutti::agent {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::string random_letters(std::mt19937& random, std::size_t count) {
  std::string text(count, ' ');
  for (char& letter : text) letter = static_cast<char>('A' + random() % 26);
  return text;
}

// Whether `shown` is `printed`, but for stretches that a notice stands in for with their true length.
bool accounts_for(std::string_view shown, std::string_view printed) {
  constexpr std::string_view lead = "\ntutti: ";
  for (std::size_t at = shown.find(lead); at != std::string_view::npos; at = shown.find(lead)) {
    if (!printed.starts_with(shown.substr(0, at))) return false;
    printed = printed.substr(at + std::stoul(std::string(shown.substr(at + lead.size(), 20))));
    shown.remove_prefix(shown.find('\n', at + 1) + 1);
  }
  return shown == printed;
}

class Logs : public testing::Test {
 protected:
  void open_spool(const std::filesystem::path& in) { spool.emplace(in / "spool"); }

  LogFiles files(std::int64_t job, const std::string& part = "p") {
    const Account own{.uid = ::geteuid(), .gid = ::getegid()};
    return LogFiles(
        (spool->path() / "parts/any" / spool->make_log(JobId{job}, part, own)).lexically_normal());
  }

  static LogWriter writer(const LogFiles& log, std::int64_t limit, int attempt = 1, std::int64_t parts = 1) {
    LogWriter made({.log = log.head(), .log_limit = limit, .logs_of_job = parts});
    made.begin(attempt);
    return made;
  }

  static std::string read(const LogFiles& log, std::optional<int> attempt = {}) {
    std::string text;
    for (std::int64_t offset = 0;;) {
      const client::Log got =
          attempt ? read_attempt(log.index(), *attempt, offset) : read_whole_log(log.index(), offset);
      text += got.bytes;
      offset = got.next_offset.value_or(std::ssize(text));
      if (std::ssize(got.bytes) < client::largest_log_read) return text;
    }
  }

  static std::int64_t kept(const LogFiles& log) { return total_size(log.index().segments); }

  std::optional<test::SmallDisk> disk;
  ScratchFolder folder;
  std::optional<Spool> spool{folder.path() / "spool"};
};

TEST_F(Logs, KeepTheirLimitAndAccountForEveryByte) {
  std::mt19937 random(17);
  for (int round = 0; round < 30; ++round) {
    SCOPED_TRACE(round);
    const std::int64_t limit = (64 << 10) << random() % 6;
    const LogFiles log = files(1);
    std::vector<std::string> attempts(1 + random() % 3);
    std::string all;
    for (int attempt = 1; std::string & printed : attempts) {
      LogWriter out = writer(log, limit, attempt++);
      for (auto writes = random() % 8; writes > 0; --writes) {
        const std::string more = random_letters(random, random() % (std::size_t{1} << random() % 20));
        out.write(more);
        printed += more;
        ASSERT_LE(kept(log), limit);
      }
      out.finish();
      all += printed;
    }
    const std::string shown = read(log);
    EXPECT_TRUE(std::ssize(all) <= limit ? shown == all : accounts_for(shown, all));
    EXPECT_TRUE(shown.starts_with(all.substr(0, limit / 2)));
    EXPECT_TRUE(shown.ends_with(all.substr(all.size() - std::min<std::size_t>(all.size(), limit / 8))));
    for (int attempt = 1; const std::string& printed : attempts)
      EXPECT_TRUE(accounts_for(read(log, attempt++), printed));
  }
}

TEST_F(Logs, AFollowerThatKeepsUpMissesNothingOfALongLog) {
  std::mt19937 random(17);
  const LogFiles log = files(1);
  LogWriter out = writer(log, 64 << 10);
  std::int64_t offset = 0;
  for (int round = 0; round < 200; ++round) {
    const std::string more = random_letters(random, 3000);
    out.write(more);
    const client::Log got = read_attempt(log.index(), 1, offset);
    ASSERT_EQ(got.bytes, more);
    ASSERT_EQ(got.end, offset = *got.next_offset);
  }
}

TEST_F(Logs, OfAnEarlierAgentHaveNoLimitAndNoFolder) {
  const LogFiles log(folder.path() / "old.log");
  create_file(log.head(), "", 0600);
  for (const int attempt : {1, 2}) writer(log, 0, attempt).write(std::string(1 << 20, 'x'));
  EXPECT_EQ(std::filesystem::file_size(log.head()), 2U << 20);
  EXPECT_EQ(read(log, 1).size(), 2U << 20);
}

TEST_F(Logs, AreReadWhateverTheirUserHasPutBesideThem) {
  const LogFiles log = files(1);
  writer(log, 1 << 20).write("mine\n");
  ASSERT_EQ(::mkfifo(log.segment(2).c_str(), 0600), 0);
  std::filesystem::create_directory(log.segment(3));
  for (const char* name : {"-", "9223372036854775807", "attempt-x-at-1", "attempt-1-at-"})
    create_file(log.folder() / name, "junk", 0600);
  EXPECT_EQ(read(log, 1), "mine\n");
}

class LogsOnASmallDisk : public Logs {
 protected:
  void SetUp() override {
    if (!test::SmallDisk::is_possible()) GTEST_SKIP() << "only root can mount a small disk";
    open_spool(disk.emplace(8).path());
  }

  static void flood(LogWriter out, int mebibytes = 4) {
    out.write("first\n");
    for (int left = mebibytes; left > 0; --left) out.write(std::string(1 << 20, 'x'));
    out.write("last\n");
    out.finish();
  }

  std::int64_t available() { return disk_space_at(disk->path()).available; }
};

TEST_F(LogsOnASmallDisk, TheFloodsOfManyPartsLeaveMostOfItFree) {
  for (int part = 0; part < 32; ++part)
    flood(writer(files(1, std::to_string(part)), default_log_limit, 1, 32), 1);
  EXPECT_GT(available(), 5 << 20);
  EXPECT_THAT(read(files(1, "31")), AllOf(StartsWith("first\n"), HasSubstr("left out"), EndsWith("last\n")));
}

TEST_F(LogsOnASmallDisk, NeverTakeTheLastOfItsRoom) {
  create_file(disk->path() / "other", std::string(7 << 20, 'x'), 0600);
  LogWriter out = writer(files(1), default_log_limit);
  out.write("first\n" + std::string(100'000, 'x') + "last\n");
  EXPECT_EQ(kept(files(1)), 4096);
  out.finish();
  EXPECT_THAT(read(files(1)), AllOf(StartsWith("first\n"), HasSubstr("left out"), EndsWith("last\n")));
}

TEST_F(LogsOnASmallDisk, FinishedFloodsAreCutDownAndSmallLogsAreNot) {
  writer(files(1), default_log_limit).write("small\n");
  for (int job = 2; job < 30; ++job) {
    flood(writer(files(job), default_log_limit));
    SpoolCleaner(*spool).make_room();
    ASSERT_GT(available(), 3 << 20);
  }
  EXPECT_EQ(read(files(1)), "small\n");
  EXPECT_LE(kept(files(2)), 64 << 10);
  EXPECT_TRUE(accounts_for(read(files(2)), "first\n" + std::string(4 << 20, 'x') + "last\n"));
  EXPECT_THAT(read(files(2)), AllOf(StartsWith("first\n"), EndsWith("last\n")));
}

TEST_F(LogsOnASmallDisk, AreNotCutForWhatOthersHavePutThere) {
  writer(files(1), default_log_limit).write(std::string(200'000, 'x'));
  disk->fill();
  SpoolCleaner(*spool).make_room();
  EXPECT_EQ(kept(files(1)), 200'000);
}

TEST_F(LogsOnASmallDisk, OutputWaitsForRoomOrIsSaidToBeLeftOut) {
  LogWriter patient = writer(files(1), default_log_limit);
  LogWriter unlucky = writer(files(2), default_log_limit);
  disk->fill();
  for (LogWriter* out : {&patient, &unlucky}) out->write("twelve bytes");
  unlucky.finish();
  disk->unfill();
  patient.finish();
  EXPECT_EQ(read(files(1)), "twelve bytes");
  EXPECT_THAT(read(files(2)), HasSubstr("12 bytes of output are left out"));
}

}  // namespace
}  // namespace tutti::agent
