// `tutti events`.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {
namespace {

class EventPrinter {
 public:
  explicit EventPrinter(const Arguments& arguments)
      : broker_(connect_to_broker(arguments)), follows_(arguments.has("follow")) {
    std::vector<std::string> ids = arguments.texts("job");
    ids.insert(ids.end(), arguments.operands.begin(), arguments.operands.end());
    filter_ = job_filter(arguments, ids);
    states_ = std::exchange(filter_.states, {});
    next_ = {.after = arguments.parsed("after", parse_count), .selector = filter_.selector};
    if (arguments.has("from-now") && next_.after)
      throw InputError("--from-now and --after exclude each other; keep one");
    if (arguments.has("from-now")) next_.after = broker_.newest_event();
  }

  void print_all() {
    // A job's last event may lie before the cursor, or among missed events, so the jobs are asked about.
    if (follows_) find_unfinished();
    for (std::int64_t known = broker_.newest_event();;) {
      const auto page = broker_.ask<client::Events>(next_);
      const bool went_back = page.cursor < next_.after;
      if (page.missed) print_notice("some events after that cursor are no longer kept");
      if (went_back)
        print_notice(fmt::format("the broker's newest event is only {}; going on from there", page.cursor));
      for (const Event& event : page.events) print(event);
      if (std::fflush(stdout) != 0) return;

      if (follows_ && (page.missed || went_back)) {
        find_unfinished();
        known = broker_.newest_event();
      }
      const bool expects_more = follows_ && (filter_.selector.jobs.empty() || !unfinished_.empty());
      if (!expects_more && page.cursor >= known) return;
      next_.after = page.cursor;
      next_.await_one = expects_more;
    }
  }

 private:
  void find_unfinished() {
    unfinished_.clear();
    if (filter_.selector.jobs.empty()) return;
    for (const JobView& job : select_jobs(broker_, filter_)) {
      if (!is_final(job.state)) unfinished_.insert(job.id);
    }
  }

  void print(const Event& event) {
    if (states_.empty() || std::ranges::count(states_, event.state) > 0) print_json(event);
    if (is_final(event.state)) unfinished_.erase(event.job);
  }

  client::BrokerClient broker_;
  bool follows_;
  client::ListJobs filter_;
  std::vector<JobState> states_;
  client::ReadEvents next_;
  std::set<JobId> unfinished_;  // of the jobs that are named by their ids
};

}  // namespace

Command events_command() {
  return {.name = "tutti events",
          .operands = "[ID...]",
          .summary = "Print changes to jobs, one JSON object a line",
          .details = "Here --state chooses the events that leave a job in that state.",
          .options = selector_options(
              {{"follow", "", "keep printing new ones; with ids, until those jobs have ended", 'f'},
               {"from-now", "", "leave out those that have happened already"},
               {"after", "CURSOR", "resume after the event with this cursor"},
               {"job", "ID", "only this job's, as with an ID"},
               {"json", "", "changes nothing"},
               config_option()}),
          .example = "tutti events -f --after 1207\ntutti events -f --from-now -l study=storm --state failed",
          .run = [](const Arguments& arguments) {
            EventPrinter(arguments).print_all();
            return ExitStatus::done;
          }};
}

}  // namespace tutti::cli
