// A limit as a calendar, so that reservations obey it as running jobs do.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/model/meter.hpp"

namespace tutti::broker {

struct Gauge {
  std::int64_t capacity = 0;
  std::string code;
  std::string name;  // "the limit of the bank geology, nodes = 4"
  Meter use;
};

struct Claim {
  Gauge* gauge = nullptr;
  std::int64_t amount = 0;
  Interval interval;

  bool operator==(const Claim&) const = default;
};

void charge(std::span<const Claim> claims);
void refund(std::span<const Claim> claims);

struct Fit {
  const Gauge* full = nullptr;  // set if the claims do not fit
  bool for_good = false;        // they would not even alone
  Seconds slack = forever;      // how much later they could all end

  explicit operator bool() const { return full == nullptr; }
};

// Would one job's claims fit beside those charged? Slack is sought no further than `horizon`.
Fit fit_of(std::span<const Claim> claims, Seconds horizon = Seconds{0});

Fit fit_alone(std::span<const Claim> claims);

}  // namespace tutti::broker
