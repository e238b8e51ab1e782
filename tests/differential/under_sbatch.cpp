#include "tests/differential/under_sbatch.hpp"

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "tests/differential/patience.hpp"

namespace tutti::test {
namespace {

// On idle nodes, a job that Slurm has passed over for this many polls will never start.
constexpr int hopeless_polls = 10;

ProcessResult sbatch(const TestSlurmCluster& slurm, const OptionSet& set,
                     const std::filesystem::path& output) {
  Variables env = test_environment();
  env["SLURM_CONF"] = slurm.conf();
  return ChildProcess({.argv = {"sbatch", "--parsable", "--output", output},
                       .env = env,
                       .account = find_account(ordinary_account)})
      .finish(script_of(set), {Seconds{60}});
}

// Returns the job's last state and reason, such as "PENDING PartitionConfig".
std::string await_end(const TestSlurmCluster& slurm, const std::string& job) {
  std::string state;
  int passed_over = 0;
  comes_true(job_patience, [&] {
    state = slurm.run({"squeue", "-h", "-tall", "-j", job, "-o%T %r"});
    if (state.starts_with("PENDING")) return state != "PENDING None" && ++passed_over == hopeless_polls;
    return !state.starts_with("RUNNING") && !state.starts_with("COMPLETING");
  });
  return state;
}

}  // namespace

Outcome run_under_sbatch(const TestSlurmCluster& slurm, const OptionSet& set) {
  using enum Outcome::Kind;
  const ScratchFolder folder;
  permissions(folder.path(), std::filesystem::perms::all);
  const std::filesystem::path output = folder.path() / "output";

  const ProcessResult submitted = sbatch(slurm, set, output);
  if (submitted.exit_code != 0) return {submitted.exit_code ? refused : broke, submitted.errors};
  const std::string job(trimmed(submitted.output));
  const std::string state = await_end(slurm, job);
  if (state.starts_with("COMPLETED")) return {ran, read_file(output, mebibyte)};
  slurm.run({"scancel", job});
  const bool never_starts = state.starts_with("PENDING") || state == "FAILED BadConstraints";
  return {never_starts ? refused : broke, state};
}

}  // namespace tutti::test
