// Agents and users behind a firewall. Their host reaches only the proxy, and the broker listens on the
// loopback of the proxy's host.
#include "tests/federation/proxy.hpp"

#include "tests/federation/network.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class BehindAProxy : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const auto skip_reason = TestProxy::skip_reason()) GTEST_SKIP() << *skip_reason;
    if (!TwoHosts::possible()) GTEST_SKIP() << "making network namespaces needs root and iproute2";
    hosts.emplace();
    proxy.emplace(ProxyOptions{GetParam(), TwoHosts::near_address, 443, "secret"});
    federation.emplace(FederationOptions{.init_flags = {"--proxy", with_password("secret")}, .start = false});
    federation->replace("broker.toml", json_string(federation->address()),
                        fmt::format("['{}', 'tcp://127.0.0.1:443']", federation->address()));
    for (const char* file : {"agents/alpha.toml", "agents/beta.toml", "users/alice.toml", "users/admin.toml"})
      federation->replace(file, federation->address(), "tcp://localhost:443");
    federation->launch("broker");
    federation->until("the broker",
                      [&] { return federation->read("broker.log").find(":443") != std::string::npos; });
  }

  [[nodiscard]] std::string with_password(const std::string& password) const {
    std::string url = proxy->url();
    return url.insert(url.find("//") + 2, "ann:" + password + '@');
  }

  std::optional<TwoHosts> hosts;
  std::optional<TestProxy> proxy;
  std::optional<TestFederation> federation;
};

TEST_P(BehindAProxy, AJobRunsAndOutlastsTheProxysRestart) {
  std::string job;
  hosts->on_far_host([&] {
    federation->launch("alpha");
    federation->launch("beta");
    federation->await_clusters();
    job = federation->submit(
        pair_job(fmt::format("until test -e {}/done; do sleep 0.1; done; seq 400000", federation->work())));
    federation->await_state(job, "running");
  });
  proxy->stop();
  federation->write("work/done", "");
  hosts->on_far_host([&] {
    EXPECT_THAT(federation->tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "2"}}),
                Exits(3, "the proxy " + proxy->url() + " cannot be used"));
    federation->until("the agent's warning", [&] {
      return federation->read("alpha.log").find("cannot be used") != std::string::npos;
    });
  });
  proxy->start();
  hosts->on_far_host([&] {
    federation->await_state(job, "completed");
    EXPECT_EQ(std::ranges::count(federation->ok({"logs", job, "b"}), '\n'), 400000);
  });
  EXPECT_THAT(federation->read("alpha.log"), Not(HasSubstr("secret")));
}

TEST_P(BehindAProxy, EachRefusalNamesTheProxyAndNeverThePassword) {
  const auto expect_failure = [&](const std::string& from, const std::string& to, const std::string& words) {
    for (const char* file : {"agents/alpha.toml", "users/alice.toml"}) federation->replace(file, from, to);
    const ProcessResult command = federation->tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "2"}});
    const ProcessResult doctor = federation->tutti({"doctor", "agents/alpha.toml"});
    EXPECT_THAT(command, Exits(3, "the proxy " + proxy->url() + ' ' + words));
    EXPECT_EQ(doctor.exit_code, 1);
    EXPECT_THAT(doctor.output, HasSubstr("the proxy " + proxy->url() + ' ' + words));
    EXPECT_THAT(command.errors + doctor.output, Not(HasSubstr("secret")));
    for (const char* file : {"agents/alpha.toml", "users/alice.toml"}) federation->replace(file, to, from);
  };
  hosts->on_far_host([&] {
    EXPECT_EQ(federation->tutti({"doctor", "agents/alpha.toml"}).exit_code, 0);
    expect_failure(with_password("secret"), with_password("no-secret"), "wants a user and a password");
    expect_failure("localhost:443", "127.0.0.2:443", "could not connect to 127.0.0.2:443");
    if (GetParam() == "http")
      expect_failure("localhost:443", "localhost:7470", "refused to connect to localhost:7470");

    if (GetParam() == "http") {
      federation->replace("users/alice.toml", "http://", "socks5://");
      EXPECT_THAT(federation->tutti({"jobs"}, "alice", {{"TUTTI_TIMEOUT", "3"}}),
                  Exits(3, "the proxy socks5://"));
    }
    federation->replace("agents/alpha.toml", "\nproxy =", "\n# proxy =");
    EXPECT_THAT(federation->tutti({"doctor", "agents/alpha.toml"}).output, HasSubstr("set proxy"));
  });
}

INSTANTIATE_TEST_SUITE_P(Kinds, BehindAProxy, testing::Values("http", "socks5"),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace tutti::test
