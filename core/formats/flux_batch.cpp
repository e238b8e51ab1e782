#include "core/formats/flux_batch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/formats/directive_reader.hpp"
#include "core/formats/flux_constraints.hpp"
#include "core/formats/flux_directives.hpp"
#include "core/formats/flux_environment.hpp"
#include "core/formats/timestamps.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/task_layout.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::optional<Seconds> as_flux_time_limit(const Value& option, BareNumber bare) {
  if (option.text.find(':') != std::string::npos)
    option.fail(option.key + ": Flux does not read hours and minutes with ':'; write it like 90m or 1.5h");
  return as_optional_limit(option, bare);
}

int as_flux_urgency(const Value& option) {
  if (option.text == "hold") return held_priority;
  if (option.text == "default") return default_priority;
  if (option.text == "expedite") return highest_priority;
  return static_cast<int>(option.as_integer(held_priority, highest_priority));
}

// [SIGNAL][@TIME]. Flux signals both the script and its jobs, which is the default target.
WarningSignal parse_flux_warning(std::string_view text) {
  const auto signal = text.substr(0, text.find('@'));
  const auto before = text.substr(std::min(signal.size() + 1, text.size()));
  return {.signal = signal.empty() ? "USR1" : parse_signal(signal),
          .before = before.empty() ? Seconds{60} : parse_duration(before, BareNumber::seconds)};
}

// Flux reads dates in free English. These are the spellings that have one meaning.
Time parse_flux_begin_time(const std::string& text, Instant now) {
  if (parse_digits(text)) throw InputError("a bare number is not a time; write it like +90m or 15:00");
  if (text.starts_with('+'))
    return after(std::chrono::ceil<Seconds>(now), parse_duration(text.substr(1), BareNumber::seconds));
  const auto digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto half_of_day = lower_case(trimmed(std::string_view(text).substr(digits)));
  const bool is_bare_hour = half_of_day == "am" || half_of_day == "pm";
  return parse_slurm_time(is_bare_hour ? text.substr(0, digits) + ":00 " + half_of_day : text, now);
}

std::string_view pattern_for_flux_tag(std::string_view tag) {
  static const std::map<std::string_view, std::string_view> patterns{
      {"id", "%j"}, {"jobid", "%j"}, {"name", "%x"}, {"node.name", "%N"}, {"node.id", "%n"}};
  const bool is_encoded_id = tag.starts_with("id.") || tag.starts_with("jobid.");
  if (const auto found = patterns.find(is_encoded_id ? "id" : tag); found != patterns.end())
    return found->second;
  throw InputError(
      fmt::format("the tag {} cannot be filled in; use {{{{id}}}} or {{{{name}}}}", excerpt(tag)));
}

// Turns a name such as "{{name}}-{{id}}.out" into a pattern of Launch::output.
std::string parse_flux_output(std::string_view text) {
  if (text == "none" || text == "kvs") return {};
  std::string pattern;
  for (auto open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
    const auto close = text.find("}}", open);
    if (close == std::string_view::npos) break;
    pattern += literal_output_pattern(text.substr(0, open));
    pattern += pattern_for_flux_tag(text.substr(open + 2, close - open - 2));
    text.remove_prefix(close + 2);
  }
  return pattern + literal_output_pattern(text);
}

class FluxBatchReader : DirectiveReader {
 public:
  using DirectiveReader::DirectiveReader;

  JobSpec read(std::string_view script) {
    const auto known = options();
    for (const auto& words : read_flux_directives(script, origin_)) read_directive_options(words, known);
    // An attribute overrides an option, wherever each is written.
    for (const auto& attribute : attributes_) read_attribute(attribute);
    if (query_) constrain(part_.request, parsed(*query_, parse_flux_constraint));
    ask_for_slots();
    return finish();
  }

 private:
  std::vector<DirectiveOption> options() {
    auto& launch = part_.launch;
    const auto naming_file = [](std::string& pattern) {
      return [&pattern](const Value& option) { pattern = parsed(option, parse_flux_output); };
    };
    const auto for_the_instance = notes_.adding("it is not passed on to the part's own Flux instance");
    return {
        {"-N --nodes=", keeping(nodes_)},
        {"-n --nslots=", counting(launch.tasks)},
        {"-c --cores-per-slot=", keeping(cores_)},
        {"-g --gpus-per-slot=", counting(gpus_, 0)},
        {"-x --exclusive", keeping(exclusive_)},
        {"--requires --require=", [this](const Value& option) { add_to_query(option); }},
        {"-q --queue=", storing(part_.request.partition)},
        {"-B --bank=", storing(launch.account)},
        {"--job-name=", storing(job_.name)},
        {"--cwd=", storing(launch.workdir)},
        {"--output=", naming_file(launch.output)},
        {"--error=", naming_file(launch.error_output)},
        {"-t --time-limit=",
         [this](const Value& option) { job_.duration = as_flux_time_limit(option, BareNumber::minutes); }},
        {"--urgency=", [this](const Value& option) { job_.priority = as_flux_urgency(option); }},
        {"--signal=", [this](const Value& option) { job_.warning = parsed(option, parse_flux_warning); }},
        {"--begin-time=", [this](const Value& option) { read_begin_time(option); }},
        {"--dependency=", [this](const Value& option) { read_dependency(option); }},
        {"--env=", [this](const Value& option) { read_env(option, option.text); }},
        {"--env-remove=", [this](const Value& option) { read_env(option, "-" + option.text); }},
        {"-S --setattr=", [this](const Value& option) { attributes_.push_back(option); }},
        {"-o --setopt=", [this](const Value& option) { read_shell_option(option); }},
        {"--input=", [](const Value& option) { refuse_unless_no_input(option); }},
        {"-u --unbuffered", without_effect},
        {"--quiet", without_effect},
        {"--wrap", without_effect},
        {"-l --label-io", notes_.adding("lines of output are not labelled")},
        {"--flags=", notes_.adding("Flux's submission flags are not passed on")},
        {"--rlimit=", notes_.adding("limits are not sent; use ulimit in the script")},
        {"--conf=", for_the_instance},
        {"--broker-opts=", for_the_instance},
        {"--add-brokers=", for_the_instance},
        {"--dump?", for_the_instance},
        {"--env-file=", refusing("give each rule its own --env")},
        {"--add-file=", refusing("write the file from the script")},
        {"--resources-shape --resources-json=", refusing("use -N, -n, -c and -g, or submit a jobspec")},
        {"--dry-run --dry", refusing("use `tutti submit --dry-run`")},
    };
  }

