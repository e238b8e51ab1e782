#include "core/net/loop.hpp"

#include "core/net/asio.hpp"
// These must come after asio.hpp.
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <random>

namespace tutti::net {

namespace asio = boost::asio;
using boost::system::error_code;

Instant wall_clock() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

std::uint64_t fresh_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

struct EventLoop::State {
  void await(asio::signal_set& signal, Callback callback) {
    signal.async_wait([this, &signal, callback = std::move(callback)](error_code error, int /*number*/) {
      if (error) return;
      await(signal, callback);
      callback();
    });
  }

  asio::io_context context{1};  // one thread runs the loop, but any thread may post
  std::list<asio::signal_set> signals;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT}) on_signal(signal, [this] { stop(); });
}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  state_->context.restart();
  state_->context.run();
}

bool EventLoop::was_told_to_stop() {
  state_->context.poll();
  return state_->context.stopped();
}

void EventLoop::stop() { state_->context.stop(); }
void EventLoop::post(Callback callback) { asio::post(state_->context, std::move(callback)); }
asio::io_context& EventLoop::context() { return state_->context; }

void EventLoop::on_signal(int signal, Callback callback) {
  state_->await(state_->signals.emplace_back(state_->context, signal), std::move(callback));
}

struct Timer::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, Callback on_time) : timer(loop.context()), callback(std::move(on_time)) {}

  void wait() {
    // Asio waits on the steady clock, so wake now and then to see whether the wall clock has been stepped.
    constexpr Millis max_wait{1000};
    const Instant next_check = std::min(when, wall_clock() + max_wait);
    auto then = [self = shared_from_this(), expected = ++generation](error_code = {}) {
      if (expected == self->generation) self->fire_if_due();
    };
    if (next_check <= wall_clock()) return asio::post(timer.get_executor(), std::move(then));
    timer.expires_after(next_check - std::chrono::system_clock::now());
    timer.async_wait(std::move(then));
  }

  void fire_if_due() {
    if (wall_clock() < when) return wait();
    when = never;
    callback();
  }

  asio::steady_timer timer;
  Callback callback;
  Instant when = never;
  std::uint64_t generation = 0;  // a wait that began in an earlier generation is ignored
};

Timer::Timer(EventLoop& loop, Callback callback)
    : state_(std::make_shared<State>(loop, std::move(callback))) {}
Timer::~Timer() { ++state_->generation; }

void Timer::set(Instant when) {
  if (std::exchange(state_->when, when) == when) return;
  if (when < never) return state_->wait();
  ++state_->generation;
}

struct ReadWatch::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, int number, Callback on_input)
      : descriptor(loop.context(), number), callback(std::move(on_input)) {}

  void wait() {
    descriptor.async_wait(asio::posix::descriptor_base::wait_read, [self = shared_from_this()](error_code) {
      if (self->descriptor.is_open()) self->callback();
      if (self->descriptor.is_open()) self->wait();
    });
  }

  asio::posix::stream_descriptor descriptor;
  Callback callback;
};

ReadWatch::ReadWatch(EventLoop& loop, int descriptor, Callback callback)
    : state_(std::make_shared<State>(loop, descriptor, std::move(callback))) {
  state_->wait();
}

ReadWatch::~ReadWatch() { state_->descriptor.release(); }

}  // namespace tutti::net
