#include "broker/placement/placement_search.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

constexpr std::int64_t choices_for_a_small_job = 100'000;
constexpr std::int64_t choices_for_a_large_job = 2'000;

// What the pieces of a search cost, in steps of work.
constexpr std::size_t steps_a_search = 50;
constexpr std::size_t steps_a_choice = 8;
constexpr std::size_t steps_a_limit_use = 20;
constexpr std::size_t steps_a_hop = 40;

constexpr std::size_t most_causes = 8;

std::int64_t nodes_of(const PartSpec& split_part) { return split_part.request.resources[0].count.min; }

}  // namespace

PlacementResult PlacementSearch::search(const SearchRequest& request, ProbeCache& cache,
                                        const PlacementTarget& target) {
  PlacementSearch searcher(request, cache, target);
  if (searcher.passes_quick_checks()) searcher.assign_from(0);
  searcher.result_.steps = searcher.budget_.spent();
  searcher.result_.exhausted = searcher.budget_.is_spent() && !searcher.result_.placement;
  searcher.result_.exact &= !searcher.result_.exhausted;
  return std::move(searcher.result_);
}

PlacementSearch::PlacementSearch(const SearchRequest& request, ProbeCache& cache,
                                 const PlacementTarget& target)
    : request_(request),
      spec_(*request.shape.spec),
      cache_(cache),
      target_(target),
      groups_(cache.roots()),
      options_(cache.flexible_parts().size()),
      choices_left_(cache.is_exhaustive() ? choices_for_a_small_job : choices_for_a_large_job),
      budget_(steps_at_a_stretch) {
  budget_.spend(steps_a_search + steps_a_choice * (groups_.size() + spec_.parts.size()));
}

bool PlacementSearch::must_give_up() {
  budget_.spend(steps_a_choice);
  if (--choices_left_ >= 0 && !budget_.is_spent()) return false;
  result_.exact = false;
  return true;
}

bool PlacementSearch::is_ruled_out(const PartGroup& group) const {
  if (group.members.empty() || !group.known_at(target_.start)) return false;
  if (!group.asks_capacity()) return group.end_from(target_.start) < target_.end;
  return group.capacity_at(target_.start) < spec_.parts[group.members.back().part].split->min_nodes;
}

bool PlacementSearch::fail(Cause cause) {
  auto& causes = result_.causes;
  if (causes.size() < most_causes && std::ranges::find(causes, cause) == causes.end())
    causes.push_back(cause);
  return false;
}

// Runs the checks that need no search. One failure does not stop the checks of limits and clusters, so that
// every obstacle is noted.
bool PlacementSearch::passes_quick_checks() {
  std::vector<LimitUse> uses;
  const Interval whole{target_.start, target_.end};
  request_.limits->add_job_use(whole, uses);
  request_.limits->add_part_use(request_.least, whole, uses);
  if (const LimitFit limits = fit(uses); !limits) fail(cause::OverLimit{limits.exceeded, limits.permanent});

  for (const std::size_t part : cache_.parts_without_cluster()) fail(cause::NoCluster{part});
  for (const PartGroup* root : groups_) {
    if (is_ruled_out(*root)) fail(cause::NoRoom{root});
  }
  for (std::size_t flexible = 0; flexible < options_.size(); ++flexible) list_options(flexible);
  if (!result_.causes.empty()) return false;

  for (const PartGroup* root : groups_) {
    for (std::size_t member = 0; member < root->members.size(); ++member) {
      assignments_.push_back({root->members[member].part, root->cluster, 0, member});
      if (!links_have_routes(assignments_.back())) return false;
    }
  }
  return true;
}

void PlacementSearch::list_options(std::size_t flexible) {
  const auto& [part, first_identical, options] = cache_.flexible_parts()[flexible];
  budget_.spend(2 * options.size());
  if (first_identical != part) {
    options_[flexible] = options_[flexible - 1];
    return;
  }
  std::ranges::copy_if(options, std::back_inserter(options_[flexible]),
                       [&](const PartGroup* option) { return !is_ruled_out(*option); });
  if (!options_[flexible].empty()) return;
  if (spec_.parts[part].split) fail(cause::CannotSplit{part});
  std::vector<const PartGroup*> soonest(std::min<std::size_t>(options.size(), 3));
  std::ranges::partial_sort_copy(options, soonest, {}, &PartGroup::first_start, &PartGroup::first_start);
  for (const PartGroup* option : soonest) fail(cause::NoRoom{option});
}

