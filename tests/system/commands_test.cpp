#include <csignal>

#include "core/model/text.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

TEST(Commands, SayWhereTheyLookedForABroker) {
  TestFederation federation({.start = false});
  EXPECT_THAT(federation.tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "0.2"}}),
              Exits(3, federation.address()));
  EXPECT_THAT(federation.tutti({"jbos"}), Exits(2, "did you mean 'jobs'"));
  EXPECT_THAT(federation.tutti({"show", "x"}), Exits(2, "not a job's id"));
}

TEST(Init, KeepsSecretsPrivateAndNeverOverwrites) {
  TestFederation federation({.start = false});
  using std::filesystem::perms;
  for (const auto* name : {"broker.key", "members.toml", "agents/alpha.key", "users/admin.key"}) {
    EXPECT_EQ(status(federation.folder() / name).permissions(), perms::owner_read | perms::owner_write)
        << name;
  }
  EXPECT_THAT(federation.tutti({"init", ".", "--user", "carol"}), Exits(2, "never overwritten"));
  EXPECT_EQ(federation.read("users/carol.toml"), "");
  EXPECT_THAT(federation.tutti({"init", "other", "--cluster", "a=missing.json"}), Exits(2, "missing.json"));
  EXPECT_FALSE(exists(federation.folder() / "other"));
}

TEST(Submit, KeepsOrderAndMakesNothingTwiceWithAKey) {
  TestFederation federation;
  Words submit{"submit", "--key", "batch-1"};
  submit.insert(submit.end(), 600, federation.job_file(pair_job("true", "duration: 1m\npriority: 0")));
  std::string ids;
  for (int id = 1; id <= 600; ++id) ids += fmt::format("{}\n", id);
  EXPECT_EQ(federation.ok(submit), ids);
  EXPECT_EQ(federation.ok(submit), ids);

  submit.push_back(federation.job_file("parts: 3"));
  EXPECT_THAT(federation.tutti(submit, "bob"), Exits(2, "job2.yaml:1"));
  EXPECT_EQ(federation.query_json({"jobs"}).items.size(), 600);
}

TEST(Jobs, FilterAndPage) {
  TestFederation federation;
  for (const auto* user : {"alice", "bob", "bob", "bob"}) federation.submit(tomorrows_job(), user);
  federation.ok({"cancel", "3"}, "bob");
  federation.await_state("3", "cancelled");
  const auto ids = [&](const Words& words) { return column(federation.query_json(words), "id"); };
  EXPECT_THAT(ids({"jobs", "--user", "bob"}), ElementsAre("2", "4"));
  EXPECT_THAT(ids({"jobs", "--state", "cancelled,failed"}), ElementsAre("3"));
  EXPECT_THAT(ids({"jobs", "--all", "--after", "1", "--limit", "2"}), ElementsAre("2", "3"));
}

TEST(Jobs, ShowAnotherUsersTextHarmlessly) {
  TestFederation federation;
  const auto job = federation.submit("name: \"\\e[2J\\nforged\"\n" + tomorrows_job());
  for (const auto& words : {Words{"jobs"}, Words{"show", job}}) {
    EXPECT_THAT(federation.ok(words, "bob"), AllOf(HasSubstr("\\x1b[2J\\nforged"), Not(HasSubstr("\x1b"))));
  }
}

TEST(Events, ResumeFromACursor) {
  TestFederation federation;
  const auto job = federation.submit(pair_job("true", "duration: 1m\npriority: 0"));
  const auto before = federation.ok({"events"});
  const auto cursor = load_json(split(trimmed(before), '\n').back(), "").at("cursor").text;
  const auto stream = federation.in_background({"events", "-f", "--after", cursor}, "events.log");
  federation.ok({"priority", job, "16"});
  federation.until("the last event",
                   [&] { return federation.read("events.log").find("\"completed\"") != std::string::npos; });
  EXPECT_EQ(before + federation.read("events.log"), federation.ok({"events"}));
}

TEST(Events, OfOneJobEndWithThatJob) {
  TestFederation federation;
  const auto job = federation.submit(pair_job("true", "duration: 1m\npriority: 0"));
  const auto stream = federation.in_background({"events", "-f", "--job", job}, "events.log");
  federation.ok({"wait", federation.submit(pair_job("true"))});
  EXPECT_EQ(stream->wait(Millis{0}), std::nullopt);
  federation.ok({"priority", job, "16"});
  EXPECT_EQ(stream->wait(Seconds{30}), 0);

  const auto all = federation.ok({"events", "--job", job});
  EXPECT_EQ(federation.read("events.log"), all);
  EXPECT_EQ(federation.ok({"events", "-f", "--job", job}), all);
  const auto last = load_json(split(trimmed(all), '\n').back(), "").at("cursor").text;
  EXPECT_EQ(federation.ok({"events", "-f", "--job", job, "--after", last}), "");
  EXPECT_THAT(federation.tutti({"events", "-f", "--job", "99"}), Exits(1, "no job 99"));
}

