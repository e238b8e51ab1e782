#include "agent/backends/slurm/slurm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "agent/backends/slurm/launch.hpp"
#include "agent/backends/slurm/listings.hpp"
#include "agent/backends/slurm/sbatch.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr Seconds slurm_timeout{20};  // Slurm's own is 10 s
constexpr Seconds config_lifetime{600};
constexpr std::size_t names_at_once = 1000;

// The paths travel as data.
constexpr std::string_view batch_script = R"(#!/bin/sh
set -- "$TUTTI_SHEPHERD" "$TUTTI_FOLDER"
unset TUTTI_SHEPHERD TUTTI_FOLDER
exec "$@"
)";

bool says_any(const SiteError& error, std::initializer_list<std::string_view> phrases) {
  const std::string text = lower_case(error.what());
  return std::ranges::any_of(phrases,
                             [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
}

class Slurm final : public Scheduler {
 public:
  explicit Slurm(SchedulerSettings settings) : settings_(std::move(settings)) {
    const char* inherited = std::getenv("SLURM_CONF");
    if (settings_.site.empty() && inherited != nullptr) settings_.site = inherited;
  }

  Survey survey(std::span<const PartId> own) override {
    const Time now = std::chrono::floor<Seconds>(net::wall_clock());
    if (now >= config_read_ + config_lifetime) {
      overrun_ = read_overrun(ask({"scontrol", "show", "config"}));
      config_read_ = now;
    }
    SlurmListings listings(settings_.tag, now);
    listings.read_nodes(ask({"sinfo", "--all", "--noheader", "--Node", "--Format", sinfo_fields}));
    listings.read_reservations(ask({"scontrol", "--oneliner", "show", "reservation"}));
    listings.read_jobs(ask({"squeue", "--all", "--noheader", "--Format", squeue_fields}), overrun_);
    for (; !own.empty(); own = own.subspan(std::min(own.size(), names_at_once))) {
      std::string names = "--name=";
      for (const PartId& id : own.first(std::min(own.size(), names_at_once))) names += name_of(id) + ',';
      names.pop_back();
      listings.read_own_jobs(
          ask({"squeue", "--all", "--noheader", "--states=all", names, "--Format", own_job_fields}));
    }
    return listings.finish();
  }

  // Slurm checks who asks before it looks for the name.
  void check_right_to_reserve() override {
    try {
      ask({"scontrol", "delete", fmt::format("ReservationName=tutti-{}-none", settings_.tag)});
    } catch (const SiteError& error) {
      if (says_any(error, {"is invalid"})) return;
      if (!says_any(error, {"invalid user", "denied"})) throw;
      throw SiteError(
          "this account may not make Slurm reservations; run the agent as root, SlurmUser or an operator, or "
          "set holds = \"placeholder\"");
    }
  }

  void reserve(const Reservation& reservation, const std::string& hosts, const Account& user,
               bool exists) override {
    const std::string name = "ReservationName=" + name_of(reservation.id);
    const std::string end = "EndTime=" + slurm_time(reservation.interval.end);
    if (exists) return void(ask({"scontrol", "update", name, end}));
    // With PURGE_COMP, Slurm frees one that is left empty when the agent is not there to do so.
    ask({"scontrol", "create", "reservation", name, "Users=" + user.name, "Nodes=" + hosts,
         "StartTime=" + slurm_time(reservation.interval.start), end, "Flags=PURGE_COMP=2"});
  }

  void unreserve(const PartId& id) override { ask({"scontrol", "delete", "ReservationName=" + name_of(id)}); }

  std::string submit(const Submission& submission) override {
    Invocation sbatch = as_user(sbatch_command(submission, settings_.tag), submission.account);
    sbatch.env["TUTTI_SHEPHERD"] = settings_.shepherd;
    sbatch.env["TUTTI_FOLDER"] = submission.folder;
    try {
      const std::string answer = run_site_command(sbatch, {slurm_timeout, stop_token()}, batch_script);
      return answer.substr(0, answer.find_first_of(";\n"));
    } catch (const SiteError& error) {
      throw SiteError(error.what(),
                      !says_any(error, {"timed out", "temporarily", "unable to contact", "maxsubmit",
                                        "unexpected message", "zero bytes", "reservation", "deadline"}));
    }
  }

  // Its jobs wait in their reservations, and are never held.
  void admit(std::span<const NativeJob* const> /*jobs*/, const PartId& /*reservation*/) override {}

  void extend(const NativeJob& job, Time end) override {
    const auto more = std::chrono::ceil<std::chrono::minutes>(end - job.interval.end);
    ask({"scontrol", "update", "JobId=" + job.id, fmt::format("TimeLimit=+{}", more.count())});
  }

  // A controller that has lost its state gives ids out again, so the name must match too.
  void cancel(const NativeJob& job) override { ask({"scancel", "--name=" + name_of(job.part), job.id}); }

  void adapt(Plan& plan, const Contract& contract, std::size_t part) const override {
    launch_through_slurm(plan, contract, part, {settings_.shepherd});
  }

  std::string version() override { return std::string(trimmed(ask({"sinfo", "--version"}))); }

  std::string run_on_a_node(const std::vector<std::string>& command, const Account& user) override {
    std::vector<std::string> srun{"srun", "--quiet", "--immediate=10", "--time=1", "--job-name=tutti-doctor",
                                  "--"};
    srun.insert(srun.end(), command.begin(), command.end());
    return run_site_command(as_user(std::move(srun), user), {slurm_timeout, stop_token()});
  }

 private:
  [[nodiscard]] std::string name_of(const PartId& id) const { return native_name(settings_.tag, id); }

  // No SQUEUE_ or SBATCH_ variable gets through, to filter a listing or to alter a job.
  [[nodiscard]] Invocation as_user(std::vector<std::string> argv, const Account& account) const {
    Invocation command{.argv = std::move(argv), .env = login_environment(account), .account = account};
    if (!settings_.site.empty()) command.env["SLURM_CONF"] = settings_.site;
    return command;
  }

  std::string ask(std::vector<std::string> argv) {
    Invocation command = as_user(std::move(argv), Account{});
    command.account.reset();
    command.env["TZ"] = "UTC";
    command.env["SLURM_TIME_FORMAT"] = "%s";
    return run_site_command(command, {slurm_timeout, stop_token()});
  }

  SchedulerSettings settings_;
  Seconds overrun_{0};
  Time config_read_{};
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm(SchedulerSettings settings) {
  return std::make_unique<Slurm>(std::move(settings));
}

}  // namespace tutti::agent
