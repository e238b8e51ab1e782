// One page of the jobs that a filter chooses, among them the members that have yet to be split off.
#include <fmt/core.h>

#include <algorithm>

#include "broker/engine/job_selection.hpp"
#include "broker/engine/views.hpp"
#include "broker/placement/work_budget.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {

namespace {

// `text` is in lower case.
bool mentions(const Job& job, const std::string& text) {
  const auto has_it = [&](std::string_view field) {
    return lower_case(field).find(text) != std::string::npos;
  };
  return has_it(job.spec->name) || has_it(job.user) || parse_digits(text) == format_as(job.id) ||
         std::ranges::any_of(job.spec->labels,
                             [&](const auto& label) { return has_it(label.first + '=' + label.second); });
}

bool has_nodes_during(const Job& job, Interval span) {
  if (job.state() == JobState::pending || !job.plan()) return false;
  const Plan& plan = job.moving_from() != nullptr ? *job.moving_from() : *job.plan();
  if (!job.finished) return span.overlaps({plan.start, plan.end()});
  return span.overlaps({plan.start, next_second(*job.finished)}) &&
         std::ranges::any_of(plan.parts,
                             [](const PlannedPart& part) { return part.status.began.has_value(); });
}

}  // namespace

class Views::Listing {
 public:
  Listing(const Views& views, const client::ListJobs& filter)
      : views_(views),
        jobs_(views.jobs_),
        filter_(filter),
        selection_(filter.selector, jobs_),
        with_finished_(filter.all || std::ranges::any_of(filter.states, is_final)),
        search_(lower_case(trimmed(filter.search))),
        done_with_(filter.newest_first && filter.after <= JobId{} ? jobs_.next_id
                                                                  : std::min(filter.after, jobs_.next_id)) {}

  client::Jobs page() && {
    for (auto id = next_id(); id && !page_.more; id = next_id()) {
      const JobEntry* job = jobs_.find(*id);
      job != nullptr ? consider(*job) : consider_unsplit(*id);
    }
    if (page_.more && (page_.jobs.empty() || page_.jobs.back().id != done_with_))
      page_.resume_after = done_with_;
    page_.unknown = selection_.unknown();
    page_.selected = page_.knows_keys = true;
    return std::move(page_);
  }

 private:
  [[nodiscard]] std::optional<JobId> next_id() const {
    const bool falls = filter_.newest_first;
    const auto selected = [&](JobId id) {
      return falls ? selection_.last_until(id) : selection_.first_from(id);
    };
    std::optional<JobId> id = selected(successor(done_with_, falls ? -1 : 1));
    while (id) {
      const auto kept = falls ? jobs_.last_until(*id, with_finished_) : jobs_.first_from(*id, with_finished_);
      id = kept ? selected(*kept) : std::nullopt;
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
           selection_.matches(*job.spec) && (!filter_.during || has_nodes_during(job, *filter_.during)) &&
           (search_.empty() || mentions(job, search_)) && (filter_.key_prefix.empty() || has_the_key(job));
  }

  [[nodiscard]] bool has_the_key(const Job& job) const {
    const Job* submitted = job.array ? jobs_.find(job.array->id) : &job;
    return submitted != nullptr && submitted->key.starts_with(filter_.key_prefix);
  }

  void consider(const JobEntry& job) {
    matches(job) ? add(job, [&] { return views_.reasons_.of(job); }) : pass_over(job.id);
  }

  // Such members differ only in their ids, so one that does not match is passed over with those that follow
  // it.
  void consider_unsplit(JobId id) {
    const JobArrays::value_type& entry = *jobs_.arrays_to_split().lower_bound(id);
    const Job member = Job::member_of(entry.second, id);
    if (member.array->is_accepted && matches(member))
      return add(member, [&] { return views_.reason_of_unsplit(*member.array); });

    const auto split = jobs_.all().lower_bound(id);
    const JobId below = split == jobs_.all().begin() ? JobId{} : std::prev(split)->first;
    const JobId above = split == jobs_.all().end() ? jobs_.next_id : split->first;
    const JobId last = filter_.newest_first ? std::max(entry.second->next, successor(below))
                                            : std::min(entry.first, successor(above, -1));
    const JobId sought{parse_digits(search_).value_or(0)};
    const bool is_among_them = sought != id && std::min(id, last) <= sought && sought <= std::max(id, last);
    pass_over(is_among_them ? successor(sought, filter_.newest_first ? 1 : -1) : last);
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
    done_with_ = filter_.newest_first ? job.array->id : job.array->last();
  }

  const Views& views_;
  const JobTable& jobs_;
  const client::ListJobs& filter_;
  const JobSelection selection_;
  const bool with_finished_;
  const std::string search_;
  JobId done_with_;
  // A page of large jobs is cut short, so that no page takes much longer than a full page of small jobs.
  WorkBudget parts_{3 * client::largest_page};
  WorkBudget passed_over_{2 * client::largest_page};
  client::Jobs page_;
};

client::Jobs Views::jobs(const client::ListJobs& filter) const { return Listing(*this, filter).page(); }

}  // namespace tutti::broker
