#include "agent/backends/flux/flux.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "agent/backends/batch/diagnoses.hpp"
#include "agent/backends/flux/fluxion.hpp"
#include "agent/backends/flux/housekeeping.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "agent/backends/flux/launch.hpp"
#include "agent/backends/flux/responses.hpp"
#include "agent/backends/flux/rules.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// Job urgencies, from Flux's RFC 30.
constexpr int hold_urgency = 0;
constexpr int usual_urgency = 16;
constexpr int expedite_urgency = 31;

// Of how many pending jobs the planned nodes are asked for. Each question costs Fluxion a walk of its graph.
constexpr int most_plans_located = 32;

constexpr std::string_view tried_release = "flux-core 0.88.";
constexpr std::string_view otherwise = "or set holds = \"placeholder\"";

class Flux final : public BatchSystem {
 public:
  explicit Flux(BatchSystemSettings settings)
      : settings_(std::move(settings)),
        relay_(settings_.site, stop_token(), settings_.command_timeout),
        fluxion_(relay_, settings_.tag) {}

  // Flux's calls are cheap, so everything is read each time.
  SiteState read_state(std::span<const PartId> own, ReadScope /*scope*/) override try {
    require_service();
    if (reservation_gone_) wake_scheduler();
    const Time now = this_second(net::wall_clock());
    config_ = relay_.call_unless({EPERM}, "config.get", Json::object()).value_or(Json::object());
    SiteState site = read_flux_resources(relay_.call("resource.status"), config_);
    if (!site.cluster.nodes.empty()) first_node_ = site.cluster.nodes.front();
    FluxRules rules = read_rules();
    if (!rules_ || *rules_ != rules) rules_ = std::make_shared<const FluxRules>(std::move(rules));
    site.rules = rules_;

    for (const PartId& id : own) {
      if (auto reservation = fluxion_.find(id)) site.reservations.push_back(std::move(*reservation));
    }
    const auto planned_ranks = [this, located = 0](std::int64_t job) mutable {
      return ++located <= most_plans_located ? fluxion_.planned_ranks(job) : std::nullopt;
    };
    read_flux_jobs(site, list_jobs(own), settings_.tag, now,
                   {planned_ranks, [this](std::int64_t job) { return eventlog_of(job); }});
    for (const NativeJob& job : site.jobs) own_jobs_.emplace(std::stoll(job.id), job.part);
    const Json stats =
        relay_.call_unless({EPERM}, "job-manager.stats-get", Json::object()).value_or(Json::object());
    housekeeping_.add_to(site, config_, stats.value("housekeeping", Json::object()), now);
    correct_admissions(site);
    require_service();
    return site;
  } catch (const Json::exception& error) {
    throw SiteError(fmt::format("cannot read what Flux answered: {}", error.what()));
  }

  // Reservations rely on behaviour of Fluxion that is not documented. So a short one is tried once, at a
  // time when its node is free.
  void check_right_to_reserve() override {
    const PartId test_part{};
    reserves_ = true;
    read_state({}, {});
    try {
      fluxion_.unreserve(test_part);
      const std::string rank = std::to_string(first_node_.rank);
      const std::optional<Time> free = fluxion_.earliest(rank, Seconds{10}, test_part);
      if (free)
        fluxion_.reserve({test_part, rank, {*free + Seconds{5}, *free + Seconds{6}}}, first_node_.host);
      fluxion_.unreserve(test_part);
      wake_scheduler();
    } catch (const FluxError& error) {
      if (error.number == EPERM)
        throw SiteError(fmt::format(
            "only a Flux instance's owner can reserve; run the agent as the owner, {}", otherwise));
      throw SiteError(
          fmt::format("a trial reservation failed ({}); use flux-sched 0.54, {}", error.what(), otherwise));
    }
  }

  void reserve(const NativeReservation& reservation, const std::string& hosts, const Account& /*user*/,
               bool /*exists*/) override {
    fluxion_.reserve(reservation, first_host(hosts));
  }

  // Fluxion is woken only at the next read. Until then the site's jobs do not get the nodes, so a booking
  // that moves can have them first.
  void unreserve(const NativeReservation& reservation) override {
    const PartId& id = reservation.id;
    reservation_gone_ = true;
    fluxion_.unreserve(id);
  }

