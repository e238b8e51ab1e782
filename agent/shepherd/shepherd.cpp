#include "agent/shepherd/shepherd.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

using Clock = std::chrono::system_clock;

constexpr Millis barrier_poll{10};  // where the bell may not reach: it bounds the skew of a late cue
constexpr Millis usual_poll{500};
constexpr Millis kill_again{100};
constexpr Seconds warn_again{1};
constexpr Seconds abandoned_grace{2};
constexpr int cannot_run = 127;

Instant now() { return std::chrono::floor<Millis>(Clock::now()); }

Plan read_plan(const PartFolder& folder) {
  std::optional<Plan> plan = folder.read<Plan>();
  if (!plan) throw std::runtime_error("there is no plan here that this account can read");
  if (plan->uid != ::getuid()) throw std::runtime_error("this part belongs to another account");
  return std::move(*plan);
}

// Signals that a site sends to a whole job, such as SIGUSR1, are for the command and must not end this.
Descriptor take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ}) {
    sigaddset(&signals, signal);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor) throw_errno("cannot watch signals");
  return descriptor;
}

}  // namespace

Shepherd::Shepherd()
    : plan_(read_plan(folder_)), output_(plan_), bell_(folder_.open_bell()), signals_(take_over_signals()) {}

int Shepherd::run() {
  if (folder_.claimed()) return 0;
  if (!plan_.attachment.empty()) replace_file(folder_.run() / "script", plan_.attachment, 0700);
  folder_.write(Presence{::getpid(), boot_id()});
  if (!await_cue()) {
    if (!folder_.claimed()) folder_.retract_presence();
    return 0;
  }
  if (!folder_.claim(Claim::taken)) return 0;
  const Outcome outcome = perform();
  save(outcome);
  if (plan_.linger && outcome.ending == Ending::exited) linger();
  return outcome.exit_code.value_or(0);
}

bool Shepherd::await_cue() {
  const Instant cut_off =
      std::min(plan_.wait_until, after(std::chrono::ceil<Seconds>(now()), plan_.wait_at_most));
  do {
    wait(cut_off);
    if (terminated_ || abandoned_ || control_.stop) return false;
  } while (!control_.cue && now() < cut_off);
  return control_.cue.has_value();
}

Outcome Shepherd::perform() {
  while (!reason_to_stop() && now() < control_.cue->at) wait(control_.cue->at);
  if (const auto reason = reason_to_stop()) return {Ending::unstarted, {}, reason->detail};

  if (now() >= control_.cue->lapses) return {Ending::unstarted, {}, "its go came too late"};

  const Began began{now()};
  std::optional<Outcome> verdict;
  try {
    const auto run = control_.cue->variables.find("TUTTI_ATTEMPT");
    output_.begin(plan_, run == control_.cue->variables.end() || run->second == "1");
    payload_.start(plan_, *control_.cue, folder_, output_);
  } catch (const std::system_error& error) {
    output_.remark(error.what());
    verdict = {Ending::exited, cannot_run, error.what()};
  }
  try {
    folder_.write(began);
  } catch (const std::system_error& error) {
    output_.remark(error.what());
  }
  return tend(std::move(verdict));
}

// The first cause of ending is the verdict. What is still running then is stopped.
Outcome Shepherd::tend(std::optional<Outcome> verdict) {
  while (!verdict) {
    payload_.reap();
    if (payload_.exit_code() && !terminated_) verdict = {Ending::exited, payload_.exit_code(), ""};
    if (!verdict) verdict = reason_to_stop();
    if (verdict) break;
    warn_if_due();
    wait(std::min<Instant>(next_warning(), control_.cue->end));
  }

  const Instant stopping_since = now();
  if (payload_.reap()) {
    Payload::signal_everything(SIGTERM);
    Payload::signal_everything(SIGCONT);
  }
  while (payload_.reap()) {
    if (now() >= stopping_since + grace()) Payload::signal_everything(SIGKILL);
    wait(std::max(stopping_since + grace(), now() + kill_again));
  }
  output_.relay();
  if (!verdict->exit_code) verdict->exit_code = payload_.exit_code();
  return *verdict;
}

void Shepherd::linger() {
  while (!folder_.is_released() && !abandoned_ && !terminated_ && now() < control_.cue->end)
    wait(control_.cue->end);
}

Instant Shepherd::next_warning() const {
  const Cue& cue = *control_.cue;
  if (!cue.warning || warned_of_ == cue.end) return never;
  return std::max<Instant>(cue.end - cue.warning->before, no_warning_before_);
}

// A command that does not listen yet is tried again.
void Shepherd::warn_if_due() {
  if (now() < next_warning()) return;
  const std::optional<int> signal = signal_number(control_.cue->warning->signal);
  if (!signal || Payload::warn(*signal)) warned_of_ = control_.cue->end;
  no_warning_before_ = now() + warn_again;
}

std::optional<Outcome> Shepherd::reason_to_stop() const {
  if (control_.stop) return {{Ending::stopped, {}, ""}};
  if (now() >= control_.cue->end) return {{Ending::timed_out, {}, "its booked time ran out"}};
  if (terminated_) return {{Ending::lost, {}, "it was cancelled at its site"}};
  if (abandoned_) return {{Ending::lost, {}, "its folder in the spool was removed"}};
  return {};
}

Seconds Shepherd::grace() const {
  const Seconds agreed = control_.stop.value_or(control_.cue->grace);
  return abandoned_ ? std::min(agreed, abandoned_grace) : agreed;
}

void Shepherd::wait(Instant until) {
  std::vector<pollfd> watched{{bell_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
  for (const int source : output_.sources()) watched.push_back({source, POLLIN, 0});
  const auto left =
      std::clamp<Clock::duration>(std::min(until, next_reading_) - Clock::now(), {}, usual_poll);
  const timespec timeout{0, std::chrono::nanoseconds(left).count()};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);

  output_.relay();
  for (signalfd_siginfo signal; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
    terminated_ |= signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGHUP;
  }
  const bool rung = !read_up_to(bell_.get(), 4096).empty();
  if (!rung && now() < next_reading_ && next_reading_ - now() <= usual_poll) return;

  if (std::optional<Control> read = folder_.read<Control>()) {
    if (read->cue) control_.cue = std::move(read->cue);
    if (read->stop) control_.stop = read->stop;
  }
  abandoned_ = !folder_.exists();
  next_reading_ = now() + (plan_.remote && !control_.cue ? barrier_poll : usual_poll);
}

// The outcome exists nowhere else, so it waits out a full disk for a while.
void Shepherd::save(const Outcome& outcome) {
  for (int tries = 60; folder_.exists(); --tries) {
    try {
      return folder_.write(outcome);
    } catch (const std::system_error&) {
      if (tries == 0) throw;
      std::this_thread::sleep_for(usual_poll);
    }
  }
}

}  // namespace tutti::agent
