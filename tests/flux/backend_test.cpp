// The Flux back end against a real instance with Fluxion.
#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "agent/backends/batch/batch_backend.hpp"
#include "agent/backends/flux/flux.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "core/match/matcher.hpp"
#include "core/model/text.hpp"
#include "tests/sites/backend_harness.hpp"
#include "tests/sites/flux_instance.hpp"

namespace tutti::agent {
namespace {

using test::BookingPtr;
using test::shell_part;
using test::this_second;
using testing::HasSubstr;

class FluxBackend : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto skip_reason = test::FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
    flux.emplace();
    relay.emplace(flux->uri(), stop);
    harness.emplace([this](const BackendContext& context, const std::filesystem::path& shepherd) {
      return make_batch_backend(context, make_flux({flux->uri(), context.marks.tag(), shepherd}), settings);
    });
    harness->until("a view", [&] { return harness->view.graph != nullptr; });
  }

  BookedPart part(const std::string& command, Time start) {
    return shell_part(command, start, harness->view.graph->hosts(), "0-1");
  }

  BookingPtr secure(const BookedPart& wanted) {
    BookingPtr booked = harness->book({wanted});
    harness->send(booked, command::Secure{});
    id = harness->await<event::Secured>(booked).native_ids.at(0);
    return booked;
  }

  // Fluxion's own word on when both nodes are free for so long.
  Time earliest(Seconds length) {
    const std::string jobspec = json_text(bare_jobspec({.nodes = 2, .whole = true}, "", length));
    const Json answer =
        relay->call("sched-fluxion-resource.match",
                    {{"cmd", "without_allocating_future"}, {"jobid", 1}, {"jobspec", jobspec}});
    return Time{Seconds{answer.at("at").get<std::int64_t>()}};
  }

  void await_state(const std::string& job, const std::string& state) {
    harness->until(job + " in " + state, [&] { return flux->run({"jobs", "-no", "{state}", job}) == state; });
  }

  const Time tomorrow = this_second() + std::chrono::days{1};
  const Seconds two_days = std::chrono::days{2};
  BatchSettings settings{.overhead = flux_overhead, .poll_interval = Seconds{1}};
  std::stop_token stop;
  std::optional<test::FluxInstance> flux;
  std::optional<FluxRelay> relay;
  std::optional<test::BackendHarness> harness;
  std::string id;
};

TEST_F(FluxBackend, SeesJobsPlansAndDrainsAsFluxionDoes) {
  flux->run({"submit", "--requires=rank:1", "-N1", "-t1000s", "sleep", "600"});
  flux->run({"submit", "--requires=rank:1", "-N1", "-t500s", "true"});
  harness->until("the plan", [&] { return harness->view.load.size() == 2; });
  Time all_free{};
  for (const SiteLoad& load : harness->view.load) {
    EXPECT_EQ(load.ranks, "1");
    all_free = std::max(all_free, load.interval.end);
  }
  EXPECT_EQ(all_free, earliest(Seconds{60}));

  flux->run({"resource", "drain", "0"});
  harness->until("the drain",
                 [&] { return std::ranges::count(harness->view.load, SiteLoad{"0", {}, true}) == 1; });
}

TEST_F(FluxBackend, AReservationLetsShortJobsByOutlivesAReloadAndLeavesNothing) {
  flux->run({"submit", "--requires=rank:1", "-N1", "-t1000s", "sleep", "3"});
  const BookingPtr booked = secure(part("true", tomorrow));
  const Time reserved_until = tomorrow + Seconds{60} + flux_overhead.late();
  EXPECT_EQ(earliest(two_days), reserved_until);
  EXPECT_EQ(flux->run({"run", "-N2", "-t1h", "true"}), "");

  flux->run({"module", "remove", "sched-fluxion-qmanager"});
  flux->run({"module", "remove", "sched-fluxion-resource"});
  harness->until("an error from the site", [&] { return harness->site_error.has_value(); });
  flux->run({"module", "load", "sched-fluxion-resource"});
  flux->run({"module", "load", "sched-fluxion-qmanager"});
  harness->until("the reservation again", [&] { return earliest(two_days) == reserved_until; });

  const std::string blocked = flux->run({"submit", "-N1", "-t2d", "sleep", "600"});
  await_state(blocked, "SCHED");
  harness->restart({{booked, command::Secure{}}});
  EXPECT_EQ(harness->await<event::Secured>(booked).native_ids.at(0), id);
  harness->restart({});
  await_state(id, "INACTIVE");
  await_state(blocked, "RUN");
}

