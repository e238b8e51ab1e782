#include "core/store/store.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "core/process/files.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti {
namespace {

namespace fs = std::filesystem;
using Records = std::vector<Record>;
using testing::HasSubstr;

auto stops_with(const char* text) { return testing::ThrowsMessage<StoreError>(HasSubstr(text)); }

class Stores : public testing::Test {
 protected:
  [[nodiscard]] std::string bytes() const { return read_up_to(open_file(path, O_RDONLY).get(), 1 << 24); }
  [[nodiscard]] auto opening(std::vector<Migration> migrations = {}) const {
    return [this, migrations = std::move(migrations)] { return Store(path, migrations).load(); };
  }

  ScratchFolder folder;
  fs::path path = folder.path() / "state/tutti.db";
  const Records two{{"job", "1", "first"}, {"job", std::string("\0\xff", 2), std::string(1, '\0')}};
  const Migration rename_kind = [](Records& records) {
    for (Record& record : records) record.kind = "task";
  };
};

TEST_F(Stores, KeepTheLastWriteOfEachKeyPrivately) {
  Store(path).write(Records{
      {"job", "2", "gone"}, {"job", "1", "old"}, {"bank", "", "b"}, {"job", "1", "new"}, {"job", "2", ""}});
  EXPECT_EQ(opening()(), (Records{{"bank", "", "b"}, {"job", "1", "new"}}));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Stores, RefuseASecondDaemon) {
  const Store first(path);
  EXPECT_THAT(opening(), stops_with("in use by another daemon"));
}

TEST_F(Stores, MigrateThroughEachLaterVersionOnce) {
  const Migration mark = [](Records& records) { records.front().body += '!'; };
  Store(path, std::vector{mark}).write(Records{{"job", "1", "x"}});
  EXPECT_EQ(opening({mark, rename_kind, mark})(), (Records{{"task", "1", "x!"}}));
  EXPECT_EQ(opening({mark, rename_kind, mark})(), (Records{{"task", "1", "x!"}}));
}

TEST_F(Stores, AMigrationThatFailsChangesNothing) {
  Store(path).write(two);
  EXPECT_THROW(opening({rename_kind, [](Records&) { throw std::logic_error("bad"); }})(), std::logic_error);
  EXPECT_THAT(opening()(), testing::UnorderedElementsAreArray(two));
}

TEST_F(Stores, RefuseANewerOneUntouched) {
  Store(path, std::vector{rename_kind}).write(two);
  const std::string before = bytes();
  EXPECT_THAT(opening(), stops_with("upgrade Tutti"));
  EXPECT_EQ(bytes(), before);
}

TEST_F(Stores, NoticeDamage) {
  Store(path).write(two);
  const std::string sound = bytes();
  std::string altered = sound;
  altered[altered.find("first")] = 'F';
  for (const std::string& damaged : {altered, sound.substr(0, 5000), std::string(9000, 'x'), std::string()}) {
    replace_file(path, damaged, 0600);
    EXPECT_THAT(opening(), stops_with("damaged"));
  }
}

TEST_F(Stores, AWriteThatDoesNotFitStoresNothing) {
  {
    Store store(path);
    store.write(two);
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit small{100'000, limit.rlim_max};
    std::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &small);
    const Records large{{"job", "1", ""}, {"job", "3", std::string(200'000, 'x')}};
    EXPECT_THAT([&] { store.write(large); }, stops_with("not full"));
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  EXPECT_THAT(opening()(), testing::UnorderedElementsAreArray(two));
}

TEST_F(Stores, BackUpWhileInUseAndRestoreOverWhatACrashLeft) {
  const fs::path copy = folder.path() / "copy";
  const fs::path log = path.string() + "-wal";
  {
    Store store(path);
    store.write(Records{{"job", "1", "saved"}});
    Store::back_up(path, copy, Records{{"mark", "", "backup"}});
    EXPECT_THAT([&] { Store::back_up(path, copy); }, stops_with("exists"));
    store.write(Records{{"job", "1", "later"}});
    fs::copy(log, folder.path() / "left");
  }
  EXPECT_EQ(fs::status(copy).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::rename(folder.path() / "left", log);
  fs::rename(copy, path);
  EXPECT_EQ(opening()(), (Records{{"job", "1", "saved"}, {"mark", "", "backup"}}));
}

}  // namespace
}  // namespace tutti
