#include "broker/scheduler/window_finder.hpp"

#include <algorithm>
#include <set>

#include "broker/placement/rules.hpp"
#include "broker/scheduler/cluster_choice.hpp"

namespace tutti::broker {

namespace {

constexpr std::size_t most_weight_a_user = 256;

// An upper bound, which takes each thing that is not inside a node to be on a node of its own.
std::int64_t most_nodes_touched(std::span<const Resource> resources) {
  constexpr std::int64_t beyond_any_limit = std::int64_t{1} << 24;
  std::int64_t sum = 0;
  for (const Resource& resource : resources) {
    const std::int64_t each =
        resource.type == "node" ? 1 : std::max<std::int64_t>(most_nodes_touched(resource.with), 1);
    sum += std::min(resource.count.max, beyond_any_limit) * each;
    if (sum >= beyond_any_limit) return beyond_any_limit;
  }
  return sum;
}

// Whether the job could exceed this many nodes if its cores were spread out.
bool may_spread_beyond(const JobSpec& spec, std::span<const Cluster* const> clusters,
                       std::optional<std::int64_t> nodes) {
  if (!nodes) return false;
  std::int64_t all_nodes = 0;
  for (const Cluster* cluster : clusters) all_nodes += cluster->inventory.size.nodes;
  std::int64_t sum = 0;
  for (const PartSpec& part : spec.parts)
    sum += std::min(all_nodes, most_nodes_touched(part.request.resources));
  return sum > *nodes;
}

// A part of the usual size weighs 1.
std::size_t weight_of(const JobSpec& spec) {
  std::size_t weight = 0;
  for (const PartSpec& part : spec.parts) weight += 1 + estimated_bytes(part.request) / 1024;
  return weight;
}

}  // namespace

struct WindowFinder::Progress {
  SearchRequest request;  // until the search is made from it, which may be costly
  Options options;
  std::function<void(const WindowSearch&)> done;
  std::size_t weight = 0;  // 0 unless it is for a request
  std::unique_ptr<WindowSearch> search;
  std::set<std::size_t> asked_again;  // indexes of the request's clusters
};

SearchRequest WindowFinder::request_for(const Job& job, std::span<const Cluster* const> clusters) const {
  const Instant now = clock_.now();
  const JobSpec& spec = *job.spec;
  const QueueRules& queue = queue_rules(settings_.policy, spec.queue);
  const AssociationLimits& limits = quotas_.limits_of(job);
  SearchRequest request{
      .shape = {job.spec, queue.properties, job.smallest_nodes,
                may_spread_beyond(spec, clusters, queue.max_size.nodes) || limits.limits_nodes()},
      .user = job.user,
      .from = never,
      .deadline = spec.deadline.value_or(never),
      .longest = std::max(*spec.duration, std::min(spec.max_duration.value_or(*spec.duration),
                                                   queue.max_duration.value_or(forever))),
      .min_size = queue.min_size,
      .max_size = queue.max_size,
      .quotas = quotas_.quotas(),
      .limits = &limits,
      .least = job.least};

  for (const Cluster* cluster : clusters) {
    if (spec.start && cluster->uses_placeholders()) {
      request.only_estimating.push_back(cluster->name);
      continue;
    }
    // The time for staging is a guess, which must not have a fixed start refused.
    Time earliest =
        spec.start ? cluster->earliest_start(now) : earliest_start_with_inputs(job, *cluster, now);
    if (spec.start && now + cluster->inventory.lead < *spec.start + fixed_start_leeway)
      earliest = std::min(earliest, *spec.start);
    request.clusters.push_back({cluster->name, earliest, cluster->uses_placeholders()});
    request.from = std::min(request.from, earliest);
  }
  keep_to_suitable_clusters(federation_, !job.forgoes_commands, request);
  if (is_kept_with_inputs(job)) {
    for (CandidateCluster& cluster : request.clusters) {
      for (std::size_t part = 0; part < spec.parts.size(); ++part)
        cluster.barred[part] = cluster.barred[part] || !may_go_to(job, part, cluster.name);
    }
  }
  if (request.clusters.empty()) request.from = next_second(now);
  request.from = std::max(request.from, spec.not_before.value_or(Time{}));
  if (spec.start) request.from = request.last_start = *spec.start;
  return request;
}

void WindowFinder::search(SearchRequest request, Options options,
                          std::function<void(const WindowSearch&)> done) {
  const auto progress =
      std::make_shared<Progress>(Progress{std::move(request), std::move(options), std::move(done)});
  if (progress->options.for_a_request) {
    UserSearches& user = requests_[progress->request.user];
    progress->weight = weight_of(*progress->request.shape.spec);
    if (user.weight >= most_weight_a_user) return user.held_back.push_back(progress);
    user.weight += progress->weight;
  }
  advance(progress);
}

bool WindowFinder::is_holding_back(const std::string& user) const {
  const auto found = requests_.find(user);
  return found != requests_.end() && !found->second.held_back.empty();
}

std::int64_t WindowFinder::resume() {
  const std::int64_t spent = budget_.spent();
  budget_.renew();
  while (!paused_.empty() && !budget_.is_spent()) advance(paused_.extract(paused_.begin()).mapped());
  return spent;
}

void WindowFinder::pause(const std::shared_ptr<Progress>& progress) {
  paused_.emplace(progress->search ? progress->search->steps_taken() : 0, progress);
}

void WindowFinder::advance(const std::shared_ptr<Progress>& progress) {
  constexpr std::size_t steps_a_part_and_cluster = 20;
  if (budget_.is_spent()) return pause(progress);
  if (!progress->search) {
    const SearchRequest& request = progress->request;
    budget_.spend(steps_a_part_and_cluster * request.shape.spec->parts.size() *
                  (1 + request.clusters.size()));
    progress->search = std::make_unique<WindowSearch>(std::move(progress->request));
  }

  if (clock_.now() >= progress->options.give_up_at) progress->search->give_up();
  for (;;) {
    std::vector<ClusterQuestions> wanted;
    {
      const ScopedRefund refunded(jobs_, progress->options.as_if_gone);
      wanted = progress->search->advance(budget_);
    }
    if (wanted.empty()) break;
    if (ask(progress, std::move(wanted))) return;
  }
  progress->search->is_paused() ? pause(progress) : finish(*progress);
}

// The searches that were held back begin at the next resume(), since each might finish at once in its turn.
void WindowFinder::finish(const Progress& progress) {
  if (progress.options.for_a_request) {
    UserSearches& user = requests_.at(progress.search->request().user);
    user.weight -= progress.weight;
    for (; !user.held_back.empty() && user.weight < most_weight_a_user; user.held_back.pop_front()) {
      user.weight += user.held_back.front()->weight;
      pause(user.held_back.front());
    }
  }
  progress.done(*progress.search);
}

// Returns false if every answer was predicted, so that there is none to wait for.
bool WindowFinder::ask(const std::shared_ptr<Progress>& progress, std::vector<ClusterQuestions> wanted) {
  WindowSearch& search = *progress->search;
  const SearchRequest& request = search.request();
  const Options& options = progress->options;
  std::vector<Federation::AddressedMessage> probes;
  std::vector<AskedCluster> asked;
  const bool may_predict = options.may_predict && search.is_exhaustive();
  for (auto& [index, questions] : wanted) {
    const Cluster& cluster = federation_.at(request.clusters[index].name);
    peer::Probe probe{.user = request.user,
                      .duration = *request.shape.spec->duration,
                      .last_start = request.last_start,
                      .deadline = request.deadline,
                      .feasibility_only = request.goal == SearchRequest::Goal::feasibility,
                      .explain = request.explain,
                      .replaces = jobs_.bookings_on(cluster.name, options.as_if_gone),
                      .questions = std::move(questions),
                      .grace = settings_.policy.grace};
    if (auto answers = may_predict ? predictor_.predict(cluster, probe, budget_) : std::nullopt) {
      search.record_prediction(index, *std::move(answers));
      continue;
    }
    asked.push_back(
        {index, may_predict ? predictor_.prepare(cluster, probe, options.many_jobs_wait) : std::nullopt});
    probes.push_back({&cluster, std::move(probe)});
  }
  if (probes.empty()) return false;

  const Timing& timing = settings_.timing;
  federation_.ask(
      std::move(probes), options.waits_for_slow_clusters ? timing.down_after : timing.patience,
      [this, progress, asked = std::move(asked), sent = clock_.now()](Federation::Answers answers) {
        take_answers(*progress, asked, sent, std::move(answers));
        advance(progress);
      });
  return true;
}

void WindowFinder::take_answers(Progress& progress, std::span<const AskedCluster> asked, Instant sent,
                                Federation::Answers answers) const {
  for (std::size_t position = 0; const auto& [index, to_learn_from] : asked) {
    const Cluster& cluster = federation_.at(progress.search->request().clusters[index].name);
    if (auto* offer = answer_as<peer::Offer>(answers[position++])) {
      if (to_learn_from) predictor_.learn(cluster, *to_learn_from, *offer);
      progress.search->record_answers(index, std::move(offer->answers));
    } else if (cluster.up && cluster.joined_at > sent && progress.asked_again.insert(index).second) {
      // An agent that was being restarted is asked once more, in its new session.
      progress.search->ask_again(index);
    } else {
      progress.search->record_answers(index, std::nullopt);
    }
  }
}

}  // namespace tutti::broker
