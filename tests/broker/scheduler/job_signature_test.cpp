// The scheduling cycle needs clusters to talk to, and is tested in tests/broker/engine.
#include "broker/scheduler/job_signature.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <set>

namespace tutti::broker {
namespace {

using Change = std::function<void(JobSpec&)>;

JobSignature signature_after(const Change& change, JobId id = JobId{1}, const std::string& user = "alice") {
  JobSpec spec{
      .duration = Seconds{60},
      .parts = {{.name = "ocean", .clusters = {"alpha"}, .request = {.resources = {{"node", {2}}}}}}};
  change(spec);
  Job job;
  job.id = id;
  job.user = user;
  job.spec = std::make_shared<const JobSpec>(std::move(spec));
  return signature_of(job);
}

void unchanged(JobSpec& /*spec*/) {}

TEST(JobSignature, IgnoresWhatHasNoBearingOnWhereAJobFits) {
  const auto other = [](JobSpec& spec) {
    spec.name = "storm";
    spec.duration = Seconds{3600};
    spec.parts[0].name = "air";
    spec.parts[0].launch.command = {"./air"};
  };
  EXPECT_EQ(signature_after(other, JobId{2}), signature_after(unchanged));
}

TEST(JobSignature, TellsApartEveryRequestThatAClusterCouldAnswerDifferently) {
  const std::vector<Change> changes{
      unchanged,
      [](JobSpec& spec) { spec.queue = "x"; },
      [](JobSpec& spec) { spec.bank = "x"; },
      [](JobSpec& spec) { spec.parts.push_back(spec.parts[0]); },
      [](JobSpec& spec) { spec.parts[0].clusters = {"al", "pha"}; },
      [](JobSpec& spec) { spec.parts[0].request.resources[0].count = {3}; },
      [](JobSpec& spec) { spec.parts[0].request.partition = "x"; },
      [](JobSpec& spec) { spec.parts[0].request.constraint = {Constraint::Op::properties, {"x"}}; },
      [](JobSpec& spec) { spec.parts[0].offset = Seconds{1}; },
      [](JobSpec& spec) { spec.parts[0].duration = Seconds{1}; },
      [](JobSpec& spec) { spec.parts[0].split.emplace(); },
      [](JobSpec& spec) { spec.parts[0].launch.account = "x"; },
      [](JobSpec& spec) { spec.parts[0].launch.qos = "x"; },
      [](JobSpec& spec) { spec.parts[0].per_cluster["alpha"].partition = "x"; },
  };
  std::set<JobSignature> signatures{signature_after(unchanged, JobId{1}, "bob")};
  for (const Change& change : changes) signatures.insert(signature_after(change));
  EXPECT_EQ(signatures.size(), changes.size() + 1);
}

TEST(JobSignature, AJobWithLinksEqualsNoOther) {
  const auto linked = [](JobSpec& spec) { spec.links.push_back({"ocean", "ocean"}); };
  EXPECT_NE(signature_after(linked, JobId{1}), signature_after(linked, JobId{2}));
}

}  // namespace

}  // namespace tutti::broker
