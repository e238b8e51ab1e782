#include "agent/backends/slurm/poller.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "agent/backends/slurm/fields.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

void SlurmPoller::invalidate(std::initializer_list<Listing> listings) {
  for (const Listing listing : listings) read_at(listing) = {};
}

// After a failure everything is read again, since the controller may come back with anything changed.
void SlurmPoller::refresh(ReadScope scope) {
  choose(scope);
  try {
    read_due();
  } catch (const std::exception&) {
    read_at_ = {};
    throw;
  }
}

void SlurmPoller::choose(ReadScope scope) {
  using enum Listing;
  const auto expire = [&, now = net::wall_clock()](std::initializer_list<Listing> listings, Millis age) {
    for (const Listing listing : listings) {
      if (now - read_at(listing) >= age) read_at(listing) = {};
    }
  };
  if (scope.jobs) expire({jobs}, Millis{300});
  if (scope.everything) expire({reservations, nodes, jobs}, scope.for_a_hold ? Millis{500} : Seconds{4});
  if (scope.everything || scope.rules) expire({partitions}, Seconds{10});
  if (scope.rules) expire({accounting, licenses}, Seconds{10});
  if (scope.rules && !settings_.granted.empty()) expire({reservations}, Seconds{scope.for_a_hold ? 0 : 2});
  if (!scope.poll) return;

  const Listing oldest =
      std::ranges::min({reservations, nodes, jobs}, {}, [this](Listing each) { return read_at(each); });
  invalidate({oldest});
  // The listings that seldom change are read one at a time, together with the cheapest of the three above.
  if (oldest != reservations) return;
  ++intervals_;
  if (intervals_ % 2 == 0) invalidate({partitions});
  if (intervals_ % 4 == 1) invalidate({accounting});
  if (intervals_ % 24 == 11) invalidate({licenses});
  if (intervals_ % 24 == 23) invalidate({config});
}

void SlurmPoller::read_due() {
  using enum Listing;
  const auto read_if_due = [this](Listing listing) {
    if (read_at(listing) != Instant{}) return false;
    read(listing);
    read_at(listing) = net::wall_clock();
    return true;
  };
  bool changed = false;
  for (const Listing listing : {config, licenses, partitions, accounting, nodes})
    changed |= read_if_due(listing);
  if (changed) snapshot_.update_cluster(this_second(net::wall_clock()));

  // A controller that has forgotten a reservation may have forgotten its job too.
  if (read_if_due(reservations) && snapshot_.lists_a_job_without_its_reservation()) invalidate({jobs});
  // A centre often makes an account and a partition along with the reservation that it grants.
  if (snapshot_.has_new_grants()) {
    invalidate({partitions, accounting});
    for (const Listing listing : {partitions, accounting}) read_if_due(listing);
    snapshot_.update_cluster(this_second(net::wall_clock()));
  }
  if (read_if_due(jobs)) snapshot_.update_jobs(this_second(net::wall_clock()));
}

std::string SlurmPoller::show(const char* what) const {
  return commands_.ask({"scontrol", "--all", "--oneliner", "show", what});
}

void SlurmPoller::read_topology() {
  const SlurmConfig& config = snapshot_.config;
  const std::string listing = config.has_topology || config.has_switches ? show("topology") : "";
  snapshot_.topology = read_slurm_topology(config.has_topology ? listing : "");
  snapshot_.leaf_switches = read_slurm_leaf_switches(listing);
}

void SlurmPoller::read(Listing listing) {
  switch (listing) {
    case Listing::config:
      snapshot_.config = read_slurm_config(commands_.ask({"scontrol", "show", "config"}));
      return read_topology();
    case Listing::licenses:
      snapshot_.licenses = read_slurm_licenses(show("licenses"));
      return;
    case Listing::partitions:
      snapshot_.partitions = read_slurm_partitions(show("partition"));
      return;
    case Listing::accounting:
      return read_accounting();
    case Listing::reservations:
      snapshot_.reservations = read_slurm_reservations(show("reservation"));
      return;
    case Listing::nodes:
      snapshot_.nodes = read_slurm_nodes(show("node"));
      return;
    case Listing::jobs:
      break;
  }
  // The terminator is passed in a variable, since other users can read a command line.
  std::random_device random;
  const std::string terminator = fmt::format("|{:08x}{:08x}", random(), random());
  snapshot_.jobs = read_slurm_jobs(
      commands_.ask({"squeue", "--all", "--noheader", "--states=all", "--sort=i", "--noconvert"},
                    {{"SQUEUE_FORMAT2", squeue_format(terminator)}}),
      terminator);
}

// Slurm goes on scheduling while slurmdbd is down. So does the agent, by the limits that it last read.
void SlurmPoller::read_accounting() {
  if (!lists(snapshot_.config.enforced, "associations") || settings_.accounts.empty())
    return snapshot_.accounting.reset();
  const std::string users = fmt::format("users={}", fmt::join(settings_.accounts, ","));
  const auto from_database = [this](std::vector<std::string> words) {
    words.insert(words.begin(), {"sacctmgr", "--noheader", "--parsable2", "show"});
    return commands_.ask(std::move(words));
  };
  try {
    const std::string associations = from_database({"association", "cluster=" + snapshot_.config.cluster,
                                                    users, std::string(SlurmAccounting::association_format)});
    const std::string qos = from_database({"qos", std::string(SlurmAccounting::qos_format)});
    snapshot_.accounting.emplace(
        commands_.ask({"scontrol", "--oneliner", "show", "assoc_mgr", users, "flags=assoc,qos"}),
        associations, qos);
    accounting_error_.clear();
  } catch (const SiteError& error) {
    if (std::exchange(accounting_error_, error.what()).empty())
      log_warning(fmt::format(
          "cannot read Slurm's accounting, so {}: {}",
          snapshot_.accounting ? "the limits last read stand" : "its limits are not foreseen", error.what()));
  }
}

}  // namespace tutti::agent
