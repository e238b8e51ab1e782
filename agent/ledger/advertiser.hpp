// Keeps the broker told of what the cluster is like, and of what is free on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/broker_session.hpp"

namespace tutti::agent {

class Advertiser {
 public:
  Advertiser(const LedgerSettings& settings, const BookingCalendar& calendar,
             const std::vector<DrainView>& drains, const std::optional<std::string>& site_problem,
             BrokerSession& broker)
      : settings_(settings),
        calendar_(calendar),
        drains_(drains),
        site_problem_(site_problem),
        broker_(broker) {}

  // These two set the flags of the next peer::FreeResources.
  void resources_freed() { freed_ = true; }
  void capacity_added() { new_capacity_ = true; }

  // Something was held or booked.
  void resources_taken() { taken_ = true; }
  // A probe for an immediate start has found no room.
  void start_failed() { start_failed_ = true; }
  void set_staging_rate(std::int64_t bytes_a_second) { staging_rate_ = bytes_a_second; }

  // Returns the inventory for the report that opens a session. What is free follows at the next advertise().
  peer::Inventory begin_session(Instant now);

  // Sends what has changed. Call it once in each step.
  void advertise(Instant now);

 private:
  [[nodiscard]] peer::Inventory inventory(Instant now) const;

  const LedgerSettings& settings_;
  const BookingCalendar& calendar_;
  const std::vector<DrainView>& drains_;
  const std::optional<std::string>& site_problem_;
  BrokerSession& broker_;

  std::optional<peer::Inventory> advertised_;
  std::int64_t staging_rate_ = 0;
  bool taken_ = false;  // since the free resources were last sent

  // In this step.
  bool freed_ = false;
  bool new_capacity_ = false;
  bool start_failed_ = false;
};

}  // namespace tutti::agent
