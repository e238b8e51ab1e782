// A cluster that keeps its own queue. Its own jobs never pass through the broker. The federation's parts
// either wait in that queue as placeholders, or get reservations around the site's running jobs and its
// planned start.
#pragma once

#include <map>

#include "client/replay/easy_scheduler.hpp"
#include "client/replay/site.hpp"

namespace tutti::replay {

class QueueingSite final : public Site {
 public:
  QueueingSite(JobOutcomes& outcomes, std::int64_t nodes, const agent::LedgerSettings& settings)
      : Site(outcomes, nodes),
        scheduler_(nodes),
        uses_placeholders_(settings.guarantee == Guarantee::estimated),
        idle_limit_(settings.idle_limit),
        next_id_(outcomes.jobs.size()) {}

  // Takes one of the site's own jobs, by its index.
  void submit(std::size_t index, Instant now);

  void apply(const agent::BackendCommand& command, Instant now) override;
  bool report(agent::Ledger& ledger, Instant now) override;
  [[nodiscard]] Instant wake() const override;

 private:
  // In a replay, a job has at most one part on a cluster.
  struct Booking {
    BookingKey key;
    std::int64_t nodes = 0;
    std::optional<Instant> idle_since;
    agent::event::Queued reported;
  };
  using Bookings = std::map<EasyScheduler::Id, Booking>;

  void secure(const agent::BookingSpec& spec, Instant now);
  Bookings::iterator find(BookingKey key);
  void end_idling(Booking& booking, Instant now);
  void schedule(Instant now);
  void report_places(Instant now);
  [[nodiscard]] agent::SiteView view() const;

  EasyScheduler scheduler_;
  bool uses_placeholders_;
  Seconds idle_limit_;
  EasyScheduler::Id next_id_;  // the ids below the first are the indexes of the site's own jobs
  Bookings bookings_;
  std::multimap<Time, EasyScheduler::Id> ends_;  // of the site's own jobs
  Instant schedule_at_ = never;
  bool view_is_stale_ = false;
};

}  // namespace tutti::replay
