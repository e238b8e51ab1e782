#include "tests/differential/under_tutti.hpp"

#include <fmt/core.h>

#include "core/model/text.hpp"
#include "tests/differential/patience.hpp"
#include "tests/sites/history.hpp"

namespace tutti::test {
namespace {

std::string text_at(const Value& map, std::string_view name) {
  const Value* member = map.find(name);
  return member != nullptr ? member->text : "";
}

JobSize size_of(const Value& part) {
  const Value& size = part.at("size");
  return {size.at("nodes").as_integer(), size.at("cores").as_integer(), size.at("gpus").as_integer()};
}

Outcome await_outcome(TestFederation& federation, const std::string& id) {
  using enum Outcome::Kind;
  Value job;
  const bool ended = comes_true(job_patience, [&] {
    job = federation.query_json({"show", id});
    return job.find("finished") != nullptr;
  });
  if (!ended) {
    federation.ok({"cancel", id});
    return {broke, fmt::format("stuck: {}\n{}", text_at(job, "reason"), history_of(job))};
  }
  if (job.at("state").text != "completed")
    return {text_at(job, "reason_code") == "site-refused" ? refused : broke, history_of(job)};
  const Value& part = job.at("parts").items.at(0);
  return {.kind = ran, .text = federation.ok({"logs", id, part.at("name").text}), .size = size_of(part)};
}

}  // namespace

// A start that a busy host misses is tried again, so one miss is not taken for a refusal.
FederationOptions hasty_federation(const TestSlurmCluster& slurm) {
  return {.clusters = {{"east", slurm.source()}},
          .policy = "[policy.scheduler]\nmax-misses = 2\n[policy.preemption]\ngrace = '2s'\n",
          .agent_settings = {{"east", "start-early = '2s'\npoll-interval = '1s'\n"}},
          .mapped = {"east"}};
}

Outcome run_under_tutti(TestFederation& federation, const OptionSet& set) {
  using enum Outcome::Kind;
  const std::string script = federation.write(fmt::format("set{}.sh", set.number), script_of(set));
  const ProcessResult submitted = federation.tutti({"submit", script});
  const int status = submitted.exit_code.value_or(-1);
  if (status != 0) return {status == 1 || status == 2 ? refused : broke, submitted.errors};
  Outcome outcome = await_outcome(federation, std::string(trimmed(submitted.output)));
  outcome.notes = submitted.errors;
  return outcome;
}

}  // namespace tutti::test
