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

}  // namespace

ShepherdMonitor::ShepherdMonitor(net::EventLoop& loop, ShepherdChannel& channel, Millis poll, Hooks hooks)
    : channel_(channel), poll_(poll), hooks_(std::move(hooks)), poller_(loop, [this] { on_poll(); }) {}

ShepherdMonitor::~ShepherdMonitor() {
  for (const auto& [id, handle] : parts_) channel_.detach(id);
}

PartHandle& ShepherdMonitor::track(const std::shared_ptr<const BookingSpec>& booking, std::size_t part) {
  const PartId id{booking->key, part};
  if (parts_.empty()) poller_.set_after(poll_);
  auto found = parts_.find(id);
  if (found == parts_.end()) {
    found = parts_.emplace(id, PartHandle{.id = id}).first;
    try {
      restore_control(found->second);
    } catch (const std::system_error& error) {
      tolerate(found->second, error);
    }
  }
  found->second.booking = booking;
  touched_.push_back(id);
  return found->second;
}

// What was sent before a restart wins over what the ledger repeats after it, because the part's end may have
// been moved since the go, and a grace counts from the first stop.
void ShepherdMonitor::restore_control(PartHandle& handle) const {
  if (handle.control_restored) return;
  const PartControl sent = channel_.last_control(handle.id).value_or(PartControl{});
  if (sent.start_signal) handle.control.start_signal = sent.start_signal;
  if (sent.stop) handle.control.stop = sent.stop;
  handle.control_restored = true;
}

void ShepherdMonitor::accept(const BackendCommand& command) {
  const BookingSpec& booking = *command.spec;
  if (const auto* prepare = std::get_if<command::Prepare>(&command.what)) {
    PartHandle& handle = track(command.spec, prepare->part);
    handle.prepared = true;
    handle.ready = false;
  } else if (const auto* start = std::get_if<command::Start>(&command.what)) {
    PartHandle& handle = track(command.spec, start->part);
    // A start signal that is there already may have a newer end than this one.
    if (!handle.control.start_signal) handle.control.start_signal = start->start_signal;
    handle.control_sent = handle.over = false;
  } else if (const auto* stop = std::get_if<command::Stop>(&command.what)) {
    PartHandle& handle = track(command.spec, stop->part);
    if (!handle.control.stop) handle.control.stop = stop->grace;
    handle.control_sent = handle.over = false;
  } else if (std::holds_alternative<command::Retime>(command.what)) {
    for (std::size_t part = 0; part < booking.parts.size(); ++part) {
      if (!parts_.contains({booking.key, part})) continue;
      PartHandle& handle = track(command.spec, part);
      if (handle.control.start_signal) handle.control.start_signal->end = booking.parts[part].interval.end;
      handle.control_sent = false;
    }
  } else if (std::holds_alternative<command::Dispose>(command.what)) {
    dispose(booking);
  }
}

std::vector<PartId> ShepherdMonitor::flush() {
  if (!std::exchange(flushed_once_, true)) remove_unknown_parts();
  std::vector<PartId> touched = std::exchange(touched_, {});
  std::ranges::sort(touched);
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
  std::erase_if(touched, [this](const PartId& id) { return !parts_.contains(id); });
  for (const PartId& id : touched) check(id);
  return touched;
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
    // After the go the command may be running, and only its shepherd can say that it is over. So such a part
    // is never given up here, and the next poll tries again.
    if (!tolerate(handle, error) && !handle.control.start_signal) give_up(id, error.what());
  }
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
  if (!handle.control_sent) channel_.send_control(id, handle.control);
  handle.control_sent = true;
  read_notes(handle);
  if (handle.ready && !handle.began && !channel_.ready_note(id)) give_up(id, "its shepherd left the barrier");
}

// Creates the part in the channel first, unless an earlier run of the agent has.
void ShepherdMonitor::attach(PartHandle& handle) {
  const BookingSpec& booking = *handle.booking;
  std::optional<Account> account = find_account(booking.account);
  if (!account) throw std::runtime_error("there is no account " + excerpt(booking.account));
  if (!channel_.has_part(handle.id)) {
    LaunchSpec spec = launch_spec_for(booking, handle.id.part, *account);
    hooks_.customize_launch(spec, handle);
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
  const std::optional<StartNote> start = handle.began ? std::nullopt : channel_.start_note(id);
  if (handle.prepared && !handle.ready && !handle.control.start_signal && channel_.ready_note(id)) {
    handle.ready = true;
    hooks_.report({id.key, event::Ready{id.part, ""}});
  }
  if (start) {
    handle.began = true;
    hooks_.report({id.key, event::Started{id.part, start->at}});
  }
  if (outcome) finish(handle, {id.key, event::Ended{id.part, *outcome}});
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
  std::string detail = why;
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
  // Only the barrier is urgent. A part that is running is checked about once a second.
  const bool also_running = ++polls_ % std::max<std::int64_t>(Seconds{1} / poll_, 1) == 0;
  for (const auto& [id, handle] : parts_) {
    const bool failing = handle.failing_since < never;
    const bool due = handle.began ? also_running : handle.prepared || handle.control.start_signal;
    if (handle.control.stop || failing || due) check(id);
  }
  if (!parts_.empty()) poller_.set_after(poll_);
}

}  // namespace tutti::agent
