#include "agent/backends/batch/batch.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "agent/backends/batch/steward.hpp"
#include "agent/backends/flock.hpp"

namespace tutti::agent {
namespace {

constexpr Millis spool_poll{100};

// With no cue this long after it was due, a shepherd gives its nodes back, even if the agent is gone.
constexpr Seconds shepherd_patience{120};

constexpr Seconds longest_inquest{1};

// Runs a steward's rounds on their own thread: when one is due, and at once when the wishes change.
class Errand {
 public:
  Errand(BatchSystem& scheduler, const Spool& spool, const BatchSettings& settings,
         std::function<void(Findings)> report)
      : steward_(scheduler, spool, settings),
        thread_([this, &scheduler, report = std::move(report)](const std::stop_token& stop) {
          scheduler.heed(stop);
          for (Instant again = never; await(again, stop);) {
            Findings findings = steward_.round(wishes_, scope_);
            again = findings.again;
            report(std::move(findings));
          }
        }) {}

  void wish(Wishes wishes) {
    const std::scoped_lock lock(mutex_);
    newer_ = std::move(wishes);
    changed_.notify_one();
  }

  void refresh(SiteRefresh what) {
    const std::scoped_lock lock(mutex_);
    asked_.load |= what.load;
    asked_.rules |= what.rules;
    changed_.notify_one();
  }

 private:
  bool await(Instant until, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto has_news = [this] { return newer_ || asked_.load || asked_.rules; };
    until >= never ? changed_.wait(lock, stop, has_news)
                   : changed_.wait_for(lock, stop, until - net::wall_clock(), has_news);
    scope_ = {.jobs = newer_.has_value(), .for_a_hold = asked_.load, .rules = asked_.rules};
    asked_ = {};
    if (newer_) wishes_ = *std::exchange(newer_, std::nullopt);
    return !stop.stop_requested();
  }

  Reconciler steward_;
  Wishes wishes_;
  SurveyScope scope_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Wishes> newer_;
  SiteRefresh asked_;
  std::jthread thread_;
};

class BatchBackend final : public Backend {
 public:
  BatchBackend(const Surroundings& surroundings, std::unique_ptr<BatchSystem> scheduler,
               const BatchSettings& settings)
      : listener_(surroundings.listener),
        scheduler_(std::move(scheduler)),
        settings_(settings),
        flock_(surroundings, spool_poll,
               {[this](LaunchSpec& plan, const PartHandle& pen) { adapt(plan, pen); },
                [this](BackendEvent news) { pass_on(std::move(news)); }}),
        publisher_(surroundings.loop, [this] { publish(); }),
        inquest_(surroundings.loop, [this] { close_inquests(); }),
        errand_(*scheduler_, surroundings.spool, settings,
                [this, &loop = surroundings.loop](Findings findings) {
                  loop.post([this, alive = std::weak_ptr(alive_), findings = std::move(findings)]() mutable {
                    if (!alive.expired()) take(std::move(findings));
                  });
                }) {}

  void carry_out(std::span<const BackendCommand> orders) override {
    for (const BackendCommand& order : orders) {
      note(order);
      flock_.note(order);
    }
    flock_.flush();
    if (!std::exchange(begun_, true)) publisher_.set_soon();
  }

  // The steward sweeps what it has not been told of, so it must have the wishes first.
  void refresh(SiteRefresh what) override {
    if (published_) errand_.refresh(what);
  }

 private:
  void note(const BackendCommand& order) {
    const BookingSpec& contract = *order.spec;
    if (const auto* secure = std::get_if<command::Secure>(&order.what)) {
      wishes_.try_emplace(contract.key,
                          DesiredBooking{order.spec, secure->replaces,
                                         std::vector<DesiredBooking::Part>(contract.parts.size())});
      for (std::size_t part = 0; part < contract.parts.size(); ++part) flock_.pen(order.spec, part);
    }
    const auto found = wishes_.find(contract.key);
    if (found == wishes_.end() || std::holds_alternative<command::Prepare>(order.what)) return;
    DesiredBooking& wish = found->second;
    wish.contract = order.spec;
    if (std::holds_alternative<command::Start>(order.what))
      return;  // the site has no part in that, and it is urgent

    publisher_.set_soon();
    if (const auto* stretch = std::get_if<command::Extend>(&order.what)) {
      ++wish.stretches;
      for (const std::size_t part : stretch->parts) wish.parts[part].kept_until = stretch->end;
    } else if (std::holds_alternative<command::Retime>(order.what)) {
      for (DesiredBooking::Part& part : wish.parts) part.kept_until = {};
    } else if (std::holds_alternative<command::Dispose>(order.what)) {
      std::erase_if(landing_, [&](const PartId& id) { return id.key == contract.key; });
      std::erase_if(handing_over_, [&](const BackendEvent& news) { return news.key == contract.key; });
      wishes_.erase(found);
    }
  }

