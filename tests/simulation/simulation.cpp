#include "tests/simulation/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tests/simulation/workload.hpp"
#include "tests/testbed/auditor.hpp"
#include "tests/testbed/jobs.hpp"

namespace tutti::testbed {
namespace {

constexpr Seconds stormy_period{25};
constexpr Seconds time_to_finish{1500};
constexpr int jobs_per_run = 10;

broker::Settings settings_with(broker::Policy policy) {
  return {.policy = std::move(policy), .timing = {.lost_after = Seconds{12}}};
}

class Run {
 public:
  Run(std::uint64_t seed, Sabotage sabotage, std::ostream* transcript)
      : dice_(~seed),
        calm_(seed % 4 == 0),
        testbed_(clusters_, settings_with(random_policy(dice_, clusters_)), seed) {
    testbed_.transcript = transcript;
    for (const ClusterSetup& cluster : clusters_) {
      testbed_.note(cluster.name,
                    fmt::format("is {}, with {} nodes, of which {} may be booked", to_word(cluster.kind),
                                cluster.nodes, cluster.limits.nodes.value_or(cluster.nodes)));
    }
    commit_sabotage(testbed_, sabotage);
    roughen_wires(testbed_, calm_);
  }

  void weather_the_storm() {
    const auto some_time = [&] { return Millis{dice_.between(0, Millis{stormy_period}.count())}; };
    for (int number = 0; number < jobs_per_run; ++number)
      testbed_.clock.after(some_time() * 2 / 3, [this, number] { submit(number); });
    for (auto count = dice_.between(0, 6); count > 0; --count)
      testbed_.clock.after(some_time(), [this] { meddle(); });
    for (auto count = calm_ ? 0 : dice_.between(1, 10); count > 0; --count)
      testbed_.clock.after(some_time(), [this] { inflict_a_fault(testbed_); });
    if (calm_) {
      excuse_waiting_behind_others();
      watch_for_needless_waiting();
    }
    testbed_.run_for(stormy_period + Seconds{1});
  }

  void demand_progress() {
    testbed_.note("", "everything HEALS");
    heal(testbed_);
    const bool ended = testbed_.run_until([&] { return unanswered_ == 0 && all_final(); }, longest_fault);
    if (!ended) lift_every_bar();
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
    if (calm_) check_first_tries();
  }

  void count(Tally& tally) const {
    for (const auto& [id, job] : auditor_.jobs()) {
      ++tally["jobs"];
      ++tally[std::string(to_word(job.state()))];
      if (job.reason.code == ReasonCode::site_refused) ++tally["never started by its site"];
      for (const char* what : {"moved", "must move", "to be planned again", "stopping: preempted",
                               "estimated", "extended", "attempt"}) {
        tally[what] += std::ranges::count_if(
            job.history, [&](const Event& event) { return event.text.starts_with(what); });
      }
    }
  }

 private:
  [[nodiscard]] bool all_final() const {
    return std::ranges::all_of(auditor_.jobs(),
                               [](const auto& entry) { return is_final(entry.second.state()); });
  }

  void submit(int number) {
    ++unanswered_;
    const auto key = fmt::to_string(number);
    submissions_[key] = {dice_.percent(50) ? "alice" : "bob",
                         random_job(dice_, clusters_, next_second(testbed_.clock.now()), accepted_)};
    keep_submitting(key);
  }

  // As the client does: under one key, until there is an answer.
  void keep_submitting(const std::string& key) {
    Submission& submission = submissions_.at(key);
    if (submission.answered) return;
    testbed_.clock.after(Seconds{4}, [this, key] { keep_submitting(key); });
    testbed_.request(submission.user, client::Submit{submission.spec, key},
                     [this, &submission, key](const client::ReplyBody& reply) {
                       const auto* refusal = std::get_if<client::Refusal>(&reply);
                       if ((refusal != nullptr && refusal->kind == client::RefusalKind::busy) ||
                           std::exchange(submission.answered, true))
                         return;
                       --unanswered_;
                       const auto made = std::ranges::count_if(
                           auditor_.jobs(), [&](const auto& entry) { return entry.second.key == key; });
                       if (refusal == nullptr)
                         auditor_.check_stored(accepted_.emplace_back(std::get<client::Accepted>(reply).job));
                       if (made != (refusal == nullptr ? 1 : 0))
                         throw Violation(fmt::format("submission {} made {} jobs", key, made));
                     });
  }

  void meddle() {
    const Time now = next_second(testbed_.clock.now());
    const JobId id = accepted_.empty() ? JobId{1} : dice_.pick(accepted_);
    const auto kind = dice_.between(0, 6);
    testbed_.note("admin", fmt::format("meddles in way {}, perhaps with job {}", kind, id));
    if (kind == 0) return testbed_.request("admin", client::Cancel{id});
    if (kind <= 2)
      return testbed_.request("admin",
                              client::SetPriority{id, static_cast<int>(dice_.between(0, highest_priority))});
    if (kind == 3)
      return testbed_.request("admin", client::Update{.job = id, .duration = Seconds{dice_.between(10, 20)}});
    if (kind == 4)
      return testbed_.request("admin",
                              client::Update{.job = id, .not_before = now + Seconds{dice_.between(0, 9)}});
    if (kind == 5) return testbed_.reload(revised(testbed_.settings.policy, dice_));
    const std::string& cluster = dice_.pick(clusters_).name;
    testbed_.request("admin",
                     client::Drain{cluster, cluster + "[0-1]", now, now + Seconds{dice_.between(2, 20)}});
  }

