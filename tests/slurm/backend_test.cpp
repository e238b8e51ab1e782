// The Slurm back end against a real cluster.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "agent/backends/batch/batch_backend.hpp"
#include "agent/backends/slurm/slurm.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/text.hpp"
#include "tests/sites/backend_harness.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::agent {
namespace {

using test::BookingPtr;
using test::shell_part;
using test::this_second;
using testing::HasSubstr;

class SlurmBackend : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto skip_reason = test::TestSlurmCluster::skip_reason()) GTEST_SKIP() << *skip_reason;
    slurm.emplace();
    harness.emplace([this](const BackendContext& context, const std::filesystem::path& shepherd) {
      return make_batch_backend(
          context,
          make_slurm({slurm->conf(), context.marks.tag(), shepherd, context.channel.part_directories()}),
          settings);
    });
  }

  BookingPtr secure(std::vector<BookedPart> parts, const std::string& account = "") {
    BookingPtr booked = harness->book(std::move(parts), account);
    harness->send(booked, command::Secure{});
    ids = harness->await<event::Secured>(booked).native_ids;
    return booked;
  }

  event::Lost refusal_of(const BookedPart& part) {
    const BookingPtr booked = harness->book({part});
    harness->send(booked, command::Secure{});
    event::Lost lost = harness->await<event::Lost>(booked);
    harness->send(booked, command::Dispose{});
    return lost;
  }

  BookingPtr start(const std::string& command) {
    BookingPtr booked = secure({shell_part(command, this_second(), "east1", "0")});
    harness->bring_to_barrier(booked);
    harness->send(booked, command::Start{0, test::BackendHarness::start_signal_for(booked)});
    harness->await<event::Started>(booked);
    return booked;
  }

  void await_empty_cluster() {
    harness->until("an empty cluster", [&] { return slurm->is_empty(); });
  }

  void await_load(const testing::Matcher<SiteLoad>& matcher) {
    harness->until("some load",
                   [&] { return testing::Value(harness->view.load, testing::Contains(matcher)); });
  }

  const Time tomorrow = this_second() + std::chrono::days{1};
  BatchSettings settings{.overhead = slurm_overhead, .poll_interval = Seconds{1}};
  std::optional<test::TestSlurmCluster> slurm;
  std::optional<test::BackendHarness> harness;
  std::vector<std::string> ids;
};

TEST_F(SlurmBackend, SeesNodesJobsPlansReservationsAndDrains) {
  slurm->run({"sbatch", "-w", "east1", "--exclusive", "-t30", "-J", "a|b\n9|RUNNING|1|2|east2|x", "--wrap",
              "sleep 600"});
  slurm->run({"sbatch", "-N2", "--exclusive", "-t10", "--wrap", "true"});
  slurm->run({"scontrol", "create", "reservation", "ReservationName=theirs", "Users=root", "Nodes=east2",
              "StartTime=now+2days", "Duration=60"});
  await_load(testing::Field(&SiteLoad::ranks, "0-1"));

  EXPECT_EQ(harness->view.graph->size(), (Size{2, 8, 4}));
  EXPECT_EQ(harness->view.default_partition, "main");
  EXPECT_EQ(harness->view.rules->check_part("root", {{.partition = "short"}}, {}).longest, Seconds{600});
  ASSERT_EQ(harness->view.load.size(), 3U);
  const Time limit{Seconds{std::stoll(slurm->run({"squeue", "-h", "-tR", "-o%e"}))}};
  EXPECT_THAT(harness->view.load,
              testing::Contains(
                  SiteLoad{"0", {limit - Seconds{1800}, limit}, false, "its job 1", Seconds{32}, true}));

  slurm->run({"scontrol", "update", "NodeName=east2", "State=DRAIN", "Reason=a|b\nc"});
  await_load(SiteLoad{"1", {}, true});
  EXPECT_THAT(slurm->reservations(), HasSubstr("theirs"));
}

