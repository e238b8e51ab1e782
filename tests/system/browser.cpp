#include "tests/system/browser.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "core/formats/json.hpp"

namespace tutti::test {
namespace {

constexpr const char* element_key = "element-6066-11e4-a52e-4f735466cecf";  // as WebDriver defines it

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

// A window cannot be as narrow as a phone.
void Browser::resize(int width, int height) {
  call("POST", "/goog/cdp/execute",
       fmt::format(R"({{"cmd": "Emulation.setDeviceMetricsOverride", "params":
    {{"width": {}, "height": {}, "deviceScaleFactor": 1, "mobile": false}}}})",
                   width, height));
}

std::string Browser::element(const std::string& selector) {
  await(fmt::format(
      "((found) => (found?.closest('select') ?? found)?.checkVisibility())(document.querySelector({}))",
      json_string(selector)));
  return call("POST", "/element",
              fmt::format(R"({{"using": "css selector", "value": {}}})", json_string(selector)))
      .at(element_key)
      .text;
}

void Browser::click(const std::string& selector) {
  call("POST", "/element/" + element(selector) + "/click", "{}");
}

void Browser::type(const std::string& selector, const std::string& keys) {
  call("POST", "/element/" + element(selector) + "/value",
       fmt::format(R"({{"text": {}}})", json_string(keys)));
}

void Browser::click_slowly(const std::string& selector, const std::function<void()>& meanwhile) {
  const auto act = [this](const std::string& actions) {
    call("POST", "/actions",
         fmt::format(R"({{"actions": [{{"type": "pointer", "id": "mouse", "actions": [{}]}}]}})", actions));
  };
  act(fmt::format(
      R"({{"type": "pointerMove", "x": 0, "y": 0, "origin": {{"{}": "{}"}}}}, {{"type": "pointerDown", "button": 0}})",
      element_key, element(selector)));
  meanwhile();
  act(R"({"type": "pointerUp", "button": 0})");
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
