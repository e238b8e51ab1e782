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

namespace tutti::replay {
namespace {

constexpr Time first_submission{std::chrono::days{1}};
constexpr const char* replay_user = "replay";
constexpr Seconds not_started{-1};

// In a replay nothing is stored, lost or late, so every safety margin is zero.
broker::Settings ideal_settings(QueuePolicy policy, std::int64_t jobs) {
  return {.policy = {.queue_policy = policy, .grace = {}},
          .timing = {.heartbeat = {}, .go_ahead = {}},
          .bounds = {.unfinished_jobs = jobs,
                     .unfinished_jobs_per_user = jobs,
                     .open_requests_per_user = jobs,
                     .unfinished_bytes_per_user = std::numeric_limits<std::size_t>::max(),
                     .open_bytes_per_user = std::numeric_limits<std::size_t>::max(),
                     .finished_jobs = 100},
          .durable = false,
          .explains = false};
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
  Simulator(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs, QueuePolicy policy,
            OfferedWindows offered)
      : clusters_(clusters),
        jobs_(jobs),
        offered_(offered),
        waits_(jobs.size(), not_started),
        engine_(ideal_settings(policy, std::ssize(jobs)), names_of(clusters), {}, 1, now_) {
    for (const auto& [name, log] : clusters) {
      auto& ledger = agents_[name].ledger;
      ledger = std::make_unique<agent::Ledger>(agent::LedgerSettings{.cluster = name,
                                                                     .accounts = {{replay_user, replay_user}},
                                                                     .prepare_ahead = {},
                                                                     .ready_ahead = {},
                                                                     .heartbeat = {},
                                                                     .durable = false},
                                               std::span<const Record>{}, agents_.size());
      ledger->on_site_view({std::make_shared<const ResourceGraph>(uniform_cluster("n", log.nodes, 1))}, now_);
    }
  }

  std::vector<Seconds> run(const OnProgress& progress) && {
    for (std::size_t instant = 0; started_ < jobs_.size(); ++instant) {
      // Everything that ends or arrives at one instant is known before anything is decided.
      do {
        step_agents();
        submit_due();
        step_engine();
      } while (next_instant() <= now_);
      now_ = next_instant();
      if (now_ >= never && started_ < jobs_.size()) {
        throw std::runtime_error(fmt::format("{} jobs were never started", jobs_.size() - started_));
      }
      if (progress && instant % 1024 == 0) progress(started_);
    }
    return std::move(waits_);
  }

 private:
  struct SimulatedAgent {
    std::unique_ptr<agent::Ledger> ledger;
    Instant wake{};
  };

  [[nodiscard]] Instant next_submission() const {
    return submitted_ < jobs_.size() ? first_submission + jobs_[submitted_].logged.submitted : never;
  }

  [[nodiscard]] Instant next_instant() const {
    Instant next = std::min(engine_wake_, next_submission());
    if (!backend_events_.empty()) next = std::min(next, backend_events_.begin()->first);
    for (const auto& [name, agent] : agents_) next = std::min(next, agent.wake);
    return next;
  }

  void submit_due() {
    for (; next_submission() <= now_; ++submitted_) {
      const WorkloadJob& job = jobs_[submitted_];
      // The job's name is its index in `jobs_`, which each backend command then carries
      // back to the simulator.
      JobSpec spec{.name = std::to_string(submitted_), .duration = job.logged.estimate};
      for (const auto& [cluster, nodes] : job.parts) {
        spec.parts.push_back({.name = spec.parts.empty() ? "home" : "away",
                              .clusters = {clusters_[cluster].name},
                              .request = whole_nodes(nodes),
                              .launch = {.command = {"true"}}});
      }
      engine_.request({replay_user}, {Ticket{submitted_ + 1}, client::Submit{std::move(spec)}}, now_);
      engine_wake_ = now_;
    }
  }

  void step_engine() {
    if (engine_wake_ > now_) return;
    auto effects = engine_.step(now_);
    engine_wake_ = effects.wake;
    for (auto& [cluster, frame] : effects.frames) {
      SimulatedAgent& agent = agents_.at(cluster);
      if (offered_ == OfferedWindows::few) ask_in_one_page(frame);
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
    while (!backend_events_.empty() && backend_events_.begin()->first <= now_) {
      auto [agent, event] = std::move(backend_events_.extract(backend_events_.begin()).mapped());
      agent->ledger->on_event(std::move(event), now_);
      agent->wake = now_;
    }
    for (auto& [name, agent] : agents_) {
      if (agent.wake > now_) continue;
      auto effects = agent.ledger->step(now_);
      agent.wake = effects.wake;
      for (auto& frame : effects.frames) {
        if (offered_ == OfferedWindows::few) keep_few_windows(frame);
        engine_.receive(name, std::move(frame), now_);
        engine_wake_ = now_;
      }
      for (const auto& command : effects.commands) simulate_backend(agent, command);
    }
  }

  // Acts as a site that carries out each command at once, and whose jobs run for as long as the log says.
  void simulate_backend(SimulatedAgent& agent, const agent::BackendCommand& command) {
    const auto emit = [&](Instant when, auto what) {
      backend_events_.emplace(when,
                              std::pair(&agent, agent::BackendEvent{command.spec->key, std::move(what)}));
    };
    if (std::holds_alternative<agent::command::Secure>(command.what)) emit(now_, agent::event::Secured{});
    if (const auto* prepare = std::get_if<agent::command::Prepare>(&command.what))
      emit(now_, agent::event::Ready{prepare->part});
    if (const auto* stop = std::get_if<agent::command::Stop>(&command.what))
      emit(now_, agent::event::Ended{stop->part, {Ending::unstarted}});
    if (const auto* start = std::get_if<agent::command::Start>(&command.what)) {
      const auto position = std::stoul(command.spec->job_name);
      const LoggedJob& job = jobs_[position].logged;
      const Instant began = std::max(start->start_signal.at, now_);
      emit(began, agent::event::Started{start->part, began});
      emit(began + job.run, agent::event::Ended{start->part, {Ending::exited, 0}});
      if (waits_[position] == not_started) ++started_;
      waits_[position] = std::chrono::floor<Seconds>(began) - (first_submission + job.submitted);
    }
  }

  std::span<const LoggedCluster> clusters_;
  std::span<const WorkloadJob> jobs_;
  OfferedWindows offered_;
  std::vector<Seconds> waits_;
  std::size_t submitted_ = 0;
  std::size_t started_ = 0;

  Instant now_ = first_submission - Seconds{1};  // the agents connect before the first job arrives
  broker::Engine engine_;
  Instant engine_wake_{};
  std::map<std::string, SimulatedAgent> agents_;
  std::multimap<Instant, std::pair<SimulatedAgent*, agent::BackendEvent>> backend_events_;
};

}  // namespace

std::vector<Seconds> simulate(std::span<const LoggedCluster> clusters, std::span<const WorkloadJob> jobs,
                              QueuePolicy policy, OfferedWindows offered, const OnProgress& progress) {
  return Simulator(clusters, jobs, policy, offered).run(progress);
}

}  // namespace tutti::replay
