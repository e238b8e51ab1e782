#include "core/formats/sbatch_request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/slurm_features.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::int64_t max_script_count = 10'000'000;  // so that no product of two counts can wrap

std::int64_t divided_up(std::int64_t total, std::int64_t among) { return (total + among - 1) / among; }

std::int64_t parse_slurm_count(std::string_view text) {
  const bool thousands = text.ends_with('k') || text.ends_with('K');
  const auto count = parse_digits(text.substr(0, text.size() - (thousands ? 1 : 0)));
  if (!count || *count > max_script_count / (thousands ? 1024 : 1)) {
    throw InputError(fmt::format("{} is not a count from 1 to {}", excerpt(text), max_script_count));
  }
  return thousands ? *count * 1024 : *count;
}

Count parse_node_range(std::string_view text) {
  const auto dash = text.find('-');
  const auto least = parse_slurm_count(text.substr(0, dash));
  const auto most = dash == std::string_view::npos ? least : parse_slurm_count(text.substr(dash + 1));
  if (least < 1 || most < least) throw InputError("give a count from 1, or a range such as 2-4");
  return {least, most};
}

class SbatchRequestReader {
 public:
  SbatchRequestReader(const Value& options, PartSpec& part, std::vector<std::string>& notes)
      : options_(options), part_(part), notes_(notes) {}

  void read() {
    auto& launch = part_.launch;
    gpus_ = gpu_count("--gpus");
    gpus_per_task_ = gpu_count("--gpus-per-task");
    gpus_per_node_ = std::max(gpu_count("--gpus-per-node"), read_gres());
    launch.tasks = count("--ntasks");
    launch.tasks_per_node = count("--ntasks-per-node");
    launch.cores_per_task = count("--cpus-per-task");
    if (launch.tasks == 0) launch.tasks = gpus_ * count("--ntasks-per-gpu");
    if (launch.tasks_per_node == 0) launch.tasks_per_node = gpus_per_node_ * count("--ntasks-per-gpu");

    const auto nodes = node_count();
    part_.request = nodes ? on_whole_nodes(*nodes) : on_shared_nodes();
    narrow_nodes();
  }

 private:
  [[nodiscard]] std::int64_t count(std::string_view name) const {
    const auto* option = options_.find(name);
    return option ? option->as_integer(1, max_script_count) : 0;
  }

  [[nodiscard]] std::int64_t memory(std::string_view name) const {
    const auto* option = options_.find(name);
    return option ? std::min(parsed(*option, parse_memory_mb), std::int64_t{1} << 32) : 0;
  }

  // Reads [TYPE:]COUNT, or a type alone, which means one GPU.
  std::int64_t parse_gpus(std::string_view text) {
    const auto colon = text.rfind(':');
    if (colon == std::string_view::npos && parse_digits(text)) return parse_slurm_count(text);
    gpu_type_ = text.substr(0, colon);
    return colon == std::string_view::npos ? 1 : parse_slurm_count(text.substr(colon + 1));
  }

  std::int64_t gpu_count(std::string_view name) {
    const auto* option = options_.find(name);
    if (option && option->text.find(',') != std::string::npos)
      option->fail(option->key + ": give one kind of GPU");
    return option ? parsed(*option, [this](std::string_view text) { return parse_gpus(text); }) : 0;
  }

  std::int64_t read_gres() {
    const auto* option = options_.find("--gres");
    if (!option || lower_case(option->text) == "none") return 0;
    return parsed(*option, [this](std::string_view text) {
      if (text.starts_with("gres/") || text.starts_with("gres:")) text.remove_prefix(5);
      if (text == "gpu") return std::int64_t{1};
      if (text.starts_with("gpu:") && text.find(',') == std::string_view::npos)
        return parse_gpus(text.substr(4));
      throw InputError(
          fmt::format("{} cannot be honoured; only one kind of GPU can be booked", excerpt(text)));
    });
  }

  // Returns nothing if the script neither implies a number of nodes nor needs whole nodes.
  std::optional<Count> node_count() {
    const auto& launch = part_.launch;
    const auto* listed = options_.find("--nodelist");
    const auto named = listed ? static_cast<std::int64_t>(parsed(*listed, count_hosts)) : 0;
    if (const auto* nodes = options_.find("--nodes")) {
      auto range = parsed(*nodes, parse_node_range);
      if (launch.tasks > 0) range = {std::min(range.min, launch.tasks), std::min(range.max, launch.tasks)};
      if (listed && range.min > named)
        listed->fail("--nodelist cannot be honoured with fewer hosts than --nodes");
      return range;
    }
    if (listed) return Count{named};
    if (launch.tasks_per_node > 0)
      return Count{std::max<std::int64_t>(1, divided_up(launch.tasks, launch.tasks_per_node))};
    const bool all_memory = options_.find("--mem") && memory("--mem") == 0;
    if (!options_.find("--exclusive") && !all_memory && gpus_per_node_ == 0 && gpu_type_.empty() &&
        count("--mincpus") == 0) {
      return std::nullopt;
    }
    if (launch.tasks > 1) {
      notes_.push_back(options_.place() +
                       ": with no --nodes or --ntasks-per-node, all tasks get one whole node");
    }
    return Count{1};
  }

