#include "agent/backends/flux/flux.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "agent/backends/flux/answers.hpp"
#include "agent/backends/flux/fluxion.hpp"
#include "agent/backends/flux/housekeeping.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "agent/backends/flux/launch.hpp"
#include "agent/backends/flux/rules.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

// RFC 30.
constexpr int hold_urgency = 0;
constexpr int usual_urgency = 16;
constexpr int expedite_urgency = 31;

constexpr int most_plans_located = 32;  // each costs Fluxion a walk of its whole graph

constexpr std::string_view tried_release = "flux-core 0.88.";
constexpr std::string_view otherwise = "or set holds = \"placeholder\"";

class Flux final : public BatchSystem {
 public:
  explicit Flux(BatchSystemSettings settings)
      : settings_(std::move(settings)),
        relay_(settings_.site, stop_token(), settings_.command_timeout),
        fluxion_(relay_, settings_.tag) {}

  // Its calls are cheap, so it reads everything each time.
  Survey survey(std::span<const PartId> own, SurveyScope /*scope*/) override try {
    require_service();
    if (reservation_gone_) wake_scheduler();
    const Time now = this_second(net::wall_clock());
    config_ = relay_.call_unless({EPERM}, "config.get", Json::object()).value_or(Json::object());
    Survey survey = read_flux_resources(relay_.call("resource.status"), config_);
    if (!survey.cluster.nodes.empty()) first_node_ = survey.cluster.nodes.front();
    FluxRules rules = read_rules();
    if (!rules_ || *rules_ != rules) rules_ = std::make_shared<const FluxRules>(std::move(rules));
    survey.rules = rules_;

    for (const PartId& id : own) {
      if (auto reservation = fluxion_.find(id)) survey.reservations.push_back(std::move(*reservation));
    }
    const auto planned_ranks = [this, located = 0](std::int64_t job) mutable {
      return ++located <= most_plans_located ? fluxion_.planned_ranks(job) : std::nullopt;
    };
    read_flux_jobs(survey, list_jobs(own), settings_.tag, now,
                   {planned_ranks, [this](std::int64_t job) { return eventlog_of(job); }});
    for (const NativeJob& job : survey.jobs) own_jobs_.emplace(std::stoll(job.id), job.part);
    const Json stats =
        relay_.call_unless({EPERM}, "job-manager.stats-get", Json::object()).value_or(Json::object());
    housekeeping_.add_to(survey, config_, stats.value("housekeeping", Json::object()), now);
    correct_admissions(survey);
    require_service();
    return survey;
  } catch (const Json::exception& error) {
    throw SiteError(fmt::format("cannot read what Flux answered: {}", error.what()));
  }

  // The way that reservations are made is not documented, so it is tried once, on a node that is free.
  void check_right_to_reserve() override {
    const PartId trial{};
    reserves_ = true;
    survey({}, {});
    try {
      fluxion_.unreserve(trial);
      const std::string rank = std::to_string(first_node_.rank);
      const std::optional<Time> free = fluxion_.earliest(rank, Seconds{10}, trial);
      if (free) fluxion_.reserve({trial, rank, {*free + Seconds{5}, *free + Seconds{6}}}, first_node_.host);
      fluxion_.unreserve(trial);
      wake_scheduler();
    } catch (const FluxError& error) {
      if (error.number == EPERM)
        throw SiteError(fmt::format(
            "only a Flux instance's owner can reserve; run the agent as the owner, {}", otherwise));
      throw SiteError(
          fmt::format("a trial reservation failed ({}); use flux-sched 0.54, {}", error.what(), otherwise));
    }
  }

  void reserve(const Reservation& reservation, const std::string& hosts, const Account& /*user*/,
               bool /*exists*/) override {
    fluxion_.reserve(reservation, expand_hostlist(hosts).at(0));
  }

  // The site's jobs get the nodes only at the next survey, so that a booking that moves can have them first.
  void unreserve(const PartId& id) override {
    reservation_gone_ = true;
    fluxion_.unreserve(id);
  }

  // Submitting as the user signs the job as theirs, and Flux refuses it if they have no access.
  std::string submit(const Submission& submission) override {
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
  // urgency has the scheduler look again.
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

  [[nodiscard]] bool admission_ends_reservation() const override { return true; }

  void extend(const NativeJob& job, Time end) override {
    const Json updates{{"attributes.system.duration", (end - job.interval.start + Seconds{1}).count()}};
    relay_.call("job-manager.update", {{"id", std::stoll(job.id)}, {"updates", updates}});
  }

  void cancel(const NativeJob& job) override {
    relay_.call(
        "job-manager.raise",
        {{"id", std::stoll(job.id)}, {"type", "cancel"}, {"severity", 0}, {"note", "released by Tutti"}});
  }

  void adapt(LaunchSpec& plan, const BookingSpec& contract, std::size_t part) const override {
    launch_through_flux(plan, contract.parts[part], settings_.shepherd);
  }

  std::string version() override {
    return "flux-core " + relay_.call("attr.get", {{"name", "version"}}).value("value", "");
  }

  std::vector<Diagnosis> diagnose() override {
    using enum Diagnosis::Status;
    const std::string release = version();
    std::vector<Diagnosis> found{{"version", ok, release + " is supported"},
                                 {"limits", ok, rules_->describe()}};
    if (!release.starts_with(tried_release)) {
      found.front() = {"version", warning,
                       fmt::format("{} is not {}x, which Tutti was run on", release, tried_release),
                       "try a short job before relying on it"};
    }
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
  // An instance that is half up has nodes and modules missing. To believe it would be to give bookings up.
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

  // Any filter on inactive jobs walks all that the instance retains, and fails past a million comparisons. So
  // the agent's own are asked for by id.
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

  // `flux job submit` gives only text, so the instance is asked what might have caused it.
  SiteError::Kind kind_of_refusal(const SiteError& error, const Submission& submission) {
    using enum SiteError::Kind;
    if (error.kind == unanswered) return unanswered;
    require_service();
    // flux-accounting's limit on a user's jobs shows nowhere else.
    if (read_rules().check_part(submission.account.name, submission.part.demand, {}).closed ||
        std::string_view(error.what()).find("max active jobs") != std::string_view::npos) {
      return passing;
    }
    try {
      relay_.run({"getattr", "rank"}, submission.account);
    } catch (const SiteError& denied) {
      if (denied.kind != unanswered) return final;
    }
    return refused;
  }

  // The job list may still show an admitted job as held. And one whose admission was cut short is no longer
  // held, but waits behind its own reservation.
  void correct_admissions(Survey& survey) {
    std::erase_if(admitted_, [&](const std::string& id) {
      return std::ranges::count(survey.jobs, id, &NativeJob::id) == 0;
    });
    for (NativeJob& job : survey.jobs) {
      if (job.state != NativeJob::State::held && job.state != NativeJob::State::queued) continue;
      if (admitted_.contains(job.id)) {
        job.state = NativeJob::State::queued;
      } else if (std::ranges::count(survey.reservations, job.part, &Reservation::id) > 0) {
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
  // As last surveyed.
  Json config_;
  std::shared_ptr<const FluxRules> rules_;
  NodeSpec first_node_;
};

}  // namespace

std::unique_ptr<BatchSystem> make_flux(BatchSystemSettings settings) {
  return std::make_unique<Flux>(std::move(settings));
}

}  // namespace tutti::agent
