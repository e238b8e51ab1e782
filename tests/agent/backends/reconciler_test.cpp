// The reconciler under calls whose outcome is unknown, which a real batch system cannot be
// made to produce on demand.
#include "agent/backends/batch/reconciler.hpp"

#include <gmock/gmock.h>

#include <random>

#include "agent/backends/spool/spool_channel.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

// Any call may fail having done nothing, or having done it all, or may take effect some reads later.
class FlakyBatchSystem : public BatchSystem {
 public:
  explicit FlakyBatchSystem(unsigned seed) : random_(seed) {}

  SiteState read_state(std::span<const PartId> own, ReadScope /*scope*/) override {
    if (!late_.empty() && (!flaky || random_() % 3 == 0)) {
      for (const auto& effect : std::exchange(late_, {})) effect();
    }
    if (flaky && random_() % 5 == 0) throw SiteError("timed out");
    SiteState site{.cluster = uniform_cluster("n", 4, 1), .overrun = overrun};
    site.reservations = reservations;
    std::ranges::copy_if(jobs, std::back_inserter(site.jobs),
                         [&](const NativeJob& job) { return std::ranges::count(own, job.part) > 0; });
    return site;
  }

  void reserve(const NativeReservation& wanted, const std::string& /*hosts*/, const Account& /*user*/,
               bool /*exists*/) override {
    calls.push_back("reserve " + label_of(wanted.id));
    perhaps([this, wanted] {
      if (std::ranges::count(reservations, wanted.id, &NativeReservation::id) == 0)
        reservations.push_back(wanted);
      reservations.back().unconfirmed |= is_slow_to_confirm;
    });
  }
  [[nodiscard]] ReservationKind reservation_kind() const override { return kind; }
  void retime(const NativeReservation& reservation, Interval interval) override {
    calls.push_back("retime " + label_of(reservation.id));
    std::ranges::find(reservations, reservation.id, &NativeReservation::id)->interval = interval;
  }
  void allow_overlap(const NativeReservation& reservation) override {
    const PartId id = reservation.id;
    calls.push_back("overlap " + label_of(id));
    for (NativeReservation& made : reservations) made.overlaps |= made.id == id;
  }
  void unreserve(const NativeReservation& reservation) override {
    const PartId id = reservation.id;
    calls.push_back("unreserve " + label_of(id));
    perhaps([this, id] {
      std::erase_if(reservations, [&](const NativeReservation& made) { return made.id == id; });
    });
  }
  std::string submit(const BatchSubmission& submission) override {
    calls.push_back("submit " + label_of(submission.id));
    const NativeJob job{submission.id, std::to_string(++ids_), submission.account.uid};
    perhaps([this, job] { jobs.push_back(job); });
    return job.id;
  }
  void cancel(const NativeJob& job) override {
    perhaps([this, id = job.id] {
      std::erase_if(jobs, [&](const NativeJob& queued) { return queued.id == id; });
    });
  }

  void check_right_to_reserve() override {}
  void admit(std::span<const NativeJob* const> /*jobs*/, const PartId& /*reservation*/) override {}
  void extend(const NativeJob& /*job*/, Time /*end*/) override {}
  void customize_launch(LaunchSpec& /*spec*/, const BookingSpec& /*booking*/,
                        std::size_t /*part*/) const override {}
  std::string version() override { return "flaky"; }
  std::string run_on_a_node(const std::vector<std::string>& /*command*/, const Account& /*user*/) override {
    return "";
  }

  bool flaky = true;
  ReservationKind kind = ReservationKind::overlapping;
  bool is_slow_to_confirm = false;
  Seconds overrun{0};
  std::vector<NativeReservation> reservations;
  std::vector<NativeJob> jobs;
  std::vector<std::string> calls;

 private:
  void perhaps(const std::function<void()>& effect) {
    const auto luck = flaky ? random_() % 6 : 5;
    if (luck == 1) late_.push_back(effect);
    if (luck >= 2) effect();
    if (luck <= 2) throw SiteError("timed out", SiteError::Kind::unanswered);
  }

