// What `submit` and `run` tell their user when something goes wrong on the way.
#include <atomic>
#include <csignal>
#include <thread>

#include "core/net/server.hpp"
#include "core/protocol/wire.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

std::string held_job() { return pair_job("true", "duration: 1m\npriority: 0"); }

std::string key_in(const std::string& message) {
  const auto flag = message.find("--key ");
  return flag == std::string::npos ? "none" : message.substr(flag + 6, 24);
}

// Stands in for the federation's broker. `answer` gives the reply to a request, or nothing to drop it.
class ScriptedBroker {
 public:
  using Answerer = std::function<std::optional<client::ReplyBody>(const client::RequestBody&)>;

  ScriptedBroker(const TestFederation& federation, Answerer answer)
      : answer_(std::move(answer)),
        server_(loop_, federation.address(), net::read_key_file(federation.folder() / "broker.key"),
                {.admits = [](std::string_view) { return true; },
                 .on_message = [this](const net::IncomingMessage& message) { receive(message); },
                 .after_batch = [] {}}),
        thread_([this] { loop_.run(); }) {}

  ~ScriptedBroker() {
    loop_.post([this] { loop_.stop(); });
  }

  std::atomic<int> requests = 0;

 private:
  void receive(const net::IncomingMessage& message) {
    const auto request = wire::decode_request(message.bytes);
    ++requests;
    if (auto body = answer_(request.body))
      server_.send(message.route, wire::encode(client::Reply{request.ticket, std::move(*body)}));
  }

  Answerer answer_;
  net::EventLoop loop_;
  net::Server server_;
  std::jthread thread_;
};

std::optional<client::ReplyBody> stay_silent(const client::RequestBody& /*request*/) { return std::nullopt; }

TEST(Submit, SaysWhichFileGotWhichIdWhenOneIsRefused) {
  TestFederation federation;
  federation.write("good.yaml", held_job());
  federation.write("wide.yaml",
                   "duration: 1m\nparts: [{name: a, cluster: alpha, nodes: 99, command: 'true'}]");
  const auto submit = [&](const std::string& flag) {
    return federation.tutti({"submit", "--key=k", flag, "good.yaml", "wide.yaml", "./good.yaml"});
  };
  const auto plain = submit("--json");
  const auto ids = load_json(plain.output, "").items;
  ASSERT_EQ(ids.size(), 2);
  EXPECT_THAT(plain, AllOf(Exits(1, " good.yaml: submitted as job " + ids[0].text), Exits(1, "wide.yaml: "),
                           Exits(1, "./good.yaml: submitted as job " + ids[1].text)));
  const auto outcomes = load_json(submit("--each-file").output, "");
  EXPECT_THAT(column(outcomes, "file"), ElementsAre("good.yaml", "wide.yaml", "./good.yaml"));
  EXPECT_THAT(column(outcomes, "outcome"), ElementsAre("accepted", "refused", "accepted"));
  EXPECT_THAT(column(outcomes, "id"), ElementsAre(ids[0].text, "null", ids[1].text));
}

TEST(Submit, SendsNothingIfOneFileIsTooLargeToSend) {
  TestFederation federation;
  const auto large = "duration: 1m\nparts: [{name: a, nodes: 1, command: [&x " + std::string(900'000, 'x') +
                     ", *x, *x, *x, *x]}]";
  EXPECT_THAT(federation.tutti({"submit", federation.job_file(held_job()), federation.job_file(large)}),
              Exits(2, "job2.yaml:2: the job is over the limit of 4 MiB"));
  EXPECT_THAT(federation.query_json({"jobs"}).items, IsEmpty());
}

TEST(Submit, KeepsLargeAndSmallJobsInOrder) {
  TestFederation federation;
  const auto small = federation.job_file(held_job());
  const auto large =
      federation.job_file(pair_job("true " + std::string(50'000, 'x'), "duration: 1m\npriority: 0"));
  EXPECT_EQ(federation.ok({"submit", small, large, small, large, large, small}), "1\n2\n3\n4\n5\n6\n");
}

TEST(Submit, GivesAKeyIfItCannotPrintTheId) {
  TestFederation federation;
  const auto file = federation.job_file(held_job());
  int jobs = 0;
  for (const auto* redirection : {">/dev/full", ">&-"}) {
    const auto lost =
        execute({"sh", "-c", fmt::format("tutti submit --config users/alice.toml {} {}", file, redirection)},
                {}, federation.folder());
    EXPECT_THAT(lost, Exits(3, "cannot write the output"));
    EXPECT_EQ(federation.ok({"submit", "--key", key_in(lost.errors), file}), fmt::format("{}\n", ++jobs));
  }
}

TEST(Submit, GivesAKeyIfTheBrokerStaysBusy) {
  TestFederation federation({.start = false});
  const ScriptedBroker broker(federation,
                              [](auto&) { return client::Refusal{client::RefusalKind::busy, "looking"}; });
  for (const auto& words :
       {Words{"submit", federation.job_file(held_job())}, Words{"run", "-t", "1", "true"}})
    EXPECT_THAT(federation.tutti(words, "alice", {{"TUTTI_TIMEOUT", "0.5"}}), Exits(3, "--key "));
}

TEST(Submit, GivesAKeyIfItIsInterrupted) {
  TestFederation federation({.start = false});
  const ScriptedBroker broker(federation, stay_silent);
  const auto submit = federation.in_background({"submit", federation.job_file(held_job())}, "submit.log");
  federation.until("the request", [&] { return broker.requests > 0; });
  submit->signal(SIGTERM);
  EXPECT_EQ(submit->wait(Seconds{30}), 3);
  EXPECT_THAT(federation.read("submit.log"), AllOf(HasSubstr("interrupted"), HasSubstr("--key ")));
}

// The first broker takes the request and goes away. The second refuses the job, or everything from this user.
TEST(Submit, BelievesARefusalAfterALostAnswerOnlyIfItIsAboutTheJob) {
  for (const bool revoked : {false, true}) {
    TestFederation federation({.start = false});
    std::optional<ScriptedBroker> broker(std::in_place, federation, stay_silent);
    const auto submit = federation.in_background({"submit", federation.job_file(held_job())}, "submit.log");
    federation.until("the request", [&] { return broker->requests > 0; });
    broker.emplace(federation, [revoked](const client::RequestBody& request) -> client::ReplyBody {
      if (revoked || std::holds_alternative<client::Submit>(request)) return client::Refusal{.text = "no"};
      return client::Clusters{};
    });
    EXPECT_EQ(submit->wait(Seconds{30}), revoked ? 3 : 1) << federation.read("submit.log");
  }
}

TEST(Run, GivesAKeyIfItLosesSightOfItsJobAndFindsTheJobAgainWithIt) {
  TestFederation federation;
  const Words run{"run", "-t", "1", "--priority", "0", "--on", "alpha", "echo", "once"};
  const auto first = federation.in_background(run, "run.log");
  federation.until("the job",
                   [&] { return federation.read("run.log").find("job 1 is") != std::string::npos; });
  const auto members = federation.read("members.toml");
  federation.ok({"revoke", "user", "alice"}, "admin");
  EXPECT_EQ(first->wait(Seconds{30}), 3);

  federation.write("members.toml", members);
  federation.ok({"reload"}, "admin");
  federation.ok({"priority", "1", "16"});
  auto again = run;
  again.insert(again.begin() + 1, "--key=" + key_in(federation.read("run.log")));
  EXPECT_EQ(federation.ok(again), "part0: once\n");
  EXPECT_EQ(federation.query_json({"jobs", "--all"}).items.size(), 1);
}

}  // namespace
}  // namespace tutti::test
