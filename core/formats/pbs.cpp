#include "core/formats/pbs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <map>
#include <set>

#include "core/formats/campaign_keys.hpp"
#include "core/formats/directive_reader.hpp"
#include "core/formats/directive_words.hpp"
#include "core/formats/pbs_chunks.hpp"
#include "core/formats/pbs_directives.hpp"
#include "core/formats/pbs_request.hpp"
#include "core/formats/pbs_time.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Turns the letters of -m into Slurm's --mail-type.
std::string parse_pbs_mail_events(std::string_view letters) {
  static const std::map<char, std::string_view> events{
      {'a', "FAIL"}, {'b', "BEGIN"}, {'e', "END"}, {'f', "FAIL"}, {'j', "ARRAY_TASKS"}};
  std::set<std::string_view> chosen;
  for (const char letter : letters) {
    if (const auto event = events.find(letter); event != events.end()) {
      chosen.insert(event->second);
    } else if (std::string_view("np,").find(letter) == std::string_view::npos) {
      throw InputError(fmt::format("{} is not known; give n, or any of a, b and e", excerpt(letters)));
    }
  }
  return fmt::format("{}", fmt::join(chosen, ","));
}

class PbsReader : DirectiveReader {
 public:
  using DirectiveReader::DirectiveReader;

  JobSpec read(std::string_view script, std::span<const std::vector<Value>> directives) {
    const auto known = options();
    for (const auto& words : directives) read_directive_options(words, known);
    read_pbs_request(resources_, part_, notes_);
    read_other_resources();
    if (start_) read_start(*start_);
    choose_account();
    join_outputs();
    ask_for_mail();
    set_variables();
    if (!trimmed(script).starts_with("#!")) choose_shell(script);
    return finish();
  }

 private:
  std::vector<DirectiveOption> options() {
    auto& launch = part_.launch;
    return {
        {"-l=", [this](const Value& option) { add_resources(option, option.text); }},
        {"-n", [this](const Value& option) { add_resources(option, "naccesspolicy=singlejob"); }},
        {"-N=", storing(job_.name)},
        {"-q=", [this](const Value& option) { read_queue(option); }},
        {"-A=", storing(launch.account)},
        {"-P=", keeping(project_)},
        {"-d -w=", storing(launch.workdir)},
        {"-o=", [&](const Value& option) { launch.output = output_pattern(option, "%j.OU"); }},
        {"-e=", [&](const Value& option) { launch.error_output = output_pattern(option, "%j.ER"); }},
        {"-j=", [this](const Value& option) { join_ = choice_of(option, {"oe", "eo", "n"}); }},
        {"-r=", [this](const Value& option) { job_.requeue = choice_of(option, {"y", "n"}) == "y"; }},
        {"-h", [this](const Value&) { job_.priority = held_priority; }},
        {"-a=", keeping(start_)},
        {"-v=", [this](const Value& option) { read_variable_list(option); }},
        {"-F=", [this](const Value& option) { read_arguments(option); }},
        {"-S=", storing(shell_)},
        {"-m=", [this](const Value& option) { mail_events_ = parsed(option, parse_pbs_mail_events); }},
        {"-M=", storing(mail_users_)},
        {"-W=", [this](const Value& option) { read_attributes(option); }},
        {"-f -z", without_effect},
        {"-V", notes_.adding(environment_is_not_sent)},
        {"-p=", notes_.adding("PBS's priority is not used; see `tutti submit --priority`")},
        {"-k -R=",
         notes_.adding("output goes to `tutti logs`, and to the files of -o and -e, where it stays")},
        {"-c=", notes_.adding("Tutti makes no checkpoints")},
        {"-C=", notes_.adding("only lines that start with #PBS are read")},
        {"-J -t=", [this](const Value& option) { job_.array = parsed(option, parse_array); }},
        {"-I -X -x", refusing("a script cannot be interactive, so remove it")},
        {"-u=", refusing("a job runs under your own account at each site, so remove it")},
        {"-L=", refusing("use -l nodes or -l select")},
        {"-D -T=", refusing("remove it")},
    };
  }

