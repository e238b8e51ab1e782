#include "broker/http/rate_limiter.hpp"

#include <algorithm>

namespace tutti::http {

bool RateLimiter::allows(const std::string& client, std::int64_t per_second, Clock::time_point now) {
  constexpr std::chrono::seconds burst{2};
  const std::scoped_lock lock(mutex_);
  if (paid_off_.size() > size_to_prune_at_) {
    std::erase_if(paid_off_, [now](const auto& entry) { return entry.second <= now; });
    size_to_prune_at_ = 2 * paid_off_.size() + 1;
  }
  Clock::time_point& paid_off = paid_off_[client];
  const auto with_this = std::max(paid_off, now) + Clock::duration(std::chrono::seconds{1}) / per_second;
  if (with_this > now + burst) return false;
  paid_off = with_this;
  return true;
}

}  // namespace tutti::http
