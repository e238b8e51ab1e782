// The Python package and the HTTP API on real Slurm, as a mapped user and beside the site's own job.
#include <fmt/core.h>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmFromPython : public SlurmSite {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (IsSkipped()) return;
    slurm.emplace();
    federate(quick_agent_settings, fmt::format("[web]\nlisten = '{}'", address_));
    run_local_job({"-n1", "-t5"}, "sleep 300");
  }

  std::string run_python(const std::string& program) {
    const ProcessResult result =
        execute({"python3", "-B", "-c", "import tutti\nclient = tutti.Client()\n" + program},
                {{"PYTHONPATH", source_path("client/python")},
                 {"TUTTI_URL", "http://" + address_},
                 {"TUTTI_TOKEN", federation->ok({"token", "create"})}},
                federation->work());
    return result.output + result.errors;
  }

 private:
  std::string address_ = fmt::format("127.0.0.1:{}", free_loopback_port());
};

TEST_F(SlurmFromPython, ACoupledJobGetsItsFilesAndTakesACommand) {
  federation->write("work/in.txt", "sent\n");
  EXPECT_EQ(run_python(R"(
part = {"cores": 1, "inputs": "in.txt", "outputs": "out", "command": "until test -e out; do sleep 0.1; done; cat in.txt"}
job = client.submit({"duration": "5m", "parts": [{**part, "name": name, "cluster": name} for name in ("east", "alpha")]})
for name in ("east", "alpha"):
    job.wait(until="running").exec(name, "id -un >new; mv new out")
print(job.wait().state, job.logs("east").strip(), job.read_output("east", "out").decode().strip()))"),
            fmt::format("completed sent {}\n", ordinary_account));
}

TEST_F(SlurmFromPython, ASnakemakeStepGetsItsThreadsOnOneNode) {
  EXPECT_EQ(run_python(R"(
from tutti.snakemake import description_of
script = """#!/bin/sh
# properties = {"rule": "step", "threads": 2, "resources": {"runtime": 2, "tutti_cluster": "east"}}
echo $SLURM_CPUS_PER_TASK $SLURM_JOB_NUM_NODES $(id -un)
"""
print(client.submit(description_of(script)).wait().logs(), end=""))"),
            fmt::format("2 1 {}\n", ordinary_account));
}

}  // namespace
}  // namespace tutti::test