  static std::string_view choice_of(const Value& option, const std::vector<std::string_view>& choices) {
    return choices[parsed(option, [&](std::string_view text) { return parse_choice(text, choices); })];
  }

  void add_resources(const Value& option, std::string_view list) {
    for (const auto& item : split_pbs_list(list)) {
      const auto resource = setting_in(option, item);
      const auto [first, is_new] = resources_.try_emplace(lower_case(resource.key), resource);
      if (!is_new && first->second.text != resource.text)
        notes_.add(resource,
                   fmt::format("as in OpenPBS, the first value counts, on line {}", first->second.line));
    }
  }

  void read_other_resources() {
    const auto limiting = [](std::optional<Seconds>& limit) {
      return [&limit](const Value& resource) { limit = as_optional_limit(resource, BareNumber::seconds); };
    };
    const auto not_enforced = notes_.adding("this limit is not enforced; use ulimit in the script");
    const std::map<std::string_view, OptionAction> known{
        {"walltime", limiting(job_.duration)},
        {"min_walltime", limiting(job_.duration)},
        {"max_walltime", limiting(job_.max_duration)},
        {"qos", storing(part_.launch.qos)},
        {"software", [this](const Value& resource) { read_license(resource); }},
        {"advres", storing(part_.request.reservation)},
        {"cput", not_enforced},
        {"pcput", not_enforced},
        {"vmem", not_enforced},
        {"pvmem", not_enforced},
        {"file", not_enforced},
    };
    for (const auto& [name, resource] : resources_) {
      const auto action = known.find(name);
      action == known.end() ? note_unknown_pbs_resource(resource, notes_) : action->second(resource);
    }
  }

  // NAME, or NAME+COUNT.
  void read_license(const Value& resource) {
    const auto name = resource.text.substr(0, resource.text.find_first_of("+:"));
    if (name.empty()) resource.fail(resource.key + " needs the name of a licence");
    auto count = resource;
    count.text = name == resource.text ? "1" : resource.text.substr(name.size() + 1);
    part_.request.licenses[lower_case(name)] = count.as_integer(1, largest_task_count);
  }

  void read_queue(const Value& option) {
    part_.request.partition = option.text.substr(0, option.text.find('@'));
    if (part_.request.partition != option.text)
      notes_.add(option, "the server after '@' is not used; choose a cluster with `tutti submit --on`");
  }

  void read_start(const Value& option) {
    job_.not_before =
        parsed(option, [this](std::string_view text) { return parse_pbs_time(text, submitter_.now); });
  }

  void read_arguments(const Value& option) {
    part_.launch.arguments.clear();
    for (auto& word : directive_words(option)) part_.launch.arguments.push_back(std::move(word.text));
  }

  void read_variable_list(const Value& option) {
    for (const auto& item : split_pbs_list(option.text)) {
      const auto variable = setting_in(option, item);
      if (variable.key.empty()) option.fail(option.key + ": a variable has no name; write NAME=VALUE");
      if (item.find('=') != std::string::npos) {
        part_.launch.env[variable.key] = variable.text;
      } else if (submitter_.environment.contains(variable.key)) {
        // The value may be long, and the script may name it many times.
        if (auto& sent = part_.launch.env[variable.key]; sent.empty())
          sent = submitter_.environment.at(variable.key);
      } else {
        notes_.add(option, excerpt(variable.key) + " is not set, so it is not sent");
      }
    }
  }

  // An item without '=' continues the attribute before it, as in "depend=afterok:4,afterany:5".
  void read_attributes(const Value& option) {
    std::vector<Value> attributes;
    for (const auto& item : split_pbs_list(option.text)) {
      if (attributes.empty() || item.find('=') != std::string::npos) {
        attributes.push_back(setting_in(option, item));
      } else {
        attributes.back().text += "," + item;
      }
    }
    for (auto& attribute : attributes) {
      const auto name = lower_case(attribute.key);
      attribute.key = option.key + " " + attribute.key;
      if (name == "depend") {
        add_dependencies(attribute);
      } else if (name == "stagein" || name == "stageout") {
        refuse_option(attribute, "copy the files in the script");
      } else {
        notes_.add(attribute, "Tutti does not know this attribute, and does not pass it on");
      }
    }
  }

