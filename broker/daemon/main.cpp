#include <fmt/core.h>

#include "broker/daemon/daemon.hpp"
#include "core/command/command.hpp"

namespace tutti::broker {
namespace {

ExitStatus run_broker(const Arguments& arguments) {
  auto config = read_config(arguments.required("config"));
  if (arguments.has("check")) {
    if (config.unenrolled_link_error) throw InputError(*config.unenrolled_link_error);
    for (const std::string& warning : config.warnings) fmt::print(stderr, "warning: {}\n", warning);
    fmt::print(stderr, "{} is valid\n", config.path.string());
  } else if (arguments.has("backup")) {
    make_store(config.store)->back_up(arguments.text("backup"), std::array{backup_marker()});
    fmt::print(stderr,
               "To restore it: stop the broker, replace {0}* with {1} renamed to {0} and owned by the "
               "broker's account, start the broker, and "
               "run `tutti recover`.\n",
               config.store.string(), arguments.text("backup"));
  } else {
    configure_log(config.log);
    BrokerDaemon(std::move(config)).run();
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
           "SIGHUP reloads its configuration, as `tutti reload` does.",
       .options = {{"config", "FILE", "the broker.toml that `tutti init` wrote"},
                   {"check", "", "only validate the configuration"},
                   {"backup", "COPY", "copy the store to a new file, also while a broker uses it"}},
       .example = "tutti-broker --config federation/broker.toml",
       .run = tutti::broker::run_broker},
      argc, argv);
}