TEST(Cancel, DoesNotListAJobThatHadEnded) {
  TestFederation federation;
  const auto ended = federation.submit(tomorrows_job());
  const auto waiting = federation.submit(tomorrows_job());
  federation.ok({"cancel", ended});
  const auto second = federation.tutti({"cancel", "--json", ended, waiting});
  EXPECT_THAT(second, Exits(0, "already"));
  EXPECT_EQ(to_json(load_json(second.output, "").at("affected")), "[" + waiting + "]");
}

TEST(Json, ShowsAnotherUsersTextHarmlesslyOnATerminal) {
  TestFederation federation;
  federation.submit("name: \"a\\x9b\\u202eb\"\n" + tomorrows_job());
  for (const auto& command : {"tutti jobs --json", "tutti show --json 1",
                              R"(printf %s '{"op": "a\u009b\u202eb"}' | tutti query 1x1)"}) {
    const auto shown = execute({"script", "--quiet", "--command", command, "/dev/null"},
                               {{"TUTTI_CONFIG", "users/bob.toml"}}, federation.folder());
    EXPECT_THAT(shown.output, HasSubstr(R"(a\u009b\u202eb)")) << command;
  }
}

TEST(Update, MovesAPendingJob) {
  TestFederation federation;
  const auto job = federation.submit(tomorrows_job());
  federation.await_state(job, "reserved");
  federation.ok({"update", job, "--start", fmt::to_string(tomorrow(60)), "--duration", "2h"});
  federation.until("the new times", [&] {
    return column(federation.query_json({"jobs"}), "end") == Words{fmt::to_string(tomorrow(7260))};
  });
}

TEST(Drain, ListsTheJobsAndMovesThem) {
  TestFederation federation;
  const auto job = federation.submit(tomorrows_job());
  const auto host = column(federation.await_state(job, "reserved").at("parts"), "hosts").at(0);
  EXPECT_EQ(federation.ok({"drain", "alpha", host, "--dry-run"}, "admin"), job + "\n");
  EXPECT_THAT(federation.ok({"clusters"}), Not(HasSubstr("drained")));

  federation.ok({"drain", "alpha", host, "--reason", "new fans"}, "admin");
  federation.until("a move", [&] {
    return column(federation.await_state(job, "reserved").at("parts"), "hosts").at(0) != host;
  });
  EXPECT_THAT(federation.ok({"clusters"}), HasSubstr("new fans"));
  federation.ok({"resume", "alpha", host}, "admin");
  federation.until("its return",
                   [&] { return federation.ok({"clusters"}).find("new fans") == std::string::npos; });
}

TEST(Reload, TakesAPolicyWholeOrNotAtAll) {
  TestFederation federation({.policy = "[queues.short]\npolicy.limits.duration = '10m'"});
  const auto job = federation.job_file(tomorrows_job());
  federation.replace("broker.toml", "'10m'", "'2h'\n[banks.sea]\nusres = ['alice']");
  EXPECT_THAT(federation.tutti({"reload"}, "admin"), Exits(1, "did you mean 'users'"));
  EXPECT_THAT(execute({"tutti-broker", "--check", "--config", "broker.toml"}, {}, federation.folder()),
              Exits(2, "broker.toml:"));
  EXPECT_THAT(federation.tutti({"submit", job}), Exits(1, "duration"));

  federation.replace("broker.toml", "usres", "users");
  federation.daemon("broker").signal(SIGHUP);
  federation.until("the new limit", [&] {
    return column(federation.query_json({"queues"}), "max_duration") == Words{"7200"};
  });
  EXPECT_THAT(column(federation.query_json({"banks"}), "name"), ElementsAre("sea"));
  federation.ok({"submit", job});
}

TEST(Usage, IsReportedByBankUserAndCluster) {
  TestFederation federation({.policy = "[banks.sea]\nusers = ['alice']"});
  federation.ok({"wait", federation.submit(pair_job("sleep 2"))});
  EXPECT_THAT(federation.ok({"usage", "--csv", "--cluster", "beta"}),
              testing::MatchesRegex("bank,user,cluster,node_hours,core_hours,gpu_hours\nsea,alice,beta,0.00["
                                    "0-9]*[1-9][0-9]*,0.0[0-9]+,0.0000\n"));
}

TEST(Timeline, FitsTheTerminal) {
  TestFederation federation;
  const auto file = federation.job_file(pair_job("true", "duration: 1h\ndeadline: +2h"));
  federation.await_state(federation.submit(pair_job("true", "duration: 1h\nstart: +1h")), "reserved");
  const auto drawn = federation.tutti({"timeline", file}, "alice", {{"COLUMNS", "60"}}).output;
  EXPECT_THAT(drawn,
              AllOf(HasSubstr("[1 a="), HasSubstr("[1 b="), HasSubstr("windows"), Not(HasSubstr("\x1b"))));
  for (const auto line : split(drawn, '\n'))
    EXPECT_LE(std::ranges::count_if(line, [](char byte) { return (byte & 0xC0) != 0x80; }), 60);
  EXPECT_THAT(federation.ok({"timeline", "--svg", "-"}), HasSubstr(">1 a</text>"));
}

}  // namespace
}  // namespace tutti::test
