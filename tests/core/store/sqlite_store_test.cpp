// Tests of what only the SQLite store has: its file, its write-ahead log and its disk.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "core/process/files.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/store/store.hpp"
#include "tests/core/store/store_test.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;

class SqliteStoreFile : public testing::Test {
 protected:
  [[nodiscard]] std::string bytes() const { return read_up_to(open_file(path, O_RDONLY).get(), 1 << 24); }
  [[nodiscard]] Records reopen() const { return open_store(path)->load(); }

  ScratchFolder folder;
  fs::path path = folder.path() / "state/tutti.db";
};

TEST_F(SqliteStoreFile, IsCreatedOnlyWhenAcquiredAndIsPrivate) {
  const auto store = make_store(path);
  EXPECT_TRUE(fs::is_empty(folder.path()));
  store->acquire({});
  store->write(two_records());
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(SqliteStoreFile, OfANewerVersionIsLeftUntouched) {
  open_store(path, Migrations{rename_kind})->write(two_records());
  const std::string before = bytes();
  EXPECT_THAT([&] { return reopen(); }, throws_store_error("upgrade Tutti"));
  EXPECT_EQ(bytes(), before);
}

TEST_F(SqliteStoreFile, IsRefusedWhenDamaged) {
  open_store(path)->write(two_records());
  const std::string sound = bytes();
  std::string altered = sound;
  altered[altered.find("first")] = 'F';
  for (const std::string& damaged : {altered, sound.substr(0, 5000), std::string(9000, 'x'), std::string()}) {
    replace_file(path, damaged, 0600);
    EXPECT_THAT([&] { return reopen(); }, throws_store_error("damaged"));
  }
}

TEST_F(SqliteStoreFile, KeepsNothingOfAWriteThatDoesNotFit) {
  {
    const auto store = open_store(path);
    store->write(two_records());
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit small{100'000, limit.rlim_max};
    std::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &small);
    const Records large{{"job", "1", ""}, {"job", "3", std::string(200'000, 'x')}};
    EXPECT_THAT([&] { store->write(large); }, throws_store_error("not full"));
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  EXPECT_THAT(reopen(), testing::UnorderedElementsAreArray(two_records()));
}

TEST_F(SqliteStoreFile, IsRestoredOverTheWriteAheadLogThatACrashLeft) {
  const fs::path copy = folder.path() / "copy";
  const fs::path log = path.string() + "-wal";
  {
    const auto store = open_store(path);
    store->write(Records{{"job", "1", "saved"}});
    make_store(path)->back_up(copy, Records{{"mark", "", "backup"}});
    store->write(Records{{"job", "1", "later"}});
    fs::copy(log, folder.path() / "left");
  }
  fs::rename(folder.path() / "left", log);
  fs::rename(copy, path);
  EXPECT_EQ(reopen(), (Records{{"job", "1", "saved"}, {"mark", "", "backup"}}));
}

}  // namespace
}  // namespace tutti::test
