#include "broker/scheduler/feasibility.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "broker/clusters/suitability.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

Size size_of(const MinimumSize& minimum) {
  return {std::max<std::int64_t>(minimum.whole_nodes, minimum.cores > 0 ? 1 : 0),
          std::max(minimum.cores, minimum.whole_nodes), minimum.gpus};
}

// What the parts that run throughout the job count for. That is known exactly for a part that has been placed
// and has no choice of cluster; for any other it is a lower bound.
Size least_size(const JobSpec& spec, const Placement* placement) {
  Size least;
  for (std::size_t index = 0; index < spec.parts.size(); ++index) {
    const PartSpec& part = spec.parts[index];
    if (length_of(part, *spec.duration) != *spec.duration) continue;
    const bool exact = placement != nullptr && part.clusters.size() == 1 && !part.split;
    least += exact ? std::ranges::find(placement->parts, index, &PlacedPart::part)->charge.most
                   : size_of(minimum_size_of(part.request));
  }
  return least;
}

}  // namespace

Job hypothetical_job(const std::string& user, std::shared_ptr<const JobSpec> spec,
                     const Feasibility& feasibility) {
  Job job;
  job.user = user;
  job.spec = std::move(spec);
  feasibility.apply_to(job);
  return job;
}

struct FeasibilityChecker::Check {
  std::string user;
  std::shared_ptr<const JobSpec> spec;
  std::function<void(Feasibility)> done;
  Instant give_up_at;
  Feasibility result;
  std::vector<std::string> unanswered;  // clusters that were asked in vain
};

void FeasibilityChecker::check_feasible(const std::string& user, const std::shared_ptr<const JobSpec>& spec,
                                        std::function<void(Feasibility)> done, Instant give_up_at) {
  run(std::make_shared<Check>(Check{user, spec, std::move(done), give_up_at}));
}

// The check runs again without any cluster that does not answer, and once more on the smallest nodes if the
// job might be within its limits there. Last, it tries the clusters that lack a script's commands.
void FeasibilityChecker::run(const std::shared_ptr<Check>& check) {
  Feasibility& result = check->result;
  auto needs = needs_of(*check->spec, federation_);
  const auto answerable = without_unanswerable_parts(*check, needs);
  result.least = least_size(*check->spec, nullptr);

  SearchRequest request = finder_.request_for(hypothetical_job(check->user, answerable, result),
                                              clusters_to_ask(federation_, needs, clock_.now()));
  request.goal = SearchRequest::Goal::feasibility;
  request.last_start = request.deadline = never;
  if (!result.fully_checked) {
    // The parts that were left out may make up the queue's minimum, and they count towards its maximum.
    request.min_size = {};
    if (auto violation = find_size_violation(result.least, {}, request.max_size, answerable->queue))
      result.refusal = reason_from({*std::move(violation)});
  }
  if (result.refusal) return check->done(result);

  finder_.search(std::move(request), {.for_a_request = for_requests_, .give_up_at = check->give_up_at},
                 [this, check](const WindowSearch& search) {
                   const SearchResult& found = search.result();
                   if (!found.placements.empty()) {
                     if (check->result.fully_checked)
                       check->result.least = least_size(*check->spec, &found.placements.front());
                   } else if (!found.unanswered.empty()) {
                     check->unanswered.insert(check->unanswered.end(), found.unanswered.begin(),
                                              found.unanswered.end());
                     return run(check);
                   } else if (found.nodes_differ && !std::exchange(check->result.smallest_nodes, true)) {
                     return run(check);
                   } else if (keeps_off_some_cluster(*check->spec) &&
                              !std::exchange(check->result.forgoes_commands, true)) {
                     check->result.smallest_nodes = false;
                     return run(check);
                   } else {
                     check->result.refusal = reason_from(found.blockers);
                     check->result.refusal->text += named_only_hint(federation_, *check->spec);
                   }
                   check->done(check->result);
                 });
}

bool FeasibilityChecker::keeps_off_some_cluster(const JobSpec& spec) const {
  return std::ranges::any_of(
      spec.parts, [this](const PartSpec& part) { return has_choice_of_commands(federation_, part); });
}

// Leaves the parts that might use a cluster that cannot be asked out of the description, and out of `needs`.
std::shared_ptr<const JobSpec> FeasibilityChecker::without_unanswerable_parts(
    Check& check, std::vector<PartNeeds>& needs) const {
  const auto is_away = [&](const Cluster& cluster) {
    return cluster.enrolled && (!cluster.up || cluster.is_lagging(clock_.now()) ||
                                std::ranges::find(check.unanswered, cluster.name) != check.unanswered.end());
  };
  check.result.fully_checked = !any_cluster(federation_, needs, is_away);
  if (check.result.fully_checked) return check.spec;

  JobSpec rest = *check.spec;
  rest.links.clear();
  for (std::size_t part = needs.size(); part-- > 0;) {
    if (!any_cluster(federation_, needs[part], is_away)) continue;
    if (auto blocker = outgrows_every_cluster(rest.parts[part], needs[part]))
      check.result.refusal = reason_from({*std::move(blocker)});
    rest.parts.erase(rest.parts.begin() + static_cast<std::ptrdiff_t>(part));
    needs.erase(needs.begin() + static_cast<std::ptrdiff_t>(part));
  }
  return std::make_shared<const JobSpec>(std::move(rest));
}

// Judges by the sizes that the clusters last reported. A cluster that has never reported might hold anything.
std::optional<Blocker> FeasibilityChecker::outgrows_every_cluster(const PartSpec& part,
                                                                  const PartNeeds& needs) const {
  const auto may_hold = [&](const Cluster& cluster) {
    const Size& size = cluster.inventory.size;
    return cluster.enrolled && (size.nodes == 0 || size.covers(size_of(needs.minimum)));
  };
  if (needs.split || any_cluster(federation_, needs, may_hold)) return std::nullopt;
  return Blocker{
      part.name, "", ReasonCode::too_big,
      fmt::format("part {} is too big for {}{}", part.name,
                  part.clusters.empty() ? "every cluster" : "cluster ", fmt::join(part.clusters, ", "))};
}

}  // namespace tutti::broker
