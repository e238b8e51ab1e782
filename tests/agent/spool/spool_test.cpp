// An agent and a real shepherd that share a spool, which goes stale as NFS does.
#include <gmock/gmock.h>

#include <csignal>

#include "agent/backends/flock.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

// Starts no shepherd, as on a site whose scheduler does that.
class SpoolOnly final : public Backend {
 public:
  SpoolOnly(const Surroundings& surroundings, std::function<void(LaunchSpec&, const PartHandle&)> adapt)
      : flock(surroundings, Millis{10},
              {std::move(adapt), [&listener = surroundings.listener](BackendEvent news) {
                 listener.on_event(std::move(news));
               }}) {}

  void carry_out(std::span<const BackendCommand> orders) override {
    for (const BackendCommand& order : orders) flock.note(order);
    flock.flush();
  }

  ShepherdMonitor flock;
};

class SharedSpool : public testing::Test {
 protected:
  SharedSpool() { ::setenv("STALE_SPOOL", flag.c_str(), 1); }
  ~SharedSpool() override { recover(); }

  void go_stale(std::size_t one_call_in = 1) const {
    replace_file(flag, std::string(one_call_in, 'x'), 0644);
  }
  void recover() const { fs::remove(flag); }

  void prepare(const std::string& command) {
    booked = rig.book({test::shell_part(command, test::this_second())});
    rig.order(booked, command::Prepare{0});
    rig.until("the plan", [&] { return !folder().probe(); });
    Variables env = test::test_environment();
    env["LD_PRELOAD"] = STALE_SPOOL_LIBRARY;
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0";
    env["STALE_SPOOL"] = flag;
    shepherd.emplace(test::Words{"tutti-shepherd", folder().path()}, env, rig.folder() / "shepherd.log");
    rig.await<event::Ready>(booked);
  }

  void start(Seconds length = Seconds{60}) {
    StartSignal cue = test::Rig::cue_for(booked);
    cue.end = test::this_second() + length;
    rig.order(booked, command::Start{0, cue});
    rig.await<event::Started>(booked);
  }

  [[nodiscard]] PartFolder folder() const { return rig.spool().folder({booked->key, 0}); }
  Outcome ending() { return rig.await<event::Ended>(booked).outcome; }
  std::optional<int> exit_status() { return shepherd->wait(Seconds{30}); }

  std::function<void(LaunchSpec&)> adjust = [](LaunchSpec&) {};
  ShepherdMonitor* flock = nullptr;
  test::Rig rig{[this](const Surroundings& surroundings, const fs::path&) {
    auto backend = std::make_unique<SpoolOnly>(surroundings, [this](LaunchSpec& plan, const PartHandle&) {
      plan.remote = true;
      adjust(plan);
    });
    flock = &backend->flock;
    return backend;
  }};
  const fs::path flag = rig.folder() / "stale";
  test::Booked booked;
  std::optional<BackgroundProcess> shepherd;
};

TEST_F(SharedSpool, AnOutageStopsNoPartAtTheBarrierOrAfterIt) {
  prepare("until test -e finish; do sleep 0.1; done; echo finished");
  go_stale();
  rig.pass(Millis{700});
  recover();
  start();
  go_stale();
  rig.pass(Millis{1500});
  create_file(rig.folder() / "finish", "", 0644);
  rig.pass(Millis{700});
  EXPECT_THAT(rig.news, testing::IsEmpty());
  recover();
  EXPECT_EQ(ending(), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(rig.log(booked), "finished\n");
}

TEST_F(SharedSpool, APartRunsOnceThoughCallsFailAtRandom) {
  for (const std::size_t one_call_in : {4, 5, 6, 7}) {
    go_stale(one_call_in);
    prepare("echo once; exit 7");
    start();
    EXPECT_EQ(ending(), (Outcome{Ending::exited, 7, ""}));
    recover();
    EXPECT_EQ(rig.log(booked), "once\n");
  }
}

TEST_F(SharedSpool, AJobThatEndsDuringAnOutageIsNotLost) {
  prepare("exit 7");
  const BackendCommand go{booked, command::Start{0, test::Rig::cue_for(booked)}};
  rig.order(booked, go.what);
  EXPECT_EQ(exit_status(), 7);
  go_stale();
  rig.restart({go});
  flock->give_up({booked->key, 0}, "the site's job has ended");
  rig.pass(Millis{100});
  recover();
  EXPECT_EQ(ending(), (Outcome{Ending::exited, 7, ""}));
}

TEST_F(SharedSpool, AFolderThatStaysStaleStopsItsPart) {
  adjust = [](LaunchSpec& plan) { plan.stale_limit = Seconds{1}; };
  prepare("sleep 600");
  start();
  go_stale();
  EXPECT_EQ(exit_status(), 128 + SIGTERM);
}

TEST_F(SharedSpool, AStaleLogIsBusyAndNotAtItsEnd) {
  prepare("true");
  go_stale();
  const auto read = rig.spool().read_log({.job = booked->key.job, .part = "p0", .account = booked->account});
  EXPECT_EQ(std::get<client::Refusal>(read).kind, client::RefusalKind::busy);
}

TEST_F(SharedSpool, TheLogAndItsCopyAreWholeWhenThePartEnds) {
  adjust = [](LaunchSpec& plan) { plan.output = "copy"; };
  prepare("head -c 5000000 /dev/zero");
  start();
  ending();
  EXPECT_EQ(fs::file_size(rig.folder() / "copy"), 5000000U);
  EXPECT_EQ(fs::file_size(rig.folder() / "spool/logs/1.p0.log"), 5000000U);
}

TEST_F(SharedSpool, AShepherdLingersUntilReleasedRemovedSignalledOrOutOfTime) {
  adjust = [](LaunchSpec& plan) { plan.linger = true; };
  const auto linger = [&](Seconds length = Seconds{60}) {
    prepare("exit 7");
    start(length);
    EXPECT_EQ(ending().exit_code, 7);
  };
  linger();
  EXPECT_EQ(shepherd->wait(Millis{700}), std::nullopt);
  folder().release();
  EXPECT_EQ(exit_status(), 7);
  linger();
  rig.order(booked, command::Dispose{});
  EXPECT_EQ(exit_status(), 7);
  linger();
  shepherd->signal(SIGTERM);
  EXPECT_EQ(exit_status(), 7);
  linger(Seconds{3});
  EXPECT_EQ(exit_status(), 7);
}

}  // namespace
}  // namespace tutti::agent
