#include "client/cli/job_wait.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_output.hpp"
#include "client/cli/progress_line.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {
namespace {

// Follows the states of many jobs through the broker's events, which costs the same however many they are.
class JobWaiter {
 public:
  JobWaiter(client::BrokerClient& broker, client::ListJobs filter, const WaitOptions& options)
      : broker_(broker), filter_(std::move(filter)), options_(options) {}

  // Returns false if the time ran out.
  bool wait() {
    const auto deadline = std::chrono::steady_clock::now() + options_.timeout.value_or(Millis{0});
    choose_jobs();
    if (options_.timeout)
      broker_.interrupt_when([deadline] { return std::chrono::steady_clock::now() >= deadline; });
    try {
      follow_events();
    } catch (const client::Interrupted&) {
      broker_.interrupt_when({});
      return false;
    }
    broker_.interrupt_when({});
    return true;
  }

  ExitStatus report(bool in_time) {
    std::vector<JobId> shown;
    std::vector<JobId> unlucky;
    for (const JobId id : ids_in_order()) {
      const Followed& job = jobs_.at(id);
      if (options_.any && in_time && !job.is_done) continue;
      shown.push_back(id);
      const bool gives_way = !options_.any && job.rerun && jobs_.contains(*job.rerun);
      if (job.is_done && is_final(job.state) && job.state != JobState::completed && !gives_way)
        unlucky.push_back(id);
    }
    if (options_.json) {
      print_json(views_of(shown));
    } else if (options_.any && in_time) {
      for (const JobId id : shown) fmt::print("{}\n", id);
    }

    const ExitStatus status = report_unlucky(std::move(unlucky));
    if (in_time) return status;
    print_notice("the time-out has passed: " + counts_text(counts_));
    return ExitStatus::refused;
  }

 private:
  struct Followed {
    JobState state = JobState::pending;
    bool is_done = false;  // it has come as far as is waited for, or has ended
    std::optional<JobId> rerun;
  };

  void choose_jobs() {
    cursor_ = broker_.newest_event();
    for (const JobView& job : select_jobs(broker_, filter_)) {
      jobs_.emplace(job.id, Followed{.rerun = job.resubmitted_as});
      ++counts_[JobState::pending];
      note(job.id, job.state);
    }
    if (jobs_.empty()) throw CommandError(ExitStatus::refused, "there is no such job to wait for");
  }

  void follow_events() {
    constexpr std::size_t most_ids_to_send = 100;
    client::ReadEvents request{.await_one = true};
    if (filter_.selector.jobs.size() <= most_ids_to_send) request.selector.jobs = filter_.selector.jobs;
    ProgressLine progress("waiting");
    while (done_ < (options_.any ? 1 : jobs_.size())) {
      if (jobs_.size() > 1) progress.show_on_terminal(counts_text(counts_));
      request.after = cursor_;
      const auto page = broker_.ask<client::Events>(request);
      if (page.missed || page.cursor < cursor_) look_again();
      for (const Event& event : page.events) note(event.job, event.state);
      cursor_ = page.cursor;
    }
  }

  // The only members that the broker forgets while their array goes on are those that have completed.
  void look_again() {
    client::ListJobs unsettled{.all = true, .brief = true};
    for (const auto& [id, job] : jobs_) {
      if (!job.is_done) unsettled.selector.jobs.push_back({id});
    }
    const client::Jobs found = read_jobs(broker_, unsettled);
    for (const JobView& job : found.jobs) note(job.id, job.state);
    for (const JobId id : found.unknown) {
      select_jobs(broker_, {.selector = {{{id, client::JobReference::every_index}}}, .folds_arrays = true});
      note(id, JobState::completed);
    }
  }

