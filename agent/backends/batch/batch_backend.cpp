#include "agent/backends/batch/batch_backend.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "agent/backends/batch/booking_schedule.hpp"
#include "agent/backends/batch/reconciler_thread.hpp"
#include "agent/backends/shepherd_monitor.hpp"

namespace tutti::agent {
namespace {

constexpr Millis shepherd_poll{100};

// A shepherd that has had no start signal this long after it was due exits. That frees its nodes
// even if the agent is gone. The signal may be due a grace late, if the part follows a job that uses its own.
constexpr Seconds start_signal_timeout{120};

// How long the report of a lost part waits for the batch system to say why its job ended.
constexpr Seconds longest_wait_for_end_reason{1};

// Runs on the event loop's thread. It keeps the desired state for the reconciler, and merges what the
// reconciler and the shepherds report into the events for the ledger.
class BatchBackend final : public Backend {
 public:
  BatchBackend(const BackendContext& context, std::unique_ptr<BatchSystem> batch_system,
               const BatchSettings& settings)
      : listener_(context.listener),
        batch_system_(std::move(batch_system)),
        settings_(settings),
        monitor_(context.loop, context.channel, shepherd_poll,
                 {[this](LaunchSpec& spec, const PartHandle& handle) { customize_launch(spec, handle); },
                  [this](BackendEvent event) { on_shepherd_event(std::move(event)); },
                  [this](const PartHandle& handle) { supervise(handle); }}),
        publisher_(context.loop, [this] { publish(); }),
        loss_timer_(context.loop, [this] { report_unexplained_losses(); }),
        reconciler_thread_(
            *batch_system_, context.channel, context.marks, settings,
            [this, &loop = context.loop](ReconcileResult result) {
              loop.post([this, alive = std::weak_ptr(alive_), result = std::move(result)]() mutable {
                if (!alive.expired()) on_reconciled(std::move(result));
              });
            }) {}

  void apply(std::span<const BackendCommand> commands) override {
    for (const BackendCommand& command : commands) {
      update_desired_state(command);
      monitor_.accept(command);
    }
    monitor_.flush();
    if (!std::exchange(begun_, true)) publisher_.set_soon();
  }

  // The reconciler removes whatever is not in the desired state, so it must not run before it has that.
  void refresh(SiteRefresh what) override {
    if (published_) reconciler_thread_.refresh(what);
  }

 private:
  void update_desired_state(const BackendCommand& command) {
    const BookingSpec& booking = *command.spec;
    if (const auto* secure = std::get_if<command::Secure>(&command.what)) {
      desired_state_.try_emplace(booking.key,
                                 DesiredBooking{command.spec, secure->replaces,
                                                std::vector<DesiredBooking::Part>(booking.parts.size())});
      for (std::size_t part = 0; part < booking.parts.size(); ++part) monitor_.track(command.spec, part);
    }
    const auto found = desired_state_.find(booking.key);
    if (found == desired_state_.end() || std::holds_alternative<command::Prepare>(command.what)) return;
    DesiredBooking& desired = found->second;
    desired.spec = command.spec;
    if (std::holds_alternative<command::Start>(command.what))
      return;  // a go is urgent, and changes nothing in the batch system

    publisher_.set_soon();
    if (const auto* extend = std::get_if<command::Extend>(&command.what)) {
      if (auto refusal = monitor_.prepare_extension(booking.key, *extend))
        return listener_.on_event({booking.key, event::Extended{std::move(refusal)}});
      ++desired.extensions;
      for (const std::size_t part : extend->parts) desired.parts[part].kept_until = extend->end;
    } else if (std::holds_alternative<command::Retime>(command.what)) {
      for (DesiredBooking::Part& part : desired.parts) part.kept_until = {};
    } else if (std::holds_alternative<command::Dispose>(command.what)) {
      std::erase_if(awaiting_hosts_, [&](const PartId& id) { return id.key == booking.key; });
      std::erase_if(handing_over_, [&](const BackendEvent& event) { return event.key == booking.key; });
      desired_state_.erase(found);
    }
  }

  // Hands the reconciler the desired state, with the latest that the shepherds have reported. A job must not
  // be submitted before its part is in the channel, and the monitor catches up a little at each turn.
  void publish() {
    if (monitor_.is_behind()) return publisher_.set_soon();
    for (auto& [key, desired] : desired_state_) {
      for (std::size_t index = 0; index < desired.parts.size(); ++index) {
        const PartHandle& handle = monitor_.parts().at({key, index});
        DesiredBooking::Part& part = desired.parts[index];
        part.kept_until = std::max(part.kept_until, desired.spec->parts[index].interval.end);
        part.shepherd_seen |= handle.ready || handle.control.start_signal.has_value();
        part.began = handle.began;
        part.over |= handle.over;
      }
    }
    reconciler_thread_.set_desired_state(desired_state_);
    published_ = true;
    for (BackendEvent& event : std::exchange(handing_over_, {})) report_stopped(std::move(event));
  }

