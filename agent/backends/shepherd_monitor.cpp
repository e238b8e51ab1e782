#include "agent/backends/shepherd_monitor.hpp"

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "agent/backends/launch_spec.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"

namespace tutti::agent {
namespace {

constexpr Millis longest_turn{10};    // after this, the event loop's other work comes first
constexpr Seconds time_to_report{3};  // for a shepherd that has claimed its part to say that it has begun
constexpr Seconds kill_delay{10};     // past a part's grace, before it is overdue
constexpr Seconds longest_kill{120};  // an overdue part is given up then, even if it is still there
constexpr const char* missed_start = "its shepherd had the go, but did not start it in time";

// Logs the error unless it is a repeat. Returns whether it may still go away, so that the caller should try
// again later instead of acting on it.
bool tolerate(PartHandle& handle, const std::runtime_error& error) {
  if (handle.last_error != error.what())
    write_log({LogLine::Level::warning, handle.id.key.job, "", error.what()});
  handle.last_error = error.what();
  const Instant now = net::wall_clock();
  handle.failing_since = std::min(handle.failing_since, now);
  const auto* failed_call = dynamic_cast<const std::system_error*>(&error);
  return failed_call != nullptr && now < handle.failing_since + retry_period_for(failed_call->code());
}

// A booking that is made again at once would find the channel just as full, so the broker is told to wait.
event::Lost loss_through(const std::runtime_error& error) {
  const auto* failed_call = dynamic_cast<const std::system_error*>(&error);
  if (failed_call == nullptr || !is_lack_of_room(failed_call->code())) return {error.what()};
  return {.why = error.what(), .cause = SiteReason{.code = "spool full", .transient = true}};
}

void mark_overdue(PartHandle& handle, const std::string& why) {
  if (handle.overdue) return;
  write_log(
      {LogLine::Level::warning, handle.id.key.job, "", "killing part " + handle.part().name + ": " + why});
  handle.overdue = why;
  handle.overdue_since = net::wall_clock();
}

PartHandle with_whole_launch(PartHandle handle) {
  if (!handle.part().launch_is_on_disk) return handle;
  auto booking = std::make_shared<BookingSpec>(*handle.booking);
  booking->parts[handle.id.part].launch = handle.part().whole_launch();
  handle.booking = std::move(booking);
  return handle;
}

std::optional<Time> end_in(const PartControl& control) {
  return control.start_signal ? std::optional{control.start_signal->end} : std::nullopt;
}

// The user can forge the notes. So a start is near the present, and a part that began does not pass for one
// that is safe to run again.
Instant plausible(StartNote start) {
  const Instant now = net::wall_clock();
  return start.at < Instant{} || start.at > now + std::chrono::hours{1} ? now : start.at;
}

Outcome plausible(Outcome outcome, const PartHandle& handle) {
  if (handle.began && outcome.ending == Ending::unstarted) outcome.ending = Ending::lost;
  if (handle.overdue && (outcome.ending == Ending::unstarted || outcome.ending == Ending::lost))
    outcome.detail = *handle.overdue;
  return outcome;
}

}  // namespace

ShepherdMonitor::ShepherdMonitor(net::EventLoop& loop, ShepherdChannel& channel, Millis poll, Hooks hooks)
    : channel_(channel),
      poll_(poll),
      hooks_(std::move(hooks)),
      poller_(loop, [this] { on_poll(); }),
      queue_timer_(loop, [this] { work_through_queue(); }) {}

ShepherdMonitor::~ShepherdMonitor() {
  for (const auto& [id, handle] : parts_) channel_.detach(id);
}

PartHandle& ShepherdMonitor::track(const std::shared_ptr<const BookingSpec>& booking, std::size_t part,
                                   Urgency urgency) {
  const PartId id{booking->key, part};
  if (parts_.empty()) poller_.set_after(poll_);
  auto found = parts_.find(id);
  if (found == parts_.end()) {
    found = parts_.emplace(id, PartHandle{.id = id}).first;
    try {
      restore_control(found->second);
    } catch (const std::runtime_error& error) {
      tolerate(found->second, error);
    }
  }
  found->second.booking = booking;
  queue_.emplace(urgency, id);
  return found->second;
}

// What was sent before a restart wins over what the ledger repeats after it, because the part's end may have
// been moved since the go, and a grace counts from the first stop.
void ShepherdMonitor::restore_control(PartHandle& handle) const {
  if (handle.control_restored) return;
  const PartControl sent = channel_.last_control(handle.id).value_or(PartControl{});
  if (sent.start_signal) handle.control.start_signal = sent.start_signal;
  if (sent.stop) handle.control.stop = sent.stop;
  handle.end_sent = end_in(sent);
  handle.stop_sent = sent.stop.has_value();
  handle.control_restored = true;
}

void ShepherdMonitor::accept(const BackendCommand& command) {
  const BookingSpec& booking = *command.spec;
  if (const auto* prepare = std::get_if<command::Prepare>(&command.what)) {
    PartHandle& handle = track(command.spec, prepare->part, Urgency::command);
    handle.prepared = true;
    handle.ready = false;
  } else if (const auto* start = std::get_if<command::Start>(&command.what)) {
    PartHandle& handle = track(command.spec, start->part, Urgency::control);
    // A start signal that is there already may have a newer end than this one.
    if (!handle.control.start_signal) handle.control.start_signal = start->start_signal;
    handle.over = false;
  } else if (const auto* stop = std::get_if<command::Stop>(&command.what)) {
    PartHandle& handle = track(command.spec, stop->part, Urgency::control);
    if (!handle.control.stop) handle.control.stop = stop->grace;
    handle.over = false;
  } else if (std::holds_alternative<command::Retime>(command.what)) {
    for (std::size_t part = 0; part < booking.parts.size(); ++part) {
      if (!parts_.contains({booking.key, part})) continue;
      PartHandle& handle = track(command.spec, part, Urgency::control);
      if (handle.control.start_signal) handle.control.start_signal->end = booking.parts[part].interval.end;
    }
  } else if (std::holds_alternative<command::Dispose>(command.what)) {
    dispose(booking);
  }
}

std::optional<std::string> ShepherdMonitor::prepare_extension(BookingKey key,
                                                              const command::Extend& extend) try {
  for (const std::size_t part : extend.parts) {
    const auto found = parts_.find({key, part});
    if (found != parts_.end() && found->second.end_sent && !found->second.over)
      channel_.reserve_new_end(found->first);
  }
  return {};
} catch (const std::system_error& error) {
  write_log({LogLine::Level::warning, key.job, "", error.what()});
  return "the new end cannot be written to the spool: " + error.code().message();
}

void ShepherdMonitor::flush() {
  if (!std::exchange(flushed_once_, true)) remove_unknown_parts();
  work_through_queue();
}

void ShepherdMonitor::work_through_queue() {
  const auto until = std::chrono::steady_clock::now() + longest_turn;
  while (!queue_.empty()) {
    const PartId id = queue_.extract(queue_.begin()).value().second;
    check(id);
    if (const auto found = parts_.find(id); found != parts_.end() && !found->second.over)
      hooks_.supervise(found->second);
    if (std::chrono::steady_clock::now() >= until) return queue_timer_.set_soon();
  }
}

void ShepherdMonitor::remove_unknown_parts() {
  for (const PartId& id : channel_.parts()) {
    if (!parts_.contains(id)) channel_.remove(id);
  }
}

void ShepherdMonitor::dispose(const BookingSpec& booking) {
  for (std::size_t part = 0; part < booking.parts.size(); ++part) {
    const PartId id{booking.key, part};
    if (parts_.erase(id) > 0 || !flushed_once_) channel_.remove(id);
  }
}

void ShepherdMonitor::check(const PartId& id) {
  const auto found = parts_.find(id);
  if (found == parts_.end() || found->second.over) return;
  PartHandle& handle = found->second;
  if (handle.loss) return report_loss(handle);
  try {
    synchronize(handle);
    if (!handle.loss) handle.failing_since = never;
  } catch (const std::runtime_error& error) {
    // Once the go is sent the command may be running. So such a part is not given up here, and the next poll
    // tries again.
    const bool may_run = handle.control.start_signal && (handle.end_sent || !handle.control_restored);
    if (!tolerate(handle, error) && !may_run) give_up(id, loss_through(error));
  }
  if (handle.control.start_signal && !handle.over) enforce_end(handle);
}

void ShepherdMonitor::synchronize(PartHandle& handle) {
  const PartId id = handle.id;
  restore_control(handle);
  if (!channel_.has_part(id)) {
    // The run claim vanished with the part. Creating the part again could run its command a second time.
    if (handle.control.start_signal || handle.control.stop) {
      const Outcome lost{Ending::lost, {}, channel_.describe_vanished_part()};
      return finish(handle, {id.key, event::Ended{id.part, lost}});
    }
    if (handle.account) return give_up(id, channel_.describe_vanished_part());
  }
  if (!handle.account) attach(handle);
  if (handle.control.stop ? channel_.withdraw_claim(id) : channel_.claim(id) == RunClaim::withdrawn)
    give_up(id, handle.control.stop ? "" : "its shepherd was given up");
  send_control(handle);
  read_notes(handle);
  if (handle.ready && !handle.began && !channel_.ready_note(id)) give_up(id, "its shepherd left the barrier");
  if (handle.control.start_signal && !handle.began && !handle.over) enforce_start(handle);
}

void ShepherdMonitor::send_control(PartHandle& handle) {
  if (handle.end_sent == end_in(handle.control) && handle.stop_sent == handle.control.stop.has_value())
    return;
  try {
    channel_.send_control(handle.id, handle.control);
  } catch (const std::system_error&) {
    read_notes(handle);  // a channel that takes nothing more may still say that the part has ended
    throw;
  }
  handle.end_sent = end_in(handle.control);
  handle.stop_sent = handle.control.stop.has_value();
}

// A shepherd that is frozen after it has claimed its part will not start it late. But it may have started it
// just before, so the part must be killed.
void ShepherdMonitor::enforce_start(PartHandle& handle) {
  const Time deadline = handle.control.start_signal->start_deadline;
  const Instant now = net::wall_clock();
  if (now < deadline) return;
  if (channel_.withdraw_claim(handle.id)) return give_up(handle.id, missed_start);
  if (now >= deadline + time_to_report) mark_overdue(handle, missed_start);
}

// A shepherd may be frozen, by its user or with its node, or be out of the channel's reach.
void ShepherdMonitor::enforce_end(PartHandle& handle) {
  const PartControl& control = handle.control;
  const Instant now = net::wall_clock();
  if (control.stop) handle.must_end = std::min(handle.must_end, now + *control.stop);
  if (now >= control.start_signal->end && handle.control_restored)
    handle.must_end = std::min(handle.must_end, now + control.start_signal->grace);
  if (now >= handle.must_end + kill_delay) mark_overdue(handle, "its shepherd did not stop it in time");
  if (now >= handle.overdue_since + longest_kill) give_up(handle.id, *handle.overdue);
}

// Creates the part in the channel first, unless an earlier run of the agent has.
void ShepherdMonitor::attach(PartHandle& handle) {
  const BookingSpec& booking = *handle.booking;
  std::optional<Account> account = channel_.account_for(booking.account);
  if (!account) throw std::runtime_error("there is no account " + excerpt(booking.account));
  if (!channel_.has_part(handle.id)) {
    const PartHandle whole = with_whole_launch(handle);
    LaunchSpec spec = launch_spec_for(*whole.booking, handle.id.part, *account);
    hooks_.customize_launch(spec, whole);
    channel_.create(handle.id, handle.part().name, std::move(spec), *account);
  }
  channel_.attach(handle.id, *account, [this, id = handle.id] { check(id); });
  handle.account = std::move(account);
}

void ShepherdMonitor::read_notes(PartHandle& handle) {
  if (handle.over) return;
  const PartId id = handle.id;
  // The notes are read in the reverse of the order in which they are written, so that an outcome is never
  // seen without the start that came before it.
  const std::optional<Outcome> outcome = channel_.outcome(id);
  const bool awaits_start = handle.control.start_signal && !handle.began;
  const std::optional<StartNote> start = awaits_start ? channel_.start_note(id) : std::nullopt;
  if (handle.prepared && !handle.ready && !handle.control.start_signal && channel_.ready_note(id)) {
    handle.ready = true;
    hooks_.report({id.key, event::Ready{id.part, ""}});
  }
  if (start) {
    handle.began = true;
    hooks_.report({id.key, event::Started{id.part, plausible(*start)}});
  }
  // Only a shepherd that cannot enter its working directory leaves an outcome before it has had a go.
  if (outcome && !handle.control.start_signal && !handle.control.stop)
    hooks_.report({id.key, event::Lost{outcome->detail, true}});
  if (outcome) finish(handle, {id.key, event::Ended{id.part, plausible(*outcome, handle)}});
}

void ShepherdMonitor::give_up(const PartId& id, event::Lost loss) {
  const auto found = parts_.find(id);
  if (found == parts_.end() || found->second.over) return;
  PartHandle& handle = found->second;
  if (!handle.loss) handle.loss = std::move(loss);
  report_loss(handle);
}

void ShepherdMonitor::report_loss(PartHandle& handle) {
  const PartId id = handle.id;
  const auto [why, permanent, cause] = *handle.loss;
  std::optional<bool> withdrawn;
  std::string detail = handle.overdue.value_or(why);
  try {
    // After a restart, errors may have kept the part from being attached, and it may have an outcome.
    restore_control(handle);
    if (!handle.account && handle.control.start_signal && channel_.has_part(id)) attach(handle);
    if (handle.account) {
      read_notes(handle);
      if (const std::string more = channel_.error_output(id); !why.empty() && !more.empty())
        detail += " (" + more + ")";
      withdrawn = channel_.withdraw_claim(id) && !handle.began;
    }
  } catch (const std::runtime_error& error) {
    if (tolerate(handle, error)) return;
  }
  if (handle.over) return;
  if (!handle.control.start_signal && !handle.control.stop)
    return finish(handle, {id.key, event::Lost{detail, permanent, cause}});
  const bool unstarted = withdrawn.value_or(!handle.control.start_signal);
  finish(handle, {id.key, event::Ended{id.part, {unstarted ? Ending::unstarted : Ending::lost, {}, detail}}});
}

void ShepherdMonitor::finish(PartHandle& handle, BackendEvent last_event) {
  handle.over = true;
  handle.loss.reset();
  if (handle.began) channel_.renew_log(handle.id.key.job, handle.part().name);
  hooks_.report(std::move(last_event));
}

void ShepherdMonitor::on_poll() {
  if (!parts_.empty()) poller_.set_after(poll_);
  if (!queue_.empty()) return;
  // Only the barrier is urgent. A part that is running is checked about once a second.
  const bool also_running = ++polls_ % std::max<std::int64_t>(Seconds{1} / poll_, 1) == 0;
  for (const auto& [id, handle] : parts_) {
    const bool failing = handle.failing_since < never;
    const bool due = handle.began ? also_running : handle.prepared || handle.control.start_signal;
    if (handle.control.stop || failing || due) queue_.emplace(Urgency::poll, id);
  }
  work_through_queue();
}

}  // namespace tutti::agent
