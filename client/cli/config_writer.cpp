#include "client/cli/config_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "core/formats/cluster_source.hpp"
#include "core/formats/toml.hpp"
#include "core/model/text.hpp"
#include "core/net/endpoint.hpp"
#include "core/process/files.hpp"

namespace tutti::cli {
namespace {

namespace fs = std::filesystem;
using client::Role;

constexpr std::string_view broker_template =
    R"(# The broker: tutti-broker --config THIS-FILE. Paths are relative to this file.
# Its public key, for `tutti join --broker-key`, is
#   {key}

listen = {listen}
key-file = "broker.key"
members = "members.toml"
state = "state/broker"
{store}
# log-format = "json"

# Queues, banks, preemption, links and the status page are tables that go below; the manual's policy and
# operations pages list their keys. Validate with --check, and apply with `tutti reload`.
)";

constexpr std::string_view store_template = R"(
# Of the brokers that share this database, one leads and the others stand by. All of them need the same
# broker.key and the same policy, and must see the same folder of users' files, state/broker/files.
store = {}
)";

constexpr std::string_view agent_template =
    R"(# The agent of one cluster: tutti-agent --config THIS-FILE. Paths are relative to this file.
name = "{name}"
source = {source}
{holds}state = "../state/agents/{name}"

{connection}
# How other clusters reach a node.
# address = "{{host}}.{name}.example.org"

# Where parts get folders for their inputs and outputs. The compute nodes must see it too.
{off}scratch = "../scratch/{name}/{{account}}"
# Let a job's parts connect through the broker (`serves`), and its owner work inside it (`exec`, `forward`).
{off}relay = true
{off}interactive = true
# This host's address for its compute nodes; by default its name, and any port.
# node-listen = "login1:7472"

# When true, jobs may run as root or as the agent's own account. That suits a trial, or an agent of your own.
{prefix}allow-shared-account = true

# A `limits` table at the end caps what the federation may hold here: nodes, duration, lead-time, partitions.

# Federation user = local account, or a namespace on Kubernetes. Anyone else is refused.
{prefix}[users]
{users})";

void check_member_name(Role role, const std::string& name) {
  if (const auto problem = find_member_name_error(role, name)) throw InputError(*problem);
}

// The form of source, such as "flux:URI=reservation,placeholder", that has this source's prefix. Empty for a
// local cluster. The build collects the forms from the agent's back ends.
std::string_view live_source_form(const std::string& source) {
  for (const std::string_view form : split(TUTTI_SOURCE_FORMS, ' ')) {
    if (source.starts_with(form.substr(0, form.find(':') + 1))) return form;
  }
  return {};
}

bool is_live(const std::string& source) { return !live_source_form(source).empty(); }

std::string holds_line(const NewCluster& cluster) {
  const std::string_view form = live_source_form(cluster.source);
  if (form.empty()) return "";
  const auto kinds = split(form.substr(form.find('=') + 1), ',');
  if (!cluster.holds.empty() && std::ranges::count(kinds, cluster.holds) == 0)
    throw InputError(
        fmt::format("--holds: the batch system of {} has no reservations to grant", cluster.name));
  return fmt::format("holds = \"{}\"\n", cluster.holds.empty() ? kinds.front() : cluster.holds);
}

// A path is made absolute, since the agent's file is somewhere else.
std::string checked_source(const NewCluster& cluster) {
  const auto& source = cluster.source;
  const std::string prefix = source.substr(0, source.find(':') + 1);
  if (live_source_form(source).starts_with(prefix + "PATH=") && source != prefix) {
    const auto path = fs::absolute(source.substr(prefix.size()));
    if (!exists(path))
      throw InputError(fmt::format("cluster {}: there is no {}", cluster.name, path.string()));
    return prefix + path.string();
  }
  if (is_live(source)) return source;
  if (!cluster.holds.empty())
    throw InputError(fmt::format("--holds is for a batch system, and {} is a local cluster", cluster.name));
  load_cluster(source, cluster.name);
  return is_cluster_shorthand(source) ? source : fs::absolute(source).string();
}

// ZeroMQ listens on addresses rather than names.
std::string listen_url_of(std::string url) {
  constexpr std::string_view by_name = "tcp://localhost:";
  return url.starts_with(by_name) ? url.replace(0, by_name.size(), "tcp://127.0.0.1:") : url;
}

std::string connect_url_of(const std::string& listen) {
  const bool everywhere = listen.starts_with("tcp://*:") || listen.starts_with("tcp://0.0.0.0:") ||
                          listen.starts_with("tcp://[::]:");
  return everywhere ? "tcp://127.0.0.1" + listen.substr(listen.rfind(':')) : listen;
}

}  // namespace

std::string current_account() {
  const auto* account = getpwuid(geteuid());
  if (!account) throw InputError(fmt::format("the user id {} has no account name", geteuid()));
  return account->pw_name;
}

