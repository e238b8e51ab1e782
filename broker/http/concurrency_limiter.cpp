#include "broker/http/concurrency_limiter.hpp"

namespace tutti::http {

ConcurrencyLimiter::Slot ConcurrencyLimiter::acquire(const std::string& client, std::size_t most,
                                                     Millis patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::size_t& count = counts_[client];
  if (!released_.wait_for(lock, stop, patience, [&] { return count < most; })) return nullptr;
  ++count;
  return {this, [this, &count](void*) {
            const std::scoped_lock releasing(mutex_);
            --count;
            released_.notify_all();
          }};
}

}  // namespace tutti::http
