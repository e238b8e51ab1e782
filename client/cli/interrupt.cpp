#include "client/cli/interrupt.hpp"

#include <csignal>
#include <initializer_list>

namespace tutti::cli {
namespace {

volatile std::sig_atomic_t interrupt_seen = 0;

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupt_seen = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    action.sa_flags = signal == SIGPIPE ? SA_RESTART : SA_RESTART | static_cast<int>(SA_RESETHAND);
    sigaction(signal, &action, nullptr);
  }
}

bool interrupted() { return interrupt_seen != 0; }

}  // namespace tutti::cli
