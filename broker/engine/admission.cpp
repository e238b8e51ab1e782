#include "broker/engine/admission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/screening.hpp"
#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

using client::Refusal;

constexpr std::size_t longest_key = 256;

template <class... Args>
Refusal refusal(fmt::format_string<Args...> text, Args&&... args) {
  return {.text = fmt::format(text, std::forward<Args>(args)...)};
}

std::optional<Refusal> check_clusters(World& world, const JobSpec& spec) {
  for (const PartSpec& part : spec.parts) {
    std::vector<std::string> named = part.clusters;
    for (const auto& [name, landing] : part.per_cluster) named.push_back(name);
    for (const std::string& name : named) {
      if (world.federation.find(name) == nullptr) {
        return refusal("part {} names the cluster {}, which does not exist; `tutti clusters` lists them",
                       part.name, name);
      }
    }
    const auto estimates = [&](const std::string& name) { return world.federation.at(name).estimates(); };
    if (spec.start && !part.clusters.empty() && std::ranges::all_of(part.clusters, estimates)) {
      return refusal("cluster {} holds with placeholders, and cannot promise a start; use not-before",
                     part.clusters[0]);
    }
  }
  return std::nullopt;
}

std::optional<Refusal> check_submitter(World& world, const Caller& caller, const JobSpec& spec) {
  const Bounds& bounds = world.settings.bounds;
  const auto& tally = world.jobs.tally(caller.user);
  if (spec.priority > default_priority && !caller.administrator)
    return refusal("a priority above {} is for administrators", default_priority);
  if (std::ssize(world.jobs.unfinished()) >= bounds.unfinished_jobs ||
      tally.unfinished >= bounds.unfinished_jobs_per_user) {
    return refusal("the broker takes at most {} unfinished jobs, and {} from one user",
                   bounds.unfinished_jobs, bounds.unfinished_jobs_per_user);
  }
  if (spec.start && std::ssize(tally.fixed_starts) >= world.policy().fixed_starts_per_user) {
    return refusal("a user may hold at most {} jobs with a fixed start; use not-before, or cancel one",
                   world.policy().fixed_starts_per_user);
  }
  for (const auto& [kind, id] : spec.dependencies) {
    const Tracked* other = world.jobs.find(id);
    if (other == nullptr) return refusal("its dependency names job {}, which the broker does not have", id);
    if (kind == Dependency::Kind::afterok && is_final(other->state) && other->state != JobState::completed) {
      return refusal("its dependency can never be met: job {} is {}", id, to_word(other->state));
    }
  }
  return std::nullopt;
}

Size floor_size(const MinimumSize& floor) {
  return {std::max<std::int64_t>(floor.whole_nodes, floor.cores > 0 ? 1 : 0),
          std::max(floor.cores, floor.whole_nodes), floor.gpus};
}

// From what a cluster told of its size before it fell silent.
std::optional<Blocker> outgrows_every_cluster(World& world, const PartSpec& part, const Need& need) {
  const auto may_hold = [&](const Cluster& cluster) {
    return cluster.enrolled &&
           (cluster.inventory.size.nodes == 0 || covers(cluster.inventory.size, floor_size(need.floor)));
  };
  if (need.split || any_cluster(world, need, may_hold)) return std::nullopt;
  return Blocker{
      part.name, "", ReasonCode::too_big,
      fmt::format("part {} is too big for {}{}", part.name,
                  part.clusters.empty() ? "every cluster" : "cluster ", fmt::join(part.clusters, ", "))};
}

struct Examination {
  World& world;
  std::string user;
  std::shared_ptr<const JobSpec> spec;
  std::function<void(Vetting)> done;
  Vetting vetting;
  std::vector<std::string> unheard;
};

// Leaves out the parts that might use a cluster that cannot be asked.
std::shared_ptr<const JobSpec> answerable_part(Examination& exam, std::vector<Need>& needs) {
  World& world = exam.world;
  const auto is_away = [&](const Cluster& cluster) {
    return cluster.enrolled && (!cluster.up || cluster.is_lagging(world.now()) ||
                                std::ranges::find(exam.unheard, cluster.name) != exam.unheard.end());
  };
  exam.vetting.complete =
      std::ranges::none_of(needs, [&](const Need& need) { return any_cluster(world, need, is_away); });
  if (exam.vetting.complete) return exam.spec;

  JobSpec rest = *exam.spec;
  rest.links.clear();
  for (std::size_t part = needs.size(); part-- > 0;) {
    if (!any_cluster(world, needs[part], is_away)) continue;
    if (auto blocker = outgrows_every_cluster(world, rest.parts[part], needs[part]))
      exam.vetting.refusal = reason_from({*std::move(blocker)});
    rest.parts.erase(rest.parts.begin() + static_cast<std::ptrdiff_t>(part));
    needs.erase(needs.begin() + static_cast<std::ptrdiff_t>(part));
  }
  return std::make_shared<const JobSpec>(std::move(rest));
}

// What the parts that run throughout count for: exactly where they have no choice, and otherwise at least.
Size least_of(const JobSpec& spec, const Placement* layout) {
  Size least;
  for (std::size_t index = 0; index < spec.parts.size(); ++index) {
    const PartSpec& part = spec.parts[index];
    if (length_of(part, *spec.duration) != *spec.duration) continue;
    const bool exact = layout != nullptr && part.clusters.size() == 1 && !part.split;
    least += exact ? std::ranges::find(layout->parts, index, &PlacedPart::part)->charge.most
                   : floor_size(minimum_size_of(part.request));
  }
  return least;
}