  // [HOST:]PATH. Torque fills in the job's id and name.
  std::string output_pattern(const Value& option, std::string_view name_in_folder) {
    std::string_view path = option.text;
    if (const auto colon = path.find(':'); colon < path.find('/')) {
      notes_.add(option, "the file is written on the cluster that runs the job, not on the host before ':'");
      path.remove_prefix(colon + 1);
    }
    auto pattern = literal_output_pattern(path);
    for (const auto& [variable, letter] : {std::pair{"$PBS_JOBID", "%j"},
                                           {"${PBS_JOBID}", "%j"},
                                           {"$PBS_JOBNAME", "%x"},
                                           {"${PBS_JOBNAME}", "%x"},
                                           {"^array_index^", "%a"}}) {
      pattern = boost::replace_all_copy(pattern, variable, letter);
    }
    if (pattern.find('$') != std::string::npos || pattern.starts_with('~'))
      notes_.add(option, "'~' and variables other than $PBS_JOBID and $PBS_JOBNAME are not filled in");
    if (pattern == "." || pattern == "..") pattern += '/';
    return pattern.ends_with('/') ? pattern.append(name_in_folder) : pattern;
  }

  // A part's errors go to its output unless they have a file. PBS keeps them apart unless -j joins them.
  void join_outputs() {
    auto& launch = part_.launch;
    if (join_ == "eo") launch.output = launch.error_output;
    if (join_ != "n") {
      launch.error_output.clear();
    } else if (!launch.output.empty() && launch.error_output.empty()) {
      launch.error_output = "%x.e%j";
    }
  }

  // Some sites charge to -A and some to -P.
  void choose_account() {
    auto& account = part_.launch.account;
    if (!project_) return;
    if (account.empty()) account = project_->text;
    if (account != project_->text)
      notes_.add(*project_, "the account is that of -A, and the project is not used");
  }

  // Without -m, PBS sends mail when a job is aborted.
  void ask_for_mail() {
    const auto events = mail_events_.value_or(mail_users_.empty() ? "" : "FAIL");
    if (events.empty()) return;
    part_.launch.sbatch_options["mail-type"] = events;
    if (!mail_users_.empty()) part_.launch.sbatch_options["mail-user"] = mail_users_;
    job_.notify = parse_mail_types(events);
    if (job_.notify) job_.notify->to = mail_users_;
  }

  void set_variables() {
    auto& env = part_.launch.env;
    env.emplace("PBS_JOBNAME", job_.name);
    if (!part_.request.partition.empty()) {
      for (const auto* name : {"PBS_QUEUE", "PBS_O_QUEUE"}) env.emplace(name, part_.request.partition);
    }
    if (part_.launch.tasks > 0) env.emplace("PBS_NP", std::to_string(part_.launch.tasks));
    if (part_.launch.tasks_per_node > 0) {
      env.emplace("PBS_NUM_NODES", std::to_string(part_.request.resources.front().count.min));
      env.emplace("PBS_NUM_PPN", std::to_string(part_.launch.tasks_per_node));
    }
  }

  void choose_shell(std::string_view script) {
    if (shell_.empty()) {
      const Value first_line{.line = 1, .key = "#!", .origin = std::make_shared<const std::string>(origin_)};
      notes_.add(first_line,
                 "without this line the script runs in /bin/sh, not in your login shell; add one");
    } else {
      part_.launch.script = fmt::format("#!{}\n{}", shell_.substr(0, shell_.find_first_of("@,")), script);
    }
  }

  PbsResources resources_;
  std::optional<Value> start_;
  std::optional<Value> project_;
  std::string_view join_ = "n";
  std::string shell_;
  std::optional<std::string> mail_events_;
  std::string mail_users_;
};

}  // namespace

JobSpec read_pbs(std::string_view script, std::string_view origin, const Submitter& submitter,
                 std::vector<std::string>& notes) {
  return PbsReader(origin, submitter, notes).read(script, read_pbs_directives(script, origin, notes));
}

}  // namespace tutti
