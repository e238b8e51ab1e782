// Writes a part as an entry of a job file. It begins with the part's script or jobspec, adds the keys by
// which the part differs from what that says, and reads the entry back. Whatever still differs goes under
// `exact`.
#include <algorithm>

#include "core/formats/exact_part.hpp"
#include "core/formats/job_part.hpp"
#include "core/formats/job_writer.hpp"
#include "core/formats/json.hpp"
#include "core/formats/value_builder.hpp"
#include "core/model/error.hpp"

namespace tutti {
namespace {

ClusterOverrides own_settings(const PartSpec& part) {
  return {part.launch, part.request.partition, part.request.reservation};
}

Value input_entry(const Input& input) {
  MapBuilder entry;
  const std::string size = input.bytes >> 20 > 0 ? fmt::format("{}M", input.bytes >> 20) : "";
  switch (input.source) {
    case Input::Source::job:
      return entry.text("job", fmt::format("{}{}", input.job, input.whole_array ? "[]" : ""))
          .text("part", input.from)
          .text("to", input.path)
          .map;
    case Input::Source::url:
      return entry.text("from", input.from)
          .text("to", input.path)
          .text("size", size)
          .text("sha256", input.digest)
          .map;
    case Input::Source::upload:
      break;
  }
  if (!input.digest.empty())
    return entry.text("stored", input.digest).text("to", input.path).text("size", size).map;
  return input.from.empty() ? MapBuilder::scalar(input.path)
                            : entry.text("from", input.from).text("to", input.path).map;
}

// The keys that a part and its `per-cluster` entries share.
void put_settings(MapBuilder& entry, const ClusterOverrides& wanted, const ClusterOverrides& given) {
  const Launch& launch = wanted.launch;
  const auto put_text = [&](const char* key, const std::string& text, const std::string& otherwise) {
    if (text != otherwise) entry.put(key, MapBuilder::scalar(text));
  };
  put_text("partition", wanted.partition, given.partition);
  put_text("reservation", wanted.reservation, given.reservation);
  put_text("account", launch.account, given.launch.account);
  put_text("qos", launch.qos, given.launch.qos);
  put_text("image", launch.image, given.launch.image);
  put_text("workdir", launch.workdir, given.launch.workdir);
  put_text("output", launch.output, given.launch.output);
  if (launch.tasks_per_node != given.launch.tasks_per_node)
    entry.count("tasks-per-node", launch.tasks_per_node);
  if (launch.cores_per_task != given.launch.cores_per_task)
    entry.count("cores-per-task", launch.cores_per_task);
  if (launch.per_node != given.launch.per_node) entry.text("launch", launch.per_node ? "per-node" : "once");

  Variables env;
  std::ranges::set_difference(launch.env, given.launch.env, std::inserter(env, env.end()));
  entry.pairs("env", env);

  const auto& words = launch.command;
  if (words == given.launch.command) return;
  words.size() == 3 && words[0] == "sh" && words[1] == "-c" ? entry.words("command", words[2])
                                                            : entry.texts("command", words);
}

class PartWriter {
 public:
  explicit PartWriter(PartSpec part) : part_(std::move(part)) {
    // The reader works these out, or the broker does.
    part_.uses_services = part_.launch.has_own_folder = false;
    for (auto& [cluster, overrides] : part_.per_cluster) overrides.launch.has_own_folder = false;
    for (Input& input : part_.files.inputs)
      std::tie(input.bytes, input.files) = std::pair(input.bytes >> 20 << 20, 0);
  }

  Value write() && {
    try {
      put_source();
      put_keys();
    } catch (const InputError&) {
      entry_ = {};
      put_keys_without_size();
    }
    if (const PartSpec read = read_back(); read != part_) entry_.put("exact", exact_fields(read, part_));
    // A script is long, so it goes last.
    std::ranges::stable_partition(entry_.map.items, [](const Value& key) { return key.key != "script"; });
    entry_.put("name", MapBuilder::scalar(part_.name));
    std::ranges::rotate(entry_.map.items, entry_.map.items.end() - 1);
    return std::move(entry_.map);
  }

 private:
  [[nodiscard]] PartSpec read_back() const {
    std::vector<std::string> notes;
    JobSizeLimit size_limit;
    PartSpec read = read_job_part(entry_.map, {}, notes, size_limit).parts.front();
    read.name = part_.name;
    return read;
  }

