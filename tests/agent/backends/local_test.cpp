// The local back end, with real shepherds.
#include "agent/backends/local/local.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/backends/spool/spool_cleaner.hpp"
#include "core/formats/cluster_source.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "core/protocol/codec.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;
using test::BookingPtr;
using test::this_second;
using testing::HasSubstr;

class Local : public testing::Test {
 protected:
  BookingPtr book(
      const std::string& command, const std::function<void(Launch&)>& adjust = [](Launch&) {},
      const std::string& account = "") {
    BookedPart part = test::shell_part(command, this_second(), "n[0-2]", "0-2");
    adjust(part.launch);
    return harness.book({part}, account);
  }

  // Returns once the command has printed something.
  void start(
      const BookingPtr& booked, const std::function<void(StartSignal&)>& adjust = [](StartSignal&) {}) {
    harness.bring_to_barrier(booked);
    start_signal = test::BackendHarness::start_signal_for(booked);
    adjust(start_signal);
    harness.send(booked, command::Start{0, start_signal});
    harness.until("output", [&] { return !harness.log(booked).empty(); });
  }

  Outcome ending(const BookingPtr& booked) { return harness.await<event::Ended>(booked).outcome; }
  PartFolder folder(const BookingPtr& booked) { return harness.spool().folder({booked->key, 0}); }
  pid_t shepherd(const BookingPtr& booked) {
    return static_cast<pid_t>(folder(booked).read<ReadyNote>()->pid);
  }
  std::string file(const std::string& name) { return read_file(harness.folder() / name, mebibyte); }
  static bool lives(pid_t pid) { return std::ranges::count(list_processes(), pid, &ProcessEntry::pid) > 0; }

  test::BackendHarness harness{[](const BackendContext& context, const fs::path& program) {
    return make_local_backend(context, program, load_cluster("4x4", "n"));
  }};
  StartSignal start_signal;
};

TEST_F(Local, ReportsOutputAndExitCode) {
  const BookingPtr booked = book("echo out; echo err >&2; exit 7");
  EXPECT_EQ(harness.run(booked), (Outcome{Ending::exited, 7, ""}));
  EXPECT_EQ(harness.log(booked), "out\nerr\n");
}

TEST_F(Local, RunsNothingBeforeItsStartSignalOrItsTime) {
  const BookingPtr booked = book("date +%s%3N");
  harness.bring_to_barrier(booked);
  harness.pass(Millis{100});
  EXPECT_EQ(harness.log(booked), "");
  start_signal = test::BackendHarness::start_signal_for(booked);
  start_signal.at = net::wall_clock() + Millis{200};
  harness.send(booked, command::Start{0, start_signal});
  ending(booked);
  EXPECT_GE(std::stoll(harness.log(booked)), start_signal.at.time_since_epoch().count());
}

TEST_F(Local, GivesThePartItsOwnEnvironmentAndNotTheAgents) {
  ::setenv("AGENTS_SECRET", "x", 1);
  const BookingPtr booked =
      book(R"(echo "[$AGENTS_SECRET] $COLOUR $TUTTI_ATTEMPT $PWD")", [](Launch& launch) {
        launch.env = {{"COLOUR", "red"}, {"TUTTI_ATTEMPT", "forged"}};
        launch.workdir = "/usr";
      });
  harness.run(booked);
  EXPECT_EQ(harness.log(booked), "[] red 1 /usr\n");
}

TEST_F(Local, NamesWhatCouldNotBeRun) {
  const BookingPtr no_program = book("", [](Launch& launch) { launch.command = {"no-such-program"}; });
  EXPECT_EQ(harness.run(no_program).exit_code, 127);
  EXPECT_THAT(harness.log(no_program), HasSubstr("cannot run no-such-program"));
}

TEST_F(Local, APartThatCannotEnterItsWorkdirNeverGetsReady) {
  const BookingPtr booked = book("true", [](Launch& launch) { launch.workdir = "/no/such/folder"; });
  harness.send(booked, command::Prepare{0});
  EXPECT_THAT(harness.await<event::Lost>(booked).why, HasSubstr("cannot enter its workdir /no/such/folder"));
}

