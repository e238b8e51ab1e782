#include "core/formats/sbatch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <set>

#include "core/formats/campaign_keys.hpp"
#include "core/formats/dependencies.hpp"
#include "core/formats/directive_reader.hpp"
#include "core/formats/job_size.hpp"
#include "core/formats/sbatch_directives.hpp"
#include "core/formats/sbatch_request.hpp"
#include "core/formats/timestamps.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/sbatch_options.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::optional<Seconds> as_time_limit(const Value& option) {
  return option.text == "-1" ? std::nullopt : as_optional_limit(option, BareNumber::minutes);
}

Time as_slurm_time(const Value& option, Instant now) {
  return parsed(option, [now](const std::string& text) { return parse_slurm_time(text, now); });
}

// [B:|R:]SIGNAL[@SECONDS]
WarningSignal parse_slurm_warning(std::string_view text) {
  const std::string prefix = lower_case(text.substr(0, text.find(':') + 1));
  text.remove_prefix(prefix.size());
  const auto at = text.find('@');
  return {.signal = parse_signal(text.substr(0, at)),
          .before = at == std::string_view::npos ? Seconds{60}
                                                 : parse_duration(text.substr(at + 1), BareNumber::seconds),
          .target = prefix.find('b') != std::string::npos ? WarningSignal::Target::batch_script
                                                          : WarningSignal::Target::steps};
}

// Each doubling of the nice value costs one step of priority.
int priority_for_nice(std::int64_t nice) {
  const auto steps = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::abs(nice))));
  return std::clamp(default_priority + (nice > 0 ? -steps : steps), held_priority + 1, highest_priority);
}

std::string_view remedy_for(std::string_view option) {
  if (option == "--priority") return "use --nice, or `priority` in a job file";
  return "remove it";
}

class ScriptReader {
 public:
  ScriptReader(std::string_view origin, const Submitter& submitter, std::vector<std::string>& notes)
      : submitter_(submitter), notes_(notes) {
    job_.name = std::filesystem::path(origin).filename();
  }

  JobSpec read(std::span<const Value> components) {
    for (const Value& options : components) read_component(options, components.size() > 1);
    if (components.size() > 1) {
      limit_each_component(components);
      notes_.push_back(
          components[1].place() +
          ": each component is a part that runs the whole script, in an allocation of its own; under bash, "
          "srun starts only that component's tasks; the components share no MPI_COMM_WORLD, and get no "
          "SLURM_HET_SIZE or SLURM_*_HET_GROUP variables");
    }
    return std::move(job_);
  }

 private:
  void read_component(const Value& options, bool heterogeneous) {
    const std::size_t index = job_.parts.size();
    part_ = index == 0 ? PartSpec{} : inherited_from(job_.parts.back());
    part_.name = heterogeneous ? fmt::format("group{}", index) : "main";
    for (const auto& option : options.items) {
      if (!is_sbatch_resource_option(option.key) && !read_for_job(option) && !read_for_part(option))
        pass_on(option);
      if (needs_slurm(option.key)) part_.features.push_back({"slurm", option.key});
    }
    if (!job_.notify) read_mail(options);
    if (const auto* least = options.find("--time-min"); least && job_.duration) {
      job_.max_duration = std::exchange(job_.duration, as_time_limit(*least));
    }
    for (auto* pattern : {&part_.launch.output, &part_.launch.error_output})
      insert_job_name(options, *pattern);
    if (heterogeneous) part_.launch.env[het_group_variable] = std::to_string(index);
    read_sbatch_request(options, part_, notes_);
    job_.parts.push_back(std::move(part_));
  }

  // The job has the longest of the components' time limits. One that has no limit takes the one before.
  void limit_each_component(std::span<const Value> components) {
    std::optional<Seconds> limit;
    for (std::size_t index = 0; index < components.size(); ++index) {
      if (const auto* option = components[index].find("--time")) limit = as_time_limit(*option);
      if (limit < job_.duration) job_.parts[index].duration = limit;
    }
  }

