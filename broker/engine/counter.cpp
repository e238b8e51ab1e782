#include "broker/engine/counter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/admission.hpp"
#include "broker/engine/advice.hpp"
#include "broker/engine/changes.hpp"
#include "broker/engine/explanation.hpp"
#include "broker/engine/reports.hpp"

namespace tutti::broker {
namespace {

bool asks_clusters(const client::RequestBody& request) {
  return std::holds_alternative<client::Submit>(request) ||
         std::holds_alternative<client::FindWindows>(request) ||
         std::holds_alternative<client::ListBookings>(request) ||
         std::holds_alternative<client::Update>(request) || std::holds_alternative<client::Recover>(request);
}

std::string no_such_job(JobId id) { return fmt::format("there is no job {}, or it is no longer kept", id); }

}  // namespace

void Counter::serve(Caller caller, client::Request request) {
  const Call call{caller, {caller.user, std::move(caller.route), request.ticket}};
  if (world_.replies.open(call.to.user) > world_.settings.bounds.open_requests_per_user) {
    return world_.replies.refuse(call.to, "this user has too many requests open", client::RefusalKind::busy);
  }
  if (asks_clusters(request.body) && world_.federation.is_assembling()) {
    return world_.replies.refuse(call.to, "the broker has just started, and its clusters are still joining",
                                 client::RefusalKind::busy);
  }
  std::visit(
      [&](auto& body) {
        if constexpr (requires { on(call, std::move(body)); }) {
          on(call, std::move(body));
        } else {
          world_.replies.refuse(call.to, "only the broker's daemon can do that");
        }
      },
      request.body);
}

Tracked* Counter::known_job(const Call& call, JobId id) {
  Tracked* job = world_.jobs.find(id);
  if (job != nullptr && !job->provisional) return job;
  world_.replies.refuse(call.to, no_such_job(id));
  return nullptr;
}

Tracked* Counter::own_job(const Call& call, JobId id) {
  Tracked* job = known_job(call, id);
  if (job == nullptr || job->user == call.caller.user || call.caller.administrator) return job;
  world_.replies.refuse(
      call.to,
      fmt::format("job {} belongs to {}; only its owner or an administrator may do that", id, job->user));
  return nullptr;
}

Tracked* Counter::own_unfinished_job(const Call& call, JobId id) {
  Tracked* job = own_job(call, id);
  if (job == nullptr || !is_final(job->state)) return job;
  world_.replies.refuse(call.to, fmt::format("job {} is {} already", id, to_word(job->state)));
  return nullptr;
}

bool Counter::is_administrator(const Call& call) {
  if (!call.caller.administrator) world_.replies.refuse(call.to, "only an administrator may do that");
  return call.caller.administrator;
}

void Counter::on(const Call& call, client::Submit request) {
  submit(world_, scheduler_, call.caller, call.to, std::move(request));
}
void Counter::on(const Call& call, client::FindWindows request) {
  find_windows(world_, call.to, std::move(request));
}
void Counter::on(const Call& call, const client::ListJobs& request) {
  world_.replies.send(call.to, list_jobs(world_, request));
}
void Counter::on(const Call& call, const client::ListClusters&) {
  world_.replies.send(call.to, client::Clusters{list_clusters(world_)});
}
void Counter::on(const Call& call, const client::ShowPolicy&) {
  world_.replies.send(call.to, policy_in_use(world_));
}
void Counter::on(const Call& call, const client::ShowUsage& request) {
  world_.replies.send(call.to, usage_in(world_, request.period));
}

client::ReplyBody Counter::shown(JobId id) const {
  const Tracked* job = std::as_const(world_.jobs).find(id);
  if (job == nullptr) return client::Refusal{.text = no_such_job(id)};
  return client::Jobs{{view_of(world_, *job, true)}};
}

void Counter::on(const Call& call, const client::Show& request) {
  Tracked* job = known_job(call, request.job);
  if (job == nullptr) return;
  if (!request.await_end) {
    return explain(world_, scheduler_, *job,
                   [this, to = call.to, id = job->id] { world_.replies.send(to, shown(id)); });
  }
  feed_.poll(call.to, [this, id = job->id](bool last_chance) -> std::optional<client::ReplyBody> {
    const Tracked* same = world_.jobs.find(id);
    if (!last_chance && same != nullptr && !is_final(same->state)) return std::nullopt;
    return shown(id);
  });
}

// Cancelling a job that has ended is no error, so that a retry, or a race with its end, succeeds.
void Counter::on(const Call& call, const client::Cancel& request) {
  Tracked* job = own_job(call, request.job);
  if (job == nullptr) return;
  if (is_final(job->state)) {
    return world_.replies.send(
        call.to, client::Done{fmt::format("job {} is {} already", job->id, to_word(job->state))});
  }
  world_.lifecycle.cancel(*job, call.caller.user);
  world_.replies.send(call.to, client::Done{});
}

void Counter::on(const Call& call, const client::SetPriority& request) {
  if (request.priority < held_priority || request.priority > highest_priority) {
    return world_.replies.refuse(call.to,
                                 fmt::format("priority runs from {} to {}", held_priority, highest_priority),
                                 client::RefusalKind::invalid);
  }
  Tracked* job = own_unfinished_job(call, request.job);
  if (job == nullptr) return;
  if (request.priority > std::max(default_priority, job->priority) && !call.caller.administrator) {
    return world_.replies.refuse(call.to,
                                 fmt::format("a priority above {} is for administrators", default_priority));
  }
  set_priority(world_, scheduler_, *job, request.priority, call.caller.user);
  world_.replies.send(call.to, client::Done{});
}

void Counter::on(const Call& call, const client::Update& request) {
  if (Tracked* job = own_unfinished_job(call, request.job))
    update(world_, scheduler_, *job, call.to, request);
}

void Counter::on(const Call& call, const client::ReadLog& request) {
  const Tracked* job = own_job(call, request.job);
  if (job == nullptr) return;
  const bool over = is_final(job->state);
  const auto cluster = job->ran_on.find(request.part);
  if (cluster == job->ran_on.end()) return world_.replies.send(call.to, client::Log{.finished = over});

  const bool ended = over || (job->has_begun() && !job->spec->requeue &&
                              std::ranges::any_of(job->plan->pieces, [&](const Piece& piece) {
                                return piece.name == request.part && piece.ended() && piece.status.began;
                              }));
  relay(call, cluster->second, {.user = job->user, .request = request}, [ended](client::Log& log) {
    log.finished = ended && std::ssize(log.bytes) < client::largest_log_read;
  });
}

void Counter::on(const Call& call, const client::Drain& request) {
  if (is_administrator(call)) relay(call, request.cluster, {.request = request});
}

void Counter::on(const Call& call, const client::Resume& request) {
  if (is_administrator(call)) relay(call, request.cluster, {.request = request});
}

void Counter::relay(const Call& call, const std::string& name, peer::Relay relay,
                    std::function<void(client::Log&)> amend) {
  Cluster* cluster = world_.federation.find(name);
  if (cluster == nullptr)
    return world_.replies.refuse(call.to,
                                 fmt::format("there is no cluster {}; `tutti clusters` lists them", name));
  world_.federation.gather(
      {{cluster, std::move(relay)}}, client::longest_poll,
      [this, to = call.to, name, amend = std::move(amend)](Federation::Answers answers) {
        auto* relayed = answer_as<peer::Relayed>(answers.front());
        if (relayed == nullptr)
          return world_.replies.refuse(to, fmt::format("cluster {} does not answer", name),
                                       client::RefusalKind::busy);
        if (auto* log = std::get_if<client::Log>(&relayed->reply); log != nullptr && amend) amend(*log);
        std::visit([&](auto& reply) { world_.replies.send(to, std::move(reply)); }, relayed->reply);
      });
}

void Counter::on(const Call& call, const client::ListBookings& request) {
  std::vector<Federation::Question> questions;
  std::vector<std::string> names;
  for (auto& [name, cluster] : world_.federation.clusters()) {
    if (!cluster.enrolled) continue;
    questions.push_back({&cluster, peer::Relay{.request = request}});
    names.push_back(name);
  }
  world_.federation.gather(
      std::move(questions), 2 * world_.settings.timing.patience,
      [this, to = call.to, names, asked = world_.now()](Federation::Answers answers) {
        client::Bookings all;
        for (std::size_t index = 0; index < names.size(); ++index) {
          auto* relayed = answer_as<peer::Relayed>(answers[index]);
          auto* own = relayed != nullptr ? std::get_if<client::Bookings>(&relayed->reply) : nullptr;
          if (own == nullptr && world_.federation.at(names[index]).joined_at > asked) {
            return world_.replies.refuse(to, fmt::format("cluster {} has just rejoined", names[index]),
                                         client::RefusalKind::busy);
          }
          if (own == nullptr) {
            all.unreachable.push_back(names[index]);
            continue;
          }
          // An agent speaks only for the cluster that its key belongs to.
          for (BookingView& booking : own->bookings)
            all.bookings.emplace_back(std::move(booking)).cluster = names[index];
          for (LoadView& load : own->load) all.load.emplace_back(std::move(load)).cluster = names[index];
        }
        world_.replies.send(to, std::move(all));
      });
}

void Counter::on(const Call& call, const client::Recover& request) {
  if (!is_administrator(call)) return;
  std::visit([&](auto reply) { world_.replies.send(call.to, std::move(reply)); },
             recovery_.recover(request.force));
}

void Counter::on(const Call& call, const client::ReadEvents& request) {
  feed_.poll(call.to, [this, request](bool last_chance) -> std::optional<client::ReplyBody> {
    client::Events page = feed_.events_after(request.after);
    if (page.events.empty() && request.await_one && !last_chance) return std::nullopt;
    return page;
  });
}

}  // namespace tutti::broker
