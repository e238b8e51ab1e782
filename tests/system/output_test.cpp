// What jobs print reaches their users, and takes no room that others need.
#include "tests/federation/small_disk.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

std::string job_on(const std::string& clusters, const std::string& command, const std::string& more = "") {
  return fmt::format("duration: 5m\n{}\nparts:\n- {{name: p, cluster: {}, nodes: 1, command: {}}}", more,
                     clusters, json_string(command));
}

std::string wait_for_file(const TestFederation& federation, const std::string& name) {
  return fmt::format("until [ -e {}/{} ]; do sleep 0.1; done", federation.folder().string(), name);
}

TEST(Output, OfEveryAttemptIsReadInOrderThoughThePartMovesAndReturns) {
  TestFederation federation(
      {.clusters = {{"alpha", "1x4"}, {"beta", "1x4"}}, .policy = "[policy.preemption]\ndelay = '1s'\n"});
  const auto job = federation.submit(
      job_on("[alpha, beta]", "echo $TUTTI_ATTEMPT $TUTTI_CLUSTER; [ $TUTTI_ATTEMPT = 3 ] || sleep 60",
             "priority: 5\npreemptible: true\nrequeue: true"));
  const auto follower = federation.in_background({"logs", "-f", job, "p"}, "followed");
  federation.until("attempt 1", [&] { return federation.read("followed").ends_with('\n'); });
  // Either cluster may have offered the earlier start.
  const std::string home = federation.read("followed") == "1 alpha\n" ? "alpha" : "beta";
  const std::string away = home == "alpha" ? "beta" : "alpha";
  const auto first = federation.submit(job_on(home, "sleep 60"), "bob");
  federation.until("attempt 2",
                   [&] { return federation.read("followed") == fmt::format("1 {}\n2 {}\n", home, away); });
  federation.ok({"cancel", first}, "bob");
  federation.submit(job_on(away, "sleep 60"), "bob");
  EXPECT_EQ(follower->wait(Seconds{60}), 0);
  const std::string whole = fmt::format("1 {0}\n2 {1}\n3 {0}\n", home, away);
  EXPECT_EQ(federation.read("followed"), whole);
  EXPECT_EQ(federation.ok({"logs", job, "p"}), whole);

  federation.kill(away);
  const ProcessResult without_one = federation.tutti({"logs", job, "p"});
  EXPECT_THAT(without_one, Exits(0, "attempt 2 cannot be read"));
  EXPECT_EQ(without_one.output, fmt::format("1 {0}\n3 {0}\n", home));
}

TEST(Output, OfAnEarlierStageStaysInTheFileThatALaterOneWrites) {
  TestFederation federation;
  federation.write("shared", "stale\n");
  const auto part = [&](const std::string& name, const std::string& place) {
    return fmt::format("- {{name: {0}, {1}, nodes: 1, command: echo {0}, output: {2}/shared}}\n", name, place,
                       federation.folder().string());
  };
  const std::string text = "duration: 1m\nparts:\n" + part("early", "cluster: alpha") +
                           part("early2", "cluster: beta") + part("late", "cluster: beta, offset: 2s");
  federation.await_state(federation.submit(text), "completed");
  EXPECT_THAT(federation.read("shared"), testing::AnyOf("early\nearly2\nlate\n", "early2\nearly\nlate\n"));
}

TEST(Output, ShowsAProgressBarAsItMovesAndKeepsItsLinesInJson) {
  TestFederation federation;
  const auto job = federation.submit(job_on(
      "alpha", R"(printf '\r50%%'; )" + wait_for_file(federation, "go") + R"(; printf '\n\377\nend\n')"));
  const auto follower = federation.in_background({"logs", "-f", job}, "followed");
  federation.until("the bar", [&] { return federation.read("followed") == "p: \r50%"; });
  federation.write("go", "");
  EXPECT_EQ(follower->wait(Seconds{30}), 0);
  EXPECT_EQ(federation.query_json({"logs", job}).at("p").text, "\r50%\n\\xff\nend\n");
}