  void put_source() {
    entry_.text("script", part_.launch.script);
    if (!part_.launch.jobspec.empty()) entry_.put("jobspec", load_json(part_.launch.jobspec, "the jobspec"));
  }

  void put_keys() {
    const ResourceRequest given = read_back().request;
    const ResourceRequest& request = part_.request;
    if (request.resources != given.resources || request.tasks != given.tasks)
      request.tasks ? put_tasks(*request.tasks, given.tasks.value_or(TaskRequest{})) : put_resources();
    if (request.gpu_types != given.gpu_types) entry_.texts("gpu-type", request.gpu_types);
    if (request.licenses != given.licenses) entry_.pairs("licenses", request.licenses);
    if (request.threads_per_core != given.threads_per_core)
      entry_.count("threads-per-core", request.threads_per_core);
    put_constraints(given.constraint);
    put_keys_without_size();
    (void)read_back();
  }

  void put_resources() {
    const Resource& first = part_.request.resources.at(0);
    if (first.type != "node") {
      const MinimumSize size = minimum_size_of(part_.request);
      entry_.count("cores", size.cores).count("gpus", size.gpus);
      return;
    }
    entry_.count("nodes", first.count.min);
    Amounts gres;
    for (const Resource& each : first.with) {
      if (each.type == "memory") {
        entry_.text("memory-per-node", fmt::format("{}M", each.count.min));
      } else if (each.with.empty() && (each.type == "core" || each.type == "gpu")) {
        entry_.count(each.type + "s-per-node", each.count.min);
      } else {
        const Resource& named = each.with.empty() ? each : each.with.front();
        gres[named.type] = named.count.min;
      }
    }
    entry_.pairs("gres", gres);
  }

  void put_tasks(const TaskRequest& tasks, const TaskRequest& given) {
    if (tasks.cpus_are_cores && tasks != given) {
      entry_.count("cores", tasks.ntasks * std::max<std::int64_t>(tasks.cpus_per_task, 1))
          .count("gpus", tasks.gpus);
    } else if (tasks.wants_all_memory && !part_.split) {
      entry_.count("nodes", part_.request.resources.at(0).count.min).count("cores-per-node", tasks.min_cores);
    }
    if (tasks.gres != given.gres) entry_.pairs("gres", tasks.gres);
    if (tasks.mem != given.mem && tasks.mem > 0)
      entry_.text("memory-per-node", fmt::format("{}M", *tasks.mem));
  }

  void put_constraints(const Constraint& given) {
    for (const auto& [key, op] :
         {std::pair{"requires", Constraint::Op::properties}, {"hosts", Constraint::Op::hostlist}}) {
      const auto& terms = part_.request.constraint.terms;
      const auto term = std::find_if(terms.rbegin(), terms.rend(),
                                     [op = op](const Constraint& each) { return each.op == op; });
      if (term != terms.rend() && *term != given && std::ranges::count(given.terms, *term) == 0)
        entry_.texts(key, term->values);
    }
  }

  void put_keys_without_size() {
    const PartSpec given = read_back();
    if (part_.clusters != given.clusters)
      part_.clusters.size() == 1 ? entry_.text("cluster", part_.clusters[0])
                                 : entry_.texts("cluster", part_.clusters);
    entry_.text("offset", part_.offset > Seconds{0} ? to_text(part_.offset) : "")
        .text("duration", part_.duration ? to_text(*part_.duration) : "")
        .flag("auxiliary", part_.auxiliary);
    if (part_.split)
      entry_.put("split", MapBuilder()
                              .count("max-clusters", part_.split->max_clusters)
                              .count("min-nodes", part_.split->min_nodes)
                              .map);
    put_settings(entry_, own_settings(part_), own_settings(given));

    MapBuilder per_cluster;
    for (const auto& [cluster, overrides] : part_.per_cluster) {
      MapBuilder settings;
      put_settings(settings, overrides, own_settings(part_));
      per_cluster.put(cluster, settings.map);
    }
    Value inputs = MapBuilder::list();
    std::ranges::transform(part_.files.inputs, std::back_inserter(inputs.items), input_entry);
    entry_.nested("per-cluster", per_cluster.map)
        .nested("inputs", std::move(inputs))
        .texts("outputs", part_.files.outputs)
        .texts("keep", part_.files.keep)
        .pairs("serves", part_.serves);
  }

  PartSpec part_;
  MapBuilder entry_;
};

}  // namespace

Value job_file_part_of(const PartSpec& part) { return PartWriter(part).write(); }

}  // namespace tutti
