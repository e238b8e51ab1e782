// What is particular to PBS, against a real OpenPBS. tests/conformance has what every back end must do.
#include <fmt/core.h>

#include "agent/backends/pbs/listings.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "tests/site_fixture/site_test.hpp"
#include "tests/sites/skew.hpp"

namespace tutti::test {
namespace {

using testing::UnorderedElementsAre;

std::string pbs_time_in(Seconds span) { return agent::pbs_time(this_second(net::wall_clock()) + span); }

TEST_F(PbsSite, AReservedPartHasItsVnodesProjectAndGpusAndPbsdshWorksInIt) {
  pbs.emplace();
  federate();
  const std::string job =
      submit(coupled_job_of("1m",
                            "nodes: 2, gpus-per-node: 2, tasks-per-node: 2, account: ocean, command: 'id "
                            "-un; pbsdsh -- hostname; cat $PBS_NODEFILE'"));
  const std::string id = native_id_of(reach(job, "reserved"));
  EXPECT_THAT(pbs->reservations(), AllOf(HasSubstr("Reserve_Owner = daemon@"), HasSubstr("vnode=n1")));
  EXPECT_EQ(pbs->attribute(id, "project"), "ocean");
  EXPECT_EQ(pbs->attribute(id, "Resource_List.ngpus"), "4");
  expect_first_try(job);
  const std::string log = output_of(job);
  EXPECT_THAT(split(log, '\n'),
              UnorderedElementsAre("daemon", "n0", "n0", "n1", "n1", "n0", "n0", "n1", "n1"));
  until("the reservation to go", [&] { return pbs->reservations().empty(); });
}

TEST_F(PbsSite, AScriptKeepsPbsOwnVariablesAndMpiexecSpansItsNodes) {
  if (const auto missing = find_missing({"mpiexec.hydra"})) GTEST_SKIP() << *missing;
  pbs.emplace();
  federate();
  const std::string script = federation->write("mpi.pbs", R"sh(#!/bin/sh
#PBS -l select=2:ncpus=2:mpiprocs=2,walltime=60 -q short
cd "$PBS_O_WORKDIR"; echo "${PBS_JOBID#*.}" "$(basename "$PWD")"
# Debian's MPICH knows nothing of PBS's task manager, and quotes for a remote shell.
echo 'host=$1; shift; exec pbs_tmrsh $host /bin/sh -c "$*"' >rsh; chmod +x rsh
mpiexec.hydra -launcher rsh -launcher-exec "$PWD/rsh" sh -c 'echo $PMI_RANK $(hostname)'
)sh");
  const std::string job(
      trimmed(federation->ok({"submit", "--on", "east", "-D", federation->work(), script})));
  const std::string part = reach(job, "completed").at("parts").items.at(0).at("name").text;
  const std::string log = federation->ok({"logs", job, part});
  EXPECT_THAT(split(trimmed(log), '\n'), UnorderedElementsAre("server work", "0 n0", "1 n0", "2 n1", "3 n1"));
}

TEST_F(PbsSite, AnOrdinaryUsersAgentReservesAfterTheSitesJobAndCannotExtend) {
  pbs.emplace();
  const std::string other = pbs->submit_other("select=1:ncpus=1:vnode=n0,walltime=1000");
  federate("reservation", "", false);
  const std::string later = submit(job_of("1m", "nodes: 2, command: 'true'"));
  EXPECT_GT(Time{Seconds{reach(later, "reserved").at("start").as_integer()}},
            net::wall_clock() + Seconds{1000});

  const std::string job = submit(job_of("1m", "nodes: 1, command: 'hostname; sleep 600'"));
  await_log(job, "n1");
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "5m"}).errors, HasSubstr("only an operator"));
  federation->ok({"cancel", job});
  pbs->run({"qdel", other});
  reach(later, "completed");
}

