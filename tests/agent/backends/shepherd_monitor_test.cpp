// The monitor of shepherds over a channel in memory, which shows that it needs no spool and no files.
#include "agent/backends/shepherd_monitor.hpp"

#include <gmock/gmock.h>

#include "tests/agent/backends/memory_channel.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

class MonitorInMemory : public testing::Test {
 protected:
  using Commands = std::vector<decltype(BackendCommand::what)>;

  MonitorInMemory() { restart({}); }

  // As if the agent were killed, and started again with these commands. The channel keeps its state.
  void restart(const Commands& commands) {
    const auto customize = [](LaunchSpec& spec, const PartHandle&) { spec.remote = true; };
    const auto report = [this](BackendEvent event) { events.push_back(std::move(event)); };
    events.clear();
    monitor.emplace(loop, channel, Millis{1}, ShepherdMonitor::Hooks{customize, report});
    send(commands);
  }

  void send(const Commands& commands) {
    for (const auto& what : commands) monitor->accept({std::make_shared<BookingSpec>(booking), what});
    monitor->flush();
  }

  // Takes the oldest event, and throws if there is none or it is of another kind.
  template <class Kind>
  Kind next() {
    Kind taken = std::get<Kind>(events.at(0).what);
    events.erase(events.begin());
    return taken;
  }

  void bring_to_barrier() {
    send({command::Prepare{0}});
    part().ready = ReadyNote{};
    channel.notify(id);
    next<event::Ready>();
  }

  void start() {
    bring_to_barrier();
    send({go});
    part().claim = RunClaim::taken;
    part().start = StartNote{Time{Seconds{100}}};
    channel.notify(id);
    EXPECT_EQ(next<event::Started>().at, Time{Seconds{100}});
  }

  MemoryChannel::StoredPart& part() { return channel.stored.at(id); }

  const PartId id{{JobId{7}, Attempt{1}}, 0};
  const command::Start go{0, {.end = Time{Seconds{160}}}};
  BookingSpec booking{id.key, "job", "alice", "root", {test::shell_part("true", Time{Seconds{100}})}};
  net::EventLoop loop;
  MemoryChannel channel;
  std::vector<BackendEvent> events;
  std::optional<ShepherdMonitor> monitor;
};

TEST_F(MonitorInMemory, TakesAPartFromItsLaunchThroughANewEndAndAStopToItsOutcome) {
  start();
  EXPECT_THAT(part().spec.command, testing::ElementsAre("sh", "-c", "true"));
  EXPECT_TRUE(part().spec.remote);
  EXPECT_EQ(part().control->start_signal->end, Time{Seconds{160}});

  booking.parts[0].interval.end = Time{Seconds{500}};
  send({command::Retime{}});
  EXPECT_EQ(part().control->start_signal->end, Time{Seconds{500}});

  send({command::Stop{0, Seconds{9}}});
  EXPECT_EQ(part().control->stop, Seconds{9});
  EXPECT_THAT(events, testing::IsEmpty());

  part().outcome = {Ending::stopped, 143, ""};
  channel.notify(id);
  EXPECT_EQ(next<event::Ended>().outcome, (Outcome{Ending::stopped, 143, ""}));
  EXPECT_THAT(channel.renewed_logs, testing::ElementsAre(JobId{7}));

  send({command::Dispose{}});
  EXPECT_THAT(channel.parts(), testing::IsEmpty());
}

TEST_F(MonitorInMemory, PollsForAChangeThatTheChannelDoesNotAnnounce) {
  send({command::Prepare{0}});
  part().ready = ReadyNote{};
  net::Timer timer(loop, [this] { loop.stop(); });
  for (int tries = 0; events.empty() && tries < 1000; ++tries) {
    timer.set_after(Millis{5});
    loop.run();
  }
  next<event::Ready>();
}

TEST_F(MonitorInMemory, AStopInTheSameBatchAsTheGoWithdrawsTheClaim) {
  bring_to_barrier();
  send({go, command::Stop{0}});
  EXPECT_EQ(part().claim, RunClaim::withdrawn);
  EXPECT_EQ(next<event::Ended>().outcome.ending, Ending::unstarted);
}

