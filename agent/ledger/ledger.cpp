#include "agent/ledger/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "agent/ledger/advertiser.hpp"
#include "agent/ledger/booking_table.hpp"
#include "agent/ledger/broker_session.hpp"
#include "agent/ledger/hold_gate.hpp"
#include "agent/ledger/hold_table.hpp"
#include "agent/ledger/message_checks.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "agent/ledger/probe_queue.hpp"
#include "agent/ledger/relayed_requests.hpp"
#include "agent/ledger/search_backlog.hpp"
#include "agent/ledger/stored_state.hpp"
#include "agent/ledger/victim_selection.hpp"
#include "core/model/error.hpp"
#include "core/model/variant.hpp"

namespace tutti::agent {
namespace {

// The nodes that the site has taken with no end in sight.
std::vector<std::pair<std::string, Time>> open_ended_load(const std::vector<SiteLoad>& load) {
  std::vector<std::pair<std::string, Time>> ranks;
  for (const SiteLoad& taken : load) {
    if (after(taken.interval.end, taken.cleanup) >= never)
      ranks.emplace_back(taken.ranks, taken.interval.start);
  }
  return ranks;
}

}  // namespace

class Ledger::Impl {
 public:
  Impl(LedgerSettings settings, StoredLedger ledger, std::uint64_t seed, RecordReader read_record)
      : settings_(std::move(settings)),
        stored_(std::move(ledger)),
        launches_(std::move(read_record)),
        broker_(settings_, seed) {
    broker_.last_seen = stored_.header.last_seen;
  }

  void receive(peer::BrokerFrame frame, Instant now) {
    begin(now);
    for (auto& message : broker_.admit(std::move(frame), now)) {
      if (auto* probe = std::get_if<peer::Probe>(&message); probe != nullptr && lacks_reservation(*probe))
        look_for_new_grants(*probe);
      if (const auto fault = check_message(message)) {
        refuse(message, *fault);
      } else if (!settings_.polled || !gate_.defers(message, now)) {
        act_on_or_queue(std::move(message));
      }
    }
  }

  void on_event(BackendEvent event, Instant now) {
    begin(now);
    bookings_.on_event(std::move(event), now);
  }

  void on_site_view(SiteView view, Instant now) {
    begin(now);
    site_problem_.reset();
    heard_of_site_ = true;
    const SiteView& old = calendar_.site();
    if (view == old) return;
    const bool new_graph = view.graph != old.graph;
    const bool new_rules = new_graph || view.rules != old.rules || view.topology != old.topology;
    if (new_rules || view.granted != old.granted || open_ended_load(view.load) != open_ended_load(old.load))
      advertiser_.capacity_added();
    if (new_graph || view.granted != old.granted) holds_.drop_all();
    calendar_.set_site(std::move(view), stored_.header.drains);
    if (new_graph) bookings_.add_all_to_calendar();
    note_calendar_change();
    if (!new_rules) return;
    for (const auto& [key, booking] : bookings_.all()) to_recheck_.insert(to_recheck_.end(), key);
    run_searches();
  }

  void on_site_confirmed(Instant now) { gate_.note_fresh_view(now); }

  void on_site_unreachable(std::string why, Instant now) {
    begin(now);
    site_problem_ = std::move(why);
    heard_of_site_ = true;
  }

  void answer_relay(Ticket ticket, decltype(peer::Relayed::reply) reply) {
    broker_.send(peer::Relayed{ticket, std::move(reply)}, client::largest_log_read);
  }

  void report_transfer(peer::TransferStatus status) {
    if (status.progress.rate > 0) advertiser_.set_staging_rate(status.progress.rate);
    broker_.send(std::move(status));
  }

