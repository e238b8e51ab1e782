// Services, `exec`, `forward` and --stdin, with the real programs.
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/model/text.hpp"
#include "tests/federation/proxy.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

// Answers each connection with its bytes in upper case, once they have ended.
constexpr const char* shouting_server = R"(
import socket, sys
server = socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
server.bind(("127.0.0.1", int(sys.argv[1])))
server.listen()
print("listening", flush=True)
while True:
    with server.accept()[0] as client:
        heard = client.makefile("rb").read()
        print(heard.decode(), flush=True)
        try: client.sendall(heard.upper())
        except OSError: pass
)";

constexpr const char* asking_client = R"(
import socket, sys
host, port = sys.argv[1].split(":")
server = socket.create_connection((host, int(port)))
server.sendall(sys.argv[2].encode())
server.shutdown(socket.SHUT_WR)
print(server.makefile().read())
)";

class Streams : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("python3")) GTEST_SKIP() << "python3 is not installed";
  }

  void open(FederationOptions options = {}, const std::function<void()>& before_start = [] {}) {
    options.start = false;
    federation.emplace(options);
    federation->write("work/server.py", shouting_server);
    federation->write("work/ask.py", asking_client);
    before_start();
    federation->start();
  }

  // The part a runs the server after that command, and b waits. Returns the job once it runs.
  std::string serve(const std::string& first = "true") {
    auto job = federation->submit(fmt::format(R"(
duration: 2m
parts:
- {{name: a, cluster: alpha, cores: 1, workdir: '{0}', serves: {{shout: {1}}}, command: '{2}; exec python3 server.py {1}'}}
- {{name: b, cluster: beta, cores: 1, workdir: '{0}', command: 'echo $TUTTI_SERVICE_A_SHOUT; exec sleep 100'}})",
                                              federation->work(), port, first));
    federation->until("the address", [&] { return !federation->ok({"logs", job, "b"}).empty(); });
    address = trimmed(federation->ok({"logs", job, "b"}));
    return job;
  }

  ProcessResult ask(const std::string& text, bool as_another = false) {
    const Words command{"/usr/bin/python3", federation->work() + "/ask.py", address, text};
    return execute(as_another ? as_ordinary_account(command) : command);
  }

  ProcessResult shell(const std::string& script) {
    return execute({"bash", "-c", script}, {{"TUTTI_CONFIG", federation->folder() / "users/alice.toml"}},
                   federation->folder());
  }

  std::string allocate() {
    return std::string(
        trimmed(federation->ok({"alloc", "-t", "2", "--on", "alpha", "--part", "a", "--env", "OWN=1"})));
  }

  std::optional<TestFederation> federation;
  int port = free_loopback_port();
  std::string address;
};

TEST_F(Streams, AConnectionWaitsForItsServerAndANewOneForTheBroker) {
  open();
  serve("sleep 2");
  EXPECT_EQ(ask("early").output, "EARLY\n");
  for (const char* daemon : {"broker", "alpha", "beta"}) {
    federation->kill(daemon);
    federation->launch(daemon);
    EXPECT_EQ(ask("again").output, "AGAIN\n") << daemon;
  }
}

TEST_F(Streams, ADirectConnectionNeedsNeitherRelayNorBroker) {
  open({.agent_settings = {{"beta", "direct = ['alpha']"}}},
       [&] { federation->replace("agents/beta.toml", "relay = true", ""); });
  serve();
  EXPECT_EQ(ask("one").output, "ONE\n");
  federation->kill("broker");
  EXPECT_EQ(ask("two").output, "TWO\n");
  federation->launch("broker");
}

TEST_F(Streams, GoThroughAProxy) {
  if (const auto reason = TestProxy::skip_reason()) GTEST_SKIP() << *reason;
  const TestProxy proxy({});
  open({.init_flags = {"--proxy", proxy.url()}});
  const auto job = serve();
  EXPECT_EQ(ask("through").output, "THROUGH\n");
  EXPECT_EQ(federation->ok({"exec", job, "a", "echo", "inside"}), "inside\n");
}

