// The Flux back end against a real instance with Fluxion.
#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "agent/backends/batch/batch.hpp"
#include "agent/backends/flux/flux.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "core/match/matcher.hpp"
#include "core/model/text.hpp"
#include "tests/sites/flux_instance.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

using test::Booked;
using test::shell_part;
using test::this_second;
using testing::HasSubstr;

class FluxBackend : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto obstacle = test::FluxInstance::obstacle()) GTEST_SKIP() << *obstacle;
    flux.emplace();
    relay.emplace(flux->uri(), stop);
    rig.emplace([this](const Surroundings& surroundings, const std::filesystem::path& shepherd) {
      return make_batch_backend(surroundings, make_flux({flux->uri(), surroundings.spool.tag(), shepherd}),
                                settings);
    });
    rig->until("a view", [&] { return rig->view.graph != nullptr; });
  }

  BookedPart part(const std::string& command, Time start) {
    return shell_part(command, start, rig->view.graph->hosts(), "0-1");
  }

  Booked secure(const BookedPart& wanted) {
    Booked booked = rig->book({wanted});
    rig->order(booked, command::Secure{});
    id = rig->await<event::Secured>(booked).native_ids.at(0);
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
    rig->until(job + " in " + state, [&] { return flux->run({"jobs", "-no", "{state}", job}) == state; });
  }

  const Time tomorrow = this_second() + std::chrono::days{1};
  const Seconds two_days = std::chrono::days{2};
  BatchSettings settings{.overhead = flux_overhead, .poll_interval = Seconds{1}};
  std::stop_token stop;
  std::optional<test::FluxInstance> flux;
  std::optional<FluxRelay> relay;
  std::optional<test::Rig> rig;
  std::string id;
};

TEST_F(FluxBackend, SeesJobsPlansAndDrainsAsFluxionDoes) {
  flux->run({"submit", "--requires=rank:1", "-N1", "-t1000s", "sleep", "600"});
  flux->run({"submit", "--requires=rank:1", "-N1", "-t500s", "true"});
  rig->until("the plan", [&] { return rig->view.load.size() == 2; });
  Time all_free{};
  for (const SiteLoad& load : rig->view.load) {
    EXPECT_EQ(load.ranks, "1");
    all_free = std::max(all_free, load.interval.end);
  }
  EXPECT_EQ(all_free, earliest(Seconds{60}));

  flux->run({"resource", "drain", "0"});
  rig->until("the drain", [&] { return std::ranges::count(rig->view.load, SiteLoad{"0", {}, true}) == 1; });
}

TEST_F(FluxBackend, AReservationLetsShortJobsByOutlivesAReloadAndLeavesNothing) {
  flux->run({"submit", "--requires=rank:1", "-N1", "-t1000s", "sleep", "3"});
  const Booked booked = secure(part("true", tomorrow));
  const Time reserved_until = tomorrow + Seconds{60} + flux_overhead.late();
  EXPECT_EQ(earliest(two_days), reserved_until);
  EXPECT_EQ(flux->run({"run", "-N2", "-t1h", "true"}), "");

  flux->run({"module", "remove", "sched-fluxion-qmanager"});
  flux->run({"module", "remove", "sched-fluxion-resource"});
  rig->until("the complaint", [&] { return rig->silence.has_value(); });
  flux->run({"module", "load", "sched-fluxion-resource"});
  flux->run({"module", "load", "sched-fluxion-qmanager"});
  rig->until("the reservation again", [&] { return earliest(two_days) == reserved_until; });

  const std::string blocked = flux->run({"submit", "-N1", "-t2d", "sleep", "600"});
  await_state(blocked, "SCHED");
  rig->restart({{booked, command::Secure{}}});
  EXPECT_EQ(rig->await<event::Secured>(booked).native_ids.at(0), id);
  rig->restart({});
  await_state(id, "INACTIVE");
  await_state(blocked, "RUN");
}

TEST_F(FluxBackend, AReservationOutlivesARestartOfTheInstanceEvenOneThatLosesItsJobs) {
  const Booked booked = secure(part("true", tomorrow));
  const Time reserved_until = earliest(two_days);
  const auto restart = [&](bool with_its_state) {
    flux->stop();
    rig->until("the silence", [&] { return rig->silence.has_value(); });
    if (!with_its_state) flux->lose_state();
    flux->start();
    relay.emplace(flux->uri(), stop);
    rig->until("an answer", [&] { return !rig->silence; });
    rig->until("the reservation again", [&] { return earliest(two_days) == reserved_until; });
  };
  const auto held_jobs = [&] { return flux->run({"jobs", "-no", "{id.dec} {urgency}"}); };

  restart(true);
  EXPECT_EQ(held_jobs(), id + " 0");
  EXPECT_THAT(rig->news, testing::IsEmpty());

  restart(false);
  id = rig->await<event::Secured>(booked).native_ids.at(0);
  EXPECT_EQ(held_jobs(), id + " 0");
}

TEST_F(FluxBackend, ALaterStageKeepsItsNodesWhileAnEarlierOneRuns) {
  const Time start = this_second() + flux_overhead.early;
  BookedPart first = part("sleep 600", start);
  BookedPart second = part("echo second", start + Seconds{5});
  first.interval.end = second.interval.start;
  const Booked booked = rig->book({first, second});
  rig->order(booked, command::Secure{});
  rig->await<event::Secured>(booked);
  rig->bring_to_barrier(booked, 0);

  EXPECT_GE(earliest(Seconds{30}), second.interval.end + flux_overhead.late());
  const std::string waiting = flux->run({"submit", "-N1", "-t1h", "sleep", "600"});
  rig->order(booked, command::Stop{0});
  rig->await<event::Ended>(booked);
  EXPECT_EQ(rig->run(booked, 1).exit_code, 0);
  await_state(waiting, "RUN");
}

