// A written job file reads back as the job that it was written from.
#include "core/formats/job_writer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "core/formats/job_file.hpp"
#include "core/formats/yaml_writer.hpp"

namespace tutti {
namespace {

// Returns the written file.
std::string expect_round_trip(const JobSpec& job) {
  const std::string written = to_yaml(job_file_of(job));
  EXPECT_TRUE(read_job(written, "elsewhere/written", {.parts = {.allocates = true}}).job == job) << written;
  return written;
}

std::string expect_round_trip(const std::string& text) {
  return expect_round_trip(read_job(text, "first", {}).job);
}

TEST(JobWriter, UsesTheKeysThatPeopleWrite) {
  const std::string text = R"(name: storm
duration: 3h
array: "1-200%20"
labels: {study: storm}
restarts: {when: [timeout, "75"], max: 3}
parts: [{name: a, nodes: 2, cluster: alpha, command: "./a $X"}, {name: b, nodes: 1, command: "no"}]
)";
  EXPECT_EQ(expect_round_trip(text), text);
}

TEST(JobWriter, NeedsNoExactKeyForAJobFilesOwnKeys) {
  for (const char* text :
       {R"(
duration: 2h
max-duration: 3h
start: 2031-01-01T00:00:00Z
late-start: 10m
deadline: 2031-01-02T00:00:00Z
prefer: longest
queue: q
bank: b
priority: 0
preemptible: true
requeue: true
same-clusters: true
on-failure: continue
signal: USR1@10m
idle-budget: 12.5%
dependency: ["afterok:4[]", afternotok:6]
notify: {when: [running, failed], to: a@b, each-member: true}
links: [{between: [a, b], bandwidth: 1234567891b/s, max-latency: 1.5ms}]
parts:
- {name: a, nodes: 8, cores-per-node: 4, gpus-per-node: 2, memory-per-node: 3G, gres: {nvme: 5}, gpu-type: [a100, h100],
   licenses: {qpu: 1}, threads-per-core: 2, requires: [ib, ^old], hosts: "n[1-9]", split: {min-nodes: 2}, partition: p,
   account: x, qos: y, launch: per-node, env: {A: "", B: "null", C: "1"}, command: [./a, "", "b c"], output: "%j.log",
   per-cluster: {beta: {account: "", command: other, env: {D: d}}, gamma: {}}}
- {name: b, cores: 6, gpus: 4, cluster: [x, y], offset: 5m, duration: 1h, auxiliary: true, shell: bash -l, command: "a\nb\n\n",
   workdir: ~/run, serves: {port: 5000}, outputs: ["*.nc"], keep: [state],
   inputs: [data, {job: 7, part: a, to: in}, {job: "8[]"}, {from: "https://example.org/f", size: 2G}]}
- {name: c, cores: 8, memory-per-node: 1G, cores-per-task: 2, command: c}
)",
        "#!/bin/bash\n#SBATCH -N2 --ntasks-per-node=3 --mem=1G -t 5 -C 'a|b' --signal=B:USR1 \n\n\tsrun x\n",
        "#!/bin/sh\n#PBS -N job -l select=2:ncpus=4 -J 1-3 -m abe\nrun",
        "#!/bin/sh\n#flux: -N2 -n4 -t 1h\nflux run x\n",
        "parts: [{script: \"#!/bin/sh\\n#SBATCH -n4 --requeue\\n\", nodes: 3, requires: ib}]\nrequeue: false",
        R"({version: 1, resources: [{type: slot, count: 2, label: t, with: [{type: core, count: 3}]}],
  tasks: [{command: [x], slot: t, count: {per_slot: 1}}], attributes: {system: {duration: 60}}})"})
    EXPECT_THAT(expect_round_trip(text), testing::Not(testing::HasSubstr("exact")));
}

TEST(JobWriter, SaysTheRestUnderExact) {
  EXPECT_THAT(
      expect_round_trip(
          "#!/bin/bash\n#SBATCH -N1 -t 5 --signal=USR1\n#SBATCH hetjob\n#SBATCH -n3 --mem=1G\nsrun a : b\n"),
      testing::HasSubstr("exact:"));
  JobSpec job = read_job("parts: [{script: \"#!/bin/sh\\n\", env: {N: '5'}}]", "first", {}).job;
  job.parts[0].launch.arguments = {"5", "true", ""};
  expect_round_trip(job);
}

TEST(JobWriter, KeepsAnyText) {
  const std::vector<std::string> pieces{"\n", " ",    "\t", "#", ": ", "- ",   "'",   "\"",      "\\",
                                        "é",  "\x1b", "\r", "a", "1",  "null", "---", "\xc2\x85"};
  std::mt19937 random(1);
  JobSpec job = read_job("parts: [{nodes: 1, command: x}]", "first", {}).job;
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (auto count = random() % 7; count > 0; --count) text += pieces[random() % pieces.size()];
    job.parts[0].launch.env["TEXT"] = job.name = text;
    expect_round_trip(job);
  }
}

}  // namespace
}  // namespace tutti
