// Briefs surveys, and carries their questions to the clusters.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "broker/engine/world.hpp"
#include "broker/placement/window_search.hpp"

namespace tutti::broker {

// A fixed start can still be planned for this long after it, as when it was given as `now`.
inline constexpr Seconds fixed_start_leeway{2};

// Takes these bookings' claims off the gauges for as long as it lives.
class Waiver {
 public:
  Waiver(World& world, std::span<const BookingKey> bookings);
  Waiver(const Waiver&) = delete;
  Waiver& operator=(const Waiver&) = delete;
  ~Waiver();

 private:
  std::vector<const Tracked*> waived_;
};

std::vector<Need> needs_of(const JobSpec& spec, Federation& federation);

// Those that are up, leaving out any that lags wherever a part has another.
std::vector<Cluster*> clusters_to_ask(World& world, std::span<const Need> needs);

// For the job's earliest window on these clusters, under its queue's and its bank's limits.
SearchRequest brief_for(World& world, const Job& job, std::span<Cluster* const> clusters);

// Those of the bookings that are on this cluster.
std::vector<BookingKey> bookings_on(World& world, std::span<const BookingKey> bookings,
                                    const std::string& cluster);

struct Errand {
  std::vector<BookingKey> replaces;  // as if these were gone
  Millis timeout{0};                 // of each round; a cluster that misses it is taken to be down
};

// `done` may be called before this returns.
void run_survey(World& world, SearchRequest brief, Errand errand,
                std::function<void(const WindowSearch&)> done);

}  // namespace tutti::broker
