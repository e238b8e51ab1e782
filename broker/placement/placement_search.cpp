#include "broker/placement/placement_search.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

constexpr std::int64_t steps_for_a_small_job = 100'000;
constexpr std::int64_t steps_for_a_large_job = 2'000;
constexpr std::size_t most_causes = 8;

std::int64_t nodes_of(const PartSpec& split_part) { return split_part.request.resources[0].count.min; }

}  // namespace

PlacementSearch::Result PlacementSearch::search(const SearchRequest& request, ProbeCache& cache,
                                                const Target& target) {
  PlacementSearch arrangement(request, cache, target);
  if (arrangement.may_begin()) arrangement.seat_from(0);
  return std::move(arrangement.result_);
}

PlacementSearch::PlacementSearch(const SearchRequest& request, ProbeCache& cache, const Target& target)
    : request_(request),
      spec_(*request.shape.spec),
      cache_(cache),
      target_(target),
      groups_(cache.roots()),
      options_(cache.roamers().size()),
      steps_left_(cache.is_exhaustive() ? steps_for_a_small_job : steps_for_a_large_job) {}

bool PlacementSearch::is_ruled_out(const PartGroup& group) const {
  if (group.members.empty() || !group.known_at(target_.start)) return false;
  if (!group.is_elastic()) return group.end_from(target_.start) < target_.end;
  return group.capacity_at(target_.start) < spec_.parts[group.members.back().part].split->min_nodes;
}

bool PlacementSearch::fail(Cause cause) {
  auto& causes = result_.causes;
  if (causes.size() < most_causes && std::ranges::find(causes, cause) == causes.end())
    causes.push_back(cause);
  return false;
}

// The checks that need no search. All of them run, so that every obstacle is noted.
bool PlacementSearch::may_begin() {
  std::vector<LimitUse> claims;
  const Interval whole{target_.start, target_.end};
  request_.limits->add_job_use(whole, claims);
  request_.limits->add_part_use(request_.least, whole, claims);
  if (const LimitFit budget = fit(claims); !budget) fail(cause::OverLimit{budget.exceeded, budget.for_good});

  for (const std::size_t part : cache_.stranded()) fail(cause::NoCluster{part});
  for (const PartGroup* root : groups_) {
    if (is_ruled_out(*root)) fail(cause::NoRoom{root});
  }
  for (std::size_t roamer = 0; roamer < options_.size(); ++roamer) list_options(roamer);
  if (!result_.causes.empty()) return false;

  for (const PartGroup* root : groups_) {
    for (std::size_t member = 0; member < root->members.size(); ++member) {
      seats_.push_back({root->members[member].part, root->cluster, 0, member});
      if (!links_could_reach(seats_.back())) return false;
    }
  }
  return true;
}

void PlacementSearch::list_options(std::size_t roamer) {
  const auto& [part, twin_of, options] = cache_.roamers()[roamer];
  if (twin_of != part) {
    options_[roamer] = options_[roamer - 1];
    return;
  }
  std::ranges::copy_if(options, std::back_inserter(options_[roamer]),
                       [&](const PartGroup* option) { return !is_ruled_out(*option); });
  if (!options_[roamer].empty()) return;
  if (spec_.parts[part].split) fail(cause::CannotSplit{part});
  std::vector<const PartGroup*> soonest(std::min<std::size_t>(options.size(), 3));
  std::ranges::partial_sort_copy(options, soonest, {}, &PartGroup::first_start, &PartGroup::first_start);
  for (const PartGroup* option : soonest) fail(cause::NoRoom{option});
}

bool PlacementSearch::seat_from(std::size_t roamer) {
  if (--steps_left_ < 0) {
    result_.exact = false;
    return true;
  }
  if (roamer == options_.size()) return conclude();
  return spec_.parts[cache_.roamers()[roamer].part].split ? seat_split(roamer) : seat_whole(roamer);
}

template <class Then>
bool PlacementSearch::try_seat(std::size_t part, PartGroup* group, Then then) {
  if (is_ruled_out(*group)) return fail(cause::NoRoom{group});
  seats_.push_back({part, group->cluster, group->members.back().nodes, group->members.size() - 1});
  groups_[group->cluster] = group;
  if (links_could_reach(seats_.back()) && then()) return true;
  groups_[group->cluster] = group->parent;
  seats_.pop_back();
  return false;
}

bool PlacementSearch::seat_whole(std::size_t roamer) {
  const auto& [part, twin_of, all_options] = cache_.roamers()[roamer];
  std::span<PartGroup* const> options = options_[roamer];
  // Twins with no links to tell them apart need be tried in one order only.
  if (twin_of != part && spec_.links.empty()) {
    options = {std::ranges::find(options, seats_.back().cluster, &PartGroup::cluster), options.end()};
  }
  for (const bool known : {true, false}) {
    for (const PartGroup* option : options) {
      PartGroup* group = cache_.with(groups_[option->cluster], {twin_of});
      if (group->known_at(target_.start) != known) continue;
      if (!group->answer && !target_.crowd) {
        result_.exact = false;
      } else if (try_seat(part, group, [&] { return seat_from(roamer + 1); })) {
        return true;
      }
    }
  }
  return false;
}

