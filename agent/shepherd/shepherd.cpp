#include "agent/shepherd/shepherd.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/process/child_process.hpp"
#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

constexpr Millis barrier_poll{10};  // where the bell may not reach: it bounds the skew of a late cue
constexpr Millis usual_poll{500};
constexpr Seconds abandoned_grace{2};
constexpr Seconds time_to_reach_nodes{5};  // their own grace starts that much later at most
constexpr Seconds time_to_save{60};
constexpr Seconds time_to_record{10};
constexpr Seconds time_to_hand_over{15};
constexpr int cannot_run = 127;

LaunchSpec read_plan(const PartFolder& folder) {
  std::optional<LaunchSpec> plan = retrying([&] { return folder.read<LaunchSpec>(); });
  if (!plan) throw std::runtime_error("there is no plan here that this account can read");
  if (plan->uid != ::getuid()) throw std::runtime_error("this part belongs to another account");
  return std::move(*plan);
}

// Node shepherds do the signalling, so the site is asked only to kill.
SiteLauncher launcher_of(const LaunchSpec& plan) {
  if (!plan.node_shepherds) return plan.launcher;
  return {.name = plan.launcher.name, .kill = plan.launcher.kill};
}

Invocation invocation_of(const LaunchSpec& plan, const StartSignal& cue, const Output& output) {
  Invocation command{.argv = plan.command,
                     .env = own_environment(),
                     .directory = plan.workdir,
                     .output = output.standard_output(),
                     .errors = output.standard_error()};
  command.env["PWD"] = plan.workdir;
  for (const Variables* layer : {&plan.env, &cue.variables}) {
    for (const auto& [name, value] : *layer) command.env[name] = value;
  }
  if (!plan.attachment.empty()) command.argv.push_back(std::filesystem::current_path() / "run/script");
  return command;
}

// Returns whether it succeeded in time.
bool run_for_site(const std::vector<std::string>& command) try {
  return ChildProcess({.argv = command, .env = own_environment()}).finish({}, {time_to_record}).exit_code ==
         0;
} catch (const std::system_error& error) {
  fmt::print(stderr, "tutti-shepherd: {}\n", error.what());
  return false;
}

}  // namespace

Shepherd::Shepherd()
    : plan_(read_plan(folder_)),
      output_(plan_),
      payload_(launcher_of(plan_)),
      bell_(retrying([this] { return folder_.open_bell(); })) {}

int Shepherd::run() {
  if (!pass_barrier()) return leave({Ending::unstarted});
  const Outcome outcome = perform();
  output_.finish();
  save(outcome);
  if (plan_.linger && outcome.ending == Ending::exited) linger(never);
  if (plan_.linger_if_stopped && outcome.ending == Ending::stopped)
    linger(time_now() + grace() + time_to_hand_over);
  return leave(outcome);
}

// Returns whether the part is this shepherd's to run.
bool Shepherd::pass_barrier() {
  if (retrying([this] { return folder_.claimed(); })) return false;
  retrying([this] {
    if (!plan_.attachment.empty()) replace_file(folder_.run() / "script", plan_.attachment, 0700);
    folder_.write(Presence{::getpid(), boot_id()});
  });
  if (await_cue()) return retrying([this] { return folder_.claim(Claim::taken); });
  if (abandoned_) return false;
  retrying([this] {
    if (!folder_.claimed()) folder_.retract_presence();
  });
  return false;
}

bool Shepherd::await_cue() {
  const Instant cut_off = std::min(plan_.wait_until, after(next_second(time_now()), plan_.wait_at_most));
  do {
    wait(cut_off);
    if (events_.terminated() || abandoned_ || control_.stop) return false;
  } while (!control_.cue && time_now() < cut_off);
  return control_.cue.has_value();
}

Outcome Shepherd::perform() {
  while (!reason_to_stop() && time_now() < control_.cue->at) wait(control_.cue->at);
  if (const auto reason = reason_to_stop()) return {Ending::unstarted, {}, reason->detail};

  if (time_now() >= control_.cue->start_deadline) return {Ending::unstarted, {}, "its go came too late"};

  unsaved_start_ = Began{time_now()};
  std::optional<Outcome> failure;
  try {
    start_command();
  } catch (const std::system_error& error) {
    output_.remark(error.what());
    failure = {Ending::exited, cannot_run, error.what()};
  }
  read_folder();
  Outcome outcome = failure ? *failure : await_verdict();
  stop_everything();
  if (!outcome.exit_code) outcome.exit_code = exit_code();
  return outcome;
}

// Throws std::system_error, perhaps with some copies started.
void Shepherd::start_command() {
  const Variables& variables = control_.cue->variables;
  const auto run = variables.find("TUTTI_ATTEMPT");
  output_.begin(plan_, run == variables.end() || run->second == "1");
  Invocation command = invocation_of(plan_, *control_.cue, output_);

  if (plan_.node_shepherds) {
    command.input = nodes_.emplace().input();
    command.env[folder_variable] = std::filesystem::current_path();
    nodes_->set_grace(grace());
    return payload_.add_launcher(spawn(command));
  }
  if (plan_.copies == 0) payload_.add(spawn(command));
  const auto offset = variables.find("TUTTI_NODE_OFFSET");
  const std::int64_t first = offset == variables.end() ? 0 : parse_digits(offset->second).value_or(0);
  for (std::int64_t copy = 0; copy < plan_.copies; ++copy) {
    command.env["TUTTI_NODE_RANK"] = std::to_string(first + copy);
    payload_.add(spawn(command));
  }
}

