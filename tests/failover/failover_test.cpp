// Kills, freezes and partitions the brokers and the database at random, while jobs are submitted and run. A
// broker's faults and the database's overlap. TUTTI_FAULTS sets their number, and --gtest_random_seed the
// seed.
#include <csignal>
#include <future>
#include <random>
#include <thread>

#include "client/session/broker_client.hpp"
#include "core/model/text.hpp"
#include "tests/federation/standby_site.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

using From = StandbySite::From;

// A part takes its host by making a folder, which fails if another part has the host.
JobSpec job_noting_runs_in(const std::string& folder, std::size_t padding) {
  const std::string script = fmt::format(
      "cd {}; echo $TUTTI_JOB_ID$TUTTI_PART >> ran; mkdir $TUTTI_HOSTS || echo $TUTTI_JOB_ID >> shared; "
      "sleep 0.5; rmdir $TUTTI_HOSTS",
      folder);
  JobSpec job{.duration = std::chrono::minutes{2}};
  for (const auto& [part, cluster] : {std::pair{"a", "alpha"}, {"b", "beta"}}) {
    job.parts.push_back(
        {.name = part,
         .clusters = {cluster},
         .request = whole_nodes(1),
         .launch = {.command = {"sh", "-c", script}, .env = {{"PAD", std::string(padding, 'x')}}}});
  }
  return job;
}

class RandomFaults {
 public:
  RandomFaults(StandbySite& site, unsigned seed) : site_(site), random_(seed) {}

  // These return what they did, once it is undone.
  std::string hit_a_broker() {
    const std::string leader = site_.federation->await_leader(Seconds{120});
    const std::string victim = chance(80) ? leader : StandbySite::brokers.at(leader == "broker" ? 1 : 0);
    const std::string who = victim == leader ? "leader " : "standby ";
    switch (random_() % 5) {
      case 0:
      case 1:
        site_.federation->kill(victim);
        last_a_while();
        site_.launch_broker(victim);
        return who + "killed";
      case 2:
        site_.federation->daemon(victim).signal(SIGSTOP);
        last_a_while();
        site_.federation->daemon(victim).signal(SIGCONT);
        return who + "frozen";
      default:
        const From from = std::array{From::all, From::databases, From::members}.at(random_() % 3);
        site_.set_cut_off(victim, from, true);
        last_a_while();
        site_.set_cut_off(victim, from, false);
        return who + "cut off";
    }
  }

  std::string hit_a_database() {
    const std::size_t index = chance(80) ? primary_ : 1 - primary_;
    Postgres& victim = *site_.postgres.at(index);
    const std::string host = StandbySite::databases.at(index);
    const bool fails_over = index == primary_ && chance(50);
    const auto kind = random_() % 3;
    const auto there = site_.network.visit(host);
    const auto set_broken = [&](bool is_broken) {
      if (kind == 0) is_broken ? victim.kill() : victim.start();
      if (kind == 1) victim.signal(is_broken ? SIGSTOP : SIGCONT);
      if (kind == 2) site_.set_cut_off(host, From::all, is_broken);
    };
    const std::string what =
        fmt::format("{} {}{}", index == primary_ ? "primary" : "replica",
                    std::array{"killed", "frozen", "cut off"}.at(kind), fails_over ? ", and replaced" : "");
    set_broken(true);
    if (fails_over) site_.postgres.at(primary_ = 1 - primary_)->promote();
    last_a_while();
    // A former primary comes back for a moment, as if it still were one.
    set_broken(false);
    if (fails_over) victim.follow(*site_.postgres.at(primary_));
    return what;
  }

  void pause(Millis longest) { std::this_thread::sleep_for(Millis{random_() % longest.count()}); }

 private:
  bool chance(unsigned percent) { return random_() % 100 < percent; }
  void last_a_while() {
    std::this_thread::sleep_for(Millis{chance(50) ? random_() % 2000 : 3000 + random_() % 6000});
  }

  StandbySite& site_;
  std::mt19937 random_;
  std::size_t primary_ = 0;
};

