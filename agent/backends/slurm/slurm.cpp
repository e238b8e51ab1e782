#include "agent/backends/slurm/slurm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "agent/backends/slurm/doctor_checks.hpp"
#include "agent/backends/slurm/fields.hpp"
#include "agent/backends/slurm/launch.hpp"
#include "agent/backends/slurm/poller.hpp"
#include "agent/backends/slurm/reasons.hpp"
#include "agent/backends/slurm/sbatch.hpp"

#include "agent/backends/slurm/partial_reservation.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

using Listing = SlurmPoller::Listing;

// The paths are passed in variables, so that they need no quoting.
constexpr std::string_view batch_script = R"(#!/bin/sh
set -- "$TUTTI_SHEPHERD" "$TUTTI_FOLDER"
unset TUTTI_SHEPHERD TUTTI_FOLDER
{}exec "$@"
)";

// Before Slurm 23.11, srun does not take --cpus-per-task from its job. An sbatch script is written with that
// in mind.
constexpr std::string_view pass_cpus_to_srun =
    R"(test -z "$SLURM_CPUS_PER_TASK" || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
)";

class Slurm final : public BatchSystem {
 public:
  explicit Slurm(BatchSystemSettings settings) : settings_(std::move(settings)) {}

  SiteState read_state(std::span<const PartId> own, ReadScope scope) override {
    poller_.refresh(scope);
    lets_jobs_run_over_ = snapshot_.lets_jobs_run_over();
    SiteState site = snapshot_.site_state(own, this_second(net::wall_clock()));
    std::erase_if(admitted_, [&](const std::string& id) {
      return std::ranges::count(site.jobs, id, &NativeJob::id) == 0;
    });
    for (NativeJob& job : site.jobs) {
      if (job.state == NativeJob::State::held && admitted_.contains(job.id))
        job.state = NativeJob::State::queued;
    }
    return site;
  }

  [[nodiscard]] int polls_per_interval() const override { return SlurmPoller::polls_per_interval; }
  [[nodiscard]] Seconds watch_interval() const override { return Seconds{3}; }

  // Deletes a reservation that does not exist. Slurm checks the caller's rights before it looks for the name,
  // so the error tells whether the agent may reserve.
  void check_right_to_reserve() override {
    try {
      commands_.ask({"scontrol", "delete", fmt::format("ReservationName=tutti-{}-none", settings_.tag)});
    } catch (const SiteError& error) {
      if (error.code == slurm_no_such_reservation) return;
      if (error.code != slurm_not_permitted && error.code != slurm_access_denied) throw;
      throw SiteError(
          "this account may not make Slurm reservations; run the agent as root, SlurmUser or an operator, or "
          "set holds = \"placeholder\" or \"granted\"");
    }
  }

  void reserve(const NativeReservation& reservation, const std::string& hosts, const Account& user,
               bool exists) override {
    if (exists) return update(reservation, {"EndTime=" + slurm_time(reservation.interval.end)});
    create(reservation, hosts, user, {});
  }

  [[nodiscard]] bool can_reserve_partly(std::span<const BookedPart* const> parts) const override {
    return partial_reservation_settings(snapshot_, parts).has_value();
  }

  void reserve_partly(const NativeReservation& reservation, const std::string& hosts, const Account& user,
                      std::span<const BookedPart* const> parts) override {
    create(reservation, hosts, user, partial_reservation_settings(snapshot_, parts).value());
  }

  // IGNORE_JOBS is needed because any update makes Slurm check for running jobs again, and an earlier
  // booking's job may have begun since the reservation was made.
  void allow_overlap(const NativeReservation& reservation) override {
    update(reservation, {"Flags+=OVERLAP,IGNORE_JOBS"});
  }

  void set_licenses(const NativeReservation& reservation, const Amounts& licenses) override {
    update(reservation, {"Licenses=" + snapshot_.spelling().list(licenses), "Flags+=IGNORE_JOBS"});
  }

  void unreserve(const NativeReservation& reservation) override {
    change(Listing::reservations, {"scontrol", "delete", "ReservationName=" + name_of(reservation)});
  }

  void move_job(const NativeJob& job, const NativeReservation* reservation) override {
    change(Listing::jobs, {"scontrol", "update", "JobId=" + job.id,
                           "ReservationName=" + (reservation != nullptr ? name_of(*reservation) : "")});
  }

