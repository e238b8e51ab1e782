// Listings in the shape that Slurm gives them. tests/slurm and tests/production have the same on a real
// cluster.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

#include "agent/backends/slurm/reasons.hpp"
#include "agent/backends/slurm/snapshot.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

Time at(std::int64_t seconds) { return Time{Seconds{seconds}}; }

std::string node_line(const std::string& name, const std::string& state = "IDLE",
                      const std::string& more = "") {
  return fmt::format(
      "NodeName={} {} CoresPerSocket=4 CPUTot=4 Gres=(null) RealMemory=100 Sockets=1 State={}\n", name, more,
      state);
}

std::string idle_at(const std::string& name, int time) {
  return node_line(name, "ALLOCATED", fmt::format("SlurmdStartTime=1 LastBusyTime={}", time));
}

std::string job_row(const std::string& state, int time, const std::string& hosts) {
  return fmt::format("{0};{1};100;{0};{2};;5;;main;None;/;\n", time, state, hosts);
}

// Rows of fields that each end in a semicolon. A row may leave out the fields that follow the working
// directory.
std::vector<SlurmJob> jobs_in(const std::string& rows) {
  const auto fields = std::ranges::count(squeue_format(";"), ';');
  std::string listing;
  for (const std::string_view row : split(trimmed(rows), '\n'))
    listing += fmt::format("{}{}\n", row, std::string(fields - std::ranges::count(row, ';'), ';'));
  return read_slurm_jobs(listing, ";");
}

class SlurmListings : public testing::Test {
 protected:
  SlurmListings() {
    snapshot.config =
        read_slurm_config("KillWait = 30 sec\nResumeTimeout = 120 sec\nSuspendTimeout = 20 sec\n");
    set_cluster(node_line("n1") + node_line("n2"));
  }

  void set_cluster(const std::string& nodes,
                   const std::string& partitions = "PartitionName=main Nodes=n[1-9] Default=YES State=UP") {
    snapshot.nodes = read_slurm_nodes(nodes);
    snapshot.partitions = read_slurm_partitions(partitions);
    snapshot.update_cluster(now);
  }

  void set_jobs(const std::string& rows) {
    snapshot.jobs = jobs_in(rows);
    snapshot.update_jobs(now);
  }

  SiteState read_state(const std::vector<PartId>& own = {}) { return snapshot.site_state(own, now); }

  // The ranks of each entry of the load, and when they are free again but for the epilog.
  std::vector<std::pair<std::string, Time>> load() {
    std::vector<std::pair<std::string, Time>> found;
    for (const SiteState::Load& entry : read_state().load)
      found.emplace_back(entry.load.ranks, after(entry.load.interval.end, entry.load.cleanup));
    return found;
  }

  const Time now = at(1000);
  const BatchSystemSettings settings{.tag = "ab", .part_directories = "/spool/parts"};
  SlurmSnapshot snapshot{settings};
};

TEST_F(SlurmListings, NodesComeWithoutWhatIsSpecialisedAndOnlyFromPartitions) {
  set_cluster(
      "NodeName=g1 CoresPerSocket=16 CPUEfctv=60 CPUTot=64 AvailableFeatures=ib,big "
      "Gres=gpu:a100:4(S:0,1),gpu:v100:2,mps:200 "
      "OS=Linux 5.1 #1 SMP RealMemory=256000 Sockets=2 MemSpecLimit=6000 State=MIXED+PLANNED Reason=x "
      "State=DOWN\n" +
          node_line("spare") + node_line("n1", "IDLE+DRAIN"),
      "PartitionName=gpu AllocNodes=ALL MaxNodes=1024 MaxTime=1-12:00:00 Nodes=g1 State=UP\n"
      "PartitionName=debug Default=YES MaxNodes=UNLIMITED MaxTime=UNLIMITED Nodes=g1,n1 State=UP\n");
  const SiteState seen = read_state();
  EXPECT_EQ(
      seen.cluster.nodes.at(0),
      (NodeSpec{
          "g1", 0, 2, "0-29", "0-5", 250000, {"ib", "big"}, 2, {{"a100", 4}, {"v100", 2}}, {{"mps", 200}}}));
  EXPECT_THAT(seen.cluster.partitions,
              ElementsAre(PartitionSpec{"gpu", "0", forever, 1024}, PartitionSpec{"debug", "0-1"}));
  EXPECT_EQ(seen.default_partition, "debug");
  EXPECT_EQ(seen.load.at(0).load, (SiteLoad{"1", {}, true}));
  EXPECT_EQ(snapshot.cpus_per_core("g1"), 2);
  EXPECT_EQ(snapshot.rules().partition("gpu")->max_time, std::chrono::hours{36});
}

