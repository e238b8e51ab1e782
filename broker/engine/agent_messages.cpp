#include "broker/engine/agent_messages.hpp"

#include <map>
#include <type_traits>
#include <utility>
#include <variant>

namespace tutti::broker {

void AgentMessageHandler::handle(const Cluster& sender, peer::ToBroker message) {
  std::visit(
      [&]<class Message>(Message& body) {
        if constexpr (requires { body.ticket; }) {
          const Ticket ticket = body.ticket;
          federation_.take_answer(sender, ticket, std::move(body));
        } else if constexpr (!std::is_same_v<Message,
                                             peer::Hello>) {  // a hello means nothing within a session
          on(sender, std::move(body));
        }
      },
      message);
}

// A session begins with a report of every booking that the agent has. The agent is told to release those that
// no plan wants, and every plan on the cluster learns what the agent has of it.
void AgentMessageHandler::on(const Cluster& sender, peer::Report report) {
  federation_.set_inventory(sender, report.inventory);
  if (sender.joined.broker_is_behind) return recovery_.take_report(sender.name, std::move(report));

  std::map<JobId, const peer::BookingStatus*> wanted;
  for (const peer::BookingStatus& status : report.bookings) {
    if (job_that_wants(sender, status.key) != nullptr) {
      wanted.emplace(status.key.job, &status);
    } else {
      federation_.send(sender.name, peer::Release{status.key, policy_.grace});
    }
  }
  for (const auto& [id, job] : jobs_.unfinished()) {
    lifecycle_.resume_transfers(*job, sender.name);
    if (!job->is_booked() || job->plan()->booking_on(sender.name) == nullptr) continue;
    const auto status = wanted.find(id);
    lifecycle_.reconcile(*job, sender.name, status == wanted.end() ? nullptr : status->second);
  }
}

void AgentMessageHandler::on(const Cluster& sender, const peer::BookingStatus& status) {
  JobEntry* job = sender.is_reachable() ? job_that_wants(sender, status.key) : nullptr;
  if (job != nullptr) lifecycle_.observe(*job, sender.name, status);
}

// A folder that no job knows of may still hold somebody's results.
void AgentMessageHandler::on(const Cluster& sender, peer::TransferStatus status) {
  if (!sender.is_reachable()) return;
  peer::Transfer clean_up{.part = status.part, .step = peer::TransferStep::clean_up, .keeps_folder = true};
  JobEntry* job = jobs_.find(status.part.job);
  if (job == nullptr || !lifecycle_.observe_transfer(*job, sender.name, std::move(status)))
    federation_.send(sender.name, std::move(clean_up));
}

void AgentMessageHandler::on(const Cluster& sender, peer::Inventory inventory) {
  federation_.set_inventory(sender, std::move(inventory));
}

void AgentMessageHandler::on(const Cluster& sender, peer::FreeResources free) {
  federation_.set_vacancy(sender, std::move(free.vacancy));
  scheduler_.resources_changed(sender, free.freed, free.new_capacity);
}

// The job whose present plan has committed this booking on this cluster, or null.
JobEntry* AgentMessageHandler::job_that_wants(const Cluster& cluster, BookingKey booking) {
  JobEntry* job = jobs_.find(booking.job);
  if (job == nullptr || !job->is_booked()) return nullptr;
  const ClusterBooking* there = job->plan()->booking_on(cluster.name);
  if (there == nullptr || job->key_of(*there) != booking) return nullptr;
  return job->plan()->is_committed(*there) ? job : nullptr;
}

}  // namespace tutti::broker
