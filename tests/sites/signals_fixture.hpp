// What the tests of signals on Slurm and on Flux share: parts on two nodes whose tasks say what they get.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "core/model/text.hpp"
#include "core/process/files.hpp"
#include "core/process/process_table.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::test {

class SignalsFixture : public testing::Test {
 protected:
  // The command can run `sh task`, which saves its work on SIGTERM, or `sh deaf`, which ignores it.
  void start(const std::string& command, bool per_node = false, const std::string& warning = "USR1") {
    replace_file(harness->folder() / "task", R"(trap 'echo warned >>said' USR1
trap 'echo terminated >>said; left=15' TERM
echo up >>said
until test "$left" = 0; do sleep 0.1 & wait; test "$left" && left=$((left - 1)); done
echo goodbye
echo saved >>said)",
                 0644);
    replace_file(harness->folder() / "deaf", "trap '' TERM; echo $$ >>pids; echo up >>said; exec sleep 600",
                 0644);
    replace_file(harness->folder() / "said", "", 0644);
    std::filesystem::permissions(harness->folder() / "said", static_cast<std::filesystem::perms>(0666));
    prepare(command, per_node);
    StartSignal start_signal = BackendHarness::start_signal_for(booked);
    start_signal.end = this_second() + Seconds{3600};
    start_signal.grace = Seconds{30};
    start_signal.warning = {warning, Seconds{600}};
    harness->send(booked, agent::command::Start{0, start_signal});
  }

  void prepare(const std::string& command, bool per_node = false) {
    agent::BookedPart part = shell_part(command, this_second(), "", "0-1");
    part.launch.per_node = per_node;
    booked = harness->book({part}, account);
    harness->send(booked, agent::command::Secure{});
    id = harness->await<agent::event::Secured>(booked).native_ids.at(0);
    harness->bring_to_barrier(booked);
  }

  // Brings the end forward, and with it the warning.
  void end_in(Seconds span) {
    auto retimed = std::make_shared<agent::BookingSpec>(*booked);
    retimed->parts[0].interval.end = this_second() + span;
    harness->send(retimed, agent::command::Retime{});
  }

  [[nodiscard]] std::vector<std::string> lines_of(const std::string& name) const {
    const std::string text = read_up_to(open_file(harness->folder() / name, 0).get(), 4096);
    const auto lines = split(trimmed(text), '\n');
    return {lines.begin(), lines.end()};
  }

  [[nodiscard]] std::ptrdiff_t times_said(const std::string& word) const {
    return std::ranges::count(lines_of("said"), word);
  }

  void await_both(const std::string& word) {
    harness->until("both tasks to say " + word, [&] { return times_said(word) >= 2; });
  }

  Outcome ending() { return harness->await<agent::event::Ended>(booked).outcome; }

  Outcome stop(Seconds grace = Seconds{30}) {
    harness->send(booked, agent::command::Stop{0, grace});
    return ending();
  }

  void warn_both() {
    await_both("up");
    end_in(Seconds{60});
    await_both("warned");
    harness->pass(Millis{1200});  // a second warning would have come
  }

  void expect_both_warned_once_and_saved() const {
    for (const char* word : {"warned", "terminated", "saved"})
      EXPECT_EQ(times_said(word), 2) << word << '\n' << harness->log(booked);
  }

  void expect_deaf_tasks_killed() {
    await_both("up");
    EXPECT_EQ(stop(Seconds{1}).ending, Ending::stopped);
    for (const std::string& pid : lines_of("pids"))
      EXPECT_EQ(std::ranges::count(list_processes(), std::stoi(pid), &ProcessEntry::pid), 0);
  }

  void expect_a_failed_copy_to_stop_the_other() {
    start("test $TUTTI_NODE_RANK = 10 && exec sh task; until test -s said; do sleep 0.1; done; exit 3", true);
    EXPECT_EQ(ending(), (Outcome{Ending::exited, 3, ""}));
    EXPECT_THAT(lines_of("said"), testing::ElementsAre("up", "terminated", "saved"));
  }

  [[nodiscard]] pid_t shepherd() const {
    return static_cast<pid_t>(harness->spool().folder({booked->key, 0}).read<agent::ReadyNote>()->pid);
  }

  void await_exit_of(pid_t pid) {
    harness->until("a process to exit",
                   [pid] { return std::ranges::count(list_processes(), pid, &ProcessEntry::pid) == 0; });
  }

  void expect_a_shepherd_frozen_at_the_barrier_to_start_nothing() {
    prepare("echo ran");
    const pid_t frozen = shepherd();
    ::kill(frozen, SIGSTOP);
    StartSignal start_signal = BackendHarness::start_signal_for(booked);
    start_signal.start_deadline = this_second() + Seconds{2};
    harness->send(booked, agent::command::Start{0, start_signal});
    EXPECT_EQ(ending().ending, Ending::unstarted);
    await_exit_of(frozen);
    EXPECT_EQ(harness->log(booked), "");
  }

  void expect_a_frozen_shepherds_tasks_killed() {
    start("exec sh deaf", true);
    await_both("up");
    ::kill(shepherd(), SIGSTOP);
    EXPECT_THAT(stop(Seconds{1}).ending, testing::AnyOf(Ending::stopped, Ending::lost));
    for (const std::string& pid : lines_of("pids")) await_exit_of(std::stoi(pid));
  }

  std::optional<BackendHarness> harness;
  std::string account;
  BookingPtr booked;
  std::string id;  // the batch system's id for the part's job
};

}  // namespace tutti::test
