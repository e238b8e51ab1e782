#include "agent/ledger/advertiser.hpp"

#include <utility>

namespace tutti::agent {

peer::Inventory Advertiser::begin_session(Instant now) {
  freed_ = new_capacity_ = true;
  return advertised_.emplace(inventory(now));
}

// After a hold or a booking, the free resources that were last sent are still an upper bound. So they are
// sent again only when something has been freed, or when a probe for an immediate start fails despite that
// bound.
void Advertiser::advertise(Instant now) {
  if (auto current = inventory(now); current != advertised_)
    broker_.send(advertised_.emplace(std::move(current)));
  if (calendar_.knows_site() && (freed_ || (start_failed_ && taken_))) {
    broker_.send(peer::FreeResources{calendar_.matcher().vacancy(next_second(now) + settings_.lead), freed_,
                                     new_capacity_});
    taken_ = false;
  }
  freed_ = new_capacity_ = start_failed_ = false;
}

peer::Inventory Advertiser::inventory(Instant now) const {
  peer::Inventory inventory{settings_.backend, settings_.guarantee,  {},
                            settings_.lead,    settings_.idle_limit, calendar_.spacing()};
  if (calendar_.knows_site()) inventory.size = calendar_.matcher().graph().size();
  for (const DrainView& drain : drains_) {
    if (drain.interval.end > now) inventory.drains.push_back(drain);
  }
  inventory.problem = site_problem_;
  inventory.epilog = calendar_.site().epilog;
  inventory.boot = calendar_.site().boot;
  inventory.fits_tasks = true;
  inventory.named_only = settings_.named_only;
  inventory.extra_options = settings_.extra_options;
  inventory.granted = settings_.granted;
  if (settings_.granted) inventory.reservation_margin = calendar_.granted().margin();
  inventory.streams = settings_.streams;
  inventory.runs_containers = settings_.runs_containers;
  inventory.has_default_image = settings_.has_default_image;
  inventory.staging_rate = staging_rate_;
  return inventory;
}

}  // namespace tutti::agent
