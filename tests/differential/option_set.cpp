#include "tests/differential/option_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "tests/testbed/random.hpp"

namespace tutti::test {
namespace {

constexpr const char* report_script =
#include "report.sh.inc"
    ;

// Chooses a layout that fits the lane, and then one of the ways in which people ask for it. No expression
// draws twice, since compilers differ in the order in which they evaluate arguments.
class SetWriter {
 public:
  SetWriter(std::uint64_t seed, int number) : random_((seed << 32) + number), set_{.number = number} {}

  OptionSet write() && {
    choose_layout();
    write_tasks();
    write_threads();
    if (random_.percent(has_typed_gpus() ? 85 : 45)) write_gpus();
    write_gres();
    write_sharing();
    if (random_.percent(55)) write_memory();
    write_placement();
    write_rarities();
    return std::move(set_);
  }

 private:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return random_.pick(choices);
  }
  int up_to(int most) { return static_cast<int>(random_.between(1, std::max(most, 1))); }

  // Now and then a user asks for more than there is.
  int or_too_many(int count, int most) { return random_.percent(3) ? most + 1 : count; }

  void flag(const char* name) { set_.options.emplace_back(name); }
  void add(const char* name, const auto& value) { set_.options.push_back(fmt::format("{}={}", name, value)); }
  void add(const char* letter, const char* name, const auto& value) {
    random_.percent(50) ? set_.options.push_back(fmt::format("{} {}", letter, value)) : add(name, value);
  }

  [[nodiscard]] bool has_typed_gpus() const { return !set_.lane().gpu_types.front().empty(); }
  [[nodiscard]] int usable_cpus() const { return cores_per_node * threads_; }
  [[nodiscard]] int tasks() const { return nodes_ * tasks_per_node_; }

  void choose_layout() {
    threads_ = random_.percent(20) ? 1 : set_.lane().threads_per_core;
    nodes_ = or_too_many(one_of({1, 1, 1, 2, 2, 3}), nodes_per_lane);
    tasks_per_node_ = std::min(one_of({1, 1, 1, 2, 2, 2, 3, 4, 4, 8}), usable_cpus());
    if (random_.percent(55))
      cpus_per_task_ = or_too_many(up_to(usable_cpus() / tasks_per_node_), usable_cpus());
  }

  void write_nodes() {
    if (!random_.percent(15)) return add("-N", "--nodes", nodes_);
    add("-N", "--nodes", fmt::format("{}-{}", nodes_, nodes_ + up_to(2)));
  }

  void write_tasks() {
    struct Manner {
      bool nodes, total, per_node;
    };
    const auto manner = one_of<Manner>({{.nodes = true, .per_node = true},
                                        {.nodes = true, .per_node = true},
                                        {.nodes = true, .total = true},
                                        {.nodes = true, .total = true},
                                        {.nodes = true, .total = true, .per_node = true},
                                        {.nodes = true},
                                        {.total = true},
                                        {.total = true},
                                        {.total = true, .per_node = true},
                                        {}});
    if (!manner.nodes && !manner.total) nodes_ = 1;
    if (!manner.total && !manner.per_node) tasks_per_node_ = 1;
    counts_tasks_ = manner.total || manner.per_node;
    counts_nodes_ = manner.nodes;
    const bool uneven = !manner.per_node && tasks_per_node_ > 1 && random_.percent(25);
    if (manner.nodes) write_nodes();
    if (manner.total) add("-n", "--ntasks", uneven ? tasks() - 1 : tasks());
    if (manner.per_node) add("--ntasks-per-node", tasks_per_node_);
    if (cpus_per_task_ > 0) add("-c", "--cpus-per-task", cpus_per_task_);
  }

  // sbatch takes --hint only without the other two.
  void write_threads() {
    if (threads_ < set_.lane().threads_per_core || random_.percent(5)) {
      if (threads_ == 1 && random_.percent(50)) return flag("--hint=nomultithread");
      add(one_of({"--threads-per-core", "--threads-per-core", "--ntasks-per-core"}), threads_);
    }
  }

  [[nodiscard]] std::string typed(int gpus) const {
    return set_.gpu_type.empty() ? std::to_string(gpus) : fmt::format("{}:{}", set_.gpu_type, gpus);
  }

