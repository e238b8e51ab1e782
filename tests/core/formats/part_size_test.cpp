#include <gmock/gmock.h>

#include <fstream>

#include "core/formats/job_file.hpp"
#include "core/formats/jobspec.hpp"
#include "core/formats/slurm_conf.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/core/formats/read_script.hpp"

namespace tutti {
namespace {

ResourceRequest request_of_part(const std::string& keys, const std::string& script_options = "") {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "run.sh") << "#SBATCH " << script_options << "\ntrue\n";
  const std::string what = script_options.empty() ? "command: x" : "script: run.sh";
  return read_job("parts: [{" + what + ", " + keys + "}]", (folder.path() / "job").string(), {})
      .job.parts.at(0)
      .request;
}

std::string shape_of_part(const std::string& keys, const std::string& script_options = "") {
  return test::shape_of(request_of_part(keys, script_options).resources);
}

TEST(PartSize, NodesStayWholeWhateverTheyMustHave) {
  const std::string keys =
      "nodes: 2, gpus-per-node: 4, gpu-type: [A100, h100], gres: {nvme: 200}, licenses: {QPU: 1}, "
      "threads-per-core: 2";
  const ResourceRequest request = request_of_part(keys);
  EXPECT_EQ(test::shape_of(request.resources), "node!=2(gpu=4 nvme=200)");
  EXPECT_THAT(request.gpu_types, testing::ElementsAre("a100", "h100"));
  EXPECT_EQ(request.licenses, (Amounts{{"qpu", 1}}));
  EXPECT_EQ(request.threads_per_core, 2);
  EXPECT_EQ(shape_of_part("nodes: 1, gres: 'gpu:v100:2,nvme:1k'"), "node!=1(gpu=2 nvme=1024)");
  EXPECT_EQ(shape_of_part("nodes: 1, gpu-type: a100"), "node!=1(gpu=1)");
}

TEST(PartSize, CoresTakeWhatIsAskedOfEachNodeAsTasks) {
  EXPECT_FALSE(request_of_part("cores: 4, licenses: [qpu]").tasks);
  EXPECT_EQ(shape_of_part("cores: 4, memory-per-node: 2G, gres: {nvme: 5}"),
            "node=1(core=4 memory=2048 nvme=5)");
}

TEST(PartSize, AScriptKeepsWhatItAsksOfEachNode) {
  EXPECT_EQ(shape_of_part("nodes: 5", "-N 2 --gpus=4 --mem=1G"), "node!=5(core=1 gpu=2 memory=1024)");
  EXPECT_EQ(shape_of_part("split: true", "-N 4 -n 16"), "node!=4(core=4)");
  EXPECT_EQ(shape_of_part("gres: {nvme: 1}, cores-per-task: 3", "-N 2"), "node=2(core=3 nvme=1)");
  EXPECT_THAT(test::input_error_of([] { request_of_part("cores: 2", "-G 1"); }),
              testing::HasSubstr("would drop"));
}

TEST(PartSize, SaysWhichKeyIsWrong) {
  for (const auto& [keys, words] : {std::pair{"cores: 1, gpu-type: a100", "needs GPUs"},
                                    {"nodes: 1, gres: {nvme: lots}", "'nvme' needs a whole number"},
                                    {"nodes: 1, gres: {memory: 4}", "not a generic resource"},
                                    {"nodes: 1, licenses: 'a|b'", "name one"},
                                    {"gres: {nvme: 1}", "needs `nodes`, `cores` or `gpus`"}}) {
    EXPECT_THAT(test::input_error_of([&, keys = keys] { request_of_part(keys); }), testing::HasSubstr(words));
  }
}

TEST(PartSize, AJobspecsCountMayBeAList) {
  for (const std::string count : {"[8, 2, 3]", "'2-3,8'"}) {
    const Resource nodes =
        read_jobspec("resources: [{type: node, count: " + count + "}]", "j").request.resources.at(0);
    EXPECT_THAT(nodes.counts, testing::ElementsAre(2, 3, 8));
    EXPECT_EQ(nodes.count, (Count{2, 8, CountOperator::add, 6}));
  }
}

TEST(SlurmConf, NamesAMisspeltKeyOfANodeAndLeavesANewOneAlone) {
  const auto error = [](const char* line) {
    return test::input_error_of([&] { read_slurm_conf(line, "slurm.conf", {}); });
  };
  EXPECT_THAT(error("NodeName=n1 CPU=4"),
              testing::StartsWith("slurm.conf:1: a node has no key 'cpu'; did you mean 'cpus'"));
  EXPECT_THAT(error("NodeName=n1 Memory=4"), testing::HasSubstr("'realmemory'"));
  EXPECT_THAT(error("NodeName=n1 Cores_Per_Socket=4"), testing::HasSubstr("'corespersocket'"));
  EXPECT_THAT(error("NodeNmae=n1 CPUs=4"), testing::HasSubstr("did you mean NodeName"));
  EXPECT_EQ(error("NodeName=n1 CPUs=4 Weight=1 Wattage=5"), "(accepted)");
}

}  // namespace
}  // namespace tutti