TEST_F(SlurmListings, ANodeThatSavesPowerIsLateRatherThanDown) {
  set_cluster(node_line("n1", "IDLE+POWERED_DOWN") + node_line("n2", "IDLE+NOT_RESPONDING+POWERING_UP") +
              node_line("n3", "IDLE+POWERING_DOWN") + node_line("n4", "IDLE+NOT_RESPONDING"));
  EXPECT_THAT(load(), testing::UnorderedElementsAre(FieldsAre("0", at(1130)), FieldsAre("1", at(1130)),
                                                    FieldsAre("2", at(1150)), FieldsAre("3", never)));
}

TEST_F(SlurmListings, AJobHoldsItsNodesForAsLongAsItsPartitionLetsItOverrun) {
  set_cluster(
      node_line("n1") + node_line("n2"),
      "PartitionName=main Nodes=n[1-2] OverTimeLimit=NONE\nPartitionName=lax Nodes=n1 OverTimeLimit=2\n"
      "PartitionName=free Nodes=n1 OverTimeLimit=UNLIMITED\n");
  set_jobs(
      "1;RUNNING;500;2000;n1;(null);5;(null);main;None;/;\n2;RUNNING;100;900;n2;(null);5;(null);main;None;/"
      ";\n"
      "3;RUNNING;500;2000;n1;(null);5;(null);lax;None;/;\n4;RUNNING;500;2000;n1;(null);5;(null);free;None;/"
      ";\n"
      "5;PENDING;3000;4000;;n[1-2];5;(null);main;Resources;/;\n6;PENDING;N/A;N/"
      "A;;(null);5;(null);main;Priority;/;\n"
      "7;COMPLETED;100;900;n2;(null);5;(null);main;None;/;\n");
  EXPECT_THAT(load(),
              ElementsAre(FieldsAre("0", at(2060)), FieldsAre("1", at(1030)), FieldsAre("0", at(2180)),
                          FieldsAre("0", never), FieldsAre("0-1", at(4060))));
  EXPECT_EQ(read_state().overrun, Seconds{180});
}

TEST_F(SlurmListings, AnEpilogIsTimedFromAJobsEndToItsNodesBecomingIdle) {
  snapshot.update_jobs(at(500));
  set_cluster(idle_at("n1", 912) + idle_at("n2", 945));
  const std::string jobs =
      job_row("COMPLETED", 800, "n1") + job_row("COMPLETED", 900, "n1") + job_row("TIMEOUT", 900, "n2");
  set_jobs(jobs);
  EXPECT_THAT(read_state().epilogs, ElementsAre(FieldsAre(Seconds{12}, false), FieldsAre(Seconds{15}, true)));
  set_jobs(jobs);
  EXPECT_THAT(read_state().epilogs, testing::IsEmpty());
  EXPECT_TRUE(read_slurm_config("Epilog[0] = /etc/epilog\n").has_epilog);
  EXPECT_FALSE(read_slurm_config("Epilog = (null)\nEpilogMsgTime = 2000 usec\nTaskEpilog = /x\n").has_epilog);
}

TEST_F(SlurmListings, AnEpilogIsNotTimedFromAnEarlierJob) {
  // What happened before the agent first looked is not known.
  snapshot.update_jobs(at(500));
  set_cluster(idle_at("n1", 700));
  set_jobs(job_row("COMPLETED", 400, "n1"));
  EXPECT_THAT(read_state().epilogs, testing::IsEmpty());

  // A job on both nodes has left n1, and lists only n2.
  set_cluster(idle_at("n1", 912) + node_line("n2", "IDLE+COMPLETING"));
  set_jobs(job_row("COMPLETED", 750, "n1") + job_row("COMPLETING", 900, "n2"));
  EXPECT_THAT(read_state().epilogs, testing::IsEmpty());
  const std::string jobs = job_row("COMPLETED", 750, "n1") + job_row("COMPLETED", 900, "n[1-2]");
  set_jobs(jobs);
  EXPECT_THAT(read_state().epilogs, ElementsAre(FieldsAre(Seconds{12}, false)));

  // The next job there was requeued, which leaves no record of its end.
  set_cluster(idle_at("n1", 990));
  set_jobs(jobs);
  EXPECT_THAT(read_state().epilogs, testing::IsEmpty());
}

