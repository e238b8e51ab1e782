// Runs one part: reports ready, waits for the start signal, claims the part, runs its command, enforces its
// end and saves the outcome. It needs nothing of the agent meanwhile, so a part outlives every daemon.
#pragma once

#include "agent/shepherd/event_waiter.hpp"
#include "agent/shepherd/node_shepherd.hpp"
#include "agent/shepherd/part_folder.hpp"
#include "agent/shepherd/part_output.hpp"
#include "agent/shepherd/part_processes.hpp"
#include "agent/shepherd/part_streams.hpp"

namespace tutti::agent {

class Shepherd {
 public:
  // The part's folder is the current directory. Throws if that is no part's folder, or is another account's.
  Shepherd();

  // Returns the exit status for the batch system to record.
  int run();

 private:
  bool pass_barrier();
  bool await_workdir();
  bool await_start_signal();
  Outcome run_part();
  [[nodiscard]] bool is_too_late() const;
  void start_command();
  void spawn_copies(Invocation command);
  void tend_streams();
  Outcome await_outcome();
  void stop_everything();
  void warn_if_due();
  void send_warning(const std::string& signal);
  [[nodiscard]] Instant warning_time() const;
  [[nodiscard]] std::optional<int> exit_code();

  // The outcome with which the part must be stopped now. Nothing if it may go on.
  [[nodiscard]] std::optional<Outcome> reason_to_stop() const;
  [[nodiscard]] Seconds grace() const;

  // Sleeps until then or until something happens. Relays output, and reads the folder again if that is due.
  void wait(Instant until);
  void read_folder();
  void check_folder();
  void save(const Outcome& outcome);
  void linger(Instant until);
  int leave(const Outcome& outcome);

  PartFolder folder_{"."};
  LaunchSpec spec_;
  PartOutput output_;
  PartProcesses processes_;
  std::optional<NodeChannel> nodes_;  // once node shepherds have been launched
  Descriptor wake_pipe_;
  EventWaiter events_;
  PartControl control_;
  std::optional<PartStreams> streams_;  // its threads must inherit the signal mask that `events_` sets
  Instant next_reading_{};
  Instant stale_since_ = never;
  bool abandoned_ = false;  // the folder is gone
  std::optional<StartNote> unsaved_start_;
  std::optional<int> failed_copy_;  // the exit code of the first copy to fail on any node
  // The end for which the warning signal has been sent.
  std::optional<Time> warned_of_;
};

}  // namespace tutti::agent