// The first cause of ending is the verdict.
Outcome Shepherd::await_verdict() {
  for (;;) {
    if (!reason_to_stop()) warn_if_due();
    const Instant again = payload_.advance();
    if (const auto code = exit_code(); code && !events_.terminated()) return {Ending::exited, code, ""};
    if (const auto reason = reason_to_stop()) return *reason;
    wait(std::min<Instant>({again, warned_of_ ? never : warning_time(), control_.cue->end}));
  }
}

void Shepherd::stop_everything() {
  const auto advance = [this] {
    if (nodes_) nodes_->set_grace(grace());
    payload_.set_grace(grace() + (nodes_ ? time_to_reach_nodes : Seconds{0}));
    return payload_.advance();
  };
  payload_.stop();
  Instant again = advance();
  if (nodes_) nodes_->stop();
  for (; !payload_.is_over(); again = advance()) wait(again);
}

Instant Shepherd::warning_time() const {
  const StartSignal& cue = *control_.cue;
  return cue.warning ? cue.end - cue.warning->before : never;
}

// An end that moves is warned of anew.
void Shepherd::warn_if_due() {
  if (warned_of_ && warned_of_ != control_.cue->end) {
    send_warning("");
    warned_of_.reset();
  }
  if (warned_of_ || time_now() < warning_time()) return;
  send_warning(control_.cue->warning->signal);
  warned_of_ = control_.cue->end;
}

void Shepherd::send_warning(const std::string& signal) {
  nodes_ ? nodes_->warn(signal) : payload_.warn(signal);
}

// A launcher of node shepherds succeeds even if a copy has failed, so the folder has the last word.
std::optional<int> Shepherd::exit_code() {
  if (nodes_ && !failed_copy_ && !abandoned_ && payload_.exit_code()) {
    try {
      failed_copy_ = retrying([this] { return folder_.failure(); }, plan_.stale_limit);
    } catch (const std::system_error& error) {
      output_.remark(fmt::format("it is not known whether every copy succeeded: {}", error.what()));
      failed_copy_ = EXIT_FAILURE;
    }
  }
  return failed_copy_ ? failed_copy_ : payload_.exit_code();
}

std::optional<Outcome> Shepherd::reason_to_stop() const {
  if (control_.stop) return {{Ending::stopped, {}, ""}};
  if (time_now() >= control_.cue->end) return {{Ending::timed_out, {}, "its booked time ran out"}};
  if (events_.terminated()) return {{Ending::lost, {}, "it was cancelled at its site"}};
  if (abandoned_) return {{Ending::lost, {}, "its folder in the spool was removed"}};
  return {};
}

Seconds Shepherd::grace() const {
  const Seconds agreed = control_.stop.value_or(control_.cue->grace);
  return abandoned_ ? std::min(agreed, abandoned_grace) : agreed;
}

void Shepherd::wait(Instant until) {
  std::vector<int> watched = output_.sources();
  watched.push_back(bell_.get());
  events_.wait(std::min(until, next_reading_), watched);
  output_.relay();
  const bool rung = !read_up_to(bell_.get(), 4096).empty();
  if (rung || time_now() >= next_reading_ || next_reading_ - time_now() > usual_poll) read_folder();
}

// What fails is tried again at the next reading.
void Shepherd::read_folder() {
  check_folder();
  try {
    if (std::optional<Control> read = folder_.read<Control>()) {
      if (read->cue) control_.cue = std::move(read->cue);
      if (read->stop) control_.stop = read->stop;
    }
    if (nodes_ && !failed_copy_) failed_copy_ = folder_.failure();
    if (unsaved_start_) folder_.write(*unsaved_start_);
    unsaved_start_.reset();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
  }
  next_reading_ = time_now() + (plan_.remote && !control_.cue ? barrier_poll : usual_poll);
}

// Over NFS, a folder that another host has removed stays stale for ever, and one that it has not for a
// moment.
void Shepherd::check_folder() {
  const int error = folder_.probe().value();
  stale_since_ = error == ESTALE ? std::min(stale_since_, time_now()) : never;
  abandoned_ = error == ENOENT || time_now() >= stale_since_ + plan_.stale_limit;
}

// The outcome exists nowhere else, so it waits out a full disk for a while.
void Shepherd::save(const Outcome& outcome) {
  const Instant deadline = time_now() + time_to_save;
  for (check_folder(); !abandoned_; check_folder()) {
    try {
      if (unsaved_start_) folder_.write(*unsaved_start_);
      unsaved_start_.reset();
      return folder_.write(outcome);
    } catch (const std::system_error&) {
      if (time_now() >= deadline) throw;
      std::this_thread::sleep_for(usual_poll);
    }
  }
}

void Shepherd::linger(Instant until) {
  const auto limit = [&] { return std::min<Instant>(until, control_.cue->end); };
  while (!folder_.is_released() && !abandoned_ && !events_.terminated() && time_now() < limit())
    wait(limit());
}

// Has the site's records say how the part ended, unless the site ended it. Returns the exit status.
int Shepherd::leave(const Outcome& outcome) {
  events_.wait({}, {});
  const auto& command = outcome.ending == Ending::timed_out ? plan_.record_timeout : plan_.record_cancel;
  const bool records = outcome.ending != Ending::exited && !events_.terminated() && !command.empty();
  return records && run_for_site(command) ? 0 : outcome.exit_code.value_or(0);
}

}  // namespace tutti::agent