  // As in Slurm, a component takes these from the one before, unless it has its own.
  static PartSpec inherited_from(const PartSpec& earlier) {
    const Launch& launch = earlier.launch;
    return {.clusters = earlier.clusters,
            .launch = {.env = launch.env,
                       .workdir = launch.workdir,
                       .output = launch.output,
                       .error_output = launch.error_output,
                       .account = launch.account,
                       .qos = launch.qos}};
  }

  // Whether only Slurm can honour the option. Any cluster gives a script its cores, GPUs and memory.
  static bool needs_slurm(std::string_view option) {
    static constexpr auto binding = word_list("core-spec", "gpus-per-socket", "gpus-per-task", "hint",
                                              "ntasks-per-gpu", "ntasks-per-socket");
    const std::string_view name = option.substr(2);
    if (name == "comment" || name == "open-mode" || name == "propagate" || name.starts_with("mail-"))
      return false;
    return std::ranges::count(binding, name) > 0 ||
           (is_harmless_sbatch_option(name) && !is_released_resource_option(name));
  }

  void insert_job_name(const Value& options, std::string& pattern) const {
    std::size_t added = 0;
    for (auto at = pattern.find("%x"); at != std::string::npos; at = pattern.find("%x", at + 2))
      added += job_.name.size();
    if (added > max_job_bytes)
      options.fail("with the job's name for each %x, a file's name is over 4 MiB; shorten it");
    pattern = boost::replace_all_copy(pattern, "%x", job_.name);
  }

  bool read_for_job(const Value& option) {
    const auto& name = option.key;
    if (name == "--job-name") {
      job_.name = option.text;
    } else if (name == "--time" || (name == "--time-min" && !job_.duration)) {
      job_.duration = std::max(job_.parts.empty() ? std::nullopt : job_.duration, as_time_limit(option));
    } else if (name == "--begin") {
      job_.not_before = as_slurm_time(option, submitter_.now);
    } else if (name == "--deadline") {
      job_.deadline = as_slurm_time(option, submitter_.now);
    } else if (name == "--hold") {
      job_.priority = held_priority;
    } else if (name == "--requeue" || name == "--no-requeue") {
      job_.requeue = name == "--requeue";
    } else if (name == "--signal") {
      job_.warning = parsed(option, parse_slurm_warning);
    } else if (name == "--nice") {
      read_nice(option);
    } else if (name == "--array") {
      job_.array = parsed(option, parse_array);
    } else if (name == "--dependency") {
      read_dependencies(option);
    } else {
      return name == "--time-min";
    }
    return true;
  }

  // The options are also passed on, for a federation whose broker sends no notifications.
  void read_mail(const Value& options) {
    const Value* types = options.find("--mail-type");
    if (types == nullptr) return;
    job_.notify = parse_mail_types(types->text);
    if (const Value* to = options.find("--mail-user"); to != nullptr && job_.notify)
      job_.notify->to = to->text;
    if (lower_case(types->text).find("time_limit_") != std::string::npos)
      notes_.push_back(types->place() +
                       ": --mail-type: the broker does not tell of a share of the time limit; see --signal");
  }

  void read_nice(const Value& option) {
    constexpr std::int64_t by_default = 100;
    constexpr std::int64_t largest = 2'147'483'645;
    const int priority =
        priority_for_nice(option.text.empty() ? by_default : option.as_integer(-largest, largest));
    if (job_.priority == held_priority || priority == default_priority) return;
    job_.priority = priority;
    notes_.push_back(fmt::format("{}: --nice: the job has priority {} in Tutti's queue, where {} is usual",
                                 option.place(), priority, default_priority));
  }

