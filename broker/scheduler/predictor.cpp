#include "broker/scheduler/predictor.hpp"

#include <algorithm>

#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

constexpr Seconds longest_pause_in_a_streak{2};
constexpr std::size_t most_answered_probes = 8;

// A wrong prediction wastes every hold that was sent behind it. So a cluster begins with few predicted jobs
// under way, and each success allows one more.
constexpr std::int64_t first_jobs_under_way = 8;
constexpr std::int64_t most_jobs_under_way = 128;

// A streak with fewer successes did not pay, so the next one must be twice as long before it is trusted.
constexpr std::int64_t successes_that_pay = 8;
constexpr std::int64_t most_jobs_before_predicting = 64;

}  // namespace

Predictor::Knowledge* Predictor::find(const Cluster& cluster) {
  const auto found = clusters_.find(cluster.index);
  if (found == clusters_.end()) return nullptr;
  if (found->second.streak.revision != cluster.revision) end_streak(found->second, cluster);
  return &found->second;
}

void Predictor::end_streak(Knowledge& knowledge, const Cluster& cluster) {
  const Streak ended = std::exchange(knowledge.streak, {.revision = cluster.revision});
  if (!ended.copy && ended.predicted_jobs == 0) return;
  knowledge.jobs_before_predicting =
      ended.successes >= successes_that_pay
          ? 1
          : std::min(2 * knowledge.jobs_before_predicting, most_jobs_before_predicting);
}

bool Predictor::has_room_for_a_copy() const {
  constexpr std::int64_t most_nodes_in_all_copies = 131'072;
  std::int64_t nodes = 0;
  for (const auto& [index, knowledge] : clusters_)
    nodes += knowledge.streak.copy ? knowledge.streak.copy->nodes() : 0;
  return nodes < most_nodes_in_all_copies;
}

void Predictor::forget(const Cluster& cluster) {
  if (Knowledge* knowledge = find(cluster)) end_streak(*knowledge, cluster);
}

void Predictor::forget_idle_clusters() {
  const Instant now = clock_.now();
  if (now < next_sweep_) return;
  next_sweep_ = now + longest_pause_in_a_streak / 2;
  std::erase_if(clusters_,
                [&](const auto& entry) { return now > entry.second.last_job + longest_pause_in_a_streak; });
}

std::optional<Predictor::Answers> Predictor::predict(const Cluster& cluster, const peer::Probe& probe,
                                                     WorkBudget& budget) {
  Knowledge* knowledge = find(cluster);
  if (knowledge == nullptr || cluster.is_lagging(clock_.now())) return std::nullopt;
  Streak& streak = knowledge->streak;
  if (streak.predicted_jobs - streak.successes >=
      std::min(first_jobs_under_way + streak.successes, most_jobs_under_way))
    return std::nullopt;

  if (streak.copy) {
    Answers answers;
    for (const peer::Question& question : probe.questions) {
      auto answer = streak.copy->answer(probe, question, budget);
      if (!answer) break;
      answers.push_back(*std::move(answer));
    }
    return answers.size() == probe.questions.size() ? std::optional{std::move(answers)} : std::nullopt;
  }
  if (streak.answered.empty()) return std::nullopt;
  const std::string key = encode(probe);
  const auto same =
      std::ranges::find(streak.answered, key, [](const auto& entry) -> auto& { return entry.first; });
  return same == streak.answered.end() ? std::nullopt : std::optional{same->second};
}

std::optional<Predictor::SentProbe> Predictor::prepare(const Cluster& cluster, peer::Probe& probe,
                                                       bool many_jobs_wait) {
  const Knowledge* knowledge = find(cluster);
  if (knowledge == nullptr) return std::nullopt;
  const Streak& streak = knowledge->streak;
  if (!streak.copy && (!many_jobs_wait || streak.jobs < knowledge->jobs_before_predicting))
    return std::nullopt;
  SentProbe sent{probe, cluster.revision, streak.jobs};
  probe.wants_whole_nodes = true;
  probe.wants_calendar = !streak.copy && has_room_for_a_copy();
  return sent;
}

void Predictor::learn(const Cluster& cluster, const SentProbe& sent, const peer::Offer& offer) {
  Knowledge* knowledge = find(cluster);
  const auto& questions = sent.probe.questions;
  if (knowledge == nullptr || cluster.revision != sent.revision || offer.answers.size() != questions.size())
    return;
  Streak& streak = knowledge->streak;

  // The calendar may lack a hold that was sent after the probe.
  if (offer.calendar && !streak.copy && streak.jobs == sent.jobs && has_room_for_a_copy())
    streak.copy = CalendarCopy::from(*offer.calendar, cluster.inventory.margin);
  if (streak.copy) {
    for (std::size_t index = 0; index < questions.size(); ++index)
      streak.copy->learn(sent.probe.user, questions[index], offer.answers[index]);
  } else if (std::ranges::none_of(offer.answers, &peer::Answer::exhausted)) {
    if (streak.answered.size() == most_answered_probes) streak.answered.pop_front();
    streak.answered.emplace_back(encode(sent.probe), offer.answers);
  }
}

void Predictor::note_job(const Cluster& cluster, bool was_predicted) {
  clusters_.try_emplace(cluster.index, Knowledge{.streak = {.revision = cluster.revision}});
  Knowledge& knowledge = *find(cluster);
  knowledge.last_job = clock_.now();
  ++knowledge.streak.jobs;
  if (was_predicted) ++knowledge.streak.predicted_jobs;
}

std::vector<std::string> Predictor::note_hold(const Cluster& cluster, const peer::Hold& hold) {
  Knowledge* knowledge = find(cluster);
  if (knowledge == nullptr || !knowledge->streak.copy) return {};
  if (auto ranks = hold.may_displace.empty() ? knowledge->streak.copy->hold(hold.request) : std::nullopt)
    return *std::move(ranks);
  end_streak(*knowledge, cluster);
  return {};
}

void Predictor::note_success(const Cluster& cluster) {
  if (Knowledge* knowledge = find(cluster)) ++knowledge->streak.successes;
}

}  // namespace tutti::broker