TEST_F(Local, RunsAScriptUnderItsInterpreter) {
  const BookingPtr booked =
      book("", [](Launch& launch) { launch.script = "#!/bin/sh -e\necho one\nfalse\necho two\n"; });
  EXPECT_EQ(harness.run(booked).exit_code, 1);
  EXPECT_EQ(harness.log(booked), "one\n");
}

TEST_F(Local, CopiesEachStreamWhereItWasAskedFor) {
  const BookingPtr booked = book("echo out; echo err >&2", [](Launch& launch) {
    launch.output = "%x-%3j.out";
    launch.error_output = "%p.err";
  });
  harness.run(booked);
  EXPECT_EQ(file("trial-001.out"), "out\n");
  EXPECT_EQ(file("p0.err"), "err\n");
  EXPECT_THAT(split(trimmed(harness.log(booked)), '\n'), testing::UnorderedElementsAre("out", "err"));
}

TEST_F(Local, RunsACopyForEachNode) {
  const BookingPtr booked = book("echo $TUTTI_NODE_RANK", [](Launch& launch) { launch.per_node = true; });
  EXPECT_EQ(harness.run(booked).exit_code, 0);
  EXPECT_THAT(split(trimmed(harness.log(booked)), '\n'), testing::UnorderedElementsAre("10", "11", "12"));
}

TEST_F(Local, OneCopyThatFailsStopsTheOthers) {
  const BookingPtr booked =
      book("test $TUTTI_NODE_RANK = 11 && exit 3; sleep 600", [](Launch& launch) { launch.per_node = true; });
  EXPECT_EQ(harness.run(booked), (Outcome{Ending::exited, 3, ""}));
}

TEST_F(Local, EndsOnlyOnceDaemonsThatIgnoreSigtermAreGone) {
  const BookingPtr booked = book("trap '' TERM; setsid sleep 600 & echo $!");
  EXPECT_EQ(harness.run(booked).exit_code, 0);
  EXPECT_FALSE(lives(std::stoi(harness.log(booked))));
}

TEST_F(Local, WarnsAndThenStopsAtTheEnd) {
  const BookingPtr booked = book(
      "trap 'echo warned' USR1; trap 'echo ended; exit' TERM; echo up; while :; do sleep 1 & wait; done");
  start(booked, [](StartSignal& given) {
    given.end = this_second() + Seconds{5};
    given.warning = {"USR1", Seconds{2}};
  });
  EXPECT_EQ(ending(booked).ending, Ending::timed_out);
  EXPECT_EQ(harness.log(booked), "up\nwarned\nended\n");
}

