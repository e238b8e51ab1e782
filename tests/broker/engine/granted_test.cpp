// Bookings inside reservations that a site has granted.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

agent::GrantedReservation reservation(std::string name, std::string ranks, const std::vector<Span>& times) {
  agent::GrantedReservation granted{std::move(name), std::move(ranks)};
  for (const auto& [start, end] : times) granted.times.push_back({at(start), at(end)});
  return granted;
}

PartSpec in_reservation(PartSpec part, std::string name) {
  part.request.reservation = std::move(name);
  return part;
}

class Granted : public Scenario {
 protected:
  Granted() {
    const std::vector<agent::GrantedReservation> none;
    open({{.name = "north", .nodes = 8, .granted = none},
          {.name = "south", .granted = none},
          {.name = "local"}});
  }

  void grant(const std::string& cluster, std::vector<agent::GrantedReservation> reservations) {
    agent(cluster).view.granted = std::move(reservations);
    testbed->report_site_view(agent(cluster));
    run_for(1s);
  }

  std::vector<client::ReservationToRequest> to_request(JobSpec spec) {
    return ask<client::Windows>(client::FindWindows{std::move(spec)}, "alice").to_request;
  }
};

TEST_F(Granted, JobsShareAReservationAndItsRepeats) {
  grant("north", {reservation("daily", "2-5", {{1000, 1250}, {5000, 5250}})});
  EXPECT_THAT(windows(job(100, {part("north", 4)})), ElementsAre(Span{1000, 1250}, Span{5000, 5250}));

  std::vector<JobId> ids;
  ids.reserve(5);
  for (int count = 0; count < 5; ++count)
    ids.push_back(submit(job(100, {part("north", 2, runs_for(100)), part("local")})));
  run_for(1s);
  EXPECT_THAT((std::array{booking(ids[0]).first, booking(ids[1]).first, booking(ids[2]).first,
                          booking(ids[4]).first}),
              ElementsAre(1000, 1000, 1100, 5000));
  const PartView placed = view(ids[0]).parts.at(0);
  EXPECT_EQ(placed.hosts, "north[2-3]");
  EXPECT_EQ(placed.reservation, "daily");
  EXPECT_EQ(placed.guarantee, Guarantee::reserved);
  EXPECT_TRUE(reaches(ids[0], running, 1000s));
  EXPECT_EQ(booking(ids[0]).first, 1000);
}

TEST_F(Granted, APartLiesWithinOneAndMayNameIt) {
  grant("north", {reservation("early", "0-1", {{100, 200}}), reservation("late", "0-1", {{200, 400}}),
                  reservation("beside", "2-3", {{200, 400}})});
  EXPECT_THAT(windows(job(150, {part("north", 2)})), ElementsAre(Span{200, 400}));
  EXPECT_THAT(windows(job(50, {part("north", 4)})), IsEmpty());
  EXPECT_THAT(windows(job(50, {part("north", 2), part("north", 2)})), ElementsAre(Span{200, 400}));

  EXPECT_EQ(view(submit(job(50, {in_reservation(part(""), "beside")}))).parts.at(0).hosts, "north2");
  EXPECT_THAT(refusal(job(50, {in_reservation(part("north"), "typo")})),
              AllOf(HasSubstr("typo"), HasSubstr("early has 2 nodes")));
  EXPECT_THAT(refusal(job(50, {in_reservation(part("local"), "early")})), HasSubstr("holds = \"granted\""));
}

TEST_F(Granted, ALaterStageAndASplitPartKeepInside) {
  grant("north", {reservation("beam", "0-2", {{1000, 1100}})});
  PartSpec later = part("north");
  later.offset = 300s;
  EXPECT_EQ(windows(job(400, {part("local"), later})).at(0).first, 700);

  PartSpec spread = part("", 7);
  spread.split = Split{};
  const JobId id = submit(job(100, {spread}));
  run_for(1s);
  EXPECT_EQ(booking(id), Span(1000, 1100));
}

