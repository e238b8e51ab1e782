// Signals by name. Messages carry the name, since a signal's number differs between architectures.
#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <string_view>

namespace tutti {

struct NamedSignal {
  std::string_view name;  // without "SIG"
  int number = 0;
};

// The C library has such a list only since glibc 2.32.
inline constexpr auto named_signals = std::to_array<NamedSignal>(
    {{"HUP", SIGHUP},       {"INT", SIGINT},   {"QUIT", SIGQUIT},   {"ILL", SIGILL},   {"TRAP", SIGTRAP},
     {"ABRT", SIGABRT},     {"BUS", SIGBUS},   {"FPE", SIGFPE},     {"KILL", SIGKILL}, {"USR1", SIGUSR1},
     {"SEGV", SIGSEGV},     {"USR2", SIGUSR2}, {"PIPE", SIGPIPE},   {"ALRM", SIGALRM}, {"TERM", SIGTERM},
     {"STKFLT", SIGSTKFLT}, {"CHLD", SIGCHLD}, {"CONT", SIGCONT},   {"STOP", SIGSTOP}, {"TSTP", SIGTSTP},
     {"TTIN", SIGTTIN},     {"TTOU", SIGTTOU}, {"URG", SIGURG},     {"XCPU", SIGXCPU}, {"XFSZ", SIGXFSZ},
     {"VTALRM", SIGVTALRM}, {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"POLL", SIGPOLL}, {"PWR", SIGPWR},
     {"SYS", SIGSYS}});

constexpr std::optional<int> signal_number(std::string_view name) {
  for (const NamedSignal& signal : named_signals) {
    if (signal.name == name) return signal.number;
  }
  return std::nullopt;
}

}  // namespace tutti
