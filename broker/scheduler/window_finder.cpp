#include "broker/scheduler/window_finder.hpp"

#include <algorithm>
#include <set>

#include "broker/placement/rules.hpp"

namespace tutti::broker {

struct WindowFinder::Progress {
  Progress(SearchRequest request, Options given, std::function<void(const WindowSearch&)> then)
      : search(std::move(request)), options(std::move(given)), done(std::move(then)) {}

  WindowSearch search;
  Options options;
  std::function<void(const WindowSearch&)> done;
  std::set<std::size_t> asked_again;  // indexes of the request's clusters
};

SearchRequest WindowFinder::request_for(const Job& job, std::span<const Cluster* const> clusters) const {
  const Instant now = clock_.now();
  const JobSpec& spec = *job.spec;
  const QueueRules& queue = queue_rules(settings_.policy, spec.queue);
  SearchRequest request{
      .shape = {job.spec, queue.properties, job.smallest_nodes},
      .user = job.user,
      .from = never,
      .deadline = spec.deadline.value_or(never),
      .longest = std::max(*spec.duration, std::min(spec.max_duration.value_or(*spec.duration),
                                                   queue.max_duration.value_or(forever))),
      .min_size = queue.min_size,
      .max_size = queue.max_size,
      .quotas = quotas_.quotas(),
      .limits = &quotas_.limits_of(job),
      .least = job.least};

  for (const Cluster* cluster : clusters) {
    if (spec.start && cluster->uses_placeholders()) continue;
    Time earliest = cluster->earliest_start(now);
    if (spec.start && now + cluster->inventory.lead < *spec.start + fixed_start_leeway)
      earliest = std::min(earliest, *spec.start);
    request.clusters.push_back({cluster->name, earliest, cluster->uses_placeholders()});
    request.from = std::min(request.from, earliest);
  }
  if (request.clusters.empty()) request.from = next_second(now);
  request.from = std::max(request.from, spec.not_before.value_or(Time{}));
  if (spec.start) request.from = request.last_start = *spec.start;
  return request;
}

void WindowFinder::search(SearchRequest request, Options options,
                          std::function<void(const WindowSearch&)> done) {
  ask_next_round(std::make_shared<Progress>(std::move(request), std::move(options), std::move(done)));
}

void WindowFinder::ask_next_round(const std::shared_ptr<Progress>& progress) {
  const SearchRequest& request = progress->search.request();
  const Options& options = progress->options;
  std::vector<ClusterQuestions> wanted;
  {
    const ScopedRefund refunded(jobs_, options.as_if_gone);
    wanted = progress->search.advance();
  }
  if (wanted.empty()) return progress->done(progress->search);

  std::vector<Federation::AddressedMessage> probes;
  std::vector<std::size_t> asked;
  for (auto& [cluster, questions] : wanted) {
    const std::string& name = request.clusters[cluster].name;
    asked.push_back(cluster);
    probes.push_back({&federation_.at(name),
                      peer::Probe{.user = request.user,
                                  .duration = *request.shape.spec->duration,
                                  .last_start = request.last_start,
                                  .deadline = request.deadline,
                                  .feasibility_only = request.goal == SearchRequest::Goal::feasibility,
                                  .explain = request.explain,
                                  .replaces = jobs_.bookings_on(name, options.as_if_gone),
                                  .questions = std::move(questions),
                                  .grace = settings_.policy.grace}});
  }

  const Timing& timing = settings_.timing;
  federation_.ask(
      std::move(probes), options.waits_for_slow_clusters ? timing.down_after : timing.patience,
      [this, progress, asked = std::move(asked), sent = clock_.now()](Federation::Answers answers) {
        take_answers(*progress, asked, sent, std::move(answers));
        ask_next_round(progress);
      });
}

void WindowFinder::take_answers(Progress& progress, std::span<const std::size_t> asked, Instant sent,
                                Federation::Answers answers) const {
  for (std::size_t index = 0; index < asked.size(); ++index) {
    if (auto* offer = answer_as<peer::Offer>(answers[index])) {
      progress.search.record_answers(asked[index], std::move(offer->answers));
      continue;
    }
    // An agent that was being restarted is asked once more, in its new session.
    const Cluster& cluster = federation_.at(progress.search.request().clusters[asked[index]].name);
    if (cluster.up && cluster.joined_at > sent && progress.asked_again.insert(asked[index]).second) {
      progress.search.ask_again(asked[index]);
    } else {
      progress.search.record_answers(asked[index], std::nullopt);
    }
  }
}

}  // namespace tutti::broker
