#include "tests/system/browser.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "core/formats/json.hpp"

namespace tutti::test {
namespace {

Variables with_home(const std::filesystem::path& home) {
  Variables env = test_environment();
  env["HOME"] = env["TMPDIR"] = home;
  return env;
}

std::string capabilities() {
  return fmt::format(R"({{"capabilities": {{"alwaysMatch": {{"goog:chromeOptions": {{"args": [{}
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
  ]}}}}}}}})",
                     ::geteuid() == 0 ? R"("--no-sandbox",)" : "");
}

}  // namespace

Browser::Browser(const TestFederation& federation)
    : federation_(federation),
      driver_({"chromedriver", fmt::format("--port={}", port_)}, with_home(federation.folder()),
              federation.folder() / "browser.log") {
  session_ = "/" + call("POST", "", capabilities()).at("sessionId").text;
}

// Chromium would outlive its driver.
Browser::~Browser() {
  try {
    call("DELETE", "", "{}");
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
}

void Browser::open(const std::string& url) { call("POST", "/url", fmt::format(R"({{"url": "{}"}})", url)); }

void Browser::click(const std::string& selector) {
  evaluate(fmt::format("document.querySelector({}).click()", json_string(selector)));
}

std::string Browser::evaluate(const std::string& expression) {
  const std::string script = json_string(fmt::format("return String({})", expression));
  return call("POST", "/execute/sync", fmt::format(R"({{"script": {}, "args": []}})", script)).text;
}

void Browser::await(const std::string& condition) {
  federation_.until(condition, [&] { return evaluate(condition) == "true"; });
}

Value Browser::call(const std::string& method, const std::string& path, const std::string& body) {
  const ProcessResult answer = execute({"curl", "--silent", "--fail-with-body", "--noproxy", "*", "--retry",
                                        "6", "--retry-connrefused", "--request", method, "--json", body,
                                        fmt::format("127.0.0.1:{}/session{}{}", port_, session_, path)});
  if (answer.exit_code != 0) throw std::runtime_error("chromedriver: " + answer.output);
  const Value reply = load_json(answer.output, "chromedriver");
  return reply.find("value") != nullptr ? reply.at("value") : Value{};
}

}  // namespace tutti::test