ConfigWriter::ConfigWriter(fs::path folder, std::vector<std::string> broker_urls, std::string broker_key,
                           std::string proxy)
    : folder_(std::move(folder)),
      broker_urls_(std::move(broker_urls)),
      broker_key_(std::move(broker_key)),
      proxy_(std::move(proxy)) {
  for (const std::string& url : broker_urls_) {
    if (const auto problem = net::find_url_error(url)) throw InputError(*problem);
    if (!proxy_.empty() && !url.starts_with("tcp://"))
      throw InputError("only a tcp:// broker can be reached through a proxy");
  }
}

std::string ConfigWriter::connection_text(const std::string& name) const {
  std::vector<std::string> urls(broker_urls_.size());
  std::ranges::transform(broker_urls_, urls.begin(), toml_string);
  return fmt::format("broker = {}\nbroker-key = \"{}\"\nkey-file = \"{}.key\"\n{}",
                     urls.size() == 1 ? urls.front() : fmt::format("[{}]", fmt::join(urls, ", ")),
                     broker_key_, name,
                     proxy_.empty() ? "" : fmt::format("proxy = {}\n", toml_string(proxy_)));
}

std::string ConfigWriter::add_keys(const fs::path& path) {
  return (keys_[folder_ / path] = net::generate_keys()).public_key;
}

std::string ConfigWriter::add_user(const std::string& name) {
  check_member_name(Role::user, name);
  texts_[folder_ / "users" / (name + ".toml")] = fmt::format(
      "# How {} reaches the broker: export TUTTI_CONFIG=THIS-FILE. Paths are relative to this file.\n{}",
      name, connection_text(name));
  return add_keys("users/" + name + ".key");
}

std::string ConfigWriter::add_cluster(const NewCluster& cluster, const std::vector<std::string>& users) {
  check_member_name(Role::cluster, cluster.name);
  std::string mapping = users.empty() ? "# alice = \"asmith\"    # uncomment the line above too\n" : "";
  for (const auto& user : users) check_member_name(Role::user, user);
  for (const auto& user : users)
    mapping += fmt::format("{} = {}\n", toml_key(user), toml_string(current_account()));
  const auto text = fmt::format(
      agent_template, fmt::arg("name", cluster.name),
      fmt::arg("source", toml_string(checked_source(cluster))), fmt::arg("holds", holds_line(cluster)),
      fmt::arg("connection", connection_text(cluster.name)), fmt::arg("prefix", users.empty() ? "# " : ""),
      fmt::arg("users", mapping), fmt::arg("off", cluster.has_streams ? "" : "# "));
  if (!texts_.emplace(folder_ / "agents" / (cluster.name + ".toml"), text).second) {
    throw InputError(fmt::format("the cluster {} is given twice", cluster.name));
  }
  return add_keys("agents/" + cluster.name + ".key");
}

void ConfigWriter::add_brokers(const NewBrokers& brokers, const net::KeyPair& keys, const Members& members) {
  const auto text_for = [&](const std::string& listen) {
    return fmt::format(
        broker_template, fmt::arg("key", keys.public_key),
        fmt::arg("listen", toml_string(listen_url_of(listen))),
        fmt::arg("store",
                 brokers.store.empty() ? "" : fmt::format(store_template, toml_string(brokers.store))));
  };
  texts_[folder_ / "broker.toml"] = text_for(brokers.listen);
  if (!brokers.standby.empty()) texts_[folder_ / "standby.toml"] = text_for(brokers.standby);
  texts_[folder_ / "members.toml"] = members.file_text();
  keys_[folder_ / "broker.key"] = keys;
}

void ConfigWriter::write() const {
  const auto refuse_existing = [](const auto& file) {
    if (exists(symlink_status(file.first)))
      throw InputError(file.first.string() + " exists, and is never overwritten; choose another folder");
  };
  std::ranges::for_each(texts_, refuse_existing);
  std::ranges::for_each(keys_, refuse_existing);
  for (const auto& [path, text] : texts_) {
    create_directories(path.parent_path());
    create_file(path, text, 0600);
  }
  for (const auto& [path, keys] : keys_) net::write_key_file(path, keys);
}

std::string write_federation(const fs::path& folder, const NewBrokers& brokers,
                             const std::vector<NewCluster>& clusters, std::vector<std::string> users,
                             const std::string& proxy) {
  users.emplace_back("admin");
  std::ranges::sort(users);
  users.erase(std::unique(users.begin(), users.end()), users.end());

  const auto keys = net::generate_keys();
  std::vector urls{connect_url_of(brokers.listen)};
  if (!brokers.standby.empty()) urls.push_back(connect_url_of(brokers.standby));
  if (urls.size() > 1 && urls.front() == urls.back())
    throw InputError("--standby needs another address than --listen; name each broker's host");
  ConfigWriter writer(folder, urls, keys.public_key, proxy);
  Members members;
  const auto enroll = [&](const client::Enroll& member) {
    if (const auto refusal = members.enroll(member)) throw InputError(refusal->text);
  };
  for (const auto& user : users) enroll({Role::user, user, writer.add_user(user), user == "admin"});
  for (NewCluster cluster : clusters) {
    cluster.has_streams = true;
    enroll({Role::cluster, cluster.name, writer.add_cluster(cluster, users)});
  }
  writer.add_brokers(brokers, keys, members);
  writer.write();
  return keys.public_key;
}

}  // namespace tutti::cli
