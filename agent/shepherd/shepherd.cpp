#include "agent/shepherd/shepherd.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/shepherd/retry.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"
#include "core/process/child_process.hpp"
#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

// How often to look for go while at the barrier. An agent on another host cannot use the wake pipe, so this
// bounds how late a part starts after a go that came at the last moment.
constexpr Millis barrier_poll{10};
constexpr Millis usual_poll{500};
constexpr Seconds abandoned_grace{2};
constexpr Seconds time_to_reach_nodes{5};  // a node shepherd's grace starts at most this much later
constexpr Seconds time_to_save{60};
constexpr Seconds time_to_record{10};
constexpr Seconds time_to_hand_over{15};
constexpr int cannot_run = 127;

// Node shepherds do the signalling, so the site is asked only to kill.
SiteLauncher launcher_of(const LaunchSpec& spec) {
  if (!spec.node_shepherds) return spec.launcher;
  return {.name = spec.launcher.name, .kill = spec.launcher.kill, .other_names = spec.launcher.other_names};
}

Invocation invocation_of(const LaunchSpec& spec, const StartSignal& start_signal, const PartOutput& output,
                         const std::filesystem::path& own_folder) {
  Invocation command{.argv = spec.command,
                     .env = own_environment(),
                     .directory = spec.workdir,
                     .output = output.standard_output(),
                     .errors = output.standard_error()};
  command.env["PWD"] = spec.workdir;
  for (const Variables* layer : {&spec.env, &start_signal.variables}) {
    for (const auto& [name, value] : *layer) command.env[name] = value;
  }
  if (!spec.attachment.empty()) command.argv.push_back(own_folder / script_file);
  command.argv.insert(command.argv.end(), spec.arguments.begin(), spec.arguments.end());
  return command;
}

std::string node_file(const std::string& hostlist, std::int64_t lines) {
  constexpr std::int64_t most_lines_each = 4096;
  const std::vector<std::string> hosts = expand_hostlist(hostlist);
  std::string text;
  for (std::int64_t index = 0; const std::string& host : hosts) {
    const std::int64_t share = lines / std::ssize(hosts) + (index++ < lines % std::ssize(hosts) ? 1 : 0);
    for (std::int64_t line = 0; line < std::clamp<std::int64_t>(share, 1, most_lines_each); ++line)
      text += host + '\n';
  }
  return text;
}

