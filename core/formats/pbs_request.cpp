#include "core/formats/pbs_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/formats/pbs_chunks.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/task_layout.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::array pbs_chunk_amounts{&PbsChunk::ncpus, &PbsChunk::mpiprocs, &PbsChunk::memory_mb,
                                       &PbsChunk::ngpus};

class PbsRequestReader {
 public:
  PbsRequestReader(PbsResources& resources, PartSpec& part, OptionNotes& notes)
      : resources_(resources), part_(part), notes_(notes) {}

  void read() {
    read_chunks();
    read_sharing();
    read_job_wide_amounts();
    narrow_nodes();
    ask_for(arrangement_ == Arrangement::pack ? all_chunks_as_one() : largest_chunk());
  }

 private:
  enum class Arrangement { free, pack, scatter };

  std::optional<Value> take(const std::string& name) {
    auto entry = resources_.extract(name);
    return entry ? std::optional{std::move(entry.mapped())} : std::nullopt;
  }

  void read_chunks() {
    for (const auto* name : {"select", "nodes", "procs"}) {
      auto list = take(name);
      if (!list) continue;
      if (!list_.key.empty())
        list->fail(fmt::format("{} and {} exclude each other; keep one", list_.key, list->key));
      list_ = *std::move(list);
    }
    const auto kind = lower_case(list_.key);
    if (kind == "select") {
      chunks_ = read_pbs_select(list_, notes_);
      set_thread_variables(chunks_.front());
    } else if (kind == "nodes") {
      read_nodes();
    } else if (kind == "procs") {
      chunks_.front().count = list_.as_integer(1, largest_task_count);
    }
    for (const auto& chunk : chunks_) chunk_count_ += chunk.count;
    if (chunk_count_ > largest_task_count) refuse_as_too_large();
  }

  [[noreturn]] void refuse_as_too_large() const {
    list_.fail(fmt::format("{} comes to more than {} chunks or processes; ask for fewer", list_.key,
                           largest_task_count));
  }

  void read_nodes() {
    arrangement_ = Arrangement::scatter;
    auto list = list_;
    list.text.resize(std::min(list.text.find('#'), list.text.size()));
    chunks_ = read_torque_nodes(list, notes_);
    for (const auto suffix : split(std::string_view(list_.text).substr(list.text.size()), '#')) {
      if (suffix == "excl") {
        exclusive_ = true;
      } else if (!suffix.empty() && suffix != "shared") {
        properties_.emplace(suffix);
      }
    }
  }

  // As in OpenPBS, the default is all of the chunk's CPUs, however many processes it has.
  void set_thread_variables(const PbsChunk& first) {
    const auto threads = first.ompthreads > 0 ? first.ompthreads : std::max<std::int64_t>(first.ncpus, 1);
    for (const auto* name : {"OMP_NUM_THREADS", "NCPUS"})
      part_.launch.env.emplace(name, std::to_string(threads));
  }

  static std::int64_t cores_per_process(const PbsChunk& chunk) {
    return std::max<std::int64_t>(chunk.ncpus / std::max<std::int64_t>(chunk.mpiprocs, 1), 1);
  }

  void read_sharing() {
    if (const auto place = take("place")) {
      for (const auto word : split(place->text, ':')) read_placement(*place, word);
    }
    if (const auto policy = take("naccesspolicy")) {
      const auto word = lower_case(policy->text);
      exclusive_ |= word.starts_with("single");
      if (word != "singlejob" && word != "shared")
        notes_.add(*policy, exclusive_ ? "the job gets whole nodes" : "nodes may be shared with any job");
    }
  }

  void read_placement(const Value& place, std::string_view word) {
    static constexpr auto known =
        word_list("free", "pack", "scatter", "vscatter", "excl", "exclhost", "shared");
    if (word.starts_with("group="))
      return notes_.add(place, "chunks are not grouped by a resource; name a node property instead");
    const auto chosen = known[parsed(place, [&](std::string_view) { return parse_choice(word, known); })];
    if (chosen == "free") arrangement_ = Arrangement::free;
    if (chosen == "pack") arrangement_ = Arrangement::pack;
    if (chosen.ends_with("scatter")) arrangement_ = Arrangement::scatter;
    if (chosen.starts_with("excl")) exclusive_ = true;
  }

  // An amount for the whole job is divided among its chunks.
  void read_job_wide_amounts() {
    const auto raise = [this](std::int64_t PbsChunk::* amount, std::int64_t total) {
      for (auto& chunk : chunks_) chunk.*amount = std::max(chunk.*amount, divide_up(total, chunk_count_));
    };
    for (const auto& [name, amount] :
         {std::pair{"ncpus", &PbsChunk::ncpus}, {"ngpus", &PbsChunk::ngpus}, {"gpus", &PbsChunk::ngpus}}) {
      if (const auto total = take(name)) raise(amount, total->as_integer(0, largest_task_count));
    }
    if (const auto total = take("mem")) raise(&PbsChunk::memory_mb, as_pbs_megabytes(*total));
    if (const auto size = take("pmem")) {
      const auto each = as_pbs_megabytes(*size);
      for (auto& chunk : chunks_)
        chunk.memory_mb = std::clamp(each * chunk.mpiprocs, chunk.memory_mb, largest_memory_mb);
    }
  }

