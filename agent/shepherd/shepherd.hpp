// Runs one part: reports ready, waits for the start signal, claims the part, runs its command, enforces its
// end and saves the outcome. It needs nothing of the agent meanwhile, so a part outlives every daemon.
#pragma once

#include "agent/shepherd/agent_channel.hpp"
#include "agent/shepherd/event_waiter.hpp"
#include "agent/shepherd/node_shepherd.hpp"
#include "agent/shepherd/part_output.hpp"
#include "agent/shepherd/part_processes.hpp"
#include "agent/shepherd/part_streams.hpp"

namespace tutti::agent {

class Shepherd {
 public:
  // `events` must have been made before any thread, so that all of them have its signal mask.
  Shepherd(EventWaiter& events, AgentChannel& channel);

  // Returns the exit status for the batch system to record.
  int run();

 private:
  bool pass_barrier();
  bool await_preparation(Instant cut_off);
  bool await_workdir();
  bool await_start_signal(Instant cut_off);
  [[nodiscard]] bool must_leave_barrier() const;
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

  // Sleeps until then or until something happens. Relays output, and reads the channel again if that is due.
  void wait(Instant until);
  void read_channel();
  void save(const Outcome& outcome);
  void linger(Instant until);
  int leave(const Outcome& outcome);

  EventWaiter& events_;
  AgentChannel& channel_;
  const LaunchSpec& spec_;
  PartOutput output_;
  PartProcesses processes_;
  std::optional<NodeChannel> nodes_;  // once node shepherds have been launched
  PartControl control_;
  std::optional<PartStreams> streams_;
  Instant next_reading_{};
  bool abandoned_ = false;          // the agent has removed the part
  std::optional<Outcome> decided_;  // by the shepherd of another node
  std::optional<StartNote> unsaved_start_;
  std::optional<int> failed_copy_;  // the exit code of the first copy to fail on any node
  // The end for which the warning signal has been sent.
  std::optional<Time> warned_of_;
};

}  // namespace tutti::agent
