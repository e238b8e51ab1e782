#include "client/replay/simulator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "agent/ledger/ledger.hpp"
#include "broker/engine/engine.hpp"
#include "client/replay/queueing_site.hpp"

namespace tutti::replay {
namespace {

constexpr const char* replay_user = "replay";

// In a replay nothing is stored, lost or late, so every safety margin is zero.
broker::Settings ideal_settings(const SimulationSettings& settings, std::int64_t jobs) {
  return {
      .policy = {.queue_policy = settings.policy, .grace = {}},
      .timing = {.heartbeat = {}, .go_ahead = {}},
      .bounds = {.unfinished_jobs = jobs,
                 .unfinished_jobs_per_user = jobs,
                 .open_requests_per_user = jobs,
                 .unfinished_bytes_per_user = std::numeric_limits<std::size_t>::max(),
                 .open_bytes_per_user = std::numeric_limits<std::size_t>::max(),
                 .finished_jobs = 100},
      .durable = false,
      .explains = false,
      .times_placeholders = !settings.holds || settings.holds->kind != SiteHolds::Kind::untimed_placeholders};
}

std::vector<std::string> names_of(std::span<const LoggedCluster> clusters) {
  std::vector<std::string> names;
  names.reserve(clusters.size());
  for (const auto& cluster : clusters) names.push_back(cluster.name);
  return names;
}

// Asks for all windows in one page, so that keep_few_windows() chooses among them all. A question for a
// single window is left alone: it comes from a job on one cluster, which needs no other.
void ask_in_one_page(peer::BrokerFrame& frame) {
  for (auto& message : frame.messages) {
    auto* probe = std::get_if<peer::Probe>(&message);
    if (probe == nullptr) continue;
    for (auto& question : probe->questions) {
      if (question.limit > 1) question.limit = std::numeric_limits<std::int64_t>::max();
    }
  }
}

void keep_few_windows(peer::AgentFrame& frame) {
  for (auto& message : frame.messages) {
    auto* offer = std::get_if<peer::Offer>(&message);
    if (offer == nullptr) continue;
    for (auto& answer : offer->answers) {
      auto& windows = answer.page.windows;
      if (windows.size() <= 2) continue;
      const std::array kept{windows.front(), *longest_of(std::span{windows}.first(windows.size() - 1)),
                            windows.back()};
      std::erase_if(windows, [&](const Window& window) { return std::ranges::count(kept, window) == 0; });
    }
  }
}

class Simulator {
 public:
  Simulator(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
            const SimulationSettings& settings)
      : clusters_(clusters),
        jobs_(jobs),
        settings_(settings),
        outcomes_(jobs),
        engine_(ideal_settings(settings, std::ssize(jobs)), names_of(clusters), {}, 1, now_) {
    for (const LoggedCluster& cluster : clusters) add_agent(cluster);
  }

  SimulationResult run(const OnProgress& progress) && {
    for (std::size_t instant = 0; outcomes_.started < jobs_.size(); ++instant) {
      // Everything that ends or arrives at one instant is known before anything is decided.
      do {
        submit_to_sites();
        step_agents();
        submit_to_broker();
        step_engine();
      } while (next_instant() <= now_);
      now_ = next_instant();
      if (now_ >= never && outcomes_.started < jobs_.size()) {
        throw std::runtime_error(fmt::format("{} jobs were never started", jobs_.size() - outcomes_.started));
      }
      if (progress && instant % 1024 == 0) progress(outcomes_.started);
    }
    return {std::move(outcomes_.waits), outcomes_.idle_node_seconds};
  }

 private:
  struct SimulatedAgent {
    std::unique_ptr<agent::Ledger> ledger;
    std::unique_ptr<Site> site;
    Instant wake{};
  };

  void add_agent(const LoggedCluster& cluster) {
    const bool uses_placeholders = settings_.holds && settings_.holds->kind != SiteHolds::Kind::reservations;
    const agent::LedgerSettings settings{
        .cluster = cluster.name,
        .guarantee = uses_placeholders ? Guarantee::estimated : Guarantee::reserved,
        .accounts = {{replay_user, replay_user}},
        .prepare_ahead = {},
        .ready_ahead = {},
        .heartbeat = {},
        .durable = false};
    SimulatedAgent& agent = agents_[cluster.name];
    agent.ledger = std::make_unique<agent::Ledger>(settings, std::span<const Record>{}, agents_.size());
    if (settings_.holds) {
      auto site = std::make_unique<QueueingSite>(outcomes_, cluster.log.nodes, settings);
      queues_.push_back(site.get());
      agent.site = std::move(site);
    } else {
      agent.site = std::make_unique<Site>(outcomes_, cluster.log.nodes);
    }
    agent.ledger->on_site_view(agent.site->empty_view(), now_);
  }