TEST_F(Granted, BookingsFollowAReservationThatMovesAndSayWhyOnceItIsWithdrawn) {
  const JobId id = submit(job(100, {part("north", 2), part("local")}));
  run_for(1s);
  EXPECT_EQ(view(id).reason_code, ReasonCode::no_reservation);

  grant("north", {reservation("beam", "0-1", {{1000, 2000}})});
  EXPECT_EQ(booking(id).first, 1000);
  grant("north", {reservation("beam", "4-5", {{1000, 2000}})});
  EXPECT_EQ(view(id).parts.at(0).hosts, "north[4-5]");
  grant("north", {reservation("beam", "4-5", {{3000, 4000}})});
  EXPECT_EQ(booking(id).first, 3000);

  testbed->crash_agent(agent("north"));
  agent("north").view.granted = {reservation("beam", "4-5", {{3000, 3050}})};
  testbed->start_agent(agent("north"));
  run_for(10s);
  EXPECT_EQ(state(id), pending);
  EXPECT_THAT(view(id).reason, HasSubstr("beam has 2 nodes"));
  EXPECT_THAT(booked_jobs(), IsEmpty());

  grant("north", {reservation("beam", "4-5", {{500, 600}})});
  EXPECT_EQ(booking(id).first, 500);
  grant("north", {});
  EXPECT_THAT(show(id).history.back().text, HasSubstr("grants no reservation"));
}

TEST_F(Granted, EveryBookingFollowsARepeatingOneThatMovesEarlier) {
  grant("north", {reservation("daily", "0-1", {{2000, 2300}, {9000, 9300}})});
  JobId last{};
  for (int count = 0; count < 3; ++count) last = submit(job(100, {part("north", 2)}));
  run_for(1s);
  grant("north", {reservation("daily", "0-1", {{1000, 1300}, {8000, 8300}})});
  EXPECT_EQ(booking(last).first, 1200);
}

TEST_F(Granted, AJobThatIsKilledWithItsReservationSaysSo) {
  grant("north", {reservation("beam", "0-1", {{0, 200}})});
  const JobId id = start(job(100, {part("north")}));
  grant("north", {});
  agent("north").site->end_job(id, {Ending::exited, 143});
  run_for(2s);
  EXPECT_THAT(view(id).reason, HasSubstr("143: the site has ended or withdrawn the reservation beam"));
}

TEST_F(Granted, TheEndOfAReservationDoesNotHideALoweredLimit) {
  PartSpec anywhere = part("", 4);
  anywhere.split = Split{2, 1};
  PartSpec later = part("north");
  later.offset = 10s;
  const JobId id = submit(job(100, {anywhere, later}));
  testbed->reload({.banks = {{.name = "a", .users = {"alice"}, .limits = {.nodes = 4}}}});
  grant("north", {reservation("beam", "0-1", {{1000, 2000}, {3000, 4000}})});
  EXPECT_THAT(view(id).reason, HasSubstr("the job alone is over the limit"));
}

TEST_F(Granted, NodesThatAreGrantedAreNotAskedForAgain) {
  grant("south", {reservation("beam", "0-2", {{0, 5000}})});
  EXPECT_GE(to_request(job(100, {part("south", 4)})).at(0).start, at(5000));
}

TEST_F(Granted, AJobIsNotExtendedPastItsReservation) {
  grant("north", {reservation("beam", "0-1", {{0, 200}})});
  const JobId id = start(job(100, {part("north")}));
  perform(client::Update{.job = id, .duration = 150s});
  EXPECT_THAT(refusal(client::Update{.job = id, .duration = 300s}),
              HasSubstr("the reservation beam does not cover"));
}

TEST_F(Granted, WindowsSaysWhatToAskForAndGrantingThatIsEnough) {
  agent("south").view.load = {{"0-3", {at(0), at(3000)}}};
  grant("south", {});
  const JobSpec spec = job(600, {part("north", 2), part("north", 3), part("south", 4)});
  const auto both = to_request(spec);
  ASSERT_EQ(both.size(), 2);
  EXPECT_EQ(both[0].nodes, 5);
  EXPECT_TRUE(both[1].start <= at(3000) && at(3600) <= both[1].end);

  grant("south", {reservation("theirs", "0-3", {{9000, 9600}})});
  const auto one = to_request(spec);
  ASSERT_EQ(one.size(), 1);
  EXPECT_EQ(one[0].cluster, "north");
  grant("north", {{"ours", "0-4", {{one[0].start, one[0].end}}}});
  EXPECT_THAT(windows(spec), ElementsAre(Span{9000, 9600}));
  EXPECT_THAT(to_request(spec), IsEmpty());
}

}  // namespace
}  // namespace tutti::testbed
