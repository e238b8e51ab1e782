#include "broker/web/throttle.hpp"

#include "core/stream/stream_threads.hpp"

namespace tutti::web {

// A place in the queue, for as long as it exists.
class Throttle::Turn {
 public:
  explicit Turn(Throttle& throttle) : throttle_(throttle) {
    const std::scoped_lock lock(throttle.mutex_);
    place_ = throttle.waiting_.emplace(throttle.waiting_.end());
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(throttle_.mutex_);
    throttle_.waiting_.erase(place_);
    if (!throttle_.waiting_.empty()) throttle_.waiting_.front().notify_one();
  }

  bool await(Seconds patience, const std::stop_token& stop) {
    std::unique_lock lock(throttle_.mutex_);
    return place_->wait_for(lock, stop, patience, [this] { return place_ == throttle_.waiting_.begin(); });
  }

 private:
  Throttle& throttle_;
  std::list<std::condition_variable_any>::iterator place_;
};

http::Response Throttle::run(const std::stop_token& stop, const std::function<http::Response()>& work) {
  constexpr Seconds patience{8};
  constexpr int idle_time_per_busy_time = 9;
  // Work takes longer than this only while it waits for a broker that is busy with something else.
  constexpr Seconds longest_pause{2};
  Turn turn(*this);
  if (!turn.await(patience, stop) ||
      !stream::pause_for(std::chrono::floor<Millis>(idle_until_ - Clock::now()), stop))
    throw http::try_later(503, "too many visitors are asking");
  const auto began = Clock::now();
  http::Response response = work();
  idle_until_ = Clock::now() +
                std::min<Clock::duration>((Clock::now() - began) * idle_time_per_busy_time, longest_pause);
  return response;
}

}  // namespace tutti::web