TEST_F(SlurmListings, OwnJobsAreKnownByTheirFoldersAndOwnReservationsByTheirNames) {
  snapshot.reservations = read_slurm_reservations(
      "ReservationName=tutti-ab-7-2-0 StartTime=10 EndTime=20 Nodes=n1 Flags=\n"
      "ReservationName=licences StartTime=10 EndTime=20 Nodes=(null) Flags=ANY_NODES\n"
      "ReservationName=tutti-cd-7-2-0 StartTime=30 EndTime=40 Nodes=n2 Flags=MAINT NodeName=n2 CoreIDs=0\n");
  set_jobs(
      "5;PENDING;N/A;N/A;;;1000;tutti-ab-7-2-0;main;Reservation;/spool/parts/7-2-0;\n"
      "6;PENDING;N/A;N/A;;;1000;tutti-ab-8-1-0;main;Reservation;/spool/parts/8-1-0;\n"
      "7;PENDING;N/A;N/A;;;1000;tutti-cd-7-2-0;main;Reservation;/other/parts/7-2-0;\n");
  const PartId seventh{{JobId{7}, Attempt{2}}, 0};
  const SiteState seen = read_state({seventh, {{JobId{8}, Attempt{1}}, 0}});
  ASSERT_EQ(seen.reservations.size(), 1U);
  EXPECT_EQ(seen.reservations[0].id, seventh);
  ASSERT_EQ(seen.load.size(), 1U);
  EXPECT_TRUE(seen.load[0].load.displaces);
  ASSERT_EQ(seen.jobs.size(), 2U);
  EXPECT_EQ(seen.jobs[0].state, NativeJob::State::held);
  EXPECT_EQ(seen.jobs[1].state, NativeJob::State::stranded);
}

TEST_F(SlurmListings, AJobTakesOnlyItsShareOfANodeAndItsLicences) {
  snapshot.config.allocates_memory = true;
  set_cluster(node_line("n1") + node_line("n2") + node_line("n3", "MIXED", "Owner=bob(7)"));
  set_jobs(
      "1;RUNNING;500;2000;n1;;5;;main;None;/;cpu=1,mem=20M,node=1;gres/nvme:fast:2;;gres/"
      "gpu:a100=1;;2;QPU:2;\n"
      "2;RUNNING;500;2000;n[1-2];;5;;main;None;/;cpu=3,mem=30M,node=2;\n"
      "3;RUNNING;500;2000;n2;;5;;main;None;/;cpu=4,mem=1M,node=1;\n"
      "4;RUNNING;500;2000;n3;;5;;main;None;/;cpu=1,mem=1M,node=1;\n");
  std::vector<std::optional<PartialUse>> uses;
  for (const SiteState::Load& entry : read_state().load) uses.push_back(entry.load.use);
  EXPECT_THAT(uses,
              ElementsAre(PartialUse{0, {{"license/qpu", 2}}},
                          PartialUse{1, {{"memory", 20}, {"gpu:a100", 2}, {"nvme", 2}, {"nvme:fast", 2}}},
                          PartialUse{2, {{"memory", 30}}, false}, std::nullopt, std::nullopt));
}

TEST_F(SlurmListings, NoFreeTextForgesARow) {
  EXPECT_EQ(
      read_slurm_jobs(
          "1#x RUNNING#x 1#x 2#x n1#x #x 5#x #x main#x None#x /a|\n9|RUNNING|1|2|n2|#x#x#x#x#x#x#x#x#x\n",
          "#x")
          .size(),
      1U);
  EXPECT_THROW(read_slurm_jobs("1;RUNNING;500\n", ";"), SiteError);
  set_cluster(node_line("n1", "IDLE+DRAIN Reason=a") + node_line("n2") +
              node_line("n2", "IDLE", "CPUTot=99"));
  EXPECT_THAT(load(), ElementsAre(FieldsAre("0-1", never)));
  EXPECT_THROW(set_cluster(""), SiteError);
}

TEST_F(SlurmListings, OnlySwitchesWithNoneAboveThemAndBlocksBoundAJob) {
  set_cluster(node_line("n1") + node_line("n2") + node_line("n3"));
  const auto levels = [this](const char* listing) {
    snapshot.topology = read_slurm_topology(listing);
    snapshot.update_cluster(now);
    return read_state().topology;
  };
  EXPECT_THAT(levels("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2\nSwitchName=c Nodes=n3\nSwitchName=t "
                     "Nodes=n[1-2] Switches=a,b\n"),
              ElementsAre(TopologyLevel{1, {"0-2"}}, TopologyLevel{most_nodes, {"2", "0-1"}}));
  EXPECT_THAT(levels("SwitchName=a Nodes=n1\nSwitchName=t Nodes=n[1-3] Switches=a\n"), testing::IsEmpty());
  EXPECT_THAT(levels("BlockName=a BlockIndex=0 Nodes=n[1-2] BlockSize=2\nBlockName=b BlockIndex=1 Nodes=n3 "
                     "BlockSize=2\n"),
              ElementsAre(TopologyLevel{1, {"0-2"}}, TopologyLevel{2, {"0-1", "2"}}));
}