TEST_F(Streams, AnotherAccountReachesNoServiceAndPosesAsNoServer) {
  if (::geteuid() != 0) GTEST_SKIP() << "acting as another account needs root";
  open();
  std::optional<BackgroundProcess> impostor(
      std::in_place,
      as_ordinary_account({"/usr/bin/python3", federation->work() + "/server.py", std::to_string(port)}),
      test_environment(), federation->folder() / "impostor.log");
  federation->until("the impostor", [&] { return !federation->read("impostor.log").empty(); });
  const auto job = serve("until test -e go; do sleep 0.1; done");
  EXPECT_THAT(ask("stranger", true), Exits(1, "Error"));
  EXPECT_EQ(execute({"timeout", "1", "python3", federation->work() + "/ask.py", address, "secret"}).exit_code,
            124);
  EXPECT_EQ(federation->read("impostor.log"), "listening\n");
  impostor.reset();
  federation->write("work/go", "");
  EXPECT_EQ(ask("own").output, "OWN\n");
  EXPECT_THAT(federation->ok({"logs", job, "a"}), Not(HasSubstr("stranger")));
}

TEST_F(Streams, NeedTheSitesLeaveAndTheOwnersKey) {
  open({}, [&] {
    for (const char* setting : {"relay = true", "interactive = true"})
      federation->replace("agents/beta.toml", setting, "");
  });
  EXPECT_THAT([&] { serve(); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("beta does not have relay = true")));
  const auto job = federation->submit(pair_job("sleep 60"));
  EXPECT_THAT(federation->tutti({"exec", job, "b", "true"}),
              Exits(1, "beta does not have interactive = true"));
  for (const char* other : {"bob", "admin"}) {
    EXPECT_THAT(federation->tutti({"exec", job, "a", "true"}, other), Exits(1, "only the owner"));
    EXPECT_THAT(federation->tutti({"forward", job, "a", "80"}, other), Exits(1, "only the owner"));
  }
  EXPECT_THAT(federation->tutti({"exec", job, "c", "true"}), Exits(1, "has no part 'c'"));
  EXPECT_THAT(federation->tutti({"exec", federation->submit(tomorrows_job()), "a", "true"}),
              Exits(1, "not running yet"));
}

TEST_F(Streams, RevokingAKeyCutsItsStreams) {
  open();
  const auto session = federation->in_background({"exec", allocate(), "a", "echo in; sleep 60"}, "exec.log");
  federation->until("the command", [&] { return federation->read("exec.log") == "in\n"; });
  federation->ok({"revoke", "user", "alice"}, "admin");
  EXPECT_EQ(session->wait(Seconds{20}), 3);
}

TEST_F(Streams, ExecPassesInputOutputSignalsAndTheExitCode) {
  open();
  const std::string exec = "tutti exec " + allocate() + " a ";
  const auto ran = shell("echo in | " + exec + "-- sh -c 'cat; echo $TUTTI_PART $OWN >&2; exit 7'");
  EXPECT_THAT(ran, Exits(7, "a 1"));
  EXPECT_EQ(ran.output, "in\n");
  EXPECT_THAT(shell("head -c 30000000 /dev/urandom > noise; " + exec + "cat < noise | cmp - noise"),
              Exits(0, ""));
  EXPECT_THAT(shell(exec + "absent"), Exits(127, "cannot run absent"));
  EXPECT_THAT(shell(exec + "--pty -- sh -c 'tty; stty size'").output,
              AllOf(HasSubstr("/dev/pts/"), HasSubstr("24 80")));
  EXPECT_THAT(shell("printf 'no end of line' | " + exec + "--pty cat"), Exits(0, ""));
  EXPECT_THAT(shell(exec + "yes > >(sleep 5) & sleep 2; kill $!; wait $!"), Exits(128 + SIGTERM, ""));
  // The command reads none of its input, which must not hold the signal up.
  EXPECT_THAT(shell(exec + "'trap \"exit 9\" TERM; sleep 60 & wait' < /dev/zero & sleep 2; kill $!; wait $!"),
              Exits(9, ""));
}