void examine(const std::shared_ptr<Examination>& exam) {
  World& world = exam->world;
  Vetting& vetting = exam->vetting;
  auto needs = needs_of(*exam->spec, world.federation);
  const auto answerable = answerable_part(*exam, needs);
  vetting.least = least_of(*exam->spec, nullptr);
  SearchRequest brief =
      brief_for(world, hypothetical(exam->user, answerable, vetting), clusters_to_ask(world, needs));
  brief.goal = SearchRequest::Goal::feasibility;
  brief.last_start = brief.deadline = never;
  if (!vetting.complete) {
    brief.min_size = {};
    if (auto breach = find_size_violation(vetting.least, {}, brief.max_size, answerable->queue))
      vetting.refusal = reason_from({*std::move(breach)});
  }
  if (vetting.refusal) return exam->done(vetting);

  run_survey(
      world, std::move(brief), {{}, world.settings.timing.patience}, [exam](const WindowSearch& survey) {
        const SearchResult& findings = survey.result();
        Vetting& result = exam->vetting;
        if (!findings.placements.empty()) {
          if (result.complete) result.least = least_of(*exam->spec, &findings.placements.front());
        } else if (!findings.unanswered.empty()) {
          exam->unheard.insert(exam->unheard.end(), findings.unanswered.begin(), findings.unanswered.end());
          return examine(exam);
        } else if (findings.nodes_differ && !std::exchange(result.frugal, true)) {
          return examine(exam);
        } else {
          result.refusal = reason_from(findings.blockers);
        }
        exam->done(result);
      });
}

}  // namespace

std::optional<Refusal> check_description(World& world, const std::string& user, JobSpec& spec) {
  apply_defaults(spec, user, world.policy());
  if (auto flaw = find_spec_error(spec)) return Refusal{client::RefusalKind::invalid, std::move(flaw->text)};
  std::size_t weight = 0;
  for (PartSpec& part : spec.parts) {
    weight += estimated_bytes(part.request) + part.launch.account.size() + part.launch.qos.size();
    for (const auto& [cluster, landing] : part.per_cluster)
      weight += landing.partition.size() + landing.launch.account.size() + landing.launch.qos.size();
    if (weight > most_job_request_bytes) {
      return Refusal{
          client::RefusalKind::invalid,
          fmt::format("a job's resources and constraints take at most {} KiB, and nest at most 32 deep",
                      most_job_request_bytes >> 10)};
    }
    std::set<std::string> seen;
    std::erase_if(part.clusters, [&](const std::string& name) { return !seen.insert(name).second; });
  }
  if (auto breach = find_rule_violation(spec, user, world.policy()))
    return Refusal{.text = std::move(breach->detail)};
  return check_clusters(world, spec);
}

std::optional<Refusal> check_times(const World& world, const JobSpec& spec) {
  if (spec.start && *spec.start + fixed_start_leeway <= world.now())
    return refusal("its start, {}, has passed", to_text(*spec.start));
  const Time first =
      spec.start.value_or(std::max(next_second(world.now()), spec.not_before.value_or(Time{})));
  if (spec.deadline && first + *spec.duration > *spec.deadline) {
    return refusal("its deadline, {}, cannot be met: it needs {} from {}", to_text(*spec.deadline),
                   to_text(*spec.duration), to_text(first));
  }
  return std::nullopt;
}

Job hypothetical(const std::string& user, std::shared_ptr<const JobSpec> spec, const Vetting& vetting) {
  Job job;
  job.user = user;
  job.spec = std::move(spec);
  take_vetting(job, vetting);
  return job;
}

void take_vetting(Job& job, const Vetting& vetting) {
  job.vetted = vetting.complete;
  job.frugal = vetting.frugal;
  job.least = vetting.least;
}

void vet(World& world, const std::string& user, const std::shared_ptr<const JobSpec>& spec,
         std::function<void(Vetting)> done) {
  examine(std::make_shared<Examination>(Examination{world, user, spec, std::move(done)}));
}

// The job takes its id and its place in the order at once, but nobody hears of it until it is accepted.
void submit(World& world, Scheduler& scheduler, const Caller& caller, const ReplyTo& to,
            client::Submit request) {
  if (const Tracked* earlier = world.jobs.find(caller.user, request.key)) {
    if (!earlier->provisional) return world.replies.send(to, client::Accepted{earlier->id});
    return world.replies.refuse(to, "that submission is still being looked at", client::RefusalKind::busy);
  }
  auto refused = check_description(world, caller.user, request.job);
  if (!refused) refused = check_times(world, request.job);
  if (!refused) refused = check_submitter(world, caller, request.job);
  if (request.key.size() > longest_key)
    refused = {client::RefusalKind::invalid, fmt::format("a key has at most {} bytes", longest_key)};
  if (refused) {
    world.journal.measure(Measurement::Kind::refusal);
    return world.replies.send(to, *std::move(refused));
  }

  Job fresh = hypothetical(caller.user, std::make_shared<const JobSpec>(std::move(request.job)), {});
  fresh.id = std::exchange(world.jobs.next_id, successor(world.jobs.next_id));
  fresh.key = std::move(request.key);
  fresh.submitted = world.now();
  fresh.priority = fresh.spec->priority;
  fresh.reason = {ReasonCode::queued, "it has just joined the queue"};
  fresh.provisional = true;
  Tracked& job = world.jobs.add(std::move(fresh));
  job.vetting = true;
  job.submitter = to;
  scheduler.reconsider(job);

  vet(world, job.user, job.spec, [&world, &scheduler, &job](Vetting vetting) {
    job.vetting = false;
    if (vetting.refusal) return world.turn_away(job, std::move(vetting.refusal->text));
    take_vetting(job, vetting);
    scheduler.reconsider(job);
    // Whether a start or deadline can be met is known only once the job has been planned.
    if (!vetting.complete || (!job.spec->start && !job.spec->deadline)) world.accept(job);
  });
}

}  // namespace tutti::broker
