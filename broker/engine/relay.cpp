#include "broker/engine/relay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tutti::broker {

void AgentRelay::forward(const Call& call, const std::string& cluster, peer::Relay relay) {
  const Cluster* addressee = federation_.find(cluster);
  if (addressee == nullptr)
    return call.refuse(fmt::format("there is no cluster {}; `tutti clusters` lists them", cluster));

  federation_.ask(
      {{addressee, std::move(relay)}}, client::longest_poll, [call, cluster](Federation::Answers answers) {
        auto* relayed = answer_as<peer::Relayed>(answers.front());
        if (relayed == nullptr)
          return call.refuse(fmt::format("cluster {} does not answer", cluster), client::RefusalKind::busy);
        std::visit([&](auto& reply) { call.reply(std::move(reply)); }, relayed->reply);
      });
}

void AgentRelay::read_log(const Call& call, const Job& job, const client::ReadLog& request) {
  const auto cluster = job.ran_on.find(request.part);
  if (cluster == job.ran_on.end()) return call.reply(client::Log{.finished = job.is_over()});

  // Only the broker knows whether more will be written: a part that has ended may run again after a requeue.
  const auto is_it_and_has_run = [&](const PlannedPart& part) {
    return part.name == request.part && part.ended() && part.status.began;
  };
  const bool ended = job.is_over() || (job.has_begun() && !job.spec->requeue &&
                                       std::ranges::any_of(job.plan()->parts, is_it_and_has_run));
  Call marking_the_end = call;
  marking_the_end.reply = [reply = call.reply, ended](client::ReplyBody body) {
    if (auto* log = std::get_if<client::Log>(&body))
      log->finished = ended && std::ssize(log->bytes) < client::largest_log_read;
    reply(std::move(body));
  };
  forward(marking_the_end, cluster->second, {.user = job.user, .request = request});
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
