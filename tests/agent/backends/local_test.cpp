// The local back end, with real shepherds.
#include "agent/backends/local.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/formats/cluster_source.hpp"
#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;
using test::Booked;
using test::this_second;
using testing::HasSubstr;

class Local : public testing::Test {
 protected:
  Booked book(
      const std::string& command, const std::function<void(Launch&)>& adjust = [](Launch&) {},
      const std::string& account = "") {
    BookedPart part = test::shell_part(command, this_second(), "n[0-2]", "0-2");
    adjust(part.launch);
    return rig.book({part}, account);
  }

  // Returns once the command has printed something.
  void start(const Booked& booked, const std::function<void(StartSignal&)>& adjust = [](StartSignal&) {}) {
    rig.bring_to_barrier(booked);
    cue = test::Rig::cue_for(booked);
    adjust(cue);
    rig.order(booked, command::Start{0, cue});
    rig.until("output", [&] { return !rig.log(booked).empty(); });
  }

  Outcome ending(const Booked& booked) { return rig.await<event::Ended>(booked).outcome; }
  PartFolder folder(const Booked& booked) { return rig.spool().folder({booked->key, 0}); }
  pid_t shepherd(const Booked& booked) { return static_cast<pid_t>(folder(booked).read<Presence>()->pid); }
  std::string file(const std::string& name) { return read_file(rig.folder() / name, mebibyte); }
  static bool lives(pid_t pid) { return std::ranges::count(list_processes(), pid, &ProcessEntry::pid) > 0; }

  test::Rig rig{[](const Surroundings& surroundings, const fs::path& program) {
    return make_local_backend(surroundings, program, load_cluster("4x4", "n"));
  }};
  StartSignal cue;
};

TEST_F(Local, ReportsOutputAndExitCode) {
  const Booked booked = book("echo out; echo err >&2; exit 7");
  EXPECT_EQ(rig.run(booked), (Outcome{Ending::exited, 7, ""}));
  EXPECT_EQ(rig.log(booked), "out\nerr\n");
}

TEST_F(Local, RunsNothingBeforeItsCueOrItsTime) {
  const Booked booked = book("date +%s%3N");
  rig.bring_to_barrier(booked);
  rig.pass(Millis{100});
  EXPECT_EQ(rig.log(booked), "");
  cue = test::Rig::cue_for(booked);
  cue.at = net::wall_clock() + Millis{200};
  rig.order(booked, command::Start{0, cue});
  ending(booked);
  EXPECT_GE(std::stoll(rig.log(booked)), cue.at.time_since_epoch().count());
}

TEST_F(Local, GivesThePartItsOwnEnvironmentAndNotTheAgents) {
  ::setenv("AGENTS_SECRET", "x", 1);
  const Booked booked = book(R"(echo "[$AGENTS_SECRET] $COLOUR $TUTTI_ATTEMPT $PWD")", [](Launch& launch) {
    launch.env = {{"COLOUR", "red"}, {"TUTTI_ATTEMPT", "forged"}};
    launch.workdir = "/usr";
  });
  rig.run(booked);
  EXPECT_EQ(rig.log(booked), "[] red 1 /usr\n");
}

TEST_F(Local, NamesWhatCouldNotBeRun) {
  const Booked no_program = book("", [](Launch& launch) { launch.command = {"no-such-program"}; });
  EXPECT_EQ(rig.run(no_program).exit_code, 127);
  EXPECT_THAT(rig.log(no_program), HasSubstr("cannot run no-such-program"));
  const Booked no_folder = book("true", [](Launch& launch) { launch.workdir = "/no/such/folder"; });
  EXPECT_THAT(rig.run(no_folder).detail, HasSubstr("cannot enter /no/such/folder"));
}

TEST_F(Local, RunsAScriptUnderItsInterpreter) {
  const Booked booked =
      book("", [](Launch& launch) { launch.script = "#!/bin/sh -e\necho one\nfalse\necho two\n"; });
  EXPECT_EQ(rig.run(booked).exit_code, 1);
  EXPECT_EQ(rig.log(booked), "one\n");
}

