#include "tests/simulation/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "tests/simulation/isolation_checks.hpp"
#include "tests/simulation/workload.hpp"
#include "tests/testbed/auditor.hpp"
#include "tests/testbed/jobs.hpp"

namespace tutti::testbed {
namespace {

constexpr Seconds workload_period{25};
constexpr int jobs_per_run = 10;

broker::Settings settings_with(broker::Policy policy, bool has_standby) {
  return {.policy = std::move(policy),
          .timing = {.lost_after = Seconds{12}},
          .bounds = {.members_split_at_once = 2},
          .notifies = true,
          .shares_store = has_standby};
}

class SimulationRun {
 public:
  SimulationRun(std::uint64_t seed, Sabotage sabotage, std::ostream* transcript)
      : random_(~seed),
        fault_free_(seed % 4 == 0),
        has_files_(seed % 5 < 2),
        has_campaigns_(seed % 11 >= 6 && seed % 11 <= 8),
        has_burst_(seed % 13 >= 10),
        has_standby_(!fault_free_ && (seed % 7 == 4 || seed % 19 >= 17)),
        testbed_(clusters_, settings_with(random_policy(random_, clusters_), has_standby_), seed) {
    testbed_.transcript = transcript;
    for (const ClusterSetup& cluster : clusters_) {
      testbed_.note(cluster.name,
                    fmt::format("is {}, with {} nodes, of which {} may be booked", to_word(cluster.kind),
                                cluster.nodes, cluster.limits.nodes.value_or(cluster.nodes)));
    }
    count_predicted_holds();
    apply_sabotage(testbed_, sabotage);
    randomize_network_and_sites(testbed_, fault_free_);
  }

  // Submits the jobs, with random changes by an administrator and, unless the run is fault-free, random
  // faults.
  void run_workload() {
    const auto random_time = [&] { return Millis{random_.between(0, Millis{workload_period}.count())}; };
    for (int number = 0; number < jobs_per_run; ++number)
      testbed_.clock.after(random_time() * 2 / 3, [this, number] { submit(number); });
    if (has_burst_) testbed_.clock.after(random_time() / 3, [this] { submit_burst(); });
    for (auto count = random_.between(0, 6); count > 0; --count)
      testbed_.clock.after(random_time(), [this] { make_random_admin_change(); });
    for (auto count = fault_free_ ? 0 : random_.between(1, 10); count > 0; --count)
      testbed_.clock.after(random_time(), [this] { inject_random_fault(testbed_); });
    for (auto count = has_standby_ ? random_.between(1, 5) : 0; count > 0; --count)
      testbed_.clock.after(random_time(), [this] { inject_standby_fault(testbed_); });
    if (fault_free_) {
      allow_waiting_behind_other_jobs();
      check_for_needless_waiting();
      if (random_.percent(40))
        testbed_.clock.after(random_time(),
                             [this] { hang_a_shepherd_and_watch_its_peers(testbed_, auditor_); });
    }
    keep_checking_reasons(testbed_);
    testbed_.run_for(workload_period + Seconds{1});
  }

  // Once the faults are repaired, every job must finish and leave nothing behind.
  void repair_and_check_completion() {
    // The checks below ask the leader, so its store must be back.
    if (has_standby_) testbed_.run_for(longest_fault);
    testbed_.note("", "everything HEALS");
    repair_all_faults(testbed_);
    const bool ended = testbed_.run_until([&] { return unanswered_ == 0 && all_final(); }, longest_fault);
    if (!ended) unblock_pending_jobs();
    if (!testbed_.run_until([&] { return unanswered_ == 0 && all_final(); }, time_to_finish)) {
      for (const JobView& job : testbed_.engine->jobs({}).jobs)
        throw Violation(fmt::format("job {} is stuck: {}", job.id, job.reason));
      throw Violation("a submission was never answered");
    }
    testbed_.run_until([&] { return std::ranges::all_of(testbed_.engine->clusters(), &ClusterView::up); },
                       longest_fault);
    testbed_.run_for(testbed_.settings.policy.grace + Seconds{8});
    auditor_.check_nothing_left();
    check_usage_is_back_to_zero();
    check_every_end_was_told();
    if (fault_free_) check_no_start_was_missed();
  }