TEST_F(FluxBackend, AReservationOutlivesARestartOfTheInstanceEvenOneThatLosesItsJobs) {
  const BookingPtr booked = secure(part("true", tomorrow));
  const Time reserved_until = earliest(two_days);
  const auto restart = [&](bool with_its_state) {
    flux->stop();
    harness->until("the site to be unreachable", [&] { return harness->site_error.has_value(); });
    if (!with_its_state) flux->lose_state();
    flux->start();
    relay.emplace(flux->uri(), stop);
    harness->until("an answer", [&] { return !harness->site_error; });
    harness->until("the reservation again", [&] { return earliest(two_days) == reserved_until; });
  };
  const auto held_jobs = [&] { return flux->run({"jobs", "-no", "{id.dec} {urgency}"}); };

  restart(true);
  EXPECT_EQ(held_jobs(), id + " 0");
  EXPECT_THAT(harness->events, testing::IsEmpty());

  restart(false);
  id = harness->await<event::Secured>(booked).native_ids.at(0);
  EXPECT_EQ(held_jobs(), id + " 0");
}

TEST_F(FluxBackend, ALaterStageKeepsItsNodesWhileAnEarlierOneRuns) {
  const Time start = this_second() + flux_overhead.early;
  BookedPart first = part("sleep 600", start);
  BookedPart second = part("echo second", start + Seconds{5});
  first.interval.end = second.interval.start;
  const BookingPtr booked = harness->book({first, second});
  harness->send(booked, command::Secure{});
  harness->await<event::Secured>(booked);
  harness->bring_to_barrier(booked, 0);

  EXPECT_GE(earliest(Seconds{30}), second.interval.end + flux_overhead.late());
  const std::string waiting = flux->run({"submit", "-N1", "-t1h", "sleep", "600"});
  harness->send(booked, command::Stop{0});
  harness->await<event::Ended>(booked);
  EXPECT_EQ(harness->run(booked, 1).exit_code, 0);
  await_state(waiting, "RUN");
}

TEST_F(FluxBackend, APlaceholderNeedsNoFluxionAndFluxRunTakesThePartsDefaults) {
  flux->replace_fluxion();
  settings.reserve = false;
  harness->restart({});
  BookedPart tasks =
      shell_part("flux run echo task | wc -l; flux run -N1 echo task | wc -l; flux run -n1 echo task | wc -l",
                 this_second(), "", "0-1");
  tasks.launch.tasks_per_node = 3;
  const BookingPtr counted = secure(tasks);
  EXPECT_EQ(harness->run(counted).exit_code, 0);
  EXPECT_EQ(harness->log(counted), "6\n3\n1\n");

  tasks.launch.command.back() = "flux run --dry-run true; flux run --dry-run -N1 -c2 true";
  tasks.launch.cores_per_task = 4;
  const BookingPtr shaped = secure(tasks);
  EXPECT_EQ(harness->run(shaped).exit_code, 0);
  std::istringstream jobspecs(harness->log(shaped));
  for (const auto& expected : {std::array{2, 3, 4}, std::array{1, 3, 2}}) {
    Json jobspec;
    jobspecs >> jobspec;
    const Json& node = jobspec["resources"][0];
    const Json& slot = node["with"][0];
    EXPECT_EQ((std::array<int, 3>{node["count"], slot["count"], slot["with"][0]["count"]}), expected);
  }
}

TEST_F(FluxBackend, RefusesAnAccountThatTheInstanceCannotRunJobsAs) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can become another account";
  const BookingPtr booked = harness->book({part("true", tomorrow)}, "nobody");
  harness->send(booked, command::Secure{});
  const event::Lost lost = harness->await<event::Lost>(booked);
  EXPECT_THAT(lost.why, HasSubstr("its job was refused"));
  EXPECT_TRUE(lost.permanent);
  EXPECT_EQ(flux->run({"jobs", "-Aan"}), "");
  harness->until("the reservation to go", [&] { return earliest(two_days) < tomorrow; });
}

