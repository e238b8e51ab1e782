// The status page, in Chromium.
#include "core/model/text.hpp"
#include "tests/system/browser.hpp"
#include "tests/system/system_test.hpp"

namespace tutti::test {
namespace {

class StatusPage : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("chromedriver")) GTEST_SKIP() << "chromedriver is not installed";
    browser.emplace(federation);
    browser->resize(1280, 1000);
  }

  void open(const std::string& rest = "") { browser->open(fmt::format("http://{}/{}", address, rest)); }

  static std::string first(const std::string& selector) {
    return fmt::format("document.querySelector({})", json_string(selector));
  }

  void await_text(const std::string& selector, const std::string& text) {
    browser->await(fmt::format("{0}?.checkVisibility() && {0}.textContent.includes({1})", first(selector),
                               json_string(text)));
  }

  void await_rows(const std::string& ids) {
    browser->await(fmt::format(
        "[...document.querySelectorAll('#jobs td:first-child a')].map((a) => a.text).join() === '{}'", ids));
  }

  void await_refresh() {
    const std::string before = browser->evaluate("freshness.textContent");
    browser->await("freshness.textContent !== " + json_string(before));
  }

  void sign_in(const Words& token_flags = {}) {
    Words create{"token", "create"};
    create.insert(create.end(), token_flags.begin(), token_flags.end());
    token = trimmed(federation.ok(create));
    browser->type("#token", token + '\n');
    await_text("#user", "alice");
  }

  std::string submit_held(const std::string& more = "", const std::string& user = "alice") {
    return federation.submit(pair_job("true", "duration: 1m\npriority: 0\n" + more), user);
  }

  std::string address = fmt::format("127.0.0.1:{}", free_loopback_port());
  TestFederation federation{{.policy = fmt::format("[web]\nlisten = '{}'", address)}};
  std::optional<Browser> browser;
  std::string token;
};

TEST_F(StatusPage, FollowsAJobToItsEndWithItsNameAsText) {
  open();
  federation.submit(pair_job("true", "name: <img id=planted>\nduration: 1h\nnot-before: +1h"));
  await_text("#jobs td:nth-child(2)", "<img id=planted>");
  browser->click("#jobs a");
  await_text("#job-title", "Job 1 <img id=planted>");
  await_text("#job .part", "alpha0");
  EXPECT_EQ(browser->evaluate("document.getElementById('planted')"), "null");

  federation.ok({"cancel", "1"});
  await_text("#history li:last-child", "cancelled by alice");
  await_text("#jobs tr", "cancellednever ran");
  open("#77");
  await_text("#job-summary", "There is no job 77");
}

TEST_F(StatusPage, FindsJobsAndKeepsTheFilterInItsAddress) {
  submit_held("name: Storm surge");
  submit_held("labels: {study: storm}", "bob");
  federation.submit("duration: 1m\npriority: 0\nparts: [{cluster: beta, nodes: 1, command: x}]", "bob");
  open();
  await_rows("3,2,1");
  browser->type("#search", "storm");
  await_rows("2,1");
  browser->type("#filter-user", "bob");
  await_rows("2");
  browser->click("#zoom-in");
  EXPECT_EQ(browser->evaluate("location.search"), "?search=storm&user=bob&span=10800");

  open("?user=bob&cluster=alpha&span=10800");
  await_rows("2");
  await_text("#timeline-note", "3h wide");
  EXPECT_EQ(browser->evaluate(first("#cluster") + ".value"), "alpha");
  browser->click("#state option[data-key=failed]");
  await_text("#no-jobs", "No job matches");
}

TEST_F(StatusPage, PagesALongListFromItsNewestJob) {
  submit_held("array: 1-250");
  open();
  await_text("#census", "250 pending");
  for (const auto& [button, top] :
       {std::pair{"#older", "150"}, {"#older", "50"}, {"#newer", "150"}, {"#newest", "250"}}) {
    browser->click(button);
    browser->await(fmt::format("{}.text === '{}'", first("#jobs a"), top));
  }
}

