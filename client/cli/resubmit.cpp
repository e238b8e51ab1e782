// `tutti resubmit`.
#include <fmt/core.h>

#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/job_selection.hpp"
#include "client/cli/submission_report.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti::cli {
namespace {

// One job, or the chosen members of one array, which become one new array.
struct Rerun {
  std::string name;  // for messages
  std::optional<JobId> array;
  std::vector<JobId> ids;
  std::vector<std::int64_t> indexes;
  JobSpec job;
};

// Asking for the failures of a campaign twice must not run the same ones twice.
std::vector<JobView> jobs_to_repeat(client::BrokerClient& broker, const Arguments& arguments) {
  client::ListJobs filter = required_job_filter(arguments);
  filter.all = true;
  std::vector<JobView> jobs = select_jobs(broker, filter);
  if (filter.states.empty() || arguments.has("key")) return jobs;
  if (const auto left_out =
          std::erase_if(jobs, [](const JobView& job) { return job.resubmitted_as.has_value(); }))
    print_notice(
        fmt::format("leaving out {} with a rerun already; an id without --state takes one all the same",
                    jobs_text(left_out)));
  return jobs;
}

std::vector<Rerun> group_by_array(const std::vector<JobView>& jobs) {
  std::vector<Rerun> reruns;
  for (const JobView& job : jobs) {
    if (!job.array) {
      reruns.push_back({fmt::format("job {}", job.id)});
    } else if (reruns.empty() || reruns.back().array != job.array->id) {
      reruns.push_back({fmt::format("array {}[]", job.array->id), job.array->id});
    }
    reruns.back().ids.push_back(job.id);
    if (job.array) reruns.back().indexes.push_back(job.array->index);
  }
  return reruns;
}

// -l and --name choose jobs here, so other flags stand in for them as overrides.
JobContext overrides_of(Arguments arguments) {
  for (const std::string name : {"label", "name"}) {
    arguments.options.erase(name);
    if (!arguments.has("set-" + name)) continue;
    arguments.options[name] = arguments.texts("set-" + name);
    arguments.spellings[name] = "--set-" + name;
  }
  JobContext context = job_context(arguments);
  context.parts = part_overrides(arguments);
  return context;
}

void read_descriptions(client::BrokerClient& broker, const JobContext& overrides,
                       std::vector<Rerun>& reruns) {
  std::vector<client::RequestBody> requests;
  requests.reserve(reruns.size());
  for (const Rerun& rerun : reruns)
    requests.emplace_back(client::ShowSpec{rerun.ids.front(), rerun.ids.size() > 1, true});
  broker.exchange_all(std::move(requests), [&](std::size_t index, client::ReplyBody reply) {
    Rerun& rerun = reruns[index];
    JobSpec job = client::expect<client::Description>(std::move(reply)).job;
    if (job.array) job.array->ranges = index_ranges_of(rerun.indexes);
    rerun.job = at_place(rerun.name, [&] { return with_overrides(std::move(job), overrides); });
  });
}

// Jobs that are resubmitted together depend on each other's reruns. Each is sent once those have their ids.
class Resubmission {
 public:
  Resubmission(client::BrokerClient& broker, const std::string& key) : submission(broker, key) {}

  // Returns why the outcome is unknown, if it is.
  std::optional<std::string> send(std::vector<Rerun>& reruns) {
    for (std::size_t index = 0; index < reruns.size() && !doubt_; ++index) {
      Rerun& rerun = reruns[index];
      for (Dependency& dependency : rerun.job.dependencies)
        point_at_rerun(dependency.job, dependency.whole_array);
      for (PartSpec& part : rerun.job.parts) {
        for (Input& input : part.files.inputs) {
          if (!input.whole_array) point_at_rerun(input.job, false);
        }
      }
      if (doubt_) break;
      submission.add_rerun(rerun.name, std::move(rerun.job), rerun.ids);
      if (rerun.array) arrays_[*rerun.array] = index;
      for (std::int64_t position = 0; const JobId id : rerun.ids) jobs_[id] = {index, position++};
    }
    return doubt_ ? doubt_ : submission.send();
  }

  Submission submission;

 private:
  void point_at_rerun(JobId& job, bool whole_array) {
    if (whole_array ? !arrays_.contains(job) : !jobs_.contains(job)) return;
    const auto [entry, position] =
        whole_array ? std::pair<std::size_t, std::int64_t>{arrays_.at(job), 0} : jobs_.at(job);
    if (!doubt_ && !submission.entries()[entry].id) doubt_ = submission.send();
    if (const auto first = submission.entries()[entry].id) job = successor(*first, position);
  }

  std::map<JobId, std::size_t> arrays_;  // each one's entry in the submission
  std::map<JobId, std::pair<std::size_t, std::int64_t>>
      jobs_;  // the same, and each one's place in that entry
  std::optional<std::string> doubt_;
};

ExitStatus resubmit(const Arguments& arguments) {
  const JobContext overrides = overrides_of(arguments);
  auto broker = connect_to_broker(arguments);
  std::vector<Rerun> reruns = group_by_array(jobs_to_repeat(broker, arguments));
  if (reruns.empty()) print_notice("there is no such job to resubmit");
  read_descriptions(broker, overrides, reruns);
  if (arguments.has("dry-run")) {
    std::vector<JobSpec> jobs;
    for (Rerun& rerun : reruns)
      arguments.has("json") ? jobs.push_back(std::move(rerun.job)) : print_job_spec(rerun.job);
    if (arguments.has("json")) print_json(jobs);
    return ExitStatus::done;
  }

  catch_interrupts();
  broker.interrupt_when(interrupted);
  Resubmission resubmission(broker, arguments.text("key"));
  const auto doubt = resubmission.send(reruns);
  return conclude_submission(broker, resubmission.submission, doubt, arguments);
}

std::vector<Option> resubmit_options() {
  std::vector<Option> options =
      selector_options({{"set-name", "NAME", "the new jobs' name"},
                        {"set-label", "KEY=VALUE", "a label for the new jobs; may be repeated"}});
  for (Option& option : job_flags(PartFlags::change, {{"wait", "", "wait until the jobs have ended"},
                                                      key_flag(),
                                                      {"dry-run", "", "only show what would be submitted"},
                                                      json_option(),
                                                      config_option()})) {
    if (option.name != "name" && option.name != "label" && option.name != "array")
      options.push_back(std::move(option));
  }
  return options;
}

}  // namespace

Command resubmit_command() {
  return {
      .name = "tutti resubmit",
      .operands = "[ID...]",
      .summary = "Submit jobs again, and print the new ids",
      .details =
          "Members keep their indexes, and those of one array become one new array. Jobs that are "
          "resubmitted\n"
          "together depend on each other's reruns. The options from --set-name on override the descriptions.",
      .options = resubmit_options(),
      .example = "tutti resubmit '41[]' --state failed,timeout -t 4h",
      .run = resubmit};
}

}  // namespace tutti::cli