TEST_F(SlurmBackend, RunsInAReservationWithItsOptionsAndGivesItBack) {
  BookedPart part = shell_part(
      "echo $SLURM_JOB_ID $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT $SLURM_GPUS_ON_NODE $SLURM_MEM_PER_NODE; "
      "srun echo task; exit 7",
      this_second(), "east[1-2]", "0-1");
  part.demand.request = whole_nodes(2, {.gpus = 2, .memory_mb = 500});
  part.demand.request.partition = "short";
  part.launch.account = "physics";
  part.launch.tasks_per_node = 2;
  const BookingPtr booked = secure({part});
  EXPECT_THAT(slurm->reservations(), HasSubstr("Nodes=east[1-2]"));
  EXPECT_EQ(harness->run(booked), (Outcome{Ending::exited, 7, ""}));
  EXPECT_EQ(harness->log(booked), ids.at(0) + " short physics 2 500\ntask\ntask\ntask\ntask\n");
  await_empty_cluster();
  EXPECT_THAT(slurm->run({"scontrol", "show", "job"}), HasSubstr(" ExitCode=7:0"));
}

TEST_F(SlurmBackend, PartsThatShareANodeShareItsReservation) {
  BookedPart cores = shell_part("srun echo task", this_second(), "east1", "0");
  cores.demand.request = shared_cores(2);
  cores.grant.size.cores = 2;
  BookedPart each = shell_part("echo $TUTTI_NODE_RANK", this_second(), "east2", "1");
  each.launch.per_node = true;
  const BookingPtr booked = secure({cores, each, cores});
  EXPECT_EQ(split(slurm->reservations(), '\n').size(), 2U);
  for (const std::size_t part : {2, 1, 0}) EXPECT_EQ(harness->run(booked, part).exit_code, 0);
  EXPECT_EQ(harness->log(booked, 0), "task\ntask\n");
  EXPECT_EQ(harness->log(booked, 1), "10\n");
}

TEST_F(SlurmBackend, APlaceholderWaitsItsTurnAndTellsWhereItLanded) {
  settings.reserve = false;
  harness->restart({});
  const std::string blocker =
      slurm->run({"sbatch", "--parsable", "-N2", "--exclusive", "-t5", "--wrap", "sleep 600"});
  BookedPart part = shell_part("id -un", this_second(), "", "0");
  constrain(part.demand.request, {.op = Constraint::Op::properties, .values = {"big"}});
  const BookingPtr booked = secure({part}, ::geteuid() == 0 ? "daemon" : "");
  EXPECT_EQ(slurm->reservations(), "");
  slurm->run({"scancel", blocker});
  EXPECT_EQ(harness->bring_to_barrier(booked).hosts, "east2");
  EXPECT_EQ(harness->run(booked).exit_code, 0);
  EXPECT_EQ(harness->log(booked), booked->account + "\n");
}

TEST_F(SlurmBackend, SaysWhyABookingCannotBeHad) {
  BookedPart part = shell_part("true", tomorrow, "east1", "0");
  part.launch.sbatch_options["licenses"] = "none-such";
  const event::Lost refused = refusal_of(part);
  EXPECT_THAT(refused.why, HasSubstr("Invalid license"));
  EXPECT_TRUE(refused.permanent);
  await_empty_cluster();

  slurm->run({"sbatch", "-w", "east1", "-t", "2-0", "--wrap", "sleep 600"});
  await_load(testing::Field(&SiteLoad::ranks, "0"));
  const event::Lost taken = refusal_of(shell_part("true", tomorrow, "east1", "0"));
  EXPECT_THAT(taken.why, HasSubstr("has taken some of east1"));
  EXPECT_FALSE(taken.permanent);
}

TEST_F(SlurmBackend, ABookingMovesOntoItsOwnOldPlace) {
  const BookingPtr old = secure({shell_part("true", tomorrow, "east1", "0")});
  const BookingPtr moved = harness->book({shell_part("true", tomorrow + Seconds{30}, "east[1-2]", "0-1")});
  harness->send(moved, command::Secure{{old->key}});
  harness->send(old, command::Dispose{});
  ids = harness->await<event::Secured>(moved).native_ids;
  EXPECT_THAT(split(slurm->reservations(), '\n'), testing::ElementsAre(HasSubstr("Nodes=east[1-2]")));
  EXPECT_EQ(slurm->run({"squeue", "-h", "-o%i"}), ids.at(0));
}

