// Drives a headless Chromium over WebDriver, on loopback. Every failure throws.
#pragma once

#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class Browser {
 public:
  explicit Browser(const TestFederation& federation);
  ~Browser();

  void open(const std::string& url);
  void click(const std::string& selector);
  // The value of a JavaScript expression, as text.
  std::string evaluate(const std::string& expression);
  void await(const std::string& condition);

 private:
  Value call(const std::string& method, const std::string& path, const std::string& body);

  const TestFederation& federation_;
  int port_ = free_loopback_port();
  BackgroundProcess driver_;
  std::string session_;
};

}  // namespace tutti::test