  // Submitting as the user signs the job as theirs, and Flux refuses it if they have no access.
  std::string submit(const BatchSubmission& submission) override {
    const std::string urgency =
        fmt::format("--urgency={}", submission.reservation ? hold_urgency : usual_urgency);
    std::string id;
    try {
      id = trimmed(relay_.run({"job", "submit", urgency}, submission.account,
                              json_text(shepherd_jobspec(submission, settings_))));
    } catch (const SiteError& error) {
      throw SiteError(error.what(), kind_of_refusal(error, submission));
    }
    id = trimmed(relay_.run({"job", "id", "--to=dec", id}));
    own_jobs_.emplace(std::stoll(id), submission.id);
    await_listing(id);
    return id;
  }

  // The jobs go to the head of the queue while the reservation still keeps others out. The second change of
  // urgency, after the reservation has gone, makes Fluxion schedule again.
  void admit(std::span<const NativeJob* const> jobs, const PartId& reservation) override {
    int urgency = expedite_urgency;
    for (const NativeJob* job : jobs) {
      urgency = std::max(urgency - 1, usual_urgency + 1);
      relay_.call("job-manager.urgency", {{"id", std::stoll(job->id)}, {"urgency", urgency}});
    }
    fluxion_.unreserve(reservation);
    for (const NativeJob* job : jobs) {
      admitted_.insert(job->id);
      relay_.call_unless({EINVAL}, "job-manager.urgency",
                         {{"id", std::stoll(job->id)}, {"urgency", expedite_urgency}});
    }
  }

  [[nodiscard]] ReservationKind reservation_kind() const override { return ReservationKind::allocation; }

  void extend(const NativeJob& job, Time end) override {
    const Json updates{{"attributes.system.duration", (end - job.interval.start + Seconds{1}).count()}};
    relay_.call("job-manager.update", {{"id", std::stoll(job.id)}, {"updates", updates}});
  }

  void cancel(const NativeJob& job) override {
    relay_.call(
        "job-manager.raise",
        {{"id", std::stoll(job.id)}, {"type", "cancel"}, {"severity", 0}, {"note", "released by Tutti"}});
  }

  void customize_launch(LaunchSpec& spec, const BookingSpec& booking, std::size_t part) const override {
    launch_through_flux(spec, booking.parts[part], settings_.shepherd);
  }

  std::string version() override {
    return "flux-core " + relay_.call("attr.get", {{"name", "version"}}).value("value", "");
  }

  std::vector<Diagnosis> diagnose() override {
    using enum Diagnosis::Status;
    const std::string release = version();
    std::vector<Diagnosis> found{
        version_diagnosis(release, fmt::format("{}x", tried_release), release.starts_with(tried_release)),
        {"limits", ok, rules_->describe()}};
    if (!relay_.call_unless({EPERM}, "job-manager.stats-get", Json::object())) {
      found.push_back({"visibility", warning, "private mode hides other users' jobs from this account",
                       "run the agent as the instance's owner, or expect starts later than those shown"});
    }
    return found;
  }

  std::string run_on_a_node(const std::vector<std::string>& command, const Account& user) override {
    std::vector<std::string> words{"run", "--time-limit=1m", "--job-name=tutti-doctor", "--"};
    words.insert(words.end(), command.begin(), command.end());
    try {
      return relay_.run(std::move(words), user);
    } catch (const SiteError& error) {
      if (error.kind != SiteError::Kind::unanswered) throw;
      relay_.run({"pkill", "name:^tutti-doctor$"}, user);
      throw SiteError("it was still waiting; see `flux queue status` and `flux resource list`");
    }
  }

 private:
  // Throws unless the instance is fully up. One that is starting has nodes and modules missing, and the
  // ledger would give bookings up if it were told of that state.
  void require_service() {
    if (relay_.call("state-machine.get").at("state") != "run")
      throw SiteError("the Flux instance is starting or shutting down", SiteError::Kind::unanswered);
    if (reserves_ && !relay_.call_unless({ENOSYS}, "sched-fluxion-qmanager.params", Json::object())) {
      throw SiteError(
          fmt::format("reservations need Fluxion; load sched-fluxion-resource and sched-fluxion-qmanager, {}",
                      otherwise));
    }
  }

  FluxRules read_rules() {
    return {config_, [this](const Json& queue) { return relay_.call("job-manager.queue-status", queue); }};
  }