  // Slurm reads a bare id as afterany.
  void read_dependencies(const Value& option) {
    const auto parse = [](const std::string& text) {
      return parse_dependencies(parse_digits(text) ? "afterany:" + text : text);
    };
    std::ranges::copy(parsed(option, parse), std::back_inserter(job_.dependencies));
    notes_.push_back(option.place() +
                     ": --dependency: these are read as the ids of Tutti's jobs, not of Slurm's");
  }

  bool read_for_part(const Value& option) {
    static constexpr std::array<std::pair<std::string_view, std::string Launch::*>, 5> texts{{
        {"--account", &Launch::account},
        {"--qos", &Launch::qos},
        {"--chdir", &Launch::workdir},
        {"--output", &Launch::output},
        {"--error", &Launch::error_output},
    }};
    for (const auto& [name, member] : texts) {
      if (name != option.key) continue;
      part_.launch.*member = option.text;
      return true;
    }
    if (option.key == "--export") {
      read_exports(option);
    } else if (option.key == "--clusters") {
      const auto names = split(option.text == "all" ? std::string_view{} : option.text, ',');
      part_.clusters.assign(names.begin(), names.end());
    }
    return option.key == "--export" || option.key == "--clusters";
  }

  void read_exports(const Value& option) {
    std::set<std::string_view> bare_names;
    for (const auto entry : split(option.text, ',')) {
      const auto equals = entry.find('=');
      const std::string name(entry.substr(0, equals));
      if (equals != std::string_view::npos) {
        part_.launch.env[name] = entry.substr(equals + 1);
        bare_names.erase(name);
      } else if (!bare_names.insert(entry).second) {
        continue;
      } else if (lower_case(name) == "all") {
        notes_.push_back(option.place() +
                         ": --export=ALL: your environment is not sent; name the variables to send");
      } else if (submitter_.environment.contains(name)) {
        part_.launch.env[name] = submitter_.environment.at(name);
      }
    }
  }

  void pass_on(const Value& option) {
    // These options can be ignored: they ask for what Tutti does anyway, allow something without requiring
    // it, or only affect sbatch's own output.
    static constexpr auto satisfied =
        word_list("--ignore-pbs", "--kill-on-invalid-dep", "--oversubscribe", "--parsable", "--quiet",
                  "--use-min-nodes", "--verbose", "--wait-all-nodes");
    const auto name = option.key.substr(2);
    if (!is_sbatch_option(name)) {
      if (option.text.empty()) option.fail(option.key + " needs a value");
      part_.launch.extra_options[name] = option.text;
      notes_.push_back(
          fmt::format("{}: {} is not one of sbatch's own options, so the job can run only on clusters whose "
                      "extra-options name it",
                      option.place(), option.key));
    } else if (is_harmless_sbatch_option(name)) {
      // The Slurm back end takes an empty value only for a flag, so an empty --comment or
      // --mail-user is dropped here.
      const auto value = name == "propagate" && option.text.empty() ? "ALL" : option.text;
      if (!value.empty() || (name != "comment" && name != "mail-user"))
        part_.launch.sbatch_options[name] = value;
      if (name == "tmp")
        notes_.push_back(option.place() + ": --tmp is passed on to Slurm, but is not used to choose nodes");
    } else if (name == "get-user-env") {
      notes_.push_back(option.place() +
                       ": --get-user-env: start the script with '#!/bin/bash -l' for a login environment");
    } else if (std::ranges::count(satisfied, option.key) == 0 &&
               !(name == "input" && option.text == "/dev/null")) {
      option.fail(fmt::format("{} cannot be honoured; {}", option.key, remedy_for(option.key)));
    }
  }

  const Submitter& submitter_;
  std::vector<std::string>& notes_;
  JobSpec job_;
  PartSpec part_;
};

}  // namespace

JobSpec read_sbatch(std::string_view script, std::string_view origin, const Submitter& submitter,
                    std::vector<std::string>& notes) {
  return ScriptReader(origin, submitter, notes).read(read_sbatch_directives(script, origin, notes));
}

}  // namespace tutti
