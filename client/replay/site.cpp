#include "client/replay/site.hpp"

#include "core/match/cluster_spec.hpp"

namespace tutti::replay {

void JobOutcomes::note_start(std::size_t index, Instant began) {
  if (waits[index] == not_started) ++started;
  waits[index] = this_second(began) - (first_submission + jobs[index].logged.submitted);
}

Site::Site(JobOutcomes& outcomes, std::int64_t nodes)
    : outcomes_(outcomes),
      empty_view_{std::make_shared<const ResourceGraph>(uniform_cluster("n", nodes, 1))} {}

void Site::apply(const agent::BackendCommand& command, Instant now) {
  const BookingKey key = command.spec->key;
  if (std::holds_alternative<agent::command::Secure>(command.what)) emit(now, {key, agent::event::Secured{}});
  if (const auto* prepare = std::get_if<agent::command::Prepare>(&command.what))
    emit(now, {key, agent::event::Ready{prepare->part}});
  if (const auto* stop = std::get_if<agent::command::Stop>(&command.what))
    emit(now, {key, agent::event::Ended{stop->part, {Ending::unstarted}}});
  if (const auto* start = std::get_if<agent::command::Start>(&command.what)) {
    const auto index = std::stoul(command.spec->job_name);
    const Instant began = std::max(start->start_signal.at, now);
    emit(began, {key, agent::event::Started{start->part, began}});
    emit(began + outcomes_.jobs[index].logged.run,
         {key, agent::event::Ended{start->part, {Ending::exited, 0}}});
    if (outcomes_.waits[index] == JobOutcomes::not_started) --outcomes_.pending_at_broker;
    outcomes_.note_start(index, began);
  }
}

bool Site::report(agent::Ledger& ledger, Instant now) {
  const bool any = Site::wake() <= now;
  while (Site::wake() <= now) ledger.on_event(std::move(events_.extract(events_.begin()).mapped()), now);
  return any;
}

}  // namespace tutti::replay
