#include "tests/federation/proxy.hpp"

#include <fmt/core.h>

#include "core/process/files.hpp"
#include "core/process/free_port.hpp"
#include "tests/federation/federation.hpp"

namespace tutti::test {

std::optional<std::string> TestProxy::skip_reason() {
  if (execute({"sh", "-c", "command -v tinyproxy && command -v microsocks && command -v ss"}).exit_code == 0)
    return {};
  return "tinyproxy, microsocks or iproute2 is not installed";
}

TestProxy::TestProxy(ProxyOptions options) : options_(std::move(options)), port_(free_loopback_port()) {
  start();
}

std::string TestProxy::url() const {
  return fmt::format("{}://{}:{}", options_.scheme, options_.address, port_);
}

void TestProxy::start() {
  Words argv{"microsocks", "-i", options_.address, "-p", std::to_string(port_)};
  if (!options_.password.empty()) argv.insert(argv.end(), {"-u", "ann", "-P", options_.password});
  if (options_.scheme == "http") {
    std::string settings = fmt::format("Listen {}\nPort {}\n", options_.address, port_);
    if (options_.allowed_port > 0) settings += fmt::format("ConnectPort {}\n", options_.allowed_port);
    if (!options_.password.empty()) settings += fmt::format("BasicAuth ann {}\n", options_.password);
    argv = {"tinyproxy", "-d", "-c", folder_.path() / "tinyproxy.conf"};
    replace_file(argv.back(), settings, 0600);
  }
  process_ = std::make_unique<BackgroundProcess>(argv, test_environment(), folder_.path() / "log");
  while (execute({"ss", "-Hltn", fmt::format("sport = {}", port_)}).output.empty()) {
    if (process_->wait(Millis{20})) throw std::runtime_error(argv.front() + " did not start");
  }
}

}  // namespace tutti::test