TEST_F(FluxBackend, APlaceholderNeedsNoFluxionAndFluxRunTakesThePartsDefaults) {
  flux->replace_fluxion();
  settings.reserve = false;
  rig->restart({});
  BookedPart tasks =
      shell_part("flux run echo task | wc -l; flux run -N1 echo task | wc -l; flux run -n1 echo task | wc -l",
                 this_second(), "", "0-1");
  tasks.launch.tasks_per_node = 3;
  const Booked counted = secure(tasks);
  EXPECT_EQ(rig->run(counted).exit_code, 0);
  EXPECT_EQ(rig->log(counted), "6\n3\n1\n");

  tasks.launch.command.back() = "flux run --dry-run true; flux run --dry-run -N1 -c2 true";
  tasks.launch.cores_per_task = 4;
  const Booked shaped = secure(tasks);
  EXPECT_EQ(rig->run(shaped).exit_code, 0);
  std::istringstream jobspecs(rig->log(shaped));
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
  const Booked booked = rig->book({part("true", tomorrow)}, "nobody");
  rig->order(booked, command::Secure{});
  const event::Lost lost = rig->await<event::Lost>(booked);
  EXPECT_THAT(lost.why, HasSubstr("its job was refused"));
  EXPECT_TRUE(lost.permanent);
  EXPECT_EQ(flux->run({"jobs", "-Aan"}), "");
  rig->until("the reservation to go", [&] { return earliest(two_days) < tomorrow; });
}

TEST_F(FluxBackend, HandsTheNodesOverAheadOfAWaitingJob) {
  const Booked booked =
      secure(part("flux run -N2 -n2 echo task; exit 7", this_second() + flux_overhead.early + Seconds{4}));
  const std::string waiting = flux->run({"submit", "-N1", "-t1h", "sleep", "600"});
  EXPECT_EQ(rig->run(booked), (Outcome{Ending::exited, 7, ""}));
  EXPECT_EQ(rig->log(booked), "task\ntask\n");
  await_state(waiting, "RUN");
}

TEST_F(FluxBackend, RunsJobspecsAndCopiesUnderFluxsLauncher) {
  settings.reserve = false;
  rig->restart({});
  BookedPart tasks = shell_part("", this_second(), "", "0");
  Json jobspec = bare_jobspec({.cores = 1}, "", Seconds{60});
  jobspec["tasks"][0]["command"] = {
      "sh", "-c", "trap 'echo stopping; exit 5' TERM; echo $FLUX_TASK_RANK $TUTTI_ATTEMPT; sleep 600 & wait"};
  tasks.launch.jobspec = json_text(jobspec);
  const Booked stopped = secure(tasks);
  EXPECT_NE(rig->bring_to_barrier(stopped).hosts, "");
  rig->order(stopped, command::Start{0, test::Rig::cue_for(stopped)});
  rig->until("output", [&] { return !rig->log(stopped).empty(); });
  rig->order(stopped, command::Stop{0, Seconds{30}});
  EXPECT_EQ(rig->await<event::Ended>(stopped).outcome, (Outcome{Ending::stopped, 5, ""}));
  EXPECT_THAT(rig->log(stopped), testing::StartsWith("0 1\nstopping\n"));

  BookedPart copies = shell_part("echo $TUTTI_NODE_RANK", this_second(), "", "0-1");
  copies.launch.per_node = true;
  const Booked each = secure(copies);
  EXPECT_EQ(rig->run(each).exit_code, 0);
  EXPECT_THAT(split(trimmed(rig->log(each)), '\n'), testing::UnorderedElementsAre("10", "11"));
}

TEST_F(FluxBackend, ACancelOrAnExceptionInsideFluxComesBack) {
  const Booked waiting = secure(part("true", tomorrow));
  flux->run({"cancel", id});
  EXPECT_THAT(rig->await<event::Lost>(waiting).why, HasSubstr("cancel"));
  rig->until("the reservation to go", [&] { return earliest(two_days) < tomorrow; });

  const Booked running = secure(part("trap '' TERM HUP; echo up; sleep 600", this_second()));
  rig->bring_to_barrier(running);
  rig->order(running, command::Start{0, test::Rig::cue_for(running)});
  rig->until("output", [&] { return !rig->log(running).empty(); });
  flux->run({"job", "raise", "--type=hardware", "--message=a DIMM failed", id});
  const Outcome outcome = rig->await<event::Ended>(running).outcome;
  EXPECT_EQ(outcome.ending, Ending::lost);
  EXPECT_THAT(outcome.detail, HasSubstr("'hardware': a DIMM failed"));
}

TEST_F(FluxBackend, SaysWhatToSetWithoutFluxionAndOutlastsAStoppedInstance) {
  const Booked booked = secure(part("true", tomorrow));
  const pid_t broker = flux->pid();
  ::kill(broker, SIGSTOP);
  EXPECT_NO_THROW(rig->until("the silence", [&] { return rig->silence.has_value(); }));
  ::kill(broker, SIGCONT);
  rig->until("an answer", [&] { return !rig->silence; });
  EXPECT_GT(earliest(two_days), tomorrow);
  EXPECT_THAT(rig->news, testing::IsEmpty());

  flux->replace_fluxion();
  rig->restart({});
  rig->until("the complaint", [&] { return rig->silence.has_value(); });
  EXPECT_THAT(*rig->silence, HasSubstr("holds = \"placeholder\""));
}

}  // namespace
}  // namespace tutti::agent
