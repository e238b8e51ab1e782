// Drives a headless Chromium over WebDriver, on loopback. Every failure throws.
#pragma once

#include <functional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

class Browser {
 public:
  explicit Browser(const TestFederation& federation);
  ~Browser();

  void open(const std::string& url);
  void resize(int width, int height);
  // As a user would, so the element must be in reach.
  void click(const std::string& selector);
  void type(const std::string& selector, const std::string& keys);
  // Holds the mouse's button down on the element while `meanwhile` runs.
  void click_slowly(const std::string& selector, const std::function<void()>& meanwhile);
  // The value of a JavaScript expression, as text.
  std::string evaluate(const std::string& expression);
  void await(const std::string& condition);

 private:
  Value call(const std::string& method, const std::string& path, const std::string& body);
  std::string element(const std::string& selector);

  const TestFederation& federation_;
  int port_ = free_loopback_port();
  BackgroundProcess driver_;
  std::string session_;
};

}  // namespace tutti::test