TEST_F(StatusPage, KeepsTheReadersPlaceThroughChanges) {
  submit_held("name: first");
  submit_held();
  open("?state=unfinished");
  browser->type("#jobs tr:last-child a", "");
  browser->evaluate(
      fmt::format("getSelection().selectAllChildren({})", first("#jobs tr:last-child td:nth-child(2)")));
  federation.ok({"cancel", "1"});
  submit_held();
  await_text("#unpin", "Show 1 new job");
  await_text("#jobs tr:last-child", "cancelled");
  await_rows("2,1");
  EXPECT_EQ(browser->evaluate("[document.activeElement.text, getSelection()]"), "1,first");

  browser->type("#jobs tr:last-child a", "\n");
  await_text("#job-title", "Job 1");
  browser->type("#close", "\n");
  browser->click("#search");
  await_rows("3,2");

  browser->click_slowly("#jobs tr:last-child a", [&] {
    submit_held();
    await_refresh();
  });
  await_text("#job-title", "Job 2");
}

TEST_F(StatusPage, HasOneNamedZoneAndTellsRealTimesFromOthers) {
  federation.ok({"wait", federation.submit(pair_job("true", "duration: 1h"))});
  federation.ok({"drain", "beta", "--start", "2090-01-01T00:00Z"}, "admin");
  federation.submit(pair_job("true", "duration: 1h\nstart: 2089-06-01T20:00Z"));
  open("?zone=Asia/Tokyo#2");
  await_text("#jobs tr", "2089-06-02 05:00:00by 2089-06-02 06:00:00");
  await_text("#history", "2089-06-02 05:00:00");
  await_text("#clusters", "from 2090-01-01 09:00:00");
  await_text("#timeline-note", "in Asia/Tokyo");
  EXPECT_EQ(browser->evaluate(R"(/\d:\d\dZ/.test(document.body.innerText))"), "false");
  EXPECT_EQ(browser->evaluate(fmt::format("Date.parse({}.dateTime) / 1000",
                                          first("#jobs tr:last-child [data-label=end] time"))),
            federation.query_json({"show", "1"}).at("finished").text);

  // Only a site with placeholders gives estimates, so the broker's answers are changed on their way.
  browser->evaluate(R"(window.fetch = ((real) => async (...given) => new Response(
      (await (await real(...given)).text()).replaceAll('"guarantee":"reserved"', '"guarantee":"estimated"')))(fetch))");
  await_text("#jobs tr:first-child .estimate", "about 2089-06-02 05:00:00");
  EXPECT_EQ(browser->evaluate(first("#jobs tr:last-child .estimate")), "null");
}

TEST_F(StatusPage, CutsNothingOffOnAPhoneOrADesktop) {
  federation.ok({"drain", "beta", "beta[2-3]", "--reason", std::string(200, 'r')}, "admin");
  federation.submit(pair_job("true", "duration: 1h\nnot-before: +1h\nname: " + std::string(200, 'n')));
  for (const int width : {360, 1280}) {
    browser->resize(width, 700);
    open(fmt::format("?user=alice&w={}#1", width));
    await_text("#job .part", "alpha0");
    EXPECT_EQ(browser->evaluate(
                  R"([document.documentElement, ...document.querySelectorAll('td, dd, h2, aside')].filter(
        (each) => each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > innerWidth).length)"),
              "0")
        << width;
    for (const char* shown :
         {"#jobs [data-label=start]", "#jobs td:last-child", "#clusters tr:last-child td:last-child"})
      await_text(shown, "");
  }
}

TEST_F(StatusPage, MakesTroubleHardToMiss) {
  submit_held("array: 1-100");
  federation.ok({"drain", "alpha", "alpha[0-2]"}, "admin");
  federation.ok({"drain", "alpha", "alpha[1-2]", "--end", "+1h"}, "admin");
  federation.ok({"drain", "beta"}, "admin");
  open();
  await_text("#trouble", "beta is drained");
  await_text("#clusters .badge", "partly drained");

  federation.kill("beta");
  await_text("#trouble", "beta is down");
  browser->await(
      "[...document.querySelectorAll('#timeline .drained')].map((each) => each.getBBox().height).join() === "
      "'12,16'");
  EXPECT_NE(browser->evaluate(first("#timeline .down")), "null");

  browser->evaluate("scrollTo(0, 2000)");
  federation.kill("broker");
  await_text("#trouble .serious", "the broker does not answer");
  EXPECT_EQ(browser->evaluate("[scrollY > 0, trouble.getBoundingClientRect().top]"), "true,0");
  federation.launch("broker");
  browser->await("!document.body.classList.contains('stale')");
}