TEST_F(FluxBackend, HandsTheNodesOverAheadOfAWaitingJob) {
  const BookingPtr booked =
      secure(part("flux run -N2 -n2 echo task; exit 7", this_second() + flux_overhead.early + Seconds{4}));
  const std::string waiting = flux->run({"submit", "-N1", "-t1h", "sleep", "600"});
  EXPECT_EQ(harness->run(booked), (Outcome{Ending::exited, 7, ""}));
  EXPECT_EQ(harness->log(booked), "task\ntask\n");
  await_state(waiting, "RUN");
}

TEST_F(FluxBackend, RunsJobspecsAndCopiesUnderFluxsLauncher) {
  settings.reserve = false;
  harness->restart({});
  BookedPart tasks = shell_part("", this_second(), "", "0");
  Json jobspec = bare_jobspec({.cores = 1}, "", Seconds{60});
  jobspec["tasks"][0]["command"] = {
      "sh", "-c", "trap 'echo stopping; exit 5' TERM; echo $FLUX_TASK_RANK $TUTTI_ATTEMPT; sleep 600 & wait"};
  tasks.launch.jobspec = json_text(jobspec);
  const BookingPtr stopped = secure(tasks);
  EXPECT_NE(harness->bring_to_barrier(stopped).hosts, "");
  harness->send(stopped, command::Start{0, test::BackendHarness::start_signal_for(stopped)});
  harness->until("output", [&] { return !harness->log(stopped).empty(); });
  harness->send(stopped, command::Stop{0, Seconds{30}});
  EXPECT_EQ(harness->await<event::Ended>(stopped).outcome, (Outcome{Ending::stopped, 5, ""}));
  EXPECT_THAT(harness->log(stopped), testing::StartsWith("0 1\nstopping\n"));

  BookedPart copies = shell_part("echo $TUTTI_NODE_RANK", this_second(), "", "0-1");
  copies.launch.per_node = true;
  const BookingPtr each = secure(copies);
  EXPECT_EQ(harness->run(each).exit_code, 0);
  EXPECT_THAT(split(trimmed(harness->log(each)), '\n'), testing::UnorderedElementsAre("10", "11"));
}

TEST_F(FluxBackend, ACancelOrAnExceptionInsideFluxComesBack) {
  const BookingPtr waiting = secure(part("true", tomorrow));
  flux->run({"cancel", id});
  EXPECT_THAT(harness->await<event::Lost>(waiting).why, HasSubstr("cancel"));
  harness->until("the reservation to go", [&] { return earliest(two_days) < tomorrow; });

  const BookingPtr running = secure(part("trap '' TERM HUP; echo up; sleep 600", this_second()));
  harness->bring_to_barrier(running);
  harness->send(running, command::Start{0, test::BackendHarness::start_signal_for(running)});
  harness->until("output", [&] { return !harness->log(running).empty(); });
  flux->run({"job", "raise", "--type=hardware", "--message=a DIMM failed", id});
  const Outcome outcome = harness->await<event::Ended>(running).outcome;
  EXPECT_EQ(outcome.ending, Ending::lost);
  EXPECT_THAT(outcome.detail, HasSubstr("'hardware': a DIMM failed"));
}

TEST_F(FluxBackend, SaysWhatToSetWithoutFluxionAndOutlastsAStoppedInstance) {
  const BookingPtr booked = secure(part("true", tomorrow));
  const pid_t broker = flux->pid();
  ::kill(broker, SIGSTOP);
  EXPECT_NO_THROW(
      harness->until("the site to be unreachable", [&] { return harness->site_error.has_value(); }));
  ::kill(broker, SIGCONT);
  harness->until("an answer", [&] { return !harness->site_error; });
  EXPECT_GT(earliest(two_days), tomorrow);
  EXPECT_THAT(harness->events, testing::IsEmpty());

  flux->replace_fluxion();
  harness->restart({});
  harness->until("an error from the site", [&] { return harness->site_error.has_value(); });
  EXPECT_THAT(*harness->site_error, HasSubstr("holds = \"placeholder\""));
}

}  // namespace
}  // namespace tutti::agent