  void note(JobId id, JobState state) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end() || found->second.is_done) return;
    constexpr std::array goals{JobState::reserved, JobState::running, JobState::completed};
    Followed& job = found->second;
    --counts_[std::exchange(job.state, state)];
    ++counts_[state];
    job.is_done = state >= goals[static_cast<std::size_t>(options_.until)];
    done_ += job.is_done ? 1 : 0;
  }

  // As they were given, if they were given one by one.
  [[nodiscard]] std::vector<JobId> ids_in_order() const {
    std::vector<JobId> ids;
    if (names_only_ids(filter_)) {
      for (const client::JobReference& each : filter_.selector.jobs) ids.push_back(each.job);
    } else {
      for (const auto& [id, job] : jobs_) ids.push_back(id);
    }
    return ids;
  }

  std::vector<JobView> views_of(std::span<const JobId> ids) {
    std::vector<client::RequestBody> requests;
    for (const JobId id : ids) requests.emplace_back(client::Show{id});
    std::vector<JobView> views;
    broker_.exchange_all(std::move(requests), [&](std::size_t index, client::ReplyBody reply) {
      auto* found = std::get_if<client::Jobs>(&reply);
      views.push_back(found != nullptr ? std::move(found->jobs.at(0))
                                       : JobView{.id = ids[index], .state = jobs_.at(ids[index]).state});
    });
    return views;
  }

  // A job that ran, however briefly, has been reserved and running.
  ExitStatus report_unlucky(std::vector<JobId> ids) {
    constexpr std::size_t most_named = 20;
    const bool awaits_end = options_.until == WaitOptions::Until::ended;
    const std::size_t count = ids.size();
    if (awaits_end) ids.resize(std::min(count, most_named));
    std::vector<JobView> views = views_of(ids);
    if (!awaits_end) std::erase_if(views, [](const JobView& job) { return job.elapsed_seconds.has_value(); });
    const ExitStatus status = report_outcomes(views);
    if (ids.size() < count)
      print_notice(fmt::format("and {} more; in all, {}", count - ids.size(), counts_text(counts_)));
    return status;
  }

  client::BrokerClient& broker_;
  const client::ListJobs filter_;
  const WaitOptions options_;
  std::map<JobId, Followed> jobs_;
  std::map<JobState, std::int64_t> counts_;
  std::size_t done_ = 0;
  std::int64_t cursor_ = 0;
};

ExitStatus wait_as_asked(const Arguments& arguments) {
  client::ListJobs filter = required_job_filter(arguments);
  filter.all = true;
  const auto parse_timeout = [](std::string_view text) {
    return std::chrono::ceil<Millis>(std::min<std::chrono::microseconds>(
        parse_fine_duration(text, BareNumber::seconds), std::chrono::years{100}));
  };
  const WaitOptions options{
      arguments.parsed("until", parse_word<WaitOptions::Until>).value_or(WaitOptions::Until::ended),
      arguments.has("any"), arguments.parsed("timeout", parse_timeout), arguments.has("json")};
  auto broker = connect_to_broker(arguments);
  return wait_for_jobs(broker, filter, options);
}

}  // namespace

ExitStatus wait_for_jobs(client::BrokerClient& broker, const client::ListJobs& filter,
                         const WaitOptions& options) {
  JobWaiter waiter(broker, filter, options);
  return waiter.report(waiter.wait());
}

Command wait_command() {
  return {
      .name = "tutti wait",
      .operands = "[ID...]",
      .summary = "Wait until jobs have ended",
      .details =
          "The exit status is 0 only if they all completed; a job whose rerun is among them does not count.\n"
          "ID[] is that job's whole array.",
      .options =
          selector_options({{"timeout", "DURATION", "then exit with 1; a bare number is seconds"},
                            {"any", "", "wait for the first of them only, and print its id"},
                            {"until", "STATE", "reserved, running or ended; exit with 0 if they got there"},
                            user_selector(),
                            all_users_selector(),
                            json_option(),
                            config_option()}),
      .example = "tutti wait 41 42 && echo done\ntutti wait --timeout 2h -l study=storm",
      .run = wait_as_asked};
}

}  // namespace tutti::cli
