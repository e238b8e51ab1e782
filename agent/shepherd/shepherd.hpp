// Runs one part: reports ready, waits for its cue, claims the part, enforces its end and saves the outcome.
// It needs nothing of the agent meanwhile, so a part outlives every daemon.
#pragma once

#include "agent/shepherd/events.hpp"
#include "agent/shepherd/folder.hpp"
#include "agent/shepherd/node.hpp"
#include "agent/shepherd/output.hpp"
#include "agent/shepherd/payload.hpp"

namespace tutti::agent {

class Shepherd {
 public:
  // For the folder that this process is in. Throws if it is not a part's, or is another account's.
  Shepherd();

  // Returns the exit status for the site's scheduler to record.
  int run();

 private:
  bool pass_barrier();
  bool await_cue();
  Outcome perform();
  void start_command();
  Outcome await_verdict();
  void stop_everything();
  void warn_if_due();
  void send_warning(const std::string& signal);
  [[nodiscard]] Instant warning_time() const;
  [[nodiscard]] std::optional<int> exit_code();

  // Why the part must not go on, if it must not.
  [[nodiscard]] std::optional<Outcome> reason_to_stop() const;
  [[nodiscard]] Seconds grace() const;

  // Sleeps until then or until something happens, and takes in what did.
  void wait(Instant until);
  void read_folder();
  void check_folder();
  void save(const Outcome& outcome);
  void linger(Instant until);
  int leave(const Outcome& outcome);

  PartFolder folder_{"."};
  LaunchSpec plan_;
  Output output_;
  Payload payload_;
  std::optional<NodeChannel> nodes_;  // once node shepherds have been launched
  Descriptor bell_;
  Events events_;
  Control control_;
  Instant next_reading_{};
  Instant stale_since_ = never;
  bool abandoned_ = false;  // the folder is gone
  std::optional<Began> unsaved_start_;
  std::optional<int> failed_copy_;  // its exit code
  std::optional<Time> warned_of_;
};

}  // namespace tutti::agent
