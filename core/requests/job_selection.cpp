#include "core/requests/job_selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/campaign_keys.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"

namespace tutti {
namespace {

constexpr std::size_t most_ids_a_request = 20'000;

void append_pages(client::Requester& broker, client::ListJobs filter, std::int64_t wanted,
                  client::Jobs& all) {
  for (bool first = true; std::ssize(all.jobs) <= wanted; first = false) {
    filter.limit = std::min(wanted - std::ssize(all.jobs), client::largest_page - 1) + 1;
    auto page = broker.ask<client::Jobs>(filter);
    if ((!page.selected && (filter.own || !filter.selector.empty())) ||
        (!page.knows_keys && !filter.key_prefix.empty()))
      throw CommandError(ExitStatus::refused, "the broker is too old to choose jobs in that way; upgrade it");
    std::ranges::move(page.jobs, std::back_inserter(all.jobs));
    std::ranges::move(page.arrays, std::back_inserter(all.arrays));
    if (first) std::ranges::copy(page.unknown, std::back_inserter(all.unknown));
    if (!page.more || (page.jobs.empty() && !page.resume_after)) break;
    filter.after = page.resume_after ? *page.resume_after : all.jobs.back().id;
  }
}

}  // namespace

std::vector<Option> selector_options(std::initializer_list<Option> more) {
  std::vector<Option> options{{"label", "KEY=VALUE", "only jobs with this label; may be repeated", 'l'},
                              {"name", "NAME", "only jobs with this name"},
                              {"state", "STATES", "only those in these states, separated by commas"}};
  options.insert(options.end(), more);
  return options;
}

Option user_selector() { return {"user", "NAME", "this user's jobs, instead of your own", 'u'}; }
Option all_users_selector() { return {"all-users", "", "everyone's jobs, instead of your own"}; }

std::vector<client::JobReference> parse_job_references(std::string_view text) {
  text = trimmed(text);
  const auto mark = text.find_first_of("[_");
  if (mark == std::string_view::npos) return {{parse_job_id(text)}};
  const JobId id = parse_job_id(mark > 0 ? text.substr(0, mark) : text);
  const std::string_view indexes = text.substr(text[mark] == '_' ? mark + 1 : mark);
  if (indexes == "[]" || indexes == "*") return {{id, client::JobReference::every_index}};

  const ArraySpec chosen = at_place(excerpt(text), [&] { return parse_array(indexes); });
  std::vector<client::JobReference> references;
  for (const auto& [first, last, step] : chosen.ranges) {
    for (std::int64_t index = first; index <= (step == 1 ? first : last); index += step)
      references.push_back({id, IndexRange{index, step == 1 ? last : index}});
  }
  return references;
}

std::vector<client::JobReference> members_named(std::string_view text) try {
  return text.find('[') == std::string_view::npos ? std::vector<client::JobReference>{}
                                                  : parse_job_references(text);
} catch (const InputError&) {
  return {};
}

void add_search(client::ListJobs& filter, std::string_view text) {
  auto members = members_named(text);
  if (members.empty() || !filter.selector.jobs.empty()) {
    filter.search = text;
  } else {
    filter.selector.jobs = std::move(members);
  }
}

client::ListJobs job_filter(const Arguments& arguments, std::span<const std::string> operands) {
  client::ListJobs filter{.user = arguments.text("user"), .selector = {.name = arguments.text("name")}};
  for (const char* option : {"name", "user"}) {
    if (arguments.has(option) && arguments.text(option).empty())
      throw InputError(arguments.spelling(option) + " is empty");
  }
  for (const std::string& operand : operands)
    std::ranges::move(parse_job_references(operand), std::back_inserter(filter.selector.jobs));
  for (const std::string& text : arguments.texts("label")) {
    const auto [key, value] = at_place(arguments.spelling("label"), [&] { return parse_label(text); });
    if (filter.selector.labels.try_emplace(key, value).first->second != value)
      throw InputError(fmt::format("no job has two values of the label {}; give one", excerpt(key)));
  }
  for (const std::string& list : arguments.texts("state")) {
    if (trimmed(list).empty()) throw InputError(arguments.spelling("state") + " is empty");
    for (const auto word : split(list, ',')) filter.states.push_back(parse_word<JobState>(word));
  }
  filter.all = !operands.empty() || std::ranges::any_of(filter.states, is_final);
  return filter;
}

client::ListJobs required_job_filter(const Arguments& arguments) {
  client::ListJobs filter = job_filter(arguments, arguments.operands);
  if (filter.selector.empty() && filter.states.empty() && filter.user.empty())
    throw InputError(arguments.is_remote ? "say which jobs: give id, label, name or state"
                                         : "say which jobs: give their ids, -l KEY=VALUE, --name or --state");
  filter.own = arguments.operands.empty() && filter.user.empty() && !arguments.has("all-users");
  return filter;
}

client::ListJobs listing_filter(const Arguments& arguments) {
  client::ListJobs filter = job_filter(arguments, arguments.operands);
  filter.all |= arguments.has("all");
  filter.bank = arguments.text("bank");
  filter.cluster = arguments.text("cluster");
  filter.after = arguments.parsed("after", parse_job_id).value_or(JobId{});
  return filter;
}

bool names_only_ids(const client::ListJobs& filter) {
  const auto& [jobs, labels, name] = filter.selector;
  return !jobs.empty() && labels.empty() && name.empty() && filter.states.empty() && filter.user.empty() &&
         std::ranges::none_of(jobs,
                              [](const client::JobReference& each) { return each.members.has_value(); });
}

client::Jobs read_jobs(client::Requester& broker, client::ListJobs filter, std::int64_t wanted) {
  filter.may_stop_early = true;
  auto references = std::exchange(filter.selector.jobs, {});
  std::ranges::stable_sort(references, {}, &client::JobReference::job);
  client::Jobs all;
  std::span<const client::JobReference> rest = references;
  do {
    const auto some = rest.first(std::min(rest.size(), most_ids_a_request));
    filter.selector.jobs.assign(some.begin(), some.end());
    rest = rest.subspan(some.size());
    append_pages(broker, filter, wanted, all);
  } while (!rest.empty());

  if (references.size() > most_ids_a_request) {
    std::ranges::sort(all.jobs, {}, &JobView::id);
    all.jobs.erase(std::ranges::unique(all.jobs, {}, &JobView::id).begin(), all.jobs.end());
  }
  return all;
}

std::vector<JobView> select_jobs(client::Requester& broker, client::ListJobs filter) {
  filter.brief = true;
  client::Jobs found = read_jobs(broker, std::move(filter));
  if (found.unknown.empty()) return std::move(found.jobs);
  throw client::RequestRefused(client::no_such_job(found.unknown.front()));
}

std::vector<JobView> jobs_named(client::Requester& broker, std::string_view operand) {
  const client::ListJobs filter{.all = true, .selector = {parse_job_references(operand)}};
  if (names_only_ids(filter)) return {{.id = filter.selector.jobs.front().job}};
  std::vector<JobView> jobs = select_jobs(broker, filter);
  if (jobs.empty()) throw client::RequestRefused(client::not_found("there is no member " + excerpt(operand)));
  return jobs;
}

JobId one_job_named(client::Requester& broker, std::string_view operand) {
  const std::vector<JobView> jobs = jobs_named(broker, operand);
  if (jobs.size() == 1) return jobs.front().id;
  throw InputError(fmt::format("{} is {}; name one, as in {}", excerpt(operand), jobs_text(jobs.size()),
                               member_text(jobs.front())));
}

JobSpec description_of(client::Requester& broker, std::string_view operand) {
  const client::JobReference named = parse_job_references(operand).front();
  const bool whole_array = named.members == client::JobReference::every_index;
  const client::ShowSpec request{whole_array ? named.job : one_job_named(broker, operand), whole_array};
  return broker.ask<client::Description>(request).job;
}

std::string member_text(const JobView& job) {
  return job.array ? fmt::format("{}[{}]", job.array->id, job.array->index) : "";
}

std::string jobs_text(std::size_t count) { return fmt::format("{} job{}", count, count == 1 ? "" : "s"); }

}  // namespace tutti