  LedgerEffects step(Instant now) {
    begin(now);
    for (auto& message : gate_.take_due(now)) act_on_or_queue(std::move(message));
    run_searches();
    effects_.refresh.load = gate_.take_refresh_request();
    if (holds_.expire(now) || now >= next_block_end_) advertiser_.resources_freed();
    publish(bookings_.step(now));
    advertiser_.advertise(now);
    if (now >= forgotten_until_ + 2 * calendar_memory) {
      forgotten_until_ = this_second(now) - calendar_memory;
      calendar_.forget_before(forgotten_until_);
    }
    next_block_end_ = calendar_.next_block_end(this_second(now) + settings_.lead);
    if (next_block_end_ < never) next_block_end_ -= settings_.lead;
    effects_.wake = std::min({bookings_.wake(), holds_.wake(), gate_.wake(), Instant{next_block_end_}});
    if (has_searches_waiting()) effects_.wake = now;
    spent_at_last_step_ = calendar_.budget().spent();
    if (heard_of_site_) broker_.flush(now, effects_);
    return std::exchange(effects_, {});
  }

  [[nodiscard]] bool has_booking(BookingKey key) const {
    const Booking* booking = bookings_.find(key);
    if (booking != nullptr) return !booking->is_over();
    return std::ranges::find(stored_.bookings, key, &Booking::key) != stored_.bookings.end();
  }

  [[nodiscard]] Steps search_steps_spent() const { return calendar_.budget().spent(); }

 private:
  // How many jobs' latest starts are remembered for a broker that is restored from a backup. This reaches
  // back far enough for any backup that is worth restoring.
  static constexpr std::size_t starts_remembered = 50'000;

  // Notes the time. The first call also restores the stored bookings, which needs the time.
  void begin(Instant now) {
    now_ = now;
    for (Booking& booking : std::exchange(stored_.bookings, {})) {
      if (booking.spec->grace > settings_.included_grace) calendar_.set_grace(booking.spec->grace);
      launches_.restore(booking);
      bookings_.restore(std::move(booking), now);
    }
  }

  void refuse(const peer::ToAgent& message, std::string_view fault) {
    const std::string why = fmt::format("the agent cannot use the broker's message: {}", fault);
    log(LogLine::Level::warning, {}, why);
    if (auto refusal = refusal_of(message, why)) broker_.send(*std::move(refusal));
  }

  // The site may have granted the reservation since it was last read. A job that would be refused for the
  // lack cannot make do with a view that is even a moment old.
  void look_for_new_grants(peer::Probe& probe) {
    probe.wants_fresh_view = true;
    if (!probe.feasibility_only) return;
    gate_.forget_view();
    effects_.refresh.rules = true;
  }

  [[nodiscard]] bool lacks_reservation(const peer::Probe& probe) const {
    const auto& granted = calendar_.site().granted;
    const auto is_lacking = [&](const Demand& demand) {
      const std::string& name = demand.request.reservation;
      return !demand.as_if_granted &&
             (name.empty() ? granted.empty()
                           : std::ranges::count(granted, name, &GrantedReservation::name) == 0);
    };
    return settings_.granted && std::ranges::any_of(probe.questions, [&](const peer::Question& question) {
             return std::ranges::any_of(question.demands, is_lacking);
           });
  }

  void act_on_or_queue(peer::ToAgent message) {
    if (needs_search(message) || backlog_.has_booking_of(message)) {
      backlog_.add(std::move(message));
    } else {
      act_on(std::move(message));
    }
    run_searches();
  }

  [[nodiscard]] bool needs_search(const peer::ToAgent& message) const {
    if (const auto* commit = std::get_if<peer::Commit>(&message))
      return bookings_.find(commit->request.key) == nullptr && !holds_.covers(commit->request);
    return holds_one_of<peer::Hold, peer::FindVictims>(message);
  }

  [[nodiscard]] bool has_searches_waiting() const {
    return !backlog_.empty() || !probe_queue_.empty() || !to_recheck_.empty();
  }

  // Probes come after holds, because the broker plans each job around the holds that it sent before.
  void run_searches() {
    const Steps until = spent_at_last_step_ + calendar_.steps_for_a_search() / 4 + 1;
    while (has_searches_waiting() && calendar_.budget().spent() < until) {
      if (!backlog_.empty()) {
        act_on(backlog_.take());
      } else if (probe_queue_.empty()) {
        bookings_.recheck_feasibility(to_recheck_.extract(to_recheck_.begin()).value(), probes_);
      } else if (auto answered = probe_queue_.answer_some(until - calendar_.budget().spent(), now_)) {
        send_offer(answered->probe, std::move(answered->offer));
      }
    }
  }

  void act_on(peer::ToAgent message) {
    std::visit([this](auto& what) { on(std::move(what)); }, message);
  }

