// A real proxy for one test: tinyproxy for HTTP, or microsocks for SOCKS5.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/process/background_process.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::test {

struct ProxyOptions {
  std::string scheme = "http";
  std::string address = "127.0.0.1";
  int allowed_port = 0;  // the only one that an HTTP proxy connects to; 0 for any
  std::string password;  // of the user "ann"; empty if none is needed
};

class TestProxy {
 public:
  static std::optional<std::string> skip_reason();

  explicit TestProxy(ProxyOptions options);

  // Without a user or a password.
  [[nodiscard]] std::string url() const;

  void start();
  void stop() { process_.reset(); }

 private:
  ProxyOptions options_;
  int port_;
  ScratchFolder folder_;
  std::unique_ptr<BackgroundProcess> process_;
};

}  // namespace tutti::test
