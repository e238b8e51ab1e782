// Members know one address, which is that of HAProxy with the manual's file.
#include <csignal>
#include <regex>

#include "core/formats/file.hpp"
#include "tests/standby/standby_test.hpp"

namespace tutti::test {
namespace {

std::string loopback(int port) { return fmt::format("127.0.0.1:{}", port); }

using Balancer = OnPostgres;

TEST_F(Balancer, LeadsMembersPastAFrozenLeader) {
  if (execute({"sh", "-c", "command -v haproxy"}).exit_code != 0) GTEST_SKIP() << "HAProxy is not installed";
  make_federation({.start = false});
  const std::string front = loopback(free_loopback_port());
  const std::string page = read_file(source_path("docs/operations.md"), mebibyte);
  std::string config =
      std::regex_replace(fenced_blocks_in(page, "haproxy").at(0), std::regex("balancer:7470"), front);
  std::string standbys_web;
  for (const auto& [file, host] : {std::pair{"broker.toml", "broker1"}, {"standby.toml", "broker2"}}) {
    const std::string text = federation->read(file);
    std::smatch listen;
    ASSERT_TRUE(std::regex_search(text, listen, std::regex("listen = \"tcp://(.*)\"")));
    const int web_port = free_loopback_port();
    standbys_web = loopback(web_port);
    federation->write(
        file, fmt::format("advertise = 'tcp://{}'\n{}\n[web]\nlisten = '{}'", front, text, standbys_web));
    config = std::regex_replace(config, std::regex(fmt::format("{}:7470 check port 7471", host)),
                                fmt::format("{} check port {}", listen.str(1), web_port));
  }
  for (const char* file : {"users/admin.toml", "users/alice.toml", "agents/alpha.toml", "agents/beta.toml"}) {
    federation->write(file, std::regex_replace(federation->read(file), std::regex(R"(broker = \[.*)"),
                                               fmt::format("broker = 'tcp://{}'", front)));
    ASSERT_THAT(federation->read(file), HasSubstr(front));
  }
  const BackgroundProcess balancer({"haproxy", "-db", "-f", federation->write("haproxy.cfg", config)},
                                   test_environment(), federation->folder() / "haproxy.log");
  federation->start();
  const auto job = start_waiting_job();
  EXPECT_THAT(execute({"curl", "-s", standbys_web + "/metrics"}).output,
              AllOf(HasSubstr("\ntutti_leader 0"), HasSubstr(front)));

  federation->daemon("broker").signal(SIGSTOP);
  EXPECT_THAT(federation->tutti({"run", "-t", "1", "true"}, "alice", {{"TUTTI_TIMEOUT", "30"}}),
              Exits(0, ""));
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "echo", "inside"}), "inside\n");
  expect_to_end_once(job);
  federation->daemon("broker").signal(SIGCONT);
}

}  // namespace
}  // namespace tutti::test