TEST_F(StatusPage, JoinsAJobsPartsOnTheTimelineAndZoomsAboutItsMiddle) {
  federation.ok({"wait", federation.submit(pair_job("true"))});
  federation.submit(pair_job("true", fmt::format("name: storm\nduration: 2h\nstart: {}", tomorrow())));
  open();
  browser->await("document.querySelectorAll('#timeline .bar.ended').length === 2");

  open(fmt::format("?middle={}", tomorrow(3600)));
  await_text("#timeline a text", "2 storm");
  const std::string box = first("#timeline .bar") + ".getBBox()";
  EXPECT_EQ(browser->evaluate(
                fmt::format("Math.abs({}.getBBox().width - {}.width) < 3", first("#timeline .joint"), box)),
            "true");
  EXPECT_THAT(browser->evaluate(first("#timeline .axis") + ".textContent"),
              testing::MatchesRegex("20..-..-.."));
  const std::string is_centred =
      fmt::format("Math.abs({0}.x + {0}.width / 2 - timeline.clientWidth / 2) < 2", box);
  for (const auto& [button, span] :
       {std::pair{"#zoom-in", "3h"}, {"#zoom-out", "6h"}, {"#zoom-out", "12h"}}) {
    browser->click(button);
    await_text("#timeline-note", fmt::format("{} wide", span));
    EXPECT_EQ(browser->evaluate(is_centred), "true");
  }
  browser->click("#timeline a text");
  await_text("#job-title", "Job 2 storm");
}

TEST_F(StatusPage, DrawsARunningJobBeforeManyThatHaveEndedAndKnowsArrays) {
  federation.submit("array: 1-16\nduration: 1m\nparts: [{cluster: alpha, cores: 1, command: 'true'}]");
  federation.ok({"wait", "1[]"});
  federation.await_state(federation.submit(pair_job("sleep 60", "name: long\nduration: 2h")), "running");
  open();
  await_text("#timeline a text", "17 long");
  browser->type("#search", "1[5]\n");
  await_rows("5");
  await_text("#job-summary", "1[5]");
}

TEST_F(StatusPage, LetsASignedInUserFollowCancelAndTry) {
  federation.submit(pair_job("echo '<b>first'; until test -e " + federation.work() +
                             "/go; do sleep 0.1; done; printf '10%%\\r\\033[1msecond\\n'; sleep 60"));
  submit_held("", "bob");
  open("#2");
  browser->click("[data-action=sign-in]");
  browser->type("#token", "tutti_wrong\n");
  await_text("#sign-in-message", "the token is not known");
  browser->evaluate("token.value = ''");
  sign_in();
  browser->await("!document.querySelector('#job-actions button')");

  browser->click("#jobs tr:last-child a");
  browser->click("[data-part=b]");
  await_text("#log", "<b>first");
  federation.kill("broker");
  await_text("#log-title", "does not answer");
  federation.write("work/go", "");
  federation.launch("broker");
  await_text("#log", "first\nsecond\n");
  browser->click("[data-action=cancel]");
  browser->click("[data-action=confirm]");
  await_text("#log-title", "ended");
  federation.await_state("1", "cancelled");

  browser->click("#close");
  browser->click("#try summary");
  browser->click("#try [type=submit]");
  await_text("#try-result", "It fits from");
  await_text("#timeline .window", "");
  browser->click("#zone option[data-key='Asia/Tokyo']");
  browser->type("#try-text", "\nnot-before: 2089-06-02 05:00");
  browser->click("#try [type=submit]");
  await_text("#try-result", "It fits from 2089-06-02 05:00:00");
  browser->type("#try-text", "\nnodse: 1");
  browser->click("#try [type=submit]");
  await_text("#try-result .error", "nodse");
  EXPECT_EQ(browser->evaluate("location.href.includes('tutti_')"), "false");
}

TEST_F(StatusPage, ShowsNothingBeforeARequiredSignIn) {
  federation.append("broker.toml", "require-sign-in = true");
  federation.ok({"reload"}, "admin");
  submit_held();
  open("#1");
  await_text("#sign-in-message", "Sign in to see this page");
  sign_in({"--read-only"});
  await_text("#job-actions", "Output of a");
  EXPECT_EQ(browser->evaluate(first("[data-action=cancel]")), "null");

  federation.ok({"token", "revoke", token});
  await_text("#sign-in-message", "revoked");
  EXPECT_THAT(browser->evaluate("document.body.innerText"), Not(HasSubstr("alpha")));
}

}  // namespace
}  // namespace tutti::test