  void add_counts_to(CoverageCounts& coverage) const {
    coverage["holds on a copied calendar"] += predicted_holds_;
    coverage["writes stopped by the fence"] += testbed_.writes_fenced;
    for (const auto& [id, job] : auditor_.jobs()) {
      ++coverage["jobs"];
      ++coverage[std::string(to_word(job.state()))];
      coverage["members of arrays"] += job.array ? 1 : 0;
      coverage["restarts"] += job.restarts;
      if (job.spec->start && job.plan() && job.plan()->start > job.spec->start) ++coverage["booked late"];
      if (job.spec->late_start > Seconds{0} && job.plan() &&
          job.plan()->parts[0].go_at > *job.spec->start + Seconds{1})
        ++coverage["began late"];
      if (job.reason.code == ReasonCode::site_refused) ++coverage["never started by its site"];
      if (job.reason.text.find("was told to start, and did not") != std::string::npos)
        ++coverage["hung at its go"];
      // A history event has no code, so events are counted by their first words.
      for (const char* what : {"moved", "must move", "to be planned again", "stopping: preempted",
                               "estimated", "extended", "attempt", "withdrawn"}) {
        coverage[what] += std::ranges::count_if(
            job.history, [&](const Event& event) { return event.text.starts_with(what); });
      }
    }
  }

 private:
  [[nodiscard]] bool all_final() const {
    return std::ranges::all_of(auditor_.jobs(),
                               [](const auto& entry) { return is_final(entry.second.state()); }) &&
           std::ranges::all_of(auditor_.arrays(),
                               [](const auto& entry) { return entry.second->finished.has_value(); });
  }

  void count_predicted_holds() {
    testbed_.on_frame_to_agent = [this, previous_hook = testbed_.on_frame_to_agent](
                                     AgentHost& agent, peer::BrokerFrame& frame) {
      previous_hook(agent, frame);
      for (const auto& message : frame.messages) {
        if (const auto* hold = std::get_if<peer::Hold>(&message))
          predicted_holds_ += hold->wants_ranks ? 1 : 0;
      }
    };
  }

  void submit(int number) {
    ++unanswered_;
    const auto key = fmt::to_string(number);
    submissions_[key] = {random_.percent(50) ? "alice" : "bob",
                         random_job(random_, clusters_, next_second(testbed_.clock.now()), accepted_)};
    if (JobSpec& spec = submissions_[key].spec; has_files_) spec = with_random_files(spec, random_);
    if (JobSpec& spec = submissions_[key].spec; has_campaigns_)
      spec = with_random_campaign(spec, random_, next_second(testbed_.clock.now()), arrays_);
    keep_submitting(key);
  }

  // So many jobs at once that the broker plans them on predictions.
  void submit_burst() {
    for (JobSpec& spec : random_burst(random_, clusters_)) {
      ++unanswered_;
      const auto key = fmt::format("burst {}", submissions_.size());
      submissions_[key] = {"alice", std::move(spec)};
      keep_submitting(key);
    }
  }

  // Repeats a submission under the same key until it is answered, as the real client does. That one has
  // closed the connection of an earlier try, and so never sees a refusal that a frozen leader sends late.
  void keep_submitting(const std::string& key) {
    Submission& submission = submissions_.at(key);
    if (submission.answered) return;
    testbed_.clock.after(Seconds{4}, [this, key] { keep_submitting(key); });
    testbed_.request(
        submission.user, client::Submit{submission.spec, key},
        [this, &submission, key, try_number = ++submission.tries](const client::ReplyBody& reply) {
          const auto* refusal = std::get_if<client::Refusal>(&reply);
          if (refusal != nullptr && has_standby_ && try_number != submission.tries) return;
          if ((refusal != nullptr && refusal->kind == client::RefusalKind::busy) ||
              std::exchange(submission.answered, true))
            return;
          --unanswered_;
          const auto jobs_created = std::ranges::count_if(
              auditor_.jobs(), [&](const auto& entry) { return entry.second.key == key; });
          if (refusal == nullptr) note_accepted(std::get<client::Accepted>(reply));
          if (jobs_created != (refusal == nullptr ? 1 : 0))
            throw Violation(fmt::format("submission {} made {} jobs", key, jobs_created));
        });
  }

  void note_accepted(const client::Accepted& accepted) {
    auditor_.check_stored(accepted.job);
    if (accepted.members > 0) arrays_.push_back(accepted.job);
    for (std::int64_t position = 0; position < std::max<std::int64_t>(accepted.members, 1); ++position)
      accepted_.push_back(successor(accepted.job, position));
  }

  [[nodiscard]] const JobSpec& as_submitted(const broker::Job& job) const {
    return submissions_.at(job.array ? auditor_.jobs().at(job.array->id).key : job.key).spec;
  }

