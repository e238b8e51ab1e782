// An agent that its user keeps running: detached, started by cron, and with its state on a shared disk.
#include <csignal>

#include "core/model/text.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class OwnAgent : public testing::Test {
 protected:
  OwnAgent() { federation.launch("broker"); }
  ~OwnAgent() override {
    stop(SIGKILL);
    if (is_mounted) execute({"umount", "--lazy", federation.folder() / "state/agents"});
  }

  [[nodiscard]] pid_t pid() const {
    return static_cast<pid_t>(
        parse_digits(trimmed(federation.read("state/agents/alpha/agent.pid"))).value_or(0));
  }
  void stop(int signal) const {
    if (pid() > 0) ::kill(pid(), signal);
  }

  // As if on another login node.
  ProcessResult detach_on(const std::string& host) const {
    return execute({"unshare", "--uts", "sh", "-c",
                    "hostname $0 && exec tutti-agent --config agents/alpha.toml --detach", host},
                   {}, federation.folder());
  }

  TestFederation federation{{.clusters = {{"alpha", "4x4"}}, .start = false}};
  bool is_mounted = false;
};

TEST_F(OwnAgent, CronsLineStartsItOnceAndAgainAfterItHasDied) {
  const std::string odd_path = "/it's 100%:" + test_environment()["PATH"];
  const std::string printed =
      federation.tutti({"autostart", "cron", "agents/alpha.toml"}, "alice", {{"PATH", odd_path}}).output;
  const Words line{"env", "-i", "/bin/sh", "-c", printed.substr(printed.find("* * * * *") + 9)};
  EXPECT_THAT(printed, HasSubstr(R"(100'\%')"));

  EXPECT_THAT(execute(line), Exits(0, ""));
  federation.await_clusters();
  const pid_t first = pid();
  EXPECT_EQ(::getsid(first), first);
  EXPECT_THAT(federation.read("state/agents/alpha/agent.log"), HasSubstr("joined the broker"));
  const ProcessResult again = execute(line);
  EXPECT_EQ(again.exit_code, 0);
  EXPECT_EQ(again.output + again.errors, "");
  EXPECT_EQ(pid(), first);

  stop(SIGKILL);
  EXPECT_THAT(execute(line), Exits(0, ""));
  EXPECT_NE(pid(), first);
  federation.ok({"run", "-t", "1", "true"});
}

TEST_F(OwnAgent, DetachingReportsWhatKeepsItFromStarting) {
  std::filesystem::create_directories(federation.folder() / "state/agents/alpha");
  federation.write("state/agents/alpha/agent.db",
                   "this is no database, though it is long enough for one's header");
  EXPECT_THAT(execute({"tutti-agent", "--config", "agents/alpha.toml", "--detach"}, {}, federation.folder()),
              Exits(1, "damaged"));
}

TEST_F(OwnAgent, SystemdAcceptsItsUnit) {
  if (!is_installed("systemd-analyze")) GTEST_SKIP() << "systemd is not installed";
  const std::string unit =
      federation.write("agent.service", federation.ok({"autostart", "systemd", "agents/alpha.toml"}));
  const ProcessResult verified = execute({"systemd-analyze", "verify", unit});
  EXPECT_EQ(verified.exit_code, 0);
  EXPECT_EQ(verified.errors, "");
}

TEST_F(OwnAgent, OnASharedDiskAnotherHostTakesOverOnlyFromASilentOne) {
  const auto shared = federation.folder() / "state/agents";
  std::filesystem::create_directories(shared);
  is_mounted = is_installed("bindfs") && ::geteuid() == 0 &&
               execute({"bindfs", federation.work(), shared}).exit_code == 0;
  if (!is_mounted) GTEST_SKIP() << "this needs root, bindfs and FUSE";
  ASSERT_THAT(detach_on("login1"), Exits(0, ""));
  federation.await_clusters();
  const std::string job = federation.submit(
      fmt::format("duration: 1h\nstart: {}\nparts: [{{nodes: 4, command: 'true'}}]", tomorrow()));
  federation.await_state(job, "reserved");
  const pid_t first = pid();
  EXPECT_THAT(detach_on("login2"), Exits(0, ""));
  EXPECT_EQ(pid(), first);

  stop(SIGSTOP);
  EXPECT_THAT(detach_on("login2"), Exits(0, "taking over from the agent with pid"));
  ::kill(first, SIGCONT);
  federation.until("the first agent to give way", [&] {
    return federation.read("work/alpha/agent.log").find("on login2 has taken over") != std::string::npos;
  });
  federation.await_clusters();
  EXPECT_THAT(column(federation.query_json({"bookings"}), "job"), ElementsAre(job));
  federation.ok({"run", "-t", "1", "true"});
  EXPECT_FALSE(exists(shared / "alpha/agent.db-shm"));
}

}  // namespace
}  // namespace tutti::test
