#include "core/formats/sbatch_request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/gres.hpp"
#include "core/formats/slurm_features.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/task_layout.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::int64_t parse_slurm_count(std::string_view text) {
  const bool thousands = text.ends_with('k') || text.ends_with('K');
  const auto count = parse_digits(text.substr(0, text.size() - (thousands ? 1 : 0)));
  if (!count || *count > largest_task_count / (thousands ? 1024 : 1)) {
    throw InputError(fmt::format("{} is not a count from 1 to {}", excerpt(text), largest_task_count));
  }
  return thousands ? *count * 1024 : *count;
}

// MIN[-MAX[:STEP]]
Count parse_node_range(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size());
  const auto dash = std::min(text.find('-'), colon);
  const auto least = parse_slurm_count(text.substr(0, dash));
  const auto most = dash == colon ? least : parse_slurm_count(text.substr(dash + 1, colon - dash - 1));
  const auto step = colon == text.size() ? 1 : parse_slurm_count(text.substr(colon + 1));
  if (least < 1 || most < least || step < 1) throw InputError("give a count from 1, or a range such as 2-4");
  return {least, most, CountOperator::add, step};
}

std::int64_t as_memory(const Value& option) {
  return std::min(parsed(option, parse_memory_mb), largest_memory_mb);
}

class SbatchRequestReader {
 public:
  SbatchRequestReader(const Value& options, PartSpec& part, std::vector<std::string>& notes)
      : options_(options), part_(part), request_(part.request), notes_(notes) {}

  void read() {
    read_counts();
    read_gpus();
    read_memory();
    read_sharing();
    refuse_contradictions();
    if (const auto* option = options_.find("--licenses")) request_.licenses = as_licenses(*option);
    if (const auto* option = options_.find("--switches")) read_switches(*option);
    ask_for_tasks(request_, tasks_, node_count());
    note_doubtful_node_count();
    narrow_nodes();
    part_.launch.tasks = tasks_.ntasks;
    part_.launch.tasks_per_node = tasks_.ntasks_per_node;
    part_.launch.cores_per_task = tasks_.cpus_per_task;
  }

 private:
  void read_counts() {
    const auto read_count = [this](std::string_view name, std::int64_t& count) {
      if (const auto* option = options_.find(fmt::format("--{}", name)))
        count = option->as_integer(1, largest_task_count);
    };
    if (const auto* option = options_.find("--extra-node-info")) read_node_info(*option);
    for (const auto& [name, member] : task_counts) read_count(name, tasks_.*member);
    read_count("threads-per-core", request_.threads_per_core);
    tasks_.overcommit = options_.find("--overcommit") != nullptr;
    if (const auto* option = options_.find("--hint")) {
      static constexpr auto hints =
          word_list("compute_bound", "memory_bound", "multithread", "nomultithread");
      tasks_.hint = hints[parsed(*option, [](std::string_view text) { return parse_choice(text, hints); })];
    }
  }

  // SOCKETS[:CORES[:THREADS]], where * stands for any number.
  void read_node_info(const Value& option) {
    const std::array counts{&tasks_.sockets_per_node, &tasks_.cores_per_socket, &request_.threads_per_core};
    const auto fields = split(option.text, ':');
    if (fields.size() > counts.size()) option.fail(option.key + ": write it as SOCKETS[:CORES[:THREADS]]");
    for (std::size_t index = 0; index < fields.size(); ++index) {
      if (fields[index] != "*")
        *counts[index] = parsed(option, [&](auto&) { return parse_slurm_count(fields[index]); });
    }
  }

  void read_gpus() {
    if (const auto* option = options_.find("--gres")) tasks_.gres = as_gres(*option, request_);
    for (const auto& [name, member] : gpu_counts) {
      if (const auto* option = options_.find(fmt::format("--{}", name)))
        tasks_.*member = parsed(*option, [this](std::string_view text) { return parse_gpus(text); });
    }
    if (const auto* option = options_.find("--tres-per-task")) read_tres_per_task(*option);
  }

  // Reads [TYPE:]COUNT, or a type alone, which means one GPU.
  std::int64_t parse_gpus(std::string_view text) {
    std::int64_t gpus = 0;
    for (const auto entry : split(text, ',')) {
      const std::int64_t count = read_requested_gres(fmt::format("gpu:{}", entry), request_)["gpu"];
      gpus = std::min(gpus + count, largest_task_count);
    }
    return gpus;
  }

  void read_tres_per_task(const Value& option) {
    for (const Gres& tres : parse_gres(option.text)) {
      if (tres.name != "cpu" && tres.name != "gpu")
        option.fail(fmt::format(
            "{}: only cpu and gres/gpu can be booked for each task; use --gres or --licenses", option.key));
      (tres.name == "cpu" ? tasks_.cpus_per_task : tasks_.gpus_per_task) =
          std::min(tres.count, largest_task_count);
      parsed(option, [&](auto&) { require_gpu_type(request_, tres.type); });
    }
  }

  void read_memory() {
    if (const auto* option = options_.find("--mem")) tasks_.mem = as_memory(*option);
    if (const auto* option = options_.find("--mem-per-gpu")) tasks_.mem_per_gpu = as_memory(*option);
    if (const auto* option = options_.find("--mem-per-cpu")) {
      tasks_.mem_per_cpu = as_memory(*option);
      if (tasks_.mem_per_cpu == 0 && !tasks_.mem) tasks_.mem = 0;
    }
  }

