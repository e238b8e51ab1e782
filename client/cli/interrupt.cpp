#include "client/cli/interrupt.hpp"

#include <csignal>
#include <map>

namespace tutti::cli {
namespace {

volatile std::sig_atomic_t interrupt_seen = 0;
std::map<int, struct sigaction> earlier_actions;

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupt_seen = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    sigaction(signal, nullptr, &earlier_actions[signal]);
    if (signal == SIGHUP && earlier_actions[signal].sa_handler == SIG_IGN) continue;
    action.sa_flags = signal == SIGPIPE ? SA_RESTART : SA_RESTART | static_cast<int>(SA_RESETHAND);
    sigaction(signal, &action, nullptr);
  }
}

void restore_interrupts() {
  for (const auto& [signal, action] : earlier_actions) sigaction(signal, &action, nullptr);
}

bool interrupted() { return interrupt_seen != 0; }

}  // namespace tutti::cli
