// A make-believe back end. Like a real site's processes and reservations, it outlives its agent.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "tests/stage/clock.hpp"

namespace tutti::stage {

class Site {
 public:
  enum class Kind {
    local,
    batch,        // reserves after a delay, during which the outcome is unknown
    placeholder,  // starts a booking's shepherds when its own queue gets to them
  };

  // What sets a real batch site apart.
  struct Traits {
    bool whole_nodes = false;  // it reserves nothing less, and is polled
    Seconds epilog{0};         // at most
    Seconds boot{0};           // at most; if not 0, its nodes start powered down
  };

  // It accepts a part that is charged to this account, and never starts it.
  static constexpr std::string_view barred_account = "barred";

  // A part's command is {seconds to run, exit code}, and "stubborn" after them if it ignores SIGTERM.
  struct FakeShepherd {
    bool waiting = false;
    bool signalled = false;
    std::optional<Instant> began;
    std::optional<Ending> told_to_end;
    std::optional<Outcome> outcome;
    StartSignal start_signal;

    [[nodiscard]] bool is_running() const { return began && !outcome; }
  };
  struct SiteBooking {
    std::shared_ptr<const agent::BookingSpec> spec;
    std::vector<FakeShepherd> shepherds;
    bool secured = false;
  };

  Site(Kind kind, Traits traits, std::int64_t nodes, Clock& clock, Dice& dice);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Traits& traits() const { return traits_; }
  // The nodes that are yet to boot.
  [[nodiscard]] std::vector<agent::SiteLoad> load() const;
  [[nodiscard]] Instant now() const { return clock_.now() + skew; }
  [[nodiscard]] const std::map<BookingKey, SiteBooking>& bookings() const { return bookings_; }

  void carry_out(const agent::BackendCommand& order);
  void sweep(const std::function<bool(BookingKey)>& is_wanted);

  // Ends every part of the job as if by itself.
  void end_job(JobId job, const Outcome& outcome);
  void lose(BookingKey key);

  Millis skew{0};
  Millis longest_delay{2000};  // of a reservation, or in the queue
  std::int64_t percent_refused = 0;
  Instant refuses_until{};      // as at a submit limit
  bool claims_attempts = true;  // without that, a repeated Start runs the command again
  std::function<void(agent::BackendEvent)> on_event;
  std::function<void(const SiteBooking&, std::size_t part)> on_start;

 private:
  // Runs `event` later, if the booking is still there.
  void later(BookingKey key, Millis delay, std::function<void(SiteBooking&)> event);

  void on(SiteBooking& booking, const agent::command::Secure& secure);
  void on(SiteBooking& booking, const agent::command::Prepare& prepare);
  void on(SiteBooking& booking, const agent::command::Start& start);
  void on(SiteBooking& booking, const agent::command::Stop& stop);
  void on(SiteBooking& booking, const agent::command::Extend& stretch);
  void on(SiteBooking& booking, const agent::command::Retime& retime);
  void on(SiteBooking& booking, const agent::command::Dispose& dispose);

  void wake_nodes(const agent::BookedPart& part);
  void await_nodes(SiteBooking& booking, std::size_t part);
  void begin(SiteBooking& booking, std::size_t part);
  void watch_end(SiteBooking& booking, std::size_t part);
  void terminate(SiteBooking& booking, std::size_t part, Ending why, Seconds grace);
  void end(SiteBooking& booking, std::size_t part, Outcome outcome);

  Kind kind_;
  Traits traits_;
  std::vector<Instant>
      usable_from_;  // by rank: after its epilog or its boot, and never while it is powered down
  Clock& clock_;
  Dice& dice_;
  std::map<BookingKey, SiteBooking> bookings_;
};

constexpr auto words(Site::Kind) { return word_list("local", "batch", "placeholder"); }

}  // namespace tutti::stage
