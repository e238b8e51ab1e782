// Checks the contract in core/store/store.hpp against every implementation. To add an implementation, add its
// location to `Implementations` below.
#include <gmock/gmock.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>

#include "broker/store/postgres_store.hpp"
#include "core/model/invariant.hpp"
#include "core/process/scratch_folder.hpp"
#include "core/store/store.hpp"
#include "tests/core/store/store_test.hpp"
#include "tests/federation/postgres.hpp"

namespace tutti::test {
namespace {

// A location is constructed once for each test, and holds no store at first. Each call of its make() returns
// a new object for the same store, as a daemon would have after a restart.
struct SqliteFile {
  [[nodiscard]] std::unique_ptr<Store> make() const { return make_store(folder.path() / "state/tutti.db"); }

  ScratchFolder folder;
};

struct SqliteFileOnASharedDisk {
  [[nodiscard]] std::unique_ptr<Store> make() const {
    return make_store(folder.path() / "state/tutti.db", Disk::shared);
  }

  ScratchFolder folder;
};

struct PostgresDatabase {
  static std::optional<std::string> skip_reason() { return Postgres::skip_reason(); }

  [[nodiscard]] std::unique_ptr<Store> make() const {
    return std::make_unique<broker::PostgresStore>(broker::PostgresUrl{server.url()});
  }

  Postgres server;
};

using Implementations = testing::Types<SqliteFile, SqliteFileOnASharedDisk, PostgresDatabase>;

template <class Location>
class StoreContract : public testing::Test {
 protected:
  void SetUp() override {
    if constexpr (requires { Location::skip_reason(); }) {
      if (const auto reason = Location::skip_reason()) GTEST_SKIP() << *reason;
    }
    location.emplace();
  }

  [[nodiscard]] std::unique_ptr<Store> open(const Migrations& migrations = {}) const {
    auto store = location->make();
    store->acquire(migrations);
    return store;
  }

  [[nodiscard]] std::filesystem::path copy() const { return backups.path() / "copy"; }

  std::optional<Location> location;
  ScratchFolder backups;
};

TYPED_TEST_SUITE(StoreContract, Implementations);

TYPED_TEST(StoreContract, StartsEmpty) {
  const auto store = this->open();
  store->write({});
  EXPECT_EQ(store->load(), Records{});
}

TYPED_TEST(StoreContract, MustBeAcquiredBeforeItIsUsed) {
  EXPECT_THROW((void)this->location->make()->load(), BrokenInvariant);
  EXPECT_THROW(this->location->make()->write(two_records()), BrokenInvariant);
}

TYPED_TEST(StoreContract, KeepsTheLastWriteOfEachKey) {
  this->open()->write(Records{
      {"job", "2", "gone"}, {"job", "1", "old"}, {"bank", "", "b"}, {"job", "1", "new"}, {"job", "2", ""}});
  EXPECT_EQ(this->open()->load(), (Records{{"bank", "", "b"}, {"job", "1", "new"}}));
}

TYPED_TEST(StoreContract, DeletesOnlyTheRecordThatIsNamed) {
  const auto store = this->open();
  store->write(Records{{"job", "1", "job"}, {"bank", "1", "bank"}});
  store->write(Records{{"job", "1", ""}, {"job", "never written", ""}});
  EXPECT_EQ(store->load(), (Records{{"bank", "1", "bank"}}));
}

TYPED_TEST(StoreContract, KeepsAnyBytesAndSortsThemByteByByte) {
  const Records sorted{{"bank", "z", "x"},     {"job", std::string("\0\xff", 2), std::string(1, '\0')},
                       {"job", "10", "x"},     {"job", "9", "x"},
                       {"job", "B", "x"},      {"job", "a", "x"},
                       {"job", "\xff", "\xff"}};
  this->open()->write(Records(sorted.rbegin(), sorted.rend()));
  EXPECT_EQ(this->open()->load(), sorted);
}

TYPED_TEST(StoreContract, HasOneWriterAtATime) {
  auto first = this->open();
  EXPECT_THAT([&] { return this->open()->load(); }, throws_store_error("in use by another daemon"));
  first->write(two_records());
  first.reset();
  EXPECT_THAT(this->open()->load(), testing::UnorderedElementsAreArray(two_records()));
}

TYPED_TEST(StoreContract, MigratesThroughEachLaterVersionOnce) {
  const Migration mark = [](Records& records) { records.front().body += '!'; };
  this->open({mark})->write(Records{{"job", "1", "x"}});
  EXPECT_EQ(this->open({mark, rename_kind, mark})->load(), (Records{{"task", "1", "x!"}}));
  EXPECT_EQ(this->open({mark, rename_kind, mark})->load(), (Records{{"task", "1", "x!"}}));
}

TYPED_TEST(StoreContract, AMigrationThatFailsChangesNothing) {
  this->open()->write(two_records());
  const Migration fail = [](Records&) { throw std::logic_error("bad"); };
  EXPECT_THROW((void)this->open({rename_kind, fail}), std::logic_error);
  EXPECT_THAT(this->open()->load(), testing::UnorderedElementsAreArray(two_records()));
}

TYPED_TEST(StoreContract, RefusesANewerVersionAndKeepsItsRecords) {
  this->open({rename_kind})->write(two_records());
  EXPECT_THAT([&] { return this->open()->load(); }, throws_store_error("upgrade Tutti"));
  EXPECT_THAT(this->open({rename_kind})->load(), testing::UnorderedElementsAreArray(two_records()));
}

TYPED_TEST(StoreContract, IsBackedUpWhileInUseWithExtraRecordsInTheCopyAlone) {
  using std::filesystem::perms;
  const auto store = this->open({rename_kind});
  store->write(Records{{"job", "1", "saved"}});
  this->location->make()->back_up(this->copy(), Records{{"mark", "", "backup"}});
  store->write(Records{{"job", "1", "later"}});

  EXPECT_EQ(store->load(), (Records{{"job", "1", "later"}}));
  EXPECT_EQ(status(this->copy()).permissions(), perms::owner_read | perms::owner_write);
  // The kinds are unchanged, so the copy has the original's version and is not migrated again.
  EXPECT_EQ(open_store(this->copy(), Migrations{rename_kind})->load(),
            (Records{{"job", "1", "saved"}, {"mark", "", "backup"}}));
}

TYPED_TEST(StoreContract, ABackupNeedsAStoreAndNeverOverwritesAFile) {
  const auto back_up = [&] { this->location->make()->back_up(this->copy(), {}); };
  EXPECT_THROW(back_up(), StoreError);
  EXPECT_FALSE(exists(this->copy()));
  this->open()->write(two_records());
  back_up();
  EXPECT_THAT(back_up, throws_store_error("exists"));
}

}  // namespace
}  // namespace tutti::test