  void log(LogLine::Level level, std::optional<JobId> job, std::string text) {
    effects_.log.push_back({level, job, settings_.cluster, std::move(text)});
  }

  void on(const peer::Welcome& welcome) {
    if (!welcome.cluster.empty() && welcome.cluster != settings_.cluster) {
      log(LogLine::Level::warning, {},
          fmt::format("this key is enrolled as the cluster {}, which is the name that jobs must use",
                      welcome.cluster));
    }
    gate_.drop_all();
    backlog_.drop_all();
    probe_queue_.drop_all();
    holds_.drop_all();
    // Do what is due first, so that the report does not include a part that is about to be given up.
    publish(bookings_.step(now_), false);
    peer::Report report{.inventory = advertiser_.begin_session(now_),
                        .highest_job = stored_.header.highest_job};
    for (const auto& [key, booking] : bookings_.all()) {
      if (!booking.released) report.bookings.push_back(status_of(key));
    }
    if (welcome.behind) {
      for (const auto& [job, attempt] : stored_.started) report.started.push_back({job, attempt});
      log(LogLine::Level::warning, {},
          "this broker was restored from a backup, or is not the one that made the bookings here; they stay "
          "as they are until an administrator runs `tutti recover`");
    } else {
      log(LogLine::Level::info, {},
          fmt::format("joined the broker with {} bookings", report.bookings.size()));
    }
    broker_.send(std::move(report));
    effects_.has_joined = true;
  }

  void on(const peer::Reset&) {}

  void on(peer::Probe probe) { probe_queue_.add(std::move(probe)); }

  void send_offer(const peer::Probe& probe, peer::Offer offer) {
    for (std::size_t index = 0; const peer::Answer& answer : offer.answers) {
      if (probe.last_start == probe.questions[index++].from && answer.page.windows.empty())
        advertiser_.start_failed();
      effects_.refresh.rules |= probe.feasibility_only && answer.obstacle && !answer.exhausted;
      effects_.refresh.rules |= answer.obstacle && answer.obstacle->code == ReasonCode::no_reservation;
    }
    const auto is_for_whole_nodes = [](const peer::Answer& answer) { return !answer.whole_nodes.empty(); };
    if (probe.wants_calendar && std::ranges::any_of(offer.answers, is_for_whole_nodes))
      offer.calendar = calendar_.matcher().node_calendar();
    broker_.send(std::move(offer));
  }

  void on(peer::FindVictims request) {
    const BookingCalendar::ScopedRemoval removal(calendar_, request.replaces);
    std::optional<std::vector<BookingKey>> victims;
    calendar_.budget().finishes(calendar_.steps_for_a_search(), [&] {
      if (probes_.check_feasible(request.user, request.demands)) return;
      const auto demands = with_early_start(std::move(request.demands), request.start - request.kept_from);
      victims = choose_victims(calendar_, probes_, demands, request.kept_from, request.candidates,
                               request.bank_surpluses);
    });
    calendar_.budget().spend(std::ssize(request.candidates) * steps_to_lift_a_booking);
    broker_.send(
        peer::Victims{request.ticket, victims.has_value(), victims.value_or(std::vector<BookingKey>{})});
  }

  void on(peer::Hold hold) {
    if (site_problem_ || bookings_.find(hold.request.key) != nullptr) {
      return broker_.send(peer::Held{hold.ticket,
                                     site_problem_.value_or("that attempt is committed already"),
                                     {},
                                     site_problem_ ? ReasonCode::cluster_down : ReasonCode::site_refused});
    }
    broker_.send(holds_.add(std::move(hold), now_));
    advertiser_.resources_taken();
  }

