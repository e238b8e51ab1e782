#include "tests/site_fixture/site_test.hpp"

#include <fmt/core.h>

#include "core/model/text.hpp"

namespace tutti::test {

void SiteTest::TearDown() {
  if (!HasFailure() || !federation) return;
  for (const Value& job : federation->query_json({"jobs", "--all"}).items) {
    const std::string& id = job.at("id").text;
    fmt::print("--- job {}\n{}{}", id, history_of(show(id)), federation->tutti({"logs", id}).output);
  }
  if (slurm) fmt::print("--- squeue\n{}\n", slurm->run({"squeue", "-tall", "-o%i %j %u %T %r %l %N"}));
  if (pbs) fmt::print("--- qstat\n{}\n{}\n", pbs->run({"qstat", "-s", "-w"}), pbs->run({"pbs_rstat"}));
  if (kubernetes)
    fmt::print("--- kubectl\n{}\n", kubernetes->kubectl({"get", "jobs,pods,events", "--all-namespaces"}));
  fmt::print("--- east.log\n{}", federation->read("east.log"));
}

std::string SiteTest::job_of(const std::string& duration, const std::string& part,
                             const std::string& more) const {
  return fmt::format("duration: {}\n{}\nparts:\n  - {{name: a, cluster: east, workdir: {}, {}}}\n", duration,
                     more, kubernetes ? "/tmp" : federation->work(), part);
}

std::string SiteTest::coupled_job_of(const std::string& duration, const std::string& part) const {
  return job_of(duration, part) + "  - {name: partner, cluster: alpha, cores: 1, command: 'true'}\n";
}

std::string SiteTest::refusal_of(const std::string& text) {
  const ProcessResult submitted = federation->tutti({"submit", federation->job_file(text)});
  EXPECT_EQ(submitted.exit_code, 1) << text;
  return submitted.errors;
}

Value SiteTest::reach(const std::string& job, const std::string& state) {
  return federation->await_state(job, state, wait_limit);
}

void SiteTest::until(const std::string& what, const std::function<bool()>& condition) {
  federation->until(what, condition, wait_limit);
}

void SiteTest::await_reason(const std::string& job, const std::string& words) {
  until("a reason with " + words, [&] {
    const Value seen = show(job);
    if (seen.find("finished") != nullptr) throw std::runtime_error("it did not wait: " + to_json(seen));
    const Value* reason = seen.find("reason");
    return reason != nullptr && reason->text.find(words) != std::string::npos;
  });
}

void SiteTest::expect_first_try(const std::string& job) {
  Value seen;
  until("the job to end", [&] {
    seen = show(job);
    return seen.find("finished") != nullptr || was_planned_again(seen);
  });
  ASSERT_FALSE(was_planned_again(seen));
  EXPECT_EQ(seen.at("state").text, "completed");
}

std::string SiteTest::output_of(const std::string& job) {
  reach(job, "completed");
  return std::string(trimmed(federation->ok({"logs", job, "a"})));
}

void SiteTest::await_log(const std::string& job, const std::string& word, std::ptrdiff_t lines) {
  until(fmt::format("{} lines with {}", lines, word), [&] {
    const bool has_finished = show(job).find("finished") != nullptr;
    const std::string log = log_of(job);
    if (std::ranges::count(split(log, '\n'), word) >= lines) return true;
    if (has_finished) throw std::runtime_error(fmt::format("it ended without {} in its log:\n{}", word, log));
    return false;
  });
}

void SiteTest::federate(const std::string& source, FederationOptions blueprint) {
  blueprint.clusters = {{"east", source}, {"alpha", "8x4"}};
  blueprint.pause = Millis{500};
  federation.emplace(blueprint);
}

void SlurmSite::SetUp() {
  for (const auto& skip_reason : {SlurmDbd::skip_reason(), TestSlurmCluster::skip_reason()}) {
    if (skip_reason) GTEST_SKIP() << *skip_reason;
  }
}

void SlurmSite::federate(const std::string& agent_settings, const std::string& policy) {
  SiteTest::federate(slurm->source(),
                     {.policy = policy, .agent_settings = {{"east", agent_settings}}, .mapped = {"east"}});
}

void SlurmSite::modify(const std::string& kind, const std::string& name, const std::string& setting) {
  const Words limits{"scontrol", "show", "assoc_mgr", "flags=assoc,qos"};
  const std::string before = slurm->run(limits);
  slurm->run({"sacctmgr", "-i", "modify", kind, name, "set", setting});
  slurm->await("the new limit", [&] { return slurm->run(limits) != before; });
}

void SlurmSite::remove_association() { slurm->run({"sacctmgr", "-i", "delete", "user", ordinary_account}); }

std::string SlurmSite::run_local_job(Words options, const std::string& script) {
  Words sbatch{"sbatch", "--parsable", "--job-name=local", "--output=local-%j"};
  sbatch.insert(sbatch.end(), options.begin(), options.end());
  sbatch.insert(sbatch.end(), {"--wrap", "echo begun; " + script});
  std::string id = slurm->run(sbatch);
  slurm->await("a local job", [&] { return !slurm->read("local-" + id).empty(); });
  return id;
}

void FluxSite::SetUp() {
  if (const auto skip_reason = FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
}

// A part's own instance takes seconds of CPU to come up, and other tests share the host.
void FluxSite::federate_through(const std::string& source, const std::string& policy) {
  SiteTest::federate(source, {.policy = policy, .agent_settings = {{"east", "start-early = '20s'"}}});
}

void PbsSite::SetUp() {
  if (const auto skip_reason = TestPbsComplex::skip_reason()) GTEST_SKIP() << *skip_reason;
}

void PbsSite::federate(const std::string& holds, const std::string& policy, bool is_root) {
  FederationOptions options{.policy = policy,
                            .init_flags = {"--holds", "east=" + holds},
                            .agent_settings = {{"east", "start-early = '6s'\npoll-interval = '2s'\n"}}};
  (is_root ? options.mapped : options.unprivileged) = {"east"};
  SiteTest::federate(pbs->source(), options);
}

void KubernetesSite::SetUp() {
  if (const auto skip_reason = TestKubernetes::skip_reason()) GTEST_SKIP() << *skip_reason;
}

void KubernetesSite::federate(const std::string& holds, const std::string& policy, const std::string& table) {
  SiteTest::federate(kubernetes->source(), {.policy = policy,
                                            .init_flags = {"--holds", "east=" + holds},
                                            .start = false,
                                            .agent_settings = {{"east", quick_agent_settings}}});
  TestKubernetes::configure(*federation, "east",
                            fmt::format("image = '{}'\n{}", TestKubernetes::image, table));
  federation->start();
}

}  // namespace tutti::test
