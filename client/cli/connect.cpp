#include "client/cli/connect.hpp"

#include <fmt/core.h>

#include <utility>

#include "client/cli/terminal.hpp"
#include "core/formats/quantities.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {

std::filesystem::path user_config(const Arguments& arguments) {
  if (arguments.has("config")) return arguments.text("config");
  if (const auto named = environment("TUTTI_CONFIG"); !named.empty()) return named;
  const auto usual = std::filesystem::path(environment("HOME")) / ".config/tutti/config.toml";
  if (exists(usual)) return usual;
  throw InputError(fmt::format(
      "there is no {}; set TUTTI_CONFIG to the file that `tutti init` or `tutti join` wrote for you",
      usual.string()));
}

client::ClientSettings client_settings(const std::filesystem::path& user_file) {
  auto settings = client::read_client_settings(user_file);
  settings.on_notice = print_notice;
  const auto timeout = environment("TUTTI_TIMEOUT");
  if (timeout.empty()) return settings;
  try {
    settings.timeout = std::chrono::ceil<Millis>(parse_fine_duration(timeout, BareNumber::seconds));
  } catch (const InputError& error) {
    throw InputError(fmt::format("TUTTI_TIMEOUT: {}", error.what()));
  }
  return settings;
}

client::BrokerClient connect_to_broker(const Arguments& arguments) {
  return client::BrokerClient(client_settings(user_config(arguments)));
}

JobId one_job_named(const Arguments& arguments) {
  const client::JobReference named = parse_job_references(arguments.operands[0]).front();
  if (!named.members) return named.job;
  auto broker = connect_to_broker(arguments);
  return tutti::one_job_named(broker, arguments.operands[0]);
}

ExitStatus request_change(const Arguments& arguments, client::RequestBody request) {
  const auto done = connect_to_broker(arguments).ask<client::Done>(std::move(request));
  if (!done.note.empty()) print_notice(done.note);
  if (arguments.has("json")) {
    print_json(done);
  } else if (!done.affected.empty()) {
    print_notice("the jobs affected:");
    for (const auto job : done.affected) fmt::print("{}\n", job);
  }
  return ExitStatus::done;
}

ExitStatus exit_status_of(const OpenEnum<client::RefusalKind>& kind) {
  return kind == client::RefusalKind::invalid ? ExitStatus::bad_input : ExitStatus::refused;
}

ExitStatus with_exit_statuses(const std::function<ExitStatus()>& command) {
  try {
    return command();
  } catch (const client::RequestRefused& error) {
    throw CommandError(exit_status_of(error.kind()), error.what());
  } catch (const client::BrokerUnreachable& error) {
    throw CommandError(ExitStatus::no_broker, error.what());
  } catch (const client::KeyNotEnrolled& error) {
    throw CommandError(ExitStatus::refused, error.what());
  }
}

}  // namespace tutti::cli