class Failover : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = StandbySite::skip_reason()) GTEST_SKIP() << *reason;
    site.emplace(FederationOptions{.clusters = {{"alpha", "6x1"}, {"beta", "6x1"}}});
    settings = client::read_client_settings(site->federation->folder() / "users/alice.toml");
    settings.timeout = Seconds{120};
  }

  // Every third job's description is so large that the broker reads it back from the store.
  Words submit_until(const std::stop_token& stop) const {
    client::BrokerClient broker(settings);
    Words accepted;
    for (; !stop.stop_requested(); std::this_thread::sleep_for(Millis{150})) {
      const JobSpec job = job_noting_runs_in(site->federation->work(), accepted.size() % 3 == 0 ? 8000 : 1);
      accepted.push_back(fmt::format(
          "{}", broker.ask<client::Accepted>(client::Submit{job, std::to_string(accepted.size())}).job));
    }
    return accepted;
  }

  // An outage of more than 20 s between two agents' gos would fail a job, as docs/protocol.md says. So each
  // fault waits for the federation to be whole after the last.
  std::map<std::string, int> inject(int count, unsigned seed, std::string (RandomFaults::*hit)()) {
    RandomFaults faults(*site, seed);
    std::map<std::string, int> made;
    for (int number = 0; number < count; ++number) {
      faults.pause(Millis{hit == &RandomFaults::hit_a_broker ? 3000 : 14000});
      ++made[(faults.*hit)()];
      const auto is_whole = [&] {
        return std::ranges::all_of(
            client::BrokerClient(settings).ask<client::Clusters>(client::ListClusters{}).clusters,
            &ClusterView::up);
      };
      while (!is_whole()) std::this_thread::sleep_for(Millis{100});
    }
    return made;
  }

  std::optional<StandbySite> site;
  client::ClientSettings settings;
};

TEST_F(Failover, RunsEveryAcceptedJobOnceAndBooksNoHostTwice) {
  const char* asked = std::getenv("TUTTI_FAULTS");
  const int faults = asked != nullptr ? std::stoi(asked) : 200;
  const unsigned seed = testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE(fmt::format("--gtest_random_seed={}", seed));
  TestFederation& federation = *site->federation;

  std::stop_source stop;
  auto submitter = std::async(std::launch::async, [&] { return submit_until(stop.get_token()); });
  auto on_brokers = std::async(
      std::launch::async, [&] { return inject(faults - faults / 3, seed, &RandomFaults::hit_a_broker); });
  auto on_databases = std::async(std::launch::async,
                                 [&] { return inject(faults / 3, ~seed, &RandomFaults::hit_a_database); });
  on_brokers.wait();
  on_databases.wait();
  stop.request_stop();
  for (auto* made : {&on_brokers, &on_databases}) {
    for (const auto& [what, count] : made->get()) fmt::print("{:>5} {}\n", count, what);
  }
  const Words accepted = submitter.get();
  fmt::print("{:>5} jobs accepted; {} leaders in all\n", accepted.size(),
             site->postgres[0]->sql("SELECT epoch FROM tutti_store"));

  federation.until(
      "every job to end",
      [&] {
        return federation.query_json({"jobs"}).items.empty() &&
               federation.query_json({"bookings"}).items.empty();
      },
      Seconds{900});
  const Value jobs = federation.query_json({"jobs", "--all"});
  EXPECT_EQ(column(jobs, "id"), accepted);
  Words once;
  for (const Value& job : jobs.items) {
    EXPECT_EQ(job.at("state").text, "completed") << to_json(job);
    once.insert(once.end(), {job.at("id").text + "a", job.at("id").text + "b"});
  }
  const std::string noted = federation.read("work/ran");
  auto ran = split(trimmed(noted), '\n');
  std::ranges::sort(ran);
  std::ranges::sort(once);
  EXPECT_THAT(ran, testing::ElementsAreArray(once));
  EXPECT_EQ(federation.read("work/shared"), "");
  for (const std::string broker : StandbySite::brokers) {
    EXPECT_EQ(federation.daemon(broker).wait(Millis{0}), std::nullopt);
    EXPECT_EQ(federation.read(broker + ".log").find("tutti recover"), std::string::npos);
  }
}

}  // namespace
}  // namespace tutti::test
