#include "core/requests/resubmission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/value_readers.hpp"
#include "core/requests/job_flags.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti {
namespace {

// The reruns that an earlier try with the same key has made, each with the first job of its submission.
using EarlierReruns = std::map<JobId, JobId>;

EarlierReruns reruns_made_with(client::Requester& broker, const std::string& key,
                               const std::vector<JobView>& jobs) {
  EarlierReruns made;
  if (key.empty() || jobs.empty()) return made;
  client::ListJobs filter{
      .all = true, .after = jobs.front().id, .brief = true, .key_prefix = rerun_key_prefix(key)};
  for (const JobView& job : read_jobs(broker, std::move(filter)).jobs)
    made[job.id] = job.array ? job.array->id : job.id;
  return made;
}

// Asking for the failures of a campaign twice must not run the same ones twice. Those that the same key has
// repeated stay in, so that the answer has their reruns' ids again.
void leave_out_repeated(client::Requester& broker, const EarlierReruns& earlier, std::vector<JobView>& jobs) {
  const auto has_another_rerun = [&](const JobView& job) {
    return job.resubmitted_as && !earlier.contains(*job.resubmitted_as);
  };
  if (const auto left_out = std::erase_if(jobs, has_another_rerun))
    broker.notify(
        fmt::format("leaving out {} with a rerun already; an id without --state takes one all the same",
                    jobs_text(left_out)));
}

// Members that an earlier try has repeated stay together, and so keep their key, even if others have failed
// since.
std::vector<Rerun> group_by_array(const std::vector<JobView>& jobs, const EarlierReruns& earlier) {
  std::vector<Rerun> reruns;
  std::map<std::pair<JobId, JobId>, std::size_t> groups;
  for (const JobView& job : jobs) {
    if (!job.array) {
      reruns.push_back({.name = fmt::format("job {}", job.id), .ids = {job.id}});
      continue;
    }
    const auto made = earlier.find(job.resubmitted_as.value_or(JobId{}));
    const auto [group, is_new] =
        groups.try_emplace({job.array->id, made == earlier.end() ? JobId{} : made->second}, reruns.size());
    if (is_new) reruns.push_back({fmt::format("array {}[]", job.array->id), job.array->id});
    reruns[group->second].ids.push_back(job.id);
    reruns[group->second].indexes.push_back(job.array->index);
  }
  return reruns;
}

std::vector<Rerun> choose_reruns(client::Requester& broker, const Arguments& arguments) {
  client::ListJobs filter = required_job_filter(arguments);
  filter.all = true;
  std::vector<JobView> jobs = select_jobs(broker, filter);
  const EarlierReruns earlier = reruns_made_with(broker, arguments.text("key"), jobs);
  // The first try could not choose its own reruns, or any later job, though they may have the same labels.
  if (!earlier.empty())
    std::erase_if(jobs, [&](const JobView& job) { return job.id >= earlier.begin()->first; });
  if (!filter.states.empty()) leave_out_repeated(broker, earlier, jobs);
  return group_by_array(jobs, earlier);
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

void read_descriptions(client::Requester& broker, const JobContext& overrides, std::vector<Rerun>& reruns) {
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

}  // namespace

std::vector<Rerun> prepare_reruns(client::Requester& broker, const Arguments& arguments) {
  const JobContext overrides = overrides_of(arguments);
  std::vector<Rerun> reruns = choose_reruns(broker, arguments);
  if (reruns.empty()) broker.notify("there is no such job to resubmit");
  read_descriptions(broker, overrides, reruns);
  return reruns;
}

std::vector<JobSpec> descriptions_of(std::vector<Rerun> reruns) {
  std::vector<JobSpec> jobs;
  jobs.reserve(reruns.size());
  for (Rerun& rerun : reruns) jobs.push_back(std::move(rerun.job));
  return jobs;
}

std::optional<std::string> Resubmission::send(std::vector<Rerun>& reruns) {
  for (std::size_t index = 0; index < reruns.size() && !doubt_; ++index) {
    Rerun& rerun = reruns[index];
    for (const Dependency& dependency : std::exchange(rerun.job.dependencies, {})) {
      for (const JobId job : stand_ins_for(dependency.job, dependency.whole_array))
        rerun.job.dependencies.push_back({dependency.kind, job, dependency.whole_array});
    }
    for (PartSpec& part : rerun.job.parts) {
      for (Input& input : part.files.inputs) {
        if (!input.whole_array) input.job = stand_ins_for(input.job, false).front();
      }
    }
    if (doubt_) break;
    submission.add_rerun(rerun.name, std::move(rerun.job), rerun.ids);
    if (rerun.array) arrays_[*rerun.array].push_back({index, 0});
    for (std::int64_t position = 0; const JobId id : rerun.ids) jobs_[id] = {{index, position++}};
  }
  return doubt_ ? doubt_ : submission.send();
}

// The reruns that this command has made of the job or the array, or else the job itself.
std::vector<JobId> Resubmission::stand_ins_for(JobId job, bool whole_array) {
  std::vector<JobId> reruns;
  for (const auto& [entry, position] : (whole_array ? arrays_ : jobs_)[job]) {
    if (!doubt_ && !submission.entries()[entry].id) doubt_ = submission.send();
    const auto first = submission.entries()[entry].id;
    if (!first) return {job};
    reruns.push_back(successor(*first, position));
  }
  return reruns.empty() ? std::vector{job} : reruns;
}

}  // namespace tutti
