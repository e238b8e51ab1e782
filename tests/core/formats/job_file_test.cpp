#include "core/formats/job_file.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "core/formats/yaml.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

JobSpec job_from(std::string_view text) {
  return read_job(text, "job.yaml", {.submitter = {Instant{1000s}}}).job;
}
std::string job_error(const std::string& text) {
  return test::input_error_of([&] { job_from(text); });
}
std::string part_error(const std::string& keys) {
  return job_error("duration: 1h\nparts:\n  - {command: x, " + keys + "}");
}

constexpr std::string_view tiny_jobspec = R"({"version": 1,
  "resources": [{"type": "slot", "count": 2, "label": "t", "with": [{"type": "core", "count": 1}]}],
  "tasks": [{"command": ["app"], "slot": "t", "count": {"per_slot": 1}}],
  "attributes": {"system": {"duration": 600, "queue": "debug"}}})";

TEST(JobFile, AJobThatRepeatsTextPastItsLimitIsRefusedWhereItDoes) {
  std::string clusters;
  for (int index = 0; index < 200; ++index) clusters += "c" + std::to_string(index) + ": {}, ";
  const std::string keys = "workdir: " + std::string(100'000, 'x') + ",\n per-cluster: {" + clusters + "}";
  EXPECT_THAT(part_error(keys), HasSubstr("job.yaml:4: the job is over the limit of 4 MiB"));
}

TEST(JobFile, ReadsTheKeysOfTheWholeJob) {
  const auto job = job_from(R"(
name: tide
duration: 1h
max-duration: 02:00:00
not-before: +1m
deadline: 90000
prefer: Longest
queue: batch
bank: sea
priority: 3
preemptible: yes
requeue: true
on-failure: continue
signal: SIGUSR1@5m
dependency: afterok:4:5,afterany:6
parts: [{name: a, nodes: 1, command: x}, {name: b, cores: 2, command: [y], offset: 10m, duration: 5m, auxiliary: true}]
links: [{between: [a, b], bandwidth: 1Gb/s, max-latency: 2ms}])");
  using Kind = Dependency::Kind;
  EXPECT_EQ(
      job,
      (JobSpec{
          .name = "tide",
          .duration = 1h,
          .max_duration = 2h,
          .not_before = Time{1060s},
          .deadline = Time{90000s},
          .prefer = Preference::longest,
          .queue = "batch",
          .bank = "sea",
          .priority = 3,
          .preemptible = true,
          .requeue = true,
          .on_failure = OnFailure::carry_on,
          .warning = WarningSignal{"USR1", 5min},
          .dependencies = {{Kind::afterok, JobId{4}}, {Kind::afterok, JobId{5}}, {Kind::afterany, JobId{6}}},
          .parts = {{.name = "a", .request = whole_nodes(1), .launch = {.command = {"sh", "-c", "x"}}},
                    {.name = "b",
                     .request = shared_cores(2),
                     .offset = 10min,
                     .duration = 5min,
                     .auxiliary = true,
                     .launch = {.command = {"y"}}}},
          .links = {{"a", "b", 1'000'000'000, 2ms}}}));
}

TEST(JobFile, LaysEachClustersSettingsOverThePartsOwn) {
  const auto part = job_from(R"(
parts:
  - cluster: [a, b]
    nodes: 8
    memory-per-node: 1G
    split: {max-clusters: 2}
    launch: per-node
    command: go
    env: {A: 010, B: no}
    per-cluster: {b: {shell: bash -l, partition: gpu, env: {B: 2}}})")
                        .parts.at(0);
  EXPECT_THAT(part.clusters, ElementsAre("a", "b"));
  EXPECT_EQ(part.request, whole_nodes(8, {.memory_mb = 1024}));
  EXPECT_EQ(part.split, (Split{2, 1}));
  EXPECT_EQ(part.launch.env, (Variables{{"A", "010"}, {"B", "no"}}));
  EXPECT_EQ(part.per_cluster.at("b"),
            (ClusterOverrides{
                {.command = {"bash", "-l", "-c", "go"}, .per_node = true, .env = {{"A", "010"}, {"B", "2"}}},
                "gpu"}));
}

TEST(JobFile, ReadsNamedFilesBesideItAndTakesTheirDurationOnlyAsADefault) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "spec.json") << tiny_jobspec;
  std::ofstream(folder.path() / "run.sh") << "#!/bin/sh\n#SBATCH -N 3 -t 20\ntrue\n";
  const auto read = [&](const std::string& head, const std::string& overrides = "{}") {
    return read_job(head + "parts: [{jobspec: spec.json}, {script: run.sh}]",
                    (folder.path() / "job").string(), {.overrides = load_yaml(overrides, "")})
        .job;
  };
  EXPECT_EQ(read("").duration, 20min);
  EXPECT_EQ(read("duration: 5m\n").duration, 5min);
  EXPECT_EQ(read("duration: 5m\n", "duration: 7m").duration, 7min);
  EXPECT_EQ(read("").parts.at(0).request.partition, "debug");
  EXPECT_EQ(read("").parts.at(1).request.resources.at(0).count, Count{3});
}

TEST(JobFile, TakesAPlainJobspecAsOnePart) {
  const auto job = job_from(tiny_jobspec);
  EXPECT_EQ(job.duration, 10min);
  EXPECT_THAT(job.parts.at(0).launch.command, ElementsAre("app"));
}

TEST(JobFile, CountsAJobspecsTasksForOtherLaunchers) {
  const auto job = job_from(
      "{version: 1, resources: [{type: slot, count: 4, label: t, with: [{type: core, count: 8}]}], "
      "tasks: [{command: [app], slot: t, count: {per_slot: 2}}], attributes: {system: {duration: 60}}}");
  EXPECT_EQ(job.parts.at(0).launch.tasks, 8);
  EXPECT_EQ(job.parts.at(0).launch.cores_per_task, 4);
}

TEST(JobFile, LeavesADurationOfZeroToTheQueue) {
  EXPECT_EQ(job_from("{duration: 0s, parts: [{nodes: 1, command: x}]}").duration, std::nullopt);
}

TEST(JobFile, PointsAtTheLineAndNamesTheRemedy) {
  EXPECT_EQ(part_error("nodse: 1"), "job.yaml:3: unknown key 'nodse'; did you mean 'nodes'?");
  EXPECT_THAT(part_error("nodes: 1, offset: 2h"),
              HasSubstr("job.yaml:3: part part0: offset 2h is at or past"));
  EXPECT_THAT(part_error("nodes: 1, cores: 4"), HasSubstr("cores-per-node"));
  EXPECT_THAT(part_error("cores: 1, gpus-per-node: 4"), HasSubstr("needs `nodes`"));
  EXPECT_THAT(part_error("nodes: 0"), HasSubstr("from 1"));
  EXPECT_THAT(part_error("nodes: 1, hosts: 'n[1-'"), HasSubstr("job.yaml:3: hosts"));
  EXPECT_THAT(part_error("nodes: 1, env: {A=B: 1}"), HasSubstr("A=B"));
  EXPECT_THAT(part_error("script: run.sh"), HasSubstr("keep one"));
  EXPECT_THAT(job_error("parts: [{nodes: 1, command: x}]\nduration: 30"),
              HasSubstr("job.yaml:2: duration: "));
  EXPECT_THAT(job_error("parts: [{name: a, nodes: 1, command: x}]\nlinks:\n- between: [a, z]"),
              HasSubstr("job.yaml:3: a link names the part z"));
  EXPECT_THAT(job_error("version: 2"), HasSubstr("version 1"));
  EXPECT_THAT(job_error(""), HasSubstr("not a job file"));
}

TEST(JobFile, AnIdleBudgetIsAShareOrADuration) {
  const auto job_with = [](const std::string& budget) {
    return "duration: 2h\nidle-budget: " + budget + "\nparts: [{nodes: 1, command: x}]";
  };
  for (const auto& [text, time] : {std::pair{"25%", 1800s},
                                   {"12.5 %", 900s},
                                   {"0", 0s},
                                   {"0%", 0s},
                                   {"10m", 600s},
                                   {"'00:10:00'", 600s}})
    EXPECT_EQ(job_from(job_with(text)).idle_budget->of(2h), time) << text;
  for (const std::string text : {"25", "0.25", "-1%", "nan%", "1e9%", "much"})
    EXPECT_THAT(job_error(job_with(text)), HasSubstr("job.yaml:2: idle-budget")) << text;
}

TEST(JobFile, APartOrAScriptNamesAReservation) {
  const PartSpec part = job_from(
                            "duration: 1h\nparts: [{nodes: 1, command: x, reservation: beam, per-cluster: "
                            "{b: {reservation: other}, c: {qos: q}}}]")
                            .parts.at(0);
  EXPECT_THAT((std::array{part.reservation_on("a"), part.reservation_on("b"), part.reservation_on("c")}),
              ElementsAre("beam", "other", "beam"));
  EXPECT_EQ(job_from("#!/bin/sh\n#SBATCH -t 5 --reservation=beam\ntrue\n").parts.at(0).request.reservation,
            "beam");
  EXPECT_THAT(part_error("nodes: 1, reservation: 'a,b'"), HasSubstr("one reservation"));
}

}  // namespace
}  // namespace tutti