bool PlacementSearch::assign_from(std::size_t flexible) {
  if (must_give_up()) return true;
  if (flexible == options_.size()) return conclude();
  return spec_.parts[cache_.flexible_parts()[flexible].part].split ? assign_split(flexible)
                                                                   : assign_unsplit(flexible);
}

template <class Then>
bool PlacementSearch::try_assignment(std::size_t part, PartGroup* group, Then then) {
  if (is_ruled_out(*group)) return fail(cause::NoRoom{group});
  assignments_.push_back({part, group->cluster, group->members.back().nodes, group->members.size() - 1});
  groups_[group->cluster] = group;
  if (links_have_routes(assignments_.back()) && then()) return true;
  groups_[group->cluster] = group->parent;
  assignments_.pop_back();
  return false;
}

bool PlacementSearch::assign_unsplit(std::size_t flexible) {
  const auto& [part, first_identical, all_options] = cache_.flexible_parts()[flexible];
  std::span<PartGroup* const> options = options_[flexible];
  // Identical parts are interchangeable unless links tell them apart, so only one order of them is tried.
  if (first_identical != part && spec_.links.empty()) {
    options = {std::ranges::find(options, assignments_.back().cluster, &PartGroup::cluster), options.end()};
  }
  // A large job first tries what needs no further probe. A small one keeps to the clusters' order, so that
  // its place does not depend on how its windows were paged.
  for (const bool known : {true, false}) {
    for (const PartGroup* option : options) {
      PartGroup* group = cache_.group_with(groups_[option->cluster], {first_identical});
      budget_.spend(2 + group->members.size() / 8);
      if ((cache_.is_exhaustive() || group->known_at(target_.start)) != known) continue;
      if (!group->answer && !target_.may_combine_unprobed) {
        result_.exact = false;
      } else if (try_assignment(part, group, [&] { return assign_from(flexible + 1); })) {
        return true;
      }
    }
  }
  return false;
}

bool PlacementSearch::assign_split(std::size_t flexible) {
  const std::size_t index = cache_.flexible_parts()[flexible].part;
  const PartSpec& part = spec_.parts[index];
  std::vector<SplitShare> shares;
  budget_.spend(steps_a_choice * options_[flexible].size());
  for (const PartGroup* alone : options_[flexible]) {
    PartGroup* group = cache_.group_with(groups_[alone->cluster], {index, PartGroup::any_count});
    const PartGroup* bound = group->known_at(target_.start) ? group : alone;
    const auto most = bound->known_at(target_.start) ? bound->capacity_at(target_.start) : nodes_of(part);
    if (most >= part.split->min_nodes) shares.push_back({group, std::min(most, nodes_of(part))});
  }
  std::ranges::stable_sort(shares, std::greater{}, &SplitShare::most);

  auto most_shares = std::min({shares.size(), target_.most_shares - share_count_,
                               static_cast<std::size_t>(nodes_of(part) / part.split->min_nodes)});
  if (part.split->max_clusters > 0)
    most_shares = std::min<std::size_t>(most_shares, part.split->max_clusters);
  // Each choice of clusters is tried with only two divisions of the nodes, and a later split part
  // might have needed another.
  if (flexible + 1 < options_.size()) result_.exact = false;
  std::vector<SplitShare> chosen;
  for (std::size_t count = 1; count <= most_shares; ++count) {
    if (choose_shares(flexible, shares, chosen, count)) return true;
  }
  return result_.causes.empty() && fail(cause::CannotSplit{index});
}

