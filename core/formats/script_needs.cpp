#include "core/formats/script_needs.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string>

#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr auto submit_folder_variables = word_list("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR");

// Every cluster sets these too.
constexpr auto provided_variables = word_list("PBS_JOBID", "PBS_NODEFILE");

struct BackendName {
  std::string_view backend;
  std::string_view name;
};

constexpr auto backend_commands = std::to_array<BackendName>({
    {"slurm", "srun"},        {"slurm", "sbatch"},       {"slurm", "sbcast"},
    {"slurm", "scancel"},     {"slurm", "scontrol"},     {"slurm", "sgather"},
    {"flux", "flux run"},     {"flux", "flux submit"},   {"flux", "flux batch"},
    {"flux", "flux alloc"},   {"flux", "flux exec"},     {"flux", "flux bulksubmit"},
    {"flux", "flux archive"}, {"flux", "flux hostlist"}, {"flux", "flux resource"},
    {"flux", "flux getattr"}, {"pbs", "pbsdsh"},         {"pbs", "pbs_tmrsh"},
    {"pbs", "qsub"},
});

constexpr auto backend_variable_prefixes = std::to_array<BackendName>({
    {"slurm", "SLURM_"},
    {"flux", "FLUX_JOB_"},
    {"flux", "FLUX_TASK_"},
    {"flux", "FLUX_ENCLOSING_ID"},
    {"flux", "FLUX_URI"},
    {"pbs", "PBS_"},
});

// The broker sets these for an array's members, on every kind of cluster.
bool is_array_variable(std::string_view name) {
  return name.starts_with("SLURM_ARRAY_") || name == "PBS_ARRAY_INDEX" || name == "PBS_ARRAYID";
}

// A command's words from its name on, without the keywords that may come first.
std::span<const ShellWord> words_after_keywords(const ShellCommand& command) {
  static constexpr auto keywords = word_list("if", "then", "elif", "else", "while", "until", "do", "!", "{");
  const auto name = std::ranges::find_if(
      command.words, [](const ShellWord& word) { return std::ranges::count(keywords, word.text) == 0; });
  return command.is_data ? std::span<const ShellWord>{} : std::span{name, command.words.end()};
}

class FeatureFinder {
 public:
  explicit FeatureFinder(const Variables& given) : given_(given) {}

  void look_at(const ShellCommand& command) {
    find_programs(words_after_keywords(command));
    for (const auto& word : command.words) find_variables(word.text);
  }

  std::vector<BackendFeature> features;

 private:
  static constexpr std::size_t most_variables = 3;

  // Any word may name a program, since `time`, `env`, `sh -c` and many others run their arguments.
  void find_programs(std::span<const ShellWord> words) {
    static constexpr auto run_no_argument = word_list("echo", "printf", "which", "type", "command", "module",
                                                      "grep", "man", "cd", "mkdir", "alias");
    if (words.empty() || std::ranges::count(run_no_argument, words[0].text) > 0) return;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const auto call = call_in(words[at].text, at + 1 < words.size() ? words[at + 1].text : "");
      const auto known = std::ranges::find(backend_commands, call, &BackendName::name);
      if (known != backend_commands.end()) add(known->backend, call);
    }
  }

  // The program that a word starts with, without its folder, as in LAUNCH="/usr/bin/srun -l". For `flux`, the
  // subcommand is included.
  static std::string call_in(std::string_view word, std::string_view next) {
    if (const auto name = leading_variable_name(word); word.substr(name.size()).starts_with('='))
      word = trimmed(word.substr(name.size() + 1));
    const auto path = word.substr(0, word.find_first_of(" \t\n"));
    std::string program(path.substr(path.rfind('/') + 1));
    if (program != "flux") return program;
    return "flux " +
           std::string(leading_variable_name(path == word ? next : trimmed(word.substr(path.size()))));
  }

  void find_variables(std::string_view word) {
    const auto assigned = leading_variable_name(word);
    const bool is_assignment = word.substr(assigned.size()).starts_with('=');
    for (auto at = word.find('$'); at != std::string_view::npos; at = word.find('$', at + 1)) {
      const bool braced = word.substr(at).starts_with("${");
      const auto rest = word.substr(at + (braced ? 2 : 1));
      const auto name = leading_variable_name(rest);
      if (!braced || !supplies_default(rest.substr(name.size()))) add_variable(std::string(name));
    }
    if (is_assignment) settled_.emplace(assigned);
  }

  // As in ${NAME:-1}.
  static bool supplies_default(std::string_view after_name) {
    if (after_name.starts_with(':')) after_name.remove_prefix(1);
    return after_name.substr(0, 1).find_first_of("-=+") == 0;
  }

  void add_variable(const std::string& name) {
    const auto known = std::ranges::find_if(
        backend_variable_prefixes, [&](const BackendName& prefix) { return name.starts_with(prefix.name); });
    if (known == backend_variable_prefixes.end() || is_array_variable(name) || variables_ == most_variables ||
        given_.contains(name) ||
        std::ranges::count(submit_folder_variables, name) + std::ranges::count(provided_variables, name) >
            0 ||
        !settled_.insert(name).second)
      return;
    ++variables_;
    add(known->backend, "$" + name.substr(0, 64));
  }

  void add(std::string_view backend, const std::string& name) {
    if (std::ranges::count(features, name, &BackendFeature::name) == 0)
      features.push_back({std::string(backend), name, !name.starts_with('$')});
  }

  const Variables& given_;
  std::set<std::string> settled_;  // variables that the script has set, or that are listed already
  std::size_t variables_ = 0;
};

// The first path in the word that starts with "./" or "../", as in "--input=./data".
std::string_view dotted_path_in(std::string_view word) {
  constexpr std::string_view separators = " \t\n=:,;'\"([";
  for (const auto* at = word.begin(); at != word.end();) {
    const auto* end = std::find_first_of(at, word.end(), separators.begin(), separators.end());
    if (const std::string_view path(at, end); path.starts_with("./") || path.starts_with("../")) return path;
    at = end == word.end() ? end : end + 1;
  }
  return {};
}

// Whether the command goes to a folder that does not depend on where the script started.
bool leaves_starting_folder(const ShellCommand& command) {
  const auto words = words_after_keywords(command);
  if (words.empty() || (words[0].text != "cd" && words[0].text != "pushd")) return false;
  const auto folder = std::ranges::find_if(words.subspan(1),
                                           [](const ShellWord& word) { return !word.text.starts_with('-'); });
  if (folder == words.end()) return words.size() == 1;
  const std::string& path = folder->text;
  return path.find_first_of("/~$") == 0 && !path.starts_with("$PWD") && !path.starts_with("${PWD}");
}

}  // namespace

std::vector<BackendFeature> backend_features_in(std::string_view script, const Variables& given) {
  FeatureFinder finder(given);
  each_shell_command(script, [&](const ShellCommand& command) { finder.look_at(command); });
  return std::move(finder.features);
}

std::optional<ShellWord> first_use_of_submit_folder(std::string_view script) {
  std::optional<ShellWord> use;
  bool has_left = false;
  each_shell_command(script, [&](const ShellCommand& command) {
    for (const auto& word : command.words) {
      for (const auto variable : submit_folder_variables) {
        if (!use && word.text.find(variable) != std::string::npos)
          use = {"$" + std::string(variable), word.line};
      }
      if (use || has_left) continue;
      if (const auto path = dotted_path_in(word.text); !path.empty()) use = {std::string(path), word.line};
    }
    has_left = has_left || leaves_starting_folder(command);
  });
  return use;
}

}  // namespace tutti
