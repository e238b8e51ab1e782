#include "agent/daemon/config.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "agent/backends/table/table.hpp"
#include "core/formats/gres.hpp"
#include "core/formats/sbatch_directives.hpp"
#include "core/formats/toml.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "core/process/spawn.hpp"
#include "core/stream/sockets.hpp"

namespace tutti::agent {
namespace {

namespace fs = std::filesystem;

Seconds as_positive_duration(const Value& value) {
  const Seconds span = as_duration(value);
  if (span <= Seconds{0}) value.fail(value.key + " must be longer than 0s");
  return span;
}

std::int64_t as_log_limit(const Value& value) {
  constexpr std::int64_t largest_mb = std::int64_t{1} << 30;
  const std::int64_t mb = parsed(value, parse_memory_mb);
  if (mb < 1 || mb > largest_mb) value.fail("log-limit runs from 1M to 1024T; write it like \"512M\"");
  return mb << 20;
}

void read_source(const Value& source, const fs::path& folder, AgentConfig& config) {
  const BackendDescriptor& backend = backend_for_source(source.as_text());
  config.backend = &backend;
  config.ledger.backend = backend.name;
  config.ledger.address = backend.default_address;
  parsed(source, [&](const std::string& text) {
    backend.read_source(text.substr(backend.source_prefix.size()), folder, config);
  });
}

void read_holds(const Value& file, AgentConfig& config) {
  LedgerSettings& ledger = config.ledger;
  if (const Value* holds = file.find("holds")) {
    constexpr auto kinds = word_list("reservation", "granted", "placeholder");
    const std::string_view kind =
        kinds[parsed(*holds, [&](const std::string& word) { return parse_choice(word, kinds); })];
    ledger.granted = kind == "granted";
    if (kind == "placeholder") ledger.guarantee = Guarantee::estimated;
    if (kind == "placeholder" && !config.backend->has_queue)
      holds->fail("holds: placeholders wait in a batch system's queue, and a local cluster has none");
    if (ledger.granted && !config.backend->has_reservations)
      holds->fail(fmt::format("holds: a {} cluster has no reservations to grant", config.backend->name));
  }
  if (const Value* names = file.find("reservations")) {
    if (!ledger.granted)
      names->fail("reservations chooses among granted ones, so it needs holds = \"granted\"");
    config.reservations = names->as_texts();
    if (config.reservations.empty())
      names->fail("reservations is empty; name some, or leave it out to use all");
  }
}

void read_site(const Value& file, AgentConfig& config) {
  LedgerSettings& ledger = config.ledger;
  read_holds(file, config);
  if (const Value* policy = file.find("match-policy")) {
    const auto choose = [](const std::string& word) { return parse_choice(word, word_list("low", "tight")); };
    ledger.policy = parsed(*policy, choose) == 0 ? MatchPolicy::low : MatchPolicy::tight;
  }
  if (const Value* value = file.find("address")) {
    ledger.address = value->as_text();
    if (!value->quoted || ledger.address.empty() ||
        ledger.address.find_first_of(" \t\r\n") != std::string::npos) {
      value->fail("address must be a name or an address in quotes, such as \"{host}.example.org\"");
    }
  }
  if (const Value* value = file.find("idle-limit"))
    ledger.idle_limit = ledger.longest_idle = as_positive_duration(*value);
  if (const Value* value = file.find("poll-interval")) config.poll_interval = as_positive_duration(*value);
  if (const Value* value = file.find("start-early")) config.start_early = as_positive_duration(*value);
  if (const Value* value = file.find("command-timeout"))
    config.command_timeout = as_positive_duration(*value);
  if (const Value* value = file.find("epilog-time")) config.epilog_time = as_duration(*value);
  if (const Value* value = file.find("foresee-limits")) config.foresee_limits = value->as_bool();
  if (const Value* value = file.find("respect-plans")) config.respect_plans = value->as_bool();
}

void read_admission(const Value& file, LedgerSettings& ledger) {
  if (const Value* value = file.find("named-only")) ledger.named_only = value->as_bool();
  const Value* options = file.find("extra-options");
  for (const Value& option : options != nullptr ? options->as_one_or_more() : std::span<const Value>{}) {
    const std::string name = option.as_text().substr(option.text.starts_with("--") ? 2 : 0);
    if (!is_plain_name(name) || is_sbatch_option(name)) {
      option.fail(
          fmt::format("extra-options names the options of the site's own sbatch plugins, such as \"uenv\", "
                      "and {} is not one",
                      excerpt(option.text)));
    }
    ledger.extra_options.push_back(name);
  }
}

void read_scratch(const Value& file, AgentConfig& config) {
  if (const Value* scratch = file.find("scratch")) {
    if (trimmed(scratch->as_text()).empty())
      scratch->fail("scratch is empty; name a folder, or leave it out");
    // Accounts never share a folder.
    const fs::path folder = fs::absolute(as_path(*scratch)) /
                            (scratch->text.find("{account}") == std::string::npos ? "{account}/" : "");
    config.ledger.scratch = folder.lexically_normal().parent_path();
    config.ledger.streams.scratch = true;
  }
  if (const Value* value = file.find("scratch-retention"))
    config.scratch_retention = as_positive_duration(*value);
  const Value* command = file.find("url-command");
  if (command == nullptr) return;
  config.url_command = command->as_texts();
  for (const char* word : {"{from}", "{to}"}) {
    if (config.url_command.size() < 2 ||
        std::ranges::none_of(config.url_command, [word](const std::string& each) {
          return each.find(word) != std::string::npos;
        }))
      command->fail(
          R"(url-command is a list with {from} and {to} in it, such as ["curl", "-fsSL", "-o", "{to}", "{from}"])");
  }
}

void read_connections(const Value& file, AgentConfig& config) {
  peer::StreamRules& rules = config.ledger.streams;
  if (const Value* value = file.find("relay")) rules.relay = value->as_bool();
  if (const Value* value = file.find("interactive")) rules.interactive = value->as_bool();
  if (const Value* value = file.find("direct")) {
    rules.direct = value->as_texts();
    if (!std::ranges::all_of(rules.direct, is_plain_name))
      value->fail(R"(direct is a list of clusters, such as ["beta"])");
  }
  const bool has_calls = rules.allows_services() || rules.interactive || !config.backend->nodes_share_files;
  if (has_calls && config.backend->has_queue) config.node_listen = stream::HostAndPort{host_name(), 0}.url();
  const Value* listen = file.find("node-listen");
  if (listen == nullptr) return;
  const std::string text(trimmed(listen->as_text()));
  const stream::HostAndPort address = stream::parse_host_and_port(text);
  const bool lacks_port =
      text.ends_with(address.host) || text.ends_with(']') || text.ends_with(":0") || text.ends_with(":*");
  if (address.host.empty() || address.host.find_first_of("/ ") != std::string::npos || address.port > 65535 ||
      (address.port == 0 && !lacks_port))
    listen->fail(
        R"(node-listen is this host's name or address as its compute nodes know it, as in "login1-ib:7472")");
  if (has_calls) config.node_listen = address.url();
}

// Why jobs may not run as this account, if so. An account that is wrong today may be right tomorrow, so the
// problem only has its user refused, and does not stop the agent.
std::optional<std::string> account_problem(const std::string& name, bool allow_shared) {
  const std::optional<Account> account = find_account(name);
  if (!account) return fmt::format("there is no account {} here", excerpt(name));
  const bool own = account->uid == ::geteuid();
  if (!own && ::geteuid() != 0) {
    return fmt::format("the agent does not run as root, so it cannot become {}", excerpt(name));
  }
  if (allow_shared || (!own && account->uid != 0)) return {};
  return fmt::format("{} is root or the agent's own account, and allow-shared-account is false",
                     excerpt(name));
}

constexpr auto agent_keys = word_list(
    "name", "source", "broker", "broker-key", "proxy", "key-file", "state", "spool", "shepherd", "holds",
    "reservations", "address", "allow-shared-account", "idle-limit", "poll-interval", "start-early",
    "command-timeout", "epilog-time", "foresee-limits", "respect-plans", "match-policy", "log-retention",
    "log-limit", "log-format", "log-level", "users", "limits", "named-only", "licenses", "extra-options",
    "scratch", "scratch-retention", "url-command", "relay", "interactive", "direct", "node-listen");

void read_users(const Value& file, AgentConfig& config) {
  LedgerSettings& ledger = config.ledger;
  const Value* shared = file.find("allow-shared-account");
  const bool allow_shared = shared != nullptr && shared->as_bool();
  const Value* users = file.find("users");
  if (users == nullptr) return;
  for (const Value& user : users->as_map()) {
    ledger.accounts[user.key] = user.as_text();
    if (!config.backend->nodes_share_files) continue;
    if (auto problem = account_problem(user.as_text(), allow_shared)) ledger.forbidden[user.key] = *problem;
    if (std::ranges::count(agent_keys, user.key) > 0 && !find_account(user.as_text()))
      user.fail(fmt::format("{} is a setting, so move this line above [users]", user.key));
  }
}

SiteLimits read_limits(const Value& table) {
  allow_keys(table, {"nodes", "duration", "lead-time", "partitions"});
  SiteLimits limits;
  if (const Value* value = table.find("nodes")) limits.nodes = value->as_integer(0);
  if (const Value* value = table.find("duration")) limits.duration = as_positive_duration(*value);
  if (const Value* value = table.find("lead-time")) limits.lead_time = as_duration(*value);
  if (const Value* value = table.find("partitions")) {
    limits.partitions = value->as_texts();
    if (limits.partitions.empty())
      value->fail("partitions is empty; name some, or leave it out to allow all");
  }
  return limits;
}

}  // namespace

AgentConfig read_config(const fs::path& path) {
  const Value file = read_toml_file(path);
  if (file.find("name") == nullptr && file.find("source") == nullptr)
    file.fail("this is not an agent's file; `tutti init` and `tutti join` write those in agents/");
  std::vector<std::string_view> keys(agent_keys.begin(), agent_keys.end());
  if (const Value* source = file.find("source"); source != nullptr && source->is_scalar()) {
    if (const BackendDescriptor& backend = backend_for_source(source->text); backend.read_settings)
      keys.push_back(backend.name);
  }
  allow_keys(file, keys);
  AgentConfig config;
  const Value& name = file.at("name");
  if (!is_plain_name(name.as_text())) name.fail("name may hold up to 64 letters, digits, '_' and '-'");
  config.ledger.cluster = name.as_text();
  const Value* licenses = file.find("licenses");
  if (licenses != nullptr) config.licenses = as_licenses(*licenses);
  read_source(file.at("source"), fs::absolute(path).parent_path(), config);
  if (licenses != nullptr && !config.graph)
    licenses->fail("licenses is for a local cluster; Slurm's are read from Slurm");
  read_admission(file, config.ledger);
  read_site(file, config);
  read_scratch(file, config);
  read_connections(file, config);
  read_users(file, config);
  if (const Value* limits = file.find("limits")) config.ledger.limits = read_limits(*limits);
  config.broker = net::read_broker_endpoint(file);

  const auto path_or = [&](std::string_view key, const fs::path& otherwise) {
    return file.find(key) != nullptr ? fs::absolute(as_path(file.at(key))).lexically_normal() : otherwise;
  };
  config.state = fs::absolute(as_path(file.at("state"))).lexically_normal();
  config.spool = path_or("spool", config.state / "spool");
  config.shepherd = path_or("shepherd", sibling_program("tutti-shepherd"));
  config.copies_shepherd =
      config.backend->has_queue && config.backend->nodes_share_files && file.find("shepherd") == nullptr;
  if (const Value* value = file.find("log-retention")) config.log_retention = as_positive_duration(*value);
  if (const Value* value = file.find("log-limit")) config.log_limit = as_log_limit(*value);
  if (const Value* value = file.find("log-format")) config.log.format = as_word<LogFormat>(*value);
  if (const Value* value = file.find("log-level")) config.log.level = as_word<LogLine::Level>(*value);
  if (config.backend->read_settings) config.backend->read_settings(file, config);
  return config;
}

}  // namespace tutti::agent
