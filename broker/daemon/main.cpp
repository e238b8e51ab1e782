#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broker/daemon/roles.hpp"
#include "broker/daemon/store_commands.hpp"
#include "core/command/command.hpp"

namespace tutti::broker {
namespace {

void move_store_as_told(const BrokerConfig& config, const Arguments& arguments) {
  const StoreLocation destination =
      *arguments.parsed("move-store", [](std::string_view text) { return parse_store_location(text, "."); });
  if (const auto* url = std::get_if<PostgresUrl>(&destination); url != nullptr && url->has_password)
    fmt::print(stderr, "warning: other accounts can read a command line; keep the password in ~/.pgpass\n");
  move_store(config, destination);
  const bool is_default =
      destination == StoreLocation{absolute(config.state / "broker.db").lexically_normal()};
  fmt::print(stderr, "Moved the store to {}. {} {}, and start the broker.\n", name_of(destination),
             is_default ? "Remove `store` from" : "Name that as `store` in", config.path.string());
}

// A URL in the place of a file would be quoted in the error, with any password.
std::filesystem::path parse_backup_file(const std::string& text) {
  if (text.find("://") != std::string::npos ||
      (text.starts_with("postgres") && text.find('@') != std::string::npos))
    throw InputError("give a file; a backup is never a database");
  return text;
}

ExitStatus run_broker(const Arguments& arguments) {
  const auto is_given = [&](const char* option) { return arguments.has(option); };
  if (std::ranges::count_if(std::array{"backup", "restore", "move-store"}, is_given) > 1)
    throw InputError("give only one of --backup, --restore and --move-store");
  auto config = read_config(arguments.required("config"));
  if (arguments.has("check")) {
    if (config.unenrolled_link_error) throw InputError(*config.unenrolled_link_error);
    for (const std::string& warning : config.warnings) fmt::print(stderr, "warning: {}\n", warning);
    fmt::print(stderr, "{} is valid\n", config.path.string());
  } else if (arguments.has("backup")) {
    back_up_store(config, *arguments.parsed("backup", parse_backup_file));
    fmt::print(stderr,
               "To restore it: stop every broker, remove the store, run this with --restore {}, start every "
               "broker, and run `tutti recover`.\n",
               arguments.text("backup"));
  } else if (arguments.has("restore")) {
    restore_store(config, *arguments.parsed("restore", parse_backup_file));
    fmt::print(stderr, "Restored the store to {}. Start every broker, and run `tutti recover`.\n",
               name_of(config.store));
  } else if (arguments.has("move-store")) {
    move_store_as_told(config, arguments);
  } else {
    serve_as_broker(std::move(config));
  }
  return ExitStatus::done;
}

}  // namespace
}  // namespace tutti::broker

int main(int argc, char** argv) {
  return tutti::run_program(
      {.name = "tutti-broker",
       .summary = "Keep a federation's queue, and start each job on all of its clusters together",
       .details =
           "It runs in the foreground and logs to standard error. SIGTERM stops it; running jobs go on.\n"
           "SIGHUP reloads its configuration, as `tutti reload` does. Of the brokers that share a\n"
           "PostgreSQL store, one leads and the others stand by.",
       .options = {{"config", "FILE", "the broker.toml that `tutti init` wrote"},
                   {"check", "", "only validate the configuration"},
                   {"backup", "COPY", "copy the store to a new file, also while a broker uses it"},
                   {"restore", "COPY", "fill an empty store from such a file"},
                   {"move-store", "URL",
                    "copy a stopped broker's store to postgresql://... or to sqlite:PATH"}},
       .example = "tutti-broker --config federation/broker.toml",
       .run = tutti::broker::run_broker},
      argc, argv);
}
