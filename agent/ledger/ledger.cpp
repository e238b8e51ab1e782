#include "agent/ledger/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/ledger/bookings.hpp"
#include "agent/ledger/broker_session.hpp"
#include "agent/ledger/hold_gate.hpp"
#include "agent/ledger/holds.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "agent/ledger/relayed_requests.hpp"
#include "agent/ledger/stored_state.hpp"
#include "agent/ledger/victim_selection.hpp"
#include "core/model/error.hpp"

namespace tutti::agent {

namespace {

// The nodes that the site has taken with no end in sight.
std::vector<std::pair<std::string, Time>> lasting(const std::vector<SiteLoad>& load) {
  std::vector<std::pair<std::string, Time>> ranks;
  for (const SiteLoad& taken : load) {
    if (after(taken.interval.end, taken.cleanup) >= never)
      ranks.emplace_back(taken.ranks, taken.interval.start);
  }
  return ranks;
}

}  // namespace

class Ledger::Machine {
 public:
  Machine(LedgerSettings settings, LedgerArchive archive, std::uint64_t seed)
      : settings_(std::move(settings)), archive_(std::move(archive)), uplink_(settings_.heartbeat, seed) {
    uplink_.last_seen = archive_.header.last_seen;
  }

  void receive(peer::BrokerFrame frame, Instant now) {
    begin(now);
    for (auto& message : uplink_.admit(std::move(frame), now)) {
      if (!settings_.polled || !gate_.keeps(message, now)) act_on(std::move(message));
    }
  }

  void on_event(BackendEvent news, Instant now) {
    begin(now);
    bookings_.on_event(std::move(news), now);
  }

  void on_site_view(SiteView view, Instant now) {
    begin(now);
    site_trouble_.reset();
    heard_of_site_ = true;
    const SiteView& old = diary_.site();
    if (view == old) return;
    const bool new_graph = view.graph != old.graph;
    const bool new_rules = new_graph || view.rules != old.rules || view.topology != old.topology;
    widened_ |= new_rules || lasting(view.load) != lasting(old.load);
    if (new_graph) holds_.drop_all();
    diary_.set_site(std::move(view), archive_.header.drains);
    if (new_graph) bookings_.enter_all_in_diary();
    if (new_rules) bookings_.vet_again(desk_);
    calendar_reshaped();
  }

  void on_site_confirmed(Instant now) { gate_.note_fresh_view(now); }

  void on_site_unreachable(std::string why, Instant now) {
    begin(now);
    site_trouble_ = std::move(why);
    heard_of_site_ = true;
  }

  void answer_relay(Ticket ticket, decltype(peer::Relayed::reply) reply) {
    uplink_.send(peer::Relayed{ticket, std::move(reply)}, client::largest_log_read);
  }

  LedgerEffects step(Instant now) {
    begin(now);
    for (auto& message : gate_.take_due(now)) act_on(std::move(message));
    effects_.refresh.load = gate_.take_request();
    gained_ |= holds_.expire(now);
    gained_ |= now >= next_relief_;
    publish(bookings_.step(now));
    advertise();
    if (now >= forgotten_until_ + 2 * calendar_memory) {
      forgotten_until_ = this_second(now) - calendar_memory;
      diary_.forget_before(forgotten_until_);
    }
    next_relief_ = diary_.next_relief(this_second(now) + settings_.lead);
    if (next_relief_ < never) next_relief_ -= settings_.lead;
    effects_.wake = std::min({bookings_.wake(), holds_.wake(), gate_.wake(), Instant{next_relief_}});
    if (heard_of_site_) uplink_.flush(now, effects_);
    return std::exchange(effects_, {});
  }

  [[nodiscard]] bool has_booking(BookingKey key) const {
    const Booking* booking = bookings_.find(key);
    if (booking != nullptr) return !booking->is_over();
    return std::ranges::find(archive_.bookings, key, &Booking::key) != archive_.bookings.end();
  }

 private:
  // Enough for any backup worth restoring.
  static constexpr std::size_t starts_remembered = 50'000;

