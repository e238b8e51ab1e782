// An agent and a real shepherd that share a spool, which goes stale as NFS does.
#include <gmock/gmock.h>

#include <csignal>

#include "agent/backends/shepherd_monitor.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

// A back end that starts no shepherd. The test starts it, as a batch system would.
class SpoolOnly final : public Backend {
 public:
  SpoolOnly(const BackendContext& context,
            std::function<void(LaunchSpec&, const PartHandle&)> customize_launch)
      : monitor(context.loop, context.channel, Millis{10},
                {std::move(customize_launch), [&listener = context.listener](BackendEvent event) {
                   listener.on_event(std::move(event));
                 }}) {}

  void apply(std::span<const BackendCommand> commands) override {
    for (const BackendCommand& command : commands) monitor.accept(command);
    monitor.flush();
  }

  ShepherdMonitor monitor;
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
    booked = harness.book({test::shell_part(command, test::this_second())});
    harness.send(booked, command::Prepare{0});
    harness.until("the launch spec", [&] { return !folder().probe(); });
    Variables env = test::test_environment();
    env["LD_PRELOAD"] = STALE_SPOOL_LIBRARY;
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0";
    env["STALE_SPOOL"] = flag;
    shepherd.emplace(test::Words{"tutti-shepherd", folder().path()}, env, harness.folder() / "shepherd.log");
    harness.await<event::Ready>(booked);
  }

  void start(Seconds length = Seconds{60}) {
    StartSignal start_signal = test::BackendHarness::start_signal_for(booked);
    start_signal.end = test::this_second() + length;
    harness.send(booked, command::Start{0, start_signal});
    harness.await<event::Started>(booked);
  }

  [[nodiscard]] PartFolder folder() const { return harness.spool().folder({booked->key, 0}); }
  Outcome ending() { return harness.await<event::Ended>(booked).outcome; }
  std::optional<int> exit_status() { return shepherd->wait(Seconds{30}); }

  std::function<void(LaunchSpec&)> adjust = [](LaunchSpec&) {};
  ShepherdMonitor* monitor = nullptr;
  test::BackendHarness harness{[this](const BackendContext& context, const fs::path&) {
    auto backend = std::make_unique<SpoolOnly>(context, [this](LaunchSpec& spec, const PartHandle&) {
      spec.remote = true;
      adjust(spec);
    });
    monitor = &backend->monitor;
    return backend;
  }};
  const fs::path flag = harness.folder() / "stale";
  test::BookingPtr booked;
  std::optional<BackgroundProcess> shepherd;
};

TEST_F(SharedSpool, AnOutageStopsNoPartAtTheBarrierOrAfterIt) {
  prepare("until test -e finish; do sleep 0.1; done; echo finished");
  go_stale();
  harness.pass(Millis{700});
  recover();
  start();
  go_stale();
  harness.pass(Millis{1500});
  create_file(harness.folder() / "finish", "", 0644);
  harness.pass(Millis{700});
  EXPECT_THAT(harness.events, testing::IsEmpty());
  recover();
  EXPECT_EQ(ending(), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(harness.log(booked), "finished\n");
}

TEST_F(SharedSpool, APartRunsOnceThoughCallsFailAtRandom) {
  for (const std::size_t one_call_in : {4, 5, 6, 7}) {
    go_stale(one_call_in);
    prepare("echo once; exit 7");
    start();
    EXPECT_EQ(ending(), (Outcome{Ending::exited, 7, ""}));
    recover();
    EXPECT_EQ(harness.log(booked), "once\n");
  }
}

TEST_F(SharedSpool, AJobThatEndsDuringAnOutageIsNotLost) {
  prepare("exit 7");
  const BackendCommand go{booked, command::Start{0, test::BackendHarness::start_signal_for(booked)}};
  harness.send(booked, go.what);
  EXPECT_EQ(exit_status(), 7);
  go_stale();
  harness.restart({go});
  monitor->give_up({booked->key, 0}, "the site's job has ended");
  harness.pass(Millis{100});
  recover();
  EXPECT_EQ(ending(), (Outcome{Ending::exited, 7, ""}));
}

TEST_F(SharedSpool, AFolderThatStaysStaleStopsItsPart) {
  adjust = [](LaunchSpec& spec) { spec.stale_limit = Seconds{1}; };
  prepare("sleep 600");
  start();
  go_stale();
  EXPECT_EQ(exit_status(), 128 + SIGTERM);
}

TEST_F(SharedSpool, AStaleLogIsBusyAndNotAtItsEnd) {
  prepare("true");
  go_stale();
  const auto read =
      harness.channel().read_log({.job = booked->key.job, .part = "p0", .account = booked->account});
  EXPECT_EQ(std::get<client::Refusal>(read).kind, client::RefusalKind::busy);
}

TEST_F(SharedSpool, TheLogAndItsCopyAreWholeWhenThePartEnds) {
  adjust = [](LaunchSpec& spec) { spec.output = "copy"; };
  prepare("head -c 5000000 /dev/zero");
  start();
  ending();
  EXPECT_EQ(fs::file_size(harness.folder() / "copy"), 5000000U);
  EXPECT_EQ(fs::file_size(harness.folder() / "spool/logs/1.p0.log"), 5000000U);
}

TEST_F(SharedSpool, AShepherdLingersUntilReleasedRemovedSignalledOrOutOfTime) {
  adjust = [](LaunchSpec& spec) { spec.linger = true; };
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
  harness.send(booked, command::Dispose{});
  EXPECT_EQ(exit_status(), 7);
  linger();
  shepherd->signal(SIGTERM);
  EXPECT_EQ(exit_status(), 7);
  linger(Seconds{3});
  EXPECT_EQ(exit_status(), 7);
}

}  // namespace
}  // namespace tutti::agent
