// The PBS back end's readers and writers, on text in the form that OpenPBS 23.06 prints.
#include <gmock/gmock.h>

#include "agent/backends/pbs/reasons.hpp"
#include "agent/backends/pbs/select.hpp"
#include "agent/backends/pbs/snapshot.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using Kind = SiteState::Load::Kind;

constexpr Time noon{1'799'150'400s};  // Tue Jan 05 12:00:00 2027

constexpr std::string_view vnodes = R"(n10
     Mom = n10.example.org
     state = job-busy
     jobs = 7.server/0, 7.server/1, 8[2].server/2
     resources_available.host = n10
     resources_available.mem = 2097152kb
     resources_available.ncpus = 4
     resources_available.Qlist = work,debug

n2
     state = free
     resources_available.host = n2
     resources_available.ncpus = 0

n2[0]
     state = free
     resources_available.big = True
     resources_available.generation = 3
     resources_available.gpu_type = A100
     resources_available.host = n2
     resources_available.mem = 1gb
     resources_available.ncpus = 4
     resources_available.ngpus = 1
     resources_available.NVMe = 100
     resources_available.Qlist = work

n2[1]
     state = free
     resources_available.host = n2
     resources_available.mem = 1gb
     resources_available.ncpus = 4
     resources_available.ngpus = 1
     resources_available.NVMe = @n2[0]

n3
     state = offline
     comment = bad DIMM
     queue = private
     resources_available.host = n3
     resources_available.ncpus = 4
)";

constexpr std::string_view server = R"(Server: server
    scheduling = True
    total_jobs = 3
    default_queue = route
    max_run = [u:PBS_GENERIC=2]
    max_run_res.ncpus = [u:PBS_GENERIC=6]
    max_run_res.ncpus = [u:root=12]
    max_run_res.ngpus = [p:ocean=1]
)";

constexpr std::string_view queues = R"(Queue: route
    queue_type = Route
    route_destinations = debug,
	work@server
    enabled = True
    started = True

Queue: debug
    queue_type = Execution
    resources_max.walltime = 00:10:00
    default_chunk.Qlist = debug
    enabled = True
    started = True

Queue: work
    queue_type = Execution
    from_route_only = True
    resources_max.walltime = 24:00:00
    resources_min.ncpus = 8
    default_chunk.Qlist = work
    enabled = True
    started = True

Queue: private
    queue_type = Execution
    acl_user_enable = True
    acl_users = -root@*,*
    enabled = True
    started = False

Queue: R4
    queue_type = Execution
)";

constexpr std::string_view reservations = R"(Resv ID: R4.server
Reserve_Name = tutti-tag-1-1-0
Reserve_Owner = root@login
reserve_state = RESV_CONFIRMED
reserve_start = Tue Jan 05 13:00:00 2027
reserve_end = Tue Jan 05 14:00:00 2027
queue = R4
Resource_List.mem = 1024mb
Resource_List.ngpus = 2
resv_nodes = (n2[0]:ncpus=4+n2[1]:ncpus=4)

Resv ID: S5.server
Reserve_Name = beamtime
Reserve_Owner = operator@login
reserve_state = RESV_CONFIRMED
reserve_start = Wed Jan 06 12:00:00 2027
reserve_end = Wed Jan 06 13:00:00 2027
queue = S5
Resource_List.ncpus = 4
resv_nodes = (n10:ncpus=4)
Authorized_Users = root,operator@login
Variable_List = PBS_O_MAIL=x
reserve_end = Wed Jan 06 13:00:00 2037
reserve_rrule = FREQ=DAILY;INTERVAL=2;COUNT=4
reserve_index = 2
reserve_count = 4
)";

constexpr std::string_view jobs = R"(Job Id: 7.server
    job_state = R
    Resource_List.walltime = 01:00:00
    stime = Tue Jan  5 11:30:00 2027

Job Id: 9.server
    job_state = Q
    Resource_List.walltime = 00:10:00
    estimated.exec_vnode = (n2[0]:ncpus=4)+(n1
	0:ncpus=4)
    estimated.start_time = Tue Jan  5 15:00:00 2027
)";

class PbsListings : public testing::Test {
 protected:
  PbsListings() {
    pbs.server = read_pbs_objects(server, "Server:").at(0);
    pbs.queues = read_pbs_objects(queues, "Queue:");
    pbs.nodes = PbsNodes(read_pbs_objects(vnodes, ""), {"generation"});
    pbs.reservations = read_pbs_objects(reservations, "Resv ID:");
    for (const PbsObject& job : read_pbs_objects(jobs, "Job Id:")) pbs.others_jobs[job.name] = job;
  }

  RuleVerdict verdict_on(const std::string& queue, Size size, const std::string& user = "root",
                         const std::string& project = "") {
    Demand demand{.request = whole_nodes(size.nodes), .billing = Billing{project}};
    demand.request.partition = queue;
    return pbs.site_state(noon).rules->check_part(user, demand, size);
  }