TEST_F(MonitorInMemory, ARestartKeepsWhatWasSentAndRemovesPartsThatNoCommandNames) {
  start();
  booking.parts[0].interval.end = Time{Seconds{500}};
  send({command::Retime{}, command::Stop{0, Seconds{60}}});
  channel.stored[{{JobId{8}, Attempt{1}}, 0}] = {};

  restart({go, command::Stop{0, Seconds{1}}});
  next<event::Started>();
  EXPECT_EQ(part().control->start_signal->end, Time{Seconds{500}});
  EXPECT_EQ(part().control->stop, Seconds{60});
  EXPECT_THAT(channel.parts(), testing::ElementsAre(id));

  monitor.reset();
  EXPECT_THAT(channel.attached, testing::IsEmpty());
}

TEST_F(MonitorInMemory, APartThatVanishesAfterItsGoIsLostAndNeverCreatedAgain) {
  start();
  channel.stored.clear();
  restart({go});
  EXPECT_EQ(next<event::Ended>().outcome, (Outcome{Ending::lost, {}, "it vanished from memory"}));
  EXPECT_THAT(channel.parts(), testing::IsEmpty());
}

TEST_F(MonitorInMemory, AShepherdThatFailsBeforeItsGoLosesTheBookingWithItsErrorOutput) {
  send({command::Prepare{0}});
  part().errors = "no such library";
  monitor->give_up(id, "its job failed");
  EXPECT_EQ(next<event::Lost>().why, "its job failed (no such library)");
  EXPECT_EQ(part().claim, RunClaim::withdrawn);
}

TEST_F(MonitorInMemory, AnOutcomeThatWasLeftDuringAnOutageIsNotTakenForALoss) {
  start();
  channel.failing = true;
  part().outcome = {Ending::exited, 0, ""};
  monitor->give_up(id, "its job has ended");
  EXPECT_THAT(events, testing::IsEmpty());

  channel.failing = false;
  monitor->check(id);
  EXPECT_EQ(next<event::Ended>().outcome, (Outcome{Ending::exited, 0, ""}));
  EXPECT_THAT(events, testing::IsEmpty());
}

TEST_F(MonitorInMemory, APartThatHasNotBegunByItsDeadlineCanNeverBegin) {
  bring_to_barrier();
  send({command::Start{0, {.end = never, .start_deadline = test::this_second()}}});
  EXPECT_EQ(part().claim, RunClaim::withdrawn);
  const Outcome outcome = next<event::Ended>().outcome;
  EXPECT_EQ(outcome.ending, Ending::unstarted);
  EXPECT_THAT(outcome.detail, testing::HasSubstr("did not start it in time"));
}

TEST_F(MonitorInMemory, APartThatWasClaimedAndNeverBeganIsKilledBeforeItIsReported) {
  bring_to_barrier();
  part().claim = RunClaim::taken;
  send({command::Start{0, {.end = never, .start_deadline = test::this_second() - Seconds{60}}}});
  EXPECT_TRUE(monitor->parts().at(id).overdue);
  EXPECT_THAT(events, testing::IsEmpty());
  monitor->give_up(id, "its job was cancelled");
  const Outcome outcome = next<event::Ended>().outcome;
  EXPECT_EQ(outcome.ending, Ending::lost);
  EXPECT_THAT(outcome.detail, testing::HasSubstr("did not start it in time"));
}

TEST_F(MonitorInMemory, AFullChannelRefusesAnExtensionAndHidesNoOutcome) {
  start();
  EXPECT_EQ(monitor->prepare_extension(id.key, {{0}, never}), std::nullopt);
  channel.full = true;
  EXPECT_THAT(monitor->prepare_extension(id.key, {{0}, never}),
              testing::Optional(testing::HasSubstr("No space")));
  part().outcome = {Ending::exited, 0, ""};
  send({command::Stop{0}});
  EXPECT_EQ(next<event::Ended>().outcome, (Outcome{Ending::exited, 0, ""}));
}

TEST_F(MonitorInMemory, AForgedOutcomeDoesNotMakeAPartThatRanSafeToRunAgain) {
  start();
  part().outcome = {Ending::unstarted};
  channel.notify(id);
  EXPECT_EQ(next<event::Ended>().outcome.ending, Ending::lost);
}

}  // namespace
}  // namespace tutti::agent