  // Cancels or changes a job, reloads the policy with other limits, or drains two nodes.
  void make_random_admin_change() {
    const Time now = next_second(testbed_.clock.now());
    const JobId id = accepted_.empty() ? JobId{1} : random_.pick(accepted_);
    const auto kind = random_.between(0, 7);
    testbed_.note("admin", fmt::format("meddles in way {}, perhaps with job {}", kind, id));
    if (kind == 0) return testbed_.request("admin", client::Cancel{id});
    if (kind <= 2)
      return testbed_.request(
          "admin", client::SetPriority{id, static_cast<int>(random_.between(0, highest_priority))});
    if (kind == 3)
      return testbed_.request("admin",
                              client::Update{.job = id, .duration = Seconds{random_.between(10, 20)}});
    if (kind == 4)
      return testbed_.request("admin",
                              client::Update{.job = id, .not_before = now + Seconds{random_.between(0, 9)}});
    if (kind == 5) return testbed_.reload(with_random_limits_and_order(testbed_.settings.policy, random_));
    if (kind == 6) return update_twice_at_once(testbed_, auditor_, id);
    const std::string& cluster = random_.pick(clusters_).name;
    testbed_.request("admin",
                     client::Drain{cluster, cluster + "[0-1]", now, now + Seconds{random_.between(2, 20)}});
  }

  // A job may rightly stay pending for ever if it is held, waits for a rerun, or is over a limit that was
  // lowered. This releases such jobs and lifts such limits, and repeats every 10 s.
  void unblock_pending_jobs() {
    repair_all_faults(testbed_);
    broker::Policy policy = testbed_.settings.policy;
    for (broker::BankRules& bank : policy.banks) bank.limits = bank.user_limits = {};
    // Only the text tells a job that exceeds a limit by itself from a job that waits for others under that
    // limit. Lifting the limit for the second kind could hide a bug that keeps a job pending.
    const bool stuck_on_limit = std::ranges::any_of(testbed_.engine->jobs({}).jobs, [](const JobView& job) {
      return std::ranges::any_of(
          job.blockers, [](const Blocker& blocker) { return blocker.detail.starts_with("the job alone"); });
    });
    if (stuck_on_limit) testbed_.reload(policy);
    for (const auto& [id, job] : auditor_.jobs()) {
      if (job.priority == held_priority && !is_final(job.state()))
        testbed_.request("admin", client::SetPriority{id, 1});
      if (job.awaits_rerun_of && job.is_pending())
        testbed_.request("admin", client::Update{.job = id, .dependencies = std::vector<Dependency>{}});
    }
    testbed_.clock.after(Seconds{10}, [this] { unblock_pending_jobs(); });
  }

  // A job is not waiting needlessly while jobs ahead of it are still being planned. So a hold for one job
  // restarts the timing of every other job whose priority is no higher.
  void allow_waiting_behind_other_jobs() {
    testbed_.on_frame_to_agent = [this, previous_hook = testbed_.on_frame_to_agent](
                                     AgentHost& agent, peer::BrokerFrame& frame) {
      previous_hook(agent, frame);
      for (const auto& message : frame.messages) {
        const auto* hold = std::get_if<peer::Hold>(&message);
        if (hold == nullptr || !auditor_.jobs().contains(hold->request.key.job)) continue;
        const broker::Job& other = auditor_.jobs().at(hold->request.key.job);
        std::erase_if(startable_since_, [&](const auto& entry) {
          return other.id != entry.first && other.priority >= auditor_.jobs().at(entry.first).priority;
        });
      }
    };
  }

  // Every 2 s, asks for the windows of each pending job. That query leaves every reservation where it is, so
  // a job whose first window keeps beginning now could have started. A cluster with no lead reports room only
  // once the room is free, so a job may also have to wait for the lead of its other clusters.
  void check_for_needless_waiting() {
    testbed_.clock.after(Seconds{2}, [this] { check_for_needless_waiting(); });
    for (const auto& [id, job] : auditor_.jobs()) {
      if (!should_start_if_it_fits(job)) {
        startable_since_.erase(id);
        continue;
      }
      const Instant asked = testbed_.clock.now();
      JobSpec spec = *job.spec;
      // The stored parts may lack their commands.
      for (std::size_t part = 0; part < spec.parts.size(); ++part)
        spec.parts[part].launch = as_submitted(job).parts[part].launch;
      testbed_.request(
          job.user, client::FindWindows{std::move(spec)},
          [this, asked, id = id, lead = lead_of(*job.spec)](const client::ReplyBody& reply) {
            const auto* found = std::get_if<client::Windows>(&reply);
            if (found == nullptr || found->windows.empty() ||
                found->windows.front().start > asked + lead + Millis{1400}) {
              startable_since_.erase(id);
            } else if (asked - startable_since_.try_emplace(id, asked).first->second >= Seconds{4} + lead) {
              throw Violation(fmt::format("job {} waits though it could start", id));
            }
          });
    }
  }

