// Arrays, selectors, reruns, restarts, notifications and the options for workflow tools, with the real
// programs.
#include <csignal>
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

std::string one_core(const std::string& command, const std::string& more = "") {
  return fmt::format("duration: 1m\n{}\nparts: [{{name: a, cores: 1, command: {}}}]", more,
                     json_string(command));
}

TEST(Campaigns, AScriptsArrayGetsItsVariablesAndFileNames) {
  TestFederation federation;
  const std::string script = federation.write("run.sh",
                                              "#!/bin/sh\n#SBATCH --array=4,7 -t 1 -o out-%A-%2a\necho "
                                              "$SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT\n");
  EXPECT_EQ(federation.ok({"submit", "--wait", "-D", federation.work(), script}), "1\n2\n");
  EXPECT_EQ(federation.read("work/out-1-07"), "7 of 2\n");
  EXPECT_EQ(federation.ok({"logs", "1[]"}), "1[4] main: 4 of 2\n1[7] main: 7 of 2\n");
  EXPECT_EQ(federation.query_json({"show", "1_7"}).at("array").at("index").text, "7");
  EXPECT_EQ(std::ranges::count(federation.ok({"jobs", "--all"}), '\n'), 2);
  EXPECT_THAT(federation.ok({"jobs", "--all", "--members"}), AllOf(HasSubstr("1[4]"), HasSubstr("1[7]")));

  const std::string described = federation.write("elsewhere.yaml", federation.ok({"show", "2", "--spec"}));
  std::filesystem::remove(script);
  EXPECT_EQ(federation.ok({"submit", "--wait", described}), "3\n");
  EXPECT_EQ(federation.read("work/out-3-07"), "7 of 1\n");
  EXPECT_THAT(federation.tutti({"show", "2", "--spec"}, "bob"), Exits(1, "belongs to alice"));
}

TEST(Campaigns, CancellingByASelectorKeepsToOnesOwnJobs) {
  TestFederation federation;
  const std::string file = federation.job_file(one_core("true", "priority: 0\narray: 1-300"));
  for (const char* user : {"alice", "bob", "admin"})
    federation.ok({"submit", "-l", "study=storm", file}, user);

  EXPECT_THAT(federation.tutti({"cancel", "--dry-run", "--name", "other"}), Exits(0, "would cancel 0 jobs"));
  EXPECT_THAT(federation.tutti({"cancel"}), Exits(2, "say which jobs"));
  EXPECT_THAT(federation.tutti({"cancel", "-l", "study=storm"}, "admin"), Exits(0, "cancelling 300 jobs"));
  EXPECT_THAT(federation.tutti({"cancel", "--user", "bob"}), Exits(1, "belongs to bob"));
  EXPECT_EQ(federation.query_json({"jobs"}).items.size(), 600);
  EXPECT_THAT(federation.tutti({"cancel", "--state", "pending", "--all-users"}, "admin"),
              Exits(0, "cancelling 600 jobs"));
  EXPECT_THAT(federation.query_json({"jobs"}).items, IsEmpty());
}

TEST(Campaigns, JobsThatAreResubmittedTogetherDependOnEachOthersReruns) {
  TestFederation federation;
  federation.submit(one_core("sleep 1; test -n \"$FIX\"", "labels: {x: y}"));
  federation.submit(one_core("true", "labels: {x: y}\ndependency: afterok:1"));
  EXPECT_THAT(federation.tutti({"wait", "-l", "x=y"}), Exits(1, "job 2 ended as failed"));
  EXPECT_THAT(federation.tutti({"resubmit", "2"}), Exits(1, "can never be met"));
  EXPECT_THAT(federation.tutti({"resubmit", "1"}, "admin"), Exits(1, "would run as you"));

  const Words again{"resubmit", "-l",    "x=y",        "--state", "failed",
                    "--env",    "FIX=1", "--set-name", "fixed",   "--wait"};
  EXPECT_EQ(federation.ok(again), "3\n4\n");
  EXPECT_THAT(federation.tutti({"wait", "1"}), Exits(1, "its rerun is job 3"));
  federation.ok({"wait", "-l", "x=y"});
  EXPECT_THAT(column(federation.query_json({"jobs", "1", "3", "4"}), "state"),
              ElementsAre("failed", "completed", "completed"));
  EXPECT_EQ(federation.query_json({"jobs", "--all", "--name", "fixed"}).items.size(), 2);
  EXPECT_THAT(federation.tutti(again), Exits(0, "leaving out 2 jobs with a rerun already"));
}

