#include "core/formats/part_size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/formats/gres.hpp"
#include "core/formats/quantities.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/task_layout.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

class PartSizeReader {
 public:
  PartSizeReader(const Value& entry, PartSpec& part) : entry_(entry), part_(part), request_(part.request) {}

  void read() {
    read_hardware();
    refuse_mixed_sizes();
    if (entry_.find("nodes")) {
      request_.tasks ? resize_script(count("nodes")) : ask_for_whole_nodes();
    } else if (count("cores") + count("gpus", 0) > 0) {
      ask_for_cores();
    } else if (request_.tasks) {
      adjust_script();
    } else if (!gres_.empty() || memory_mb_ > 0) {
      entry_.fail(
          "gres and memory-per-node are for each of the part's nodes, so it needs `nodes`, `cores` or "
          "`gpus`");
    }
    const auto* type = entry_.find("gpu-type");
    if (type && minimum_size_of(request_).gpus == 0 && !gres_.contains("shard") && !gres_.contains("mps"))
      type->fail("gpu-type needs GPUs to apply to; give `gpus`, or `nodes` and `gpus-per-node`");
  }

 private:
  [[nodiscard]] std::int64_t count(std::string_view key, std::int64_t least = 1) const {
    const auto* value = entry_.find(key);
    return value ? value->as_integer(least, largest_part_count) : 0;
  }

  void read_hardware() {
    if (const auto* types = entry_.find("gpu-type")) {
      request_.gpu_types.clear();
      for (const Value& listed : types->as_one_or_more()) {
        for (const auto type : split(listed.as_text(), ','))
          request_.gpu_types.push_back(lower_case(trimmed(type)));
      }
    }
    if (const auto* gres = entry_.find("gres")) gres_ = as_gres(*gres, request_);
    if (const auto* licenses = entry_.find("licenses")) {
      for (const auto& [name, amount] : as_licenses(*licenses)) request_.licenses[name] = amount;
    }
    if (const auto* threads = entry_.find("threads-per-core"))
      request_.threads_per_core = threads->as_integer(1, 64);
    if (const auto* memory = entry_.find("memory-per-node")) memory_mb_ = parsed(*memory, parse_memory_mb);
  }

  void refuse_mixed_sizes() const {
    const bool whole = entry_.find("nodes") != nullptr;
    for (const std::string key : {"cores", "gpus"}) {
      if (const auto* total = entry_.find(key); total && whole)
        total->fail(fmt::format(
            "`nodes` takes whole nodes and `{0}` shares them; keep one, or write {0}-per-node", key));
      if (const auto* each = entry_.find(key + "-per-node"); each && !whole)
        each->fail(fmt::format("{} is a minimum for whole nodes, so it needs `nodes`", each->key));
    }
  }

  [[nodiscard]] std::int64_t gpus_per_node() const {
    return std::max(count("gpus-per-node", 0), amount_of(gres_, "gpu"));
  }

  void ask_for_whole_nodes() {
    const bool implies_a_gpu = entry_.find("gpu-type") && gres_.empty();
    const std::int64_t gpus = std::max<std::int64_t>(gpus_per_node(), implies_a_gpu ? 1 : 0);
    request_.resources = whole_nodes(count("nodes"), {count("cores-per-node"), gpus, memory_mb_}).resources;
    add_gres(request_.resources.front().with, gres_);
  }

  // Only the cluster knows how many nodes the cores take, so what is asked of each node goes with tasks.
  void ask_for_cores() {
    const std::int64_t cores = count("cores");
    const std::int64_t gpus = count("gpus", 0);
    if (request_.tasks) refuse_to_drop(*request_.tasks, gpus);
    request_.tasks.reset();
    part_.launch.tasks = 0;
    request_.resources = shared_cores(cores, gpus).resources;
    if (gres_.empty() && memory_mb_ == 0) return;

    const std::int64_t each = count("cores-per-task");
    const std::int64_t tasks = (minimum_size_of(request_).cores - 1) / std::max<std::int64_t>(each, 1) + 1;
    ask_for(with_node_needs({.cpus_are_cores = true, .ntasks = tasks, .cpus_per_task = each, .gpus = gpus}));
  }

  // A part may give a script a new size. That must not silently drop what else the script asks for.
  void refuse_to_drop(const TaskRequest& script, std::int64_t gpus) const {
    const auto refuse = [this](std::string_view what) {
      entry_.fail(
          fmt::format("this size would drop the script's request for {}; change it in the script", what));
    };
    if (minimum_size_of(request_).gpus > 0 && gpus + gpus_per_node() == 0) refuse("gpu");
    if (script.names_memory() && memory_mb_ == 0) refuse("memory");
    for (const auto& [name, amount] : script.gres) {
      if (name != "gpu" && !gres_.contains(name)) refuse(name);
    }
  }

  // The script keeps what it asks of each node, on that many whole nodes.
  void resize_script(std::int64_t nodes) {
    TaskRequest tasks = *request_.tasks;
    const std::int64_t before = TaskLayout(request_, {}).nodes().value_or(Count{nodes}).min;
    if (tasks.gpus > 0) tasks.gpus_per_node = divide_up(std::exchange(tasks.gpus, 0), before);
    tasks.ntasks = part_.launch.tasks = 0;
    tasks.exclusive = Exclusive::node;
    tasks.wants_all_memory = true;
    tasks.min_cores = count("cores-per-node");
    ask_for(with_node_needs(std::move(tasks)), Count{nodes});
  }

  // A split divides whole nodes, so each share must ask the same of every node.
  void adjust_script() {
    const Resource& first = request_.resources.front();
    const auto* split = entry_.find("split");
    if (split && (!split->is_scalar() || split->as_bool()) && first.type == "node" &&
        first.count.min == first.count.max) {
      TaskRequest& tasks = *request_.tasks;
      if (tasks.ntasks > 0)
        tasks.ntasks_per_node = part_.launch.tasks_per_node = (tasks.ntasks - 1) / first.count.min + 1;
      return resize_script(first.count.min);
    }
    ask_for(with_node_needs(*request_.tasks),
            request_.tasks->names_nodes ? std::optional{first.count} : std::nullopt);
  }

  [[nodiscard]] TaskRequest with_node_needs(TaskRequest tasks) const {
    for (const auto& [name, amount] : gres_) tasks.gres[name] = amount;
    if (const std::int64_t gpus = gpus_per_node(); gpus > 0) {
      tasks.gres["gpu"] = gpus;
      tasks.gpus_per_node = 0;
    }
    if (memory_mb_ > 0) {
      tasks.mem = std::min(memory_mb_, largest_memory_mb);
      tasks.mem_per_cpu = tasks.mem_per_gpu = 0;
    }
    if (entry_.find("tasks-per-node")) tasks.ntasks_per_node = count("tasks-per-node");
    if (entry_.find("cores-per-task")) tasks.cpus_per_task = count("cores-per-task");
    return tasks;
  }

  // The counts are checked first, since laying tasks out multiplies them.
  void ask_for(TaskRequest tasks, std::optional<Count> nodes = {}) {
    const ResourceRequest unchecked{.resources = {{.count = nodes.value_or(Count{})}}, .tasks = tasks};
    if (const auto problem = find_request_error(unchecked)) entry_.fail(*problem);
    ask_for_tasks(request_, std::move(tasks), nodes);
  }

  const Value& entry_;
  PartSpec& part_;
  ResourceRequest& request_;
  Amounts gres_;
  std::int64_t memory_mb_ = 0;
};

}  // namespace

void read_part_size(const Value& entry, PartSpec& part) { PartSizeReader(entry, part).read(); }

}  // namespace tutti
