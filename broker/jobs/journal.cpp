#include "broker/jobs/journal.hpp"

namespace tutti::broker {

void Journal::save(const Job& job) {
  mark_changed(job);
  unsaved.insert(job.id);
}

void Journal::record(Job& job, std::string text, bool lacks_outputs) {
  constexpr std::size_t longest_history = 64;
  // The first event, the submission, is always kept.
  if (job.history.size() >= longest_history) job.history.erase(job.history.begin() + 1);
  events.push_back(job.history.emplace_back(
      Event{++last_cursor, clock_.now(), job.id, job.state(), std::move(text), lacks_outputs}));
  log.push_back(
      {LogLine::Level::info, job.id, {}, std::string(to_word(job.state())) + ": " + events.back().text});
  save(job);
}

std::optional<JobId> Journal::pop_changed() {
  if (changed_.empty()) return std::nullopt;
  return changed_.extract(changed_.begin()).value();
}

}  // namespace tutti::broker
