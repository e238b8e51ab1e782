#include "core/requests/job_flags.hpp"

#include <unistd.h>
#include <algorithm>

#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "core/requests/argument_values.hpp"

namespace tutti {
namespace {

Option env_flag() { return {"env", "NAME=VALUE", "a variable; may be repeated"}; }

Option output_files_flag() {
  return {"output-files", "PATTERN", "what to keep for `tutti fetch`; may be repeated"};
}

Option workdir_flag() {
  return {"workdir", "DIR", "default: your home on that cluster; also --chdir", 'D', "chdir"};
}

std::vector<Option> plain_job_flags() {
  return {{"name", "NAME", "the job's name", 'J'},
          {"not-before", "TIME", "start no earlier"},
          {"start", "TIME", "start exactly then, or be refused"},
          {"deadline", "TIME", "have ended by then"},
          {"max-duration", "DURATION", "stretch towards this"},
          {"prefer", "WINDOW", "earliest or longest"},
          {"queue", "NAME", "the federation's queue", 'q'},
          {"bank", "NAME", "the bank to charge"},
          {"priority", "N", "0 to 31; default 16"},
          {"dependency", "KIND:ID", "afterok, afterany, afternotok or aftercorr; ID[] is an array"},
          {"array", "INDEXES", "one job for each, as in 1-200 or 1-200%20 for 20 at a time", 'a'},
          {"late-start", "DURATION", "with --start: begin up to this late, and still end on time"},
          {"on-failure", "ACTION", "stop-all or continue"},
          {"signal", "NAME@DURATION", "warn every part this long before the end"},
          {"idle-budget", "SHARE", "how long placeholders may idle in all, as in 25% or 30m"},
          {"preemptible", "", "let more urgent jobs preempt it"},
          {"requeue", "", "run again after preemption or a lost cluster"},
          {"same-clusters", "", "keep every later attempt on the clusters of the one before"}};
}

// A flag that sets one key inside another of the job file's.
struct NestedFlag {
  const char* outer;
  const char* inner;
  Option option;
};

std::vector<NestedFlag> nested_job_flags() {
  return {
      {"restarts", "max", {"restarts", "N", "run again at most N times, by default after the time limit"}},
      {"restarts", "when", {"restart-when", "LIST", "timeout, failed, or exit codes"}},
      {"notify", "when", {"notify", "LIST", "when to be told, as in running,ended; or never"}},
      {"notify", "to", {"notify-to", "ADDRESS", "whom to tell"}}};
}

std::vector<Option> plain_part_flags() {
  return {{"nodes", "N", "whole nodes", 'N'},
          {"gpus", "N", "GPUs on shared nodes", 'G'},
          {"cores-per-node", "N", "the least that each whole node must have"},
          {"gpus-per-node", "N", "likewise"},
          {"memory-per-node", "SIZE", "memory on each node; also --mem", 0, "mem"},
          {"gpu-type", "LIST", "the types of GPU to choose from"},
          {"gres", "LIST", "other resources on each node, as in gpu:a100:2,nvme:200"},
          {"licenses", "LIST", "licences of the cluster, as in qpu:1", 'L'},
          {"threads-per-core", "N", "hardware threads to use on each core"},
          {"requires", "LIST", "node properties", 'C'},
          {"hosts", "HOSTLIST", "choose among these only", 'w'},
          {"partition", "NAME", "the site's partition", 'p'},
          {"reservation", "NAME", "a reservation that the site has granted"},
          {"account", "NAME", "the site's account", 'A'},
          {"qos", "NAME", "the site's quality of service"},
          {"image", "IMAGE", "its container, on Kubernetes"},
          workdir_flag(),
          {"launch", "HOW", "once or per-node"},
          {"offset", "DURATION", "start this long after the job"},
          {"auxiliary", "", "stop when the other parts have ended"}};
}

std::vector<Option> part_flags() {
  auto flags = plain_part_flags();
  flags.insert(flags.begin(), {{"on", "CLUSTERS", "a part's cluster, or a list to choose from; default any"},
                               {"part", "NAME", "the part's name"},
                               {"cores", "N", "cores on shared nodes; with -N, tasks over those nodes", 'n'},
                               env_flag(),
                               {"input", "PATH", "a file, folder or URL that it needs; may be repeated"},
                               output_files_flag()});
  return flags;
}

std::vector<Option> part_override_flags() {
  return {{"on", "CLUSTERS", "every part's cluster, or a list to choose from"},
          env_flag(),
          workdir_flag(),
          output_files_flag(),
          {"arg", "ARGUMENT", "an argument for the script; may be repeated"}};
}

Value flag_value(std::string key, Value::Kind kind, std::string text = {}) {
  return {.kind = kind, .key = std::move(key), .text = std::move(text)};
}

void put(Value& map, std::string key, std::string text) {
  map.items.push_back(flag_value(std::move(key), Value::Kind::scalar, std::move(text)));
}

void put_flag(Value& map, std::string key, const Arguments& flags, std::string_view name, std::string text) {
  map.items.push_back(option_value(flags.spelling(name), std::move(key), std::move(text)));
}

void copy_flags(const std::vector<Option>& flags, const Arguments& arguments, Value& map) {
  for (const auto& flag : flags) {
    if (arguments.has(flag.name))
      put_flag(map, flag.name, arguments, flag.name, flag.value.empty() ? "true" : arguments.text(flag.name));
  }
}

void put_cores(const Arguments& flags, Value& part) {
  const auto cores = flags.parsed("cores", parse_count);
  const auto nodes = flags.parsed("nodes", parse_count).value_or(0);
  if (cores && nodes > 0) {
    const auto each = std::to_string(*cores / nodes + (*cores % nodes > 0 ? 1 : 0));
    put_flag(part, "tasks-per-node", flags, "cores", each);
    if (!flags.has("cores-per-node")) put_flag(part, "cores-per-node", flags, "cores", each);
  } else if (!flags.has("nodes") && (cores || !flags.has("gpus"))) {
    put_flag(part, "cores", flags, "cores", std::to_string(cores.value_or(1)));
  }
}

void put_files(const Arguments& flags, Value& part) {
  auto& outputs = part.items.emplace_back(flag_value("outputs", Value::Kind::list));
  for (const auto& text : flags.texts("output-files")) put_flag(outputs, "", flags, "output-files", text);
  auto& inputs = part.items.emplace_back(flag_value("inputs", Value::Kind::list));
  for (const auto& text : flags.texts("input")) {
    // What lies outside the current folder arrives under its own name.
    if (text.starts_with('/') || text.starts_with("../") || text.starts_with("~/"))
      put_flag(inputs.items.emplace_back(flag_value("", Value::Kind::map)), "from", flags, "input", text);
    else
      put_flag(inputs, "", flags, "input", text);
  }
}

Variables variables_of_flags(const Arguments& flags) {
  Variables variables;
  for (const auto& setting : flags.texts("env")) {
    const auto equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw InputError("--env: write " + excerpt(setting) + " as NAME=VALUE");
    variables[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return variables;
}

std::vector<std::string> parse_cluster_list(std::string_view text) {
  std::vector<std::string> clusters;
  for (const auto name : split(text, ',')) {
    if (!trimmed(name).empty()) clusters.emplace_back(trimmed(name));
  }
  if (clusters.empty()) throw InputError("name a cluster, or several with commas between");
  return clusters;
}

// A remote user's environment is only what they have sent.
Submitter submitter_of(const Arguments& arguments) {
  if (arguments.is_remote) return {net::wall_clock(), variables_of_flags(arguments), true};
  Submitter submitter{net::wall_clock()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (const auto equals = setting.find('='); equals != std::string_view::npos)
      submitter.environment.emplace(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return submitter;
}

// A relative workdir is below the home folder on the cluster, but nobody means that by "." or "../run".
std::string parse_submitted_workdir(const std::string& text, bool is_remote) {
  if (text.empty()) throw InputError("name a folder");
  const auto first = text.substr(0, text.find('/'));
  if (first != "." && first != "..") return text;
  if (is_remote) throw InputError("the broker does not know your current folder; give the whole path");
  return (std::filesystem::absolute(text) / "").lexically_normal().parent_path();
}

Value part_of_flags(const Arguments& flags, std::span<const std::string> words, const std::string& fallback) {
  auto part = flag_value("", Value::Kind::map);
  copy_flags(plain_part_flags(), flags, part);
  if (flags.has("on")) put_flag(part, "cluster", flags, "on", flags.text("on"));
  if (flags.has("part")) put_flag(part, "name", flags, "part", flags.text("part"));
  put_cores(flags, part);

  auto& env = part.items.emplace_back(flag_value("env", Value::Kind::map));
  for (const auto& [name, value] : variables_of_flags(flags)) put(env, name, value);

  put_files(flags, part);

  if (words.size() == 1 && words[0].find(' ') != std::string::npos) {
    put(part, "command", words[0]);
  } else if (!words.empty()) {
    auto& command = part.items.emplace_back(flag_value("command", Value::Kind::list));
    for (const auto& word : words) put(command, "", word);
  } else if (!fallback.empty()) {
    put(part, "command", fallback);
  }
  return part;
}

}  // namespace

Option duration_flag() {
  return {"time", "DURATION", "how long the job may run; a bare number is minutes", 't'};
}

JobContext job_context(const Arguments& arguments) {
  JobContext context{.submitter = submitter_of(arguments),
                     .parts = {.sends_current_folder = arguments.has("here")}};
  copy_flags(plain_job_flags(), arguments, context.overrides);
  for (const auto& [outer, inner, option] : nested_job_flags()) {
    if (!arguments.has(option.name)) continue;
    if (!context.overrides.find(outer)) put_flag(context.overrides, outer, arguments, option.name, "");
    context.overrides.items.back().kind = Value::Kind::map;
    put_flag(context.overrides.items.back(), inner, arguments, option.name, arguments.text(option.name));
  }
  if (arguments.has("label")) {
    put_flag(context.overrides, "labels", arguments, "label", "");
    Value& labels = context.overrides.items.back();
    labels.kind = Value::Kind::list;
    for (const auto& text : arguments.texts("label")) put_flag(labels, "", arguments, "label", text);
  }
  if (const auto duration = duration_option(arguments, "time"))
    put_flag(context.overrides, "duration", arguments, "time", to_text(*duration));
  return context;
}

PartOverrides part_overrides(const Arguments& arguments) {
  const auto parse_workdir = [&](const std::string& text) {
    return parse_submitted_workdir(text, arguments.is_remote);
  };
  return {.clusters = arguments.parsed("on", parse_cluster_list).value_or(std::vector<std::string>{}),
          .env = variables_of_flags(arguments),
          .workdir = arguments.parsed("workdir", parse_workdir).value_or(""),
          .arguments = arguments.texts("arg"),
          .outputs = arguments.texts("output-files"),
          .sends_current_folder = arguments.has("here")};
}

JobSpec resolve_queue_and_bank(JobFile file, client::Requester& broker) {
  auto& job = file.job;
  auto& queue = job.parts.front().request.partition;
  auto& bank = job.parts.front().launch.account;
  if (file.plain_jobspec && !(queue.empty() && bank.empty())) {
    const auto policy = broker.ask<client::PolicyInUse>(client::ShowPolicy{});
    if (job.queue.empty() && std::ranges::count(policy.queues, queue, &QueueView::name) > 0)
      job.queue.swap(queue);
    if (job.bank.empty() && std::ranges::count(policy.banks, bank, &BankView::name) > 0) job.bank.swap(bank);
  }
  return std::move(job);
}

std::vector<Option> job_flags(PartFlags parts, std::initializer_list<Option> more) {
  std::vector<Option> flags{duration_flag()};
  std::ranges::copy(parts == PartFlags::describe ? part_flags() : part_override_flags(),
                    std::back_inserter(flags));
  std::ranges::copy(plain_job_flags(), std::back_inserter(flags));
  for (const NestedFlag& nested : nested_job_flags()) flags.push_back(nested.option);
  flags.push_back({"label", "KEY=VALUE", "a label to choose it by later; may be repeated", 'l'});
  flags.insert(flags.end(), more);
  return flags;
}

bool has_part_flags(const Arguments& arguments) {
  return std::ranges::any_of(part_flags(), [&](const Option& flag) { return arguments.has(flag.name); });
}

bool sizes_a_part(const Arguments& arguments) {
  const auto overrides = part_override_flags();
  return std::ranges::any_of(part_flags(), [&](const Option& flag) {
    return arguments.has(flag.name) && std::ranges::count(overrides, flag.name, &Option::name) == 0;
  });
}

JobSpec job_of_flags(const Command& command, Arguments& arguments, const std::string& fallback) {
  auto parts = flag_value("parts", Value::Kind::list);
  for (auto segment = arguments;;) {
    const auto words = segment.operands;
    const auto colon = std::ranges::find(words, ":");
    parts.items.push_back(part_of_flags(segment, {words.begin(), colon}, fallback));
    if (colon == words.end()) break;
    segment = parse_arguments(command, {colon + 1, words.end()});
    arguments.take_options(segment);
  }
  auto document = flag_value("", Value::Kind::map);

  document.items.push_back(std::move(parts));
  JobContext context = job_context(arguments);
  context.parts.allocates = last_word(command) == "alloc";
  auto job = read_job(document, context).job;
  const auto& words = job.parts.front().launch.command;
  if (job.name.empty()) job.name = words.empty() ? "alloc" : std::filesystem::path(words.front()).filename();
  return job;
}

}  // namespace tutti