  // The replaced bookings go and the new booking comes in one step, and so in one transaction.
  void on(peer::Commit commit) {
    const BookingKey key = commit.request.key;
    if (bookings_.find(key) != nullptr) return broker_.send(status_of(key));
    // A booking that is not secured yet has still to take its nodes over from those that it replaced.
    std::set<BookingKey> inherited;
    for (const BookingKey replaced : commit.request.replaces) {
      if (const Booking* earlier = bookings_.find(replaced); earlier != nullptr && !earlier->secured)
        inherited.insert(earlier->replaces.begin(), earlier->replaces.end());
      bookings_.supersede(replaced, commit.grace, now_);
    }

    auto committed = holds_.commit_booking(std::move(commit), now_);
    if (auto* obstacle = std::get_if<peer::Obstacle>(&committed)) {
      log(LogLine::Level::warning, key.job, "refused a commit: " + obstacle->text);
      return broker_.send(peer::BookingStatus{.key = key, .problem = std::move(obstacle->text)});
    }
    std::ranges::copy(inherited, std::back_inserter(std::get<Booking>(committed).replaces));
    if (settings_.durable) launches_.add(std::get<Booking>(committed), effects_.writes);
    bookings_.add(std::get<Booking>(std::move(committed)));
    stored_.header.highest_job = std::max(stored_.header.highest_job, key.job);
    advertiser_.resources_taken();
  }

  void on(const peer::Go& go) { bookings_.go(go); }
  void on(const peer::Stop& stop) { bookings_.stop(stop, now_); }
  void on(const peer::Extend& extend) { bookings_.extend(extend, probes_); }
  void on(const peer::Retime& retime) { bookings_.retime(retime); }

  void on(const peer::Release& release) {
    if (holds_.drop(release.key)) advertiser_.resources_freed();
    bookings_.release(release.key, release.grace, now_);
  }

  // A folder is cleaned up under the account that made it, whatever has become of its user.
  void on(peer::Transfer transfer) {
    if (transfer.step == peer::TransferStep::clean_up)
      return effects_.transfers.push_back({std::move(transfer)});
    if (!settings_.streams.scratch) return refuse(transfer, "its file sets no scratch");
    const std::string* account = account_of(transfer.part.user);
    if (account == nullptr) return refuse(transfer, "the user has no account here");
    effects_.transfers.push_back({std::move(transfer), *account});
  }

  void on(const peer::Attach& attach) {
    const Booking* booking = bookings_.find(attach.key);
    const auto index = booking != nullptr ? booking->index_of(attach.part) : std::nullopt;
    if (index && settings_.streams.interactive) effects_.to_attach.emplace_back(attach.key, *index);
  }

  void on(const peer::Relay& relay) {
    try {
      std::visit([&](const auto& request) { serve(relay, request); }, relay.request);
    } catch (const InputError& error) {
      answer_relay(relay.ticket,
                   client::Refusal{.text = fmt::format("cluster {}: {}", settings_.cluster, error.what())});
    }
  }

  void serve(const peer::Relay& relay, const client::ReadLog& read) {
    const std::string* account = account_of(relay.user);
    if (account == nullptr)
      throw InputError(fmt::format("the user {} no longer has an account there", relay.user));
    effects_.log_reads.push_back({relay.ticket, read.job, read.part, *account, read.offset, read.attempt});
  }

  void serve(const peer::Relay& relay, const client::ListBookings& list) {
    answer_relay(relay.ticket, list_bookings(settings_.cluster, holds_, bookings_, calendar_, list));
  }

  void serve(const peer::Relay& relay, const client::Drain& request) {
    require_site();
    answer_relay(relay.ticket, drain(request, calendar_, stored_.header.drains, now_));
    if (!request.dry_run) apply_drains();
  }

  void serve(const peer::Relay& relay, const client::Resume& request) {
    require_site();
    answer_relay(relay.ticket, resume(request, calendar_, stored_.header.drains));
    apply_drains();
  }

  // Null if the user has no account, or is refused despite it.
  [[nodiscard]] const std::string* account_of(const std::string& user) const {
    const auto account = settings_.accounts.find(user);
    return account == settings_.accounts.end() || settings_.forbidden.contains(user) ? nullptr
                                                                                     : &account->second;
  }

  void require_site() const {
    if (!calendar_.knows_site()) throw InputError("its scheduler has not answered yet; try again");
  }

  void apply_drains() {
    calendar_.set_site(calendar_.site(), stored_.header.drains);
    header_changed_ = true;
    advertiser_.capacity_added();
    note_calendar_change();
  }

  void note_calendar_change() {
    bookings_.check_for_conflicts();
    advertiser_.resources_freed();
  }

