// At a site that grants reservations: which of them a demand may use, and why none serves.
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "agent/ledger/probe_handler.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

bool holds_licenses(const GrantedReservation& reservation, const Amounts& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& license) {
    const auto held = reservation.licenses.find(license.first);
    return held != reservation.licenses.end() && held->second >= license.second;
  });
}

// Ends a sentence with a few of the reservations.
std::string list_of(std::span<const GrantedReservation* const> reservations) {
  constexpr std::size_t most_listed = 4;
  std::vector<std::string> texts;
  for (const GrantedReservation* each : reservations.first(std::min(reservations.size(), most_listed)))
    texts.push_back(describe(*each));
  if (reservations.size() > most_listed) texts.emplace_back("there are more");
  return texts.empty() ? "" : fmt::format(" ({})", fmt::join(texts, "; "));
}

}  // namespace

std::optional<std::string> ProbeHandler::account_in(const GrantedReservation& reservation,
                                                    const std::string& account, const Demand& demand) const {
  calendar_.budget().spend(steps_for_a_verdict);
  const auto& rules = calendar_.site().rules;
  return rules ? rules->account_in_reservation(account, demand, reservation.name) : "";
}

std::vector<const GrantedReservation*> ProbeHandler::reservations_open_to(const std::string& account,
                                                                          const Demand& demand) const {
  std::vector<const GrantedReservation*> open;
  for (const GrantedReservation& reservation : calendar_.site().granted) {
    const std::string& named = demand.request.reservation;
    if ((named.empty() || named == reservation.name) && account_in(reservation, account, demand))
      open.push_back(&reservation);
  }
  return open;
}

std::optional<std::string> ProbeHandler::check_named_reservation(const std::string& account,
                                                                 Demand demand) const {
  if (!reservations_open_to(account, demand).empty()) return std::nullopt;
  const std::string name = std::exchange(demand.request.reservation, "");
  if (!settings_.granted)
    return fmt::format("needs the reservation {}, and the agent there does not have holds = \"granted\"",
                       name);
  const std::string billed = demand.billing.value_or(Billing{}).account;
  return fmt::format("needs the reservation {}, and the site grants none of that name to {}{}{}", name,
                     account, billed.empty() ? "" : " under the account " + billed,
                     list_of(reservations_open_to(account, demand)));
}

// A reservation's nodes need not be in the site's default partition.
void ProbeHandler::choose_partition_of_a_reservation(const std::string& account, Demand& demand) const {
  if (!demand.request.partition.empty()) return;
  const Matcher& matcher = calendar_.matcher();
  std::vector<std::string> partitions{calendar_.site().default_partition};
  for (const PartitionSpec& partition : matcher.graph().partitions()) partitions.push_back(partition.name);
  const auto is_usable = [&](const Demand& tried) {
    const auto& allowed = settings_.limits.partitions;
    if ((!allowed.empty() && std::ranges::count(allowed, tried.request.partition) == 0) ||
        matcher.unsatisfiable({&tried, 1}))
      return false;
    const Size size = matcher.charge(tried).least;
    return !verdict_on(account, tried, size).refusal && !check_length(account, tried, size);
  };

  for (const std::string& partition : partitions) {
    Demand anywhere = demand;
    anywhere.request.partition = partition;
    for (const GrantedReservation* reservation : reservations_open_to(account, anywhere)) {
      if (!reservation->partition.empty() && reservation->partition != partition) continue;
      Demand tried = anywhere;
      tried.billing = {*account_in(*reservation, account, tried), tried.billing.value_or(Billing{}).qos};
      constrain(tried.request, {.op = Constraint::Op::ranks, .values = {reservation->ranks}});
      if (reservation->times.front().length() <= demand.length || !is_usable(tried)) continue;
      demand.request.partition = partition;
      return;
    }
  }
}

// If they all need the same account of the user's, the site's limits are those of that account.
std::vector<std::string> ProbeHandler::choose_reservations(const std::string& account, Demand& demand) const {
  std::vector<std::string> names;
  std::set<std::string> accounts;
  for (const GrantedReservation* reservation : reservations_open_to(account, demand)) {
    const bool in_partition =
        reservation->partition.empty() || reservation->partition == demand.request.partition;
    if (!in_partition || !holds_licenses(*reservation, demand.request.licenses)) continue;
    names.push_back(reservation->name);
    accounts.insert(*account_in(*reservation, account, demand));
  }
  if (accounts.size() == 1 && demand.billing) demand.billing->account = *accounts.begin();
  return names;
}

std::optional<peer::Obstacle> ProbeHandler::find_lack_of_reservation(std::span<const Demand> demands,
                                                                     Time start) const {
  const Time opens = calendar_.site_matcher(demands).next_start_in_reservations(start);
  if (opens == start) return std::nullopt;
  if (opens < never)
    return peer::Obstacle{ReasonCode::no_reservation, "no granted reservation that suits it is open"};
  std::vector<const GrantedReservation*> usable;
  for (const GrantedReservation& reservation : calendar_.site().granted) {
    const auto may_use = [&](const Demand& demand) {
      return std::ranges::count(*demand.reservations, reservation.name) > 0;
    };
    if (std::ranges::any_of(demands, may_use)) usable.push_back(&reservation);
  }
  return peer::Obstacle{
      ReasonCode::no_reservation,
      fmt::format(
          "the site grants no reservation that {}{}; `tutti windows` says what to ask for",
          usable.empty() ? "it may use" : "has the nodes and the time for it, with starting and stopping",
          list_of(usable))};
}

}  // namespace tutti::agent
