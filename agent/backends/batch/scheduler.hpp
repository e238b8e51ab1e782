// All that Tutti needs of a site's batch scheduler. Slurm and Flux each implement this, and nothing more.
#pragma once

#include <optional>
#include <set>
#include <span>

#include <stop_token>
#include <string>
#include <vector>

#include "agent/backends/batch/needs.hpp"
#include "agent/backends/batch/site_error.hpp"
#include "agent/backends/batch/survey.hpp"
#include "core/command/diagnosis.hpp"
#include "core/process/child_process.hpp"

namespace tutti::agent {

// A job whose script is the part's shepherd.
struct Submission {
  PartId id;
  Account account;
  const BookedPart& part;
  Needs needs;
  std::filesystem::path folder;
  Seconds limit{0};
  std::optional<PartId> reservation;  // none for a placeholder
  Time begin{};                       // in a reservation
  std::string barred_hosts;           // for a placeholder: nodes that its constraints rule out
  std::string allowed_ranks;          // those that it may use, of its reservation's or of all; empty for any
  std::string job_name;               // the user's
  bool shares_nodes = false;          // with another part of its job
};

struct BatchSystemSettings {
  std::string site;  // slurm.conf, or a URI; empty for the host's default
  std::string tag;   // in the names of what this agent makes
  std::filesystem::path shepherd;
  std::filesystem::path spool;
  std::set<std::string> accounts;  // that users are mapped to
  Seconds command_timeout{20};     // Slurm's own is 10 s
  bool foresee_limits = true;
};

// How much longer than its part a job needs its nodes.
struct Overhead {
  Seconds early{0};   // for the shepherd to be at the barrier in time
  Seconds grace{30};  // for the part to stop
  Seconds slack{0};   // for a part that starts late, and for a time limit that is rounded up

  // From the part's end to its reservation's. A job that starts only just in time has `early` left over.
  [[nodiscard]] Seconds late() const { return early + grace + slack; }
};

// Calls block, throw SiteError, and come from one thread.
class BatchSystem {
 public:
  virtual ~BatchSystem() = default;

  // Jobs and reservations are looked for for the parts in `own`, which is in order.
  virtual Survey survey(std::span<const PartId> own, SurveyScope scope) = 0;
  // How many surveys that `poll` it takes to read the whole site.
  [[nodiscard]] virtual int polls_per_interval() const { return 1; }
  // Between two looks at a job that is about to start, or to leave.
  [[nodiscard]] virtual Seconds watch_interval() const { return Seconds{1}; }

  // Throws, with the remedy, unless this account can reserve.
  virtual void check_right_to_reserve() = 0;

  // Makes it, or moves the end of one that exists.
  virtual void reserve(const Reservation& reservation, const std::string& hosts, const Account& user,
                       bool exists) = 0;
  virtual void unreserve(const PartId& id) = 0;
  // Lets a later reservation open before this one ends, without keeping this one's jobs from running.
  virtual void allow_overlap(const PartId& /*id*/) {}
  virtual void power_up(const std::string& /*hosts*/) {}

  // Returns the job's id.
  virtual std::string submit(const Submission& submission) = 0;

  // Lets held jobs have their reservation's nodes, in this order.
  virtual void admit(std::span<const NativeJob* const> jobs, const PartId& reservation) = 0;
  // If that ends the reservation, a reservation is itself an allocation. No two can overlap then, and a job's
  // nodes cannot be reserved before its time limit until it has been cleaned up.
  [[nodiscard]] virtual bool admission_ends_reservation() const { return false; }
  // Refuses what the site would refuse the job's user, though the agent may have the right.
  virtual void extend(const NativeJob& job, Time end) = 0;
  // To that end, or as near after it as the site's limits can be set.
  virtual void shorten(const NativeJob& job, Time end) { extend(job, end); }
  virtual void cancel(const NativeJob& job) = 0;

  // Adds the site's launcher and defaults. Any thread may call this.
  virtual void adapt(LaunchSpec& plan, const BookingSpec& contract, std::size_t part) const = 0;

  // For `tutti doctor`.
  virtual std::string version() = 0;
  // Judges the version and the rules that the last survey found.
  virtual std::vector<Diagnosis> diagnose() { return {}; }
  virtual std::string run_on_a_node(const std::vector<std::string>& command, const Account& user) = 0;

  // Calls return early once a stop is requested.
  void heed(std::stop_token stop) { stop_ = std::move(stop); }

 protected:
  [[nodiscard]] const std::stop_token& stop_token() const { return stop_; }

 private:
  std::stop_token stop_;
};

// "tutti-TAG-JOB-ATTEMPT-INDEX", and back if the name is one of this agent's.
std::string native_name(const std::string& tag, const PartId& id);
std::optional<PartId> parse_native_name(const std::string& tag, std::string_view name);

// A site's command, under a time-out. Returns its output, or throws with the end of what it said.
std::string run_site_command(const Invocation& command, const WaitLimit& patience,
                             std::string_view input = {});

// Runs a command's copy on each node with TUTTI_NODE_RANK set, given the launcher's own variable for the
// index.
std::vector<std::string> with_node_rank(std::string_view index_variable,
                                        const std::vector<std::string>& command);

}  // namespace tutti::agent