  void write_gpus() {
    if (has_typed_gpus() && nodes_ < nodes_per_lane && random_.percent(70))
      set_.gpu_type = nodes_ == 1 ? one_of({"a100", "v100"}) : "a100";
    gpus_ = or_too_many(up_to(gpus_per_node), gpus_per_node);
    if (counts_tasks_ && tasks_per_node_ <= gpus_per_node && random_.percent(45)) {
      write_gpus_per_task();
    } else {
      write_gpus_per_node_or_job();
    }
    if (cpus_per_task_ == 0 && random_.percent(30)) add("--cpus-per-gpu", up_to(usable_cpus() / gpus_));
    if (random_.percent(15)) add("--gpu-bind", one_of({"closest", "none", "single:1", "map_gpu:0,1"}));
  }

  void write_gpus_per_task() {
    const int each = up_to(gpus_per_node / tasks_per_node_);
    gpus_ = each * tasks_per_node_;
    add("--gpus-per-task", typed(each));
  }

  void write_gpus_per_node_or_job() {
    if (random_.percent(50)) {
      gres_ = "gpu:" + typed(gpus_);
    } else if (random_.percent(50)) {
      add("--gpus-per-node", typed(gpus_));
    } else {
      add("-G", "--gpus", typed(gpus_ * nodes_));
    }
    if (!counts_tasks_ && cpus_per_task_ <= 2 && random_.percent(50)) add("--ntasks-per-gpu", up_to(2));
  }

  // A second --gres would replace the first.
  void write_gres() {
    if (random_.percent(12)) {
      const int nvme = or_too_many(one_of({10, 100, nvme_per_node}), nvme_per_node);
      gres_ += fmt::format("{}nvme:{}", gres_.empty() ? "" : ",", nvme);
    }
    if (!gres_.empty()) add("--gres", gres_);
  }

  void write_sharing() {
    const bool asks = random_.percent(18);
    if (asks) flag("--exclusive");
    whole_nodes_ = asks || set_.lane().settings == exclusive_partition;
  }

  const char* memory_per_node() {
    return random_.percent(5) ? "16G" : one_of({"0", "0", "500M", "1G", "2000", "4G", "7G"});
  }

  void write_memory() {
    if (gpus_ > 0 && random_.percent(25)) return add("--mem-per-gpu", one_of({"1000M", "2G", "3500"}));
    if (random_.percent(50)) return add("--mem", memory_per_node());
    const bool few_cpus = !whole_nodes_ && tasks_per_node_ * std::max(cpus_per_task_, 1) <= 2;
    add("--mem-per-cpu", few_cpus ? one_of({"900M", "1G", "1500M", "2G"}) : one_of({"100", "250M", "900M"}));
  }

  void write_placement() {
    if (random_.percent(6)) add("--ntasks-per-socket", (tasks_per_node_ + 1) / sockets_per_node);
    if (random_.percent(5)) add("--sockets-per-node", up_to(sockets_per_node));
    if (random_.percent(6)) add("--mincpus", or_too_many(up_to(usable_cpus()), usable_cpus()));
    if (random_.percent(10))
      add("-m", "--distribution", one_of({"block", "cyclic", "block:block", "block:cyclic", "plane=2"}));
  }

  void write_rarities() {
    if (random_.percent(4)) flag("--overcommit");
    if (random_.percent(4)) add("--core-spec", 1);
    if (random_.percent(4)) flag("--no-kill");
    if (counts_nodes_ && random_.percent(5)) add("--switches", one_of({"1", "1@10:00"}));
  }

  testbed::SeededRandom random_;
  OptionSet set_;
  int nodes_ = 1;
  int tasks_per_node_ = 1;
  int cpus_per_task_ = 0;  // 0 if the set does not say
  int threads_ = 1;        // that are used of each core
  int gpus_ = 0;           // on each node
  bool counts_nodes_ = false;
  bool counts_tasks_ = false;
  bool whole_nodes_ = false;
  std::string gres_;
};

}  // namespace

OptionSet draw_set(std::uint64_t seed, int number) { return SetWriter(seed, number).write(); }

std::string script_of(const OptionSet& set) {
  std::string script =
      fmt::format("#!/bin/bash\n#SBATCH --time=1\n#SBATCH --partition={}\n", set.lane().partition);
  for (const std::string& option : set.options) script += fmt::format("#SBATCH {}\n", option);
  return fmt::format("{}GPU_TYPE={}\n{}", script, set.gpu_type, report_script);
}

}  // namespace tutti::test