  void publish() {
    for (auto& [key, wish] : wishes_) {
      for (std::size_t index = 0; index < wish.parts.size(); ++index) {
        const PartHandle& pen = flock_.pens().at({key, index});
        DesiredBooking::Part& part = wish.parts[index];
        part.kept_until = std::max(part.kept_until, wish.contract->parts[index].interval.end);
        part.arrived |= pen.ready || pen.control.cue.has_value();
        part.began = pen.began;
        part.over |= pen.over;
      }
    }
    errand_.wish(wishes_);
    published_ = true;
    for (BackendEvent& news : std::exchange(handing_over_, {})) tell_end(std::move(news));
  }

  // The ledger would dispose of a preempted part, whose job must keep its nodes until they can be taken over.
  void tell_end(BackendEvent news) {
    if (hands_nodes_over() && awaits_successor(wishes_, news.key))
      return handing_over_.push_back(std::move(news));
    listener_.on_event(std::move(news));
  }

  [[nodiscard]] bool hands_nodes_over() const {
    return settings_.reserve && scheduler_->admission_ends_reservation();
  }

  void adapt(LaunchSpec& plan, const PartHandle& pen) const {
    plan.remote = true;
    if (settings_.reserve) {
      plan.wait_until = pen.part().interval.start + shepherd_patience;
      plan.linger_if_stopped = hands_nodes_over();
      plan.linger =
          hands_nodes_over() && !close_followers(*pen.contract, pen.id.part, settings_, epilog_).empty();
    } else {
      plan.wait_at_most = settings_.idle_limit + pen.part().demand.offset + shepherd_patience;
    }
    scheduler_->adapt(plan, *pen.contract, pen.id.part);
  }

  // Where a part has landed, and why it was lost, are the scheduler's to say and not the user's shepherd's.
  void pass_on(BackendEvent news) {
    const auto* ready = std::get_if<event::Ready>(&news.what);
    const auto* ended = std::get_if<event::Ended>(&news.what);
    if (ready != nullptr && settings_.reserve && !is_spread(flock_.pens().at({news.key, ready->part}).part()))
      return listener_.on_event(std::move(news));
    publisher_.set_soon();
    if (ready != nullptr) {
      landing_.insert({news.key, ready->part});
    } else if (ended != nullptr && ended->outcome.ending == Ending::lost) {
      if (lost_.empty()) inquest_.set_after(longest_inquest);
      lost_[{news.key, ended->part}] = ended->outcome;
    } else if (ended != nullptr && ended->outcome.ending == Ending::stopped) {
      tell_end(std::move(news));
    } else {
      listener_.on_event(std::move(news));
    }
  }

  void close_inquests() {
    for (auto& [id, outcome] : std::exchange(lost_, {}))
      listener_.on_event({id.key, event::Ended{id.part, std::move(outcome)}});
  }

  void take(Findings findings) {
    if (findings.silence) listener_.on_site_unreachable(*findings.silence);
    if (findings.view) epilog_ = findings.view->epilog;
    if (findings.view) listener_.on_site_view(std::move(*findings.view));
    if (findings.fresh) listener_.on_site_confirmed();
    for (BackendEvent& news : findings.news) {
      if (const auto wish = wishes_.find(news.key);
          wish != wishes_.end() && std::holds_alternative<event::Secured>(news.what)) {
        wish->second.secured = true;
        if (hands_nodes_over() && !wish->second.replaces.empty()) publisher_.set_soon();
      }
      listener_.on_event(std::move(news));
    }
    for (const auto& [part, why, for_good, cause] : findings.failures)
      flock_.give_up(part, {why, for_good, cause});
    for (auto& [id, fate] : findings.fates) {
      if (const auto lost = lost_.extract(id))
        listener_.on_event(
            {id.key, event::Ended{id.part, {Ending::lost, lost.mapped().exit_code, std::move(fate)}}});
    }
    for (const auto& [id, hosts] : findings.landed) {
      if (landing_.erase(id) > 0 && !flock_.pens().at(id).over)
        listener_.on_event({id.key, event::Ready{id.part, hosts}});
    }
  }

  Listener& listener_;
  std::unique_ptr<BatchSystem> scheduler_;
  BatchSettings settings_;
  ShepherdMonitor flock_;
  Wishes wishes_;
  std::set<PartId> landing_;
  std::map<PartId, Outcome> lost_;  // until the site has said why
  std::vector<BackendEvent> handing_over_;
  bool begun_ = false;
  bool published_ = false;
  Seconds epilog_{0};

  net::Timer publisher_;
  net::Timer inquest_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // findings may wait in the loop when this is gone
  Errand errand_;
};

}  // namespace

std::unique_ptr<Backend> make_batch_backend(const Surroundings& surroundings,
                                            std::unique_ptr<BatchSystem> scheduler,
                                            const BatchSettings& settings) {
  return std::make_unique<BatchBackend>(surroundings, std::move(scheduler), settings);
}

}  // namespace tutti::agent
