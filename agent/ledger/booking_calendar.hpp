// The cluster's calendar and who is on it: the federation's holds and bookings, drains, and the site's load.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/site_matcher.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/match/matcher.hpp"
#include "core/model/ids.hpp"
#include "core/model/usage_timeline.hpp"

namespace tutti::agent {

class BookingCalendar {
 public:
  struct Entry {
    std::optional<Allocation> allocation;  // none for a placeholder, or if the resources are gone
    Interval interval;
    Size charge;
    std::optional<Allocation> nodes;  // the allocation's, whole, where the site reserves them so
    std::optional<Occupancy> occupancy;

    // What it keeps other jobs off.
    [[nodiscard]] const Allocation& reserved() const { return nodes ? *nodes : *allocation; }
  };
  using Entries = std::map<std::size_t, Entry>;  // by part

  // Nodes that cannot be used, whoever has booked them.
  struct Outage {
    Allocation nodes;
    Interval interval;
    std::string why;
  };

  // Takes bookings off the calendar for as long as it lives.
  class Lift {
   public:
    explicit Lift(BookingCalendar& diary, std::span<const BookingKey> keys = {});
    Lift(const Lift&) = delete;
    Lift& operator=(const Lift&) = delete;
    ~Lift();

    void add(BookingKey key);
    void put_back(BookingKey key);

    // A lifted part that is about to start may have its nodes already, so giving it up would cost an epilog.
    void leave_epilogs(Instant now);

   private:
    BookingCalendar& diary_;
    std::map<BookingKey, Entries*> lifted_;
    std::vector<Occupancy> epilogs_;
  };

  explicit BookingCalendar(const LedgerSettings& settings) : settings_(settings) {}

  [[nodiscard]] bool knows_site() const { return matcher_.has_value(); }
  [[nodiscard]] const Matcher& matcher() const { return *matcher_; }
  [[nodiscard]] SiteMatcher site_matcher(std::span<const Demand> demands) const;
  [[nodiscard]] const SiteView& site() const { return site_; }
  [[nodiscard]] const UsageTimeline& booked_nodes() const { return booked_nodes_; }
  [[nodiscard]] const std::vector<Outage>& outages() const { return outages_; }
  [[nodiscard]] const std::map<BookingKey, Entries>& entries() const { return entries_; }
  [[nodiscard]] const Entry* find(BookingKey key, std::size_t part) const;

  // What the broker's grace adds to a job's time at the site.
  [[nodiscard]] Seconds extra_grace() const { return extra_grace_; }
  // Kept clear between two bookings on a node.
  [[nodiscard]] Seconds spacing() const;

  void set_grace(Seconds grace);
  // A view with another graph empties the diary, and every booking must be entered again.
  void set_site(SiteView view, std::span<const DrainView> drains);

  void enter(BookingKey key, std::size_t part, Entry entry);
  void set_end(BookingKey key, std::size_t part, Time end);
  void strike(BookingKey key, std::size_t part);
  void strike(BookingKey key);
  // For a part whose job may have had its nodes: they stay taken for as long as the site's epilog runs.
  void strike_after_epilog(BookingKey key, std::size_t part, Time now);

  // Whether the part could keep its resources until `end`.
  [[nodiscard]] bool could_keep(BookingKey key, std::size_t part, Time end);

  // Why the booking cannot have its nodes after all, if so: an outage, or load that displaces it.
  [[nodiscard]] std::optional<std::string> conflict_under(BookingKey key) const;

  // The booking, if any, after which these resources are usable again at exactly `time`.
  [[nodiscard]] std::optional<BookingKey> clearing_at(Time time, const Demand& demand) const;

  // The next time after `time` at which the site's load or a drain ends.
  [[nodiscard]] Time next_relief(Time time) const;

  void forget_before(Time time);

 private:
  void occupy(Entry& entry);
  void vacate(Entry& entry);
  void block(const Allocation& nodes, Interval interval);

  void block_load(const SiteLoad& load);
  [[nodiscard]] Interval epilog_from(Time from) const;
  void redraw_blocks();
  void redraw_entries();

  const LedgerSettings& settings_;
  Seconds extra_grace_{0};
  std::vector<DrainView> drains_;
  SiteView site_;
  std::optional<Matcher> matcher_;
  std::map<BookingKey, Entries> entries_;
  UsageTimeline booked_nodes_;
  std::vector<Outage> outages_;
  std::vector<Outage> displacing_;              // the site's load that will not give way
  std::multimap<Time, Allocation> given_back_;  // when, by parts whose epilog may be running
  std::multimap<Time, Occupancy> blocks_;       // by their ends
};

}  // namespace tutti::agent
