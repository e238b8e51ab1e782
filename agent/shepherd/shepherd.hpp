// Runs one part: reports ready, waits for its cue, claims the part, enforces its end and saves the outcome.
// It needs nothing of the agent meanwhile, so a part outlives every daemon.
#pragma once

#include "agent/shepherd/folder.hpp"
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
  bool await_cue();
  Outcome perform();
  Outcome tend(std::optional<Outcome> verdict);
  void linger();
  void warn_if_due();
  [[nodiscard]] Instant next_warning() const;

  // Why the part must not go on, if it must not.
  [[nodiscard]] std::optional<Outcome> reason_to_stop() const;
  [[nodiscard]] Seconds grace() const;

  // Sleeps until then or until something happens, and takes in what did.
  void wait(Instant until);
  void save(const Outcome& outcome);

  PartFolder folder_{"."};
  Plan plan_;
  Output output_;
  Payload payload_;
  Descriptor bell_;
  Descriptor signals_;
  Control control_;
  Instant next_reading_{};
  bool terminated_ = false;  // by someone other than the agent
  bool abandoned_ = false;   // the folder is gone
  std::optional<Time> warned_of_;
  Instant no_warning_before_{};
};

}  // namespace tutti::agent
