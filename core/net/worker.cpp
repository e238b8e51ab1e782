#include "core/net/worker.hpp"

#include "core/net/asio.hpp"
// This must come after asio.hpp.
#include <boost/asio/thread_pool.hpp>

namespace tutti::net {

struct Worker::State {
  explicit State(EventLoop& given) : loop(given) {}

  EventLoop& loop;
  boost::asio::thread_pool thread{1};
};

Worker::Worker(EventLoop& loop) : state_(std::make_unique<State>(loop)) {}
Worker::~Worker() = default;

void Worker::run(Callback work, Callback done) {
  boost::asio::post(state_->thread,
                    [&loop = state_->loop, work = std::move(work), done = std::move(done)]() mutable {
                      std::exchange(work, {})();
                      loop.post(std::move(done));
                    });
}

}  // namespace tutti::net
