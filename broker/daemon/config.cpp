#include "broker/daemon/config.hpp"

#include <fmt/core.h>

#include <unistd.h>
#include <algorithm>

#include "broker/daemon/policy_file.hpp"
#include "broker/daemon/policy_text.hpp"
#include "broker/daemon/web_config.hpp"
#include "core/formats/suggestion.hpp"
#include "core/formats/toml.hpp"
#include "core/model/text.hpp"
#include "core/net/endpoint.hpp"

namespace tutti::broker {
namespace {

template <class Duration>
void read_duration(const Value& table, std::string_view name, Duration& span) {
  const auto* value = table.find(name);
  if (!value) return;
  span = std::chrono::ceil<Duration>(as_fine_duration(*value));
  if (span == Duration{0}) value->fail(fmt::format("{} must be longer than 0", name));
}

Timing read_timing(const Value& table) {
  allow_keys(table, {"heartbeat", "patience", "down-after", "lost-after", "max-clock-offset", "lease",
                     "barrier-slack", "go-ahead"});
  Timing timing;
  read_duration(table, "heartbeat", timing.heartbeat);
  read_duration(table, "patience", timing.patience);
  read_duration(table, "down-after", timing.down_after);
  read_duration(table, "lost-after", timing.lost_after);
  read_duration(table, "max-clock-offset", timing.max_clock_offset);
  read_duration(table, "lease", timing.lease);
  read_duration(table, "barrier-slack", timing.barrier_slack);
  read_duration(table, "go-ahead", timing.go_ahead);
  if (timing.heartbeat >= timing.down_after || timing.down_after > timing.lost_after) {
    table.fail("heartbeat must be shorter than down-after, and down-after no longer than lost-after");
  }
  return timing;
}

Bounds read_bounds(const Value& table) {
  allow_keys(table, {"unfinished-jobs", "unfinished-jobs-per-user", "open-requests-per-user", "finished-jobs",
                     "finished-age", "unfinished-size-per-user", "open-size-per-user", "finished-size"});
  Bounds bounds;
  for (const auto& [name, bound] : {std::pair{"unfinished-jobs", &bounds.unfinished_jobs},
                                    {"unfinished-jobs-per-user", &bounds.unfinished_jobs_per_user},
                                    {"open-requests-per-user", &bounds.open_requests_per_user},
                                    {"finished-jobs", &bounds.finished_jobs}}) {
    if (const auto* value = table.find(name)) *bound = value->as_integer(1);
  }
  for (const auto& [name, bound] : {std::pair{"unfinished-size-per-user", &bounds.unfinished_bytes_per_user},
                                    {"open-size-per-user", &bounds.open_bytes_per_user},
                                    {"finished-size", &bounds.finished_bytes}}) {
    if (const auto* value = table.find(name))
      *bound = static_cast<std::size_t>(parsed(*value, parse_memory_mb)) << 20;
  }
  read_duration(table, "finished-age", bounds.finished_age);
  return bounds;
}

void read_files(const Value& table, FileSettings& files) {
  allow_keys(table, {"folder", "quota", "retention", "quotas"});
  const auto as_bytes = [](const Value& value) {
    return std::min(parsed(value, parse_memory_mb), std::int64_t{1} << 40) << 20;
  };
  if (const auto* value = table.find("quota")) files.limits.quota = as_bytes(*value);
  read_duration(table, "retention", files.limits.retention);
  if (const auto* users = table.find("quotas")) {
    for (const Value& user : users->as_map()) files.quotas[user.key] = as_bytes(user);
  }
}

NotifySettings read_notify(const Value& table, std::vector<std::string>& warnings) {
  allow_keys(table, {"command", "timeout"});
  const Value& command = table.at("command");
  if (!command.is_list() || command.items.empty())
    command.fail(
        R"(command is a list of a program and its arguments, as in ["/usr/local/bin/notify", "-v"])");
  NotifySettings notify{command.as_texts()};
  read_duration(table, "timeout", notify.timeout);

  std::string& program = notify.command.front();
  if (program.find('/') == std::string::npos) return notify;
  program = std::filesystem::absolute(as_path(command.items.front()));
  if (::access(program.c_str(), X_OK) != 0)
    warnings.push_back(
        fmt::format("{}: {} cannot be run, so notifications will wait", command.place(), program));
  return notify;
}

std::vector<std::string> read_listen(const Value& listen) {
  std::vector<std::string> urls = listen.as_texts();
  if (urls.empty()) listen.fail("listen is empty; give an address such as \"tcp://0.0.0.0:7470\"");
  for (const std::string& url : urls) {
    if (const auto problem = net::find_url_error(url)) listen.fail(*problem);
  }
  return urls;
}

void read_advertised_urls(const Value& file, BrokerConfig& config) {
  const std::string& listen = config.listen.front();
  config.advertised_url =
      listen.starts_with("tcp://") ? stream::parse_host_and_port(listen).for_other_hosts().url() : listen;
  if (const Value* url = file.find("advertise")) {
    if (const auto problem = net::find_url_error(url->as_text())) url->fail(*problem);
    config.advertised_url = url->text;
  }
  if (!config.web) return;
  config.advertised_web_url = fmt::format("{}://{}", config.web->server.certificate ? "https" : "http",
                                          config.web->address.for_other_hosts().text());
  if (const Value* url = file.at("web").find("advertise")) {
    if (!url->as_text().starts_with("https://") && !url->text.starts_with("http://"))
      url->fail("advertise is this broker's own URL, such as https://broker1.example.org:7471");
    config.advertised_web_url = url->text.substr(0, url->text.find_last_not_of('/') + 1);
  }
}

StoreLocation read_store(const Value& file, BrokerConfig& config) {
  const Value* value = file.find("store");
  if (value == nullptr) return config.state / "broker.db";
  StoreLocation store = parsed(
      *value, [&](std::string_view text) { return parse_store_location(text, config.path.parent_path()); });
  const auto* url = std::get_if<PostgresUrl>(&store);
  using std::filesystem::perms;
  if (url != nullptr && url->has_password &&
      (status(config.path).permissions() & perms::others_read) != perms::none)
    config.warnings.push_back(value->place() +
                              ": every account can read the store's password; chmod 600 this file");
  return store;
}

std::optional<std::string_view> key_needing_restart(const BrokerConfig& old, const BrokerConfig& fresh) {
  if (fresh.listen != old.listen) return "listen";
  if (fresh.web.has_value() != old.web.has_value() || (old.web && fresh.web->address != old.web->address))
    return "[web] listen";
  if (fresh.state != old.state) return "state";
  if (fresh.store != old.store) return "store";
  if (fresh.members_file != old.members_file && std::holds_alternative<PostgresUrl>(old.store))
    return "members";
  if (fresh.files.folder != old.files.folder) return "[files] folder";
  if (fresh.keys.public_key != old.keys.public_key) return "key-file";
  return std::nullopt;
}

void refuse_flux_tables(const Value& file) {
  for (const auto& table : file.as_map()) {
    if (table.key == "resource")
      table.fail(
          "'resource' cannot be honoured here: it describes a cluster, so give it to that cluster's agent as "
          "its source");
    if (table.key.starts_with("sched-")) {
      table.fail(excerpt(table.key) +
                 " cannot be honoured: it configures Flux's scheduler; use [policy.scheduler]");
    }
  }
}

std::optional<std::string> find_unenrolled_link(const Value& file, const Members& members) {
  if (!file.find("links")) return std::nullopt;
  const auto clusters = members.clusters();
  const std::vector<std::string_view> names(clusters.begin(), clusters.end());
  for (const auto& link : file.at("links").items) {
    for (const auto& end : link.at("between").items) {
      if (std::ranges::count(names, end.text) > 0) continue;
      return fmt::format("{}: a link names the cluster {}, which is not enrolled; {}", end.place(),
                         excerpt(end.text), suggestion(end.text, names));
    }
  }
  return std::nullopt;
}

}  // namespace

void read_policy_tables(const Value& file, BrokerConfig& config) {
  config.settings.policy = read_policy(file);
  config.settings.timing = file.find("timing") != nullptr ? read_timing(file.at("timing")) : Timing{};
  config.settings.bounds = file.find("bounds") != nullptr ? read_bounds(file.at("bounds")) : Bounds{};
  config.files = {config.files.folder};
  if (const auto* table = file.find("files")) read_files(*table, config.files);
}

void require_reloadable(const BrokerConfig& old, const BrokerConfig& fresh) {
  if (const auto key = key_needing_restart(old, fresh))
    throw InputError(fmt::format("a change to {} needs a restart of the broker", *key));
}

BrokerConfig read_config(const std::filesystem::path& path) {
  const auto file = read_toml_file(path);
  refuse_flux_tables(file);
  allow_keys(file, {"listen", "advertise", "key-file", "members", "state", "store", "log-format", "log-level",
                    "web", "timing", "bounds", "policy", "queues", "banks", "links", "files", "notify"});
  BrokerConfig config{.path = path,
                      .listen = read_listen(file.at("listen")),
                      .keys = net::read_key_file(as_path(file.at("key-file"))),
                      .state = as_path(file.at("state")),
                      .members_file = as_path(file.at("members")),
                      .members = Members::read(as_path(file.at("members")))};
  read_policy_tables(file, config);
  config.policy_text = policy_text_of(file);
  if (const auto* value = file.find("log-format")) config.log.format = as_word<LogFormat>(*value);
  if (const auto* value = file.find("log-level")) config.log.level = as_word<LogLine::Level>(*value);
  const Value* folder = file.find("files") != nullptr ? file.at("files").find("folder") : nullptr;
  config.files.folder = folder != nullptr ? as_path(*folder) : config.state / "files";
  config.tokens_file = config.members_file.parent_path() / "tokens.toml";
  config.tokens = TokenTable::read(config.tokens_file);
  config.warnings = find_policy_warnings(file, config.settings.policy);
  config.store = read_store(file, config);
  config.settings.shares_store = std::holds_alternative<PostgresUrl>(config.store);
  if (const auto* table = file.find("web")) read_web_table(*table, config);
  read_advertised_urls(file, config);
  if (const auto* table = file.find("notify")) config.notify = read_notify(*table, config.warnings);
  config.settings.notifies = !config.notify.command.empty();
  config.unenrolled_link_error = find_unenrolled_link(file, config.members);
  return config;
}

}  // namespace tutti::broker
