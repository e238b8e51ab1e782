#include "agent/shepherd/event_waiter.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace tutti::agent {

Instant time_now() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

EventWaiter::EventWaiter() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ}) {
    sigaddset(&signals, signal);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  signals_ = Descriptor(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) throw_errno("cannot watch signals");
}

void EventWaiter::wait(Instant until, const std::vector<int>& descriptors) {
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  // The time-out is finer than an Instant, since the start of a part is timed by it.
  const auto now = std::chrono::system_clock::now();
  const Instant soon = std::chrono::floor<Millis>(now) + Millis{999};
  const std::chrono::nanoseconds left = std::clamp(until, Instant{}, soon) - now;
  const timespec timeout{0, std::max<std::int64_t>(left.count(), 0)};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);

  for (signalfd_siginfo signal; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
    terminated_ |= signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGHUP;
  }
}

}  // namespace tutti::agent