  ResourceRequest on_whole_nodes(Count nodes) {
    auto& launch = part_.launch;
    const auto tasks = launch.tasks > 0 ? divided_up(launch.tasks, nodes.min) : launch.tasks_per_node;
    const auto busy = std::max<std::int64_t>(tasks, 1);
    NodeMinimums each{
        .gpus = std::min(max_script_count,
                         std::max({gpus_per_node_, divided_up(gpus_, nodes.min), gpus_per_task_ * busy}))};
    const auto task_cores = options_.find("--overcommit") ? 0 : std::max(tasks, busy * launch.cores_per_task);
    each.cores = std::min(max_script_count,
                          std::max({task_cores, count("--mincpus"), each.gpus * count("--cpus-per-gpu")}));
    each.memory_mb =
        std::max({memory("--mem"), memory("--mem-per-cpu") * std::max<std::int64_t>(each.cores, 1),
                  memory("--mem-per-gpu") * each.gpus});
    if (!gpu_type_.empty()) {
      launch.sbatch_options["gres"] = fmt::format("gpu:{}:{}", gpu_type_, each.gpus);
      notes_.push_back(
          fmt::format("{}: the GPU type {} is passed to Slurm, but nodes are chosen by their number of "
                      "GPUs; add --constraint or --partition where types differ",
                      options_.place(), excerpt(gpu_type_)));
    }
    auto request = whole_nodes(nodes.min, each);
    request.resources.front().count = nodes;
    return request;
  }

  ResourceRequest on_shared_nodes() {
    auto& launch = part_.launch;
    const auto tasks = launch.tasks > 0     ? launch.tasks
                       : gpus_per_task_ > 0 ? divided_up(std::max<std::int64_t>(gpus_, 1), gpus_per_task_)
                                            : 1;
    const auto gpus = std::max(gpus_per_task_, divided_up(gpus_, tasks));
    const auto cores = std::clamp<std::int64_t>(
        gpus * count("--cpus-per-gpu"), std::max<std::int64_t>(launch.cores_per_task, 1), max_script_count);
    auto megabytes = std::max(memory("--mem-per-cpu") * cores, memory("--mem-per-gpu") * gpus);
    // Memory for each node cannot be shared out among tasks whose nodes are not known yet.
    if (tasks == 1) megabytes = std::max(megabytes, memory("--mem"));
    if (tasks > 1 && memory("--mem") > 0) launch.sbatch_options["mem"] = fmt::format("{}M", memory("--mem"));

    Resource slot{.type = "slot", .count = {tasks}, .with = {{.type = "core", .count = {cores}}}};
    if (gpus > 0) slot.with.push_back({.type = "gpu", .count = {gpus}});
    if (megabytes > 0) slot.with.push_back({.type = "memory", .count = {megabytes}, .unit = "MB"});
    const auto without = gpus_per_task_ == 0 ? gpus * tasks - gpus_ : 0;
    if (without == 0) return {.resources = {slot}};

    // --gpus is the job's total, so some tasks have one fewer.
    Resource lighter = slot;
    lighter.count = {without};
    slot.count = {tasks - without};
    lighter.with[1].count = {gpus - 1};
    if (gpus == 1) lighter.with.erase(lighter.with.begin() + 1);
    return {.resources = {slot, lighter}};
  }

  void narrow_nodes() {
    const auto hosts = [](const Value& option) {
      if (option.text.find('/') != std::string::npos)
        option.fail(option.key + ": a file cannot be honoured; list the hosts");
      parsed(option, count_hosts);
      return Constraint{.op = Constraint::Op::hostlist, .values = {option.text}};
    };
    if (const auto* option = options_.find("--constraint"))
      constrain(part_.request, parsed(*option, parse_features));
    if (const auto* option = options_.find("--nodelist")) constrain(part_.request, hosts(*option));
    if (const auto* option = options_.find("--exclude")) {
      constrain(part_.request, {.op = Constraint::Op::negate, .terms = {hosts(*option)}});
    }
    if (const auto* option = options_.find("--partition")) {
      part_.request.partition = option->text.substr(0, option->text.find(','));
      if (part_.request.partition == option->text) return;
      notes_.push_back(option->place() + ": of several in --partition, only the first is used");
    }
  }

  const Value& options_;
  PartSpec& part_;
  std::vector<std::string>& notes_;
  std::int64_t gpus_ = 0;
  std::int64_t gpus_per_node_ = 0;
  std::int64_t gpus_per_task_ = 0;
  std::string gpu_type_;
};

}  // namespace

bool is_sbatch_resource_option(std::string_view option) {
  static constexpr auto shaping = word_list(
      "--constraint", "--cpus-per-gpu", "--cpus-per-task", "--exclude", "--exclusive", "--gpus",
      "--gpus-per-node", "--gpus-per-task", "--gres", "--mem", "--mem-per-cpu", "--mem-per-gpu", "--mincpus",
      "--nodelist", "--nodes", "--ntasks", "--ntasks-per-gpu", "--ntasks-per-node", "--partition");
  return std::ranges::find(shaping, option) != shaping.end();
}

void read_sbatch_request(const Value& options, PartSpec& part, std::vector<std::string>& notes) {
  SbatchRequestReader(options, part, notes).read();
}

}  // namespace tutti
