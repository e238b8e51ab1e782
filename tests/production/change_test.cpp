// An administrator changes the cluster after a job has been booked.
#include <fmt/core.h>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

using SlurmChange = SlurmSite;

TEST_F(SlurmChange, ALaterMaintenanceMovesABooking) {
  slurm.emplace();
  federate();
  const std::string job = submit(job_of("10m", "nodes: 1, command: 'true'", "not-before: +1d"));
  const std::int64_t booked = reach(job, "reserved").at("start").as_integer();
  const std::int64_t reopening = booked + 3600;
  slurm->run({"scontrol", "create", "reservation", "ReservationName=repairs", "Flags=MAINT", "Users=root",
              "Nodes=ALL", fmt::format("StartTime=uts{}", booked - 600),
              fmt::format("EndTime=uts{}", reopening)});
  until("the move", [&] {
    const Value seen = show(job);
    return seen.at("state").text == "reserved" && seen.at("start").as_integer() >= reopening;
  });
}

TEST_F(SlurmChange, RemovingAnotherNodeLeavesABookingAlone) {
  slurm.emplace(SlurmClusterOptions{.nodes = 3});
  federate();
  const std::string job = submit(job_of("1m", "nodes: 1, hosts: east2, command: 'true'", "start: +45s"));
  const std::string booked = native_id_of(reach(job, "reserved"));
  for (const char* partition : {"PartitionName=main", "PartitionName=short"})
    slurm->run({"scontrol", "update", partition, "Nodes=east[2-3]"});
  expect_first_try(job);
  EXPECT_EQ(native_id_of(show(job)), booked);
}

}  // namespace
}  // namespace tutti::test
