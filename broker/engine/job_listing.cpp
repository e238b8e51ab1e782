// One page of the jobs that a filter chooses, among them the members that have yet to be split off.
#include <algorithm>

#include "broker/engine/job_selection.hpp"
#include "broker/engine/views.hpp"
#include "broker/placement/work_budget.hpp"

namespace tutti::broker {

class Views::Listing {
 public:
  Listing(const Views& views, const client::ListJobs& filter)
      : views_(views),
        jobs_(views.jobs_),
        filter_(filter),
        selection_(filter.selector, jobs_),
        with_finished_(filter.all || std::ranges::any_of(filter.states, is_final)),
        done_with_(std::min(filter.after, jobs_.next_id)) {}

  client::Jobs page() && {
    for (auto id = next_id(); id && !page_.more; id = next_id()) {
      const JobEntry* job = jobs_.find(*id);
      job != nullptr ? consider(*job) : consider_unsplit(*id);
    }
    if (page_.more && (page_.jobs.empty() || page_.jobs.back().id != done_with_))
      page_.resume_after = done_with_;
    page_.unknown = selection_.unknown();
    page_.selected = true;
    return std::move(page_);
  }

 private:
  [[nodiscard]] std::optional<JobId> next_id() const {
    std::optional<JobId> id = selection_.first_from(successor(done_with_));
    while (id) {
      const auto kept = jobs_.first_from(*id, with_finished_);
      id = kept ? selection_.first_from(*kept) : std::nullopt;
      if (id == kept) break;
    }
    return id;
  }

  [[nodiscard]] bool matches(const Job& job) const {
    const auto uses_cluster = [&] {
      if (job.plan()) return job.plan()->booking_on(filter_.cluster) != nullptr;
      return std::ranges::any_of(job.spec->parts,
                                 [&](const PartSpec& part) { return may_use(part, filter_.cluster); });
    };
    return job.is_accepted() && (with_finished_ || !job.is_over()) &&
           (filter_.user.empty() || job.user == filter_.user) &&
           (filter_.bank.empty() || job.spec->bank == filter_.bank) &&
           (filter_.cluster.empty() || uses_cluster()) &&
           (filter_.states.empty() || std::ranges::count(filter_.states, job.state()) > 0) &&
           selection_.matches(*job.spec);
  }

  void consider(const JobEntry& job) {
    matches(job) ? add(job, [&] { return views_.reasons_.of(job); }) : pass_over(job.id);
  }

  // Such members are all alike, so one that does not match is passed over with those that follow it.
  void consider_unsplit(JobId id) {
    const JobArrays::value_type& entry = *jobs_.arrays_to_split().lower_bound(id);
    const Job member = Job::member_of(entry.second, id);
    if (member.array->is_accepted && matches(member))
      return add(member, [&] { return views_.reason_of_unsplit(*member.array); });
    const auto split = jobs_.all().lower_bound(id);
    pass_over(split == jobs_.all().end() ? entry.first : std::min(entry.first, successor(split->first, -1)));
  }

  void pass_over(JobId last) {
    done_with_ = last;
    passed_over_.spend(1);
    page_.more = filter_.may_stop_early && passed_over_.is_spent();
  }

  void add(const Job& job, const auto& reason) {
    page_.more = std::ssize(page_.jobs) == std::clamp<std::int64_t>(filter_.limit, 1, client::largest_page) ||
                 parts_.is_spent();
    if (page_.more) return;
    const JobView& view =
        page_.jobs.emplace_back(filter_.brief ? brief_view_of(job) : views_.view_of(job, reason()));
    parts_.spend(view.parts.size() + view.blockers.size() / 2 + job.spec->dependencies.size() / 32);
    done_with_ = job.id;
    if (!filter_.folds_arrays || !job.array) return;
    page_.arrays.push_back({job.array->id, job.array->counts()});
    done_with_ = job.array->last();
  }

  const Views& views_;
  const JobTable& jobs_;
  const client::ListJobs& filter_;
  const JobSelection selection_;
  const bool with_finished_;
  JobId done_with_;
  // A page of large jobs is cut short, so that no page takes much longer than a full page of small jobs.
  WorkBudget parts_{3 * client::largest_page};
  WorkBudget passed_over_{2 * client::largest_page};
  client::Jobs page_;
};

client::Jobs Views::jobs(const client::ListJobs& filter) const { return Listing(*this, filter).page(); }

}  // namespace tutti::broker
