// Calls whose outcome is unknown, which a real scheduler cannot be made to produce on demand.
#include "agent/backends/batch/steward.hpp"

#include <gmock/gmock.h>

#include <random>

#include "agent/backends/plan.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

// Any call may fail having done nothing, or having done it all, or take effect some surveys later.
class FickleScheduler : public BatchSystem {
 public:
  explicit FickleScheduler(unsigned seed) : random_(seed) {}

  Survey survey(std::span<const PartId> own, SurveyScope /*scope*/) override {
    if (!late_.empty() && (!fickle || random_() % 3 == 0)) {
      for (const auto& effect : std::exchange(late_, {})) effect();
    }
    if (fickle && random_() % 5 == 0) throw SiteError("timed out");
    Survey survey{uniform_cluster("n", 4, 1)};
    survey.reservations = reservations;
    std::ranges::copy_if(jobs, std::back_inserter(survey.jobs),
                         [&](const NativeJob& job) { return std::ranges::count(own, job.part) > 0; });
    return survey;
  }

  void reserve(const Reservation& wanted, const std::string& /*hosts*/, const Account& /*user*/,
               bool /*exists*/) override {
    calls.push_back("reserve " + label_of(wanted.id));
    perhaps([this, wanted] {
      if (std::ranges::count(reservations, wanted.id, &Reservation::id) == 0) reservations.push_back(wanted);
    });
  }
  void allow_overlap(const PartId& id) override {
    calls.push_back("overlap " + label_of(id));
    for (Reservation& made : reservations) made.overlaps |= made.id == id;
  }
  void unreserve(const PartId& id) override {
    calls.push_back("unreserve " + label_of(id));
    perhaps(
        [this, id] { std::erase_if(reservations, [&](const Reservation& made) { return made.id == id; }); });
  }
  std::string submit(const Submission& submission) override {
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
  void adapt(LaunchSpec& /*plan*/, const BookingSpec& /*contract*/, std::size_t /*part*/) const override {}
  std::string version() override { return "fickle"; }
  std::string run_on_a_node(const std::vector<std::string>& /*command*/, const Account& /*user*/) override {
    return "";
  }

  bool fickle = true;
  std::vector<Reservation> reservations;
  std::vector<NativeJob> jobs;
  std::vector<std::string> calls;

 private:
  void perhaps(const std::function<void()>& effect) {
    const auto luck = fickle ? random_() % 6 : 5;
    if (luck == 1) late_.push_back(effect);
    if (luck >= 2) effect();
    if (luck <= 2) throw SiteError("timed out", SiteError::Kind::unanswered);
  }

  std::mt19937 random_;
  std::vector<std::function<void()>> late_;
  int ids_ = 0;
};

DesiredBooking wish_for(std::int64_t job, std::int64_t rank,
                        Time start = test::this_second() + std::chrono::days{1}) {
  const std::string number = std::to_string(rank);
  const BookedPart part = test::shell_part("", start, "n" + number, number);
  return {std::make_shared<BookingSpec>(BookingSpec{{JobId{job}, Attempt{1}}, "", "", "root", {part}}),
          {},
          {{part.interval.end}}};
}

class Stewardship {
 public:
  explicit Stewardship(unsigned seed) : scheduler(seed) { restart(); }

  void restart() { steward_.emplace(scheduler, spool_, BatchSettings{}); }

  // As a ledger would, it disposes of what has failed.
  void round() {
    const Findings findings = steward_->round(wishes);
    for (const BackendEvent& news : findings.news) secured.insert(news.key);
    for (const Findings::Failure& failure : findings.failures) wishes.erase(failure.part.key);
  }

  FickleScheduler scheduler;
  Wishes wishes;
  std::set<BookingKey> secured;

