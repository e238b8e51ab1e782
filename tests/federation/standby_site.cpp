#include "tests/federation/standby_site.hpp"

#include <fmt/core.h>

namespace tutti::test {

std::optional<std::string> StandbySite::skip_reason() {
  const auto reason = Host::skip_reason();
  return reason ? reason : Postgres::skip_reason();
}

StandbySite::StandbySite(FederationOptions options) {
  for (const std::size_t index : {0, 1}) {
    const auto there = network.visit(databases.at(index));
    const std::string address = network.address_of(databases.at(index));
    index == 0 ? postgres[0].emplace(address) : postgres[1].emplace(*postgres[0], true, address);
  }
  const auto url_of = [&](const char* broker) {
    return fmt::format("tcp://{}:7470", network.address_of(broker));
  };
  options.init_flags = {"--listen", url_of(brokers[0]), "--standby", url_of(brokers[1])};
  options.store = postgres[0]->url(&*postgres[1]);
  options.has_standby = true;
  options.start = false;
  federation.emplace(options);
  launch_broker(brokers[0]);
  federation->await_leader();
  launch_broker(brokers[1]);
  for (const auto& [cluster, source] : options.clusters) federation->launch(cluster);
  federation->await_clusters();
}

void StandbySite::launch_broker(const std::string& name) {
  const auto there = network.visit(name);
  federation->launch(name);
}

void StandbySite::set_cut_off(const std::string& host, From from, bool is_cut_off) const {
  Words others;
  if (from != From::members) others.assign(databases.begin(), databases.end());
  if (from != From::databases) others.emplace_back(LocalNetwork::hub);
  if (from == From::all) others.insert(others.end(), brokers.begin(), brokers.end());
  for (const std::string& other : others) {
    if (other != host) network.set_partitioned(host, other, is_cut_off);
  }
}

}  // namespace tutti::test