  // The longest lead among the clusters to which the job's parts are bound.
  [[nodiscard]] Seconds lead_of(const JobSpec& spec) const {
    Seconds lead{0};
    for (const PartSpec& part : spec.parts) {
      if (part.clusters.size() == 1)
        lead = std::max(lead, testbed_.agents.at(part.clusters[0]).settings.lead);
    }
    return lead;
  }

  [[nodiscard]] bool has_placeholders() const {
    return std::ranges::count(clusters_, SimulatedSite::Kind::placeholder, &ClusterSetup::kind) > 0;
  }

  [[nodiscard]] bool uses_barred_account(const broker::Job& job) const {
    return std::ranges::any_of(as_submitted(job).parts, [](const PartSpec& part) {
      return part.launch.account == SimulatedSite::barred_account;
    });
  }

  // In a run without faults, no epilog or boot may make a job miss its start.
  void check_no_start_was_missed() const {
    for (const auto& [id, job] : auditor_.jobs()) {
      // A history event has no code, so a missed start is recognised by its text.
      const auto is_miss = [](const Event& event) {
        return event.text.starts_with("to be planned again") && event.text.ends_with("reason is Resources");
      };
      if (!has_placeholders() && std::ranges::any_of(job.history, is_miss))
        throw Violation(fmt::format("job {} was booked on nodes that were not free in time", id));
    }
  }

  // Whether the job is not about to start, and nothing but a lack of room could excuse that.
  [[nodiscard]] bool should_start_if_it_fits(const broker::Job& job) const {
    const JobSpec& spec = *job.spec;
    return !has_placeholders() && !uses_barred_account(job) && !broker::has_inputs(spec) &&
           testbed_.settings.policy.queue_policy != broker::QueuePolicy::fcfs && job.is_pending() &&
           (!job.plan() || job.plan()->start > testbed_.clock.now() + lead_of(spec) + Seconds{6}) &&
           job.priority != held_priority && !spec.start &&
           (spec.dependencies.empty() || job.dependencies_met) && (!job.array || job.array->throttle == 0) &&
           spec.prefer == Preference::earliest;
  }

  // A crash may repeat a notification, but under the same id.
  void check_every_end_was_told() const {
    std::map<JobId, std::set<std::int64_t>> told;
    for (const broker::Notification& each : testbed_.notifications) told[each.job].insert(each.id);
    for (const auto& [id, job] : auditor_.jobs()) {
      const bool is_owed = job.spec->notify && (!job.array || job.array->id == id);
      if (told[id].size() != (is_owed ? 1 : 0))
        throw Violation(fmt::format("the end of job {} was told {} times", id, told[id].size()));
    }
  }

  // Checks that finished jobs have left nothing in the limit calendars or in their banks' use. Anything left
  // there would delay or keep out a job that needs the whole of a limit.
  void check_usage_is_back_to_zero() {
    for (const std::string user : {"alice", "bob"}) {
      const auto reply = testbed_.call(user, client::FindWindows{job(1, {part("alpha")})});
      const auto& windows = std::get<client::Windows>(reply).windows;
      const bool drained =
          !testbed_.engine->clusters().front().drains.empty() || clusters_.front().limits.lead_time;
      if (!drained && (windows.size() != 1 || windows.front().end != never))
        throw Violation("something is still booked for " + user);
    }
    const auto policy = std::get<client::PolicyInUse>(testbed_.call("admin", client::ShowPolicy{}));
    for (const BankView& bank : policy.banks) {
      if (bank.use.running != Size{} || bank.use.running_jobs != 0 || bank.use.waiting_jobs != 0)
        throw Violation("the bank " + bank.name + " still has use");
    }
  }

  struct Submission {
    std::string user;
    JobSpec spec;
    bool answered = false;
    int tries = 0;
  };

  SeededRandom random_;
  const bool fault_free_;
  const bool has_files_;
  const bool has_campaigns_;
  const bool has_burst_;
  const bool has_standby_;
  std::int64_t predicted_holds_ = 0;
  const std::vector<ClusterSetup> clusters_ = random_clusters(random_);
  Testbed testbed_;
  Auditor auditor_{testbed_};
  std::map<std::string, Submission> submissions_;
  std::vector<JobId> accepted_;  // with the members of arrays
  std::vector<JobId> arrays_;
  int unanswered_ = 0;
  std::map<JobId, Instant> startable_since_;  // since when each pending job could have started
};

}  // namespace

void simulate(std::uint64_t seed, Sabotage sabotage, CoverageCounts& coverage, std::ostream* transcript) {
  SimulationRun run(seed, sabotage, transcript);
  run.run_workload();
  run.repair_and_check_completion();
  run.add_counts_to(coverage);
}

}  // namespace tutti::testbed