  // A job may rightly wait for ever if it is held, or over a limit that was lowered.
  void lift_every_bar() {
    heal(testbed_);
    broker::Policy policy = testbed_.settings.policy;
    for (broker::BankRules& bank : policy.banks) bank.limits = bank.user_limits = {};
    const bool stuck_on_limit = std::ranges::any_of(testbed_.engine->jobs({}).jobs, [](const JobView& job) {
      return std::ranges::any_of(
          job.blockers, [](const Blocker& blocker) { return blocker.detail.starts_with("the job alone"); });
    });
    if (stuck_on_limit) testbed_.reload(policy);
    for (const auto& [id, job] : auditor_.jobs()) {
      if (job.priority == held_priority && !is_final(job.state()))
        testbed_.request("admin", client::SetPriority{id, 1});
    }
    testbed_.clock.after(Seconds{10}, [this] { lift_every_bar(); });
  }

  // While jobs ahead of it are still being given places, a job is only waiting its turn.
  void excuse_waiting_behind_others() {
    testbed_.on_frame_to_agent = [this, watch = testbed_.on_frame_to_agent](AgentHost& agent,
                                                                            peer::BrokerFrame& frame) {
      watch(agent, frame);
      for (const auto& message : frame.messages) {
        const auto* hold = std::get_if<peer::Hold>(&message);
        if (hold == nullptr || !auditor_.jobs().contains(hold->request.key.job)) continue;
        const broker::Job& other = auditor_.jobs().at(hold->request.key.job);
        std::erase_if(idle_since_, [&](const auto& entry) {
          return other.id != entry.first && other.priority >= auditor_.jobs().at(entry.first).priority;
        });
      }
    };
  }

  // `windows` leaves every reservation where it is, so a job for which it keeps saying "now" could have
  // started. A cluster with no lead tells of room only once it is there, so a job may lose its others' lead.
  void watch_for_needless_waiting() {
    testbed_.clock.after(Seconds{2}, [this] { watch_for_needless_waiting(); });
    for (const auto& [id, job] : auditor_.jobs()) {
      if (!could_be_kept_waiting(job)) {
        idle_since_.erase(id);
        continue;
      }
      const Instant asked = testbed_.clock.now();
      testbed_.request(
          job.user, client::FindWindows{*job.spec},
          [this, asked, id = id, lead = lead_of(*job.spec)](const client::ReplyBody& reply) {
            const auto* found = std::get_if<client::Windows>(&reply);
            if (found == nullptr || found->windows.empty() ||
                found->windows.front().start > asked + lead + Millis{1400}) {
              idle_since_.erase(id);
            } else if (asked - idle_since_.try_emplace(id, asked).first->second >= Seconds{4} + lead) {
              throw Violation(fmt::format("job {} waits though it could start", id));
            }
          });
    }
  }

  // How long the clusters that its parts name need, before anything can start there.
  [[nodiscard]] Seconds lead_of(const JobSpec& spec) const {
    Seconds lead{0};
    for (const PartSpec& part : spec.parts) {
      if (part.clusters.size() == 1)
        lead = std::max(lead, testbed_.agents.at(part.clusters[0]).settings.lead);
    }
    return lead;
  }

  [[nodiscard]] bool has_placeholders() const {
    return std::ranges::count(clusters_, Site::Kind::placeholder, &ClusterSetup::kind) > 0;
  }

  [[nodiscard]] bool is_barred(const broker::Job& job) const {
    return std::ranges::any_of(submissions_.at(job.key).spec.parts, [](const PartSpec& part) {
      return part.launch.account == Site::barred_account;
    });
  }

  // With no faults, no epilog and no boot may make a job miss its start.
  void check_first_tries() const {
    for (const auto& [id, job] : auditor_.jobs()) {
      const auto is_miss = [](const Event& event) {
        return event.text.starts_with("to be planned again") && event.text.ends_with("reason is Resources");
      };
      if (!has_placeholders() && std::ranges::any_of(job.history, is_miss))
        throw Violation(fmt::format("job {} was booked on nodes that were not free in time", id));
    }
  }

  [[nodiscard]] bool could_be_kept_waiting(const broker::Job& job) const {
    const JobSpec& spec = *job.spec;
    return !has_placeholders() && !is_barred(job) &&
           testbed_.settings.policy.queue_policy != broker::QueuePolicy::fcfs && job.is_pending() &&
           (!job.plan() || job.plan()->start > testbed_.clock.now() + lead_of(spec) + Seconds{6}) &&
           job.priority != held_priority && !spec.start && spec.dependencies.empty() &&
           spec.prefer == Preference::earliest;
  }

  // Any claim left on a gauge would keep out a job that needs all of it, or delay it.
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
      if (bank.use.running != Size{} || bank.use.running_jobs != 0)
        throw Violation("the bank " + bank.name + " still has use");
    }
  }

  struct Submission {
    std::string user;
    JobSpec spec;
    bool answered = false;
  };

  Dice dice_;
  const bool calm_;
  const std::vector<ClusterSetup> clusters_ = random_clusters(dice_);
  Testbed testbed_;
  Auditor auditor_{testbed_};
  std::map<std::string, Submission> submissions_;
  std::vector<JobId> accepted_;
  int unanswered_ = 0;
  std::map<JobId, Instant> idle_since_;
};

}  // namespace

void simulate(std::uint64_t seed, Sabotage sabotage, Tally& tally, std::ostream* transcript) {
  Run run(seed, sabotage, transcript);
  run.weather_the_storm();
  run.demand_progress();
  run.count(tally);
}

}  // namespace tutti::testbed
