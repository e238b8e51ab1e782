// The cluster's calendar and who is on it: the federation's holds and bookings, drains, and the site's load.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ledger/site.hpp"
#include "core/match/matcher.hpp"
#include "core/model/ids.hpp"
#include "core/model/meter.hpp"

namespace tutti {

class Diary {
 public:
  struct Entry {
    std::optional<Allocation> allocation;  // none for a placeholder, or if the resources are gone
    Interval interval;
    Size charge;
    std::optional<Occupancy> occupancy;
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
    explicit Lift(Diary& diary, std::span<const BookingKey> keys = {});
    Lift(const Lift&) = delete;
    Lift& operator=(const Lift&) = delete;
    ~Lift();

    void add(BookingKey key);
    void put_back(BookingKey key);

   private:
    Diary& diary_;
    std::map<BookingKey, Entries*> lifted_;
  };

  Diary(MatchPolicy policy, Seconds margin, Seconds overhang = {})
      : policy_(policy), margin_(margin), overhang_(overhang) {}

  [[nodiscard]] bool knows_site() const { return matcher_.has_value(); }
  [[nodiscard]] const Matcher& matcher() const { return *matcher_; }
  [[nodiscard]] const SiteView& site() const { return site_; }
  [[nodiscard]] const Meter& booked_nodes() const { return booked_nodes_; }
  [[nodiscard]] const std::vector<Outage>& outages() const { return outages_; }
  [[nodiscard]] const std::map<BookingKey, Entries>& entries() const { return entries_; }
  [[nodiscard]] const Entry* find(BookingKey key, std::size_t part) const;

  // A view with another graph empties the diary, and every booking must be entered again.
  void set_site(SiteView view, std::span<const DrainView> drains);

  void enter(BookingKey key, std::size_t part, Entry entry);
  void set_end(BookingKey key, std::size_t part, Time end);
  void strike(BookingKey key, std::size_t part);
  void strike(BookingKey key);

  // Whether the part could keep its resources until `end`.
  [[nodiscard]] bool could_keep(BookingKey key, std::size_t part, Time end);

  [[nodiscard]] const Outage* outage_under(BookingKey key) const;

  // The booking, if any, after which these resources are usable again at exactly `time`.
  [[nodiscard]] std::optional<BookingKey> clearing_at(Time time, const Demand& demand) const;

  // The next time after `time` at which the site's load or a drain ends.
  [[nodiscard]] Time next_relief(Time time) const;

  void forget_before(Time time);

 private:
  void occupy(Entry& entry);
  void vacate(Entry& entry);
  void block(const Allocation& nodes, Interval interval);

  MatchPolicy policy_;
  Seconds margin_;
  Seconds overhang_;
  SiteView site_;
  std::optional<Matcher> matcher_;
  std::map<BookingKey, Entries> entries_;
  Meter booked_nodes_;
  std::vector<Outage> outages_;
  std::multimap<Time, Occupancy> blocks_;  // by their ends
};

}  // namespace tutti
