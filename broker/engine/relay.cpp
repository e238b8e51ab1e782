#include "broker/engine/relay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tutti::broker {
namespace {

// Only the broker knows whether more will be written: a part that has ended may run again after a requeue.
bool has_printed_all(const Job& job, const std::string& name) {
  const auto is_it_and_has_run = [&](const PlannedPart& part) {
    return part.name == name && part.ended() && part.status.began;
  };
  return job.is_over() || (job.has_begun() && !job.spec->may_run_again() &&
                           std::ranges::any_of(job.plan()->parts, is_it_and_has_run));
}

// What the broker knows of the attempt whose log it asks for.
struct LogSource {
  std::string cluster;
  std::optional<int> next_attempt;
  bool ended = false;

  // An earlier attempt that cannot be read must not hide the later ones. Its cluster's loss may be the very
  // reason that there are later ones.
  [[nodiscard]] client::ReplyBody annotate(client::ReplyBody reply) const {
    if (auto* refusal = std::get_if<client::Refusal>(&reply); refusal != nullptr && next_attempt)
      return client::Log{
          .cluster = cluster, .next_attempt = next_attempt, .problem = std::move(refusal->text)};
    if (auto* log = std::get_if<client::Log>(&reply)) {
      const bool last_read = std::ssize(log->bytes) < client::largest_log_read;
      log->cluster = cluster;
      log->next_attempt = last_read ? next_attempt : std::nullopt;
      log->finished = last_read && ended && !next_attempt;
    }
    return reply;
  }
};

}  // namespace

void AgentRelay::forward(const Call& call, const std::string& cluster, peer::Relay relay) {
  const Cluster* addressee = federation_.find(cluster);
  if (addressee == nullptr)
    return call.reply(
        client::not_found(fmt::format("there is no cluster {}; `tutti clusters` lists them", cluster)));

  federation_.ask(
      {{addressee, std::move(relay)}}, client::longest_poll, [call, cluster](Federation::Answers answers) {
        auto* relayed = answer_as<peer::Relayed>(answers.front());
        if (relayed == nullptr)
          return call.refuse(fmt::format("cluster {} does not answer", cluster), client::RefusalKind::busy);
        std::visit([&](auto& reply) { call.reply(std::move(reply)); }, relayed->reply);
      });
}

void AgentRelay::read_log(const Call& call, const Job& job, const client::ReadLog& request) {
  const auto latest = job.ran_on.find(request.part);
  if (latest == job.ran_on.end()) return call.reply(client::Log{.finished = job.is_over()});

  LogSource source{.cluster = latest->second, .ended = has_printed_all(job, request.part)};
  if (const auto attempt = request.attempt) {
    if (const auto* run = job.logs.first_from(request.part, *attempt)) source.cluster = run->cluster;
    if (const auto* next = job.logs.first_from(request.part, std::int64_t{*attempt} + 1))
      source.next_attempt = next->run;
  }
  const auto annotate = [source](client::ReplyBody body) { return source.annotate(std::move(body)); };
  forward(call.filtered(annotate), source.cluster, {.user = job.user, .request = request});
}

void AgentRelay::list_bookings(const Call& call, const client::ListBookings& request) {
  std::vector<Federation::AddressedMessage> questions;
  std::vector<const Cluster*> clusters;
  for (const auto& [name, cluster] : federation_.clusters()) {
    if (!cluster.enrolled) continue;
    questions.push_back({&cluster, peer::Relay{.request = request}});
    clusters.push_back(&cluster);
  }

  const auto merge = [call, clusters, asked = clock_.now()](Federation::Answers answers) {
    client::Bookings all;
    for (std::size_t index = 0; index < clusters.size(); ++index) {
      const std::string& name = clusters[index]->name;
      auto* relayed = answer_as<peer::Relayed>(answers[index]);
      auto* own = relayed != nullptr ? std::get_if<client::Bookings>(&relayed->reply) : nullptr;
      if (own == nullptr && clusters[index]->joined_at > asked)
        return call.refuse(fmt::format("cluster {} has just rejoined", name), client::RefusalKind::busy);
      if (own == nullptr) {
        all.unreachable.push_back(name);
        continue;
      }
      // An agent speaks only for the cluster that its key belongs to, whatever name it gives.
      for (BookingView& booking : own->bookings) all.bookings.emplace_back(std::move(booking)).cluster = name;
      for (LoadView& load : own->load) all.load.emplace_back(std::move(load)).cluster = name;
    }
    call.reply(std::move(all));
  };
  federation_.ask(std::move(questions), 2 * timing_.patience, merge);
}

}  // namespace tutti::broker