TEST_F(Local, CopiesEachStreamWhereItWasAskedFor) {
  const Booked booked = book("echo out; echo err >&2", [](Launch& launch) {
    launch.output = "%x-%3j.out";
    launch.error_output = "%p.err";
  });
  rig.run(booked);
  EXPECT_EQ(file("trial-001.out"), "out\n");
  EXPECT_EQ(file("p0.err"), "err\n");
  EXPECT_THAT(split(trimmed(rig.log(booked)), '\n'), testing::UnorderedElementsAre("out", "err"));
}

TEST_F(Local, RunsACopyForEachNode) {
  const Booked booked = book("echo $TUTTI_NODE_RANK", [](Launch& launch) { launch.per_node = true; });
  EXPECT_EQ(rig.run(booked).exit_code, 0);
  EXPECT_THAT(split(trimmed(rig.log(booked)), '\n'), testing::UnorderedElementsAre("10", "11", "12"));
}

TEST_F(Local, OneCopyThatFailsStopsTheOthers) {
  const Booked booked =
      book("test $TUTTI_NODE_RANK = 11 && exit 3; sleep 600", [](Launch& launch) { launch.per_node = true; });
  EXPECT_EQ(rig.run(booked), (Outcome{Ending::exited, 3, ""}));
}

TEST_F(Local, EndsOnlyOnceDaemonsThatIgnoreSigtermAreGone) {
  const Booked booked = book("trap '' TERM; setsid sleep 600 & echo $!");
  EXPECT_EQ(rig.run(booked).exit_code, 0);
  EXPECT_FALSE(lives(std::stoi(rig.log(booked))));
}

TEST_F(Local, WarnsAndThenStopsAtTheEnd) {
  const Booked booked = book(
      "trap 'echo warned' USR1; trap 'echo ended; exit' TERM; echo up; while :; do sleep 1 & wait; done");
  start(booked, [](StartSignal& given) {
    given.end = this_second() + Seconds{5};
    given.warning = {"USR1", Seconds{2}};
  });
  EXPECT_EQ(ending(booked).ending, Ending::timed_out);
  EXPECT_EQ(rig.log(booked), "up\nwarned\nended\n");
}