bool PlacementSearch::choose_shares(std::size_t flexible, std::span<const SplitShare> rest,
                                    std::vector<SplitShare>& chosen, std::size_t count) {
  const auto total = [](std::span<const SplitShare> shares) {
    std::int64_t sum = 0;
    for (const SplitShare& share : shares) sum += share.most;
    return sum;
  };
  const auto nodes = nodes_of(spec_.parts[cache_.flexible_parts()[flexible].part]);
  if (count == 0) {
    // Filling the clusters in the reverse order may leave room for a later split part. And nodes differ
    // between clusters, so it may count for less under a limit on cores or GPUs.
    const bool order_matters =
        chosen.size() > 1 && (flexible + 1 < options_.size() || !request_.limits->entries.empty() ||
                              request_.max_size != Limits{});
    return assign_shares(flexible, chosen, nodes) ||
           (order_matters && assign_shares(flexible, std::vector(chosen.rbegin(), chosen.rend()), nodes));
  }
  for (; rest.size() >= count && total(chosen) + total(rest.first(count)) >= nodes; rest = rest.subspan(1)) {
    if (must_give_up()) return true;
    chosen.push_back(rest.front());
    if (choose_shares(flexible, rest.subspan(1), chosen, count - 1)) return true;
    chosen.pop_back();
  }
  return false;
}

// Divides the nodes among the shares. The first takes all that it can, leaving each of the others at
// least the split's minimum.
bool PlacementSearch::assign_shares(std::size_t flexible, std::span<const SplitShare> shares,
                                    std::int64_t nodes) {
  if (shares.empty()) return assign_from(flexible + 1);
  const std::size_t part = cache_.flexible_parts()[flexible].part;
  const auto [capacity_group, most] = shares.front();
  const auto taken = std::min(most, nodes - (std::ssize(shares) - 1) * spec_.parts[part].split->min_nodes);
  const bool guessed = !capacity_group->known_at(target_.start);
  if (guessed) guessed_capacities_.push_back(capacity_group);
  PartGroup* assigned = cache_.group_with(capacity_group->parent, {part, taken});
  // A guessed share that does not fit says nothing about a smaller share, so the real capacity is needed.
  if (guessed && is_ruled_out(*assigned)) {
    result_.groups_to_probe = guessed_capacities_;
    return true;
  }
  ++share_count_;
  if (try_assignment(part, assigned,
                     [&] { return assign_shares(flexible, shares.subspan(1), nodes - taken); }))
    return true;
  --share_count_;
  if (guessed) guessed_capacities_.pop_back();
  return false;
}

bool PlacementSearch::conclude() {
  budget_.spend(groups_.size() + steps_a_limit_use * assignments_.size());
  result_.groups_to_probe = guessed_capacities_;
  for (PartGroup* group : groups_) {
    if (group->members.empty() || group->known_at(target_.start)) continue;
    // The group's subsets are probed too, because a subset that does not fit rules out many groups at once.
    for (PartGroup* subset = group; subset != nullptr; subset = subset->parent) {
      if (!subset->members.empty() && !subset->known_at(target_.start))
        result_.groups_to_probe.push_back(subset);
    }
  }
  if (!result_.groups_to_probe.empty()) return true;

  std::vector<PartAssignment> assignments = assignments_;
  std::ranges::stable_sort(assignments, {}, &PartAssignment::part);
  Placement placement = make_placement(assignments);
  if (!within_limits(placement, assignments)) return false;
  result_.placement = std::move(placement);
  return true;
}