  void read_sharing() {
    if (const auto* option = options_.find("--core-spec"))
      tasks_.core_spec = option->as_integer(0, largest_task_count);
    if (const auto* option = options_.find("--exclusive"))
      tasks_.exclusive = option->text.empty() ? Exclusive::node : as_word<Exclusive>(*option);
  }

  // sbatch refuses each of these, and a site would do so only once the job is booked.
  void refuse_contradictions() const {
    static constexpr auto rivals = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"--mem", "--mem-per-cpu"},
        {"--mem", "--mem-per-gpu"},
        {"--mem-per-cpu", "--mem-per-gpu"},
        {"--cpus-per-task", "--cpus-per-gpu"},
        {"--ntasks-per-gpu", "--gpus-per-task"},
        {"--ntasks-per-gpu", "--gpus-per-socket"},
    });
    for (const auto& [one, other] : rivals) {
      if (options_.find(one) && options_.find(other))
        options_.at(other).fail(fmt::format("sbatch takes {} or {}, not both; remove one", one, other));
    }
  }

  // Where one node's CPUs are too few for the tasks, a newer Slurm adds nodes in spite of these options.
  void note_doubtful_node_count() {
    const std::int64_t gpus = std::max(amount_of(tasks_.gres, "gpu"), tasks_.gpus_per_node);
    const TaskLayout layout(request_, {});
    if (layout.nodes() || tasks_.ntasks < 2) return;
    const bool few_cpus =
        tasks_.cpus_per_gpu > 0 && gpus > 0 && (tasks_.ntasks - 1) / tasks_.cpus_per_gpu >= gpus;
    if (!few_cpus && !layout.overcommits_with_gres()) return;
    const Value& option = options_.at(few_cpus ? "--cpus-per-gpu" : "--overcommit");
    notes_.push_back(fmt::format(
        "{}: {}: a newer Slurm may need more nodes for these tasks than Tutti books; give --nodes",
        option.place(), option.key));
  }

  // COUNT[@MAX-WAIT]
  void read_switches(const Value& option) {
    request_.switches = parsed(
        option, [](std::string_view text) { return parse_slurm_count(text.substr(0, text.find('@'))); });
    part_.launch.sbatch_options["switches"] = option.text;
    notes_.push_back(option.place() +
                     ": --switches: if the cluster can hold the job under so few switches, the job waits "
                     "for that, however long it takes");
  }

  [[nodiscard]] std::optional<Count> node_count() const {
    const auto* listed = options_.find("--nodelist");
    const auto named = listed ? static_cast<std::int64_t>(parsed(*listed, count_hosts)) : 0;
    const auto* nodes = options_.find("--nodes");
    if (!nodes) return listed ? std::optional{Count{named}} : std::nullopt;

    Count range = parsed(*nodes, parse_node_range);
    if (const std::int64_t tasks = tasks_.ntasks; tasks > 0) {
      const std::int64_t needed = tasks_.ntasks_per_node > 0 ? (tasks - 1) / tasks_.ntasks_per_node + 1 : 1;
      range.max = std::min(range.max, tasks);
      range.min = std::min(std::max(range.min, needed), range.max);
    }
    if (listed && range.min > named)
      listed->fail("--nodelist cannot be honoured with fewer hosts than --nodes");
    return range;
  }

  void narrow_nodes() {
    const auto hosts = [](const Value& option) {
      if (option.text.find('/') != std::string::npos)
        option.fail(option.key + ": a file cannot be honoured; list the hosts");
      parsed(option, count_hosts);
      return Constraint{.op = Constraint::Op::hostlist, .values = {option.text}};
    };
    if (const auto* option = options_.find("--constraint"))
      constrain(request_, parsed(*option, parse_features));
    if (const auto* option = options_.find("--nodelist")) constrain(request_, hosts(*option));
    if (const auto* option = options_.find("--exclude")) {
      constrain(request_, {.op = Constraint::Op::negate, .terms = {hosts(*option)}});
    }
    for (const auto& [name, text] :
         {std::pair{"--partition", &request_.partition}, {"--reservation", &request_.reservation}}) {
      const auto* option = options_.find(name);
      if (option == nullptr) continue;
      *text = option->text.substr(0, option->text.find(','));
      if (*text != option->text)
        notes_.push_back(fmt::format("{}: of several in {}, only the first is used", option->place(), name));
    }
  }

  const Value& options_;
  PartSpec& part_;
  ResourceRequest& request_;
  std::vector<std::string>& notes_;
  TaskRequest tasks_;
};

}  // namespace

bool is_sbatch_resource_option(std::string_view option) {
  static constexpr auto others =
      word_list("constraint", "core-spec", "exclude", "exclusive", "extra-node-info", "gres", "hint",
                "licenses", "mem", "mem-per-cpu", "mem-per-gpu", "nodelist", "nodes", "overcommit",
                "partition", "reservation", "switches", "threads-per-core", "tres-per-task");
  const std::string_view name = option.substr(2);
  return std::ranges::count(others, name) + std::ranges::count(task_counts, name, &TaskCount::option) +
             std::ranges::count(gpu_counts, name, &TaskCount::option) >
         0;
}

void read_sbatch_request(const Value& options, PartSpec& part, std::vector<std::string>& notes) {
  SbatchRequestReader(options, part, notes).read();
}

}  // namespace tutti