TEST_F(SlurmBackend, ARestartKeepsWhatIsBookedAndSweepsOnlyItsOwn) {
  slurm->run({"scontrol", "create", "reservation", "ReservationName=tutti-other-1-1-0", "Users=root",
              "Nodes=east2", "StartTime=now+2days", "Duration=60"});
  secure({shell_part("true", tomorrow, "east2", "1")});
  const BookingPtr kept = secure({shell_part("true", tomorrow, "east1", "0")});
  harness->restart({{kept, command::Secure{}}});
  EXPECT_EQ(harness->await<event::Secured>(kept).native_ids, ids);
  harness->until("the cleanup", [&] { return split(slurm->reservations(), '\n').size() == 2; });
  EXPECT_THAT(slurm->reservations(), HasSubstr("tutti-other"));
  EXPECT_EQ(slurm->run({"squeue", "-h", "-o%i"}), ids.at(0));
}

TEST_F(SlurmBackend, AControllerThatForgetsIsToldAgain) {
  secure({shell_part("true", tomorrow, "east1", "0")});
  slurm->replace_controller();
  harness->until("the repair",
                 [&] { return !slurm->reservations().empty() && !slurm->run({"squeue", "-h"}).empty(); });
  for (const BackendEvent& event : harness->events)
    EXPECT_FALSE(std::holds_alternative<event::Lost>(event.what));
}

TEST_F(SlurmBackend, AFrozenControllerHoldsUpNoRunningPartAndLeaksNothing) {
  const BookingPtr running = start("sleep 600");
  slurm->controller().signal(SIGSTOP);
  const BookingPtr wanted = harness->book({shell_part("true", tomorrow, "east2", "1")});
  harness->send(wanted, command::Secure{});
  harness->send(running, command::Stop{0, Seconds{1}});
  EXPECT_EQ(harness->await<event::Ended>(running).outcome.ending, Ending::stopped);
  harness->until("the site to be unreachable", [&] { return harness->site_error.has_value(); });

  slurm->controller().signal(SIGCONT);
  harness->await<event::Secured>(wanted);
  EXPECT_FALSE(harness->site_error);
  harness->send(wanted, command::Dispose{});
  await_empty_cluster();
}

TEST_F(SlurmBackend, TheSitesCancelAndANodesFailureComeBack) {
  const BookingPtr waiting = secure({shell_part("true", tomorrow, "east1", "0")});
  slurm->run({"scancel", ids.at(0)});
  EXPECT_THAT(harness->await<event::Lost>(waiting).why, HasSubstr("CANCELLED"));

  const BookingPtr cancelled = start("trap '' TERM; sleep 600");
  slurm->run({"scancel", ids.at(0)});
  EXPECT_EQ(harness->await<event::Ended>(cancelled).outcome.ending, Ending::lost);

  const BookingPtr failed = start("trap '' TERM; sleep 600");
  slurm->run({"scontrol", "update", "NodeName=east1", "State=DOWN", "Reason=broken"});
  EXPECT_EQ(harness->await<event::Ended>(failed).outcome.ending, Ending::lost);
  await_empty_cluster();
}

TEST_F(SlurmBackend, ExtendsARunningPartUnlessTheSiteIsInTheWay) {
  const BookingPtr booked = start("sleep 600");
  slurm->run({"scontrol", "create", "reservation", "ReservationName=theirs", "Users=root", "Nodes=east1",
              "StartTime=now+2hours", "Duration=60"});
  const Time end = this_second() + std::chrono::hours{1};
  harness->send(booked, command::Extend{{0}, end});
  EXPECT_EQ(harness->await<event::Extended>(booked).refusal, std::nullopt);
  EXPECT_GE(Time{Seconds{std::stoll(slurm->run({"squeue", "-h", "-o%e"}))}}, end);
  harness->send(booked, command::Extend{{0}, tomorrow});
  EXPECT_NE(harness->await<event::Extended>(booked).refusal, std::nullopt);
}

}  // namespace
}  // namespace tutti::agent