  PbsSelect select_for(const BookedPart& part, const std::string& allowed_ranks = "") {
    BatchSubmission submission{.part = part, .totals = totals_of(part)};
    submission.allowed_ranks = submission.excluded_hosts = allowed_ranks;
    return part.grant.hosts.empty()
               ? select_for_placeholder(submission, pbs.nodes, {0, 1, 2})
               : select_in_reservation(submission, pbs.nodes, pbs.reservations[0], most_memory);
  }

  BatchSystemSettings settings{.tag = "tag", .accounts = {"root"}};
  PbsSnapshot pbs{settings};
  std::int64_t most_memory = largest_amount;
};

TEST(PbsAmounts, AreNumbersTimesOrSizes) {
  EXPECT_EQ(read_pbs_amount("12"), 12);
  EXPECT_EQ(read_pbs_amount("100:30:05"), 361'805);
  EXPECT_EQ(read_pbs_amount("3GB"), 3072);
  EXPECT_EQ(read_pbs_amount("131072kw"), 1024);
  for (const char* text : {"", "True", "gb", "1xb", "-1", "1:x", "4x4"})
    EXPECT_EQ(read_pbs_amount(text), std::nullopt) << text;
  EXPECT_EQ(pbs_time(noon + 7s), "202701051200.07");
}

TEST_F(PbsListings, AHostIsOneNodeWithAllItsVnodesAndQueuesHaveTheirOwnNodes) {
  const SiteState site = pbs.site_state(noon);
  ASSERT_EQ(site.cluster.nodes.size(), 3U);
  EXPECT_EQ(site.cluster.nodes[0],
            (NodeSpec{.host = "n2",
                      .cores = "0-7",
                      .gpus = "0-1",
                      .memory_mb = 2048,
                      .properties = {"Qlist=work", "big", "generation=3", "gpu_type=A100"},
                      .gpu_types = {{"a100", 2}},
                      .gres = {{"nvme", 100}}}));
  EXPECT_EQ(site.cluster.nodes[2].host, "n10");
  EXPECT_THAT(site.cluster.partitions,
              ElementsAre(PartitionSpec{"debug", "2"}, PartitionSpec{"private", "1"},
                          PartitionSpec{"route", "0,2"}, PartitionSpec{"work", "0,2"}));
  EXPECT_EQ(site.default_partition, "route");
  pbs.makes_reservations = true;
  EXPECT_THAT(pbs.ranks_of_queue("private"), ElementsAre());
}

TEST_F(PbsListings, TheLoadHasJobsPlansOthersReservationsAndNodesThatAreDown) {
  const SiteState site = pbs.site_state(noon);
  std::vector<std::tuple<Kind, std::string, Interval>> load;
  load.reserve(site.load.size());
  for (const SiteState::Load& entry : site.load)
    load.emplace_back(entry.kind, entry.load.ranks, entry.load.interval);
  EXPECT_THAT(load, testing::UnorderedElementsAre(
                        std::tuple{Kind::taken, "2", Interval{noon - 30min, noon + 30min}},
                        std::tuple{Kind::taken, "2", Interval{noon, never}},  // a hidden job
                        std::tuple{Kind::planned, "0,2", Interval{noon + 3h, noon + 190min}},
                        std::tuple{Kind::taken, "2", Interval{noon + 24h, noon + 25h}},
                        std::tuple{Kind::taken, "2", Interval{noon + 72h, noon + 73h}},
                        std::tuple{Kind::taken, "2", Interval{noon + 120h, noon + 121h}},
                        std::tuple{Kind::down, "1", Interval{}}));
  ASSERT_EQ(site.reservations.size(), 1U);
  EXPECT_EQ(site.reservations[0].ranks, "0");
  EXPECT_EQ(site.reservations[0].owner, "root");
  EXPECT_EQ(pbs.site_state(noon + 1s).rules, site.rules);
}

TEST_F(PbsListings, AJobInItsPrologueHoldsItsNodesForItsWalltimeFromNow) {
  pbs.others_jobs["7.server"].attributes.erase("stime");
  const auto load = pbs.site_state(noon).load;
  EXPECT_EQ(std::ranges::count(load, Interval{noon, noon + 1h},
                               [](const auto& each) { return each.load.interval; }),
            1);
}

TEST_F(PbsListings, AGrantedReservationIsOfferedToThoseWhomItAdmits) {
  settings.granted = {"beam*"};
  const SiteState site = pbs.site_state(noon);
  EXPECT_THAT(site.granted, ElementsAre(GrantedReservation{"beamtime", "2", {{noon + 24h, noon + 25h}}}));
  EXPECT_TRUE(site.rules->account_in_reservation("root", {}, "beamtime"));
  EXPECT_FALSE(site.rules->account_in_reservation("daemon", {}, "beamtime"));
  settings.accounts = {"daemon"};
  EXPECT_THAT(pbs.why_not_offered(pbs.reservations[1]), Optional(HasSubstr("admits none")));
}

TEST_F(PbsListings, LimitsFollowRoutesUsersAndProjects) {
  EXPECT_EQ(verdict_on("route", {1, 4}).longest, 10min);
  EXPECT_EQ(verdict_on("route", {1, 8}).longest, 24h);
  EXPECT_THAT(verdict_on("work", {1, 8}).refusal, Optional(HasSubstr("only from a routing queue")));
  EXPECT_THAT(verdict_on("route", {1, 8}, "daemon").refusal,
              Optional(HasSubstr("max_run_res of the server is 6")));
  EXPECT_EQ(verdict_on("debug", {1, 4, 2}).refusal, std::nullopt);
  EXPECT_THAT(verdict_on("debug", {1, 4, 2}, "root", "ocean").refusal, Optional(HasSubstr("ngpus=2")));
  EXPECT_THAT(verdict_on("private", {1, 4}).refusal, Optional(HasSubstr("does not admit")));
  EXPECT_EQ(verdict_on("private", {1, 4}, "daemon").closed, "its queue private is stopped");

  std::vector<Demand> three(3, Demand{.request = whole_nodes(1), .length = 60s});
  const std::vector<Size> sizes(3, Size{1, 1});
  EXPECT_THAT(pbs.rules().check_parts_together("root", three, sizes),
              Optional(HasSubstr("max_run of the server")));
  three[2].offset = 60s;
  EXPECT_EQ(pbs.rules().check_parts_together("root", three, sizes), std::nullopt);
  const PbsObject job{"1", {{"queue", "debug"}, {"Job_Owner", "root@login"}}};
  EXPECT_EQ(pbs.rules().refusal_to_extend(job, 10min), std::nullopt);
  EXPECT_EQ(pbs.rules().refusal_to_extend(job, 11min), "queue debug allows 10m");
}

TEST_F(PbsListings, ASelectNamesBookedNodesAndNarrowsAPlaceholderByResources) {
  EXPECT_EQ(select_for_reservation(pbs.nodes.named("n[2,10]")),
            (PbsSelect{"1:host=n2:NVMe=100:mem=2048mb:ncpus=8:ngpus=2+1:vnode=n10:mem=2048mb:ncpus=4",
                       "scatter:exclhost"}));
  BookedPart part = test::shell_part("", noon, "n[2,10]", "0,2");
  part.launch.tasks_per_node = 2;
  EXPECT_EQ(
      select_for(part).select,
      "1:host=n2:mem=1024mb:mpiprocs=2:ncpus=8:ngpus=2+1:vnode=n10:mem=1024mb:mpiprocs=2:ncpus=4:ngpus=0");
  pbs.queues[2].attributes.emplace("resources_max.mem", "100mb");
  part.demand.request.partition = "route";
  (void)pbs.site_state(noon);
  most_memory = pbs.rules().most_memory("root", part.demand);
  EXPECT_THAT(select_for(part).select, HasSubstr("n2:mem=50mb"));

  BookedPart placeholder = test::shell_part("", noon, "");
  EXPECT_EQ(select_for(placeholder), (PbsSelect{"1:mpiprocs=1:ncpus=4", "scatter:exclhost"}));
  EXPECT_EQ(select_for(placeholder, "0").select, "1:Qlist=work:big=True:mpiprocs=1:ncpus=8:ngpus=2");
  EXPECT_EQ(select_for(placeholder, "1").select, "1:vnode=n3:mpiprocs=1:ncpus=4");
  placeholder.demand.request = shared_cores(6);
  placeholder.launch.cores_per_task = 2;
  EXPECT_EQ(select_for(placeholder), (PbsSelect{"3:mpiprocs=1:ncpus=2:ompthreads=2", "free"}));
}

TEST(PbsReasons, SayWhetherAnotherTryCanHelp) {
  const auto kind_of = [](const char* text) { return classify_pbs_error(SiteError(text)).kind; };
  EXPECT_EQ(kind_of("qsub: would exceed queue main's per-user limit"), SiteError::Kind::transient);
  EXPECT_EQ(kind_of("pbs_rsub: Requestor not authorized to make reservations"), SiteError::Kind::final);
  EXPECT_EQ(kind_of("qstat: cannot connect to server s (errno=15010)"), SiteError::Kind::unanswered);
  EXPECT_EQ(kind_of("qsub: not today"), SiteError::Kind::refused);

  NativeJob job;
  apply_pbs_comment(job, "Not Running: User has reached server running job limit.");
  EXPECT_EQ(job.reason, (SiteReason{"User has reached server running job limit.", true}));
  apply_pbs_comment(job, "Can Never Run: Insufficient amount of resource: ngpus (R: 8 A: 2 T: 4)");
  EXPECT_EQ(job.reason, (SiteReason{"Insufficient amount of resource: ngpus"}));
  EXPECT_EQ(job.state, NativeJob::State::stranded);
}

}  // namespace
}  // namespace tutti::agent
