// All that Tutti needs of a site's batch system. Slurm, Flux, PBS and Kubernetes each implement this
// interface, and the rest of the batch back end is shared.
#pragma once

#include <any>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "agent/backends/batch/reservation_kind.hpp"
#include "agent/backends/batch/resource_totals.hpp"
#include "agent/backends/batch/site_error.hpp"
#include "agent/backends/batch/site_state.hpp"
#include "agent/backends/shepherd_channel.hpp"
#include "core/command/diagnosis.hpp"
#include "core/process/account.hpp"

namespace tutti::agent {

// A batch job to submit. Its script is the part's shepherd.
struct BatchSubmission {
  PartId id;
  Account account;
  const BookedPart& part;
  ResourceTotals totals;
  ShepherdAddress address;
  Seconds limit{0};
  std::optional<PartId> reservation;  // the agent's own, if the job is in one
  Time begin{};                       // in a reservation, when the job may start
  std::string excluded_hosts;         // nodes that the job must keep off, where no reservation sees to that
  std::string allowed_ranks;          // the nodes that the job may use; empty for any
  std::string job_name;               // the name that the user gave the Tutti job
  bool shares_nodes = false;          // with another part of the same booking
  bool reservation_is_partial = false;
  Seconds grace{0};

  [[nodiscard]] const std::string& granted_reservation() const { return part.demand.request.reservation; }
  // Whether the ledger has chosen the job's nodes, as it has for any but a placeholder.
  [[nodiscard]] bool is_placed() const { return reservation || !granted_reservation().empty(); }
};

struct BatchSystemSettings {
  std::string site;  // slurm.conf, or a URI; empty for the host's default
  std::string tag;   // see SiteMarks
  std::filesystem::path shepherd;
  std::filesystem::path part_directories;  // see ShepherdChannel
  std::set<std::string> accounts;          // the local accounts that users are mapped to
  Seconds command_timeout{20};             // longer than Slurm's own MessageTimeout of 10 s
  bool foresee_limits = true;
  std::vector<std::string> extra_options;  // see LedgerSettings
  std::vector<std::string> granted;        // patterns for the site's reservations to offer; empty for none
  std::any own_settings;                   // see BackendDescriptor::read_settings
};

// Calls block, and throw SiteError if they fail. All but customize_launch() and reservation_kind()
// come from one thread.
class BatchSystem {
 public:
  virtual ~BatchSystem() = default;

  // Reads the site. `own` is the sorted list of the parts for which the agent may
  // have a job or a reservation.
  virtual SiteState read_state(std::span<const PartId> own, ReadScope scope) = 0;
  // How many reads with `ReadScope::poll` it takes to cover the whole site.
  [[nodiscard]] virtual int polls_per_interval() const { return 1; }
  // The time between two checks of a job that is about to start or to end.
  [[nodiscard]] virtual Seconds watch_interval() const { return Seconds{1}; }

  [[nodiscard]] virtual ReservationKind reservation_kind() const { return ReservationKind::overlapping; }
  [[nodiscard]] bool admission_ends_reservation() const {
    return reservation_kind() == ReservationKind::allocation;
  }
  // Throws, with the remedy, unless the agent's account can make reservations.
  virtual void check_right_to_reserve() = 0;

  // Creates the reservation, or moves its end if it `exists`. A site that has none needs neither of these.
  virtual void reserve(const NativeReservation& /*reservation*/, const std::string& /*hosts*/,
                       const Account& /*user*/, bool /*exists*/) {}
  virtual void unreserve(const NativeReservation& /*reservation*/) {}
  // Lets a later reservation open before this one ends, without keeping this one's jobs from running.
  virtual void allow_overlap(const NativeReservation& /*reservation*/) {}
  // Moves the start or the end of an exclusive reservation.
  virtual void retime(const NativeReservation& /*reservation*/, Interval /*interval*/) {}

  // The next four are needed only where SiteRules::allocation_rules() lets jobs share nodes, or there are
  // licences. Whether a reservation of less than whole nodes could keep all that these parts need from the
  // site's jobs.
  [[nodiscard]] virtual bool can_reserve_partly(std::span<const BookedPart* const> /*parts*/) const {
    return false;
  }
  virtual void reserve_partly(const NativeReservation& /*reservation*/, const std::string& /*hosts*/,
                              const Account& /*user*/, std::span<const BookedPart* const> /*parts*/) {}
  // Moves a job into another reservation or, if that is null, out of its own.
  virtual void move_job(const NativeJob& /*job*/, const NativeReservation* /*reservation*/) {}
  virtual void set_licenses(const NativeReservation& /*reservation*/, const Amounts& /*licenses*/) {}

  // Wakes nodes that the site has powered down.
  virtual void power_up(const std::string& /*hosts*/) {}

  // Returns the batch system's id for the job.
  virtual std::string submit(const BatchSubmission& submission) = 0;

  // Lets held jobs start on their reservation's nodes, in this order.
  virtual void admit(std::span<const NativeJob* const> jobs, const PartId& reservation) = 0;
  // Raises the job's time limit so that it lasts until `end`. This must refuse whatever the site would refuse
  // the job's user, even though the agent may have the right to do it.
  virtual void extend(const NativeJob& job, Time end) = 0;
  // Lowers the time limit to `end`, or to as soon after it as the batch system's limits can be set.
  virtual void shorten(const NativeJob& job, Time end) { extend(job, end); }
  virtual void cancel(const NativeJob& job) = 0;

  // Adds the batch system's launcher and defaults to a launch spec. Any thread may call this.
  virtual void customize_launch(LaunchSpec& spec, const BookingSpec& booking, std::size_t part) const = 0;

  // The next three are for `tutti doctor`.
  virtual std::string version() = 0;
  // Checks the version and the rules that the last read_state() found.
  virtual std::vector<Diagnosis> diagnose() { return {}; }
  // Runs a short job as that user, and returns its output. This is needed only where nodes share the spool.
  virtual std::string run_on_a_node(const std::vector<std::string>& /*command*/, const Account& /*user*/) {
    throw SiteError("this batch system runs no trial job");
  }

  // Calls return early once a stop is requested.
  void set_stop_token(std::stop_token stop) { stop_ = std::move(stop); }

 protected:
  [[nodiscard]] const std::stop_token& stop_token() const { return stop_; }

 private:
  std::stop_token stop_;
};

// The name of a part's job or reservation in the batch system: "tutti-TAG-JOB-ATTEMPT-INDEX". Parsing gives
// nothing for a name that is not this agent's.
std::string native_name(const std::string& tag, const PartId& id);
std::optional<PartId> parse_native_name(const std::string& tag, std::string_view name);

// Wraps a command so that each node's copy gets TUTTI_NODE_RANK. `index_variable` is the variable in which
// the launcher gives the node's index, such as SLURM_NODEID.
std::vector<std::string> with_node_rank(std::string_view index_variable,
                                        const std::vector<std::string>& command);

}  // namespace tutti::agent