TEST_F(PbsSite, RootOnALoginNodeActsAsEachUserAndPartsShareAReservation) {
  pbs.emplace();
  pbs->qmgr("set server query_other_jobs=false");
  const auto there = pbs->visit_login_node();
  federate();
  const std::string job =
      submit(job_of("10m", "cores: 1, command: 'echo up; sleep 600'") +
             "  - {name: b, cluster: east, cores: 1, gpus: 1, memory-per-node: 900M, command: 'sleep 600'}\n"
             "  - {name: c, cluster: east, nodes: 1, command: 'sleep 600'}\n");
  await_log(job, "up");
  EXPECT_FALSE(was_planned_again(show(job)));
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "15m"}).errors, HasSubstr("only an operator"));
  const std::string later = submit(job_of("1m", "nodes: 1, command: 'true'", "start: +1d"));
  reach(later, "reserved");
  federation->ok({"cancel", job, later});
  until("PBS to be empty", [&] { return (pbs->run_as_user({"qselect"}) + pbs->reservations()).empty(); });
}

TEST_F(PbsSite, APlaceholderGetsTheNodeThatItRequiresAndFewCoresShareOne) {
  pbs.emplace();
  pbs->submit_other("select=1:ncpus=1:vnode=n0,walltime=1000");
  federate("placeholder");
  EXPECT_EQ(output_of(submit(coupled_job_of("1m", "nodes: 1, requires: big, command: hostname"))), "n1");
  EXPECT_EQ(output_of(submit(job_of("1m", "cores: 7, command: 'wc -l <$PBS_NODEFILE'"))), "7");
  EXPECT_THAT(refusal_of(job_of("1h", "nodes: 1, partition: short, command: 'true'")),
              HasSubstr("queue short allows 10m"));
  EXPECT_EQ(pbs->reservations(), "");
}

TEST_F(PbsSite, APlaceholderNeverRunsOnANodeThatItRulesOut) {
  pbs.emplace();
  pbs->qmgr("create resource model type=string,flag=h");  // which the scheduler is not told of
  pbs->qmgr("set node n0 resources_available.model=rome");
  pbs->submit_other("select=1:ncpus=4:vnode=n0,walltime=1000");
  federate("placeholder", "[policy.scheduler]\nmax-misses = 1\n");
  const std::string job = submit(coupled_job_of("1m", "nodes: 1, requires: model=rome, command: 'echo ran'"));
  EXPECT_THAT(reach(job, "failed").at("reason").text, HasSubstr("n1, where its constraints are not met"));
  EXPECT_THAT(log_of(job), Not(HasSubstr("ran")));
}

TEST_F(PbsSite, PartsRunInAGrantedReservationWhichTheAgentLeavesAlone) {
  pbs.emplace();
  pbs->run({"pbs_rsub", "-N", "beamtime", "-U", ordinary_account, "-R", pbs_time_in(Seconds{3}), "-D", "1800",
            "-l", "select=1:vnode=n1:ncpus=4", "-I", "10"});
  until("it to open", [&] { return pbs->reservations().find("RESV_RUNNING") != std::string::npos; });
  federate("granted", "", false);
  EXPECT_THAT(federation->tutti({"doctor", "agents/east.toml"}).output, HasSubstr("beamtime has 1 node"));
  const std::string job =
      submit(coupled_job_of("1m", "nodes: 1, reservation: beamtime, command: 'hostname'"));
  expect_first_try(job);
  EXPECT_EQ(output_of(job), "n1");
  await_reason(submit(job_of("1m", "nodes: 2, command: 'true'")), "reservation");
  EXPECT_THAT(pbs->reservations(), AllOf(HasSubstr("beamtime"), Not(HasSubstr("tutti-"))));
}

TEST_F(PbsSite, AStageFollowsAnotherOnItsNodeAndAJobIsBookedJustBeforeAnother) {
  pbs.emplace();
  federate();
  const std::string later = submit(job_of("10m", "nodes: 2, command: 'true'", "start: +230s"));
  const std::string booked = native_id_of(reach(later, "reserved"));
  const std::string job =
      submit(job_of("60s", "nodes: 2, duration: 15s, auxiliary: true, command: 'sleep 600'") +
             "  - {name: b, cluster: east, nodes: 1, offset: 15s, command: 'echo second'}\n");
  until("the second stage", [&] { return federation->tutti({"logs", job, "b"}).output == "second\n"; });
  EXPECT_FALSE(was_planned_again(show(job)));
  EXPECT_EQ(native_id_of(show(later)), booked);
}