// An error names a program or a file, and the user may have given a name that is too long for a note.
std::string abridged(const std::string& error) {
  constexpr std::size_t each_end = 500;
  if (error.size() <= 2 * each_end) return error;
  return error.substr(0, each_end) + "..." + error.substr(error.size() - each_end);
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

Shepherd::Shepherd(EventWaiter& events, AgentChannel& channel)
    : events_(events),
      channel_(channel),
      spec_(channel.launch_spec()),
      output_(channel.log()),
      processes_(launcher_of(spec_)) {}

int Shepherd::run() {
  if (!pass_barrier()) return leave({Ending::unstarted});
  const Outcome outcome = run_part();
  if (streams_) streams_->flush();
  tend_streams();
  streams_.reset();
  output_.finish();
  save(outcome);
  if (spec_.linger && outcome.ending == Ending::exited) linger(never);
  if (spec_.linger_if_stopped && outcome.ending == Ending::stopped)
    linger(time_now() + grace() + time_to_hand_over);
  return leave(outcome);
}

// Returns whether the part is this shepherd's to run.
bool Shepherd::pass_barrier() {
  if (retrying([this] { return channel_.is_claimed(); })) return false;
  const auto cut_off = [this] {
    return std::min(spec_.wait_until, after(next_second(time_now()), spec_.wait_at_most));
  };
  if (!await_preparation(cut_off()) || !await_workdir()) return false;
  retrying([this] { channel_.set_ready(true); });
  if (await_start_signal(cut_off())) return retrying([this] { return channel_.claim(); });
  if (!abandoned_) retrying([this] { channel_.set_ready(false); });
  return false;
}

bool Shepherd::await_preparation(Instant cut_off) try {
  while (!retrying([this] { return channel_.prepare(); })) {
    wait(cut_off);
    if (must_leave_barrier() || time_now() >= cut_off) return false;
  }
  return true;
} catch (const std::system_error&) {
  throw;
} catch (const std::runtime_error& error) {
  save({Ending::unstarted, {}, abridged(error.what())});
  return false;
}

// A part that could not begin must not be ready, or the job's other parts would start without it.
bool Shepherd::await_workdir() {
  while (spec_.workdir_due < never && ::access((spec_.workdir + "/.").c_str(), X_OK) != 0) {
    const std::error_code error(errno, std::generic_category());
    if (is_transient_error(error)) break;
    if (time_now() >= spec_.workdir_due) {
      save({Ending::unstarted,
            {},
            abridged(fmt::format("part {} cannot enter its workdir {}: {}", spec_.run.part, spec_.workdir,
                                 error.message()))});
      return false;
    }
    wait(std::min<Instant>(spec_.workdir_due, time_now() + 10 * barrier_poll));
    if (must_leave_barrier()) return false;
  }
  return true;
}

bool Shepherd::await_start_signal(Instant cut_off) {
  do {
    wait(cut_off);
    if (must_leave_barrier()) return false;
  } while (!control_.start_signal && time_now() < cut_off);
  return control_.start_signal.has_value();
}

bool Shepherd::must_leave_barrier() const {
  return events_.terminated() || abandoned_ || control_.stop || decided_;
}

Outcome Shepherd::run_part() {
  while (!reason_to_stop() && time_now() < control_.start_signal->at) wait(control_.start_signal->at);
  if (const auto reason = reason_to_stop()) return {Ending::unstarted, {}, reason->detail};

  Outcome too_late{Ending::unstarted, {}, "its shepherd could not start it in time"};
  if (is_too_late()) return too_late;

  std::optional<Outcome> failure;
  try {
    output_.begin(spec_, *control_.start_signal);
    if (is_too_late()) return too_late;  // opening a file can take any time
    unsaved_start_ = StartNote{time_now()};
    start_command();
  } catch (const std::system_error& error) {
    if (!unsaved_start_) unsaved_start_ = StartNote{time_now()};
    failure = {Ending::exited, cannot_run, abridged(error.what())};
    output_.log_line(failure->detail);
  }
  read_channel();
  Outcome outcome = failure ? *failure : await_outcome();
  stop_everything();
  if (!outcome.exit_code && !spec_.is_allocation) outcome.exit_code = exit_code();
  return outcome;
}

bool Shepherd::is_too_late() const { return time_now() >= control_.start_signal->start_deadline; }

// Throws std::system_error, perhaps with some copies started.
void Shepherd::start_command() {
  Invocation command = invocation_of(spec_, *control_.start_signal, output_, channel_.own_folder());
  if (spec_.node_file_lines > 0) {
    command.env["PBS_NODEFILE"] = channel_.own_folder() / "nodes";
    retrying([&] {
      replace_file(command.env["PBS_NODEFILE"], node_file(command.env["TUTTI_HOSTS"], spec_.node_file_lines),
                   0600);
    });
  }

  if (!spec_.stream_key.empty()) {
    streams_.emplace(spec_, *control_.start_signal,
                     AgentLink{[this] { return channel_.stream_url(); }, spec_.run, spec_.stream_key},
                     processes_.side(), command);
  }
  if (!spec_.is_allocation) spawn_copies(std::move(command));
  if (streams_) streams_->begin();
}

void Shepherd::spawn_copies(Invocation command) {
  const Variables& variables = control_.start_signal->variables;
  if (spec_.node_shepherds) {
    nodes_.emplace(spec_.launcher, command).set_grace(grace());
    return processes_.add_launcher(spawn(command));
  }
  if (spec_.copies == 0) processes_.add(spawn(command));
  const auto offset = variables.find("TUTTI_NODE_OFFSET");
  const std::int64_t first =
      spec_.node_index + (offset == variables.end() ? 0 : parse_digits(offset->second).value_or(0));
  for (std::int64_t copy = 0; copy < spec_.copies; ++copy) {
    if (copy < std::ssize(spec_.copy_env)) {
      for (const auto& [name, value] : spec_.copy_env[copy]) command.env[name] = value;
    }
    command.env["TUTTI_NODE_RANK"] = std::to_string(first + copy);
    processes_.add(spawn(command));
  }
}

// Whichever comes first decides the outcome: the command's own exit, or a reason to stop it.
Outcome Shepherd::await_outcome() {
  for (;;) {
    if (!reason_to_stop()) warn_if_due();
    const Instant again = processes_.advance();
    const bool may_be_over = !spec_.is_allocation || time_now() >= control_.start_signal->end;
    if (const auto code = exit_code(); code && may_be_over && !events_.terminated())
      return {Ending::exited, code, ""};
    if (const auto reason = reason_to_stop()) return *reason;
    wait(std::min<Instant>({again, warned_of_ ? never : warning_time(), control_.start_signal->end}));
  }
}

void Shepherd::stop_everything() {
  const auto advance = [this] {
    if (nodes_) nodes_->set_grace(grace());
    processes_.set_grace(grace() + (nodes_ ? time_to_reach_nodes : Seconds{0}));
    return processes_.advance();
  };
  processes_.stop();
  Instant again = advance();
  if (nodes_) nodes_->stop();
  for (; !processes_.is_over(); again = advance()) wait(again);
}

Instant Shepherd::warning_time() const {
  const StartSignal& start_signal = *control_.start_signal;
  return start_signal.warning ? start_signal.end - start_signal.warning->before : never;
}

// If the end moves after the warning was sent, the warning is sent again for the new end.
void Shepherd::warn_if_due() {
  if (warned_of_ && warned_of_ != control_.start_signal->end) {
    send_warning("");
    warned_of_.reset();
  }
  if (warned_of_ || time_now() < warning_time()) return;
  send_warning(control_.start_signal->warning->signal);
  warned_of_ = control_.start_signal->end;
}

void Shepherd::send_warning(const std::string& signal) {
  const auto& warning = control_.start_signal->warning;
  const auto target = warning ? warning->target : WarningSignal::Target::handlers;
  nodes_ ? nodes_->warn(signal, target) : processes_.warn(signal, target);
}

// The launcher of node shepherds, such as srun, exits with 0 even if the command failed on a node. So a
// node's failure is read from the part's folder.
std::optional<int> Shepherd::exit_code() {
  if (nodes_ && !failed_copy_ && !abandoned_ && processes_.exit_code()) {
    try {
      failed_copy_ = retrying([this] { return channel_.failure(); }, spec_.stale_limit);
    } catch (const std::system_error& error) {
      output_.log_line(fmt::format("it is not known whether every copy succeeded: {}", error.what()));
      failed_copy_ = EXIT_FAILURE;
    }
  }
  return failed_copy_ ? failed_copy_ : processes_.exit_code();
}

std::optional<Outcome> Shepherd::reason_to_stop() const {
  if (control_.stop) return {{Ending::stopped, {}, ""}};
  if (time_now() >= control_.start_signal->end) return {{Ending::timed_out, {}, "its booked time ran out"}};
  if (events_.terminated()) return {{Ending::lost, {}, "it was cancelled at its site"}};
  if (abandoned_) return {{Ending::lost, {}, "its folder in the spool was removed"}};
  return decided_;
}

Seconds Shepherd::grace() const {
  const Seconds agreed = control_.stop.value_or(control_.start_signal->grace);
  return abandoned_ ? std::min(agreed, abandoned_grace) : agreed;
}

void Shepherd::wait(Instant until) {
  std::vector<int> watched = output_.sources();
  watched.push_back(channel_.wake_pipe());
  events_.wait(std::min(until, next_reading_), watched);
  output_.relay();
  const bool woken = !read_up_to(channel_.wake_pipe(), 4096).empty();
  if (woken || time_now() >= next_reading_ || next_reading_ - time_now() > usual_poll) read_channel();
}

// Reads the agent's control, and saves the start note if that is still to do. Whatever fails is tried
// again at the next reading.
void Shepherd::read_channel() {
  abandoned_ = channel_.is_abandoned();
  decided_ = channel_.decided_outcome();
  ignoring_errors([this] {
    if (std::optional<PartControl> read = channel_.control()) {
      if (read->start_signal) control_.start_signal = std::move(read->start_signal);
      if (read->stop) control_.stop = read->stop;
    }
    if (nodes_ && !failed_copy_) failed_copy_ = channel_.failure();
    if (unsaved_start_) channel_.report(*unsaved_start_);
    unsaved_start_.reset();
  });
  tend_streams();
  next_reading_ = time_now() + (spec_.remote && !control_.start_signal ? barrier_poll : usual_poll);
}

void Shepherd::tend_streams() {
  if (!streams_) return;
  streams_->set_end(control_.start_signal->end);
  if (!streams_->is_listening() && channel_.is_asked_to_listen()) streams_->listen();
  for (const std::string& problem : streams_->take_problems()) output_.log_line(problem);
}

// The outcome exists nowhere else, so saving it is retried for a while even on a full disk.
void Shepherd::save(const Outcome& outcome) {
  const Instant deadline = time_now() + time_to_save;
  while (!channel_.is_abandoned()) {
    try {
      if (unsaved_start_) channel_.report(*unsaved_start_);
      unsaved_start_.reset();
      channel_.report(outcome);
      break;
    } catch (const std::system_error&) {
      if (time_now() >= deadline) throw;
      std::this_thread::sleep_for(usual_poll);
    }
  }
  const Instant limit =
      control_.start_signal ? control_.start_signal->end + grace() + time_to_deliver : deadline;
  while (!channel_.has_delivered(events_.terminated()) && !abandoned_ && time_now() < limit) wait(limit);
}

void Shepherd::linger(Instant until) {
  const auto limit = [&] { return std::min<Instant>(until, control_.start_signal->end); };
  while (!channel_.is_released() && !abandoned_ && !events_.terminated() && time_now() < limit())
    wait(limit());
}

// Makes the batch system's records say how the part ended, unless the batch system ended it.
// Returns the exit status.
int Shepherd::leave(const Outcome& outcome) {
  events_.wait({}, {});
  const auto& command = outcome.ending == Ending::timed_out ? spec_.record_timeout : spec_.record_cancel;
  const bool records = outcome.ending != Ending::exited && !events_.terminated() && !command.empty();
  return records && run_for_site(command) ? 0 : outcome.exit_code.value_or(0);
}

}  // namespace tutti::agent