TEST(Campaigns, AResubmissionThatIsRepeatedWithItsKeyMakesNoJobTwice) {
  TestFederation federation;
  federation.submit(one_core("true", "labels: {x: y}\narray: 1-3\npriority: 0"));
  federation.submit(one_core("true", "labels: {x: y}\ndependency: afterok:1[]"));
  const auto resubmit = [&](const std::string& key) {
    return federation.ok({"resubmit", "-l", "x=y", "--state", "cancelled", "--priority", "0", "--key", key});
  };
  federation.ok({"cancel", "2", "3"});
  EXPECT_EQ(resubmit("first"), "5\n6\n");
  EXPECT_EQ(resubmit("second"), "");
  federation.ok({"cancel", "1", "4", "6"});
  EXPECT_EQ(resubmit("first"), "7\n5\n6\n8\n");
  EXPECT_THAT(federation.ok({"show", "8", "--spec"}), AllOf(HasSubstr("5[]"), HasSubstr("7[]")));
  EXPECT_EQ(resubmit("second"), "9\n");
  federation.ok({"cancel", "9"});
  EXPECT_EQ(resubmit("first") + resubmit("second"), "7\n5\n6\n8\n9\n");
  EXPECT_EQ(federation.query_json({"jobs", "--all"}).items.size(), 9);
}

TEST(Campaigns, ACheckpointIsCarriedFromOneRestartToTheNext) {
  TestFederation federation;
  const std::string id = federation.submit(R"(
duration: 1m
restarts: {when: 75, max: 5}
parts:
  - name: a
    cores: 1
    keep: [done]
    command: echo $TUTTI_ATTEMPT >>done; seq 20000; echo $(cat done); test $(wc -l <done) = 3 || exit 75
)");
  federation.ok({"wait", id});
  EXPECT_EQ(federation.ok({"logs", id, "a", "--tail", "2"}), "20000\n1 2 3\n");
  EXPECT_EQ(federation.ok({"logs", id, "--attempt", "2", "--tail", "1"}), "a: 1 2\n");
  EXPECT_THAT(federation.ok({"logs", id, "a", "--tail", "20002"}), testing::StartsWith("1 2\n1\n2\n"));
  EXPECT_THAT(federation.ok({"logs", id, "a", "--attempt", "1"}), testing::EndsWith("20000\n1\n"));
  EXPECT_THAT(federation.tutti({"logs", id, "--attempt", "4"}), Exits(1, "its latest is 3"));
}

TEST(Campaigns, WaitHasATimeOutAndOtherGoals) {
  TestFederation federation;
  const std::string slow = federation.submit(one_core("sleep 60"));
  const std::string quick = federation.submit(one_core("true"));
  EXPECT_EQ(federation.ok({"wait", "--any", slow, quick}), quick + '\n');
  federation.ok({"wait", "--until", "running", slow, quick});
  EXPECT_THAT(federation.tutti({"wait", "--timeout", "0.3s", slow}),
              Exits(1, "the time-out has passed: 1 running"));
  EXPECT_NE(federation.query_json({"show", slow}).find("elapsed_seconds"), nullptr);
  EXPECT_THAT(federation.tutti({"jobs", quick, "99"}), Exits(1, "there is no job 99"));

  EXPECT_EQ(federation.ok({"events", "--from-now"}), "");
  federation.ok({"cancel", slow});
  EXPECT_EQ(std::ranges::count(federation.ok({"events", "-f", slow, "--state", "cancelled"}), '\n'), 1);
  EXPECT_EQ(federation.tutti({"run", "-t", "1", "--exit-code", "sleep", "60", ":", "exit 7"}).exit_code, 7);
}