TEST_F(Local, AWarningWaitsForAListenerAndSparesItsWrapperAndItsChildren) {
  const Booked booked = book(R"(echo up; sleep 0.2; sh -c 'trap "heard=yes" USR1
      until test "$heard"; do sleep 0.1 || exit 9; done; echo warned' && echo finished)");
  start(booked, [](StartSignal& given) { given.warning = {"USR1", Seconds{600}}; });
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(rig.log(booked), "up\nwarned\nfinished\n");
}

TEST_F(Local, AnMpiLauncherIsLeftToPassTheWarningOn) {
  fs::create_symlink("/bin/sh", rig.folder() / "mpirun");
  const Booked booked = book(R"(./mpirun -c 'trap "echo launcher" USR1
      sh -c "trap \"echo rank\" USR1; echo up; sleep 2" & while ! wait $!; do :; done')");
  start(booked, [](StartSignal& given) {
    given.end += Seconds{3600};
    given.warning = {"USR1", Seconds{600}};
  });
  rig.order(booked, command::Retime{});
  ending(booked);
  EXPECT_EQ(rig.log(booked), "up\nlauncher\n");
}

TEST_F(Local, FindsItsShellWhateverPathThePartSets) {
  const Booked booked = book("echo $PATH", [](Launch& launch) { launch.env = {{"PATH", "/nowhere"}}; });
  rig.run(booked);
  EXPECT_EQ(rig.log(booked), "/nowhere\n");
}

TEST_F(Local, OnlyARequeueAddsToAnEarlierLogOfTheSameId) {
  const Booked booked = book("echo $TUTTI_ATTEMPT");
  for (const char* run : {"1", "1", "2"}) {
    start(booked, [run](StartSignal& given) { given.variables["TUTTI_ATTEMPT"] = run; });
    ending(booked);
    rig.order(booked, command::Dispose{});
  }
  EXPECT_EQ(rig.log(booked), "1\n2\n");
}

TEST_F(Local, ARetimedEndSurvivesARestart) {
  const Booked booked = book("echo up; sleep 4.2");
  start(booked, [](StartSignal& given) { given.end = this_second() + Seconds{4}; });
  rig.order(booked, command::Retime{});
  rig.restart({{booked, command::Start{0, cue}}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
}

TEST_F(Local, StopKillsAfterTheGrace) {
  const Booked booked = book("trap '' TERM; echo up; sleep 600");
  start(booked);
  rig.order(booked, command::Stop{0, Seconds{1}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::stopped, 128 + SIGKILL, ""}));
}

// The ledger repeats the stop with what is left of the grace.
TEST_F(Local, ARestartDoesNotShortenTheGrace) {
  const Booked booked =
      book("trap 'echo saving; sleep 2; exit 5' TERM; echo up; while :; do sleep 0.1; done");
  start(booked);
  rig.order(booked, command::Stop{0, Seconds{60}});
  rig.until("the signal", [&] { return rig.log(booked).find("saving") != std::string::npos; });
  rig.restart(
      {{booked, command::Start{0, test::Rig::cue_for(booked)}}, {booked, command::Stop{0, Seconds{1}}}});
  EXPECT_EQ(ending(booked), (Outcome{Ending::stopped, 5, ""}));
}

TEST_F(Local, AFilterOutlivesTheProgramThatSavesItsWorkThroughIt) {
  const Booked booked = book(
      "sh -c \"trap 'sleep 0.5; echo saved; exit' TERM; echo up; while :; do sleep 0.1; done\" | cat | cat");
  start(booked);
  rig.order(booked, command::Stop{0, Seconds{60}});
  EXPECT_EQ(ending(booked).ending, Ending::stopped);
  EXPECT_THAT(rig.log(booked), testing::EndsWith("saved\n"));
}

TEST_F(Local, APartStoppedAtTheBarrierNeverRuns) {
  const Booked booked = book("echo ran");
  rig.bring_to_barrier(booked);
  const pid_t waiting = shepherd(booked);
  rig.order(booked, command::Stop{0});
  EXPECT_EQ(ending(booked).ending, Ending::unstarted);
  rig.restart({{booked, command::Start{0, test::Rig::cue_for(booked)}}});
  EXPECT_EQ(ending(booked).ending, Ending::unstarted);
  rig.until("the shepherd to leave", [&] { return !lives(waiting); });
  EXPECT_EQ(rig.log(booked), "");
}

TEST_F(Local, RunsOnceHoweverOftenTheAgentRestarts) {
  const Booked booked = book("echo once; sleep 0.3");
  for (int restart = 0; restart < 5; ++restart) rig.restart({{booked, command::Prepare{0}}});
  rig.await<event::Ready>(booked);
  cue = test::Rig::cue_for(booked);
  for (int restart = 0; restart < 12; ++restart) {
    rig.restart({{booked, command::Start{0, cue}}});
    std::this_thread::sleep_for(Millis{restart * restart});
  }
  EXPECT_EQ(ending(booked), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(rig.log(booked), "once\n");
}

TEST_F(Local, AShepherdKilledAtTheBarrierIsReplaced) {
  const Booked booked = book("echo once");
  rig.bring_to_barrier(booked);
  ::kill(shepherd(booked), SIGKILL);
  rig.order(booked, command::Start{0, test::Rig::cue_for(booked)});
  // It may have claimed the part in its last moment; then nothing ran.
  const Outcome outcome = ending(booked);
  EXPECT_EQ(rig.log(booked), outcome.ending == Ending::exited ? "once\n" : "");
}

TEST_F(Local, AVanishedShepherdsProcessesAreKilledAndItsPartIsLost) {
  const Booked booked = book("sleep 600 & echo $!; wait");
  start(booked);
  rig.await<event::Started>(booked);
  rig.kill();
  ::kill(shepherd(booked), SIGKILL);
  rig.restart({{booked, command::Start{0, cue}}});
  EXPECT_EQ(ending(booked).ending, Ending::lost);
  EXPECT_FALSE(lives(std::stoi(rig.log(booked))));
}

TEST_F(Local, AWipedSpoolStopsAPartAndNeverRunsItAgain) {
  const Booked booked = book("echo $$; exec sleep 600");
  start(booked);
  const std::string said = rig.log(booked);
  rig.kill();
  fs::remove_all(folder(booked).path());
  rig.until("the part to stop", [&] { return !lives(std::stoi(said)); });
  rig.restart({{booked, command::Secure{}}, {booked, command::Start{0, cue}}});
  EXPECT_EQ(ending(booked).ending, Ending::lost);
  EXPECT_EQ(rig.log(booked), said);
}

TEST_F(Local, SweepsFoldersThatNoBookingOwnsAndKeepsLogsUntilTheyExpire) {
  const Booked booked = book("echo kept");
  rig.run(booked);
  rig.spool().expire_logs(Seconds{0});
  rig.restart({});
  EXPECT_THAT(rig.spool().folders(), testing::IsEmpty());
  rig.spool().expire_logs(Seconds{60});
  EXPECT_EQ(rig.log(booked), "kept\n");
  rig.spool().expire_logs(Seconds{0});
  EXPECT_EQ(rig.log(booked), "");
}

TEST_F(Local, AnAccountThatIsGoneLosesTheBooking) {
  const Booked booked = book("true", [](Launch&) {}, "no-such-account");
  rig.order(booked, command::Prepare{0});
  EXPECT_THAT(rig.await<event::Lost>(booked).why, HasSubstr("no-such-account"));
}

TEST_F(Local, ASecondAgentIsRefusedTheSpool) {
  EXPECT_THROW(Spool(rig.folder() / "spool"), std::runtime_error);
}

class LocalAsRoot : public Local {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can become another account";
    create_file(rig.folder() / "secret", "root's own\n", 0600);
  }
};

TEST_F(LocalAsRoot, RunsAsTheMappedAccountEvenIfThatCannotReachTheSpool) {
  fs::permissions(rig.folder(), fs::perms::owner_all);
  const Booked booked =
      book("id -un; id -Gn; echo $HOME", [](Launch& launch) { launch.workdir = "/"; }, "daemon");
  EXPECT_EQ(rig.run(booked).exit_code, 0);
  EXPECT_EQ(rig.log(booked), "daemon\ndaemon\n" + find_account("daemon")->home + "\n");
  rig.order(booked, command::Dispose{});
  EXPECT_THAT(rig.spool().folders(), testing::IsEmpty());
}

TEST_F(LocalAsRoot, WritesOutputWithTheAccountsRightsOnly) {
  const Booked booked = book("echo mine", [](Launch& launch) { launch.output = "secret"; }, "daemon");
  EXPECT_THAT(rig.run(booked).detail, HasSubstr("Permission denied"));
  EXPECT_EQ(file("secret"), "root's own\n");
}

TEST_F(LocalAsRoot, KeepsOneAccountsLogAndPlanFromAnother) {
  const Booked owner = book("echo private", [](Launch&) {}, "daemon");
  rig.run(owner);
  const auto read = rig.spool().read_log({.job = owner->key.job, .part = "p0", .account = "nobody"});
  EXPECT_TRUE(std::holds_alternative<client::Refusal>(read));
  const Booked other = book("cat spool/logs/1.p0.log spool/parts/1-1-0/plan", [](Launch&) {}, "nobody");
  rig.run(other);
  EXPECT_THAT(split(trimmed(rig.log(other)), '\n'), testing::Each(HasSubstr("Permission denied")));
}

TEST_F(LocalAsRoot, ALinkThatThePartLeavesIsNotFollowed) {
  const Booked booked = book("ln -s $PWD spool/parts/1-1-0/run/link", [](Launch&) {}, "daemon");
  EXPECT_EQ(rig.run(booked).exit_code, 0);
  rig.order(booked, command::Dispose{});
  EXPECT_THAT(rig.spool().folders(), testing::IsEmpty());
  EXPECT_EQ(file("secret"), "root's own\n");
}

}  // namespace
}  // namespace tutti::agent
