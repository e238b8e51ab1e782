#include "agent/backends/flock.hpp"

#include <sys/inotify.h>

#include <algorithm>
#include <cstring>

#include "agent/backends/plan.hpp"
#include "agent/shepherd/retry.hpp"
#include "core/model/text.hpp"
#include "core/net/log.hpp"

namespace tutti::agent {
namespace {

// Logs it, once. Returns whether it is too early to believe it.
bool bear_with(PartHandle& pen, const std::runtime_error& error) {
  if (pen.trouble != error.what()) write_log({LogLine::Level::warning, pen.id.key.job, "", error.what()});
  pen.trouble = error.what();
  const Instant now = net::wall_clock();
  pen.troubled_since = std::min(pen.troubled_since, now);
  const auto* failed_call = dynamic_cast<const std::system_error*>(&error);
  return failed_call != nullptr && now < pen.troubled_since + patience_for(failed_call->code());
}

// Throws if the file system cannot say.
bool has_folder(const PartHandle& pen) {
  const std::error_code error = pen.folder.probe();
  if (error && error != std::errc::no_such_file_or_directory)
    throw std::system_error(error, "cannot reach " + pen.folder.path().string());
  return !error;
}

// What was written earlier wins over what is repeated after a restart. A cue may have been retimed, and a
// grace counts from the first stop.
void recall_control(PartHandle& pen) {
  if (pen.control_read) return;
  const Control written = pen.folder.read<Control>().value_or(Control{});
  if (written.cue) pen.control.cue = written.cue;
  if (written.stop) pen.control.stop = written.stop;
  pen.control_read = true;
}

}  // namespace

ShepherdMonitor::ShepherdMonitor(const Surroundings& surroundings, Millis poll, Hooks hooks)
    : spool_(surroundings.spool),
      poll_(poll),
      hooks_(std::move(hooks)),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      poller_(surroundings.loop, [this] { on_poll(); }) {
  if (inotify_) {
    events_.emplace(surroundings.loop, inotify_.get(), [this] { on_file_events(); });
  } else {
    log_warning(
        "no inotify instance is left, so parts will start and end late; raise fs.inotify.max_user_instances");
  }
}

PartHandle& ShepherdMonitor::pen(const std::shared_ptr<const BookingSpec>& contract, std::size_t part) {
  const PartId id{contract->key, part};
  if (pens_.empty()) poller_.set_after(poll_);
  auto found = pens_.find(id);
  if (found == pens_.end()) {
    found = pens_.emplace(id, PartHandle{.id = id, .folder = spool_.folder(id)}).first;
    try {
      recall_control(found->second);
    } catch (const std::system_error& error) {
      bear_with(found->second, error);
    }
  }
  found->second.contract = contract;
  touched_.push_back(id);
  return found->second;
}

void ShepherdMonitor::note(const BackendCommand& order) {
  const BookingSpec& contract = *order.spec;
  if (const auto* prepare = std::get_if<command::Prepare>(&order.what)) {
    PartHandle& summoned = pen(order.spec, prepare->part);
    summoned.summoned = true;
    summoned.ready = false;
  } else if (const auto* start = std::get_if<command::Start>(&order.what)) {
    PartHandle& cued = pen(order.spec, start->part);
    if (!cued.control.cue) cued.control.cue = start->start_signal;  // or else it may have been retimed since
    cued.control_written = cued.over = false;
  } else if (const auto* stop = std::get_if<command::Stop>(&order.what)) {
    PartHandle& stopped = pen(order.spec, stop->part);
    if (!stopped.control.stop) stopped.control.stop = stop->grace;
    stopped.control_written = stopped.over = false;
  } else if (std::holds_alternative<command::Retime>(order.what)) {
    for (std::size_t part = 0; part < contract.parts.size(); ++part) {
      if (!pens_.contains({contract.key, part})) continue;
      PartHandle& retimed = pen(order.spec, part);
      if (retimed.control.cue) retimed.control.cue->end = contract.parts[part].interval.end;
      retimed.control_written = false;
    }
  } else if (std::holds_alternative<command::Dispose>(order.what)) {
    dispose(contract);
  }
}

std::vector<PartId> ShepherdMonitor::flush() {
  if (!std::exchange(swept_, true)) sweep();
  std::vector<PartId> touched = std::exchange(touched_, {});
  std::ranges::sort(touched);
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
  std::erase_if(touched, [this](const PartId& id) { return !pens_.contains(id); });
  for (const PartId& id : touched) look(id);
  return touched;
}

void ShepherdMonitor::sweep() {
  for (const PartId& id : spool_.folders()) {
    if (!pens_.contains(id)) spool_.remove(id);
  }
}

void ShepherdMonitor::dispose(const BookingSpec& contract) {
  for (std::size_t part = 0; part < contract.parts.size(); ++part) {
    const PartId id{contract.key, part};
    const auto disposed = pens_.extract(id);
    if (!disposed && swept_) continue;
    if (disposed) watched_.erase(disposed.mapped().watch);
    spool_.remove(id);
  }
}

void ShepherdMonitor::look(const PartId& id) {
  const auto found = pens_.find(id);
  if (found == pens_.end() || found->second.over) return;
  PartHandle& pen = found->second;
  if (pen.loss) return settle_loss(pen);
  try {
    attend(pen);
    if (!pen.loss) pen.troubled_since = never;
  } catch (const std::runtime_error& error) {
    // Where a command may be running, only its shepherd can say that it is over. The next poll tries again.
    if (!bear_with(pen, error) && !pen.control.cue) give_up(id, error.what());
  }
}

void ShepherdMonitor::attend(PartHandle& pen) {
  recall_control(pen);
  if (!has_folder(pen)) {
    // The claim went with the folder, so a part that may have begun must not get a new one.
    if (pen.control.cue || pen.control.stop) {
      return conclude(pen, {pen.id.key, event::Ended{pen.id.part,
                                                     {Ending::lost, {}, "its folder in the spool is gone"}}});
    }
    if (pen.account) return give_up(pen.id, "its folder in the spool is gone");
  }
  if (!pen.account) open(pen);
  if (pen.control.stop ? Visit(pen)->claim(Claim::withdrawn) : Visit(pen)->claimed() == Claim::withdrawn) {
    give_up(pen.id, pen.control.stop ? "" : "its shepherd was given up");
  }
  if (!pen.control_written) pen.folder.write(pen.control, *pen.account);
  pen.control_written = true;
  read_notes(pen);
  if (pen.ready && !pen.began && !Visit(pen)->read<Presence>())
    give_up(pen.id, "its shepherd left the barrier");
}

void ShepherdMonitor::open(PartHandle& pen) {
  const BookingSpec& contract = *pen.contract;
  std::optional<Account> account = find_account(contract.account);
  if (!account) throw std::runtime_error("there is no account " + excerpt(contract.account));
  if (!has_folder(pen)) {
    LaunchSpec plan = plan_for(contract, pen.id.part, *account);
    plan.log = spool_.make_log(contract.key.job, pen.part().name, *account);
    hooks_.adapt(plan, pen);
    pen.folder.create(plan, *account);
  }
  pen.account = std::move(account);
  pen.watch = ::inotify_add_watch(inotify_.get(), pen.folder.run().c_str(), IN_MOVED_TO | IN_DELETE);
  if (pen.watch >= 0) watched_[pen.watch] = pen.id;
}

void ShepherdMonitor::read_notes(PartHandle& pen) {
  if (pen.over) return;
  // Latest first, so that an outcome is never seen without the start before it.
  const std::optional<Outcome> outcome = Visit(pen)->read<Outcome>();
  const std::optional<Began> began = pen.began ? std::nullopt : Visit(pen)->read<Began>();
  if (pen.summoned && !pen.ready && !pen.control.cue && Visit(pen)->read<Presence>()) {
    pen.ready = true;
    hooks_.tell({pen.id.key, event::Ready{pen.id.part, ""}});
  }
  if (began) {
    pen.began = true;
    hooks_.tell({pen.id.key, event::Started{pen.id.part, began->at}});
  }
  if (outcome) conclude(pen, {pen.id.key, event::Ended{pen.id.part, *outcome}});
}

void ShepherdMonitor::give_up(const PartId& id, event::Lost loss) {
  const auto found = pens_.find(id);
  if (found == pens_.end() || found->second.over) return;
  PartHandle& pen = found->second;
  if (!pen.loss) pen.loss = std::move(loss);
  settle_loss(pen);
}

void ShepherdMonitor::settle_loss(PartHandle& pen) {
  const PartId id = pen.id;
  const auto [why, for_good, cause] = *pen.loss;
  std::optional<bool> withdrawn;
  std::string detail = why;
  try {
    // After a restart, trouble may have kept the folder from being opened, and it may hold an outcome.
    recall_control(pen);
    if (!pen.account && pen.control.cue && has_folder(pen)) open(pen);
    if (pen.account) {
      read_notes(pen);
      const Visit visit(pen);
      if (const std::string more = visit.complaint(); !why.empty() && !more.empty())
        detail += " (" + more + ")";
      withdrawn = visit->claim(Claim::withdrawn) && !pen.began;
    }
  } catch (const std::runtime_error& error) {
    if (bear_with(pen, error)) return;
  }
  if (pen.over) return;
  if (!pen.control.cue && !pen.control.stop)
    return conclude(pen, {id.key, event::Lost{detail, for_good, cause}});
  const bool unstarted = withdrawn.value_or(!pen.control.cue);
  conclude(pen, {id.key, event::Ended{id.part, {unstarted ? Ending::unstarted : Ending::lost, {}, detail}}});
}

void ShepherdMonitor::conclude(PartHandle& pen, BackendEvent news) {
  pen.over = true;
  pen.loss.reset();
  if (pen.began) spool_.renew_log(pen.id.key.job, pen.part().name);
  hooks_.tell(std::move(news));
}

void ShepherdMonitor::on_file_events() {
  const std::string events = read_up_to(inotify_.get(), 16384);
  inotify_event event{};
  for (std::size_t at = 0; at + sizeof event <= events.size(); at += sizeof event + event.len) {
    std::memcpy(&event, events.data() + at, sizeof event);
    if (const auto found = watched_.find(event.wd); found != watched_.end()) look(found->second);
  }
}

void ShepherdMonitor::on_poll() {
  // Only the barrier is urgent. A part that runs is looked at about once a second.
  const bool also_running = ++polls_ % std::max<std::int64_t>(Seconds{1} / poll_, 1) == 0;
  for (const auto& [id, pen] : pens_) {
    const bool troubled = pen.troubled_since < never;
    if (pen.control.stop || troubled || (pen.began ? also_running : pen.summoned || pen.control.cue))
      look(id);
  }
  if (!pens_.empty()) poller_.set_after(poll_);
}

}  // namespace tutti::agent