TEST(Campaigns, ASlowNotificationHoldsNothingUpAndSurvivesARestart) {
  TestFederation federation({.policy = "[notify]\ncommand = ['sh', '-c', 'cd \"$0\"; touch began; test -e go "
                                       "|| sleep 60; cat /dev/stdin >>told', '']",
                             .start = false});
  federation.replace("broker.toml", ", '']", fmt::format(", '{}']", federation.work()));
  federation.start();
  const std::string name = "$(touch x) \"; é";
  federation.ok(
      {"submit", "--wait", "--name", name,
       federation.write("run.sh", "#!/bin/sh\n#SBATCH -t 1 --mail-type=END --mail-user=a@example.org\n")});
  federation.until("the command", [&] { return exists(federation.folder() / "work/began"); });
  federation.ok({"run", "-t", "1", "true"});

  federation.daemon("broker").signal(SIGTERM);
  ASSERT_EQ(federation.daemon("broker").wait(Seconds{10}), 0);
  federation.write("work/go", "");
  federation.launch("broker");
  federation.until("the notification", [&] { return federation.read("work/told").ends_with('\n'); });
  const Value told = load_json(federation.read("work/told"), "told");
  EXPECT_THAT(
      (std::array{told.at("job").text, told.at("state").text, told.at("to").text, told.at("name").text}),
      ElementsAre("1", "completed", "a@example.org", name));
}

class NotifyExamples : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("python3")) GTEST_SKIP() << "python3 is not installed";
  }

  ProcessResult with_notification(const std::string& script) {
    const std::string notification =
        R"({"job":4,"state":"failed","user":"alice","to":"bob, -oQ@example.org, eve@elsewhere.org","name":"x\nBcc: eve =?utf-8?q?=0ABcc:_eve?=",)"
        R"("labels":{},"text":"why","summary":{"not_completed":"3,7"}})";
    return execute(
        {"bash", "--norc", "-e", "-c", script},
        {{"EXAMPLES", source_path("config/examples")}, {"NOTIFICATION", notification}, {"no_proxy", "*"}},
        folder.path());
  }

  ScratchFolder folder;
};

TEST_F(NotifyExamples, TheMailKeepsAUsersTextOutOfItsHeaders) {
  const auto mailed = with_notification(R"(printf '#!/bin/sh\ncat\n' >sendmail; chmod +x sendmail
    "$EXAMPLES"/notify-mail.py --from t@example.org --domain example.org --sendmail ./sendmail <<<"$NOTIFICATION")");
  EXPECT_THAT(mailed, Exits(0, ""));
  EXPECT_THAT(mailed.output, AllOf(HasSubstr("\nTo: bob@example.org\n"),
                                   HasSubstr("\nSubject: Tutti array 4[], failed: x Bcc: eve"),
                                   HasSubstr("did not complete: 3,7"), Not(HasSubstr("\nBcc"))));
}

TEST_F(NotifyExamples, TheWebhookPostsTheNotificationOrFails) {
  const auto posted = with_notification(R"(python3 -c '
import http.server
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Hook)
server.timeout = 20
open("url", "w").write(f"http://127.0.0.1:{server.server_port}/")
server.handle_request()' &
    until test -s url; do sleep 0.1; done
    "$EXAMPLES"/notify-webhook.py url <<<"$NOTIFICATION"; wait
    "$EXAMPLES"/notify-webhook.py url <<<"$NOTIFICATION")");
  EXPECT_THAT(posted, Exits(1, "the webhook failed"));
  EXPECT_THAT(posted.output, HasSubstr(R"({"job":4,"state":"failed")"));
}

}  // namespace
}  // namespace tutti::test
