#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class Web : public testing::Test {
 protected:
  std::string get(const std::string& path, const std::string& method = "GET") {
    return execute({"curl", "--silent", "--noproxy", "*", "--include", "--request", method, address + path})
        .output;
  }

  std::string address = fmt::format("127.0.0.1:{}", free_loopback_port());
  Federation federation{{.policy = fmt::format("[web]\nlisten = '{}'", address)}};
};

TEST_F(Web, OnlyReads) {
  EXPECT_THAT(get("/healthz"), HasSubstr("200 OK"));
  EXPECT_THAT(get("/", "DELETE"), HasSubstr("405"));
  EXPECT_THAT(get("/broker.key"), HasSubstr("404"));
  EXPECT_THAT(get("/timeline.svg?start=999999999999999999&span=0"), HasSubstr("</svg>"));
}

TEST_F(Web, CountsJobsForPrometheus) {
  federation.ok({"wait", federation.submit(pair_job("true"))});
  const auto response = get("/metrics");
  EXPECT_THAT(response, AllOf(HasSubstr("tutti_jobs{state=\"completed\"} 1\n"),
                              HasSubstr("tutti_cluster_up{cluster=\"beta\"} 1\n"),
                              HasSubstr("tutti_wait_seconds_count 1\n"),
                              HasSubstr("tutti_start_skew_seconds_count 1\n")));
  if (!is_installed("promtool")) GTEST_SKIP() << "promtool is not installed";
  federation.write("metrics", response.substr(response.find("# HELP")));
  EXPECT_THAT(execute({"sh", "-c", "promtool check metrics < metrics"}, {}, federation.folder()),
              Exits(0, ""));
}

TEST_F(Web, ShowsAJobInABrowserWithItsNameAsTextAndWithoutItsCommand) {
  const auto job =
      federation.submit(pair_job("echo secret", "name: <img id=planted>\nduration: 1h\nnot-before: +1h"));
  federation.reach(job, "reserved");
  EXPECT_THAT(get("/job.json?id=" + job) + get("/overview.json"),
              AllOf(HasSubstr("planted"), Not(HasSubstr("secret"))));
  EXPECT_THAT(get("/timeline.svg?span=7200"), HasSubstr(">1 a</text>"));
  if (!is_installed("chromium")) GTEST_SKIP() << "chromium is not installed";

  Words browser{"chromium",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=browser",
                "--virtual-time-budget=1000",
                "--dump-dom",
                fmt::format("http://{}/#{}", address, job)};
  if (geteuid() == 0) browser.emplace_back("--no-sandbox");
  EXPECT_THAT(execute(browser, {{"HOME", federation.folder()}}, federation.folder()).output,
              AllOf(HasSubstr("Job 1 &lt;img id=planted&gt;"), HasSubstr("<td>&lt;img id=planted&gt;</td>"),
                    HasSubstr("<td>alpha0</td>"), Not(HasSubstr("id=\"planted\""))));
}

}  // namespace
}  // namespace tutti::test
