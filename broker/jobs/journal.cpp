#include "broker/jobs/journal.hpp"

#include <utility>

namespace tutti::broker {

void Journal::save(const Job& job) {
  touch(job);
  unsaved.insert(job.id);
}

void Journal::record(Job& job, JobState state, std::string text) {
  constexpr std::size_t longest_history = 64;
  job.state = state;
  if (job.history.size() >= longest_history) job.history.erase(job.history.begin() + 1);
  events.push_back(job.history.emplace_back(Event{++last_cursor, now, job.id, state, std::move(text)}));
  log.push_back({LogLine::Level::info, job.id, {}, std::string(to_word(state)) + ": " + events.back().text});
  save(job);
}

void Journal::warn(std::string cluster, std::string text) {
  log.push_back({LogLine::Level::warning, {}, std::move(cluster), std::move(text)});
}

std::optional<JobId> Journal::pop_touched() {
  if (touched_.empty()) return std::nullopt;
  return touched_.extract(touched_.begin()).value();
}

}  // namespace tutti::broker