  void power_up(const std::string& hosts) override {
    change(Listing::nodes, {"scontrol", "update", "NodeName=" + hosts, "State=POWER_UP"});
  }

  std::string submit(const BatchSubmission& submission) override {
    poller_.invalidate({Listing::jobs});
    try {
      const std::string answer = commands_.run_as(
          submission.account, sbatch_command(submission, settings_.tag, facts_for(submission)),
          {{"TUTTI_SHEPHERD", settings_.shepherd}, {"TUTTI_FOLDER", submission.address.argument}},
          fmt::format(batch_script,
                      submission.part.demand.request.is_in_sbatch_terms() ? "" : pass_cpus_to_srun));
      std::string id = answer.substr(0, answer.find_first_of(";\n"));
      // A job that is due already needs no admission, since its submission makes Slurm schedule.
      if (submission.begin <= net::wall_clock()) admitted_.insert(id);
      return id;
    } catch (const SiteError&) {
      poller_.invalidate({Listing::partitions, Listing::reservations});
      throw;
    }
  }

  // Slurm starts no scheduling pass when a job's begin time comes, but it does on an update. If the update
  // fails, the job has started already, or does at the next pass.
  void admit(std::span<const NativeJob* const> jobs, const PartId& /*reservation*/) override {
    for (const NativeJob* job : jobs) admitted_.insert(job->id);
    try {
      commands_.ask({"scontrol", "update", "JobId=" + jobs.front()->id, "StartTime=now"});
    } catch (const SiteError&) {
      poller_.invalidate({Listing::jobs});
    }
  }

  // The limits are checked against Slurm's record of the job, since a plugin or an administrator may have
  // changed what it was submitted with.
  void extend(const NativeJob& job, Time end) override {
    poller_.invalidate({Listing::partitions, Listing::accounting});
    poller_.refresh({});
    if (const std::string& error = poller_.accounting_error();
        !error.empty() && lists(snapshot_.config.enforced, "limits"))
      throw SiteError("the site's limits cannot be read just now: " + error);
    const std::string row = commands_.ask({"squeue", "--all", "--noheader", "--jobs=" + job.id,
                                           "--Format=UserName:|,Partition:|,Account:|,QOS:|,tres-alloc:"});
    const std::vector<std::string_view> read = split(trimmed(row), '|');
    const std::vector<std::string> field(read.begin(), read.end());
    if (field.size() != 5) throw SiteError("Slurm no longer shows its job");

    const Seconds more = std::chrono::ceil<std::chrono::minutes>(end - job.interval.end);
    const SlurmJobShape shape{field[0], field[1], Billing{field[2], field[3]}, read_tres(field[4])};
    const Seconds left = job.interval.end + more - this_second(net::wall_clock());
    if (const auto refusal =
            snapshot_.rules().refusal_to_extend(shape, {more, job.interval.length() + more, left}))
      throw SiteError(*refusal, SiteError::Kind::final);
    try {
      change(Listing::jobs,
             {"scontrol", "update", "JobId=" + job.id, fmt::format("TimeLimit=+{}", more.count() / 60)});
    } catch (const SiteError& error) {
      if (error.code != slurm_access_denied) throw;
      throw SiteError("Slurm lets only an operator raise a job's time limit", SiteError::Kind::final);
    }
  }

  void shorten(const NativeJob& job, Time end) override {
    const auto limit = std::chrono::ceil<std::chrono::minutes>(end - job.interval.start);
    change(Listing::jobs,
           {"scontrol", "update", "JobId=" + job.id, fmt::format("TimeLimit={}", limit.count())});
  }

  void cancel(const NativeJob& job) override { change(Listing::jobs, {"scancel", job.id}); }

  void customize_launch(LaunchSpec& spec, const BookingSpec& booking, std::size_t part) const override {
    launch_through_slurm(spec, booking, part, {settings_.shepherd, lets_jobs_run_over_});
  }

  std::string version() override { return "Slurm " + snapshot_.config.version; }

  std::vector<Diagnosis> diagnose() override {
    std::vector<Diagnosis> found =
        diagnose_slurm(snapshot_.rules(), settings_.accounts, poller_.accounting_error());
    if (!settings_.granted.empty()) found.push_back(diagnose_granted(snapshot_, granted_now()));
    return found;
  }

