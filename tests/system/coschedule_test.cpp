#include <csignal>

#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

void occupy(TestFederation& federation, const std::string& cluster, int from, int until) {
  federation.await_state(federation.submit(fmt::format(
                             "{{start: {}, duration: {}s, parts: [{{cluster: {}, nodes: 4, command: x}}]}}",
                             tomorrow(from), until - from, cluster)),
                         "reserved");
}

TEST(Coschedule, FindsAndBooksTheFirstWindowThatEveryClusterHas) {
  TestFederation federation;
  occupy(federation, "alpha", 80, 200);
  occupy(federation, "beta", 0, 50);
  occupy(federation, "beta", 300, 400);
  const auto job = pair_job("true", fmt::format("duration: 1m\nnot-before: {}", tomorrow()));

  const auto found = federation.query_json({"windows", federation.job_file(job)});
  EXPECT_THAT(column(found.at("windows"), "start"),
              ElementsAre(fmt::to_string(tomorrow(200)), fmt::to_string(tomorrow(400))));
  EXPECT_THAT(column(found.at("windows"), "end"), ElementsAre(fmt::to_string(tomorrow(300)), "null"));
  EXPECT_EQ(found.at("longest").at("start").as_integer(), tomorrow(400));
  EXPECT_EQ(federation.query_json({"bookings"}).items.size(), 3);
  EXPECT_EQ(federation.await_state(federation.submit(job), "reserved").at("start").as_integer(),
            tomorrow(200));
}

TEST(Coschedule, RefusesAStartThatOneClusterCannotMeetAndHoldsNothing) {
  TestFederation federation;
  occupy(federation, "beta", 0, 50);
  EXPECT_THAT(federation.tutti({"submit", federation.job_file(tomorrows_job())}), Exits(1, "beta"));
  EXPECT_THAT(federation.tutti({"windows", "-t", "1", "--on", "alpha", "-N", "5"}), Exits(1, "alpha"));
  federation.until("the holds to go",
                   [&] { return column(federation.query_json({"bookings"}), "cluster") == Words{"beta"}; });
}

TEST(Coschedule, TellsEachPartWhoItIsAndKeepsItsOutput) {
  TestFederation federation;
  const auto job = federation.submit(pair_job(R"(printf '%s %s\nno end' "$TUTTI_CLUSTER" "$TUTTI_HOSTS")"));
  federation.ok({"wait", job});
  EXPECT_EQ(federation.ok({"logs", job, "b"}), "beta beta0\nno end");
  EXPECT_EQ(federation.ok({"logs", job}), "a: alpha alpha0\na: no end\nb: beta beta0\nb: no end\n");
  EXPECT_THAT(federation.tutti({"logs", job, "c"}), Exits(1, "no part 'c'"));
  federation.until("an early release", [&] { return federation.query_json({"bookings"}).items.empty(); });
}

TEST(Coschedule, StopsEveryPartWhenOneFails) {
  TestFederation federation;
  const auto run = federation.tutti(
      {"run", "-t", "5", "--on", "alpha", "echo oops; exit 7", ":", "--on", "beta", "sleep", "300"});
  EXPECT_THAT(run, Exits(1, "failed"));
  EXPECT_EQ(run.output, "part0: oops\n");
  EXPECT_EQ(column(federation.query_json({"show", "1"}).at("parts"), "exit_code").at(0), "7");
}

TEST(Coschedule, EndsAJobAtItsTime) {
  TestFederation federation;
  EXPECT_THAT(
      federation.tutti({"submit", "--wait", federation.job_file(pair_job("sleep 300", "duration: 2s"))}),
      Exits(1, "timeout"));
}

TEST(Coschedule, CancelsARunOnInterrupt) {
  TestFederation federation;
  const auto run = federation.in_background({"run", "-t", "5", "echo begun; sleep 300"}, "run.log");
  federation.until("its output",
                   [&] { return federation.read("run.log").find("part0: begun") != std::string::npos; });
  run->signal(SIGINT);
  EXPECT_EQ(run->wait(Seconds{30}), 1);
  EXPECT_EQ(federation.state("1"), "cancelled");
}

TEST(Coschedule, RunsAScriptAsItIs) {
  TestFederation federation;
  const auto script = federation.write(
      "run.sbatch", "#!/bin/bash\r\n#SBATCH -N 2 -t 1 -J legacy\r\necho \"$TUTTI_NNODES nodes\"\r\n");
  federation.ok({"submit", "--wait", script});
  EXPECT_EQ(federation.ok({"logs", "1", "main"}), "2 nodes\n");
}

TEST(Examples, TheOtherJobFilesHaveWindows) {
  TestFederation federation({.clusters = {{"alpha", "4x4x4"}, {"beta", "4x4x4"}}});
  for (const std::string name : {"split-training.yaml", "simulate-then-analyse.yaml"}) {
    EXPECT_THAT(
        federation.query_json({"windows", source_path("config/examples/" + name)}).at("windows").items,
        Not(IsEmpty()));
  }
}

TEST(Demo, ClearsUpAfterAnInterrupt) {
  const ScratchFolder folder;
  const auto demo = execute({"timeout", "--foreground", "--preserve-status", "-sINT", "4", "tutti", "demo"},
                            {{"TMPDIR", folder.path()}});
  EXPECT_THAT(demo, Exits(1, "interrupted"));
  EXPECT_TRUE(is_empty(folder.path()));
}

}  // namespace
}  // namespace tutti::test
