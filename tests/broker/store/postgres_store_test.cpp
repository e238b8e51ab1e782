// Tests of what only the PostgreSQL store has: its fence, its lease, and a server that can fail.
#include "broker/store/postgres_store.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <thread>

#include "tests/core/store/store_test.hpp"
#include "tests/federation/postgres.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::test {
namespace {

using broker::Deposed;
using broker::PostgresStore;
using broker::PostgresUrl;
using broker::StoreUnavailable;

// Repeats the call for as long as the database is unavailable, as the broker does.
void persist(const std::function<void()>& call) {
  for (int tries = 0;; ++tries) {
    try {
      return call();
    } catch (const StoreUnavailable&) {
      if (tries == 300) throw;
      std::this_thread::sleep_for(Millis{50});
    }
  }
}

void take_over(PostgresStore& standby) {
  persist([&] {
    if (standby.try_acquire({}) != PostgresStore::Writer::this_one) throw StoreUnavailable("not yet");
  });
}

class PostgresStoreTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = Postgres::skip_reason()) GTEST_SKIP() << *reason;
    primary.emplace();
  }

  [[nodiscard]] PostgresUrl url() const { return {primary->url(replica ? &*replica : nullptr), "the store"}; }

  const Records first{{"job", "1", "first"}};
  const Records second{{"job", "2", "second"}};
  std::optional<Postgres> primary;
  std::optional<Postgres> replica;
};

TEST_F(PostgresStoreTest, FencesAWriterWhoseLeaseRanOut) {
  PostgresStore frozen(url());
  frozen.acquire({});
  frozen.write(first);
  PostgresStore standby(url());
  take_over(standby);

  EXPECT_THROW(frozen.write(Records{{"job", "1", ""}, {"job", "3", "late"}}), Deposed);
  EXPECT_THROW(frozen.renew(), Deposed);
  EXPECT_THROW((void)frozen.read("job", "1"), Deposed);
  EXPECT_EQ(standby.load(), first);
}

TEST_F(PostgresStoreTest, LeavesTheStoreToAWriterThatRenewsEvenAcrossARestart) {
  PostgresStore leader(url());
  leader.acquire({});
  PostgresStore standby(url());
  primary->kill();
  primary->start();
  for (Millis waited{0}; waited < 2 * PostgresStore::time_to_reconnect; waited += Millis{100}) {
    ASSERT_EQ(standby.try_acquire({}), PostgresStore::Writer::absent);
    std::this_thread::sleep_for(Millis{100});
  }
  persist([&] { leader.renew(); });
  EXPECT_EQ(standby.try_acquire({}), PostgresStore::Writer::active);
  leader.write(first);
  EXPECT_EQ(leader.read("job", "1"), "first");
}

// The server carries the statement out when it thaws, though its client has gone.
TEST_F(PostgresStoreTest, FindsOutThatAnUnansweredWriteWasMade) {
  PostgresStore store(url());
  store.acquire({});
  primary->signal(SIGSTOP);
  EXPECT_THROW(store.write(first), StoreUnavailable);
  primary->signal(SIGCONT);
  persist([&] { store.write(first); });
  store.write(second);
  EXPECT_EQ(primary->sql("SELECT writes FROM tutti_store"), "3");
  EXPECT_EQ(store.load(), (Records{first[0], second[0]}));
}

TEST_F(PostgresStoreTest, RepeatsAWriteThatWasNotMade) {
  PostgresStore store(url());
  store.acquire({});
  primary->kill();
  EXPECT_THROW(store.write(first), StoreUnavailable);
  primary->start();
  persist([&] { store.write(first); });
  EXPECT_EQ(store.load(), first);
}

TEST_F(PostgresStoreTest, ConfirmsNothingThatItsSynchronousReplicaLacks) {
  primary->sql("ALTER ROLE tutti SET synchronous_commit = off");
  replica.emplace(*primary, true);
  PostgresStore store(url());
  store.acquire({});
  replica->kill();
  auto writing = std::async(std::launch::async, [&] { store.write(first); });
  while (primary->sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
             .empty())
    ASSERT_EQ(writing.wait_for(Millis{10}), std::future_status::timeout);
  EXPECT_THROW(writing.get(), StoreUnavailable);
  EXPECT_EQ(primary->sql("SELECT count(*) FROM tutti_records"), "1");
  EXPECT_THROW(store.write(first), StoreUnavailable);

  primary->kill();
  replica->start();
  replica->promote();
  primary->follow(*replica);
  persist([&] { store.write(first); });
  EXPECT_EQ(store.load(), first);
}

TEST_F(PostgresStoreTest, NoticesWritesThatAnAsynchronousReplicaLost) {
  PostgresStore store({primary->url(), "the store"});
  store.acquire({});
  store.write(first);
  primary->sql("UPDATE tutti_store SET writes = writes - 1; DELETE FROM tutti_records");
  EXPECT_THROW((void)store.read("job", "1"), Deposed);
  EXPECT_THROW(store.write(second), broker::WritesLost);
  EXPECT_EQ(primary->sql("SELECT count(*) FROM tutti_records"), "0");
}

TEST_F(PostgresStoreTest, IsRefusedWhenDamaged) {
  PostgresStore store(url());
  store.acquire({});
  store.write(first);
  primary->sql("UPDATE tutti_records SET body = 'First'");
  EXPECT_THAT([&] { return store.load(); }, throws_store_error("damaged"));
  EXPECT_THAT([&] { return store.read("job", "1"); }, throws_store_error("damaged"));
}

TEST_F(PostgresStoreTest, SaysWhatARoleWithoutRightsNeeds) {
  primary->sql("ALTER DATABASE tutti OWNER TO postgres; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
  EXPECT_THAT([&] { PostgresStore(url()).acquire({}); }, throws_store_error("owner of the database"));
}

TEST(StoreLocation, NeverShowsAPassword) {
  const auto name = [](const char* text) {
    return broker::name_of(broker::parse_store_location(text, "/etc"));
  };
  EXPECT_EQ(name(" PostgreSQL://tutti:sec%40ret@a:1,b:2/jobs?sslmode=require"),
            "postgresql://tutti@a:1,b:2/jobs");
  EXPECT_EQ(name("postgres:///jobs?host=@socket"), "postgresql://@socket/jobs");
  EXPECT_EQ(name("postgres://a/jobs?password=secret"), "postgresql://a/jobs");
  for (const char* text :
       {"postgresql://tutti:sec@ret@a/jobs", "postgresql://tutti:sec/ret@a/jobs",
        "postgresql://tutti:secret%@a/jobs", "postgresql://tutti:secret@a/jobs?no=such",
        "postgresql://a/jobs&password=secret", "postgresql://a/jobs?sslmode=secret",
        "postgresql://a:99999/jobs", "postgresql//tutti@a/jobs", "jobs", "postgresql://tutti%3Asecret@a/jobs",
        "mysql://tutti:secret@a/jobs", "host=a password=secret"}) {
    EXPECT_THAT(
        input_error_of([&] { return name(text); }),
        testing::AllOf(testing::HasSubstr("postgresql://USER@"), testing::Not(testing::HasSubstr("sec"))));
  }
  for (const char* text : {"a.db", "sqlite:a.db", "sqlite:///etc/a.db", "file:/etc/a.db"})
    EXPECT_EQ(name(text), "/etc/a.db");
}

}  // namespace
}  // namespace tutti::test