  std::mt19937 random_;
  std::vector<std::function<void()>> late_;
  int ids_ = 0;
};

DesiredBooking desired_booking(std::int64_t job, std::int64_t rank,
                               Time start = test::this_second() + std::chrono::days{1}) {
  const std::string number = std::to_string(rank);
  const BookedPart part = test::shell_part("", start, "n" + number, number);
  return {std::make_shared<BookingSpec>(BookingSpec{{JobId{job}, Attempt{1}}, "", "", "root", {part}}),
          {},
          {{part.interval.end}}};
}

class ReconciledSite {
 public:
  explicit ReconciledSite(unsigned seed, ReservationKind kind = ReservationKind::overlapping)
      : batch_system(seed) {
    batch_system.kind = kind;
    restart();
  }

  void restart() { reconciler_.emplace(batch_system, channel_, spool_.marks(), BatchSettings{}); }

  // Runs a round, and then disposes of the bookings that have failed, as a ledger would.
  void round() {
    const ReconcileResult result = reconciler_->round(desired_state);
    for (const BackendEvent& event : result.events) secured.insert(event.key);
    for (const ReconcileResult::PartFailure& failure : result.failures) desired_state.erase(failure.part.key);
  }

  FlakyBatchSystem batch_system;
  DesiredState desired_state;
  std::set<BookingKey> secured;

 private:
  ScratchFolder folder_;
  net::EventLoop loop_;
  Spool spool_{folder_.path()};
  SpoolChannel channel_{loop_, spool_};
  std::optional<Reconciler> reconciler_;
};

TEST(Reconciler, EndsWithOneReservationAndOneJobForEachBookingAndNothingElse) {
  std::size_t kept = 0;
  for (unsigned seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    ReconciledSite site(seed, seed % 2 == 0 ? ReservationKind::exclusive : ReservationKind::overlapping);
    std::mt19937 random(seed);
    for (std::int64_t job = 1; job <= 12; ++job) {
      site.desired_state.erase({JobId{job - 4}, Attempt{1}});
      site.desired_state[{JobId{job}, Attempt{1}}] = desired_booking(job, job % 4);
      if (random() % 4 == 0) site.restart();
      site.round();
    }
    site.batch_system.flaky = false;
    for (int round = 0; round < 3; ++round) site.round();

    EXPECT_EQ(site.batch_system.reservations.size(), site.desired_state.size());
    EXPECT_EQ(site.batch_system.jobs.size(), site.desired_state.size());
    for (const auto& [key, desired] : site.desired_state) {
      EXPECT_TRUE(site.secured.contains(key));
      EXPECT_EQ(std::ranges::count(site.batch_system.jobs, PartId{key, 0}, &NativeJob::part), 1);
    }
    kept += site.desired_state.size();
  }
  EXPECT_GT(kept, 120U);
}

TEST(Reconciler, KeepsAMovingBookingsReservationUntilItHasTheNewOne) {
  ReconciledSite site(1);
  site.batch_system.flaky = false;
  const DesiredBooking old = desired_booking(1, 0);
  site.desired_state = {{old.spec->key, old}};
  site.round();

  BookingSpec moved = *old.spec;
  moved.key.attempt = Attempt{2};
  site.desired_state = {{moved.key, {std::make_shared<BookingSpec>(moved), {old.spec->key}, old.parts}}};
  site.round();
  EXPECT_THAT(site.batch_system.calls,
              testing::ElementsAre("reserve 1-1-0", "submit 1-1-0", "overlap 1-1-0", "reserve 1-2-0",
                                   "unreserve 1-1-0", "submit 1-2-0"));
  EXPECT_TRUE(site.secured.contains(moved.key));
}