TEST_F(Local, AWarningWaitsForAListenerAndSparesItsWrapperAndItsChildren) {
  const BookingPtr booked = book(R"(echo up; sleep 0.2; sh -c 'trap "heard=yes" USR1
      until test "$heard"; do sleep 0.1 || exit 9; done; echo warned' && echo finished)");
  start(booked, [](StartSignal& given) { given.warning = {"USR1", Seconds{600}}; });
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(harness.log(booked), "up\nwarned\nfinished\n");
}

TEST_F(Local, AnMpiLauncherIsLeftToPassTheWarningOn) {
  fs::create_symlink("/bin/sh", harness.folder() / "mpirun");
  const BookingPtr booked = book(R"(./mpirun -c 'trap "echo launcher" USR1
      sh -c "trap \"echo rank\" USR1; echo up; sleep 2" & while ! wait $!; do :; done')");
  start(booked, [](StartSignal& given) {
    given.end += Seconds{3600};
    given.warning = {"USR1", Seconds{600}};
  });
  harness.send(booked, command::Retime{});
  ending(booked);
  EXPECT_EQ(harness.log(booked), "up\nlauncher\n");
}

TEST_F(Local, FindsItsShellWhateverPathThePartSets) {
  const BookingPtr booked = book("echo $PATH", [](Launch& launch) { launch.env = {{"PATH", "/nowhere"}}; });
  harness.run(booked);
  EXPECT_EQ(harness.log(booked), "/nowhere\n");
}

TEST_F(Local, OnlyARequeueAddsToAnEarlierLogOfTheSameId) {
  const BookingPtr booked = book("echo $TUTTI_ATTEMPT");
  for (const char* run : {"1", "1", "2"}) {
    start(booked, [run](StartSignal& given) { given.variables["TUTTI_ATTEMPT"] = run; });
    ending(booked);
    harness.send(booked, command::Dispose{});
  }
  EXPECT_EQ(harness.log(booked), "1\n2\n");
}

TEST_F(Local, ARetimedEndSurvivesARestart) {
  const BookingPtr booked = book("echo up; sleep 4.2");
  start(booked, [](StartSignal& given) { given.end = this_second() + Seconds{4}; });
  harness.send(booked, command::Retime{});
  harness.restart({{booked, command::Start{0, start_signal}}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
}

TEST_F(Local, StopKillsAfterTheGrace) {
  const BookingPtr booked = book("trap '' TERM; echo up; sleep 600");
  start(booked);
  harness.send(booked, command::Stop{0, Seconds{1}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::stopped, 128 + SIGKILL, ""}));
}

// The ledger repeats the stop with what is left of the grace.
TEST_F(Local, ARestartDoesNotShortenTheGrace) {
  const BookingPtr booked =
      book("trap 'echo saving; sleep 2; exit 5' TERM; echo up; while :; do sleep 0.1; done");
  start(booked);
  harness.send(booked, command::Stop{0, Seconds{60}});
  harness.until("the signal", [&] { return harness.log(booked).find("saving") != std::string::npos; });
  harness.restart({{booked, command::Start{0, test::BackendHarness::start_signal_for(booked)}},
                   {booked, command::Stop{0, Seconds{1}}}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::stopped, 5, ""}));
}

TEST_F(Local, AFilterOutlivesTheProgramThatSavesItsWorkThroughIt) {
  const BookingPtr booked = book(
      "sh -c \"trap 'sleep 0.5; echo saved; exit' TERM; echo up; while :; do sleep 0.1; done\" | cat | cat");
  start(booked);
  harness.send(booked, command::Stop{0, Seconds{60}});
  EXPECT_EQ(ending(booked).ending, Ending::stopped);
  EXPECT_THAT(harness.log(booked), testing::EndsWith("saved\n"));
}

TEST_F(Local, APartStoppedAtTheBarrierNeverRuns) {
  const BookingPtr booked = book("echo ran");
  harness.bring_to_barrier(booked);
  const pid_t waiting = shepherd(booked);
  harness.send(booked, command::Stop{0});
  EXPECT_EQ(ending(booked).ending, Ending::unstarted);
  harness.restart({{booked, command::Start{0, test::BackendHarness::start_signal_for(booked)}}});
  EXPECT_EQ(ending(booked).ending, Ending::unstarted);
  harness.until("the shepherd to leave", [&] { return !lives(waiting); });
  EXPECT_EQ(harness.log(booked), "");
}

TEST_F(Local, RunsOnceHoweverOftenTheAgentRestarts) {
  const BookingPtr booked = book("echo once; sleep 0.3");
  for (int restart = 0; restart < 5; ++restart) harness.restart({{booked, command::Prepare{0}}});
  harness.await<event::Ready>(booked);
  start_signal = test::BackendHarness::start_signal_for(booked);
  for (int restart = 0; restart < 12; ++restart) {
    harness.restart({{booked, command::Start{0, start_signal}}});
    std::this_thread::sleep_for(Millis{restart * restart});
  }
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(harness.log(booked), "once\n");
}

TEST_F(Local, AShepherdKilledAtTheBarrierIsReplaced) {
  const BookingPtr booked = book("echo once");
  harness.bring_to_barrier(booked);
  ::kill(shepherd(booked), SIGKILL);
  harness.send(booked, command::Start{0, test::BackendHarness::start_signal_for(booked)});
  // It may have claimed the part in its last moment; then nothing ran.
  const Outcome outcome = ending(booked);
  EXPECT_EQ(harness.log(booked), outcome.ending == Ending::exited ? "once\n" : "");
}

TEST_F(Local, AShepherdThatThawsAfterItsDeadlineStartsNothing) {
  const BookingPtr booked = book("echo ran");
  harness.bring_to_barrier(booked);
  const pid_t frozen = shepherd(booked);
  ::kill(frozen, SIGSTOP);
  start_signal = test::BackendHarness::start_signal_for(booked);
  start_signal.start_deadline = this_second() + Seconds{1};
  harness.send(booked, command::Start{0, start_signal});
  EXPECT_EQ(ending(booked).ending, Ending::unstarted);
  ::kill(frozen, SIGCONT);
  harness.until("the shepherd to leave", [&] { return !lives(frozen); });
  EXPECT_EQ(harness.log(booked), "");
}

TEST_F(Local, AFrozenShepherdsPartIsKilledAfterItsGraceThoughItsNoteIsGone) {
  const BookingPtr booked = book("echo $$; exec sleep 600");
  start(booked);
  harness.await<event::Started>(booked);
  ::kill(shepherd(booked), SIGSTOP);
  folder(booked).retract_ready_note();
  harness.send(booked, command::Stop{0, Seconds{0}});
  EXPECT_THAT(ending(booked).detail, HasSubstr("did not stop it in time"));
  EXPECT_FALSE(lives(std::stoi(harness.log(booked))));
}

TEST_F(Local, NotesThatAreNotFilesOrAreHugeAreIgnored) {
  for (const std::string make : {"mkfifo", "mkdir", "truncate -s 1T", "echo junk >"}) {
    const BookingPtr booked =
        book("cd spool/parts/*/run; " + make + " ended; sleep 0.6; rm -r ended; exit 7");
    EXPECT_EQ(harness.run(booked).exit_code, 7) << make;
    harness.send(booked, command::Dispose{});
  }
}

TEST_F(Local, AControlOfALaterVersionLosesOnlyItsOwnBooking) {
  const BookingPtr booked = book("true");
  harness.bring_to_barrier(booked);
  harness.kill();
  create_file(folder(booked).path() / "control.later", encode(std::pair{99, PartControl{}}), 0600);
  fs::rename(folder(booked).path() / "control.later", folder(booked).path() / "control");
  harness.restart({{booked, command::Prepare{0}}});
  EXPECT_THAT(harness.await<event::Lost>(booked).why, HasSubstr("later version"));
}

TEST_F(Local, ANameTooLongForAFileIsReportedLikeAnyOther) {
  const BookingPtr booked = book("true", [](Launch& launch) { launch.workdir = std::string(100'000, 'x'); });
  harness.send(booked, command::Prepare{0});
  EXPECT_THAT(harness.await<event::Lost>(booked).why, HasSubstr("too long"));
}

TEST_F(Local, AnOutputFileIsEmptiedUnlessThisJobHasWrittenIt) {
  const auto run = [this](const std::string& word, Time job_start) {
    const BookingPtr booked = book("echo " + word, [](Launch& launch) { launch.output = "shared"; });
    start(booked, [&](StartSignal& given) { given.keep_output_since = job_start; });
    ending(booked);
  };
  create_file(harness.folder() / "shared", "stale\n", 0644);
  fs::last_write_time(harness.folder() / "shared", fs::file_time_type::clock::now() - Seconds{60});
  const Time job_start = this_second();
  run("first", job_start);
  run("second", job_start);
  EXPECT_EQ(file("shared"), "first\nsecond\n");
}

TEST_F(Local, AVanishedShepherdsProcessesAreKilledAndItsPartIsLost) {
  const BookingPtr booked = book("sleep 600 & echo $!; wait");
  start(booked);
  harness.await<event::Started>(booked);
  harness.kill();
  ::kill(shepherd(booked), SIGKILL);
  harness.restart({{booked, command::Start{0, start_signal}}});
  EXPECT_EQ(ending(booked).ending, Ending::lost);
  EXPECT_FALSE(lives(std::stoi(harness.log(booked))));
}

TEST_F(Local, AWipedSpoolStopsAPartAndNeverRunsItAgain) {
  const BookingPtr booked = book("echo $$; exec sleep 600");
  start(booked);
  const std::string said = harness.log(booked);
  harness.kill();
  fs::remove_all(folder(booked).path());
  harness.until("the part to stop", [&] { return !lives(std::stoi(said)); });
  harness.restart({{booked, command::Secure{}}, {booked, command::Start{0, start_signal}}});
  EXPECT_EQ(ending(booked).ending, Ending::lost);
  EXPECT_EQ(harness.log(booked), said);
}

TEST_F(Local, SweepsFoldersThatNoBookingOwnsAndKeepsLogsUntilTheyExpire) {
  const BookingPtr booked = book("echo kept");
  harness.run(booked);
  SpoolCleaner(harness.spool()).expire_logs(Seconds{0});
  harness.restart({});
  EXPECT_THAT(harness.spool().folders(), testing::IsEmpty());
  SpoolCleaner(harness.spool()).expire_logs(Seconds{60});
  EXPECT_EQ(harness.log(booked), "kept\n");
  SpoolCleaner(harness.spool()).expire_logs(Seconds{0});
  EXPECT_EQ(harness.log(booked), "");
}

TEST_F(Local, AnAccountThatIsGoneLosesTheBooking) {
  const BookingPtr booked = book("true", [](Launch&) {}, "no-such-account");
  harness.send(booked, command::Prepare{0});
  EXPECT_THAT(harness.await<event::Lost>(booked).why, HasSubstr("no-such-account"));
}

TEST_F(Local, ASecondAgentIsRefusedTheSpool) {
  EXPECT_THROW(Spool(harness.folder() / "spool"), std::runtime_error);
}

class LocalAsRoot : public Local {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can become another account";
    create_file(harness.folder() / "secret", "root's own\n", 0600);
  }
};

TEST_F(LocalAsRoot, RunsAsTheMappedAccountEvenIfThatCannotReachTheSpool) {
  fs::permissions(harness.folder(), fs::perms::owner_all);
  const BookingPtr booked =
      book("id -un; id -Gn; echo $HOME", [](Launch& launch) { launch.workdir = "/"; }, "daemon");
  EXPECT_EQ(harness.run(booked).exit_code, 0);
  EXPECT_EQ(harness.log(booked), "daemon\ndaemon\n" + find_account("daemon")->home + "\n");
  harness.send(booked, command::Dispose{});
  EXPECT_THAT(harness.spool().folders(), testing::IsEmpty());
}

TEST_F(LocalAsRoot, WritesOutputWithTheAccountsRightsOnly) {
  const BookingPtr booked = book("echo mine", [](Launch& launch) { launch.output = "secret"; }, "daemon");
  EXPECT_THAT(harness.run(booked).detail, HasSubstr("Permission denied"));
  EXPECT_EQ(file("secret"), "root's own\n");
}

TEST_F(LocalAsRoot, KeepsOneAccountsLogAndLaunchSpecFromAnother) {
  const BookingPtr owner = book("echo private", [](Launch&) {}, "daemon");
  harness.run(owner);
  const auto read = harness.channel().read_log({.job = owner->key.job, .part = "p0", .account = "nobody"});
  EXPECT_TRUE(std::holds_alternative<client::Refusal>(read));
  const BookingPtr other = book("cat spool/logs/1.p0.log spool/parts/1-1-0/plan", [](Launch&) {}, "nobody");
  harness.run(other);
  EXPECT_THAT(split(trimmed(harness.log(other)), '\n'), testing::Each(HasSubstr("Permission denied")));
}

TEST_F(LocalAsRoot, ALinkThatThePartLeavesIsNotFollowed) {
  const BookingPtr booked = book("ln -s $PWD spool/parts/1-1-0/run/link", [](Launch&) {}, "daemon");
  EXPECT_EQ(harness.run(booked).exit_code, 0);
  harness.send(booked, command::Dispose{});
  SpoolCleaner(harness.spool()).empty_trash();
  EXPECT_THAT(harness.spool().folders(), testing::IsEmpty());
  EXPECT_TRUE(fs::is_empty(harness.spool().trash()));
  EXPECT_EQ(file("secret"), "root's own\n");
}

}  // namespace
}  // namespace tutti::agent