  // Lists all active jobs, and the agent's own inactive ones. Any filter on inactive jobs walks all that the
  // instance retains, and fails past a million comparisons, so the agent's own are asked for by id.
  Json list_jobs(std::span<const PartId> own) {
    Json jobs = relay_.call("job-list.list", {{"max_entries", 0},
                                              {"attrs", flux_job_attributes()},
                                              {"constraint", {{"states", Json::array({"active"})}}}})["jobs"];
    std::erase_if(own_jobs_, [own](const auto& job) { return !std::ranges::binary_search(own, job.second); });
    auto inactive = own_jobs_;
    for (const Json& job : jobs) inactive.erase(job.at("id").get<std::int64_t>());
    for (const auto& [id, part] : inactive) {
      const auto found =
          relay_.call_unless({ENOENT}, "job-list.list-id", {{"id", id}, {"attrs", flux_job_attributes()}});
      if (found) jobs.push_back(found->at("job"));
    }
    return jobs;
  }

  // `flux job submit` gives no code for a refusal, so the instance is asked what might have caused it. The
  // causes that cannot be asked about were recognised by classify_flux_error().
  SiteError::Kind kind_of_refusal(const SiteError& error, const BatchSubmission& submission) {
    using enum SiteError::Kind;
    if (error.kind == unanswered) return unanswered;
    require_service();
    const bool queue_closed =
        read_rules().check_part(submission.account.name, submission.part.demand, {}).closed.has_value();
    if (queue_closed || error.kind == transient) return transient;
    try {
      relay_.run({"getattr", "rank"}, submission.account);
    } catch (const SiteError& denied) {
      if (denied.kind != unanswered) return final;
    }
    return refused;
  }

  // The job list lags, and may still show an admitted job as held. Conversely, a job whose admission was cut
  // short is no longer held in Flux, but waits behind its own reservation and must be admitted again.
  void correct_admissions(SiteState& site) {
    std::erase_if(admitted_, [&](const std::string& id) {
      return std::ranges::count(site.jobs, id, &NativeJob::id) == 0;
    });
    for (NativeJob& job : site.jobs) {
      if (job.state != NativeJob::State::held && job.state != NativeJob::State::queued) continue;
      if (admitted_.contains(job.id)) {
        job.state = NativeJob::State::queued;
      } else if (std::ranges::count(site.reservations, job.part, &NativeReservation::id) > 0) {
        job.state = NativeJob::State::held;
      }
    }
  }

  std::string eventlog_of(std::int64_t job) {
    const Json wanted{{"id", job}, {"keys", Json::array({"eventlog"})}, {"flags", 0}};
    return relay_.call_unless({EPERM, ENOENT}, "job-info.lookup", wanted)
        .value_or(Json::object())
        .value("eventlog", "");
  }

  // The job list lags behind the job manager, and a job that it does not show would be submitted again.
  void await_listing(const std::string& id) {
    relay_.call("job-list.list-id", {{"id", std::stoll(id)}, {"attrs", Json::array({"state"})}});
  }

  // Fluxion does not notice that a reservation has gone. Restating a waiting job's priority makes it look
  // again.
  void wake_scheduler() {
    const Json waiting =
        relay_.call("job-list.list", {{"max_entries", 0},
                                      {"attrs", Json::array({"priority", "queue", "urgency"})},
                                      {"constraint", {{"states", Json::array({"sched"})}}}});
    std::set<std::string> queues;
    Json heads = Json::array();
    for (const Json& job : waiting.at("jobs")) {
      if (job.value("priority", std::int64_t{0}) == 0 || !queues.insert(job.value("queue", "")).second)
        continue;
      heads.push_back(Json::array({job.at("id"), job.at("priority")}));
    }
    if (!heads.empty()) relay_.notify("sched.prioritize", {{"jobs", heads}});
    reservation_gone_ = false;
  }

  BatchSystemSettings settings_;
  FluxRelay relay_;
  Fluxion fluxion_;
  bool reserves_ = false;
  bool reservation_gone_ = false;
  std::set<std::string> admitted_;
  std::map<std::int64_t, PartId> own_jobs_;
  Housekeeping housekeeping_;
  // These three are from the last read_state().
  Json config_;
  std::shared_ptr<const FluxRules> rules_;
  NodeSpec first_node_;
};

}  // namespace

std::unique_ptr<BatchSystem> make_flux(BatchSystemSettings settings) {
  return std::make_unique<Flux>(std::move(settings));
}

}  // namespace tutti::agent
