// The operations that list, show, change and cancel jobs.
#include <fmt/ranges.h>

#include "broker/api/call.hpp"
#include "core/formats/job_writer.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml_writer.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_changes.hpp"
#include "core/requests/job_selection.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {
namespace {

enum class AwaitedState { running, ended };
constexpr auto words(AwaitedState) { return word_list("running", "ended"); }

void list_jobs(Call& call) {
  take_ids_as_operands(call.arguments);
  client::ListJobs filter = listing_filter(call.arguments);
  add_search(filter, call.arguments.text("search"));
  filter.newest_first = call.arguments.has("newest-first");
  const std::int64_t wanted = call.page_size();
  std::vector<JobView> jobs = read_jobs(call.broker, filter, wanted).jobs;

  const bool more = std::ssize(jobs) > wanted;
  if (more) jobs.resize(wanted);
  http::Response response = http::json_response(jobs);
  if (more) response.headers = call.link_to_next("after", format_as(jobs.back().id));
  call.respond(response);
}

void show_job(Call& call) {
  using Clock = std::chrono::steady_clock;
  constexpr Seconds usual_wait{20};
  constexpr Millis poll_interval{100};
  const JobId id = one_job_named(call.broker, call.arguments.operands[0]);
  const auto awaited = call.arguments.parsed("until", parse_word<AwaitedState>);
  const auto deadline =
      Clock::now() + std::min<Seconds>(duration_option(call.arguments, "timeout").value_or(usual_wait),
                                       std::chrono::hours{1});
  if (awaited) call.session.end_with_token();

  JobView job = call.broker.show(id);
  while (awaited &&
         job.state < (awaited == AwaitedState::running ? JobState::running : JobState::completed) &&
         Clock::now() < deadline && call.exchange.is_client_waiting()) {
    const bool await_end = awaited == AwaitedState::ended && Clock::now() + client::longest_poll < deadline;
    if (!await_end) stream::pause_for(poll_interval, call.exchange.stop_token());
    job = std::move(call.broker.ask<client::Jobs>(client::Show{id, await_end}).jobs.at(0));
  }
  call.respond_with(job);
}

void show_spec(Call& call) {
  const Value file = job_file_of(description_of(call.broker, call.arguments.operands[0]));
  call.respond(call.request().asks_for("application/yaml")
                   ? http::Response{.type = "application/yaml", .body = to_yaml(file)}
                   : http::Response{.type = "application/json", .body = to_json(file) + '\n'});
}

// A command prints the broker's notes beside its JSON. Here they go into it.
void respond_with_changes(Call& call, JobChanges changes) {
  changes.done.note = fmt::format("{}", fmt::join(call.broker.notices(), "; "));
  if (!changes.refusal) return call.respond_with(changes.done);
  if (changes.done.affected.empty()) throw client::RequestRefused(*changes.refusal);
  throw http::Problem(409, changes.done.note).with("affected", changes.done.affected);
}

void cancel_chosen_jobs(Call& call) {
  take_ids_as_operands(call.arguments);
  respond_with_changes(call, cancel_jobs(call.broker, call.arguments));
}

// The times go first, since they are the more likely to be refused.
void update_job(Call& call) {
  client::Update update = update_of(call.arguments);
  const auto priority = call.arguments.parsed("priority", parse_priority);
  const bool updates = update.changes_times() || update.dependencies;
  if (!updates && !priority)
    throw InputError("say what to change: duration, not-before, deadline, start, dependency or priority");
  const std::vector<JobId> ids = jobs_to_change(call.broker, call.arguments.operands[0]);

  JobChanges changes{{.affected = ids}};
  if (updates) {
    changes = change_each(call.broker, ids, [&](JobId id) {
      update.job = id;
      return update;
    });
  }
  if (priority && !changes.refusal) {
    const JobChanges later =
        change_each(call.broker, ids, [&](JobId id) { return client::SetPriority{id, *priority}; });
    if (later.refusal && updates) call.broker.notify("the other changes were made");
    changes = {updates ? changes.done : later.done, later.refusal};
  }
  respond_with_changes(call, std::move(changes));
}

}  // namespace

std::vector<Operation> job_operations() {
  return {{"listJobs", list_jobs},           {"showJob", show_job},
          {"showSpec", show_spec},           {"updateJob", update_job},
          {"cancelJob", cancel_chosen_jobs}, {"cancelJobs", cancel_chosen_jobs}};
}

}  // namespace tutti::api