  [[nodiscard]] peer::BookingStatus status_of(BookingKey key) const {
    const Booking* booking = bookings_.find(key);
    if (booking == nullptr) return {.key = key, .problem = "the agent has no such booking"};
    peer::BookingStatus status{key, booking->secured, booking->problem,         booking->permanent,
                               {},  booking->cause,   booking->spec->idle_limit};
    for (const PartRecord& part : booking->parts) status.parts.push_back(part.status);
    return status;
  }

  void publish(BookingTable::StepChanges changes, bool report = true) {
    if (changes.freed) advertiser_.resources_freed();
    std::ranges::move(changes.commands, std::back_inserter(effects_.commands));
    if (settings_.durable) store(changes);
    if (!report) return;
    for (const BookingKey key : changes.to_report) broker_.send(status_of(key));
    for (peer::Held& extension : changes.extensions) broker_.send(std::move(extension));
  }

  void store(const BookingTable::StepChanges& changes) {
    auto& writes = effects_.writes;
    for (const BookingKey key : changes.to_store) {
      const Booking* booking = bookings_.find(key);
      writes.push_back(booking_record(key, booking));
      if (booking == nullptr) launches_.erase(key, writes);
    }
    for (const auto [job, attempt] : changes.signalled) {
      writes.push_back(started_record(job, stored_.started[job] = attempt));
      log(LogLine::Level::info, job, "go");
      if (stored_.started.size() <= starts_remembered) continue;
      writes.push_back(started_record(stored_.started.extract(stored_.started.begin()).key(), std::nullopt));
    }
    header_changed_ |= broker_.last_seen.incarnation != stored_.header.last_seen.incarnation;
    if (std::exchange(header_changed_, false) || !changes.to_store.empty()) {
      stored_.header.last_seen = broker_.last_seen;
      writes.push_back(header_record(stored_.header));
    }
  }

  const LedgerSettings settings_;
  StoredLedger stored_;
  StoredLaunches launches_;
  BrokerSession broker_;
  HoldGate gate_;
  BookingCalendar calendar_{settings_};
  ProbeHandler probes_{settings_, calendar_};
  HoldTable holds_{settings_, calendar_, probes_};
  BookingTable bookings_{settings_, calendar_};

  SearchBacklog backlog_;
  ProbeQueue probe_queue_{calendar_, probes_};
  std::set<BookingKey> to_recheck_;  // bookings that have not been checked against the site's new rules
  Steps spent_at_last_step_ = 0;

  Instant now_{};
  LedgerEffects effects_;
  bool header_changed_ = false;
  bool heard_of_site_ = false;
  std::optional<std::string> site_problem_;
  Advertiser advertiser_{settings_, calendar_, stored_.header.drains, site_problem_, broker_};
  Time next_block_end_ = never;
  Time forgotten_until_{};
};

Ledger::Ledger(LedgerSettings settings, std::span<const Record> stored, std::uint64_t seed,
               RecordReader read_record)
    : impl_(std::make_unique<Impl>(std::move(settings), read_stored_ledger(stored), seed,
                                   std::move(read_record))) {}
Ledger::~Ledger() = default;

void Ledger::receive(peer::BrokerFrame frame, Instant now) { impl_->receive(std::move(frame), now); }
void Ledger::on_event(BackendEvent event, Instant now) { impl_->on_event(std::move(event), now); }
void Ledger::on_site_view(SiteView view, Instant now) { impl_->on_site_view(std::move(view), now); }
void Ledger::on_site_confirmed(Instant now) { impl_->on_site_confirmed(now); }
void Ledger::on_site_unreachable(std::string why, Instant now) {
  impl_->on_site_unreachable(std::move(why), now);
}
LedgerEffects Ledger::step(Instant now) { return impl_->step(now); }
void Ledger::report_transfer(peer::TransferStatus status) { impl_->report_transfer(std::move(status)); }
bool Ledger::has_booking(BookingKey key) const { return impl_->has_booking(key); }
Steps Ledger::search_steps_spent() const { return impl_->search_steps_spent(); }

void Ledger::finish_log_read(Ticket ticket, std::variant<client::Refusal, client::Log> result) {
  std::visit([&](auto& reply) { impl_->answer_relay(ticket, std::move(reply)); }, result);
}

}  // namespace tutti::agent