 private:
  ScratchFolder folder_;
  Spool spool_{folder_.path()};
  std::optional<Reconciler> steward_;
};

TEST(Reconciler, EndsWithOneReservationAndOneJobForEachWishAndNothingElse) {
  std::size_t kept = 0;
  for (unsigned seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    Stewardship site(seed);
    std::mt19937 random(seed);
    for (std::int64_t job = 1; job <= 12; ++job) {
      site.wishes.erase({JobId{job - 4}, Attempt{1}});
      site.wishes[{JobId{job}, Attempt{1}}] = wish_for(job, job % 4);
      if (random() % 4 == 0) site.restart();
      site.round();
    }
    site.scheduler.fickle = false;
    for (int round = 0; round < 3; ++round) site.round();

    EXPECT_EQ(site.scheduler.reservations.size(), site.wishes.size());
    EXPECT_EQ(site.scheduler.jobs.size(), site.wishes.size());
    for (const auto& [key, wish] : site.wishes) {
      EXPECT_TRUE(site.secured.contains(key));
      EXPECT_EQ(std::ranges::count(site.scheduler.jobs, PartId{key, 0}, &NativeJob::part), 1);
    }
    kept += site.wishes.size();
  }
  EXPECT_GT(kept, 120U);
}

TEST(Reconciler, KeepsAMovingBookingsReservationUntilItHasTheNewOne) {
  Stewardship site(1);
  site.scheduler.fickle = false;
  const DesiredBooking old = wish_for(1, 0);
  site.wishes = {{old.contract->key, old}};
  site.round();

  BookingSpec moved = *old.contract;
  moved.key.attempt = Attempt{2};
  site.wishes = {{moved.key, {std::make_shared<BookingSpec>(moved), {old.contract->key}, old.parts}}};
  site.round();
  EXPECT_THAT(site.scheduler.calls, testing::ElementsAre("reserve 1-1-0", "submit 1-1-0", "overlap 1-1-0",
                                                         "reserve 1-2-0", "unreserve 1-1-0", "submit 1-2-0"));
  EXPECT_TRUE(site.secured.contains(moved.key));
}

TEST(Reconciler, GivesThePlaceThatABookingIsLeavingToAnotherAtOnce) {
  Stewardship site(1);
  site.scheduler.fickle = false;
  const DesiredBooking old = wish_for(1, 0);
  site.wishes = {{old.contract->key, old}};
  site.round();
  site.scheduler.calls.clear();

  DesiredBooking moved = wish_for(2, 1);
  moved.replaces = {old.contract->key};
  const DesiredBooking heir = wish_for(3, 0);
  site.wishes = {{moved.contract->key, moved}, {heir.contract->key, heir}};
  site.round();
  site.scheduler.calls.resize(3);
  EXPECT_THAT(site.scheduler.calls, testing::ElementsAre("reserve 2-1-0", "overlap 1-1-0", "reserve 3-1-0"));
}

TEST(Reconciler, MarksBothOfTwoReservationsThatOverlapBeforeItSubmitsTheirJobs) {
  Stewardship site(1);
  site.scheduler.fickle = false;
  const DesiredBooking first = wish_for(1, 0);
  const DesiredBooking second = wish_for(2, 0, first.contract->parts[0].interval.end + Seconds{1});
  site.wishes = {{first.contract->key, first}, {second.contract->key, second}};
  site.round();
  EXPECT_THAT(site.scheduler.calls, testing::ElementsAre("reserve 1-1-0", "overlap 1-1-0", "reserve 2-1-0",
                                                         "submit 1-1-0", "overlap 2-1-0", "submit 2-1-0"));
}

TEST(OutputName, FillsInPatternsAndKeepsAJobsNameOutOfOtherFolders) {
  const BookingSpec contract{
      {JobId{42}}, "../up", "alice", "asmith", {test::shell_part("", {}, "n[3-4]", "3-4")}};
  EXPECT_EQ(output_name("%u/%x-%j-%5A-%N-100%%-%q%", contract, 0), "asmith/.._up-42-00042-n3-100%-%q%");
}

}  // namespace
}  // namespace tutti::agent
