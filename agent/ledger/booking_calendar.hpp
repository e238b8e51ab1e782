// Which of a cluster's resources are taken, and when: by the federation's holds and bookings, by drains, and
// by the site's own load. The calendar keeps the matcher up to date with all of these.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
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
  // One part of a hold or a booking.
  struct PartEntry {
    std::optional<Allocation> allocation;  // none for a placeholder, or if its nodes no longer exist
    Interval interval;
    Size charge;                       // what the part counts for against the site's limit on nodes
    std::optional<bool> shares_nodes;  // as in its Demand
    bool has_go = false;
    std::optional<Allocation> nodes;     // the allocation's whole nodes, if it shares them with no other job
    std::optional<Occupancy> occupancy;  // the matcher's handle, while the part is in its calendar

    // The resources that no other job can have during the interval.
    [[nodiscard]] const Allocation& reserved() const { return nodes ? *nodes : *allocation; }
  };
  using PartEntries = std::map<std::size_t, PartEntry>;  // by the part's index

  // Nodes that cannot be used for a time, even by a job that has booked them.
  struct Outage {
    Allocation nodes;
    Interval interval;
    std::string why;
    bool spares_sharers = false;  // it is in the way only of parts that need the nodes to themselves
  };

  // Takes bookings off the calendar until it is destroyed, to ask what would fit without them.
  class ScopedRemoval {
   public:
    explicit ScopedRemoval(BookingCalendar& calendar, std::span<const BookingKey> keys = {});
    ScopedRemoval(const ScopedRemoval&) = delete;
    ScopedRemoval& operator=(const ScopedRemoval&) = delete;
    ~ScopedRemoval();

    void remove(BookingKey key);
    void put_back(BookingKey key);

    // A removed part that is about to start, or is late, may have its nodes already, so giving the part up
    // would run the site's epilog on them. This keeps those nodes busy for the length of an epilog.
    void leave_epilogs(Instant now);

    // Takes the nodes of the granted reservations, since the site could not grant those again.
    void block_granted();

   private:
    BookingCalendar& calendar_;
    std::map<BookingKey, PartEntries*> removed_;
    std::vector<Occupancy> blocks_;
  };

  explicit BookingCalendar(const LedgerSettings& settings) : settings_(settings) {}

  // False until the first view of the site. Until then there is no matcher.
  [[nodiscard]] bool knows_site() const { return matcher_.has_value(); }
  [[nodiscard]] const Matcher& matcher() const { return *matcher_; }
  [[nodiscard]] SiteMatcher site_matcher(std::span<const Demand> demands) const;
  // Counts the work of every search, from one resource graph to the next.
  [[nodiscard]] SearchBudget& budget() const { return *budget_; }
  // What one search may spend. This grows with the cluster, so that a job may always take every node.
  [[nodiscard]] Steps steps_for_a_search() const;
  [[nodiscard]] const LedgerSettings& settings() const { return settings_; }
  [[nodiscard]] const SiteView& site() const { return site_; }
  [[nodiscard]] const GrantedReservations& granted() const { return granted_; }
  // How many nodes the federation has held or booked here, over time.
  [[nodiscard]] const UsageTimeline& booked_nodes() const { return booked_nodes_; }
  [[nodiscard]] const std::vector<Outage>& outages() const { return outages_; }
  [[nodiscard]] const std::map<BookingKey, PartEntries>& entries() const { return entries_; }
  [[nodiscard]] const PartEntry* find(BookingKey key, std::size_t part) const;

  // How much longer the broker's grace period is than the one that the ledger's settings allow for.
  [[nodiscard]] Seconds extra_grace() const { return extra_grace_; }
  // The time that is kept clear between two bookings on a node.
  [[nodiscard]] Seconds spacing() const;

  void set_grace(Seconds grace);
  // A view with another resource graph empties the calendar, and every booking must then be added again.
  void set_site(SiteView view, std::span<const DrainView> drains);

  // Fits the site's own load around the bookings again. Call it once they have all been added again.
  void rebuild_blocks();

  void add(BookingKey key, std::size_t part, PartEntry entry);
  void note_go(BookingKey key, std::size_t part);
  void set_end(BookingKey key, std::size_t part, Time end);
  void remove(BookingKey key, std::size_t part);
  void remove(BookingKey key);
  // Removes a part that may have had its nodes. The nodes stay busy for as long as the site's epilog runs.
  void remove_leaving_epilog(BookingKey key, std::size_t part, Time now);

  // Whether the part could keep its resources until `end`.
  [[nodiscard]] bool can_extend(BookingKey key, std::size_t part, Time end);

  // Says why the booking cannot have its nodes after all, if so: they are down or drained, or the site has
  // taken them for load that will not give way.
  [[nodiscard]] std::optional<std::string> find_conflict(BookingKey key) const;

  // The booking, if any, whose end makes resources that the demand could use free again at exactly `time`.
  [[nodiscard]] std::optional<BookingKey> booking_cleared_at(Time time, const Demand& demand) const;

  // The next time after `time` at which some of the site's load, an epilog or a drain ends, or a granted
  // reservation opens.
  [[nodiscard]] Time next_block_end(Time time) const;

  void forget_before(Time time);

 private:
  void occupy(PartEntry& entry);
  void vacate(PartEntry& entry);

  // A block is time on nodes that is taken by anything other than the federation's holds and bookings.
  void block(const Allocation& nodes, Interval interval);
  void block_load(const SiteLoad& load);
  void block_partial_loads();
  [[nodiscard]] Interval taken_by(const SiteLoad& load) const;
  [[nodiscard]] Interval epilog_from(Time from) const;
  void rebuild_entries();

  const LedgerSettings& settings_;
  Seconds extra_grace_{0};
  std::vector<DrainView> drains_;
  SiteView site_;
  std::shared_ptr<SearchBudget> budget_ = std::make_shared<SearchBudget>();
  std::optional<Matcher> matcher_;
  GrantedReservations granted_;
  std::map<BookingKey, PartEntries> entries_;
  UsageTimeline booked_nodes_;
  std::vector<Outage> outages_;
  std::vector<Outage> displacing_;                // the site's load that will not give way
  std::multimap<Time, Allocation> epilog_nodes_;  // nodes whose epilog may still run, by when it began
  std::multimap<Time, Occupancy> blocks_;         // by when each ends
};

}  // namespace tutti::agent
