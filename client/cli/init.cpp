// The commands that write keys and configuration files: init and join.
#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/config_writer.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"
#include "core/net/proxy.hpp"

namespace tutti::cli {
namespace {

constexpr std::string_view default_listen = "tcp://127.0.0.1:7470";

std::pair<std::string, std::string> name_and_value(const std::string& text, std::string_view form) {
  const auto equals = text.find('=');
  if (equals == std::string::npos || equals + 1 == text.size())
    throw InputError(fmt::format("write {} as {}", excerpt(text), form));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::vector<NewCluster> new_clusters(const Arguments& arguments) {
  std::vector<NewCluster> clusters;
  for (const auto& text : arguments.texts("cluster")) {
    const auto [name, source] = name_and_value(text, "--cluster NAME=SOURCE, such as alpha=16x32");
    clusters.push_back({name, source});
  }
  for (const auto& text : arguments.texts("holds")) {
    constexpr auto kinds = word_list("reservation", "granted", "placeholder");
    const auto [name, kind] = name_and_value(text, "--holds NAME=placeholder");
    const auto cluster = std::ranges::find(clusters, name, &NewCluster::name);
    if (cluster == clusters.end())
      throw InputError(fmt::format("--holds names {}, which no --cluster does", excerpt(name)));
    cluster->holds = kinds[parse_choice(kind, kinds)];
  }
  return clusters;
}

std::string proxy_of(const Arguments& arguments) {
  arguments.parsed("proxy", net::parse_proxy);
  return std::string(trimmed(arguments.text("proxy")));
}

NewBrokers new_brokers(const Arguments& arguments) {
  NewBrokers brokers{arguments.has("listen") ? arguments.text("listen") : std::string(default_listen),
                     std::string(trimmed(arguments.text("store"))), arguments.text("standby")};
  const std::string store = lower_case(brokers.store);
  const bool is_shared = store.starts_with("postgresql://") || store.starts_with("postgres://");
  if (arguments.has("store") && !is_shared)
    throw InputError("write --store as postgresql://USER@HOST:PORT/DATABASE, or leave it out for SQLite");
  if (arguments.has("standby") && !is_shared)
    throw InputError("--standby needs --store, since brokers can share only a PostgreSQL database");
  if (arguments.texts("standby").size() > 1)
    throw InputError("give --standby once; for a third broker, copy standby.toml and change its listen");
  const std::string_view user = std::string_view(store).substr(0, store.find('@') + 1);
  if (std::ranges::count(user, ':') > 1 || store.find("password=") != std::string::npos)
    print_notice("warning: other accounts can read a command line; keep the password in ~/.pgpass");
  return brokers;
}

ExitStatus init_federation(const Arguments& arguments) {
  const auto folder = std::filesystem::absolute(arguments.operands[0]).lexically_normal();
  const auto clusters = new_clusters(arguments);
  const auto users = arguments.texts("user");
  const NewBrokers brokers = new_brokers(arguments);
  const auto key = write_federation(folder, brokers, clusters, users, proxy_of(arguments));

  if (arguments.has("json")) {
    print_json(report::JsonObject()
                   .add("folder", folder.string())
                   .add("listen", brokers.listen)
                   .add("broker_key", key));
  } else {
    print_line("The broker's public key is " + key);
    print_line("To start the federation:");
    print_line(fmt::format("  tutti-broker --config {} &", (folder / "broker.toml").string()));
    if (!brokers.standby.empty())
      print_line(fmt::format("  tutti-broker --config {} &", (folder / "standby.toml").string()));
    for (const auto& cluster : clusters)
      print_line(
          fmt::format("  tutti-agent --config {}.toml &", (folder / "agents" / cluster.name).string()));
    print_line(fmt::format("  export TUTTI_CONFIG={}.toml",
                           (folder / "users" / (users.empty() ? "admin" : users.front())).string()));
  }
  if (clusters.empty()) return ExitStatus::done;
  print_notice(fmt::format(
      "warning: every user's jobs will run as {}, with allow-shared-account set. That suits a trial only.",
      current_account()));
  return ExitStatus::done;
}

ExitStatus join_federation(const Arguments& arguments) {
  const auto folder = std::filesystem::absolute(arguments.operands[0]).lexically_normal();
  const auto clusters = new_clusters(arguments);
  if (clusters.size() + arguments.texts("user").size() != 1)
    throw InputError("give one --user NAME or one --cluster NAME=SOURCE");
  const auto broker_key = net::parse_key(arguments.required("broker-key"));
  if (!broker_key)
    throw InputError("--broker-key must be the 64 hexadecimal digits at the top of the broker's file");

  std::ignore = arguments.required("broker");
  ConfigWriter writer(folder, arguments.texts("broker"), *broker_key, proxy_of(arguments));
  const bool is_user = clusters.empty();
  const auto served = arguments.texts("for");
  if (is_user && !served.empty()) throw InputError("--for goes with --cluster");
  const auto name = is_user ? arguments.text("user") : clusters.front().name;
  const auto key = is_user ? writer.add_user(name) : writer.add_cluster(clusters.front(), served);
  writer.write();

  const auto file = (folder / (is_user ? "users" : "agents") / (name + ".toml")).string();
  arguments.has("json") ? print_json(report::JsonObject().add("config", file).add("key", key))
                        : print_line(key);
  print_notice(fmt::format("ask an administrator to run: tutti enroll {} {} {}", is_user ? "user" : "cluster",
                           name, key));
  if (is_user) {
    print_notice("then: export TUTTI_CONFIG=" + file);
  } else if (served.empty()) {
    print_notice(fmt::format("map users to accounts in {}, then start tutti-agent with that --config", file));
  } else {
    print_notice("then: tutti doctor " + file);
  }
  return ExitStatus::done;
}

Option holds_flag() {
  return {"holds", "NAME=KIND", "reservation (the default, except on Kubernetes), granted or placeholder"};
}

Option proxy_flag() {
  return {"proxy", "URL", "reach the broker through http://HOST:PORT or socks5://HOST:PORT"};
}

}  // namespace

Command init_command() {
  return {
      .name = "tutti init",
      .operands = "DIR",
      .summary = "Write the keys and configuration of a new federation",
      .details =
          "A SOURCE is NODESxCORES or NODESxCORESxGPUS, a file that describes a cluster (Flux R, JGF,\n"
          "slurm.conf or Flux TOML), slurm:[PATH] for a running Slurm, or flux:[URI] for a running Flux.\n"
          "The administrator is called admin. Nothing is overwritten.",
      .options = {{"cluster", "NAME=SOURCE", "a cluster; may be repeated"},
                  {"user", "NAME", "a user; may be repeated"},
                  holds_flag(),
                  proxy_flag(),
                  {"listen", "URL", fmt::format("the broker's address; default {}", default_listen)},
                  {"store", "URL",
                   "keep the jobs in postgresql://USER@HOST:PORT/DATABASE, and not in SQLite"},
                  {"standby", "URL",
                   "with --store: also write standby.toml, for a second broker at this address"},
                  json_option()},
      .example = "tutti init trial --cluster alpha=16x32 --cluster beta=8x64x4 --user alice",
      .run = init_federation};
}

Command join_command() {
  return {.name = "tutti join",
          .operands = "DIR",
          .summary = "Make a key and configuration for a user or a cluster on this host",
          .details = "It prints the public key, for `tutti enroll`. The private key never leaves DIR.",
          .options = {{"broker", "URL", "the broker's address; repeat it for each standby"},
                      {"broker-key", "KEY", "the broker's public key"},
                      {"user", "NAME", "join as this user"},
                      {"cluster", "NAME=SOURCE", "or as this cluster; see `tutti init --help`"},
                      {"for", "USER",
                       "with --cluster: run this user's jobs under your own account; may be repeated"},
                      holds_flag(),
                      proxy_flag(),
                      json_option()},
          .example =
              "tutti join ~/tutti --broker tcp://broker.example.org:7470 --broker-key \"$KEY\" --user alice",
          .run = join_federation};
}

}  // namespace tutti::cli