bool PlacementSearch::seat_split(std::size_t roamer) {
  const std::size_t index = cache_.roamers()[roamer].part;
  const PartSpec& part = spec_.parts[index];
  std::vector<Share> shares;
  for (const PartGroup* alone : options_[roamer]) {
    PartGroup* group = cache_.with(groups_[alone->cluster], {index, PartGroup::elastic});
    const PartGroup* bound = group->known_at(target_.start) ? group : alone;
    const auto most = bound->known_at(target_.start) ? bound->capacity_at(target_.start) : nodes_of(part);
    if (most >= part.split->min_nodes) shares.push_back({group, std::min(most, nodes_of(part))});
  }
  std::ranges::stable_sort(shares, std::greater{}, &Share::most);

  auto most_pieces = std::min({shares.size(), target_.most_pieces - pieces_,
                               static_cast<std::size_t>(nodes_of(part) / part.split->min_nodes)});
  if (part.split->max_clusters > 0)
    most_pieces = std::min<std::size_t>(most_pieces, part.split->max_clusters);
  // Each choice of clusters is tried with one division of the nodes, which a later split part may not suit.
  if (roamer + 1 < options_.size()) result_.exact = false;
  std::vector<Share> chosen;
  for (std::size_t count = 1; count <= most_pieces; ++count) {
    if (choose_shares(roamer, shares, chosen, count)) return true;
  }
  return result_.causes.empty() && fail(cause::CannotSplit{index});
}

bool PlacementSearch::choose_shares(std::size_t roamer, std::span<const Share> rest,
                                    std::vector<Share>& chosen, std::size_t count) {
  const auto total = [](std::span<const Share> shares) {
    std::int64_t sum = 0;
    for (const Share& share : shares) sum += share.most;
    return sum;
  };
  const auto nodes = nodes_of(spec_.parts[cache_.roamers()[roamer].part]);
  if (count == 0) {
    // Under a limit on cores or GPUs, the other way round may count for less.
    const bool limited =
        chosen.size() > 1 && (!request_.limits->entries.empty() || request_.max_size != Limits{});
    return seat_shares(roamer, chosen, nodes) ||
           (limited && seat_shares(roamer, std::vector(chosen.rbegin(), chosen.rend()), nodes));
  }
  for (; rest.size() >= count && total(chosen) + total(rest.first(count)) >= nodes; rest = rest.subspan(1)) {
    if (--steps_left_ < 0) return seat_from(roamer);
    chosen.push_back(rest.front());
    if (choose_shares(roamer, rest.subspan(1), chosen, count - 1)) return true;
    chosen.pop_back();
  }
  return false;
}

// The first takes all that it can, leaving the others at least their minimum.
bool PlacementSearch::seat_shares(std::size_t roamer, std::span<const Share> shares, std::int64_t nodes) {
  if (shares.empty()) return seat_from(roamer + 1);
  const std::size_t part = cache_.roamers()[roamer].part;
  const auto [elastic, most] = shares.front();
  const auto taken = std::min(most, nodes - (std::ssize(shares) - 1) * spec_.parts[part].split->min_nodes);
  const bool guessed = !elastic->known_at(target_.start);
  if (guessed) unmeasured_.push_back(elastic);
  PartGroup* seated = cache_.with(elastic->parent, {part, taken});
  // That a guess is too high says nothing of a smaller share.
  if (guessed && is_ruled_out(*seated)) {
    result_.doubts = unmeasured_;
    return true;
  }
  ++pieces_;
  if (try_seat(part, seated, [&] { return seat_shares(roamer, shares.subspan(1), nodes - taken); }))
    return true;
  --pieces_;
  if (guessed) unmeasured_.pop_back();
  return false;
}

bool PlacementSearch::conclude() {
  result_.doubts = unmeasured_;
  for (PartGroup* group : groups_) {
    if (group->members.empty() || group->known_at(target_.start)) continue;
    // Its subsets too: one that does not fit rules out many groups at once.
    for (PartGroup* subset = group; subset != nullptr; subset = subset->parent) {
      if (!subset->members.empty() && !subset->known_at(target_.start)) result_.doubts.push_back(subset);
    }
  }
  if (!result_.doubts.empty()) return true;

  std::vector<Seat> seats = seats_;
  std::ranges::stable_sort(seats, {}, &Seat::part);
  Placement placement = lay_out(seats);
  if (!within_limits(placement, seats)) return false;
  result_.placement = std::move(placement);
  return true;
}