TEST(Output, PastTheSitesLimitLosesItsMiddleAndItsCopyDoesNot) {
  TestFederation federation({.agent_settings = {{"alpha", "log-limit = '1M'\n"}}});
  const auto job = federation.submit(fmt::format(
      "duration: 1m\nparts:\n- {{name: p, cluster: alpha, nodes: 1, command: seq 500000, output: {}/copy}}",
      federation.folder().string()));
  federation.await_state(job, "completed");
  const std::string log = federation.ok({"logs", job, "p"});
  EXPECT_LE(log.size(), (1U << 20) + 200);
  EXPECT_TRUE(log.starts_with("1\n2\n") && log.ends_with("499999\n500000\n"));
  EXPECT_NE(log.find("bytes of output are left out"), std::string::npos);
  EXPECT_EQ(std::filesystem::file_size(federation.folder() / "copy"), 3388895U);
}

// Alpha's spool and its store are on the small disk.
class FullSpool : public testing::Test {
 protected:
  void SetUp() override {
    if (!SmallDisk::is_possible()) GTEST_SKIP() << "only root can mount a small disk";
    disk.emplace(16);
    federation.emplace(FederationOptions{.start = false});
    federation->replace("agents/alpha.toml", "../state/agents/alpha", disk->path() / "state");
    federation->start();
  }

  std::string start(const std::string& text) {
    std::string job = federation->submit(text);
    federation->await_state(job, "running");
    return job;
  }

  ProcessResult doctor() { return federation->tutti({"doctor", "agents/alpha.toml"}); }

  std::optional<SmallDisk> disk;
  std::optional<TestFederation> federation;
};

TEST_F(FullSpool, StillLetsJobsEndAndBeCancelledAndRefusesAnExtension) {
  const auto ending = start(job_on("alpha", wait_for_file(*federation, "go") + "; echo done"));
  const auto coupled = start(pair_job("sleep 600", "duration: 5m"));
  const std::string end = federation->query_json({"show", coupled}).at("end").text;
  disk->fill();
  EXPECT_THAT(doctor().output, HasSubstr("is full"));
  EXPECT_THAT(federation->tutti({"update", coupled, "--duration", "10m"}), Exits(1, "No space left"));
  EXPECT_EQ(federation->query_json({"show", coupled}).at("end").text, end);

  disk->fill();
  federation->ok({"cancel", coupled});
  EXPECT_THAT(federation->await_state(coupled, "cancelled").at("parts").items.at(0).at("exit_code").text,
              "143");
  disk->fill();
  federation->write("go", "");
  federation->await_state(ending, "completed");

  disk->unfill();
  EXPECT_THAT(doctor().output, Not(HasSubstr("full")));
}

TEST_F(FullSpool, KeepsANewJobWaitingUntilThereIsRoom) {
  disk->fill();
  const auto job = federation->submit(job_on("alpha", "true"));
  federation->until("the reason", [&] {
    const Value seen = federation->query_json({"show", job});
    return seen.at("state").text == "pending" && seen.at("reason").text.find("No space") != std::string::npos;
  });
  disk->unfill();
  federation->await_state(job, "completed");
}

TEST_F(FullSpool, IsNotWhatAFloodLeavesBehind) {
  const auto flood = start(job_on("alpha", "echo first; yes | head -c 100000000; echo last; sleep 600"));
  federation->until("the flood's end",
                    [&] { return federation->ok({"logs", flood, "p"}).ends_with("last\n"); });
  const auto other = federation->submit(job_on("alpha", "seq 100000"), "bob");
  federation->await_state(other, "completed");
  EXPECT_EQ(federation->ok({"logs", other, "p"}, "bob").size(), 588895U);
  EXPECT_THAT(doctor().output, Not(HasSubstr("full")));
  federation->ok({"cancel", flood});
  federation->await_state(flood, "cancelled");
}

TEST_F(FullSpool, IsForeseenByTheDoctor) {
  create_file(disk->path() / "other", std::string(11 << 20, 'x'), 0600);
  EXPECT_THAT(doctor().output, HasSubstr("is nearly full"));
}

}  // namespace
}  // namespace tutti::test
