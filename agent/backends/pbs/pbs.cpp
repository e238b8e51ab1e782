#include "agent/backends/pbs/pbs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "agent/backends/pbs/doctor_checks.hpp"
#include "agent/backends/pbs/launch.hpp"
#include "agent/backends/pbs/poller.hpp"
#include "agent/backends/pbs/reasons.hpp"
#include "agent/backends/pbs/select.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// How long pbs_rsub and pbs_ralter wait for the scheduler. A later answer shows in the listing.
constexpr const char* seconds_to_confirm = "2";
constexpr Seconds time_for_a_job_to_exit{2};

class Pbs final : public BatchSystem {
 public:
  explicit Pbs(BatchSystemSettings settings) : settings_(std::move(settings)) {}

  SiteState read_state(std::span<const PartId> own, ReadScope scope) override {
    poller_.refresh(own, scope);
    if (snapshot_.makes_reservations && snapshot_.server.flag("resv_enable") == false)
      throw SiteError(R"(the PBS server takes no reservations; set holds = "placeholder" or "granted")");
    return snapshot_.site_state(this_second(net::wall_clock()));
  }

  [[nodiscard]] Seconds watch_interval() const override { return Seconds{2}; }
  [[nodiscard]] ReservationKind reservation_kind() const override { return ReservationKind::exclusive; }

  // Each reservation is made as its user, so PBS itself decides who may.
  void check_right_to_reserve() override {
    snapshot_.makes_reservations = true;
    read_state({}, {.rules = true});
  }

  void reserve(const NativeReservation& reservation, const std::string& hosts, const Account& user,
               bool /*exists*/) override {
    const auto [select, place] = select_for_reservation(snapshot_.nodes.named(hosts));
    const Time start = std::max(reservation.interval.start, next_second(net::wall_clock()) + Seconds{1});
    ask_scheduler({"pbs_rsub", "-N", native_name(settings_.tag, reservation.id), "-R", pbs_time(start), "-E",
                   pbs_time(reservation.interval.end), "-l", "select=" + select, "-l", "place=" + place, "-m",
                   "n", "-I", seconds_to_confirm},
                  user);
  }

  void retime(const NativeReservation& reservation, Interval interval) override {
    std::vector<std::string> argv{"pbs_ralter", "-I", seconds_to_confirm};
    if (interval.start != reservation.interval.start)
      argv.insert(argv.end(), {"-R", pbs_time(interval.start)});
    argv.insert(argv.end(), {"-E", pbs_time(interval.end), listed(reservation.id, reservation.owner).name});
    ask_scheduler(std::move(argv), owner_of(reservation));
  }

  // As its owner, so that a forged listing cannot make the agent delete what the forger could not.
  void unreserve(const NativeReservation& reservation) override {
    poller_.read_at.reservations = poller_.read_at.own_jobs = {};
    const PbsObject& object = listed(reservation.id, reservation.owner);
    const Account owner = owner_of(reservation);
    // A reservation that is deleted just as its job exits keeps its nodes for 30 s more.
    const Instant deadline = net::wall_clock() + time_for_a_job_to_exit;
    while (object.text("reserve_state") == "RESV_RUNNING" && net::wall_clock() < deadline &&
           !trimmed(commands_.run({"qselect", "-q", object.text("queue"), "-s", "RE"}, owner)).empty())
      std::this_thread::sleep_for(Millis{200});
    commands_.run({"pbs_rdel", object.name}, owner);
  }

  std::string submit(const BatchSubmission& submission) override {
    // A node writes straight to a file that is on "localhost", whatever the site has set for copying output.
    const std::string folder = "localhost:" + submission.address.directory.string();
    std::vector<std::string> argv =
        qsub_command(native_name(settings_.tag, submission.id), submission.limit,
                     folder + '/' + pbs_output_file, folder + '/' + pbs_error_file);
    const std::string& partition = submission.part.demand.request.partition;
    const PbsObject* reservation = reservation_for(submission);
    const auto [select, place] =
        reservation != nullptr
            ? select_in_reservation(
                  submission, snapshot_.nodes, *reservation,
                  snapshot_.rules().most_memory(submission.account.name, submission.part.demand))
            : select_for_placeholder(submission, snapshot_.nodes, snapshot_.ranks_of_queue(partition));
    argv.insert(argv.end(), {"-k", "oed", "-l", "select=" + select, "-l", "place=" + place});
    if (const std::string queue = reservation != nullptr ? reservation->text("queue") : partition;
        !queue.empty())
      argv.insert(argv.end(), {"-q", queue});
    if (submission.is_placed() && submission.begin > net::wall_clock())
      argv.insert(argv.end(), {"-a", pbs_time(submission.begin)});
    // Some sites charge by the one, and some by the other.
    if (const std::string& project = submission.part.launch.account; !project.empty())
      argv.insert(argv.end(), {"-P", project, "-A", project});
    const std::string script = fmt::format(
        "#!/bin/sh\nexec {} {} 2>>{}\n", quoted_for_shell(settings_.shepherd.string()),
        quoted_for_shell(submission.address.argument),
        quoted_for_shell((submission.address.directory / submission.address.error_file).string()));
    poller_.expect_job_of(submission.account.name);
    return std::string(trimmed(commands_.run(std::move(argv), submission.account, script)));
  }