TEST_F(Streams, WhatExecStartsEndsWithItsUserOrWithThePart) {
  open();
  const auto job = allocate();
  const auto start = [&](const std::string& name, const std::string& first = "") {
    auto session = federation->in_background({"exec", job, "a", first + "echo $$; exec sleep 100"}, name);
    federation->until("the command", [&] { return federation->read(name).ends_with('\n'); });
    return session;
  };
  const auto is_gone = [&](const std::string& name) {
    return ::kill(std::stoi(federation->read(name)), 0) != 0;
  };
  start("nohup", "trap '' HUP; ")->signal(SIGKILL);
  start("left")->signal(SIGKILL);
  federation->until("the command to be ended", [&] { return is_gone("left"); });

  const auto stays = start("stays");
  federation->write("daemon",
                    federation->ok({"exec", job, "a", "setsid sleep 100 >/dev/null 2>&1 & echo $!"}));
  EXPECT_FALSE(is_gone("daemon") || is_gone("nohup"));
  federation->ok({"update", job, "--duration", "3"});
  federation->until("the new end", [&] {
    return federation->ok({"exec", job, "a", "printenv", "TUTTI_END"}) ==
           federation->query_json({"show", job}).at("end").text + '\n';
  });
  federation->ok({"cancel", job});
  federation->await_state(job, "cancelled");
  EXPECT_EQ(stays->wait(Seconds{10}), 128 + SIGTERM);
  EXPECT_THAT(federation->read("stays"), HasSubstr("the part is ending"));
  EXPECT_TRUE(is_gone("daemon") && is_gone("nohup"));
}

TEST_F(Streams, AnAllocationHoldsItsNodesUntilItsEnd) {
  open();
  const auto job = std::string(
      trimmed(federation->ok({"alloc", federation->job_file("duration: 3s\nparts: [{name: a, nodes: 2}]")})));
  EXPECT_EQ(federation->ok({"exec", job, "a", "echo $TUTTI_NNODES"}), "2\n");
  const Value ended = federation->await_state(job, "completed");
  EXPECT_GE(ended.at("finished").as_integer(), ended.at("end").as_integer());
  EXPECT_THAT(federation->tutti({"exec", job, "a", "true"}), Exits(1, "has ended"));
}

TEST_F(Streams, ForwardReachesThePartsOwnPortsUntilItEnds) {
  open();
  const auto job = serve();
  const auto forward = [&](const std::string& target, const std::string& log) {
    auto running = federation->in_background({"forward", target, "a", std::to_string(port)}, log);
    federation->until("the address", [&] { return federation->read(log).ends_with('\n'); });
    address = trimmed(federation->read(log));
    return running;
  };
  const auto own = forward(job, "own.log");
  EXPECT_EQ(ask("hello").output, "HELLO\n");
  const auto neighbour = forward(allocate(), "neighbour.log");
  EXPECT_EQ(execute({"timeout", "2", "python3", federation->work() + "/ask.py", address, "peek"}).exit_code,
            124);
  federation->ok({"cancel", job});
  EXPECT_EQ(own->wait(Seconds{20}), 0);
}

TEST_F(Streams, RunPassesItsInputOnWholeThroughARestartOfTheBroker) {
  open();
  const std::string script = fmt::format(
      "(seq 500000; until test -e go; do sleep 0.1; done; seq 500001 900000) | tutti run -t 2 --stdin -D {} "
      "'cat > got'",
      federation->work());
  auto ran = std::async([&] { return shell(script); });
  federation->until("some input", [&] { return !federation->read("work/got").empty(); });
  federation->kill("broker");
  federation->write("go", "");
  federation->launch("broker");
  EXPECT_THAT(ran.get(), Exits(0, ""));
  EXPECT_THAT(shell("seq 900000 | cmp - work/got"), Exits(0, ""));
}

}  // namespace
}  // namespace tutti::test
