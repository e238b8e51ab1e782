// Turns the events that jobs' owners want to hear of into notifications, and keeps each until the daemon has
// delivered it. One is stored together with its event, so a restart can repeat it and cannot lose it.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "broker/engine/notification.hpp"
#include "broker/jobs/journal.hpp"
#include "broker/scheduler/job_table.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

inline constexpr std::string_view notification_kind = "notification";

class Notifier {
 public:
  Notifier(const Clock& clock, const Settings& settings, const JobTable& jobs, Journal& journal)
      : clock_(clock), settings_(settings), jobs_(jobs), journal_(journal) {}

  void restore(std::span<const Record> records);

  // Call with each step's events, before its writes are taken.
  void observe(std::span<const Event> events);

  // Those to deliver now. Each must be answered with finish().
  std::vector<Notification> take_due();
  // One that has failed is tried again later, for about a day.
  void finish(std::int64_t id, const std::optional<std::string>& failure);

  std::vector<Record> take_writes() { return std::exchange(writes_, {}); }
  [[nodiscard]] Instant next_wake() const { return retries_.next(); }

 private:
  struct Entry {
    Notification notification;
    int failures = 0;
  };

  // One user's notifications are delivered one at a time, and users take turns. So a slow address, or an
  // array that tells of each member, delays nobody else.
  struct UserQueue {
    std::set<std::int64_t> due;
    std::int64_t undelivered = 0;
    bool is_busy = false;
  };

  void tell_of_job(const Job& job, const Event& event, JobState before);
  void tell_of_array(const Job& member, const Event& event);
  [[nodiscard]] ArraySummary summary_of(const JobArray& array) const;
  void add(Notification notification);
  void enqueue(const Notification& notification);

  const Clock& clock_;
  const Settings& settings_;
  const JobTable& jobs_;
  Journal& journal_;

  std::map<std::int64_t, Entry> entries_;
  std::map<std::string, UserQueue> users_;
  std::deque<std::string> turns_;  // the users that have one due, and none under way
  Timers<std::int64_t> retries_;
  std::size_t under_way_ = 0;
  std::vector<Record> writes_;
};

}  // namespace tutti::broker
