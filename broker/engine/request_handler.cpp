#include "broker/engine/request_handler.hpp"
#include "broker/engine/job_selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "core/model/variant.hpp"

namespace tutti::broker {
namespace {

// Whether the answer would be wrong if a cluster that is about to join were taken to be down.
bool needs_every_cluster(const client::RequestBody& request) {
  return holds_one_of<client::Submit, client::FindWindows, client::ListBookings, client::Update,
                      client::Recover>(request);
}

std::size_t description_bytes(const client::RequestBody& request) {
  if (const auto* submit = std::get_if<client::Submit>(&request)) return estimated_bytes(submit->job);
  const auto* windows = std::get_if<client::FindWindows>(&request);
  return windows != nullptr ? estimated_bytes(windows->job) : 0;
}

std::string already_over(const Job& job) {
  return fmt::format("job {} is {} already", job.id, to_word(job.state()));
}

// Refuses the call if it returns false.
bool require_administrator(const Call& call) {
  if (!call.administrator) call.reply(client::forbidden("only an administrator may do that"));
  return call.administrator;
}

}  // namespace

void RequestHandler::handle(Caller caller, client::Request request) {
  OpenRequests& open = open_requests_[caller.user];
  const std::size_t bytes = description_bytes(request.body);
  const Call call{
      std::move(caller.user), caller.administrator,
      [this, &open, bytes, route = std::move(caller.route), ticket = request.ticket](client::ReplyBody body) {
        --open.count;
        open.bytes -= bytes;
        replies_.emplace_back(route, client::Reply{ticket, std::move(body)});
      }};
  // One description is always let in, whatever its size.
  const bool too_large = bytes > 0 && open.bytes > 0 && open.bytes + bytes > bounds_.open_bytes_per_user;
  open.bytes += bytes;
  if (++open.count > bounds_.open_requests_per_user || too_large)
    return call.refuse("this user has too many requests open", client::RefusalKind::busy);
  if (needs_every_cluster(request.body) && federation_.is_awaiting_agents())
    return call.refuse("the broker has just started, and its clusters are still joining",
                       client::RefusalKind::busy);

  std::visit(
      [&](auto& body) {
        if constexpr (requires { on(call, std::move(body)); }) {
          on(call, std::move(body));
        } else {
          call.refuse("only the broker's daemon can do that");
        }
      },
      request.body);
}

// A job is accepted in the middle of a change, so its view is made only now.
std::vector<std::pair<std::string, client::Reply>> RequestHandler::take_replies() {
  for (auto& [route, reply] : replies_) {
    if (auto* accepted = std::get_if<client::Accepted>(&reply.body); accepted != nullptr && accepted->view)
      accepted->view = handlers_.views.job(accepted->job);
  }
  return std::exchange(replies_, {});
}

bool RequestHandler::require_owner(const Call& call, JobId id) const {
  if (!jobs_.state_of(id)) {
    call.reply(client::no_such_job(id));
    return false;
  }
  const JobEntry* job = jobs_.find(id);
  const std::string& owner = job != nullptr ? job->user : jobs_.array_of(id)->user;
  if (owner == call.user || call.administrator) return true;
  call.reply(client::forbidden(
      fmt::format("job {} belongs to {}; only its owner or an administrator may do that", id, owner)));
  return false;
}

JobEntry* RequestHandler::own_job(const Call& call, JobId id) {
  return require_owner(call, id) ? handlers_.arrays.find_or_split(id) : nullptr;
}

JobEntry* RequestHandler::own_unfinished_job(const Call& call, JobId id) {
  JobEntry* job = own_job(call, id);
  if (job == nullptr || !job->is_over()) return job;
  call.refuse(already_over(*job));
  return nullptr;
}

// Requests that anyone may make.

void RequestHandler::on(const Call& call, client::Submit request) {
  const auto ask_for_view = [](client::ReplyBody body) {
    if (auto* accepted = std::get_if<client::Accepted>(&body)) accepted->view.emplace();
    return body;
  };
  const bool shows_job = request.shows_job;
  handlers_.submit.submit(shows_job ? call.filtered(ask_for_view) : call, std::move(request));
}

void RequestHandler::on(const Call& call, client::FindWindows request) {
  handlers_.windows.find_windows(call, std::move(request));
}

void RequestHandler::on(const Call& call, client::ListJobs request) {
  if (request.own || !request.key_prefix.empty()) request.user = call.user;
  call.reply(handlers_.views.jobs(request));
}

void RequestHandler::on(const Call& call, const client::CountJobs&) {
  call.reply(client::JobCounts{jobs_.counts_by_state()});
}

void RequestHandler::on(const Call& call, const client::ListClusters&) {
  call.reply(client::Clusters{handlers_.views.clusters()});
}

void RequestHandler::on(const Call& call, const client::ListBookings& request) {
  handlers_.relay.list_bookings(call, request);
}

void RequestHandler::on(const Call& call, const client::ShowPolicy&) { call.reply(handlers_.views.policy()); }

void RequestHandler::on(const Call& call, const client::ShowUsage& request) {
  call.reply(handlers_.views.usage(request.period));
}

void RequestHandler::on(const Call& call, const client::Show& request) {
  if (!request.await_end) return call.reply(show(request.job));
  handlers_.events.poll(call, [this, id = request.job](bool timed_out) -> std::optional<client::ReplyBody> {
    const auto state = jobs_.state_of(id);
    if (!timed_out && state && !is_final(*state)) return std::nullopt;
    return show(id);
  });
}

client::ReplyBody RequestHandler::show(JobId id) const {
  auto view = handlers_.views.job(id);
  if (!view) return client::no_such_job(id);
  return client::Jobs{{*std::move(view)}};
}

// A page may be empty though there are later events. Its cursor has then moved on.
void RequestHandler::on(const Call& call, const client::ReadEvents& request) {
  const auto is_wanted = [this, selection = JobSelection(request.selector, jobs_)](const Event& event) {
    return selection.contains(event.job, jobs_);
  };
  const auto try_reply = [this, is_wanted, awaits = request.await_one,
                          after = request.after](bool timed_out) mutable -> std::optional<client::ReplyBody> {
    client::Events page = handlers_.events.events_after(after, is_wanted);
    if (!page.events.empty() || page.missed || !awaits || timed_out ||
        page.cursor < handlers_.events.newest())
      return page;
    after = std::max(after.value_or(0), page.cursor);
    return std::nullopt;
  };
  handlers_.events.poll(call, try_reply);
}

// Requests for a job's owner or an administrator.

void RequestHandler::on(const Call& call, const client::ShowSpec& request) {
  if (!require_owner(call, request.job)) return;
  const auto array = jobs_.array_of(request.job);
  if (const std::string& owner = array ? array->user : jobs_.find(request.job)->user;
      request.own && owner != call.user)
    return call.reply(client::forbidden(
        fmt::format("job {} belongs to {}, and its commands would run as you", request.job, owner)));
  const JobEntry* job = array && request.whole_array ? nullptr : jobs_.find(request.job);
  auto spec = job != nullptr ? handlers_.descriptions.whole(*job)
                             : handlers_.descriptions.whole(Job::member_of(array, request.job));
  if (!spec)
    return call.refuse(fmt::format(
        "the description of job {} is no longer kept, or the job ended before version 0.7", request.job));

  // What has been met would only get in the way of submitting it again, once the other job is forgotten.
  std::erase_if(spec->dependencies, [&](const Dependency& dependency) {
    const bool corresponds = dependency.kind == Dependency::Kind::aftercorr;
    return corresponds ? !jobs_.array_of(dependency.job)
                       : state_of(dependency, jobs_) == DependencyState::met;
  });
  // A job that was submitted held, and has been released since, is not held again.
  if (const JobEntry* entry = jobs_.find(request.job); entry != nullptr && spec->priority == held_priority)
    spec->priority = std::min(entry->priority, default_priority);
  if (array) spec->array = array->array_spec();
  if (array && !request.whole_array) {
    const std::int64_t index = array->index_of(request.job);
    spec->array = {{{index, index}}, 0, array->extent};
  }
  call.reply(client::Description{*std::move(spec)});
}

// Cancelling a job that has ended is no error, so that a retry, or a race with the job's end, succeeds.
void RequestHandler::on(const Call& call, const client::Cancel& request) {
  JobEntry* job = own_job(call, request.job);
  if (job == nullptr) return;
  if (job->is_over()) return call.reply(client::Done{already_over(*job)});
  if (!request.states.empty() && std::ranges::count(request.states, job->state()) == 0)
    return call.reply(
        client::Done{fmt::format("job {} is {} now, and was left alone", job->id, to_word(job->state()))});
  handlers_.lifecycle.cancel(*job, call.user);
  call.reply(client::Done{});
}

void RequestHandler::on(const Call& call, const client::SetPriority& request) {
  if (request.priority < held_priority || request.priority > highest_priority) {
    return call.refuse(fmt::format("priority runs from {} to {}", held_priority, highest_priority),
                       client::RefusalKind::invalid);
  }
  JobEntry* job = own_unfinished_job(call, request.job);
  if (job == nullptr) return;
  if (request.priority > std::max(default_priority, job->priority) && !call.administrator)
    return call.reply(
        client::forbidden(fmt::format("a priority above {} is for administrators", default_priority)));
  handlers_.scheduler.set_priority(*job, request.priority, call.user);
  call.reply(client::Done{});
}

// An update is checked against the job as it stands, which takes a while. So a job has one at a time.
void RequestHandler::on(const Call& call, const client::Update& request) {
  JobEntry* job = own_unfinished_job(call, request.job);
  if (job == nullptr) return;
  if (!job->is_pending() &&
      (!request.duration || request.start || request.not_before || request.dependencies))
    return call.refuse(fmt::format("job {} has begun, so only its duration can change", job->id));
  if (!being_updated_.insert(job->id).second)
    return call.refuse(fmt::format("job {} is being updated already", job->id), client::RefusalKind::busy);

  const Call exclusive = call.filtered([this, id = job->id](client::ReplyBody body) {
    being_updated_.erase(id);
    return body;
  });
  if (job->is_pending()) return handlers_.update.update(exclusive, *job, request);
  handlers_.extend.extend(exclusive, *job, with_changes(*job->spec, request));
}

void RequestHandler::on(const Call& call, const client::ReadLog& request) {
  if (!require_owner(call, request.job)) return;
  const JobEntry* job = jobs_.find(request.job);
  job != nullptr ? handlers_.relay.read_log(call, *job, request) : call.reply(client::Log{});
}

// Requests for an administrator.

void RequestHandler::on(const Call& call, const client::Drain& request) {
  if (require_administrator(call)) handlers_.relay.forward(call, request.cluster, {.request = request});
}

void RequestHandler::on(const Call& call, const client::Resume& request) {
  if (require_administrator(call)) handlers_.relay.forward(call, request.cluster, {.request = request});
}

void RequestHandler::on(const Call& call, const client::Recover& request) {
  if (require_administrator(call)) call.reply(handlers_.recovery.recover(request.force));
}

}  // namespace tutti::broker
