#include "broker/engine/surveyor.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "broker/placement/rules.hpp"

namespace tutti::broker {
namespace {

struct Expedition {
  Expedition(World& in, SearchRequest brief, Errand task, std::function<void(const WindowSearch&)> then)
      : world(in), survey(std::move(brief)), errand(std::move(task)), done(std::move(then)) {}

  // The question went to an agent that was being restarted.
  bool may_ask_again(std::size_t index, Instant sent) {
    const Cluster& cluster = world.federation.at(survey.request().clusters[index].name);
    return cluster.up && cluster.joined_at > sent && asked_again.insert(index).second;
  }

  World& world;
  std::set<std::size_t> asked_again;
  WindowSearch survey;
  Errand errand;
  std::function<void(const WindowSearch&)> done;
};

void press_on(const std::shared_ptr<Expedition>& expedition) {
  World& world = expedition->world;
  const SearchRequest& brief = expedition->survey.request();
  std::vector<ClusterQuestions> wanted;
  {
    const Waiver waiver(world, expedition->errand.replaces);
    wanted = expedition->survey.advance();
  }
  if (wanted.empty()) return expedition->done(expedition->survey);

  std::vector<Federation::Question> probes;
  std::vector<std::size_t> asked;
  for (auto& [cluster, questions] : wanted) {
    const std::string& name = brief.clusters[cluster].name;
    asked.push_back(cluster);
    probes.push_back(
        {&world.federation.at(name), peer::Probe{{},
                                                 brief.user,
                                                 *brief.shape.spec->duration,
                                                 brief.last_start,
                                                 brief.deadline,
                                                 brief.goal == SearchRequest::Goal::feasibility,
                                                 brief.explain,
                                                 bookings_on(world, expedition->errand.replaces, name),
                                                 std::move(questions),
                                                 world.policy().grace}});
  }
  world.federation.gather(
      std::move(probes), expedition->errand.timeout,
      [expedition, asked = std::move(asked), sent = world.now()](Federation::Answers answers) {
        for (std::size_t index = 0; index < asked.size(); ++index) {
          auto* offer = answer_as<peer::Offer>(answers[index]);
          if (offer == nullptr && expedition->may_ask_again(asked[index], sent)) {
            expedition->survey.ask_again(asked[index]);
            continue;
          }
          expedition->survey.record_answers(
              asked[index], offer != nullptr ? std::optional{std::move(offer->answers)} : std::nullopt);
        }
        press_on(expedition);
      });
}

}  // namespace

Waiver::Waiver(World& world, std::span<const BookingKey> bookings) {
  for (const BookingKey booking : bookings) {
    const Tracked* job = world.jobs.find(booking);
    if (job == nullptr || job->claims.empty()) continue;
    refund(job->claims);
    waived_.push_back(job);
  }
}

Waiver::~Waiver() {
  for (const Tracked* job : waived_) charge(job->claims);
}

std::vector<Need> needs_of(const JobSpec& spec, Federation& federation) {
  std::vector<Need> needs;
  for (const PartSpec& part : spec.parts) {
    needs.push_back({{},
                     minimum_size_of(part.request),
                     part.offset,
                     length_of(part, *spec.duration),
                     part.split.has_value()});
    for (const std::string& name : part.clusters) needs.back().clusters.push_back(&federation.at(name));
  }
  return needs;
}

std::vector<Cluster*> clusters_to_ask(World& world, std::span<const Need> needs) {
  std::vector<Cluster*> chosen;
  const auto choose_from = [&](std::span<Cluster* const> clusters) {
    const auto is_prompt = [&](const Cluster* cluster) {
      return cluster->up && !cluster->is_lagging(world.now());
    };
    const bool any_prompt = std::ranges::any_of(clusters, is_prompt);
    std::ranges::copy_if(clusters, std::back_inserter(chosen), [&](const Cluster* cluster) {
      return any_prompt ? is_prompt(cluster) : cluster->up;
    });
  };
  std::vector<Cluster*> every;
  for (const Need& need : needs) {
    if (!need.clusters.empty()) {
      choose_from(need.clusters);
    } else if (every.empty()) {
      for (auto& [name, cluster] : world.federation.clusters()) every.push_back(&cluster);
      choose_from(every);
    }
  }
  std::ranges::sort(chosen, {}, &Cluster::name);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

SearchRequest brief_for(World& world, const Job& job, std::span<Cluster* const> clusters) {
  const JobSpec& spec = *job.spec;
  const QueueRules& queue = queue_rules(world.policy(), spec.queue);
  SearchRequest brief{.shape = {job.spec, queue.properties, job.frugal},
                      .user = job.user,
                      .from = never,
                      .deadline = spec.deadline.value_or(never),
                      .longest = std::max(*spec.duration, std::min(spec.max_duration.value_or(*spec.duration),
                                                                   queue.max_duration.value_or(forever))),
                      .min_size = queue.min_size,
                      .max_size = queue.max_size,
                      .quotas = world.quotas,
                      .limits = &world.budget_of(job),
                      .least = job.least};
  for (const Cluster* cluster : clusters) {
    if (spec.start && cluster->estimates()) continue;
    Time soonest = cluster->soonest(world.now());
    if (spec.start && world.now() + cluster->inventory.lead < *spec.start + fixed_start_leeway) {
      soonest = std::min(soonest, *spec.start);
    }
    brief.clusters.push_back({cluster->name, soonest, cluster->estimates()});
    brief.from = std::min(brief.from, soonest);
  }
  if (brief.clusters.empty()) brief.from = next_second(world.now());
  brief.from = std::max(brief.from, spec.not_before.value_or(Time{}));
  if (spec.start) brief.from = brief.last_start = *spec.start;
  return brief;
}

std::vector<BookingKey> bookings_on(World& world, std::span<const BookingKey> bookings,
                                    const std::string& cluster) {
  std::vector<BookingKey> found;
  for (const BookingKey booking : bookings) {
    const Tracked* job = world.jobs.find(booking);
    if (job != nullptr && job->plan->leg_on(cluster) != nullptr) found.push_back(booking);
  }
  return found;
}

void run_survey(World& world, SearchRequest brief, Errand errand,
                std::function<void(const WindowSearch&)> done) {
  press_on(std::make_shared<Expedition>(world, std::move(brief), std::move(errand), std::move(done)));
}

}  // namespace tutti::broker
