#include "broker/engine/notifier.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

constexpr std::size_t most_deliveries = 4;  // at once
constexpr std::int64_t most_undelivered_a_user = 10'000;
constexpr std::size_t most_ranges_named = 1000;
constexpr Seconds first_retry{2};
constexpr Seconds longest_retry = std::chrono::hours{1};
constexpr Seconds longest_delivery = std::chrono::days{1};

bool asks_for(const Notify& notify, JobState before, JobState state) {
  using enum Notify::When;
  const auto asks = [&](Notify::When when) { return notify.when.contains(when); };
  if (state == before) return false;
  if (state == JobState::running) return asks(running);
  if (!is_final(state)) return before == JobState::running && asks(requeued);
  if (state == JobState::completed) return asks(ended) || asks(completed);
  if (state == JobState::cancelled) return asks(ended) || asks(cancelled);
  return asks(ended) || asks(failed) || (state == JobState::timeout && asks(timeout));
}

// Completed only if every member is, and cancelled if no member failed.
JobState state_of_ended(const JobArray& array) {
  const auto cancelled = array.ended.find(JobState::cancelled);
  if (array.count_failed() == 0) return JobState::completed;
  return cancelled != array.ended.end() && cancelled->second == array.count_failed() ? JobState::cancelled
                                                                                     : JobState::failed;
}

// An event gives at most one notification, so its cursor can be the id.
Notification notification_of(const Job& job, const Event& event) {
  const JobSpec& spec = *job.spec;
  return {event.cursor, event.at,  job.id,      event.state, spec.notify->to,
          job.user,     spec.name, spec.labels, job.run,     event.text};
}

Record record_of(std::int64_t id, std::string body) {
  return {std::string(notification_kind), fmt::to_string(id), std::move(body)};
}

}  // namespace

void Notifier::restore(std::span<const Record> records) {
  for (const Record& record : records) {
    if (record.kind != notification_kind) continue;
    const auto notification = decode<Notification>(record.body);
    entries_.emplace(notification.id, Entry{notification});
    ++users_[notification.user].undelivered;
    enqueue(notification);
  }
}

void Notifier::observe(std::span<const Event> events) {
  if (!settings_.notifies) return;
  for (const Event& event : events) {
    const JobEntry* job = jobs_.find(event.job);
    if (job == nullptr || !job->spec->notify) continue;
    const auto place = std::ranges::find(job->history, event.cursor, &Event::cursor);
    if (place == job->history.begin() || place == job->history.end()) continue;
    job->array && !job->spec->notify->each_member ? tell_of_array(*job, event)
                                                  : tell_of_job(*job, event, std::prev(place)->state);
  }
}

void Notifier::tell_of_job(const Job& job, const Event& event, JobState before) {
  if (!asks_for(*job.spec->notify, before, event.state)) return;
  Notification notification = notification_of(job, event);
  if (job.array) notification.array = {job.array->id, job.array->index_of(job.id)};
  add(std::move(notification));
}

// An array is told of twice at most: when its first member runs, and when its last has ended.
void Notifier::tell_of_array(const Job& member, const Event& event) {
  JobArray& array = *member.array;
  const JobState now = is_final(event.state) && array.finished ? state_of_ended(array) : event.state;
  if (now != JobState::running && !(is_final(now) && array.finished)) return;
  if (array.told == now || is_final(array.told)) return;
  const JobState before = std::exchange(array.told, now);
  journal_.save(array);

  const auto is_asked_for = [&](JobState state) { return asks_for(*member.spec->notify, before, state); };
  const auto is_a_failure_asked_for = [&](const auto& count) {
    return count.first != JobState::completed && is_asked_for(count.first);
  };
  const bool is_told =
      is_asked_for(now) || (is_final(now) && std::ranges::any_of(array.ended, is_a_failure_asked_for));
  if (!is_told) return;
  Notification notification = notification_of(member, event);
  notification.job = array.id;
  notification.state = now;
  notification.summary = summary_of(array);
  notification.text = fmt::format("its {} members: {}", array.size(), counts_text(array.counts()));
  add(std::move(notification));
}

ArraySummary Notifier::summary_of(const JobArray& array) const {
  ArraySummary summary{array.size()};
  for (const auto& [state, count] : array.counts()) summary.counts.emplace(to_word(state), count);
  std::vector<std::int64_t> indexes;
  for (const auto& [id, member] : jobs_.kept_members(array)) {
    if (member.is_over() && member.state() != JobState::completed) indexes.push_back(array.index_of(id));
  }
  ArraySpec failed{index_ranges_of(indexes)};
  failed.ranges.resize(std::min(failed.ranges.size(), most_ranges_named));
  summary.not_completed = to_text(failed);
  return summary;
}

void Notifier::add(Notification notification) {
  if (users_[notification.user].undelivered >= most_undelivered_a_user) {
    journal_.log.push_back({LogLine::Level::warning,
                            notification.job,
                            {},
                            fmt::format("a notification is dropped: {} has {} that are not delivered yet",
                                        notification.user, most_undelivered_a_user)});
    return;
  }
  ++users_[notification.user].undelivered;
  writes_.push_back(record_of(notification.id, encode(notification)));
  enqueue(notification);
  const std::int64_t id = notification.id;
  entries_.emplace(id, Entry{std::move(notification)});
}

void Notifier::enqueue(const Notification& notification) {
  UserQueue& user = users_[notification.user];
  if (user.due.empty() && !user.is_busy) turns_.push_back(notification.user);
  user.due.insert(notification.id);
}

std::vector<Notification> Notifier::take_due() {
  while (const auto id = retries_.pop_due(clock_.now())) enqueue(entries_.at(*id).notification);
  std::vector<Notification> due;
  for (; settings_.notifies && under_way_ < most_deliveries && !turns_.empty(); turns_.pop_front()) {
    UserQueue& user = users_.at(turns_.front());
    due.push_back(entries_.at(user.due.extract(user.due.begin()).value()).notification);
    user.is_busy = true;
    ++under_way_;
  }
  return due;
}

void Notifier::finish(std::int64_t id, const std::optional<std::string>& failure) {
  Entry& entry = entries_.at(id);
  const Notification& notification = entry.notification;
  UserQueue& user = users_.at(notification.user);
  --under_way_;
  user.is_busy = false;
  if (!user.due.empty()) turns_.push_back(notification.user);

  const bool tries_again = failure && clock_.now() < notification.time + longest_delivery;
  if (failure) {
    journal_.log.push_back({LogLine::Level::warning,
                            notification.job,
                            {},
                            fmt::format("a notification {}: {}",
                                        tries_again ? "will be tried again" : "is given up", *failure)});
  }
  if (tries_again)
    return retries_.set(
        id, clock_.now() + std::min(first_retry * (1 << std::min(entry.failures++, 12)), longest_retry));
  --user.undelivered;
  writes_.push_back(record_of(id, ""));
  entries_.erase(id);
}

}  // namespace tutti::broker