  static void refuse_unless_no_input(const Value& option) {
    if (option.text != "/dev/null") refuse_option(option, "redirect the input in the script, with '<'");
  }

  void add_to_query(const Value& option) {
    if (query_) {
      query_->text += " " + option.text;
    } else {
      query_ = option;
    }
  }

  void read_begin_time(const Value& option) {
    const auto parse = [this](const std::string& text) {
      return parse_flux_begin_time(text, submitter_.now);
    };
    job_.not_before = std::max(job_.not_before, std::optional{parsed(option, parse)});
  }

  void read_dependency(const Value& option) {
    if (!option.text.starts_with("begin-time:")) return add_dependencies(option);
    const auto parse = [this](const std::string& text) {
      const auto seconds = text.substr(text.find(':') + 1);
      return parse_time(seconds.substr(0, seconds.find('.')), submitter_.now);
    };
    job_.not_before = std::max(job_.not_before, std::optional{parsed(option, parse)});
  }

  void read_env(const Value& option, const std::string& rule) {
    if (rule == "*") return notes_.add(option, environment_is_not_sent);
    parsed(option, [&](std::string_view) { environment_.apply(rule); });
  }

  void read_shell_option(const Value& option) {
    auto setting = setting_in(option, option.text);
    if (option.text == "output.mode=append" || option.text == "output.mode=truncate") {
      part_.launch.sbatch_options["open-mode"] = setting.text;
    } else {
      setting.key = option.key + " " + setting.key;
      notes_.add(setting, "shell options are not passed on; give it to `flux run` in the script");
    }
  }

  void read_attribute(const Value& option) {
    auto setting = setting_in(option, option.text);
    std::string name = setting.key;
    for (const std::string_view prefix : {"attributes", ".", "system."}) {
      if (name.starts_with(prefix)) name.erase(0, prefix.size());
    }
    setting.key = option.key + " " + setting.key;
    if (auto& text = setting.text; text.size() > 1 && text.starts_with('"') && text.ends_with('"'))
      text = text.substr(1, text.size() - 2);

    const std::map<std::string_view, OptionAction> known{
        {"queue", storing(part_.request.partition)},
        {"bank", storing(part_.launch.account)},
        {"cwd", storing(part_.launch.workdir)},
        {"job.name", storing(job_.name)},
        {"duration",
         [this](const Value& limit) { job_.duration = as_flux_time_limit(limit, BareNumber::seconds); }},
    };
    if (const auto found = known.find(name); found != known.end()) return found->second(setting);
    if (name.starts_with('^')) refuse_option(setting, "write the value in the script, not in a file");
    const auto family = name.substr(0, name.find('.'));
    if (family == "constraints") refuse_option(setting, "use --requires");
    if (family == "dependencies") refuse_option(setting, "use --dependency");
    if (family == "environment") refuse_option(setting, "use --env");
    notes_.add(setting, "Tutti does not know this attribute, and does not pass it on");
  }

  void ask_for_slots() {
    TaskRequest tasks{.cpus_are_cores = true,
                      .cpus_per_task = cores_ ? cores_->as_integer(1, largest_task_count) : 0,
                      .gpus_per_task = gpus_};
    if (nodes_) return ask_for_nodes(std::move(tasks));
    if (exclusive_) exclusive_->fail(exclusive_->key + " needs a number of nodes; add -N");
    tasks.ntasks = std::max<std::int64_t>(part_.launch.tasks, 1);
    ask_for_tasks(part_.request, std::move(tasks));
  }

  // Flux gives every node the same number of slots, and so rounds up.
  void ask_for_nodes(TaskRequest tasks) {
    const auto nodes = nodes_->as_integer(1, largest_task_count);
    const auto slots = part_.launch.tasks;
    if (slots > 0 && slots < nodes)
      nodes_->fail(fmt::format("{} {} is more nodes than the {} slots; raise -n", nodes_->key, nodes, slots));
    tasks.ntasks_per_node = slots > 0 ? divide_up(slots, nodes) : 1;
    if (exclusive_ || slots == 0) tasks.exclusive = Exclusive::node;
    ask_for_tasks(part_.request, std::move(tasks), Count{nodes});
  }

  FluxEnvironment environment_{part_.launch.env, submitter_.environment};
  std::optional<Value> nodes_;
  std::optional<Value> cores_;
  std::optional<Value> exclusive_;
  std::optional<Value> query_;  // every --requires, joined
  std::vector<Value> attributes_;
  std::int64_t gpus_ = 0;
};

}  // namespace

JobSpec read_flux_batch(std::string_view script, std::string_view origin, const Submitter& submitter,
                        std::vector<std::string>& notes) {
  return FluxBatchReader(origin, submitter, notes).read(script);
}

}  // namespace tutti
