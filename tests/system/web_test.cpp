#include "tests/system/browser.hpp"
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
  TestFederation federation{{.policy = fmt::format("[web]\nlisten = '{}'", address)}};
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

TEST_F(Web, DrawsBookingsAndASitesOwnLoadAndKeepsCommandsToItself) {
  const auto job = federation.submit(pair_job("echo secret", "name: planted\nduration: 1h\nnot-before: +1h"));
  federation.await_state(job, "reserved");
  EXPECT_THAT(get("/job.json?id=" + job) + get("/overview.json"),
              AllOf(HasSubstr("planted"), Not(HasSubstr("secret"))));

  federation.ok({"drain", "beta", "beta3"}, "admin");
  EXPECT_THAT(get("/timeline.svg?span=7200"), HasSubstr(">1 a</text>"));
  federation.until("the load",
                   [&] { return get("/timeline.svg").find(" site</text>") != std::string::npos; });
}

class Page : public Web {
 protected:
  void SetUp() override {
    if (!is_installed("chromedriver")) GTEST_SKIP() << "chromedriver is not installed";
    browser.emplace(federation);
    browser->open("http://" + address);
  }

  void await_text(const std::string& selector, const std::string& text) {
    browser->await(
        fmt::format("document.querySelector('{}')?.textContent === {}", selector, json_string(text)));
  }

  std::optional<Browser> browser;
};

TEST_F(Page, FollowsAJobByItselfWithItsNameAsText) {
  const auto job =
      federation.submit(pair_job("true", "name: <img id=planted>\nduration: 1h\nnot-before: +1h"));
  await_text("#jobs td:nth-child(2)", "<img id=planted>");
  browser->click("#jobs a");
  await_text("#job-title", "Job 1 <img id=planted>");
  await_text("#parts td:nth-child(3)", "alpha0");
  EXPECT_EQ(browser->evaluate("document.getElementById('planted')"), "null");

  federation.ok({"cancel", job});
  await_text("#history tr:last-child td:last-child", "cancelled by alice");
  federation.kill("broker");
  browser->await("document.getElementById('freshness').className === 'stale'");
}

TEST_F(Page, ZoomsItsTimelineAndPagesALongQueue) {
  const auto await_span = [&](int hours) {
    browser->await(fmt::format(
        "timeline.complete && timeline.naturalWidth > 0 && timeline.src.endsWith('span={}')", hours * 3600));
  };
  await_span(6);
  browser->click("#zoom-in");
  await_span(3);
  browser->click("#zoom-out");
  browser->click("#zoom-out");
  await_span(12);
  browser->click("#later");
  browser->await("new URL(timeline.src).searchParams.get('start') > Date.now() / 1000 + 5 * 3600");

  Words submit(151, federation.job_file(pair_job("true", "duration: 1m\npriority: 0")));
  submit.front() = "submit";
  federation.ok(submit);
  await_text("#census", "150 pending");
  EXPECT_EQ(browser->evaluate("jobs.rows.length"), "100");
  browser->click("#next");
  await_text("#jobs td", "101");
  EXPECT_EQ(browser->evaluate("next.disabled"), "true");
  browser->click("#previous");
  await_text("#jobs td", "1");
}

}  // namespace
}  // namespace tutti::test