TEST(SlurmJobStates, AreTypedAsTheyAreReadAndKeepSlurmsWord) {
  using enum SlurmJob::State;
  for (const auto& [name, state] : {std::pair{"PENDING", pending},
                                    {"SUSPENDED", allocated},
                                    {"REQUEUE_FED", requeued},
                                    {"RESV_DEL_HOLD", requeued},
                                    {"NODE_FAIL", node_failed},
                                    {"A_LATER_RELEASES_STATE", ended}}) {
    const SlurmJob job = jobs_in(fmt::format("1;{};1;2;n1;;5;;main;None;/;", name)).at(0);
    EXPECT_EQ(job.state, state) << name;
    EXPECT_EQ(job.state_name, name);
  }
}

// Friday 26 March 2027, 08:00 in Berlin, whose clocks go forward that Sunday.
TEST(SlurmReservations, RepeatAtTheSameLocalTimeAndOnlyOnTheirDays) {
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  ::tzset();
  const auto hours_to_repeats = [](const std::string& flag) {
    const auto times =
        read_slurm_reservations("ReservationName=r StartTime=1806044400 EndTime=1806048000 Nodes=n1 Flags=" +
                                flag)[0]
            .times;
    return std::pair{(times.at(1).start - times[0].start) / std::chrono::hours{1},
                     (times.at(2).end - times[0].end) / std::chrono::hours{1}};
  };
  EXPECT_THAT(hours_to_repeats("DAILY"), FieldsAre(24, 47));
  EXPECT_THAT(hours_to_repeats("WEEKDAY"), FieldsAre(71, 95));
  EXPECT_THAT(hours_to_repeats("WEEKLY"), FieldsAre(167, 335));
  EXPECT_THAT(hours_to_repeats("HOURLY"), FieldsAre(1, 2));
  ::unsetenv("TZ");
  ::tzset();
}

TEST(SlurmErrors, AreJudgedBySlurmsOwnVerdictAndNotByABannerBeforeIt) {
  using enum SiteError::Kind;
  const auto kind = [](const std::string& before, const std::string& verdict) {
    return classify_slurm_error(SiteError("sbatch: error: " + before +
                                          " sbatch: error: Batch job submission failed: " + verdict))
        .kind;
  };
  const std::string policy =
      "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
  EXPECT_EQ(kind("scratch is temporarily slow", "Invalid account or account/partition combination specified"),
            final);
  EXPECT_EQ(kind("invalid qos? see the wiki", "Required partition not available (inactive or drain)"),
            transient);
  EXPECT_EQ(kind("", "Slurm backup controller in standby mode"), unanswered);
  EXPECT_EQ(kind("", "Protocol authentication error"), unanswered);
  EXPECT_EQ(kind("AssocGrpSubmitJobsLimit", policy), transient);
  EXPECT_EQ(kind("QOSMaxWallDurationPerJobLimit", policy), final);
  EXPECT_EQ(kind("", "Unspecified error"), refused);
}

TEST(SlurmReasons, TellATransientReasonFromAPermanentOne) {
  using enum NativeJob::State;
  const auto waiting_for = [](std::string_view reason) {
    NativeJob job;
    apply_pending_reason(job, reason);
    return std::tuple{job.state, job.reason.value_or(SiteReason{}).code, job.reason && job.reason->transient};
  };
  EXPECT_THAT(waiting_for("None"), FieldsAre(queued, "", false));
  EXPECT_THAT(waiting_for("ReqNodeNotAvail, UnavailableNodes:n1"),
              FieldsAre(queued, "ReqNodeNotAvail", false));
  EXPECT_THAT(waiting_for("QOSMaxJobsPerUserLimit"), FieldsAre(queued, HasSubstr("MaxJobs"), true));
  EXPECT_THAT(waiting_for("AssocGrpCPUMinutesLimit"), FieldsAre(blocked, HasSubstr("Minutes"), false));
  EXPECT_THAT(waiting_for("BadConstraints"), FieldsAre(blocked, "BadConstraints", false));
  EXPECT_THAT(waiting_for("AssocMaxNodePerJobLimit"), FieldsAre(stranded, HasSubstr("PerJob"), false));
}

}  // namespace
}  // namespace tutti::agent
