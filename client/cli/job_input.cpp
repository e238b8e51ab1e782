#include "client/cli/job_input.hpp"

#include <algorithm>

#include "client/cli/argument_values.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::cli {
namespace {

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
          {"dependency", "KIND:ID", "afterok:ID or afterany:ID"},
          {"on-failure", "ACTION", "stop-all or continue"},
          {"signal", "NAME@DURATION", "warn every part this long before the end"},
          {"preemptible", "", "let more urgent jobs preempt it"},
          {"requeue", "", "run again after preemption or a lost cluster"}};
}

std::vector<Option> plain_part_flags() {
  return {{"nodes", "N", "whole nodes", 'N'},
          {"gpus", "N", "GPUs on shared nodes", 'G'},
          {"cores-per-node", "N", "the least that each whole node must have"},
          {"gpus-per-node", "N", "likewise"},
          {"memory-per-node", "SIZE", "likewise"},
          {"requires", "LIST", "node properties", 'C'},
          {"hosts", "HOSTLIST", "choose among these only", 'w'},
          {"partition", "NAME", "the site's partition", 'p'},
          {"account", "NAME", "the site's account", 'A'},
          {"qos", "NAME", "the site's quality of service"},
          {"workdir", "DIR", "default: your home on that cluster", 'D'},
          {"launch", "HOW", "once or per-node"},
          {"offset", "DURATION", "start this long after the job"},
          {"auxiliary", "", "stop when the other parts have ended"}};
}

std::vector<Option> part_flags() {
  auto flags = plain_part_flags();
  flags.insert(flags.begin(), {{"on", "CLUSTERS", "a part's cluster, or a list to choose from; default any"},
                               {"part", "NAME", "the part's name"},
                               {"cores", "N", "cores on shared nodes; with -N, tasks over those nodes", 'n'},
                               {"env", "NAME=VALUE", "a variable; may be repeated"}});
  return flags;
}

Value flag_value(std::string key, Value::Kind kind, std::string text = {}) {
  return {.kind = kind, .key = std::move(key), .text = std::move(text)};
}

void put(Value& map, std::string key, std::string text) {
  map.items.push_back(flag_value(std::move(key), Value::Kind::scalar, std::move(text)));
}

void copy_flags(const std::vector<Option>& flags, const Arguments& arguments, Value& map) {
  for (const auto& flag : flags) {
    if (arguments.has(flag.name))
      put(map, flag.name, flag.value.empty() ? "true" : arguments.text(flag.name));
  }
}

void put_cores(const Arguments& flags, Value& part) {
  const auto cores = flags.parsed("cores", parse_count);
  const auto nodes = flags.parsed("nodes", parse_count).value_or(0);
  if (cores && nodes > 0) {
    const auto each = std::to_string(*cores / nodes + (*cores % nodes > 0 ? 1 : 0));
    put(part, "tasks-per-node", each);
    if (!flags.has("cores-per-node")) put(part, "cores-per-node", each);
  } else if (!flags.has("nodes") && (cores || !flags.has("gpus"))) {
    put(part, "cores", std::to_string(cores.value_or(1)));
  }
}

Value part_of_flags(const Arguments& flags, std::span<const std::string> words, const std::string& fallback) {
  auto part = flag_value("", Value::Kind::map);
  copy_flags(plain_part_flags(), flags, part);
  if (flags.has("on")) put(part, "cluster", flags.text("on"));
  if (flags.has("part")) put(part, "name", flags.text("part"));
  put_cores(flags, part);

  auto& env = part.items.emplace_back(flag_value("env", Value::Kind::map));
  for (const auto& setting : flags.texts("env")) {
    const auto equals = setting.find('=');
    if (equals == std::string::npos) throw InputError("--env: write " + excerpt(setting) + " as NAME=VALUE");
    put(env, setting.substr(0, equals), setting.substr(equals + 1));
  }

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
  JobContext context{.now = net::wall_clock()};
  copy_flags(plain_job_flags(), arguments, context.overrides);
  if (const auto duration = duration_option(arguments, "time"))
    put(context.overrides, "duration", to_text(*duration));
  return context;
}

JobFile load_job(const std::string& path, const JobContext& context) {
  auto file = path == "-" ? read_job(read_file("/dev/stdin", max_job_file_bytes), "stdin", context)
                          : read_job_file(path, context);
  for (const auto& note : file.notes) print_notice(note);
  return file;
}

JobSpec resolve_queue_and_bank(JobFile file, client::BrokerClient& broker) {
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

std::vector<Option> job_flags(bool with_parts, std::initializer_list<Option> more) {
  std::vector<Option> flags{duration_flag()};
  if (with_parts) std::ranges::copy(part_flags(), std::back_inserter(flags));
  std::ranges::copy(plain_job_flags(), std::back_inserter(flags));
  flags.insert(flags.end(), more);
  return flags;
}

bool has_part_flags(const Arguments& arguments) {
  return std::ranges::any_of(part_flags(), [&](const Option& flag) { return arguments.has(flag.name); });
}

JobSpec job_of_flags(const Command& command, Arguments& arguments, const std::string& fallback) {
  auto parts = flag_value("parts", Value::Kind::list);
  for (auto segment = arguments;;) {
    const auto words = segment.operands;
    const auto colon = std::ranges::find(words, ":");
    parts.items.push_back(part_of_flags(segment, {words.begin(), colon}, fallback));
    if (colon == words.end()) break;
    segment = parse_arguments(command, {colon + 1, words.end()});
    for (const auto& [name, values] : segment.options) arguments.options[name] = values;
  }
  auto document = flag_value("", Value::Kind::map);

  document.items.push_back(std::move(parts));
  auto job = read_job(document, job_context(arguments)).job;
  if (job.name.empty()) job.name = std::filesystem::path(job.parts.front().launch.command.front()).filename();
  return job;
}

}  // namespace tutti::cli
