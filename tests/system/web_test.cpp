#include "core/model/text.hpp"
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

TEST_F(Web, OnlyReadsOutsideTheApi) {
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

TEST_F(Web, ServesTheApiToAToken) {
  const std::string token =
      "Authorization: Bearer " + std::string(trimmed(federation.ok({"token", "create"})));
  const auto api = [&](const std::string& path, Words more = {}) {
    more.insert(more.begin(),
                {"curl", "--silent", "--noproxy", "*", "--header", token, address + "/v1/" + path});
    return execute(more).output;
  };
  EXPECT_THAT(get("/v1/jobs"), AllOf(HasSubstr("401 Unauthorized"), HasSubstr("application/problem+json")));
  EXPECT_THAT(api("jobs", {"--include", "--data-binary", pair_job("echo hello")}), HasSubstr("201 Created"));
  const std::string ended = api("jobs/1?until=ended");
  EXPECT_EQ(ended, federation.ok({"show", "--json", "1"}));
  EXPECT_EQ(api("jobs/1/logs/b", {"--range", "1-3"}), "ell");
  EXPECT_THAT(api("events?until-now"), HasSubstr(R"("state":"completed")"));
}

TEST_F(Web, KeepsTheMembersThatEarlierVersionsGave) {
  Words submit(151, federation.job_file(pair_job("true", "duration: 1m\npriority: 0")));
  submit.front() = "submit";
  federation.ok(submit);
  federation.ok({"cancel", "1"});
  const auto overview = [&](const std::string& query) {
    const std::string response = get("/overview.json?" + query);
    return load_json(response.substr(response.find("\r\n\r\n")), "overview");
  };
  const Value first = overview("state=&after=0");
  EXPECT_EQ(first.at("census").at("pending").text, "149");
  EXPECT_EQ(column(first.at("jobs"), "id").front(), "2");
  EXPECT_EQ(first.at("more").text, "true");
  EXPECT_EQ(overview("after=101").at("jobs").items.size(), 49);
  EXPECT_THAT(column(overview("state=cancelled").at("jobs"), "id"), ElementsAre("1"));
  EXPECT_THAT(get("/job.json?id=999"), AllOf(HasSubstr("200 OK"), HasSubstr("\r\n\r\nnull")));
}

}  // namespace
}  // namespace tutti::test