  std::string run_on_a_node(const std::vector<std::string>& command, const Account& user) override {
    std::vector<std::string> srun{"srun", "--quiet", "--immediate=10", "--time=1", "--job-name=tutti-doctor"};
    // The rest of the cluster may be too busy for the job.
    for (const GrantedReservation& reservation : granted_now()) {
      const auto account = snapshot_.rules().account_in_reservation(user.name, {}, reservation.name);
      if (!reservation.is_open || !account) continue;
      srun.push_back("--reservation=" + reservation.name);
      if (!account->empty()) srun.push_back("--account=" + *account);
      if (!reservation.partition.empty()) srun.push_back("--partition=" + reservation.partition);
      break;
    }
    srun.emplace_back("--");
    srun.insert(srun.end(), command.begin(), command.end());
    return commands_.run_as(user, std::move(srun));
  }

 private:
  std::vector<GrantedReservation> granted_now() {
    return snapshot_.site_state({}, this_second(net::wall_clock())).granted;
  }

  [[nodiscard]] std::string name_of(const NativeReservation& reservation) const {
    return reservation_name(settings_.tag, {reservation.id, reservation.partial});
  }

  // With PURGE_COMP, Slurm deletes a reservation that is left empty, even if the agent is not there to do so.
  void create(const NativeReservation& reservation, const std::string& hosts, const Account& user,
              std::vector<std::string> more) {
    const bool over_jobs = reservation.over_jobs && !reservation.partial;
    more.insert(more.begin(), {"scontrol", "create", "reservation", "ReservationName=" + name_of(reservation),
                               "Users=" + user.name, "Nodes=" + hosts,
                               "StartTime=" + slurm_time(reservation.interval.start),
                               "EndTime=" + slurm_time(reservation.interval.end),
                               fmt::format("Flags={}{}PURGE_COMP=2", reservation.overlaps ? "OVERLAP," : "",
                                           over_jobs ? "IGNORE_JOBS," : "")});
    change(Listing::reservations, std::move(more));
  }

  void update(const NativeReservation& reservation, std::vector<std::string> settings) {
    settings.insert(settings.begin(), {"scontrol", "update", "ReservationName=" + name_of(reservation)});
    change(Listing::reservations, std::move(settings));
  }

  // Runs a command that changes one listing. A refusal means that the site is not as it was last read, so
  // more listings are read again then.
  void change(Listing changed, std::vector<std::string> argv) {
    poller_.invalidate({changed});
    try {
      commands_.ask(std::move(argv));
    } catch (const SiteError&) {
      poller_.invalidate({Listing::reservations, Listing::nodes, Listing::jobs});
      throw;
    }
  }

  [[nodiscard]] SbatchFacts facts_for(const BatchSubmission& submission) const {
    const BookedPart& part = submission.part;
    const std::string& name = part.demand.request.partition;
    const SlurmPartition* partition = snapshot_.rules().partition(name);
    const bool placed = submission.is_placed() || partition == nullptr;
    const std::int64_t threads =
        placed ? snapshot_.cpus_per_core(part.grant.hosts) : partition->cpus_per_core;
    const std::string account =
        snapshot_.rules()
            .account_in_reservation(submission.account.name, part.demand, submission.granted_reservation())
            .value_or(part.launch.account);
    const std::int64_t threads_used = part.demand.request.threads_per_core;
    return {.cpus_per_core = threads_used > 0 ? threads_used : threads,
            .memory_is_limited = snapshot_.rules().limits_memory(
                {submission.account.name, name, Billing{account, part.launch.qos}}),
            .memory_per_cpu = submission.is_placed() && partition != nullptr
                                  ? snapshot_.memory_share(submission, *partition)
                                  : 0,
            .gpu_type = snapshot_.gpu_type_for(part),
            .spelling = snapshot_.spelling(),
            .extra_options = settings_.extra_options,
            .account = account};
  }

  BatchSystemSettings settings_;
  SlurmCommands commands_{settings_.site, settings_.command_timeout, stop_token()};
  SlurmSnapshot snapshot_{settings_};
  SlurmPoller poller_{settings_, commands_, snapshot_};
  std::set<std::string> admitted_;
  std::atomic<bool> lets_jobs_run_over_ = false;
};

}  // namespace

std::unique_ptr<BatchSystem> make_slurm(BatchSystemSettings settings) {
  return std::make_unique<Slurm>(std::move(settings));
}

}  // namespace tutti::agent