Placement PlacementSearch::make_placement(std::span<const PartAssignment> assignments) const {
  Placement placement{.window = {target_.start}};
  for (const auto& [part, cluster, nodes, member] : assignments) {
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

// The interval through which a part must stay within limits. The window must reach the target's end, so the
// part's interval is lengthened by as much as that end is past the job's own.
Interval PlacementSearch::interval_of(std::size_t part) const {
  const PartSpec& wanted = spec_.parts[part];
  return {target_.start + wanted.offset,
          target_.end - *spec_.duration + wanted.offset + length_of(wanted, *spec_.duration)};
}

std::optional<std::vector<std::string>> PlacementSearch::route(const std::string& from, const std::string& to,
                                                               const LinkSpec& link, Interval during,
                                                               std::span<const LimitUse> own, bool alone) {
  const Network& network = request_.quotas->network();
  if (from != to) budget_.spend(network.hop_count() * steps_a_hop + own.size() * steps_a_limit_use);
  return network.route(from, to, link, during, own, alone);
}

LimitFit PlacementSearch::fit(std::span<const LimitUse> uses) {
  budget_.spend(uses.size() * steps_a_limit_use);
  return request_.goal == SearchRequest::Goal::feasibility ? check_fit_alone(uses)
                                                           : check_fit(uses, target_.horizon);
}

bool PlacementSearch::within_limits(Placement& placement, std::span<const PartAssignment> assignments) {
  Size least;
  Size most;
  std::vector<LimitUse> uses;
  request_.limits->add_job_use({target_.start, target_.end}, uses);
  for (const PlacedPart& placed : placement.parts) {
    least += placed.charge.least;
    most += placed.charge.most;
    request_.limits->add_part_use(placed.charge.most, interval_of(placed.part), uses);
  }
  if (find_size_violation(most, {}, request_.max_size, spec_.queue)) return fail(cause::WrongSize{most});
  if (find_size_violation(least, request_.min_size, {}, spec_.queue)) return fail(cause::WrongSize{least});
  // A job with a max-duration can be lengthened only as far as its sites allow.
  if (placement.longest < request_.longest &&
      (request_.goal == SearchRequest::Goal::earliest || spec_.prefer == Preference::longest)) {
    placement.window.end =
        std::min(placement.window.end, target_.start + std::max(placement.longest, *spec_.duration));
    if (placement.window.end < target_.end) return false;
  }
  if (!route_links(placement, assignments, uses)) return false;
  const LimitFit room = fit(uses);
  if (!room) return fail(cause::OverLimit{room.exceeded, room.permanent});
  placement.window.end = std::min(placement.window.end, after(target_.end, room.slack));
  return true;
}

bool PlacementSearch::route_links(Placement& placement, std::span<const PartAssignment> assignments,
                                  std::vector<LimitUse>& uses) {
  const Network& network = request_.quotas->network();
  const bool feasibility = request_.goal == SearchRequest::Goal::feasibility;
  for (std::size_t index = 0; index < spec_.links.size(); ++index) {
    const LinkSpec& link = spec_.links[index];
    for (std::size_t from = 0; from < assignments.size(); ++from) {
      budget_.spend(1);
      if (spec_.parts[assignments[from].part].name != link.from) continue;
      if (budget_.is_spent()) return false;
      budget_.spend(assignments.size());
      for (std::size_t to = link.from == link.to ? from + 1 : 0; to < assignments.size(); ++to) {
        if (spec_.parts[assignments[to].part].name != link.to) continue;
        const Interval during =
            link_interval(interval_of(assignments[from].part), interval_of(assignments[to].part));
        auto hops = route(placement.parts[from].cluster, placement.parts[to].cluster, link, during, uses,
                          feasibility);
        if (!hops) {
          // Links are routed one after another, and another order might have left room.
          if (!placement.routes.empty()) result_.exact = false;
          return fail(cause::NoRoute{index, assignments[from].cluster, assignments[to].cluster, feasibility});
        }
        if (link.bits_per_second == 0 || hops->empty()) continue;
        for (const auto& hop : *hops) uses.push_back({network.hop(hop), link.bits_per_second, during});
        placement.routes.push_back({static_cast<std::int64_t>(from), static_cast<std::int64_t>(to),
                                    link.bits_per_second, *std::move(hops)});
      }
    }
  }
  return true;
}

bool PlacementSearch::links_have_routes(const PartAssignment& assignment) {
  const std::string& name = spec_.parts[assignment.part].name;
  budget_.spend(spec_.links.size());
  for (std::size_t index = 0; index < spec_.links.size(); ++index) {
    const LinkSpec& link = spec_.links[index];
    if (link.from != name && link.to != name) continue;
    if (budget_.is_spent()) return false;
    budget_.spend(assignments_.size());
    for (const PartAssignment& other : assignments_) {
      if (spec_.parts[other.part].name == (link.from == name ? link.to : link.from) &&
          !route(request_.clusters[other.cluster].name, request_.clusters[assignment.cluster].name, link, {},
                 {}, true)) {
        return fail(cause::NoRoute{index, other.cluster, assignment.cluster, true});
      }
    }
  }
  return true;
}

}  // namespace tutti::broker