TEST_F(PbsSite, AnUrgentJobGetsThePreemptedOnesNodesAheadOfTheSitesQueue) {
  pbs.emplace();
  federate("reservation", "[policy.preemption]\ndelay = '0s'\ngrace = '2s'\n");
  const std::string victim =
      submit(job_of("30m", "nodes: 2, command: 'sleep 600'", "preemptible: true\npriority: 1"));
  reach(victim, "running");
  pbs->submit_other("select=2:ncpus=4,walltime=3000");
  expect_first_try(submit(job_of("1m", "nodes: 2, command: 'true'")));
  EXPECT_THAT(history_of(show(victim)), HasSubstr("preempted"));
}

TEST_F(PbsSite, ABookingMovesOffAnOfflineNodeAndAPartFailsWithItsNode) {
  pbs.emplace();
  pbs->qmgr("set server node_fail_requeue=1");
  federate();
  const std::string later = submit(job_of("1m", "nodes: 1, command: 'true'", "start: +1d"));
  const auto hosts = [&] { return reach(later, "reserved").at("parts").items.at(0).at("hosts").text; };
  const std::string first = hosts();
  pbs->run({"pbsnodes", "-o", first});
  until("the move", [&] { return hosts() != first; });

  const std::string job = submit(job_of("10m", "nodes: 1, command: 'sleep 600'"));
  pbs->switch_off(reach(job, "running").at("parts").items.at(0).at("hosts").text);
  EXPECT_THAT(reach(job, "failed").at("reason").text, HasSubstr("the site's job"));
}

TEST_F(PbsSite, AnotherUsersReservationUnderTheAgentsNameIsNeitherUsedNorDeleted) {
  pbs.emplace();
  federate();
  const std::string tag(trimmed(federation->read("east-spool/tag")));
  pbs->run({"pbs_rsub", "-N", fmt::format("tutti-{}-1-1-0", tag), "-R", pbs_time_in(Seconds{5000}), "-D",
            "60", "-l", "select=1", "-I", "10"});
  EXPECT_EQ(output_of(submit(job_of("1m", "nodes: 1, command: 'echo ran'"))), "ran");
  EXPECT_THAT(pbs->reservations(), HasSubstr("Reserve_Owner = root@"));
}

TEST_F(PbsSite, TheDoctorTriesANodeAndNamesWhatIsWrong) {
  pbs.emplace();
  federate();
  EXPECT_THAT(federation->ok({"doctor", "agents/east.toml"}),
              AllOf(HasSubstr("can run the shepherd: yes"), HasSubstr("short for 10m")));
  pbs->qmgr("set server resv_enable=false");
  const ProcessResult examined = federation->tutti({"doctor", "agents/east.toml"});
  EXPECT_EQ(examined.exit_code, 1);
  EXPECT_THAT(examined.output, HasSubstr("takes no reservations"));
}

// Prints the figure that docs/performance.md has.
TEST_F(PbsSite, OneJobStartsOnPbsSlurmFluxAndKubernetes) {
  for (const auto& skip_reason :
       {TestSlurmCluster::skip_reason(), FluxInstance::skip_reason(), TestKubernetes::skip_reason()}) {
    if (skip_reason) GTEST_SKIP() << *skip_reason;
  }
  pbs.emplace();
  kubernetes.emplace(KubernetesOptions{.nodes = 1, .has_own_network = false});
  slurm.emplace(SlurmClusterOptions{.nodes = 1});
  flux.emplace();
  federation.emplace(FederationOptions{.clusters = {{"pbs", pbs->source()},
                                                    {"slurm", slurm->source()},
                                                    {"flux", flux->source()},
                                                    {"cloud", kubernetes->source()}},
                                       .init_flags = {"--holds", "cloud=reservation"},
                                       .start = false,
                                       .mapped = {"pbs", "slurm"},
                                       .pause = Millis{1000}});
  TestKubernetes::configure(*federation, "cloud");
  federation->start();
  for (int run = 0; run < 5; ++run) {
    const std::string job = submit(clock_job({"pbs", "slurm", "flux"}) + TestKubernetes::clock_part("cloud"));
    expect_first_try(job);
    fmt::print("start skew: {:.1f} ms\n", start_skew(*federation, job).count());
  }
}

}  // namespace
}  // namespace tutti::test