  void supervise(const PartHandle& handle) {
    const auto desired = desired_state_.find(handle.id.key);
    if (!handle.overdue || desired == desired_state_.end()) return;
    if (!std::exchange(desired->second.parts[handle.id.part].overdue, true)) publisher_.set_soon();
  }

  // Holds back the end of a preempted part until its successor is secured. The ledger would answer the end
  // with Dispose, but the part's batch job must keep its nodes until they can be taken over.
  void report_stopped(BackendEvent event) {
    const auto desired = desired_state_.find(event.key);
    if (desired != desired_state_.end() &&
        hands_nodes_over(*desired->second.spec, *batch_system_, settings_) &&
        awaits_successor(desired_state_, event.key))
      return handing_over_.push_back(std::move(event));
    listener_.on_event(std::move(event));
  }

  void customize_launch(LaunchSpec& spec, const PartHandle& handle) const {
    spec.remote = true;
    if (settings_.reserve) {
      spec.wait_until = handle.part().interval.start + handle.booking->grace + start_signal_timeout;
      spec.linger_if_stopped = hands_nodes_over(*handle.booking, *batch_system_, settings_);
      spec.linger = batch_system_->admission_ends_reservation() &&
                    !close_followers(*handle.booking, handle.id.part, settings_, epilog_).empty();
    } else {
      if (handle.part().demand.offset == Seconds{0} && spec.workdir_due < never) spec.workdir_due = {};
      spec.wait_at_most = handle.booking->idle_limit.value_or(settings_.idle_limit) +
                          handle.part().demand.offset + start_signal_timeout;
    }
    batch_system_->customize_launch(spec, *handle.booking, handle.id.part);
  }

  // Only the batch system can be trusted to say which hosts a part got and why it was lost, because the
  // shepherd runs as the user. Events that need either fact wait for the reconciler.
  void on_shepherd_event(BackendEvent event) {
    const auto* ready = std::get_if<event::Ready>(&event.what);
    const auto* ended = std::get_if<event::Ended>(&event.what);
    if (ready != nullptr && settings_.reserve &&
        !may_get_fewer_nodes(monitor_.parts().at({event.key, ready->part}).part()))
      return listener_.on_event(std::move(event));
    publisher_.set_soon();
    if (ready != nullptr) {
      awaiting_hosts_.insert({event.key, ready->part});
    } else if (ended != nullptr && ended->outcome.ending == Ending::lost) {
      if (lost_.empty()) loss_timer_.set_after(longest_wait_for_end_reason);
      lost_[{event.key, ended->part}] = ended->outcome;
    } else if (ended != nullptr && ended->outcome.ending == Ending::stopped) {
      report_stopped(std::move(event));
    } else {
      listener_.on_event(std::move(event));
    }
  }

  void report_unexplained_losses() {
    for (auto& [id, outcome] : std::exchange(lost_, {}))
      listener_.on_event({id.key, event::Ended{id.part, std::move(outcome)}});
  }

  void on_reconciled(ReconcileResult result) {
    if (result.site_error) listener_.on_site_unreachable(*result.site_error);
    if (result.view) epilog_ = result.view->epilog;
    if (result.view) listener_.on_site_view(std::move(*result.view));
    if (result.fresh) listener_.on_site_confirmed();
    for (BackendEvent& event : result.events) {
      if (const auto desired = desired_state_.find(event.key);
          desired != desired_state_.end() && std::holds_alternative<event::Secured>(event.what)) {
        desired->second.secured = true;
        if (!desired->second.replaces.empty()) publisher_.set_soon();
      }
      listener_.on_event(std::move(event));
    }
    for (const auto& [part, why, permanent, cause] : result.failures)
      monitor_.give_up(part, {why, permanent, cause});
    for (auto& [id, end_reason] : result.end_reasons) {
      if (const auto lost = lost_.extract(id))
        listener_.on_event(
            {id.key, event::Ended{id.part, {Ending::lost, lost.mapped().exit_code, std::move(end_reason)}}});
    }
    for (const auto& [id, hosts] : result.allocated_hosts) {
      if (awaiting_hosts_.erase(id) > 0 && !monitor_.parts().at(id).over)
        listener_.on_event({id.key, event::Ready{id.part, hosts}});
    }
  }

  BackendListener& listener_;
  std::unique_ptr<BatchSystem> batch_system_;
  BatchSettings settings_;
  ShepherdMonitor monitor_;
  DesiredState desired_state_;
  // Events that are held back.
  std::set<PartId> awaiting_hosts_;
  std::map<PartId, Outcome> lost_;  // until the batch system has said why
  std::vector<BackendEvent> handing_over_;
  bool begun_ = false;
  bool published_ = false;
  Seconds epilog_{0};

  net::Timer publisher_;
  net::Timer loss_timer_;
  // A result may still be queued in the event loop after this object has been destroyed.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  ReconcilerThread reconciler_thread_;
};

}  // namespace

std::unique_ptr<Backend> make_batch_backend(const BackendContext& context,
                                            std::unique_ptr<BatchSystem> batch_system,
                                            const BatchSettings& settings) {
  return std::make_unique<BatchBackend>(context, std::move(batch_system), settings);
}

}  // namespace tutti::agent