  void begin(Instant now) {
    now_ = now;
    for (Booking& booking : std::exchange(archive_.bookings, {})) {
      if (booking.spec->grace > settings_.included_grace) diary_.set_grace(booking.spec->grace);
      bookings_.restore(std::move(booking), now);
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
    holds_.drop_all();
    // The report must not tell of anything that is about to be given up.
    publish(bookings_.step(now_), false);
    peer::Report report{.inventory = *(advertised_ = inventory()),
                        .highest_job = archive_.header.highest_job};
    for (const auto& [key, booking] : bookings_.all()) {
      if (!booking.released) report.bookings.push_back(status_of(key));
    }
    if (welcome.behind) {
      for (const auto& [job, attempt] : archive_.started) report.started.push_back({job, attempt});
      log(LogLine::Level::warning, {},
          "this broker was restored from a backup, or is not the one that made the bookings here; they stay "
          "as they are until an administrator runs `tutti recover`");
    } else {
      log(LogLine::Level::info, {},
          fmt::format("joined the broker with {} bookings", report.bookings.size()));
    }
    uplink_.send(std::move(report));
    gained_ = widened_ = true;
  }

  void on(const peer::Reset&) {}

  void on(peer::Probe probe) {
    diary_.set_grace(probe.grace);
    BookingCalendar::Lift lift(diary_, probe.replaces);
    lift.leave_epilogs(now_);
    peer::Offer offer{probe.ticket};
    for (peer::Question& question : probe.questions) {
      const Time from = question.from;
      const auto& answer = offer.answers.emplace_back(desk_.answer(probe, std::move(question), now_));
      room_wanted_ |= probe.last_start == from && answer.page.windows.empty();
      effects_.refresh.rules |= probe.feasibility_only && answer.obstacle.has_value();
    }
    uplink_.send(std::move(offer));
  }

  void on(peer::FindVictims request) {
    const BookingCalendar::Lift lift(diary_, request.replaces);
    std::optional<std::vector<BookingKey>> victims;
    if (!desk_.vet(request.user, request.demands)) {
      const auto demands = with_early_start(std::move(request.demands), request.start - request.kept_from);
      victims = choose_evictions(diary_, desk_, demands, request.kept_from, request.candidates,
                                 request.bank_surpluses);
    }
    uplink_.send(
        peer::Victims{request.ticket, victims.has_value(), victims.value_or(std::vector<BookingKey>{})});
  }

  void on(peer::Hold hold) {
    if (site_trouble_ || bookings_.find(hold.request.key) != nullptr) {
      return uplink_.send(
          peer::Held{hold.ticket, site_trouble_.value_or("that attempt is committed already")});
    }
    uplink_.send(holds_.take(std::move(hold), now_));
    room_changed_ = true;
  }

  // The swap is one step, and so one transaction.
  void on(peer::Commit commit) {
    const BookingKey key = commit.request.key;
    if (bookings_.find(key) != nullptr) return uplink_.send(status_of(key));
    for (const BookingKey replaced : commit.request.replaces)
      bookings_.supersede(replaced, commit.grace, now_);

    auto redeemed = holds_.redeem(std::move(commit), now_);
    if (auto* obstacle = std::get_if<peer::Obstacle>(&redeemed)) {
      log(LogLine::Level::warning, key.job, "refused a commit: " + obstacle->text);
      return uplink_.send(peer::Status{.key = key, .problem = std::move(obstacle->text)});
    }
    bookings_.add(std::get<Booking>(std::move(redeemed)));
    archive_.header.highest_job = std::max(archive_.header.highest_job, key.job);
    room_changed_ = true;
  }

  void on(const peer::Go& go) { bookings_.go(go); }
  void on(const peer::Stop& stop) { bookings_.stop(stop, now_); }
  void on(const peer::Extend& extend) { bookings_.extend(extend, desk_); }
  void on(const peer::Retime& retime) { bookings_.retime(retime); }

  void on(const peer::Release& release) {
    gained_ |= holds_.drop(release.key);
    bookings_.release(release.key, release.grace, now_);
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
    const auto account = settings_.accounts.find(relay.user);
    if (account == settings_.accounts.end() || settings_.forbidden.contains(relay.user)) {
      throw InputError(fmt::format("the user {} no longer has an account there", relay.user));
    }
    effects_.log_reads.push_back({relay.ticket, read.job, read.part, account->second, read.offset});
  }

  void serve(const peer::Relay& relay, const client::ListBookings& list) {
    answer_relay(relay.ticket, list_bookings(settings_.cluster, holds_, bookings_, diary_, list));
  }

  void serve(const peer::Relay& relay, const client::Drain& request) {
    require_site();
    answer_relay(relay.ticket, drain(request, diary_, archive_.header.drains, now_));
    if (!request.dry_run) apply_drains();
  }

  void serve(const peer::Relay& relay, const client::Resume& request) {
    require_site();
    answer_relay(relay.ticket, resume(request, diary_, archive_.header.drains));
    apply_drains();
  }

  void require_site() const {
    if (!diary_.knows_site()) throw InputError("its scheduler has not answered yet; try again");
  }

  void apply_drains() {
    diary_.set_site(diary_.site(), archive_.header.drains);
    header_changed_ = widened_ = true;
    calendar_reshaped();
  }

  void calendar_reshaped() {
    bookings_.check_for_conflicts();
    gained_ = true;
  }

  [[nodiscard]] peer::Status status_of(BookingKey key) const {
    const Booking* booking = bookings_.find(key);
    if (booking == nullptr) return {.key = key, .problem = "the agent has no such booking"};
    peer::Status status{key, booking->secured, booking->problem, booking->permanent, {}, booking->cause};
    for (const PartRecord& part : booking->parts) status.parts.push_back(part.status);
    return status;
  }

  [[nodiscard]] peer::Inventory inventory() const {
    peer::Inventory inventory{settings_.backend, settings_.guarantee,  {},
                              settings_.lead,    settings_.idle_limit, diary_.spacing()};
    if (diary_.knows_site()) inventory.size = diary_.matcher().graph().size();
    for (const DrainView& drain : archive_.header.drains) {
      if (drain.interval.end > now_) inventory.drains.push_back(drain);
    }
    inventory.problem = site_trouble_;
    inventory.epilog = diary_.site().epilog;
    inventory.boot = diary_.site().boot;
    return inventory;
  }

  void publish(Bookings::Changes changes, bool report = true) {
    gained_ |= changes.gained;
    std::ranges::move(changes.orders, std::back_inserter(effects_.commands));
    if (settings_.durable) store(changes);
    if (!report) return;
    for (const BookingKey key : changes.to_report) uplink_.send(status_of(key));
    for (peer::Held& extension : changes.extensions) uplink_.send(std::move(extension));
  }

  void store(const Bookings::Changes& changes) {
    auto& writes = effects_.writes;
    for (const BookingKey key : changes.to_store) writes.push_back(booking_record(key, bookings_.find(key)));
    for (const auto [job, attempt] : changes.cued) {
      writes.push_back(started_record(job, archive_.started[job] = attempt));
      log(LogLine::Level::info, job, "go");
      if (archive_.started.size() <= starts_remembered) continue;
      writes.push_back(
          started_record(archive_.started.extract(archive_.started.begin()).key(), std::nullopt));
    }
    header_changed_ |= uplink_.last_seen.incarnation != archive_.header.last_seen.incarnation;
    if (std::exchange(header_changed_, false) || !changes.to_store.empty()) {
      archive_.header.last_seen = uplink_.last_seen;
      writes.push_back(header_record(archive_.header));
    }
  }

  // After a booking the room last told is still an upper bound, so it is told again only when that misleads.
  void advertise() {
    if (auto current = inventory(); current != advertised_) uplink_.send(*(advertised_ = std::move(current)));
    if (diary_.knows_site() && (gained_ || (room_wanted_ && room_changed_))) {
      uplink_.send(peer::FreeResources{diary_.matcher().vacancy(next_second(now_) + settings_.lead), gained_,
                                       widened_});
      room_changed_ = false;
    }
    gained_ = widened_ = room_wanted_ = false;
  }

  const LedgerSettings settings_;
  LedgerArchive archive_;
  Uplink uplink_;
  HoldGate gate_;
  BookingCalendar diary_{settings_};
  ProbeHandler desk_{settings_, diary_};
  Holds holds_{settings_, diary_, desk_};
  Bookings bookings_{settings_, diary_};

  Instant now_{};
  LedgerEffects effects_;
  bool header_changed_ = false;
  bool heard_of_site_ = false;
  std::optional<std::string> site_trouble_;
  std::optional<peer::Inventory> advertised_;
  bool gained_ = false;
  bool widened_ = false;
  bool room_changed_ = false;
  bool room_wanted_ = false;
  Time next_relief_ = never;
  Time forgotten_until_{};
};

Ledger::Ledger(LedgerSettings settings, std::span<const Record> stored, std::uint64_t seed)
    : machine_(std::make_unique<Machine>(std::move(settings), read_archive(stored), seed)) {}
Ledger::~Ledger() = default;

void Ledger::receive(peer::BrokerFrame frame, Instant now) { machine_->receive(std::move(frame), now); }
void Ledger::on_event(BackendEvent news, Instant now) { machine_->on_event(std::move(news), now); }
void Ledger::on_site_view(SiteView view, Instant now) { machine_->on_site_view(std::move(view), now); }
void Ledger::on_site_confirmed(Instant now) { machine_->on_site_confirmed(now); }
void Ledger::on_site_unreachable(std::string why, Instant now) {
  machine_->on_site_unreachable(std::move(why), now);
}
LedgerEffects Ledger::step(Instant now) { return machine_->step(now); }
bool Ledger::has_booking(BookingKey key) const { return machine_->has_booking(key); }

void Ledger::finish_log_read(Ticket ticket, std::variant<client::Refusal, client::Log> result) {
  std::visit([&](auto& reply) { machine_->answer_relay(ticket, std::move(reply)); }, result);
}

}  // namespace tutti::agent
