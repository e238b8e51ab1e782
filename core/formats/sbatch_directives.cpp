#include "core/formats/sbatch_directives.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <optional>

#include "core/formats/directive_words.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Lists every option of Slurm 22.05 to 25.11, since an abbreviation must be unique among them all. After the
// name, ':' marks an option that needs a value, '?' one that may have a value after '=', and '.' a flag. The
// option's short letter, if it has one, comes last.
constexpr std::string_view sbatch_option_table =
    "account:A acctg-freq: array:a batch: bb: bbf: begin:b chdir:D cluster-constraint: clusters:M comment: "
    "consolidate-segments. constraint:C container: container-id: contiguous. core-spec:S cores-per-socket: "
    "cpu-freq: cpus-per-gpu: cpus-per-task:c deadline: delay-boot: dependency:d distribution:m error:e "
    "exclude:x exclusive? export: export-file: extra: extra-node-info:B get-user-env? gid: gpu-bind: "
    "gpu-freq: gpus:G gpus-per-node: gpus-per-socket: gpus-per-task: gres: gres-flags: hint: hold.H "
    "ignore-pbs. input:i job-name:J kill-on-invalid-dep: licenses:L mail-type: mail-user: mcs-label: mem: "
    "mem-bind: mem-per-cpu: mem-per-gpu: mincpus: network: nice? no-kill?k no-requeue. nodefile:F "
    "nodelist:w nodes:N ntasks:n ntasks-per-core: ntasks-per-gpu: ntasks-per-node: ntasks-per-socket: "
    "oom-kill-step? open-mode: output:o overcommit.O oversubscribe.s parsable. partition:p power: prefer: "
    "priority: profile: propagate? qos:q quiet.Q reboot. requeue? reservation: resv-ports? segment: signal: "
    "sockets-per-node: spread-job. spread-segments. stepmgr. switches: tasks-per-node: test-only. "
    "thread-spec: threads-per-core: time:t time-min: tmp: tres-bind: tres-per-task: uid: use-min-nodes. "
    "verbose.v wait.W wait-all-nodes: wckey: wrap:";

struct SbatchOption {
  std::string_view name;
  char argument = '.';
  std::string_view letter;
};

const std::vector<SbatchOption>& known_sbatch_options() {
  static const auto known = [] {
    std::vector<SbatchOption> options;
    for (const auto entry : split(sbatch_option_table, ' ')) {
      const auto mark = entry.find_first_of(":?.");
      options.push_back({entry.substr(0, mark), entry[mark], entry.substr(mark + 1)});
    }
    return options;
  }();
  return known;
}

std::vector<std::string_view> names_of(std::span<const SbatchOption> options) {
  std::vector<std::string_view> names(options.size());
  std::ranges::transform(options, names.begin(), &SbatchOption::name);
  return names;
}

class DirectiveParser {
 public:
  DirectiveParser(std::deque<Value> words, Value no_options)
      : words_(std::move(words)), components_{std::move(no_options)} {}

  std::vector<Value> parse() && {
    while (!words_.empty()) {
      const auto word = take();
      if (lower_case(word.text) == "hetjob" || lower_case(word.text) == "packjob" || word.text == ":") {
        if (components_.size() == most_parts)
          word.fail(fmt::format("a job has at most {} components", most_parts));
        components_.push_back({.kind = Value::Kind::map, .line = word.line, .origin = word.origin});
        continue;
      }
      if (word.text.size() < 2 || word.text[0] != '-') {
        word.fail(fmt::format("{} is not an option; write --name=value with no space around '='",
                              excerpt(word.text)));
      }
      word.text[1] == '-' ? parse_long(word) : parse_letters(word);
    }
    return std::move(components_);
  }

 private:
  Value take() {
    auto word = std::move(words_.front());
    words_.pop_front();
    return word;
  }

  [[nodiscard]] const SbatchOption& named(const Value& word, std::string_view name) const {
    const auto exact = std::ranges::find(known_, name, &SbatchOption::name);
    if (exact != known_.end()) return *exact;
    std::vector<std::string_view> completions;
    for (const auto& option : known_) {
      if (option.name.starts_with(name)) completions.push_back(option.name);
    }
    if (completions.size() == 1) return named(word, completions.front());
    const auto shown = excerpt(fmt::format("--{}", name));
    if (!completions.empty())
      word.fail(fmt::format("{} could be --{}", shown, fmt::join(completions, " or --")));
    const auto nearest = meant_name(name, names_);
    word.fail(fmt::format("unknown option {}; {}", shown,
                          nearest
                              ? fmt::format("did you mean --{}?", *nearest)
                              : "see `man sbatch`, and write an option of a site's plugin as --name=value"));
  }