  // A job starts by itself at its Execution_Time, so none is ever held.
  void admit(std::span<const NativeJob* const> /*jobs*/, const PartId& /*reservation*/) override {}

  // The reconciler has just read the rules again.
  void extend(const NativeJob& job, Time end) override {
    const Seconds walltime = end - job.interval.start;
    if (const auto refusal = snapshot_.rules().refusal_to_extend(snapshot_.own_jobs[job.id], walltime))
      throw SiteError(*refusal, SiteError::Kind::final);
    try {
      set_walltime(job, end, std::nullopt);
    } catch (const SiteError& error) {
      if (error.code != pbs_not_permitted) throw;
      throw SiteError("PBS lets only an operator raise a job's walltime", SiteError::Kind::final);
    }
  }

  void shorten(const NativeJob& job, Time end) override { set_walltime(job, end, owner_of(job)); }

  // Without `force`, PBS cannot delete a job whose first node is down.
  void cancel(const NativeJob& job) override {
    const Ranks ranks = parse_idset(job.ranks);
    const bool has_lost_a_node = std::ranges::any_of(
        ranks, [this](std::int64_t rank) { return snapshot_.nodes.all()[rank].is_unreachable; });
    poller_.read_at.own_jobs = {};
    commands_.run(has_lost_a_node ? std::vector<std::string>{"qdel", "-W", "force", job.id}
                                  : std::vector<std::string>{"qdel", job.id},
                  owner_of(job));
  }

  void customize_launch(LaunchSpec& spec, const BookingSpec& booking, std::size_t part) const override {
    launch_through_pbs(spec, booking, part,
                       {settings_.shepherd, commands_.program(""),
                        settings_.part_directories / label_of({booking.key, part})});
  }

  std::string version() override { return "PBS " + snapshot_.server.text("pbs_version"); }

  std::vector<Diagnosis> diagnose() override {
    return diagnose_pbs(snapshot_, settings_, snapshot_.site_state(this_second(net::wall_clock())));
  }

  std::string run_on_a_node(const std::vector<std::string>& command, const Account& user) override {
    return run_trial_job(commands_, snapshot_, {command, user, settings_.part_directories});
  }

 private:
  // A denial means that the site is not as it was last read.
  void ask_scheduler(std::vector<std::string> argv, const Account& user) {
    poller_.read_at.reservations = {};
    if (commands_.run(std::move(argv), user).find("DENIED") == std::string::npos) return;
    poller_.read_at.nodes = {};
    throw SiteError("PBS's scheduler denied it, as it does when the nodes are not free then",
                    SiteError::Kind::refused, "ReservationDenied");
  }

  [[nodiscard]] const PbsObject& listed(const PartId& id, const std::string& owner) const {
    const PbsObject* reservation = snapshot_.reservation_of(id, owner);
    if (reservation == nullptr) throw SiteError("PBS no longer shows its reservation");
    return *reservation;
  }

  void set_walltime(const NativeJob& job, Time end, const std::optional<Account>& user) {
    poller_.read_at.own_jobs = {};
    commands_.run({"qalter", "-l", fmt::format("walltime={}", (end - job.interval.start).count()), job.id},
                  user);
  }

  // Even root may change only its own jobs and reservations, unless it is on the server's host.
  static Account owner_of(const auto& job_or_reservation) {
    std::optional<Account> owner = find_account(job_or_reservation.owner);
    if (!owner) throw SiteError("there is no account " + job_or_reservation.owner);
    return *std::move(owner);
  }

  // Null for a placeholder.
  [[nodiscard]] const PbsObject* reservation_for(const BatchSubmission& submission) const {
    if (submission.reservation) return &listed(*submission.reservation, submission.account.name);
    if (submission.granted_reservation().empty()) return nullptr;
    for (const PbsObject& reservation : snapshot_.reservations) {
      if (snapshot_.granted_name(reservation) == submission.granted_reservation()) return &reservation;
    }
    throw SiteError("PBS no longer shows the reservation " + submission.granted_reservation());
  }

  BatchSystemSettings settings_;
  PbsCommands commands_{settings_.site, settings_.command_timeout, stop_token()};
  PbsSnapshot snapshot_{settings_};
  PbsPoller poller_{settings_, commands_, snapshot_};
};

}  // namespace

std::unique_ptr<BatchSystem> make_pbs(BatchSystemSettings settings) {
  return std::make_unique<Pbs>(std::move(settings));
}

}  // namespace tutti::agent