Placement PlacementSearch::lay_out(std::span<const Seat> seats) const {
  Placement placement{.window = {target_.start}};
  for (const auto& [part, cluster, nodes, member] : seats) {
    const PartGroup& group = *groups_[cluster];
    placement.parts.push_back({part, request_.clusters[cluster].name, nodes, group.answer->charges[member]});
    placement.window.end = std::min(placement.window.end, group.end_from(target_.start));
    if (!spec_.parts[part].duration) {
      placement.longest = std::min(placement.longest, group.answer->longest + spec_.parts[part].offset);
    }
    if (request_.clusters[cluster].estimated) {
      placement.placeholders_start = std::max(placement.placeholders_start, group.first_start);
    }
  }
  return placement;
}

// As the window must reach `end`, each part must be able to run on by as much as that passes the job's own.
Interval PlacementSearch::stretch_of(std::size_t part) const {
  const PartSpec& wanted = spec_.parts[part];
  return {target_.start + wanted.offset,
          target_.end - *spec_.duration + wanted.offset + length_of(wanted, *spec_.duration)};
}

LimitFit PlacementSearch::fit(std::span<const LimitUse> claims) const {
  return request_.goal == SearchRequest::Goal::feasibility ? check_fit_alone(claims)
                                                           : check_fit(claims, target_.horizon);
}

bool PlacementSearch::within_limits(Placement& placement, std::span<const Seat> seats) {
  Size least;
  Size most;
  std::vector<LimitUse> claims;
  request_.limits->add_job_use({target_.start, target_.end}, claims);
  for (const PlacedPart& piece : placement.parts) {
    least += piece.charge.least;
    most += piece.charge.most;
    request_.limits->add_part_use(piece.charge.most, stretch_of(piece.part), claims);
  }
  if (find_size_violation(most, {}, request_.max_size, spec_.queue)) return fail(cause::WrongSize{most});
  if (find_size_violation(least, request_.min_size, {}, spec_.queue)) return fail(cause::WrongSize{least});
  // A job that would stretch can do so only as far as its sites allow.
  if (placement.longest < request_.longest &&
      (request_.goal == SearchRequest::Goal::earliest || spec_.prefer == Preference::longest)) {
    placement.window.end =
        std::min(placement.window.end, target_.start + std::max(placement.longest, *spec_.duration));
    if (placement.window.end < target_.end) return false;
  }
  if (!route_links(placement, seats, claims)) return false;
  const LimitFit room = fit(claims);
  if (!room) return fail(cause::OverLimit{room.exceeded, room.for_good});
  placement.window.end = std::min(placement.window.end, after(target_.end, room.slack));
  return true;
}

bool PlacementSearch::route_links(Placement& placement, std::span<const Seat> seats,
                                  std::vector<LimitUse>& claims) {
  const Network& network = request_.quotas->network();
  const bool feasibility = request_.goal == SearchRequest::Goal::feasibility;
  for (std::size_t index = 0; index < spec_.links.size(); ++index) {
    const LinkSpec& link = spec_.links[index];
    for (std::size_t from = 0; from < seats.size(); ++from) {
      if (spec_.parts[seats[from].part].name != link.from) continue;
      for (std::size_t to = link.from == link.to ? from + 1 : 0; to < seats.size(); ++to) {
        if (spec_.parts[seats[to].part].name != link.to) continue;
        const Interval during = link_interval(stretch_of(seats[from].part), stretch_of(seats[to].part));
        auto hops = network.route(placement.parts[from].cluster, placement.parts[to].cluster, link, during,
                                  claims, feasibility);
        if (!hops) {
          // Links are routed one after another, and another order might have left room.
          if (!placement.routes.empty()) result_.exact = false;
          return fail(cause::NoRoute{index, seats[from].cluster, seats[to].cluster, feasibility});
        }
        if (link.bits_per_second == 0 || hops->empty()) continue;
        for (const auto& hop : *hops) claims.push_back({network.hop(hop), link.bits_per_second, during});
        placement.routes.push_back({static_cast<std::int64_t>(from), static_cast<std::int64_t>(to),
                                    link.bits_per_second, *std::move(hops)});
      }
    }
  }
  return true;
}

bool PlacementSearch::links_could_reach(const Seat& seat) {
  const std::string& name = spec_.parts[seat.part].name;
  for (std::size_t index = 0; index < spec_.links.size(); ++index) {
    const LinkSpec& link = spec_.links[index];
    if (link.from != name && link.to != name) continue;
    for (const Seat& other : seats_) {
      if (spec_.parts[other.part].name == (link.from == name ? link.to : link.from) &&
          !request_.quotas->network().route(request_.clusters[other.cluster].name,
                                            request_.clusters[seat.cluster].name, link, {}, {}, true)) {
        return fail(cause::NoRoute{index, other.cluster, seat.cluster, true});
      }
    }
  }
  return true;
}

}  // namespace tutti::broker