  [[nodiscard]] bool may_be_of_a_plugin(std::string_view name) const {
    // Options such as --cpus-per-node are made up from sbatch's own, and no plugin has them.
    const bool made_up = name.find("-per-") != std::string_view::npos;
    // A container plugin has --environment, which would otherwise be taken to mean --export.
    return !made_up && is_plain_name(name) && !name.starts_with('-') && !is_sbatch_option(lower_case(name)) &&
           (name == "environment" || !meant_name(name, names_));
  }

  void parse_long(const Value& word) {
    const auto equals = word.text.find('=');
    const auto name = std::string_view(word.text).substr(0, equals).substr(2);
    if (equals != std::string::npos && may_be_of_a_plugin(name))
      return record(word, {name}, word.text.substr(equals + 1));
    const auto& option = named(word, name);
    if (equals == std::string::npos) return record(word, option, std::nullopt);
    if (option.argument == '.') word.fail(fmt::format("--{} takes no value", option.name));
    record(word, option, word.text.substr(equals + 1));
  }

  void parse_letters(const Value& word) {
    for (std::size_t at = 1; at < word.text.size(); ++at) {
      const auto letter = word.text.substr(at, 1);
      const auto option = std::ranges::find(known_, letter, &SbatchOption::letter);
      if (option == known_.end()) word.fail(fmt::format("unknown option {}", excerpt("-" + letter)));
      if (option->argument != '.' && at + 1 < word.text.size())
        return record(word, *option, word.text.substr(at + 1));
      record(word, *option, std::nullopt);
    }
  }

  void record(const Value& word, const SbatchOption& option, std::optional<std::string> value) {
    if (!value && option.argument == ':') {
      if (words_.empty()) word.fail(fmt::format("--{} needs a value", option.name));
      value = take().text;
    }
    auto key = option.name == "tasks-per-node" ? "--ntasks-per-node" : fmt::format("--{}", option.name);
    std::vector<Value>& options = components_.back().items;
    if (options.size() > names_.size())
      word.fail("the script has more options than sbatch knows; is it the right file?");
    std::erase_if(options, [&](const Value& earlier) { return earlier.key == key; });
    options.push_back({.kind = Value::Kind::scalar,
                       .line = word.line,
                       .key = std::move(key),
                       .text = std::move(value).value_or(""),
                       .origin = word.origin});
  }

  const std::vector<SbatchOption>& known_ = known_sbatch_options();
  const std::vector<std::string_view> names_ = names_of(known_);
  std::deque<Value> words_;
  std::vector<Value> components_;
};

}  // namespace

bool is_sbatch_option(std::string_view name) {
  return std::ranges::any_of(known_sbatch_options(),
                             [name](const SbatchOption& option) { return option.name.starts_with(name); });
}

std::vector<Value> read_sbatch_directives(std::string_view script, std::string_view origin,
                                          std::vector<std::string>& notes) {
  Value options{.kind = Value::Kind::map, .origin = std::make_shared<const std::string>(origin)};
  std::deque<Value> words;
  std::optional<std::string> unread;
  bool in_header = true;
  int number = 0;
  for (const auto line : split(script, '\n')) {
    ++number;
    const auto bare = trimmed(line);
    if (!bare.empty() && bare[0] != '#') in_header = false;
    if (in_header && (line.starts_with("#SBATCH") || line.starts_with("#SLURM"))) {
      const auto text = line.substr(line[2] == 'B' ? 7 : 6);
      std::ranges::move(
          directive_words({.line = number, .text = std::string(text), .origin = options.origin}),
          std::back_inserter(words));
    } else if (!unread && bare.starts_with("#SBATCH")) {
      unread = fmt::format(
          "{}:{}: as in sbatch, an #SBATCH line that is indented or follows a command is a comment", origin,
          number);
    }
  }
  if (unread) notes.push_back(*unread);
  return DirectiveParser(std::move(words), std::move(options)).parse();
}

}  // namespace tutti
