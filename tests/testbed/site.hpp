// A simulated back end and site, for the testbed. Like a real site's processes and reservations, its state
// outlives a crash of its agent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"
#include "tests/testbed/clock.hpp"
#include "tests/testbed/random.hpp"

namespace tutti::testbed {

class SimulatedSite {
 public:
  enum class Kind {
    local,        // secures a booking at once
    batch,        // reserves after a delay, during which the outcome is unknown
    placeholder,  // starts a booking's shepherds when its own queue gets to them
  };

  // Optional ways in which the site behaves like a real batch system.
  struct Traits {
    bool whole_nodes = false;  // the site reserves only whole nodes, and is polled
    Seconds epilog{0};         // the longest that a node stays busy after a part
    Seconds boot{0};           // the longest that a node takes to boot; if not 0, nodes start powered down
  };

  // A batch site accepts a part that is charged to this account, and never starts it.
  static constexpr std::string_view barred_account = "barred";

  // Pretends to run one part. The part's command is {seconds to run, exit code}. With "ignore-sigterm" as a
  // third word, the command runs on until SIGKILL.
  struct SimulatedShepherd {
    bool waiting = false;    // the shepherd has reached the barrier
    bool signalled = false;  // the shepherd has been given its start signal
    std::optional<Instant> began;
    std::optional<Ending> terminated_as;  // set at SIGTERM, to the ending that will be reported
    std::optional<Outcome> outcome;
    StartSignal start_signal;

    [[nodiscard]] bool is_running() const { return began && !outcome; }
  };
  struct SiteBooking {
    std::shared_ptr<const agent::BookingSpec> spec;
    std::vector<SimulatedShepherd> shepherds;
    bool secured = false;
  };

  SimulatedSite(Kind kind, Traits traits, std::int64_t nodes, SimulatedClock& clock, SeededRandom& random);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Traits& traits() const { return traits_; }
  // The site's own load, which is the nodes that have yet to boot.
  [[nodiscard]] std::vector<agent::SiteLoad> load() const;
  [[nodiscard]] Instant now() const { return clock_.now() + skew; }
  [[nodiscard]] const std::map<BookingKey, SiteBooking>& bookings() const { return bookings_; }

  void carry_out(const agent::BackendCommand& command);
  // Disposes of every booking that the ledger does not want, as a back end does after a restart.
  void dispose_unwanted(const std::function<bool(BookingKey)>& is_wanted);

  // Ends every part of the job, without a command from the ledger.
  void end_job(JobId job, const Outcome& outcome);
  // Tells the ledger that the site has deleted the booking's reservation.
  void lose(BookingKey key);

  Millis skew{0};                    // how far the site's clock is ahead
  Millis longest_delay{2000};        // to make a reservation, or for a placeholder to leave the queue
  std::int64_t percent_refused = 0;  // the chance that a reservation or an extension is refused
  Instant refuses_until{};           // until then, new bookings are refused as at a submit limit
  Instant queue_stands_until{};      // until then no placeholder leaves the queue, and no estimate is given

  // The next shepherd to get its go hangs for this long just then, and reports nothing meanwhile.
  std::optional<Millis> next_go_hangs_for;
  bool claims_attempts = true;  // if false, a repeated Start runs the command again
  std::function<void(agent::BackendEvent)> on_event;
  std::function<void(BookingKey, std::size_t part)> on_hang;
  std::function<void(const SiteBooking&, std::size_t part)> on_start;

 private:
  // Runs `action` after the delay, if the booking is still there.
  void later(BookingKey key, Millis delay, std::function<void(SiteBooking&)> action);

  void on(SiteBooking& booking, const agent::command::Secure& secure);
  void on(SiteBooking& booking, const agent::command::Prepare& prepare);
  void on(SiteBooking& booking, const agent::command::Start& start);
  void on(SiteBooking& booking, const agent::command::Stop& stop);
  void on(SiteBooking& booking, const agent::command::Extend& extend);
  void on(SiteBooking& booking, const agent::command::Retime& retime);
  void on(SiteBooking& booking, const agent::command::Dispose& dispose);

  void boot_nodes(const agent::BookedPart& part);
  void await_nodes(SiteBooking& booking, std::size_t part);
  void begin(SiteBooking& booking, std::size_t part);
  void enforce_time_limit(SiteBooking& booking, std::size_t part);
  void terminate(SiteBooking& booking, std::size_t part, Ending why, Seconds grace);
  void end(SiteBooking& booking, std::size_t part, Outcome outcome);

  Kind kind_;
  Traits traits_;
  // For each rank, when the node's epilog or boot ends. It is `never` while the node is powered down.
  std::vector<Instant> usable_from_;
  SimulatedClock& clock_;
  SeededRandom& random_;
  std::map<BookingKey, SiteBooking> bookings_;
};

constexpr auto words(SimulatedSite::Kind) { return word_list("local", "batch", "placeholder"); }

}  // namespace tutti::testbed
