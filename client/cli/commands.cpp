#include "client/cli/commands.hpp"

#include <fmt/core.h>

#include "client/cli/connect.hpp"
#include "client/cli/foreign_commands.hpp"
#include "core/command/completion.hpp"
#include "core/formats/suggestion.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

ExitStatus run_subcommand(const Arguments& arguments) {
  auto words = arguments.operands;
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
    return dispatch(program(), words);
  }
  const auto commands = subcommands();
  std::vector<std::string_view> names;
  for (const auto& command : commands) {
    names.push_back(last_word(command));
    if (names.back() != words.front()) continue;
    words.erase(words.begin());
    if (arguments.has("config")) words.insert(words.begin(), "--config=" + arguments.text("config"));
    if (arguments.has("json")) words.insert(words.begin(), "--json");
    return with_exit_statuses([&] { return dispatch(command, words); });
  }
  const auto counterpart = counterpart_of(words.front());
  throw InputError(fmt::format(
      "unknown command {}; {}", excerpt(words.front()),
      counterpart ? fmt::format("use `tutti {}`", *counterpart) : suggestion(words.front(), names)));
}

}  // namespace

std::vector<Command> subcommands() {
  return {
      submit_command(),
      resubmit_command(),
      run_command(),
      windows_command(),
      jobs_command(),
      show_command(),
      wait_command(),
      logs_command(),
      events_command(),
      cancel_command(),
      priority_command(),
      update_command(),
      token_command(),
      // These carry files, or work inside a job.
      fetch_command(),
      files_command(),
      alloc_command(),
      exec_command(),
      forward_command(),
      // These look at the federation.
      clusters_command(),
      bookings_command(),
      timeline_command(),
      queues_command(),
      banks_command(),
      usage_command(),
      // These are for operators.
      init_command(),
      join_command(),
      enroll_command(),
      revoke_command(),
      drain_command(),
      resume_command(),
      reload_command(),
      recover_command(),
      doctor_command(),
      autostart_command(),
      // These need no federation.
      query_command(),
      replay_command(),
      demo_command(),
      completion_command(),
  };
}

Option config_option() {
  return {"config", "FILE", "your file; default $TUTTI_CONFIG, or ~/.config/tutti/config.toml"};
}
Option json_option() { return {"json", "", "print one JSON value"}; }

Command program() {
  auto commands = subcommands();
  std::string details = "Commands:\n";
  for (const auto& command : commands)
    details += fmt::format("  {:12}{}\n", last_word(command), command.summary);
  details +=
      "\nExit status: 0 done; 1 refused, or the job did not complete; 2 a bad argument or file;\n"
      "3 the outcome is unknown, as when no broker answers within $TUTTI_TIMEOUT seconds (default 10).";
  return {.name = "tutti",
          .operands = "COMMAND [ARGUMENT...]",
          .summary = "Run one job on several clusters at the same time",
          .details = details,
          .options = {config_option(), json_option()},
          .example = "tutti run -t 2h --on alpha -N 64 ./ocean : --on beta -n 16 ./ice\ntutti submit --help",
          .options_first = true,
          .run = run_subcommand,
          .subcommands = std::move(commands)};
}

}  // namespace tutti::cli