  void narrow_nodes() {
    const PbsChunk& first = chunks_.front();
    for (const auto& chunk : chunks_) {
      if (chunk.properties != first.properties || chunk.host.empty() != first.host.empty())
        refuse_mixed_nodes();
      if (chunk.gpu_type.empty()) continue;
      auto& types = part_.request.gpu_types;
      if (!types.empty() && types.front() != chunk.gpu_type) refuse_mixed_nodes();
      types = {chunk.gpu_type};
    }
    properties_.insert(first.properties.begin(), first.properties.end());
    if (const auto features = take("feature")) {
      for (const auto name : split(features->text, ':')) properties_.emplace(name);
    }
    if (!properties_.empty()) {
      constrain(part_.request,
                {.op = Constraint::Op::properties, .values = {properties_.begin(), properties_.end()}});
    }
    if (const auto host = take("host")) keep_to_hosts(*host, {host->text});
    if (!first.host.empty()) keep_to_hosts_of_chunks();
  }

  [[noreturn]] void refuse_mixed_nodes() const {
    refuse_option(list_, "its chunks need different kinds of node, so give each kind a part in a job file");
  }

  void keep_to_hosts_of_chunks() {
    std::set<std::string> hosts;
    for (const auto& chunk : chunks_) hosts.insert(chunk.host);
    if (hosts.size() > 1 && std::ssize(hosts) != chunk_count_)
      refuse_option(list_, "name one host for all the chunks, or a host of its own for each");
    arrangement_ = hosts.size() == 1 ? Arrangement::pack : Arrangement::scatter;
    keep_to_hosts(list_, {hosts.begin(), hosts.end()});
  }

  void keep_to_hosts(const Value& resource, std::vector<std::string> hosts) {
    for (const auto& host : hosts) parsed(resource, [&](std::string_view) { return count_hosts(host); });
    constrain(part_.request, {.op = Constraint::Op::hostlist, .values = std::move(hosts)});
  }

  [[nodiscard]] std::int64_t total_of(std::int64_t PbsChunk::* amount) const {
    std::int64_t total = 0;
    for (const auto& chunk : chunks_) total += chunk.count * chunk.*amount;
    return total;
  }

  [[nodiscard]] PbsChunk all_chunks_as_one() const {
    PbsChunk sum{.ompthreads = chunks_.front().ompthreads};
    for (const auto amount : pbs_chunk_amounts) {
      sum.*amount =
          std::min(total_of(amount), amount == &PbsChunk::memory_mb ? largest_memory_mb : largest_task_count);
    }
    return sum;
  }

  // All the nodes of a part are asked for the same.
  PbsChunk largest_chunk() {
    PbsChunk largest{.count = chunk_count_, .ompthreads = chunks_.front().ompthreads};
    bool shapes_differ = false;
    for (const auto amount : pbs_chunk_amounts) {
      largest.*amount = (*std::ranges::max_element(chunks_, {}, amount)).*amount;
      shapes_differ |= largest.*amount * chunk_count_ != total_of(amount);
    }
    if (shapes_differ) {
      notes_.add(list_, fmt::format("its chunks differ, and all {} get the most that any asks for; to book "
                                    "less, give each shape a part in a job file",
                                    chunk_count_));
    }
    return largest;
  }

  void ask_for(const PbsChunk& chunk) {
    auto& launch = part_.launch;
    launch.tasks = total_of(&PbsChunk::mpiprocs);
    if (launch.tasks > largest_task_count) refuse_as_too_large();
    launch.cores_per_task = cores_per_process(chunk);
    if (chunk.ompthreads > 0) launch.cores_per_task = std::min(launch.cores_per_task, chunk.ompthreads);

    const TaskRequest tasks{.cpus_are_cores = true,
                            .exclusive = exclusive_ ? Exclusive::node : Exclusive::no};
    if (arrangement_ == Arrangement::free && chunk.count > 1) {
      // On whole nodes, memory for each CPU would count the CPUs that no chunk uses.
      if (chunk.mpiprocs <= 1 && (!exclusive_ || chunk.memory_mb == 0))
        return ask_for_a_task_each(chunk, tasks);
      notes_.add(
          list_,
          "each chunk gets a node of its own, as with place=scatter, though PBS could put several on one");
    }
    ask_for_a_node_each(chunk, tasks);
  }

  void ask_for_a_task_each(const PbsChunk& chunk, TaskRequest tasks) {
    tasks.ntasks = chunk.count;
    tasks.cpus_per_task = std::max<std::int64_t>(chunk.ncpus, 1);
    tasks.gpus_per_task = chunk.ngpus;
    tasks.mem_per_cpu = divide_up(chunk.memory_mb, tasks.cpus_per_task);
    // Memory for each CPU is counted for every hardware thread that is used.
    if (tasks.mem_per_cpu > 0) part_.request.threads_per_core = 1;
    ask_for_tasks(part_.request, std::move(tasks));
  }

  void ask_for_a_node_each(const PbsChunk& chunk, TaskRequest tasks) {
    part_.launch.tasks_per_node = chunk.mpiprocs;
    tasks.ntasks_per_node = chunk.mpiprocs;
    tasks.cpus_per_task = part_.launch.cores_per_task;
    tasks.mincpus = chunk.ncpus;
    tasks.overcommit = chunk.mpiprocs > std::max<std::int64_t>(chunk.ncpus, 1);
    tasks.gpus_per_node = chunk.ngpus;
    if (chunk.memory_mb > 0) tasks.mem = chunk.memory_mb;
    ask_for_tasks(part_.request, std::move(tasks), Count{chunk.count});
  }

  PbsResources& resources_;
  PartSpec& part_;
  OptionNotes& notes_;
  Value list_;  // the select, nodes or procs that gave the chunks
  std::vector<PbsChunk> chunks_{PbsChunk{}};
  std::int64_t chunk_count_ = 0;
  std::set<std::string> properties_;
  Arrangement arrangement_ = Arrangement::free;
  bool exclusive_ = false;
};

}  // namespace

void read_pbs_request(PbsResources& resources, PartSpec& part, OptionNotes& notes) {
  PbsRequestReader(resources, part, notes).read();
}

}  // namespace tutti