  [[nodiscard]] Instant next_submission() const {
    return submitted_ < jobs_.size() ? first_submission + jobs_[submitted_].logged.submitted : never;
  }

  [[nodiscard]] Instant next_instant() const {
    Instant next = std::min(engine_wake_, next_submission());
    for (const auto& [name, agent] : agents_) next = std::min({next, agent.wake, agent.site->wake()});
    return next;
  }

  [[nodiscard]] bool next_is_for_a_site() const {
    return settings_.holds && !jobs_[submitted_].is_cross_cluster();
  }

  void submit_to_sites() {
    for (; next_submission() <= now_ && next_is_for_a_site(); ++submitted_)
      queues_[jobs_[submitted_].home()]->submit(submitted_, now_);
  }

  void submit_to_broker() {
    for (; next_submission() <= now_ && !next_is_for_a_site(); ++submitted_) {
      const WorkloadJob& job = jobs_[submitted_];
      JobSpec spec{.name = std::to_string(submitted_), .duration = job.logged.estimate};
      if (settings_.holds) spec.idle_budget = settings_.holds->idle_budget;
      for (const auto& [cluster, nodes] : job.parts) {
        spec.parts.push_back({.name = spec.parts.empty() ? "home" : "away",
                              .clusters = {clusters_[cluster].name},
                              .request = whole_nodes(nodes),
                              .launch = {.command = {"true"}}});
      }
      engine_.request({replay_user}, {Ticket{submitted_ + 1}, client::Submit{std::move(spec)}}, now_);
      engine_wake_ = now_;
      ++outcomes_.pending_at_broker;
    }
  }

  void step_engine() {
    if (engine_wake_ > now_) return;
    auto effects = engine_.step(now_);
    engine_wake_ = effects.wake;
    for (auto& [cluster, frame] : effects.frames) {
      SimulatedAgent& agent = agents_.at(cluster);
      if (settings_.offered == OfferedWindows::few) ask_in_one_page(frame);
      agent.ledger->receive(std::move(frame), now_);
      agent.wake = now_;
    }
    for (const auto& [route, reply] : effects.replies) {
      const auto* refusal = std::get_if<client::Refusal>(&reply.body);
      if (refusal == nullptr) continue;
      const WorkloadJob& job = jobs_[static_cast<std::size_t>(reply.ticket) - 1];
      throw std::runtime_error(fmt::format("job {} of {} was refused: {}", job.logged.number,
                                           clusters_[job.home()].name, refusal->text));
    }
  }

  void step_agents() {
    for (auto& [name, agent] : agents_) {
      if (!agent.site->report(*agent.ledger, now_) && agent.wake > now_) continue;
      auto effects = agent.ledger->step(now_);
      agent.wake = effects.wake;
      for (auto& frame : effects.frames) {
        if (settings_.offered == OfferedWindows::few) keep_few_windows(frame);
        engine_.receive(name, std::move(frame), now_);
        engine_wake_ = now_;
      }
      for (const auto& command : effects.commands) agent.site->apply(command, now_);
    }
  }

  std::span<const LoggedCluster> clusters_;
  std::span<const WorkloadJob> jobs_;
  SimulationSettings settings_;
  JobOutcomes outcomes_;
  std::size_t submitted_ = 0;

  Instant now_ = first_submission - Seconds{1};  // the agents connect before the first job arrives
  broker::Engine engine_;
  Instant engine_wake_{};
  std::map<std::string, SimulatedAgent> agents_;
  std::vector<QueueingSite*> queues_;  // by cluster, if sites keep their own
};

}  // namespace

SimulationResult simulate(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
                          const SimulationSettings& settings, const OnProgress& progress) {
  return Simulator(clusters, jobs, settings).run(progress);
}

}  // namespace tutti::replay
