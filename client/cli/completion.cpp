// `tutti completion`: the shells' scripts, and the words that those ask for as the user types.
#include "core/command/completion.hpp"

#include <fmt/core.h>
#include <set>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_wait.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti::cli {
namespace {

// A shell must not hang for a broker that is away.
client::BrokerClient impatient_client(const Arguments& arguments) {
  client::ClientSettings settings = client_settings(user_config(arguments));
  settings.timeout = std::min<Millis>(settings.timeout, Seconds{1});
  return client::BrokerClient(settings);
}

void print_states(const Arguments& /*arguments*/) {
  for (const std::string_view state : words(JobState{})) fmt::print("{}\n", state);
}

void print_goals_of_waiting(const Arguments& /*arguments*/) {
  for (const std::string_view goal : words(WaitOptions::Until{})) fmt::print("{}\n", goal);
}

void print_clusters(const Arguments& arguments) {
  for (const ClusterView& cluster :
       impatient_client(arguments).ask<client::Clusters>(client::ListClusters{}).clusters)
    fmt::print("{}\n", cluster.name);
}

// The user's own: those that have not ended, and the first page of those that have.
void print_job_ids(const Arguments& arguments) {
  client::BrokerClient broker = impatient_client(arguments);
  std::set<JobId> ids;
  for (const bool all : {false, true}) {
    const client::ListJobs filter{.all = all, .own = true, .brief = true, .folds_arrays = true};
    for (const JobView& job : broker.ask<client::Jobs>(filter).jobs)
      ids.insert(job.array ? job.array->id : job.id);
  }
  for (const JobId id : ids) fmt::print("{}\n", id);
}

ExitStatus print_completion(const Arguments& arguments) {
  const WordLists lists{{"STATES", "states"},
                        {"STATE", "until"},
                        {"CLUSTER", "clusters"},
                        {"CLUSTERS", "clusters"},
                        {"ID", "jobs"}};
  const std::size_t choice =
      parse_choice(arguments.operands[0], word_list("bash", "zsh", "states", "clusters", "jobs", "until"));
  if (choice < 2) {
    fmt::print("{}", choice == 0 ? bash_completion(program(), lists) : zsh_completion(program(), lists));
  } else {
    std::array{print_states, print_clusters, print_job_ids, print_goals_of_waiting}[choice - 2](arguments);
  }
  return ExitStatus::done;
}

}  // namespace

Command completion_command() {
  return {.name = "tutti completion",
          .operands = "bash|zsh",
          .summary = "Print a shell's completions for tutti",
          .details = "Those call `tutti completion states`, `clusters`, `jobs` and `until` for their words.",
          .options = {config_option()},
          .example = "source <(tutti completion bash)",
          .run = print_completion};
}

}  // namespace tutti::cli