TEST(Reconciler, GivesThePlaceThatABookingIsLeavingToAnotherAtOnce) {
  ReconciledSite site(1);
  site.batch_system.flaky = false;
  const DesiredBooking old = desired_booking(1, 0);
  site.desired_state = {{old.spec->key, old}};
  site.round();
  site.batch_system.calls.clear();

  DesiredBooking moved = desired_booking(2, 1);
  moved.replaces = {old.spec->key};
  const DesiredBooking successor = desired_booking(3, 0);
  site.desired_state = {{moved.spec->key, moved}, {successor.spec->key, successor}};
  site.round();
  site.batch_system.calls.resize(3);
  EXPECT_THAT(site.batch_system.calls,
              testing::ElementsAre("reserve 2-1-0", "overlap 1-1-0", "reserve 3-1-0"));
}

TEST(Reconciler, MarksBothOfTwoReservationsThatOverlapBeforeItSubmitsTheirJobs) {
  ReconciledSite site(1);
  site.batch_system.flaky = false;
  const DesiredBooking first = desired_booking(1, 0);
  const DesiredBooking second = desired_booking(2, 0, first.spec->parts[0].interval.end + Seconds{1});
  site.desired_state = {{first.spec->key, first}, {second.spec->key, second}};
  site.round();
  EXPECT_THAT(site.batch_system.calls, testing::ElementsAre("reserve 1-1-0", "overlap 1-1-0", "reserve 2-1-0",
                                                            "submit 1-1-0", "overlap 2-1-0", "submit 2-1-0"));
}

class ExclusiveReservations : public testing::Test {
 protected:
  ExclusiveReservations() { site.batch_system.flaky = false; }

  void add(const DesiredBooking& desired) {
    site.desired_state[desired.spec->key] = desired;
    site.batch_system.calls.clear();
    site.round();
  }

  ReconciledSite site{1, ReservationKind::exclusive};
  std::vector<NativeReservation>& reservations = site.batch_system.reservations;
  std::vector<std::string>& calls = site.batch_system.calls;
};

TEST_F(ExclusiveReservations, NoJobIsSubmittedUntilOneIsConfirmedAndOneThatNeverIsFailsItsBooking) {
  site.batch_system.is_slow_to_confirm = true;
  add(desired_booking(1, 0));
  EXPECT_THAT(calls, testing::ElementsAre("reserve 1-1-0"));
  reservations.at(0).unconfirmed = false;
  site.round();
  EXPECT_EQ(site.secured.size(), 1U);

  add(desired_booking(2, 1));
  for (int tries = 0; tries < 2; ++tries) {
    reservations.at(1).interval.start = {};
    site.round();
  }
  EXPECT_EQ(site.desired_state.size(), 1U);
  EXPECT_EQ(reservations.size(), 1U);
}

TEST_F(ExclusiveReservations, ALaterOneGivesUpItsEarlyOpeningAndAReplacedOneItsEnd) {
  site.batch_system.overrun = Seconds{130};
  const DesiredBooking later = desired_booking(1, 0);
  const Time start = later.spec->parts[0].interval.start;
  add(later);
  add(desired_booking(2, 0, start - Seconds{100}));
  EXPECT_THAT(calls, testing::ElementsAre("retime 1-1-0", "reserve 2-1-0", "submit 2-1-0"));
  EXPECT_EQ(reservations.at(0).interval.start, reservations.at(1).interval.end);

  DesiredBooking moved = desired_booking(3, 0, start + Seconds{150});
  moved.replaces = {later.spec->key};
  site.desired_state.erase(later.spec->key);
  add(moved);
  EXPECT_THAT(calls,
              testing::ElementsAre("retime 1-1-0", "reserve 3-1-0", "unreserve 1-1-0", "submit 3-1-0"));
}

TEST_F(ExclusiveReservations, AnotherAccountsIsNotTakenForTheAgentsOwn) {
  const DesiredBooking desired = desired_booking(1, 0);
  reservations.push_back({.id = {desired.spec->key}, .ranks = "1", .owner = "daemon"});
  add(desired);
  EXPECT_THAT(calls, testing::Each("reserve 1-1-0"));
  EXPECT_FALSE(calls.empty());
}

}  // namespace
}  // namespace tutti::agent
